//! Shell commands, run to their end or as jobs, and the jobs of launched apps.

use super::system::Surroundings;
use crate::Exit;
use crate::encoding::Encoding;
use crate::text::OwnText;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shell {
    Sh,
    Bash,
    Powershell,
    Cmd,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub line: String,
    pub shell: Option<Shell>,
    pub surroundings: Surroundings,
    pub timeout_ms: u64,
    /// The encoding of the command's output.
    pub encoding: Option<Encoding>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Exec {
    pub command: Command,
    /// The limit for both streams together.
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub total_bytes: u64,
    pub truncated: bool,
    /// Why the text may not be what was written.
    pub fault: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Executed {
    /// The exit code is `None` if the command timed out.
    pub exit_code: Option<i32>,
    pub stdout: Output,
    pub stderr: Output,
    pub elapsed_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StartJob(pub Command);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running,
    Exited,
    TimedOut,
    Cancelled,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    #[schemars(with = "OwnText")]
    pub job_id: String,
    pub pid: u32,
    pub command: String,
    /// The job is a launched app.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub app: bool,
    pub state: JobState,
    #[serde(flatten)]
    pub exit: Exit,
    pub elapsed_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListJobs;

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadJob {
    pub job_id: String,
    /// Where to start reading standard output and standard error, in bytes.
    pub offsets: [u64; 2],
    pub wait_ms: u64,
    pub cancel: bool,
    /// Whether to wait first for an app to come to rest.
    pub settle: bool,
    /// An encoding to use in place of the one that the job was started with.
    pub encoding: Option<Encoding>,
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct JobOutput {
    pub job: Job,
    pub streams: [super::files::Excerpt; 2],
    /// For each stream, why the text may not be what was written.
    pub faults: [Option<String>; 2],
    /// How many bytes of output the disk had no room for.
    pub lost_bytes: u64,
    /// The first report of an exception that an app has printed.
    pub traceback: Option<String>,
    pub page_errors: Vec<String>,
    pub crashed_helper: Option<crate::effect::Exited>,
    /// The app did not come to rest, and answers nothing.
    pub is_frozen: bool,
}
