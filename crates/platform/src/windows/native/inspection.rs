//! Windows and standard controls as a tree of their own, with their properties.

use super::channel::Channel;
use super::item::{Items, Which};
use super::{Id, Native, properties, setter};
use crate::windows::controls::stale;
use crate::windows::place::{MAX_NAME_CHARS, Place};
use crate::windows::win32::Hwnd;
use crate::{Activity, Budget, Inspection, NativeTree, TreeOptions, View};
use deskglove_model::live::{Entry, Lens, MAX_NODES, Node, Property};
use deskglove_model::{Dispatched, Result, Window};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

const READ_TIMEOUT: Duration = Duration::from_secs(10);

fn facts(window: Hwnd) -> [(String, String); 3] {
    [("hwnd", window.0), ("style", window.style()), ("extended_style", window.extended_style())]
        .map(|(name, number)| (name.into(), format!("{number:#x}")))
}

impl Inspection for Native {
    fn watch(&self, window: &Window, hints: &Arc<Activity>) {
        window.pid.inspect(|pid| self.0.watchers.add(*pid, hints));
    }

    fn tree(&self, view: &View, Lens { fast, offscreen, .. }: Lens, budget: &Budget) -> Result<NativeTree> {
        let options =
            TreeOptions { offscreen, max_visited: MAX_NODES, value_chars: MAX_NAME_CHARS, ..Default::default() };
        let (mut reader, budget) = (self.reader(view, options), budget.within(READ_TIMEOUT));
        for (position, window) in [&view.window].into_iter().chain(&view.popups).enumerate() {
            let place = Place { depth: u32::from(position > 0), ..Place::of(window, view) };
            reader.window(Hwnd(window.handle as u32), place, &budget)?;
        }
        let mut tree = NativeTree { incomplete: reader.tree.incomplete, ..NativeTree::default() };
        for mut control in reader.tree.controls {
            if let Some(Id { window, item: None }) = Id::parse(&control.id) {
                tree.windows.push((u64::from(window as u32), control.id.clone()));
                control.attributes.extend((!fast).then(|| facts(Hwnd(window as u32))).into_iter().flatten());
            }
            tree.entries.push(Entry { key: control.id.clone(), depth: control.depth, node: Node::from(control) });
        }
        Ok(tree)
    }

    fn properties(&self, view: &View, id: &str, budget: &Budget) -> Result<Vec<Property>> {
        properties::of(&mut self.find(view, id, MAX_NAME_CHARS, budget)?)
    }

    fn set(&self, view: &View, id: &str, property: &str, value: &Value, budget: &Budget) -> Result<String> {
        let mut found = self.find(view, id, 0, budget).map_err(|error| error.or_dispatched(Dispatched::No))?;
        let done = setter::set(&mut found, property, value, budget);
        self.0.note_input();
        done?;
        let Some(Id { window, item: Some((key, _)) }) = Id::parse(id).filter(|_| property == "text") else {
            return Ok(id.into());
        };
        let items = Items::of(&mut Channel::to(found.channel.window, budget), found.class, Which::One(key))?;
        let item = items.read.first().ok_or_else(stale)?;
        Ok(Id { window, item: Some((item.key, item.check)) }.to_string())
    }
}
