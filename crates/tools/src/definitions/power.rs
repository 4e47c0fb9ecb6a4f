//! Starting, stopping and unlocking a desktop.

use super::default_of;
use super::desktop::{add_status, with_facts};
use crate::present::put;
use crate::table::{Access, Definition};
use crate::{Context, Outcome, Set};
use deskglove_machines::Power;
use deskglove_machines::hypervisor::Stop;
use deskglove_model::Result;
use deskglove_model::protocol::system::{DesktopStatus, Session};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;

const MAX_CLOCK_SKEW_MS: u64 = 10_000;

async fn read_back(Context { desktop, .. }: &Context<'_>) -> Result<Outcome> {
    Ok(json!({ "vm": desktop.name(), "state": desktop.machine.state().await?.power }).into())
}

/// For a guest whose memory has just come back.
pub fn clock_warning(status: &DesktopStatus) -> Option<String> {
    let DesktopStatus::Ready { unix_ms, .. } = status else { return None };
    let skew = unix_ms.abs_diff(jiff::Timestamp::now().as_millisecond());
    (skew > MAX_CLOCK_SKEW_MS)
        .then(|| format!("the guest's clock is off by {} s, and its agent may not set it", skew / 1000))
}

/// Start or resume a desktop and wait until it is usable; a locked VM is unlocked as by vm_unlock. Also recovers a sandbox
/// whose agent or display died. One that runs is left as it is.
#[derive(Deserialize, JsonSchema)]
pub struct Start {
    /// For a VM; it runs on afterwards.
    #[serde(default = "default_of::<300_000>")]
    #[schemars(range(max = 1_800_000))]
    timeout_ms: u64,
}

impl Definition for Start {
    const NAME: &str = "vm_start";
    const TITLE: &str = "Start a desktop";
    const ACCESS: Access = Access::Starts;
    const RETURNS: &str = "`previous_state`, and the fields of vm_status";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let &Context { caller, desktop, .. } = context;
        let previous = desktop.machine.state().await?.power;
        let mut status = desktop.start(Duration::from_millis(self.timeout_ms), caller.progress).await?;
        if let (DesktopStatus::Ready { session: Session { locked: true, .. }, .. }, Some(_)) =
            (&status, desktop.machine.as_vm())
        {
            desktop.unlock().await.map_err(|error| error.with_state(Power::Running))?;
            status = desktop.status().await?;
        }
        let mut json = with_facts(
            json!({ "vm": desktop.name(), "state": Power::Running, "previous_state": previous }),
            caller.engine,
            desktop,
        );
        put(&mut json, "warning", clock_warning(&status).filter(|_| matches!(previous, Power::Saved | Power::Paused)));
        if let DesktopStatus::Ready { session, .. } = &status
            && let Some(obstacle) = session.obstacle()
        {
            json["warning"] = format!("its windows cannot be operated now: {obstacle}").into();
            put(
                &mut json,
                "next",
                session
                    .switched_away
                    .then_some("call vm_key without a target, with the desktop's keys; they are often ctrl+alt+f7"),
            );
        }
        add_status(&mut json, desktop, status).await?;
        put(&mut json, "next", (previous == Power::Off).then_some("call vm_launch to open an app"));
        Ok(json.into())
    }
}

/// Ask a VM to shut down, and wait. It is never forced: save or close programs first, or use vm_save.
#[derive(Deserialize, JsonSchema)]
pub struct ShutDown {
    /// The guest may still shut down later.
    #[serde(default = "default_of::<120_000>")]
    #[schemars(range(max = 1_800_000))]
    timeout_ms: u64,
}

impl Definition for ShutDown {
    const NAME: &str = "vm_shutdown";
    const TITLE: &str = "Shut a VM down";
    const ACCESS: Access = Access::TurnsOff;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `state`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        context.desktop.shut_down(Duration::from_millis(self.timeout_ms)).await?;
        read_back(context).await
    }
}

/// Turn a desktop off at once. Its apps are killed, and unsaved work or a saved state is lost; its files stay.
#[derive(Deserialize, JsonSchema)]
pub struct TurnOff {}

impl Definition for TurnOff {
    const NAME: &str = "vm_turn_off";
    const TITLE: &str = "Turn a desktop off";
    const ACCESS: Access = Access::TurnsOff;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `state`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        context.desktop.turn_off().await?;
        read_back(context).await
    }
}

/// Write a VM's memory to disk and stop it. vm_start goes on from there, and vm_create copies it quickly.
#[derive(Deserialize, JsonSchema)]
pub struct Save {}

impl Definition for Save {
    const NAME: &str = "vm_save";
    const TITLE: &str = "Save a VM";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `state`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        context.desktop.suspend(Stop::Save).await?;
        read_back(context).await
    }
}

/// Freeze a running VM in memory until vm_start.
#[derive(Deserialize, JsonSchema)]
pub struct Pause {}

impl Definition for Pause {
    const NAME: &str = "vm_pause";
    const TITLE: &str = "Pause a VM";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `state`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        context.desktop.suspend(Stop::Pause).await?;
        read_back(context).await
    }
}

/// Unlock a VM's session with the password that the user has stored. It is typed once, and only at a lock screen.
#[derive(Deserialize, JsonSchema)]
pub struct Unlock {}

impl Definition for Unlock {
    const NAME: &str = "vm_unlock";
    const TITLE: &str = "Unlock a VM";
    const ACCESS: Access = Access::Adds;
    const SET: Set = Set::Machine;
    const RETURNS: &str = "`vm`, `was_locked`, `locked` (false)";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let was_locked = context.desktop.unlock().await?;
        Ok(json!({ "vm": context.desktop.name(), "was_locked": was_locked, "locked": false }).into())
    }
}
