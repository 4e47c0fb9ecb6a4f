//! Reads where the nodes of a page lie, all in one call.

use super::browser::Browser;
use super::devtools::ScriptTarget;
use super::port_of;
use deskglove_model::{Error, Rect, Result, Window};
use deskglove_platform::{Budget, Desktop, PageLayout, PageNode, PageNodeKind};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;

const LAYOUT: &str = include_str!("layout.js");
/// A page that shows a dialog runs no script, and its tree must not wait for that for long.
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(remote = "PageNodeKind", rename_all = "lowercase")]
enum Kind {
    Text,
    Link,
    Button,
    Field,
    Cell,
    ListItem,
    Heading,
}

#[derive(Deserialize)]
struct Listed(#[serde(with = "Kind")] PageNodeKind, String, bool, i32, i32, i32, i32);

fn read(desktop: &Desktop, window: &Window, port: u16, most: usize, budget: &Budget) -> Result<Option<Vec<PageNode>>> {
    let mut browser = Browser::connect(port, window.pid, Arc::default(), budget)?;
    let Some((page, _)) = browser.page_of(window, &*desktop.windows, budget)? else { return Ok(None) };
    let session = browser.session(&page, budget)?;
    let on = ScriptTarget::Context { execution_context_id: browser.devtools.own_context(&session, &page, budget)? };
    let script = format!("() => {{ {LAYOUT} return layout({most}); }}");
    let Some(json): Option<String> = browser.devtools.run_script(&session, &script, on, budget)? else {
        return Ok(None);
    };
    let listed: Vec<Listed> = serde_json::from_str(&json).map_err(|error| Error::failed(error.to_string()))?;
    let node = |Listed(kind, text, is_plain, left, top, right, bottom)| PageNode {
        kind,
        text,
        is_plain,
        rect: Rect { left, top, right, bottom },
    };
    Ok(Some(listed.into_iter().map(node).collect()))
}

/// Starts to read the layout of the window's page, if that has at most `most` nodes and its browser serves a port. The
/// extension is not used for this, since the bar that announces it would move the page.
pub fn start(desktop: &Arc<Desktop>, window: &Window, most: usize, budget: &Budget) -> Option<PageLayout> {
    let (port, layout) = (port_of(desktop, window)?, PageLayout::default());
    let (desktop, window, budget, result) = (desktop.clone(), window.clone(), budget.within(TIMEOUT), layout.clone());
    let reading = move || {
        let log =
            |error: &Error| tracing::debug!(code = ?error.code, cause = ?error.cause, "a page's layout cannot be read");
        result.set(read(&desktop, &window, port, most, &budget).inspect_err(log).ok().flatten())
    };
    std::thread::Builder::new().spawn(reading).ok().map(|_| layout)
}
