//! Builds a tree from windows and their items.

use super::channel::Channel;
use super::class::Class;
use super::item::{Item, Items, Which};
use super::{Id, describe, lists};
use crate::windows::place::Place;
use crate::windows::win32::{Fences, Hwnd};
use crate::{Budget, TreeOptions, View};
use deskglove_model::control::Tree;
use deskglove_model::{Code, Control, Error, Result, text};

const MAX_DEPTH: u32 = 200;

pub struct Reader<'a> {
    pub fences: &'a Fences,
    pub view: &'a View,
    pub options: TreeOptions,
    pub visited: usize,
    pub tree: Tree,
}

/// Returns the place that a control's items inherit. The items of a combo box show in a window of their own.
pub fn item_place(channel: &Channel, class: Class, control: &Control, place: Place, view: &View) -> Result<Place> {
    let mut area = channel.window.client_area();
    match class {
        Class::ComboBox => {
            if let Some(list) = lists::open_list(channel)? {
                let viewport = list.client_area().intersect(&view.screen).unwrap_or_default();
                return Ok(Place { viewport, in_popup: list.parent().is_none(), ..place.below(control, None) });
            }
        }
        Class::ListView => {
            area.top = lists::header_of(channel)?
                .filter(|header| header.is_visible())
                .map_or(area.top, |header| header.rect().bottom);
        }
        _ => {}
    }
    Ok(place.below(control, Some(area)))
}

pub fn settled(item: Item, holder: &Control, window: Id, place: Place, value_chars: usize) -> Control {
    let id = Id { item: Some((item.key, item.check)), ..window }.to_string();
    let mut control = Control { id, enabled: item.control.enabled && holder.enabled, ..item.control };
    control.internal.framework = describe::FRAMEWORK.into();
    control.value_truncated = control.value.as_mut().is_some_and(|value| text::truncate(value, value_chars));
    Place { depth: place.depth + item.level, ..place }.settle(&mut control);
    control
}

impl Reader<'_> {
    fn give_up(&mut self, reason: String) {
        self.tree.incomplete.get_or_insert(reason);
    }

    /// Decides whether the read goes on. A control that has gone or cannot be asked leaves a gap, but an app that
    /// stopped answering ends the read.
    fn tolerate(&mut self, error: Error, budget: &Budget) -> Result<()> {
        match error.code {
            Code::StaleElement => {}
            Code::TargetNotResponding => return Err(error),
            _ => self.give_up(error.reason),
        }
        budget.check()
    }

    fn wants(&self, control: &Control) -> bool {
        self.options.offscreen || control.on_screen() || self.tree.controls.is_empty()
    }

    /// Adds a window, and all that it holds.
    pub fn window(&mut self, window: Hwnd, place: Place, budget: &Budget) -> Result<()> {
        if !self.options.offscreen && !window.is_visible() && !self.tree.controls.is_empty() {
            return Ok(());
        }
        if self.visited >= self.options.max_visited.max(1) || place.depth > MAX_DEPTH {
            self.give_up(format!("stopped after visiting {} nodes", self.tree.controls.len()));
            return Ok(());
        }
        if budget.expired() {
            self.give_up("the app took too long to answer".into());
            return Ok(());
        }
        self.visited += 1;
        let channel = Channel::to(window, budget);
        let class = Class::of(&channel);
        let mut control = describe::outline(&channel, class, Id::of(window, self.fences).to_string());
        if let Err(error) = describe::add_details(&channel, class, &mut control, self.options.value_chars) {
            self.tolerate(error, budget)?;
        }
        place.settle(&mut control);
        if self.wants(&control) && window.thread() != 0 {
            self.fill(channel, class, control, place, budget)
        } else {
            Ok(())
        }
    }

    /// Adds a control that UI Automation has described, and all that its window holds.
    pub fn inside(&mut self, window: Hwnd, control: Control, place: Place, budget: &Budget) -> Result<()> {
        let channel = Channel::to(window, budget);
        let class = Class::of(&channel);
        self.fill(channel, class, control, place, budget)
    }

    fn fill(
        &mut self,
        mut channel: Channel,
        class: Class,
        control: Control,
        place: Place,
        budget: &Budget,
    ) -> Result<()> {
        let (window, position) = (channel.window, self.tree.controls.len());
        self.tree.controls.push(control.clone());
        if control.password {
            return Ok(());
        }
        let inner = place.below(&control, Some(window.client_area()));
        // A tab's pages follow its tabs, and a list's header comes before its rows.
        let children = window.children().into_iter().filter(|child| child.class() != "ComboLBox");
        let (before, after): (Vec<_>, Vec<_>) = children.partition(|_| class != Class::Tab);
        before.into_iter().try_for_each(|child| self.window(child, inner, budget))?;
        match self.items(&mut channel, class, &control, place) {
            Ok(omitted) => self.tree.controls[position].omitted = omitted.or(control.omitted),
            Err(error) => self.tolerate(error, budget)?,
        }
        after.into_iter().try_for_each(|child| self.window(child, inner, budget))
    }

    /// Adds a control's items, and returns a note on any that were left out.
    fn items(&mut self, channel: &mut Channel, class: Class, holder: &Control, place: Place) -> Result<Option<String>> {
        let room = self.options.max_visited.saturating_sub(self.visited);
        let items = Items::of(channel, class, if self.options.offscreen { Which::All(room) } else { Which::InView })?;
        if items.is_cut {
            self.give_up(format!("only {} items of {} were read", items.read.len(), holder.describe()));
        }
        if !items.read.is_empty() {
            let (window, place) =
                (Id::of(channel.window, self.fences), item_place(channel, class, holder, place, self.view)?);
            self.visited += items.read.len();
            let controls =
                items.read.into_iter().map(|item| settled(item, holder, window, place, self.options.value_chars));
            self.tree.controls.extend(controls.filter(|control| self.options.offscreen || control.on_screen()));
        }
        Ok(items.omitted)
    }
}
