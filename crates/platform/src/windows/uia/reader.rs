//! Reads a tree one parent at a time, with all properties of its children in each round trip. A whole subtree in
//! one request could not be stopped, could not skip what is off screen, and would enter password controls.

use super::client::{Client, Shared, explain};
use super::properties::Properties;
use super::translate;
use crate::control_is_gone;
use crate::windows::native;
use crate::windows::place::Place;
use crate::windows::win32::{Fences, Hwnd};
use crate::{Budget, TreeOptions, View};
use deskglove_model::control::{ExpandCollapse, Markup};
use deskglove_model::{Code, Control, ControlType, Result, Window};
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use windows::Win32::UI::Accessibility::{IUIAutomationElement, UIA_GridRowCountPropertyId};

const MAX_DEPTH: usize = 200;
/// A grid with more rows is not asked for all of them at once.
const MAX_ROWS: usize = 1000;
const REMEMBERED_IN_A_GENERATION: usize = 25_000;

#[derive(Clone)]
pub struct Element {
    pub control: Control,
    pub window: Option<Hwnd>,
    /// UI Automation gave the element no children, so its window may be asked by messages.
    pub shows_nothing_inside: bool,
    pub place: Place,
}

impl Element {
    pub fn blank(window: Hwnd, place: Place) -> Self {
        Self { control: Control::default(), window: Some(window), shows_nothing_inside: true, place }
    }

    /// Whether UI Automation knows nothing of the element except that it is a window.
    pub fn is_blank(&self) -> bool {
        let is_generic =
            matches!(self.control.control_type, ControlType::Pane | ControlType::Window | ControlType::Custom);
        self.window.is_some() && is_generic && self.control.value.is_none() && !self.control.password
    }
}

/// The elements that were read lately, so that one is found again without a search. The older half is dropped when full.
#[derive(Default)]
pub struct Remembered(Mutex<[HashMap<String, Shared<IUIAutomationElement>>; 2]>);

impl Remembered {
    fn add(&self, id: &str, element: &IUIAutomationElement) {
        let mut generations = self.0.lock();
        let full = (generations[0].len() >= REMEMBERED_IN_A_GENERATION).then(|| std::mem::take(&mut generations[0]));
        let oldest = full.map(|full| std::mem::replace(&mut generations[1], full));
        let replaced = generations[0].insert(id.into(), Shared(element.clone()));
        // Releasing an element may wait for its app.
        drop(generations);
        drop((oldest, replaced));
    }

    fn get(&self, id: &str) -> Option<IUIAutomationElement> {
        self.0.lock().iter().find_map(|generation| generation.get(id)).map(|element| element.0.clone())
    }
}

/// What has been read so far. It is kept if the reader sticks.
#[derive(Default)]
pub struct Progress {
    pub nodes: Vec<Element>,
    pub incomplete: Option<String>,
    seen: HashSet<String>,
}

pub struct Reader {
    pub client: Arc<Client>,
    pub fences: Arc<Fences>,
    pub remembered: Arc<Remembered>,
    pub view: View,
    pub options: TreeOptions,
    pub budget: Budget,
    pub progress: Arc<Mutex<Progress>>,
}

impl Reader {
    fn top_windows(&self) -> impl Iterator<Item = &Window> {
        [&self.view.window].into_iter().chain(&self.view.popups)
    }

    fn top_window(&self, element: &Properties) -> Option<&Window> {
        let own = element.window()?;
        self.top_windows().find(|window| Hwnd(window.handle as u32) == own)
    }

    /// Derives a control's id. The window's lifetime is part of it, since runtime ids are reused, and a window's is
    /// little more than its handle.
    fn id_of(&self, element: &Properties) -> Option<String> {
        let mut hasher = DefaultHasher::new();
        let lifetime = element.window().map(|window| self.fences.handle(window));
        (self.view.window.handle, lifetime, element.runtime_id()?).hash(&mut hasher);
        Some(format!("u{:x}", hasher.finish()))
    }

    /// Translates an element, and also returns the place that its children inherit.
    fn node(&self, element: &Properties, id: String, mut place: Place, value_chars: usize) -> (Element, Place) {
        let mut control = translate::control(element, id, place.in_page, value_chars);
        let may_float = place.opens_popup || control.control_type == ControlType::Menu;
        let holds = |popup: &&Window| control.rect.is_some_and(|rect| may_float && popup.rect.contains(rect.center()));
        if let Some(top) = self.top_window(element).or(self.view.popups.iter().find(holds)) {
            place = Place { depth: place.depth, hidden: place.hidden, ..Place::of(top, &self.view) };
        }
        place.settle(&mut control);
        let clip = control.rect.filter(|_| translate::clips(element, &control));
        let mut below = place.below(&control, clip);
        below.in_page |= control.internal.markup == Some(Markup::Page);
        self.remembered.add(&control.id, &element.0);
        (Element { control, window: element.window(), shows_nothing_inside: false, place }, below)
    }

    fn give_up(&self, reason: String) {
        self.progress.lock().incomplete.get_or_insert(reason);
    }

    fn may_go_on(&self, depth: u32) -> bool {
        if self.progress.lock().seen.len() >= self.options.max_visited || depth as usize > MAX_DEPTH {
            self.give_up(format!("stopped after visiting {} nodes", self.options.max_visited));
        } else if self.budget.expired() || self.budget.check().is_err() {
            self.give_up("the app took too long to answer".into());
        } else {
            return true;
        }
        false
    }

    /// Returns the children of an element, and a note on any that were left out.
    fn children(&self, element: &Properties, node: &Element) -> Result<(Vec<Properties>, Option<String>)> {
        let rows = element.integer(UIA_GridRowCountPropertyId).unwrap_or(0).max(0) as usize;
        if rows <= MAX_ROWS {
            return Ok((self.client.children(&element.0).map_err(explain)?, None));
        }
        if node.window.is_some_and(|window| native::pages_through(window, &self.budget)) {
            return Ok(Default::default());
        }
        let children = self
            .client
            .first_children(&element.0, |count| count < MAX_ROWS && !self.budget.expired())
            .map_err(explain)?;
        let omitted =
            format!("only some of the {rows} rows of {} were read; any can be read by range", node.control.describe());
        // A sheet lists only the cells in view, which are all that was asked for then.
        if self.options.offscreen || children.len() == MAX_ROWS || self.budget.expired() {
            self.give_up(omitted.clone());
        }
        Ok((children, Some(omitted)))
    }

    fn walk(&self, element: &Properties, id: String, place: Place) -> Result<()> {
        use ControlType::*;
        let is_first = self.progress.lock().seen.is_empty();
        // An element can hang in two places.
        if !(is_first || self.may_go_on(place.depth)) || !self.progress.lock().seen.insert(id.clone()) {
            return Ok(());
        }
        let (node, mut below) = self.node(element, id, place, self.options.value_chars);
        let control = &node.control;
        let is_listed = is_first || self.options.offscreen || control.on_screen();
        // The children of a row that has scrolled away may still show.
        if !is_listed && control.state.expand_collapse != Some(ExpandCollapse::Expanded) {
            return Ok(());
        }
        below.depth -= u32::from(!is_listed);
        let position = is_listed.then(|| {
            let nodes = &mut self.progress.lock().nodes;
            nodes.push(node.clone());
            nodes.len() - 1
        });
        if control.password || matches!(control.control_type, ScrollBar | Separator | Thumb | ProgressBar | Slider) {
            return Ok(());
        }
        if is_first
            && control.control_type == ComboBox
            && control.internal.quirks.makes_items_on_open
            && control.state.expand_collapse == Some(ExpandCollapse::Collapsed)
        {
            self.give_up("a closed combo box may not have made its items yet".into());
        }
        let (children, omitted) = match self.children(element, &node) {
            Err(error) if error.code == Code::StaleElement && !is_first => return Ok(()),
            Err(error) if error.code != Code::TargetNotResponding && !is_first => {
                self.give_up(format!("the children of {} cannot be read: {}", control.describe(), error.reason));
                return Ok(());
            }
            children => children?,
        };
        if let Some(kept) = position
            .and_then(|position| {
                parking_lot::MutexGuard::try_map(self.progress.lock(), |read| read.nodes.get_mut(position)).ok()
            })
            .as_deref_mut()
        {
            (kept.shows_nothing_inside, kept.control.omitted) = (children.is_empty(), omitted);
        }
        // A window's dialogs hang under it, but have trees of their own.
        let is_foreign = |child: &Properties| {
            child.window().is_some_and(|own| own.parent().is_none()) && self.top_window(child).is_none()
        };
        for (index, child) in children.iter().enumerate().filter(|(_, child)| !is_foreign(child)) {
            let mut hasher = DefaultHasher::new();
            (&control.id, index).hash(&mut hasher);
            self.walk(child, self.id_of(child).unwrap_or_else(|| format!("p{:x}", hasher.finish())), below)?;
        }
        Ok(())
    }

    /// Reads the window, and then its open popups.
    pub fn whole(&self) -> Result<()> {
        for (depth, window) in self.top_windows().enumerate().map(|(position, window)| (position.min(1) as u32, window))
        {
            let (hwnd, place) = (Hwnd(window.handle as u32), Place { depth, ..Place::of(window, &self.view) });
            // A standard combo box lists the items of its drop-down itself.
            if depth > 0
                && window.class == "ComboLBox"
                && self.progress.lock().nodes.first().is_some_and(|top| top.shows_nothing_inside)
            {
                continue;
            }
            match self.client.of_window(hwnd).map_err(explain) {
                Ok(element) => self.below(&element, place)?,
                Err(error) if depth == 0 => return Err(error),
                // A popup closes at any time.
                Err(_) => {}
            }
        }
        Ok(())
    }

    pub fn below(&self, element: &Properties, place: Place) -> Result<()> {
        self.walk(element, self.id_of(element).unwrap_or_else(|| format!("p{:x}", self.view.window.handle)), place)
    }

    /// Returns the element and its ancestors, the top one last, or `None` if they do not lead to this view.
    pub fn lineage(&self, element: Properties) -> Result<Option<Vec<Properties>>> {
        let mut chain = vec![element];
        while let Some(last) = chain.last().filter(|last| self.top_window(last).is_none()) {
            if chain.len() > MAX_DEPTH || last.window().is_some_and(|own| own.parent().is_none()) {
                return Ok(None);
            }
            let Some(parent) = self.client.parent(&last.0).map_err(explain)? else { return Ok(None) };
            chain.push(parent);
        }
        Ok(Some(chain))
    }

    pub fn ids(&self, chain: &[Properties]) -> Vec<String> {
        chain.iter().map(|element| self.id_of(element).unwrap_or_default()).collect()
    }

    /// Translates the first element of `chain`. If it lies inside a password control, that control is returned in its
    /// place.
    pub fn settle(&self, chain: &[Properties], id: Option<&str>) -> Option<Element> {
        let (mut place, mut settled) = (Place::of(&self.view.window, &self.view), None);
        for (height, element) in chain.iter().enumerate().rev() {
            let own_id = self.id_of(element).or(id.filter(|_| height == 0).map(Into::into)).unwrap_or_default();
            let value_chars = if height == 0 { self.options.value_chars } else { 0 };
            let (node, below) = self.node(element, own_id, Place { depth: 0, ..place }, value_chars);
            if settled.insert(node).control.password {
                break;
            }
            place = below;
        }
        settled
    }

    /// Whether the element is still in the tree. A removed one may still answer and name its parent, but it has no
    /// rectangle, and its parent does not list it.
    fn is_attached(&self, chain: &[Properties]) -> Result<bool> {
        for pair in chain.windows(2).take_while(|pair| pair[0].rect().is_none() && pair[0].runtime_id().is_some()) {
            if pair[1].integer(UIA_GridRowCountPropertyId).is_some_and(|rows| rows > MAX_ROWS as i32) {
                break;
            }
            let siblings = self.client.children(&pair[1].0).map_err(explain)?;
            if !siblings.iter().any(|sibling| sibling.runtime_id() == pair[0].runtime_id()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads the element with that id afresh.
    pub fn find(&self, id: &str) -> Result<(Properties, Element)> {
        if self.remembered.get(id).is_none() {
            // The id comes from an earlier agent or has been forgotten, so the whole tree is searched.
            let (options, progress) = (TreeOptions { offscreen: true, value_chars: 0, ..self.options }, Arc::default());
            let (client, fences, remembered) = (self.client.clone(), self.fences.clone(), self.remembered.clone());
            let search = Self {
                client,
                fences,
                remembered,
                view: self.view.clone(),
                options,
                budget: self.budget.clone(),
                progress,
            };
            search.whole()?;
            if let Some(why) = search.progress.lock().incomplete.clone().filter(|_| self.remembered.get(id).is_none()) {
                return Err(deskglove_model::Error::new(
                    Code::SearchIncomplete,
                    format!("the control was not found again: {why}"),
                ));
            }
        }
        let element = self.client.afresh(&self.remembered.get(id).ok_or_else(control_is_gone)?).map_err(explain)?;
        let chain = self.lineage(element.clone())?.ok_or_else(control_is_gone)?;
        let node = self.settle(&chain, Some(id)).filter(|node| node.control.id == id).ok_or_else(control_is_gone)?;
        if self.is_attached(&chain)? { Ok((element, node)) } else { Err(control_is_gone()) }
    }
}
