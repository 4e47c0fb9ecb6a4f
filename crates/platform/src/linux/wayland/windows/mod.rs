//! Windows on Wayland: what the compositor tells of them, joined with what their apps do.

mod apps;
mod placed;
mod source;
mod sway;
mod unplaced;
mod xwayland;

use super::compositor::Compositor;
use super::toplevels::Manager;
use crate::linux::atspi::{TopLevel, WindowLister};
use crate::linux::process::{self, LinuxProcesses};
use crate::linux::screen_lock::ScreenLock;
use crate::{Budget, FocusToken, Processes, Response, Windows};
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Arrangement;
use deskglove_model::protocol::system::Session;
use deskglove_model::window::Integrity;
use deskglove_model::{Point, Result, Window, WindowList};
use parking_lot::Mutex;
use source::{Connections, Source};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use tracing::debug;
use xwayland::Xwayland;

/// How long an app may compute before it is asked whether it has caught up.
const BUSY_PATIENCE: Duration = Duration::from_millis(100);
/// How long a window that its app has opened gets to reach the compositor.
const OPENING_TIMEOUT: Duration = Duration::from_secs(1);
const SHORTEST_LOOK: Duration = Duration::from_micros(200);
const MAX_AWAITED: usize = 256;
/// These screen lockers tell the login manager nothing, but run only while the screen is locked.
const LOCKERS: [&str; 4] = ["swaylock", "hyprlock", "gtklock", "waylock"];

#[derive(Clone)]
pub struct WaylandWindows {
    connections: Arc<Connections>,
    source: Arc<dyn Source>,
    screen_lock: Option<Arc<ScreenLock>>,
    /// The ids of the windows that `await_new_windows` has dealt with.
    awaited: Arc<Mutex<VecDeque<String>>>,
}

impl WaylandWindows {
    pub fn new(compositor: Arc<Compositor>, window_lister: WindowLister, screen_lock: Option<ScreenLock>) -> Self {
        // The toplevel list is bound even if sway's IPC gives the windows, since its events wake the waits.
        let has_toplevels = compositor.bind::<Manager>(3).is_some() && compositor.sync().is_ok();
        let connections = Arc::new(Connections { compositor, window_lister, xwayland: Xwayland::default() });
        let sway = sway::Sway::find();
        debug!(
            has_sway_ipc = sway.is_some(),
            has_toplevels, "listing windows through sway's IPC, else the toplevel list, else the apps and Xwayland"
        );
        let source: Arc<dyn Source> = match sway {
            Some(sway) => Arc::new(placed::Placed::new(connections.clone(), sway)),
            None => Arc::new(unplaced::Unplaced {
                connections: connections.clone(),
                has_toplevels,
                last_foreground: Mutex::default(),
            }),
        };
        Self { connections, source, screen_lock: screen_lock.map(Arc::new), awaited: Arc::default() }
    }

    /// An X11 app looks a key up when it handles it, so the layout may change only once it has.
    pub fn let_x11_catch_up(&self) {
        if let Some(window) = self.list().ok().and_then(|list| self.source.in_x11(list.foreground()?)) {
            let _ = self.connections.xwayland.catch_up(&window, &Budget::new(OPENING_TIMEOUT));
        }
    }

    /// On Wayland, Chromium keeps only 16 bits of a key's character.
    pub fn foreground_cuts_characters(&self) -> Result<bool> {
        let list = self.list()?;
        let native = list.foreground().filter(|window| self.source.in_x11(window).is_none());
        let cuts = |pid| self.connections.window_lister.has_quirk(pid, |quirks| quirks.cuts_characters_on_wayland);
        Ok(native.and_then(|window| window.pid).is_some_and(cuts))
    }

    /// Waits until the compositor shows an app's new windows. An app takes input for a dialog at once, but the
    /// compositor learns of it only when it is drawn.
    fn await_new_windows(&self, pid: u32, own: Vec<TopLevel>, budget: &Budget) -> Result<()> {
        if own.iter().all(|window| self.awaited.lock().contains(&window.id)) {
            return Ok(());
        }
        let patience = budget.within(OPENING_TIMEOUT);
        while self.source.count_of(pid)?.is_some_and(|shown| shown < own.len()) && !patience.expired() {
            patience.sleep(Budget::SLICE / 5)?;
        }
        let mut awaited = self.awaited.lock();
        own.into_iter().for_each(|window| awaited.push_front(window.id));
        awaited.truncate(MAX_AWAITED);
        Ok(())
    }
}

impl Windows for WaylandWindows {
    fn list(&self) -> Result<WindowList> {
        Ok(WindowList::new(self.source.listing()?.windows).disabling_blocked())
    }

    fn at(&self, point: Point) -> Result<Option<Window>> {
        let hit = self.source.at(point)?;
        // The hit is looked up in the whole list, since only that knows a window's group and what blocks it.
        let list = hit.as_ref().map(|_| self.list()).transpose()?.unwrap_or_default();
        Ok(hit.map(|hit| list.get(hit.handle).cloned().unwrap_or(hit)))
    }

    fn is_managed(&self) -> bool {
        self.connections.compositor.layout().is_ok()
    }

    fn session(&self) -> Result<Session> {
        let locker_runs = || LinuxProcesses.list().iter().any(|process| LOCKERS.contains(&&*process.name));
        Ok(Session {
            locked: self.screen_lock.as_ref().is_some_and(|lock| lock.is_locked() || locker_runs()),
            ..Session::default()
        })
    }

    fn own_integrity(&self) -> Integrity {
        Integrity::Medium
    }

    /// Only the compositor may ping a Wayland app. So this waits until the app sleeps, and then asks it through AT-SPI.
    fn catch_up(&self, window: &Window, budget: &Budget) -> Result<Response> {
        let Connections { compositor, window_lister, xwayland } = &*self.connections;
        let Some(pid) = window.pid else { return compositor.sync().map(|()| Response::Unknown) };
        if process::is_stopped(pid) {
            return Ok(Response::Frozen);
        }
        compositor.sync()?;
        let patience = budget.within(BUSY_PATIENCE);
        while process::is_busy(pid) && !patience.expired() {
            patience.sleep(SHORTEST_LOOK)?;
        }
        let pinged = self.source.in_x11(window).map(|window| xwayland.catch_up(&window, budget)).transpose()?;
        if pinged == Some(Response::Frozen) {
            return Ok(Response::Frozen);
        }
        let (response, own) = window_lister.ping(pid, budget)?;
        self.await_new_windows(pid, own, budget)?;
        compositor.sync()?;
        Ok(pinged.filter(|_| response == Response::Unknown).unwrap_or(response))
    }

    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()> {
        self.source.arrange(window, arrangement)
    }

    fn force_foreground(&self, window: &Window) -> Result<()> {
        self.source.arrange(window, Arrangement::Activate)
    }

    fn menu_holds_input(&self) -> Result<bool> {
        Ok(self.source.listing()?.menu_holds_input)
    }

    fn focus_token(&self) -> Result<FocusToken> {
        self.source.focus_token()
    }

    fn diagnose(&self) -> Vec<Check> {
        let compositor = &self.connections.compositor;
        let named = match compositor.layout() {
            Ok(layout) => {
                Check::ok("compositor", format!("{} (Wayland), at scale {:.2}", compositor.name, layout.scale))
            }
            Err(error) => Check::from_error("compositor", error),
        };
        vec![named, self.source.diagnose()]
    }
}
