//! Downloads the models for text recognition, and removes them.

use crate::output::say;
use anyhow::{Context, Result, ensure};
use deskglove_ocr::models::{self, Model};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// The larger file takes this long at about 25 KB a second.
const FILE_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const CHUNK_BYTES: u64 = 64 << 10;

fn download(model: &Model, url: &str) -> Result<Vec<u8>> {
    let config = deskglove_agent::web_client().timeout_connect(Some(ANSWER_TIMEOUT));
    let config = config.timeout_recv_response(Some(ANSWER_TIMEOUT)).timeout_global(Some(FILE_TIMEOUT));
    let mut response = config.build().new_agent().get(url).call()?;
    let style = ProgressStyle::with_template("[{bar:30}] {decimal_bytes} of {decimal_total_bytes} {wide_msg}")?;
    let bar = ProgressBar::new(model.bytes).with_style(style.progress_chars("=> ")).with_message(model.file);
    let (mut body, mut content) = (response.body_mut().as_reader().take(model.bytes + 1), Vec::new());
    while (&mut body).take(CHUNK_BYTES).read_to_end(&mut content)? > 0 {
        let quarters = |bytes: u64| bytes * 4 / model.bytes;
        // Where the output is no terminal, a line for each quarter takes the place of the bar.
        if bar.is_hidden() && quarters(content.len() as u64) > quarters(bar.position()) {
            eprintln!("{}% {}", 25 * quarters(content.len() as u64), model.file);
        }
        bar.set_position(content.len() as u64);
    }
    bar.finish_and_clear();
    ensure!(model.is(&content), "what came does not have the model's checksum, so it was not kept");
    Ok(content)
}

/// Puts both models into `folder`. `hub` is the address of a copy of their hub, if that is to be used.
pub fn install(folder: &Path, hub: Option<&str>) -> Result<()> {
    let unwritable = || format!("cannot write to {}", folder.display());
    for model in models::ALL.iter().filter(|model| model.read(folder).is_err()) {
        std::fs::create_dir_all(folder).with_context(unwritable)?;
        let mut file = tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?;
        let url = format!("{}/{}/{}", hub.unwrap_or(models::HUB).trim_end_matches('/'), model.hub_folder, model.file);
        say(format_args!("Downloading {url}"));
        let content = download(model, &url).map_err(|error| {
            anyhow::anyhow!(
                "cannot download {url}: {error}. You can also put that file into {} yourself",
                folder.display()
            )
        })?;
        file.write_all(&content).with_context(unwritable)?;
        file.persist(folder.join(model.file)).with_context(unwritable)?;
    }
    say(format_args!("Text recognition is installed, in {}. Running servers use it at once.", folder.display()));
    Ok(())
}

pub fn uninstall(folder: &Path) -> Result<()> {
    for path in models::ALL.iter().map(|model| folder.join(model.file)).filter(|path| path.exists()) {
        std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    say(format_args!("{} holds no models now.", folder.display()));
    Ok(())
}
