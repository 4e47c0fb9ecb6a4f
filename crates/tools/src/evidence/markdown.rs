//! Writes report.md.

use super::overview::Overview;
use super::source::{ReportedCall, Timeline};
use super::summary::{Verdict, gist, trouble};
use std::io::{self, Write};

/// Writes text from apps and users as a code span, in which nothing is markup or becomes a link.
fn code(text: &str) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    // A table ends its cell at a bar even inside a span.
    let text = text.replace(char::is_control, " ").replace('|', "¦");
    format!("{fence} {text} {fence}")
}

fn table(
    out: &mut dyn Write,
    title: &str,
    columns: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> io::Result<()> {
    for (position, row) in rows.enumerate() {
        if position == 0 {
            writeln!(out, "\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()))?;
        }
        writeln!(out, "| {} |", row.join(" | "))?;
    }
    Ok(())
}

pub fn write(out: &mut dyn Write, overview: &Overview, calls: &Timeline) -> io::Result<()> {
    let head = &overview.head;
    let [task, vm] = [&head.task_id, &head.vm.name].map(|name| code(name));
    writeln!(out, "# Evidence: task {task} on {vm}\n\n{}\n\n{}\n", overview.headline(), overview.caveats().join(" "))?;
    for (name, fact) in overview.facts() {
        writeln!(out, "- {name}: {}", code(&fact))?;
    }
    let assertions = overview.assertions.iter().map(|assertion| {
        let outcome = if assertion.passed { "passed" } else { "**failed**" };
        [outcome.into()].into_iter().chain(assertion.cells().map(|cell| code(&cell))).collect()
    });
    table(out, "Assertions", &["Outcome", "Call", "Check", "Actual"], assertions)?;
    table(
        out,
        "Files",
        &["Path", "Bytes", "SHA-256"],
        overview.files().iter().map(|row| row.iter().map(|cell| code(cell)).collect()),
    )?;
    let rows = calls.iter().map(|ReportedCall { record, screenshot, .. }| {
        vec![
            format!("{}{}", if record.batch.is_some() { "↳ " } else { "" }, record.number),
            record.started_at.clone(),
            code(&record.tool),
            code(&gist(&record.arguments)),
            format!("{} {}", Verdict::of(&record).label(), code(&trouble(&record).unwrap_or_default())),
            record.elapsed_ms.to_string(),
            screenshot.map(|path| format!("[view]({path})")).unwrap_or_default(),
        ]
    });
    table(out, "Calls", &["No.", "Started", "Tool", "Arguments", "Outcome", "ms", "Screenshot"], rows)
}
