use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::Target;
use crate::prelude::*;
use deskglove_model::protocol::act::Action;

/// Set a control's value and read it back: a field's text, a combo box's item by its text, a slider's or spin box's number, a
/// sheet's cell. Name the control as for vm_click.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetValue {
    #[schemars(length(max = 1_000_000))]
    pub value: SecretText,
    #[serde(flatten)]
    pub target: Target,
    /// Keep the value out of all results.
    #[serde(default)]
    pub secret: bool,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Definition for SetValue {
    type Output = ActionOutput;
    const NAME: &str = "vm_set_value";
    const TITLE: &str = "Set a value";
    const ACCESS: Access = Access::Operates;

    fn check(&self) -> Result<()> {
        self.target.check_names_control().and_then(|()| self.options.check())
    }

    fn exposure(call: &CallRecord) -> Exposure {
        match (call.arguments::<Self>(), call.output::<ActionOutput>()) {
            (Some(Self { secret: false, .. }), Some(output)) => output.exposure(),
            _ => Exposure::Unknown,
        }
    }
}

impl DesktopTool for SetValue {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let action = Action::SetValue { value: self.value.0, secret: self.secret };
        self.options.perform(context, self.target.as_control(context)?, action).await
    }
}
