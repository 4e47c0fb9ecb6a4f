//! Ending a task.

use crate::Outcome;
use crate::pipeline::task_required;
use deskglove_engine::Engine;
use deskglove_engine::tasks::Task;
use deskglove_model::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// End your task when its work is done: cancel its waits, drop its observations and journal, and let others change its
/// desktops. Apps and jobs run on. With vm, the task lives on and lets go of that desktop only.
#[derive(Deserialize, JsonSchema)]
pub struct EndTurn {
    vm: Option<String>,
    /// Delete every run's temporary checkpoints of vm.
    #[serde(default)]
    all_temp: bool,
}

impl EndTurn {
    pub const NAME: &str = "vm_end_turn";
    pub const RETURNS: &str = "`task_id`, `cancelled_waits`, `released` (the desktops that it owned), `errors`; \
        `deleted_checkpoints` and `skipped` are empty for desktops without checkpoints";

    pub fn run(self, engine: &Engine, task: &Task) -> Result<Outcome> {
        let vm = self.vm.filter(|vm| !vm.trim().is_empty());
        if self.all_temp && vm.is_none() {
            let reason = "vm is required with all_temp: there is no default VM";
            return Err(Error::new(Code::InvalidArgument, reason).with("argument", "vm"));
        }
        let desktop = vm.map(|vm| engine.desktop(Some(&vm))).transpose()?;
        if task.id.is_empty() {
            return Err(task_required().next("pass the task_id of the task to end"));
        }
        let ending = engine.end_turn(&task.id, desktop);
        Ok(Outcome::from(json!({
            "task_id": task.id,
            "cancelled_waits": ending.cancelled_waits,
            "released": ending.released,
            "deleted_checkpoints": [],
            "skipped": [],
            "errors": ending.errors,
        })))
    }
}
