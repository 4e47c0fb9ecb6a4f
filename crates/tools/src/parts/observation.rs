//! Turns what the agent saw into outputs: indexes, outlines, diffs and marks, within the caller's limits.

use super::paging::fit;
use crate::console::ConsoleUse;
use crate::prelude::*;
use crate::schema::OutlineText;
use deskglove_engine::observations::{self, Observations, Outline};
use deskglove_model::control::{ShownSource, State, Tree};
use deskglove_model::image::{Placement, draw_marks};
use deskglove_model::protocol::observe::Observed;
use deskglove_model::{Control, ControlAction, ControlType, Rect, Window, outline};

pub const DEFAULT_MAX_NODES: usize = 300;
const MAX_INDENT: usize = 40;

/// A look at a window or at the whole screen. Its screenshot comes as a PNG before these fields.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub observation_id: OwnText,
    pub window: Option<Window>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<Placement>,
    /// The tree, with one control on each line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controls: Option<OutlineText>,
    /// How the tree has changed, in place of `controls`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controls_diff: Option<OutlineDiff>,
    /// Whether controls may be missing from the tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controls_truncated: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated_because: Option<String>,
    /// The control that has the keyboard.
    pub focused: Option<ShownControl>,
    /// The age of the oldest control that was reused, at most 2,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub age_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected_text: Option<String>,
    /// Why this may not be what the screen shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_risk: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
    #[serde(flatten)]
    pub console: Option<ConsoleUse>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OutlineDiff {
    pub added: Vec<OutlineText>,
    pub removed: Vec<OutlineText>,
    /// The changed lines as they are now.
    pub changed: Vec<OutlineText>,
}

/// A control, with the index by which actions name it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShownControl {
    pub index: u64,
    pub control_type: ControlType,
    pub name: String,
    pub automation_id: String,
    pub rect: Option<Rect>,
    /// It is null for text that was recognised in pixels.
    pub enabled: Option<bool>,
    pub value: Option<String>,
    pub actions: Vec<ControlAction>,
    pub state: State,
    #[serde(default, skip_serializing_if = "is_false")]
    pub value_truncated: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub password: bool,
    /// The least and the greatest value of a slider or spin box.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<(f64, f64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<ShownSource>,
    /// Its name was recognised without confidence, or only looks like the one that was asked for.
    #[serde(default, skip_serializing_if = "is_false")]
    pub doubtful: bool,
}

impl ShownControl {
    pub(crate) fn new(seen: &mut Observations, window: Handle, control: &Control) -> Self {
        Self {
            index: seen.index_of(window, control),
            control_type: control.control_type,
            name: control.name.clone(),
            automation_id: control.automation_id.clone(),
            rect: control.rect,
            enabled: control.is_enabled(),
            value: control.value.clone(),
            actions: control.actions.clone(),
            state: control.state.clone(),
            value_truncated: control.value_truncated,
            password: control.password,
            range: control.range,
            source: control.shown_source(),
            doubtful: control.doubtful,
        }
    }
}

/// The outline that a new tree is compared with.
#[derive(Default)]
pub enum DiffBase {
    #[default]
    None,
    Given(Outline),
    /// The window's latest tree. Where there is none, the whole tree is shown.
    Latest,
}

#[derive(Default)]
pub struct Style {
    /// The id of the control whose subtree was read.
    pub root: Option<String>,
    pub diff: DiffBase,
    /// The tree has the short form of `filter: "interactive"`.
    pub is_short: bool,
    pub marks: bool,
    pub max_chars: usize,
}

fn is_worth_a_mark(control: &Control) -> bool {
    use ControlType::*;
    control.on_screen()
        && (!control.actions.is_empty() || (control.is_seen() && control.control_type == Text))
        && !matches!(control.control_type, Pane | Document | List | Tree | Table)
}

impl Observation {
    /// Remembers what was observed for later calls of the task, and attaches the screenshot.
    pub(crate) fn present(context: &Context, observed: Observed, png: Vec<u8>, style: Style) -> Result<Self> {
        let handle = observed.window.as_ref().map(|window| window.handle);
        let mut shown = Self {
            window: observed.window,
            screenshot: observed.screenshot.map(|(_, placement)| placement),
            age_ms: observed.age_ms,
            selected_text: observed.selected_text,
            stale_risk: observed.stale_risk,
            ..Self::default()
        };
        let mut marks = Vec::new();
        context.seen(|seen| {
            let outline = observed.tree.as_ref().zip(handle).map(|(tree, handle)| {
                let indexes: Vec<_> = tree.controls.iter().map(|control| seen.index_of(handle, control)).collect();
                let controls = || indexes.iter().copied().zip(&tree.controls);
                marks.extend(
                    controls()
                        .filter(|(_, control)| is_worth_a_mark(control))
                        .filter_map(|(index, control)| Some((index, control.rect?))),
                );
                let line = if style.is_short { outline::short_line } else { outline::line };
                let outline: Outline = controls().map(|(index, control)| (index, line(index, control))).collect();
                let base = match &style.diff {
                    DiffBase::None => None,
                    DiffBase::Given(base) => Some(base),
                    DiffBase::Latest => seen.latest_outline(handle),
                };
                shown.add_tree(tree, &outline, base, &style);
                outline
            });
            shown.focused =
                observed.focused.as_ref().zip(handle).map(|(focused, handle)| ShownControl::new(seen, handle, focused));
            let remembered = observations::Observation {
                windows: handle.into_iter().collect(),
                whole_screen: observed.whole_screen,
                foreign_changes: context.foreign_changes(),
                root: style.root.clone(),
                is_short: style.is_short,
                screenshot: observed.screenshot,
                outline,
            };
            shown.observation_id = seen.add(remembered).into();
        });
        shown.next = observed.next.map(|advice| crate::advice::words(&advice).into()).or(shown.next);
        if let Some(placement) = &shown.screenshot {
            context.attach_image(if style.marks { draw_marks(&png, placement, &marks)? } else { png });
        }
        Ok(shown)
    }

    fn add_tree(&mut self, tree: &Tree, outline: &Outline, base: Option<&Outline>, style: &Style) {
        let max_chars = style.max_chars;
        let (mut room, mut was_cut) = (max_chars, false);
        if let Some(base) = base {
            let mut diff = outline::diff(base, outline);
            if tree.incomplete.is_some() {
                // A control that was not read is not known to be gone.
                diff.removed.clear();
            }
            let [added, changed, removed] = [diff.added, diff.changed, diff.removed].map(|mut lines| {
                was_cut |= fit(&mut lines, &mut room, |line| line.chars().count());
                lines.into_iter().map(OutlineText::from).collect()
            });
            self.controls_diff = Some(OutlineDiff { added, removed, changed });
        } else {
            let indented = |depth: u32, line: &str| " ".repeat((depth as usize).min(MAX_INDENT)) + line;
            let mut lines: Vec<_> = match style.is_short {
                true => outline::fold_runs(&tree.controls, outline)
                    .iter()
                    .map(|(depth, line)| indented(*depth, line))
                    .collect(),
                false => tree
                    .controls
                    .iter()
                    .zip(outline)
                    .map(|(control, (_, line))| indented(control.depth, line))
                    .collect(),
            };
            was_cut = fit(&mut lines, &mut room, |line| line.chars().count());
            self.controls = Some(lines.join("\n").into());
        }
        let omitted = tree.controls.iter().find_map(|control| control.omitted.clone());
        let reason = was_cut.then(|| format!("the text reached max_chars ({max_chars})")).or(tree.incomplete.clone());
        self.controls_truncated = Some(reason.is_some() || omitted.is_some());
        self.next = match (&reason, &omitted) {
            (Some(_), _) => Some(
                "call vm_observe with larger max_nodes and max_chars, or with observation_id and index for a subtree; or call vm_find_controls".into(),
            ),
            (None, Some(_)) if tree.controls.iter().all(Control::is_seen) => {
                Some("name a text to click it, or a field's label to type into that; act on pixels for the rest".into())
            }
            (None, Some(_)) => Some("call vm_read with a range, vm_find_controls or vm_scroll for what is off screen".into()),
            (None, None) => None,
        };
        self.truncated_because = reason.or(omitted);
    }
}
