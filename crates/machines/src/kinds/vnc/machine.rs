//! A `vnc` desktop as a [`Machine`]. Its calls take turns on one connection, which is closed when it is idle.

use super::address::Address;
use super::login::Login;
use super::session::Session;
use crate::hypervisor::Input;
use crate::{Console, Identity, Machine, Power, State, Stream};
use async_trait::async_trait;
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::{Code, Error, Result};
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::AbortHandle;

const IDLE_TIME: Duration = Duration::from_secs(60);
/// The longest wait for the calls that are ahead.
const TURN_TIMEOUT: Duration = Duration::from_secs(90);

pub struct VncDesktop {
    identity: Identity,
    address: Address,
    session: Arc<Mutex<Session>>,
    idle_time: Duration,
    idle_timer: parking_lot::Mutex<Option<AbortHandle>>,
    /// Why the last screenshot failed, if it did.
    trouble: parking_lot::Mutex<Option<String>>,
}

impl VncDesktop {
    pub fn new(identity: Identity, address: Address) -> Self {
        let session = Arc::new(Mutex::new(Session::new(Login::new(&identity.name, address.clone()))));
        let identity = Identity { shared_as: Some(format!("vnc {}", address.canonical())), ..identity }
            .with_facts(json!({ "address": address.to_string() }));
        let (idle_timer, trouble) = Default::default();
        Self { identity, address, session, idle_time: IDLE_TIME, idle_timer, trouble }
    }

    /// Waits for the session, and starts its idle time anew.
    async fn take_turn(&self) -> Result<MutexGuard<'_, Session>> {
        let turn = tokio::time::timeout(TURN_TIMEOUT, self.session.lock()).await;
        let turn =
            turn.map_err(|_| Error::busy(format!("other calls have used the VNC connection for {TURN_TIMEOUT:?}")))?;
        let (session, idle_time) = (Arc::downgrade(&self.session), self.idle_time);
        let timer = tokio::spawn(async move {
            tokio::time::sleep(idle_time).await;
            if let Some(session) = session.upgrade() {
                session.lock().await.disconnect().await;
            }
        });
        if let Some(previous) = self.idle_timer.lock().replace(timer.abort_handle()) {
            previous.abort();
        }
        Ok(turn)
    }
}

#[async_trait]
impl Machine for VncDesktop {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    /// This does not connect, since a mere list of desktops should neither log in anywhere nor open the keyring.
    async fn state(&self) -> Result<State> {
        Ok(State { cause: self.trouble.lock().clone(), ..Power::Running.into() })
    }

    async fn start(&self) -> Result<()> {
        self.take_turn().await?.login.allow_retry();
        self.screenshot().await.map(drop)
    }

    async fn connect(&self) -> Result<Stream> {
        let reason = "this needs an agent, and a vnc desktop has only a screen, a keyboard and a pointer";
        Err(Error::new(Code::Unsupported, reason)
            .next("observe its screen, and do the work there with the pointer and the keyboard"))
    }

    async fn diagnose(&self) -> Vec<Check> {
        vec![match self.screenshot().await.map(|picture| picture.rect()) {
            Ok(screen) => {
                Check::ok("vnc", format!("{} shows a screen of {}x{}", self.address, screen.width(), screen.height()))
            }
            Err(error) => Check::from_error("vnc", error),
        }]
    }

    fn as_console(&self) -> Option<&dyn Console> {
        Some(self)
    }
}

#[async_trait]
impl Console for VncDesktop {
    async fn screenshot(&self) -> Result<Bitmap> {
        let picture = self.take_turn().await?.screenshot().await;
        *self.trouble.lock() = picture.as_ref().err().map(|error| format!("at the last try, {}", error.reason));
        picture
    }

    async fn send_input(&self, inputs: Vec<Input>) -> Result<()> {
        self.take_turn().await?.send_input(&inputs).await
    }

    fn takes_any_character(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;
    use tokio::time::{Instant, timeout};

    #[tokio::test]
    async fn an_idle_connection_is_closed() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = Address::parse(&listener.local_addr().unwrap().to_string()).unwrap();
        let idle_time = Duration::from_millis(500);
        let desktop = VncDesktop { idle_time, ..VncDesktop::new(Identity::default(), address) };
        let serve_one_pixel = async {
            let (mut client, _) = listener.accept().await.unwrap();
            client.write_all(&[&b"RFB 003.003\n\0\0\0\x01\0\x01\0\x01"[..], &[0; 20]].concat()).await.unwrap();
            // The client sends its version, its flag, its format, its encodings and two requests.
            client.read_exact(&mut [0; 12 + 1 + 20 + 24 + 20]).await.unwrap();
            client.write_all(&[0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 7, 8, 9, 0xff]).await.unwrap();
            client
        };
        let began = Instant::now();
        let (picture, mut client) = tokio::join!(desktop.screenshot(), serve_one_pixel);
        assert_eq!(picture.ok(), Bitmap::new(deskglove_model::Rect::at(0, 0, 1, 1), vec![7, 8, 9, 0]));
        assert_eq!(timeout(20 * idle_time, client.read(&mut [0])).await.unwrap().unwrap(), 0);
        assert!(began.elapsed() >= idle_time);
    }
}
