//! What one task has seen of one desktop, and the indexes that it knows controls by.

use deskglove_model::control::SourceId;
use deskglove_model::image::Placement;
use deskglove_model::protocol::observe::{FrameId, KnownControl};
use deskglove_model::selector::Selector;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Advice, Code, Control, ControlType, Error, Handle, Point, Result};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, VecDeque};

const MAX_OBSERVATIONS: usize = 256;
/// Only the newest trees are kept to diff against.
const MAX_OUTLINES: usize = 8;
/// Past this, the controls seen longest ago are forgotten. Their indexes are not given out again.
const MAX_CONTROLS: usize = 100_000;
/// The longest name or id that a `Description` holds.
const MAX_SELECTOR_CHARS: usize = 150;

/// A tree as the caller was shown it: each control's index and line.
pub type Outline = Vec<(u64, String)>;

#[derive(Default)]
pub struct Observation {
    /// The windows whose controls it may be used with. The first is the window that was observed.
    pub windows: Vec<Handle>,
    pub whole_screen: bool,
    /// How many changes other tasks and servers had made by then.
    pub foreign_changes: u64,
    /// If only a subtree was observed, the id of the control at its top.
    pub root: Option<String>,
    /// Its outline has the short lines, which cannot be compared with full ones.
    pub is_short: bool,
    pub screenshot: Option<(FrameId, Placement)>,
    pub outline: Option<Outline>,
}

struct Entry {
    control: KnownControl,
    automation_id: Box<str>,
    seen_at: u64,
}

/// How a control can be found again without its index.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub window: Handle,
    pub selector: Selector,
    /// The control's place among the controls that the selector fits, if there are several.
    pub among_twins: Option<usize>,
    /// It is a text in the window's pixels.
    #[serde(default)]
    pub is_seen: bool,
}

pub struct Observations {
    /// Starts each observation id, so that an id from another task, desktop or server matches nothing here.
    prefix: String,
    count: u64,
    kept: VecDeque<(String, Observation)>,
    next_index: u64,
    indexes: HashMap<(Handle, String), u64>,
    controls: HashMap<u64, Entry>,
}

impl Default for Observations {
    fn default() -> Self {
        Self {
            prefix: format!("obs-{:05x}", fastrand::u32(..1 << 20)),
            count: 0,
            kept: VecDeque::new(),
            next_index: 0,
            indexes: HashMap::new(),
            controls: HashMap::new(),
        }
    }
}

impl Observation {
    /// The screen point under a pixel of its screenshot.
    pub fn locate(&self, pixel: Point, argument: &str) -> Result<(FrameId, Point)> {
        let (frame, placement) = self
            .screenshot
            .ok_or_else(|| Error::invalid("observation_id", "names an observation without a screenshot"))?;
        if !placement.bounds().contains(pixel) {
            let problem = format!(
                "({}, {}) must lie within the {}x{} image",
                pixel.x, pixel.y, placement.width, placement.height
            );
            return Err(Error::invalid(argument, problem));
        }
        Ok((frame, placement.to_screen(pixel)))
    }
}

impl Observations {
    pub fn index_of(&mut self, window: Handle, control: &Control) -> u64 {
        let known = KnownControl::new(window, control);
        let key = (window, known.id.clone());
        let is_same = |index: &u64| self.controls.get(index).is_some_and(|entry| entry.control.is_still(control));
        let index = self.indexes.get(&key).copied().filter(is_same).unwrap_or_else(|| {
            self.next_index += 1;
            self.next_index - 1
        });
        self.indexes.insert(key, index);
        let automation_id = prefix(&control.automation_id, MAX_SELECTOR_CHARS).into();
        self.controls.insert(index, Entry { control: known, automation_id, seen_at: self.count });
        index
    }

    /// Returns the observation's id.
    pub fn add(&mut self, observation: Observation) -> String {
        self.count += 1;
        let id = format!("{}-{}", self.prefix, self.count);
        self.kept.push_front((id.clone(), observation));
        self.kept.truncate(MAX_OBSERVATIONS);
        let outlines = self.kept.iter_mut().map(|(_, kept)| &mut kept.outline).filter(|outline| outline.is_some());
        outlines.skip(MAX_OUTLINES).for_each(|outline| *outline = None);
        if self.controls.len() > MAX_CONTROLS {
            self.forget_older_half();
        }
        id
    }

    fn forget_older_half(&mut self) {
        let mut times: Vec<_> = self.controls.values().map(|entry| entry.seen_at).collect();
        let median = *times.select_nth_unstable(self.controls.len() / 2).1;
        self.controls.retain(|_, entry| entry.seen_at > median || entry.seen_at + 1 >= self.count);
        self.indexes.retain(|_, index| self.controls.contains_key(index));
    }

    pub fn get(&self, id: &str) -> Result<&Observation> {
        let found = self.kept.iter().find(|(kept, _)| kept == id).map(|(_, observation)| observation);
        found.ok_or_else(|| {
            Error::new(
                Code::StaleObservation,
                format!("this task has no observation {} of that desktop, or no longer", quoted(id)),
            )
        })
    }

    /// The newest tree of a whole window that is still kept.
    pub fn latest_outline(&self, window: Handle) -> Option<&Outline> {
        let of_window = self
            .kept
            .iter()
            .map(|(_, kept)| kept)
            .filter(|kept| kept.windows.first() == Some(&window) && kept.root.is_none() && !kept.is_short);
        of_window.filter_map(|kept| kept.outline.as_ref()).next()
    }

    pub fn describe(&self, id: &str, index: u64) -> Option<Description> {
        let (own, number) = (self.controls.get(&index)?, id.rsplit('-').next()?.parse::<u64>().ok()?);
        let KnownControl { window, control_type, ref name, ref source, .. } = own.control;
        let is_seen = *source == SourceId::Pixels;
        let is_twin = |other: &Entry| {
            let is_alike = (other.control.window, other.control.control_type) == (window, control_type);
            is_alike && other.seen_at + 1 >= number && (name.is_empty() || other.control.name == *name)
        };
        let mut twins: Vec<_> = self.controls.iter().filter(|(_, other)| is_twin(other)).collect();
        let needs_id = (twins.len() > 1 || name.is_empty()) && !own.automation_id.is_empty();
        twins.retain(|(_, other)| !needs_id || other.automation_id == own.automation_id);
        let start = prefix(name, MAX_SELECTOR_CHARS);
        let selector = Selector {
            automation_id: needs_id.then(|| own.automation_id.to_string()),
            name: (!name.is_empty() && start == name).then(|| name.clone()),
            name_contains: (start != name).then(|| start.into()),
            // A field that was found by its shape is named by its label.
            control_type: Some(control_type).filter(|_| !is_seen || control_type == ControlType::Window),
            ..Selector::default()
        };
        let before = twins.iter().filter(|(other, _)| **other < index).count();
        Some(Description { window, selector, among_twins: (twins.len() > 1).then_some(before), is_seen })
    }

    pub fn control(&self, id: &str, index: u64) -> Result<KnownControl> {
        let observation = self.get(id)?;
        match self.controls.get(&index) {
            Some(Entry { control, .. }) if observation.windows.contains(&control.window) => Ok(control.clone()),
            Some(_) => {
                Err(Error::invalid("index", format_args!("{index} belongs to another window than that observation")))
            }
            None if index < self.next_index => {
                Err(Error::new(Code::StaleElement, format!("index {index} was last seen too long ago")))
            }
            None => Err(Error::invalid("index", format_args!("{index} was never given out")).next(Advice::GetIndex)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn control(id: &str, control_type: ControlType, name: &str) -> Control {
        Control { id: id.into(), control_type, name: name.into(), ..Control::default() }
    }

    #[test]
    fn an_index_follows_a_renamed_button_but_not_a_recycled_row() {
        let mut seen = Observations::default();
        let button = seen.index_of(1, &control("a", ControlType::Button, "Play"));
        let row = seen.index_of(1, &control("b", ControlType::ListItem, "first"));
        assert_eq!(seen.index_of(1, &control("a", ControlType::Button, "Pause")), button);
        assert_ne!(seen.index_of(1, &control("b", ControlType::ListItem, "fortieth")), row);
    }

    #[test]
    fn forgotten_indexes_are_stale_and_never_reused() {
        let mut seen = Observations::default();
        let mut id = String::new();
        for round in 0..6 {
            (0..20_000).for_each(|n| _ = seen.index_of(1, &control(&format!("{round}/{n}"), ControlType::Text, "")));
            id = seen.add(Observation { windows: vec![1], ..Observation::default() });
        }
        assert!(seen.controls.len() <= MAX_CONTROLS);
        assert_eq!(seen.control(&id, 0).unwrap_err().code, Code::StaleElement);
        assert_eq!(seen.control(&id, 119_999).unwrap().id, "5/19999");
        assert_eq!(seen.index_of(1, &control("0/0", ControlType::Text, "")), 120_000);
    }
}
