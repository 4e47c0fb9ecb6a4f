//! Reads one of a window's live trees.

use super::Inspector;
use super::snapshot::Snapshot;
use crate::look::tree_options;
use crate::sources::{Composed, Permission};
use deskglove_model::live::{LiveTreeSpec, TreeView};
use deskglove_model::{Code, Error, Result, outline};
use deskglove_platform::{TreeOptions, View};
use std::collections::HashSet;
use std::time::Duration;

/// An app that ends loses its controls before its window, so a failed read waits this long for the window to close.
const CLOSING_TIME: Duration = Duration::from_secs(2);

impl Inspector<'_> {
    pub(super) fn read(&self, spec: LiveTreeSpec, before: Option<&Snapshot>) -> Result<Snapshot> {
        let (view, look) = (self.view()?, || self.agent.inspected_view(self.sessions, self.subject.handle));
        let composed = self.compose(&view, spec, before);
        if before.is_some() && composed.as_ref().is_err_and(|error| error.code != Code::TargetNotResponding) {
            self.agent.poll(CLOSING_TIME, self.budget, look, Result::is_err)??;
        }
        let composed = composed?;
        // A window that closes in the middle of a read leaves little of its tree, which must not pass for removals.
        if before.is_some_and(|before| composed.tree.controls.len() < before.origins.len()) {
            look()?;
        }
        self.budget.check()?;
        Ok(Snapshot::new(composed, &view.window, |source| self.agent.sources.is_listed(source), before))
    }

    fn compose(&self, view: &View, spec: LiveTreeSpec, before: Option<&Snapshot>) -> Result<Composed> {
        let (sources, is_visual) = (&self.agent.with_ocr(spec.ocr).sources, spec.view == TreeView::Visual);
        let options = TreeOptions { attributes: is_visual && !spec.fast, ..tree_options(spec.offscreen) };
        let mut composed = if is_visual {
            let earlier = before.iter().flat_map(|before| before.origins.values()).map(|own| &own.control.source);
            let earlier = earlier.collect::<HashSet<_>>().into_iter().cloned().collect();
            self.with_permission(view, |permission| {
                sources.visual_tree(view, options, permission, &earlier, self.budget)
            })?
        } else {
            sources.listed_tree(view, self.budget, |source| source.tree(view, options, self.budget))?
        };
        composed.tree.controls.iter_mut().for_each(|control| self.agent.concealed.apply(control));
        if !is_visual && !spec.raw {
            composed.tree.controls = outline::fold(composed.tree.controls);
        }
        Ok(composed)
    }

    /// Gives `work` what this request allows to be run.
    pub(super) fn with_permission<T>(&self, view: &View, work: impl FnOnce(&Permission) -> T) -> T {
        let may_load_helper = || match self.subject.may_run_code {
            true => self.agent.check_integrity(&view.window),
            false => Err(Error::new(Code::NotAllowed, "this server may not load its helper into the app")
                .next("ask the user to start the server with --allow-input, and without --read-only")),
        };
        let plugins = if self.subject.may_run_code { &self.subject.plugins[..] } else { &[] };
        work(&Permission { plugins, may_load_helper: &may_load_helper })
    }
}
