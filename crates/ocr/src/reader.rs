//! Reads one image: finds its lines, recognises those that are new, and joins the results.

use crate::cache::Cache;
use crate::components::group;
use crate::edges::MAX_STEM;
use crate::job::{Attempt, Job};
use crate::networks::{MAX_LINE_WIDTH, Networks, input_width};
use crate::segment::{Line, Segments, segment};
use crate::strip::Strip;
use crate::words;
use deskglove_model::image::Bitmap;
use deskglove_model::ocr::{Reading, Word};
use deskglove_model::{Budget, Rect, Result};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};

/// More lines than this are not read. A full screen of small print has a quarter as many.
const MAX_STRIPS: usize = 4000;
/// The lines of one batch are at most this wide together. A wider line is a batch by itself.
const BATCH_WIDTH: usize = 768;
/// The batches that run at once are at most this wide together, which bounds their memory.
const WIDTH_AT_ONCE: usize = 2 * MAX_LINE_WIDTH;
/// No more batches run at once. Further cores work within those.
const MAX_BATCHES: usize = 4;
/// A smaller busy area is an icon.
const LEAST_BUSY: (i32, i32) = (60, 8);
/// What was read with less confidence gets a second attempt.
const CONFIDENT: f32 = 0.75;
const MAX_BUSY_AREAS: usize = 128;
/// All lines together may cover this many times the image.
const STRIP_AREA_FACTOR: i64 = 2;
const BUSY_MARGIN: i32 = 12;

#[derive(Default)]
pub struct Caches {
    words: Cache<Vec<Word>>,
    detections: Cache<Vec<Rect>>,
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
        let (mut detected, budget) = (Vec::new(), self.budget);
        for area in areas.iter().filter(|_| !budget.expired()) {
            detected.extend(self.detect(image, *area)?);
        }
        // Lines may overlap, so their number alone does not bound the memory of their strips.
        let mut room = STRIP_AREA_FACTOR * image.rect().area();
        let mut fits = |rect: Rect| {
            room -= rect.area();
            room >= 0
        };
        let counts = (segments.lines.len(), detected.len());
        segments.lines.truncate(MAX_STRIPS);
        detected.truncate(MAX_STRIPS);
        segments.lines.retain(|line| fits(line.rect));
        detected.retain(|text| fits(*text));
        is_whole &= counts == (segments.lines.len(), detected.len()) && !self.budget.expired();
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

        let mut lines = self.read_plain(image, &segments)?;
        let others: Vec<_> = detected.iter().map(|area| Job::as_it_is(image, *area)).collect();
        lines.extend(self.recognize(&others)?);
        is_whole &= lines.iter().all(Option::is_some);
        let incomplete = (!is_whole).then(|| "the image holds too much to read it all at once".into());
        Ok(Reading { phrases: words::phrases(lines.into_iter().flatten().collect()), incomplete })
    }

    /// Returns the words of each line on a flat background, or `None` for one that the time did not suffice for.
    fn read_plain(&mut self, image: &Bitmap, segments: &Segments) -> Result<Vec<Option<Vec<Word>>>> {
        let lines = segments.lines.iter().enumerate();
        let parts: Vec<_> = lines.flat_map(|(at, line)| line.parts().into_iter().map(move |part| (at, part))).collect();
        let job = |number: usize, attempt| {
            let (blobs, rect) = parts[number].1;
            Job::of_ink(image, blobs, rect, segments.text_height, attempt)
        };
        let mut found = self.recognize(&Vec::from_iter((0..parts.len()).map(|at| job(at, Attempt::First))))?;

        let confidence = |words: &[Word]| words.iter().map(|word| word.confidence).reduce(f32::min).unwrap_or(0.0);
        let is_worth_it = |at: &usize| {
            let may_be_text =
                |words: &Vec<Word>| !words.is_empty() || parts[*at].1.1.height() * 2 <= segments.text_height * 3;
            found[*at].as_ref().is_some_and(|words| confidence(words) < CONFIDENT && may_be_text(words))
        };
        let unsure: Vec<_> = (0..parts.len()).filter(is_worth_it).collect();
        let again = self.recognize(&Vec::from_iter(unsure.iter().map(|at| job(*at, Attempt::Second))))?;
        for (at, second) in unsure.into_iter().zip(again) {
            if second.as_deref().map(confidence) > found[at].as_deref().map(confidence) {
                found[at] = second;
            }
        }
        let mut lines = vec![Some(Vec::new()); segments.lines.len()];
        for ((number, _), words) in parts.iter().zip(found) {
            lines[*number] = lines[*number].take().zip(words).map(|(before, words)| [before, words].concat());
        }
        Ok(lines)
    }

    fn detect(&mut self, image: &Bitmap, area: Rect) -> Result<Vec<Rect>> {
        self.budget.check()?;
        let picture = Strip::as_it_is(image, area);
        let key = picture.key();
        let lines = self.caches.detections.get(key).map_or_else(|| self.networks.detect(&picture), Ok)?;
        self.caches.detections.insert(key, lines.clone());
        Ok(lines.iter().map(|line| line.translate(area.left, area.top)).collect())
    }

    /// Returns the words of each job, or `None` if the time ran out before its turn.
    fn recognize(&mut self, jobs: &[Job]) -> Result<Vec<Option<Vec<Word>>>> {
        let (mut found, mut new) = (HashMap::new(), BTreeMap::<usize, BTreeMap<u64, &Job>>::new());
        for job in jobs {
            match self.caches.words.get(job.key) {
                Some(words) => _ = found.insert(job.key, words),
                None => _ = new.entry(input_width(&job.strip)).or_default().insert(job.key, job),
            }
        }
        let widest = new.keys().copied().fold(BATCH_WIDTH, usize::max);
        let mut batches: Vec<Vec<&Job>> = Vec::new();
        for (width, jobs) in new {
            batches.extend(Vec::from_iter(jobs.into_values()).chunks((BATCH_WIDTH / width).max(1)).map(Vec::from));
        }
        tracing::debug!(strips = jobs.len(), cached = found.len(), batches = batches.len(), "recognising");
        let (networks, budget) = (self.networks, self.budget);
        let workers = networks.threads.min(MAX_BATCHES).min(WIDTH_AT_ONCE / widest).min(batches.len());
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
                let words = job.words(&glyphs);
                self.caches.words.insert(job.key, words.clone());
                found.insert(job.key, words);
            }
        }
        self.budget.check()?;
        let placed = |job: &Job| {
            let in_image =
                |word: &Word| Word { rect: word.rect.translate(job.area.left, job.area.top), ..word.clone() };
            Some(found.get(&job.key)?.iter().map(in_image).collect())
        };
        Ok(jobs.iter().map(placed).collect())
    }
}
