//! Ending a task.

use super::checkpoint;
use crate::pipeline::task_required;
use crate::present::put;
use crate::table::Definition;
use crate::{Caller, Outcome};
use deskglove_engine::Desktop;
use deskglove_engine::checkpoints::{Name, Type};
use deskglove_engine::tasks::Task;
use deskglove_machines::checkpoints::Change;
use deskglove_model::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// End your task when its work is done: cancel its waits, drop its observations, journal and temporary checkpoints, and
/// let others change its desktops. Apps and jobs run on. With vm, the task lives on and lets go of that desktop only.
#[derive(Deserialize, JsonSchema)]
pub struct EndTurn {
    vm: Option<String>,
    /// Delete every run's temporary checkpoints of vm.
    #[serde(default)]
    all_temp: bool,
}

impl EndTurn {
    pub const NAME: &str = "vm_end_turn";
    pub const RETURNS: &str = "`task_id`, `cancelled_waits`, `released` (the desktops that it owned), `deleted_checkpoints` and \
        `skipped` (each with `vm`, `id`, `name`; the latter with a `reason`), `errors`";

    pub async fn run(self, caller @ Caller { engine, offer, .. }: Caller<'_>, task: &Task) -> Result<Outcome> {
        let vm = self.vm.filter(|vm| !vm.trim().is_empty());
        if self.all_temp && vm.is_none() {
            let reason = "vm is required with all_temp: there is no default VM";
            return Err(Error::new(Code::InvalidArgument, reason).with_argument("vm"));
        }
        let named = vm.map(|vm| engine.desktop(Some(&vm))).transpose()?;
        if task.id.is_empty() {
            return Err(task_required().next("pass the task_id of the task to end"));
        }
        let (mut sweep, known) = (Sweep::default(), engine.tasks.get(&task.id));
        for desktop in named.clone().map_or_else(|| engine.desktops.all(), |named| vec![named]) {
            if self.all_temp {
                offer.find(checkpoint::Delete::NAME)?;
            }
            let own = known.as_ref().map(|task| task.turn(&desktop).checkpoints.lock().clone()).unwrap_or_default();
            if self.all_temp || !own.is_empty() {
                match desktop.ownership.claim(caller.claimant(task)).await {
                    Ok(_claim) => sweep.delete_temporary(&desktop, &own, self.all_temp).await,
                    Err(error) if self.all_temp => return Err(error),
                    Err(error) => sweep.errors.push(format!("its checkpoints stay: {}", error.reason)),
                }
            }
        }
        let ending = engine.end_turn_everywhere(&task.id, named.as_deref()).await;
        Ok(Outcome::from(json!({
            "task_id": task.id,
            "cancelled_waits": ending.cancelled_waits,
            "released": ending.released,
            "deleted_checkpoints": sweep.deleted,
            "skipped": sweep.skipped,
            "errors": ([sweep.errors, ending.errors].concat()),
        })))
    }
}

#[derive(Default)]
struct Sweep {
    deleted: Vec<Value>,
    skipped: Vec<Value>,
    errors: Vec<String>,
}

impl Sweep {
    async fn delete_temporary(&mut self, desktop: &Desktop, own: &[String], of_every_run: bool) {
        let tree = match desktop.checkpoint_tree().await {
            Ok(tree) => tree,
            Err(error) if error.code == Code::Unsupported && own.is_empty() => return,
            Err(error) => return self.errors.push(error.reason),
        };
        for found in tree.checkpoints.iter().rev() {
            let (is_own, is_temporary) =
                (own.iter().any(|id| found.answers_to(id)), Name::of(found).lasting == Type::Temp);
            let outcome = match is_temporary {
                true if (is_own || of_every_run) && desktop.ownership.is_held() == Ok(true) => {
                    Err("a person has taken over the desktop".into())
                }
                true if is_own || of_every_run => {
                    let deletion = desktop.machine.checkpoints(Change::Delete { id: found.id.clone(), subtree: false });
                    deletion.await.map_err(|error| error.reason).inspect_err(|reason| self.errors.push(reason.clone()))
                }
                false if is_own => Err("it is no longer temporary".into()),
                _ => continue,
            };
            let mut entry = json!({ "vm": desktop.name(), "id": found.id, "name": found.name });
            put(&mut entry, "reason", outcome.as_ref().err());
            if outcome.is_ok() { &mut self.deleted } else { &mut self.skipped }.push(entry);
        }
    }
}
