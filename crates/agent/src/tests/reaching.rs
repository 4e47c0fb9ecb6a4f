//! Bringing a control into view, and finding a point at which a click reaches it.

use super::fixture::*;
use ActionCheck::*;

fn wheel_turns(desk: &Fixture) -> usize {
    desk.record().iter().filter(|event| matches!(event, Event::Wheel(..))).count()
}

#[test]
fn a_row_in_view_is_clicked_without_scrolling() {
    let desk = Fixture::with([Widget::list("Files", 30)]);
    desk.send(click_on("Row 2"));
    assert_eq!((desk.is_on("Row 2"), wheel_turns(&desk)), (true, 0));
}

#[test]
fn a_row_out_of_view_is_reached_with_the_wheel_in_either_direction() {
    let desk = Fixture::with([Widget::list("Files", 30)]);
    for row in ["Row 20", "Row 1"] {
        desk.send(click_on(row));
        assert!(desk.is_on(row));
    }
    assert_eq!(desk.presses(), 2);
}

#[test]
fn a_toolkit_that_scrolls_by_itself_needs_no_wheel() {
    let desk = Fixture::with([Widget::list("Files", 30).native()]);
    desk.send(click_on("Row 20"));
    assert_eq!((desk.is_on("Row 20"), wheel_turns(&desk)), (true, 0));
}

#[test]
fn the_wheel_is_not_turned_over_another_window() {
    let desk = Fixture::with([Widget::list("Files", 30)]);
    desk.open_on_top();
    desk.refused(Act { activate: false, ..click_on("Row 20") }, Code::Covered, ControlInView);
}

#[test]
fn a_row_that_cannot_be_scrolled_to_is_not_clicked() {
    let desk = Fixture::with([Widget::list("Files", 30).native()]);
    desk.world().widget_mut("Row 20").inert = true;
    let error = desk.attempt(click_on("Row 20")).unwrap_err();
    assert_eq!((error.code, error.details.checks.unwrap().failed, desk.presses()), (Code::Covered, ControlInView, 0));
}

#[test]
fn scrolling_into_view_clicks_nothing() {
    let desk = Fixture::with([Widget::list("Files", 30)]);
    let acted = desk.act(named("Row 20"), invoke(ControlAction::ScrollIntoView));
    let world = desk.world();
    assert!(world.place(world.widget("Row 20")).unwrap().visible().is_some());
    drop(world);
    assert_eq!((acted.verified, desk.presses()), (Some(true), 0));
}

#[test]
fn a_control_half_off_the_screen_is_clicked_on_its_visible_part() {
    let desk = Fixture::with([Widget::button("Save")]);
    desk.world().window_mut(APP).rect = Rect::at(-80, 10, 240, 240);
    desk.send(click_on("Save"));
    assert!(desk.world().pointer.x >= 0);
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn a_control_whose_middle_is_covered_is_clicked_in_a_corner() {
    let desk = Fixture::with([Widget::button("Save"), Widget::button("Badge").at(Rect::at(40, 0, 30, 30))]);
    desk.send(click_on("Save"));
    assert_eq!((desk.activations("Save"), desk.activations("Badge")), (1, 0));
}

#[test]
fn a_control_under_an_overlay_of_its_own_window_is_refused() {
    let desk = Fixture::with([Widget::button("Save"), Widget::button("Accept cookies").at(Rect::at(0, 0, 240, 60))]);
    let error = desk.refused(click_on("Save"), Code::Covered, HitTest);
    assert!(error.reason.contains("Accept cookies"));
}

#[test]
fn a_row_under_a_fixed_header_is_scrolled_clear_of_it() {
    let header = Widget::button("Header").at(Rect::at(4, 4, 100, 16));
    let desk = Fixture::with([Widget::list("Files", 30).native(), header]);
    desk.act(named("Files"), invoke(ControlAction::ScrollDown));
    desk.send(click_on("Row 1"));
    assert_eq!((desk.is_on("Row 1"), desk.activations("Header")), (true, 0));
}
