//! Screen capture, through shared memory where the server allows it.

use super::pixel_format::PixelFormat;
use super::segment::Segment;
use super::{Display, OrFail};
use crate::{Budget, Screen};
use bytes::Bytes;
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::{Error, Rect, Result};
use parking_lot::Mutex;
use std::sync::Arc;
use tracing::{debug, warn};
use x11rb::protocol::randr::ConnectionExt as _;
use x11rb::protocol::shm::ConnectionExt as _;
use x11rb::protocol::xproto::{ConnectionExt as _, ImageFormat};

/// Each segment is attached at its first use.
#[derive(Default)]
struct Segments {
    /// A bitmap may keep its pixels in this segment, since copying them to fresh memory would take longer than the
    /// capture.
    lendable: Option<Arc<Segment>>,
    /// This segment serves while the other is lent, and its pixels are copied out.
    spare: Option<Arc<Segment>>,
}

pub struct X11Screen {
    display: Arc<Display>,
    /// This is `None` if the server shares no memory.
    shared: Mutex<Option<Segments>>,
}

impl Display {
    pub(super) fn bounds(&self) -> Result<Rect> {
        let root = self.connection.get_geometry(self.root).x11()?.reply().x11()?;
        Ok(Rect::at(0, 0, root.width.into(), root.height.into()))
    }
}

impl X11Screen {
    pub fn new(display: Arc<Display>) -> Self {
        // Memory is shared only with a local server: a descriptor cannot cross TCP, and trying would break the
        // connection.
        let is_local = std::env::var("DISPLAY").is_ok_and(|name| name.starts_with(':') || name.starts_with("unix:"));
        match is_local {
            true => debug!("capturing through shared memory, since the X server is local"),
            false => debug!("capturing through the connection, since the X server is remote"),
        }
        Self { display, shared: Mutex::new(is_local.then(Segments::default)) }
    }

    /// Returns a segment of at least `size` bytes that no bitmap uses, and whether a bitmap may keep it.
    fn free_segment(&self, Segments { lendable, spare }: &mut Segments, size: usize) -> Option<(Arc<Segment>, bool)> {
        let may_lend = !lendable.as_mut().is_some_and(Segment::is_lent);
        let slot = if may_lend { lendable } else { spare };
        let fitting = slot.take().filter(|segment| segment.size >= size);
        let segment = fitting.or_else(|| Segment::attach(&self.display, size))?;
        Some((slot.insert(segment).clone(), may_lend))
    }

    /// Reads the pixels of `area`, in the server's format.
    fn read(&self, area: Rect, format: &PixelFormat) -> Result<Bytes> {
        let (connection, root) = (&self.display.connection, self.display.root);
        let (x, y, width, height) = (area.left as i16, area.top as i16, area.width() as u16, area.height() as u16);
        let size = format.row_bytes(width.into()) * usize::from(height);
        let mut shared = self.shared.lock();
        let Some((segment, may_lend)) = shared.as_mut().and_then(|segments| self.free_segment(segments, size)) else {
            if shared.take().is_some() {
                warn!("the X server shares no memory, so captures go through the connection from now on");
            }
            let image =
                connection.get_image(ImageFormat::Z_PIXMAP, root, x, y, width, height, !0).x11()?.reply().x11()?;
            return Ok(image.data.into());
        };
        let image =
            connection.shm_get_image(root, x, y, width, height, !0, ImageFormat::Z_PIXMAP.into(), segment.id, 0);
        image.x11()?.reply().x11()?;
        let pixels = segment.lend(size).doing("cannot read the captured image")?;
        Ok(if may_lend { pixels } else { Bytes::copy_from_slice(&pixels) })
    }
}

impl Screen for X11Screen {
    fn bounds(&self) -> Result<Rect> {
        self.display.bounds()
    }

    fn displays(&self) -> Result<Vec<Rect>> {
        let reply =
            self.display.connection.randr_get_monitors(self.display.root, true).ok().and_then(|c| c.reply().ok());
        let monitors = reply.map(|reply| reply.monitors).unwrap_or_default();
        if monitors.is_empty() {
            return Ok(vec![self.bounds()?]);
        }
        Ok(monitors.iter().map(|m| Rect::at(m.x.into(), m.y.into(), m.width.into(), m.height.into())).collect())
    }

    fn capture(&self, area: Rect) -> Result<Bitmap> {
        let format = PixelFormat::of_screen(&self.display)?;
        let pixels = format.convert(self.read(area, &format)?, area.width() as usize);
        Bitmap::new(area, pixels).ok_or_else(|| Error::failed("the X server sent an image of the wrong size"))
    }

    fn reports_drawing(&self) -> bool {
        self.display.damage.is_some()
    }

    fn activity_mark(&self) -> u64 {
        self.display.activity_mark()
    }

    fn wait_for_activity(&self, mark: u64, budget: &Budget) -> Result<()> {
        self.display.wait_for_activity(mark, budget)
    }

    fn diagnose(&self) -> Vec<Check> {
        let captured = self.bounds().and_then(|screen| self.capture(screen));
        vec![match captured.and_then(|_| PixelFormat::of_screen(&self.display)) {
            Err(error) => Check::from_error("capture", error),
            Ok(format) if self.shared.lock().is_some() && self.reports_drawing() => {
                Check::ok("capture", format!("MIT-SHM and DAMAGE, with {}-bit colour", format.depth))
            }
            Ok(_) => Check::warn("capture", "MIT-SHM or DAMAGE is missing, so capture is slow", "use a local X server"),
        }]
    }
}
