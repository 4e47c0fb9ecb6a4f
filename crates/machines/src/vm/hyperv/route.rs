//! A server's way to the service.

use super::Listed;
use super::management::check_enabled;
use crate::config::Kind;
use crate::vm::attendant::Order;
use crate::vm::{Vm, letters};
use crate::{Power, State, Stream};
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::protocol::frame;
use deskglove_model::{Error, Result};
use deskglove_windows_host::pipe::{self, Connection};
use deskglove_windows_host::service;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::time::Duration;
use tokio::net::windows::named_pipe::NamedPipeClient;

const SERVICE: &str = "the deskglove service";
const QUICK_TIMEOUT: Duration = Duration::from_secs(10);

/// All that the service does. A VM is named by its name or id.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    ListVms,
    Diagnose,
    /// After the reply, the connection carries the agent's frames.
    ConnectToAgent {
        vm: String,
    },
    Order {
        vm: String,
        order: Order,
    },
}

/// Where Hyper-V itself is missing, that is the cause to name.
fn open() -> Result<Connection> {
    pipe::connect(QUICK_TIMEOUT).or_else(|error| check_enabled().and(Err(error)))
}

/// Blocks, for a request that is answered at once.
pub(super) fn ask<T: DeserializeOwned>(request: &Request) -> Result<T> {
    let connection = open()?;
    (&connection).write_all(&frame::encode(0, request, &[])?).doing(format_args!("cannot write to {SERVICE}"))?;
    Ok(letters::open_reply(letters::read(&connection), SERVICE)?.0)
}

/// None where the service is not installed.
pub fn list_vms() -> Result<Vec<Listed>> {
    if service::exists() { ask(&Request::ListVms) } else { Ok(Vec::new()) }
}

pub fn power_of(vm: &Listed) -> Result<Power> {
    ask(&Request::Order { vm: vm.id.clone(), order: Order::Report }).map(|state: State| state.power)
}

async fn aside<T: Send + 'static>(work: fn() -> Result<T>) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::failed(format!("the server hit a bug: {error}")))?
}

async fn post<T: DeserializeOwned>(request: Request, payload: &[u8]) -> Result<(NamedPipeClient, (T, Vec<u8>))> {
    let letter = frame::encode(0, &request, payload)?;
    let mut pipe = aside(open).await?.into_async().doing(format_args!("cannot reach {SERVICE}"))?;
    letters::open_reply(letters::exchange(&mut pipe, &letter).await, SERVICE).map(|reply| (pipe, reply))
}

fn name_of(vm: &Vm) -> String {
    if let Kind::Hyperv(own) = &vm.settings { &own.name } else { &vm.identity.name }.clone()
}

pub async fn send<T: DeserializeOwned>(vm: &Vm, order: Order, payload: &[u8]) -> Result<(T, Vec<u8>)> {
    Ok(post(Request::Order { vm: name_of(vm), order }, payload).await?.1)
}

pub async fn connect(vm: &Vm) -> Result<Stream> {
    let (reader, writer) = tokio::io::split(post::<()>(Request::ConnectToAgent { vm: name_of(vm) }, &[]).await?.0);
    Ok(Stream { reader: Box::new(reader), writer: Box::new(writer), carrier: None })
}

pub async fn host_checks(_: &Vm) -> Vec<Check> {
    aside(super::host_checks).await.unwrap_or_else(|error| vec![Check::from_error("Hyper-V", error)])
}
