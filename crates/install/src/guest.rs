//! Installs the agent inside a VM.

use crate::output::say;
use anyhow::{Context, Result};
use clap::ValueEnum;
use deskglove_platform::guest;

/// The maker and the model that the firmware of a Hyper-V guest reports.
const HYPERV_HARDWARE: [&str; 2] = ["Microsoft Corporation", "Virtual Machine"];

/// How the host reaches the agent.
#[derive(Clone, Copy, ValueEnum)]
pub enum Link {
    Virtio,
    Hyperv,
}

/// Without `link`, the VM's hardware decides. A host that drives the install passes an `id`, by which it knows the agent.
pub fn install(link: Option<Link>, id: Option<String>) -> Result<()> {
    let is_hyperv = guest::hardware().iter().map(|word| word.trim()).eq(HYPERV_HARDWARE);
    let flag = match link.unwrap_or(if is_hyperv { Link::Hyperv } else { Link::Virtio }) {
        Link::Virtio => "--port",
        Link::Hyperv => "--hyperv",
    };
    deskglove_agent::install(id, flag).context("the agent was not installed; that takes sudo or an administrator")?;
    say(format_args!("The agent is installed as {}.", guest::installed_program().display()));
    Ok(())
}

pub fn uninstall() -> Result<()> {
    guest::uninstall()?;
    say("No agent is installed now.");
    Ok(())
}
