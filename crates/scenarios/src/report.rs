//! The results for people and for CI: a line for each run, a summary, a matrix, and JUnit XML.

use crate::failure_class::FailureClass;
use crate::results::{BaselineChange, Results, RunResult, ScenarioResult, Verdict, count, report_beside};
use deskglove_model::text::markup_escaped;
use std::path::Path;

fn seconds(ms: u64) -> f64 {
    ms as f64 / 1000.0
}

/// Replaces control characters, since text from an app must not move a terminal's cursor.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Sets the further lines of a text off, so that none of them can pass for a result.
fn indented(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n    | ")
}

/// Escapes a text for a cell of a Markdown table.
fn cell(text: &str) -> String {
    let escape = |c| "\\|<>[]*_`&!".contains(c).then_some('\\').into_iter().chain([c]);
    printable(text).chars().flat_map(escape).collect()
}

fn word(change: BaselineChange) -> String {
    serde_json::json!(change).as_str().unwrap_or_default().into()
}

pub fn line(name: &str, run: &RunResult, out: &Path) -> String {
    let (name, time) = (printable(name), seconds(run.elapsed_ms));
    match &run.verdict {
        Verdict::Passed => format!("✓ {name}  {time:.1} s"),
        Verdict::Skipped => format!("- {name}  skipped: it is for another operating system"),
        Verdict::Failed(failure) => {
            let evidence = failure.evidence.as_ref().map(|zip| out.join(zip));
            let evidence = evidence
                .map(|zip| format!("\n    evidence: {}\n    report: {}", zip.display(), report_beside(&zip).display()));
            let (place, reason) = (printable(&failure.place), indented(&failure.reason));
            format!("✗ {name}  {time:.1} s  {}\n    {place}: {reason}{}", failure.class, evidence.unwrap_or_default())
        }
    }
}

fn classes<'a>(runs: impl Iterator<Item = &'a RunResult>) -> String {
    let counts = count(runs.filter_map(RunResult::failure).map(|failure| failure.class));
    counts.iter().map(|(class, count)| format!("{class}: {count}")).collect::<Vec<_>>().join(", ")
}

/// `escape` makes a scenario's name fit for a terminal or for Markdown.
fn summary_with(results: &Results, escape: fn(&str) -> String) -> Vec<String> {
    let ((passed, failed), all) = (results.score(), results.runs().count());
    let is_false = |run: &&RunResult| run.failure().is_some_and(|failure| failure.class == FailureClass::FalseSuccess);
    let false_successes = results.runs().filter(is_false).count();
    let mut lines = vec![format!(
        "Runs: {passed} passed, {failed} failed, {} skipped. False successes: {false_successes}.",
        all - passed - failed
    )];
    if failed > false_successes {
        lines.push(format!("Other failures: {}.", classes(results.runs().filter(|run| !is_false(run)))));
    }
    lines.extend(
        results.tested_checks.then(|| "Each ran without its last change, and passed if a check failed.".into()),
    );
    lines.extend(results.interrupted.then(|| "It was stopped before the end.".into()));
    for change in count(results.scenarios.iter().filter_map(|row| row.change)).into_keys() {
        let names = results.scenarios.iter().filter(|row| row.change == Some(change)).map(|row| escape(&row.name));
        let names: Vec<_> = names.collect();
        let listed = if change == BaselineChange::Unchanged { names.len().to_string() } else { names.join(", ") };
        lines.push(format!("Against the baseline, {}: {listed}.", word(change)));
    }
    lines
}

pub fn summary(results: &Results) -> String {
    summary_with(results, printable).join("\n")
}

fn matrix_row(row: &ScenarioResult) -> String {
    let ((passed, failed), name) = (row.score(), cell(&row.name));
    let mut times: Vec<_> = row.runs.iter().map(|run| run.elapsed_ms).collect();
    times.sort_unstable();
    let score = match passed + failed {
        0 if row.runs.is_empty() => "not run | ".into(),
        0 => "skipped | ".into(),
        ran => format!("{passed}/{ran} | {:.1} s", seconds(times[times.len() / 2])),
    };
    let notes = [Some(classes(row.runs.iter())).filter(|_| failed > 0), row.change.map(word)];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join("; ");
    format!("| {name} | {} | {score} | {notes} |\n", cell(&row.description))
}

pub fn matrix(results: &Results) -> String {
    let Results { version, started_at, vm, kind, .. } = results;
    let (summary, vm) = (summary_with(results, cell).join("\n\n"), cell(vm));
    let rows: String = results.scenarios.iter().map(matrix_row).collect();
    format!(
        "# Scenario results\n\ndeskglove {version} on {vm} ({kind}), {started_at}.\n\n{summary}\n\n\
         | Scenario | Description | Passed | Median | Notes |\n|---|---|---|---|---|\n{rows}"
    )
}

fn test_case(row: &ScenarioResult, position: usize, out: &Path) -> String {
    let (run, number) =
        (&row.runs[position], if row.runs.len() > 1 { format!(" #{}", position + 1) } else { String::new() });
    let body = match &run.verdict {
        Verdict::Passed => String::new(),
        Verdict::Skipped => "<skipped message=\"it is for another operating system\"/>".into(),
        Verdict::Failed(failure) => {
            let (class, reason) = (serde_json::json!(failure.class), markup_escaped(&failure.reason));
            let attachment = failure.evidence.as_ref().map(|zip| markup_escaped(&out.join(zip).to_string_lossy()));
            let attachment = attachment.map(|path| format!("<system-out>[[ATTACHMENT|{path}]]</system-out>"));
            let place = markup_escaped(&failure.place);
            format!(
                "<failure type={class} message=\"{reason}\">{place}: {reason}</failure>{}",
                attachment.unwrap_or_default()
            )
        }
    };
    let [name, file] = [&row.name, &row.file].map(|text| markup_escaped(text));
    let time = seconds(run.elapsed_ms);
    format!(
        "    <testcase classname=\"scenarios\" name=\"{name}{number}\" file=\"{file}\" time=\"{time}\">{body}</testcase>\n"
    )
}

pub fn junit(results: &Results, out: &Path) -> String {
    let ((passed, failed), all) = (results.score(), results.runs().count());
    let (time, skipped) = (seconds(results.runs().map(|run| run.elapsed_ms).sum()), all - passed - failed);
    let cases =
        results.scenarios.iter().flat_map(|row| (0..row.runs.len()).map(|position| test_case(row, position, out)));
    // An interruption is listed as an error. Otherwise a report of only the finished runs would look like a success.
    let cut_short =
        "    <testcase classname=\"scenarios\" name=\"all runs\"><error message=\"interrupted\"/></testcase>\n";
    let (cases, errors) =
        (cases.chain(results.interrupted.then(|| cut_short.into())), usize::from(results.interrupted));
    let all = all + errors;
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"deskglove\" tests=\"{all}\" \
         failures=\"{failed}\" errors=\"{errors}\" skipped=\"{skipped}\" time=\"{time}\" timestamp=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
        results.started_at.trim_end_matches('Z'),
        cases.collect::<String>()
    )
}
