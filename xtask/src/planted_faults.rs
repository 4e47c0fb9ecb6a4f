//! Checks that the truth audit can fail: plants one fault at a time in a copy of the checkout, and audits that copy.

use crate::builds::{self, QUICK_SETTINGS};
use crate::{command, output_of, root, run, setup, timing};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;

/// The audit gets no hint of where the fault lies. It uses all widgets of one toolkit, in which it finds no other fault.
const AUDIT: [&str; 6] = ["-m", "audit", "--toolkits", "qt5", "--actions", "400"];

struct Fault {
    name: &'static str,
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
    /// How the audit's report must start one of its lines.
    finding: &'static str,
}

const FAULTS: [Fault; 3] = [
    Fault {
        name: "a set value is not committed",
        file: "crates/agent/src/act/perform.rs",
        right: "self.commit(view, field, state, context)",
        wrong: "self.deselect(view, field, budget)",
        finding: "Missed: false success",
    },
    Fault {
        name: "a covered control is clicked",
        file: "crates/agent/src/act/reach.rs",
        right: "Hit::Other(cover) => Err(covered(&control, cover)),",
        wrong: "Hit::Other(_) => Ok(point),",
        finding: "Missed: stray effect",
    },
    Fault {
        name: "the prediction forgets the old text",
        file: "crates/agent/src/act/prediction.rs",
        right: "[&self.text[..selection.start], &typed,",
        wrong: "[\"\", &typed,",
        finding: "Missed: false failures",
    },
];

fn copy_checkout(to: &Path) -> Result<()> {
    for file in output_of(&mut command("git", &["ls-files", "-z"]))?.split_terminator('\0') {
        let copy = to.join(file);
        fs::create_dir_all(copy.parent().unwrap_or(to))?;
        fs::copy(root().join(file), copy).with_context(|| format!("copy {file}"))?;
    }
    Ok(())
}

fn audit_with(fault: &Fault, copy: &Path) -> Result<()> {
    let (file, target) = (copy.join(fault.file), copy.join("target"));
    let source = fs::read_to_string(&file)?;
    ensure!(source.matches(fault.right).count() == 1, "{} no longer holds `{}` once", fault.file, fault.right);
    fs::write(&file, source.replace(fault.right, fault.wrong))?;
    let mut build = command("cargo", &["build", "--release", QUICK_SETTINGS, "--target-dir"]);
    run(build.arg(&target).current_dir(copy).env("CARGO_BUILD_BUILD_DIR", builds::shared_folder()))?;
    fs::write(&file, source)?;

    let mut audit = command(setup::python()?, &AUDIT);
    audit.arg("--output").arg(target.join("audit")).env("DESKGLOVE_BINARY", target.join("release/deskglove"));
    let report = String::from_utf8(audit.output().context("cannot start the audit")?.stdout)?;
    println!("Planted: {}\n{report}", fault.name);
    ensure!(report.lines().any(|line| line.starts_with(fault.finding)), "the audit did not find that {}", fault.name);
    Ok(())
}

pub fn run_all() -> Result<()> {
    setup::install(&[setup::SANDBOX, setup::AUDIT])?;
    let copy = tempfile::tempdir()?;
    copy_checkout(copy.path())?;
    builds::claim(&builds::shared_folder(), copy.path())?;
    FAULTS.iter().try_for_each(|fault| timing::step(fault.name, || audit_with(fault, copy.path())))
}
