//! The other servers that the benchmarks run beside, all in one folder of the cache.

use crate::{command, run, setup, target_folder};
use anyhow::{Context, Result};
use std::path::PathBuf;

const COMPUTER_USE_LINUX: &str = "computer-use-linux@0.7.36";
/// The commit of release 0.1.0.
const FIRST_RELEASE: &str = "d924fc859dade1ee42cb0cd07bff0b807d091c1d";
const PLAYWRIGHT_PROJECT: [&str; 2] = ["bench/playwright/package.json", "bench/playwright/package-lock.json"];

pub fn folder() -> Result<PathBuf> {
    Ok(setup::cache_folder()?.join("peers"))
}

/// Makes `python/bin`, with cua-driver and touchpoint.
pub fn install_from_pypi() -> Result<()> {
    let python = folder()?.join("python");
    setup::once(&python, &setup::recipe_of(&["bench/requirements.txt"])?, || {
        eprintln!("Installing with pip, into {}: cua-driver, touchpoint", python.display());
        // touchpoint needs the system's PyGObject.
        run(command("/usr/bin/python3", &["-m", "venv", "--system-site-packages"]).arg(&python))?;
        run(&mut command(python.join("bin/pip"), &["install", "--quiet", "--requirement", "bench/requirements.txt"]))
    })
}

/// Makes `rust/bin`.
pub fn install_computer_use_linux() -> Result<()> {
    let rust = folder()?.join("rust");
    setup::once(&rust, COMPUTER_USE_LINUX, || {
        eprintln!("Compiling into {}: {COMPUTER_USE_LINUX}", rust.display());
        let install = ["install", "--locked", "--bin", "computer-use-linux", COMPUTER_USE_LINUX, "--root"];
        run(command("cargo", &install).arg(&rust).env_remove("CARGO_TARGET_DIR"))
    })
}

/// Makes `playwright/node_modules`, and beside it `node`, a link to the Node.js that runs it.
pub fn install_playwright_mcp() -> Result<()> {
    let (project, node) = (folder()?.join("playwright"), setup::node()?);
    setup::once(&project, &format!("{}\n{}", node.display(), setup::recipe_of(&PLAYWRIGHT_PROJECT)?), || {
        eprintln!("Installing with npm, into {}: @playwright/mcp", project.display());
        std::fs::create_dir_all(&project)?;
        run(command("cp", &PLAYWRIGHT_PROJECT).arg(&project))?;
        run(command("ln", &["--symbolic"]).arg(&node).arg(project.join("node")))?;
        setup::npm_ci(&node, &project)
    })
}

/// Makes `first-release/deskglove`.
pub fn build_first_release() -> Result<()> {
    let release = folder()?.join("first-release");
    setup::once(&release, FIRST_RELEASE, || {
        eprintln!("Compiling into {}: deskglove 0.1.0", release.display());
        let (source, target) = (tempfile::tempdir()?, target_folder().join("first-release"));
        let archive = source.path().join("source.tar");
        run(command("git", &["archive", FIRST_RELEASE, "--output"]).arg(&archive))
            .context("the benchmark needs a clone that has release 0.1.0 in its history")?;
        // Cargo goes by times, and would take any earlier build for newer than the commit's files.
        run(command("tar", &["--extract", "--touch", "--file"]).arg(&archive).current_dir(&source))?;
        let mut cargo = command("cargo", &["build", "--release", "--locked", "--package=deskglove", "--target-dir"]);
        run(cargo.arg(&target).current_dir(&source).env_remove("CARGO_BUILD_BUILD_DIR"))?;
        std::fs::create_dir_all(&release)?;
        std::fs::copy(target.join("release/deskglove"), release.join("deskglove"))?;
        Ok(std::fs::remove_dir_all(target)?)
    })
}
