//! An action is verified only by what the control shows afterwards, and a failed one is never sent again.

use super::fixture::*;
use crate::memory_desktop::TextField;
use ControlAction::*;

fn with_focus(widget: Widget) -> Fixture {
    let (id, desk) = (widget.id.clone(), Fixture::with([widget, Widget::edit("Next", "")]));
    desk.world().focus(&id);
    desk
}

#[test]
fn a_toggle_is_verified_by_the_changed_state_either_way() {
    let desk = Fixture::with([Widget::check_box("Bold")]);
    for expected in [true, false] {
        let acted = desk.act(named("Bold"), invoke(Toggle));
        assert_eq!((desk.is_on("Bold"), acted.verified), (expected, Some(true)));
    }
}

#[test]
fn an_ignored_action_is_not_verified_and_no_other_method_is_tried() {
    let desk = Fixture::with([Widget::check_box("Bold").native().inert()]);
    let acted = desk.act(named("Bold"), invoke(Toggle));
    assert_eq!((acted.verified, desk.record()), (Some(false), vec![Event::Accessibility("Bold".into())]));
}

#[test]
fn an_action_that_the_app_undoes_is_not_verified() {
    let desk = Fixture::with([Widget::list("Files", 3)]);
    desk.world().at(Moment::Handled("Row 1".into()), |world| {
        world.widget_mut("Row 1").kind = Kind::ListItem { selected: false };
    });
    let acted = desk.act(named("Row 1"), invoke(Select));
    assert_eq!((acted.verified, desk.presses()), (Some(false), 1));
}

#[test]
fn a_press_of_a_button_has_nothing_to_verify() {
    let desk = Fixture::with([Widget::button("Save")]);
    assert_eq!(desk.act(named("Save"), invoke(Invoke)).verified, None);
    assert_eq!((desk.send(click_on("Save")).verified, desk.activations("Save")), (None, 2));
}

#[test]
fn scrolling_past_the_end_is_not_verified() {
    let desk = Fixture::with([Widget::list("Files", 30)]);
    assert_eq!(desk.act(named("Files"), invoke(ScrollUp)).verified, Some(false));
    assert_eq!(desk.record().last(), Some(&Event::Wheel(0, -1)));
}

#[test]
fn a_value_that_the_field_cut_short_is_not_verified_and_is_reported_as_it_is() {
    let desk = Fixture::with([Widget::edit("Code", "").native().with_field(|field| field.max_chars = Some(3))]);
    let acted = desk.act(named("Code"), set_value("12345"));
    assert_eq!((acted.verified, acted.control.unwrap().value), (Some(false), Some(desk.value("Code"))));
}

#[test]
fn an_ignored_number_or_choice_is_not_verified() {
    let widgets = [Widget::slider("Volume", 0.0, 9.0), Widget::combo_box("Size", &["1", "5"])];
    let desk = Fixture::with(widgets.map(|widget| widget.native().inert()));
    for name in ["Volume", "Size"] {
        assert_eq!(desk.act(named(name), set_value("5")).verified, Some(false));
        assert_ne!(desk.value(name), "5");
    }
}

#[test]
fn text_of_which_the_app_dropped_a_key_is_not_verified_and_not_typed_again() {
    let desk = with_focus(Widget::edit("Name", ""));
    desk.world().window_mut(APP).dropped_characters = "b";
    let acted = desk.act(named("Name"), typing("abc"));
    assert_eq!((acted.verified, desk.value("Name"), desk.keys()), (Some(false), "ac".into(), chords("a b c")));
}

#[test]
fn text_that_the_field_held_already_does_not_stand_in_for_what_was_typed() {
    for hides_caret in [false, true] {
        let limited = |field: &mut TextField| (field.max_chars, field.hides_caret) = (Some(3), hides_caret);
        let desk = with_focus(Widget::edit("Code", "ab").with_field(limited));
        let acted = desk.act(named("Code"), typing("ab"));
        assert_eq!(
            (desk.value("Code"), acted.verified, acted.expected),
            ("aba".into(), Some(false), Some("abab".into()))
        );
    }
}

#[test]
fn text_that_the_field_has_completed_is_not_verified() {
    let desk = with_focus(Widget::edit("City", "").with_field(|field| field.completion = Some("Oslo Harbour")));
    let acted = desk.act(named("City"), typing("Oslo"));
    assert_eq!(
        (desk.value("City"), acted.verified, acted.expected),
        ("Oslo Harbour".into(), Some(false), Some("Oslo".into()))
    );
}

#[test]
fn the_expected_value_of_a_secret_is_not_told() {
    let desk = with_focus(Widget::edit("Token", "").with_field(|field| field.max_chars = Some(3)));
    let acted = desk.act(named("Token"), Action::Type { text: "s3cret".into(), clear: false, secret: true });
    assert_eq!((acted.verified, acted.expected), (Some(false), None));
}

#[test]
fn a_final_enter_is_a_command_and_no_part_of_the_value() {
    let desk = with_focus(Widget::edit("Search", ""));
    let acted = desk.act(named("Search"), typing("cats\n"));
    assert_eq!((acted.verified, desk.activations("Search")), (Some(true), 1));
}

#[test]
fn text_that_tab_spread_over_two_fields_is_unknown_and_not_failed() {
    let desk = with_focus(Widget::edit("Name", ""));
    let acted = desk.act(named("Name"), typing("a\tb"));
    assert_eq!((acted.verified, desk.value("Name"), desk.value("Next")), (None, "a".into(), "b".into()));
}

#[test]
fn a_control_that_vanished_is_unknown_and_its_old_state_is_not_reported() {
    let desk = Fixture::with([Widget::check_box("Agree")]);
    desk.world().at(Moment::Handled("Agree".into()), |world| world.remove("Agree"));
    let acted = desk.act(named("Agree"), invoke(Toggle));
    assert_eq!((acted.verified, acted.control.unwrap().state.toggle, desk.presses()), (None, None, 1));
    assert!(acted.warning.unwrap().contains("could not be read back"));
}

#[test]
fn a_button_that_closes_its_window_needs_no_warning() {
    let desk = Fixture::with([Widget::button("Quit")]);
    desk.world().at(Moment::Handled("Quit".into()), |world| world.close(APP));
    assert_eq!((desk.send(click_on("Quit")).warning, desk.foreground()), (None, None));
}

#[test]
fn an_app_that_freezes_after_the_click_gives_a_warning_and_no_error() {
    let desk = Fixture::with([Widget::button("Compute")]);
    desk.world().at(Moment::Handled("Compute".into()), |world| world.window_mut(APP).frozen = true);
    assert!(desk.send(click_on("Compute")).warning.unwrap().contains("not responding"));
    assert_eq!(desk.activations("Compute"), 1);
}

#[test]
fn a_long_value_is_compared_whole_but_reported_in_part() {
    let (desk, value) = (Fixture::with([Widget::edit("Notes", "").native()]), "x".repeat(2000));
    let acted = desk.act(named("Notes"), set_value(&value));
    assert_eq!((acted.verified, desk.value("Notes")), (Some(true), value));
    assert!(acted.control.unwrap().value_truncated);
}
