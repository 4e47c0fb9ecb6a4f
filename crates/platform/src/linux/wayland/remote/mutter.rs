//! Mutter's own remote-desktop and screen-cast interfaces. The portal is built on them, and they ask no question.

use super::session::{CALL_TIMEOUT, Event, Session, Stream, failed};
use crate::linux::wayland::layout::Layout;
use deskglove_model::Result;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryFutureExt};
use std::collections::HashMap;
use std::os::fd::OwnedFd;
use zbus::zvariant::{OwnedObjectPath, Value};
use zbus::{Connection, Proxy};

const REMOTE_DESKTOP: &str = "org.gnome.Mutter.RemoteDesktop";
const SCREEN_CAST: &str = "org.gnome.Mutter.ScreenCast";
const HIDDEN_CURSOR: u32 = 0;

pub async fn is_offered(bus: &Connection) -> bool {
    let daemon = Some("org.freedesktop.DBus");
    let reply = bus.call_method(daemon, "/org/freedesktop/DBus", daemon, "NameHasOwner", &(REMOTE_DESKTOP,)).await;
    reply.and_then(|reply| reply.body().deserialize()).unwrap_or(false)
}

pub struct Mutter {
    session: Proxy<'static>,
    /// One stream shows all monitors together.
    stream: [Stream; 1],
    stream_path: OwnedObjectPath,
    /// The stream's size, in its own pixels.
    size: (f64, f64),
}

impl Mutter {
    pub async fn start(bus: Connection, layout: &Layout) -> Result<Self> {
        let started = tokio::time::timeout(CALL_TIMEOUT, Self::negotiate(bus, layout)).await;
        started.map_err(|_| failed("Mutter does not answer"))?.map_err(failed)
    }

    async fn negotiate(bus: Connection, layout: &Layout) -> zbus::Result<Self> {
        let proxy = async |service: &'static str, path: String, part: &str| {
            Proxy::new_owned(bus.clone(), service, path, format!("{service}{part}")).await
        };
        let service = async |name: &'static str| proxy(name, format!("/{}", name.replace('.', "/")), "").await;
        let path: OwnedObjectPath = service(REMOTE_DESKTOP).await?.call("CreateSession", &()).await?;
        let session = proxy(REMOTE_DESKTOP, path.to_string(), ".Session").await?;

        let id: String = session.get_property("SessionId").await?;
        let options = HashMap::from([("remote-desktop-session-id", Value::from(id))]);
        let path: OwnedObjectPath = service(SCREEN_CAST).await?.call("CreateSession", &(options,)).await?;
        let (cast, all) = (proxy(SCREEN_CAST, path.to_string(), ".Session").await?, layout.logical);
        let options = HashMap::from([("cursor-mode", Value::from(HIDDEN_CURSOR))]);
        let stream_path: OwnedObjectPath =
            cast.call("RecordArea", &(all.left, all.top, all.width(), all.height(), options)).await?;

        let mut added =
            proxy(SCREEN_CAST, stream_path.to_string(), ".Stream").await?.receive_signal("PipeWireStreamAdded").await?;
        session.call::<_, _, ()>("Start", &()).await?;
        let node = added.next().await.ok_or(zbus::Error::InvalidReply)?.body().deserialize()?;
        let size = (layout.bounds().width().into(), layout.bounds().height().into());
        Ok(Self { session, stream: [Stream { node, logical: all }], stream_path, size })
    }
}

impl Session for Mutter {
    fn streams(&self) -> &[Stream] {
        &self.stream
    }

    fn open_pipewire(&self) -> BoxFuture<'_, Result<Option<OwnedFd>>> {
        async { Ok(None) }.boxed()
    }

    fn send(&self, event: Event) -> BoxFuture<'_, Result<()>> {
        let Self { session, stream_path, size: (width, height), .. } = self;
        let sent = async move {
            match event {
                Event::Move { x, y, .. } => {
                    session.call("NotifyPointerMotionAbsolute", &(stream_path.as_str(), x * width, y * height)).await
                }
                Event::Button { code, down } => session.call("NotifyPointerButton", &(code, down)).await,
                Event::Wheel { is_horizontal, steps } => {
                    session.call("NotifyPointerAxisDiscrete", &(u32::from(is_horizontal), steps)).await
                }
                Event::Key { keysym, down } => session.call("NotifyKeyboardKeysym", &(keysym, down)).await,
            }
        };
        sent.map_err(failed).boxed()
    }

    fn starts_again_unasked(&self) -> bool {
        true
    }

    fn ended(&self) -> BoxFuture<'_, ()> {
        async { self.session.receive_signal("Closed").await.ok()?.next().await }.map(drop).boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.session.call_method("Stop", &()).map(drop).boxed()
    }
}
