//! The facts that an error can carry beside its reason.

use super::{Checks, Error};
use crate::effect::{Effect, WindowName};
use crate::file_report::{Changes, Remark};
use crate::last_look::LastLook;
use crate::session::Session;
use crate::text::OwnText;
use crate::window::Integrity;
use crate::{Control, ControlAction, Handle, Power, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Whether an action reached the desktop. A caller sees it as true, false or null.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Option<bool>", into = "Option<bool>")]
pub enum Dispatched {
    Yes,
    No,
    Unknown,
}

impl From<Option<bool>> for Dispatched {
    fn from(known: Option<bool>) -> Self {
        known.map_or(Self::Unknown, |was_sent| if was_sent { Self::Yes } else { Self::No })
    }
}

impl From<Dispatched> for Option<bool> {
    fn from(dispatched: Dispatched) -> Self {
        (dispatched != Dispatched::Unknown).then_some(dispatched == Dispatched::Yes)
    }
}

/// What lies on top of an action's target.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Cover {
    Window(Window),
    /// Another control of the same window, by its type and name.
    Control(String),
}

/// Keeps a detail that is null apart from one that is absent.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Declares each detail once: its field, the method of `Error` that sets it, and its type.
/// Secrets are taken out of every string in a detail, unless its schema is that of `OwnText`.
macro_rules! details {
    ($($(#[$doc:meta])* $name:ident, $setter:ident: $type:ty;)*) => {
        /// A caller sees each detail that is set as a field of the error, under the same name.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub struct Details {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
                pub $name: Option<$type>,
            )*
        }

        impl Details {
            /// Takes over each detail that `other` has.
            pub fn extend(&mut self, other: Self) {
                $(self.$name = other.$name.or(self.$name.take());)*
            }
        }

        impl Error {
            $(
                pub fn $setter(mut self, value: impl Into<$type>) -> Self {
                    self.details.$name = Some(value.into());
                    self
                }
            )*
        }
    };
}

details! {
    /// Whether the action reached the desktop. It is absent until some step has said so, which counts as "no".
    dispatched, with_dispatched: Dispatched;
    /// The checks that a refused action passed, and the one that it failed.
    checks, with_checks: Checks;
    /// The argument that is wrong.
    #[schemars(with = "Option<OwnText>")]
    argument, with_argument: String;
    /// The names of the arguments that would have been accepted.
    #[schemars(with = "Option<Vec<OwnText>>")]
    accepted, with_accepted: Vec<String>;
    /// The operating system's own number for the failure.
    os_code, with_os_code: i64;
    disk_full, with_disk_full: bool;
    /// A file changed while it was read.
    changed, with_changed: bool;
    /// Other calls have reached a limit, which lifts when they end.
    busy, with_busy: bool;
    session, with_session: Session;
    handle, with_handle: Handle;
    /// The windows among which the caller must choose.
    handles, with_handles: Vec<Handle>;
    pid, with_pid: Option<u32>;
    /// The window that must be dealt with first.
    act_on, with_act_on: Handle;
    foreground, with_foreground: Option<WindowName>;
    covered_by, with_covered_by: Cover;
    position_unknown, with_position_unknown: bool;
    /// The integrity level of the target window.
    integrity, with_integrity: Integrity;
    agent_integrity, with_agent_integrity: Integrity;
    /// The actions that the control does offer.
    supported, with_supported: Vec<ControlAction>;
    choices, with_choices: Vec<String>;
    /// The controls that an ambiguous selector matches.
    matches, with_matches: Vec<String>;
    /// The observation with which the indexes of `matches` can be used.
    #[schemars(with = "Option<OwnText>")]
    observation_id, with_observation_id: String;
    /// The index of each of `matches`.
    indexes, with_indexes: Vec<u64>;
    /// The controls behind `matches`, each with its window. The host turns them into `indexes`.
    #[schemars(skip)]
    candidates, with_candidates: Vec<(Handle, Control)>;
    /// The controls that come closest to a selector which matches nothing.
    near_misses, with_near_misses: Vec<String>;
    /// How many of the keys were sent, or of the fields were set.
    applied, with_applied: usize;
    total, with_total: usize;
    /// How many of the characters were typed. It is null where that is not known.
    applied_chars, with_applied_chars: Option<usize>;
    total_chars, with_total_chars: usize;
    satisfied, with_satisfied: bool;
    elapsed_ms, with_elapsed_ms: u64;
    /// What a wait saw the last time that it looked.
    last, with_last: LastLook;
    effect, with_effect: Effect;
    /// The job through which a launched app's output can be read.
    #[schemars(with = "Option<OwnText>")]
    job_id, with_job_id: String;
    exit_code, with_exit_code: i32;
    /// What a program printed before it ended.
    output, with_output: String;
    /// The last lines that a process of ours printed.
    log, with_log: String;
    #[schemars(with = "Option<OwnText>")]
    host_path, with_host_path: String;
    #[schemars(with = "Option<Vec<OwnText>>")]
    host_dirs, with_host_dirs: Vec<String>;
    /// How many files were copied before the failure.
    copied, with_copied: usize;
    left_out, with_left_out: Vec<Remark>;
    left_out_count, with_left_out_count: usize;
    replaced, with_replaced: Vec<String>;
    replaced_count, with_replaced_count: usize;
    differing, with_differing: Vec<String>;
    differing_count, with_differing_count: usize;
    /// The part of a mirror's plan that was carried out.
    done, with_done: Changes;
    #[schemars(with = "Option<OwnText>")]
    vm, with_vm: String;
    vms, with_vms: Vec<String>;
    state, with_state: Power;
    agent_protocol, with_agent_protocol: u32;
    host_protocol, with_host_protocol: u32;
    /// The checkpoint that the failure is about.
    id, with_id: String;
    /// The checkpoints or VMs that share a name.
    ids, with_ids: Vec<String>;
    /// The checkpoint that was taken before a restore failed.
    saved_current, with_saved_current: Value;
    #[schemars(with = "Option<OwnText>")]
    task_id, with_task_id: Option<String>;
    idle_tasks, with_idle_tasks: Vec<String>;
    owner_task_id, with_owner_task_id: String;
    owner_idle_ms, with_owner_idle_ms: i64;
    owner_in_flight, with_owner_in_flight: u32;
    /// The step of a batch that was refused before any step ran.
    step, with_step: usize;
    /// The compiler's errors, when a reload fails to build.
    errors, with_errors: Vec<String>;
    /// The worker that goes on serving after a reload has failed.
    generation, with_generation: u64;
}
