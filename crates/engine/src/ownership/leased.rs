//! The record of a desktop that servers on several hosts reach. Each server works on a copy. It reconciles the copy with
//! the lease before a change, and every few seconds while one of its tasks owns the desktop.

use super::{IfDamaged, Local, Owner, OwnerRecord, Ownership};
use deskglove_machines::lease::{DURATION, Lease, Reading, place_of};
use deskglove_model::{Error, Result};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::{MutexGuard, Notify};

const RENEWAL: Duration = DURATION.checked_div(4).unwrap();
const WRITE_ATTEMPTS: usize = 8;

impl OwnerRecord {
    fn holder(&self) -> Option<(&str, &str)> {
        self.owner.as_ref().map(|owner| (&*owner.task_id, &*owner.server))
    }

    /// The part of the record that other servers must see at once. The rest waits for a renewal, so that a short call costs no write.
    fn essence(&self) -> impl PartialEq + '_ {
        (self.holder(), self.owner.as_ref().map(|owner| (owner.leaving, owner.in_flight > 0)), self.epoch, self.held)
    }
}

fn keep_renewing(ownership: Weak<Ownership>, is_due: Arc<Notify>) {
    tokio::spawn(async move {
        loop {
            let _ = tokio::time::timeout(RENEWAL, is_due.notified()).await;
            let Some(ownership) = ownership.upgrade() else { return };
            let _ = ownership.refresh().await;
            let mut local = ownership.local.lock();
            if !ownership.is_ours(&local.agreed) {
                return local.is_renewed = false;
            }
        }
    });
}

impl Ownership {
    fn is_ours(&self, record: &OwnerRecord) -> bool {
        record.owner.as_ref().is_some_and(|owner| owner.server == self.registry.server)
    }

    /// If the owner's server shares our state folder, its lock shows at once that it has died. Otherwise its lease must expire.
    fn has_died(&self, owner: &Owner, reading: &Reading) -> bool {
        let is_near = owner.place.is_some() && owner.place == place_of(&self.registry.folder);
        owner.server != self.registry.server
            && (reading.age > DURATION || (is_near && !self.registry.is_alive(&owner.server)))
    }

    /// Takes what others have changed since the last exchange, and keeps what this server has.
    fn merge(&self, Local { record, agreed, .. }: &mut Local, theirs: OwnerRecord) {
        match (&mut record.owner, &theirs.owner) {
            (own, owner) if !self.is_ours(&theirs) => own.clone_from(owner),
            // An earlier worker of this `--dev` server wrote that, and its calls have ended.
            (own, Some(owner)) if theirs.holder() != agreed.holder() => {
                *own = Some(Owner { in_flight: 0, ..owner.clone() })
            }
            (Some(own), Some(owner)) => own.leaving |= owner.leaving,
            _ => {}
        }
        record.let_go();
        record.epoch = theirs.epoch.wrapping_add(record.epoch.wrapping_sub(agreed.epoch));
        record.set_held(theirs.held);
        *agreed = theirs;
    }

    /// Returns false if another server wrote to the lease in between, so that the change must be tried again.
    async fn try_exchange(
        &self,
        lease: &dyn Lease,
        if_damaged: IfDamaged,
        change: &(impl Fn(&mut OwnerRecord) -> Result<()> + Sync),
    ) -> Result<bool> {
        let reading = lease.read().await?;
        let (mut theirs, is_damaged) = match OwnerRecord::parse(reading.terms.as_bytes()) {
            Ok(record) => (record, false),
            Err(_) if if_damaged == IfDamaged::Replace => (OwnerRecord::unlike_any_before(), true),
            Err(error) => return Err(self.damaged("its lease", &error, &lease.how_to_remove())),
        };
        theirs.owner.take_if(|owner| self.has_died(owner, &reading));
        let mut proposal = {
            let mut local = self.local.lock();
            self.merge(&mut local, theirs.clone());
            local.record.clone()
        };
        change(&mut proposal)?;
        let is_ours = self.is_ours(&proposal);
        if is_damaged || proposal.essence() != theirs.essence() || (is_ours && reading.age >= RENEWAL) {
            proposal.owner.iter_mut().filter(|_| is_ours).for_each(|own| own.place = place_of(&self.registry.folder));
            let terms = serde_json::json!(proposal).to_string();
            if !lease.write(&reading, proposal.holder().map(|(_, server)| server), &terms).await? {
                return Ok(false);
            }
            self.local.lock().agreed = proposal;
        }
        let mut local = self.local.lock();
        if is_ours && !std::mem::replace(&mut local.is_renewed, true) {
            keep_renewing(self.this.clone(), self.renewal_is_due.clone());
        }
        change(&mut local.record).map(|()| true)
    }

    /// Makes a change for all hosts, if the desktop has a lease. No other exchange starts while the result is kept.
    pub(super) async fn exchange(
        &self,
        if_damaged: IfDamaged,
        change: impl Fn(&mut OwnerRecord) -> Result<()> + Sync,
    ) -> Result<Option<MutexGuard<'_, ()>>> {
        let Some(lease) = self.machine.lease() else { return Ok(None) };
        self.registry.join()?;
        let turn = self.exchanging.lock().await;
        for _ in 0..WRITE_ATTEMPTS {
            if self.try_exchange(lease, if_damaged, &change).await? {
                return Ok(Some(turn));
            }
        }
        Err(Error::busy("other servers keep changing who owns the desktop"))
    }

    /// Learns what servers on other hosts have changed, and tells them what this one has.
    pub async fn refresh(&self) -> Result<()> {
        self.exchange(IfDamaged::Refuse, |_| Ok(())).await.map(drop)
    }

    /// Has the lease written in the background, after a change by code that cannot wait for that.
    pub(super) fn tell_soon(&self) {
        let local = self.local.lock();
        if local.is_renewed && local.record.essence() != local.agreed.essence() {
            self.renewal_is_due.notify_one();
        }
    }

    /// Writes to the lease what [`Self::release`] did, whichever server the task belongs to.
    pub(crate) async fn tell_of_release(&self, task_id: &str) -> Result<()> {
        let release = |record: &mut OwnerRecord| {
            record.release(|owner| owner.task_id == task_id);
            Ok(())
        };
        self.exchange(IfDamaged::Refuse, release).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Claimant, Registry};
    use super::*;
    use async_trait::async_trait;
    use deskglove_machines::{Identity, Machine, Power, State, Stream};
    use deskglove_model::Code;
    use deskglove_model::health::Check;
    use parking_lot::Mutex;

    #[derive(Default)]
    struct Leased {
        identity: Identity,
        terms: Mutex<String>,
    }

    #[async_trait]
    impl Lease for Leased {
        async fn read(&self) -> Result<Reading> {
            Ok(Reading { terms: self.terms.lock().clone(), ..Reading::default() })
        }

        async fn write(&self, _: &Reading, _: Option<&str>, terms: &str) -> Result<bool> {
            *self.terms.lock() = terms.into();
            Ok(true)
        }

        fn how_to_remove(&self) -> String {
            "to empty it".into()
        }
    }

    #[async_trait]
    impl Machine for Leased {
        fn identity(&self) -> &Identity {
            &self.identity
        }

        async fn state(&self) -> Result<State> {
            Ok(Power::Off.into())
        }

        async fn start(&self) -> Result<()> {
            unreachable!("ownership starts nothing")
        }

        async fn connect(&self) -> Result<Stream> {
            unreachable!("ownership needs no agent")
        }

        async fn diagnose(&self) -> Vec<Check> {
            Vec::new()
        }

        fn lease(&self) -> Option<&dyn Lease> {
            Some(self)
        }
    }

    #[tokio::test]
    async fn only_a_person_replaces_a_damaged_lease() {
        let (folder, machine) = (tempfile::tempdir().unwrap(), Arc::new(Leased::default()));
        let on_server = |name: &str| {
            let registry =
                Registry { folder: folder.path().into(), server: name.into(), sign_of_life: Mutex::default() };
            Ownership::new(machine.clone(), Arc::new(registry))
        };
        let (agents, persons) = (on_server("one.server"), on_server("two.server"));
        for is_held in [true, false] {
            *machine.terms.lock() = "{\"held\": tr".into();
            let refusal = agents.claim(Claimant::Task("task")).await.err().unwrap();
            assert!(refusal.reason.contains("damaged") && refusal.to_string().ends_with("to empty it"));
            assert_eq!(*machine.terms.lock(), "{\"held\": tr");

            persons.set_held(is_held).await.unwrap();
            let refusal = agents.claim(Claimant::Task("task")).await.err();
            assert_eq!(refusal.map(|error| error.code), is_held.then_some(Code::HeldByUser));
            assert_ne!(agents.epoch(), 0);
        }
    }
}
