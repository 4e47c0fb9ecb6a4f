//! A copy of the structure of a runtime's trees, built from its callbacks.

use crate::diagnostics::Handle;
use crate::pipe::Event;
use crate::ui_thread;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

/// The parent that the runtime reports for a root.
const TOP: Handle = 0;

#[derive(Clone, Default)]
pub struct Element {
    pub class: Arc<str>,
    pub name: Arc<str>,
    pub children: Vec<Handle>,
    parent: Handle,
    thread: u32,
}

impl Element {
    pub fn is_root(&self) -> bool {
        self.parent == TOP
    }
}

pub struct Mirror {
    elements: BTreeMap<Handle, Element>,
    /// Each of these events is set at every change.
    pub listeners: Vec<Weak<Event>>,
}

impl Mirror {
    pub const fn new() -> Self {
        Self { elements: BTreeMap::new(), listeners: Vec::new() }
    }

    pub fn get(&self, handle: Handle) -> Option<Element> {
        self.elements.get(&handle).cloned()
    }

    /// Lists each root with the id of its UI thread.
    fn roots(&self) -> impl Iterator<Item = (Handle, u32)> {
        let roots = self.elements.get(&TOP).into_iter().flat_map(|top| &top.children);
        roots.filter_map(|root| Some((*root, self.elements.get(root)?.thread)))
    }

    pub fn roots_of(&self, thread: u32) -> Vec<Handle> {
        self.roots().filter(|(_, own)| *own == thread).map(|(root, _)| root).collect()
    }

    pub fn is_all_on(&self, thread: u32) -> bool {
        self.roots().all(|(_, own)| own == thread)
    }

    fn unlink(&mut self, handle: Handle) {
        let parent = self.elements.get(&handle).map(|element| element.parent);
        if let Some(parent) = parent.and_then(|parent| self.elements.get_mut(&parent)) {
            parent.children.retain(|child| *child != handle);
        }
    }

    fn notify(&mut self) {
        self.listeners.retain(|listener| listener.upgrade().map(|event| event.set()).is_some());
    }

    /// This must run on the element's UI thread. The runtime may report a child before its parent.
    pub fn add(&mut self, handle: Handle, parent: Handle, index: usize, class: &str, name: &str) {
        self.unlink(handle);
        let element = self.elements.entry(handle).or_default();
        (element.class, element.name) = (class.into(), name.into());
        (element.parent, element.thread) = (parent, ui_thread::current());
        let siblings = &mut self.elements.entry(parent).or_default().children;
        // A root has no index, and goes last.
        siblings.insert(if parent == TOP { siblings.len() } else { index.min(siblings.len()) }, handle);
        self.notify();
    }

    /// Removes an element and all below it.
    pub fn remove(&mut self, handle: Handle) {
        self.unlink(handle);
        let mut gone = vec![handle];
        while let Some(handle) = gone.pop() {
            gone.extend(self.elements.remove(&handle).into_iter().flat_map(|element| element.children));
        }
        self.notify();
    }

    pub fn clear(&mut self) {
        self.elements.clear();
    }
}
