//! Moves the pointer with a button held, at a pace that drag and drop can follow.

use super::perform::Pressed;
use crate::Agent;
use deskglove_model::protocol::act::Button;
use deskglove_model::{Point, Result, Window};
use deskglove_platform::Budget;
use std::time::Duration;

const STEP: Duration = Duration::from_millis(10);
/// Each move asks the destination whether it accepts the drop, and a drop before its answer is lost. A browser's answer
/// is about the previous move, so this many pixels at the end are covered one by one.
const SLOW_PIXELS: i32 = 3;
const SLOW_STEP: Duration = Duration::from_millis(80);
const CATCH_UP_TIMEOUT: Duration = Duration::from_millis(500);

/// The point that lies `pixels` before the end of the way.
fn short_of(from: Point, to: Point, pixels: i32) -> Point {
    let (across, down) = (to.x - from.x, to.y - from.y);
    let length = across.abs().max(down.abs()).max(pixels).max(1);
    Point { x: to.x - across * pixels / length, y: to.y - down * pixels / length }
}

impl Agent {
    pub(super) fn drag(
        &self,
        source: Option<&Window>,
        (from, to): (Point, Point),
        button: Button,
        duration: Duration,
        budget: &Budget,
    ) -> Result<()> {
        let input = &*self.desktop.input;
        let linger = || {
            if let Some(window) = source {
                // An app need not answer during a drag, so a missing answer is no failure.
                let _ = self.desktop.windows.catch_up(window, &budget.within(CATCH_UP_TIMEOUT));
            }
            input.pause(SLOW_STEP, budget)
        };
        input.move_pointer(from)?;
        let _pressed = Pressed::new(input, button)?;
        let (near, steps) = (short_of(from, to, SLOW_PIXELS), (duration.as_millis() / STEP.as_millis()).max(2) as i32);
        for step in 1..=steps {
            input.pause(STEP, budget)?;
            let between = |from: i32, to: i32| from + (to - from) * step / steps;
            input.move_pointer(Point { x: between(from.x, near.x), y: between(from.y, near.y) })?;
        }
        for pixels in (0..SLOW_PIXELS).rev() {
            linger()?;
            input.move_pointer(short_of(from, to, pixels))?;
        }
        linger()
    }
}
