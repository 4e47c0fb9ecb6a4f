//! The benchmarks.

use crate::builds::Build;
use crate::{command, peers, root, run, setup, target_folder, windows_tests};
use anyhow::Result;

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
        ["tasks", flags @ ..] => {
            setup::install(&[setup::PEERS, setup::DEMO, setup::SCENARIOS])?;
            peers::install_from_pypi()?;
            peers::install_playwright_mcp()?;
            peers::build_first_release()?;
            run(script("tasks")?.arg(peers::folder()?).args(flags))
        }
        flags => {
            setup::install(&[setup::PEERS])?;
            peers::install_from_pypi()?;
            peers::install_playwright_mcp()?;
            peers::install_computer_use_linux()?;
            run(script("peers")?.arg(peers::folder()?).args(flags))
        }
    }
}
