//! Formatters, linters and the type checker.

use crate::{command, cross, helper, root, run, setup, timing};
use anyhow::Result;

const CLIPPY: [&str; 3] = ["clippy", "--workspace", "--all-targets"];
const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];

fn rustfmt() -> Result<()> {
    run(&mut command("cargo", &["fmt", "--all", "--check"]))?;
    // A macro declares the modules of the tools, so `cargo fmt` does not find them.
    let tools = std::fs::read_dir(root().join("crates/tools/src/definitions"))?;
    let files = tools.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    run(command("rustfmt", &["--check", "--edition", "2024"]).args(files))
}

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
        run(command(&node, &eslint).args(["audit", "crates", "examples/web/src", "viewer", "tests/node"]))?;
        ["crates/providers", "viewer"].into_iter().try_for_each(check)
    })
}

/// The quick ones come first, so that a slip is reported soon.
pub fn run_all() -> Result<()> {
    timing::step("rustfmt", rustfmt)?;
    python()?;
    javascript()?;
    clippy(None)?;
    if !cfg!(windows) {
        [cross::GNU, cross::MSVC].into_iter().try_for_each(|target| clippy(Some(target)))?;
        timing::step("the .NET helper", helper::check)?;
    }
    Ok(())
}
