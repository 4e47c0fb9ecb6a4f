//! Desktops: listing and health.

use crate::present::put;
use crate::table::{Access, Definition};
use crate::{Context, Outcome};
use deskglove_engine::tasks::Task;
use deskglove_engine::{Desktop, Engine};
use deskglove_machines::Power;
use deskglove_model::health::{self, Check};
use deskglove_model::protocol::system::{DesktopStatus, Diagnose};
use deskglove_model::{Code, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

/// A host that is down must not hold up the list.
const STATE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

/// `fields`, followed by what holds for the desktop whatever its state.
pub fn with_facts(mut fields: Value, engine: &Engine, desktop: &Desktop) -> Value {
    fields["kind"] = desktop.identity().kind.into();
    fields["input_allowed"] = engine.may_operate(desktop).into();
    desktop.identity().facts.iter().for_each(|(name, fact)| fields[name] = fact.clone());
    fields
}

/// What is wrong with the files that the host stores for it, and with the record of its owner.
fn faults(desktop: &Desktop, standing: Result<()>) -> Vec<Check> {
    let of_the_owner = standing.err().map(|error| Check::from_error("owner", error));
    desktop.machine.faults().into_iter().chain(of_the_owner).collect()
}

fn put_cause(fields: &mut Value, faults: Vec<Check>, of_its_state: Option<String>) {
    let mut causes: Vec<_> = of_its_state.into_iter().chain(faults.into_iter().map(|fault| fault.detail)).collect();
    causes.dedup();
    put(fields, "cause", (!causes.is_empty()).then(|| causes.join("; ")));
}

/// Who may change it now.
async fn add_standing(fields: &mut Value, Desktop { ownership, .. }: &Desktop, task: &Task) -> Result<()> {
    ownership.refresh().await?;
    fields["owner"] = json!(ownership.owner()?.map(|owner| {
        let this_task = ownership.is_task(&owner, &task.id);
        json!({ "task_id": owner.task_id, "idle_ms": owner.idle_ms(), "in_flight": owner.in_flight, "this_task": this_task })
    }));
    fields["held_by_user"] = ownership.is_held()?.into();
    Ok(())
}

pub async fn add_status(fields: &mut Value, desktop: &Desktop, status: DesktopStatus) -> Result<()> {
    fields["agent"] = json!(desktop.agent().await?);
    match status {
        DesktopStatus::Ready { session, screen, displays, .. } => {
            (fields["session"], fields["screen"], fields["displays"]) =
                (json!(session), json!(screen), json!(displays));
        }
        DesktopStatus::NoDisplay(cause) => fields["warning"] = format!("only commands and files work: {cause}").into(),
    }
    Ok(())
}

/// List the desktops. Every other tool takes one of their names as vm. A sandbox is private and yours to operate;
/// "local" is the user's own screen.
#[derive(JsonSchema)]
pub struct List {}

impl List {
    pub const RETURNS: &str = "`vms` (each with `name`, `id`, `state`, `kind`, `input_allowed`, and `owner` and `held_by_user` as in vm_status; a sandbox also `network`, `isolated`, `temporary`, `tmp_mb`, `mounts`; a pod also `pod`, `image`, `deadline_minutes`; `created` if it stays until vm_delete, with `created_as` if the config has taken its name; `cause` if it stopped by itself, its state is unknown, or [something stored for it](desktops.md#damaged-state) is wrong), `run_id`, `task_id`, and a `warning` if a cluster could not be asked";

    pub async fn run(engine: &Engine, task: &Task) -> Result<Outcome> {
        engine.desktops.discover();
        let trouble = engine.desktops.find_pods(None).await;
        // A cluster that has just failed is not waited for at length again.
        let patience = |desktop: &Desktop| {
            if trouble.is_some() && desktop.machine.lease().is_some() { STATE_TIMEOUT / 10 } else { STATE_TIMEOUT }
        };
        let describe = async |desktop: Arc<Desktop>| {
            let named = json!({ "name": desktop.name(), "id": desktop.name().to_lowercase(), "state": "unknown" });
            let (mut json, patience) = (with_facts(named, engine, &desktop), patience(&desktop));
            // Where its owner's record cannot be read, these stay unknown, and the cause says why.
            let standing = tokio::time::timeout(patience, add_standing(&mut json, &desktop, task));
            let (standing, state) = tokio::join!(standing, tokio::time::timeout(patience, desktop.machine.state()));
            let cause = match state {
                Ok(Ok(state)) => {
                    json["state"] = json!(state.power);
                    state.cause
                }
                Ok(Err(error)) => Some(error.reason),
                Err(_) => None,
            };
            put_cause(&mut json, faults(&desktop, standing.unwrap_or(Ok(()))), cause);
            json
        };
        let vms = futures_util::future::join_all(engine.desktops.all().into_iter().map(describe)).await;
        let mut json =
            json!({ "vms": vms, "run_id": engine.run_id, "task_id": Some(&task.id).filter(|id| !id.is_empty()) });
        if let Some(trouble) = trouble {
            json["warning"] = format!("desktops in pods may be missing: {}", trouble.reason).into();
        }
        Ok(json.into())
    }
}

/// A desktop's power state, owner, agent, session and screen size.
#[derive(Deserialize, JsonSchema)]
pub struct Status {}

impl Definition for Status {
    const NAME: &str = "vm_status";
    const TITLE: &str = "Desktop status";
    const ACCESS: Access = Access::Looks;
    const RETURNS: &str = "`vm`, `state`, the facts of vm_list, `owner` (null, or `task_id`, `idle_ms`, `in_flight`, `this_task`), `held_by_user` (a person has [taken over](viewer.md#taking-over)), `agent` (`\"offline\"`, with a `reason`, if it does not answer), `session`, `screen`, `displays`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, &Context { caller, desktop, task, .. }: &Context<'_>) -> Result<Outcome> {
        let mut json = with_facts(
            json!({ "vm": desktop.name(), "state": desktop.machine.state().await?.power }),
            caller.engine,
            desktop,
        );
        add_standing(&mut json, desktop, task).await?;
        put_cause(&mut json, desktop.machine.faults(), None);
        match desktop.status().await {
            Ok(status) => add_status(&mut json, desktop, status).await?,
            Err(error) => {
                json["agent"] = desktop
                    .agent()
                    .await
                    .ok()
                    .filter(|_| error.code == Code::AgentOutdated)
                    .map_or(json!("offline"), |agent| json!(agent));
                json["next"] = crate::failure::next_for(&error).into();
                json["reason"] = error.reason.into();
            }
        }
        Ok(json.into())
    }
}

/// Check what a desktop needs, on the host and inside it. Each check is ok, warn or fail, with what mends it.
#[derive(Deserialize, JsonSchema)]
pub struct Doctor {}

impl Definition for Doctor {
    const NAME: &str = "vm_doctor";
    const TITLE: &str = "Diagnose a desktop";
    const ACCESS: Access = Access::Looks;
    const RETURNS: &str =
        "`vm`, `status` (the worst of all), `checks` (each with `name`, `status`, `detail`, `suggestion`)";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let desktop = context.desktop;
        let mut checks = desktop.machine.diagnose().await;
        // A cluster that cannot be reached has failed a check already.
        let is_reachable = checks.iter().all(|check| check.status != health::Status::Fail);
        let refreshed = if is_reachable { desktop.ownership.refresh().await } else { Ok(()) };
        checks.extend(faults(desktop, refreshed.and_then(|()| desktop.ownership.owner().map(drop))));
        match desktop.machine.state().await.map(|state| (state.power, state.cause, state.next)) {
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
                Err(error) => checks.push(Check::fail("agent", &error.reason, crate::failure::next_for(&error))),
            },
            Ok((power, None, _)) => checks.push(Check::ok("power", format!("{power}, so nothing inside was checked"))),
            Ok((power, Some(cause), next)) => {
                checks.push(Check::warn("power", format!("{power}: {cause}"), next.unwrap_or("call vm_start".into())))
            }
        }
        for advice in checks.iter_mut().filter_map(|check| check.suggestion.as_mut()) {
            *advice = crate::advice::words(advice).into();
        }
        let status = checks.iter().map(|check| check.status).max().unwrap_or(health::Status::Ok);
        Ok(json!({ "vm": desktop.name(), "status": status, "checks": checks }).into())
    }
}
