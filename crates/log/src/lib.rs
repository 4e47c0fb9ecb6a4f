//! The logs of deskglove's processes. Code logs with the macros of `tracing`, and this crate decides where that goes.
//!
//! A log line never holds text from a desktop or a caller, since any such text may be a secret.

mod filter;

pub use deskglove_model::protocol::log::{Role, Trace};

use tracing::Span;
use tracing_subscriber::Registry;
use tracing_subscriber::registry::LookupSpan;

/// The trace to send with a request that is made now.
pub fn current_trace() -> Trace {
    let of_span = Span::current().with_subscriber(|(id, dispatch)| {
        let span = dispatch.downcast_ref::<Registry>()?.span(id)?;
        span.scope().find_map(|span| span.extensions().get::<Trace>().cloned())
    });
    Trace { filter: filter::OWN.clone(), ..of_span.flatten().unwrap_or_default() }
}

/// The span in which to serve a request that came with `trace`.
pub fn span_for(trace: &Trace) -> Span {
    filter::adopt(trace.filter.as_deref());
    tracing::info_span!("call", call = trace.call, vm = trace.vm)
}
