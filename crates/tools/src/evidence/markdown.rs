//! Writes report.md.

use super::overview::Overview;
use super::source::{ReportedCall, Timeline};
use super::summary::{Verdict, gist, trouble};
use super::testimony::{Statement, statements};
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

/// Writes a text of several lines as a block, which its indentation keeps from being markup.
fn block(text: &str) -> String {
    text.trim_matches('\n').lines().map(|line| format!("    {}\n", line.replace(char::is_control, " "))).collect()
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
    if let Some(failure) = overview.failure() {
        write!(out, "\n## Failure\n\n{}", block(&failure))?;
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
    let mut heading = "\n## What the apps told\n";
    for ReportedCall { record, .. } in calls.iter() {
        for Statement { title, text, .. } in statements(&record) {
            write!(out, "{}\nCall {}. {title}:\n\n{}", std::mem::take(&mut heading), record.number, block(&text))?;
        }
    }
    let rows = calls.iter().map(|ReportedCall { record, screenshot, entry }| {
        let compared = calls.source.compared_pictures(entry, &record);
        let links: Vec<_> = compared.iter().map(|picture| format!("[{}]({})", picture.name, picture.path)).collect();
        vec![
            format!("{}{}", if record.batch.is_some() { "↳ " } else { "" }, record.number),
            record.started_at.clone(),
            code(&record.tool),
            code(&gist(&record.arguments)),
            format!("{} {}", Verdict::of(&record).label(), code(&trouble(&record).unwrap_or_default())),
            record.elapsed_ms.to_string(),
            screenshot.filter(|_| links.is_empty()).map_or(links.join(" "), |path| format!("[view]({path})")),
        ]
    });
    table(out, "Calls", &["No.", "Started", "Tool", "Arguments", "Outcome", "ms", "Screenshot"], rows)
}
