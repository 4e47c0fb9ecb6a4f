//! What a host and an agent say to each other. Requests are multiplexed by id, and none is ever sent twice.

pub mod act;
pub mod command;
pub mod files;
pub mod frame;
pub mod inspect;
pub mod log;
pub mod observe;
pub mod port;
pub mod registry;
mod secret;
mod stuffing;
pub mod system;
pub mod transfer;
pub mod viewer;
pub mod wait;

pub use secret::Secret;

use crate::Result;
use crate::window::WindowRef;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// The version of the protocol. Raise it whenever a message changes in a release. `Hello` and `Welcome` never do, so that a mismatch can be reported.
pub const GENERATION: u32 = 2;

/// The most requests that one connection may have under way.
pub const MAX_IN_FLIGHT: usize = 128;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// Opens a conversation under the frame's nonce, and ends any earlier one on this stream, unless that is a VM's port.
    Hello,
    /// Ids only rise. A request whose id does not is a replay, and is ignored.
    Request {
        id: u64,
        request: Value,
        #[serde(default)]
        trace: log::Trace,
    },
    Cancel {
        id: u64,
    },
    /// The secrets that an earlier agent of this desktop reported, so that the new agent knows them too.
    Secrets(Vec<String>),
    /// The answer to [`ToHost::Recognize`].
    Recognized {
        id: u64,
        result: Result<crate::ocr::Reading>,
    },
    /// The agent answers a ping at once, however long the requests take.
    Ping,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToHost {
    Welcome(AgentInfo),
    Reply {
        id: u64,
        /// It stays text until its request tells its type, which spares a large tree a second form in memory.
        result: Result<Box<RawValue>>,
    },
    Progress {
        id: u64,
        note: String,
    },
    /// Asks for the text in the PNG that is the payload, for the request `id`. A request asks one such question at a time.
    Recognize {
        id: u64,
    },
    /// The secrets that this host has not been told yet. They come before any reply that could repeat them.
    Secrets(Vec<Secret>),
    Pong,
    /// The agent's log lines that no host has been sent yet.
    Log(Vec<log::LogLine>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentInfo {
    pub protocol: u32,
    pub version: String,
    pub os: String,
    pub pid: u32,
    /// Tells a VM's agent from the one that it replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installation: Option<String>,
}

/// A request, tied to the type of its reply.
pub trait AgentRequest: Into<Request> {
    type Reply: Serialize + DeserializeOwned;
}

impl Request {
    /// The window that a request which only looks is about, if it names one.
    pub fn window_looked_at(&self) -> Option<WindowRef> {
        match self {
            Self::Find(find) => Some(find.scope.window()),
            Self::Read(read) => Some(read.source.window()),
            Self::Picture(picture) => Some(picture.source.window()),
            Self::Wait(wait) => wait.condition.window(),
            Self::TreeChanges(request) => Some(WindowRef::Handle(request.subject.handle)),
            Self::AwaitChange(request) => Some(WindowRef::Handle(request.subject.handle)),
            Self::ReadProperties(request) => Some(WindowRef::Handle(request.subject.handle)),
            _ => None,
        }
    }
}

macro_rules! requests {
    ($($name:ident($request:ty) -> $reply:ty,)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Request {
            $($name(Box<$request>),)*
        }
        impl Request {
            /// The kind of request, for the log. Its content may be secret.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)*
                }
            }
        }
        $(
            impl From<$request> for Request {
                fn from(request: $request) -> Self {
                    Self::$name(Box::new(request))
                }
            }
            impl AgentRequest for $request {
                type Reply = $reply;
            }
        )*
    };
}

requests! {
    Status(system::Status) -> system::DesktopStatus,
    Diagnose(system::Diagnose) -> Vec<crate::health::Check>,
    ReplaceAgent(port::ReplaceAgent) -> (),
    Launch(system::Launch) -> system::Launched,
    Fingerprint(system::Fingerprint) -> String,
    ListApps(system::ListApps) -> system::Apps,
    ListProcesses(system::ListProcesses) -> Vec<system::Process>,
    Kill(system::Kill) -> system::Killed,
    GetClipboard(system::GetClipboard) -> Option<String>,
    SetClipboard(system::SetClipboard) -> bool,
    Notify(system::Notify) -> (),
    Registry(registry::Registry) -> registry::Listing,
    Fetch(system::Fetch) -> system::Fetched,
    Exec(command::Exec) -> command::Executed,
    StartJob(command::StartJob) -> command::Job,
    ReadJob(command::ReadJob) -> command::JobOutput,
    ListJobs(command::ListJobs) -> Vec<command::Job>,
    Describe(files::Describe) -> Vec<files::FileInfo>,
    ReadFile(files::ReadFile) -> files::Content,
    ChangeFile(files::ChangeFile) -> files::Changed,
    FindFiles(files::FindFiles) -> files::FoundFiles,
    Locate(transfer::Locate) -> transfer::Location,
    ListTree(transfer::ListTree) -> Vec<transfer::Entry>,
    ProbeFiles(transfer::ProbeFiles) -> Vec<Result<Option<transfer::Entry>>>,
    MakeFolders(transfer::MakeFolders) -> Vec<Result<()>>,
    UploadFiles(transfer::UploadFiles) -> Vec<Result<()>>,
    Upload(transfer::Upload) -> (),
    EndTransfer(transfer::EndTransfer) -> (),
    DownloadFiles(transfer::DownloadFiles) -> Vec<Result<()>>,
    Download(transfer::Download) -> transfer::Version,
    ApplyMirror(transfer::ApplyMirror) -> transfer::Mirrored,
    ListWindows(observe::ListWindows) -> observe::Windows,
    Observe(observe::Observe) -> observe::Observed,
    Find(observe::Find) -> observe::Found,
    Read(observe::Read) -> observe::Content,
    Picture(observe::Picture) -> observe::Pictured,
    Act(act::Act) -> act::Acted,
    Arrange(act::Arrange) -> act::Arranged,
    Wait(wait::Wait) -> wait::Waited,
    TreeChanges(inspect::TreeChanges) -> inspect::Changes,
    AwaitChange(inspect::AwaitChange) -> u64,
    ReadProperties(inspect::ReadProperties) -> Vec<crate::live::Property>,
    EditProperty(inspect::EditProperty) -> inspect::Edited,
    WatchScreen(viewer::WatchScreen) -> Option<crate::image::ScreenUpdate>,
    Steer(viewer::Steer) -> (),
}
