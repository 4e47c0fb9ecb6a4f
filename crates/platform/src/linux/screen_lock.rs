//! Asks the login manager whether the user's session is locked.

use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::sync::OnceCell;
use tracing::debug;
use zbus::zvariant::OwnedValue;

const TIMEOUT: Duration = Duration::from_millis(500);

pub struct ScreenLock {
    system_bus: OnceCell<Option<zbus::Connection>>,
    runtime: Arc<Runtime>,
}

async fn connect() -> Option<zbus::Connection> {
    let bus = zbus::Connection::system().await;
    bus.inspect_err(|_| debug!("there is no system bus, so no login manager can tell of a locked screen")).ok()
}

impl ScreenLock {
    pub fn new(runtime: Arc<Runtime>) -> Self {
        Self { system_bus: OnceCell::new(), runtime }
    }

    /// Returns `false` also if no login manager answers.
    pub fn is_locked(&self) -> bool {
        let ask = async {
            let bus = self.system_bus.get_or_init(connect).await.as_ref()?;
            let (service, session) = ("org.freedesktop.login1", "/org/freedesktop/login1/session/auto");
            let property = ("org.freedesktop.login1.Session", "LockedHint");
            let reply =
                bus.call_method(Some(service), session, Some("org.freedesktop.DBus.Properties"), "Get", &property);
            bool::try_from(reply.await.ok()?.body().deserialize::<OwnedValue>().ok()?).ok()
        };
        self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, ask).await }) == Ok(Some(true))
    }
}
