//! Controls from other sources than accessibility are found, checked, acted on and read back like any other.

use super::fixture::*;
use crate::inspect::Sessions;
use crate::memory_desktop::MemoryDesktop;
use crate::sources::Source;
use deskglove_model::control::{SourceId, Tree};
use deskglove_model::live::{self, LiveTreeSpec, TreeView};
use deskglove_model::protocol::inspect::{Subject, TreeChanges};
use deskglove_model::protocol::observe::{ControlRef, KnownControl};
use deskglove_model::{Control, ControlType, Result};
use deskglove_platform::{Budget, ControlSource, TreeOptions, View};
use deskglove_providers::{FindContext, Offer};
use std::sync::Arc;

/// Sees what a window draws, as text recognition would, and implements only the one required method.
struct Drawn(MemoryDesktop);

impl ControlSource for Drawn {
    fn tree(&self, view: &View, _: TreeOptions, _: &Budget) -> Result<Tree> {
        let control = |(widget, rect): (&Widget, Rect)| {
            let mut control = Control {
                id: format!("drawn/{}", widget.id),
                control_type: ControlType::Text,
                name: widget.name.to_uppercase(),
                value: widget.value(),
                rect: Some(rect),
                enabled: widget.enabled,
                ..Control::default()
            };
            view.place(&mut control);
            control
        };
        Ok(Tree { controls: self.0.world().shown_in(view.window.handle).map(control).collect(), incomplete: None })
    }
}

struct Broken;

impl ControlSource for Broken {
    fn tree(&self, _: &View, _: TreeOptions, _: &Budget) -> Result<Tree> {
        Err(Error::failed("it broke"))
    }
}

/// A framework's own tree, whose one node fills the window.
struct Canvas;

impl ControlSource for Canvas {
    fn tree(&self, view: &View, _: TreeOptions, _: &Budget) -> Result<Tree> {
        assert_eq!(view.native_windows, [view.window.handle], "a framework is told the native windows");
        let (id, name) = ("canvas/1".into(), "Canvas".into());
        let mut control = Control { id, name, rect: Some(view.window.rect), enabled: true, ..Control::default() };
        view.place(&mut control);
        Ok(Tree { controls: vec![control], incomplete: None })
    }
}

fn source(name: &str) -> SourceId {
    SourceId::Named(name.into())
}

fn with_drawn_text(widgets: impl IntoIterator<Item = Widget>) -> Fixture {
    let mut desk = Fixture::with(widgets);
    desk.agent.sources.list.push(Source::Listed(source("drawn"), Arc::new(Drawn(desk.desktop.clone()))));
    desk
}

#[test]
fn a_second_source_s_control_is_found_clicked_and_read_back_from_that_source() {
    let desk = with_drawn_text([Widget::button("Open"), Widget::button("Save")]);
    let control = desk.send(click_on("SAVE")).control.unwrap();
    assert_eq!((desk.activations("Open"), desk.activations("Save")), (0, 1));
    assert_eq!((control.source, &*control.id), (source("drawn"), "drawn/Save"));
    assert_eq!(desk.send(click_on("Open")).control.unwrap().source, SourceId::Accessibility);
}

#[test]
fn typing_is_verified_through_the_source_in_an_app_without_accessibility() {
    let desk = with_drawn_text([Widget::edit("Name", ""), Widget::edit("Deaf", "").inert()]);
    desk.world().window_mut(APP).no_tree = true;
    assert_eq!(desk.act(named("NAME"), typing("Ada")).verified, Some(true));
    assert_eq!(desk.value("Name"), "Ada");
    assert_eq!(desk.act(named("DEAF"), typing("x")).verified, Some(false));
}

#[test]
fn its_controls_pass_the_usual_checks() {
    let desk = with_drawn_text([Widget::button("Save"), Widget::button("Undo").disabled()]);
    desk.refused(click_on("UNDO"), Code::TargetDisabled, ActionCheck::ControlEnabled);
    desk.open_on_top();
    let error = desk.attempt(Act { activate: false, ..click_on("SAVE") }).unwrap_err();
    assert_eq!((error.code, desk.presses()), (Code::Covered, 0));
}

#[test]
fn a_control_that_its_source_no_longer_has_is_stale() {
    let desk = with_drawn_text([Widget::button("Save")]);
    let known = desk.agent.identify(&query(APP, "SAVE"), |_| true, &desk.budget).unwrap();
    desk.world().widget_mut("Save").hidden = true;
    let error = desk.attempt(request(Target::Control(ControlRef::Known(known)), click())).unwrap_err();
    assert_eq!((error.code, desk.presses()), (Code::StaleElement, 0));
}

#[test]
fn a_secret_is_concealed_whatever_the_source() {
    let desk = with_drawn_text([Widget::edit("Token", "")]);
    let acted = desk.act(named("TOKEN"), Action::Type { text: "s3".into(), clear: false, secret: true });
    assert_eq!((desk.value("Token"), acted.control.unwrap().value), ("s3".into(), None));
}

#[test]
fn a_later_source_that_fails_makes_the_tree_incomplete() {
    let mut desk = Fixture::with([Widget::button("Save")]);
    desk.agent.sources.list.push(Source::Listed(source("broken"), Arc::new(Broken)));
    desk.refused(click_on("Missing"), Code::SearchIncomplete, ActionCheck::ControlFound);
}

#[test]
fn a_framework_s_node_is_not_listed_but_can_be_clicked_once_its_tree_was_read() {
    let mut desk = Fixture::with([Widget::button("Paint").at(Rect::at(0, 0, 240, 240))]);
    desk.agent.sources.list.push(Source::Framework(|_: &FindContext| vec![Offer::new("canvas", (), Ok(Canvas))]));
    let (id, name) = ("canvas/1".into(), "Canvas".into());
    let known = KnownControl { window: APP, source: source("canvas"), id, control_type: ControlType::Custom, name };
    let click_it = || desk.attempt(request(Target::Control(ControlRef::Known(known.clone())), click()));
    assert_eq!(click_it().unwrap_err().code, Code::StaleElement, "an action opens no source");

    let request = TreeChanges {
        subject: Subject { handle: APP, may_run_code: false, plugins: Vec::new() },
        spec: LiveTreeSpec { view: TreeView::Visual, ..LiveTreeSpec::default() },
        cursor: None,
        wait_ms: 0,
        max_chars: 10_000,
        after_notice: false,
    };
    let sessions = Sessions::default();
    let events = desk.agent.tree_changes(&sessions, &request, &desk.budget).unwrap().events;
    let [live::Event::Added { key: top, .. }, live::Event::Added { parent, node, .. }] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!((parent.as_ref(), &*node.name), (Some(top), "Canvas"));

    desk.refused(click_on("Canvas"), Code::NoControl, ActionCheck::ControlFound);
    assert_eq!(click_it().unwrap().control.unwrap().source, source("canvas"));
    assert_eq!(desk.activations("Paint"), 1);
}
