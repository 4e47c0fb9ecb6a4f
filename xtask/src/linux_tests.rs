//! The suites that need only Linux and its packages.

use crate::builds::{self, Build};
use crate::pytest::{Places, Request};
use crate::{command, run, setup, timing};
use anyhow::Result;

const XTASK_TESTS: [&str; 5] = ["test", "--quiet", "--locked", "--package=xtask", "--example=xtask"];

pub fn prepare(build: Build) -> Result<Places> {
    setup::install(&[setup::SANDBOX, setup::DEMO, setup::TESTS])?;
    Ok(vec![
        ("DESKGLOVE_BINARY", build.program()?),
        ("NODE", setup::node()?),
        ("SSHD", setup::sshd()?),
        ("OCR_MODELS", setup::ocr_models()?),
    ])
}

/// They would gain less from an optimised build than it takes.
fn unit_tests() -> Result<()> {
    let mut cargo = Build::Quick.cargo(None, &["test", "--lib"])?;
    timing::step("unit tests", || run(&mut cargo))?;
    timing::step("unit tests: xtask", || run(&mut command("cargo", &XTASK_TESTS)))
}

pub fn everyday(request: &Request) -> Result<()> {
    let places = prepare(request.build)?;
    if request.is_full {
        setup::install(&[setup::BIG_APPS])?;
    }
    if request.is_whole() {
        unit_tests()?;
    }
    // Each worker has its own sandbox, and tests spend much of their time waiting.
    request.run("linux", &["-n", "3", "--dist", "worksteal"], &places)
}

pub fn reloading(request: &Request) -> Result<()> {
    setup::install(&[setup::SCENARIOS])?;
    let mut places = prepare(request.build)?;
    places.push(("CARGO_BUILD_BUILD_DIR", builds::shared_folder()));
    request.run("loop", &["-m", "loop", "-n", "2", "--dist", "worksteal"], &places)
}

pub fn wayland(request: &Request) -> Result<()> {
    setup::install(&[setup::SCENARIOS, setup::WAYLAND])?;
    request.run("wayland", &["-m", "wayland", "-n", "2", "--dist", "worksteal"], &prepare(request.build)?)
}

/// Always on the release, since its limits are those of what users get.
pub fn load(request: &Request) -> Result<()> {
    request.run("load", &["-m", "load", "-rP"], &prepare(Build::Release)?)
}
