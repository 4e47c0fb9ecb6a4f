use crate::parts::condition::{Condition, ConditionKind};
use crate::prelude::*;
use deskglove_model::protocol::wait::{self, Waited};

/// Wait until a condition holds, or check it once. window_* take handle, pid or title_contains; control_* also take a selector, or
/// observation_id and index; screen_* take a window or none, and screen_changed an observation_id to compare with.
/// page_loaded takes a browser; as an expect, it means a new page. An ambiguous or unreadable control satisfies nothing. A timeout is satisfied false, not an error.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    #[serde(flatten)]
    pub condition: Condition,
    /// Look once.
    #[serde(default)]
    pub check_only: bool,
    /// Fail with assertion_failed if not satisfied.
    #[serde(default)]
    pub assert: bool,
}

/// Whether the condition held, and what the last look found.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WaitOutput {
    #[serde(flatten)]
    pub waited: Waited,
    /// For a window that was found, its handle, or that of the topmost of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handle: Option<Handle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

impl Definition for Wait {
    type Output = WaitOutput;
    const NAME: &str = "vm_wait";
    const TITLE: &str = "Wait for a condition";
    const ACCESS: Access = Access::Looks;
    const REPLAY: Replay = Replay::Always;

    fn check(&self) -> Result<()> {
        self.condition.check(false)
    }

    fn is_an_assertion(call: &CallRecord) -> bool {
        call.arguments::<Self>().is_none_or(|wait| wait.condition.kind != ConditionKind::Sleep)
    }

    fn reading(call: &CallRecord) -> Option<Reading> {
        let Condition { kind, name, .. } = call.arguments::<Self>()?.condition;
        Some(match kind {
            ConditionKind::FileExists => Reading::FileExists,
            ConditionKind::ProcessRunning if name.is_some() => Reading::Process { is_running: true },
            ConditionKind::ProcessExit if name.is_some() => Reading::Process { is_running: false },
            _ => Reading::Condition,
        })
    }
}

impl DesktopTool for Wait {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let duration_ms = self.condition.duration_ms.unwrap_or(0);
        let mut request = self.condition.resolve(context, false)?;
        if self.check_only {
            // Stillness cannot be seen in one look.
            request.timeout_ms =
                if let wait::Condition::ScreenStill { duration_ms, .. } = request.condition { duration_ms } else { 0 };
        }
        let waits_ms = request.timeout_ms + duration_ms;
        let waited = context.turn.waiting(context.wait(request, waits_ms)).await?;
        if self.assert && !waited.satisfied {
            let reason = format!("the condition did not hold after {} ms", waited.elapsed_ms);
            let error = Error::new(Code::AssertionFailed, reason).with_satisfied(false);
            return Err(error.with_elapsed_ms(waited.elapsed_ms).with_last(waited.last));
        }
        let advice = "read last, or call vm_observe to see how things stand";
        Ok(WaitOutput {
            handle: waited.last.first_window().filter(|_| waited.satisfied),
            next: (!waited.satisfied && !self.check_only).then(|| advice.into()),
            waited,
        })
    }
}
