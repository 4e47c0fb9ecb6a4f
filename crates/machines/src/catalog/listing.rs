//! The created desktops as machines. None is left out, whatever is wrong with it.

use super::Catalog;
use super::unusable::Unusable;
use crate::created::{DEFINITION_FILE, Definition, Store, folder_name, salvage_id};
use crate::{Identity, Machine, kinds};
use deskglove_model::{Error, Result};
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracing::debug;

pub(super) struct Created {
    pub machine: Arc<dyn Machine>,
    pub folder: PathBuf,
    /// Why the desktop's definition cannot be used.
    pub fault: Option<Error>,
}

#[derive(Serialize)]
struct Facts<'a> {
    created: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_as: Option<&'a str>,
}

impl Catalog {
    pub(super) fn store(&self) -> Store {
        Store::in_state(&self.paths.state)
    }

    /// Whether the name belongs to a built-in or a configured desktop.
    pub(super) fn is_name_fixed(&self, name: &str) -> bool {
        let is_built_in = kinds::ALL.iter().any(|kind| kind.has_built_in && kind.name.eq_ignore_ascii_case(name));
        is_built_in || self.host().is_configured(name)
    }

    /// If the config has taken the desktop's name, the desktop is listed under one that no config can have.
    fn identity_of_created(&self, of_kind: Identity, id: String) -> Identity {
        let own = of_kind.name.clone();
        let created_as = self.is_name_fixed(&own).then(|| own.clone());
        let name = if created_as.is_some() { format!("{own} (created)") } else { own };
        let identity = of_kind.with_facts(Facts { created: true, created_as: created_as.as_deref() });
        Identity { name, shared_as: Some(id), is_created: true, created_as, ..identity }
    }

    fn open_as_defined(&self, folder: &Path) -> Result<Arc<dyn Machine>> {
        let Definition { name, id, settings } = Definition::read(folder)?;
        let opened = kinds::named(&settings.kind).and_then(|kind| {
            let identity = self.identity_of_created(kind.identity(&name), id);
            kind.driver.ok()?.open_created(self.host(), identity, folder, &settings)
        });
        let path = folder.join(DEFINITION_FILE);
        opened
            .ok_or_else(|| Error::failed(format!("{path:?} describes neither a sandbox nor a qemu VM")))?
            .map_err(|error| Error::failed(format!("{path:?} is damaged: {error}")))
    }

    fn open_as_unusable(&self, folder: &Path, fault: Error) -> Arc<dyn Machine> {
        let (name, id) = (folder_name(folder), salvage_id(folder));
        let salvaged = kinds::available().find_map(|(kind, driver)| {
            driver.salvage(self.host(), self.identity_of_created(kind.identity(&name), id.clone()), folder)
        });
        let kind = salvaged.as_ref().map_or("unknown", |machine| machine.identity().kind);
        let capabilities = salvaged.as_ref().map(|machine| machine.identity().capabilities).unwrap_or_default();
        debug!(kind, "the definition of a created desktop cannot be used");
        let identity = self.identity_of_created(Identity { name, kind, capabilities, ..Identity::default() }, id);
        Arc::new(Unusable::new(identity, salvaged, fault))
    }

    /// Returns `None` if the folder has gone meanwhile.
    fn open_created(&self, folder: PathBuf) -> Option<Created> {
        let mut fault = match self.open_as_defined(&folder) {
            Ok(machine) => return Some(Created { machine, folder, fault: None }),
            Err(_) if folder.symlink_metadata().is_err() => return None,
            Err(fault) => fault,
        };
        let advice = format!(
            "ask the user to mend {DEFINITION_FILE}, or to save what they need from {folder:?} and remove that folder"
        );
        fault.next.get_or_insert(advice.into());
        Some(Created { machine: self.open_as_unusable(&folder, fault.clone()), folder, fault: Some(fault) })
    }

    pub(super) fn find_created(&self, wanted: &Identity) -> Option<Created> {
        let is_wanted = |own: &Identity| own.shared_as == wanted.shared_as && own.name == wanted.name;
        let store = self.store();
        let mut all = store.desktops().filter_map(|folder| self.open_created(folder));
        all.find(|created| is_wanted(created.machine.identity()))
    }

    /// Reads the created desktops anew, since any server may change them. This first finishes what killed processes
    /// have left undone.
    pub fn created(&self) -> Vec<Arc<dyn Machine>> {
        kinds::available().for_each(|(_, driver)| driver.sweep(self.host()));
        let store = self.store();
        store.sweep();
        let mut machines: Vec<_> =
            store.desktops().filter_map(|folder| Some(self.open_created(folder)?.machine)).collect();
        machines.sort_by_cached_key(|machine| {
            let Identity { name, created_as, .. } = machine.identity();
            created_as.as_ref().unwrap_or(name).clone()
        });
        machines
    }
}
