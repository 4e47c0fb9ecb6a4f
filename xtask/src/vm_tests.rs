//! The tests and the benchmark that need real guests.

use crate::builds::Build;
use crate::pytest::{Places, Request};
use crate::{command, run, setup, windows_tests};
use anyhow::Result;
use std::path::{Path, PathBuf};

/// What an image is made from, and what its agent must speak to be replaced by the one under test.
const INGREDIENTS: [&str; 6] = [
    "crates/machines/src/image/guest.rs",
    "crates/machines/src/image/guest.sh",
    "crates/machines/src/image/set-up.sh",
    "crates/model/src/protocol/port.rs",
    "crates/platform/src/linux/agent.service",
    "crates/platform/src/linux/guest.rs",
];

fn image(binary: &Path) -> Result<PathBuf> {
    let folder = setup::cache_folder()?.join("vm/image");
    setup::once(&folder, &setup::recipe_of(&INGREDIENTS)?, || {
        eprintln!("Building into {}: a Debian guest", folder.display());
        run(command(binary, &["image", "build"]).arg(&folder))
    })?;
    Ok(folder)
}

/// With what the double of Hyper-V needs, which runs the Windows build.
pub fn prepare(build: Build) -> Result<Places> {
    setup::install(&[setup::SANDBOX, setup::VM, setup::BROWSER])?;
    let mut places = windows_tests::prepare(build)?;
    places.extend([("DESKGLOVE_IMAGE", image(&build.program()?)?), ("SSHD", setup::sshd()?)]);
    Ok(places)
}

pub fn run_all(request: &Request) -> Result<()> {
    request.run("vm", &["-m", "vm", "-n", "2", "--dist", "loadgroup"], &prepare(request.build)?)
}

pub fn bench() -> Result<()> {
    setup::install(&[setup::VM])?;
    let binary = Build::Release.program()?;
    run(command(setup::python()?, &["bench/vm_restore.py"]).arg(&binary).arg(image(&binary)?))
}
