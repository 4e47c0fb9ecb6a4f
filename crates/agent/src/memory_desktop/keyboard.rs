//! How the desktop handles keys.

use super::widget::Kind;
use super::world::{Event, Moment, World};
use deskglove_model::keys::{Chord, Key};

impl World {
    pub(super) fn press_key(&mut self, chord: &Chord) {
        self.record.push(Event::Key(chord.clone()));
        self.deliver(chord);
        self.reach(Moment::Keys(self.keys().len()));
    }

    /// All keys that have arrived.
    pub fn keys(&self) -> Vec<Chord> {
        let key = |event: &Event| if let Event::Key(chord) = event { Some(chord.clone()) } else { None };
        self.record.iter().filter_map(key).collect()
    }

    fn deliver(&mut self, chord: &Chord) {
        let Some(window) = self.foreground.map(|handle| self.window(handle)) else { return };
        let is_dropped = chord.character().is_some_and(|character| window.dropped_characters.contains(character));
        if is_dropped || !window.takes_input() || self.session.locked {
            return;
        }
        if self.popup_opener().is_some() {
            if chord.key == Key::Escape {
                self.close_popup();
            }
            return;
        }
        if chord.key == Key::Tab {
            return self.focus_next();
        }
        let Some(id) = self.focused().filter(|widget| widget.reacts()).map(|widget| widget.id.clone()) else { return };
        match (&mut self.widget_mut(&id).kind, chord.key) {
            (Kind::Edit(field), Key::Enter) if !field.multiline => self.operate(&id),
            (Kind::Edit(field), _) => field.press(chord),
            (Kind::Button, Key::Enter) | (Kind::Button | Kind::CheckBox { .. }, Key::Char(' ')) => self.operate(&id),
            (Kind::TreeItem { expanded }, Key::Left | Key::Right) => *expanded = chord.key == Key::Right,
            (Kind::Slider { value, range }, Key::Left | Key::Right) => {
                *value = (*value + if chord.key == Key::Right { 1.0 } else { -1.0 }).clamp(range.0, range.1);
            }
            _ => {}
        }
    }

    fn focus_next(&mut self) {
        let stops: Vec<_> = (self.widgets.iter())
            .filter(|widget| Some(widget.window) == self.foreground && widget.parent.is_none())
            .filter(|widget| widget.focusable && widget.enabled && !widget.hidden)
            .map(|widget| widget.id.clone())
            .collect();
        let current = self.focused().and_then(|focused| stops.iter().position(|id| *id == focused.id));
        if let Some(next) = stops.iter().cycle().nth(current.map_or(0, |current| current + 1)) {
            self.focus(next);
        }
    }
}
