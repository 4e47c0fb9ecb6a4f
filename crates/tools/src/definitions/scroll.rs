use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::Spot;
use crate::prelude::*;
use deskglove_model::protocol::act::Action;

/// Turn the mouse wheel over a control or pixel, named as for vm_click, or over the middle of a window.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Scroll {
    #[serde(flatten)]
    pub spot: Spot,
    /// Notches; positive scrolls down.
    #[serde(default)]
    #[schemars(range(min = -100, max = 100))]
    pub delta_y: i32,
    /// Notches; positive scrolls right.
    #[serde(default)]
    #[schemars(range(min = -100, max = 100))]
    pub delta_x: i32,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Definition for Scroll {
    type Output = ActionOutput;
    const NAME: &str = "vm_scroll";
    const TITLE: &str = "Scroll";
    const ACCESS: Access = Access::Operates;

    fn check(&self) -> Result<()> {
        if (self.delta_x, self.delta_y) == (0, 0) {
            return Err(Error::invalid("delta_y", "or delta_x must not be 0"));
        }
        self.spot.check().and_then(|()| self.options.check())
    }
}

impl DesktopTool for Scroll {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let target = self.spot.resolve(context)?;
        let target = target.ok_or_else(|| Error::invalid("handle", "or x and y, or a control, is required"))?;
        self.options.perform(context, target, Action::Scroll { delta_x: self.delta_x, delta_y: self.delta_y }).await
    }
}
