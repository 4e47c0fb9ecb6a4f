//! The suite that tests the examples, and the packages that they need.

use crate::pytest::Request;
use crate::{command, root, run, setup};
use anyhow::Result;
use std::path::{Path, PathBuf};

const REQUIREMENTS: [&str; 2] = ["examples/qt/requirements.txt", "examples/web/requirements.txt"];
const NPM_FILES: [&str; 2] = ["examples/web/package.json", "examples/web/package-lock.json"];

/// It is made by the system's Python, which an ordinary user can run wherever the tests copy it to.
fn virtualenv() -> Result<PathBuf> {
    let folder = setup::cache_folder()?.join("examples/venv");
    setup::once(&folder, &setup::recipe_of(&REQUIREMENTS)?, || {
        eprintln!("Installing with pip, into {}: PySide6 and pytest", folder.display());
        run(command("/usr/bin/python3", &["-m", "venv"]).arg(&folder))?;
        let mut pip = command(folder.join("bin/python"), &["-m", "pip", "install", "--quiet"]);
        run(pip.args(REQUIREMENTS.map(|file| format!("--requirement={file}"))))
    })?;
    Ok(folder)
}

fn node_modules(node: &Path) -> Result<PathBuf> {
    let folder = setup::cache_folder()?.join("examples/web");
    setup::once(&folder, &setup::recipe_of(&NPM_FILES)?, || {
        eprintln!("Installing with npm, into {}: Vite", folder.display());
        std::fs::create_dir_all(&folder)?;
        for file in NPM_FILES.map(|file| root().join(file)) {
            std::fs::copy(&file, folder.join(file.file_name().unwrap_or_default()))?;
        }
        setup::npm_ci(node, &folder)
    })?;
    Ok(folder.join("node_modules"))
}

pub fn run_all(request: &Request) -> Result<()> {
    setup::install(&[setup::SANDBOX, setup::EXAMPLES])?;
    let node = setup::node()?;
    let places = vec![
        ("DESKGLOVE_BINARY", request.build.program()?),
        ("EXAMPLES_VENV", virtualenv()?),
        ("EXAMPLES_NODE_MODULES", node_modules(&node)?),
        ("NODE", node),
    ];
    request.run("examples", &["-m", "examples", "-n", "2", "--dist", "worksteal"], &places)
}
