//! One run from end to end: a desktop, the play, the evidence of a failure, and tidying up.

use crate::execution::Play;
use crate::failure_class::Class;
use crate::file::{Os, Scenario};
use crate::pool::{Lease, Reset, Stage};
use crate::results::{Failure, Run, Verdict};
use anyhow::{Context, Result};
use deskglove_engine::HostDirs;
use deskglove_machines::link::Progress;
use deskglove_server::error_text;
use deskglove_tools::{Caller, Offer};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

const LAST_LOOK_TIMEOUT: Duration = Duration::from_secs(30);

/// What all runs share.
pub struct Company {
    pub stage: Stage,
    pub offer: Offer,
    pub host_dirs: HostDirs,
    pub out: PathBuf,
    pub screen: Option<(u16, u16)>,
    pub tests_the_checks: bool,
    pub stop: CancellationToken,
    /// That of the desktop, once it has run.
    pub os: OnceLock<Os>,
}

/// Two names that differ only in what a file's name cannot hold must not share one.
fn evidence_name(scenario: &str, number: u32) -> String {
    let mut stem = scenario.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if stem != scenario || stem.len() > 100 {
        stem = format!("{}-{}", &stem[..stem.len().min(100)], &deskglove_files::hash_of(scenario)[..6]);
    }
    format!("{stem}-{number}.zip")
}

impl Company {
    fn is_for_another_os(&self, scenario: &Scenario) -> bool {
        scenario.os.zip(self.os.get()).is_some_and(|(wanted, os)| wanted != *os)
    }

    async fn save_evidence(&self, play: &Play<'_>, failure: &Failure, name: &str) -> Result<()> {
        let last_look = play.call("vm_observe", json!({ "controls": true }));
        let _ = tokio::time::timeout(LAST_LOOK_TIMEOUT, last_look).await;
        let (engine, file) = (play.caller.engine, tempfile::NamedTempFile::new_in(&self.out)?);
        let (task, failure) = (engine.tasks.open(play.caller.default_task.unwrap_or_default())?, Some(json!(failure)));
        deskglove_tools::export_evidence(play.caller, play.desktop, &task, file.reopen()?, failure, &play.variables)
            .await?;
        Ok(file.persist(self.out.join(name)).map(drop)?)
    }

    async fn play(&self, scenario: &Scenario, lease: &Lease<'_>, number: u32) -> Result<Option<Verdict>> {
        let Some(started) = self.stop.run_until_cancelled(lease.start(scenario)).await else { return Ok(None) };
        let (server, progress) = (&lease.server, Progress::default());
        let desktop = started.and(server.engine.desktop(Some(&lease.vm)).map_err(Into::into))?;
        let agent = desktop.agent().await?;
        self.os.get_or_init(|| if agent.os == "windows" { Os::Windows } else { Os::Linux });
        if self.is_for_another_os(scenario) {
            return Ok(Some(Verdict::Skipped));
        }
        let task = format!("{} {number}", deskglove_model::text::prefix(&scenario.name, 100));
        let folder = scenario.path.parent().filter(|folder| folder != &Path::new("")).unwrap_or(".".as_ref());
        let host_dirs = self.host_dirs.at(folder);
        let own = server.caller(&progress);
        let caller =
            Caller { offer: &self.offer, host_dirs: &host_dirs, default_task: Some(&task), sees_secrets: true, ..own };
        let mut play = Play::new(caller, &desktop, scenario, scenario.environment()?);
        play.leftovers = (lease.reset == Reset::AsItIs).then(Vec::new);
        let playing =
            async { if self.tests_the_checks { play.without_the_last_change().await } else { play.whole().await } };
        let outcome = self.stop.run_until_cancelled(tokio::time::timeout(scenario.timeout, playing)).await;
        let late = || play.failure(Class::Timeout, format!("the scenario took over {:?}", scenario.timeout));
        let mut verdict = outcome
            .map(|outcome| outcome.unwrap_or_else(|_| Err(late())).map_or_else(Verdict::Failed, |()| Verdict::Passed));
        if let Some(Verdict::Failed(failure)) = &mut verdict {
            let name = evidence_name(&scenario.name, number);
            match self.save_evidence(&play, failure, &name).await {
                Ok(()) => failure.evidence = Some(name),
                Err(error) => crate::complain(error_text(&error.context(format!("cannot save {name}")))),
            }
        }
        play.end_leftovers().await;
        server.engine.end_turn(&task, None);
        Ok(verdict)
    }

    /// `None` if it was interrupted. After an error, no other run can start from a known state.
    pub async fn attempt(&self, scenario: &Scenario, number: u32) -> Result<Option<Run>> {
        if self.stop.is_cancelled() {
            return Ok(None);
        }
        if self.is_for_another_os(scenario) {
            return Ok(Some(Run { verdict: Verdict::Skipped, elapsed_ms: 0 }));
        }
        let (lease, began) = (self.stage.lease(scenario, self.screen.or(scenario.screen)).await, Instant::now());
        let (played, given_back) = match lease {
            Ok(lease) => ((self.play(scenario, &lease, number).await, began.elapsed()), lease.give_back().await),
            Err(error) => ((Err(error), Duration::ZERO), Ok(())),
        };
        given_back.with_context(|| format!("{} could not be put back as it was", self.stage.desktop.name()))?;
        let verdict = played.0.unwrap_or_else(|error| {
            let (place, reason) = (scenario.place(1), error_text(&error));
            Some(Verdict::Failed(Failure { class: Class::Environment, place, reason, evidence: None }))
        });
        Ok(verdict.map(|verdict| Run { verdict, elapsed_ms: played.1.as_millis() as u64 }))
    }
}
