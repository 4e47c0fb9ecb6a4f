//! The RemoteDesktop and ScreenCast portals. The user is asked once, and the token that stands for the answer is kept.

use super::session::{Event, Session, Stream, failed};
use crate::linux::wayland::layout::Layout;
use ashpd::desktop::remote_desktop::{Axis, DeviceType, KeyState, RemoteDesktop, SelectDevicesOptions};
use ashpd::desktop::screencast::{Screencast, SelectSourcesOptions, SourceType};
use ashpd::desktop::{PersistMode, ResponseError};
use ashpd::enumflags2::BitFlags;
use deskglove_model::{Code, Dispatched, Error, Rect, Result};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryFutureExt};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use tracing::{debug, warn};
use zbus::Connection;

/// The first version of the portal that has restore tokens.
const REMEMBERING_VERSION: u32 = 2;
const MAX_TOKEN_BYTES: u64 = 1024;

pub struct Portal {
    desktop: RemoteDesktop,
    cast: Screencast,
    session: ashpd::desktop::Session<RemoteDesktop>,
    streams: Vec<Stream>,
    has_input: bool,
    is_remembered: bool,
}

fn read_token(file: Option<&Path>) -> Option<String> {
    std::io::read_to_string(std::fs::File::open(file?).ok()?.take(MAX_TOKEN_BYTES))
        .ok()
        .filter(|token| !token.is_empty())
}

/// Stores the token in a file that only this user can read.
fn write_token(file: &Path, token: &str) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(token.as_bytes())?;
    staged.persist(file).map(drop).map_err(Into::into)
}

fn not_shared(what: &str) -> Error {
    Error::new(Code::NotAllowed, format!("the user did not share {what}"))
        .next("ask the user to restart the server, and to allow the screen and input in the desktop's dialog")
}

async fn connect(bus: Connection) -> Result<(RemoteDesktop, Screencast)> {
    let connect = async {
        let (desktop, cast) =
            (RemoteDesktop::with_connection(bus.clone()).await?, Screencast::with_connection(bus).await?);
        desktop.available_device_types().await.map(|_| (desktop, cast))
    };
    connect.await.map_err(|error: ashpd::Error| {
        Error::new(
            Code::Unsupported,
            format!("this compositor offers neither its own capture and input nor a remote-desktop portal ({error})"),
        )
        .next("ask the user to install xdg-desktop-portal with their desktop's backend, such as xdg-desktop-portal-kde")
    })
}

pub async fn describe(bus: Connection, token_file: Option<&Path>) -> Result<&'static str> {
    Ok(match (connect(bus).await?.0.version() >= REMEMBERING_VERSION, read_token(token_file)) {
        (true, Some(_)) => "the remote-desktop portal, with the user's consent from before",
        (true, None) => "the remote-desktop portal, which will ask the user once",
        (false, _) => {
            "the remote-desktop portal, which before xdg-desktop-portal 1.18 asks the user at each start of the server"
        }
    })
}

impl Portal {
    pub async fn start(bus: Connection, layout: &Layout, token_file: Option<&Path>) -> Result<Self> {
        let (desktop, cast) = connect(bus).await?;
        let negotiate = async {
            let session = desktop.create_session(Default::default()).await?;
            let mut devices = SelectDevicesOptions::default().set_devices(DeviceType::Keyboard | DeviceType::Pointer);
            if desktop.version() >= REMEMBERING_VERSION {
                devices = devices
                    .set_persist_mode(PersistMode::ExplicitlyRevoked)
                    .set_restore_token(read_token(token_file).as_deref());
            }
            desktop.select_devices(&session, devices).await?.response()?;
            let sources =
                SelectSourcesOptions::default().set_sources(BitFlags::from(SourceType::Monitor)).set_multiple(true);
            cast.select_sources(&session, sources).await?.response()?;
            let granted = desktop.start(&session, None, Default::default()).await?.response()?;
            Ok((session, granted))
        };
        let (session, granted) = negotiate.await.map_err(|error| match error {
            ashpd::Error::Response(ResponseError::Cancelled) => not_shared("the screen"),
            other => failed(other),
        })?;
        // A token is good for one start, and each start gives the next.
        let is_remembered =
            token_file.zip(granted.restore_token()).is_some_and(|(file, token)| write_token(file, token).inspect_err(|error| warn!(kind = ?error.kind(), "cannot store the portal's token, so the user will be asked again")).is_ok());
        let mut streams = Vec::new();
        for stream in granted.streams() {
            let logical = match (stream.position(), stream.size(), granted.streams().len()) {
                (Some((x, y)), Some((width, height)), _) => Rect::at(x, y, width, height),
                // A single stream without a position shows all monitors together, or the only one.
                (None, size, 1)
                    if layout.outputs.len() == 1 || size == Some((layout.logical.width(), layout.logical.height())) =>
                {
                    layout.logical
                }
                _ => return Err(Error::new(Code::Unsupported, "the portal does not tell which monitor it shares")),
            };
            streams.push(Stream { node: stream.pipe_wire_node_id(), logical });
        }
        if streams.is_empty() {
            return Err(not_shared("a monitor"));
        }
        let has_input = granted.devices().contains(DeviceType::Keyboard | DeviceType::Pointer);
        debug!(streams = streams.len(), has_input, is_remembered, "the portal has granted a session");
        Ok(Self { desktop, cast, session, streams, has_input, is_remembered })
    }
}

impl Session for Portal {
    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn open_pipewire(&self) -> BoxFuture<'_, Result<Option<OwnedFd>>> {
        self.cast.open_pipe_wire_remote(&self.session, Default::default()).map_ok(Some).map_err(failed).boxed()
    }

    fn send(&self, event: Event) -> BoxFuture<'_, Result<()>> {
        let Self { desktop, session, streams, .. } = self;
        let state = |down| if down { KeyState::Pressed } else { KeyState::Released };
        let sent = async move {
            match event {
                _ if !self.has_input => {
                    return Err(not_shared("the pointer and keyboard").or_dispatched(Dispatched::No));
                }
                Event::Move { stream, x, y } => {
                    let Stream { node, logical } = streams[stream];
                    let (x, y) = (x * f64::from(logical.width()), y * f64::from(logical.height()));
                    desktop.notify_pointer_motion_absolute(session, node, x, y, Default::default()).await
                }
                Event::Button { code, down } => {
                    desktop.notify_pointer_button(session, code, state(down), Default::default()).await
                }
                Event::Wheel { is_horizontal, steps } => {
                    let axis = if is_horizontal { Axis::Horizontal } else { Axis::Vertical };
                    desktop.notify_pointer_axis_discrete(session, axis, steps, Default::default()).await
                }
                Event::Key { keysym, down } => {
                    desktop.notify_keyboard_keysym(session, keysym as i32, state(down), Default::default()).await
                }
            }
            .map_err(failed)
        };
        sent.boxed()
    }

    fn starts_again_unasked(&self) -> bool {
        self.is_remembered
    }

    fn ended(&self) -> BoxFuture<'_, ()> {
        async { self.session.receive_closed().await.ok()?.next().await }.map(drop).boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.session.close().map(drop).boxed()
    }
}
