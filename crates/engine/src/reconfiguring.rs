//! Lets a desktop that starts have the settings which the config has for it now.

use crate::{Desktop, Desktops};
use deskglove_machines::Power;
use deskglove_model::Result;
use std::sync::Arc;

const NEEDS_A_START: &str =
    "the config has other settings for it now, which it gets after it is turned off and started";
const NEEDS_A_NEW_SERVER: &str = "its entry in the config has changed in a way that only a new server can follow";

/// What reading the config again came to.
pub enum Reconfigured {
    Unchanged,
    /// This takes the place of the desktop, with the same owner, journal and secrets.
    Anew(Arc<Desktop>),
    /// The desktop keeps its old settings, for this reason.
    Outdated(String),
}

impl Desktops {
    /// A config that cannot be read is an error only for a desktop that is about to start.
    pub fn reconfigure(&self, desktop: &Desktop, power: Power) -> Result<Reconfigured> {
        let now = match self.catalog.reread() {
            Ok(now) => now,
            Err(error) if power == Power::Off => return Err(error.next("ask the user to mend the config")),
            Err(error) => return Ok(Reconfigured::Outdated(format!("the config cannot be read: {}", error.reason))),
        };
        let (name, mut fixed, mut entries) = (desktop.name(), self.fixed.lock(), self.config_entries.lock());
        let Some(slot) = fixed.iter_mut().find(|own| own.serial == desktop.serial) else {
            return Ok(Reconfigured::Unchanged);
        };
        let known = entries.entry(desktop.serial).or_insert_with(|| self.catalog.entry_of(name));
        if *known == now.entry_of(name) {
            return Ok(Reconfigured::Unchanged);
        }
        Ok(match now.reopen(&*desktop.machine) {
            Some(machine) if power == Power::Off => {
                (*slot, *known) = (Arc::new(desktop.with_machine(machine)), now.entry_of(name));
                Reconfigured::Anew(slot.clone())
            }
            Some(_) if desktop.identity().capabilities.power != Default::default() => {
                Reconfigured::Outdated(NEEDS_A_START.into())
            }
            _ => Reconfigured::Outdated(NEEDS_A_NEW_SERVER.into()),
        })
    }
}
