//! A server's way to the service, over its named pipe.

use super::management::check_enabled;
use crate::keeper::client::Client;
use crate::keeper::{Answer, Envelope, ListedVm, Reply, Request};
use crate::vm::machine::{REPLY_TIMEOUT, Transport};
use crate::{Identity, Power, Stream};
use async_trait::async_trait;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::{Error, Result};
use deskglove_windows_host::pipe::{self, Connection};
use deskglove_windows_host::service::INSTALL_ADVICE;
use deskglove_windows_host::{machine, service};
use std::time::Duration;
use tokio::net::windows::named_pipe::NamedPipeClient;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CLIENT: Client = Client { peer: "the deskglove service", timeout: REPLY_TIMEOUT };
/// The client for requests that the service answers at once.
const QUICK_CLIENT: Client = Client { timeout: Duration::from_secs(10), ..CLIENT };

/// If the pipe cannot be opened because Hyper-V itself is missing, the error says that.
fn open_pipe() -> Result<Connection> {
    pipe::connect(QUICK_CLIENT.timeout).or_else(|error| check_enabled().and(Err(error)))
}

fn ask_blocking(vm: Option<&str>, request: Request) -> Result<Answer> {
    QUICK_CLIENT.exchange_blocking(&open_pipe()?, &Envelope::new(vm, request))?
}

/// The list is empty where the service is not installed.
pub fn list_vms() -> Result<Vec<ListedVm>> {
    if !service::exists() {
        return Ok(Vec::new());
    }
    if let Reply::Vms(vms) = ask_blocking(None, Request::ListVms)?.reply { Ok(vms) } else { Err(Answer::misfit()) }
}

pub fn power_of(vm: &ListedVm) -> Result<Power> {
    Ok(ask_blocking(Some(&vm.id), Request::State)?.into_state()?.power)
}

/// Fails if Hyper-V is not enabled, or if the service cannot use it.
pub fn host_checks() -> Result<Vec<Check>> {
    let Reply::Diagnosis { version, checks } = ask_blocking(None, Request::Diagnose)?.reply else {
        return Err(Answer::misfit());
    };
    let service = match version == VERSION {
        true => Check::ok("service", format!("version {version} answers on its pipe")),
        false => Check::warn("service", format!("has version {version}, and this server {VERSION}"), INSTALL_ADVICE),
    };
    let socket = match machine::is_socket_registered() {
        true => Check::ok("socket", "registered"),
        false => Check::fail("socket", "not registered, so no agent can be reached", INSTALL_ADVICE),
    };
    Ok([vec![service, socket], checks].concat())
}

/// Runs blocking work on another thread, within the span of the present call.
async fn unblock<T: Send + 'static>(work: fn() -> Result<T>) -> Result<T> {
    let span = tracing::Span::current();
    let finished = tokio::task::spawn_blocking(move || span.in_scope(work)).await;
    finished.map_err(|error| Error::failed(format!("the server hit a bug: {error}")))?
}

pub struct Service {
    /// The VM's name in Hyper-V, or its id.
    pub vm: String,
}

impl Service {
    async fn exchange(&self, request: Request, payload: &[u8]) -> Result<(NamedPipeClient, Answer)> {
        let mut pipe = unblock(open_pipe).await?.into_async().doing(format_args!("cannot reach {}", CLIENT.peer))?;
        let answer = CLIENT.exchange(&mut pipe, &Envelope::new(Some(&self.vm), request), payload).await??;
        Ok((pipe, answer))
    }
}

#[async_trait]
impl Transport for Service {
    async fn send(&self, _: &Identity, request: Request, payload: &[u8]) -> Result<Answer> {
        Ok(self.exchange(request, payload).await?.1)
    }

    async fn connect_to_agent(&self, _: &Identity) -> Result<Stream> {
        Ok(Stream::new(tokio::io::split(self.exchange(Request::OpenPort, &[]).await?.0)))
    }

    async fn host_checks(&self) -> Vec<Check> {
        unblock(host_checks).await.unwrap_or_else(|error| vec![Check::from_error("Hyper-V", error)])
    }
}
