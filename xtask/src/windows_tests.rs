//! The tests of the Windows build: natively on Windows, and under Wine on Linux.

use crate::builds::Build;
use crate::cross::GNU;
use crate::pytest::{Places, Request};
use crate::{root, run, setup, timing, windows_fixtures, wine};
use anyhow::{Result, anyhow};
use std::path::PathBuf;

/// Builds what a test on Windows needs.
pub fn prepare(build: Build) -> Result<Places> {
    let own = build.program()?;
    let exe = if cfg!(windows) { own.clone() } else { build_for_wine(build)? };
    Ok(vec![
        ("DESKGLOVE_BINARY", own),
        ("DESKGLOVE_EXE", exe),
        ("DESKGLOVE_WINDOWS_FIXTURES", windows_fixtures::build()?),
        ("OCR_MODELS", setup::ocr_models()?),
        ("DESKGLOVE_DEV_CACHE", setup::cache_folder()?),
    ])
}

fn build_for_wine(build: Build) -> Result<PathBuf> {
    setup::install(&[setup::MINGW, setup::WINE, setup::BROWSER])?;
    // Wine's Python is filled by this one.
    setup::python()?;
    // The downloads leave the processors free.
    std::thread::scope(|scope| {
        let installing = scope.spawn(wine::install);
        let exe = build.program_for_wine()?;
        installing.join().map_err(|_| anyhow!("setting up Wine has failed"))?.map(|()| exe)
    })
}

/// `selection` is what `cargo test` takes to pick packages.
pub fn unit_tests(selection: &[&str], places: &Places) -> Result<()> {
    let mut cargo = Build::Quick.cargo((!cfg!(windows)).then_some(GNU), &["test", "--lib"])?;
    if !cfg!(windows) {
        let runner = [setup::python()?, root().join("tests/run_in_wine.py")];
        cargo.arg("--config").arg(format!("target.{GNU}.runner={runner:?}"));
    }
    timing::step("unit tests: windows", || run(cargo.args(selection).envs(places.iter().cloned())))
}

fn run_marked(request: &Request, marker: &str, places: &Places) -> Result<()> {
    // Each worker has a Wine of its own, but a real desktop has one keyboard.
    let workers = if cfg!(windows) { "0" } else { "2" };
    request.run(marker, &["-m", marker, "-n", workers, "--dist", "loadgroup"], places)
}

pub fn everyday(request: &Request) -> Result<()> {
    let places = prepare(request.build)?;
    if request.is_whole() {
        unit_tests(&[], &places)?;
    }
    run_marked(request, "windows", &places)
}

pub fn frameworks(request: &Request) -> Result<()> {
    if !cfg!(windows) {
        setup::install(&[setup::SANDBOX, setup::TESTS])?;
    }
    run_marked(request, "frameworks", &prepare(request.build)?)
}
