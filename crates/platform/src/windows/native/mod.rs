//! Standard Win32 and common controls, read and operated by their own messages.

mod actor;
mod bars;
mod channel;
mod class;
mod describe;
mod item;
mod lists;
mod messages;
mod properties;
mod reader;
mod setter;
mod source;
mod tree_view;

use super::place::Place;
use super::win32::{Fences, Hwnd, Station};
use crate::{Budget, TreeOptions, View, control_is_gone};
use channel::Channel;
use class::Class;

use deskglove_model::control::Tree;
use deskglove_model::{Control, Handle, Result};
use item::{Items, Which};
use reader::Reader;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

const ID_PREFIX: char = 'w';
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(10);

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
        let id = Id::parse(id).ok_or_else(control_is_gone)?;
        let window = self.0.fences.window(id.window).ok_or_else(control_is_gone)?;
        let top = [&view.window].into_iter().chain(&view.popups).find(|top| Hwnd(top.handle as u32) == window.root());
        let mut place = Place::of(top.ok_or_else(control_is_gone)?, view);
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
        let item = item.filter(|item| (item.key, item.check) == (key, check)).ok_or_else(control_is_gone)?;
        let (slot, inner) = (Some(item.slot), reader::item_place(&channel, class, &control, place, view)?);
        Ok(Found { control: reader::settled(item, &control, id, inner, value_chars), channel, class, place, slot })
    }
}
