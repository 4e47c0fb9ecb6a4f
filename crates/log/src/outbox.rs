//! The lines of an agent, a pod's keeper or the service that wait to be sent to a server.

use deskglove_model::protocol::log::LogLine;
use parking_lot::Mutex;
use std::collections::VecDeque;

/// While no server takes them, the oldest lines make room for new ones.
pub const MAX_LINES: usize = 1000;

static UNSENT: Mutex<VecDeque<LogLine>> = Mutex::new(VecDeque::new());

pub fn add(line: LogLine) {
    let mut unsent = UNSENT.lock();
    if unsent.len() == MAX_LINES {
        unsent.pop_front();
    }
    unsent.push_back(line);
}

pub fn take_unsent() -> Vec<LogLine> {
    std::mem::take(&mut *UNSENT.lock()).into()
}
