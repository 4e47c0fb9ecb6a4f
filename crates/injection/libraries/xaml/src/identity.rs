//! The ids of elements. A handle cannot serve as one: it is an address, which a later element may get too.
//! So a weak reference tells whether the element at a handle is still the same.

use crate::diagnostics::Handle;
use crate::runtime::lock;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::ThreadId;
use windows_core::{IInspectable, Interface, Weak};

struct Identity {
    id: u64,
    element: Weak<IInspectable>,
    /// The weak reference may be resolved only on this thread.
    thread: ThreadId,
}

/// The ids outlast an agent, so that the keys which it made from them stay valid for the next one.
static IDENTITIES: Mutex<BTreeMap<Handle, Identity>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

pub fn id_of(handle: Handle, object: &IInspectable) -> String {
    let (mut identities, thread) = (lock(&IDENTITIES), std::thread::current().id());
    let known = identities.get(&handle).filter(|known| known.thread == thread && known.element.upgrade().is_some());
    if let Some(known) = known {
        return known.id.to_string();
    }
    let Some(element) = object.downgrade().ok().filter(|weak| *weak != Weak::new()) else {
        return format!("at {handle:x}");
    };
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    identities.insert(handle, Identity { id, element, thread });
    id.to_string()
}

/// Drops the ids of this thread's elements that no longer exist.
pub fn forget_dead_elements(was_just_seen: impl Fn(Handle) -> bool) {
    let thread = std::thread::current().id();
    lock(&IDENTITIES)
        .retain(|handle, known| known.thread != thread || was_just_seen(*handle) || known.element.upgrade().is_some());
}
