//! A VM has one port for all servers, and its memory can be saved at any moment. So whoever holds the host's end
//! says more than a server does, in frames of a nonce that no conversation has.
//!
//! These messages never change, so that an agent of any age can be reached and replaced.

use serde::{Deserialize, Serialize};

pub const NAME: &str = "org.deskglove.agent";
/// On Hyper-V the port is a socket, and this is its number.
pub const HYPERV_PORT: u32 = 8770;
pub const NONCE: u64 = 0;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToPort {
    Ping,
    /// Asks the agent to go quiet. A snapshot that is taken while a reply is backed up wedges the port on every load.
    #[serde(rename = "Hold")]
    Quiesce {
        mark: u64,
        flush_disks: bool,
    },
    #[serde(rename = "Release")]
    Resume,
    /// Ends all conversations, and resumes an agent that is quiesced.
    Reset {
        unix_ms: Option<i64>,
    },
    /// Ends the conversation with that nonce.
    Close(u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromPort {
    /// A new agent, which knows no conversation.
    Started,
    Pong,
    /// Nothing follows this until the agent is resumed.
    #[serde(rename = "Held")]
    Quiesced(u64),
    /// A request came under this nonce, which has no conversation, and was not run.
    Unknown(u64),
}

/// The payload is the new agent's program, which then reports `installation`.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReplaceAgent {
    pub installation: String,
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn quiescing_keeps_the_names_that_every_agent_knows() {
        let messages = json!([ToPort::Quiesce { mark: 1, flush_disks: true }, FromPort::Quiesced(1), ToPort::Resume]);
        assert_eq!(messages, json!([{ "Hold": { "mark": 1, "flush_disks": true } }, { "Held": 1 }, "Release"]));
    }
}
