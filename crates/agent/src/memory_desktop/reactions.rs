//! What widgets do when they are operated, whether by the pointer, by a key or through accessibility.

use super::widget::{Kind, Widget};
use super::window::AppWindow;
use super::world::{Moment, ROW_HEIGHT, World};
use deskglove_model::{Rect, WindowKind};

impl World {
    /// Does what a plain click on the widget means, and runs the app's handler.
    pub(super) fn operate(&mut self, id: &str) {
        let widget = self.widget_mut(id);
        widget.activations += 1;
        match &mut widget.kind {
            Kind::CheckBox { checked } => *checked = !*checked,
            Kind::ComboBox { .. } | Kind::Menu => self.set_expanded(id, true),
            Kind::ListItem { .. } | Kind::MenuItem => self.choose(id),
            _ => {}
        }
        self.reach(Moment::Handled(id.into()));
    }

    fn choose(&mut self, id: &str) {
        let Widget { name, parent, .. } = self.widget(id);
        let (name, parent) = (name.clone(), parent.clone());
        for widget in &mut self.widgets {
            match &mut widget.kind {
                Kind::ListItem { selected } if widget.parent == parent => *selected = widget.id == id,
                Kind::ComboBox { chosen } if Some(&widget.id) == parent.as_ref() => *chosen = name.clone(),
                _ => {}
            }
        }
        self.close_popup();
    }

    /// Opens or closes a tree item, a menu or the list of a combo box.
    pub fn set_expanded(&mut self, id: &str, expand: bool) {
        if let Kind::TreeItem { expanded } = &mut self.widget_mut(id).kind {
            *expanded = expand;
            return;
        }
        self.close_popup();
        let widget = self.widget(id);
        if let Some(place) = self.place(widget).filter(|_| expand) {
            let height = self.children(id).count() as i32 * ROW_HEIGHT;
            let rect = Rect { top: place.rect.bottom, bottom: place.rect.bottom + height, ..place.rect };
            let popup = AppWindow::new("", self.window(widget.window).pid, rect);
            let popup = self.open(AppWindow { kind: WindowKind::Popup, owner: Some(widget.window), ..popup });
            self.widget_mut(id).popup = Some(popup);
        }
    }

    /// The menu or combo box whose popup is open. That popup takes all input, as menus do on X11.
    pub fn popup_opener(&self) -> Option<&Widget> {
        self.widgets.iter().find(|widget| widget.popup.is_some())
    }

    pub(super) fn close_popup(&mut self) {
        if let Some(popup) = self.widgets.iter_mut().find_map(|widget| widget.popup.take()) {
            self.close(popup);
        }
    }

    /// The number of rows by which a list can scroll.
    pub fn scroll_range(&self, list: &Widget) -> i32 {
        (self.children(&list.id).count() as i32 - list.rect.map_or(0, |rect| rect.height()) / ROW_HEIGHT).max(0)
    }

    /// Scrolls the list that the widget is, or is a row of, to the row that `new_top` makes of its top row.
    pub(super) fn scroll(&mut self, id: &str, new_top: impl FnOnce(i32) -> i32) {
        let list = self.widget(id).parent.clone().unwrap_or(id.into());
        let range = self.scroll_range(self.widget(&list));
        if let Kind::List { scrolled_rows } = &mut self.widget_mut(&list).kind {
            *scrolled_rows = new_top(*scrolled_rows).clamp(0, range);
        }
    }
}
