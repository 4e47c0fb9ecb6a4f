//! The list of passed checks that a refusal carries.

use super::fixture::*;
use ActionCheck::*;

fn passed(error: Error) -> Vec<ActionCheck> {
    error.details.checks.unwrap().passed
}

#[test]
fn a_refusal_by_the_first_check_has_passed_none() {
    let desk = Fixture::with([]);
    desk.world().session.locked = true;
    assert_eq!(passed(desk.refused(click_on("Save"), Code::SessionUnusable, SessionUnlocked)), []);
}

#[test]
fn a_refusal_by_the_last_check_lists_the_whole_chain_in_order() {
    let desk = Fixture::with([Widget::button("Save")]);
    desk.open_on_top();
    let click = Act { activate: false, ..click_on("Save") };
    let chain = [
        SessionUnlocked,
        WindowFound,
        AppResponding,
        InputAvailable,
        ControlFound,
        NotBlockedByDialog,
        ControlEnabled,
        ActionSupported,
        NoOtherMenuOpen,
        ControlVisible,
        ControlInView,
        HitTest,
    ];
    assert_eq!(passed(desk.refused(click, Code::Covered, NotCovered)), chain);
}

#[test]
fn integrity_is_checked_after_activation_and_before_a_control_is_brought_into_view() {
    let desk = Fixture::with([Widget::button("Save")]);
    desk.open_beside();
    desk.world().window_mut(APP).integrity = Integrity::High;
    let passed = passed(desk.refused(click_on("Save"), Code::IntegrityMismatch, IntegrityLevel));
    assert!(passed.ends_with(&[NoOtherMenuOpen, WindowInForeground, ControlVisible]), "{passed:?}");
}

#[test]
fn a_check_that_was_not_made_is_not_listed() {
    let desk = Fixture::with([Widget::button("Save").native()]);
    desk.world().window_mut(APP).integrity = Integrity::High;
    let invoking = Act { activate: false, ..request(named("Save"), Action::Invoke(None)) };
    let passed = passed(desk.refused(invoking, Code::IntegrityMismatch, IntegrityLevel));
    assert!(
        [NoOtherMenuOpen, WindowInForeground, ControlInView, NotCovered].iter().all(|check| !passed.contains(check))
    );
}

#[test]
fn after_retries_only_the_last_attempt_is_listed() {
    let desk = Fixture::with([Widget::button("Save").disabled()]);
    desk.world().at(Moment::AgentWaits, |_| {});
    desk.world().at(Moment::AgentWaits, |world| world.window_mut(APP).frozen = true);
    let error =
        desk.refused(Act { timeout_ms: Some(PATIENCE), ..click_on("Save") }, Code::TargetNotResponding, AppResponding);
    assert_eq!(passed(error), [SessionUnlocked, WindowFound]);
}

#[test]
fn a_check_that_passed_and_then_failed_is_listed_only_as_failed() {
    let desk = Fixture::with([Widget::button("Save")]);
    desk.open_beside();
    desk.world().at(Moment::Activated(APP), |world| world.remove("Save"));
    let passed = passed(desk.refused(click_on("Save"), Code::StaleElement, ControlFound));
    assert!(passed.contains(&WindowInForeground) && !passed.contains(&ControlFound));
}

#[test]
fn the_checks_reach_a_caller_as_plain_names() {
    let desk = Fixture::with([]);
    let checks = desk.refused(click_on("Save"), Code::NoControl, ControlFound).details.checks;
    let expected = r#"{"passed":["session_unlocked","window_found"],"failed":"control_found"}"#;
    assert_eq!(serde_json::to_string(&checks).unwrap(), expected);
}
