//! Shell commands and background jobs.

use crate::present::{default_max_chars, put, put_excerpt};
use crate::table::{Access, Definition};
use crate::{Context, Outcome};
use deskglove_model::encoding::{EXAMPLES, Encoding};
use deskglove_model::protocol::command::{self, JobState, Shell};
use deskglove_model::protocol::system;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const EXEC_TIMEOUT_MS: u64 = 60_000;
const JOB_TIMEOUT_MS: u64 = 3_600_000;

#[derive(Deserialize, JsonSchema)]
pub struct Surroundings {
    /// The working folder on that desktop.
    cwd: Option<String>,
    /// Variables to add.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Run as root or administrator. Windows may ask its user first.
    #[serde(default)]
    admin: bool,
}

impl Surroundings {
    pub fn check(&self) -> Result<()> {
        if self.env.iter().any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
            return Err(Error::invalid("env", "has an empty name, a name with =, or a NUL character"));
        }
        Ok(())
    }

    pub fn for_agent(self) -> system::Surroundings {
        system::Surroundings { cwd: self.cwd.filter(|cwd| !cwd.is_empty()), env: self.env, admin: self.admin }
    }
}

/// For the streams that did not decode.
fn put_encoding_warning(json: &mut Value, faults: [Option<String>; 2]) {
    let named = ["stdout", "stderr"].into_iter().zip(faults);
    let faults: Vec<_> = named.filter_map(|(name, fault)| Some(format!("{name} {}", prefix(&fault?, 200)))).collect();
    let warning = format!("{}; to get the exact text, pass its encoding, such as {EXAMPLES}", faults.join(", and "));
    put(json, "encoding_warning", (!faults.is_empty()).then_some(warning));
}

/// Run a shell command on a desktop, to its end or as a job. A timeout or cancellation kills its whole process tree. For an app with a
/// window use vm_launch.
#[derive(Deserialize, JsonSchema)]
pub struct Exec {
    #[schemars(length(max = 100_000))]
    command: String,
    /// Default: sh, or powershell on Windows.
    shell: Option<Shell>,
    #[serde(flatten)]
    surroundings: Surroundings,
    /// Default 60,000; for a job, an hour.
    #[schemars(range(min = 1, max = 86_400_000))]
    timeout_ms: Option<u64>,
    /// Return a job_id for vm_job at once.
    #[serde(default)]
    background: bool,
    /// Of the output, such as cp850. Default: UTF-8.
    encoding: Option<String>,
    /// Longer output keeps its start and its end.
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 20, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Exec {
    const NAME: &str = "vm_exec";
    const TITLE: &str = "Run a command";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = "`exit_code` (null after a timeout), `stdout`, `stderr`, `timed_out`, `elapsed_ms`; for output that was cut, `truncated`, `stdout_bytes`, `stderr_bytes`; for output that did not decode, `encoding_warning`. With `background`, `job_id`, `pid`, `state`";

    fn check(&self) -> Result<()> {
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(Error::invalid("command", "is empty or holds a NUL character"));
        }
        self.encoding.as_deref().map(Encoding::named).transpose()?;
        self.surroundings.check()
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let timeout_ms = self.timeout_ms.unwrap_or(if self.background { JOB_TIMEOUT_MS } else { EXEC_TIMEOUT_MS });
        let command = command::Command {
            line: self.command,
            shell: self.shell,
            surroundings: self.surroundings.for_agent(),
            timeout_ms,
            encoding: self.encoding.as_deref().map(Encoding::named).transpose()?,
        };
        if self.background {
            let (job, _) = context.ask(command::StartJob(command), 0).await?;
            let next = format!("call vm_job with job_id {} and wait_ms", quoted(&job.job_id));
            return Ok(json!({ "job_id": job.job_id, "pid": job.pid, "state": job.state, "next": next }).into());
        }
        let (ran, _) = context.ask(command::Exec { command, max_chars: self.max_chars }, timeout_ms).await?;
        let mut json = json!({
            "exit_code": ran.exit_code,
            "stdout": prefix(&ran.stdout.text, self.max_chars),
            "stderr": prefix(&ran.stderr.text, self.max_chars),
            "timed_out": ran.exit_code.is_none(),
            "elapsed_ms": ran.elapsed_ms,
        });
        put_encoding_warning(&mut json, [ran.stdout.fault, ran.stderr.fault]);
        if ran.stdout.truncated || ran.stderr.truncated {
            json["truncated"] = true.into();
            json["stdout_bytes"] = ran.stdout.total_bytes.into();
            json["stderr_bytes"] = ran.stderr.total_bytes.into();
            json["next"] = "the middle was not kept; call vm_exec with a larger max_chars, or send the output to a file and read that in parts".into();
        }
        put(
            &mut json,
            "next",
            ran.exit_code
                .is_none()
                .then_some("the command was killed; call vm_exec with a larger timeout_ms or with background, or vm_launch for an app"),
        );
        Ok(json.into())
    }
}

/// Read a background job's state and its output from byte offsets, cancel it, or without job_id list the jobs. Any task can
/// read any job.
#[derive(Deserialize, JsonSchema)]
pub struct Job {
    job_id: Option<String>,
    /// Wait up to this long for new output or the end.
    #[serde(default)]
    #[schemars(range(max = 600_000))]
    wait_ms: u64,
    /// The stdout_next of the call before.
    #[serde(default)]
    stdout_offset: u64,
    #[serde(default)]
    stderr_offset: u64,
    /// Kill its whole process tree.
    #[serde(default)]
    cancel: bool,
    /// Default: that of its vm_exec.
    encoding: Option<String>,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 20, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Job {
    const NAME: &str = "vm_job";
    const TITLE: &str = "Read or cancel a job";
    const ACCESS: Access = Access::Alters;
    const RETURNS: &str = "`job_id`, `pid`, `command`, `state` (`running`, `exited`, `timed_out` or `cancelled`), `exit_code`, `elapsed_ms`, \
        `stdout`, `stderr`, `stdout_next`, `stderr_next`, `complete` (it has ended and all is read), and `stdout_dropped` or `stderr_dropped` \
        for bytes that are no longer kept, `lost_bytes` for those that a full disk did not take, and `encoding_warning`. Without `job_id`, `jobs`";

    fn changes(arguments: &Value) -> bool {
        arguments.get("cancel").is_some_and(|cancel| cancel != false)
    }

    fn check(&self) -> Result<()> {
        self.encoding.as_deref().map(Encoding::named).transpose()?;
        if self.cancel && self.job_id.is_none() {
            Err(Error::invalid("job_id", "is required to cancel"))
        } else {
            Ok(())
        }
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let Self { job_id, wait_ms, stdout_offset, stderr_offset, cancel, encoding, max_chars } = self;
        let encoding = encoding.as_deref().map(Encoding::named).transpose()?;
        let offsets = [stdout_offset, stderr_offset];
        let Some(job_id) = job_id else {
            return Ok(json!({ "jobs": context.ask(command::ListJobs, 0).await?.0 }).into());
        };
        let (read, _) =
            context.ask(command::ReadJob { job_id, offsets, wait_ms, cancel, encoding, max_chars }, wait_ms).await?;
        let mut json = json!(read.job);
        for ((name, stream), offset) in ["stdout", "stderr"].into_iter().zip(&read.streams).zip(offsets) {
            put_excerpt(context, &mut json, name, stream, read.job.state == JobState::Running, max_chars);
            json[format!("{name}_next")] = stream.end.into();
            put(&mut json, &format!("{name}_dropped"), stream.start.checked_sub(offset).filter(|dropped| *dropped > 0));
        }
        put_encoding_warning(&mut json, read.faults);
        put(&mut json, "lost_bytes", Some(read.lost_bytes).filter(|lost| *lost > 0));
        let complete =
            read.job.state != JobState::Running && read.streams.iter().all(|stream| stream.end >= stream.total);
        json["complete"] = complete.into();
        let [out, err] = read.streams.map(|stream| stream.end);
        put(
            &mut json,
            "next",
            (!complete)
                .then(|| format!("call vm_job with stdout_offset {out}, stderr_offset {err} and wait_ms for more")),
        );
        Ok(json.into())
    }
}
