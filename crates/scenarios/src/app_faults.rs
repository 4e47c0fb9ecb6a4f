//! Asks the apps that a scenario has launched whether they have failed, whatever its steps and checks look at.

use deskglove_engine::Desktop;
use deskglove_machines::link::Progress;
use deskglove_model::protocol::command::{JobOutput, ReadJob};
use deskglove_model::text::CUT_MARK;
use serde::Deserialize;
use std::time::Duration;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// This much is shown of each stream.
const SHOWN_OUTPUT_BYTES: usize = 1300;

/// A way in which an app can fail.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Crash,
    Exception,
    PageError,
    Freeze,
}

pub struct LaunchedApp {
    pub job_id: String,
    /// The line of the step that launched it.
    pub line: usize,
}

impl LaunchedApp {
    /// This is no call of a tool, so that the evidence is not crowded with it. It gives `None` once the job is forgotten,
    /// as it is after a restore.
    async fn read(&self, desktop: &Desktop, offsets: [u64; 2], max_chars: usize, settle: bool) -> Option<JobOutput> {
        let job_id = self.job_id.clone();
        let request = ReadJob { job_id, offsets, wait_ms: 0, cancel: false, settle, encoding: None, max_chars };
        Some(desktop.call(request, &[], READ_TIMEOUT, &Progress::default()).await.ok()?.0)
    }

    /// The end of its standard output, and then that of its standard error.
    async fn last_output(&self, desktop: &Desktop, known: &JobOutput) -> Option<String> {
        let offsets = known.streams.each_ref().map(|stream| stream.total.saturating_sub(SHOWN_OUTPUT_BYTES as u64));
        let read = self.read(desktop, offsets, 2 * SHOWN_OUTPUT_BYTES, false).await?;
        let printed = read.streams.iter().filter(|stream| !stream.text.trim().is_empty());
        let text: String = printed
            .flat_map(|stream| [if stream.start > 0 { CUT_MARK } else { "\n" }, stream.text.trim_end()])
            .collect();
        (!text.is_empty()).then(|| format!(", and last printed:{text}"))
    }

    /// Describes a fault of the app that is not among the `allowed` ones. With `settle`, the app may first finish
    /// what it has begun.
    pub async fn fault(&self, desktop: &Desktop, allowed: &[Fault], settle: bool) -> Option<String> {
        let (read, app) =
            (self.read(desktop, [u64::MAX; 2], 1, settle).await?, format!("the app of line {}", self.line));
        let counts = |fault| !allowed.contains(&fault);
        let own = read.job.exit.crashed.then(|| (app.clone(), &read.job.exit));
        let helpers = read.crashed_helper.as_ref().map(|helper| (format!("a process of {app}"), &helper.exit));
        if let Some((who, exit)) = own.or(helpers).filter(|_| counts(Fault::Crash)) {
            let output = self.last_output(desktop, &read).await.unwrap_or_default();
            return Some(format!("{who} crashed with {}{output}", exit.describe()));
        }
        // The exception of which an app has died is part of its crash.
        let has_crashed = read.job.exit.crashed || read.crashed_helper.is_some();
        match read.traceback.filter(|_| counts(Fault::Exception) && !has_crashed) {
            Some(traceback) => Some(format!("{app} reported an exception:\n{traceback}")),
            None if !read.page_errors.is_empty() && counts(Fault::PageError) => {
                Some(format!("a page in {app} had an error:\n{}", read.page_errors.join("\n")))
            }
            None => (read.is_frozen && counts(Fault::Freeze))
                .then(|| format!("{app} is frozen: its window does not respond")),
        }
    }
}
