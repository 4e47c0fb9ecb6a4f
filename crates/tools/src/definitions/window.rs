use crate::parts::action::after_a_crash;
use crate::prelude::*;
use deskglove_model::Window;
use deskglove_model::protocol::act::{Arrange, Arranged, Arrangement, Effect};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WindowAction {
    Activate,
    Minimize,
    Maximize,
    Restore,
    Move,
    Resize,
    Close,
}

/// Activate, minimize, maximize, restore, move, resize or close a window, and read the result back. Positions and sizes are
/// those of its rect, in screen pixels.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ArrangeWindow {
    pub handle: Handle,
    pub action: WindowAction,
    #[schemars(range(min = -32_000, max = 32_000))]
    pub x: Option<i32>,
    #[schemars(range(min = -32_000, max = 32_000))]
    pub y: Option<i32>,
    #[schemars(range(min = 1, max = 16_384))]
    pub width: Option<i32>,
    #[schemars(range(min = 1, max = 16_384))]
    pub height: Option<i32>,
}

/// The window as it was read back.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ArrangeWindowOutput {
    pub ok: bool,
    /// Null once it has closed.
    pub window: Option<Window>,
    pub effect: Effect,
    pub verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

impl Definition for ArrangeWindow {
    type Output = ArrangeWindowOutput;
    const NAME: &str = "vm_window";
    const TITLE: &str = "Arrange a window";
    const ACCESS: Access = Access::Alters;
}

impl DesktopTool for ArrangeWindow {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        use WindowAction::*;
        let Self { handle, action, x, y, width, height } = self;
        let arrangement = match action {
            Move if x.or(y).is_none() => return Err(Error::invalid("x", "or y is required to move")),
            Resize if width.or(height).is_none() => {
                return Err(Error::invalid("width", "or height is required to resize"));
            }
            Move | Resize => Arrangement::Place { x, y, width, height },
            _ if x.or(y).or(width).or(height).is_some() => {
                return Err(Error::invalid("action", "takes x, y, width and height only to move or resize"));
            }
            Activate => Arrangement::Activate,
            Minimize => Arrangement::Minimize,
            Maximize => Arrangement::Maximize,
            Restore => Arrangement::Restore,
            Close => Arrangement::Close,
        };
        let (Arranged { window, effect, verified }, _) = context.ask(Arrange { handle, arrangement }, 0).await?;
        let next = (!verified).then(|| match effect.opened.first() {
            _ if effect.crash().is_some() => after_a_crash(),
            Some(dialog) => format!("the app opened a window; call vm_observe with handle {}", dialog.handle).into(),
            None => "the app or window manager did not do all of it; window shows how things stand".into(),
        });
        Ok(ArrangeWindowOutput { ok: true, window, effect, verified, next })
    }
}
