//! Formatters, linters and the type checker.

use crate::{command, cross, helper, run, setup, timing};
use anyhow::Result;

const CLIPPY: [&str; 3] = ["clippy", "--workspace", "--all-targets"];
const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];

fn clippy(target: Option<&str>) -> Result<()> {
    let mut cargo = cross::cargo_for(target, &CLIPPY)?;
    timing::step(&format!("clippy: {}", target.unwrap_or("this system")), || run(cargo.args(DENY_WARNINGS)))
}

fn python() -> Result<()> {
    let python = setup::python()?;
    let tools = [&["ruff", "format", "--check"][..], &["ruff", "check"], &["mypy"]];
    timing::step("ruff and mypy", || tools.iter().try_for_each(|tool| run(command(&python, &["-m"]).args(*tool))))
}

fn javascript() -> Result<()> {
    let node = setup::node()?;
    let eslint = ["tests/node/node_modules/eslint/bin/eslint.js", "--config", "tests/node/eslint.config.js"];
    let check =
        |project| run(&mut command(&node, &["tests/node/node_modules/typescript/bin/tsc", "--project", project]));
    timing::step("ESLint and tsc", || {
        run(command(&node, &eslint).args(["crates", "viewer", "tests/node"]))?;
        ["crates/providers", "viewer"].into_iter().try_for_each(check)
    })
}

/// The quick ones come first, so that a slip is reported soon.
pub fn run_all() -> Result<()> {
    timing::step("rustfmt", || run(&mut command("cargo", &["fmt", "--all", "--check"])))?;
    python()?;
    javascript()?;
    clippy(None)?;
    if !cfg!(windows) {
        [cross::GNU, cross::MSVC].into_iter().try_for_each(|target| clippy(Some(target)))?;
        timing::step("the .NET helper", helper::check)?;
    }
    Ok(())
}
