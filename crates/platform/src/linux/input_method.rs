//! Finds out whether an input method composes text from keys, as one for Korean, Japanese or Chinese does.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::sync::OnceCell;
use zbus::Connection;
use zbus::proxy::{CacheProperties, MethodFlags};
use zbus::zvariant::{OwnedValue, Value};

const TIMEOUT: Duration = Duration::from_millis(500);
const MAX_ADDRESS_FILES: usize = 64;
const MAX_NAME_CHARS: usize = 60;

/// What an input method's service says of its current engine.
struct Engine {
    description: String,
    /// The engine stands for a plain keyboard layout, and passes keys on.
    is_layout: bool,
}

impl Engine {
    fn new(service: &str, name: &str, layout_prefix: &str) -> Self {
        let description = format!("{service} with the engine {}", deskglove_model::text::prefix(name, MAX_NAME_CHARS));
        Self { description, is_layout: name.is_empty() || name.starts_with(layout_prefix) }
    }
}

pub struct InputMethods {
    session_bus: OnceCell<Option<Connection>>,
    runtime: Arc<Runtime>,
}

impl InputMethods {
    pub fn new(runtime: Arc<Runtime>) -> Self {
        Self { session_bus: OnceCell::new(), runtime }
    }

    /// Describes the input method that composes, if one does. `unasked` names one that is known to run. It is taken to
    /// compose unless a service tells otherwise.
    pub fn composing(&self, unasked: impl FnOnce() -> Option<String>) -> Option<String> {
        let (ibus, fcitx) = self.runtime.block_on(async {
            let (ibus, fcitx) = (ibus_engine(), self.fcitx_engine());
            futures_util::future::join(tokio::time::timeout(TIMEOUT, ibus), tokio::time::timeout(TIMEOUT, fcitx)).await
        });
        let engines: Vec<_> = [ibus, fcitx].into_iter().flatten().flatten().collect();
        if engines.is_empty() {
            return unasked();
        }
        engines.into_iter().find(|engine| !engine.is_layout).map(|engine| engine.description)
    }

    async fn fcitx_engine(&self) -> Option<Engine> {
        let bus = self.session_bus.get_or_init(async || Connection::session().await.ok()).await.as_ref()?;
        let builder = zbus::proxy::Builder::<zbus::Proxy>::new(bus).cache_properties(CacheProperties::No);
        let builder = builder.destination("org.fcitx.Fcitx5").ok()?.path("/controller").ok()?;
        let controller = builder.interface("org.fcitx.Fcitx.Controller1").ok()?.build().await.ok()?;
        // Without this flag, the question would start an Fcitx that is merely installed.
        let reply = controller.call_with_flags("CurrentInputMethod", MethodFlags::NoAutoStart.into(), &());
        let name: String = reply.await.ok()??;
        Some(Engine::new("Fcitx", &name, "keyboard-"))
    }
}

async fn ibus_engine() -> Option<Engine> {
    for address in ibus_addresses() {
        let Ok(builder) = zbus::connection::Builder::address(address.as_str()) else { continue };
        let Ok(bus) = builder.build().await else { continue };
        let (service, properties) = ("org.freedesktop.IBus", Some("org.freedesktop.DBus.Properties"));
        let property = (service, "GlobalEngine");
        let reply = bus.call_method(Some(service), "/org/freedesktop/IBus", properties, "Get", &property).await.ok()?;
        return Some(Engine::new("IBus", engine_name(&*reply.body().deserialize::<OwnedValue>().ok()?)?, "xkb:"));
    }
    None
}

/// IBus sends an object as a structure of its type, its attachments and then its fields.
fn engine_name<'a>(description: &'a Value) -> Option<&'a str> {
    match description {
        Value::Value(inner) => engine_name(inner),
        Value::Structure(object) => object.fields().get(2)?.downcast_ref().ok(),
        _ => None,
    }
}

/// IBus has a bus of its own. Its address is in a file that is named after the machine and the display.
fn ibus_addresses() -> Vec<String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let from_files = || {
        let config = variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")? + "/.config"))?;
        let ending = format!("-unix-{}", variable("DISPLAY")?.rsplit(':').next()?.split('.').next()?);
        let files = std::fs::read_dir(PathBuf::from(config).join("ibus/bus")).ok()?.flatten();
        let ours = files.filter(|file| file.file_name().to_string_lossy().ends_with(&ending)).take(MAX_ADDRESS_FILES);
        let address_in = |text: String| Some(text.lines().find_map(|line| line.strip_prefix("IBUS_ADDRESS="))?.into());
        Some(ours.filter_map(|file| address_in(std::fs::read_to_string(file.path()).ok()?)).collect())
    };
    let mut addresses: Vec<String> =
        variable("IBUS_ADDRESS").map(|set| vec![set]).or_else(from_files).unwrap_or_default();
    addresses.retain(|address| address.starts_with("unix:"));
    addresses
}
