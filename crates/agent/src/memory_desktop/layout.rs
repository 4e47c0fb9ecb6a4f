//! Where each widget is on the screen, and what lies at a point.

use super::widget::{Kind, Widget};
use super::window::AppWindow;
use super::world::{ROW_HEIGHT, SCREEN, World};
use deskglove_model::{Handle, Point, Rect};

/// Where a widget is, in screen coordinates.
pub struct Place {
    pub rect: Rect,
    /// The area through which the widget can be seen.
    pub viewport: Rect,
    /// The window that shows the widget. For an item of a menu or a drop-down list, that is the popup.
    pub surface: Handle,
}

impl Place {
    pub fn visible(&self) -> Option<Rect> {
        self.rect.intersect(&self.viewport)
    }
}

impl World {
    /// Returns `None` for a widget that is hidden or in a closed popup.
    pub fn place(&self, widget: &Widget) -> Option<Place> {
        if widget.hidden {
            return None;
        }
        let (area, surface, rect) = match widget.parent.as_deref().map(|parent| self.widget(parent)) {
            None => {
                let (area, own) = (self.window(widget.window).rect, widget.rect?);
                (area, widget.window, Rect::at(area.left + own.left, area.top + own.top, own.width(), own.height()))
            }
            Some(parent) => {
                let (area, surface, scrolled_rows) = match parent.kind {
                    Kind::List { scrolled_rows } => (self.place(parent)?.rect, widget.window, scrolled_rows),
                    _ => (self.window(parent.popup?).rect, parent.popup?, 0),
                };
                let top = area.top + (self.row_of(widget) - scrolled_rows) * ROW_HEIGHT;
                (area, surface, Rect::at(area.left, top, area.width(), ROW_HEIGHT))
            }
        };
        let viewport = area.intersect(&SCREEN).filter(|_| !self.window(surface).minimized).unwrap_or_default();
        Some(Place { rect, viewport, surface })
    }

    /// The position of a widget among its parent's children.
    pub fn row_of(&self, widget: &Widget) -> i32 {
        let siblings = self.widgets.iter().filter(|other| other.parent == widget.parent);
        siblings.take_while(|other| other.id != widget.id).count() as i32
    }

    pub fn window_at(&self, point: Point) -> Option<&AppWindow> {
        self.windows.iter().find(|window| !window.minimized && window.rect.contains(point))
    }

    /// The widgets that show in a window, each with its visible part. The topmost comes last.
    pub fn shown_in(&self, surface: Handle) -> impl Iterator<Item = (&Widget, Rect)> {
        self.widgets.iter().filter_map(move |widget| {
            Some((widget, self.place(widget).filter(|place| place.surface == surface)?.visible()?))
        })
    }

    /// The topmost widget at `point` in one window, whatever other windows lie above it.
    pub fn widget_at(&self, surface: Handle, point: Point) -> Option<&Widget> {
        self.shown_in(surface).filter(|(_, rect)| rect.contains(point)).last().map(|(widget, _)| widget)
    }
}
