//! Keeps results by the hash of their pixels, so that only what has changed is read again.

use std::collections::HashMap;

/// The cache holds up to twice this many results.
const GENERATION: usize = 8192;

/// When the newer half is full, the older half is dropped. A result that is used moves to the newer half.
pub struct Cache<T> {
    newer: HashMap<u64, T>,
    older: HashMap<u64, T>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { newer: HashMap::new(), older: HashMap::new() }
    }
}

impl<T: Clone> Cache<T> {
    pub fn get(&mut self, key: u64) -> Option<T> {
        if let Some(old) = self.older.remove(&key) {
            self.insert(key, old);
        }
        self.newer.get(&key).cloned()
    }

    pub fn insert(&mut self, key: u64, value: T) {
        if self.newer.len() >= GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, value);
    }
}
