//! Turns the events of `tracing` into log lines.

use crate::filter;
use deskglove_model::protocol::log::{Level, LogLine, Role, Trace};
use std::fmt::{Debug, Write};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

pub struct Lines<F> {
    pub role: Role,
    pub sink: F,
}

/// The call and the desktop that a span, or the nearest span around it, belongs to.
pub fn trace_of<S: for<'a> LookupSpan<'a>>(span: SpanRef<S>) -> Option<Trace> {
    span.extensions().get::<Trace>().cloned()
}

/// Takes the fields `call` and `vm` into a trace, and writes all others as text.
#[derive(Default)]
struct Fields {
    trace: Trace,
    message: String,
    others: String,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            "call" => self.trace.call = Some(format!("{value:?}")),
            "vm" => self.trace.vm = Some(format!("{value:?}")),
            name => _ = write!(self.others, " {name}={value:?}"),
        }
    }
}

fn level_of(metadata: &Metadata) -> Level {
    match *metadata.level() {
        tracing::Level::ERROR => Level::Error,
        tracing::Level::WARN => Level::Warn,
        tracing::Level::INFO => Level::Info,
        tracing::Level::DEBUG => Level::Debug,
        tracing::Level::TRACE => Level::Trace,
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: Fn(LogLine) + 'static> Layer<S> for Lines<F> {
    // `tracing` remembers this answer, so a line that is filtered out costs next to nothing.
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if filter::accepts(metadata) { Interest::always() } else { Interest::never() }
    }

    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        filter::accepts(metadata)
    }

    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields { trace: span.parent().and_then(trace_of).unwrap_or_default(), ..Fields::default() };
        attributes.record(&mut fields);
        span.extensions_mut().replace(fields.trace);
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        let Some(span) = context.span(id) else { return };
        let mut extensions = span.extensions_mut();
        let mut fields = Fields { trace: extensions.remove().unwrap_or_default(), ..Fields::default() };
        values.record(&mut fields);
        extensions.replace(fields.trace);
    }

    fn on_event(&self, event: &Event, context: Context<S>) {
        let trace = context.event_span(event).and_then(trace_of).unwrap_or_default();
        let mut fields = Fields { trace, ..Fields::default() };
        event.record(&mut fields);
        (self.sink)(LogLine {
            unix_us: jiff::Timestamp::now().as_microsecond(),
            level: level_of(event.metadata()),
            role: self.role,
            pid: std::process::id(),
            vm: fields.trace.vm,
            call: fields.trace.call,
            target: event.metadata().target().into(),
            message: fields.message + &fields.others,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc;
    use tracing_subscriber::{Registry, layer::SubscriberExt};

    fn lines_of(work: impl FnOnce()) -> Vec<LogLine> {
        let (sender, lines) = mpsc::channel();
        let layer = Lines { role: Role::Server, sink: move |line| sender.send(line).unwrap() };
        tracing::subscriber::with_default(Registry::default().with(layer), work);
        lines.try_iter().collect()
    }

    #[test]
    fn a_line_and_a_request_carry_the_call_that_they_belong_to() {
        let lines = lines_of(|| {
            let call = tracing::info_span!("call", call = "c1", vm = tracing::field::Empty).entered();
            call.record("vm", "box");
            let _inner = tracing::info_span!("inner").entered();
            tracing::warn!(count = 3, "too many");
            let trace = crate::current_trace();
            assert_eq!((trace.call.as_deref(), trace.vm.as_deref()), (Some("c1"), Some("box")));
        });
        let [line] = &lines[..] else { panic!("{lines:?}") };
        assert_eq!((line.call.as_deref(), line.vm.as_deref()), (Some("c1"), Some("box")));
        assert_eq!(line.message, "too many count=3");
    }

    #[test]
    fn nothing_that_a_library_logs_is_kept() {
        assert_eq!(lines_of(|| tracing::error!(target: "rmcp::service", "a request with a password")), []);
    }
}
