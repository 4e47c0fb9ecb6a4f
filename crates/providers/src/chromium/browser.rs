//! A browser's pages and frames: which one a window shows, and a capture of it.

use super::devtools::{DevTools, PendingReply, ScriptTarget, hinting};
use super::dom::{Capture, STYLES};
use super::replies::{
    Attached, Bounds, BrowserWindow, FrameIds, FrameOwner, Frames, Process, Processes, Target, Targets,
};

use deskglove_model::text::prefix;
use deskglove_model::{Advice, Code, Error, Rect, Result, Window, WindowKind};
use deskglove_platform::{Activity, Budget, Windows};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;

const MEASURE: &str = include_str!("measure.js");
const AWAIT_CHANGE: &str = include_str!("await_change.js");
const MAX_CANDIDATES: usize = 16;
const COMPARED_CHARS: usize = 200;
const MAX_FRAMES: usize = 64;
/// Frames and shadows make a page's idea of its window differ by up to this much, on all edges together.
const GEOMETRY_SLACK: u32 = 200;
const ROUNDING_SLACK: u32 = 2;

/// What a page knows of itself. `window` is left, top, width and height, in a unit of the browser's own.
#[derive(Deserialize)]
pub struct Measures {
    visible: bool,
    focused: bool,
    window: [f64; 4],
    /// The page's width and height in screen pixels.
    pub size: [f64; 2],
    /// Screen pixels for each CSS pixel.
    pub scale: f64,
}

/// One document in one frame.
pub struct Frame {
    pub session: String,
    pub id: String,
    /// This reply arrives when the document next changes.
    watch: PendingReply,
}

pub struct Browser {
    pub devtools: DevTools,
    targets: Vec<Target>,
    /// The id of the browser's window that held the page last time. It tells windows with the same title and place
    /// apart.
    browser_window: String,
    /// The session of each target that has been attached to.
    sessions: HashMap<String, String>,
    /// The frames of the last capture, by loader id. A loader id names one lifetime of a document.
    pub frames: HashMap<String, Frame>,
}

struct Candidate {
    page: String,
    /// The browser's id of the window that holds the page.
    browser_window: String,
    distance: u32,
    /// Whether that window has the focus. Only the extension reports this.
    is_focused: bool,
    /// Whether that window's position is known. On Wayland, a browser puts all its windows at 0, 0.
    is_placed: bool,
}

fn distance([left, top, width, height]: [f64; 4], rect: Rect) -> u32 {
    let unit = f64::from(rect.width()) / width.max(1.0);
    let pairs = [(left, rect.left), (top, rect.top), (height, rect.height())];
    pairs.into_iter().map(|(own, real)| (own * unit - f64::from(real)).abs()).sum::<f64>() as u32
}

/// Prepares a title for comparison. A window's title has marks around right-to-left text, and is cut if it is long.
fn comparable(title: &str) -> String {
    let plain = title.replace(|c| matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}'), "");
    prefix(&plain, COMPARED_CHARS).into()
}

/// Returns the titles of the other main windows of the window's process.
fn other_titles(window: &Window, windows: &dyn Windows) -> Result<Vec<String>> {
    let is_other = |own: &&Window| {
        own.handle != window.handle && own.same_process(window) && own.kind == WindowKind::Normal && own.owner.is_none()
    };
    Ok(windows.list()?.iter().filter(is_other).map(|own| own.title.clone()).collect())
}

fn twins() -> Error {
    Error::new(Code::AmbiguousTarget, "the window's page cannot be told from a twin").next(Advice::ActivateWindow)
}

impl Browser {
    pub fn connect(port: u16, pid: Option<u32>, hints: Arc<Activity>, budget: &Budget) -> Result<Self> {
        let mut devtools = DevTools::connect(port, hinting(hints))?;
        let listed: Processes = devtools.call("", "SystemInfo.getProcessInfo", json!({}), budget)?;
        let is_it = |process: &Process| process.kind == "browser" && Some(process.id) == pid.map(i64::from);
        if !listed.process_info.iter().any(is_it) {
            return Err(Error::new(
                Code::Unsupported,
                format!("port {port} belongs to another browser than this window's"),
            ));
        }
        devtools.call::<IgnoredAny>("", "Target.setDiscoverTargets", json!({ "discover": true }), budget)?;
        Ok(Self::over(devtools))
    }

    pub fn over(devtools: DevTools) -> Self {
        Self {
            devtools,
            targets: Vec::new(),
            browser_window: String::new(),
            sessions: HashMap::new(),
            frames: HashMap::new(),
        }
    }

    pub fn session(&mut self, target: &str, budget: &Budget) -> Result<String> {
        if let Some(session) = self.sessions.get(target) {
            return Ok(session.clone());
        }
        let params = json!({ "targetId": target, "flatten": true });
        let Attached { session_id: session } = self.devtools.call("", "Target.attachToTarget", params, budget)?;

        self.devtools.send(&session, "Page.enable", json!({}), false)?;
        self.sessions.insert(target.into(), session.clone());
        Ok(session)
    }

    fn measure(&mut self, target: &str, budget: &Budget) -> Result<Measures> {
        let session = self.session(target, budget)?;
        // A page's top frame has its target's id.
        let context = self.devtools.own_context(&session, target, budget)?;
        self.devtools.run_script(&session, MEASURE, ScriptTarget::Context { execution_context_id: context }, budget)
    }

    /// Finds the browser's window that holds a page. Electron does not tell, so there each page counts as a window.
    fn locate(&mut self, page: String, window: &Window, budget: &Budget) -> Result<Candidate> {
        let told =
            self.devtools.call::<BrowserWindow>("", "Browser.getWindowForTarget", json!({ "targetId": page }), budget);
        let is_focused = told.as_ref().is_ok_and(|told| told.focused);
        let (browser_window, bounds) = match told {
            Ok(BrowserWindow { window_id, bounds: Bounds { left, top, width, height }, .. }) => {
                (window_id.to_string(), [left, top, width, height])
            }
            Err(_) => (page.clone(), self.measure(&page, budget)?.window),
        };
        let distance = distance(bounds, window.rect).min(distance(bounds, window.content));
        Ok(Candidate { page, browser_window, distance, is_focused, is_placed: bounds[..2] != [0.0; 2] })
    }

    /// Returns the pages that have the window's title and lie about where it does, and whether any page has that title.
    fn candidates(
        &mut self,
        window: &Window,
        windows: &dyn Windows,
        budget: &Budget,
    ) -> Result<(Vec<Candidate>, bool)> {
        let listed: Targets = self.devtools.call("", "Target.getTargets", json!({}), budget)?;
        self.targets = listed.target_infos;
        self.sessions.retain(|id, _| self.targets.iter().any(|target| target.target_id == *id));
        let title = comparable(&window.title);
        let shared_title =
            |target: &Target| if title.starts_with(&comparable(&target.title)) { target.title.len() } else { 0 };
        let pages = || self.targets.iter().filter(|target| target.kind == "page");
        let longest = pages().map(shared_title).max().unwrap_or_default();
        let others = if self.devtools.sees_all_windows() { Vec::new() } else { other_titles(window, windows)? };
        let is_partial = others.len() >= pages().count();
        let titled = pages().filter(|page| shared_title(page) == longest).map(|page| page.target_id.clone());
        let titled = titled.take(MAX_CANDIDATES).collect::<Vec<_>>().into_iter();
        let mut located = titled.map(|page| self.locate(page, window, budget)).collect::<Result<Vec<_>>>()?;
        let has_hidden_twin =
            is_partial && others.iter().filter(|other| comparable(other) == title).count() >= located.len();
        let nearest = located.iter().map(|own| own.distance).min().unwrap_or_default();
        located.retain(|own| own.distance.saturating_sub(if longest > 0 { nearest } else { 0 }) <= GEOMETRY_SLACK);
        // Where the right page may be one that the extension cannot see, being the best match is not enough.
        located.retain(|own| !is_partial || (longest > 0 && (own.distance <= GEOMETRY_SLACK || !own.is_placed)));
        if has_hidden_twin && !located.is_empty() {
            located.retain(|own| own.is_focused == window.foreground);
            if !window.foreground && !located.is_empty() {
                return Err(twins());
            }
        }
        if located.iter().any(|own| own.browser_window == self.browser_window) {
            located.retain(|own| own.browser_window == self.browser_window);
        }
        Ok((located, longest > 0))
    }

    /// Finds the page that a window shows. Nothing links the two, so they are matched by title, geometry and focus.
    pub fn page_of(
        &mut self,
        window: &Window,
        windows: &dyn Windows,
        budget: &Budget,
    ) -> Result<Option<(String, Measures)>> {
        let (candidates, has_title) = self.candidates(window, windows, budget)?;
        let is_one_window = candidates.iter().all(|own| own.browser_window == candidates[0].browser_window);
        let (mut fitting, mut trouble) = (Vec::new(), None);
        for candidate in candidates {
            match self.measure(&candidate.page, budget) {
                Ok(measures) => fitting.extend((has_title || measures.visible).then_some((candidate, measures))),
                Err(error) => trouble = Some(error),
            }
        }
        let windows_where = |holds: fn(&Measures) -> bool| -> Vec<String> {
            fitting.iter().filter(|(_, measures)| holds(measures)).map(|(own, _)| own.browser_window.clone()).collect()
        };
        let (showing, focused) = (windows_where(|own| own.visible), windows_where(|own| own.focused));
        // The page that did not answer may be the right one.
        if let Some(error) = trouble.filter(|_| !is_one_window || showing.is_empty()) {
            return Err(error);
        }
        // Visibility tells the tabs of one window apart. It cannot tell windows apart, since a page in a covered window
        // is hidden too.
        fitting.retain(|(own, measures)| measures.visible || !showing.contains(&own.browser_window));
        let misfit = |(own, measures): &(Candidate, Measures)| {
            let is_covered = window.foreground && !measures.visible;
            (focused.contains(&own.browser_window) != window.foreground, is_covered, own.distance > ROUNDING_SLACK)
        };
        fitting.sort_by_key(|fit| std::cmp::Reverse(misfit(fit)));
        let Some(best) = fitting.pop() else { return Ok(None) };
        if fitting.last().is_some_and(|second| misfit(second) == misfit(&best)) {
            return Err(twins());
        }
        self.browser_window = best.0.browser_window;
        Ok(Some((best.0.page, best.1)))
    }

    pub fn capture(&mut self, page: &str, budget: &Budget) -> Result<Capture> {
        let mut earlier = std::mem::take(&mut self.frames);
        self.capture_process(page, &mut earlier, budget)
    }

    fn capture_process(
        &mut self,
        target: &str,
        earlier: &mut HashMap<String, Frame>,
        budget: &Budget,
    ) -> Result<Capture> {
        let session = self.session(target, budget)?;
        let listed: Frames = self.devtools.call(&session, "Page.getFrameTree", json!({}), budget)?;
        let (mut loaders, mut trees) = (HashMap::new(), vec![listed.frame_tree]);
        while let Some(tree) = trees.pop().filter(|_| self.frames.len() < MAX_FRAMES) {
            trees.extend(tree.child_frames);
            let FrameIds { id, loader_id: loader } = tree.frame;
            let watch = match earlier.remove(&loader).filter(|frame| frame.watch.is_open()) {
                Some(frame) => frame.watch,
                None => {
                    let on = ScriptTarget::Context {
                        execution_context_id: self.devtools.own_context(&session, &id, budget)?,
                    };
                    self.devtools.start_script(&session, AWAIT_CHANGE, on, true)?
                }
            };
            loaders.insert(id.clone(), loader.clone());
            self.frames.insert(loader, Frame { session: session.clone(), id, watch });
        }
        let params = json!({ "computedStyles": STYLES });
        let snapshot = self.devtools.call(&session, "DOMSnapshot.captureSnapshot", params, budget)?;

        let may_be_inside = |other: &&Target| {
            other.kind == "iframe"
                && !self.frames.values().any(|frame| frame.id == other.target_id)
                && other.parent_frame_id.as_ref().is_none_or(|parent| loaders.contains_key(parent))
        };
        let others: Vec<_> = self.targets.iter().filter(may_be_inside).map(|other| other.target_id.clone()).collect();
        let mut inner = HashMap::new();
        for other in others.into_iter().take(MAX_FRAMES) {
            let owner =
                self.devtools.call::<FrameOwner>(&session, "DOM.getFrameOwner", json!({ "frameId": other }), budget);
            if let Ok(FrameOwner { backend_node_id: owner }) = owner
                && self.frames.len() < MAX_FRAMES
            {
                inner.insert(owner, self.capture_process(&other, earlier, budget)?);
            }
        }
        Ok(Capture { snapshot, loaders, inner })
    }
}
