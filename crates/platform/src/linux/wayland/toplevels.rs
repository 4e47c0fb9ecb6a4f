//! The foreign-toplevel protocol, by which a wlroots compositor lists and arranges windows. It tells no position.

use super::compositor::Listener;
use deskglove_model::Handle;
pub use manager::ZwlrForeignToplevelManagerV1 as Manager;
use wayland_client::{Connection, Dispatch, QueueHandle, event_created_child};
use wayland_protocols_wlr::foreign_toplevel::v1::client::zwlr_foreign_toplevel_handle_v1::{
    Event, State, ZwlrForeignToplevelHandleV1 as Proxy,
};
use wayland_protocols_wlr::foreign_toplevel::v1::client::zwlr_foreign_toplevel_manager_v1 as manager;

const MAX_TOPLEVELS: usize = 1000;

#[derive(Clone)]
pub struct Toplevel {
    pub proxy: Proxy,
    pub handle: Handle,
    pub title: String,
    pub app_id: String,
    pub parent: Option<Proxy>,
    states: Vec<u32>,
    /// This is set once the compositor has sent all of the other fields.
    pub is_described: bool,
}

impl Toplevel {
    fn is(&self, state: State) -> bool {
        self.states.contains(&state.into())
    }

    pub fn is_active(&self) -> bool {
        self.is(State::Activated)
    }

    pub fn is_minimized(&self) -> bool {
        self.is(State::Minimized)
    }

    pub fn is_maximized(&self) -> bool {
        self.is(State::Maximized) || self.is(State::Fullscreen)
    }
}

/// The oldest toplevel comes first.
pub type Toplevels = Vec<Toplevel>;

impl Dispatch<Manager, ()> for Listener {
    fn event(own: &mut Self, _: &Manager, event: manager::Event, _: &(), _: &Connection, _: &QueueHandle<Self>) {
        let toplevels = &mut own.announced.lock().toplevels;
        if let manager::Event::Toplevel { toplevel: proxy } = event
            && toplevels.len() < MAX_TOPLEVELS
        {
            let (handle, title, app_id) = (fastrand::u64(1..1 << 53), String::new(), String::new());
            toplevels.push(Toplevel {
                proxy,
                handle,
                title,
                app_id,
                parent: None,
                states: Vec::new(),
                is_described: false,
            });
        }
    }

    event_created_child!(Listener, Manager, [manager::EVT_TOPLEVEL_OPCODE => (Proxy, ())]);
}

impl Dispatch<Proxy, ()> for Listener {
    fn event(own: &mut Self, proxy: &Proxy, event: Event, _: &(), _: &Connection, _: &QueueHandle<Self>) {
        let toplevels = &mut own.announced.lock().toplevels;
        match (event, toplevels.iter_mut().find(|known| known.proxy == *proxy)) {
            (Event::Title { title }, Some(toplevel)) => toplevel.title = title,
            (Event::AppId { app_id }, Some(toplevel)) => toplevel.app_id = app_id,
            (Event::Parent { parent }, Some(toplevel)) => toplevel.parent = parent,
            (Event::State { state }, Some(toplevel)) => {
                toplevel.states = state.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()
            }
            (Event::Done, Some(toplevel)) => {
                toplevel.is_described = true;
                own.note_change_of_windows();
            }
            (Event::Closed, _) => {
                toplevels.retain(|known| known.proxy != *proxy);
                proxy.destroy();
                own.note_change_of_windows();
            }
            _ => {}
        }
    }
}
