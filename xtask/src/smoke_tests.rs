//! A short real run of each platform that the everyday suite leaves out.

use crate::pytest::Request;
use crate::{linux_tests, setup, vm_tests, windows_tests};
use anyhow::Result;

pub fn run_all(request: &Request) -> Result<()> {
    setup::install(&[setup::SCENARIOS, setup::WAYLAND])?;
    let places = [linux_tests::prepare(request.build)?, vm_tests::prepare(request.build)?].concat();
    if request.is_whole() {
        // Most code for Windows is in these crates. The program has no library to test, but naming it gives the
        // dependencies the features that they were built with, so that none is compiled again.
        let crates = ["-injection", "-platform", "-windows-base", "-windows-host", "-wmi", ""];
        let selection = crates.map(|suffix| format!("--package=deskglove{suffix}"));
        windows_tests::unit_tests(&selection.each_ref().map(String::as_str), &places)?;
    }
    request.run("smoke", &["-m", "smoke", "-n", "3", "--dist", "loadgroup"], &places)
}
