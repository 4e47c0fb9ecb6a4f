//! The X windows inside a window. Most toolkits have one or two; the old ones have one for each widget.

use super::window_list::xid_of;
use super::{Display, OrFail, Xid};
use crate::{Activity, Budget, ControlSource, TreeOptions, View, WatchGuard};
use deskglove_model::control::{Internal, State, Tree};
use deskglove_model::live::{MAX_DEPTH, MAX_NODES};
use deskglove_model::window::WindowRef;
use deskglove_model::window_list::no_window;
use deskglove_model::{Control, ControlType, Rect, Result, Window};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{
    AtomEnum, ChangeWindowAttributesAux, ConnectionExt as _, EventMask, MapState, WindowClass,
};

pub struct X11NativeWindows(pub Arc<Display>);

/// A window as a control, and its children with the lowest first.
type Described = (Control, Vec<Xid>);

impl Display {
    /// Sends the questions; the returned function collects the answers.
    fn ask_for_node(&self, xid: Xid, fast: bool) -> Result<impl FnOnce() -> Option<Described> + '_> {
        let (connection, atoms) = (&self.connection, &self.atoms);
        let (attributes, family) = (connection.get_window_attributes(xid).x11()?, connection.query_tree(xid).x11()?);
        let geometry = connection.get_geometry(xid).x11()?;
        let origin = connection.translate_coordinates(xid, self.root, 0, 0).x11()?;
        let (fence, class) = (self.property(xid, atoms._DESKGLOVE_FENCE)?, self.property(xid, AtomEnum::WM_CLASS)?);
        let titles = [self.property(xid, atoms._NET_WM_NAME)?, self.property(xid, AtomEnum::WM_NAME)?];
        let texts = [("role", atoms.WM_WINDOW_ROLE), ("gtk_application_id", atoms._GTK_APPLICATION_ID)];
        let texts = texts.into_iter().filter(|_| !fast).map(|(name, atom)| Ok((name, self.property(xid, atom)?)));
        let texts = texts.collect::<Result<Vec<_>>>()?;

        Ok(move || {
            let (attributes, geometry, origin) =
                (attributes.reply().ok()?, geometry.reply().ok()?, origin.reply().ok()?);
            let mut facts: BTreeMap<String, String> =
                texts.into_iter().map(|(name, text)| (name.into(), text.text())).collect();
            facts.retain(|_, text| !text.is_empty());
            let flags = [
                ("input_only", attributes.class == WindowClass::INPUT_ONLY),
                ("override_redirect", attributes.override_redirect),
            ];
            facts.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| (name.into(), "true".into())));
            facts.insert("xid".into(), format!("{xid:#x}"));
            let (x, y) = (origin.dst_x.into(), origin.dst_y.into());
            let control = Control {
                id: self.handle_of(xid, fence.word())?.to_string(),
                control_type: ControlType::Window,
                enabled: true,
                name: titles.map(|title| title.text()).into_iter().find(|title| !title.is_empty()).unwrap_or_default(),

                rect: Some(Rect::at(x, y, geometry.width.into(), geometry.height.into())),
                class_name: class.text().split('\0').nth(1).unwrap_or_default().into(),
                state: State {
                    offscreen: (attributes.map_state != MapState::VIEWABLE).then_some(true),
                    ..State::default()
                },
                internal: Internal {
                    framework: "x11".into(),
                    attributes: if fast { BTreeMap::new() } else { facts },
                    native_window: Some(xid.into()),
                    hidden: attributes.map_state != MapState::VIEWABLE,
                    ..Internal::default()
                },
                ..Control::default()
            };
            Some((control, family.reply().ok()?.children))
        })
    }
}

/// An X window offers no properties, since it belongs to its toolkit, which would not learn of a change.
impl ControlSource for X11NativeWindows {
    fn watch(&self, window: &Window, hints: &Arc<Activity>) -> Option<WatchGuard> {
        let (Display { connection, events, .. }, xid) = (&*self.0, xid_of(window.handle));
        events.watchers.add(xid, hints);
        let mask = ChangeWindowAttributesAux::new().event_mask(EventMask::PROPERTY_CHANGE);
        let _ = connection.change_window_attributes(xid, &mask).map(|_| connection.flush());
        None
    }

    fn tree(&self, view: &View, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let top = xid_of(view.window.handle);
        // All windows of one level are asked about at once, so a level costs one round trip.
        let (mut described, mut level, mut visited) = (HashMap::new(), vec![top], 0);
        for _ in 0..=MAX_DEPTH {
            budget.check()?;
            level.truncate(MAX_NODES - visited);
            let asked = level.drain(..).map(|xid| Ok((xid, self.0.ask_for_node(xid, !options.attributes)?)));
            for (xid, answer) in asked.collect::<Result<Vec<_>>>()? {
                let Some((control, mut children)) = answer() else { continue };
                children.extend(view.popups.iter().filter(|_| xid == top).map(|popup| xid_of(popup.handle)));
                level.extend(&children);
                visited += 1;
                // A window that moves meanwhile may be met twice.
                described.entry(xid).or_insert((control, children));
            }
        }
        let (mut controls, mut waiting) = (Vec::new(), vec![(top, 0)]);
        while let Some((xid, depth)) = waiting.pop() {
            let Some((mut control, children)) = described.remove(&xid) else { continue };
            view.place(&mut control);
            controls.push(Control { depth, ..control });
            waiting.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
        }
        if controls.first().is_none_or(|first| first.id != view.window.handle.to_string()) {
            return Err(no_window(WindowRef::Handle(view.window.handle)));
        }
        Ok(Tree {
            controls,
            incomplete: (visited == MAX_NODES).then(|| format!("stopped after {MAX_NODES} X windows")),
        })
    }
}
