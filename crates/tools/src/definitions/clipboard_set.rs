use crate::prelude::*;
use deskglove_model::protocol::system;

/// Put text on a desktop's clipboard, and read it back. Paste it with vm_key.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetClipboard {
    #[schemars(length(max = 1_000_000))]
    pub text: SecretText,
    /// Keep the text out of all results.
    #[serde(default)]
    pub secret: bool,
}

/// Whether the clipboard reads back as the text.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SetClipboardOutput {
    pub ok: bool,
    pub chars: usize,
    pub verified: bool,
}

impl Definition for SetClipboard {
    type Output = SetClipboardOutput;
    const NAME: &str = "vm_clipboard_set";
    const TITLE: &str = "Set the clipboard";
    const ACCESS: Access = Access::Alters;
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn exposure(call: &CallRecord) -> Exposure {
        if call.arguments::<Self>().is_some_and(|set| !set.secret) { Exposure::Shown } else { Exposure::Unknown }
    }
}

impl DesktopTool for SetClipboard {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let Self { text: SecretText(text), secret } = self;
        if secret {
            context.desktop.secrets.add(&text);
        }
        let chars = text.chars().count();
        let (verified, _) = context.ask(system::SetClipboard { text, secret }, 0).await?;
        Ok(SetClipboardOutput { ok: true, chars, verified })
    }
}
