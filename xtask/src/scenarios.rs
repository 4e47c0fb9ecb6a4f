//! The shipped scenarios: those for Linux in sandboxes, and those for Wine each in a fresh one.

use crate::builds::Build;
use crate::{command, root, run, setup, target_folder, windows_tests};
use anyhow::Result;

pub fn in_sandboxes(args: &[&str]) -> Result<()> {
    setup::install(&[setup::SANDBOX, setup::DEMO, setup::TESTS, setup::SCENARIOS])?;
    run(command(Build::Release.program()?, &["run", "scenarios/linux"]).args(args))
}

pub fn in_wine(args: &[&str]) -> Result<()> {
    let (places, config) = (windows_tests::prepare(Build::Release)?, target_folder().join("wine.toml"));
    let agent = [setup::python()?, root().join("tests/windows/fresh_wine.py")];
    std::fs::write(&config, format!("[vm.wine]\nkind = \"command\"\ncommand = {agent:?}\n"))?;
    run(command(Build::Release.program()?, &["run", "scenarios/wine", "--vm", "wine", "--config"])
        .arg(config)
        .args(args)
        .envs(places))
}
