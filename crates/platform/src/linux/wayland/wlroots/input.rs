//! A virtual pointer and keyboard. Both last as long as the agent, since an app misses the first events of a new device.

use super::keyboard::{Device, VirtualKeyboard};
use super::timestamp;
use crate::linux::wayland::compositor::{Compositor, Listener};
use crate::linux::wayland::pointer::{DOUBLE_CLICK_TIME, button_code};
use crate::linux::wayland::windows::WaylandWindows;
use crate::{Budget, Input, KeyUse, Keyboard};
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Button;
use deskglove_model::{Point, Result};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use wayland_client::delegate_noop;
use wayland_client::protocol::wl_pointer::{Axis, AxisSource, ButtonState};
use wayland_protocols_misc::zwp_virtual_keyboard_v1::client::zwp_virtual_keyboard_manager_v1::ZwpVirtualKeyboardManagerV1;
use wayland_protocols_misc::zwp_virtual_keyboard_v1::client::zwp_virtual_keyboard_v1::ZwpVirtualKeyboardV1;
use wayland_protocols_wlr::virtual_pointer::v1::client::zwlr_virtual_pointer_manager_v1::ZwlrVirtualPointerManagerV1;
use wayland_protocols_wlr::virtual_pointer::v1::client::zwlr_virtual_pointer_v1::ZwlrVirtualPointerV1;

/// The angle that libinput reports for one notch of a wheel.
const NOTCH_DEGREES: f64 = 15.0;
/// The pointer goes a quarter of a pixel into its pixel, so that rounding either way keeps it there.
const PARTS_OF_A_PIXEL: u32 = 4;

pub struct VirtualInput {
    compositor: Arc<Compositor>,
    windows: WaylandWindows,
    pointer: ZwlrVirtualPointerV1,
    keyboard: Mutex<Device>,
}

impl VirtualInput {
    /// Returns `None` if the compositor lacks virtual pointers or virtual keyboards.
    pub fn new(compositor: &Arc<Compositor>, windows: &WaylandWindows) -> Result<Option<Self>> {
        let seat = compositor.listener.announced.lock().seat.clone();
        let managers =
            (compositor.bind::<ZwlrVirtualPointerManagerV1>(1), compositor.bind::<ZwpVirtualKeyboardManagerV1>(1));
        let (Some(seat), (Some(pointers), Some(keyboards))) = (seat, managers) else { return Ok(None) };
        let pointer = pointers.create_virtual_pointer(Some(&seat), &compositor.queue, ());
        let keyboard = Device::new(keyboards.create_virtual_keyboard(&seat, &compositor.queue, ()))?.into();
        compositor.sync()?;
        Ok(Some(Self { compositor: compositor.clone(), windows: windows.clone(), pointer, keyboard }))
    }

    fn deliver(&self) -> Result<()> {
        self.pointer.frame();
        self.compositor.sync()
    }
}

impl Input for VirtualInput {
    fn move_pointer(&self, to: Point) -> Result<()> {
        let screen = self.compositor.layout()?.bounds();
        let [x, y, width, height] =
            [to.x, to.y, screen.width(), screen.height()].map(|at| (at.max(0) as u32).saturating_mul(PARTS_OF_A_PIXEL));
        // The pointer is moved twice: Xwayland counts a move double if it enters a window, until the next move within
        // that window.
        for part in [2, 1] {
            self.pointer.motion_absolute(timestamp(), x.saturating_add(part), y.saturating_add(part), width, height);
            self.pointer.frame();
        }
        self.compositor.sync()
    }

    fn set_button(&self, button: Button, down: bool) -> Result<()> {
        self.pointer.button(
            timestamp(),
            button_code(button),
            if down { ButtonState::Pressed } else { ButtonState::Released },
        );
        self.deliver()
    }

    fn turn_wheel(&self, x: i32, y: i32) -> Result<()> {
        for (axis, sign) in [(Axis::VerticalScroll, y.signum()), (Axis::HorizontalScroll, x.signum())] {
            if sign != 0 {
                self.pointer.axis_discrete(timestamp(), axis, f64::from(sign) * NOTCH_DEGREES, sign);
                self.pointer.axis_source(AxisSource::Wheel);
                self.deliver()?;
            }
        }
        Ok(())
    }

    fn keyboard(&self, _: KeyUse, _: &Budget) -> Result<Box<dyn Keyboard + '_>> {
        Ok(Box::new(VirtualKeyboard::new(&self.compositor, &self.windows, &self.keyboard)))
    }

    fn double_click_time(&self) -> Duration {
        DOUBLE_CLICK_TIME
    }

    fn diagnose(&self) -> Vec<Check> {
        vec![Check::ok("input", "a virtual pointer and keyboard")]
    }
}

delegate_noop!(Listener: ZwlrVirtualPointerManagerV1);
delegate_noop!(Listener: ZwlrVirtualPointerV1);
delegate_noop!(Listener: ZwpVirtualKeyboardManagerV1);
delegate_noop!(Listener: ZwpVirtualKeyboardV1);
