//! What a host and an agent say to each other. Requests are multiplexed by id, and none is ever sent twice.

pub mod act;
pub mod frame;
pub mod observe;
pub mod system;
pub mod wait;

use crate::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Raised whenever a message changes. `Hello` and `Welcome` never do, so that a mismatch can be reported.
pub const GENERATION: u32 = 1;

/// The most requests that one connection may have under way.
pub const MAX_IN_FLIGHT: usize = 128;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// Opens a conversation under the frame's nonce, and ends any earlier one on this stream.
    Hello,
    /// Ids only rise; one that does not is a replay and is ignored.
    Request {
        id: u64,
        request: Value,
    },
    Cancel {
        id: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToHost {
    Welcome(AgentInfo),
    /// Sent unasked by an agent that cannot open its desktop, before it ends.
    Unavailable(crate::Error),
    Reply {
        id: u64,
        result: Result<Value>,
    },
    Progress {
        id: u64,
        note: String,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentInfo {
    pub protocol: u32,
    pub version: String,
    pub os: String,
    pub pid: u32,
}

/// A request, tied to the type of its reply.
pub trait Call: Into<Request> {
    type Reply: Serialize + DeserializeOwned;
}

macro_rules! requests {
    ($($name:ident($request:ty) -> $reply:ty,)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Request {
            $($name(Box<$request>),)*
        }
        $(
            impl From<$request> for Request {
                fn from(request: $request) -> Self {
                    Self::$name(Box::new(request))
                }
            }
            impl Call for $request {
                type Reply = $reply;
            }
        )*
    };
}

requests! {
    Status(system::Status) -> system::DesktopStatus,
    Diagnose(system::Diagnose) -> Vec<crate::health::Check>,
    Launch(system::Launch) -> system::Launched,
    Exec(system::Exec) -> system::Executed,
    ListWindows(observe::ListWindows) -> observe::Windows,
    Observe(observe::Observe) -> observe::Observed,
    Find(observe::Find) -> observe::Found,
    Read(observe::Read) -> observe::Content,
    Act(act::Act) -> act::Acted,
    Arrange(act::Arrange) -> act::Arranged,
    Wait(wait::Wait) -> wait::Waited,
}
