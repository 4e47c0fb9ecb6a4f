//! The web, as a desktop sees it.

use super::default_of;
use crate::present::{self, default_max_chars, put};
use crate::table::{Access, Definition};
use crate::{Context, Outcome, Set};
use deskglove_model::encoding::{EXAMPLES, Encoding};
use deskglove_model::protocol::system;
use deskglove_model::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// Fetch a URL from inside a desktop, with its network and without a browser. A page comes as Markdown; no script runs.
#[derive(Deserialize, JsonSchema)]
pub struct Fetch {
    #[schemars(length(max = 8192))]
    url: String,
    /// Default: the response's charset, else UTF-8.
    encoding: Option<String>,
    /// The next_offset of the call before.
    #[serde(default)]
    offset: usize,
    #[serde(default = "default_of::<30_000>")]
    #[schemars(range(min = 1, max = 600_000))]
    timeout_ms: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Fetch {
    const NAME: &str = "vm_fetch";
    const TITLE: &str = "Fetch a URL";
    const ACCESS: Access = Access::Fetches;
    const SET: Set = Set::System;
    const RETURNS: &str = "`text`, `total_chars`, `next_offset`, `url` (after redirects), `status` (an HTTP error is no tool error), `content_type`, `incomplete_because`, `encoding_warning`";

    fn check(&self) -> Result<()> {
        if !self
            .url
            .trim()
            .split_once("://")
            .is_some_and(|(scheme, _)| ["http", "https"].contains(&scheme.to_lowercase().as_str()))
        {
            return Err(Error::invalid("url", "must start with http:// or https://"));
        }
        self.encoding.as_deref().map(Encoding::named).transpose().map(drop)
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let url = self.url.trim().replace(' ', "%20");
        let encoding = self.encoding.as_deref().map(Encoding::named).transpose()?;
        let (fetched, _) =
            context.ask(system::Fetch { url, encoding, timeout_ms: self.timeout_ms }, self.timeout_ms).await?;
        let mut json = present::page(context, Self::NAME, fetched.text, self.offset, self.max_chars);
        (json["url"], json["status"], json["content_type"]) =
            (fetched.url.into(), fetched.status.into(), json!(fetched.content_type));
        put(&mut json, "incomplete_because", fetched.incomplete);
        let warning =
            |fault| format!("the response {fault}; to get the exact text, pass its encoding, such as {EXAMPLES}");
        put(&mut json, "encoding_warning", fetched.fault.map(warning));
        Ok(json.into())
    }
}
