//! The tests and the benchmark that need a Kubernetes node.

use crate::builds::Build;
use crate::pytest::Request;
use crate::{command, root, run, setup, timing};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What the image is made from. The tests lay the program under test over it.
const INGREDIENTS: [&str; 2] = ["crates/machines/src/image/container.rs", "crates/machines/src/image/container.sh"];

fn image(binary: &Path) -> Result<PathBuf> {
    let folder = setup::cache_folder()?.join("cluster/image");
    setup::once(&folder, &setup::recipe_of(&INGREDIENTS)?, || {
        eprintln!("Building into {}: a container image", folder.display());
        run(command(binary, &["image", "build", "--oci", "--packages", "galculator"]).arg(&folder))
    })?;
    Ok(folder)
}

fn node(verb: &str) -> Result<Command> {
    let mut node = command(root().join("tests/cluster/node"), &[verb]);
    node.env("CLUSTER_DIR", setup::cache_folder()?.join("cluster"));
    Ok(node)
}

/// Runs Python inside the namespaces of a fresh node, which has no route out.
fn on_a_node(build: Build, python_args: &[&str]) -> Result<()> {
    setup::install(&[setup::SANDBOX, setup::DEMO, setup::CLUSTER])?;
    let (python, binary) = (setup::python()?, build.program()?);
    let places = [("DESKGLOVE_POD_IMAGE", image(&binary)?), ("DESKGLOVE_BINARY", binary)];
    let places = places.map(|(name, path)| format!("{name}={}", path.display()));
    run(&mut node("down")?).and_then(|()| run(&mut node("up")?))?;
    let outcome = run(node("run")?.arg("env").args(places).arg(python).args(python_args));
    outcome.and(run(&mut node("down")?))
}

pub fn run_all(request: &Request) -> Result<()> {
    let pytest = [&["-m", "pytest", "-q", "-m", "cluster"], request.pytest_args].concat();
    timing::step("end-to-end tests: cluster", || on_a_node(request.build, &pytest))
}

pub fn bench(flags: &[&str]) -> Result<()> {
    on_a_node(Build::Release, &[&["bench/fleet.py"], flags].concat())
}
