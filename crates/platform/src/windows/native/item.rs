//! The rows, tabs and buttons that a control holds without giving them windows.

use super::channel::Channel;
use super::class::Class;
use super::{bars, lists, tree_view};
use deskglove_model::{Control, ControlType, Result};
use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Clone, Copy)]
pub enum Which {
    InView,
    /// All items, up to this many.
    All(usize),
    One(u64),
}

pub struct Item {
    /// The key by which the item is found again.
    pub key: u64,
    /// A checksum that tells the item from a later one with the same key.
    pub check: u32,
    /// How messages name the item now: by an index, or by a tree view's handle.
    pub slot: u64,
    pub level: u32,
    pub control: Control,
}

impl Item {
    /// Makes an item that is known by its position and its name.
    pub fn at(index: usize, control_type: ControlType, name: String) -> Self {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        let control = Control { control_type, name, enabled: true, ..Control::default() };
        Self { key: index as u64, check: hasher.finish() as u32, slot: index as u64, level: 0, control }
    }
}

#[derive(Default)]
pub struct Items {
    pub read: Vec<Item>,
    /// Whether a limit or the time left out some that were asked for.
    pub is_cut: bool,
    pub omitted: Option<String>,
}

impl Items {
    /// Reads those of `count` items that `which` names. `in_view` is where the visible ones lie.
    pub fn by_index(
        channel: &mut Channel,
        which: Which,
        count: usize,
        in_view: std::ops::Range<usize>,
        mut read: impl FnMut(&mut Channel, usize) -> Result<Option<Item>>,
    ) -> Result<Self> {
        let range = match which {
            Which::InView => in_view.start..in_view.end.min(count),
            Which::All(most) => 0..count.min(most),
            Which::One(index) => index as usize..(index as usize).saturating_add(1).min(count),
        };
        let mut items = Self { is_cut: matches!(which, Which::All(most) if most < count), ..Self::default() };
        if matches!(which, Which::InView) && range.len() < count {
            items.omitted = Some(format!("{} of its {count} items, which are out of view", count - range.len()));
        }
        for index in range {
            if channel.is_out_of_time() && !matches!(which, Which::One(_)) {
                return Ok(Self { is_cut: true, ..items });
            }
            items.read.extend(read(channel, index)?);
        }
        Ok(items)
    }

    pub fn of(channel: &mut Channel, class: Class, which: Which) -> Result<Self> {
        match class {
            Class::ComboBox => lists::combo_box(channel, which),
            Class::Header => bars::header(channel, which),
            Class::ListBox => lists::list_box(channel, which),
            Class::ListView => lists::list_view(channel, which),
            Class::StatusBar => bars::status_bar(channel, which),
            Class::Tab => bars::tabs(channel, which),
            Class::ToolBar => bars::tool_bar(channel, which),
            Class::TreeView => tree_view::items(channel, which),
            _ => Ok(Self::default()),
        }
    }
}
