//! Moving, activating and closing windows.

use super::fixture::*;
use ActionCheck::*;
use deskglove_model::Result;
use deskglove_model::protocol::act::{Arrange, Arranged, Arrangement};

const TO_THE_RIGHT: Arrangement = Arrangement::Place { x: Some(100), y: None, width: None, height: None };

fn arrange(desk: &Fixture, arrangement: Arrangement) -> Result<Arranged> {
    desk.with_context(|context| desk.agent.arrange(&Arrange { handle: APP, arrangement }, context))
}

fn failed_check(outcome: Result<Arranged>) -> ActionCheck {
    outcome.unwrap_err().details.checks.unwrap().failed
}

#[test]
fn a_window_that_is_minimized_and_maximized_is_restored_before_it_is_moved() {
    let desk = Fixture::with([]);
    desk.world().window_mut(APP).maximized = true;
    desk.world().minimize(APP);
    assert!(arrange(&desk, TO_THE_RIGHT).unwrap().verified);
    assert_eq!(desk.world().window(APP).rect, Rect::at(100, 10, 240, 240));
}

#[test]
fn a_frozen_window_can_be_moved_but_not_closed() {
    let desk = Fixture::with([]);
    desk.world().window_mut(APP).frozen = true;
    assert_eq!(failed_check(arrange(&desk, Arrangement::Close)), AppResponding);
    assert!(arrange(&desk, TO_THE_RIGHT).unwrap().verified);
    assert_eq!(desk.world().window(APP).rect.left, 100);
}

#[test]
fn a_window_is_not_closed_behind_its_modal_dialog() {
    let desk = Fixture::with([]);
    desk.world().open_dialog(APP, "Save changes?");
    assert_eq!(failed_check(arrange(&desk, Arrangement::Close)), NotBlockedByDialog);
    assert_eq!(desk.world().windows.len(), 2);
}

#[test]
fn a_closed_window_is_verified_by_its_absence() {
    let desk = Fixture::with([]);
    let arranged = arrange(&desk, Arrangement::Close).unwrap();
    assert_eq!((arranged.verified, arranged.window, desk.world().windows.len()), (true, None, 0));
}
