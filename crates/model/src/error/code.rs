//! The kinds of error that a caller can tell apart.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    Unsupported,
    NotAllowed,
    LimitExceeded,
    VmNotRunning,
    VmBusy,
    HeldByUser,
    TaskRequired,
    TaskEnded,
    AgentRequired,
    AgentOutdated,
    SessionUnusable,
    StaleObservation,
    StaleElement,
    NoWindow,
    NoControl,
    SearchIncomplete,
    AmbiguousTarget,
    ActivateFailed,
    TargetDisabled,
    TargetNotResponding,
    Covered,
    IntegrityMismatch,
    ElevationTimeout,
    UnsupportedPattern,
    PartialInput,
    AssertionFailed,
    StepFailed,
    NoJob,
    NoCheckpoint,
    PlanStale,
    MirrorPartial,
    MirrorUnknown,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    /// The same call will fail again.
    Terminal,
    /// The same call may work a moment later.
    Transient,
    /// What the call named is gone, and must be looked up again.
    OwnershipLost,
}

impl Code {
    pub(super) fn disposition(self) -> Disposition {
        use Code::*;
        match self {
            AgentRequired | SessionUnusable | ActivateFailed | TargetNotResponding | Covered | VmBusy | HeldByUser => {
                Disposition::Transient
            }
            StaleObservation | StaleElement | TaskEnded | NoJob | PlanStale => Disposition::OwnershipLost,
            _ => Disposition::Terminal,
        }
    }
}
