//! Builds the source with Cargo.

use deskglove_machines::link::Progress;
use deskglove_model::error::IoContext;
use deskglove_model::text::{prefix, suffix};
use deskglove_model::{Error, Result};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

/// Enough for the first build of all dependencies on a slow machine.
const BUILD_TIMEOUT: Duration = Duration::from_secs(2 * 3600);
const METADATA_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
const MAX_ERRORS: usize = 8;
const MAX_ERROR_CHARS: usize = 3000;

fn cargo(source: &Path, arguments: &[&str]) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(arguments).current_dir(source).env("CARGO_TERM_COLOR", "never").env_remove("DESKGLOVE_TOKEN");
    cargo.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    cargo
}

fn no_cargo(error: std::io::Error) -> Error {
    Error::failed(format!("cannot run cargo: {error}")).next("ask the user to put cargo on the server's PATH")
}

fn failed(errors: Vec<String>) -> Error {
    Error::failed("the build failed, so the worker stays as it was")
        .with_errors(errors)
        .next("mend what errors names, and call dev_server with mode \"reload\" again")
}

fn last_words(stderr: &[u8]) -> Vec<String> {
    vec![suffix(String::from_utf8_lossy(stderr).trim(), MAX_ERROR_CHARS).into()]
}

async fn target_folder(source: &Path) -> Result<PathBuf> {
    let asked = cargo(source, &["metadata", "--no-deps", "--format-version", "1"]).output();
    let output = tokio::time::timeout(METADATA_TIMEOUT, asked).await.unwrap_or_else(|late| Err(late.into()));
    let output = output.map_err(no_cargo)?;
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    metadata["target_directory"].as_str().map(Into::into).ok_or_else(|| failed(last_words(&output.stderr)))
}

async fn run(source: &Path, progress: &Progress) -> Result<PathBuf> {
    let target = target_folder(source).await?;
    let mut command = cargo(source, &["build", "--release", "--bin", "deskglove", "--message-format", "json"]);
    // The dependencies are those of the release build, whose own program stays as it is.
    command.args(["--config", ".cargo/reload.toml", "--target-dir"]).arg(target.join("reload"));
    command.env("CARGO_BUILD_BUILD_DIR", std::env::var_os("CARGO_BUILD_BUILD_DIR").unwrap_or(target.into()));
    let mut child = command.spawn().map_err(no_cargo)?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or_else(|| Error::failed("no pipes"))?;
    let (mut program, mut errors, mut said) = (None, Vec::new(), Vec::new());
    let listen = async {
        let mut lines = BufReader::new(stdout.take(MAX_OUTPUT_BYTES)).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            let error = message["message"]["rendered"].as_str().filter(|_| message["message"]["level"] == "error");
            errors.extend(error.filter(|_| errors.len() < MAX_ERRORS).map(|text| prefix(text, MAX_ERROR_CHARS).into()));
            program = message["executable"].as_str().map(PathBuf::from).or(program.take());
            if let Some(name) = message["target"]["name"].as_str() {
                progress.send_replace(format!("built {name}"));
            }
        }
    };
    let mut stderr = stderr.take(MAX_OUTPUT_BYTES);
    let _ = tokio::join!(listen, stderr.read_to_end(&mut said));
    match (child.wait().await.doing("cannot wait for cargo")?.success(), program) {
        (true, Some(program)) => Ok(program),
        _ => Err(failed(if errors.is_empty() { last_words(&said) } else { errors })),
    }
}

/// Returns the program's path.
pub async fn build(source: &Path, progress: &Progress) -> Result<PathBuf> {
    progress.send_replace("building".into());
    let late = |_| Error::failed(format!("the build took over {BUILD_TIMEOUT:?}"));
    tokio::time::timeout(BUILD_TIMEOUT, run(source, progress)).await.map_err(late)?
}
