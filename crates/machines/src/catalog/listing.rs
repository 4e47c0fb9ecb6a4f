//! The created desktops as machines. None is left out, whatever is wrong with it.

use super::Catalog;
use super::unusable::{Unusable, settings_to_reach};
use crate::created::{Entry, Shelf};
use crate::folder::CREATED_AS;
use crate::sandbox::temporary;
use crate::{Identity, Machine};
use std::sync::Arc;

impl Catalog {
    pub(super) fn shelf(&self) -> Shelf {
        Shelf::in_state(&self.paths.state)
    }

    /// One whose name the config has taken gets a name that no config can have.
    fn listed_name(&self, entry: &Entry) -> String {
        let is_hidden = self.is_name_fixed(&entry.name);
        if is_hidden { format!("{} (created)", entry.name) } else { entry.name.clone() }
    }

    pub(super) fn is_name_fixed(&self, name: &str) -> bool {
        ["local", "sandbox"].iter().any(|own| own.eq_ignore_ascii_case(name)) || self.configured_kind(name).is_some()
    }

    pub(super) fn entry_of(&self, identity: &Identity) -> Option<Entry> {
        let is_meant =
            |entry: &Entry| Some(&entry.id) == identity.shared_as.as_ref() && self.listed_name(entry) == identity.name;
        self.shelf().entries().into_iter().find(is_meant)
    }

    /// Whether the built-in sandbox of a server that still runs may take this name when that server ends.
    pub fn is_reserved(&self, name: &str) -> bool {
        temporary::is_reserved(&self.paths.state, name)
    }

    /// As they are now, since any server may change them. This first finishes what killed processes have left undone.
    pub fn created(&self) -> Vec<Arc<dyn Machine>> {
        temporary::sweep(&self.paths.state);
        self.shelf().sweep();
        self.shelf().entries().into_iter().filter_map(|entry| self.open(entry)).collect()
    }

    fn open(&self, entry: Entry) -> Option<Arc<dyn Machine>> {
        let mut identity =
            Identity { name: self.listed_name(&entry), shared_as: Some(entry.id), ..Identity::default() };
        identity.facts.insert("created".into(), true.into());
        identity.facts.extend((identity.name != entry.name).then(|| (CREATED_AS.into(), entry.name.into())));
        match entry.settings {
            Ok(settings) => self.machine(identity, &settings, entry.folder),
            Err(cause) => {
                let machine = self.machine(identity, &settings_to_reach(&entry.folder), entry.folder.clone())?;
                Some(Arc::new(Unusable::new(machine, &entry.folder, cause)))
            }
        }
    }
}
