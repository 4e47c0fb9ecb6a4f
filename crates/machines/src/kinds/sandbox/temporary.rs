//! What becomes of a temporary sandbox once its server has ended. A built-in one with a kept checkpoint becomes a created
//! desktop, and any other is discarded.
//!
//! All that decides this is in the sandbox's folder, so any process can do it in place of a keeper that was killed.

use super::settings::SandboxSettings;
use super::{KIND, snapshots};
use crate::checkpoints::ledger::Ledger;
use crate::checkpoints::name::{Name, Type};
use crate::created::{Definition, Store};
use crate::folder::state_folder;
use crate::settings::TaggedSettings;
use crate::transient;
use std::path::{Path, PathBuf};

const STAND_IN_PREFIX: &str = "stand-in-";
const NAME_DIGITS: usize = 8;
const NAME_ATTEMPTS: usize = 100;

#[derive(Clone, Copy)]
pub enum Purpose {
    /// The sandbox is a server's built-in one. The tag is the same for all processes that share it.
    BuiltIn { tag: u64 },
    /// The sandbox serves one run of a scenario, so nothing of it is kept.
    StandIn,
}

fn parent_folder(state: &Path) -> PathBuf {
    state.join("temporary")
}

fn folders(state: &Path) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(parent_folder(state)).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(super) fn folder_for(purpose: Purpose, state: &Path) -> PathBuf {
    parent_folder(state).join(match purpose {
        Purpose::BuiltIn { tag } => format!("{tag:016x}"),
        Purpose::StandIn => format!("{STAND_IN_PREFIX}{:016x}", fastrand::u64(..)),
    })
}

/// The name under which the sandbox would be kept. A stand-in has none.
pub(super) fn lasting_name(folder: &Path) -> Option<String> {
    let tag = folder.file_name()?.to_str().filter(|name| !name.starts_with(STAND_IN_PREFIX))?;
    let (first, created) = (format!("sandbox-{}", tag.get(..NAME_DIGITS)?), Store::in_state(state_folder(folder)));
    let numbered = |number| if number == 1 { first.clone() } else { format!("{first}-{number}") };
    Some((1..NAME_ATTEMPTS).map(numbered).find(|name| !created.has(name)).unwrap_or(first))
}

/// Whether a built-in sandbox may yet take this name.
pub fn is_reserved(state: &Path, name: &str) -> bool {
    folders(state).filter_map(|folder| lasting_name(&folder)).any(|own| own.eq_ignore_ascii_case(name))
}

/// A checkpoint counts unless it is known to be temporary, so a ledger that cannot be read loses nothing.
fn has_kept_checkpoint(folder: &Path) -> bool {
    let Ok(stored) = snapshots::stored_in(folder) else { return true };
    let ledger = Ledger::read(folder).unwrap_or_default();
    stored.iter().any(|id| ledger.get(id).is_none_or(|checkpoint| Name::of(checkpoint).lasting != Type::Temp))
}

/// Moves a sandbox that is to be kept among the created desktops, even past their limit. Returns `false` if it is to be
/// discarded. One that cannot be moved, as on a full disk, stays for the next sweep.
pub(super) fn keep_if_wanted(folder: &Path) -> bool {
    let Some(name) = lasting_name(folder).filter(|_| has_kept_checkpoint(folder)) else { return false };
    // A built-in sandbox exists only where the config has no settings for it, so it has the default ones.
    let placed = TaggedSettings::new(KIND.name, &SandboxSettings::default())
        .and_then(|settings| Store::in_state(state_folder(folder)).place(folder, &Definition::new(&name, settings)));
    if let Err(error) = placed {
        tracing::warn!(
            os_code = error.details.os_code,
            "cannot keep a built-in sandbox, so it stays for the next sweep"
        );
    }
    true
}

/// Keeps or discards each temporary sandbox whose server and keeper have both died.
pub fn sweep(state: &Path) {
    let abandoned = folders(state).filter_map(|path| transient::abandoned(&path));
    abandoned.filter(|folder| !keep_if_wanted(&folder.path)).for_each(transient::remove_in_background);
}
