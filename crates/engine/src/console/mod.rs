//! A VM's own screen, keyboard and tablet, which answer an agent's requests as far as pixels allow.

mod input;

use crate::Desktop;
use deskglove_machines::{Power, VirtualMachine};
use deskglove_model::image::{Bitmap, FRESH_RADIUS, PackedBitmap, Placement, scaled_png};
use deskglove_model::keys::{Chord, Key, Modifier};
use deskglove_model::protocol::observe::{FrameId, Observed, ScreenshotSpec};
use deskglove_model::protocol::system::DesktopStatus;
use deskglove_model::protocol::wait::{Condition, LastLook, Wait, Waited};
use deskglove_model::{Code, Error, Point, Rect, Result};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// No agent's frame has this bit.
const OWN_FRAME: FrameId = 1 << 63;
const MAX_SHOTS: usize = 8;
const POLL: Duration = Duration::from_millis(100);

/// What the latest screenshots showed.
#[derive(Default)]
pub(crate) struct Shots(Mutex<VecDeque<(FrameId, PackedBitmap)>>);

pub struct Console<'a> {
    desktop: &'a Desktop,
    vm: &'a dyn VirtualMachine,
    /// Why it stands in for the agent.
    pub because: String,
    pub agent_is_offline: bool,
    /// A lock screen has the keyboard, so what is typed is a password.
    is_locked: bool,
}

pub fn is_console_frame(frame: FrameId) -> bool {
    frame & OWN_FRAME != 0
}

/// A system takes these only from its own keyboard.
pub fn needs_a_real_keyboard(Chord { modifiers, key }: &Chord) -> bool {
    modifiers.contains(&Modifier::Ctrl)
        && modifiers.contains(&Modifier::Alt)
        && matches!(key, Key::Delete | Key::Function(_))
}

fn stale(why: &str) -> Error {
    Error::new(Code::StaleObservation, format!("the observation's pixels are out of date: {why}"))
}

impl Desktop {
    pub fn console(&self, because: &str) -> Option<Console<'_>> {
        let vm = self.machine.as_vm()?;
        Some(Console { desktop: self, vm, because: because.into(), agent_is_offline: false, is_locked: false })
    }

    /// `None` where the agent can do the work, or there is no console either.
    pub async fn console_if_needed(&self) -> Option<Console<'_>> {
        self.machine.as_vm()?;
        match self.status().await {
            Ok(DesktopStatus::Ready { session, .. }) => {
                let is_locked = session.locked && !session.switched_away;
                self.console(session.obstacle()?).map(|console| Console { is_locked, ..console })
            }
            Ok(DesktopStatus::NoDisplay(_)) => self.console("no one is signed in"),
            Err(error) if error.code == Code::VmNotRunning && error.details.state != Some(Power::Paused) => None,
            Err(error) => self.console(&error.reason).map(|console| Console { agent_is_offline: true, ..console }),
        }
    }

    /// Before the agent sends input.
    pub fn outdate_console_shots(&self) {
        self.shots.0.lock().clear();
    }
}

impl Console<'_> {
    fn kept(&self, frame: FrameId, area: Option<Rect>) -> Result<Bitmap> {
        let shots = self.desktop.shots.0.lock();
        let (_, pixels) = shots.iter().find(|(id, _)| *id == frame).ok_or_else(|| stale("they are no longer kept"))?;
        pixels.unpack(area.unwrap_or(pixels.rect())).ok_or_else(|| stale("the point is outside them"))
    }

    fn check_fresh(&self, frame: FrameId, point: Point, now: &Bitmap) -> Result<()> {
        let area = Rect::around(point, FRESH_RADIUS);
        let then = self.kept(frame, Some(area))?;
        if PackedBitmap::new(now).unpack(area).is_none_or(|now| now.differs_from(&then)) {
            return Err(stale(&format!("the image changed near ({}, {}) on the screen", point.x, point.y)));
        }
        Ok(())
    }

    fn show(&self, screen: Option<(&Bitmap, &ScreenshotSpec)>, wants_tree: bool) -> Result<(Observed, Vec<u8>)> {
        let stale_risk = wants_tree.then(|| format!("{}: control tree not read", self.because));
        let mut observed = Observed { whole_screen: true, stale_risk, ..Observed::default() };
        let Some((screen, spec)) = screen else { return Ok((observed, Vec::new())) };
        if spec.display.is_some_and(|display| display > 0) {
            return Err(Error::invalid("display", "must be 0, since the console is one screen"));
        }
        let pixels = PackedBitmap::new(screen);
        let part = spec.region.map(|region| {
            pixels.unpack(region).ok_or_else(|| Error::invalid("region", "is empty or lies outside the screen"))
        });
        let part = part.transpose()?;
        let shown = part.as_ref().unwrap_or(screen);
        let (frame, placement) =
            (fastrand::u64(..) | OWN_FRAME, Placement::fit(shown.rect(), spec.max_size, part.is_some()));
        let mut shots = self.desktop.shots.0.lock();
        shots.truncate(MAX_SHOTS - 1);
        shots.push_front((frame, pixels));
        observed.screenshot = Some((frame, placement));
        Ok((observed, scaled_png(shown, &placement)?))
    }

    pub(crate) async fn screenshot(&self) -> Result<Bitmap> {
        self.vm.screenshot().await
    }

    pub async fn observe(&self, spec: Option<&ScreenshotSpec>, wants_tree: bool) -> Result<(Observed, Vec<u8>)> {
        self.show(Some(&self.vm.screenshot().await?).zip(spec), wants_tree)
    }

    /// Whether a console can tell when it holds.
    pub fn can_judge(condition: &Condition) -> bool {
        matches!(
            condition,
            Condition::Sleep { .. }
                | Condition::ScreenStill { window: None, .. }
                | Condition::ScreenChanged { window: None, .. }
        )
    }

    /// `before` is the screen before an action.
    pub async fn wait(&self, Wait { condition, timeout_ms }: &Wait, before: Option<Bitmap>) -> Result<Waited> {
        let began = Instant::now();
        let waited = |satisfied, last| Waited { satisfied, elapsed_ms: began.elapsed().as_millis() as u64, last };
        let (mut last, mut since) = match (condition, before) {
            (Condition::Sleep { duration_ms }, _) => {
                tokio::time::sleep(Duration::from_millis(*duration_ms)).await;
                return Ok(waited(true, LastLook::Nothing));
            }
            (Condition::ScreenChanged { since: Some(frame), .. }, _) => (self.kept(*frame, None)?, began),
            (Condition::ScreenChanged { .. }, Some(before)) => (before, began),
            _ => (self.vm.screenshot().await?, began),
        };
        loop {
            let now = self.vm.screenshot().await?;
            let has_changed = now.differs_from(&last);
            if has_changed {
                (last, since) = (now, Instant::now());
            }
            let still_ms = since.elapsed().as_millis() as u64;
            let (satisfied, seen) = match condition {
                Condition::ScreenStill { duration_ms, .. } => {
                    (still_ms >= *duration_ms, LastLook::Stillness { still_ms })
                }
                _ => (has_changed, LastLook::Area { rect: last.rect() }),
            };
            if satisfied || began.elapsed() >= Duration::from_millis(*timeout_ms) {
                return Ok(waited(satisfied, seen));
            }
            tokio::time::sleep(POLL).await;
        }
    }
}
