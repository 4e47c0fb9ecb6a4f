//! Creating and deleting desktops: the checks that hold for every kind, and the choice of the kind.

use super::listing::Created;
use super::{Catalog, CreateRequest};
use crate::driver::Claim;
use crate::folder::Folder;
use crate::settings::check_name;
use crate::{Machine, kinds};
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Result};
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const KEEPER_EXIT_TIMEOUT: Duration = Duration::from_secs(30);

impl Catalog {
    async fn is_taken(&self, name: &str) -> bool {
        self.is_name_fixed(name)
            || self.store().has(name)
            || self.is_reserved(name)
            || !self.list_remote(Some(name)).await.machines.is_empty()
    }

    pub async fn create(&self, mut request: CreateRequest<'_>) -> Result<()> {
        request.image = request.image.filter(|image| !image.is_empty());
        check_name(request.name)
            .map_err(|problem| Error::invalid("vm", format_args!("must be a name that {problem}")))?;
        if self.is_taken(request.name).await {
            return Err(request.name_is_taken());
        }
        if request.from.is_some() && request.image.is_some() {
            return Err(Error::invalid("image", "does not go with from"));
        }
        if let Some(fault) = request.from.and_then(|source| self.find_created(source.identity())?.fault) {
            return Err(fault);
        }
        let claims = kinds::available().map(|(kind, driver)| (driver.claim(self.host(), &request), kind, driver));
        let strongest = claims.filter(|(claim, ..)| *claim != Claim::No).max_by_key(|(claim, ..)| *claim);
        let Some((claim, kind, driver)) = strongest else {
            return Err(match request.from {
                Some(source) => source.identity().cannot("be copied", "a sandbox or a qemu VM"),
                None => Error::invalid("kind", "cannot be created"),
            });
        };
        debug!(kind = kind.name, ?claim, is_copy = request.from.is_some(), "creating a desktop");
        driver.create(self.host(), &request).await
    }

    pub async fn delete(&self, machine: &dyn Machine) -> Result<()> {
        if machine.delete_remotely().await? {
            return Ok(());
        }
        let identity = machine.identity();
        let Some(Created { folder: path, fault, .. }) = self.find_created(identity) else {
            return Err(Error::new(
                Code::NotAllowed,
                format!("{} is not a created desktop, so it is not deleted", quoted(&identity.name)),
            )
            .next(Advice::TurnOffInsteadOfDeleting));
        };
        if let Some(fault) = fault {
            let reason =
                format!("what {} holds is unknown, so it is not deleted: {}", quoted(&identity.name), fault.reason);
            return Err(Error { code: Code::NotAllowed, reason, ..fault });
        }
        machine.turn_off().await?;
        let removing = |error| Error::io(format_args!("cannot remove {}", path.display()), &error);
        let (folder, began) = (Folder::open(&path).map_err(removing)?, Instant::now());
        let doomed = self.store().withdraw(&path).map_err(removing)?;
        // A keeper ends when its folder has moved, and the claim succeeds once it has ended.
        while !folder.claim() {
            if began.elapsed() > KEEPER_EXIT_TIMEOUT {
                warn!("the keeper of a deleted desktop did not end within {KEEPER_EXIT_TIMEOUT:?}");
                break;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let _ = tokio::task::spawn_blocking(move || doomed.discard()).await;
        debug!(id = identity.shared_as, "deleted a created desktop");
        Ok(())
    }
}
