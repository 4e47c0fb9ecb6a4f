//! How libvirt's domains are opened. The user makes them, so none is created here.

use super::KIND;
use super::hypervisor::{Libvirt, requirements};
use super::settings::LibvirtSettings;
use crate::driver::{Driver, Host, Settings, Table, TaggedSettings};
use crate::hypervisor::Hypervisor;
use crate::toml_file::Problem;
use crate::vm::Vm;
use crate::vm::on_demand::OnDemand;
use crate::{Identity, Machine};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use std::path::Path;
use std::sync::Arc;

impl Settings for LibvirtSettings {
    /// The folder follows from the domain and not from `name`, so configs that name one domain share its keeper.
    fn open(&self, name: &str, host: Host) -> Arc<dyn Machine> {
        let key = &deskglove_files::hash_of(format!("{:?} {}", self.uri, self.domain))[..16];
        let folder = host.paths.state.join("libvirt").join(key);
        Arc::new(Vm {
            identity: Identity { shared_as: Some(format!("libvirt {key}")), ..KIND.identity(name) },
            agent: self.agent.clone(),
            transport: OnDemand { kind: &KIND, settings: self.clone(), folder, requirements: |_| requirements() },
        })
    }
}

pub struct LibvirtDriver;

impl Driver for LibvirtDriver {
    fn read_config(&self, table: &Table) -> Result<Arc<dyn Settings>, Problem> {
        Ok(Arc::new(LibvirtSettings::read(table)?))
    }

    fn open_hypervisor(&self, settings: &TaggedSettings, folder: &Path) -> Result<Box<dyn Hypervisor>> {
        Ok(Box::new(Libvirt::new(&settings.read().doing("cannot read the VM's settings")?, folder)?))
    }
}
