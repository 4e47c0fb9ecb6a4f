use super::DeleteCheckpoint;
use crate::prelude::*;
use crate::tool::task_required;
use deskglove_engine::Desktop;
use deskglove_engine::checkpoints::{Name, Type};
use deskglove_machines::checkpoints::Change;

/// End your task when its work is done: cancel its waits, drop its observations, journal and temporary checkpoints, and
/// let others change its desktops. Apps and jobs run on. With vm, the task lives on and lets go of that desktop only.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct EndTurn {
    pub vm: Option<OwnText>,
    /// Delete every run's temporary checkpoints of vm.
    #[serde(default)]
    pub all_temp: bool,
}

/// What ending the task did.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct EndTurnOutput {
    pub task_id: OwnText,
    pub cancelled_waits: usize,
    /// The desktops that it owned.
    pub released: Vec<OwnText>,
    pub deleted_checkpoints: Vec<SweptCheckpoint>,
    /// The checkpoints that stay, each with a `reason`.
    pub skipped: Vec<SweptCheckpoint>,
    pub errors: Vec<String>,
}

/// A checkpoint that the end of a task was to delete.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SweptCheckpoint {
    pub vm: OwnText,
    pub id: OwnText,
    pub name: OwnText,
    /// Why it stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Definition for EndTurn {
    type Output = EndTurnOutput;
    const NAME: &str = "vm_end_turn";
    const TITLE: &str = "End a task";
    const ACCESS: Access = Access::Ends;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl ServerTool for EndTurn {
    async fn run(self, &ServerContext { caller, table, task }: &ServerContext<'_>) -> Result<Self::Output> {
        let (engine, vm) = (caller.engine, self.vm.filter(|vm| !vm.trim().is_empty()));
        if self.all_temp && vm.is_none() {
            let reason = "vm is required with all_temp: there is no default VM";
            return Err(Error::new(Code::InvalidArgument, reason).with_argument("vm"));
        }
        let named = vm.map(|vm| engine.desktop(Some(&vm))).transpose()?;
        if task.id.is_empty() {
            return Err(task_required().next("pass the task_id of the task to end"));
        }
        if self.all_temp {
            table.find(caller.offer, DeleteCheckpoint::NAME)?;
        }
        let mut output = EndTurnOutput { task_id: task.id.as_str().into(), ..Default::default() };
        let known = engine.tasks.get(&task.id);
        for desktop in named.clone().map_or_else(|| engine.desktops.all(), |named| vec![named]) {
            let own = known.as_ref().map(|task| task.turn(&desktop).checkpoints.lock().clone()).unwrap_or_default();
            if self.all_temp || !own.is_empty() {
                match desktop.ownership.claim(caller.claimant(task)).await {
                    Ok(_claim) => output.delete_temporary(&desktop, &own, self.all_temp).await,
                    Err(error) if self.all_temp => return Err(error),
                    Err(error) => output.errors.push(format!("its checkpoints stay: {}", error.reason)),
                }
            }
        }
        let ending = engine.end_turn_everywhere(&task.id, named.as_deref()).await;
        output.errors.extend(ending.errors);
        let released = ending.released.into_iter().map(OwnText).collect();
        Ok(EndTurnOutput { cancelled_waits: ending.cancelled_waits, released, ..output })
    }
}

impl EndTurnOutput {
    /// `own` holds the ids of the temporary checkpoints that the task has taken.
    async fn delete_temporary(&mut self, desktop: &Desktop, own: &[String], of_every_run: bool) {
        let tree = match desktop.checkpoint_tree().await {
            Ok(tree) => tree,
            Err(error) if error.code == Code::Unsupported && own.is_empty() => return,
            Err(error) => return self.errors.push(error.reason),
        };
        for found in tree.checkpoints.iter().rev() {
            let (is_own, is_temporary) =
                (own.iter().any(|id| found.answers_to(id)), Name::of(found).lasting == Type::Temp);
            let reason = match is_temporary {
                true if (is_own || of_every_run) && desktop.ownership.is_held() == Ok(true) => {
                    Some("a person has taken over the desktop".into())
                }
                true if is_own || of_every_run => {
                    let deletion = desktop.machine.checkpoints(Change::Delete { id: found.id.clone(), subtree: false });
                    deletion.await.err().map(|error| error.reason).inspect(|reason| self.errors.push(reason.clone()))
                }
                false if is_own => Some("it is no longer temporary".into()),
                _ => continue,
            };
            let list = if reason.is_none() { &mut self.deleted_checkpoints } else { &mut self.skipped };
            let [vm, id, name] = [desktop.name(), &found.id, &found.name].map(OwnText::from);
            list.push(SweptCheckpoint { vm, id, name, reason });
        }
    }
}
