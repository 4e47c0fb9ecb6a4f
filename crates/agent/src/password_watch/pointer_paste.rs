//! Notices text that is pasted into a password control with the middle button, or through the control's own menu. The
//! names of that menu's items depend on the language, so choosing any item counts as pasting.

use crate::Agent;
use crate::look::tree_options;
use crate::secrets::Secrets;
use deskglove_model::protocol::act::Button;
use deskglove_model::{Control, Point, Result};
use deskglove_platform::{Budget, TreeOptions};
use std::time::Duration;

/// The click waits for the read of the tree, so that read must be short.
const READ_LIMIT: Duration = Duration::from_secs(1);

impl Agent {
    fn has_password_at(&self, point: Point, budget: &Budget) -> Result<bool> {
        let Some(window) = self.desktop.windows.at(point)? else { return Ok(false) };
        let list = self.desktop.windows.list()?;
        let view = self.view(&list, list.get(window.handle).unwrap_or(&window))?;
        let options = TreeOptions { time_limit: Some(READ_LIMIT), value_chars: 0, ..tree_options(false) };
        let lies_there = |control: &Control| control.visible_rect().is_some_and(|rect| rect.contains(point));
        let controls = self.tree(&view, None, options, budget)?.controls;
        Ok(controls.iter().any(|control| self.concealed.is_password(&control.id) && lies_there(control)))
    }

    pub(crate) fn before_click(&self, secrets: &Secrets, button: Button, point: Option<Point>, budget: &Budget) {
        let services = &self.desktop.services;
        let pasted = match button {
            Button::Left => return self.before_choosing(secrets),
            Button::Right => services.clipboard(),
            Button::Middle => services.primary_selection(),
            Button::Back | Button::Forward => return,
        };
        // Without text to paste, the click need not wait for a look.
        let is_on_password = |_: &String| point.is_some_and(|point| self.has_password_at(point, budget) == Ok(true));
        let pasted = pasted.ok().flatten().filter(is_on_password);
        secrets.set_menu_open(button == Button::Right && pasted.is_some());
        pasted.filter(|_| button == Button::Middle).inspect(|text| secrets.add(text));
    }

    /// Call it before input that may choose a menu item. If a password control's menu is open, the clipboard's text
    /// becomes a secret.
    pub(crate) fn before_choosing(&self, secrets: &Secrets) {
        if secrets.set_menu_open(false) {
            // The click may only close the menu, so text of several lines, which is no password, is not made a secret.
            let text = self.desktop.services.clipboard().ok().flatten();
            text.filter(|text| text.trim().lines().count() == 1).inspect(|text| secrets.add(text));
        }
    }
}
