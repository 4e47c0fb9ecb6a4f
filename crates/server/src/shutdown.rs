//! The events at which a server ends. Each function returns when its event has happened.

use crate::server::Server;
use std::time::{Duration, Instant};
use tracing::debug;

const IDLE_LIMIT: Duration = Duration::from_secs(10);
/// A task that was not ended may come back for its observations or its evidence, so the server waits longer for it.
const OPEN_TASK_IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);
const IDLE_POLL: Duration = Duration::from_millis(500);

/// Waits until a server that was started on demand has had nothing to do for a while.
pub async fn idle(server: &Server) {
    let (mut mark, mut idle_since) = (None, Instant::now());
    loop {
        tokio::time::sleep(IDLE_POLL).await;
        let desktops = server.engine.desktops.all();
        let holds_a_sandbox = desktops
            .iter()
            .any(|desktop| desktop.is_connected() && desktop.identity().capabilities.keeps_server_running);
        let limit = if server.engine.tasks.hold_journals() { OPEN_TASK_IDLE_LIMIT } else { IDLE_LIMIT };
        let earlier = std::mem::replace(&mut mark, server.idle_mark());
        if mark.is_none() || mark != earlier || holds_a_sandbox {
            idle_since = Instant::now();
        } else if idle_since.elapsed() > limit {
            return debug!(?limit, "stopping: the server was idle");
        }
    }
}

/// Waits for Ctrl+C or SIGTERM.
pub async fn signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! {
            _ = terminate.recv() => debug!("stopping: SIGTERM"),
            _ = tokio::signal::ctrl_c() => debug!("stopping: Ctrl+C"),
        };
    }
    let _ = tokio::signal::ctrl_c().await;
    debug!("stopping: Ctrl+C");
}

/// Discards standard input until it ends, which shows that the parent process has gone.
pub async fn end_of_input() {
    let _ = tokio::task::spawn_blocking(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink())).await;
    debug!("stopping: standard input ended");
}
