//! Hit tests and window management through EWMH.

use super::manager::Manager;
use super::window_list::{ICONIC_STATE, xid_of};
use super::{Display, OrFail};
use crate::linux::process;
use crate::linux::screen_lock::ScreenLock;
use crate::{Budget, FocusToken, Response, Windows};
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Arrangement;
use deskglove_model::protocol::system::Session;
use deskglove_model::window::Integrity;
use deskglove_model::{Point, Result, Window, WindowList};
use std::sync::Arc;
use std::time::Duration;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    ConfigureWindowAux, ConnectionExt as _, EXPOSE_EVENT, EventMask, ExposeEvent, GrabMode, GrabStatus, Gravity,
    InputFocus, StackMode,
};
use x11rb::{CURRENT_TIME, NONE};

/// Marks a request as the user's, which window managers obey where they might refuse an app.
const FROM_PAGER: u32 = 2;
const MANAGER_START_TIMEOUT: Duration = Duration::from_millis(100);

pub struct X11Windows {
    pub display: Arc<Display>,
    pub screen_lock: Option<ScreenLock>,
}

impl X11Windows {
    fn set_maximized(&self, window: &Window, maximized: bool) -> Result<()> {
        let atoms = &self.display.atoms;
        let data =
            [maximized.into(), atoms._NET_WM_STATE_MAXIMIZED_HORZ, atoms._NET_WM_STATE_MAXIMIZED_VERT, FROM_PAGER, 0];
        self.display.tell_window_manager(xid_of(window.handle), atoms._NET_WM_STATE, data)
    }

    /// Moves or resizes a window. The caller means the visible rectangle, while X means the surface, which includes
    /// shadows but no frame.
    fn place(&self, window: &Window, wanted: [Option<i32>; 4]) -> Result<()> {
        let (display, xid, rect) = (&self.display, xid_of(window.handle), window.rect);
        let size = display.connection.get_geometry(xid).x11()?.reply().x11()?;
        let origin = display.connection.translate_coordinates(xid, display.root, 0, 0).x11()?.reply().x11()?;
        let surface: [i32; 4] = [origin.dst_x.into(), origin.dst_y.into(), size.width.into(), size.height.into()];
        let visible = [rect.left, rect.top, rect.width(), rect.height()];
        let [x, y, width, height] =
            [0, 1, 2, 3].map(|i| surface[i] + wanted[i].map_or(0, |wanted| wanted - visible[i]));
        let all_four = 0xf << 8;
        let flags = u32::from(Gravity::STATIC) | all_four | FROM_PAGER << 12;
        let data = [flags, x as u32, y as u32, width.max(1) as u32, height.max(1) as u32];
        display.tell_window_manager(xid, display.atoms._NET_MOVERESIZE_WINDOW, data)
    }

    /// Tells whether another virtual terminal has the screen. Returns `None` if the server has none on this machine.
    fn is_switched_away(&self) -> Option<bool> {
        let Display { connection, root, atoms, .. } = &*self.display;
        std::env::var("DISPLAY").ok().filter(|display| display.starts_with(':'))?;
        let own = connection
            .get_property(false, *root, atoms.XFree86_VT, 0u32, 0, 1)
            .ok()?
            .reply()
            .ok()?
            .value32()?
            .next()?;
        let active = std::fs::read_to_string("/sys/class/tty/tty0/active").ok()?;
        Some(own != 0 && active.trim() != format!("tty{own}"))
    }

    /// Detects a simple screen locker, which announces nothing. It covers the screen with an unmanaged window and takes
    /// all input.
    fn covered_by_locker(&self) -> Result<bool> {
        let screen = self.display.bounds()?;
        let Some(top) = self.display.describe(self.display.top_level_at(screen.center())?)? else { return Ok(false) };
        Ok(top.is_transient() && top.rect.intersect(&screen) == Some(screen) && self.menu_holds_input()?)
    }
}

impl Display {
    fn top_level_at(&self, point: Point) -> Result<super::Xid> {
        let hit = self.connection.translate_coordinates(self.root, self.root, point.x as i16, point.y as i16);
        Ok(hit.x11()?.reply().x11()?.child)
    }

    pub(super) fn focus_token(&self) -> Result<FocusToken> {
        Ok(FocusToken(self.input_focus()?.into(), self.layout_serial()))
    }
}

impl Windows for X11Windows {
    fn list(&self) -> Result<WindowList> {
        self.display.windows()
    }

    fn at(&self, point: Point) -> Result<Option<Window>> {
        let top_level = self.display.top_level_at(point)?;
        if top_level == NONE {
            return Ok(None);
        }
        let list = self.list()?;
        let framed = list.iter().find(|window| self.display.ancestry(xid_of(window.handle)).contains(&top_level));
        framed.map_or_else(|| self.display.describe(top_level), |window| Ok(Some(window.clone())))
    }

    fn is_managed(&self) -> bool {
        // A window manager announces itself before it listens, so an answer from it is awaited too.
        let budget = Budget::new(MANAGER_START_TIMEOUT);
        matches!(Manager::find(&self.display), Ok(Some(_)))
            && self.display.sync_window_manager(&budget).is_ok_and(|answered| answered)
    }

    fn session(&self) -> Result<Session> {
        let locked = self.screen_lock.as_ref().is_some_and(ScreenLock::is_locked) || self.covered_by_locker()?;
        Ok(Session { locked, switched_away: self.is_switched_away() == Some(true), ..Session::default() })
    }

    fn own_integrity(&self) -> Integrity {
        // X11 has no levels: any client's input reaches any window.
        Integrity::Medium
    }

    fn catch_up(&self, window: &Window, budget: &Budget) -> Result<Response> {
        if window.pid.is_some_and(process::is_stopped) {
            return Ok(Response::Frozen);
        }
        // The window manager is awaited before and after the ping: it may hold a click before it passes it on, and it
        // maps the windows that the app opens.
        self.display.sync_window_manager(budget)?;
        let response = self.display.ping(xid_of(window.handle), budget)?;
        self.display.sync_window_manager(budget)?;
        Ok(response)
    }

    fn catch_up_with_text(&self, window: &Window, budget: &Budget) -> Result<Response> {
        let response = self.display.ping_again(xid_of(window.handle), budget)?;
        self.display.sync_window_manager(budget)?;
        let is_stopped = response == Response::Unknown && window.pid.is_some_and(process::is_stopped);
        Ok(if is_stopped { Response::Frozen } else { response })
    }

    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()> {
        let (display, atoms, xid) = (&self.display, &self.display.atoms, xid_of(window.handle));
        let activate =
            || display.tell_window_manager(xid, atoms._NET_ACTIVE_WINDOW, [FROM_PAGER, CURRENT_TIME, 0, 0, 0]);
        match arrangement {
            Arrangement::Activate => activate(),
            Arrangement::Minimize => {
                display.tell_window_manager(xid, atoms.WM_CHANGE_STATE, [ICONIC_STATE, 0, 0, 0, 0])
            }
            Arrangement::Maximize => activate().and_then(|()| self.set_maximized(window, true)),
            Arrangement::Restore if window.minimized => activate(),
            Arrangement::Restore => self.set_maximized(window, false),
            Arrangement::Close => {
                display.tell_window_manager(xid, atoms._NET_CLOSE_WINDOW, [CURRENT_TIME, FROM_PAGER, 0, 0, 0])
            }
            Arrangement::Place { x, y, width, height } => self.place(window, [x, y, width, height]),
        }
    }

    fn force_foreground(&self, window: &Window) -> Result<()> {
        let (connection, xid) = (&self.display.connection, xid_of(window.handle));
        connection.configure_window(xid, &ConfigureWindowAux::new().stack_mode(StackMode::ABOVE)).x11()?;
        connection.set_input_focus(InputFocus::PARENT, xid, CURRENT_TIME).x11()?;
        connection.flush().x11()
    }

    fn redraw(&self, window: &Window) -> Result<()> {
        let (connection, xid) = (&self.display.connection, xid_of(window.handle));
        // A window that has just closed needs no drawing.
        let Ok(size) = connection.get_geometry(xid).x11()?.reply() else { return Ok(()) };
        let (width, height) = (size.width, size.height);
        let whole = ExposeEvent { response_type: EXPOSE_EVENT, window: xid, width, height, ..Default::default() };
        connection.send_event(false, xid, EventMask::EXPOSURE, whole).x11()?;
        connection.flush().x11()
    }

    fn menu_holds_input(&self) -> Result<bool> {
        // X has no query for grabs, so this asks for one. It is never granted on an unmapped window, and so disturbs no
        // app, but the refusal says whether another grab is active.
        let (Display { connection, sync_window, .. }, mode) = (&*self.display, GrabMode::ASYNC);
        let grab =
            connection.grab_pointer(true, *sync_window, EventMask::NO_EVENT, mode, mode, NONE, NONE, CURRENT_TIME);
        Ok(grab.x11()?.reply().x11()?.status == GrabStatus::ALREADY_GRABBED)
    }

    fn keyboard_is_grabbed(&self) -> Result<bool> {
        let (Display { connection, sync_window, .. }, mode) = (&*self.display, GrabMode::ASYNC);
        let grab = connection.grab_keyboard(true, *sync_window, CURRENT_TIME, mode, mode);
        Ok(grab.x11()?.reply().x11()?.status == GrabStatus::ALREADY_GRABBED)
    }

    fn focus_token(&self) -> Result<FocusToken> {
        self.display.focus_token()
    }

    fn diagnose(&self) -> Vec<Check> {
        self.checks()
    }
}
