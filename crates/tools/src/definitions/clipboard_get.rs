use crate::parts::paging::Page;
use crate::prelude::*;
use deskglove_model::protocol::system;
use deskglove_model::text::truncate;

const MAX_READ_CHARS: usize = 4_000_000;

/// Read the text on a desktop's clipboard.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct GetClipboard {
    #[serde(default)]
    pub offset: usize,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

/// One page of the text.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GetClipboardOutput {
    #[serde(flatten)]
    pub page: Page,
    /// False if the clipboard is empty or holds something else.
    pub has_text: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_because: Option<String>,
}

impl Definition for GetClipboard {
    type Output = GetClipboardOutput;
    const NAME: &str = "vm_clipboard_get";
    const TITLE: &str = "Read the clipboard";
    const ACCESS: Access = Access::Reads;

    fn reading(call: &CallRecord) -> Option<Reading> {
        call.output::<Page>().map(|page| Reading::Clipboard(page.text))
    }
}

impl DesktopTool for GetClipboard {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (content, _) = context.ask(system::GetClipboard, 0).await?;
        let (has_text, mut text) = (content.is_some(), content.unwrap_or_default());
        let was_cut = truncate(&mut text, MAX_READ_CHARS);
        Ok(GetClipboardOutput {
            page: Page::of::<Self>(context, text, self.offset, self.max_chars),
            has_text,
            incomplete_because: was_cut.then(|| format!("only the first {MAX_READ_CHARS} characters were read")),
        })
    }
}
