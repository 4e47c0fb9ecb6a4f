//! Console input as RFB's key and pointer events.

use crate::hypervisor::{Input, no_side_buttons};
use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Code, Error, Point, Rect, Result};
use deskglove_platform::keysyms::keysym_of;
use std::time::Duration;

const KEY_EVENT: u8 = 4;
const POINTER_EVENT: u8 = 5;
const WHEEL_UP: u8 = 1 << 3;
const WHEEL_DOWN: u8 = 1 << 4;
const WHEEL_LEFT: u8 = 1 << 5;
const WHEEL_RIGHT: u8 = 1 << 6;
/// A server that feeds an emulated keyboard drops keys that come all at once.
const KEY_PAUSE: Duration = Duration::from_millis(5);
/// The symbols of the US layout, and what Shift makes of each.
const PLAIN_SYMBOLS: &str = "`1234567890-=[]\\;',./";
const SHIFTED_SYMBOLS: &str = "~!@#$%^&*()_+{}|:\"<>?";

/// Where this client has put the pointer, and what it holds down.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Devices {
    pointer: Option<Point>,
    buttons: u8,
    keys: Vec<u32>,
    /// A key has been pressed on the present connection.
    has_typed: bool,
}

fn key_event(keysym: u32, down: bool) -> Vec<u8> {
    [[KEY_EVENT, down.into(), 0, 0], keysym.to_be_bytes()].concat()
}

fn pointer_event(at: Point, buttons: u8) -> Vec<u8> {
    [[POINTER_EVENT, buttons], (at.x as u16).to_be_bytes(), (at.y as u16).to_be_bytes()].concat()
}

impl Devices {
    /// The events that let go of all that is down.
    pub fn releases(&self) -> Vec<u8> {
        let buttons = self.pointer.filter(|_| self.buttons != 0).map(|at| pointer_event(at, 0));
        buttons.into_iter().chain(self.keys.iter().rev().map(|keysym| key_event(*keysym, false))).flatten().collect()
    }

    /// Call this between two connections, once the releases have arrived.
    pub fn note_released(&mut self) {
        *self = Self { pointer: self.pointer, ..Self::default() };
    }
}

/// A keysym names the character that results, so a server would lift Shift to type an `a`.
fn shifted(character: char) -> char {
    if let Some((_, symbol)) = PLAIN_SYMBOLS.chars().zip(SHIFTED_SYMBOLS.chars()).find(|(plain, _)| *plain == character)
    {
        return symbol;
    }
    let mut capitals = character.to_uppercase();
    capitals.next().filter(|_| capitals.next().is_none()).unwrap_or(character)
}

/// Without Shift, TigerVNC switches Caps Lock on for a capital, and servers that go by key codes type the plain symbol.
fn needs_shift(character: char) -> bool {
    character.is_ascii_uppercase() || SHIFTED_SYMBOLS.contains(character)
}

fn modifier_keysym(modifier: Modifier) -> u32 {
    keysym_of(Key::Modifier(modifier))
}

/// Events that are written together, and the pause after them.
#[derive(Default)]
pub struct Step {
    pub events: Vec<u8>,
    pub pause: Duration,
}

/// A batch of input, of which nothing has been sent yet.
pub struct Batch {
    pub steps: Vec<Step>,
    /// How the devices stand once all of it has arrived.
    pub after: Devices,
    /// All that may be down if only a part arrives. Its pointer is at the last press, where a release drags nothing away.
    pub if_cut: Devices,
    unwritten: Vec<u8>,
}

impl Batch {
    pub fn new(inputs: &[Input], devices: &Devices, screen: Rect) -> Result<Self> {
        let mut batch =
            Self { steps: Vec::new(), after: devices.clone(), if_cut: devices.clone(), unwritten: Vec::new() };
        inputs.iter().try_for_each(|input| batch.add(input, screen))?;
        batch.pause(Duration::ZERO);
        Ok(batch)
    }

    fn add(&mut self, input: &Input, screen: Rect) -> Result<()> {
        match input {
            Input::Press(chord) => self.press(chord),
            Input::Hold { modifiers, down } => {
                modifiers.iter().for_each(|modifier| self.set_key(modifier_keysym(*modifier), *down));
            }
            Input::Move { screen: aimed_at, .. } if *aimed_at != screen => {
                return Err(Error::new(
                    Code::StaleObservation,
                    "the screen has changed its size since the point was chosen",
                ));
            }
            Input::Move { to, .. } => {
                self.after.pointer =
                    Some(Point { x: to.x.clamp(0, screen.right - 1), y: to.y.clamp(0, screen.bottom - 1) });
                self.set_buttons(0, false)?;
            }
            Input::Button { button, down } => {
                let mask = match button {
                    Button::Left => 1,
                    Button::Middle => 2,
                    Button::Right => 4,
                    Button::Back | Button::Forward => return Err(no_side_buttons()),
                };
                if *down || self.after.buttons & mask != 0 {
                    self.set_buttons(mask, *down)?;
                }
            }
            Input::Wheel { x, y } => {
                for (notches, back, forth) in [(*y, WHEEL_UP, WHEEL_DOWN), (*x, WHEEL_LEFT, WHEEL_RIGHT)] {
                    if notches != 0 {
                        let mask = if notches < 0 { back } else { forth };
                        self.set_buttons(mask, true)?;
                        self.set_buttons(mask, false)?;
                    }
                }
                self.pause(KEY_PAUSE);
            }
            Input::Pause { ms } => self.pause(Duration::from_millis(*ms)),
        }
        Ok(())
    }

    fn pause(&mut self, pause: Duration) {
        self.steps.push(Step { events: std::mem::take(&mut self.unwritten), pause });
    }

    fn press(&mut self, Chord { modifiers, key }: &Chord) {
        let shift = modifier_keysym(Modifier::Shift);
        let mut keysyms: Vec<_> = modifiers.iter().copied().map(modifier_keysym).collect();
        let has_shift = keysyms.contains(&shift) || self.after.keys.contains(&shift);
        let key = match *key {
            Key::Char(character) if has_shift => Key::Char(shifted(character)),
            Key::Char(character) if needs_shift(character) => {
                keysyms.push(shift);
                *key
            }
            key => key,
        };
        // TigerVNC adds a missing character to the keymap of the keyboard that was used last, and X replaces that keymap
        // at the first key of another keyboard. So that first key would be lost, or would type another character.
        if !self.after.has_typed && keysyms.is_empty() && matches!(key, Key::Char(character) if !character.is_ascii()) {
            self.press(&Key::Modifier(Modifier::Ctrl).into());
        }
        keysyms.push(keysym_of(key));
        // A modifier that was held before the chord stays held after it.
        keysyms.retain(|keysym| !self.after.keys.contains(keysym));
        keysyms.iter().for_each(|keysym| self.set_key(*keysym, true));
        keysyms.iter().rev().for_each(|keysym| self.set_key(*keysym, false));
        self.pause(KEY_PAUSE);
    }

    fn set_key(&mut self, keysym: u32, down: bool) {
        if self.after.keys.contains(&keysym) == down {
            return;
        }
        self.after.has_typed = true;
        self.after.keys.retain(|other| *other != keysym);
        self.after.keys.extend(down.then_some(keysym));
        if !self.if_cut.keys.contains(&keysym) {
            self.if_cut.keys.push(keysym);
        }
        self.unwritten.extend(key_event(keysym, down));
    }

    fn set_buttons(&mut self, mask: u8, down: bool) -> Result<()> {
        // Each pointer event states a position, and a guess would press the button somewhere else.
        let at = self.after.pointer.ok_or_else(|| {
            Error::failed("VNC does not tell where the pointer is").next("give a point, or move the pointer first")
        })?;
        if down {
            self.after.buttons |= mask;
            (self.if_cut.buttons, self.if_cut.pointer) = (self.if_cut.buttons | mask, Some(at));
        } else {
            self.after.buttons &= !mask;
        }
        self.unwritten.extend(pointer_event(at, self.after.buttons));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHIFT: u32 = 0xffe1;

    fn screen() -> Rect {
        Rect::at(0, 0, 100, 100)
    }

    fn batch(inputs: &[Input]) -> Result<Batch> {
        Batch::new(inputs, &Devices::default(), screen())
    }

    #[test]
    fn a_held_shift_shifts_each_key_and_outlasts_it() {
        let hold = Input::Hold { modifiers: vec![Modifier::Shift], down: true };
        let batch = batch(&[hold, Input::Press(Chord::parse("shift+1").unwrap()), Input::Press(Key::Char('é').into())]);
        let events: Vec<_> = batch.unwrap().steps.into_iter().flat_map(|step| step.events).collect();
        let expected = [(SHIFT, true), (0x21, true), (0x21, false), (0xc9, true), (0xc9, false)];
        assert_eq!(events, expected.map(|(keysym, down)| key_event(keysym, down)).concat());
    }

    #[test]
    fn a_drag_that_was_cut_is_released_where_it_began() {
        let to = |x| Input::Move { to: Point { x, y: 5 }, screen: screen() };
        let button = |down| Input::Button { button: Button::Left, down };
        let batch = batch(&[to(10), button(true), to(90), button(false)]).unwrap();
        assert_eq!(batch.if_cut.releases(), [POINTER_EVENT, 0, 0, 10, 0, 5]);
        assert!(batch.after.releases().is_empty());
    }

    #[test]
    fn no_button_is_pressed_at_a_guessed_point_or_on_a_resized_screen() {
        assert!(batch(&[Input::Button { button: Button::Left, down: true }]).is_err());
        let stale = batch(&[Input::Move { to: Point { x: 1, y: 1 }, screen: Rect::at(0, 0, 50, 50) }]);
        assert_eq!(stale.err().map(|error| error.code), Some(Code::StaleObservation));
    }
}
