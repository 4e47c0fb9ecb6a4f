//! What lasts from one connection to the next. It connects when it must, and never sends input twice.
//!
//! A connection is taken out while it is used, and put back only after a whole exchange. So neither an error nor a
//! cancelled call leaves one behind that is in the middle of a message.

use super::connection::Connection;
use super::input::{Batch, Devices};
use super::login::Login;
use crate::hypervisor::Input;
use deskglove_model::error::Cause;
use deskglove_model::image::Bitmap;
use deskglove_model::{Advice, Dispatched, Error, Result};

pub struct Session {
    pub login: Login,
    connection: Option<Connection>,
    devices: Devices,
}

/// Whether a new connection may do better. A server that broke the protocol would only do so again.
fn is_lost_link(error: &Error) -> bool {
    tracing::debug!(cause = ?error.cause, "the VNC connection has failed");
    error.cause != Some(Cause::BadMessage)
}

impl Session {
    pub fn new(login: Login) -> Self {
        Self { login, connection: None, devices: Devices::default() }
    }

    async fn release_all(&mut self, connection: &mut Connection) -> Result<()> {
        let releases = self.devices.releases();
        if !releases.is_empty() {
            connection.write(&releases).await?;
            connection.round_trip().await?;
        }
        self.devices.note_released();
        Ok(())
    }

    /// Connects, and lets go of what the last connection may have left down.
    async fn reconnect(&mut self) -> Result<Connection> {
        let mut connection = self.login.connect().await?;
        self.release_all(&mut connection).await?;
        Ok(connection)
    }

    /// Closes the connection, and frees its framebuffer.
    pub async fn disconnect(&mut self) {
        if let Some(mut connection) = self.connection.take() {
            // If this fails, the next connection sends the releases.
            let _ = self.release_all(&mut connection).await;
        }
    }

    pub async fn screenshot(&mut self) -> Result<Bitmap> {
        if let Some(mut connection) = self.connection.take() {
            match connection.picture().await {
                Err(error) if is_lost_link(&error) => {}
                picture => return picture.inspect(|_| self.connection = Some(connection)),
            }
        }
        let mut connection = self.reconnect().await?;
        connection.picture().await.inspect(|_| self.connection = Some(connection))
    }

    /// Returns a connection on which the server has just answered, since a write to a dead one would succeed too.
    async fn live_connection(&mut self) -> Result<Connection> {
        if let Some(mut connection) = self.connection.take() {
            match connection.round_trip().await {
                Err(error) if is_lost_link(&error) => {}
                answer => return answer.map(|()| connection),
            }
        }
        let mut connection = self.reconnect().await?;
        connection.round_trip().await.map(|()| connection)
    }

    /// Succeeds only once the server has read all of the input.
    pub async fn send_input(&mut self, inputs: &[Input]) -> Result<()> {
        let mut connection = self.live_connection().await.map_err(|error| error.or_dispatched(Dispatched::No))?;
        let batch = match Batch::new(inputs, &self.devices, connection.screen()) {
            Ok(batch) => batch,
            Err(error) => {
                self.connection = Some(connection);
                return Err(error.or_dispatched(Dispatched::No));
            }
        };
        self.devices = batch.if_cut;
        let sending = async {
            for step in &batch.steps {
                connection.write(&step.events).await?;
                tokio::time::sleep(step.pause).await;
            }
            connection.round_trip().await
        };
        sending.await.map_err(|error| {
            let reason = format!("{}, so it is not known how much of the input arrived", error.reason);
            Error { reason, ..error }.next(Advice::ObserveBeforeRepeating).or_dispatched(Dispatched::Unknown)
        })?;
        (self.connection, self.devices) = (Some(connection), batch.after);
        Ok(())
    }
}
