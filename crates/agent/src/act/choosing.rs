//! Finds the items of a combo box, wherever its toolkit keeps them, and clicks one.

use super::items::{find_item, is_item, items, no_such_item};
use super::plan::Spot;
use crate::look::tree_options;
use crate::{Agent, InputState, RequestContext};
use deskglove_model::control::{ExpandCollapse, Tree, ancestors};
use deskglove_model::keys::Key;
use deskglove_model::{Advice, Code, Control, ControlType, Dispatched, Error, Result};
use deskglove_platform::{Budget, Relation, View};
use std::collections::HashSet;
use std::time::Duration;

const LIST_TIMEOUT: Duration = Duration::from_secs(2);
/// Toolkits ignore a click that comes too soon after the one that opened a list.
const LIST_OPENING_TIME: Duration = Duration::from_millis(50);

/// Whether `item` is only how a box shows its current item, in its own place.
fn lies_in_box(combo: &Control, item: &Control) -> bool {
    !item.internal.in_popup && combo.rect.zip(item.rect).is_some_and(|(own, item)| own.contains(item.center()))
}

impl Agent {
    /// Reads a combo box with its parts, followed by a list elsewhere that it says it controls.
    pub(super) fn parts_of_combo(&self, view: &View, combo: &Control, budget: &Budget) -> Result<Tree> {
        let mut parts = self.tree(view, Some(combo.address()), tree_options(true), budget)?;
        parts.controls.retain(|part| !(is_item(part) && part.on_screen() && lies_in_box(combo, part)));
        if items(&parts.controls).next().is_none() {
            for list in self.related(view, combo, Relation::Controlled, budget)? {
                parts.controls.extend(self.tree(view, Some(list.address()), tree_options(true), budget)?.controls);
            }
        }
        Ok(parts)
    }

    /// Returns the items of a combo box's open list, or none while it is closed. Where nothing ties the list to its box,
    /// it is the one whose items have appeared since `shown_before`.
    fn open_list(
        &self,
        view: &View,
        combo: &Control,
        shown_before: &HashSet<String>,
        budget: &Budget,
    ) -> Result<Vec<Control>> {
        let is_shown = |item: &Control| {
            is_item(item) && item.visible_rect().is_some() && (item.internal.in_popup || view.popups.is_empty())
        };
        let own = self.parts_of_combo(view, combo, budget)?.controls;
        if own.iter().any(is_shown) {
            return Ok(own);
        }
        let shown = self.tree(view, None, tree_options(false), budget)?.controls;
        let is_new = |item: &Control| is_shown(item) && !shown_before.contains(&item.id) && !lies_in_box(combo, item);
        let is_list = |above: &&Control| {
            use ControlType::*;
            matches!(above.control_type, List | Menu | Table | Tree | Window)
        };
        match shown
            .iter()
            .position(is_new)
            .and_then(|position| ancestors(&shown, position).map(|above| &shown[above]).find(is_list))
        {
            Some(list) => Ok(self.tree(view, Some(list.address()), tree_options(true), budget)?.controls),
            None => Ok(Vec::new()),
        }
    }

    /// Opens a combo box's list unless it is open, and returns it with the view that includes it.
    fn open(
        &self,
        view: &View,
        combo: &Control,
        state: &mut InputState,
        context: &RequestContext,
    ) -> Result<(View, Vec<Control>)> {
        let (budget, window) = (&context.budget, &view.window);
        let shown = self.tree(view, None, tree_options(false), budget)?.controls;
        let shown_before = shown.into_iter().filter(|item| !item.internal.in_popup).map(|item| item.id).collect();
        if combo.state.expand_collapse != Some(ExpandCollapse::Expanded) {
            self.click_on(view, combo.clone(), Spot::End, state, context)?;
        }
        let look = || -> Result<_> {
            self.check_responding(window, budget)?;
            let view = self.current_view(window)?.ok_or_else(|| Error::new(Code::NoWindow, "the window closed"))?;
            self.open_list(&view, combo, &shown_before, budget).map(|list| (view, list))
        };
        self.poll(LIST_TIMEOUT, budget, look, |sight| sight.as_ref().map_or(true, |(_, list)| !list.is_empty()))??;
        budget.sleep(LIST_OPENING_TIME)?;
        look()
    }

    fn close(&self, view: &View, list: &[Control], context: &RequestContext) -> Result<()> {
        // With no list open, Escape would go to the dialog.
        if view.popups.is_empty() && list.is_empty() {
            return Ok(());
        }
        self.press_keys(Some(&view.window), &[Key::Escape.into()], context)
    }

    pub(super) fn look_at_choice(
        &self,
        view: &View,
        combo: &Control,
        state: &mut InputState,
        context: &RequestContext,
    ) -> Result<Option<String>> {
        let budget = &context.budget;
        self.check_responding(&view.window, budget)?;
        let is_ready = |view: &View| view.window.enabled && view.window.foreground && view.popups.is_empty();
        let look = || self.current_view(&view.window);
        let now = self.poll(LIST_TIMEOUT, budget, look, |now| !matches!(now, Ok(Some(now)) if !is_ready(now)))??;
        let Some(view) = now.filter(is_ready) else { return Ok(None) };
        let Some(combo) = self
            .sources
            .control(&view, combo.address(), 0, budget)
            .ok()
            .filter(|combo| combo.value.is_none() && combo.enabled)
        else {
            return Ok(None);
        };
        let (view, list) = self.open(&view, &combo, state, context)?;
        self.close(&view, &list, context)?;
        Ok(items(&list).find(|item| item.state.selected == Some(true)).map(|item| item.name.clone()))
    }

    pub(super) fn choose(
        &self,
        view: &View,
        combo: &Control,
        text: &str,
        state: &mut InputState,
        context: &RequestContext,
    ) -> Result<()> {
        let (view, list) = self.open(view, combo, state, context)?;
        let refusal = match find_item(&list, text) {
            Some(item) if item.enabled => match self.click_on(&view, item.clone(), Spot::Middle, state, context) {
                Err(error) if error.code == Code::Covered => error,
                outcome => return outcome,
            },
            Some(item) => Error::new(Code::TargetDisabled, format!("{} is disabled", item.describe())),
            None if list.is_empty() => {
                let reason = format!("the toolkit does not tell the text of the items of {}", combo.describe());
                Error::new(Code::UnsupportedPattern, reason).next(Advice::ExpandAndClickItem)
            }
            None => no_such_item(&list),
        };
        self.close(&view, &list, context).and(Err(refusal.with_dispatched(Dispatched::Yes)))
    }

    pub(super) fn accept_suggestion(
        &self,
        view: &View,
        combo: &Control,
        text: &str,
        state: &mut InputState,
        context: &RequestContext,
    ) -> Result<()> {
        let parts = self.parts_of_combo(view, combo, &context.budget)?.controls;
        let suggested = items(&parts).find(|item| item.name == text && item.enabled && item.visible_rect().is_some());
        suggested.map_or(Ok(()), |item| self.click_on(view, item.clone(), Spot::Middle, state, context))
    }
}
