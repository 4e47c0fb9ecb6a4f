use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::{Spot, control_required};
use crate::prelude::*;
use deskglove_model::keys::Modifier;
use deskglove_model::protocol::act::{Action, Button};

/// Click with the real mouse. Name a control by handle and a selector (control_name to column below), or by observation_id and
/// index; or pass observation_id with x and y. A disabled, covered, stale or frozen target is refused. These arguments mean
/// the same in other tools.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Click {
    #[serde(flatten)]
    pub spot: Spot,
    #[serde(default)]
    pub button: Button,
    #[serde(default = "default_of::<1>")]
    #[schemars(range(min = 1, max = 3))]
    pub count: u64,
    #[serde(default)]
    #[schemars(length(max = 4))]
    pub modifiers: Vec<Modifier>,
    /// Keep the button down this long.
    #[schemars(range(max = 60_000))]
    pub hold_ms: Option<u64>,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Definition for Click {
    type Output = ActionOutput;
    const NAME: &str = "vm_click";
    const TITLE: &str = "Click";
    const ACCESS: Access = Access::Operates;
    const EXPLAINS_SHARED_ARGUMENTS: bool = true;

    fn check(&self) -> Result<()> {
        self.spot.check_exact().and_then(|()| self.options.check())
    }
}

impl DesktopTool for Click {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let target = self.spot.resolve(context)?.ok_or_else(control_required)?;
        let action = Action::Click {
            button: self.button,
            count: self.count as u8,
            modifiers: self.modifiers,
            hold_ms: self.hold_ms.unwrap_or(0),
        };
        self.options.perform(context, target, action).await
    }
}
