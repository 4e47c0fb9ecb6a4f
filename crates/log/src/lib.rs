//! The logs of deskglove's processes. Code logs with the macros of `tracing`, and this crate decides where that goes.
//!
//! A log line never holds text from a desktop or a caller, since any such text may be a secret.

mod files;
mod filter;
mod layer;
mod outbox;
mod reader;

pub use deskglove_model::protocol::log::{LogLine, Role, Trace};
pub use filter::VARIABLE;
pub use outbox::take_unsent;
pub use reader::{Reader, printed};

use deskglove_model::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tracing::Span;
use tracing_subscriber::Registry;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

/// Where this process writes. Without it, nothing is written.
static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// The folder of the logs within a state folder.
pub fn folder_in(state: &Path) -> PathBuf {
    state.join("logs")
}

/// Refuses a `DESKGLOVE_LOG` that cannot be read, since a user who set it would otherwise find an empty log.
pub fn check_filter() -> Result<()> {
    filter::OWN.as_deref().map(filter::parse).transpose().map(drop).map_err(|problem| {
        Error::invalid(filter::VARIABLE, format_args!("is not a log filter: {problem}"))
            .next("set it to a level such as debug, or to a module and a level such as deskglove_agent=debug")
    })
}

/// Starts this process's log. Its file is made when the first line is written. A process that `is_remote` keeps its
/// lines for [`take_unsent`] as well, since its file is out of the user's reach.
pub fn start(role: Role, folder: Option<PathBuf>, is_remote: bool) {
    folder.map(|folder| FOLDER.set(folder));
    let sink = move |line: LogLine| {
        if let Some(folder) = FOLDER.get() {
            files::append(folder, files::name_for(role), &line);
        }
        if is_remote {
            outbox::add(line);
        }
    };
    if tracing::subscriber::set_global_default(Registry::default().with(layer::Lines { role, sink })).is_ok() {
        log_panics();
    }
}

fn log_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // A message that was put together at run time may quote an app's text.
        let message = panic.payload().downcast_ref::<&'static str>().copied();
        tracing::error!(at = panic.location().map(tracing::field::display), text = message, "panic");
        usual(panic);
    }));
}

/// Stores lines that the agent of the desktop `vm` has sent.
pub fn store_from_agent(vm: &str, lines: Vec<LogLine>) {
    store(lines, |line| LogLine { role: Role::Agent, vm: Some(vm.into()), ..line });
}

/// Stores lines that came with a keeper's reply. On Windows they are the service's, and elsewhere those of a pod.
pub fn store_from_keeper(lines: Vec<LogLine>) {
    store(lines, |line| match cfg!(windows) {
        true => LogLine { role: Role::Service, ..line },
        false => LogLine { role: Role::Keeper, vm: current_trace().vm, ..line },
    });
}

/// A desktop is not trusted, so `label` says who wrote each line, whatever the line itself claims.
fn store(lines: Vec<LogLine>, label: impl Fn(LogLine) -> LogLine) {
    let Some(folder) = FOLDER.get() else { return };
    lines.into_iter().take(outbox::MAX_LINES).for_each(|line| files::append(folder, files::RECEIVED, &label(line)));
}

/// The trace to send with a request that is made now.
pub fn current_trace() -> Trace {
    let of_span = Span::current()
        .with_subscriber(|(id, dispatch)| layer::trace_of(dispatch.downcast_ref::<Registry>()?.span(id)?));
    Trace { filter: filter::OWN.clone(), ..of_span.flatten().unwrap_or_default() }
}

/// The span in which to serve a request that came with `trace`.
pub fn span_for(trace: &Trace) -> Span {
    filter::adopt(trace.filter.as_deref());
    tracing::info_span!("call", call = trace.call, vm = trace.vm)
}
