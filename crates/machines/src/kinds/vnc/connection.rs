//! A connection after its handshake: the requests for updates, and the server's messages.
//!
//! RFB acknowledges nothing, and answers an incremental request only once the screen changes. So each exchange ends with
//! a *probe*, a request for one pixel that the server must answer at once. A server reads its messages in order. So when
//! that pixel comes, it has read all earlier input, and has sent all changes that were asked for.

use super::framebuffer::Framebuffer;
use super::wire::{Wire, bad_message};
use super::zrle;
use deskglove_model::image::Bitmap;
use deskglove_model::image::Pixel;
use deskglove_model::{Point, Rect, Result};
use std::time::Duration;

/// This asks for 32 bits a pixel, with 8 for each colour, in the byte order of a [`Pixel`].
const SET_PIXEL_FORMAT: [u8; 20] = [0, 0, 0, 0, 32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 16, 8, 0, 0, 0, 0];
const SET_ENCODINGS: u8 = 2;
const UPDATE_REQUEST: u8 = 3;

const UPDATE: u8 = 0;
const SET_COLOUR_MAP: u8 = 1;
const BELL: u8 = 2;
const CUT_TEXT: u8 = 3;

const RAW: i32 = 0;
const ZRLE: i32 = 16;
const DESKTOP_SIZE: i32 = -223;
/// A server leaves the pointer out of the picture for a client that takes its shape and its position apart.
const CURSOR: i32 = -239;
const POINTER_POSITION: i32 = -232;
/// None of these loses detail, since text is recognised from the pixels.
const ENCODINGS: [i32; 5] = [ZRLE, RAW, DESKTOP_SIZE, CURSOR, POINTER_POSITION];

const MAX_CUT_TEXT_BYTES: usize = 64 << 20;
const MAX_CURSOR_SIDE: i32 = 1024;
/// These three limits hold for one exchange. The first counts messages and rectangles.
const MAX_ITEMS: usize = 200_000;
const MAX_RESIZES: usize = 8;
const MAX_REPAINTS: i64 = 16;
/// A server may use up a request on an update without pixels. It is asked again once it has been quiet for this long.
const QUIET_TIME: Duration = Duration::from_millis(20);
/// Each probe lies this far from the last, so that a late answer to that one is not taken for its own. Servers may
/// round a request up to tiles of 64 pixels.
const PROBE_STEP: i32 = 67;

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Answer,
    Picture,
}

/// What the server has sent in one exchange.
#[derive(Default)]
struct Tally {
    items: usize,
    resizes: usize,
    pixels: i64,
}

impl Tally {
    fn count_item(&mut self) -> Result<()> {
        self.items += 1;
        if self.items > MAX_ITEMS {
            return Err(bad_message(format_args!("more than {MAX_ITEMS} messages and rectangles for one request")));
        }
        Ok(())
    }
}

pub struct Connection {
    wire: Wire,
    screen: Framebuffer,
    zrle: zrle::Decoder,
    /// The whole screen has been asked for since it got its present size.
    has_asked_for_all: bool,
    probe: Point,
    awaits_probe: bool,
    tally: Tally,
}

fn update_request(area: Rect, is_incremental: bool) -> Vec<u8> {
    let numbers = [area.left, area.top, area.width(), area.height()].map(|number| (number as u16).to_be_bytes());
    [&[UPDATE_REQUEST, is_incremental.into()], numbers.as_flattened()].concat()
}

impl Connection {
    pub async fn open(mut wire: Wire, size: (u16, u16)) -> Result<Self> {
        let (screen, encodings) = (Framebuffer::new(size)?, ENCODINGS.map(i32::to_be_bytes));
        let set_encodings = [SET_ENCODINGS, 0, 0, ENCODINGS.len() as u8];
        wire.write(&[&SET_PIXEL_FORMAT[..], &set_encodings, encodings.as_flattened()].concat()).await?;
        let (zrle, probe, tally) = (zrle::Decoder::new(), Point { x: 0, y: 0 }, Tally::default());
        Ok(Self { wire, screen, zrle, has_asked_for_all: false, probe, awaits_probe: false, tally })
    }

    /// The screen's rectangle as of the last exchange.
    pub fn screen(&self) -> Rect {
        self.screen.rect()
    }

    /// Only a later [`Self::round_trip`] shows that the bytes have arrived.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.wire.write(bytes).await
    }

    /// Returns once the server has read all that was written before.
    pub async fn round_trip(&mut self) -> Result<()> {
        self.exchange(Goal::Answer).await
    }

    /// Returns the screen as the server has it now.
    pub async fn picture(&mut self) -> Result<Bitmap> {
        self.exchange(Goal::Picture).await?;
        self.screen.picture().ok_or_else(|| bad_message("only a part of its screen"))
    }

    async fn exchange(&mut self, goal: Goal) -> Result<()> {
        self.wire.begin_exchange();
        self.tally = Tally::default();
        // What has come already is older than the request, and must not pass for its answer.
        while self.wire.has_data(Duration::ZERO).await? {
            self.read_message().await?;
        }
        self.probe = Point { x: self.probe.x + PROBE_STEP, y: self.probe.y + PROBE_STEP };
        self.request(goal).await?;
        let mut was_updated = false;
        loop {
            was_updated |= self.read_message().await? == UPDATE;
            if !self.awaits_probe && (goal == Goal::Answer || self.screen.is_complete()) {
                return Ok(());
            }
            if was_updated && !self.wire.has_data(QUIET_TIME).await? {
                was_updated = false;
                self.request(goal).await?;
            }
        }
    }

    async fn request(&mut self, goal: Goal) -> Result<()> {
        let (screen, mut requests) = (self.screen(), Vec::new());
        if goal == Goal::Picture {
            requests = update_request(screen, self.has_asked_for_all);
            self.has_asked_for_all = true;
        }
        self.probe = Point { x: self.probe.x % screen.width(), y: self.probe.y % screen.height() };
        self.awaits_probe = true;
        requests.extend(update_request(Rect::at(self.probe.x, self.probe.y, 1, 1), false));
        self.wire.write(&requests).await
    }

    /// Reads one whole message, and returns its type.
    async fn read_message(&mut self) -> Result<u8> {
        self.tally.count_item()?;
        let [kind] = self.wire.read_array().await?;
        match kind {
            UPDATE => {
                self.wire.skip(1).await?;
                for _ in 0..self.wire.read_u16().await? {
                    self.read_rectangle().await?;
                }
            }
            SET_COLOUR_MAP => {
                self.wire.skip(3).await?;
                let colours = self.wire.read_u16().await?;
                self.wire.skip(usize::from(colours) * 6).await?;
            }
            BELL => {}
            CUT_TEXT => {
                self.wire.skip(3).await?;
                let length = self.wire.read_length("clipboard text", MAX_CUT_TEXT_BYTES).await?;
                self.wire.skip(length).await?;
            }
            _ => return Err(bad_message(format_args!("a message of the unknown type {kind}"))),
        }
        Ok(kind)
    }

    async fn read_rectangle(&mut self) -> Result<()> {
        self.tally.count_item()?;
        let (left, top) = (self.wire.read_u16().await?, self.wire.read_u16().await?);
        let (width, height) = (self.wire.read_u16().await?, self.wire.read_u16().await?);
        let area = Rect::at(left.into(), top.into(), width.into(), height.into());
        match i32::from_be_bytes(self.wire.read_array().await?) {
            encoding @ (RAW | ZRLE) => self.read_pixels(area, encoding).await,
            DESKTOP_SIZE => self.resize((width, height)),
            CURSOR if area.width().max(area.height()) > MAX_CURSOR_SIDE => {
                Err(bad_message(format_args!("a pointer of {width}x{height} pixels")))
            }
            CURSOR => {
                let (colours, mask) = (usize::from(width) * size_of::<Pixel>(), usize::from(width).div_ceil(8));
                self.wire.skip((colours + mask) * usize::from(height)).await
            }
            POINTER_POSITION => Ok(()),
            other => Err(bad_message(format_args!("the encoding {other}, which was not asked for"))),
        }
    }

    fn resize(&mut self, size: (u16, u16)) -> Result<()> {
        self.tally.resizes += 1;
        if self.tally.resizes > MAX_RESIZES {
            return Err(bad_message(format_args!("more than {MAX_RESIZES} screen sizes for one request")));
        }
        self.screen = Framebuffer::new(size)?;
        (self.has_asked_for_all, self.tally.pixels) = (false, 0);
        Ok(())
    }

    async fn read_pixels(&mut self, area: Rect, encoding: i32) -> Result<()> {
        self.screen.check_inside(area)?;
        self.tally.pixels += area.area();
        if self.tally.pixels > MAX_REPAINTS * self.screen().area() {
            return Err(bad_message(format_args!("its screen more than {MAX_REPAINTS} times for one request")));
        }
        if encoding == ZRLE {
            self.zrle.read(&mut self.wire, area, &mut self.screen).await?;
        } else if !area.is_empty() {
            let mut row = vec![Pixel::default(); area.width() as usize];
            for y in area.top..area.bottom {
                self.wire.read_exact(row.as_flattened_mut()).await?;
                // Servers leave anything in the unused byte, which would make equal pictures differ.
                row.iter_mut().for_each(|pixel| pixel[3] = 0);
                self.screen.paint(Rect::at(area.left, y, area.width(), 1), &row)?;
            }
        }
        self.awaits_probe &= !area.contains(self.probe);
        Ok(())
    }
}
