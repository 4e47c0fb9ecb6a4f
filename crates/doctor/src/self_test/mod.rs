//! `deskglove doctor --self-test`: runs the machine contract on one VM, puts the VM back, and writes a report.

mod contract;

use anyhow::{Context, Result, anyhow, ensure};
use contract::{CASES, Contract};
use deskglove_machines::link::Progress;
use deskglove_model::health::Status;
use deskglove_server::{Server, error_text};
use deskglove_tools::types::{Agent, CheckResult, Doctor};
use serde::Serialize;
use std::io::{Write, stdout};
use std::path::Path;
use std::time::Instant;

const FORMAT_VERSION: u32 = 1;

/// The content of the report's file.
#[derive(Serialize)]
struct Report {
    format_version: u32,
    deskglove: &'static str,
    host: String,
    kind: &'static str,
    agent: Option<Agent>,
    passed: bool,
    checks: Option<Vec<CheckResult>>,
    steps: Vec<StepReport>,
}

#[derive(Serialize)]
struct StepReport {
    name: &'static str,
    status: Status,
    elapsed_ms: u64,
    detail: String,
}

/// Times one step of the test, and prints its line.
async fn run_step(name: &'static str, work: impl Future<Output = Result<String>>) -> StepReport {
    let began = Instant::now();
    let (status, word, detail) = match work.await {
        Ok(found) => (Status::Ok, "ok", found),
        Err(error) => (Status::Fail, "fail", error_text(&error)),
    };
    let elapsed_ms = began.elapsed().as_millis() as u64;
    let _ = writeln!(stdout(), "{word:<5}{elapsed_ms:>7} ms  {name}: {}", detail.replace(char::is_control, " "));
    StepReport { name, status, elapsed_ms, detail }
}

pub async fn run(server: &Server, vm: &str, file: &Path) -> Result<()> {
    let (desktop, progress) = (server.engine.find_desktop(vm).await?, Progress::default());
    desktop.vm("be self-tested").map_err(|error| anyhow!(error.reason))?;
    let mut output = std::fs::File::create(file).with_context(|| format!("cannot write {}", file.display()))?;
    writeln!(
        stdout(),
        "{} will be stopped, restored and typed into, and then put back as it is now.\n",
        desktop.name()
    )?;

    let (mut contract, mut ready) = (Contract::new(server.caller(&progress), &desktop), None);
    let checks = contract.call(Doctor {}).await.ok().map(|found| found.checks);
    let set_up = async {
        let (start, detail) = contract.set_up().await?;
        ready = Some(start);
        Ok(detail)
    };
    let mut steps = vec![run_step("set-up", set_up).await];
    if let Some(ready) = &ready {
        for (name, case) in CASES {
            steps.push(run_step(name, contract.run(case, ready)).await);
        }
    }
    steps.push(run_step("putting it back", contract.put_back()).await);

    let failures = steps.iter().filter(|step| step.status != Status::Ok).count();
    let report = Report {
        format_version: FORMAT_VERSION,
        deskglove: env!("CARGO_PKG_VERSION"),
        host: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        kind: desktop.identity().kind,
        agent: contract.agent,
        passed: failures == 0,
        checks,
        steps,
    };
    writeln!(output, "{}", serde_json::to_string_pretty(&report)?)
        .with_context(|| format!("cannot write {}", file.display()))?;
    writeln!(
        stdout(),
        "\nThe report is {}. Please read it, and send it to the project, whatever it says.",
        std::path::absolute(file)?.display()
    )?;
    ensure!(failures == 0, "{failures} of {} steps failed", report.steps.len());
    Ok(())
}
