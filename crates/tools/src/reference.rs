//! The reference page, generated from the table of tools.

use crate::Tool;
use serde_json::Value;

const INTRODUCTION: &str = "\
# Tools

Generated from the tool table by `cargo xtask docs`. [Observing and acting](usage.md) explains how the tools work together.
An argument in bold is required. [Tasks](tasks.md) explains `task_id` and `call_id`.
";

const ACTIONS: &str = "
## Actions

vm_click, vm_move, vm_drag, vm_scroll, vm_type, vm_key, vm_set_value and vm_invoke return these fields.

| Field | Meaning |
|---|---|
| `ok` | The action was sent. This alone says nothing of its result |
| `verified` | `true` or `false` by read-back, or `true` because `expect` was met; `null` where nothing could tell |
| `effect` | What was seen: `changed`, the windows `opened` and `closed`, and the `foreground` window |
| `method` | `accessibility`, `mouse` or `keyboard` |
| `window`, `point` | The window that received it, and the screen pixel that the pointer was aimed at |
| `control`, `value`, `state` | The control, as read back |
| `expect` | The result of the `expect` condition, as from vm_wait |
| `after` | An observation, as from vm_observe: of a window that the action opened, else of the one that received it |
| `unchecked` | Present for input without a target |
| `secret` | True if text or keys reached a password control, and so became a [secret](usage.md#secrets) |
| `console` | Present if a [VM's console](vms.md#the-console) took the input, and says why |
| `warning`, `next` | What could not be learnt, and what to do now |
";

fn row(name: &str, schema: &Value, required: bool) -> String {
    let listed = |values: &[Value]| {
        values.iter().filter_map(Value::as_str).map(|value| format!("`{value}`")).collect::<Vec<_>>().join(", ")
    };
    let kind = match (
        schema["type"].as_str().unwrap_or_default(),
        schema["enum"].as_array(),
        schema["items"]["enum"].as_array(),
    ) {
        (_, Some(choices), _) => listed(choices),
        (_, _, Some(choices)) => format!("array of {}", listed(choices)),
        ("", ..) => "any".into(),
        ("array", ..) if schema["items"]["type"] == "object" => "array of objects".into(),
        ("array", ..) => "array of strings".into(),
        ("object", ..) if name != "expect" && schema["properties"].is_object() => {
            let names: Vec<Value> =
                schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str().into()).collect();
            format!("object with {}", listed(&names))
        }
        (kind, ..) => kind.into(),
    };
    let mut notes: Vec<_> = schema["description"].as_str().map(str::to_owned).into_iter().collect();
    for (keyword, label) in [
        ("default", "Default"),
        ("minimum", "At least"),
        ("maximum", "At most"),
        ("maxLength", "Longest:"),
        ("maxItems", "Most items:"),
    ] {
        notes.extend(schema.get(keyword).filter(|value| **value != false).map(|value| format!("{label} {value}.")));
    }
    let inner = rows(&format!("{name}[]."), &schema["items"]);
    let name = if required { format!("**`{name}`**") } else { format!("`{name}`") };
    format!("| {name} | {kind} | {} |\n{inner}", notes.join(" "))
}

fn rows(prefix: &str, schema: &Value) -> String {
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|required| required.contains(&name.into()));
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(name, property)| row(&format!("{prefix}{name}"), property, is_required(name))).collect()
}

/// One tool's part of the page.
pub fn section(tool: &Tool) -> String {
    let schema = Value::from(tool.listed_schema());
    let hints = tool.access.hints();
    let hints = [
        (hints.read_only, "read-only"),
        (hints.destructive, "destructive"),
        (hints.idempotent, "idempotent"),
        (hints.open_world, "open-world"),
        (!hints.read_only && !hints.destructive, "not destructive"),
    ];
    let hints: Vec<_> = hints.into_iter().filter_map(|(set, hint)| set.then_some(hint)).collect();
    let rows = rows("", &schema);
    let table = if rows.is_empty() { rows } else { format!("| Argument | Type | Notes |\n|---|---|---|\n{rows}\n") };
    format!(
        "\n## {}\n\n{}\n\n{table}Returns: {}.\n\nAnnotated {}.\n",
        tool.name,
        tool.description,
        tool.returns,
        hints.join(", ")
    )
}

pub fn reference() -> String {
    let index: String = crate::all()
        .iter()
        .map(|tool| format!("| [{0}](#{0}) | {1} | {2} |\n", tool.name, tool.title, tool.set.name()))
        .collect();
    let sections: String = crate::all().iter().map(section).collect();
    format!("{INTRODUCTION}\n| Tool | Job | Set |\n|---|---|---|\n{index}{sections}{ACTIONS}")
}
