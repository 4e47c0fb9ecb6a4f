//! Reads what shows of one window and its open menus, and nothing of the windows on top of it.

use super::Sight;
use super::masks::shows_only_dots;
use deskglove_model::image::Bitmap;
use deskglove_model::ocr::{Phrase, in_reading_order};
use deskglove_model::{Advice, Code, Error, Point, Rect, Result, Window, WindowList};
use deskglove_platform::{Budget, View};

/// The window itself, or one of its menus.
pub struct Layer {
    pub image: Bitmap,
    pub lines: Vec<Vec<Phrase>>,
    pub is_popup: bool,
}

#[derive(Default)]
pub struct Page {
    /// The window comes first, and then its menus in the order in which they opened.
    pub layers: Vec<Layer>,
    /// Another window that hides a part of this one.
    pub cover: Option<Window>,
    pub incomplete: Option<String>,
}

impl Page {
    pub fn lines(&self) -> Vec<Vec<Phrase>> {
        self.layers.iter().flat_map(|layer| layer.lines.clone()).collect()
    }

    /// The pixels of `rect` in the topmost layer that reaches it.
    fn crop(&self, rect: Rect) -> Option<Bitmap> {
        self.layers.iter().rev().find_map(|layer| layer.image.crop(rect))
    }

    pub fn shows_only_dots_in(&self, field: Rect) -> bool {
        self.crop(field.inflate(-2, -2)).is_some_and(|inside| shows_only_dots(&inside))
    }

    /// Whether more than a caret was drawn in `rect` since `before`.
    pub fn differs_in(&self, before: &Self, rect: Rect) -> bool {
        self.crop(rect).is_some_and(|now| before.crop(rect).is_none_or(|then| now.differs_from(&then)))
    }
}

/// The windows that lie on top of `window` within `area`.
pub fn above<'a>(list: &'a WindowList, window: &'a Window, area: Rect) -> impl Iterator<Item = &'a Window> {
    let above = list.iter().take_while(|other| other.handle != window.handle);
    above.filter(move |other| !other.minimized && other.rect.intersect(&area).is_some())
}

/// Paints over what other windows show, in the colour beside them.
fn without(image: Bitmap, hidden: &[Rect]) -> Bitmap {
    let beside = |rect: &Rect| {
        let shown = rect.intersect(&image.rect()).unwrap_or(*rect);
        let (x, y) = (shown.center().x, shown.center().y);
        let around = [(shown.left - 1, y), (shown.right, y), (x, shown.top - 1), (x, shown.bottom)];
        around.into_iter().find_map(|(x, y)| image.pixel(Point { x, y })).unwrap_or_default()
    };
    hidden.iter().fold(image.clone(), |painted, rect| painted.filled(*rect, beside(rect)))
}

impl Sight {
    pub fn page(&self, view: &View, budget: &Budget) -> Result<Page> {
        let (list, mut page) = (self.desktop.windows.list()?, Page::default());
        let unreadable = |why: &str, advice: Advice| {
            Err(Error::new(Code::Unsupported, format!("its pixels cannot be read, since {why}")).next(advice))
        };
        if view.is_unplaced() {
            return unreadable("this compositor does not tell where it is", Advice::UsePixels);
        }
        if view.window.minimized {
            return unreadable("it is minimized", Advice::RestoreWindow);
        }
        for window in [&view.window].into_iter().chain(view.popups.iter().rev()) {
            let Some(area) = window.content.intersect(&view.screen) else { continue };
            let covers: Vec<_> = above(&list, window, area).collect();
            page.cover = page.cover.or(covers.iter().find(|other| !other.is_transient()).map(|&other| other.clone()));
            let mut hidden: Vec<_> = covers.iter().map(|other| other.rect).collect();
            let image = without(self.desktop.screen.capture(area)?, &hidden);
            let mut reading = self.recognize(&image, budget)?;

            // What is left of a text that goes on under another window, or beyond the screen, may read like another.
            let whole = window.content;
            hidden.extend([Rect { right: area.left, ..whole }, Rect { left: area.right, ..whole }]);
            hidden.extend([Rect { bottom: area.top, ..whole }, Rect { top: area.bottom, ..whole }]);
            for word in reading.phrases.iter_mut().flat_map(|phrase| &mut phrase.0) {
                let near = word.rect.inflate(word.rect.height(), 1);
                if hidden.iter().any(|rect| rect.intersect(&near).is_some()) {
                    word.confidence = 0.0;
                }
            }
            page.incomplete = page.incomplete.or(reading.incomplete);
            let is_popup = window.handle != view.window.handle;
            page.layers.push(Layer { image, lines: in_reading_order(reading.phrases), is_popup });
        }
        if page.layers.is_empty() {
            return unreadable("it lies outside the screen", Advice::MoveWindow);
        }
        Ok(page)
    }
}
