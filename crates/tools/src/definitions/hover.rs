use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::{Spot, control_required};
use crate::prelude::*;
use deskglove_model::protocol::act::Action;

/// Hover over a control or pixel, named as for vm_click.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Hover {
    #[serde(flatten)]
    pub spot: Spot,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Definition for Hover {
    type Output = ActionOutput;
    const NAME: &str = "vm_move";
    const TITLE: &str = "Hover";
    const ACCESS: Access = Access::Operates;

    fn check(&self) -> Result<()> {
        self.spot.check_exact().and_then(|()| self.options.check())
    }
}

impl DesktopTool for Hover {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let target = self.spot.resolve(context)?.ok_or_else(control_required)?;
        self.options.perform(context, target, Action::Move).await
    }
}
