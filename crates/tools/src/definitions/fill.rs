use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::{Ancestor, window_required};
use crate::prelude::*;
use crate::schema::SoughtText;
use deskglove_model::protocol::act::{Action, Form, Target};
use deskglove_model::window::WindowRef;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

const MAX_FIELDS: usize = 100;
const MAX_VALUE_CHARS: usize = 100_000;

/// Fill in a form by its fields' names or labels: text, true or false for a check box, an item of a combo box or radio group,
/// a number. All are found before any is changed, and all are read back at the end.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Fill {
    pub handle: Option<Handle>,
    #[schemars(range(max = 4_294_967_295u32))]
    pub pid: Option<u32>,
    /// Such as {"Name": "Ada", "Urgent": true, "Size": "Large"}.
    #[schemars(with = "BTreeMap<String, SecretText>")]
    pub fields: Map<String, Value>,
    /// A selector of the part of the window that holds the fields.
    pub within: Option<Ancestor>,
    /// The name of a button to press afterwards, unless a field went wrong.
    pub submit: Option<SoughtText>,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Fill {
    fn window(&self) -> Result<WindowRef> {
        match (self.handle, self.pid) {
            (Some(_), Some(_)) => Err(Error::invalid("handle", "and pid each name a window; pass only one")),
            (handle, pid) => handle.map(WindowRef::Handle).or(pid.map(WindowRef::Pid)).ok_or_else(window_required),
        }
    }

    fn entries(&self) -> Vec<(String, String)> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.fields.iter().map(|(name, value)| (name.clone(), text(value))).collect()
    }
}

impl Definition for Fill {
    type Output = ActionOutput;
    const NAME: &str = "vm_fill";
    const TITLE: &str = "Fill in a form";
    const ACCESS: Access = Access::Operates;

    fn check(&self) -> Result<()> {
        self.window()?;
        if !(1..=MAX_FIELDS).contains(&self.fields.len()) {
            return Err(Error::invalid(
                "fields",
                format_args!("must have from 1 to {MAX_FIELDS} names with values; \"\" empties a field"),
            ));
        }
        if self.fields.keys().map(String::as_str).chain(self.submit.as_deref()).any(|name| name.trim().is_empty()) {
            return Err(Error::invalid("fields", "or submit has an empty name"));
        }
        if self.entries().iter().map(|(_, value)| value.chars().count()).sum::<usize>() > MAX_VALUE_CHARS {
            return Err(Error::invalid(
                "fields",
                format_args!("must have at most {MAX_VALUE_CHARS} characters in all"),
            ));
        }
        self.within.as_ref().map_or(Ok(()), Ancestor::check).and_then(|()| self.options.check())
    }

    fn shown_entries(call: &CallRecord) -> Vec<String> {
        let fields = call.output::<ActionOutput>().map(|output| output.fields).unwrap_or_default();
        fields.into_iter().filter(|field| !field.secret).map(|field| field.name).collect()
    }
}

impl DesktopTool for Fill {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (target, fields) = (Target::Window(self.window()?), self.entries());
        let (within, submit) = (self.within.map(|outer| outer.0.for_agent()), self.submit.map(|name| name.0));
        self.options.perform(context, target, Action::Fill(Form { fields, within, submit })).await
    }
}
