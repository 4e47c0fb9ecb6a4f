//! Fits texts and lists into the size that a caller allows.

use crate::prelude::*;
use crate::redaction::Redactor;
use deskglove_engine::Edges;
use deskglove_model::protocol::files::Excerpt;
use deskglove_model::text::prefix;

/// Keeps as many of the first items as fit in `room`, takes their size from it, and says whether any were dropped.
pub fn fit<T>(items: &mut Vec<T>, room: &mut usize, size: impl Fn(&T) -> usize) -> bool {
    let fitting =
        items.iter().take_while(|item| room.checked_sub(size(item) + 1).map(|left| *room = left).is_some()).count();
    let dropped = fitting < items.len();
    items.truncate(fitting);
    dropped
}

/// Like `fit`, but the first item stays whatever its size, so that a caller who asks page by page always gets on.
pub fn fit_page<T: Serialize>(items: &mut Vec<T>, max_chars: usize) -> bool {
    let mut room = max_chars.max(items.first().map_or(0, json_chars) + 1);
    fit(items, &mut room, json_chars)
}

/// Keeps the first `limit` items as far as they fit. Returns how many there were, and advice if any were dropped.
pub fn keep_first<T: Serialize>(items: &mut Vec<T>, limit: u64, mut room: usize) -> (usize, Option<OwnText>) {
    let total = items.len();
    items.truncate(limit as usize);
    fit(items, &mut room, json_chars);
    (total, (items.len() < total).then(|| "narrow the search, or raise limit and max_chars".into()))
}

/// The advice to call the tool `T` again for the next page, if there is one.
pub fn go_on_at<T: Definition>(offset: Option<impl std::fmt::Display>) -> Option<OwnText> {
    offset.map(|offset| format!("call {} with offset {offset} for the rest", T::NAME).into())
}

/// Takes the secrets out of a text that is about to be cut, since a cut could split one in two.
pub fn redact_before_cutting(context: &Context, text: &mut String) {
    context.note_redacted(Redactor::for_results(&context.desktop.secrets).text(text));
}

/// One page of a text.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    pub text: String,
    pub total_chars: usize,
    /// The `offset` of the next page, or null at the end.
    pub next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

impl Page {
    pub(crate) fn of<T: Definition>(context: &Context, mut text: String, offset: usize, max_chars: usize) -> Self {
        // A step that gets the whole text hands it on as it is.
        let is_handed_on =
            (context.is_step || context.caller.sees_secrets) && offset == 0 && text.chars().count() <= max_chars;
        if !is_handed_on {
            redact_before_cutting(context, &mut text);
        }
        let (total_chars, end) = (text.chars().count(), offset + max_chars);
        let next_offset = (end < total_chars).then_some(end);
        let text = text.chars().skip(offset).take(max_chars).collect();
        Self { text, total_chars, next_offset, next: go_on_at::<T>(next_offset) }
    }
}

/// The text of a stretch that the agent cut. That cut may have split a secret, and a hostile agent may not have cut at all.
pub fn excerpt_text(context: &Context, excerpt: &Excerpt, may_grow: bool, max_chars: usize) -> String {
    let mut text = prefix(&excerpt.text, max_chars).to_owned();
    let edges = Edges { start: excerpt.start > 0, end: may_grow || excerpt.end < excerpt.total };
    context.note_redacted(context.desktop.secrets.redact_edges(&mut text, edges));
    text
}

/// The room that several lists of one output share.
pub struct ListRoom {
    chars: usize,
    pub was_cut: bool,
}

impl ListRoom {
    pub fn new(chars: usize) -> Self {
        Self { chars, was_cut: false }
    }

    /// Returns as many of `items` as fit, and `count`, the number of all. An empty list is left out with its count.
    pub fn take<T: Serialize>(&mut self, mut items: Vec<T>, count: usize) -> (Option<Vec<T>>, Option<usize>) {
        if count == 0 {
            return (None, None);
        }
        fit(&mut items, &mut self.chars, json_chars);
        self.was_cut |= items.len() < count;
        (Some(items), Some(count))
    }
}
