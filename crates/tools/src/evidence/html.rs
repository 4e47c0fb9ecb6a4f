//! report.html: one file with its screenshots inside, and no script.

use super::overview::Overview;
use super::source::{ComparedPicture, ReportedCall, Timeline};
use super::summary::{Verdict, gist, start_ms, trouble};
use super::testimony::{Statement, statements};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_model::text::markup_escaped as escaped;
use std::io::{self, Write};

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

fn badge(label: &str) -> String {
    format!(r#"<span class="badge {label}">{label}</span>"#)
}

fn cells(texts: &[String]) -> String {
    texts.iter().map(|text| format!("<td><code>{}</code></td>", escaped(text))).collect()
}

fn table(out: &mut dyn Write, title: &str, columns: &[&str], rows: Vec<String>) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "<h2>{title}</h2>\n<table><tr><th>{}</th></tr>\n<tr>{}</tr></table>",
        columns.join("</th><th>"),
        rows.join("</tr>\n<tr>")
    )
}

fn statement(Statement { title, text, is_fault }: &Statement) -> String {
    let mood = if *is_fault { "error" } else { "when" };
    format!(r#"<p class="{mood}">{title}:</p><pre>{}</pre>"#, escaped(text.trim_matches('\n')))
}

fn picture(description: &str, png: &[u8]) -> String {
    let data = BASE64_STANDARD.encode(png);
    format!(
        r#"<label><input type="checkbox" aria-label="Enlarge"><img alt="{description}" src="data:image/png;base64,{data}"></label>"#
    )
}

fn write_call(out: &mut dyn Write, overview: &Overview, calls: &Timeline, call: &ReportedCall) -> io::Result<()> {
    let (record, (first, last)) = (&call.record, overview.span);
    let (offset_ms, label) = (start_ms(record) - first, Verdict::of(record).label());
    let statements = statements(record);
    let percent = |ms: f64| 100.0 * ms / (last - first).max(1) as f64;
    writeln!(
        out,
        r#"<li id="call-{number}" class="{kind}"><div class="what">
<p><span class="when">{number} · {seconds:.1} s</span> <b>{tool}</b> {badge} <span class="when">{elapsed} ms</span></p>
<div class="track"><i class="{class}" style="left: {left:.2}%; width: {width:.2}%"></i></div>
<p><code>{gist}</code></p>{trouble}{statements}
<details><summary>Arguments and result</summary><pre>{arguments}</pre><pre>{result}</pre></details></div>"#,
        number = record.number,
        kind = if record.batch.is_some() { "step" } else { "call" },
        seconds = offset_ms as f64 / 1000.0,
        tool = escaped(&record.tool),
        badge = badge(label),
        elapsed = record.elapsed_ms,
        class = label,
        left = percent(offset_ms as f64),
        width = percent(record.elapsed_ms as f64),
        gist = escaped(&gist(&record.arguments)),
        trouble = trouble(record)
            .filter(|_| record.is_error || !statements.iter().any(|it| it.is_fault))
            .map(|trouble| format!(r#"<p class="error">{}</p>"#, escaped(&trouble)))
            .unwrap_or_default(),
        statements = statements.iter().map(statement).collect::<String>(),
        arguments = escaped(&format!("{:#}", record.arguments)),
        result = escaped(&format!("{:#}", record.result)),
    )?;
    let compared = calls.source.compared_pictures(call.entry, record);
    if !compared.is_empty() {
        let figure = |ComparedPicture { name, png, .. }: &ComparedPicture| {
            format!("<figure><figcaption>{name}</figcaption>{}</figure>", picture(name, png))
        };
        writeln!(out, r#"<div class="compared">{}</div>"#, compared.iter().map(figure).collect::<String>())?;
    } else if let Some(png) = call.screenshot.as_ref().and_then(|_| calls.source.store.image(call.entry)) {
        writeln!(out, "{}", picture(&format!("The screen after call {}", record.number), &png))?;
    }
    writeln!(out, "</li>")
}

pub fn write(out: &mut dyn Write, overview: &Overview, calls: &Timeline) -> io::Result<()> {
    let (title, counts) = (escaped(&overview.title()), &overview.counts);
    writeln!(
        out,
        r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>
<style>{style}</style>
<h1>{title}</h1><p class="headline {mood}">{headline}</p><p class="when">{caveats}</p>"#,
        style = include_str!("report.css"),
        mood = if counts.errors + counts.failed + counts.assertions_failed > 0 || overview.failure().is_some() {
            "failed"
        } else {
            "done"
        },
        headline = overview.headline(),
        caveats = overview.caveats().join(" "),
    )?;
    if let Some(failure) = overview.failure() {
        writeln!(out, r#"<h2>Failure</h2><pre class="error">{}</pre>"#, escaped(&failure))?;
    }
    let facts: String =
        overview.facts().iter().map(|(name, fact)| format!("<dt>{name}</dt><dd>{}</dd>", escaped(fact))).collect();
    writeln!(out, "<dl>{facts}</dl>")?;
    let assertions = overview.assertions.iter().map(|assertion| {
        let ([call, rest @ ..], outcome) =
            (assertion.cells(), badge(if assertion.passed { "passed" } else { "failed" }));
        format!(
            r##"<td>{outcome}</td><td><a href="#call-{}">{}</a></td>{}"##,
            assertion.call,
            escaped(&call),
            cells(&rest)
        )
    });
    table(out, "Assertions", &["Outcome", "Call", "Check", "Actual"], assertions.collect())?;
    table(out, "Files", &["Path", "Bytes", "SHA-256"], overview.files().iter().map(|row| cells(row)).collect())?;
    writeln!(out, r#"<h2>Timeline</h2><ol class="timeline">"#)?;
    calls.iter().try_for_each(|call| write_call(out, overview, calls, &call))?;
    writeln!(out, "</ol></html>")
}
