use crate::parts::paging::fit;
use crate::prelude::*;
use deskglove_model::protocol::observe;
use deskglove_model::protocol::system::Session;
use deskglove_model::{ControlType, Rect, Window};

/// List a desktop's windows, topmost first, with the foreground window and the focused control.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListWindows {
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

/// The windows, topmost first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ListWindowsOutput {
    pub windows: Vec<Window>,
    /// The handle of the foreground window.
    pub foreground: Option<Handle>,
    pub focused_control: Option<FocusedControl>,
    pub session: Session,
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FocusedControl {
    pub window: Option<Handle>,
    pub name: String,
    pub control_type: ControlType,
    pub automation_id: String,
    pub class_name: String,
    pub runtime_id: OwnText,
    pub rect: Option<Rect>,
}

impl Definition for ListWindows {
    type Output = ListWindowsOutput;
    const NAME: &str = "vm_windows";
    const TITLE: &str = "List windows";
    const ACCESS: Access = Access::Looks;
}

impl DesktopTool for ListWindows {
    async fn run(mut self, context: &Context<'_>) -> Result<Self::Output> {
        let (observe::Windows { mut windows, focused, session }, _) = context.ask(observe::ListWindows, 0).await?;
        let foreground = windows.iter().find(|window| window.foreground).map(|window| window.handle);
        let focused_control = focused.map(|control| FocusedControl {
            window: foreground,
            name: control.name,
            control_type: control.control_type,
            automation_id: control.automation_id,
            class_name: control.class_name,
            runtime_id: control.id.into(),
            rect: control.rect,
        });
        let truncated = fit(&mut windows, &mut self.max_chars, json_chars);
        let next = truncated.then(|| "call vm_windows with a larger max_chars".into());
        Ok(ListWindowsOutput { windows, foreground, focused_control, session, truncated, next })
    }
}
