//! `deskglove doctor --self-test`: runs the machine contract on one VM, puts the VM back, and writes a report.

mod contract;

use anyhow::{Context, Result, anyhow, ensure};
use contract::{CASES, Contract};
use deskglove_machines::link::Progress;
use deskglove_server::{Server, error_text};
use serde_json::{Value, json};
use std::io::{Write, stdout};
use std::path::Path;
use std::time::Instant;

const FORMAT_VERSION: u32 = 1;

#[derive(Default)]
struct Report {
    steps: Vec<Value>,
}

impl Report {
    /// Returns whether it passed.
    async fn step(&mut self, name: &str, work: impl Future<Output = Result<String>>) -> bool {
        let began = Instant::now();
        let (status, detail) = work.await.map_or_else(|error| ("fail", error_text(&error)), |found| ("ok", found));
        let elapsed_ms = began.elapsed().as_millis() as u64;
        let _ = writeln!(stdout(), "{status:<5}{elapsed_ms:>7} ms  {name}: {}", detail.replace(char::is_control, " "));
        self.steps.push(json!({ "name": name, "status": status, "elapsed_ms": elapsed_ms, "detail": detail }));
        status == "ok"
    }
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

    let (mut contract, mut report) = (Contract::new(server.caller(&progress), &desktop), Report::default());
    let checks =
        contract.call("vm_doctor", json!({})).await.map(|mut found| found["checks"].take()).unwrap_or_default();
    if report.step("set-up", contract.set_up()).await {
        for (name, case) in CASES {
            report.step(name, contract.run(case)).await;
        }
    }
    report.step("putting it back", contract.put_back()).await;

    let failures = report.steps.iter().filter(|step| step["status"] != "ok").count();
    let whole = json!({
        "format_version": FORMAT_VERSION,
        "deskglove": env!("CARGO_PKG_VERSION"),
        "host": format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        "kind": desktop.identity().kind,
        "agent": contract.agent,
        "passed": failures == 0,
        "checks": checks,
        "steps": report.steps,
    });
    writeln!(output, "{whole:#}").with_context(|| format!("cannot write {}", file.display()))?;
    writeln!(
        stdout(),
        "\nThe report is {}. Please read it, and send it to the project, whatever it says.",
        std::path::absolute(file)?.display()
    )?;
    ensure!(failures == 0, "{failures} of {} steps failed", report.steps.len());
    Ok(())
}
