//! Clicks and the wheel.

use super::fixture::*;
use deskglove_model::keys::Modifier;
use deskglove_model::protocol::viewer::{Gesture, Steer};
use std::time::Duration;

fn with_double_click_time(time: Duration) -> Fixture {
    let desk = Fixture::with([Widget::button("Add")]);
    desk.world().double_click_time = time;
    desk
}

#[test]
fn modifiers_are_held_for_the_click_and_then_released() {
    let desk = Fixture::with([Widget::button("Add")]);
    desk.act(
        named("Add"),
        Action::Click { button: Button::Right, count: 1, modifiers: vec![Modifier::Ctrl], hold_ms: 0 },
    );
    assert_eq!(desk.record()[1..], [Event::Press(Button::Right, vec![Modifier::Ctrl]), Event::Release(Button::Right)]);
    assert_eq!(desk.world().held_modifiers, []);
}

#[test]
fn a_click_on_a_window_lands_in_its_middle() {
    let desk = Fixture::with([]);
    desk.act(window(APP), click());
    assert_eq!(desk.world().pointer, APP_RECT.center());
}

#[test]
fn a_double_click_arrives_as_one() {
    let desk = with_double_click_time(Duration::from_millis(PATIENCE));
    desk.act(named("Add"), Action::Click { button: Button::Left, count: 2, modifiers: vec![], hold_ms: 0 });
    assert_eq!(desk.world().widget("Add").double_clicks, 1);
}

#[test]
fn a_second_click_on_a_control_lands_aside_so_that_it_is_no_double_click() {
    let desk = with_double_click_time(Duration::from_millis(PATIENCE));
    desk.send(click_on("Add"));
    desk.send(click_on("Add"));
    assert_eq!(desk.activations("Add"), 2);
    assert_ne!(desk.middle_of("Add"), { desk.world().pointer });
    assert_eq!(desk.world().widget("Add").double_clicks, 0);
}

#[test]
fn a_second_click_on_a_point_waits_instead() {
    let desk = with_double_click_time(Duration::from_millis(200));
    let point = desk.middle_of("Add");
    desk.act(Target::Raw(Some(point)), click());
    desk.act(Target::Raw(Some(point)), click());
    let world = desk.world();
    assert_eq!((world.widget("Add").activations, world.widget("Add").double_clicks, world.pointer), (2, 0, point));
}

#[test]
fn the_wheel_turns_one_notch_at_a_time_on_both_axes() {
    let desk = Fixture::with([]);
    desk.act(window(APP), Action::Scroll { delta_x: -1, delta_y: 3 });
    assert_eq!(desk.record()[1..], [Event::Wheel(-1, 1), Event::Wheel(0, 1), Event::Wheel(0, 1)]);
}

#[test]
fn a_button_that_a_person_left_down_is_released_before_an_action() {
    let desk = Fixture::with([Widget::button("Add")]);
    let press = Steer(vec![Gesture::Button { button: Button::Middle, down: true, modifiers: vec![] }]);
    desk.with_context(|context| desk.agent.steer(&press, context)).unwrap();
    desk.send(click_on("Add"));
    assert_eq!(desk.record()[1], Event::Release(Button::Middle));
}
