//! The benchmarks, and the peers that they run beside.

use crate::builds::Build;
use crate::{command, root, run, setup, target_folder, windows_tests};
use anyhow::Result;
use std::path::PathBuf;

const COMPUTER_USE_LINUX: &str = "computer-use-linux@0.7.36";

/// Returns a folder with `python/bin` and `rust/bin`.
fn install_peers() -> Result<PathBuf> {
    let folder = setup::cache_folder()?.join("peers");
    let (python, rust) = (folder.join("python"), folder.join("rust"));
    let wanted = std::fs::read_to_string(root().join("bench/requirements.txt"))?;
    setup::once(&python, &wanted, || {
        eprintln!("Installing with pip, into {}: cua-driver, touchpoint", python.display());
        // touchpoint needs the system's PyGObject.
        run(command("/usr/bin/python3", &["-m", "venv", "--system-site-packages"]).arg(&python))?;
        run(&mut command(python.join("bin/pip"), &["install", "--quiet", "--requirement", "bench/requirements.txt"]))
    })?;
    setup::once(&rust, COMPUTER_USE_LINUX, || {
        eprintln!("Compiling into {}: {COMPUTER_USE_LINUX}", rust.display());
        let install = ["install", "--locked", "--bin", "computer-use-linux", COMPUTER_USE_LINUX, "--root"];
        run(command("cargo", &install).arg(&rust).env_remove("CARGO_TARGET_DIR"))
    })?;
    Ok(folder)
}

fn script(name: &str) -> Result<std::process::Command> {
    let mut python = command(setup::python()?, &[&format!("bench/{name}.py")]);
    python.arg(Build::Release.program()?);
    Ok(python)
}

fn text_recognition() -> Result<()> {
    setup::install(&[setup::DEMO, setup::SCENARIOS, setup::BIG_APPS])?;
    let screenshots = root().join("deskglove-results/screenshots");
    run(script("screenshots")?.arg(&screenshots))?;
    run(&mut Build::Release.cargo(None, &["build", "--package=deskglove-ocr", "--example=read"])?)?;
    let reader = target_folder().join("release/examples/read");
    run(command(setup::python_with_rapidocr()?, &["bench/ocr.py"]).args([reader, setup::ocr_models()?, screenshots]))
}

pub fn run_one(args: &[&str]) -> Result<()> {
    setup::install(&[setup::SANDBOX, setup::TESTS])?;
    match args {
        ["changes"] => run(&mut script("tree_changes")?),
        ["ocr"] => text_recognition(),
        ["growth"] => run(&mut script("tree_growth")?),
        ["transfer"] => run(&mut script("transfer")?),
        ["wine"] => run(script("wine_tree")?.env("PYTHONPATH", "tests").envs(windows_tests::prepare(Build::Release)?)),
        flags => {
            setup::install(&[setup::PEERS])?;
            run(script("peers")?.arg(install_peers()?).args(flags))
        }
    }
}
