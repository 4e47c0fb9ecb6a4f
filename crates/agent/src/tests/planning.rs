//! Which method an action gets, and which actions are refused because no method fits.

use super::fixture::*;
use ActionCheck::ActionSupported;
use ControlAction::*;

fn colours() -> Widget {
    Widget::combo_box("Colour", &["Red", "Green", "Blue"])
}

fn accessibility(id: &str) -> Event {
    Event::Accessibility(id.into())
}

#[test]
fn an_action_that_the_toolkit_performs_well_needs_no_real_input() {
    let desk = Fixture::with([Widget::button("Save").native()]);
    let acted = desk.act(named("Save"), Action::Invoke(None));
    assert_eq!((acted.method, acted.performed), (Method::Accessibility, Some(Invoke)));
    assert_eq!((desk.record(), desk.activations("Save")), (vec![accessibility("Save")], 1));
}

#[test]
fn any_other_action_is_a_real_click() {
    let desk = Fixture::with([Widget::button("Save")]);
    let acted = desk.act(named("Save"), Action::Invoke(None));
    assert_eq!((acted.method, desk.presses(), desk.activations("Save")), (Method::Mouse, 1, 1));
}

#[test]
fn a_click_is_always_real() {
    let desk = Fixture::with([Widget::button("Save").native()]);
    desk.send(click_on("Save"));
    let (point, left) = (desk.middle_of("Save"), Button::Left);
    assert_eq!(desk.record(), [Event::Move(point), Event::Press(left, vec![]), Event::Release(left)]);
}

#[test]
fn an_action_that_the_control_lacks_is_refused_with_those_that_it_has() {
    let desk = Fixture::with([Widget::button("Save")]);
    for action in [invoke(Toggle), set_value("x")] {
        let error = desk.refused(request(named("Save"), action), Code::UnsupportedPattern, ActionSupported);
        assert_eq!(error.details.supported, Some(vec![Invoke]));
    }
}

#[test]
fn a_control_with_several_actions_or_none_has_no_default() {
    let desk = Fixture::with([Widget::list("Files", 9), Widget::label("Note")]);
    for name in ["Files", "Note"] {
        desk.refused(request(named(name), Action::Invoke(None)), Code::InvalidArgument, ActionSupported);
    }
}

#[test]
fn a_window_has_no_value_to_set() {
    Fixture::with([]).refused(request(window(APP), set_value("x")), Code::InvalidArgument, ActionSupported);
}

#[test]
fn a_state_that_is_already_reached_needs_no_input() {
    let desk = Fixture::with([Widget::tree_item("Folder")]);
    let acted = desk.act(named("Folder"), invoke(Collapse));
    assert_eq!((desk.record(), acted.verified), (vec![], Some(true)));
}

#[test]
fn a_tree_row_is_expanded_and_collapsed_by_the_arrow_keys() {
    let desk = Fixture::with([Widget::tree_item("Folder")]);
    desk.act(named("Folder"), invoke(Expand));
    assert!(desk.is_on("Folder"));
    desk.act(named("Folder"), invoke(Collapse));
    assert_eq!((desk.is_on("Folder"), desk.keys()), (false, chords("right left")));
}

#[test]
fn an_open_combo_box_is_collapsed_by_escape() {
    let desk = Fixture::with([colours()]);
    desk.act(named("Colour"), invoke(Expand));
    assert!(desk.is_on("Colour"));
    desk.act(named("Colour"), invoke(Collapse));
    assert_eq!((desk.is_on("Colour"), desk.keys(), desk.presses()), (false, chords("esc"), 1));
}

#[test]
fn a_scroll_action_is_one_notch_of_the_wheel() {
    let desk = Fixture::with([Widget::list("Files", 30)]);
    let acted = desk.act(named("Files"), invoke(ScrollDown));
    assert_eq!(desk.record(), [Event::Move(desk.middle_of("Files")), Event::Wheel(0, 1)]);
    assert_eq!(acted.verified, Some(true));
}

#[test]
fn selecting_a_row_without_a_click_warns_that_the_keyboard_is_elsewhere() {
    let desk = Fixture::with([Widget::list("Files", 3).native()]);
    let acted = desk.act(named("Row 1"), invoke(Select));
    assert!(desk.is_on("Row 1") && acted.warning.unwrap().contains("keyboard"));
}

#[test]
fn text_is_set_through_the_toolkit_where_that_works() {
    let desk = Fixture::with([Widget::edit("Name", "old").native()]);
    desk.act(named("Name"), set_value("new"));
    assert_eq!((desk.value("Name"), desk.presses()), ("new".into(), 0));
    assert!(desk.keys().iter().all(|key| key.character().is_none()));
}

#[test]
fn a_set_value_is_applied_by_leaving_the_field_which_then_gets_the_keyboard_back() {
    for field in [Widget::edit("Name", "old"), Widget::edit("Name", "old").native()] {
        let desk = Fixture::with([field, Widget::button("Send")]);
        desk.act(named("Name"), set_value("new"));
        let world = desk.world();
        let Kind::Edit(field) = &world.widget("Name").kind else { unreachable!() };
        assert_eq!((field.applied.as_deref(), &*world.focused().unwrap().id), (Some("new"), "Name"));
        assert_eq!((world.widget("Name").activations, world.widget("Send").activations), (0, 0));
    }
}

#[test]
fn a_set_value_loses_the_completion_that_the_field_has_added() {
    let desk = Fixture::with([Widget::edit("City", "").with_field(|field| field.completion = Some("Oslo Harbour"))]);
    let acted = desk.act(named("City"), set_value("Oslo"));
    assert_eq!((desk.value("City"), acted.verified), ("Oslo".into(), Some(true)));
}

#[test]
fn a_slider_that_knows_only_keys_is_stepped_to_its_value_and_no_further() {
    let desk = Fixture::with([Widget::slider("Volume", 0.0, 10.0)]);
    let acted = desk.act(named("Volume"), set_value("3"));
    assert_eq!(
        (desk.value("Volume"), desk.keys(), acted.verified),
        ("3".into(), chords("right right right"), Some(true))
    );
    let acted = desk.act(named("Volume"), set_value("6.25"));
    assert_eq!((desk.value("Volume"), acted.verified), ("6".into(), Some(false)));
}

#[test]
fn the_current_item_of_a_combo_box_is_not_chosen_again() {
    let desk = Fixture::with([colours().native()]);
    assert_eq!((desk.act(named("Colour"), set_value("Red")).verified, desk.record()), (Some(true), vec![]));
}

#[test]
fn elsewhere_text_is_typed_over_the_old() {
    let desk = Fixture::with([Widget::edit("Name", "old")]);
    let acted = desk.act(named("Name"), set_value("new"));
    assert_eq!((desk.value("Name"), acted.method), ("new".into(), Method::Keyboard));
}

#[test]
fn a_value_whose_keys_would_leave_the_field_or_send_its_form_is_refused() {
    let desk = Fixture::with([Widget::edit("Name", "old")]);
    for value in ["a\tb", "a\nb", "a\0b"] {
        desk.refused(request(named("Name"), set_value(value)), Code::InvalidArgument, ActionSupported);
    }
}

#[test]
fn a_field_of_several_lines_takes_a_value_with_line_ends() {
    let desk = Fixture::with([Widget::edit("Notes", "old").with_field(|field| field.multiline = true)]);
    let acted = desk.act(named("Notes"), set_value("a\r\nb"));
    assert_eq!((desk.value("Notes"), acted.verified), ("a\nb".into(), Some(true)));
}

#[test]
fn a_read_only_field_takes_no_value() {
    let desk = Fixture::with([Widget::edit("Total", "3").with_field(|field| field.read_only = true)]);
    desk.refused(request(named("Total"), set_value("4")), Code::UnsupportedPattern, ActionSupported);
}

#[test]
fn a_slider_takes_only_a_number_within_its_range() {
    let desk = Fixture::with([Widget::slider("Volume", 0.0, 10.0).native()]);
    for value in ["loud", "NaN", "-1", "10.5"] {
        desk.refused(request(named("Volume"), set_value(value)), Code::InvalidArgument, ActionSupported);
    }
    let acted = desk.act(named("Volume"), set_value(" 10 "));
    assert_eq!((desk.value("Volume"), acted.verified), ("10".into(), Some(true)));
}

#[test]
fn an_item_is_picked_through_the_toolkit_in_any_letter_case() {
    let desk = Fixture::with([colours().native()]);
    let acted = desk.act(named("Colour"), set_value("green"));
    assert_eq!((desk.value("Colour"), acted.verified, desk.presses()), ("Green".into(), Some(true), 0));
}

#[test]
fn elsewhere_the_list_is_opened_and_the_item_clicked() {
    let desk = Fixture::with([colours()]);
    desk.act(named("Colour"), set_value("Blue"));
    assert_eq!((desk.value("Colour"), desk.is_on("Colour"), desk.presses()), ("Blue".into(), false, 2));
}

#[test]
fn a_list_that_is_open_is_not_clicked_shut() {
    let desk = Fixture::with([colours()]);
    desk.world().set_expanded("Colour", true);
    desk.act(named("Colour"), set_value("Blue"));
    assert_eq!((desk.value("Colour"), desk.presses()), ("Blue".into(), 1));
}

#[test]
fn a_value_that_is_no_item_is_refused_with_the_choices() {
    let desk = Fixture::with([colours()]);
    let error = desk.refused(request(named("Colour"), set_value("Pink")), Code::InvalidArgument, ActionSupported);
    assert_eq!(error.details.choices.unwrap(), ["Red", "Green", "Blue"]);
}

#[test]
fn a_list_that_was_opened_in_vain_is_closed_again() {
    let desk = Fixture::with([colours()]);
    let known = desk.known("Colour");
    desk.world().window_mut(APP).incomplete_tree = true;
    let error = desk.attempt(request(known, set_value("Pink"))).unwrap_err();
    assert_eq!((error.code, error.details.dispatched), (Code::InvalidArgument, Some(Dispatched::Yes)));
    assert_eq!((desk.is_on("Colour"), desk.value("Colour")), (false, "Red".into()));
}

#[test]
fn a_disabled_item_is_not_chosen() {
    let desk = Fixture::with([colours()]);
    desk.world().widget_mut("Blue").enabled = false;
    desk.refused(request(named("Colour"), set_value("Blue")), Code::TargetDisabled, ActionSupported);
}
