//! Asks the login manager whether the user's session is locked.

use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::sync::OnceCell;
use zbus::zvariant::OwnedValue;

const TIMEOUT: Duration = Duration::from_millis(500);

pub struct ScreenLock {
    system_bus: OnceCell<Option<zbus::Connection>>,
    runtime: Arc<Runtime>,
}

impl ScreenLock {
    pub fn new(runtime: Arc<Runtime>) -> Self {
        Self { system_bus: OnceCell::new(), runtime }
    }

    /// `false` also where no login manager answers.
    pub fn is_locked(&self) -> bool {
        let ask = async {
            let bus = self.system_bus.get_or_init(|| async { zbus::Connection::system().await.ok() }).await.as_ref()?;
            let (service, session) = ("org.freedesktop.login1", "/org/freedesktop/login1/session/auto");
            let property = ("org.freedesktop.login1.Session", "LockedHint");
            let reply =
                bus.call_method(Some(service), session, Some("org.freedesktop.DBus.Properties"), "Get", &property);
            bool::try_from(reply.await.ok()?.body().deserialize::<OwnedValue>().ok()?).ok()
        };
        self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, ask).await }) == Ok(Some(true))
    }
}
