//! Reads top-level windows, with all requests for all windows in flight together.

use super::manager::Manager;
use super::{Display, OrFail, Xid};
use crate::linux::process;
use deskglove_model::{Handle, Rect, Result, Window, WindowKind, WindowList, text};
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xproto::{AtomEnum, ConnectionExt as _, MapState, PropMode, WindowClass};
use x11rb::wrapper::ConnectionExt as _;

/// X reuses window ids, which have 29 bits. A handle adds 24 random bits that are stored on the window
/// itself, so they die with it and every agent reads the same ones.
const XID_BITS: u32 = 29;
const FENCE_LIMIT: u32 = 1 << 24;
const MAX_WINDOWS: usize = 1000;
const MAX_TITLE_CHARS: usize = 512;
pub const ICONIC_STATE: u32 = 3;

pub fn xid_of(handle: Handle) -> Xid {
    (handle & ((1 << XID_BITS) - 1)) as Xid
}

/// A window as X describes it, before its owner is resolved.
struct Described {
    window: Window,
    transient_for: Option<Xid>,
}

impl Display {
    pub(super) fn windows(&self) -> Result<WindowList> {
        let manager = Manager::find(self)?;
        let top_levels = self.connection.query_tree(self.root).x11()?.reply().x11()?.children;
        self.known_frames.lock().retain(|frame| top_levels.contains(frame));
        let managed = self.managed_windows(&top_levels)?;
        let mut xids = self.unmanaged_windows(&top_levels, manager)?;
        xids.retain(|xid| !managed.contains(xid));
        let icons = self.replace_sockets_by_icons(&mut xids)?;
        xids.splice(0..0, managed);
        xids.reverse();
        xids.truncate(MAX_WINDOWS);

        let mut described = self.describe_all(&xids, manager)?;
        for Described { window, .. } in described.iter_mut().filter(|it| icons.contains(&xid_of(it.window.handle))) {
            window.kind = WindowKind::TrayIcon;
            if window.title.is_empty() {
                window.title.clone_from(&window.process);
            }
        }
        let focus = self.ancestry(self.input_focus()?);
        let has_focus = |window: &Window| focus.contains(&xid_of(window.handle));
        let owner_of = |Described { window, transient_for }: &Described| {
            let all = || described.iter().map(|other| &other.window).filter(|other| other.handle != window.handle);
            let declared = all().find(|other| Some(xid_of(other.handle)) == *transient_for);
            // Menus often name no owner. They belong to their app's window that has the focus, or else to its topmost one,
            // which may be only a palette.
            let own =
                || all().filter(|other| window.is_transient() && !other.is_transient() && other.same_process(window));
            let topmost = || own().min_by_key(|other| other.is_tray_icon());
            let implied = || own().find(|other| has_focus(other)).or_else(topmost);
            declared.or_else(implied).map(|owner| owner.handle)
        };
        let windows = described.iter().map(|described| Window {
            owner: owner_of(described),
            foreground: has_focus(&described.window),
            ..described.window.clone()
        });
        let mut windows: Vec<_> = windows.collect();
        self.give_icons_their_menus(&mut windows)?;
        Ok(WindowList::new(windows).disabling_blocked())
    }

    /// Puts each icon of our own tray in the place of the window that holds it, since only the icon tells whose it is.
    /// Returns the icons.
    fn replace_sockets_by_icons(&self, xids: &mut [Xid]) -> Result<Vec<Xid>> {
        let asked = xids.iter().map(|xid| self.property(*xid, self.atoms._DESKGLOVE_TRAY_ICON));
        let (held, mut icons) = (asked.collect::<Result<Vec<_>>>()?, Vec::new());
        for (xid, icon) in xids.iter_mut().zip(held) {
            if let Some(icon) = icon.word() {
                *xid = icon;
                icons.push(icon);
            }
        }
        Ok(icons)
    }

    /// Lists the windows that the window manager has taken on, bottom first.
    fn managed_windows(&self, top_levels: &[Xid]) -> Result<Vec<Xid>> {
        let stacked = self.property(self.root, self.atoms._NET_CLIENT_LIST_STACKING)?.words();
        if !stacked.is_empty() {
            return Ok(stacked);
        }
        // Some managers tell only which windows they have. The order of their frames then gives the stacking.
        let mut listed = self.property(self.root, self.atoms._NET_CLIENT_LIST)?.words();
        listed.truncate(MAX_WINDOWS);
        listed.sort_by_cached_key(|xid| {
            let frame = self.ancestry(*xid).pop();
            top_levels.iter().position(|top_level| Some(*top_level) == frame)
        });
        Ok(listed)
    }

    /// Lists menus and tooltips, bottom first. Without a window manager, it lists every visible window.
    fn unmanaged_windows(&self, top_levels: &[Xid], manager: Option<Manager>) -> Result<Vec<Xid>> {
        let asked = top_levels.iter().map(|xid| Ok((*xid, self.connection.get_window_attributes(*xid).x11()?)));
        let shown = asked.collect::<Result<Vec<_>>>()?.into_iter().filter_map(|(xid, attributes)| {
            let attributes = attributes.reply().ok()?;
            let visible = attributes.map_state == MapState::VIEWABLE && attributes.class == WindowClass::INPUT_OUTPUT;
            let is_popup = |manager: Manager| {
                attributes.override_redirect && xid != manager.window && !manager.is_frame(self, xid, &attributes)
            };
            (visible && manager.is_none_or(is_popup)).then_some(xid)
        });
        Ok(shown.collect())
    }

    /// Describes a window that may be in no list, such as a part of the shell.
    pub(super) fn describe(&self, xid: Xid) -> Result<Option<Window>> {
        Ok(self.describe_all(&[xid], Manager::find(self)?)?.pop().map(|described| described.window))
    }

    /// Leaves out the windows that vanish meanwhile, and the one-pixel helpers that toolkits keep.
    fn describe_all(&self, xids: &[Xid], manager: Option<Manager>) -> Result<Vec<Described>> {
        let asked = xids.iter().map(|xid| self.ask_about(*xid, manager)).collect::<Result<Vec<_>>>()?;
        Ok(asked
            .into_iter()
            .filter_map(|answer| answer())
            .filter(|described| described.window.rect.area() > 1)
            .collect())
    }

    /// Sends the questions; the returned function collects the answers.
    fn ask_about(&self, xid: Xid, manager: Option<Manager>) -> Result<impl FnOnce() -> Option<Described> + '_> {
        let atoms = &self.atoms;
        let attributes = self.connection.get_window_attributes(xid).x11()?;
        let geometry = self.connection.get_geometry(xid).x11()?;
        let origin = self.connection.translate_coordinates(xid, self.root, 0, 0).x11()?;
        let client = [ClientIdSpec { client: xid, mask: ClientIdMask::LOCAL_CLIENT_PID }];
        let client = self.connection.res_query_client_ids(&client).ok().map(|cookie| move || cookie.reply());
        let claimed_pid = self.property(xid, atoms._NET_WM_PID)?;
        let fence = self.property(xid, atoms._DESKGLOVE_FENCE)?;
        let title = self.property(xid, atoms._NET_WM_NAME)?;
        let old_style_title = self.property(xid, AtomEnum::WM_NAME)?;
        let class = self.property(xid, AtomEnum::WM_CLASS)?;
        let transient_for = self.property(xid, AtomEnum::WM_TRANSIENT_FOR)?;
        let types = self.property(xid, atoms._NET_WM_WINDOW_TYPE)?;
        let states = self.property(xid, atoms._NET_WM_STATE)?;
        let old_style_state = self.property(xid, atoms.WM_STATE)?;
        let frame = self.property(xid, atoms._NET_FRAME_EXTENTS)?;
        let shadow = self.property(xid, atoms._GTK_FRAME_EXTENTS)?;

        Ok(move || {
            let (attributes, geometry, origin) =
                (attributes.reply().ok()?, geometry.reply().ok()?, origin.reply().ok()?);
            let surface =
                Rect::at(origin.dst_x.into(), origin.dst_y.into(), geometry.width.into(), geometry.height.into());
            let content = grown(surface, &shadow.words(), -1);
            let true_pid = client.and_then(|reply| reply().ok()?.ids.first()?.value.first().copied());
            let pid = true_pid.filter(|pid| *pid != 0).or(claimed_pid.word());
            let title = Some(title.text()).filter(|title| !title.is_empty()).unwrap_or_else(|| old_style_title.text());
            let states = states.words();
            let is_frame = manager.is_some_and(|manager| manager.is_frame(self, xid, &attributes));
            // A window on another workspace or behind another tab is as far out of sight as one that was minimized.
            let is_out_of_sight = old_style_state.word() == Some(ICONIC_STATE)
                || states.contains(&atoms._NET_WM_STATE_HIDDEN)
                || attributes.map_state != MapState::VIEWABLE;
            let handle = self.handle_of(xid, fence.word())?;
            let window = Window {
                handle,
                group_root: handle,
                title: text::prefix(&title, MAX_TITLE_CHARS).to_owned(),
                class: text::prefix(class.text().split('\0').nth(1).unwrap_or_default(), MAX_TITLE_CHARS).to_owned(),
                pid,
                process: pid.and_then(process::name_of).unwrap_or_default(),
                kind: if is_frame {
                    WindowKind::Shell
                } else {
                    self.kind_of(&types.words(), attributes.override_redirect)
                },
                rect: grown(content, &frame.words(), 1),
                content,
                enabled: true,
                minimized: is_out_of_sight,
                may_be_elsewhere: is_out_of_sight && !states.contains(&atoms._NET_WM_STATE_HIDDEN),
                maximized: [atoms._NET_WM_STATE_MAXIMIZED_HORZ, atoms._NET_WM_STATE_MAXIMIZED_VERT]
                    .iter()
                    .all(|state| states.contains(state)),
                modal: states.contains(&atoms._NET_WM_STATE_MODAL),
                ..Window::default()
            };
            Some(Described { window, transient_for: transient_for.word() })
        })
    }

    pub(super) fn handle_of(&self, xid: Xid, fence: Option<u32>) -> Option<Handle> {
        let fence = fence.or_else(|| {
            // Each agent appends its value and then reads the first one, so two agents that race agree.
            let (name, ours) = (self.atoms._DESKGLOVE_FENCE, fastrand::u32(1..FENCE_LIMIT));
            self.connection.change_property32(PropMode::APPEND, xid, name, AtomEnum::CARDINAL, &[ours]).ok()?;
            self.property(xid, name).ok()?.word()
        })?;
        Some(Handle::from(fence % FENCE_LIMIT) << XID_BITS | Handle::from(xid))
    }

    fn kind_of(&self, types: &[u32], override_redirect: bool) -> WindowKind {
        let atoms = &self.atoms;
        let is = |window_type| types.contains(&window_type);
        if is(atoms._NET_WM_WINDOW_TYPE_TOOLTIP) || is(atoms._NET_WM_WINDOW_TYPE_DND) {
            WindowKind::Tooltip
        } else if is(atoms._NET_WM_WINDOW_TYPE_SPLASH) {
            WindowKind::Splash
        } else if is(atoms._NET_WM_WINDOW_TYPE_DOCK) || is(atoms._NET_WM_WINDOW_TYPE_DESKTOP) {
            WindowKind::Shell
        } else if override_redirect {
            WindowKind::Popup
        } else if is(atoms._NET_WM_WINDOW_TYPE_DIALOG) {
            WindowKind::Dialog
        } else {
            WindowKind::Normal
        }
    }
}

/// Moves each edge outwards (`sign` 1) or inwards (-1) by `extents`: left, right, top, bottom.
fn grown(rect: Rect, extents: &[u32], sign: i32) -> Rect {
    let &[left, right, top, bottom] = extents else { return rect };
    let by = |extent: u32| sign * i32::from(extent as u16);
    Rect {
        left: rect.left - by(left),
        top: rect.top - by(top),
        right: rect.right + by(right),
        bottom: rect.bottom + by(bottom),
    }
}
