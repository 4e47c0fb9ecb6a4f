//! `deskglove doctor`: calls vm_doctor on every desktop, and prints the checks for a person to read.

use crate::self_test;
use anyhow::{Result, bail};
use clap::Args;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::link::Progress;
use deskglove_model::health::Status;
use deskglove_server::{ConfigFlag, Server};
use deskglove_tools::types::{CheckResult, Doctor};
use deskglove_tools::{Failure, Offer, Set, call_typed};
use std::io::{Write, stdout};
use std::path::PathBuf;

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    config: ConfigFlag,
    /// Check only this desktop
    #[arg(long, value_name = "NAME")]
    vm: Option<String>,
    /// Try power, checkpoints and the console on that VM, and write a report. Use a VM that you could lose
    #[arg(long, requires = "vm")]
    self_test: bool,
    /// Where the self-test's report goes
    #[arg(long, value_name = "FILE", requires = "self_test", default_value = "deskglove-self-test.json")]
    report: PathBuf,
}

/// Prints checks under a heading, and returns how many have failed.
fn print(heading: &str, checks: &[CheckResult]) -> Result<usize> {
    writeln!(stdout(), "\n{}", heading.replace(char::is_control, " "))?;
    for check in checks {
        let status = format!("{:?}", check.status).to_lowercase();
        writeln!(stdout(), "  {status:<5} {}: {}", check.name, check.detail.replace(char::is_control, " "))?;
        if let Some(suggestion) = &check.suggestion {
            writeln!(stdout(), "        to mend: {}", suggestion.replace(char::is_control, " "))?;
        }
    }
    Ok(checks.iter().filter(|check| check.status == Status::Fail).count())
}

/// Most Windows users have no use for Hyper-V, so its absence is no failure.
#[cfg(windows)]
fn print_host() -> Result<usize> {
    use deskglove_model::health::Check;
    let checks = deskglove_machines::kinds::hyperv::host_checks().unwrap_or_else(|error| {
        let status = if error.code == deskglove_model::Code::Unsupported { Status::Warn } else { Status::Fail };
        vec![Check { status, ..Check::from_error("VMs", error) }]
    });
    print("this host", &checks.into_iter().map(CheckResult::from).collect::<Vec<_>>())
}

#[cfg(not(windows))]
fn print_host() -> Result<usize> {
    Ok(0)
}

impl DoctorArgs {
    pub async fn run(self) -> Result<()> {
        let (config, paths) = self.config.load()?;
        let mut server = Server::new(Catalog::new(config, paths.clone()), false)?;
        if let Some(vm) = self.vm.as_deref().filter(|_| self.self_test) {
            server.offer = Offer { sets: Set::ALL.into(), read_only: false };
            return self_test::run(&server, vm, &self.report).await;
        }
        server.engine.desktops.discover();
        server.engine.desktops.find_pods(self.vm.as_deref()).await;
        let named = self.vm.map(|vm| server.engine.desktop(Some(&vm))).transpose()?;
        let absent = if paths.config_file.exists() { "" } else { " (none; the defaults apply)" };
        writeln!(stdout(), "config  {}{absent}\nstate   {}", paths.config_file.display(), paths.state.display())?;
        let catalog = &server.engine.desktops.catalog;
        let lack = match server.engine.desktops.recognizer.check_installed() {
            Ok(()) => "",
            Err(_) => " (no models; `deskglove install --ocr` lets windows without a tree be read)",
        };
        writeln!(stdout(), "ocr     {}{lack}", catalog.ocr_models().display())?;

        let (mut failures, progress) = (if named.is_some() { 0 } else { print_host()? }, Progress::default());
        for desktop in named.map_or_else(|| server.engine.desktops.all(), |named| vec![named]) {
            let checks = match call_typed(server.caller(&progress), desktop.name(), Doctor {}).await {
                Ok(report) => report.checks,
                Err(Failure { reason, next, .. }) => {
                    let (name, status) = ("desktop".into(), Status::Fail);
                    vec![CheckResult { name, status, detail: reason, suggestion: Some(next) }]
                }
            };
            failures += print(&format!("{} ({})", desktop.name(), desktop.identity().kind), &checks)?;
        }
        match failures {
            0 => Ok(writeln!(stdout(), "\nReady.")?),
            1 => bail!("1 check failed"),
            _ => bail!("{failures} checks failed"),
        }
    }
}
