//! Web pages: which one a window shows, and what a browser tells of it over the DevTools protocol or the extension.

use crate::look::{WHOLE_VALUE_CHARS, tree_options};
use crate::system::App;
use crate::{Agent, system};
use deskglove_model::control::{Markup, descendants};
use deskglove_model::protocol::observe::{Content, Elements};
use deskglove_model::text::{prefix, quoted};
use deskglove_model::window::WindowRef;
use deskglove_model::{Code, Control, Error, Result, Window, outline};
use deskglove_platform::{Budget, TreeOptions, View};
use deskglove_providers::chromium::{self, PageErrors};
use std::time::Duration;

/// A browser may show its window before it serves the protocol.
const SERVING_TIMEOUT: Duration = Duration::from_secs(5);
const LOADING_TIMEOUT: Duration = Duration::from_secs(5);
/// A line of a short tree stands for at most about this many nodes of its page.
const NODES_PER_LINE: usize = 5;

/// Returns the position of the largest page that shows, which is not that of a side panel or a frame.
pub fn main_page(controls: &[Control]) -> Option<usize> {
    let is_page =
        |position: &usize| controls[*position].internal.markup == Some(Markup::Page) && controls[*position].on_screen();
    (0..controls.len()).rev().filter(is_page).max_by_key(|own| controls[*own].rect.map_or(0, |rect| rect.area()))
}

impl Agent {
    /// Gives a page that is loading a little time to finish. A window of another app is not waited for.
    pub(crate) fn await_page(&self, window: WindowRef, budget: &Budget) -> Result<()> {
        let is_loading = |sight: &Result<(Option<Control>, bool)>| {
            sight
                .as_ref()
                .is_ok_and(|(page, is_a_browser)| page.as_ref().map_or(*is_a_browser, |page| page.internal.loading))
        };
        self.poll(LOADING_TIMEOUT, budget, || self.look_for_page(window, budget), |page| !is_loading(page)).map(drop)
    }

    /// Returns the page at `position` of a browser's tree, followed by the browser's own menus and dialogs. A page of
    /// at most `room` lines also has what is scrolled away, since its form goes on there.
    pub(crate) fn content_of_page(
        &self,
        view: &View,
        window: Vec<Control>,
        position: usize,
        room: usize,
        budget: &Budget,
    ) -> Vec<Control> {
        let (page, end) = (&window[position], position + 1 + descendants(&window, position).len());
        let options = TreeOptions { max_visited: room * NODES_PER_LINE, ..tree_options(true) };
        let whole =
            self.tree(view, Some(page.address()), options, budget).ok().filter(|tree| tree.incomplete.is_none());
        let whole = whole.map(|tree| Vec::from_iter(tree.controls.into_iter().filter(|own| !own.internal.hidden)));
        let lifted = |own: &Control| Control { depth: own.depth - page.depth, ..own.clone() };
        let mut content = whole
            .filter(|whole| outline::interactive(whole.clone()).len() <= room)
            .unwrap_or_else(|| window[position..end].iter().map(lifted).collect());
        let is_on_top = |own: &&Control| own.internal.in_popup || own.internal.inner_dialog.is_some();
        let on_top = window[..position].iter().chain(&window[end..]).filter(is_on_top);
        content.extend(on_top.map(|own| Control { depth: 1, ..own.clone() }));
        content
    }

    /// Returns the page that a window shows, without its content.
    pub(crate) fn shown_page(&self, window: WindowRef, budget: &Budget) -> Result<Option<Control>> {
        self.look_for_page(window, budget).map(|(page, _)| page)
    }

    /// Also returns whether the window is a browser's own, which gets a page sooner or later.
    fn look_for_page(&self, window: WindowRef, budget: &Budget) -> Result<(Option<Control>, bool)> {
        let list = self.desktop.windows.list()?;
        let window = list.resolve(window)?;
        self.check_responding(window, budget)?;
        let mut controls =
            match self.with_ocr(Some(false)).tree(&self.view(&list, window)?, None, tree_options(false), budget) {
                Err(error) if error.code == Code::Unsupported => Vec::new(),
                tree => tree?.controls,
            };
        let is_on_its_way = controls.iter().any(|control| control.internal.stops_loading);
        let position = main_page(&controls);
        // Between two pages, Chromium shows one that has neither a name nor content, and does not claim to be loading.
        let is_blank =
            position.is_some_and(|own| controls[own].name.is_empty() && descendants(&controls, own).is_empty());
        let mut page = position.map(|position| controls.swap_remove(position));
        page.iter_mut().for_each(|page| page.internal.loading |= is_on_its_way || is_blank);
        Ok((
            page,
            controls.first().is_some_and(|top| top.internal.quirks.documents_are_pages) && window.owner.is_none(),
        ))
    }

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
