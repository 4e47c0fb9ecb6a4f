//! Web pages in a browser that serves the DevTools protocol, or has the extension.

use crate::look::WHOLE_VALUE_CHARS;
use crate::system::App;
use crate::{Agent, system};
use deskglove_model::protocol::observe::{Content, Elements};
use deskglove_model::text::{prefix, quoted};
use deskglove_model::window::WindowRef;
use deskglove_model::{Code, Error, Result, Window};
use deskglove_platform::{Budget, View};
use deskglove_providers::chromium::{self, PageErrors};
use std::time::Duration;

/// A browser may show its window before it serves the protocol.
const SERVING_TIMEOUT: Duration = Duration::from_secs(5);

impl Agent {
    /// Fails unless the window's process serves the protocol. If it is the launched app, its errors are collected by then.
    pub(crate) fn check_inspectable(&self, window: &Window, app: &App, budget: &Budget) -> Result<()> {
        let port = chromium::port_of(&self.desktop, window);
        let port = port.ok_or_else(|| Error::failed("the window belongs to a process that was started without it"))?;
        let connect = || chromium::check_port(port, window.pid, budget);
        self.poll(SERVING_TIMEOUT, budget, connect, Result::is_ok)??;
        let is_launched = window.pid.is_some_and(|pid| app.started.is_ancestor_of(pid));
        let is_watched = || !is_launched || app.page_errors.as_ref().is_none_or(PageErrors::is_connected);
        let unwatched = || Error::failed("the browser does not tell the errors of its pages");
        self.poll(SERVING_TIMEOUT, budget, is_watched, |is_watched| *is_watched)?.then_some(()).ok_or_else(unwatched)
    }

    /// Waits for a match. A page that navigates meanwhile makes a try fail.
    pub(crate) fn read_elements(
        &self,
        window: WindowRef,
        elements: &Elements,
        timeout_ms: u64,
        budget: &Budget,
    ) -> Result<Content> {
        let select = || {
            let list = self.desktop.windows.list()?;
            chromium::select(&self.desktop, list.resolve(window)?, elements, WHOLE_VALUE_CHARS + 1, budget)
        };
        let may_pass = |error: &Error| matches!(error.code, Code::NoControl | Code::SearchIncomplete | Code::Failed);
        let is_final = |selected: &Result<_>| !selected.as_ref().is_err_and(may_pass);
        let (text, is_loading) = self.poll(Duration::from_millis(timeout_ms), budget, select, is_final)??;
        let incomplete = match text.encode_utf16().count() > WHOLE_VALUE_CHARS {
            true => Some(format!("only the first {WHOLE_VALUE_CHARS} characters were read")),
            false => is_loading.then(|| "the page is still loading".into()),
        };
        Ok(Content::Text { text, source: format!("the elements {}", quoted(prefix(&elements.css, 80))), incomplete })
    }

    /// Reads the window's page from its DOM, or returns `None` if the accessibility tree has to do.
    pub(crate) fn read_page(&self, view: &View, budget: &Budget) -> Option<Content> {
        let log = |error: &Error| tracing::debug!(code = ?error.code, cause = ?error.cause, "the DOM cannot be read");
        let mut nodes = chromium::document(&self.desktop, view, budget).inspect_err(log).ok()?;
        nodes.iter_mut().for_each(|node| self.concealed.apply(node));
        let source = format!("the DOM of {}", quoted(prefix(&nodes.first()?.name, 80)));
        let incomplete = nodes.iter().find_map(|node| node.omitted.clone());
        tracing::debug!(nodes = nodes.len(), "reading a page from its DOM");
        Some(Content::Text { text: system::page_as_markdown(&chromium::html::of(&nodes)).ok()?, source, incomplete })
    }
}
