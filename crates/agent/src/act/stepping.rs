//! Sets a slider or spin box that takes only arrow keys, one step at a time as a person would.

use crate::{Agent, RequestContext};
use deskglove_model::keys::{Chord, Key};
use deskglove_model::{Control, ControlType, Error, Result};
use deskglove_platform::View;
use std::time::Duration;

const MAX_STEPS: usize = 2000;
/// How long a control gets to show that it has taken a key.
const STEP_TIMEOUT: Duration = Duration::from_secs(1);
/// A distance of less than this share of a step counts as none.
const NEAR_ENOUGH: f64 = 0.5;

impl Agent {
    /// Stops at the step that is nearest to `wanted`, or when the control no longer moves. Reading back tells which.
    pub(super) fn step_to(&self, view: &View, control: &Control, wanted: f64, context: &RequestContext) -> Result<()> {
        let budget = &context.budget;
        let read = || -> Result<f64> {
            let number = self.sources.control(view, control.address(), 0, budget)?.internal.number;
            number.ok_or_else(|| Error::failed(format!("{} does not tell its value", control.describe())))
        };
        let is_wide = control.rect.is_some_and(|rect| rect.width() > rect.height());
        let (mut up, mut down) = match control.control_type {
            ControlType::Slider if is_wide => (Key::Right, Key::Left),
            _ => (Key::Up, Key::Down),
        };
        let (mut now, mut stride, mut steps_left) = (read()?, None::<f64>, MAX_STEPS);
        while now != wanted {
            // The first key goes alone, and shows how far one key moves the value.
            let count = stride.map_or(1, |stride| ((wanted - now).abs() / stride + NEAR_ENOUGH - 1e-9) as usize);
            let count = count.min(steps_left);
            if count == 0 {
                break;
            }
            let rises = wanted > now;
            self.press_keys(Some(&view.window), &vec![Chord::from(if rises { up } else { down }); count], context)?;
            steps_left -= count;
            let has_arrived = |number: &f64| match stride {
                Some(stride) => (number - now).abs() >= (count as f64 - NEAR_ENOUGH) * stride,
                None => *number != now,
            };
            let next = self.poll(STEP_TIMEOUT, budget, read, |number| number.as_ref().map_or(true, has_arrived))??;
            match stride {
                _ if next == now => break,
                // A slider may run backwards, as in a right-to-left language.
                None if (next > now) != rises => (up, down) = (down, up),
                Some(_) if (next - wanted).abs() >= (now - wanted).abs() => break,
                _ => {}
            }
            (stride, now) = (Some((next - now).abs() / count as f64), next);
        }
        Ok(())
    }
}
