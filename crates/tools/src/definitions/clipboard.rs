//! The clipboard.

use crate::present::{self, default_max_chars, put};
use crate::table::{Access, Definition};
use crate::{Context, Outcome};
use deskglove_model::Result;
use deskglove_model::protocol::system::{GetClipboard, SetClipboard};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const MAX_READ_CHARS: usize = 4_000_000;

/// Read the text on a desktop's clipboard.
#[derive(Deserialize, JsonSchema)]
pub struct Get {
    #[serde(default)]
    offset: usize,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Get {
    const NAME: &str = "vm_clipboard_get";
    const TITLE: &str = "Read the clipboard";
    const ACCESS: Access = Access::Reads;
    const RETURNS: &str = "`text`, `total_chars`, `next_offset`, `has_text` (false if it is empty or holds something else), `incomplete_because`";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let (content, _) = context.ask(GetClipboard, 0).await?;
        let (has_text, mut text) = (content.is_some(), content.unwrap_or_default());
        let was_cut = deskglove_model::text::truncate(&mut text, MAX_READ_CHARS);
        let mut json = present::page(context, Self::NAME, text, self.offset, self.max_chars);
        json["has_text"] = has_text.into();
        put(
            &mut json,
            "incomplete_because",
            was_cut.then(|| format!("only the first {MAX_READ_CHARS} characters were read")),
        );
        Ok(json.into())
    }
}

/// Put text on a desktop's clipboard, and read it back. Paste it with vm_key.
#[derive(Deserialize, JsonSchema)]
pub struct Set {
    #[schemars(length(max = 1_000_000))]
    text: String,
    /// Keep the text out of all results.
    #[serde(default)]
    secret: bool,
}

impl Definition for Set {
    const NAME: &str = "vm_clipboard_set";
    const TITLE: &str = "Set the clipboard";
    const ACCESS: Access = Access::Alters;
    const RETURNS: &str = "`ok`, `chars`, `verified`";
    const RETURNS_DESKTOP_TEXT: bool = false;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        if self.secret {
            context.desktop.secrets.add(&self.text);
        }
        let chars = self.text.chars().count();
        let (verified, _) = context.ask(SetClipboard { text: self.text, secret: self.secret }, 0).await?;
        Ok(json!({ "ok": true, "chars": chars, "verified": verified }).into())
    }
}
