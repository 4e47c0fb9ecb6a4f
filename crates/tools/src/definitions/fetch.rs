use crate::parts::command::named_encoding;
use crate::parts::paging::Page;
use crate::prelude::*;
use deskglove_model::encoding::EXAMPLES;
use deskglove_model::protocol::system;

/// Fetch a URL from inside a desktop, with its network and without a browser. A page comes as Markdown; no script runs.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Fetch {
    #[schemars(length(max = 8192))]
    pub url: String,
    /// Default: the response's charset, else UTF-8.
    pub encoding: Option<String>,
    /// The next_offset of the call before.
    #[serde(default)]
    pub offset: usize,
    #[serde(default = "default_of::<30_000>")]
    #[schemars(range(min = 1, max = 600_000))]
    pub timeout_ms: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

/// One page of the response.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FetchOutput {
    #[serde(flatten)]
    pub page: Page,
    /// The URL after redirects.
    pub url: String,
    /// An HTTP error is no error of the tool.
    pub status: u16,
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_because: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding_warning: Option<String>,
}

impl Definition for Fetch {
    type Output = FetchOutput;
    const NAME: &str = "vm_fetch";
    const TITLE: &str = "Fetch a URL";
    const ACCESS: Access = Access::Fetches;
    const SET: Set = Set::System;

    fn check(&self) -> Result<()> {
        let scheme = self.url.trim().split_once("://").map(|(scheme, _)| scheme.to_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(Error::invalid("url", "must start with http:// or https://"));
        }
        named_encoding(self.encoding.as_deref()).map(drop)
    }
}

impl DesktopTool for Fetch {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (url, encoding) = (self.url.trim().replace(' ', "%20"), named_encoding(self.encoding.as_deref())?);
        let (fetched, _) =
            context.ask(system::Fetch { url, encoding, timeout_ms: self.timeout_ms }, self.timeout_ms).await?;
        let warning =
            |fault| format!("the response {fault}; to get the exact text, pass its encoding, such as {EXAMPLES}");
        Ok(FetchOutput {
            page: Page::of::<Self>(context, fetched.text, self.offset, self.max_chars),
            url: fetched.url,
            status: fetched.status,
            content_type: fetched.content_type,
            incomplete_because: fetched.incomplete,
            encoding_warning: fetched.fault.map(warning),
        })
    }
}
