//! Giving a control the keyboard, and sending keys only while its window keeps it.

use super::fixture::*;
use ActionCheck::*;

fn focused_field(text: &str) -> Fixture {
    let desk = Fixture::with([Widget::edit("Name", text), Widget::edit("Town", "")]);
    desk.world().focus("Name");
    desk
}

/// Types five characters, of which something stops all after the first `arrived`.
#[track_caller]
fn stopped_after(desk: &Fixture, arrived: usize, change: impl FnOnce(&mut World) + Send + 'static) -> Error {
    desk.world().at(Moment::Keys(arrived), change);
    let error = desk.attempt(request(named("Name"), typing("abcde"))).unwrap_err();
    assert_eq!(desk.keys().len(), arrived);
    assert_eq!((error.code, error.details.dispatched), (Code::PartialInput, Some(Dispatched::Yes)));
    assert_eq!((error.details.applied_chars, error.details.total_chars), (Some(Some(arrived)), Some(5)));
    error
}

#[test]
fn a_field_that_has_the_keyboard_gets_only_the_caller_s_keys_at_its_caret() {
    let desk = focused_field("ac");
    desk.act(named("Name"), pressing("left"));
    desk.act(named("Name"), typing("b"));
    assert_eq!((desk.value("Name"), desk.keys(), desk.presses()), ("abc".into(), chords("left b"), 0));
}

#[test]
fn text_for_another_field_goes_to_its_end_with_no_click_and_no_other_key() {
    let desk = Fixture::with([Widget::edit("Name", "long enough").with_field(|field| field.place_caret(2))]);
    let acted = desk.act(named("Name"), typing("x"));
    assert_eq!((desk.value("Name"), desk.keys(), desk.presses()), ("long enoughx".into(), chords("x"), 0));
    assert_eq!(acted.verified, Some(true));
}

#[test]
fn a_field_that_hides_its_caret_gets_the_keys_that_are_documented_for_text() {
    let desk = Fixture::with([
        Widget::edit("Name", "old").with_field(|field| (field.hides_caret = true, field.place_caret(1)).1)
    ]);
    desk.act(named("Name"), typing("x"));
    assert_eq!(desk.value("Name"), "oldx");
    desk.act(named("Name"), replacing("n"));
    assert_eq!((desk.value("Name"), desk.keys()), ("n".into(), chords("end x ctrl+a n")));
}

#[test]
fn text_for_a_label_goes_to_the_field_of_its_name_and_never_to_another() {
    let desk = Fixture::with([
        Widget::label("Town:"),
        Widget::edit("Town", ""),
        Widget::label("Note"),
        Widget::edit("Name", ""),
    ]);
    desk.world().focus("Name");
    desk.refused(request(named("Note"), typing("x")), Code::UnsupportedPattern, ActionSupported);
    assert_eq!(desk.act(named("Town:"), typing("Oslo")).verified, Some(true));
    assert_eq!((desk.value("Town"), desk.value("Name")), ("Oslo".into(), "".into()));
}

#[test]
fn text_for_a_field_is_refused_while_its_window_s_menu_is_open() {
    let desk = Fixture::with([Widget::edit("Name", ""), Widget::menu("File", &["Delete"])]);
    desk.world().focus("Name");
    desk.world().set_expanded("File", true);
    desk.refused(request(named("Name"), typing("d")), Code::Covered, NotCovered);
}

#[test]
fn text_for_a_window_goes_to_its_focused_control_and_is_read_back_there() {
    let desk = focused_field("");
    let acted = desk.act(window(APP), typing("Ada"));
    assert_eq!((desk.value("Name"), acted.verified), ("Ada".into(), Some(true)));
}

#[test]
fn keys_for_a_window_go_to_its_own_dialog_if_that_has_the_keyboard() {
    let desk = focused_field("");
    let dialog = desk.world().open_dialog(APP, "Find");
    desk.world().window_mut(dialog).modal = false;
    desk.world().add(dialog, Widget::edit("Search", ""));
    desk.world().focus("Search");
    desk.act(window(APP), typing("x"));
    assert_eq!((desk.value("Search"), desk.value("Name")), ("x".into(), "".into()));
}

#[test]
fn clearing_types_over_the_selection_so_the_field_is_never_empty() {
    let desk = focused_field("old");
    desk.act(named("Name"), replacing("n"));
    assert_eq!((desk.value("Name"), desk.keys()), ("n".into(), chords("n")));
}

#[test]
fn clearing_erases_first_where_an_editor_might_wrap_the_selection() {
    let desk = focused_field("old");
    desk.act(named("Name"), replacing("("));
    assert_eq!((desk.value("Name"), desk.keys()), ("(".into(), chords("backspace (")));
}

#[test]
fn clearing_with_no_text_empties_the_field() {
    let desk = focused_field("old");
    let acted = desk.act(named("Name"), replacing(""));
    assert_eq!((desk.value("Name"), acted.verified), ("".into(), Some(true)));
}

#[test]
fn select_all_and_erase_never_go_to_anything_but_text() {
    let desk = Fixture::with([Widget::list("Files", 3)]);
    desk.world().focus("Files");
    for target in [named("Files"), window(APP)] {
        desk.refused(request(target, replacing("")), Code::UnsupportedPattern, ActionSupported);
    }
}

#[test]
fn text_with_a_character_that_no_key_types_is_refused_whole() {
    focused_field("").refused(request(named("Name"), typing("ab\u{7}")), Code::InvalidArgument, ActionSupported);
}

#[test]
fn a_control_that_a_click_would_operate_gets_the_keyboard_without_one() {
    let desk = Fixture::with([Widget::slider("Volume", 0.0, 10.0)]);
    desk.act(named("Volume"), pressing("right"));
    assert_eq!((desk.value("Volume"), desk.presses()), ("1".into(), 0));
}

#[test]
fn keys_are_refused_where_only_such_a_click_would_give_the_keyboard() {
    let desk = Fixture::with([Widget::button("Delete")]);
    desk.world().widget_mut("Delete").focusable = false;
    desk.refused(request(named("Delete"), pressing("a")), Code::UnsupportedPattern, ActionSupported);
}

#[test]
fn no_key_is_sent_if_the_field_does_not_take_the_keyboard() {
    let desk = focused_field("");
    desk.world().widget_mut("Town").inert = true;
    let error = desk.attempt(request(named("Town"), typing("a"))).unwrap_err();
    assert_eq!((error.code, error.details.checks.unwrap().failed), (Code::ActivateFailed, ControlFocused));
    assert_eq!((desk.keys(), desk.presses(), error.details.dispatched), (vec![], 0, Some(Dispatched::Yes)));
}

#[test]
fn typing_stops_at_once_when_another_app_steals_the_focus() {
    let desk = focused_field("");
    let thief = desk.open_beside();
    let error = stopped_after(&desk, 2, move |world| world.activate(thief));
    assert_eq!((desk.value("Name"), error.details.act_on), ("ab".into(), Some(thief)));
    assert_eq!(error.details.checks.unwrap().failed, WindowInForeground);
}

#[test]
fn typing_stops_when_the_app_s_own_dialog_opens() {
    stopped_after(&focused_field(""), 3, |world| _ = world.open_dialog(APP, "Error"));
}

#[test]
fn typing_stops_when_the_app_freezes() {
    let error = stopped_after(&focused_field(""), 1, |world| world.window_mut(APP).frozen = true);
    assert_eq!(error.details.checks.unwrap().failed, AppResponding);
}

#[test]
fn typing_stops_when_the_window_closes() {
    stopped_after(&focused_field(""), 4, |world| world.close(APP));
}

#[test]
fn typing_stops_when_the_request_is_cancelled() {
    let desk = focused_field("");
    let budget = desk.budget.clone();
    stopped_after(&desk, 2, move |_| budget.cancel());
}

#[test]
fn combinations_that_are_cut_short_are_counted_too() {
    let desk = focused_field("");
    desk.world().at(Moment::Keys(1), |world| _ = world.open_dialog(APP, "Save as"));
    let error = desk.attempt(request(window(APP), pressing("ctrl+s enter"))).unwrap_err();
    assert_eq!((desk.keys(), error.details.applied, error.details.total), (chords("ctrl+s"), Some(1), Some(2)));
}

#[test]
fn raw_keys_follow_the_focus_wherever_it_goes() {
    let desk = focused_field("");
    desk.world().at(Moment::Keys(1), |world| _ = world.open_dialog(APP, "Error"));
    desk.act(Target::Raw(None), typing("abc"));
    assert_eq!((desk.keys(), desk.value("Name")), (chords("a b c"), "a".into()));
}

#[test]
fn the_keys_of_two_requests_never_interleave() {
    let desk = focused_field("");
    std::thread::scope(|threads| {
        for letter in ["a", "b"] {
            let (desk, request) = (&desk, request(window(APP), typing(&letter.repeat(200))));
            threads.spawn(move || desk.with_context(|context| desk.agent.act(&request, context)).unwrap());
        }
    });
    let mut runs = desk.keys();
    assert_eq!(runs.len(), 400);
    runs.dedup();
    assert_eq!(runs.len(), 2);
}
