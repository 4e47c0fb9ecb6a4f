//! The clipboard and notifications.

use super::data_control;
use crate::Services;
use arboard::{GetExtLinux, LinuxClipboardKind};
use deskglove_model::protocol::system::Notify;
use deskglove_model::{Code, Dispatched, Error, Result};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Runtime;
use wl_clipboard_rs::paste::ClipboardType;

const NOTIFICATIONS: Option<&str> = Some("org.freedesktop.Notifications");
const NOTIFICATIONS_PATH: &str = "/org/freedesktop/Notifications";
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq)]
pub enum Clipboard {
    /// X11's clipboard. Under Xwayland, the compositor shares it with its Wayland apps.
    X11,
    DataControl,
}

pub struct LinuxServices {
    route: Clipboard,
    runtime: Arc<Runtime>,
    /// The clipboard is kept open, because on X11 the program that copied has to serve each paste.
    clipboard: Mutex<Option<arboard::Clipboard>>,
}

impl LinuxServices {
    pub fn new(runtime: Arc<Runtime>, route: Clipboard) -> Self {
        Self { route, runtime, clipboard: Mutex::default() }
    }

    fn text_of(&self, on_x11: LinuxClipboardKind, on_wayland: ClipboardType) -> Result<Option<String>> {
        if self.route == Clipboard::DataControl {
            return data_control::text(on_wayland);
        }
        self.with_clipboard(|clipboard| match clipboard.get().clipboard(on_x11).text() {
            Err(arboard::Error::ContentNotAvailable) => Ok(None),
            text => text.map(Some),
        })
    }

    fn with_clipboard<T>(&self, work: impl FnOnce(&mut arboard::Clipboard) -> Result<T, arboard::Error>) -> Result<T> {
        let failed = |error| Error::failed(format!("the clipboard cannot be used: {error}"));
        match &mut *self.clipboard.lock() {
            Some(clipboard) => work(clipboard),
            closed => work(closed.insert(arboard::Clipboard::new().map_err(failed)?)),
        }
        .map_err(failed)
    }
}

async fn show(notification: &Notify) -> zbus::Result<()> {
    let bus = zbus::Connection::session().await?;
    let reply = bus.call_method(NOTIFICATIONS, NOTIFICATIONS_PATH, NOTIFICATIONS, "GetCapabilities", &()).await?;
    let mut message = notification.message.clone();
    if reply.body().deserialize::<Vec<String>>()?.iter().any(|capability| capability == "body-markup") {
        message = deskglove_model::text::markup_escaped(&message);
    }
    let (actions, hints) = (Vec::<String>::new(), HashMap::<String, zbus::zvariant::Value>::new());
    let body = ("deskglove", 0u32, "", &notification.title, message, actions, hints, -1i32);
    bus.call_method(NOTIFICATIONS, NOTIFICATIONS_PATH, NOTIFICATIONS, "Notify", &body).await.map(drop)
}

impl Services for LinuxServices {
    fn clipboard(&self) -> Result<Option<String>> {
        self.text_of(LinuxClipboardKind::Clipboard, ClipboardType::Regular)
    }

    fn primary_selection(&self) -> Result<Option<String>> {
        self.text_of(LinuxClipboardKind::Primary, ClipboardType::Primary)
    }

    fn set_clipboard(&self, text: &str) -> Result<()> {
        if self.route == Clipboard::DataControl {
            return data_control::set_text(text);
        }
        self.with_clipboard(|clipboard| clipboard.set_text(text))
    }

    fn notify(&self, notification: &Notify) -> Result<()> {
        let shown = self.runtime.block_on(async { tokio::time::timeout(NOTIFY_TIMEOUT, show(notification)).await });
        let silent = |_| Error::failed("the notification service does not answer").or_dispatched(Dispatched::Unknown);
        shown.map_err(silent)?.map_err(|error| {
            Error::new(Code::Unsupported, format!("this desktop shows no notifications: {error}"))
                .next("ask the user to install a notification service, such as dunst")
        })
    }
}
