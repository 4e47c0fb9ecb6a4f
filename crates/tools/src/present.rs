//! Turns what the agent saw into results: indexes, outlines, diffs and marks, within the caller's limits.

use crate::{Context, Outcome};
use deskglove_engine::Edges;
use deskglove_engine::observations::{Observation, Observations, Outline};
use deskglove_model::control::Tree;
use deskglove_model::image::draw_marks;
use deskglove_model::protocol::files::Excerpt;
use deskglove_model::protocol::observe::Observed;
use deskglove_model::{Control, ControlType, Handle, Result, outline};
use serde_json::{Value, json};

pub const DEFAULT_MAX_CHARS: usize = 30_000;
pub const DEFAULT_MAX_NODES: usize = 300;
const MAX_INDENT: usize = 40;

pub fn default_max_chars() -> usize {
    DEFAULT_MAX_CHARS
}

pub enum DiffBase {
    None,
    Given(Outline),
    /// The window's latest tree. Where there is none, the whole tree is shown.
    Latest,
}

pub struct Style {
    pub root: Option<String>,
    pub diff: DiffBase,
    pub marks: bool,
    pub max_chars: usize,
}

/// Sets a field only where there is something to say.
pub fn put(object: &mut Value, name: &str, value: Option<impl serde::Serialize>) {
    if let Some(value) = value {
        object[name] = json!(value);
    }
}

/// Keeps as many of the first items as fit in `room`, takes their size from it, and says whether any were dropped.
pub fn fit<T>(items: &mut Vec<T>, room: &mut usize, size: impl Fn(&T) -> usize) -> bool {
    let fitting =
        items.iter().take_while(|item| room.checked_sub(size(item) + 1).map(|left| *room = left).is_some()).count();
    let dropped = fitting < items.len();
    items.truncate(fitting);
    dropped
}

/// `text`, `total_chars` and `next_offset`, with a `next` where there is more.
pub fn page(context: &Context, tool: &str, mut text: String, offset: usize, max_chars: usize) -> Value {
    // Before paging, which could split a secret in two. A step that gets the whole text hands it on as it is.
    let is_handed_on =
        (context.is_step || context.caller.sees_secrets) && offset == 0 && text.chars().count() <= max_chars;
    let redacted = !is_handed_on && context.redactor().text(&mut text);
    let (total, end) = (text.chars().count(), offset + max_chars);
    let (page, next_offset) =
        (text.chars().skip(offset).take(max_chars).collect::<String>(), (end < total).then_some(end));
    let mut json = json!({ "text": page, "total_chars": total, "next_offset": next_offset });
    put(&mut json, "redacted", redacted.then_some(true));
    put(&mut json, "next", next_offset.map(|offset| format!("call {tool} with offset {offset} for the rest")));
    json
}

/// Puts a stretch that the agent cut, which may have split a secret, and which a hostile one may not have cut at all.
pub fn put_excerpt(
    context: &Context,
    json: &mut Value,
    name: &str,
    excerpt: &Excerpt,
    may_grow: bool,
    max_chars: usize,
) {
    let mut text = deskglove_model::text::prefix(&excerpt.text, max_chars).to_owned();
    let edges = Edges { start: excerpt.start > 0, end: may_grow || excerpt.end < excerpt.total };
    let redacted = context.desktop.secrets.redact_edges(&mut text, edges);
    json[name] = text.into();
    put(json, "redacted", redacted.then_some(true));
}

pub fn json_chars(value: &Value) -> usize {
    value.to_string().chars().count()
}

pub fn control(seen: &mut Observations, window: Handle, control: &Control) -> Value {
    let mut shown = json!({
        "index": seen.index_of(window, control),
        "control_type": control.control_type,
        "name": control.name,
        "automation_id": control.automation_id,
        "rect": control.rect,
        "enabled": control.enabled,
        "value": control.value,
        "actions": control.actions,
        "state": control.state,
    });
    put(&mut shown, "value_truncated", control.value_truncated.then_some(true));
    put(&mut shown, "password", control.password.then_some(true));
    put(&mut shown, "range", control.range);
    shown
}

pub fn observation(context: &Context, observed: Observed, png: Vec<u8>, style: Style) -> Result<Outcome> {
    let handle = observed.window.as_ref().map(|window| window.handle);
    let mut json = json!({ "observation_id": null, "window": observed.window });
    put(&mut json, "screenshot", observed.screenshot.map(|(_, placement)| placement));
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
            let outline: Outline = controls().map(|(index, control)| (index, outline::line(index, control))).collect();
            let base = match &style.diff {
                DiffBase::None => None,
                DiffBase::Given(base) => Some(base),
                DiffBase::Latest => seen.latest_outline(handle),
            };
            add_tree(&mut json, tree, &outline, base, style.max_chars);
            outline
        });
        json["focused"] =
            json!(observed.focused.as_ref().zip(handle).map(|(focused, handle)| control(seen, handle, focused)));
        let observation = Observation {
            windows: handle.into_iter().collect(),
            whole_screen: observed.whole_screen,
            foreign_changes: context.foreign_changes(),
            root: style.root,
            screenshot: observed.screenshot,
            outline,
        };
        json["observation_id"] = seen.add(observation).into();
    });
    put(&mut json, "age_ms", observed.age_ms);
    put(&mut json, "selected_text", observed.selected_text);
    put(&mut json, "stale_risk", observed.stale_risk);
    put(&mut json, "next", observed.next.as_ref().map(crate::advice::words));
    let png = match observed.screenshot {
        Some((_, placement)) if style.marks => Some(draw_marks(&png, &placement, &marks)?),
        screenshot => screenshot.map(|_| png),
    };
    Ok(Outcome { images: png.into_iter().collect(), ..json.into() })
}

fn is_worth_a_mark(control: &Control) -> bool {
    use ControlType::*;
    control.on_screen()
        && !control.actions.is_empty()
        && !matches!(control.control_type, Pane | Document | List | Tree | Table)
}

fn add_tree(json: &mut Value, tree: &Tree, outline: &Outline, base: Option<&Outline>, max_chars: usize) {
    let mut room = max_chars;
    let was_cut = match base {
        Some(base) => {
            let mut diff = outline::diff(base, outline);
            if tree.incomplete.is_some() {
                // What was not read is not known to be gone.
                diff.removed.clear();
            }
            let cuts = [&mut diff.added, &mut diff.changed, &mut diff.removed]
                .map(|lines| fit(lines, &mut room, |line| line.chars().count()));
            json["controls_diff"] = json!(diff);
            cuts.contains(&true)
        }
        None => {
            let indented = |(control, (_, line)): (&Control, &(u64, String))| {
                " ".repeat((control.depth as usize).min(MAX_INDENT)) + line
            };
            let mut lines: Vec<_> = tree.controls.iter().zip(outline).map(indented).collect();
            let was_cut = fit(&mut lines, &mut room, |line| line.chars().count());
            json["controls"] = lines.join("\n").into();
            was_cut
        }
    };
    let omitted = tree.controls.iter().find_map(|control| control.omitted.clone());
    let reason = was_cut.then(|| format!("the text reached max_chars ({max_chars})")).or(tree.incomplete.clone());
    json["controls_truncated"] = (reason.is_some() || omitted.is_some()).into();
    let next = match (&reason, &omitted) {
        (Some(_), _) => Some(
            "call vm_observe with larger max_nodes and max_chars, or with observation_id and index for a subtree; or call vm_find_controls",
        ),
        (None, Some(_)) => Some("call vm_read with a range, vm_find_controls or vm_scroll for what is off screen"),
        (None, None) => None,
    };
    put(json, "truncated_because", reason.or(omitted));
    put(json, "next", next);
}
