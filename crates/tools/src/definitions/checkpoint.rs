//! The checkpoint tree.

use super::power::clock_warning;
use crate::present::put;
use crate::table::{Access, Definition};
use crate::{Context, Outcome, Set};
use deskglove_engine::checkpoints::{self, Name, Type, by_name, check_label};
use deskglove_machines::Power;
use deskglove_machines::checkpoints::{Change, Checkpoint, CheckpointType, Tree};
use deskglove_model::text::quoted;
use deskglove_model::{Code, Dispatched, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Instant;

pub fn brief(checkpoint: &Checkpoint) -> Value {
    json!({ "id": checkpoint.id, "name": checkpoint.name, "type": Name::of(checkpoint).lasting })
}

fn in_full(checkpoint: &Checkpoint) -> Value {
    let (mut json, name) = (brief(checkpoint), Name::of(checkpoint));
    let created_at = jiff::Timestamp::from_millisecond(checkpoint.created_at_ms)
        .unwrap_or_default()
        .to_zoned_datetime(jiff::tz::TimeZone::system());
    (json["run_id"], json["label"], json["parent"]) = (json!(name.run_id), json!(name.label), json!(checkpoint.parent));
    (json["kind"], json["state"], json["holds_memory"]) = (
        json!(checkpoint.kind.as_deref().unwrap_or("standard")),
        json!(checkpoint.state),
        json!(checkpoint.state != Power::Off),
    );
    json["created_at"] = created_at.strftime("%FT%T%:z").to_string().into();
    json
}

async fn take(context: &Context<'_>, keep: bool, label: &str) -> Result<Checkpoint> {
    let name = checkpoints::name(&context.caller.engine.run_id, keep, label);
    context.desktop.take_checkpoint(name, |id| context.turn.checkpoints.lock().extend((!keep).then(|| id.into()))).await
}

/// For a desktop with a kept checkpoint. If it is the built-in sandbox, that makes it outlast its server, while a pod ends regardless.
fn say_how_long_it_lasts(json: &mut Value, context: &Context<'_>) {
    if let Some(minutes) = context.desktop.identity().facts.get("deadline_minutes") {
        let end = format!("at the latest {minutes} minutes after it was made");
        json["note"] = format!("checkpoints go with the pod, {end}; call vm_pull for what must stay").into();
    }
    let Some(name) = context.desktop.machine.lasting_name() else { return };
    json["note"] = format!(
        "when this server ends, the sandbox stays as the created desktop {}, with its files and checkpoints, unless no kept checkpoint is left",
        quoted(&name)
    )
    .into();
    json["kept_as"] = name.into();
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// From vm_checkpoints.
    id: Option<String>,
    /// A name or label that only one has.
    name: Option<String>,
}

impl Which {
    fn given(&self) -> (Option<&str>, Option<&str>) {
        (self.id.as_deref().filter(|id| !id.is_empty()), self.name.as_deref().filter(|name| !name.is_empty()))
    }

    fn check(&self) -> Result<()> {
        match self.given() {
            (None, None) => Err(Error::invalid("id", "or name is required").next("call vm_checkpoints")),
            (Some(_), Some(_)) => Err(Error::invalid("id", "and name each select a checkpoint; pass only one")),
            _ => Ok(()),
        }
    }

    fn find<'a>(&self, tree: &'a Tree) -> Result<&'a Checkpoint> {
        match self.given() {
            (Some(id), _) => tree.get(id),
            (None, name) => by_name(tree, name.unwrap_or_default()),
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Setting {
    Standard,
    Production,
    ProductionOnly,
    Disabled,
}

/// Record a state to come back to with vm_restore: a VM's disk and memory, or a sandbox's home folder. vm_end_turn deletes
/// it unless keep is true.
#[derive(Deserialize, JsonSchema)]
pub struct Take {
    /// Default: the time.
    label: Option<String>,
    #[serde(default)]
    keep: bool,
}

impl Definition for Take {
    const NAME: &str = "vm_checkpoint";
    const TITLE: &str = "Take a checkpoint";
    const ACCESS: Access = Access::Adds;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`id`, `name`, `type` (`temp` or `keep`), `run_id`, `label`, `parent`, `kind`, `state`, `holds_memory`, `created_at`; for a kept one of the built-in sandbox also `kept_as` (the [created desktop](checkpoints.md#keeping-the-built-in-sandbox) that the sandbox becomes when its server ends) and `note`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        self.label.as_deref().map_or(Ok(()), check_label)
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let label = self.label.unwrap_or_else(|| jiff::ZonedDateTime::now().strftime("%H%M%S").to_string());
        let mut json = in_full(&take(context, self.keep, &label).await?);
        if self.keep {
            say_how_long_it_lasts(&mut json, context);
        }
        Ok(json.into())
    }
}

/// A desktop's checkpoints, oldest first, each with its parent. current marks the one that the present state comes from.
#[derive(Deserialize, JsonSchema)]
pub struct List {}

impl Definition for List {
    const NAME: &str = "vm_checkpoints";
    const TITLE: &str = "List checkpoints";
    const ACCESS: Access = Access::Looks;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `checkpoint_type`, `current_parent`, `checkpoints` (each with the fields of vm_checkpoint, `current`, and `children`, their ids; `type` may be `manual`); `kept_as` and `note` as in vm_checkpoint";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let tree = context.desktop.checkpoint_tree().await?;
        let describe = |checkpoint: &Checkpoint| {
            let mut json = in_full(checkpoint);
            json["current"] = (tree.current.as_ref() == Some(&checkpoint.id)).into();
            json["children"] = tree.children(&checkpoint.id).map(|child| child.id.as_str()).collect();
            json
        };
        let checkpoints: Vec<_> = tree.checkpoints.iter().map(describe).collect();
        let mut json = json!({ "vm": context.desktop.name(), "checkpoint_type": tree.checkpoint_type, "current_parent": tree.current, "checkpoints": checkpoints });
        if tree.checkpoints.iter().any(|checkpoint| Name::of(checkpoint).lasting != Type::Temp) {
            say_how_long_it_lasts(&mut json, context);
        }
        Ok(json.into())
    }
}

/// Go back to a checkpoint. All since is lost unless save_current is true, and so are all observations. A sandbox's apps end.
#[derive(Deserialize, JsonSchema)]
pub struct Restore {
    #[serde(flatten)]
    which: Which,
    /// First take a kept checkpoint.
    #[serde(default)]
    save_current: bool,
}

impl Definition for Restore {
    const NAME: &str = "vm_restore";
    const TITLE: &str = "Restore a checkpoint";
    const ACCESS: Access = Access::Removes;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `restored` and `saved_current` (each with `id`, `name`, `type`), `state`, `warning`, `next`; with `save_current`, `kept_as` and `note` as in vm_checkpoint";
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        self.which.check()
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let (desktop, tree) = (context.desktop, context.desktop.checkpoint_tree().await?);
        let wanted = self.which.find(&tree)?;
        let saved = if self.save_current { Some(brief(&take(context, true, "before-restore").await?)) } else { None };
        desktop.restore(&wanted.id).await.map_err(|error| error.with_saved_current(saved.clone()))?;
        let power = async || {
            desktop
                .machine
                .state()
                .await
                .map(|state| state.power)
                .map_err(|error| error.with_dispatched(Dispatched::Yes))
        };
        let (state, warning, next) = match desktop.status().await {
            Ok(status) if desktop.machine.as_vm().is_some() => {
                (Power::Running, clock_warning(&status), "call vm_windows, then vm_observe")
            }
            Ok(_) => (Power::Running, None, "call vm_launch to open its apps again"),
            Err(error) if error.code == Code::VmNotRunning => (power().await?, None, "call vm_start"),
            Err(error) if error.code == Code::AgentOutdated => {
                (Power::Running, Some(error.reason), "call vm_update_agent")
            }
            Err(error) => (power().await?, Some(error.reason), "call vm_observe, or vm_start to wait for the desktop"),
        };
        let mut json = json!({ "vm": desktop.name(), "restored": brief(wanted), "state": state, "saved_current": saved, "next": next });
        put(&mut json, "warning", warning);
        if self.save_current {
            say_how_long_it_lasts(&mut json, context);
        }
        Ok(json.into())
    }
}

/// Make a temporary checkpoint outlast vm_end_turn.
#[derive(Deserialize, JsonSchema)]
pub struct Keep {
    #[serde(flatten)]
    which: Which,
    /// A new label.
    label: Option<String>,
}

impl Definition for Keep {
    const NAME: &str = "vm_checkpoint_keep";
    const TITLE: &str = "Keep a checkpoint";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`id`, `name`, `type`; `kept_as` and `note` as in vm_checkpoint";
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        self.which.check().and(self.label.as_deref().map_or(Ok(()), check_label))
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let tree = context.desktop.checkpoint_tree().await?;
        let checkpoint = self.which.find(&tree)?;
        let Name { lasting: Type::Temp, run_id: Some(run_id), label: Some(label) } = Name::of(checkpoint) else {
            return Err(Error::invalid(
                if self.which.given().0.is_some() { "id" } else { "name" },
                format_args!("selects {}, which is not temporary", quoted(&checkpoint.name)),
            )
            .next("nothing is needed: it stays"));
        };
        let change = Change::Rename {
            id: checkpoint.id.clone(),
            name: checkpoints::name(run_id, true, self.label.as_deref().unwrap_or(label)),
        };
        let mut json = brief(context.desktop.machine.checkpoints(change).await?.get(&checkpoint.id)?);
        say_how_long_it_lasts(&mut json, context);
        Ok(json.into())
    }
}

/// Delete a checkpoint; its children move to its parent, and the present state stays. A manual one is deleted only by id.
#[derive(Deserialize, JsonSchema)]
pub struct Delete {
    #[serde(flatten)]
    which: Which,
    /// With all that descend from it.
    #[serde(default)]
    subtree: bool,
}

impl Definition for Delete {
    const NAME: &str = "vm_checkpoint_delete";
    const TITLE: &str = "Delete a checkpoint";
    const ACCESS: Access = Access::Removes;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`deleted` (each with `id`, `name`, `type`), `merged_into_current` (whether the present state came from one of them), `elapsed_ms`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        self.which.check()
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let (began, tree) = (Instant::now(), context.desktop.checkpoint_tree().await?);
        let top = self.which.find(&tree)?;
        if Name::of(top).lasting == Type::Manual && self.which.given().0.is_none() {
            return Err(Error::invalid("name", "selects a checkpoint that a person made, which is deleted only by id")
                .with_id(&top.id)
                .next("if the user wants it gone, repeat the call with id"));
        }
        let doomed = if self.subtree { tree.subtree(&top.id)? } else { vec![top] };
        let deletion =
            context.desktop.machine.checkpoints(Change::Delete { id: top.id.clone(), subtree: self.subtree }).await;
        let after = deletion.map_err(|error| error.or_dispatched(Dispatched::Unknown))?;
        let deleted: Vec<_> =
            doomed.into_iter().filter(|checkpoint| after.get(&checkpoint.id).is_err()).map(brief).collect();
        Ok(json!({ "deleted": deleted, "merged_into_current": after.current != tree.current, "elapsed_ms": began.elapsed().as_millis() as u64 }).into())
    }
}

/// Set what vm_checkpoint takes of a running VM. Standard: disk and memory. Production: the disk alone, which restores to off;
/// else as Standard, unless ProductionOnly.
#[derive(Deserialize, JsonSchema)]
pub struct SetType {
    checkpoint_type: Setting,
}

impl Definition for SetType {
    const NAME: &str = "vm_set_checkpoint_type";
    const TITLE: &str = "Set the checkpoint type";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `checkpoint_type`, `previous`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let wanted = match self.checkpoint_type {
            Setting::Standard => CheckpointType::Standard,
            Setting::Production => CheckpointType::Production,
            Setting::ProductionOnly => CheckpointType::ProductionOnly,
            Setting::Disabled => CheckpointType::Disabled,
        };
        let previous = context.desktop.checkpoint_tree().await?.checkpoint_type;
        let now = context.desktop.machine.checkpoints(Change::SetType(wanted)).await?.checkpoint_type;
        Ok(json!({ "vm": context.desktop.name(), "checkpoint_type": now, "previous": previous }).into())
    }
}
