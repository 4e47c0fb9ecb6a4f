//! Actions on the console. Nothing is known of where they land but the pixels.

use super::{Console, POLL};
use deskglove_machines::hypervisor::Input;
use deskglove_machines::link::Progress;
use deskglove_model::image::Bitmap;
use deskglove_model::keys::{Chord, Modifier, keys_for_text};
use deskglove_model::protocol::act::{Act, Acted, Action, Effect, Method, Target};
use deskglove_model::protocol::viewer::Gesture;
use deskglove_model::protocol::wait::{Wait, Waited};
use deskglove_model::{Advice, Code, Dispatched, Error, Point, Rect, Result};
use std::time::{Duration, Instant};

const SETTLE_LIMIT: Duration = Duration::from_millis(300);
/// A guest must see the pointer arrive before it sees a button.
const ARRIVAL: Input = Input::Pause { ms: 30 };
const DRAG_STEP_MS: u64 = 25;
/// A call can be cancelled after so many keys.
const KEYS_AT_ONCE: usize = 8;

fn holding(modifiers: &[Modifier], inputs: Vec<Input>) -> Vec<Input> {
    let hold = |down| (!modifiers.is_empty()).then(|| Input::Hold { modifiers: modifiers.into(), down });
    hold(true).into_iter().chain(inputs).chain(hold(false)).collect()
}

fn pointer_inputs(action: &Action, point: Point, screen: Rect) -> Result<Vec<Input>> {
    let go = |to: Point| match screen.contains(to) {
        true => Ok(Input::Move { to, screen }),
        false => Err(Error::invalid(
            "x and y",
            format_args!("({}, {}) lie outside the {}x{} screen", to.x, to.y, screen.width(), screen.height()),
        )),
    };
    let mut inputs = vec![go(point)?, ARRIVAL];
    match *action {
        Action::Click { button, count, ref modifiers } => inputs.extend(holding(
            modifiers,
            (0..count).flat_map(|_| [true, false]).map(|down| Input::Button { button, down }).collect(),
        )),
        Action::Drag { ref to, button, ref modifiers, duration_ms } => {
            let to = to.point().ok_or_else(|| Error::invalid("to", "must be a pixel while the console is in use"))?;
            let (steps, mut drag) =
                ((duration_ms / DRAG_STEP_MS).max(2) as i32, vec![Input::Button { button, down: true }]);
            go(to)?;
            for step in 1..=steps {
                let between = |from: i32, to: i32| from + (to - from) * step / steps;
                drag.extend([
                    Input::Pause { ms: DRAG_STEP_MS },
                    go(Point { x: between(point.x, to.x), y: between(point.y, to.y) })?,
                ]);
            }
            drag.extend([ARRIVAL, Input::Button { button, down: false }]);
            inputs.extend(holding(modifiers, drag));
        }
        Action::Scroll { delta_x, delta_y } => {
            inputs.extend((0..delta_x.abs()).map(|_| Input::Wheel { x: delta_x.signum(), y: 0 }));
            inputs.extend((0..delta_y.abs()).map(|_| Input::Wheel { x: 0, y: delta_y.signum() }));
        }
        _ => {}
    }
    Ok(inputs)
}

impl Console<'_> {
    fn keys_for(&self, text: &str, clear: bool) -> Result<Vec<Chord>> {
        if clear || !text.is_ascii() {
            let code = if self.agent_is_offline { Code::AgentRequired } else { Code::SessionUnusable };
            return Err(Error::new(
                code,
                format!(
                    "the console takes only ASCII text, and cannot clear a field; it is used because {}",
                    self.because
                ),
            )
            .next(Advice::TypeAsciiOnly));
        }
        keys_for_text(text).map_err(|problem| Error::invalid("text", problem))
    }

    async fn press(&self, chords: &[Chord], is_text: bool) -> Result<()> {
        for (done, chunk) in chords.chunks(KEYS_AT_ONCE).enumerate() {
            self.vm.send_input(chunk.iter().cloned().map(Input::Press).collect()).await.map_err(
                |error| match done {
                    0 => error,
                    _ => {
                        let applied = done * KEYS_AT_ONCE;
                        let error = Error::new(
                            Code::PartialInput,
                            format!("stopped after at least {applied} keys: {}", error.reason),
                        )
                        .or_dispatched(Dispatched::Yes);
                        match is_text {
                            true => error.with_applied_chars(applied).with_total_chars(chords.len()),
                            false => error.with_applied(applied).with_total(chords.len()),
                        }
                    }
                },
            )?;
        }
        Ok(())
    }

    pub(crate) async fn steer(&self, gestures: &[Gesture]) -> Result<()> {
        let moves = gestures.iter().any(|gesture| matches!(gesture, Gesture::Move { .. }));
        let screen = if moves { self.vm.screenshot().await?.rect() } else { Rect::default() };
        let mut inputs = Vec::new();
        for gesture in gestures {
            inputs.extend(match *gesture {
                Gesture::Move { to } => vec![Input::Move { to, screen }, ARRIVAL],
                Gesture::Button { button, down, ref modifiers } => {
                    holding(modifiers, vec![Input::Button { button, down }])
                }
                Gesture::Wheel { y: 0, .. } => Vec::new(),
                Gesture::Wheel { y, ref modifiers, .. } => holding(modifiers, vec![Input::Wheel { x: 0, y }]),
                Gesture::Text { ref text } if !text.is_ascii() => {
                    return Err(Error::new(Code::Unsupported, "the VM's own keyboard has only ASCII characters"));
                }
                _ => gesture.chords()?.into_iter().map(Input::Press).collect(),
            });
        }
        // In parts, so that the picture moves on in between. No part ends while a modifier is down.
        let is_key = |input: &Input| matches!(input, Input::Press(_));
        for run in inputs.chunk_by(|a, b| is_key(a) == is_key(b)) {
            for part in run.chunks(if is_key(&run[0]) { KEYS_AT_ONCE } else { run.len() }) {
                self.vm.send_input(part.into()).await?;
            }
        }
        Ok(())
    }

    async fn settled(&self, before: &Bitmap, settle_ms: Option<u64>) -> Result<Bitmap> {
        tokio::time::sleep(Duration::from_millis(settle_ms.unwrap_or(0))).await;
        let (began, mut last) = (Instant::now(), self.vm.screenshot().await?);
        while settle_ms.is_none() && began.elapsed() < SETTLE_LIMIT {
            tokio::time::sleep(POLL).await;
            let earlier = std::mem::replace(&mut last, self.vm.screenshot().await?);
            if last.differs_from(before) && !last.differs_from(&earlier) {
                break;
            }
        }
        Ok(last)
    }

    async fn expected(&self, expect: &Wait, before: &Bitmap) -> Result<Waited> {
        let waited = if Self::can_judge(&expect.condition) {
            self.wait(expect, Some(before.clone())).await?
        } else {
            let patience = Duration::from_millis(expect.timeout_ms) + Duration::from_secs(60);
            self.desktop.call(expect.clone(), &[], patience, &Progress::default()).await?.0
        };
        if waited.satisfied {
            return Ok(waited);
        }
        Err(Error::new(
            Code::AssertionFailed,
            format!("the action did run, but what was expected did not hold within {} ms", expect.timeout_ms),
        )
        .with_last(waited.last)
        .with_elapsed_ms(waited.elapsed_ms))
    }

    /// For a target that is raw, or a pixel of the console.
    pub async fn act(&self, request: &Act) -> Result<(Acted, Vec<u8>)> {
        let before = self.vm.screenshot().await?;
        let point = match request.target {
            Target::Pixel { frame, point } => self.check_fresh(frame, point, &before).map(|()| Some(point))?,
            Target::Raw(point) => point,
            _ => None,
        };
        let keys = match &request.action {
            Action::Type { text, clear, .. } => Some((self.keys_for(text, *clear)?, true)),
            Action::Keys(chords) => Some((chords.clone(), false)),
            _ => None,
        };
        if let Some((chords, _)) = keys.as_ref().filter(|_| self.is_locked) {
            let character = |chord: &Chord| chord.character().unwrap_or('\n');
            self.desktop.secrets.add(&chords.iter().map(character).collect::<String>());
        }
        let pointer = keys
            .is_none()
            .then(|| pointer_inputs(&request.action, point.unwrap_or(before.rect().center()), before.rect()))
            .transpose()?;
        self.desktop.ownership.note_console_input();
        match &keys {
            Some((chords, is_text)) => self.press(chords, *is_text).await?,
            None => self.vm.send_input(pointer.unwrap_or_default()).await?,
        }

        let effect = Effect { changed: false, opened: Vec::new(), closed: Vec::new(), foreground: None };
        let method = if keys.is_some() { Method::Keyboard } else { Method::Mouse };
        let mut acted = Acted {
            window: None,
            point,
            drop_point: if let Action::Drag { to, .. } = &request.action { to.point() } else { None },
            control: None,
            method,
            performed: None,
            effect,
            verified: None,
            reached_a_password: self.is_locked && keys.is_some(),
            expect: None,
            after: None,
            warning: None,
        };
        if let Some(expect) = &request.expect {
            acted.expect =
                Some(self.expected(expect, &before).await.map_err(|error| error.with_dispatched(Dispatched::Yes))?);
            acted.verified = Some(true);
        }
        // The keys may have been `poweroff`.
        let after = match self.settled(&before, request.settle_ms).await {
            Ok(after) => after,
            Err(error) => {
                return Ok((
                    Acted {
                        warning: Some(format!("the screen could not be read afterwards: {}", error.reason)),
                        ..acted
                    },
                    Vec::new(),
                ));
            }
        };
        acted.effect.changed = after.differs_from(&before);
        if request.screenshot.is_none() && request.tree.is_none() {
            return Ok((acted, Vec::new()));
        }
        let (observed, png) = self.show(Some(&after).zip(request.screenshot.as_ref()), request.tree.is_some())?;
        Ok((Acted { after: Some(observed), ..acted }, png))
    }
}
