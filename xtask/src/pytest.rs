//! Runs the end-to-end tests.

use crate::builds::Build;
use crate::{command, setup, timing};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

/// One of pytest's exit codes.
const NOTHING_SELECTED: i32 = 5;

/// The variables that tell the tests where the programs and their fixtures are.
pub type Places = Vec<(&'static str, PathBuf)>;

/// How a suite is to be run.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub build: Build,
    /// Whether tests repeat and wait as long as they were written to.
    pub is_full: bool,
    pub pytest_args: &'a [&'a str],
}

impl Request<'_> {
    /// Arguments pick among the end-to-end tests, and so leave out the unit tests.
    pub fn is_whole(&self) -> bool {
        self.pytest_args.is_empty()
    }

    /// `options` are the suite's own, which the request's may override.
    pub fn run(&self, suite: &str, options: &[&str], places: &Places) -> Result<()> {
        let mut pytest = command(setup::python()?, &["-m", "pytest", "-q"]);
        pytest.args(options).args(self.pytest_args).envs(places.iter().cloned());
        pytest.env("DESKGLOVE_DEV_CACHE", setup::cache_folder()?).envs(self.is_full.then_some(("DESKGLOVE_FULL", "1")));
        let status =
            timing::step(&format!("end-to-end tests: {suite}"), || pytest.status().context("cannot start pytest"))?;
        ensure!(
            status.code() != Some(NOTHING_SELECTED),
            "no end-to-end test of the suite `{suite}` matches; `cargo xtask --help` lists the other suites"
        );
        ensure!(status.success(), "pytest ended with {status} in the suite `{suite}`");
        Ok(())
    }
}
