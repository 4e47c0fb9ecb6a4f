use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::{Spot, control_required, pixel_target};
use crate::prelude::*;
use deskglove_model::Point;
use deskglove_model::keys::Modifier;
use deskglove_model::protocol::act::{Action, Button};

/// Press at from, move through via, and release at to. Each is a control or pixel, named as for vm_click: {control_name: "a.txt"} or {x, y}.
/// handle and observation_id go for an end that has neither; a pixel without observation_id is unchecked.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Drag {
    pub handle: Option<Handle>,
    pub observation_id: Option<OwnText>,
    pub from: Spot,
    /// Pixels of the same image, as for a curve: [[x, y], …].
    #[serde(default)]
    #[schemars(length(max = 1000))]
    pub via: Vec<Point>,
    pub to: Spot,
    #[serde(default)]
    pub button: Button,
    #[serde(default)]
    #[schemars(length(max = 4))]
    pub modifiers: Vec<Modifier>,
    #[serde(default = "default_of::<200>")]
    #[schemars(range(max = 30_000))]
    pub duration_ms: u64,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Drag {
    fn ends(&self) -> [(&'static str, Spot); 2] {
        let mut ends = [("from", self.from.clone()), ("to", self.to.clone())];
        ends.iter_mut().for_each(|(_, end)| end.default_to(self.handle, self.observation_id.as_ref()));
        ends
    }

    /// The observation whose image the points of `via` lie in. Without one they are pixels of the screen.
    fn image_of_via(&self) -> Option<&str> {
        let of_a_pixel = [&self.from, &self.to].into_iter().filter(|end| end.x.is_some());
        let ids = [&self.observation_id].into_iter().chain(of_a_pixel.map(|end| &end.target.place.observation_id));
        ids.flatten().next().map(|id| &**id)
    }
}

impl Definition for Drag {
    type Output = ActionOutput;
    const NAME: &str = "vm_drag";
    const TITLE: &str = "Drag";
    const ACCESS: Access = Access::Operates;

    fn check(&self) -> Result<()> {
        for (name, end) in self.ends() {
            let within = |error: Error| Error { reason: format!("in {name}, {}", error.reason), ..error };
            end.check_exact().map_err(|error| within(error).with_argument(name))?;
        }
        if !self.via.is_empty() && self.image_of_via().is_none() && self.from.x.is_none() {
            return Err(Error::invalid("observation_id", "is required for via, whose points are pixels of its image"));
        }
        self.options.check()
    }
}

impl DesktopTool for Drag {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let [from, to] = self.ends().map(|(name, end)| end.resolve_as(name, context)?.ok_or_else(control_required));
        let (target, to) = (from?, to?);
        let on_screen =
            |pixel: &Point| pixel_target(self.image_of_via(), *pixel, "via", context).map(|own| own.point());
        let via = self.via.iter().filter_map(|pixel| on_screen(pixel).transpose()).collect::<Result<_>>()?;
        let action =
            Action::Drag { via, to, button: self.button, modifiers: self.modifiers, duration_ms: self.duration_ms };
        self.options.perform(context, target, action).await
    }
}
