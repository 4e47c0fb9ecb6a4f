use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::Target;
use crate::prelude::*;
use deskglove_model::protocol::act::Action;

/// Type any Unicode text as real key events, then read it back. A line end is Enter. Name a control as for vm_click; handle alone types where that window's focus is; no target is unchecked.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TypeText {
    #[schemars(length(max = 100_000))]
    pub text: SecretText,
    #[serde(flatten)]
    pub target: Target,
    /// Replace what is there.
    #[serde(default)]
    pub clear: bool,
    /// Keep the text out of all results.
    #[serde(default)]
    pub secret: bool,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Definition for TypeText {
    type Output = ActionOutput;
    const NAME: &str = "vm_type";
    const TITLE: &str = "Type text";
    const ACCESS: Access = Access::Operates;

    fn check(&self) -> Result<()> {
        if self.text.is_empty() && !self.clear {
            return Err(Error::invalid("text", "is empty; add clear to empty a control"));
        }
        self.target.check().and_then(|()| self.options.check())
    }

    fn exposure(call: &CallRecord) -> Exposure {
        let (Some(typing), Some(output)) = (call.arguments::<Self>(), call.output::<ActionOutput>()) else {
            return Exposure::Unknown;
        };
        // What follows a Tab or Enter may have gone to another control.
        let typed = typing.text.trim_end();
        let stayed =
            !typed.contains(['\t', '\n', '\r']) || output.value.as_ref().is_some_and(|shown| shown.contains(typed));
        if stayed && !typing.secret { output.exposure() } else { Exposure::Unknown }
    }
}

impl DesktopTool for TypeText {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let action = Action::Type { text: self.text.0, clear: self.clear, secret: self.secret };
        self.options.perform(context, self.target.for_keys(context)?, action).await
    }
}
