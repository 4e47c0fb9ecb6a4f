//! Windows on sway, which tells where each is and in what order they lie.

use super::apps::{self, handle_for, hash_of};
use super::source::{Connections, Listing, Source};
use super::sway::{Shown, Sway};
use crate::linux::atspi::TopLevel;
use crate::linux::wayland::layout::Layout;
use crate::linux::x11::xid_of;
use crate::{FocusToken, Windows};
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Arrangement;
use deskglove_model::window::{AppSpace, WindowRef};
use deskglove_model::window_list::no_window;
use deskglove_model::{Handle, Point, Rect, Result, Window, WindowKind, WindowList};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

/// Sway cannot maximize, so a window is sized to its workspace. A hidden mark with this prefix holds where it was
/// before.
const RESTORE_MARK: &str = "_deskglove_";

/// Where an app's window starts inside its shadow. It holds for as long as the app's extents and the compositor's size
/// stay the same.
struct Corner {
    holds_for: (Rect, (i32, i32)),
    at: Point,
}

pub struct Placed {
    connections: Arc<Connections>,
    sway: Sway,
    corners: Mutex<HashMap<Handle, Corner>>,
}

fn placing(frame: Rect) -> [String; 3] {
    let (x, y, width, height) = (frame.left, frame.top, frame.width().max(1), frame.height().max(1));
    [
        "floating enable".into(),
        format!("resize set {width} px {height} px"),
        format!("move absolute position {x} px {y} px"),
    ]
}

fn restore_mark<'a>(shown: &Shown<'a>) -> Option<&'a String> {
    let is_ours = |mark: &&String| {
        mark.strip_prefix(RESTORE_MARK).is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || "_-".contains(c)))
    };
    shown.container.marks.iter().find(is_ours)
}

impl Placed {
    pub fn new(connections: Arc<Connections>, sway: Sway) -> Self {
        Self { connections, sway, corners: Mutex::default() }
    }

    fn handle_of(&self, shown: &Shown) -> Handle {
        handle_for((self.sway.instance, shown.container.id))
    }

    /// Returns `None` while the app and the compositor disagree on the window's size.
    fn corner_of(&self, handle: Handle, own: &TopLevel, size: (i32, i32)) -> Option<Point> {
        let holds_for = (own.extents, size);
        let known = self.corners.lock().get(&handle).map(|corner| (corner.holds_for, corner.at));
        if let Some((_, at)) = known.filter(|(held_for, _)| *held_for == holds_for) {
            return Some(at);
        }
        let found = self.connections.window_lister.visible_corner(own, size);
        self.corners.lock().extend(found.map(|at| (handle, Corner { holds_for, at })));
        // In the middle of a resize the last corner still serves, since the shadow stays the same.
        found.or(known.map(|(_, at)| at))
    }

    fn describe(&self, shown: &Shown, layout: &Layout) -> Window {
        let Shown { container, frame, content, room, .. } = shown;
        let [title, class] = [&container.name, &container.app_id].map(|text| text.as_deref().unwrap_or_default());
        let (content, is_x11) = (layout.to_screen(*content), container.window.is_some());
        let origin =
            if is_x11 { layout.point_to_screen(Point::default()) } else { Point { x: content.left, y: content.top } };
        Window {
            rect: layout.to_screen(*frame),
            content,
            app_space: Some(AppSpace { scale: layout.scale, origin, is_x11 }),
            foreground: container.focused && container.visible == Some(true),
            minimized: container.visible != Some(true),
            maximized: container.fullscreen_mode != 0
                || (restore_mark(shown).is_some() && (frame.left, frame.top) == (room.left, room.top)),
            ..apps::window(self.handle_of(shown), title, class, container.pid)
        }
    }

    /// Takes owners, kinds and menus from X11.
    fn add_x11(&self, listing: &mut Listing, shown: &[Shown], x11: &WindowList, layout: &Layout) {
        let ours = |handle: Handle| {
            shown.iter().find(|shown| shown.container.window == Some(xid_of(handle))).map(|shown| self.handle_of(shown))
        };
        let (space, mut popups) = (
            AppSpace { scale: layout.scale, origin: layout.point_to_screen(Point::default()), is_x11: true },
            Vec::new(),
        );
        for told in x11.iter() {
            let owner = told.owner.map(|owner| ours(owner).unwrap_or(owner));
            match listing.windows.iter_mut().find(|window| Some(window.handle) == ours(told.handle)) {
                Some(window) => {
                    (window.class, window.kind, window.modal, window.owner) =
                        (told.class.clone(), told.kind, told.modal, owner)
                }
                None if told.is_transient() => {
                    let rect = layout.to_screen(told.rect);
                    popups.push(Window {
                        rect,
                        content: rect,
                        app_space: Some(space),
                        foreground: false,
                        owner,
                        ..told.clone()
                    });
                }
                None => {}
            }
        }
        if popups.iter().any(|popup| popup.kind == WindowKind::Popup) {
            listing.menu_holds_input |=
                self.connections.xwayland.connect().is_some_and(|x11| x11.menu_holds_input().unwrap_or(true));
        }
        listing.windows.splice(0..0, popups);
    }

    fn commands_for(&self, shown: &Shown, window: &Window, arrangement: Arrangement) -> Result<Vec<String>> {
        let mut commands: Vec<String> = Vec::new();
        match arrangement {
            Arrangement::Activate => commands.push("focus".into()),
            Arrangement::Restore if window.minimized => commands.push("focus".into()),
            Arrangement::Minimize => commands.push("move scratchpad".into()),
            Arrangement::Close => commands.push("kill".into()),
            Arrangement::Maximize if window.maximized => commands.push("focus".into()),
            Arrangement::Maximize => {
                let (id, Rect { left, top, right, bottom }) = (shown.container.id, shown.frame);
                let place = if shown.is_floating { format!("_{left}_{top}_{right}_{bottom}") } else { String::new() };
                commands.extend(restore_mark(shown).map(|old| format!("unmark {old}")));
                commands.push(format!("mark --add {RESTORE_MARK}{id}{place}"));
                commands.extend(placing(shown.room));
            }
            Arrangement::Restore if shown.container.fullscreen_mode != 0 => commands.push("fullscreen disable".into()),
            Arrangement::Restore => {
                if let Some(mark) = restore_mark(shown).filter(|_| window.maximized) {
                    match mark[RESTORE_MARK.len()..].split('_').skip(1).flat_map(str::parse).collect::<Vec<_>>()[..] {
                        [left, top, right, bottom] => commands.extend(placing(Rect { left, top, right, bottom })),
                        _ => commands.push("floating disable".into()),
                    }
                    commands.push(format!("unmark {mark}"));
                }
            }
            Arrangement::Place { x, y, width, height } => {
                let now = window.rect;
                let wanted = Rect::at(
                    x.unwrap_or(now.left),
                    y.unwrap_or(now.top),
                    width.unwrap_or(now.width()),
                    height.unwrap_or(now.height()),
                );
                commands.extend(placing(self.connections.compositor.layout()?.to_logical(wanted)));
            }
        }
        Ok(commands)
    }
}

impl Source for Placed {
    fn listing(&self) -> Result<Listing> {
        let Connections { compositor, window_lister, xwayland } = &*self.connections;
        let (tree, layout) = (self.sway.tree()?, compositor.layout()?);
        let shown = tree.windows();
        let mut listing = Listing {
            windows: shown.iter().map(|shown| self.describe(shown, &layout)).collect(),
            ..Listing::default()
        };
        let apps_windows = window_lister.list(|pid| shown.iter().any(|shown| shown.container.pid == Some(pid)));
        let size_of = |window: &Window| {
            (layout.length_to_logical(window.content.width()), layout.length_to_logical(window.content.height()))
        };
        let pairs = apps::pair(&listing.windows, &apps_windows, |window| Some(size_of(window)));
        self.corners.lock().retain(|handle, _| listing.windows.iter().any(|window| window.handle == *handle));
        for (window, own) in listing.windows.iter_mut().zip(pairs) {
            let (Some((_, own)), Some(space)) = (own, window.app_space.filter(|space| !space.is_x11)) else { continue };
            apps::adopt(window, own);
            if own.title.starts_with(&window.title) {
                window_lister.bind(window.handle, own);
            }
            let size @ (width, height) = size_of(window);
            let middle = own.extents.center();
            let corner = self
                .corner_of(window.handle, own, size)
                .unwrap_or(Point { x: middle.x - width / 2, y: middle.y - height / 2 });
            window.app_space = Some(space.with_point_at_origin(corner));
        }
        listing.imply_owners(|position| u64::MAX - shown[position].container.id);
        if shown.iter().any(|shown| shown.container.window.is_some()) {
            self.add_x11(&mut listing, &shown, &xwayland.list(), &layout);
        }
        listing.add_popups(&apps_windows);
        Ok(listing)
    }

    fn at(&self, point: Point) -> Result<Option<Window>> {
        let is_hit = |window: &Window| !window.minimized && !window.position_unknown && window.rect.contains(point);
        let hit = self.listing()?.windows.into_iter().find(is_hit);
        let logical = self.connections.compositor.layout()?.to_logical(Rect::at(point.x, point.y, 0, 0));
        if hit.as_ref().is_some_and(|hit| hit.is_transient() || hit.maximized)
            || !self.sway.tree()?.has_bar_at(Point { x: logical.left, y: logical.top })
        {
            return Ok(hit);
        }
        let bar = apps::window(handle_for(self.sway.instance), "a bar, or the gap around the windows", "", None);
        Ok(Some(Window { kind: WindowKind::Shell, rect: Rect::around(point, 0), ..bar }))
    }

    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()> {
        if window.minimized && arrangement == Arrangement::Maximize {
            // A minimized window is shown first, since it has no workspace to fill until then.
            self.arrange(window, Arrangement::Activate)?;
        }
        let tree = self.sway.tree()?;
        let shown = tree.windows().into_iter().find(|shown| self.handle_of(shown) == window.handle);
        let shown = shown.ok_or_else(|| no_window(WindowRef::Handle(window.handle)))?;
        let commands = self.commands_for(&shown, window, arrangement)?;
        if commands.is_empty() { Ok(()) } else { self.sway.run(shown.container.id, &commands) }
    }

    fn focus_token(&self) -> Result<FocusToken> {
        let tree = self.sway.tree()?;
        let windows: Vec<_> =
            tree.windows().iter().map(|shown| (shown.container.id, shown.container.focused)).collect();
        Ok(FocusToken(hash_of(windows), 0))
    }

    fn count_of(&self, pid: u32) -> Result<Option<usize>> {
        Ok(Some(self.sway.tree()?.windows().iter().filter(|shown| shown.container.pid == Some(pid)).count()))
    }

    fn in_x11(&self, window: &Window) -> Option<Window> {
        window.app_space.filter(|space| space.is_x11)?;
        let tree = self.sway.tree().ok()?;
        let xid = tree
            .windows()
            .iter()
            .find(|shown| self.handle_of(shown) == window.handle)
            .map_or(Some(xid_of(window.handle)), |shown| shown.container.window)?;
        Some(Window { handle: xid.into(), ..window.clone() })
    }

    fn diagnose(&self) -> Check {
        Check::ok(
            "windows",
            "sway tells their positions and order, but not where a notification or launcher lies on top",
        )
    }
}
