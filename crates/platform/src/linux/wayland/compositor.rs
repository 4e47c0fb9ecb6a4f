//! The connection to the compositor, and the thread that hears its events.

use super::layout::{Layout, Output};
use super::toplevels::Toplevels;
use crate::Activity;
use crate::activity::Watchers;
use crate::linux::process;
use deskglove_model::{Code, Error, Rect, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;
use tracing::warn;
use wayland_client::backend::WaylandError;
use wayland_client::protocol::wl_callback::WlCallback;
use wayland_client::protocol::wl_keyboard::{self, WlKeyboard};
use wayland_client::protocol::wl_output::{self, WlOutput};
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_seat::{self, Capability, WlSeat};
use wayland_client::{Connection, Dispatch, Proxy, QueueHandle, WEnum, delegate_noop};
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_manager_v1::ZxdgOutputManagerV1;
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_v1::{self, ZxdgOutputV1};

pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// All that the compositor has announced so far.
#[derive(Default)]
pub struct Announced {
    /// Each global's interface and version, by its number.
    globals: BTreeMap<u32, (String, u32)>,
    outputs: BTreeMap<u32, Output>,
    output_manager: Option<ZxdgOutputManagerV1>,
    pub seat: Option<WlSeat>,
    keyboard: Option<WlKeyboard>,
    /// The file that holds the seat's keymap, and its size.
    pub keymap: Option<(OwnedFd, u32)>,
    pub toplevels: Toplevels,
}

/// What the listening thread shares with the rest.
#[derive(Clone, Default)]
pub struct Listener {
    pub announced: Arc<Mutex<Announced>>,
    pub activity: Arc<Activity>,
    pub watchers: Arc<Watchers>,
}

impl Listener {
    pub fn note_change_of_windows(&self) {
        self.activity.note();
        self.watchers.note_all();
    }
}

pub struct Compositor {
    /// The name of the compositor's program.
    pub name: String,
    pub listener: Listener,
    pub queue: QueueHandle<Listener>,
    connection: Connection,
    registry: WlRegistry,
}

fn socket_path() -> PathBuf {
    let variable = |name| PathBuf::from(std::env::var_os(name).unwrap_or_default());
    variable("XDG_RUNTIME_DIR").join(variable("WAYLAND_DISPLAY"))
}

pub fn silent() -> Error {
    Error::new(Code::SessionUnusable, format!("the compositor did not answer within {ANSWER_TIMEOUT:?}"))
}

impl Compositor {
    pub fn open(on_lost: fn()) -> Result<Arc<Self>> {
        let unreachable = |cause: &dyn std::fmt::Display| {
            Error::new(
                Code::SessionUnusable,
                format!("cannot open the Wayland display {}: {cause}", socket_path().display()),
            )
            .next(
                "ask the user to set WAYLAND_DISPLAY and XDG_RUNTIME_DIR for the server, or in this desktop's command",
            )
        };
        let socket = UnixStream::connect(socket_path()).map_err(|error| unreachable(&error))?;
        let peer = rustix::net::sockopt::socket_peercred(socket.as_fd()).ok();
        let name = peer.and_then(|peer| process::name_of(peer.pid.as_raw_pid() as u32)).unwrap_or("unknown".into());
        let connection = Connection::from_socket(socket).map_err(|error| unreachable(&error))?;
        let (mut events, mut listener) = (connection.new_event_queue(), Listener::default());
        let (queue, registry) = (events.handle(), connection.display().get_registry(&events.handle(), ()));
        let compositor = Arc::new(Self { name, listener: listener.clone(), queue, connection, registry });
        std::thread::spawn(move || {
            while events.blocking_dispatch(&mut listener).is_ok() {}
            warn!("the connection to the compositor has ended");
            on_lost();
        });
        // Three round trips bring the globals, then what they say of themselves, and then the seat's keyboard.
        (0..3).try_for_each(|_| compositor.sync()).map(|()| compositor)
    }

    pub fn offers(&self, interface: &str) -> bool {
        self.listener.announced.lock().globals.values().any(|(offered, _)| offered == interface)
    }

    /// Binds a global at the version that is offered, or at `most` if that is lower.
    pub fn bind<I: Proxy + 'static>(&self, most: u32) -> Option<I>
    where
        Listener: Dispatch<I, ()>,
    {
        let announced = self.listener.announced.lock();
        let (number, (_, version)) = announced.globals.iter().find(|(_, (name, _))| name == I::interface().name)?;
        Some(self.registry.bind(*number, most.min(*version), &self.queue, ()))
    }

    pub fn flush(&self) -> Result<()> {
        match self.connection.flush() {
            Err(WaylandError::Io(error)) if error.kind() == std::io::ErrorKind::WouldBlock => Err(silent()),
            flushed => flushed.map_err(|error| Error::failed(format!("the compositor failed a request: {error}"))),
        }
    }

    /// Returns once the compositor has carried out everything sent before.
    pub fn sync(&self) -> Result<()> {
        let (done, is_done) = sync_channel(1);
        self.connection.display().sync(&self.queue, done);
        self.flush()?;
        is_done.recv_timeout(ANSWER_TIMEOUT).map_err(|_| silent())
    }

    pub fn layout(&self) -> Result<Layout> {
        let outputs = self.listener.announced.lock().outputs.values().cloned().collect();
        Layout::new(outputs).ok_or_else(|| Error::new(Code::SessionUnusable, "the compositor has no screen"))
    }
}

impl Dispatch<WlRegistry, ()> for Listener {
    fn event(
        own: &mut Self,
        registry: &WlRegistry,
        event: wl_registry::Event,
        _: &(),
        _: &Connection,
        queue: &QueueHandle<Self>,
    ) {
        let Announced { globals, outputs, output_manager, seat, .. } = &mut *own.announced.lock();
        match event {
            wl_registry::Event::Global { name: number, interface, version } => {
                if interface == WlOutput::interface().name {
                    let output: WlOutput = registry.bind(number, version.min(2), queue, number);
                    output_manager.as_ref().map(|manager| manager.get_xdg_output(&output, queue, number));
                    outputs.insert(number, Output::new(output));
                } else if interface == ZxdgOutputManagerV1::interface().name {
                    let manager = output_manager.insert(registry.bind(number, version.min(2), queue, ()));
                    outputs
                        .iter()
                        .for_each(|(number, output)| drop(manager.get_xdg_output(&output.proxy, queue, *number)));
                } else if interface == WlSeat::interface().name && seat.is_none() {
                    *seat = Some(registry.bind(number, version.min(5), queue, ()));
                }
                globals.insert(number, (interface, version));
            }
            wl_registry::Event::GlobalRemove { name: number } => {
                globals.remove(&number);
                outputs.remove(&number);
            }
            _ => {}
        }
    }
}

impl Dispatch<WlOutput, u32> for Listener {
    fn event(
        own: &mut Self,
        _: &WlOutput,
        event: wl_output::Event,
        number: &u32,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let mut announced = own.announced.lock();
        let Some(output) = announced.outputs.get_mut(number) else { return };
        match event {
            wl_output::Event::Geometry { transform: WEnum::Value(transform), .. } => output.turn = transform.into(),
            wl_output::Event::Mode { flags: WEnum::Value(flags), width, height, .. }
                if flags.contains(wl_output::Mode::Current) =>
            {
                output.mode = (width, height)
            }
            _ => {}
        }
    }
}

impl Dispatch<ZxdgOutputV1, u32> for Listener {
    fn event(
        own: &mut Self,
        _: &ZxdgOutputV1,
        event: zxdg_output_v1::Event,
        number: &u32,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let mut announced = own.announced.lock();
        let Some(Output { logical, .. }) = announced.outputs.get_mut(number) else { return };
        match event {
            zxdg_output_v1::Event::LogicalPosition { x, y } => {
                *logical = Rect::at(x, y, logical.width(), logical.height())
            }
            zxdg_output_v1::Event::LogicalSize { width, height } => {
                *logical = Rect::at(logical.left, logical.top, width, height)
            }
            _ => {}
        }
    }
}

impl Dispatch<WlSeat, ()> for Listener {
    fn event(own: &mut Self, seat: &WlSeat, event: wl_seat::Event, _: &(), _: &Connection, queue: &QueueHandle<Self>) {
        if let wl_seat::Event::Capabilities { capabilities: WEnum::Value(has) } = event {
            let keyboard = &mut own.announced.lock().keyboard;
            if has.contains(Capability::Keyboard) {
                keyboard.get_or_insert_with(|| seat.get_keyboard(queue, ()));
            } else {
                keyboard
                    .take()
                    .filter(|gone| gone.version() >= wl_keyboard::REQ_RELEASE_SINCE)
                    .inspect(WlKeyboard::release);
            }
        }
    }
}

impl Dispatch<WlKeyboard, ()> for Listener {
    fn event(own: &mut Self, _: &WlKeyboard, event: wl_keyboard::Event, _: &(), _: &Connection, _: &QueueHandle<Self>) {
        if let wl_keyboard::Event::Keymap { fd, size, .. } = event {
            own.announced.lock().keymap = Some((fd, size));
        }
    }
}

impl Dispatch<WlCallback, SyncSender<()>> for Listener {
    fn event(
        _: &mut Self,
        _: &WlCallback,
        _: <WlCallback as Proxy>::Event,
        done: &SyncSender<()>,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let _ = done.try_send(());
    }
}

delegate_noop!(Listener: ZxdgOutputManagerV1);
