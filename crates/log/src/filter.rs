//! Which events are logged.

use parking_lot::RwLock;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use tracing::{Level, Metadata};
use tracing_subscriber::filter::Targets;

pub const VARIABLE: &str = "DESKGLOVE_LOG";
/// How long a caller's filter outlasts its last request, so that another caller without one does not switch it off.
const LOAN: Duration = Duration::from_secs(60);

/// The filter that this process was started with.
pub static OWN: LazyLock<Option<String>> =
    LazyLock::new(|| std::env::var(VARIABLE).ok().filter(|text| !text.trim().is_empty()));

static ACTIVE: LazyLock<RwLock<Active>> = LazyLock::new(|| RwLock::new(Active::new(OWN.clone())));

struct Active {
    text: Option<String>,
    targets: Targets,
    asked_for_at: Instant,
}

impl Active {
    fn new(text: Option<String>) -> Self {
        let targets = text.as_deref().and_then(|text| parse(text).ok());
        Self { text, targets: targets.unwrap_or_else(warnings), asked_for_at: Instant::now() }
    }

    /// Returns whether the filter changed. This process's own filter is not returned to, since a keeper or an agent
    /// inherited that from a server which may be long gone.
    fn adopt(&mut self, asked_for: Option<&str>, now: Instant) -> bool {
        if asked_for.is_none() && now < self.asked_for_at + LOAN {
            return false;
        }
        let changes = self.text.as_deref() != asked_for;
        if changes {
            *self = Self::new(asked_for.map(Into::into));
        }
        self.asked_for_at = now;
        changes
    }
}

fn warnings() -> Targets {
    Targets::new().with_default(Level::WARN)
}

/// Modules that the filter does not name keep logging their warnings.
pub fn parse(text: &str) -> Result<Targets, String> {
    let targets: Targets = text.replace(' ', "").parse().map_err(|error| format!("{error}"))?;
    if let Some((unknown, _)) = targets.iter().find(|(target, _)| !is_ours(target)) {
        return Err(format!("{unknown:?} is neither a level nor one of deskglove's modules"));
    }
    Ok(if targets.default_level().is_some() { targets } else { targets.with_default(Level::WARN) })
}

/// Libraries log whole requests, with the secrets in them. So nothing of theirs is logged, whatever the filter says.
fn is_ours(target: &str) -> bool {
    target.starts_with("deskglove")
}

pub fn accepts(metadata: &Metadata) -> bool {
    is_ours(metadata.target())
        && (metadata.is_span() || ACTIVE.read().targets.would_enable(metadata.target(), metadata.level()))
}

/// Takes on the filter of a caller. A keeper or an agent outlives its callers, so its own environment is not enough.
pub fn adopt(asked_for: Option<&str>) {
    let changed = ACTIVE.write().adopt(asked_for, Instant::now());
    if changed {
        tracing::callsite::rebuild_interest_cache();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_for_one_module_keeps_the_warnings_of_the_others() {
        let filter = parse("deskglove_agent = debug").unwrap();
        assert!(filter.would_enable("deskglove_agent::act", &Level::DEBUG));
        assert!(filter.would_enable("deskglove_engine", &Level::WARN));
        assert!(!filter.would_enable("deskglove_engine", &Level::DEBUG));
    }

    #[test]
    fn an_inherited_filter_ends_once_no_caller_has_asked_for_it_for_a_while() {
        let (mut active, start) = (Active::new(Some("debug".into())), Instant::now());
        let mut logs_debug_after = |asked_for, time| {
            active.adopt(asked_for, start + time);
            active.targets.would_enable("deskglove_agent", &Level::DEBUG)
        };
        assert!(logs_debug_after(None, LOAN / 2));
        assert!(logs_debug_after(Some("debug"), LOAN));
        assert!(logs_debug_after(None, LOAN + LOAN / 2));
        assert!(!logs_debug_after(None, LOAN * 2));
    }

    #[test]
    fn a_misspelt_level_is_refused() {
        assert!(parse("DEBUG").is_ok());
        assert!(parse("debgu").unwrap_err().contains("debgu"));
        assert!(parse("deskglove=loud").is_err());
    }
}
