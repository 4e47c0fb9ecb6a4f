//! The VM's own screen, keyboard and mouse.

use super::hypervisor::Hyperv;
use super::management::{call, service};
use crate::hypervisor::{Input, no_side_buttons};
use crate::vm::scancodes::{self, EXTENDED, KEY_PAUSE, PAUSE_KEY, Stroke};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Dispatched, Error, Result};
use deskglove_wmi::{Fields, Value};
use std::time::Duration;

const RELEASED: u8 = 0x80;
const WHEEL_NOTCH: i32 = 120;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const RESOLUTION: [&str; 2] = ["CurrentHorizontalResolution", "CurrentVerticalResolution"];

/// Converts pixels of 16 bits each. Hyper-V sends a few bytes more than the pixels, which are ignored.
fn ppm_of(rgb565: &[u8], [width, height]: [u16; 2]) -> Option<Vec<u8>> {
    let pixels = rgb565.as_chunks::<2>().0.get(..usize::from(width) * usize::from(height))?;
    let widen = |pixel: &[u8; 2]| {
        let pixel = u16::from_le_bytes(*pixel);
        let (red, green, blue) = ((pixel >> 11) as u8, (pixel >> 5) as u8 & 0x3f, pixel as u8 & 0x1f);
        [red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2]
    };
    Some(format!("P6 {width} {height} 255\n").bytes().chain(pixels.iter().flat_map(widen)).collect())
}

pub fn screenshot(vm: &Hyperv) -> Result<Vec<u8>> {
    let heads = vm.devices("Msvm_VideoHead", &RESOLUTION)?;
    let mut sizes = heads.iter().map(|head| RESOLUTION.map(|name| head.number(name).unwrap_or(0) as u16));
    let size = sizes.find(|size| !size.contains(&0)).ok_or_else(|| Error::failed("the VM shows no picture now"))?;
    let given = vec![
        ("TargetSystem", vm.settings(&[])?.reference()),
        ("WidthPixels", Value::Number(size[0].into())),
        ("HeightPixels", Value::Number(size[1].into())),
    ];
    let (manager, method) = (service("Msvm_VirtualSystemManagementService")?, "GetVirtualSystemThumbnailImage");
    match call("show the screen", &manager, method, given, &["ReturnValue", "ImageData"])?.get("ImageData") {
        Value::Bytes(pixels) => ppm_of(pixels, size),
        _ => None,
    }
    .ok_or_else(|| Error::failed("Hyper-V sent less than a whole screen"))
}

enum DeviceCall {
    Keyboard(Vec<Stroke>),
    Mouse(&'static str, Fields),
    Nothing,
}

fn bytes_of(stroke: &Stroke) -> Vec<u8> {
    let code = stroke.code & !EXTENDED | if stroke.down { 0 } else { RELEASED };
    match stroke.code {
        // This one key sends its release along with its press.
        PAUSE_KEY if stroke.down => vec![0xe1, 0x1d, 0x45, 0xe1, 0x9d, 0xc5],
        PAUSE_KEY => Vec::new(),
        EXTENDED.. => vec![0xe0, code],
        _ => vec![code],
    }
}

/// Turns one input into the call of a device, and the pause that must follow it.
fn call_for(input: &Input) -> Result<(DeviceCall, Duration)> {
    Ok(match input {
        Input::Press(chord) => (DeviceCall::Keyboard(scancodes::press(chord)?), KEY_PAUSE),
        Input::Hold { modifiers, down } => {
            (DeviceCall::Keyboard(scancodes::set_modifiers(modifiers, *down)), KEY_PAUSE)
        }
        Input::Move { to, .. } => {
            let given = vec![("HorizontalPosition", Value::Number(to.x)), ("VerticalPosition", Value::Number(to.y))];
            (DeviceCall::Mouse("SetAbsolutePosition", given), Duration::ZERO)
        }
        Input::Button { button, down } => {
            let index = match button {
                Button::Left => 1,
                Button::Right => 2,
                Button::Middle => 3,
                Button::Back | Button::Forward => return Err(no_side_buttons()),
            };
            let given = vec![("ButtonIndex", Value::Number(index)), ("IsDown", Value::Flag(*down))];
            (DeviceCall::Mouse("SetButtonState", given), Duration::ZERO)
        }
        Input::Wheel { x: 0, y } => {
            let given = vec![("ScrollPositionDelta", Value::Number(-y.signum() * WHEEL_NOTCH))];
            (DeviceCall::Mouse("SetScrollPosition", given), KEY_PAUSE)
        }
        Input::Wheel { .. } => {
            return Err(Error::invalid("delta_x", "needs the agent, since the VM's own mouse has one wheel"));
        }
        Input::Pause { ms } => (DeviceCall::Nothing, Duration::from_millis(*ms).min(LONGEST_PAUSE)),
    })
}

/// Sends the inputs, or none of them if one cannot be expressed.
pub fn play(vm: &Hyperv, inputs: &[Input]) -> Result<()> {
    let calls = inputs.iter().map(call_for).collect::<Result<Vec<_>>>()?;
    let (has_keys, has_mouse) = (
        calls.iter().any(|(device_call, _)| matches!(device_call, DeviceCall::Keyboard(_))),
        calls.iter().any(|(device_call, _)| matches!(device_call, DeviceCall::Mouse(..))),
    );
    let keyboard = has_keys.then(|| vm.device("Msvm_Keyboard", "keyboard")).transpose()?;
    let mouse = has_mouse.then(|| vm.device("Msvm_SyntheticMouse", "synthetic mouse")).transpose()?;
    for (device_call, pause) in calls {
        let sending = match device_call {
            DeviceCall::Keyboard(strokes) => {
                let given = vec![("Scancodes", Value::Bytes(strokes.iter().flat_map(bytes_of).collect()))];
                keyboard.as_ref().map(|keyboard| (keyboard, "TypeScancodes", given))
            }
            DeviceCall::Mouse(method, given) => mouse.as_ref().map(|mouse| (mouse, method, given)),
            DeviceCall::Nothing => None,
        };
        if let Some((device, method, given)) = sending {
            call("send the input", device, method, given, &["ReturnValue"])
                .map_err(|error| error.or_dispatched(Dispatched::Unknown))?;
        }
        std::thread::sleep(pause);
    }
    Ok(())
}
