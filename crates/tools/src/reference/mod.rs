//! The reference page, generated from the types of the tools.

mod arguments;
mod outputs;

use crate::definitions::table;
use crate::tool::Tool;
use outputs::Outputs;

const INTRODUCTION: &str = "\
# Tools

Generated from the tools' types by `cargo xtask docs`. [Observing and acting](usage.md) explains how the tools work together.
An argument in bold is required. [Tasks](tasks.md) explains `task_id` and `call_id`.
A field of a result is in bold if it is always there. Any result may also have `redacted`, which says that a [secret](usage.md#secrets) was taken out of it.
";

fn code_list<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

fn row(name: &str, is_bold: bool, kind: &str, notes: &[String]) -> String {
    let name = if is_bold { format!("**`{name}`**") } else { format!("`{name}`") };
    format!("| {name} | {kind} | {} |\n", notes.join(" "))
}

fn markdown_table(heading: &str, rows: &str) -> String {
    if rows.is_empty() { String::new() } else { format!("| {heading} | Type | Notes |\n|---|---|---|\n{rows}\n") }
}

fn section_with(tool: &Tool, outputs: &Outputs) -> String {
    let hints = tool.access.hints();
    let hints = [
        (hints.read_only, "read-only"),
        (hints.destructive, "destructive"),
        (hints.idempotent, "idempotent"),
        (hints.open_world, "open-world"),
        (!hints.read_only && !hints.destructive, "not destructive"),
    ];
    let hints: Vec<_> = hints.into_iter().filter_map(|(set, hint)| set.then_some(hint)).collect();
    format!(
        "\n## {}\n\n{}\n\n{}Returns: {}Annotated {}.\n",
        tool.name,
        tool.description,
        markdown_table("Argument", &arguments::rows("", &tool.listed_arguments())),
        outputs.returns(&tool.output),
        hints.join(", ")
    )
}

/// One tool's part of the page.
pub fn section(tool: &Tool) -> String {
    section_with(tool, &Outputs::of(table()))
}

pub fn reference() -> String {
    let (tools, outputs) = (table().0, Outputs::of(table()));
    let index: String = tools
        .iter()
        .map(|tool| format!("| [{0}](#{0}) | {1} | {2} |\n", tool.name, tool.title, tool.set.name()))
        .collect();
    let sections: String = tools.iter().map(|tool| section_with(tool, &outputs)).collect();
    let shared = outputs.shared_types();
    format!(
        "{INTRODUCTION}\n| Tool | Job | Set |\n|---|---|---|\n{index}{sections}\n## Types that results share\n\n{}\n",
        shared.trim_end()
    )
}
