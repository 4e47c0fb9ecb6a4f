//! Logs in with the password from the keyring, and does not repeat a login that cannot work.
//!
//! TigerVNC blocks a host after five connections that did not log in, and so would lock the user's own viewer out.

use super::address::Address;
use super::connection::Connection;
use super::handshake::Handshake;
use super::wire::Wire;
use crate::password;
use deskglove_model::{Code, Error, Result};
use std::time::{Duration, Instant};

/// Even a caller who asks for it gets no second try of a refused login before this time has passed.
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

struct Refusal {
    error: Error,
    /// What the keyring held at that time.
    password: Option<String>,
    at: Instant,
}

pub struct Login {
    /// The desktop's name, under which the keyring has its password.
    name: String,
    address: Address,
    refusal: Option<Refusal>,
}

impl Login {
    pub fn new(name: &str, address: Address) -> Self {
        Self { name: name.into(), address, refusal: None }
    }

    /// Lets a refused login be tried again, for a server whose settings may have changed.
    pub fn allow_retry(&mut self) {
        self.refusal.take_if(|refusal| refusal.at.elapsed() >= RETRY_INTERVAL);
    }

    async fn stored_password(&self) -> Result<Option<String>> {
        let name = self.name.clone();
        let stored = tokio::task::spawn_blocking(move || password::get(&name)).await;
        stored.unwrap_or_else(|_| Err(Error::failed("the keyring could not be asked")))
    }

    fn note_refusal(&mut self, error: Error, password: Option<String>) -> Error {
        tracing::debug!(vm = self.name, code = ?error.code, "the VNC login was refused");
        self.refusal = Some(Refusal { error: error.clone(), password, at: Instant::now() });
        error
    }

    fn ask_for_password(&self, error: Error) -> Error {
        error.next(format!("ask the user to run `deskglove password set {}` with the VNC server's password", self.name))
    }

    pub async fn connect(&mut self) -> Result<Connection> {
        if let Some(Refusal { error, password, .. }) = &self.refusal
            && (error.code == Code::Unsupported || self.stored_password().await.ok().flatten() == *password)
        {
            let reason = format!(
                "{}; this was not tried again, which starting the desktop does at most every {RETRY_INTERVAL:?}",
                error.reason
            );
            return Err(Error { reason, ..error.clone() });
        }
        self.refusal = None;
        let mut handshake = match Handshake::begin(Wire::connect(&self.address).await?).await {
            Err(error) if error.code == Code::Unsupported => return Err(self.note_refusal(error, None)),
            handshake => handshake?,
        };
        if handshake.needs_password {
            let password = self.required_password().await.map_err(|error| self.note_refusal(error, None))?;
            match handshake.authenticate(&password).await {
                Err(error) if error.code == Code::NotAllowed => {
                    return Err(self.note_refusal(self.ask_for_password(error), Some(password)));
                }
                outcome => outcome?,
            }
        }
        let (wire, size) = handshake.finish().await?;
        tracing::debug!(vm = self.name, "connected to the VNC server");
        Connection::open(wire, size).await
    }

    async fn required_password(&self) -> Result<String> {
        let lacking = |why: &str| Error::new(Code::NotAllowed, format!("the VNC server wants a password, and {why}"));
        let stored = self.stored_password().await.map_err(|error| Error { next: error.next, ..lacking(&error.reason) });
        stored?.ok_or_else(|| self.ask_for_password(lacking("none is stored")))
    }
}
