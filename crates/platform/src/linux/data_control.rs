//! Wayland's clipboard through the data-control protocols, which need no window with the focus.

use crate::Budget;
use deskglove_model::encoding::Encoding;
use deskglove_model::error::IoContext;
use deskglove_model::{Code, Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io::Read;
use std::time::Duration;
use wl_clipboard_rs::{copy, paste};

/// The app that copied has to serve the paste, and may be frozen.
const PASTE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_BYTES: usize = 64 << 20;

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("the clipboard cannot be used: {error}"))
}

pub fn text(which: paste::ClipboardType) -> Result<Option<String>> {
    let mut pipe = match paste::get_contents(which, paste::Seat::Unspecified, paste::MimeType::Text) {
        Err(paste::Error::ClipboardEmpty | paste::Error::NoMimeType) => return Ok(None),
        offered => offered.map_err(unusable)?.0,
    };
    let (patience, mut bytes, mut buffer) = (Budget::new(PASTE_TIMEOUT), Vec::new(), vec![0; 64 << 10]);
    while bytes.len() <= MAX_BYTES {
        let remaining = Timespec::try_from(patience.remaining()).map_err(unusable)?;
        if patience.expired()
            || poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&remaining)).map_err(unusable)? == 0
        {
            return Err(Error::new(
                Code::TargetNotResponding,
                "the app that holds the clipboard does not hand it over",
            ));
        }
        match pipe.read(&mut buffer).doing("cannot read the clipboard")? {
            0 => {
                let decoded = Encoding::UTF_8.decode(&bytes, true);
                return if decoded.is_malformed {
                    Err(unusable("its text is not valid UTF-8"))
                } else {
                    Ok(Some(decoded.text))
                };
            }
            count => bytes.extend(&buffer[..count]),
        }
    }
    Err(Error::new(Code::LimitExceeded, format!("the clipboard holds more than {} MiB", MAX_BYTES >> 20)))
}

/// Copies a text. A thread then serves each paste until something else is copied.
pub fn set_text(text: &str) -> Result<()> {
    copy::Options::new().copy(copy::Source::Bytes(text.as_bytes().into()), copy::MimeType::Text).map_err(unusable)
}
