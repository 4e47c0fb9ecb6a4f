//! How Hyper-V's VMs are opened and discovered. They need no entry in the config.

use super::KIND;
use super::client::{Service, list_vms};
use super::settings::HypervSettings;
use crate::driver::{Driver, Host, Settings, Table};
use crate::keeper::ListedVm;
use crate::kinds::local;
use crate::toml_file::Problem;
use crate::vm::Vm;
use crate::{Identity, Machine};
use deskglove_model::{Result, text};
use serde::Serialize;
use std::sync::Arc;

const SHORT_ID_CHARS: usize = 8;

#[derive(Serialize)]
struct DiscoveredFacts<'a> {
    id: &'a str,
}

fn identity(name: &str, name_in_hyperv: &str) -> Identity {
    Identity { shared_as: Some(format!("hyperv {}", name_in_hyperv.to_lowercase())), ..KIND.identity(name) }
}

impl Settings for HypervSettings {
    fn open(&self, name: &str, _: Host) -> Arc<dyn Machine> {
        let transport = Service { vm: self.name.clone() };
        Arc::new(Vm { identity: identity(name, &self.name), agent: self.agent.clone(), transport })
    }
}

pub struct HypervDriver;

impl Driver for HypervDriver {
    fn read_config(&self, table: &Table) -> Result<Arc<dyn Settings>, Problem> {
        Ok(Arc::new(HypervSettings::read(table)?))
    }

    /// A VM whose name is taken, or is shared with another VM, gets the start of its id added to the name.
    fn discover(&self, host: Host) -> Result<Vec<Arc<dyn Machine>>> {
        let vms = list_vms()?;
        let is_configured =
            |vm: &ListedVm| host.configured::<HypervSettings>().any(|(_, own)| vm.answers_to(&own.name));
        let open = |vm: &ListedVm| -> Arc<dyn Machine> {
            let has_twin = vms.iter().any(|other| other.id != vm.id && other.answers_to(&vm.name));
            let is_taken = has_twin || vm.answers_to(local::KIND.name) || host.is_configured(vm.name.trim());
            let suffix = if is_taken { format!(" {}", text::prefix(&vm.id, SHORT_ID_CHARS)) } else { String::new() };
            // A server whose config names this VM must arrive at the same shared id, and that would use the VM's name.
            let identity = identity(&format!("{}{suffix}", vm.name.trim()), if has_twin { &vm.id } else { &vm.name });
            let identity = identity.with_facts(DiscoveredFacts { id: &vm.id });
            Arc::new(Vm { identity, agent: None, transport: Service { vm: vm.id.clone() } })
        };
        Ok(vms.iter().filter(|vm| !is_configured(vm)).map(open).collect())
    }
}
