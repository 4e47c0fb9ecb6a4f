//! One run from end to end: leases a desktop, executes the scenario, saves the evidence of a failure, and tidies up.

use crate::execution::Execution;
use crate::failure_class::FailureClass;
use crate::file::{Os, Scenario};
use crate::leftovers::Leftovers;
use crate::pool::{DesktopPool, Lease, Reset};
use crate::results::{Failure, RunResult, Verdict, report_beside};
use anyhow::{Context, Result};
use deskglove_engine::HostDirs;
use deskglove_machines::link::Progress;
use deskglove_server::error_text;
use deskglove_tools::types::Observe;
use deskglove_tools::{Caller, Offer};
use serde_json::json;
use std::fs::File;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;
use zip::ZipArchive;

const LAST_LOOK_TIMEOUT: Duration = Duration::from_secs(30);

/// The settings and the state that all runs share.
pub struct Runner {
    pub pool: DesktopPool,
    pub offer: Offer,
    pub host_dirs: HostDirs,
    pub out: PathBuf,
    pub screen: Option<(u16, u16)>,
    pub tests_the_checks: bool,
    pub updates_screenshots: bool,
    pub stop: CancellationToken,
    /// The desktop's operating system, which the first run finds out.
    pub os: OnceLock<Os>,
}

/// Makes a file name from a scenario's name. If that had to be changed, a hash is added, so that two scenarios never
/// share a file.
fn evidence_name(scenario: &str, number: u32) -> String {
    let mut stem = scenario.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if stem != scenario || stem.len() > 100 {
        stem = format!("{}-{}", &stem[..stem.len().min(100)], &deskglove_files::hash_of(scenario)[..6]);
    }
    format!("{stem}-{number}.zip")
}

impl Runner {
    fn is_for_another_os(&self, scenario: &Scenario) -> bool {
        scenario.os.zip(self.os.get()).is_some_and(|(wanted, os)| wanted != *os)
    }

    async fn save_evidence(&self, execution: &Execution<'_>, failure: &Failure, name: &str) -> Result<()> {
        let _ = tokio::time::timeout(LAST_LOOK_TIMEOUT, execution.read_apps_output()).await;
        let last_look = execution.call(Observe { controls: Some(true), ..Default::default() });
        let _ = tokio::time::timeout(LAST_LOOK_TIMEOUT, last_look).await;
        let (engine, file) = (execution.caller.engine, tempfile::NamedTempFile::new_in(&self.out)?);
        let (task, failure) =
            (engine.tasks.open(execution.caller.default_task.unwrap_or_default())?, Some(json!(failure)));
        deskglove_tools::export_evidence(
            execution.caller,
            execution.desktop,
            &task,
            file.reopen()?,
            failure,
            &execution.variables,
        )
        .await?;
        let mut zip = ZipArchive::new(file.persist(self.out.join(name))?)?;
        std::io::copy(&mut zip.by_name("report.html")?, &mut File::create(report_beside(&self.out.join(name)))?)?;
        Ok(())
    }

    /// Returns `None` if the run was interrupted.
    async fn run_on(&self, scenario: &Scenario, lease: &Lease<'_>, number: u32) -> Result<Option<Verdict>> {
        let mounts = scenario.mounts(&self.host_dirs)?;
        let Some(started) = self.stop.run_until_cancelled(lease.start(scenario, &mounts)).await else {
            return Ok(None);
        };
        let (server, progress) = (&lease.server, Progress::default());
        let desktop = started.and(server.engine.desktop(Some(&lease.vm)).map_err(Into::into))?;
        // A console does not say which system it shows, so no scenario is skipped there.
        if !desktop.is_only_a_console() {
            let agent = desktop.agent().await?;
            self.os.get_or_init(|| if agent.os == "windows" { Os::Windows } else { Os::Linux });
        }
        if self.is_for_another_os(scenario) {
            return Ok(Some(Verdict::Skipped));
        }
        let task = format!("{} {number}", deskglove_model::text::prefix(&scenario.name, 100));
        let host_dirs = scenario.host_dirs(&self.host_dirs);
        let own = server.caller(&progress);
        let caller =
            Caller { offer: &self.offer, host_dirs: &host_dirs, default_task: Some(&task), sees_secrets: true, ..own };
        let mut execution = Execution::new(caller, &desktop, scenario, scenario.environment()?, &mounts);
        execution.updates_screenshots = self.updates_screenshots;
        execution.leftovers = (lease.reset == Reset::AsItIs).then(|| Leftovers::new(caller, desktop.name()));
        let executing = async {
            if self.tests_the_checks { execution.run_without_the_last_change().await } else { execution.run().await }
        };
        let outcome = self.stop.run_until_cancelled(tokio::time::timeout(scenario.timeout, executing)).await;
        let late =
            || execution.failure(FailureClass::Timeout, format!("the scenario took over {:?}", scenario.timeout));
        let mut verdict = outcome
            .map(|outcome| outcome.unwrap_or_else(|_| Err(late())).map_or_else(Verdict::Failed, |()| Verdict::Passed));
        if let Some(Verdict::Failed(failure)) = &mut verdict {
            let name = evidence_name(&scenario.name, number);
            match self.save_evidence(&execution, failure, &name).await {
                Ok(()) => failure.evidence = Some(name),
                Err(error) => crate::print_error(error_text(&error.context(format!("cannot save {name}")))),
            }
        }
        if let Some(leftovers) = &execution.leftovers {
            leftovers.end().await;
        }
        server.engine.end_turn(&task, None);
        Ok(verdict)
    }

    /// Returns `None` if the run was interrupted. An error means that the desktop could not be reset, so that no other
    /// run can start from a known state.
    pub async fn run(&self, scenario: &Scenario, number: u32) -> Result<Option<RunResult>> {
        if self.stop.is_cancelled() {
            return Ok(None);
        }
        if self.is_for_another_os(scenario) {
            return Ok(Some(RunResult { verdict: Verdict::Skipped, elapsed_ms: 0 }));
        }
        let (lease, began) = (self.pool.lease(scenario, self.screen.or(scenario.screen)).await, Instant::now());
        let (outcome, elapsed, given_back) = match lease {
            Ok(lease) => (self.run_on(scenario, &lease, number).await, began.elapsed(), lease.give_back().await),
            Err(error) => (Err(error), Duration::ZERO, Ok(())),
        };
        given_back.with_context(|| format!("{} could not be put back as it was", self.pool.desktop.name()))?;
        let verdict = outcome.unwrap_or_else(|error| {
            let (place, reason) = (scenario.place(1), error_text(&error));
            Some(Verdict::Failed(Failure { class: FailureClass::Environment, place, reason, evidence: None }))
        });
        Ok(verdict.map(|verdict| RunResult { verdict, elapsed_ms: elapsed.as_millis() as u64 }))
    }
}
