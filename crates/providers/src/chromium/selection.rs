//! Reads the elements of a page that a CSS selector matches.

use super::devtools::ScriptTarget;
use super::{Chromium, Transport, not_served};
use deskglove_model::protocol::observe::Elements;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Result, Window};
use deskglove_platform::{Budget, Desktop};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;

const SELECT: &str = include_str!("select.js");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selected {
    text: Option<String>,
    is_invalid: bool,
    is_secret: bool,
    is_loading: bool,
    has_hidden: bool,
    /// The browser shows its own error page.
    has_failed: bool,
}

/// Returns the text of each match on a line of its own, up to `max_chars` in all, and whether the page is still loading.
pub fn select(
    desktop: &Arc<Desktop>,
    window: &Window,
    Elements { css, attribute }: &Elements,
    max_chars: usize,
    budget: &Budget,
) -> Result<(String, bool)> {
    let no_dom = || Error { reason: "the window's DOM is not served".into(), ..not_served() };
    let transport = Transport::to(desktop, window).ok_or_else(no_dom)?;
    let mut connection = Chromium::new(desktop, transport, Arc::default()).0.into_inner();
    let found = connection.page_of(window, budget)?.zip(connection.browser.as_mut());
    let ((page, _), browser) = found.ok_or_else(|| Error::new(Code::SearchIncomplete, "the window shows no page"))?;
    let session = browser.session(&page, budget)?;
    let on = ScriptTarget::Context { execution_context_id: browser.devtools.own_context(&session, &page, budget)? };
    let script = format!("function () {{ return ({SELECT})(...{}); }}", json!([css, attribute, max_chars]));
    let having = attribute.as_deref().map(|name| format!(" and has the attribute {}", quoted(name)));
    let none = format!("no element matches {}{}", quoted(css), having.unwrap_or_default());
    match browser.devtools.run_script(&session, &script, on, budget)? {
        Selected { is_invalid: true, .. } => {
            Err(Error::invalid("css", format_args!("{} is no CSS selector", quoted(css))))
        }
        Selected { is_secret: true, .. } => {
            let error = Error::new(Code::NotAllowed, "a match holds a secret, which is never read out");
            Err(error.next(Advice::JudgePasswordByOutcome))
        }
        Selected { has_failed: true, .. } => Err(Error::new(Code::SearchIncomplete, "the page could not be loaded")
            .next("read the window without css for the cause")),
        Selected { text: Some(text), is_loading, .. } => Ok((text, is_loading)),
        Selected { is_loading: true, .. } => {
            Err(Error::new(Code::SearchIncomplete, none + ", but the page is still loading"))
        }
        Selected { has_hidden: true, .. } => {
            let error = Error::new(Code::NoControl, format!("only hidden elements match {}", quoted(css)));
            Err(error.next("show the element first, or read an attribute of it"))
        }
        _ => Err(Error::new(Code::NoControl, none).next("pass another css, or read the page without one")),
    }
}
