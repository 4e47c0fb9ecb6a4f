//! How the desktop handles the pointer, its buttons and its wheel.

use super::widget::Kind;
use super::world::{Event, Moment, World};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Point, Rect, WindowKind};
use std::time::Instant;

const CHARACTER_WIDTH: i32 = 10;
const DOUBLE_CLICK_DISTANCE: i32 = 4;
const ROWS_PER_NOTCH: i32 = 3;

impl World {
    pub(super) fn move_pointer(&mut self, to: Point) {
        self.record.push(Event::Move(to));
        self.pointer = to;
        if !self.held_buttons.is_empty() {
            self.reach(Moment::Dragged);
        }
    }

    pub(super) fn press_button(&mut self, button: Button) {
        self.record.push(Event::Press(button, self.held_modifiers.clone()));
        let hit = self.window_at(self.pointer).map(|window| (window.handle, window.kind));
        let mut pressed = self.widget_under_pointer();
        match hit {
            Some((_, WindowKind::Popup)) => {}
            // A press outside an open popup closes it, and reaches nothing else.
            _ if self.popup_opener().is_some() => {
                self.close_popup();
                pressed = None;
            }
            Some((window, _)) if !self.is_blocked(window) && !self.session.locked => {
                self.activate(window);
                pressed.iter().for_each(|id| self.focus_by_click(id));
            }
            _ => {}
        }
        self.held_buttons.push((button, pressed));
    }

    /// A release is a click on the widget that was pressed, and a drop on any other.
    pub(super) fn release_button(&mut self, button: Button) {
        self.record.push(Event::Release(button));
        let Some(position) = self.held_buttons.iter().position(|(held, _)| *held == button) else { return };
        match (self.held_buttons.remove(position), self.widget_under_pointer()) {
            ((Button::Left, Some(pressed)), Some(released)) if pressed == released => self.click(&released),
            ((Button::Left, Some(pressed)), Some(released)) => self.widget_mut(&released).drops.push(pressed),
            _ => {}
        }
    }

    pub(super) fn turn_wheel(&mut self, x: i32, y: i32) {
        self.record.push(Event::Wheel(x, y));
        if let Some(id) = self.widget_under_pointer() {
            self.scroll(&id, |top| top + y * ROWS_PER_NOTCH);
        }
    }

    /// The id of the widget that would react to the pointer where it is now.
    fn widget_under_pointer(&self) -> Option<String> {
        let window = self.window_at(self.pointer)?;
        let is_reached = window.takes_input() && !self.is_blocked(window.handle) && !self.session.locked;
        let widget = self.widget_at(window.handle, self.pointer).filter(|widget| is_reached && widget.reacts())?;
        Some(widget.id.clone())
    }

    /// A click also puts the caret, or a slider's thumb, where it landed.
    fn focus_by_click(&mut self, id: &str) {
        self.focus(id);
        let Some(rect) = self.place(self.widget(id)).map(|place| place.rect) else { return };
        let offset = self.pointer.x - rect.left;
        match &mut self.widget_mut(id).kind {
            Kind::Edit(field) => field.place_caret((offset / CHARACTER_WIDTH) as usize),
            Kind::Slider { value, range: (least, greatest) } => {
                *value = *least + (*greatest - *least) * f64::from(offset) / f64::from(rect.width());
            }
            _ => {}
        }
    }

    fn click(&mut self, id: &str) {
        let is_double = self.last_click.replace((self.pointer, Instant::now())).is_some_and(|(point, at)| {
            at.elapsed() < self.double_click_time && Rect::around(point, DOUBLE_CLICK_DISTANCE).contains(self.pointer)
        });
        self.widget_mut(id).double_clicks += usize::from(is_double);
        self.operate(id);
    }
}
