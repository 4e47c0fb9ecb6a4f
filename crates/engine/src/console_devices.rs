//! A VM's own screen, keyboard and tablet, as the `Screen` and the `Input` that the agent's rules work on.

use deskglove_machines::hypervisor::Input as Event;
use deskglove_machines::{Console, Machine};
use deskglove_model::image::{Bitmap, PackedBitmap};
use deskglove_model::keys::{Chord, Modifier};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Dispatched, Error, Point, Rect, Result};
use deskglove_platform::{Budget, FocusToken, Input, KeyUse, Keyboard, Screen};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::runtime::Handle;

/// A console does not say when something is drawn, so it is looked at this often.
const POLL: Duration = Duration::from_millis(100);
/// Each picture costs a request to the hypervisor, so the screen's size and its pixels are taken from the same one.
const PICTURE_LIFETIME: Duration = Duration::from_millis(50);
/// The guest's reaction takes about this much longer to show than it would to an agent inside.
const LAG: Duration = Duration::from_millis(180);
/// A guest must see the pointer arrive before it sees a button.
const ARRIVAL_MS: u64 = 30;
/// Some hypervisors take a process of their own for each move, so the moves of a drag are thinned out to this pace.
const MOVE_INTERVAL_MS: u64 = 25;
/// Keys go in batches, between which a call can be cancelled.
const KEYS_AT_ONCE: usize = 8;
/// The guest's own setting is not known. This is the default of Windows, and longer than that of GTK and Qt.
const DOUBLE_CLICK_TIME: Duration = Duration::from_millis(500);

/// Its methods block, so they must not run on an async thread.
#[derive(Clone)]
pub struct ConsoleDevices(Arc<Shared>);

struct Shared {
    machine: Arc<dyn Machine>,
    runtime: Handle,
    /// The latest picture, and when it came.
    picture: Mutex<Option<(Bitmap, Instant)>>,
    /// A click or a drag goes to the keeper whole, so that its timing holds and no button stays down if this server dies.
    unsent: Mutex<Vec<Event>>,
}

impl ConsoleDevices {
    pub fn of(machine: Arc<dyn Machine>) -> Self {
        let (picture, unsent) = Default::default();
        Self(Arc::new(Shared { machine, runtime: Handle::current(), picture, unsent }))
    }

    fn console(&self) -> Result<&dyn Console> {
        self.0.machine.as_console().ok_or_else(|| self.0.machine.identity().cannot("show a console", "a VM"))
    }

    fn picture(&self) -> Result<Bitmap> {
        if let Some((picture, _)) = self.0.picture.lock().as_ref().filter(|(_, at)| at.elapsed() < PICTURE_LIFETIME) {
            return Ok(picture.clone());
        }
        let picture = self.0.runtime.block_on(self.console()?.screenshot())?;
        *self.0.picture.lock() = Some((picture.clone(), Instant::now()));
        Ok(picture)
    }

    fn queue(&self, event: Event) {
        let mut unsent = self.0.unsent.lock();
        let_the_pointer_arrive(&mut unsent);
        unsent.push(event);
    }
}

fn let_the_pointer_arrive(events: &mut Vec<Event>) {
    if matches!(events.last(), Some(Event::Move { .. })) {
        events.push(Event::Pause { ms: ARRIVAL_MS });
    }
}

impl Screen for ConsoleDevices {
    fn bounds(&self) -> Result<Rect> {
        Ok(self.picture()?.rect())
    }

    fn displays(&self) -> Result<Vec<Rect>> {
        Ok(vec![self.bounds()?])
    }

    fn capture(&self, area: Rect) -> Result<Bitmap> {
        let whole = self.picture()?;
        if whole.rect() == area {
            return Ok(whole);
        }
        // A booting guest may have changed its resolution since `area` was chosen.
        Ok(PackedBitmap::new(&whole).unpack(area).unwrap_or(whole))
    }

    fn lag(&self) -> Duration {
        LAG
    }

    fn activity_mark(&self) -> u64 {
        0
    }

    fn wait_for_activity(&self, _mark: u64, budget: &Budget) -> Result<()> {
        budget.sleep(POLL)
    }
}

impl Input for ConsoleDevices {
    fn move_pointer(&self, to: Point) -> Result<()> {
        let queued = self.0.unsent.lock().iter().find_map(|event| match event {
            Event::Move { screen, .. } => Some(*screen),
            _ => None,
        });
        let screen = queued.map_or_else(|| self.bounds(), Ok).map_err(|error| error.or_dispatched(Dispatched::No))?;
        if let [.., Event::Move { to: last, .. }, Event::Pause { ms: ..MOVE_INTERVAL_MS }] =
            &mut self.0.unsent.lock()[..]
        {
            *last = to;
            return Ok(());
        }
        self.queue(Event::Move { to, screen });
        Ok(())
    }

    fn set_button(&self, button: Button, down: bool) -> Result<()> {
        self.queue(Event::Button { button, down });
        Ok(())
    }

    fn turn_wheel(&self, x: i32, y: i32) -> Result<()> {
        self.queue(Event::Wheel { x, y });
        Ok(())
    }

    fn pause(&self, time: Duration, budget: &Budget) -> Result<()> {
        let (mut unsent, more) = (self.0.unsent.lock(), time.as_millis() as u64);
        match unsent.last_mut() {
            Some(Event::Pause { ms }) => *ms += more,
            _ => unsent.push(Event::Pause { ms: more }),
        }
        budget.check()
    }

    fn flush(&self) -> Result<()> {
        let mut events = std::mem::take(&mut *self.0.unsent.lock());
        if events.is_empty() {
            return Ok(());
        }
        let_the_pointer_arrive(&mut events);
        let sent = self.0.runtime.block_on(self.console()?.send_input(events));
        *self.0.picture.lock() = None;
        // A keeper says so if any of the input may have gone out.
        sent.map_err(|error| error.or_dispatched(Dispatched::No))
    }

    fn discard(&self) {
        self.0.unsent.lock().clear();
    }

    fn keyboard(&self, _: KeyUse, _: &Budget) -> Result<Box<dyn Keyboard + '_>> {
        Ok(Box::new(ConsoleKeyboard { devices: self, held: Vec::new(), sent_ahead: 0 }))
    }

    fn double_click_time(&self) -> Duration {
        DOUBLE_CLICK_TIME
    }
}

struct ConsoleKeyboard<'a> {
    devices: &'a ConsoleDevices,
    held: Vec<Modifier>,
    /// How many of the upcoming keys went out with the last batch.
    sent_ahead: usize,
}

impl Keyboard for ConsoleKeyboard<'_> {
    fn press(&mut self, chord: &Chord, upcoming: &[Chord], _: Option<FocusToken>) -> Result<bool> {
        if self.sent_ahead > 0 {
            self.sent_ahead -= 1;
            return Ok(true);
        }
        self.sent_ahead = upcoming.len().min(KEYS_AT_ONCE - 1);
        let batch = [chord].into_iter().chain(&upcoming[..self.sent_ahead]);
        batch.for_each(|chord| self.devices.queue(Event::Press(chord.clone())));
        self.devices.flush().map(|()| true)
    }

    fn press_down(&mut self, _: &Chord, _: Option<FocusToken>) -> Result<bool> {
        Err(Error::invalid("hold_ms", "needs an agent, since a console cannot hold a key")
            .or_dispatched(Dispatched::No))
    }

    fn hold(&mut self, modifiers: &[Modifier]) -> Result<()> {
        self.held.extend(modifiers);
        self.devices.queue(Event::Hold { modifiers: modifiers.into(), down: true });
        Ok(())
    }
}

impl Drop for ConsoleKeyboard<'_> {
    fn drop(&mut self) {
        if !self.held.is_empty() {
            self.devices.queue(Event::Hold { modifiers: std::mem::take(&mut self.held), down: false });
        }
    }
}
