//! `deskglove run`, which runs scenarios and reports their results.
//!
//! A *scenario* is a TOML file with *steps*, which call tools, and *checks*, which then read the desktop afresh. A *run*
//! is one execution of one scenario. `file` reads the scenarios, `pool` leases a desktop to each run, `runner` and
//! `execution` carry the run out, and `results` and `report` say what came of it.

mod app_faults;
mod check;
mod execution;
mod failure_class;
mod file;
mod leftovers;
mod pool;
mod report;
mod results;
mod runner;
mod step;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use deskglove_engine::HostDirs;
use deskglove_files::Staged;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::config::parse_screen;
use deskglove_server::{ConfigFlag, PortsFlag, error_text};
use deskglove_tools::{Offer, Set};
use file::Scenario;
use futures_util::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use pool::{DesktopPool, Reset};
use results::{Results, ScenarioResult};
use runner::Runner;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

const FAILED: u8 = 1;
const REFUSED: u8 = 2;
const USUAL_VM: &str = if cfg!(windows) { "local" } else { "sandbox" };
const MATRIX_FILE: &str = "matrix.md";

#[derive(Args)]
#[command(after_help = "Exits with 0 if all passed; 1 if one failed, or none ran; 2 if a file or a flag was refused.")]
pub struct RunArgs {
    /// Scenario files, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The desktop. Each run gets a copy of a sandbox or a pod; a VM goes back to how it was [default: a sandbox with an empty home, or "local" on Windows]
    #[arg(long, value_name = "NAME")]
    vm: Option<String>,
    /// How often to run each
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    repeat: u32,
    /// How many to run at once, up to 64, on a sandbox, a qemu VM or a cluster
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=64))]
    jobs: u8,
    /// Only those with this tag; can be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Where results.json, matrix.md and the evidence of failures go
    #[arg(long, value_name = "DIR", default_value = "deskglove-results")]
    out: PathBuf,
    /// An earlier run's results.json or folder: say what is fixed, broken and flaky
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// A sandbox's screen, such as 1920x1080, whatever the scenarios say
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_screen(text).map_err(|problem| format!("it {problem}")))]
    screen: Option<(u16, u16)>,
    /// Leave out each scenario's last changing step, and pass it only if a check then fails
    #[arg(long)]
    test_checks: bool,
    /// Write the picture of each looks_like check that has none, or that does not match
    #[arg(long, conflicts_with = "test_checks")]
    update_screenshots: bool,
    /// Only read the scenarios, and list them
    #[arg(long)]
    list: bool,
    /// Allow scenarios to operate your own desktop ("local")
    #[arg(long)]
    allow_input: bool,
    /// A folder that mounts, pushes and pulls may use, besides the scenario's and the working one; can be repeated
    #[arg(long, value_name = "DIR")]
    host_dir: Vec<PathBuf>,
    #[command(flatten)]
    ports: PortsFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

/// Prints a line. A reader that has gone, as `head` does, stops no run.
fn print_line(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints to standard error. Unlike `eprintln!`, this does not panic when the terminal has closed.
fn print_error(trouble: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "deskglove: {trouble}");
}

/// Waits for SIGHUP. Under `nohup` this never returns.
async fn until_the_terminal_closes() {
    #[cfg(target_os = "linux")]
    if !deskglove_platform::linux::process::ignores_hang_up()
        && let Ok(mut hang_up) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())
    {
        hang_up.recv().await;
        return;
    }
    std::future::pending().await
}

fn write(path: &Path, text: &str) -> Result<()> {
    let mut file = Staged::beside(&std::path::absolute(path)?)?;
    file.append(text.as_bytes())?;
    Ok(file.put_in_place()?)
}

impl RunArgs {
    fn scenarios(&self, offer: &Offer) -> Result<Vec<Scenario>> {
        let mut scenarios = file::load_all(&self.paths, offer)?;
        ensure!(!scenarios.is_empty(), "there is no .toml file in {}", self.paths[0].display());
        scenarios.retain(|scenario| self.tag.is_empty() || self.tag.iter().any(|tag| scenario.tags.contains(tag)));
        ensure!(!scenarios.is_empty(), "no scenario has the tag {}", self.tag.join(" or "));
        Ok(scenarios)
    }

    async fn runner(&self, scenarios: &[Scenario], offer: Offer) -> Result<Runner> {
        scenarios.iter().try_for_each(|scenario| scenario.environment().map(drop))?;
        let (config, paths) = self.config.load()?;
        let host_dirs = HostDirs::named(&self.host_dir, &paths)?.at(".".as_ref());
        scenarios.iter().try_for_each(|scenario| scenario.mounts(&host_dirs).map(drop))?;
        let catalog = Catalog::new(config, paths).granting(&self.ports.sandbox_port);
        let mut pool =
            DesktopPool::new(catalog, self.vm.as_deref().unwrap_or(USUAL_VM), self.allow_input, self.jobs > 1).await?;
        pool.starts_clean = self.vm.is_none();
        let all_have = |resets: &[Reset]| scenarios.iter().all(|scenario| resets.contains(&pool.reset_for(scenario)));
        ensure!(self.screen.is_none() || all_have(&[Reset::StandIn]), "--screen is for a sandbox without a checkpoint");
        if self.jobs > 1 && !all_have(&[Reset::StandIn, Reset::Copy]) {
            eprintln!("deskglove: runs that use {} itself take turns, whatever --jobs says", pool.desktop.name());
        }
        let (out, screen, tests_the_checks) = (self.out.clone(), self.screen, self.test_checks);
        Ok(Runner {
            pool,
            offer,
            host_dirs,
            out,
            screen,
            tests_the_checks,
            updates_screenshots: self.update_screenshots,
            stop: Default::default(),
            os: Default::default(),
        })
    }

    /// Makes sure that the results can be written, and removes earlier evidence, which could be mistaken for new.
    fn prepare_folders(&self) -> Result<()> {
        let junit_folder = self.junit.as_deref().and_then(Path::parent);
        for folder in [self.out.as_path()].into_iter().chain(junit_folder) {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        ensure!(!self.junit.as_deref().is_some_and(Path::is_dir), "--junit takes a file, not a folder");
        if let Some(path) = self.junit.as_deref().filter(|path| path.is_file()) {
            let mut start = Vec::new();
            std::fs::File::open(path)?.take(1).read_to_end(&mut start)?;
            ensure!(matches!(start[..], [] | [b'<']), "--junit would replace {}, which is not XML", path.display());
        }
        tempfile::tempfile_in(&self.out).with_context(|| format!("cannot write in {}", self.out.display()))?;
        if self.out.join(results::FILE).exists() {
            let earlier = Results::read(&self.out).context("pass another --out")?;
            let zips = earlier.runs().filter_map(|run| Path::new(run.failure()?.evidence.as_ref()?).file_name());
            let files = zips.map(|zip| self.out.join(zip)).flat_map(|zip| [results::report_beside(&zip), zip]);
            files.for_each(|file| _ = std::fs::remove_file(file));
        }
        Ok(())
    }

    async fn run_all(&self, runner: &Runner, scenarios: &[Scenario]) -> Results {
        let row = |Scenario { name, path, description, .. }: &Scenario| {
            let (name, file, description) = (name.clone(), path.to_string_lossy().into(), description.clone());
            ScenarioResult { name, file, description, runs: Vec::new(), change: None }
        };
        let (started_at, mut rows) =
            (format!("{:.0}", jiff::Timestamp::now()), scenarios.iter().map(row).collect::<Vec<_>>());
        let queue = (1..=self.repeat).flat_map(|number| (0..scenarios.len()).map(move |which| (which, number)));
        let runs = queue.map(async |(which, number)| (which, runner.run(&scenarios[which], number).await));
        let mut runs = futures_util::stream::iter(runs).buffer_unordered(self.jobs.into());
        let (total, mut reset_failed) = (u64::from(self.repeat) * scenarios.len() as u64, false);
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len}  {elapsed}").unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::new(total).with_style(style);
        bar.enable_steady_tick(std::time::Duration::from_secs(1));
        while let Some((which, run)) = runs.next().await {
            match run {
                Ok(Some(run)) => {
                    bar.inc(1);
                    let line = report::line(&rows[which].name, &run, &self.out);
                    let line = format!("[{}/{total}] {line}", bar.position());
                    bar.suspend(|| print_line(&line));
                    rows[which].runs.push(run);
                }
                Ok(None) => {}
                Err(error) => {
                    bar.suspend(|| print_error(error_text(&error)));
                    reset_failed = true;
                    runner.stop.cancel();
                }
            }
        }
        bar.finish_and_clear();
        // If the desktop could not be put back, its checkpoint stays so that the user can restore it.
        if !reset_failed && let Err(error) = runner.pool.finish().await {
            print_error(error_text(&error));
        }
        Results {
            format_version: results::FORMAT_VERSION,
            version: env!("CARGO_PKG_VERSION").into(),
            started_at,
            vm: runner.pool.desktop.name().into(),
            kind: runner.pool.desktop.identity().kind.into(),
            tested_checks: self.test_checks,
            interrupted: runner.stop.is_cancelled(),
            scenarios: rows,
        }
    }

    async fn all_pass(&self) -> Result<bool> {
        let offer = Offer { sets: Set::ALL.into(), read_only: false };
        let scenarios = self.scenarios(&offer)?;
        if self.list {
            scenarios.iter().for_each(|own| print_line(format!("{}\t{}", own.name, own.description).trim_end()));
            return Ok(true);
        }
        let baseline = self.baseline.as_deref().map(Results::read).transpose()?;
        ensure!(
            baseline.as_ref().is_none_or(|earlier| earlier.tested_checks == self.test_checks),
            "only one of the baseline and this run has --test-checks"
        );
        let runner = self.runner(&scenarios, offer).await?;
        self.prepare_folders()?;
        let stop = runner.stop.clone();
        tokio::spawn(async move {
            tokio::select! { () = deskglove_server::shutdown::signal() => {}, () = until_the_terminal_closes() => {} }
            stop.cancel();
            print_error("stopping, and putting the desktop back; a second signal ends this at once");
            deskglove_server::shutdown::signal().await;
            std::process::exit(FAILED.into())
        });
        let mut results = self.run_all(&runner, &scenarios).await;
        baseline.inspect(|baseline| results.compare_with(baseline));
        print_line(&format!("\n{}", report::summary(&results)));
        write(&self.out.join(results::FILE), &serde_json::to_string_pretty(&results)?)?;
        write(&self.out.join(MATRIX_FILE), &report::matrix(&results))?;
        self.junit.as_deref().map(|path| write(path, &report::junit(&results, &self.out))).transpose()?;
        print_line(&format!("The matrix is {}", self.out.join(MATRIX_FILE).display()));
        Ok(matches!(results.score(), (1.., 0)) && !results.interrupted)
    }

    /// Returns the exit code.
    pub async fn run(self) -> u8 {
        match self.all_pass().await {
            Ok(true) => 0,
            Ok(false) => FAILED,
            Err(error) => {
                print_error(error_text(&error));
                REFUSED
            }
        }
    }
}
