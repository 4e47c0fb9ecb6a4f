//! A desktop that a VNC server shows. It is only a console, so it needs no agent on the other machine.
//!
//! The client speaks RFB (RFC 6143) itself. It must know where each update ends, since that is the only proof that a
//! picture is whole and that input was read, and it must bound all that a server sends.

mod address;
mod connection;
mod framebuffer;
mod handshake;
mod input;
mod login;
mod machine;
mod session;
mod wire;
mod zrle;

use crate::driver::table::{Key, keys_of};
use crate::driver::{Driver, Host, Kind, Settings, Table};
use crate::toml_file::Problem;
use crate::{AgentSource, Capabilities, Duplication, Machine, PowerControl};
use address::Address;
use machine::VncDesktop;
use serde::Deserialize;
use std::sync::Arc;

pub static KIND: Kind = Kind {
    name: "vnc",
    noun: None,
    keys: keys_of::<Keys>,
    capabilities: Capabilities {
        agent: AgentSource::None,
        duplication: Duplication::Impossible,
        power: PowerControl::None,
        keeps_server_running: false,
    },
    has_built_in: false,
    can_be_created: false,
    driver: Ok(&VncDriver),
};

#[derive(Deserialize)]
struct Keys {
    address: Key<String>,
}

struct VncDriver;

impl Driver for VncDriver {
    fn read_config(&self, table: &Table) -> Result<Arc<dyn Settings>, Problem> {
        let text = table.read::<Keys>()?.address.ok_or_else(|| table.lacks(r#"an address, such as "lab:5900""#))?;
        let address =
            Address::parse(text.get_ref()).map_err(|problem| Problem(text.span(), format!("address {problem}")))?;
        Ok(Arc::new(VncSettings { address }))
    }
}

#[derive(Debug)]
struct VncSettings {
    address: Address,
}

impl Settings for VncSettings {
    fn open(&self, name: &str, _: Host) -> Arc<dyn Machine> {
        Arc::new(VncDesktop::new(KIND.identity(name), self.address.clone()))
    }
}
