//! A pixel that was picked from a screenshot is clicked only while the screenshot is still true there.

use super::fixture::*;
use ActionCheck::*;

/// A desktop with a button, and a click on that button's pixel in a screenshot of its window.
fn observed() -> (Fixture, Act) {
    let desk = Fixture::with([Widget::button("Save"), Widget::label("Clock").at(Rect::at(130, 200, 100, 16))]);
    let pixel = Target::Pixel { frame: desk.screenshot(Some(APP)), point: desk.middle_of("Save") };
    (desk, request(pixel, click()))
}

#[test]
fn a_fresh_pixel_is_clicked() {
    let (desk, click) = observed();
    let acted = desk.send(click);
    assert_eq!((desk.activations("Save"), acted.window.unwrap().handle), (1, APP));
}

#[test]
fn input_leaves_a_screenshot_good_where_its_band_is_unchanged() {
    let (desk, click) = observed();
    desk.act(window(APP), pressing("shift"));
    desk.world().widget_mut("Clock").name = "12:01".into();
    desk.send(click);
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn after_input_a_change_anywhere_at_that_height_makes_it_stale() {
    let (desk, click) = observed();
    desk.act(window(APP), pressing("shift"));
    let beside = Rect::at(200, desk.middle_of("Save").y, 40, 16);
    desk.world().add(APP, Widget::label("Row 2").at(beside));
    desk.refused(click, Code::StaleObservation, ScreenshotFresh);
}

#[test]
fn after_input_a_new_window_over_another_part_makes_it_stale() {
    let (desk, click) = observed();
    desk.act(window(APP), pressing("shift"));
    desk.world().open(AppWindow::new("Question", 300, Rect::at(150, 150, 130, 100)));
    desk.refused(click, Code::StaleObservation, ScreenshotFresh);
}

#[test]
fn a_refused_action_leaves_a_screenshot_fresh() {
    let (desk, click) = observed();
    desk.refused(click_on("Missing"), Code::NoControl, ControlFound);
    desk.send(click);
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn a_change_near_the_point_makes_it_stale() {
    let (desk, click) = observed();
    desk.world().widget_mut("Save").name = "Delete".into();
    desk.refused(click, Code::StaleObservation, ScreenshotFresh);
}

#[test]
fn a_change_far_from_the_point_does_not() {
    let (desk, click) = observed();
    desk.world().widget_mut("Clock").name = "12:01".into();
    desk.send(click);
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn a_resized_window_makes_it_stale_though_the_pixels_there_are_the_same() {
    let (desk, click) = observed();
    desk.world().window_mut(APP).rect.right += 1;
    desk.refused(click, Code::StaleObservation, ScreenshotFresh);
}

#[test]
fn a_closed_window_makes_it_stale() {
    let (desk, click) = observed();
    desk.world().close(APP);
    desk.refused(click, Code::StaleObservation, ScreenshotFresh);
}

#[test]
fn a_window_that_has_come_over_the_point_covers_it() {
    let (desk, click) = observed();
    let cover = desk.open_on_top();
    assert_eq!(desk.refused(click, Code::Covered, NotCovered).details.act_on, Some(cover));
}

#[test]
fn a_screenshot_that_the_agent_never_took_is_stale() {
    let (desk, _) = observed();
    let pixel = Target::Pixel { frame: u64::MAX, point: desk.middle_of("Save") };
    desk.refused(request(pixel, click()), Code::StaleObservation, ScreenshotFresh);
}

#[test]
fn a_pixel_of_the_bare_desktop_is_clicked_without_a_window() {
    let (desk, point) = (Fixture::with([]), Point { x: 350, y: 280 });
    let acted = desk.act(Target::Pixel { frame: desk.screenshot(None), point }, click());
    assert_eq!((acted.window, desk.record()[0].clone(), desk.presses()), (None, Event::Move(point), 1));
}
