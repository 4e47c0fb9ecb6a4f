//! Text that must appear in no result, wherever an app may repeat it.

use deskglove_model::text::quoted;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::VecDeque;

/// A shorter one would match all over. The agent still hides the field that it was typed into.
const MIN_CHARS: usize = 4;
const MAX_SECRETS: usize = 1000;
/// Looking for the pieces of a longer one would take too long.
const LONGEST_PIECED_BYTES: usize = 4096;
/// Our own words and ids, which a caller must get back intact.
const KEPT_FIELDS: [&str; 22] = [
    "task_id",
    "owner_task_id",
    "job_id",
    "plan_id",
    "tool",
    "type",
    "observation_id",
    "run_id",
    "error",
    "disposition",
    "method",
    "status",
    "control_type",
    "vm",
    "vms",
    "next",
    "kind",
    "state",
    "action",
    "actions",
    "supported",
    "accepted",
];
/// What stands where an outline's value, or the middle of a command's output, was cut.
const CUT_VALUE: &str = "\"…";
const CUT_MIDDLE: &str = "\n[…]\n";
/// No shorter text has lost its end unmarked.
const SHORTEST_CUT_TEXT: usize = 80;
const REDACTED: &str = "[redacted]";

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
            *text = text.replace(secret.as_str(), REDACTED);
        }
        if text.len() >= SHORTEST_CUT_TEXT || text.contains('…') {
            known
                .iter()
                .filter(|secret| secret.len() <= LONGEST_PIECED_BYTES)
                .for_each(|secret| redact_pieces(text, secret));
        }
    }

    /// For a record, in which nothing has to work as an argument again.
    pub fn redact_everywhere(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.redact_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_everywhere(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact_everywhere(field)),
            _ => {}
        }
    }

    /// A copy that also knows `more`, and how many of those were too short to take.
    pub fn with(&self, more: &[String]) -> (Self, usize) {
        let copy = Self::default();
        more.iter().for_each(|secret| copy.add(secret));
        copy.0.lock().extend(self.0.lock().iter().cloned());
        (copy, more.iter().filter(|secret| secret.chars().count() < MIN_CHARS).count())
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

/// Removes what a cut left of a secret.
fn redact_pieces(text: &mut String, secret: &str) {
    let splits = || secret.char_indices().skip(1).map(|(position, _)| secret.split_at(position));
    let is_telling = |piece: &&str| piece.chars().nth(MIN_CHARS - 1).is_some();
    let starts = || splits().map(|(start, _)| start).filter(is_telling);
    let mut cuts: Vec<_> =
        [CUT_VALUE, CUT_MIDDLE].iter().flat_map(|mark| text.match_indices(mark)).map(|cut| cut.0).collect();
    cuts.extend((text.len() >= SHORTEST_CUT_TEXT).then_some(text.len()));
    cuts.sort_unstable();
    let mut done_from = usize::MAX;
    for cut in cuts.into_iter().rev() {
        if cut > done_from {
            continue;
        }
        if let Some(rest) = text[cut..].strip_prefix(CUT_MIDDLE)
            && let Some(end) = splits().map(|(_, end)| end).filter(is_telling).find(|end| rest.starts_with(end))
        {
            text.replace_range(cut + CUT_MIDDLE.len()..cut + CUT_MIDDLE.len() + end.len(), REDACTED);
        }
        if let Some(start) = starts().filter(|start| text[..cut].ends_with(start)).last() {
            done_from = cut - start.len();
            text.replace_range(done_from..cut, REDACTED);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn what_a_cut_left_of_a_secret_is_removed() {
        let secrets = Secrets::default();
        secrets.add("hunter2-pw");
        let long = "x".repeat(80);
        let mut result = json!(["value=\"a hunter\"… b", "hunte\n[…]\ner2-pw.", format!("{long}hunter2"), "hunter"]);
        secrets.redact(&mut result);
        let expected =
            ["value=\"a [redacted]\"… b", "[redacted]\n[…]\n[redacted].", &format!("{long}[redacted]"), "hunter"];
        assert_eq!(result, json!(expected));
    }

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
