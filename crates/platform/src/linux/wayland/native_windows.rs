//! A Wayland window has no native parts: it is one surface, with one more for each open menu.

use super::compositor::Compositor;
use crate::{Activity, Budget, ControlSource, TreeOptions, View, WatchGuard};
use deskglove_model::control::{Internal, Tree};
use deskglove_model::{Control, ControlType, Result, Window};
use std::sync::Arc;

pub struct WaylandSurfaces(pub Arc<Compositor>);

fn surface(window: &Window, depth: u32, view: &View) -> Control {
    Control {
        id: window.handle.to_string(),
        depth,
        control_type: ControlType::Window,
        name: window.title.clone(),
        class_name: window.class.clone(),
        rect: (!window.position_unknown).then_some(window.content),
        enabled: true,
        internal: Internal {
            viewport: view.screen,
            in_popup: window.is_transient(),
            unplaced: window.position_unknown,
            framework: "wayland".into(),
            native_window: Some(window.handle),
            ..Internal::default()
        },
        ..Control::default()
    }
}

impl ControlSource for WaylandSurfaces {
    fn watch(&self, window: &Window, hints: &Arc<Activity>) -> Option<WatchGuard> {
        self.0.listener.watchers.add(window.pid.unwrap_or_default(), hints);
        None
    }

    fn tree(&self, view: &View, _: TreeOptions, _: &Budget) -> Result<Tree> {
        let popups = view.popups.iter().map(|popup| surface(popup, 1, view));
        Ok(Tree { controls: [surface(&view.window, 0, view)].into_iter().chain(popups).collect(), incomplete: None })
    }
}
