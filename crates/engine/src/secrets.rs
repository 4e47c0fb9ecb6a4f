//! Text that must appear in no result, wherever an app may repeat it.

use deskglove_model::text::quoted;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::VecDeque;

/// A shorter one would match all over. The agent still hides the field that it was typed into.
const MIN_CHARS: usize = 4;
const MAX_SECRETS: usize = 1000;
/// Our own words and ids, which a caller must get back intact.
const KEPT_FIELDS: [&str; 8] =
    ["observation_id", "run_id", "error", "disposition", "method", "status", "control_type", "vm"];

#[derive(Default)]
pub struct Secrets(Mutex<VecDeque<String>>);

impl Secrets {
    pub fn add(&self, text: &str) {
        let mut known = self.0.lock();
        // Enter and Tab spread one text over several fields.
        for part in text.split(['\n', '\r', '\t']).filter(|part| part.chars().count() >= MIN_CHARS) {
            let in_quotes = quoted(part);
            for form in [&in_quotes[1..in_quotes.len() - 1], part] {
                known.retain(|other| other != form);
                known.push_back(form.to_owned());
            }
        }
        let excess = known.len().saturating_sub(MAX_SECRETS);
        known.drain(..excess);
    }

    pub fn redact_text(&self, text: &mut String) {
        let known = self.0.lock();
        let mut present: Vec<_> = known.iter().filter(|secret| text.contains(secret.as_str())).collect();
        // Longest first, or a secret inside another would leave the rest of that one showing.
        present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        for secret in present {
            *text = text.replace(secret.as_str(), "[redacted]");
        }
    }

    pub fn redact(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.redact_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact(item)),
            Value::Object(fields) => {
                fields
                    .iter_mut()
                    .filter(|(name, _)| !KEPT_FIELDS.contains(&name.as_str()))
                    .for_each(|(_, field)| self.redact(field));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_secret_is_removed_whole_also_where_it_is_quoted() {
        let secrets = Secrets::default();
        secrets.add("pass\tpass\"word\n");
        let mut result =
            json!({"title": "x pass\"word", "lines": ["value=\"pass\\\"word\""], "observation_id": "pass"});
        secrets.redact(&mut result);
        assert_eq!(
            result,
            json!({"title": "x [redacted]", "lines": ["value=\"[redacted]\""], "observation_id": "pass"})
        );
    }
}
