//! Works out whether a node is on screen, scrolled away or hidden.

use super::app::{App, COMPONENT};
use super::place::{Basics, Place, claims_to_show};
use atspi_common::{Role, State};
use deskglove_model::Point;

impl Place {
    /// Fills in whether `node` shows. This is its place, and has its position already.
    pub async fn judge_visibility(&mut self, app: &App, node: &Basics, parent: &Place) {
        let (quirks, states, extents) = (app.quirks, node.states, node.extents.filter(|extents| !extents.is_empty()));
        let within_view = self.rect.is_none_or(|rect| rect.intersect(&self.viewport).is_some());
        match node.role {
            Role::ListItem | Role::TableCell | Role::TreeItem
                if quirks.scrolled_rows_claim_to_be_hidden
                    && (extents.is_some() || quirks.rows_have_role_of_renderer) =>
            {
                self.hidden = parent.hidden
            }
            Role::TableColumnHeader | Role::ColumnHeader
                if quirks.scrolled_rows_claim_to_be_hidden && extents.is_none() =>
            {
                self.hidden = true
            }
            Role::MenuBar if quirks.replaced_menu_bar_claims_to_show && extents.is_none() => self.hidden = true,
            Role::List if quirks.closed_list_claims_to_show && extents.is_none() => self.hidden = true,
            Role::Menu if parent.in_page && parent.role == Role::ComboBox => {
                self.hidden |= !parent.states.has(State::Expanded)
            }
            // The page of another tab only says that it is off screen.
            Role::InternalFrame | Role::DocumentWeb if !parent.in_page => self.hidden |= !states.has(State::Showing),
            _ if quirks.expanders_hold_their_content
                && parent.role == Role::ToggleButton
                && parent.states.has(State::Expandable) =>
            {
                self.hidden |= !parent.states.has(State::Expanded)
            }
            // The items of a closed menu are visible, but not showing.
            _ if quirks.items_count_from_opener && parent.role == Role::Menu => {
                self.hidden |= !states.has(State::Showing)
            }
            _ if quirks.menu_items_hang_under_opener && parent.role == Role::Menu && !self.in_popup => {
                self.hidden |= !states.has(State::Showing)
            }
            _ => {}
        }
        self.on_screen = claims_to_show(quirks, states) && within_view && !self.hidden;
        if quirks.scrolled_rows_claim_to_show {
            // A node without a size is scrolled away, unless it is a tab without a label.
            self.on_screen &=
                parent.on_screen && (extents.is_some() || node.extents.is_none() || node.role == Role::PageTab);
        }
        if quirks.scrolled_viewport_claims_offscreen && node.role == Role::Viewport {
            self.on_screen = parent.on_screen && !self.hidden;
        }
        if let Some(extents) =
            extents.filter(|_| quirks.stack_pages_claim_to_show && self.on_screen && parent.knows_containment)
        {
            // Only a widget that is mapped contains a point.
            let Point { x, y } = extents.center();
            let is_mapped = app.call(&node.object, COMPONENT, "Contains", (x, y, app.coordinate_type())).await;
            match parent.depth {
                0 => self.knows_containment = is_mapped == Some(true),
                // A row that has scrolled away may keep its last rectangle.
                _ if is_mapped == Some(false) && matches!(node.role, Role::ListItem | Role::TableRow) => {
                    self.rect = None
                }
                _ => self.hidden |= is_mapped == Some(false),
            }
            self.on_screen = !self.hidden && self.rect.is_some();
        }
    }
}
