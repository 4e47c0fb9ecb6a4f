//! What an action's result says that it changed, and what an action's `expect` adds to that.

use super::fixture::*;
use deskglove_model::protocol::observe::TreeSpec;
use deskglove_model::protocol::wait::{Condition, ControlTest, Subject, Wait};

/// A desktop whose button "Go" makes `change`.
fn on_go(change: impl FnOnce(&mut World) + Send + 'static) -> Fixture {
    let desk = Fixture::with([Widget::button("Go"), Widget::label("Status")]);
    desk.world().at(Moment::Handled("Go".into()), change);
    desk
}

fn go() -> Act {
    Act { settle_ms: None, ..click_on("Go") }
}

fn expecting(condition: Condition, timeout_ms: u64) -> Act {
    Act { expect: Some(Wait { condition, timeout_ms }), ..click_on("Go") }
}

fn appears(name: &str) -> Condition {
    Condition::Control { subject: Subject::InTarget(selector(name)), test: ControlTest::Exists, ocr: None }
}

#[test]
fn a_click_that_changes_nothing_says_so() {
    let desk = on_go(|_| {});
    assert_eq!((desk.send(go()).effect.changed, desk.activations("Go")), (false, 1));
}

#[test]
fn new_pixels_in_the_app_are_a_change() {
    assert!(on_go(|world| world.widget_mut("Status").name = "Done".into()).send(go()).effect.changed);
}

#[test]
fn new_pixels_in_another_app_are_not() {
    let desk = on_go(|world| world.widget_mut("Clock").name = "12:01".into());
    let other = desk.open_beside();
    desk.world().add(other, Widget::label("Clock"));
    assert!(!desk.send(go()).effect.changed);
    assert_eq!(desk.world().widget("Clock").name, "12:01");
}

#[test]
fn a_new_state_is_a_change_even_where_no_pixel_shows_it() {
    let desk = Fixture::with([Widget::check_box("Bold").native()]);
    desk.open_on_top();
    let acted = desk.send(Act { activate: false, ..request(named("Bold"), Action::Invoke(None)) });
    assert!(acted.effect.changed && desk.is_on("Bold"));
}

#[test]
fn windows_that_open_and_close_are_named() {
    let desk = on_go(|world| _ = world.open_dialog(APP, "Sure?"));
    let effect = desk.send(go()).effect;
    let dialog = desk.foreground().unwrap();
    assert_eq!((&*effect.opened[0].title, effect.foreground.unwrap().handle), ("Sure?", dialog));
    desk.world().add(dialog, Widget::button("Yes"));
    desk.world().at(Moment::Handled("Yes".into()), move |world| world.close(dialog));
    let effect = desk.send(click_on("Yes")).effect;
    assert_eq!((effect.opened, effect.closed[0].handle, effect.foreground.unwrap().handle), (vec![], dialog, APP));
}

#[test]
fn the_observation_afterwards_shows_the_dialog_that_the_action_opened() {
    let desk = on_go(|world| {
        let dialog = world.open_dialog(APP, "Sure?");
        world.add(dialog, Widget::button("Yes"));
    });
    let tree = Some(TreeSpec { fresh: true, max_nodes: 10, ..TreeSpec::default() });
    let after = desk.send(Act { tree, ..go() }).after.unwrap();
    assert_eq!(
        (after.window.map(|window| window.handle), &*after.tree.unwrap().controls[0].name),
        (desk.foreground(), "Yes")
    );
}

#[test]
fn an_expectation_that_comes_true_later_verifies_the_action() {
    let desk = on_go(|world| world.at(Moment::AgentWaits, |world| world.add(APP, Widget::label("Done"))));
    let acted = desk.send(expecting(appears("Done"), PATIENCE));
    assert_eq!((acted.verified, acted.effect.changed, desk.presses()), (Some(true), true, 1));
}

#[test]
fn a_failed_expectation_says_that_the_action_ran_and_does_not_repeat_it() {
    let desk = on_go(|_| {});
    let error = desk.attempt(expecting(appears("Done"), 30)).unwrap_err();
    assert_eq!((error.code, error.details.dispatched), (Code::AssertionFailed, Some(Dispatched::Yes)));
    assert_eq!((desk.activations("Go"), error.details.checks), (1, None));
}

#[test]
fn a_met_expectation_does_not_hide_a_failed_read_back() {
    let desk = Fixture::with([Widget::check_box("Go").inert()]);
    let acted = desk.send(Act { action: invoke(ControlAction::Toggle), ..expecting(appears("Go"), 0) });
    assert_eq!((acted.verified, desk.is_on("Go")), (Some(false), false));
}

#[test]
fn only_a_window_that_was_not_there_before_counts_as_opened() {
    let desk = on_go(|_| {});
    desk.open_beside();
    assert_eq!(desk.attempt(expecting(Condition::WindowOpened, 0)).unwrap_err().code, Code::AssertionFailed);
    desk.world().at(Moment::Handled("Go".into()), |world| _ = world.open_dialog(APP, "Sure?"));
    assert!(desk.send(expecting(Condition::WindowOpened, 0)).expect.unwrap().satisfied);
}

#[test]
fn an_expected_change_of_the_screen_is_measured_from_before_the_action() {
    let desk = on_go(|world| world.widget_mut("Status").name = "Done".into());
    assert!(desk.send(expecting(Condition::ScreenChanged { window: None, since: None }, 0)).expect.unwrap().satisfied);
}
