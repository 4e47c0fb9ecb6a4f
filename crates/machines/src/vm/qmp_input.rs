//! Console input as QEMU's events.

use super::scancodes::{self, KEY_PAUSE, Stroke};
use crate::hypervisor::{Input, no_side_buttons};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Dispatched, Error, Result};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const TABLET_SPAN: i64 = 0x8000;
const CATCH_UP_TIME: Duration = Duration::from_secs(5);

fn key(Stroke { code, down }: Stroke) -> Value {
    json!({ "type": "key", "data": { "down": down, "key": { "type": "number", "data": code } } })
}

fn button(name: &str, down: bool) -> Vec<Value> {
    vec![json!({ "type": "btn", "data": { "down": down, "button": name } })]
}

/// Turns one input into lists of events, and the pause that must follow them. The guest sees each list as one report.
fn reports(input: &Input) -> Result<(Vec<Vec<Value>>, Duration)> {
    Ok(match input {
        Input::Press(chord) => (vec![scancodes::press(chord)?.into_iter().map(key).collect()], KEY_PAUSE),
        Input::Hold { modifiers, down } => (
            scancodes::set_modifiers(modifiers, *down).into_iter().map(|stroke| vec![key(stroke)]).collect(),
            KEY_PAUSE,
        ),
        Input::Move { to, screen } => {
            let axis = |name: &str, at: i32, length: i32| {
                let value =
                    ((2 * i64::from(at) + 1) * TABLET_SPAN / (2 * i64::from(length.max(1)))).clamp(0, TABLET_SPAN - 1);
                json!({ "type": "abs", "data": { "axis": name, "value": value } })
            };
            (vec![vec![axis("x", to.x, screen.width()), axis("y", to.y, screen.height())]], Duration::ZERO)
        }
        Input::Button { button: Button::Left, down } => (vec![button("left", *down)], Duration::ZERO),
        Input::Button { button: Button::Right, down } => (vec![button("right", *down)], Duration::ZERO),
        Input::Button { button: Button::Middle, down } => (vec![button("middle", *down)], Duration::ZERO),
        Input::Button { .. } => return Err(no_side_buttons()),
        Input::Wheel { x: 0, y } => {
            let name = if *y > 0 { "wheel-down" } else { "wheel-up" };
            (vec![button(name, true), button(name, false)], KEY_PAUSE)
        }
        Input::Wheel { .. } => {
            return Err(Error::invalid("delta_x", "needs the agent, since the VM's own tablet has one wheel"));
        }
        Input::Pause { ms } => (Vec::new(), Duration::from_millis(*ms)),
    })
}

/// Whether the keyboard's controller held a byte that the guest had not read. A machine without one reads as all ones.
fn is_behind(replies: &str) -> bool {
    let digits = replies.split_once("] = 0x").and_then(|(_, status)| status.get(..2));
    digits
        .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        .is_some_and(|status| status != 0xff && status & 1 == 1)
}

/// Sends the inputs, or none of them if one cannot be expressed. `send` gets the commands that belong together with
/// their arguments, and returns the text of their replies.
pub fn play(inputs: &[Input], mut send: impl FnMut(Vec<(&str, Value)>) -> Result<String>) -> Result<()> {
    let (steps, mut together) = (inputs.iter().map(reports).collect::<Result<Vec<_>>>()?, Vec::new());
    let status = || ("human-monitor-command", json!({ "command-line": "i /b 0x64" }));
    let mut send = |commands| send(commands).map_err(|error| error.or_dispatched(Dispatched::Unknown));
    let mut patience = CATCH_UP_TIME;
    for (position, (reports, pause)) in steps.iter().enumerate() {
        together.extend(reports.iter().map(|events| ("input-send-event", json!({ "events": events }))));
        if !together.is_empty() && (!pause.is_zero() || position + 1 == steps.len()) {
            // The keyboard has room for two keys, and would drop the next of a guest that has fallen behind.
            let mut replies = send([status()].into_iter().chain(together.drain(..)).collect())?;
            let began = Instant::now();
            while is_behind(&replies) && began.elapsed() < patience {
                std::thread::sleep(KEY_PAUSE);
                replies = send(vec![status()])?;
            }
            // A guest that has not caught up by now does not read this keyboard at all, so it is not waited for again.
            patience = if is_behind(&replies) { Duration::ZERO } else { patience };
        }
        std::thread::sleep(*pause);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_model::keys::Key;

    #[test]
    fn a_guest_that_stalls_is_never_more_than_two_keys_behind() {
        let (mut unread, mut most, mut looks) = (0, 0, 0);
        let guest = |commands: Vec<(&str, Value)>| {
            looks += 1;
            unread = if looks % 6 == 0 { 0 } else { unread };
            let status = format!("portb[0x0064] = {:#04x}", 0x1c | u8::from(unread > 0));
            unread += commands.len() - 1;
            most = most.max(unread);
            Ok(status)
        };
        play(&std::array::from_fn::<_, 6, _>(|_| Input::Press(Key::Char('A').into())), guest).unwrap();
        assert_eq!(most, 2);
    }
}
