//! Web pages in a browser that serves the DevTools protocol, or has the extension.

use crate::{Agent, system};
use deskglove_model::protocol::observe::Content;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Error, Result, Window};
use deskglove_platform::{Budget, View};
use deskglove_providers::chromium;
use std::time::Duration;

/// A browser may show its window before it serves the protocol.
const SERVING_TIMEOUT: Duration = Duration::from_secs(5);

impl Agent {
    pub(crate) fn check_serves_devtools(&self, window: &Window, budget: &Budget) -> Result<()> {
        let port = chromium::port_of(&self.desktop, window);
        let port = port.ok_or_else(|| Error::failed("the window belongs to a process that was started without it"))?;
        let connect = || chromium::check_port(port, window.pid, budget);
        self.poll(SERVING_TIMEOUT, budget, connect, Result::is_ok)?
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
