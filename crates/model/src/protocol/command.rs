//! Shell commands, run to their end or as jobs.

use super::system::Surroundings;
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
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Exec {
    pub command: Command,
    /// For both streams together.
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub total_bytes: u64,
    pub truncated: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Executed {
    /// `None` when it timed out.
    pub exit_code: Option<i32>,
    pub stdout: Output,
    pub stderr: Output,
    pub elapsed_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StartJob(pub Command);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running,
    Exited,
    TimedOut,
    Cancelled,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub job_id: String,
    pub pid: u32,
    pub command: String,
    pub state: JobState,
    pub exit_code: Option<i32>,
    pub elapsed_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListJobs;

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadJob {
    pub job_id: String,
    /// In bytes, for standard output and standard error.
    pub offsets: [u64; 2],
    pub wait_ms: u64,
    pub cancel: bool,
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct JobOutput {
    pub job: Job,
    pub streams: [super::files::Excerpt; 2],
}
