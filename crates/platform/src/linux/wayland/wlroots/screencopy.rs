//! Capture through the screencopy protocol.

use super::shared_memory;
use crate::linux::wayland::compositor::{ANSWER_TIMEOUT, Compositor, Listener};
use crate::linux::wayland::layout::{Layout, Output};
use crate::linux::wayland::pixels::{Canvas, Format, Frame, Shape};
use crate::linux::wayland::screen::Capture;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::{Code, Error, Rect, Result};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use wayland_client::protocol::wl_buffer::WlBuffer;
use wayland_client::protocol::wl_shm::{self, WlShm};
use wayland_client::protocol::wl_shm_pool::WlShmPool;
use wayland_client::{Connection, Dispatch, QueueHandle, WEnum, delegate_noop};
use wayland_protocols_wlr::screencopy::v1::client::zwlr_screencopy_frame_v1::{Event, Flags, ZwlrScreencopyFrameV1};
use wayland_protocols_wlr::screencopy::v1::client::zwlr_screencopy_manager_v1::ZwlrScreencopyManagerV1;

const MAX_FRAME_BYTES: u32 = 1 << 30;
const MAX_EVENTS: usize = 16;

pub struct Screencopy {
    compositor: Arc<Compositor>,
    manager: ZwlrScreencopyManagerV1,
    shm: WlShm,
}

fn format_of(format: wl_shm::Format) -> Result<Format> {
    use wl_shm::Format::*;
    Ok(match format {
        Xrgb8888 | Argb8888 => Format::Bgr,
        Xbgr8888 | Abgr8888 => Format::Rgb,
        Xrgb2101010 | Argb2101010 => Format::Bgr10,
        Xbgr2101010 | Abgr2101010 => Format::Rgb10,
        other => {
            return Err(Error::new(Code::Unsupported, format!("the screen's pixel format {other:?} cannot be read")));
        }
    })
}

fn refused() -> Error {
    Error::new(Code::SessionUnusable, "the compositor gave no image of the screen, which may be switched off")
        .next("ask the user to wake the screen, then repeat the call")
}

impl Screencopy {
    pub fn new(compositor: &Arc<Compositor>) -> Option<Self> {
        // Version 1 is bound, since it offers only shared memory, and no buffers on a graphics card.
        Some(Self { manager: compositor.bind(1)?, shm: compositor.bind(1)?, compositor: compositor.clone() })
    }

    fn copy(
        &self,
        frame: &ZwlrScreencopyFrameV1,
        events: &Receiver<Event>,
        output: &Output,
        place: Rect,
        canvas: &mut Canvas,
    ) -> Result<()> {
        let (queue, next) = (&self.compositor.queue, || events.recv_timeout(ANSWER_TIMEOUT).ok());
        self.compositor.flush()?;
        let Some(Event::Buffer { format: WEnum::Value(format), width, height, stride }) = next() else {
            return Err(refused());
        };
        let size =
            stride.checked_mul(height).filter(|size| (1..=MAX_FRAME_BYTES).contains(size)).ok_or_else(refused)?;
        let shape = Shape {
            width: width as usize,
            height: height as usize,
            stride: stride as usize,
            format: format_of(format)?,
        };
        let memory = shared_memory()?;
        memory.set_len(size.into()).doing("cannot make room for the screenshot")?;
        let pool = self.shm.create_pool(memory.as_fd(), size as i32, queue, ());
        let buffer = pool.create_buffer(0, width as i32, height as i32, stride as i32, format, queue, ());
        pool.destroy();
        frame.copy(&buffer);
        let (mut bottom_row_first, mut last) = (false, self.compositor.flush().ok().and_then(|()| next()));
        if let Some(Event::Flags { flags }) = last {
            (bottom_row_first, last) = (flags == WEnum::Value(Flags::YInvert), next());
        }
        buffer.destroy();
        let Some(Event::Ready { .. }) = last else { return Err(refused()) };
        let mut bytes = vec![0; size as usize];
        memory.read_exact_at(&mut bytes, 0).doing("cannot read the captured image")?;
        canvas.paint(&Frame { bytes: &bytes, shape, turn: output.turn, bottom_row_first }, place)
    }
}

impl Capture for Screencopy {
    fn paint(&self, layout: &Layout, canvas: &mut Canvas) -> Result<()> {
        for output in &layout.outputs {
            let place = layout.to_screen(output.logical);
            if canvas.needs(place) {
                let (sender, events) = sync_channel(MAX_EVENTS);
                let frame = self.manager.capture_output(0, &output.proxy, &self.compositor.queue, sender);
                let copied = self.copy(&frame, &events, output, place, canvas);
                frame.destroy();
                self.compositor.flush().and(copied)?;
            }
        }
        Ok(())
    }

    fn diagnose(&self) -> Check {
        Check::ok("capture", "screencopy")
    }
}

impl Dispatch<ZwlrScreencopyFrameV1, SyncSender<Event>> for Listener {
    fn event(
        _: &mut Self,
        _: &ZwlrScreencopyFrameV1,
        event: Event,
        sender: &SyncSender<Event>,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let _ = sender.try_send(event);
    }
}

delegate_noop!(Listener: ZwlrScreencopyManagerV1);
delegate_noop!(Listener: WlShmPool);
delegate_noop!(Listener: ignore WlShm);
delegate_noop!(Listener: ignore WlBuffer);
