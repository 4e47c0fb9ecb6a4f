//! Finding the one control that a request names, and the checks of that control.

use super::fixture::*;
use ActionCheck::*;

fn patient(request: Act) -> Act {
    Act { timeout_ms: Some(PATIENCE), ..request }
}

#[test]
fn a_missing_control_is_refused_with_its_near_misses() {
    let error = Fixture::with([Widget::button("Save")]).refused(click_on("save"), Code::NoControl, ControlFound);
    assert_eq!(error.details.near_misses, Some(vec!["Button \"Save\"".into()]));
}

#[test]
fn two_usable_matches_are_ambiguous() {
    let desk = Fixture::with([Widget::button("Add"), Widget::button("Add").with_id("second")]);
    desk.refused(click_on("Add"), Code::AmbiguousTarget, ControlFound);
}

#[test]
fn an_enabled_match_wins_over_disabled_and_hidden_ones() {
    let add = |id| Widget::button("Add").with_id(id);
    let desk = Fixture::with([add("disabled").disabled(), add("hidden").hidden(), add("usable")]);
    desk.send(click_on("Add"));
    assert_eq!(desk.activations("usable"), 1);
}

#[test]
fn a_field_wins_over_the_label_of_the_same_name() {
    let desk = Fixture::with([Widget::label("Name"), Widget::edit("Name", "").with_id("field")]);
    desk.act(named("Name"), typing("Ada"));
    assert_eq!(desk.value("field"), "Ada");
}

#[test]
fn an_incomplete_tree_proves_neither_absence_nor_a_single_match() {
    let desk = Fixture::with([Widget::button("Save")]);
    desk.world().window_mut(APP).incomplete_tree = true;
    desk.refused(click_on("Missing"), Code::SearchIncomplete, ControlFound);
    desk.refused(click_on("Save"), Code::SearchIncomplete, ControlFound);
}

#[test]
fn an_app_without_a_tree_has_no_controls_but_takes_keys() {
    let desk = Fixture::with([Widget::edit("Name", "")]);
    desk.world().focus("Name");
    desk.world().window_mut(APP).no_tree = true;
    desk.refused(click_on("Name"), Code::Unsupported, ControlFound);
    let acted = desk.act(window(APP), typing("Ada"));
    assert_eq!((desk.value("Name"), acted.verified), ("Ada".into(), None));
}

#[test]
fn a_disabled_control_is_refused() {
    let desk = Fixture::with([Widget::button("Save").disabled().native()]);
    for action in [click(), Action::Invoke(None), pressing("enter")] {
        desk.refused(request(named("Save"), action), Code::TargetDisabled, ControlEnabled);
    }
}

#[test]
fn the_pointer_may_hover_over_a_disabled_control() {
    let desk = Fixture::with([Widget::button("Save").disabled()]);
    desk.act(named("Save"), Action::Move);
    assert_eq!(desk.record(), [Event::Move(desk.middle_of("Save"))]);
}

#[test]
fn an_item_of_a_closed_menu_is_refused_even_if_its_toolkit_could_invoke_it() {
    let desk = Fixture::with([Widget::menu("File", &["Quit"]).native()]);
    desk.refused(request(named("Quit"), Action::Invoke(None)), Code::NoControl, ControlVisible);
}

#[test]
fn an_observed_control_that_is_gone_is_stale() {
    let desk = Fixture::with([Widget::button("Save")]);
    let known = desk.known("Save");
    desk.world().remove("Save");
    desk.refused(request(known, click()), Code::StaleElement, ControlFound);
}

#[test]
fn an_observed_control_of_a_closed_window_is_stale() {
    let desk = Fixture::with([Widget::button("Save")]);
    let known = desk.known("Save");
    desk.world().close(APP);
    desk.refused(request(known, click()), Code::StaleObservation, WindowFound);
}

#[test]
fn a_row_that_was_recycled_for_other_content_is_stale() {
    let desk = Fixture::with([Widget::list("Files", 3)]);
    let known = desk.known("Row 1");
    desk.world().widget_mut("Row 1").name = "Something else".into();
    desk.refused(request(known, click()), Code::StaleElement, ControlFound);
}

#[test]
fn a_button_with_a_new_caption_is_still_the_same_button() {
    let desk = Fixture::with([Widget::button("Play")]);
    let known = desk.known("Play");
    desk.world().widget_mut("Play").name = "Pause".into();
    desk.act(known, click());
    assert_eq!(desk.activations("Play"), 1);
}

#[test]
fn an_observed_control_is_clicked_where_it_is_now() {
    let desk = Fixture::with([Widget::button("Save"), Widget::button("Delete")]);
    let known = desk.known("Save");
    let old_place = desk.world().widget_mut("Save").rect.replace(Rect::at(120, 100, 100, 16));
    desk.world().widget_mut("Delete").rect = old_place;
    desk.act(known, click());
    assert_eq!((desk.activations("Save"), desk.activations("Delete")), (1, 0));
}

#[test]
fn a_control_that_moves_as_its_window_is_activated_is_clicked_at_its_new_place() {
    let desk = Fixture::with([Widget::button("Save")]);
    desk.open_beside();
    desk.world().at(Moment::Activated(APP), |world| world.widget_mut("Save").rect = Some(Rect::at(120, 100, 100, 16)));
    desk.send(click_on("Save"));
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn a_control_that_is_disabled_as_its_window_comes_forward_is_not_clicked() {
    let desk = Fixture::with([Widget::button("Save")]);
    desk.open_beside();
    desk.world().at(Moment::Activated(APP), |world| world.widget_mut("Save").enabled = false);
    desk.refused(click_on("Save"), Code::TargetDisabled, ControlEnabled);
}

#[test]
fn a_selector_waits_for_its_control_to_appear_and_be_enabled_and_then_acts_once() {
    let desk = Fixture::with([]);
    desk.world().at(Moment::AgentWaits, |world| world.add(APP, Widget::button("Next").disabled()));
    desk.world().at(Moment::AgentWaits, |world| world.widget_mut("Next").enabled = true);
    desk.send(patient(click_on("Next")));
    assert_eq!((desk.activations("Next"), desk.presses()), (1, 1));
}

#[test]
fn a_selector_waits_for_a_dialog_to_go_away() {
    let desk = Fixture::with([Widget::button("Save")]);
    let dialog = desk.world().open_dialog(APP, "Working");
    desk.world().at(Moment::AgentWaits, move |world| world.close(dialog));
    desk.send(patient(click_on("Save")));
    assert_eq!(desk.activations("Save"), 1);
}

#[test]
fn an_observed_control_is_not_waited_for() {
    let desk = Fixture::with([Widget::button("Save").disabled()]);
    desk.world().at(Moment::AgentWaits, |world| world.widget_mut("Save").enabled = true);
    desk.refused(patient(request(desk.known("Save"), click())), Code::TargetDisabled, ControlEnabled);
}

#[test]
fn a_frozen_app_is_not_waited_for() {
    let desk = Fixture::with([Widget::button("Save")]);
    desk.world().window_mut(APP).frozen = true;
    desk.world().at(Moment::AgentWaits, |world| world.window_mut(APP).frozen = false);
    desk.refused(patient(click_on("Save")), Code::TargetNotResponding, AppResponding);
}

#[test]
fn a_cancelled_request_sends_nothing_when_its_control_appears() {
    let desk = Fixture::with([]);
    let budget = desk.budget.clone();
    desk.world().at(Moment::AgentWaits, move |world| {
        budget.cancel();
        world.add(APP, Widget::button("Next"));
    });
    let error = desk.attempt(patient(click_on("Next"))).unwrap_err();
    assert_eq!((desk.record(), error.details.dispatched), (vec![], Some(Dispatched::No)));
}
