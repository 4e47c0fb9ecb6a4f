//! Sends allowed messages to one control, each with a time limit.

use super::messages::{self, Copied, Plain, Remote};
use crate::Budget;
use crate::control_is_gone;
use crate::windows::os::{OsContext, rect_of, text_of};
use crate::windows::place::MAX_NAME_CHARS;
use crate::windows::win32::{Hwnd, Unanswered};
use deskglove_model::{Code, Dispatched, Error, Rect, Result, text};
use deskglove_windows_base::remote_memory::{Buffer, Structure};
use std::time::Duration;
use windows::Win32::Foundation::RECT;

const MESSAGE_TIMEOUT: Duration = Duration::from_secs(2);
/// A list writes an item's text without asking how much room there is, and the item may grow after it was measured.
const ITEM_TEXT_SLACK: usize = 1 << 15;
const MAX_ITEM_TEXT_UNITS: usize = 1 << 20;
pub const ITEM_UNITS: u32 = MAX_NAME_CHARS as u32;

pub struct Channel {
    pub window: Hwnd,
    budget: Budget,
    buffer: Option<Buffer>,
}

impl Channel {
    pub fn to(window: Hwnd, budget: &Budget) -> Self {
        Self { window, budget: budget.clone(), buffer: None }
    }

    pub fn another(&self, window: Hwnd) -> Self {
        Self::to(window, &self.budget)
    }

    pub fn is_out_of_time(&self) -> bool {
        self.budget.expired()
    }

    /// # Safety
    /// As for `Hwnd::send`.
    unsafe fn send(&self, message: u32, w: usize, l: isize) -> Result<isize> {
        self.budget.check()?;
        // SAFETY: the caller vouches for the parameters.
        unsafe { self.window.send(message, w, l, MESSAGE_TIMEOUT) }.map_err(|why| match why {
            Unanswered::TimedOut => Error::new(Code::TargetNotResponding, "the app does not answer its messages"),
            Unanswered::Denied => Error::new(Code::IntegrityMismatch, "the app runs at a higher integrity level")
                .or_dispatched(Dispatched::No),
            Unanswered::Gone => control_is_gone(),
        })
    }

    /// Sends a message whose answer is as wide as a pointer.
    pub fn ask_wide(&self, message: Plain, w: usize, l: isize) -> Result<isize> {
        // SAFETY: these messages point to nothing.
        unsafe { self.send(message.code(), w, l) }
    }

    pub fn ask(&self, message: Plain, w: usize, l: isize) -> Result<i32> {
        self.ask_wide(message, w, l).map(|answer| answer as i32)
    }

    pub fn count(&self, message: Plain) -> Result<usize> {
        Ok(self.ask(message, 0, 0)?.max(0) as usize)
    }

    /// Posts a message whose handler may open a dialog, and so not return.
    pub fn post(&self, message: Plain, w: usize, l: isize) -> Result<()> {
        self.window
            .post(message.code(), w, l)
            .or_fail("cannot post to the control")
            .map_err(|error| error.or_dispatched(Dispatched::No))
    }

    pub fn units(&self, most: usize) -> Result<Vec<u16>> {
        let mut units = vec![0u16; self.count(messages::WM_GETTEXTLENGTH)?.min(most) + 1];
        // SAFETY: the buffer's length is passed with it.
        let count = unsafe { self.send(messages::WM_GETTEXT.code(), units.len(), units.as_mut_ptr() as isize) }?;
        units.truncate(count.max(0) as usize);
        Ok(units)
    }

    /// Returns the control's own text, and whether it was cut.
    pub fn text(&self, max_chars: usize) -> Result<(String, bool)> {
        let mut text = text_of(&self.units(max_chars.saturating_mul(2) + 2)?);
        let was_cut = text::truncate(&mut text, max_chars);
        Ok((text, was_cut))
    }

    /// Returns the text of an item of a list or combo box, or `None` if there is no such item.
    pub fn item_text(&self, measure: Plain, read: Copied, index: usize) -> Result<Option<String>> {
        let Some(length) =
            usize::try_from(self.ask(measure, index, 0)?).ok().filter(|length| *length < MAX_ITEM_TEXT_UNITS)
        else {
            return Ok(None);
        };
        let mut units = vec![0u16; length + ITEM_TEXT_SLACK];
        // SAFETY: the buffer is far longer than the control said that it needs.
        let count = unsafe { self.send(read.code(), index, units.as_mut_ptr() as isize) }? as i32;
        Ok((count >= 0).then(|| text::prefix(&text_of(&units), MAX_NAME_CHARS).into()))
    }

    pub fn list_box_rect(&self, index: usize) -> Result<Rect> {
        let mut rect = RECT::default();
        // SAFETY: the message fills one RECT.
        unsafe { self.send(messages::LB_GETITEMRECT.code(), index, &raw mut rect as isize) }?;
        Ok(self.window.to_screen(rect_of(rect)))
    }

    fn two_numbers(&self, message: Copied) -> Result<[i32; 2]> {
        let (mut first, mut second) = (0i32, 0i32);
        // SAFETY: both callers' messages fill two numbers of 32 bits.
        unsafe { self.send(message.code(), &raw mut first as usize, &raw mut second as isize) }?;
        Ok([first, second])
    }

    pub fn selection(&self) -> Result<std::ops::Range<usize>> {
        self.two_numbers(messages::EM_GETSEL).map(|[start, end]| start as u32 as usize..end as u32 as usize)
    }

    pub fn scroll_range(&self) -> Result<[i32; 2]> {
        self.two_numbers(messages::SBM_GETRANGE)
    }

    fn send_text(&self, message: Copied, w: usize, text: &str) -> Result<()> {
        let units: Vec<_> = text.encode_utf16().chain([0]).collect();
        // SAFETY: the text ends in NUL, and both callers' messages only read it.
        unsafe { self.send(message.code(), w, units.as_ptr() as isize) }.map(drop)
    }

    /// As typing would, so that the app is told and the user can undo it.
    pub fn replace_selection(&self, text: &str) -> Result<()> {
        self.send_text(messages::EM_REPLACESEL, true.into(), text)
    }

    pub fn set_text(&self, text: &str) -> Result<()> {
        self.send_text(messages::WM_SETTEXT, 0, text)
    }

    pub fn buffer(&mut self) -> Result<&Buffer> {
        match &mut self.buffer {
            Some(buffer) => Ok(buffer),
            none => Ok(none.insert(Buffer::in_process(self.window.pid())?)),
        }
    }

    /// An empty structure for this control's process, and where a text can go there.
    pub fn structure(&mut self) -> Result<(Structure, u64)> {
        self.buffer().map(|buffer| (Structure::new(buffer.pointer_size), buffer.text_address()))
    }

    fn send_remote(&mut self, message: Remote, w: usize, address: u64) -> Result<i32> {
        // SAFETY: the system copies nothing for these messages, and the address lies in the control's own process.
        let answer = unsafe { self.send(message.code(), w, address as usize as isize) };
        let timed_out = answer.as_ref().is_err_and(|error| error.code == Code::TargetNotResponding);
        if let Some(buffer) = self.buffer.take_if(|_| timed_out) {
            buffer.retire();
        }
        answer.map(|answer| answer as i32)
    }

    /// Returns the answer, and the structure as the control left it.
    pub fn exchange(&mut self, message: Remote, w: usize, structure: &Structure) -> Result<(i32, Structure)> {
        let address = self.buffer().and_then(|buffer| buffer.write(structure).map(|()| buffer.address()))?;
        Ok((self.send_remote(message, w, address)?, self.buffer()?.read_structure()?))
    }

    /// For a message that takes a structure which points to the text, or without one, the bare text.
    pub fn hand_text(&mut self, message: Remote, w: usize, structure: Option<&Structure>, text: &str) -> Result<()> {
        let buffer = self.buffer()?;
        structure.map_or(Ok(()), |structure| buffer.write(structure)).and_then(|()| buffer.write_text(text))?;
        let address = if structure.is_some() { buffer.address() } else { buffer.text_address() };
        self.send_remote(message, w, address).map(drop)
    }

    /// For a message that takes a bare buffer.
    pub fn fill_text(&mut self, message: Remote, w: usize) -> Result<String> {
        let (empty, address) = self.structure()?;
        self.buffer()?.write(&empty)?;
        self.send_remote(message, w, address)?;
        self.text_at(address)
    }

    pub fn text_at(&mut self, address: u64) -> Result<String> {
        self.buffer()?.text_at(address, ITEM_UNITS as usize)
    }

    /// On the screen. Some of these messages take a value at the start of the rectangle.
    pub fn item_rect(&mut self, message: Remote, w: usize, first: u64) -> Result<Option<Rect>> {
        let (mut question, _) = self.structure()?;
        question.pointer(first);
        let (found, answer) = self.exchange(message, w, &question)?;
        let [left, top, right, bottom] = [0, 4, 8, 12].map(|offset| answer.number_at(offset) as i32);
        Ok((found != 0).then(|| self.window.to_screen(Rect { left, top, right, bottom })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::windows::test_window::{TestWindow, WM_STALL};

    #[test]
    fn a_buffer_outlives_its_timed_out_message_and_only_so_many_do() {
        let (window, budget) = (TestWindow::plain(), Budget::new(Duration::from_secs(60)));
        let mut channels: Vec<_> = (0..8).map(|_| Channel::to(window.hwnd, &budget)).collect();
        let addresses: Vec<_> = channels.iter_mut().map(|channel| channel.buffer().unwrap().text_address()).collect();
        let witness = Buffer::in_process(std::process::id()).unwrap();
        window.hwnd.post(WM_STALL, 4000, 0).unwrap();
        while window.hwnd.ping(Duration::from_millis(50)).is_ok() {}
        std::thread::scope(|threads| {
            for mut channel in channels {
                threads.spawn(move || {
                    let error = channel.item_rect(messages::TCM_GETITEMRECT, 0, 0).unwrap_err();
                    assert_eq!(error.code, Code::TargetNotResponding);
                });
            }
        });
        assert!(addresses.iter().all(|address| witness.text_at(*address, 1).is_ok()), "a buffer was freed");
        assert_eq!(Buffer::in_process(std::process::id()).err().unwrap().code, Code::LimitExceeded);
    }
}
