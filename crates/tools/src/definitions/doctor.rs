use crate::failure::next_for;
use crate::parts::desktop::faults;
use crate::prelude::*;
use deskglove_model::Power;
use deskglove_model::health::{self, Check};
use deskglove_model::protocol::system::Diagnose;

/// Check what a desktop needs, on the host and inside it. Each check is ok, warn or fail, with what mends it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Doctor {}

/// The checks and how they turned out.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DoctorOutput {
    pub vm: OwnText,
    /// The worst of all.
    pub status: health::Status,
    pub checks: Vec<CheckResult>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub name: String,
    pub status: health::Status,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<OwnText>,
}

impl From<Check> for CheckResult {
    fn from(Check { name, status, detail, suggestion }: Check) -> Self {
        Self { name, status, detail, suggestion: suggestion.map(|advice| crate::advice::words(&advice).into()) }
    }
}

impl Definition for Doctor {
    type Output = DoctorOutput;
    const NAME: &str = "vm_doctor";
    const TITLE: &str = "Diagnose a desktop";
    const ACCESS: Access = Access::Looks;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl DesktopTool for Doctor {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let desktop = context.desktop;
        let mut checks = desktop.machine.diagnose().await;
        // A cluster that cannot be reached has failed a check already.
        let is_reachable = checks.iter().all(|check| check.status != health::Status::Fail);
        let refreshed = if is_reachable { desktop.ownership.refresh().await } else { Ok(()) };
        checks.extend(faults(desktop, refreshed.and_then(|()| desktop.ownership.owner()).err()));
        match desktop.machine.state().await.map(|state| (state.power, state.cause, state.next)) {
            // The kind's own checks have tried the console, and there is no agent to ask.
            _ if desktop.is_only_a_console() => {}
            Ok((power, Some(cause), _)) if checks.iter().any(|check| check.detail == cause) => {
                checks.push(Check::ok("power", format!("{power}; nothing inside was checked")));
            }
            Err(error) => checks.push(Check::from_error("power", error)),
            Ok((Power::Running, ..)) => match desktop.status().await {
                Ok(_) => {
                    let agent = desktop.agent().await?;
                    checks.push(Check::ok("agent", format!("version {}, protocol {}", agent.version, agent.protocol)));
                    checks.extend(context.ask(Diagnose, 0).await?.0);
                }
                Err(error) => checks.push(Check::fail("agent", &error.reason, next_for(&error))),
            },
            Ok((power, None, _)) => checks.push(Check::ok("power", format!("{power}, so nothing inside was checked"))),
            Ok((power, Some(cause), next)) => {
                checks.push(Check::warn("power", format!("{power}: {cause}"), next.unwrap_or("call vm_start".into())));
            }
        }
        let status = checks.iter().map(|check| check.status).max().unwrap_or(health::Status::Ok);
        Ok(DoctorOutput { vm: desktop.name().into(), status, checks: checks.into_iter().map(Into::into).collect() })
    }
}
