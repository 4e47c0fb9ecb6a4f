use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::Target;
use crate::prelude::*;
use deskglove_model::ControlAction;
use deskglove_model::protocol::act::Action;

/// Perform one of a control's actions and read its state back: press a button, tick a check box, open a menu, select a tab or
/// row. Name the control as for vm_click.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Invoke {
    #[serde(flatten)]
    pub target: Target,
    /// Default: the control's only action.
    #[schemars(with = "Option<String>")]
    #[schemars(extend("enum" = ["Invoke", "Toggle", "Expand", "Collapse", "Select", "ScrollIntoView", "ScrollUp", "ScrollDown", "ScrollLeft", "ScrollRight"]))]
    pub action: Option<ControlAction>,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Definition for Invoke {
    type Output = ActionOutput;
    const NAME: &str = "vm_invoke";
    const TITLE: &str = "Invoke a control";
    const ACCESS: Access = Access::Operates;

    fn check(&self) -> Result<()> {
        self.target.check_names_control().and_then(|()| self.options.check())
    }
}

impl DesktopTool for Invoke {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        self.options.perform(context, self.target.as_control(context)?, Action::Invoke(self.action)).await
    }
}
