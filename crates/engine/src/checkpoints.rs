//! Checkpoints as callers know them: selected by id, name or label.

pub use deskglove_machines::checkpoints::name::{Name, Type, name};

use crate::Desktop;
use deskglove_machines::checkpoints::{Change, Checkpoint, Tree};
use deskglove_model::text::{did_you_mean, quoted};
use deskglove_model::{Code, Error, Result};

const MAX_LABEL_CHARS: usize = 64;

pub fn check_label(label: &str) -> Result<()> {
    let is_barred =
        |character: char| character.is_control() || "\\/:*?\"<>|\u{2028}\u{2029}\u{fffe}\u{ffff}".contains(character);
    if (1..=MAX_LABEL_CHARS).contains(&label.chars().count()) && !label.contains(is_barred) {
        return Ok(());
    }
    Err(Error::invalid(
        "label",
        format_args!(r#"must have 1 to {MAX_LABEL_CHARS} characters, and no line break or any of \ / : * ? " < > |"#),
    ))
}

/// Names may repeat. A label alone will do where no checkpoint has it as its name.
pub fn by_name<'a>(tree: &'a Tree, name: &str) -> Result<&'a Checkpoint> {
    let mut found: Vec<_> = tree.checkpoints.iter().filter(|checkpoint| checkpoint.name == name).collect();
    if found.is_empty() {
        found.extend(tree.checkpoints.iter().filter(|checkpoint| Name::of(checkpoint).label == Some(name)));
    }
    match found[..] {
        [only] => Ok(only),
        [] => {
            let known =
                tree.checkpoints.iter().map(|checkpoint| Name::of(checkpoint).label.unwrap_or(&checkpoint.name));
            Err(Error::new(
                Code::NoCheckpoint,
                format!("no checkpoint has the name {}{}", quoted(name), did_you_mean(name, known)),
            ))
        }
        _ => Err(Error::new(
            Code::AmbiguousTarget,
            format!("{} checkpoints have the name {}", found.len(), quoted(name)),
        )
        .with_ids(found.iter().map(|checkpoint| checkpoint.id.clone()).collect::<Vec<_>>())
        .next("repeat the call with one of ids as id")),
    }
}

fn new_id() -> String {
    let digits = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &digits[..8], &digits[8..12], &digits[13..16], &digits[17..20], &digits[20..])
}

impl Desktop {
    pub async fn checkpoint_tree(&self) -> Result<Tree> {
        self.machine.checkpoints(Change::None).await
    }

    /// `note` is told the id beforehand, since the checkpoint is made even if this call is cancelled. If the hypervisor
    /// gives the checkpoint another id, `note` is told that too.
    pub async fn take_checkpoint(&self, name: String, note: impl Fn(&str)) -> Result<Checkpoint> {
        let id = new_id();
        note(&id);
        let taken = self.machine.checkpoints(Change::Create { id: id.clone(), name }).await?.get(&id)?.clone();
        (taken.id != id).then(|| note(&taken.id));
        Ok(taken)
    }

    pub async fn restore(&self, id: &str) -> Result<()> {
        self.invalidating(self.machine.checkpoints(Change::Restore { id: id.into() })).await.map(drop)
    }
}
