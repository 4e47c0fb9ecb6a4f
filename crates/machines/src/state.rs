//! Whether a desktop runs, and why it does not.

use crate::grants::Grants;
use deskglove_model::{Advice, Power};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct State {
    pub power: Power,
    /// Why the desktop does not run, if no one stopped it.
    pub cause: Option<String>,
    /// What the caller should do, where simply starting the desktop would not help.
    pub next: Option<Advice>,
    /// Why no agent will answer, where the host can tell that without asking the agent.
    pub no_agent: Option<String>,
    /// What a sandbox that runs was given of its host.
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Box<Grants>,
}

impl From<Power> for State {
    fn from(power: Power) -> Self {
        Self { power, cause: None, next: None, no_agent: None, grants: Box::default() }
    }
}
