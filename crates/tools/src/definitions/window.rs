//! Top-level windows.

use crate::present::{default_max_chars, fit, json_chars, put};
use crate::table::{Access, Definition};
use crate::{Context, Outcome};
use deskglove_model::protocol::act::{self, Arrangement};
use deskglove_model::protocol::observe::ListWindows;
use deskglove_model::{Error, Handle, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// List a desktop's windows, topmost first, with the foreground window and the focused control.
#[derive(Deserialize, JsonSchema)]
pub struct List {
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for List {
    const NAME: &str = "vm_windows";
    const TITLE: &str = "List windows";
    const ACCESS: Access = Access::Looks;
    const RETURNS: &str = "`windows` (each with `handle`, `title`, `class`, `pid`, `process`, `kind`, `rect`, `enabled`, `foreground`, `minimized`, \
        `maximized`, `owner`, `modal`, `group_root`, `integrity`, `position_unknown`), `foreground` (a handle), `focused_control`, `session`";

    async fn run(mut self, context: &Context<'_>) -> Result<Outcome> {
        let (listed, _) = context.ask(ListWindows, 0).await?;
        let foreground = listed.windows.iter().find(|window| window.foreground).map(|window| window.handle);
        let focused = listed.focused.map(|control| {
            json!({
                "window": foreground,
                "name": control.name,
                "control_type": control.control_type,
                "automation_id": control.automation_id,
                "class_name": control.class_name,
                "runtime_id": control.id,
                "rect": control.rect,
            })
        });
        let mut windows: Vec<_> = listed.windows.iter().map(|window| json!(window)).collect();
        let was_cut = fit(&mut windows, &mut self.max_chars, json_chars);
        let mut json = json!({ "windows": windows, "foreground": foreground, "focused_control": focused, "session": listed.session });
        put(&mut json, "truncated", was_cut.then_some(true));
        put(&mut json, "next", was_cut.then_some("call vm_windows with a larger max_chars"));
        Ok(json.into())
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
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
#[derive(Deserialize, JsonSchema)]
pub struct Arrange {
    handle: Handle,
    action: Action,
    #[schemars(range(min = -32_000, max = 32_000))]
    x: Option<i32>,
    #[schemars(range(min = -32_000, max = 32_000))]
    y: Option<i32>,
    #[schemars(range(min = 1, max = 16_384))]
    width: Option<i32>,
    #[schemars(range(min = 1, max = 16_384))]
    height: Option<i32>,
}

impl Definition for Arrange {
    const NAME: &str = "vm_window";
    const TITLE: &str = "Arrange a window";
    const ACCESS: Access = Access::Alters;
    const RETURNS: &str = "`ok`, `window` (as it is now; null once closed), `effect`, `verified`";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let Self { handle, action, x, y, width, height } = self;
        let arrangement = match action {
            Action::Move if x.or(y).is_none() => return Err(Error::invalid("x", "or y is required to move")),
            Action::Resize if width.or(height).is_none() => {
                return Err(Error::invalid("width", "or height is required to resize"));
            }
            Action::Move | Action::Resize => Arrangement::Place { x, y, width, height },
            _ if x.or(y).or(width).or(height).is_some() => {
                return Err(Error::invalid("action", "takes x, y, width and height only to move or resize"));
            }
            Action::Activate => Arrangement::Activate,
            Action::Minimize => Arrangement::Minimize,
            Action::Maximize => Arrangement::Maximize,
            Action::Restore => Arrangement::Restore,
            Action::Close => Arrangement::Close,
        };
        let (arranged, _) = context.ask(act::Arrange { handle, arrangement }, 0).await?;
        let next = match arranged.effect.opened.first() {
            Some(dialog) => format!("the app opened a window; call vm_observe with handle {}", dialog.handle),
            None => "the app or window manager did not do all of it; window shows how things stand".into(),
        };
        let mut json =
            json!({ "ok": true, "window": arranged.window, "effect": arranged.effect, "verified": arranged.verified });
        put(&mut json, "next", (!arranged.verified).then_some(next));
        Ok(json.into())
    }
}
