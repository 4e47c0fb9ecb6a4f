//! Waiting for a condition. What is unknown never satisfies one, and a wait sends no input.

use super::fixture::*;
use crate::wait::AfterAction;
use deskglove_model::control::{State, Toggle};
use deskglove_model::protocol::wait::{
    Condition, ControlLook, ControlTest, LastLook, Subject, Wait, Waited, WindowTest,
};

#[track_caller]
fn wait(desk: &Fixture, condition: Condition, timeout_ms: u64) -> Waited {
    let waited = desk.agent.wait(&Wait { condition, timeout_ms }, &AfterAction::default(), &desk.budget).unwrap();
    assert_eq!(desk.record(), []);
    waited
}

#[track_caller]
fn holds(desk: &Fixture, condition: Condition) -> bool {
    wait(desk, condition, 0).satisfied
}

fn control(name: &str, test: ControlTest) -> Condition {
    Condition::Control { subject: Subject::Control(query(APP, name)), test, ocr: None }
}

fn has_value(name: &str, value: &str) -> Condition {
    control(name, ControlTest::Matches { enabled: None, value: Some(value.into()), state: State::default() })
}

fn titled(part: &str, test: WindowTest) -> Condition {
    Condition::Titled { window: None, part: part.into(), test }
}

#[test]
fn a_wait_ends_once_its_control_appears() {
    let desk = Fixture::with([]);
    assert!(!holds(&desk, control("Done", ControlTest::Exists)));
    desk.world().at(Moment::AgentWaits, |world| world.add(APP, Widget::label("Done")));
    assert!(wait(&desk, control("Done", ControlTest::Exists), PATIENCE).satisfied);
}

#[test]
fn a_hidden_control_is_gone_but_one_that_is_scrolled_away_exists() {
    let desk = Fixture::with([Widget::label("Spinner").hidden(), Widget::list("Files", 30)]);
    assert!(
        holds(&desk, control("Spinner", ControlTest::Gone)) && !holds(&desk, control("Spinner", ControlTest::Exists))
    );
    assert!(
        holds(&desk, control("Row 20", ControlTest::Exists)) && !holds(&desk, control("Row 20", ControlTest::Gone))
    );
}

#[test]
fn an_incomplete_or_unreadable_tree_does_not_prove_a_control_gone() {
    let faults: [fn(&mut AppWindow); 3] =
        [|app| app.incomplete_tree = true, |app| app.no_tree = true, |app| app.minimized = true];
    for fault in faults {
        let desk = Fixture::with([]);
        fault(desk.world().window_mut(APP));
        let waited = wait(&desk, control("Spinner", ControlTest::Gone), 0);
        assert!(!waited.satisfied && matches!(waited.last, LastLook::Control(ControlLook::Incomplete { .. })));
    }
}

#[test]
fn the_controls_of_a_closed_window_are_gone() {
    let desk = Fixture::with([Widget::label("Spinner")]);
    desk.world().close(APP);
    assert!(holds(&desk, control("Spinner", ControlTest::Gone)));
}

#[test]
fn several_matches_satisfy_no_condition() {
    let desk = Fixture::with([Widget::button("Add"), Widget::button("Add").with_id("second")]);
    let waited = wait(&desk, control("Add", ControlTest::Exists), 0);
    assert_eq!((waited.satisfied, waited.last), (false, LastLook::Control(ControlLook::Multiple { matches: 2 })));
}

#[test]
fn a_value_is_that_of_the_field_and_not_of_its_label_and_must_match_whole() {
    let desk = Fixture::with([Widget::label("Name"), Widget::edit("Name", "Ada").with_id("field")]);
    assert!(holds(&desk, has_value("Name", "Ada")));
    assert!(!holds(&desk, has_value("Name", "Ad")) && !holds(&desk, has_value("Name", "Name")));
}

#[test]
fn a_wait_cannot_be_used_to_guess_a_password() {
    let desk = Fixture::with([Widget::password("Pin").with_field(|field| field.set_text("1234"))]);
    assert!(!holds(&desk, has_value("Pin", "1234")));
}

#[test]
fn a_state_that_the_control_does_not_have_is_not_off() {
    let desk = Fixture::with([Widget::check_box("Bold"), Widget::button("Save")]);
    let state = State { toggle: Some(Toggle::Off), ..State::default() };
    let is_off = |name| control(name, ControlTest::Matches { enabled: None, value: None, state: state.clone() });
    assert!(holds(&desk, is_off("Bold")) && !holds(&desk, is_off("Save")));
}

#[test]
fn a_busy_app_is_waited_for() {
    let desk = Fixture::with([Widget::label("Done")]);
    desk.world().window_mut(APP).frozen = true;
    desk.world().at(Moment::AgentWaits, |world| world.window_mut(APP).frozen = false);
    assert!(wait(&desk, control("Done", ControlTest::Exists), PATIENCE).satisfied);
}

#[test]
fn an_app_that_stays_frozen_is_an_error_and_not_an_absence() {
    let desk = Fixture::with([]);
    desk.world().window_mut(APP).frozen = true;
    let gone = Wait { condition: control("Spinner", ControlTest::Gone), timeout_ms: 0 };
    let error = desk.agent.wait(&gone, &AfterAction::default(), &desk.budget).unwrap_err();
    assert_eq!(error.code, Code::TargetNotResponding);
}

#[test]
fn a_title_matches_in_part_and_in_any_case() {
    let desk = Fixture::with([]);
    desk.open_beside();
    assert!(holds(&desk, titled("OTH", WindowTest::Foreground)) && holds(&desk, titled("app", WindowTest::Exists)));
    assert!(!holds(&desk, titled("app", WindowTest::Foreground)) && !holds(&desk, titled("app", WindowTest::Gone)));
}

#[test]
fn a_title_that_matches_nothing_is_answered_with_those_that_exist() {
    let waited = wait(&Fixture::with([]), titled("Editor", WindowTest::Exists), 0);
    assert_eq!(
        waited.last,
        LastLook::Windows { windows: vec![], foreground: Some(APP), titles: Some(vec!["App".into()]) }
    );
}

#[test]
fn a_wait_ends_once_its_window_closes() {
    let desk = Fixture::with([]);
    let gone = || Condition::Window { window: Some(WindowRef::Handle(APP)), test: WindowTest::Gone };
    assert!(!holds(&desk, gone()));
    desk.world().at(Moment::AgentWaits, |world| world.close(APP));
    assert!(wait(&desk, gone(), PATIENCE).satisfied);
}

#[test]
fn a_change_of_the_screen_is_measured_from_a_screenshot() {
    let desk = Fixture::with([Widget::label("Status")]);
    let changed = Condition::ScreenChanged { window: None, since: Some(desk.screenshot(Some(APP))) };
    assert!(!holds(&desk, changed.clone()));
    desk.world().widget_mut("Status").name = "Done".into();
    assert!(holds(&desk, changed));
}

#[test]
fn the_screen_is_still_only_after_the_whole_duration() {
    let desk = Fixture::with([]);
    assert!(!holds(&desk, Condition::ScreenStill { window: None, duration_ms: PATIENCE }));
    let waited = wait(&desk, Condition::ScreenStill { window: None, duration_ms: 30 }, PATIENCE);
    assert!(waited.satisfied && waited.elapsed_ms >= 30);
}
