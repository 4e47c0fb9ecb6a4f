//! Work that would hold up the async threads.

use deskglove_model::{Error, Result};
use std::sync::Arc;

/// Runs file work off the async threads. Dropping the future stops it at its next check.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce(deskglove_files::MayGoOn) -> Result<T> + Send + 'static,
) -> Result<T> {
    let awaited = Arc::new(());
    let watcher = Arc::downgrade(&awaited);
    let may_go_on =
        move || if watcher.strong_count() > 0 { Ok(()) } else { Err(Error::failed("the call was cancelled")) };
    let span = tracing::Span::current();
    let outcome = tokio::task::spawn_blocking(move || span.in_scope(|| work(&may_go_on))).await;
    drop(awaited);
    outcome.map_err(|error| Error::failed(format!("the server hit a bug: {error}")))?
}
