use crate::prelude::*;
use deskglove_model::protocol::system;

/// Show a notification to the person at a desktop.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Notify {
    #[schemars(length(max = 200))]
    pub title: String,
    #[schemars(length(max = 2000))]
    pub message: Option<String>,
}

/// That the notification was handed over.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NotifyOutput {
    /// The desktop's notification service took it.
    pub ok: bool,
    /// Always null, since the service may be set to show nothing.
    pub verified: Option<bool>,
}

impl Definition for Notify {
    type Output = NotifyOutput;
    const NAME: &str = "vm_notify";
    const TITLE: &str = "Show a notification";
    const ACCESS: Access = Access::Notifies;
    const SET: Set = Set::System;
    const RETURNS_DESKTOP_TEXT: bool = false;

    fn check(&self) -> Result<()> {
        if self.title.trim().is_empty() || self.message.iter().chain([&self.title]).any(|text| text.contains('\0')) {
            return Err(Error::invalid("title", "is empty, or it or message holds a NUL character"));
        }
        Ok(())
    }
}

impl DesktopTool for Notify {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.ask(system::Notify { title: self.title, message: self.message.unwrap_or_default() }, 0).await?;
        Ok(NotifyOutput { ok: true, verified: None })
    }
}
