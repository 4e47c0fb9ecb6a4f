//! Windows lets only an administrator flush a volume, so each file is flushed by itself.

use std::fs::File;

pub fn device_of(_: &File) -> Option<u64> {
    None
}

pub fn flush(_: &File) -> bool {
    false
}
