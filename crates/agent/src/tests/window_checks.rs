//! The checks of the session and of the target's window.

use super::fixture::*;
use ActionCheck::*;

fn with_button() -> Fixture {
    Fixture::with([Widget::button("Save")])
}

#[test]
fn a_locked_session_refuses_every_kind_of_checked_target() {
    let desk = with_button();
    let pixel = Target::Pixel { frame: desk.screenshot(None), point: desk.middle_of("Save") };
    desk.world().session.locked = true;
    for target in [named("Save"), window(APP), pixel] {
        desk.refused(request(target, click()), Code::SessionUnusable, SessionUnlocked);
    }
}

#[test]
fn an_elevation_prompt_makes_the_session_unusable() {
    let desk = with_button();
    desk.world().session.secure_desktop = true;
    desk.refused(click_on("Save"), Code::SessionUnusable, SessionUnlocked);
}

#[test]
fn raw_keys_reach_a_lock_screen() {
    let desk = with_button();
    desk.world().session.locked = true;
    desk.act(Target::Raw(None), typing("ab"));
    assert_eq!(desk.keys(), chords("a b"));
}

#[test]
fn a_raw_point_must_lie_on_the_screen() {
    let outside = Target::Raw(Some(Point { x: 400, y: 0 }));
    with_button().refused(request(outside, click()), Code::InvalidArgument, PointOnScreen);
}

#[test]
fn an_unknown_window_is_refused() {
    let desk = with_button();
    desk.refused(request(window(99), click()), Code::NoWindow, WindowFound);
    desk.refused(request(Target::Control(query(99, "Save")), click()), Code::NoWindow, WindowFound);
}

#[test]
fn a_pid_with_two_main_windows_is_ambiguous() {
    let desk = with_button();
    let second = desk.world().open(AppWindow::new("Second", 100, APP_RECT));
    let error = desk.refused(request(Target::Window(WindowRef::Pid(100)), click()), Code::AmbiguousTarget, WindowFound);
    assert_eq!(error.details.handles, Some(vec![second, APP]));
}

#[test]
fn a_frozen_app_gets_no_input() {
    let desk = with_button();
    let pixel = Target::Pixel { frame: desk.screenshot(None), point: desk.middle_of("Save") };
    let known = desk.known("Save");
    desk.world().window_mut(APP).frozen = true;
    for target in [named("Save"), known, window(APP), pixel] {
        desk.refused(request(target, click()), Code::TargetNotResponding, AppResponding);
    }
}

#[test]
fn a_frozen_app_does_not_stop_actions_on_another() {
    let desk = with_button();
    let other = desk.open_beside();
    desk.world().window_mut(other).frozen = true;
    desk.send(click_on("Save"));
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn a_window_behind_a_modal_dialog_is_refused_and_the_dialog_named() {
    let desk = with_button();
    let dialog = desk.world().open_dialog(APP, "Sure?");
    for target in [named("Save"), window(APP)] {
        let error = desk.refused(request(target, click()), Code::TargetDisabled, NotBlockedByDialog);
        assert_eq!(error.details.act_on, Some(dialog));
    }
}

#[test]
fn keys_for_a_blocked_window_do_not_answer_its_dialog() {
    let desk = with_button();
    desk.world().open_dialog(APP, "Delete everything?");
    desk.refused(request(window(APP), pressing("enter")), Code::TargetDisabled, NotBlockedByDialog);
}

#[test]
fn a_control_of_a_dialog_is_found_through_its_owner() {
    let desk = with_button();
    let dialog = desk.world().open_dialog(APP, "Sure?");
    desk.world().add(dialog, Widget::button("Yes"));
    let acted = desk.send(click_on("Yes"));
    assert_eq!((desk.activations("Yes"), acted.window.unwrap().handle), (1, dialog));
}

#[test]
fn a_dialog_s_button_is_never_taken_for_its_namesake_in_the_named_window() {
    let desk = with_button();
    let dialog = desk.world().open_dialog(APP, "Sure?");
    desk.world().add(dialog, Widget::button("Save").with_id("in the dialog"));
    desk.refused(click_on("Save"), Code::TargetDisabled, NotBlockedByDialog);
}

#[test]
fn a_covered_window_is_raised_before_the_click() {
    let desk = with_button();
    desk.open_on_top();
    desk.send(click_on("Save"));
    assert_eq!((desk.foreground(), desk.activations("Save")), (Some(APP), 1));
}

#[test]
fn a_minimized_window_is_restored_before_the_click() {
    let desk = with_button();
    desk.world().minimize(APP);
    desk.send(click_on("Save"));
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn a_window_that_ignores_the_request_to_activate_is_forced_forward() {
    let desk = with_button();
    desk.open_on_top();
    desk.world().window_mut(APP).activation = Activation::OnlyByForce;
    desk.send(click_on("Save"));
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn a_window_that_cannot_be_activated_gets_no_keys() {
    let desk = with_button();
    let other = desk.open_beside();
    desk.world().window_mut(APP).activation = Activation::Never;
    let error = desk.refused(request(window(APP), typing("a")), Code::ActivateFailed, WindowInForeground);
    assert_eq!(error.details.foreground.flatten().unwrap().handle, other);
}

#[test]
fn an_app_that_freezes_as_it_is_activated_gets_no_input() {
    let desk = with_button();
    desk.open_beside();
    desk.world().at(Moment::Activated(APP), |world| world.window_mut(APP).frozen = true);
    desk.refused(request(window(APP), click()), Code::TargetNotResponding, AppResponding);
}

#[test]
fn without_activation_a_background_window_gets_no_keys() {
    let desk = with_button();
    let other = desk.open_beside();
    let keys = Act { activate: false, ..request(window(APP), typing("a")) };
    desk.refused(keys, Code::ActivateFailed, WindowInForeground);
    assert_eq!(desk.foreground(), Some(other));
}

#[test]
fn without_activation_a_click_does_not_land_on_the_covering_window() {
    let desk = with_button();
    let cover = desk.open_on_top();
    let error = desk.refused(Act { activate: false, ..click_on("Save") }, Code::Covered, NotCovered);
    assert_eq!((error.details.act_on, desk.foreground()), (Some(cover), Some(cover)));
}

#[test]
fn without_activation_an_accessibility_action_works_under_a_cover() {
    let desk = Fixture::with([Widget::check_box("Bold").native()]);
    let cover = desk.open_on_top();
    desk.send(Act { activate: false, ..request(named("Bold"), Action::Invoke(None)) });
    assert_eq!((desk.is_on("Bold"), desk.foreground()), (true, Some(cover)));
}

#[test]
fn a_window_outside_the_screen_is_not_clicked() {
    let desk = with_button();
    desk.world().window_mut(APP).rect = Rect::at(500, 0, 240, 240);
    desk.refused(request(window(APP), click()), Code::Covered, PointOnScreen);
}

#[test]
fn a_window_of_higher_integrity_is_refused_even_for_raw_input() {
    let desk = with_button();
    desk.world().window_mut(APP).integrity = Integrity::High;
    for target in [named("Save"), window(APP), Target::Raw(Some(desk.middle_of("Save")))] {
        desk.refused(request(target, click()), Code::IntegrityMismatch, IntegrityLevel);
    }
    desk.refused(request(Target::Raw(None), typing("a")), Code::IntegrityMismatch, IntegrityLevel);
}

#[test]
fn a_window_of_higher_integrity_is_not_scrolled_to_reach_a_row() {
    let desk = Fixture::with([Widget::list("Files", 30)]);
    desk.world().window_mut(APP).integrity = Integrity::High;
    desk.refused(click_on("Row 20"), Code::IntegrityMismatch, IntegrityLevel);
}

#[test]
fn another_app_s_open_menu_stops_real_input() {
    let desk = with_button();
    let other = desk.open_beside();
    desk.world().add(other, Widget::menu("File", &["Quit"]));
    desk.world().set_expanded("File", true);
    desk.refused(click_on("Save"), Code::Covered, NoOtherMenuOpen);
    desk.refused(request(window(APP), typing("a")), Code::Covered, NoOtherMenuOpen);
}

#[test]
fn a_window_s_own_open_menu_stops_clicks_outside_it_but_not_on_its_items() {
    let desk = Fixture::with([Widget::button("Save"), Widget::menu("File", &["Quit"])]);
    desk.world().set_expanded("File", true);
    desk.refused(click_on("Save"), Code::Covered, NotCovered);
    desk.send(click_on("Quit"));
    assert_eq!((desk.activations("Quit"), desk.is_on("File")), (1, false));
}

#[test]
fn a_control_under_its_own_app_s_dialog_is_covered() {
    let desk = Fixture::with([Widget::button("Save").at(Rect::at(130, 150, 100, 16))]);
    let palette = desk.world().open_dialog(APP, "Palette");
    desk.world().window_mut(palette).modal = false;
    let error = desk.refused(click_on("Save"), Code::Covered, NotCovered);
    assert_eq!(error.details.act_on, Some(palette));
}
