//! Web pages in a browser that serves the DevTools protocol, or has the extension.

use crate::look::tree_options;
use crate::{Agent, system};
use deskglove_model::control::Markup;
use deskglove_model::protocol::observe::Content;
use deskglove_model::text::quoted;
use deskglove_model::{Error, Rect, Result, Window, WindowKind};
use deskglove_platform::{Budget, View};
use deskglove_providers::Scene;
use deskglove_providers::chromium::{self, Chromium, Transport, bridge};
use std::time::Duration;

/// A browser may show its window before it serves.
const SERVING_TIMEOUT: Duration = Duration::from_secs(5);

impl Agent {
    fn devtools_port(&self, window: &Window) -> Option<u16> {
        chromium::port_in(&self.desktop.processes.command_line(window.pid?)?)
    }

    pub(crate) fn way_to_page(&self, window: &Window) -> Option<Transport> {
        let has_extension = |pid: &u32| !bridge::profiles(*pid).is_empty();
        self.devtools_port(window)
            .map(Transport::Port)
            .or_else(|| window.pid.filter(has_extension).map(Transport::Extension))
    }

    pub(crate) fn check_serves_devtools(&self, window: &Window, budget: &Budget) -> Result<()> {
        let port = self.devtools_port(window);
        let port = port.ok_or_else(|| Error::failed("the window belongs to a process that was started without it"))?;
        let connect = || chromium::check_port(port, window.pid, budget);
        self.poll(SERVING_TIMEOUT, budget, connect, Result::is_ok)?
    }

    fn other_titles(&self, window: &Window) -> Result<Vec<String>> {
        let is_other = |own: &&Window| {
            own.handle != window.handle
                && own.same_process(window)
                && own.kind == WindowKind::Normal
                && own.owner.is_none()
        };
        Ok(self.desktop.windows.list()?.iter().filter(is_other).map(|own| own.title.clone()).collect())
    }

    /// `windows` are those of `NativeTree`.
    pub(crate) fn in_scene<T>(
        &self,
        view: &View,
        windows: &[(u64, String)],
        budget: &Budget,
        work: impl FnOnce(&Scene) -> T,
    ) -> T {
        let page_area = || {
            let controls = self.tree(view, None, tree_options(false), budget).ok()?.controls;
            let pages = controls.iter().filter(|control| control.markup == Some(Markup::Page));
            pages.filter_map(|page| page.rect).max_by_key(Rect::area)
        };
        let natives: Vec<_> = windows.iter().map(|(number, _)| *number).collect();
        work(&Scene {
            window: &view.window,
            natives: &natives,
            page_area: &page_area,
            other_titles: &|| self.other_titles(&view.window),
        })
    }

    /// `None` where the accessibility tree must do.
    pub(crate) fn read_page(&self, window: &Window, budget: &Budget) -> Option<Content> {
        let scene = Scene { window, natives: &[], page_area: &|| None, other_titles: &|| self.other_titles(window) };
        let mut tree = Chromium::new(self.way_to_page(window)?, Default::default()).document(&scene, budget).ok()?;
        tree.iter_mut().for_each(|entry| self.concealed.apply_to_node(&entry.key, &mut entry.node));
        let source = format!("the DOM of {}", quoted(deskglove_model::text::prefix(&tree.first()?.node.name, 80)));
        let incomplete = tree.iter().find_map(|entry| entry.node.omitted.clone());
        Some(Content::Text { text: system::page_as_markdown(&chromium::html::of(&tree)).ok()?, source, incomplete })
    }
}
