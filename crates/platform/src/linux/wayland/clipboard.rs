//! The clipboard through the data-control protocols, which need no window with the focus.

use super::compositor::Compositor;
use crate::Budget;
use deskglove_model::encoding::Encoding;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::{Code, Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io::Read;
use std::time::Duration;
use wl_clipboard_rs::{copy, paste};

/// The app that copied has to serve the paste, and may be frozen.
const PASTE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_BYTES: usize = 64 << 20;

pub fn is_offered(compositor: &Compositor) -> bool {
    compositor.offers("ext_data_control_manager_v1") || compositor.offers("zwlr_data_control_manager_v1")
}

pub fn diagnose(compositor: &Compositor) -> Check {
    if is_offered(compositor) {
        Check::ok("clipboard", "data control")
    } else if std::env::var_os("DISPLAY").is_some() {
        Check::ok("clipboard", "through Xwayland")
    } else {
        let advice = "switch Xwayland on, and set DISPLAY and XAUTHORITY for the server";
        Check::warn("clipboard", "this compositor shares it only through Xwayland, and DISPLAY is not set", advice)
    }
}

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

/// A thread serves each paste until something else is copied.
pub fn set_text(text: &str) -> Result<()> {
    copy::Options::new().copy(copy::Source::Bytes(text.as_bytes().into()), copy::MimeType::Text).map_err(unusable)
}
