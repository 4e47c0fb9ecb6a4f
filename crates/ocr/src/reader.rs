//! Reads one image: finds its lines, recognises those that are new, and joins the results.

use crate::cache::Cache;
use crate::components::group;
use crate::edges::MAX_STEM;
use crate::networks::{Networks, input_width};
use crate::segment::{Line, segment};
use crate::strip::{Ink, Strip};
use crate::words;
use deskglove_model::image::Bitmap;
use deskglove_model::ocr::{Reading, Word};
use deskglove_model::{Budget, Rect, Result};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// More lines than this are not read. A full screen of small print has a quarter as many.
const MAX_STRIPS: usize = 4000;
/// The lines of one batch are at most this wide together, which bounds its memory.
const BATCH_WIDTH: usize = 768;
/// No more batches run at once. Further cores work within those.
const MAX_BATCHES: usize = 4;
/// A smaller busy area is an icon.
const LEAST_BUSY: (i32, i32) = (72, 14);
const MAX_BUSY_AREAS: usize = 16;
const BUSY_MARGIN: i32 = 12;

#[derive(Default)]
pub struct Caches {
    words: Cache<Vec<Word>>,
    detections: Cache<Vec<Rect>>,
}

/// One picture to recognise.
struct Job {
    /// The number of the line that it is a part of.
    line: usize,
    area: Rect,
    strip: Strip,
    key: u64,
    /// The columns of the strip that hold the ink of the text. This is `None` where the background is not flat.
    own: Option<Range<i32>>,
}

impl Job {
    fn of_ink(image: &Bitmap, number: usize, line: &Line, blobs: &[Ink], text_height: i32) -> Option<Self> {
        let ink = blobs.iter().map(|blob| blob.rect).reduce(|all, next| all.union(&next))?;
        let rect = Rect { top: line.rect.top, bottom: line.rect.bottom, ..ink };
        let (capital, baseline) = metrics(rect, text_height);
        let tall = rect.union(&Rect { top: baseline - capital, bottom: baseline, ..rect });
        let margin = (tall.height() + 2) / 5;
        // By itself, a sign or a small letter has no size, so that x passes for X. A capital beside it shows the size.
        let lacks_context = match rect.height() * 10 < text_height * 9 {
            true => rect.width() < 5 * text_height,
            false => (rect.width() - 2) * 10 < rect.height() * 5 || rect.width() * 10 / rect.height() == 11,
        };
        let (width, space) = (capital * 7 / 10, capital * 6 / 10);
        let lead = if lacks_context { width + space } else { 0 };
        let area = tall.inflate(2 * margin + lead, margin);
        let mut strip = Strip::of_ink(image, blobs, area);
        for left in [2 * margin, area.width() - 2 * margin - width].into_iter().filter(|_| lacks_context) {
            strip.draw_h(Rect::at(left, baseline - capital - area.top, width, capital));
        }
        let own = Some(if lacks_context {
            2 * margin + width + 1..area.width() - 2 * margin - width - 1
        } else {
            0..i32::MAX
        });
        Some(Self { line: number, area, key: strip.key(), strip, own })
    }
}

/// Guesses the height of a capital in the font of the text in `rect`, and the row below its baseline.
fn metrics(rect: Rect, text_height: i32) -> (i32, i32) {
    match rect.height() {
        height if height * 10 > text_height * 11 && rect.width() * 10 < height * 6 => {
            (height * 5 / 6, rect.bottom - height / 7)
        }
        height if height >= text_height => (height, rect.bottom),
        height if height * 2 <= text_height && rect.width() > height + 3 => {
            (text_height, rect.center().y + text_height * 2 / 5)
        }
        _ => (text_height, rect.bottom),
    }
}

/// Joins what is busy into a few areas, the largest first.
fn busy_areas(busy: &[Rect], whole: Rect) -> Vec<Rect> {
    let mut areas = busy.to_vec();
    for _ in 0..2 {
        areas = group(&areas, |rect| rect.inflate(BUSY_MARGIN, BUSY_MARGIN / 2), |_, _| true).bounds(&areas);
    }
    areas.retain(|area| area.width() >= LEAST_BUSY.0 && area.height() >= LEAST_BUSY.1);
    areas.sort_by_key(|area| -area.area());
    areas.iter().filter_map(|area| area.inflate(BUSY_MARGIN, BUSY_MARGIN).intersect(&whole)).collect()
}

pub struct Reader<'a> {
    pub networks: &'a Networks,
    pub caches: &'a mut Caches,
    pub budget: &'a Budget,
}

impl Reader<'_> {
    /// The image must start at (0, 0).
    pub fn read(&mut self, image: &Bitmap) -> Result<Reading> {
        let mut segments = self.networks.pool.run(|| segment(image));
        let mut areas = busy_areas(&segments.busy, image.rect());
        let mut is_whole = areas.len() <= MAX_BUSY_AREAS;
        areas.truncate(MAX_BUSY_AREAS);
        let mut detected = Vec::new();
        for area in &areas {
            detected.extend(self.detect(image, *area)?);
        }
        // In a photograph, much that is no text has an outline on a flat background. Only what the model sees counts there.
        let is_in = |area: &Rect, line: &Line| area.contains(line.rect.center());
        segments.lines.retain(|line| {
            line.blobs.iter().all(|blob| blob.is_clean)
                || !areas.iter().any(|area| is_in(area, line))
                || detected.iter().any(|text| is_in(text, line))
        });
        detected.retain(|text| {
            let plain =
                segments.lines.iter().filter(|line| is_in(text, line) && line.rect.height() * 5 >= text.height() * 2);
            plain.map(|line| line.rect.width() + 2 * line.rect.height()).sum::<i32>() < text.width()
                || text.height() > MAX_STEM
        });
        segments.lines.retain(|line| !detected.iter().any(|text| is_in(text, line)));

        let (mut jobs, plain_lines) = (Vec::new(), segments.lines.len());
        for (number, line) in segments.lines.iter().enumerate().take(MAX_STRIPS) {
            let job = |blobs| Job::of_ink(image, number, line, blobs, segments.text_height);
            jobs.extend(line.parts().into_iter().filter_map(job));
        }
        for (line, area) in (plain_lines..).zip(&detected).take(MAX_STRIPS) {
            let strip = Strip::as_it_is(image, *area);
            jobs.push(Job { line, area: *area, key: strip.key(), strip, own: None });
        }
        is_whole &= plain_lines.max(detected.len()) <= MAX_STRIPS;

        let found = self.recognize(&jobs)?;
        let mut lines = vec![Vec::new(); plain_lines + detected.len()];
        for job in &jobs {
            let placed = |word: &Word| Word { rect: word.rect.translate(job.area.left, job.area.top), ..word.clone() };
            is_whole &= found.get(&job.key).map(|words| lines[job.line].extend(words.iter().map(placed))).is_some();
        }
        let incomplete = (!is_whole).then(|| "the image holds too much to read it all at once".into());
        Ok(Reading { phrases: words::phrases(lines), incomplete })
    }

    fn detect(&mut self, image: &Bitmap, area: Rect) -> Result<Vec<Rect>> {
        self.budget.check()?;
        let picture = Strip::as_it_is(image, area);
        let key = picture.key();
        let lines = self.caches.detections.get(key).map_or_else(|| self.networks.detect(&picture), Ok)?;
        self.caches.detections.insert(key, lines.clone());
        Ok(lines.iter().map(|line| line.translate(area.left, area.top)).collect())
    }

    /// Returns the words by each job's key. A job is missing if the time ran out before its turn.
    fn recognize(&mut self, jobs: &[Job]) -> Result<HashMap<u64, Vec<Word>>> {
        let (mut found, mut new) = (HashMap::new(), BTreeMap::<usize, BTreeMap<u64, &Job>>::new());
        for job in jobs {
            match self.caches.words.get(job.key) {
                Some(words) => _ = found.insert(job.key, words),
                None => _ = new.entry(input_width(&job.strip)).or_default().insert(job.key, job),
            }
        }
        let mut batches: Vec<Vec<&Job>> = Vec::new();
        for (width, jobs) in new {
            batches.extend(Vec::from_iter(jobs.into_values()).chunks((BATCH_WIDTH / width).max(1)).map(Vec::from));
        }
        tracing::debug!(strips = jobs.len(), cached = found.len(), batches = batches.len(), "recognising");
        let (networks, budget, workers) =
            (self.networks, self.budget, self.networks.threads.min(MAX_BATCHES).min(batches.len()));
        let (batches, results) = (Mutex::new(batches), Mutex::new(Vec::new()));
        let next = || batches.lock().pop().filter(|_| !budget.expired() && budget.check().is_ok());
        std::thread::scope(|threads| {
            for _ in 0..workers {
                threads.spawn(|| {
                    while let Some(batch) = next() {
                        let lines = networks.recognize(&batch.iter().map(|job| &job.strip).collect::<Vec<_>>());
                        results.lock().push((batch, lines));
                    }
                });
            }
        });
        for (batch, lines) in results.into_inner() {
            for (job, glyphs) in batch.iter().zip(lines?) {
                let words = match job.own.clone() {
                    Some(own) => words::by_ink(&glyphs, &job.strip, own),
                    None => words::by_glyphs(&glyphs, &job.strip),
                };
                self.caches.words.insert(job.key, words.clone());
                found.insert(job.key, words);
            }
        }
        self.budget.check().map(|()| found)
    }
}
