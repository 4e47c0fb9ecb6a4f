use crate::parts::action::{ActionOptions, ActionOutput};
use crate::parts::target::Target;
use crate::prelude::*;
use deskglove_model::keys::Chord;
use deskglove_model::protocol::act::Action;

/// Other actions wait only this long for the keyboard.
const MAX_HOLDING_MS: u64 = 60_000;

/// Press one key combination, or several in turn, in a window or control. No target is unchecked. Names: letters, digits, enter, esc,
/// tab, space, backspace, delete, up, down, left, right, home, end, pageup, pagedown, f1, num0; with ctrl, shift, alt, win.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Key {
    /// Such as "ctrl+s".
    pub keys: Option<Keystroke>,
    #[schemars(length(max = 1000))]
    pub sequence: Option<Vec<Keystroke>>,
    /// Keep each combination down this long.
    #[schemars(range(max = 60_000))]
    pub hold_ms: Option<u64>,
    #[serde(flatten)]
    pub target: Target,
    #[serde(flatten)]
    pub options: ActionOptions,
}

impl Key {
    fn chords(&self) -> Result<Vec<Chord>> {
        let (argument, names) = match (&self.keys, self.sequence.as_deref().filter(|sequence| !sequence.is_empty())) {
            (Some(keys), None) => ("keys", std::slice::from_ref(keys)),
            (None, Some(sequence)) => ("sequence", sequence),
            _ => return Err(Error::invalid("keys", "or sequence is required, but not both")),
        };
        names.iter().map(|name| Chord::parse(name).map_err(|problem| Error::invalid(argument, problem))).collect()
    }
}

impl Definition for Key {
    type Output = ActionOutput;
    const NAME: &str = "vm_key";
    const TITLE: &str = "Press keys";
    const ACCESS: Access = Access::Operates;

    fn check(&self) -> Result<()> {
        if self.chords()?.len() as u64 * self.hold_ms.unwrap_or(0) > MAX_HOLDING_MS {
            return Err(Error::invalid(
                "hold_ms",
                format_args!("must add up to at most {MAX_HOLDING_MS} for a sequence"),
            ));
        }
        self.target.check().and_then(|()| self.options.check())
    }

    fn exposure(call: &CallRecord) -> Exposure {
        call.output::<ActionOutput>().map_or(Exposure::Unknown, |output| output.exposure())
    }
}

impl DesktopTool for Key {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let action = Action::Keys { chords: self.chords()?, hold_ms: self.hold_ms.unwrap_or(0) };
        self.options.perform(context, self.target.for_keys(context)?, action).await
    }
}
