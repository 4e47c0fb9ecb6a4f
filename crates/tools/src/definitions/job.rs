use crate::parts::command::{encoding_warning, named_encoding};
use crate::parts::paging::excerpt_text;
use crate::prelude::*;
use deskglove_model::protocol::act::Exited;
use deskglove_model::protocol::command::{self, JobState};

/// Read the state and output of a launched app or a background command from byte offsets, cancel it, or without job_id list
/// the jobs. Any task can read any job.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub job_id: Option<OwnText>,
    /// Wait up to this long for new output or the end.
    #[serde(default)]
    #[schemars(range(max = 600_000))]
    pub wait_ms: u64,
    /// The stdout_next of the call before.
    #[serde(default)]
    pub stdout_offset: u64,
    #[serde(default)]
    pub stderr_offset: u64,
    /// Kill its whole process tree.
    #[serde(default)]
    pub cancel: bool,
    /// First let an app come to rest, so that a late crash or a freeze shows.
    #[serde(default)]
    pub settle: bool,
    /// Default: that of its vm_exec.
    pub encoding: Option<String>,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 20, max = 4_000_000))]
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum JobOutput {
    Read(Box<JobReading>),
    /// Without `job_id`, the jobs.
    Listed {
        jobs: Vec<command::Job>,
    },
}

/// The job's state, and its output from the offsets on.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobReading {
    #[serde(flatten)]
    pub job: command::Job,
    pub stdout: String,
    pub stdout_next: u64,
    /// The bytes after the offset that are no longer kept, like `stderr_dropped`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_dropped: Option<u64>,
    pub stderr: String,
    pub stderr_next: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_dropped: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding_warning: Option<String>,
    /// The bytes that a full disk did not take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_bytes: Option<u64>,
    /// For an app, the first [report of an exception](usage.md#the-app-as-a-witness) that it printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceback: Option<String>,
    /// For a browser that was launched with `inspect`, the first 10 errors that its pages threw.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub page_errors: Vec<String>,
    /// Another process of the app, which had a window, has crashed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crashed_helper: Option<Exited>,
    /// With `settle`: the app's window has not responded for 10 s.
    #[serde(default, skip_serializing_if = "is_false")]
    pub frozen: bool,
    /// The job has ended, and all its output is read.
    pub complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

impl Definition for Job {
    type Output = JobOutput;
    const NAME: &str = "vm_job";
    const TITLE: &str = "Read or cancel a job";
    const ACCESS: Access = Access::Alters;
    const REPLAY: Replay = Replay::Always;

    fn changes(&self) -> bool {
        self.cancel
    }

    fn check(&self) -> Result<()> {
        named_encoding(self.encoding.as_deref())?;
        if self.cancel && self.job_id.is_none() {
            return Err(Error::invalid("job_id", "is required to cancel"));
        }
        Ok(())
    }
}

impl DesktopTool for Job {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let Self { job_id, wait_ms, stdout_offset, stderr_offset, cancel, settle, encoding, max_chars } = self;
        let (encoding, offsets) = (named_encoding(encoding.as_deref())?, [stdout_offset, stderr_offset]);
        let Some(OwnText(job_id)) = job_id else {
            return Ok(JobOutput::Listed { jobs: context.ask(command::ListJobs, 0).await?.0 });
        };
        let (read, _) = context
            .ask(command::ReadJob { job_id, offsets, wait_ms, cancel, settle, encoding, max_chars }, wait_ms)
            .await?;
        let (is_running, [out, err]) = (read.job.state == JobState::Running, &read.streams);
        let complete = !is_running && read.streams.iter().all(|stream| stream.end >= stream.total);
        let if_any = |bytes: u64| (bytes > 0).then_some(bytes);
        let (stdout_next, stderr_next) = (out.end, err.end);
        let next =
            format!("call vm_job with stdout_offset {stdout_next}, stderr_offset {stderr_next} and wait_ms for more");
        Ok(JobOutput::Read(Box::new(JobReading {
            job: read.job,
            stdout: excerpt_text(context, out, is_running, max_chars),
            stdout_next,
            stdout_dropped: if_any(out.start.saturating_sub(stdout_offset)),
            stderr: excerpt_text(context, err, is_running, max_chars),
            stderr_next,
            stderr_dropped: if_any(err.start.saturating_sub(stderr_offset)),
            encoding_warning: encoding_warning(read.faults),
            lost_bytes: if_any(read.lost_bytes),
            traceback: read.traceback,
            page_errors: read.page_errors,
            crashed_helper: read.crashed_helper,
            frozen: read.is_frozen,
            complete,
            next: (!complete).then(|| next.into()),
        })))
    }
}
