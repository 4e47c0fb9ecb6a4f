//! Listens to the X server, and builds waits and barriers on what it hears.

use super::{Display, OrFail, Xid};
use crate::activity::Watchers;
use crate::{Budget, Response};
use deskglove_model::Result;
use parking_lot::{Condvar, Mutex};
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use tracing::{debug, warn};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::damage::ConnectionExt as _;
use x11rb::protocol::xproto::{ClientMessageEvent, ConfigureWindowAux, ConnectionExt as _, EventMask};

pub const WINDOW_MANAGER_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Observed {
    activity: u64,
    /// Counts top-level windows appearing and disappearing.
    layout: u64,
    sync_window_x: i16,
    /// The pings under way, and whether each was answered.
    pings: HashMap<u32, bool>,
}

#[derive(Default)]
pub struct Events {
    observed: Mutex<Observed>,
    changed: Condvar,
    next_ping: AtomicU32,
    last_answerer: AtomicU32,
    /// The position that the sync window was last sent to. The lock is held until it arrives, since a window manager
    /// may merge moves.
    sync_window_x: Mutex<i16>,
    /// Each watcher follows one window, by its id.
    pub watchers: Watchers,
}

impl Events {
    fn wait_until(&self, budget: &Budget, done: impl Fn(&Observed) -> bool) -> Result<bool> {
        let mut observed = self.observed.lock();
        while !done(&observed) && !budget.expired() {
            budget.check()?;
            self.changed.wait_for(&mut observed, budget.remaining().min(Budget::SLICE));
        }
        Ok(done(&observed))
    }
}

impl Display {
    /// Runs until the connection breaks.
    pub(super) fn listen(&self) {
        while let Ok(event) = self.connection.wait_for_event() {
            match &event {
                Event::PropertyNotify(changed) if changed.window != self.root => {
                    self.events.watchers.note(changed.window)
                }
                Event::ConfigureNotify(moved) if moved.window == self.sync_window => {}
                // These events name a frame or a menu, whose app window is not known here. So every watcher is told.
                Event::MapNotify(_) | Event::UnmapNotify(_) | Event::ConfigureNotify(_) => {
                    self.events.watchers.note_all()
                }
                _ => {}
            }
            let mut observed = self.events.observed.lock();
            match event {
                Event::ClientMessage(message) if message.type_ == self.atoms.WM_PROTOCOLS => {
                    let [protocol, token, ..] = message.data.as_data32();
                    if protocol == self.atoms._NET_WM_PING {
                        observed.pings.entry(token).and_modify(|answered| *answered = true);
                    }
                }
                Event::ConfigureNotify(moved) if moved.window == self.sync_window => observed.sync_window_x = moved.x,
                Event::MapNotify(_) | Event::UnmapNotify(_) => {
                    observed.layout += 1;
                    observed.activity += 1;
                }
                Event::DamageNotify(_) | Event::ConfigureNotify(_) | Event::PropertyNotify(_) => observed.activity += 1,
                _ => continue,
            }
            self.events.changed.notify_all();
        }
        warn!("the connection to the X server has ended");
    }

    pub(super) fn activity_mark(&self) -> u64 {
        let mark = self.events.observed.lock().activity;
        // Damage reports once and then stays silent until it is cleared, so an idle agent costs nothing.
        if let Some(damage) = self.damage {
            let _ = self.connection.damage_subtract(damage, x11rb::NONE, x11rb::NONE).map(|_| self.connection.flush());
        }
        mark
    }

    pub(super) fn wait_for_activity(&self, mark: u64, budget: &Budget) -> Result<()> {
        self.events.wait_until(budget, |observed| observed.activity != mark).map(drop)
    }

    pub(super) fn layout_serial(&self) -> u64 {
        self.events.observed.lock().layout
    }

    /// Pings a window's app. An app handles in order, so its answer shows that it has dealt with all earlier input.
    pub(super) fn ping(&self, window: Xid, budget: &Budget) -> Result<Response> {
        let response = if self.answers_pings(window)? { self.await_answer(window, budget)? } else { Response::Unknown };
        self.events
            .last_answerer
            .store(if response == Response::Answered { window } else { x11rb::NONE }, Ordering::Relaxed);
        Ok(response)
    }

    /// Pings a window right after an earlier `ping` of it, which spares asking whether it answers pings.
    pub(super) fn ping_again(&self, window: Xid, budget: &Budget) -> Result<Response> {
        match self.events.last_answerer.load(Ordering::Relaxed) == window {
            true => self.await_answer(window, budget),
            false => self.ping(window, budget),
        }
    }

    fn answers_pings(&self, window: Xid) -> Result<bool> {
        Ok(self.property(window, self.atoms.WM_PROTOCOLS)?.words().contains(&self.atoms._NET_WM_PING))
    }

    fn await_answer(&self, window: Xid, budget: &Budget) -> Result<Response> {
        // The token takes the place of the time, since FOX echoes no spare word. Starting from our own id keeps agents apart.
        let token = self.sync_window.wrapping_add(self.events.next_ping.fetch_add(1, Ordering::Relaxed));
        self.events.observed.lock().pings.insert(token, false);
        let ask = || {
            let data = [self.atoms._NET_WM_PING, token, window, 0, 0];
            let ping = ClientMessageEvent::new(32, window, self.atoms.WM_PROTOCOLS, data);
            self.connection.send_event(false, window, EventMask::NO_EVENT, ping).x11()?;
            self.connection.flush().x11()?;
            while !self.events.wait_until(&budget.within(Budget::SLICE), |observed| observed.pings[&token])? {
                // A window that the input closed will never answer.
                if !self.answers_pings(window)? {
                    return Ok(Response::Unknown);
                }
                if budget.expired() {
                    return Ok(Response::Frozen);
                }
            }
            Ok(Response::Answered)
        };
        let response = ask();
        if response == Ok(Response::Frozen) {
            debug!(window, "the app did not answer a ping in time");
        }
        self.events.observed.lock().pings.remove(&token);
        response
    }

    /// Returns `true` once the window manager has handled everything that was sent before. It handles requests to move
    /// a window in order, so the sync window is moved and its arrival is awaited.
    pub(super) fn sync_window_manager(&self, budget: &Budget) -> Result<bool> {
        let mut x = self.events.sync_window_x.lock();
        *x = *x % i16::MAX + 1;
        self.connection.configure_window(self.sync_window, &ConfigureWindowAux::new().x(i32::from(*x))).x11()?;
        self.connection.flush().x11()?;
        self.events.wait_until(&budget.within(WINDOW_MANAGER_TIMEOUT), |observed| observed.sync_window_x == *x)
    }
}
