//! A browser's pages and frames: which one a window shows, and a capture of it.

use super::devtools::{DevTools, Ticket};
use super::dom::{Capture, STYLES};
use crate::Scene;
use deskglove_model::text::prefix;
use deskglove_model::{Advice, Code, Error, Rect, Result, Window};
use deskglove_platform::{Activity, Budget};
use serde::Deserialize;
use serde_json::{Value, json};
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    target_id: String,
    #[serde(rename = "type")]
    kind: String,
    title: String,
    parent_frame_id: Option<String>,
}

/// What a page knows of itself. `window` is left, top, width and height, in a unit of the browser's own.
#[derive(Deserialize)]
pub struct Measures {
    visible: bool,
    focused: bool,
    window: [f64; 4],
    /// In screen pixels.
    pub size: [f64; 2],
    /// Screen pixels for each CSS pixel.
    pub scale: f64,
}

/// One document in one frame.
pub struct Frame {
    pub session: String,
    pub id: String,
    /// Answered at its next change.
    watch: Ticket,
}

pub struct Browser {
    pub devtools: DevTools,
    targets: Vec<Target>,
    /// The browser's window that had the last page. It tells twins apart.
    holder: String,
    /// By target.
    sessions: HashMap<String, String>,
    /// Those of the last capture, by loader, which names one lifetime of a document.
    pub frames: HashMap<String, Frame>,
}

struct Candidate {
    page: String,
    /// The browser's id of its window.
    holder: String,
    distance: u32,
    /// Only the extension tells.
    is_focused: bool,
    /// On Wayland, a browser puts all its windows at 0, 0.
    is_placed: bool,
}

fn distance([left, top, width, height]: [f64; 4], rect: Rect) -> u32 {
    let unit = f64::from(rect.width()) / width.max(1.0);
    let pairs = [(left, rect.left), (top, rect.top), (height, rect.height())];
    pairs.into_iter().map(|(own, real)| (own * unit - f64::from(real)).abs()).sum::<f64>() as u32
}

/// A window's title has marks around right-to-left text, and is cut if it is long.
fn comparable(title: &str) -> String {
    let plain = title.replace(|c| matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}'), "");
    prefix(&plain, COMPARED_CHARS).into()
}

fn twins() -> Error {
    Error::new(Code::AmbiguousTarget, "the window's page cannot be told from a twin").next(Advice::ActivateWindow)
}

impl Browser {
    pub fn connect(port: u16, pid: Option<u32>, hints: Arc<Activity>, budget: &Budget) -> Result<Self> {
        let mut devtools = DevTools::connect(port, hints)?;
        let listed: Value = devtools.call("", "SystemInfo.getProcessInfo", json!({}), budget)?;
        let is_it = |process: &Value| process["type"] == "browser" && process["id"] == json!(pid);
        if !listed["processInfo"].as_array().is_some_and(|processes| processes.iter().any(is_it)) {
            return Err(Error::new(
                Code::Unsupported,
                format!("port {port} belongs to another browser than this window's"),
            ));
        }
        devtools.call::<Value>("", "Target.setDiscoverTargets", json!({ "discover": true }), budget)?;
        Ok(Self::over(devtools))
    }

    pub fn over(devtools: DevTools) -> Self {
        Self { devtools, targets: Vec::new(), holder: String::new(), sessions: HashMap::new(), frames: HashMap::new() }
    }

    fn session(&mut self, target: &str, budget: &Budget) -> Result<String> {
        if let Some(session) = self.sessions.get(target) {
            return Ok(session.clone());
        }
        let wish = json!({ "targetId": target, "flatten": true });
        let attached: Value = self.devtools.call("", "Target.attachToTarget", wish, budget)?;
        let session = attached["sessionId"].as_str().unwrap_or_default().to_owned();
        self.devtools.send(&session, "Page.enable", json!({}), false)?;
        self.sessions.insert(target.into(), session.clone());
        Ok(session)
    }

    fn measure(&mut self, target: &str, budget: &Budget) -> Result<Measures> {
        let session = self.session(target, budget)?;
        // A page's top frame has its target's id.
        let context = self.devtools.own_context(&session, target, budget)?;
        self.devtools.run_script(&session, MEASURE, json!({ "executionContextId": context }), budget)
    }

    /// Electron does not tell a page's window, so there each page counts as one.
    fn locate(&mut self, page: String, window: &Window, budget: &Budget) -> Result<Candidate> {
        let told = self.devtools.call::<Value>("", "Browser.getWindowForTarget", json!({ "targetId": page }), budget);
        let is_focused = told.as_ref().is_ok_and(|told| told["focused"] == true);
        let (holder, bounds) = match told {
            Ok(told) => {
                let edges = ["left", "top", "width", "height"].map(|edge| told["bounds"][edge].as_f64());
                (told["windowId"].to_string(), edges.map(Option::unwrap_or_default))
            }
            Err(_) => (page.clone(), self.measure(&page, budget)?.window),
        };
        let distance = distance(bounds, window.rect).min(distance(bounds, window.content));
        Ok(Candidate { page, holder, distance, is_focused, is_placed: bounds[..2] != [0.0; 2] })
    }

    /// The pages with the window's title, in the browser's windows that lie about where it does; and whether any has that title.
    fn candidates(&mut self, scene @ Scene { window, .. }: &Scene, budget: &Budget) -> Result<(Vec<Candidate>, bool)> {
        let listed: Value = self.devtools.call("", "Target.getTargets", json!({}), budget)?;
        self.targets = Vec::deserialize(&listed["targetInfos"]).unwrap_or_default();
        self.sessions.retain(|id, _| self.targets.iter().any(|target| target.target_id == *id));
        let title = comparable(&window.title);
        let shared_title =
            |target: &Target| if title.starts_with(&comparable(&target.title)) { target.title.len() } else { 0 };
        let pages = || self.targets.iter().filter(|target| target.kind == "page");
        let longest = pages().map(shared_title).max().unwrap_or_default();
        let others = if self.devtools.sees_all_windows() { Vec::new() } else { (scene.other_titles)()? };
        let is_partial = others.len() >= pages().count();
        let titled = pages().filter(|page| shared_title(page) == longest).map(|page| page.target_id.clone());
        let titled = titled.take(MAX_CANDIDATES).collect::<Vec<_>>().into_iter();
        let mut located = titled.map(|page| self.locate(page, window, budget)).collect::<Result<Vec<_>>>()?;
        let has_hidden_twin =
            is_partial && others.iter().filter(|other| comparable(other) == title).count() >= located.len();
        let nearest = located.iter().map(|own| own.distance).min().unwrap_or_default();
        located.retain(|own| own.distance.saturating_sub(if longest > 0 { nearest } else { 0 }) <= GEOMETRY_SLACK);
        // The best match is not the right one where that may be out of sight.
        located.retain(|own| !is_partial || (longest > 0 && (own.distance <= GEOMETRY_SLACK || !own.is_placed)));
        if has_hidden_twin && !located.is_empty() {
            located.retain(|own| own.is_focused == window.foreground);
            if !window.foreground && !located.is_empty() {
                return Err(twins());
            }
        }
        if located.iter().any(|own| own.holder == self.holder) {
            located.retain(|own| own.holder == self.holder);
        }
        Ok((located, longest > 0))
    }

    /// Nothing links a page to a native window, so title, geometry and focus must.
    pub fn page_of(
        &mut self,
        scene @ Scene { window, .. }: &Scene,
        budget: &Budget,
    ) -> Result<Option<(String, Measures)>> {
        let (candidates, has_title) = self.candidates(scene, budget)?;
        let is_one_window = candidates.iter().all(|own| own.holder == candidates[0].holder);
        let (mut fitting, mut trouble) = (Vec::new(), None);
        for candidate in candidates {
            match self.measure(&candidate.page, budget) {
                Ok(measures) => fitting.extend((has_title || measures.visible).then_some((candidate, measures))),
                Err(error) => trouble = Some(error),
            }
        }
        let holders_where = |holds: fn(&Measures) -> bool| -> Vec<String> {
            fitting.iter().filter(|(_, measures)| holds(measures)).map(|(own, _)| own.holder.clone()).collect()
        };
        let (showing, focused) = (holders_where(|own| own.visible), holders_where(|own| own.focused));
        // The page that did not answer may be the right one.
        if let Some(error) = trouble.filter(|_| !is_one_window || showing.is_empty()) {
            return Err(error);
        }
        // A page is hidden in a covered window too, so that tells tabs apart, but not windows.
        fitting.retain(|(own, measures)| measures.visible || !showing.contains(&own.holder));
        let misfit = |(own, measures): &(Candidate, Measures)| {
            let is_covered = window.foreground && !measures.visible;
            (focused.contains(&own.holder) != window.foreground, is_covered, own.distance > ROUNDING_SLACK)
        };
        fitting.sort_by_key(|fit| std::cmp::Reverse(misfit(fit)));
        let Some(best) = fitting.pop() else { return Ok(None) };
        if fitting.last().is_some_and(|second| misfit(second) == misfit(&best)) {
            return Err(twins());
        }
        self.holder = best.0.holder;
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
        let listed: Value = self.devtools.call(&session, "Page.getFrameTree", json!({}), budget)?;
        let (mut loaders, mut trees) = (HashMap::new(), vec![&listed["frameTree"]]);
        while let Some(tree) = trees.pop().filter(|_| self.frames.len() < MAX_FRAMES) {
            trees.extend(tree["childFrames"].as_array().into_iter().flatten());
            let [id, loader] =
                ["id", "loaderId"].map(|name| tree["frame"][name].as_str().unwrap_or_default().to_owned());
            let watch = match earlier.remove(&loader).filter(|frame| frame.watch.is_open()) {
                Some(frame) => frame.watch,
                None => {
                    let on = json!({ "executionContextId": self.devtools.own_context(&session, &id, budget)? });
                    self.devtools.start_script(&session, AWAIT_CHANGE, on, true)?
                }
            };
            loaders.insert(id.clone(), loader.clone());
            self.frames.insert(loader, Frame { session: session.clone(), id, watch });
        }
        let wish = json!({ "computedStyles": STYLES });
        let snapshot = self.devtools.call(&session, "DOMSnapshot.captureSnapshot", wish, budget)?;

        let may_be_inside = |other: &&Target| {
            other.kind == "iframe"
                && !self.frames.values().any(|frame| frame.id == other.target_id)
                && other.parent_frame_id.as_ref().is_none_or(|parent| loaders.contains_key(parent))
        };
        let others: Vec<_> = self.targets.iter().filter(may_be_inside).map(|other| other.target_id.clone()).collect();
        let mut inner = HashMap::new();
        for other in others.into_iter().take(MAX_FRAMES) {
            let owner = self.devtools.call::<Value>(&session, "DOM.getFrameOwner", json!({ "frameId": other }), budget);
            if let Some(owner) = owner.ok().and_then(|owner| owner["backendNodeId"].as_i64())
                && self.frames.len() < MAX_FRAMES
            {
                inner.insert(owner, self.capture_process(&other, earlier, budget)?);
            }
        }
        Ok(Capture { snapshot, loaders, inner })
    }
}
