//! A short real run of each platform that the everyday suite leaves out.

use crate::pytest::Request;
use crate::{linux_tests, setup, vm_tests, windows_tests};
use anyhow::Result;

pub fn run_all(request: &Request) -> Result<()> {
    setup::install(&[setup::SCENARIOS, setup::WAYLAND])?;
    let places = [linux_tests::prepare(request.build)?, vm_tests::prepare(request.build)?].concat();
    if request.is_whole() {
        // The other crates' unit tests are the same on every system.
        windows_tests::unit_tests(&["--package", "deskglove-platform"], &places)?;
    }
    request.run("smoke", &["-m", "smoke", "-n", "3", "--dist", "loadgroup"], &places)
}
