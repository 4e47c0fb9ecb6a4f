//! Both ends of a drag are checked before the button goes down, and the button always comes up again.

use super::fixture::*;
use ActionCheck::*;
use deskglove_model::keys::Modifier;

fn with_card_and_bin() -> Fixture {
    Fixture::with([Widget::label("Card"), Widget::label("Bin").at(Rect::at(130, 200, 100, 16))])
}

fn drag_card(to: Target) -> Act {
    request(
        named("Card"),
        Action::Drag { via: vec![], to, button: Button::Left, modifiers: vec![Modifier::Ctrl], duration_ms: 0 },
    )
}

#[test]
fn a_drag_drops_on_the_middle_of_its_destination_and_covers_the_last_pixels_one_by_one() {
    let desk = with_card_and_bin();
    let (acted, end) = (desk.send(drag_card(named("Bin"))), desk.middle_of("Bin"));
    assert_eq!(desk.world().widget("Bin").drops, ["Card"]);
    assert_eq!((acted.drop_point, &desk.record()[1]), (Some(end), &Event::Press(Button::Left, vec![Modifier::Ctrl])));
    let height = |event: &Event| if let Event::Move(to) = event { Some(end.y - to.y) } else { None };
    assert!(desk.record().iter().filter_map(height).collect::<Vec<_>>().ends_with(&[3, 2, 1, 0]));
}

#[test]
fn a_missing_destination_is_refused_before_the_press() {
    with_card_and_bin().refused(drag_card(named("Shelf")), Code::NoControl, DropTargetReady);
}

#[test]
fn a_disabled_destination_is_refused() {
    let desk = with_card_and_bin();
    desk.world().widget_mut("Bin").enabled = false;
    desk.refused(drag_card(named("Bin")), Code::TargetDisabled, DropTargetReady);
}

#[test]
fn a_destination_out_of_view_is_refused_and_not_scrolled_to() {
    let desk = Fixture::with([Widget::label("Card"), Widget::list("Files", 30)]);
    desk.refused(drag_card(named("Row 20")), Code::Covered, DropTargetReady);
}

#[test]
fn a_destination_that_raising_the_source_covers_is_refused() {
    let desk = with_card_and_bin();
    let other = desk.open_on_top();
    desk.world().add(other, Widget::label("Tray"));
    desk.refused(drag_card(Target::Control(query(other, "Tray"))), Code::Covered, DropTargetReady);
}

#[test]
fn a_destination_of_higher_integrity_is_refused() {
    let desk = with_card_and_bin();
    let other = desk.open_beside();
    desk.world().add(other, Widget::label("Tray"));
    desk.world().window_mut(other).integrity = Integrity::High;
    desk.refused(drag_card(Target::Control(query(other, "Tray"))), Code::IntegrityMismatch, DropTargetReady);
}

#[test]
fn a_destination_must_be_a_control_or_a_point_on_the_screen() {
    let desk = with_card_and_bin();
    for to in [window(APP), Target::Raw(Some(Point { x: -1, y: 0 }))] {
        desk.refused(drag_card(to), Code::InvalidArgument, DropTargetReady);
    }
}

#[test]
fn a_destination_pixel_that_has_changed_is_refused() {
    let desk = with_card_and_bin();
    let pixel = Target::Pixel { frame: desk.screenshot(None), point: desk.middle_of("Bin") };
    desk.world().widget_mut("Bin").name = "Shredder".into();
    desk.refused(drag_card(pixel), Code::StaleObservation, DropPointFresh);
}

#[test]
fn a_cancelled_drag_lets_go_of_its_button() {
    let desk = with_card_and_bin();
    let budget = desk.budget.clone();
    desk.world().at(Moment::Dragged, move |_| budget.cancel());
    assert!(desk.attempt(drag_card(named("Bin"))).unwrap_err().may_have_run());
    assert_eq!(desk.record().last(), Some(&Event::Release(Button::Left)));
    assert!(desk.world().widget("Bin").drops.is_empty());
}
