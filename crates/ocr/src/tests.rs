//! The steps that need no model. `tests/test_sight.py` runs the models on real windows.

use crate::job::{Attempt, Job};
use crate::segment::segment;
use deskglove_model::Rect;
use deskglove_model::image::Bitmap;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const WHITE: [u8; 4] = [255; 4];
const BLACK: [u8; 4] = [0; 4];

fn blank(width: i32, height: i32) -> Bitmap {
    Bitmap::new(Rect::at(0, 0, width, height), vec![255; (width * height * 4) as usize]).unwrap()
}

/// Draws letters that look like an H of 7 by 11 pixels, and returns where they end.
fn write(image: &mut Bitmap, left: i32, top: i32, letters: i32) -> i32 {
    for x in (0..letters).map(|number| left + 9 * number) {
        for stroke in [Rect::at(x, top, 1, 11), Rect::at(x + 6, top, 1, 11), Rect::at(x, top + 5, 7, 1)] {
            *image = image.filled(stroke, BLACK);
        }
    }
    left + 9 * letters - 2
}

/// The columns of each line's ink, from left to right.
fn lines(image: &Bitmap) -> Vec<(i32, i32)> {
    let mut lines: Vec<_> = segment(image).lines.iter().map(|line| (line.rect.left + 1, line.rect.right - 1)).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn a_space_joins_words_and_a_wide_gap_parts_them() {
    let mut image = blank(300, 40);
    let ends = [write(&mut image, 10, 10, 4), write(&mut image, 50, 10, 3), write(&mut image, 120, 10, 3)];
    assert_eq!(lines(&image), [(10, ends[1]), (120, ends[2])]);
}

#[test]
fn a_border_parts_a_label_from_its_field_and_is_no_text() {
    let field = Rect::at(48, 5, 150, 23);
    let mut image = blank(300, 40).filled(field, BLACK).filled(field.inflate(-1, -1), WHITE);
    let ends = [write(&mut image, 10, 10, 4), write(&mut image, 51, 10, 3)];
    assert_eq!(lines(&image), [(10, ends[0]), (51, ends[1])]);
}

#[test]
fn a_caret_is_no_part_of_a_line() {
    let mut image = blank(300, 80);
    let end = write(&mut image, 10, 10, 4);
    write(&mut image, 10, 50, 12);
    for distance in [1, 4] {
        let image = image.filled(Rect::at(end + distance, 7, 1, 18), BLACK);
        let segments = segment(&image);
        let [(blobs, rect)] = segments.lines[0].parts()[..] else { panic!("the line has one part") };
        let job = Job::of_ink(&image, blobs, rect, segments.text_height, Attempt::First);
        let last = job.strip.inked_rows().iter().rposition(Option::is_some).unwrap();
        assert_eq!((segments.lines.len(), job.area.left + last as i32 + 1), (2, end));
    }
}

#[test]
fn a_flat_screen_has_nothing_to_read() {
    let segments = segment(&blank(1280, 800));
    assert!(segments.lines.is_empty() && segments.busy.is_empty());
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_image_gives_strips_of_a_bounded_shape(
        (width, height) in (1..120, 1..90),
        shapes in prop::collection::vec(((-5..120, -5..90, 1..70, 1..70), 1..6, any::<[u8; 4]>()), 0..60),
    ) {
        let draw = |image: Bitmap, &((x, y, across, down), thinning, colour): &((i32, i32, i32, i32), i32, _)| {
            image.filled(Rect::at(x, y, 1 + across / thinning / thinning, 1 + down / thinning), colour)
        };
        let image = shapes.iter().fold(blank(width, height), draw);
        let segments = segment(&image);
        for (blobs, rect) in segments.lines.iter().flat_map(|line| line.parts()) {
            for attempt in [Attempt::First, Attempt::Second] {
                let job = Job::of_ink(&image, blobs, rect, segments.text_height, attempt);
                prop_assert!(job.area.intersect(&rect) == Some(rect) && job.area.height() <= 3 * height + 30);
                prop_assert_eq!(job.strip.pixels.len() as i64, job.area.area());
            }
        }
    }
}
