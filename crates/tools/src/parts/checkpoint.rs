//! How checkpoints are chosen, taken and described.

use super::desktop::Facts;
use crate::prelude::*;
use deskglove_engine::checkpoints::{self, Name, Type, by_name};
use deskglove_machines::checkpoints::{Checkpoint, CheckpointType, Tree};
use deskglove_model::Power;
use deskglove_model::text::quoted;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CheckpointChoice {
    /// From vm_checkpoints.
    pub id: Option<OwnText>,
    /// A name or label that only one has.
    pub name: Option<OwnText>,
}

impl CheckpointChoice {
    pub fn by_id(id: OwnText) -> Self {
        Self { id: Some(id), name: None }
    }

    fn given(&self) -> [Option<&str>; 2] {
        [&self.id, &self.name].map(|text| text.as_deref().filter(|text| !text.is_empty()))
    }

    pub(crate) fn is_by_id(&self) -> bool {
        self.given()[0].is_some()
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.given() {
            [None, None] => Err(Error::invalid("id", "or name is required").next("call vm_checkpoints")),
            [Some(_), Some(_)] => Err(Error::invalid("id", "and name each select a checkpoint; pass only one")),
            _ => Ok(()),
        }
    }

    pub(crate) fn find<'a>(&self, tree: &'a Tree) -> Result<&'a Checkpoint> {
        match self.given() {
            [Some(id), _] => tree.get(id),
            [None, name] => by_name(tree, name.unwrap_or_default()),
        }
    }
}

// What a checkpoint of a running VM holds. A doc comment here would become part of the tool list.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum CheckpointSetting {
    Standard,
    Production,
    ProductionOnly,
    Disabled,
}

impl From<CheckpointType> for CheckpointSetting {
    fn from(own: CheckpointType) -> Self {
        match own {
            CheckpointType::Standard => Self::Standard,
            CheckpointType::Production => Self::Production,
            CheckpointType::ProductionOnly => Self::ProductionOnly,
            CheckpointType::Disabled => Self::Disabled,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lasting {
    Temp,
    Keep,
    /// A person has made the checkpoint.
    Manual,
}

/// A checkpoint in brief.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckpointName {
    pub id: OwnText,
    pub name: OwnText,
    #[serde(rename = "type")]
    pub lasting: Lasting,
}

impl From<&Checkpoint> for CheckpointName {
    fn from(checkpoint: &Checkpoint) -> Self {
        let lasting = match Name::of(checkpoint).lasting {
            Type::Temp => Lasting::Temp,
            Type::Keep => Lasting::Keep,
            Type::Manual => Lasting::Manual,
        };
        Self { id: checkpoint.id.as_str().into(), name: checkpoint.name.as_str().into(), lasting }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckpointDetails {
    #[serde(flatten)]
    pub brief: CheckpointName,
    pub run_id: Option<OwnText>,
    pub label: Option<OwnText>,
    pub parent: Option<OwnText>,
    pub kind: OwnText,
    pub state: Power,
    pub holds_memory: bool,
    pub created_at: OwnText,
}

impl From<&Checkpoint> for CheckpointDetails {
    fn from(checkpoint: &Checkpoint) -> Self {
        let name = Name::of(checkpoint);
        let created_at = jiff::Timestamp::from_millisecond(checkpoint.created_at_ms)
            .unwrap_or_default()
            .to_zoned_datetime(jiff::tz::TimeZone::system());
        Self {
            brief: checkpoint.into(),
            run_id: name.run_id.map(Into::into),
            label: name.label.map(Into::into),
            parent: checkpoint.parent.as_deref().map(Into::into),
            kind: checkpoint.kind.as_deref().unwrap_or("standard").into(),
            state: checkpoint.state,
            holds_memory: checkpoint.state != Power::Off,
            created_at: created_at.strftime("%FT%T%:z").to_string().into(),
        }
    }
}

/// A temporary checkpoint is noted with the task, whose end deletes it.
pub async fn take(context: &Context<'_>, keep: bool, label: &str) -> Result<Checkpoint> {
    let name = checkpoints::name(&context.caller.engine.run_id, keep, label);
    context.desktop.take_checkpoint(name, |id| context.turn.checkpoints.lock().extend((!keep).then(|| id.into()))).await
}

/// A kept checkpoint makes the built-in sandbox outlast its server, while a pod ends regardless.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Lifetime {
    /// How long a kept checkpoint of the built-in sandbox or of a pod lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<OwnText>,
    /// With a kept checkpoint of the built-in sandbox: the [created desktop](checkpoints.md#keeping-the-built-in-sandbox)
    /// that the sandbox becomes when its server ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_as: Option<OwnText>,
}

impl Lifetime {
    /// There is nothing to say of a desktop without a kept checkpoint.
    pub(crate) fn of(context: &Context, has_a_kept_checkpoint: bool) -> Self {
        if !has_a_kept_checkpoint {
            return Self::default();
        }
        let kept_as = context.desktop.machine.lasting_name();
        let note = match (&kept_as, Facts::of(context.caller.engine, context.desktop).deadline_minutes) {
            (Some(name), _) => Some(format!(
                "when this server ends, the sandbox stays as the created desktop {}, with its files and checkpoints, unless no kept checkpoint is left",
                quoted(name)
            )),
            (None, Some(minutes)) => Some(format!(
                "checkpoints go with the pod, at the latest {minutes} minutes after it was made; call vm_pull for what must stay"
            )),
            (None, None) => None,
        };
        Self { note: note.map(Into::into), kept_as: kept_as.map(Into::into) }
    }
}
