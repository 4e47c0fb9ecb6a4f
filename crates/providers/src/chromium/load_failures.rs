//! Tells from a browser's events that a page, or one of the app's own scripts, could not be loaded.

use serde::Deserialize;
use ureq::http::Uri;

const SCRIPT_ENDINGS: [&str; 7] = [".js", ".mjs", ".jsx", ".ts", ".tsx", ".vue", ".svelte"];
const OF_A_LOCAL_PAGE: &str = "; its server must be running, and a sandbox reaches one on the host only if the user has \
    granted that port with --sandbox-port";

/// The result of `Page.getFrameTree`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frames {
    pub frame_tree: FrameTree,
}

#[derive(Deserialize)]
pub struct FrameTree {
    pub frame: Frame,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frame {
    parent_id: Option<String>,
    /// The frame shows the browser's error page in place of this address.
    unreachable_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LogEntry {
    source: String,
    level: String,
    text: String,
    url: String,
}

fn on_this_machine(url: &str) -> Option<Uri> {
    url.parse().ok().filter(|url: &Uri| matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]")))
}

impl Frame {
    /// An inner frame does not count, since it often shows another site, which a sandbox cannot reach.
    pub fn failure(&self) -> Option<String> {
        let url = self.unreachable_url.as_ref().filter(|_| self.parent_id.is_none())?;
        Some(format!("The page {url} could not be loaded{}", on_this_machine(url).map_or("", |_| OF_A_LOCAL_PAGE)))
    }
}

impl LogEntry {
    /// Only a local script counts. An app may well expect other requests to fail, and handle that.
    pub fn failure(&self) -> Option<String> {
        let url = on_this_machine(&self.url).filter(|_| self.source == "network" && self.level == "error")?;
        let is_script = SCRIPT_ENDINGS.iter().any(|ending| url.path().ends_with(ending));
        is_script.then(|| format!("The script {} could not be loaded: {}", self.url, self.text))
    }
}
