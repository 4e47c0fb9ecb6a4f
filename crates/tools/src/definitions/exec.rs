use crate::parts::command::{Surroundings, encoding_warning, named_encoding};
use crate::prelude::*;
use deskglove_model::protocol::command::{self, JobState, Shell};
use deskglove_model::text::{prefix, quoted};

const EXEC_TIMEOUT_MS: u64 = 60_000;
const JOB_TIMEOUT_MS: u64 = 3_600_000;

/// Run a shell command on a desktop, to its end or as a job. A timeout or cancellation kills its whole process tree. For an app with a
/// window use vm_launch.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Exec {
    #[schemars(length(max = 100_000))]
    pub command: String,
    /// Default: sh, or powershell on Windows.
    pub shell: Option<Shell>,
    #[serde(flatten)]
    pub surroundings: Surroundings,
    /// Default 60,000; for a job, an hour.
    #[schemars(range(min = 1, max = 86_400_000))]
    pub timeout_ms: Option<u64>,
    /// Return a job_id for vm_job at once.
    #[serde(default)]
    pub background: bool,
    /// Of the output, such as cp850. Default: UTF-8.
    pub encoding: Option<String>,
    /// Longer output keeps its start and its end.
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 20, max = 4_000_000))]
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ExecOutput {
    Finished(FinishedCommand),
    Started(StartedJob),
}

/// How the command ended, and what it printed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FinishedCommand {
    /// Null after a timeout.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
    pub elapsed_ms: u64,
    /// Present for output that did not decode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding_warning: Option<String>,
    /// The output was cut. `stdout_bytes` and `stderr_bytes` then give its whole length.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

/// With `background`, the job.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StartedJob {
    pub job_id: OwnText,
    pub pid: u32,
    pub state: JobState,
    pub next: OwnText,
}

impl Definition for Exec {
    type Output = ExecOutput;
    const NAME: &str = "vm_exec";
    const TITLE: &str = "Run a command";
    const ACCESS: Access = Access::Operates;
    const STARTS_PROGRAMS: bool = true;

    fn check(&self) -> Result<()> {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(Error::invalid("command", "is empty or holds a NUL character"));
        }
        named_encoding(self.encoding.as_deref()).and_then(|_| self.surroundings.check())
    }

    fn reading(call: &CallRecord) -> Option<Reading> {
        let finished = call.output::<FinishedCommand>().filter(|finished| finished.exit_code == Some(0))?;
        Some(Reading::Command(finished.stdout))
    }
}

impl DesktopTool for Exec {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let timeout_ms = self.timeout_ms.unwrap_or(if self.background { JOB_TIMEOUT_MS } else { EXEC_TIMEOUT_MS });
        let command = command::Command {
            line: self.command,
            shell: self.shell,
            surroundings: self.surroundings.for_agent(),
            timeout_ms,
            encoding: named_encoding(self.encoding.as_deref())?,
        };
        if self.background {
            let (job, _) = context.ask(command::StartJob(command), 0).await?;
            let next = format!("call vm_job with job_id {} and wait_ms", quoted(&job.job_id)).into();
            return Ok(ExecOutput::Started(StartedJob {
                job_id: job.job_id.into(),
                pid: job.pid,
                state: job.state,
                next,
            }));
        }
        let (ran, _) = context.ask(command::Exec { command, max_chars: self.max_chars }, timeout_ms).await?;
        let (timed_out, truncated) = (ran.exit_code.is_none(), ran.stdout.truncated || ran.stderr.truncated);
        let after_a_timeout =
            "the command was killed; call vm_exec with a larger timeout_ms or with background, or vm_launch for an app";
        let after_a_cut = "the middle was not kept; call vm_exec with a larger max_chars, or send the output to a file and read that in parts";
        Ok(ExecOutput::Finished(FinishedCommand {
            exit_code: ran.exit_code,
            stdout: prefix(&ran.stdout.text, self.max_chars).into(),
            stderr: prefix(&ran.stderr.text, self.max_chars).into(),
            timed_out,
            elapsed_ms: ran.elapsed_ms,
            encoding_warning: encoding_warning([ran.stdout.fault, ran.stderr.fault]),
            truncated,
            stdout_bytes: truncated.then_some(ran.stdout.total_bytes),
            stderr_bytes: truncated.then_some(ran.stderr.total_bytes),
            next: timed_out.then(|| after_a_timeout.into()).or(truncated.then(|| after_a_cut.into())),
        }))
    }
}
