//! Under a compositor that does not tell where windows are, the pointer is never aimed at one.

use super::fixture::*;
use ActionCheck::PositionKnown;

fn unplaced(widget: Widget) -> Fixture {
    let desk = Fixture::with([widget]);
    desk.world().window_mut(APP).position_unknown = true;
    desk
}

#[test]
fn a_click_on_a_control_or_window_is_refused_without_waiting() {
    let desk = unplaced(Widget::button("Save"));
    desk.world().at(Moment::AgentWaits, |world| world.window_mut(APP).position_unknown = false);
    for target in [named("Save"), window(APP)] {
        desk.refused(Act { timeout_ms: Some(PATIENCE), ..request(target, click()) }, Code::Unsupported, PositionKnown);
    }
}

#[test]
fn invoking_uses_the_space_key_in_place_of_the_click() {
    let desk = unplaced(Widget::check_box("Bold"));
    desk.act(named("Bold"), Action::Invoke(None));
    assert_eq!((desk.is_on("Bold"), desk.keys(), desk.presses()), (true, chords("space"), 0));
}

#[test]
fn a_control_that_takes_no_keys_is_invoked_by_the_toolkit_s_action() {
    let desk = unplaced(Widget::check_box("Bold"));
    desk.world().widget_mut("Bold").focusable = false;
    desk.act(named("Bold"), Action::Invoke(None));
    assert_eq!((desk.is_on("Bold"), desk.record()), (true, vec![Event::Accessibility("Bold".into())]));
}

#[test]
fn a_field_gets_the_keyboard_without_a_click() {
    let desk = unplaced(Widget::edit("Name", "Ad"));
    desk.act(named("Name"), typing("a"));
    assert_eq!((desk.value("Name"), desk.presses()), ("Ada".into(), 0));
}

#[test]
fn an_item_that_only_a_click_could_choose_is_refused() {
    let desk = unplaced(Widget::combo_box("Colour", &["Red", "Blue"]));
    desk.refused(request(named("Colour"), set_value("Blue")), Code::Unsupported, PositionKnown);
}

#[test]
fn a_click_on_a_pixel_warns_that_its_receiver_was_not_checked() {
    let desk = unplaced(Widget::button("Save"));
    let acted = desk.act(Target::Pixel { frame: desk.screenshot(None), point: desk.middle_of("Save") }, click());
    assert!(desk.activations("Save") == 1 && acted.warning.unwrap().contains("none was checked"));
}
