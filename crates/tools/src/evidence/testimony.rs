//! What an app itself has told in the result of a call: its output, its crash, and the errors of its pages.

use crate::json::peek;
use deskglove_engine::journal::CallRecord;
use deskglove_model::Exit;
use deskglove_model::protocol::act::Effect;
use serde::{Deserialize, Serialize};

/// The fields of an action, a failed launch and an app's job that hold what the app told.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    effect: Effect,
    output: Option<String>,
    app: bool,
    stdout: String,
    stderr: String,
    traceback: Option<String>,
    page_errors: Vec<String>,
    frozen: bool,
    crashed_helper: Option<Exit>,
}

#[derive(Serialize)]
pub struct Statement {
    pub title: &'static str,
    pub text: String,
    /// It tells of a fault, and is not merely something that was printed.
    pub is_fault: bool,
}

/// The faults come first.
pub fn statements(record: &CallRecord) -> Vec<Statement> {
    let Fields { effect, output, app, stdout, stderr, traceback, page_errors, frozen, crashed_helper } =
        peek(&record.result);
    let exit = effect.exited.map(|exited| exited.exit).or_else(|| app.then(|| peek::<Exit>(&record.result)));
    let (crashed, ended) = exit.filter(|exit| exit.exit_code.is_some()).map_or((None, None), |exit| {
        if exit.crashed { (Some(exit.describe()), None) } else { (None, Some(exit.describe())) }
    });
    let printed = effect.output.filter(|output| Some(output) != effect.traceback.as_ref()).or(output);
    let stderr = Some(stderr).filter(|all| app && Some(all.trim_end()) != traceback.as_deref());
    let all = [
        ("The app is frozen", frozen.then(|| "its window does not respond".into()), true),
        ("The app crashed", crashed, true),
        ("A process of the app crashed", crashed_helper.map(|exit| exit.describe()), true),
        ("The app reported an exception", effect.traceback.or(traceback), true),
        ("The page had an error", Some([effect.page_errors, page_errors].concat().join("\n")), true),
        ("The app ended", ended, false),
        ("The app printed", printed, false),
        ("Standard output", app.then_some(stdout), false),
        ("Standard error", stderr, false),
    ];
    let told = all.into_iter().filter_map(|(title, text, is_fault)| Some(Statement { title, text: text?, is_fault }));
    told.filter(|statement| !statement.text.trim().is_empty()).collect()
}
