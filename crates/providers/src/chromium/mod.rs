//! The DOM of a Chromium browser or an Electron app, over the DevTools protocol: on a port, or through the extension.

pub mod bridge;
mod browser;
mod devtools;
mod dom;
pub mod html;
pub mod layout;
mod load_failures;
mod page_errors;
mod replies;
mod selection;

pub use page_errors::PageErrors;
pub use selection::select;

use crate::{FindContext, Offer};
use browser::{Browser, Measures};
use deskglove_model::control::{Markup, Tree};
use deskglove_model::error::IoContext;
use deskglove_model::live::{Edit, MAX_NODES, Property};
use deskglove_model::{Advice, Code, Control, Dispatched, Error, Rect, Result, Window};
use deskglove_platform::{Activity, Budget, ControlSource, Desktop, EditOutcome, TreeOptions, View};
use devtools::{Argument, DevTools, ScriptTarget};
use dom::Detail;
use parking_lot::Mutex;
use replies::Resolved;
use serde::Deserialize;
use serde_json::{Value, json};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

pub const NAME: &str = "chromium";
const PORT_FLAG: &str = "--remote-debugging-port=";
const PROPERTIES: &str = include_str!("properties.js");
/// A read is tried this often, since it fails if the page navigates meanwhile.
const ATTEMPTS: usize = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// The most CSS pixels that a window's border takes on each side, and that its tabs and bars take at the top.
const MAX_BORDER: f64 = 10.0;
const MAX_BARS: f64 = 200.0;

/// Returns the flag that makes a browser serve the protocol, on a port that is free now.
pub fn launch_flag() -> Result<String> {
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    Ok(format!("{PORT_FLAG}{}", free.doing("cannot find a free port")?.port()))
}

pub fn port_in(command_line: &str) -> Option<u16> {
    let digits = command_line.rsplit_once(PORT_FLAG)?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok().filter(|port| *port != 0)
}

/// Returns the port that the window's process was started to serve.
pub fn port_of(desktop: &Desktop, window: &Window) -> Option<u16> {
    port_in(&desktop.processes.command_line(window.pid?)?)
}

/// Fails unless that process serves the protocol on that port.
pub fn check_port(port: u16, pid: Option<u32>, budget: &Budget) -> Result<()> {
    Browser::connect(port, pid, Arc::default(), budget).map(drop)
}

#[derive(Debug, Clone, Copy, Hash)]
enum Transport {
    Port(u16),
    /// Through the extension in the browser with this process id.
    Extension(u32),
}

pub struct Chromium(Mutex<Connection>);

struct Connection {
    desktop: Arc<Desktop>,
    transport: Transport,
    hints: Arc<Activity>,
    browser: Option<Browser>,
    /// The sizes of a window and its page, and where in the window that page was found.
    found_at: Option<([i32; 4], [i32; 2])>,
}

#[derive(Deserialize)]
struct ScriptReply {
    #[serde(default)]
    properties: Vec<Property>,
    verified: Option<bool>,
    /// What is wrong with the value.
    refused: Option<String>,
}

impl Connection {
    /// Finds the page that the window shows, and leaves `browser` set to the connection that has it.
    fn page_of(&mut self, window: &Window, budget: &Budget) -> Result<Option<(String, Measures)>> {
        let windows = &*self.desktop.windows;
        self.browser.take_if(|browser| !browser.devtools.is_open());
        let known = self.browser.as_mut().map(|browser| browser.page_of(window, windows, budget));
        let pid = match (self.transport, known) {
            (Transport::Port(port), None) => {
                let browser = Browser::connect(port, window.pid, self.hints.clone(), budget)?;
                return self.browser.insert(browser).page_of(window, windows, budget);
            }
            (
                Transport::Extension(pid),
                None | Some(Ok(None) | Err(Error { code: Code::Unsupported | Code::AmbiguousTarget, .. })),
            ) => pid,
            (_, Some(found)) => return found,
        };
        let mut refusal = Error::new(Code::Unsupported, "the extension sees no page in this window")
            .next("if it is a private window, or another profile's, ask the user to turn the extension on there");
        for profile in bridge::profiles(pid) {
            let devtools = DevTools::through_extension(pid, profile, self.hints.clone())?;
            match self.browser.insert(Browser::over(devtools)).page_of(window, windows, budget) {
                Ok(None) => {}
                Err(error) if matches!(error.code, Code::Unsupported | Code::AmbiguousTarget) => refusal = error,
                found => return found,
            }
        }
        Err(refusal)
    }

    /// Works out where a page lies, which the page does not know. It usually fills the window below the bars. Beside a
    /// panel it does not, and then the accessibility tree is asked.
    fn page_area(&mut self, view: &View, measures: &Measures, detail: Detail, budget: &Budget) -> Rect {
        let (content, [width, height]) = (view.window.content, measures.size.map(|length| length.round() as i32));
        let border = (content.width() - width).max(0) / 2;
        let usual = [border, content.height().saturating_sub(height).saturating_sub(border).max(0)];
        let is_usual =
            f64::from(usual[0]) <= MAX_BORDER * measures.scale && f64::from(usual[1]) <= MAX_BARS * measures.scale;
        let sizes = [content.width(), content.height(), width, height];
        // Reading a page as text needs no positions.
        if !is_usual && detail != Detail::Text && self.found_at.is_none_or(|(then, _)| then != sizes) {
            let found =
                self.accessible_page_area(view, budget).map(|area| [area.left - content.left, area.top - content.top]);
            self.found_at = Some((sizes, found.unwrap_or(usual)));
        }
        let [x, y] = self.found_at.filter(|_| !is_usual).map_or(usual, |(_, found)| found);
        Rect::at(content.left.saturating_add(x), content.top.saturating_add(y), width, height)
    }

    fn read_once(&mut self, view: &View, detail: Detail, budget: &Budget) -> Result<Vec<Control>> {
        let found = self.page_of(&view.window, budget)?;
        let Some(((page, measures), browser)) = found.zip(self.browser.as_mut()) else { return Ok(Vec::new()) };
        let capture = browser.capture(&page, budget)?;
        Ok(dom::controls(&capture, self.page_area(view, &measures, detail, budget), measures.scale, detail))
    }

    fn read(&mut self, view: &View, detail: Detail, budget: &Budget) -> Result<Vec<Control>> {
        for _ in 1..ATTEMPTS {
            match self.read_once(view, detail, budget) {
                Err(error) if error.code == Code::Failed => {
                    tracing::debug!(cause = ?error.cause, "reading a page failed, and is tried again");
                    budget.sleep(RETRY_PAUSE)?
                }
                read => return read,
            }
        }
        self.read_once(view, detail, budget)
    }

    /// Returns where the accessibility tree says that the page lies. This is slow.
    fn accessible_page_area(&self, view: &View, budget: &Budget) -> Option<Rect> {
        tracing::debug!("the page does not lie where pages usually do, so accessibility is asked");
        let options = TreeOptions { max_visited: MAX_NODES, ..TreeOptions::default() };
        let controls = self.desktop.accessibility.tree(view, options, budget).ok()?.controls;
        let pages = controls.iter().filter(|control| control.internal.markup == Some(Markup::Page));
        pages.filter_map(|page| page.rect).max_by_key(Rect::area)
    }

    fn on_node(&mut self, id: &str, arguments: [Value; 3], budget: &Budget) -> Result<ScriptReply> {
        let stale =
            || Error::new(Code::StaleElement, "the node is no longer in its page").or_dispatched(Dispatched::No);
        let (Browser { devtools, frames, .. }, (loader, node)) =
            self.browser.as_mut().zip(id.split_once('/')).ok_or_else(stale)?;
        let frame = frames.get(loader).ok_or_else(stale)?;
        let context = devtools
            .own_context(&frame.session, &frame.id, budget)
            .map_err(|error| error.or_dispatched(Dispatched::No))?;
        let params = json!({ "backendNodeId": node.parse::<i64>().ok(), "executionContextId": context });
        let resolved: Resolved =
            devtools.call(&frame.session, "DOM.resolveNode", params, budget).map_err(|_| stale())?;
        let object = resolved.object.object_id.ok_or_else(stale)?;
        let on = ScriptTarget::Object {
            object_id: object.clone(),
            arguments: arguments.map(|value| Argument { value }).into(),
        };
        let reply = devtools.run_script::<Option<ScriptReply>>(&frame.session, PROPERTIES, on, budget);
        let _ = devtools.send(&frame.session, "Runtime.releaseObject", json!({ "objectId": object }), false);
        let reply = reply.map_err(|error| error.or_dispatched(Dispatched::Unknown))?.ok_or_else(stale)?;
        match reply.refused {
            Some(problem) => Err(Error::invalid("value", problem).or_dispatched(Dispatched::No)),
            None => Ok(reply),
        }
    }
}

impl Transport {
    /// Returns the way into the window's browser, if it serves a port or has the extension.
    fn to(desktop: &Desktop, window: &Window) -> Option<Self> {
        let has_extension = |pid: &u32| !bridge::profiles(*pid).is_empty();
        port_of(desktop, window).map(Self::Port).or_else(|| window.pid.filter(has_extension).map(Self::Extension))
    }
}

impl Chromium {
    fn new(desktop: &Arc<Desktop>, transport: Transport, hints: Arc<Activity>) -> Self {
        tracing::debug!(?transport, "the window's DOM is within reach");
        Self(Mutex::new(Connection { desktop: desktop.clone(), transport, hints, browser: None, found_at: None }))
    }
}

/// Offers the DOM of the window's page, if its browser serves a port or has the extension.
pub fn find(FindContext { desktop, window, hints, .. }: &FindContext) -> Vec<Offer> {
    let offer = |transport| Offer::new(NAME, transport, Ok(Chromium::new(desktop, transport, Arc::clone(hints))));
    Transport::to(desktop, window).map(offer).into_iter().collect()
}

/// Explains why a window that shows a page was offered no DOM.
pub fn not_served() -> Error {
    Error::new(Code::Unsupported, "the page's DOM is not served, so its accessibility tree stands in")
        .next(Advice::RelaunchForInspection)
}

/// Reads the window's page with its whole texts, for `html::of`. The list is empty if there is no page within reach.
pub fn document(desktop: &Arc<Desktop>, view: &View, budget: &Budget) -> Result<Vec<Control>> {
    let Some(transport) = Transport::to(desktop, &view.window) else { return Ok(Vec::new()) };
    Chromium::new(desktop, transport, Arc::default()).0.into_inner().read(view, Detail::Text, budget)
}

impl ControlSource for Chromium {
    fn tree(&self, view: &View, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let detail = if options.attributes { Detail::Full } else { Detail::Fast };
        let mut controls = self.0.lock().read(view, detail, budget)?;
        if view.window.position_unknown {
            controls.iter_mut().for_each(|control| view.place(control));
        }
        Ok(Tree { controls, incomplete: None })
    }

    fn properties(&self, _: &View, id: &str, wanted: Option<&str>, budget: &Budget) -> Result<Vec<Property>> {
        Ok(self.0.lock().on_node(id, ["list".into(), wanted.into(), Value::Null], budget)?.properties)
    }

    fn edit(&self, _: &View, id: &str, property: &str, edit: &Edit, budget: &Budget) -> Result<EditOutcome> {
        let arguments = match edit {
            Edit::Set(value) => ["set".into(), property.into(), value.clone()],
            Edit::Clear => ["clear".into(), property.into(), Value::Null],
        };
        Ok(EditOutcome { new_id: None, verified: self.0.lock().on_node(id, arguments, budget)?.verified })
    }
}
