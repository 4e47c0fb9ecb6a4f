//! Windows on a compositor that tells no position: its toplevel list, or else what the apps and Xwayland say.

use super::apps::{self, handle_for, hash_of};
use super::source::{Connections, Listing, Source};
use crate::linux::atspi::{AppWindows, TopLevel};
use crate::linux::wayland::toplevels::Toplevel;
use crate::{FocusToken, Windows};
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Arrangement;
use deskglove_model::window::{AppSpace, WindowRef};
use deskglove_model::window_list::no_window;
use deskglove_model::{Advice, Code, Dispatched, Error, Point, Rect, Result, Window, WindowKind};
use parking_lot::Mutex;
use std::sync::Arc;

/// These programs are desktop shells, whose frames span the screen and are no windows.
const SHELLS: [&str; 4] = ["gnome-shell", "mutter-x11-frames", "plasmashell", "kwin_wayland"];

pub struct Unplaced {
    pub connections: Arc<Connections>,
    pub has_toplevels: bool,
    pub last_foreground: Mutex<Option<u64>>,
}

fn cannot(what: &str, next: impl Into<Advice>) -> Error {
    Error::new(Code::Unsupported, format!("this compositor lets no other program {what} a window"))
        .next(next)
        .or_dispatched(Dispatched::No)
}

fn handle_of(own: &TopLevel) -> u64 {
    handle_for(&own.id)
}

impl Unplaced {
    fn toplevels(&self) -> Result<Vec<Toplevel>> {
        let compositor = &self.connections.compositor;
        compositor.sync()?;
        Ok(compositor
            .listener
            .announced
            .lock()
            .toplevels
            .iter()
            .filter(|toplevel| toplevel.is_described)
            .cloned()
            .collect())
    }

    /// Lists the compositor's toplevels, oldest first. If it has no such list, Xwayland's windows serve.
    fn told_by_compositor(&self) -> Result<Vec<Window>> {
        if !self.has_toplevels {
            let x11 = self.connections.xwayland.list();
            return Ok(x11
                .iter()
                .filter(|window| !window.is_transient() && window.kind != WindowKind::Shell)
                .cloned()
                .collect());
        }
        let toplevels = self.toplevels()?;
        let describe = |toplevel: &Toplevel| Window {
            foreground: toplevel.is_active(),
            minimized: toplevel.is_minimized(),
            maximized: toplevel.is_maximized(),
            owner: toplevels
                .iter()
                .find(|other| Some(&other.proxy) == toplevel.parent.as_ref())
                .map(|owner| owner.handle),
            ..apps::window(toplevel.handle, &toplevel.title, &toplevel.app_id, None)
        };
        Ok(toplevels.iter().map(describe).collect())
    }

    fn apps_windows(&self) -> Vec<AppWindows> {
        let is_shell = |pid| crate::linux::process::name_of(pid).is_some_and(|name| SHELLS.contains(&&*name));
        self.connections.window_lister.list(|pid| !is_shell(pid))
    }

    /// Mutter hands the keyboard to an open menu, and GTK then calls none of its windows active.
    fn credit_menu_to_its_window(&self, windows: &mut [Window], apps_windows: &[AppWindows]) {
        let mut last = self.last_foreground.lock();
        if let Some(active) = windows.iter().find(|window| window.foreground) {
            *last = Some(active.handle);
        } else if let Some(app) = apps_windows.iter().find(|app| app.popups.iter().any(|popup| popup.holds_input)) {
            let own = windows.iter_mut().filter(|window| window.pid == Some(app.pid) && !window.minimized);
            if let Some(host) = own.min_by_key(|window| Some(window.handle) != *last) {
                host.foreground = true;
            }
        }
    }

    fn arrange_toplevel(&self, window: &Window, arrangement: Arrangement) -> Result<()> {
        let found = self.toplevels()?.into_iter().find(|toplevel| toplevel.handle == window.handle);
        let proxy = found.ok_or_else(|| no_window(WindowRef::Handle(window.handle)))?.proxy;
        let seat = self.connections.compositor.listener.announced.lock().seat.clone();
        match arrangement {
            Arrangement::Minimize => proxy.set_minimized(),
            Arrangement::Close => proxy.close(),
            Arrangement::Restore if !window.minimized => proxy.unset_maximized(),
            _ => {
                window.minimized.then(|| proxy.unset_minimized());
                (arrangement == Arrangement::Maximize).then(|| proxy.set_maximized());
                seat.inspect(|seat| proxy.activate(seat));
            }
        }
        self.connections.compositor.sync()
    }
}

impl Source for Unplaced {
    fn listing(&self) -> Result<Listing> {
        let (mut windows, apps_windows) = (self.told_by_compositor()?, self.apps_windows());
        let mut pairs = apps::pair(&windows, &apps_windows, |window| {
            (!window.content.is_empty()).then(|| (window.content.width(), window.content.height()))
        });
        let told: Vec<_> = windows.iter().map(|window| window.pid).collect();
        for app_windows in
            apps_windows.iter().filter(|app_windows| !self.has_toplevels && !told.contains(&Some(app_windows.pid)))
        {
            for own in &app_windows.windows {
                let window = apps::window(handle_of(own), &own.title, "", Some(app_windows.pid));
                windows.push(Window {
                    foreground: own.active,
                    minimized: own.minimized,
                    class: window.process.clone(),
                    ..window
                });
                pairs.push(Some((app_windows.pid, own)));
            }
        }
        let scale = self.connections.compositor.layout()?.scale;
        for (window, own) in windows.iter_mut().zip(pairs) {
            let mut space = AppSpace { scale, origin: Point::default(), is_x11: false };
            window.rect = Rect::at(0, 0, window.rect.width(), window.rect.height());
            if let Some((pid, own)) = own {
                apps::adopt(window, own);
                self.connections.window_lister.bind(window.handle, own);
                space = space.at_origin(own.extents);
                (window.pid, window.rect) = (Some(pid), space.to_screen(own.extents));
                window.process = crate::linux::process::name_of(pid).unwrap_or_default();
            }
            (window.content, window.position_unknown, window.app_space) = (window.rect, true, Some(space));
        }
        windows.reverse();
        let mut listing = Listing { windows, ..Listing::default() };
        listing.imply_owners(|position| position as u64);
        // An app that has frozen still claims the keyboard. So if several windows claim it, none is believed.
        if listing.windows.iter().filter(|window| window.foreground).count() > 1 {
            listing.windows.iter_mut().for_each(|window| window.foreground = false);
        }
        self.credit_menu_to_its_window(&mut listing.windows, &apps_windows);
        listing.windows.sort_by_key(|window| !window.foreground);
        listing.add_popups(&apps_windows);
        Ok(listing)
    }

    fn at(&self, _: Point) -> Result<Option<Window>> {
        Ok(None)
    }

    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()> {
        if matches!(arrangement, Arrangement::Place { .. }) {
            return Err(cannot("move or resize", Advice::DragWindowByPixels));
        }
        if self.has_toplevels {
            return self.arrange_toplevel(window, arrangement);
        }
        if let Some((x11, window)) =
            self.in_x11(window).and_then(|window| Some((self.connections.xwayland.connect()?, window)))
        {
            return x11.arrange(&window, arrangement);
        }
        if arrangement != Arrangement::Activate {
            return Err(cannot("arrange or close", Advice::ArrangeWindowByKeys));
        }
        let apps_windows = self.apps_windows();
        let own = apps_windows
            .iter()
            .flat_map(|app_windows| &app_windows.windows)
            .find(|own| handle_of(own) == window.handle);
        own.map(|own| self.connections.window_lister.ask_for_focus(own))
            .ok_or_else(|| no_window(WindowRef::Handle(window.handle)))
    }

    fn focus_token(&self) -> Result<FocusToken> {
        let windows = self.listing()?.windows;
        let own: Vec<_> = windows
            .iter()
            .filter(|window| !window.is_transient())
            .map(|window| (window.handle, window.foreground))
            .collect();
        Ok(FocusToken(hash_of(own), 0))
    }

    fn count_of(&self, pid: u32) -> Result<Option<usize>> {
        let count = |listing: Listing| {
            listing.windows.iter().filter(|window| window.pid == Some(pid) && !window.is_transient()).count()
        };
        self.has_toplevels.then(|| self.listing().map(count)).transpose()
    }

    fn in_x11(&self, window: &Window) -> Option<Window> {
        let xwayland = &self.connections.xwayland;
        xwayland.is_connected().then(|| xwayland.list().get(window.handle).cloned())?
    }

    fn diagnose(&self) -> Check {
        let (listed, advice) = match (self.has_toplevels, self.connections.compositor.name == "sway") {
            (true, true) => ("all are listed", "set SWAYSOCK for the server".into()),
            (true, false) => ("all are listed", Advice::AvoidClicksByName),
            (false, _) => (
                "only those of X11 and of apps with accessibility are listed, and most cannot be arranged",
                Advice::AvoidClicksByName,
            ),
        };
        Check::warn(
            "windows",
            format!("{listed}; their positions are not known, so no control is clicked by name"),
            advice,
        )
    }
}
