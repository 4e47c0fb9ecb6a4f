use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::{Target, window_required};
use crate::prelude::*;
use crate::schema::SoughtText;
use deskglove_model::protocol::act::Action;
use deskglove_model::{ControlAction, menu_path};

/// Press a button, tick a check box or select a tab or row, named as for vm_click, and read its state back; or choose a
/// menu item by its whole path.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Invoke {
    #[serde(flatten)]
    pub target: Target,
    /// Such as "Edit > Preferences": in handle's menu bar, or in the named control's context menu. A miss lists the items.
    #[schemars(length(max = 1000))]
    pub menu: Option<SoughtText>,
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
        match &self.menu {
            None => self.target.check_names_control()?,
            Some(_) if !self.target.place.names_window() => return Err(window_required()),
            Some(path) => menu_path::parse(path).and_then(|_| self.target.check())?,
        }
        self.options.check()
    }
}

impl DesktopTool for Invoke {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let Some(path) = &self.menu else {
            return self.options.perform(context, self.target.as_control(context)?, Action::Invoke(self.action)).await;
        };
        let action = Action::Menu { path: menu_path::parse(path)?, action: self.action };
        self.options.perform(context, self.target.for_action(context)?.ok_or_else(window_required)?, action).await
    }
}
