//! Standard Win32 and common controls, read and operated by their own messages.

mod actor;
mod bars;
mod channel;
mod class;
mod describe;
mod inspection;
mod item;
mod lists;
mod messages;
mod properties;
mod reader;
mod setter;
mod tree_view;

use super::controls::{Source, no_such_pattern, stale};
use super::place::Place;
use super::win32::{Fences, Hwnd, Station};
use crate::{Budget, Hit, Operation, TreeOptions, View};
use channel::Channel;
use class::Class;
use deskglove_model::cells::CellRange;
use deskglove_model::control::{Tree, descendants};
use deskglove_model::{Code, Control, ControlType, Dispatched, Handle, Point, Result, text};
use item::{Items, Which};
use reader::Reader;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

const ID_PREFIX: char = 'w';
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(10);
const ALIVE_TIMEOUT: Duration = Duration::from_millis(200);
const MAX_SELECTION_END: usize = 8 << 20;

/// A control's id: a window in one lifetime, and for an item in that window, the item's key and check.
#[derive(Clone, Copy)]
struct Id {
    window: Handle,
    item: Option<(u64, u32)>,
}

impl Id {
    fn of(window: Hwnd, fences: &Fences) -> Self {
        Self { window: fences.handle(window), item: None }
    }

    fn parse(id: &str) -> Option<Self> {
        let numbers: Option<Vec<_>> =
            id.strip_prefix(ID_PREFIX)?.split('.').map(|part| u64::from_str_radix(part, 16).ok()).collect();
        match numbers?[..] {
            [window] => Some(Self { window, item: None }),
            [window, key, check] => Some(Self { window, item: Some((key, check as u32)) }),
            _ => None,
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{ID_PREFIX}{:x}", self.window)?;
        self.item.map_or(Ok(()), |(key, check)| write!(f, ".{key:x}.{check:x}"))
    }
}

pub fn is_own(id: &str) -> bool {
    id.starts_with(ID_PREFIX)
}

/// Whether the window is a list that this reader can take a screenful from, however long it is.
pub fn pages_through(window: Hwnd, budget: &Budget) -> bool {
    Class::of(&Channel::to(window, budget)) == Class::ListView
}

/// A control whose window, class and item were all checked just now.
struct Found {
    channel: Channel,
    class: Class,
    control: Control,
    place: Place,
    slot: Option<u64>,
}

pub struct Native(pub Arc<Station>);

impl Native {
    pub fn reader<'a>(&'a self, view: &'a View, options: TreeOptions) -> Reader<'a> {
        Reader { fences: &self.0.fences, view, options, visited: 0, tree: Tree::default() }
    }

    /// Returns the id of the window, if it is a standard text field.
    pub fn text_field(&self, window: Hwnd, budget: &Budget) -> Option<String> {
        matches!(Class::of(&Channel::to(window, budget)), Class::Edit | Class::RichEdit)
            .then(|| Id::of(window, &self.0.fences).to_string())
    }

    fn find(&self, view: &View, id: &str, value_chars: usize, budget: &Budget) -> Result<Found> {
        let id = Id::parse(id).ok_or_else(stale)?;
        let window = self.0.fences.window(id.window).ok_or_else(stale)?;
        let top = [&view.window].into_iter().chain(&view.popups).find(|top| Hwnd(top.handle as u32) == window.root());
        let mut place = Place::of(top.ok_or_else(stale)?, view);
        place.viewport = window
            .lineage()
            .skip(1)
            .fold(place.viewport, |seen, above| seen.intersect(&above.client_area()).unwrap_or_default());

        let mut channel = Channel::to(window, &budget.within(LOOK_UP_TIMEOUT));
        let class = Class::of(&channel);
        let mut control = describe::outline(&channel, class, Id { item: None, ..id }.to_string());
        describe::add_details(&channel, class, &mut control, value_chars)?;
        place.settle(&mut control);
        let Some((key, check)) = id.item else { return Ok(Found { channel, class, control, place, slot: None }) };

        let item = Items::of(&mut channel, class, Which::One(key))?.read.pop();
        let item = item.filter(|item| (item.key, item.check) == (key, check)).ok_or_else(stale)?;
        let (slot, inner) = (Some(item.slot), reader::item_place(&channel, class, &control, place, view)?);
        Ok(Found { control: reader::settled(item, &control, id, inner, value_chars), channel, class, place, slot })
    }

    pub fn subtree(&self, view: &View, id: &str, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let (found, mut reader) = (self.find(view, id, options.value_chars, budget)?, self.reader(view, options));
        if found.slot.is_some() && found.class != Class::TreeView {
            return Ok(Tree { controls: vec![Control { depth: 0, ..found.control }], incomplete: None });
        }
        reader.window(found.channel.window, found.place, budget)?;
        let Tree { controls, incomplete } = reader.tree;
        let below = controls
            .iter()
            .position(|control| control.id == id)
            .map(|position| (controls[position].depth, descendants(&controls, position)));
        let (depth, below) = below.unwrap_or_default();
        let top = controls.iter().find(|control| control.id == id).unwrap_or(&found.control);
        let lifted = below.iter().map(|control| Control { depth: control.depth - depth, ..control.clone() });
        Ok(Tree { controls: [Control { depth: 0, ..top.clone() }].into_iter().chain(lifted).collect(), incomplete })
    }

    pub fn focused(&self, view: &View, value_chars: usize, budget: &Budget) -> Result<Option<Control>> {
        let Some(focus) = Hwnd(view.window.handle as u32).focus().filter(|focus| focus.parent().is_some()) else {
            return Ok(None);
        };
        match self.find(view, &Id::of(focus, &self.0.fences).to_string(), value_chars, budget) {
            // What an unknown window does with keys is not known.
            Ok(found) => Ok((found.class != Class::Other).then_some(found.control)),
            Err(error) if matches!(error.code, Code::StaleElement | Code::IntegrityMismatch) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Source for Native {
    fn control(&self, view: &View, id: &str, value_chars: usize, budget: &Budget) -> Result<Control> {
        Ok(self.find(view, id, value_chars, budget)?.control)
    }

    fn selected_text(
        &self,
        view: &View,
        control: &Control,
        max_chars: usize,
        budget: &Budget,
    ) -> Result<Option<String>> {
        let Found {
            channel,
            class: class @ (Class::Edit | Class::RichEdit),
            control: Control { password: false, .. },
            ..
        } = self.find(view, &control.id, 0, budget)?
        else {
            return Ok(None);
        };
        let range = channel.selection()?;
        if range.is_empty() || range.end > MAX_SELECTION_END {
            return Ok(None);
        }
        let mut units = channel.units(2 * range.end)?;
        // A rich edit counts a line end as one.
        units.retain(|unit| class == Class::Edit || *unit != u16::from(b'\r'));
        Ok(units.get(range).map(|units| text::prefix(&String::from_utf16_lossy(units), max_chars).into()))
    }

    fn cells(&self, view: &View, table: &Control, range: &CellRange, budget: &Budget) -> Result<Vec<Vec<String>>> {
        match self.find(view, &table.id, 0, budget)? {
            Found { channel, class: Class::ListView, .. } => {
                lists::cells(&mut Channel::to(channel.window, budget), range)
            }
            _ => Err(no_such_pattern("cells")),
        }
    }

    fn hit_test(&self, _: &View, control: &Control, point: Point, budget: &Budget) -> Result<Hit> {
        let window = Id::parse(&control.id).and_then(|id| self.0.fences.window(id.window)).ok_or_else(stale)?;
        let hit = window.root().descendant_at(point);
        if control.in_popup || hit.lineage().any(|above| above == window) {
            return Ok(Hit::Control);
        }
        // Labels, group boxes and a tab's body let clicks through, and dialogs lay their controls over them in any order.
        let channel = Channel::to(hit, budget);
        Ok(match Class::of(&channel) {
            _ if window.lineage().any(|above| above == hit) => Hit::Container,
            Class::Static | Class::Tab => Hit::Container,
            class => {
                let mut cover = describe::outline(&channel, class, String::new());
                let _ = describe::add_details(&channel, class, &mut cover, 0);
                if cover.control_type == ControlType::Group { Hit::Container } else { Hit::Other(cover.describe()) }
            }
        })
    }

    fn perform(&self, view: &View, control: &Control, operation: Operation, budget: &Budget) -> Result<()> {
        let subject = if let Operation::Pick(item) = operation { item } else { control };
        let found = self.find(view, &subject.id, 0, budget).map_err(|error| error.or_dispatched(Dispatched::No))?;
        let Found { mut channel, class, control, slot, .. } = found;
        match actor::perform(&mut channel, class, &control, slot, operation) {
            // The app answers other messages, so its handler has opened a dialog and the action did run.
            Err(error) if error.code == Code::TargetNotResponding && channel.window.ping(ALIVE_TIMEOUT).is_ok() => {
                Ok(())
            }
            outcome => outcome,
        }
    }
}
