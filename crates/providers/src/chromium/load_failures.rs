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
    /// A sandbox cannot reach other sites, to which a sound page may well link. So another site counts only if it is among
    /// the arguments that the browser was launched with, and an inner frame never does.
    pub fn failure(&self, launched_with: &[String]) -> Option<String> {
        let url = self.unreachable_url.as_ref().filter(|_| self.parent_id.is_none())?;
        let is_asked_for =
            |arg: &String| arg.trim_start_matches("--app=").trim_end_matches('/') == url.trim_end_matches('/');
        let hint = match on_this_machine(url) {
            Some(_) => OF_A_LOCAL_PAGE,
            None if url.starts_with("file:") => "",
            None if launched_with.iter().any(is_asked_for) => {
                "; a sandbox has no network unless the config gives it one"
            }
            None => return None,
        };
        Some(format!("The page {url} could not be loaded{hint}"))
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
