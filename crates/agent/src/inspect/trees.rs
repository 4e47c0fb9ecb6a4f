//! Reads a window's sources, and joins them into one tree with durable keys.

use super::Inspector;
use super::stream::Tree;
use crate::look::tree_options;
use deskglove_model::control::Markup;
use deskglove_model::live::{Entry, Lens, MAX_NODES, Node, Replica, TreeView, digest, keeping_unread};
use deskglove_model::protocol::inspect::ProviderError;
use deskglove_model::protocol::observe::KnownControl;
use deskglove_model::{Advice, Code, Control, Error, Handle, Result, outline};
use deskglove_platform::{TreeOptions, View};
use deskglove_providers::Scene;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// The first letter of the key of a node from the accessibility tree, in either view.
pub const CONTROL_MARK: char = 'a';
/// An app that ends loses its controls before its window.
const CLOSING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Controls,
    Native,
    Provider(Arc<str>),
}

/// What a key stands for.
#[derive(Clone)]
pub struct Origin {
    pub source: Source,
    pub id: String,
    /// Only for `Source::Controls`.
    pub control: Option<KnownControl>,
    pub is_password: bool,
}

impl Origin {
    pub fn of_control(window: Handle, control: &Control) -> Self {
        let known = Some(KnownControl::new(window, control));
        Self { source: Source::Controls, id: control.id.clone(), control: known, is_password: control.password }
    }

    /// It holds the window's handle, and every id its own lifetime, so no other window or lifetime has the same key.
    pub fn key(&self, window: Handle) -> String {
        let identity =
            self.control.as_ref().map(|known| (known.control_type as u8, known.is_row().then_some(&known.name)));
        let mark = if self.source == Source::Controls { CONTROL_MARK } else { 'v' };
        format!("{mark}{:012x}", digest((window, &self.source, &self.id, identity)) >> 16)
    }
}

pub struct Reading {
    pub tree: Arc<Tree>,
    pub origins: HashMap<String, Origin>,
    pub incomplete: Option<String>,
    pub provider_errors: Vec<ProviderError>,
}

#[derive(Default)]
struct Builder {
    window: Handle,
    /// Providers count from where the window is, which is then not known.
    is_unplaced: bool,
    replica: Replica,
    origins: HashMap<String, Origin>,
    incomplete: Option<String>,
    provider_errors: Vec<ProviderError>,
    /// The sources that were read in part, and those that were not read at all.
    partial: HashSet<Source>,
    failed: HashSet<Source>,
}

impl Builder {
    fn graft(&mut self, host: Option<&String>, nodes: impl IntoIterator<Item = (Origin, u32, Node)>) {
        let mut open: Vec<(u32, String)> = Vec::new();
        for (origin, depth, mut node) in nodes {
            node.rect.take_if(|_| self.is_unplaced);
            while open.pop_if(|(above, _)| *above >= depth).is_some() {}
            let (key, parent) = (origin.key(self.window), open.last().map(|(_, key)| key).or(host).cloned());
            // A node that hangs in two places is shown in the first.
            if self.replica.append(key.clone(), parent, node.bounded()).is_ok() {
                self.origins.insert(key.clone(), origin);
            }
            open.push((depth, key));
        }
    }

    fn note_incomplete(&mut self, source: Source, reason: Option<String>) {
        self.partial.extend(reason.is_some().then_some(source));
        self.incomplete = self.incomplete.take().or(reason);
    }

    fn note_failure(&mut self, source: Source, provider: &str, error: Error) {
        self.failed.insert(source);
        self.provider_errors.push(ProviderError { provider: provider.into(), error });
    }

    /// What was not read is not known to be gone, so it stays as it was.
    fn finish(mut self, before: Option<&Reading>) -> Reading {
        let mut entries = self.replica.entries();
        if let Some(before) = before {
            let old = &before.tree.entries;
            // A tree that is always too large would otherwise never lose a node.
            let is_as_ever =
                before.incomplete.is_some() && (entries.len() * 10 >= old.len() * 9 || old.len() > 4 * MAX_NODES);
            self.failed.extend(self.partial.into_iter().filter(|_| !is_as_ever));
            if !self.failed.is_empty() {
                let is_unread = |entry: &Entry| {
                    before.origins.get(&entry.key).is_some_and(|origin| self.failed.contains(&origin.source))
                };
                entries = keeping_unread(old, &entries, is_unread);
                for (key, origin) in entries.iter().filter_map(|entry| before.origins.get_key_value(&entry.key)) {
                    self.origins.entry(key.clone()).or_insert_with(|| origin.clone());
                }
            }
        }
        let same = before.map(|before| before.tree.clone()).filter(|tree| tree.entries == entries);
        let Self { origins, incomplete, provider_errors, .. } = self;
        Reading { tree: same.unwrap_or_else(|| Tree::new(entries)), origins, incomplete, provider_errors }
    }
}

impl Inspector<'_> {
    pub(super) fn read(&self, lens: Lens, before: Option<&Reading>) -> Result<Reading> {
        let view = self.view()?;
        let mut builder =
            Builder { window: self.subject.handle, is_unplaced: view.window.position_unknown, ..Builder::default() };
        let added = match lens.view {
            TreeView::Accessibility => self.add_controls(&mut builder, &view, lens, None).map(drop),
            TreeView::Visual => self.add_frameworks(&mut builder, &view, lens, before),
        };
        if before.is_some() && added.as_ref().is_err_and(|error| error.code != Code::TargetNotResponding) {
            let look = || self.agent.inspected_view(self.sessions, self.subject.handle);
            self.agent.poll(CLOSING_TIME, self.budget, look, Result::is_err)??;
        }
        added?;
        // A window that closes in the middle of a read leaves little of its tree.
        if before.is_some_and(|before| builder.origins.len() < before.origins.len()) {
            self.agent.inspected_view(self.sessions, self.subject.handle)?;
        }
        self.budget.check().map(|()| builder.finish(before))
    }

    /// Returns whether they include a web page.
    fn add_controls(&self, builder: &mut Builder, view: &View, lens: Lens, host: Option<&String>) -> Result<bool> {
        let is_visual = lens.view == TreeView::Visual;
        let options = TreeOptions { attributes: is_visual && !lens.fast, ..tree_options(lens.offscreen) };
        let tree = self.agent.tree(view, None, options, self.budget)?;
        let controls = if lens.raw || is_visual { tree.controls } else { outline::fold(tree.controls) };
        let has_page = controls.iter().any(|control| control.markup == Some(Markup::Page));
        let node = |control: Control| {
            let (origin, depth, mut node) =
                (Origin::of_control(self.subject.handle, &control), control.depth, Node::from(control));
            origin.is_password.then(|| node.conceal());
            (origin, depth, node)
        };
        builder.graft(host, controls.into_iter().map(node));
        builder.note_incomplete(Source::Controls, tree.incomplete);
        Ok(has_page)
    }

    pub(super) fn with_origin(&self, source: &Source, mut entry: Entry) -> (Origin, u32, Node) {
        // A helper's or a plugin's id is its own only within one app. A page's holds in any window that its tab moves to.
        let is_scoped = matches!(source, Source::Provider(name) if **name != *"chromium");
        let scoped = is_scoped.then(|| format!("{:x}", digest((self.subject.handle, source, &entry.key))));
        self.agent.concealed.apply_to_node(scoped.as_ref().unwrap_or(&entry.key), &mut entry.node);
        let origin = Origin { source: source.clone(), id: entry.key, control: None, is_password: entry.node.password };
        (origin, entry.depth, entry.node)
    }

    fn add_frameworks(&self, builder: &mut Builder, view: &View, lens: Lens, before: Option<&Reading>) -> Result<()> {
        let native = self.agent.desktop.inspection.tree(view, lens, self.budget)?;
        let key_of = |id: &String| {
            Origin { source: Source::Native, id: id.clone(), control: None, is_password: false }
                .key(self.subject.handle)
        };
        let hosts: HashMap<u64, String> = native.windows.iter().map(|(number, id)| (*number, key_of(id))).collect();
        let top = native.windows.first().and_then(|(number, _)| hosts.get(number));
        builder.graft(None, native.entries.iter().map(|entry| self.with_origin(&Source::Native, entry.clone())));
        builder.note_incomplete(Source::Native, native.incomplete.clone());

        let mut shows_controls =
            native.entries.iter().any(|entry| !["Window", "Pane"].contains(&&*entry.node.control_type));
        let (slots, mut has_plugin, mut lacks_content) = (self.slots(&view.window, &native), false, false);
        let has_had =
            |source: &Source| before.is_some_and(|before| before.origins.values().any(|own| own.source == *source));
        for (name, slot) in &slots {
            let (source, is_plugin) =
                (Source::Provider((*name).into()), slot.as_ref().is_ok_and(|slot| slot.is_plugin));
            let read = |scene: &Scene| slot.clone()?.tree(scene, lens.fast, self.budget);
            let has_nodes = match self.agent.in_scene(view, &native.windows, self.budget, read) {
                Ok(grafts) => grafts.into_iter().fold(false, |_, graft| {
                    let host = graft.host.and_then(|host| hosts.get(&host)).or(top);
                    builder.graft(host, graft.entries.into_iter().map(|entry| self.with_origin(&source, entry)));
                    true
                }),
                // What it read before is not what the window shows now.
                Err(error) if !is_plugin && matches!(error.code, Code::Unsupported | Code::NotAllowed) => {
                    builder.provider_errors.push(ProviderError { provider: (*name).into(), error });
                    lacks_content = true;
                    false
                }
                Err(error) => {
                    builder.note_failure(source.clone(), name, error);
                    lacks_content |= !is_plugin && !has_had(&source);
                    has_had(&source)
                }
            };
            // What the rest of the tree shows does not depend on a plugin.
            shows_controls |= has_nodes && !is_plugin;
            has_plugin |= has_nodes;
        }
        if shows_controls && !lacks_content {
            return Ok(());
        }
        match self.add_controls(builder, view, lens, top) {
            Ok(true) if !slots.iter().any(|(name, _)| *name == "chromium") => {
                let error =
                    Error::new(Code::Unsupported, "the page's DOM is not served, so its accessibility tree stands in")
                        .next(Advice::RelaunchForInspection);
                builder.provider_errors.push(ProviderError { provider: "chromium".into(), error });
            }
            Ok(_) => {}
            // A plugin is there for an app without accessibility.
            Err(error) if error.code == Code::Unsupported && has_plugin && !has_had(&Source::Controls) => {}
            Err(error) => builder.note_failure(Source::Controls, "accessibility", error),
        }
        Ok(())
    }
}
