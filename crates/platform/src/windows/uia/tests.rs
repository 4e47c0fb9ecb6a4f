//! The whole of `Uia` against COM doubles. Each test is judged by the widgets behind them.

use super::doubles::{self, App, Widget};
use super::events::Subscription;
use super::*;
use crate::windows::test_window::TestWindow;
use ControlAction::*;
use deskglove_model::control::{ExpandCollapse, Toggle as ToggleState};
use deskglove_model::{Rect, Window};
use windows::Win32::System::Variant::VARIANT;
use windows::Win32::UI::Accessibility::*;
use windows::core::Interface;

const TEXT: &str = "héllo 日本語 🙂";
const EVERYTHING: TreeOptions = TreeOptions {
    offscreen: true,
    spares_long_lists: false,
    max_visited: 5000,
    value_chars: 100,
    markup: false,
    attributes: false,
    time_limit: None,
};
const STALL: Duration = Duration::from_millis(1500);

struct Desk {
    uia: Uia,
    view: View,
    root: Arc<Widget>,
    _window: TestWindow,
}

fn time() -> Budget {
    Budget::new(Duration::from_secs(60))
}

fn less_than_a_stall() -> Budget {
    Budget::new(STALL / 2)
}

fn connected(app: &Arc<App>) -> Uia {
    let (uia, client) = (Uia::new(Arc::default()), doubles::client(app));
    let listener = Listener::new(&client, uia.station.clone());
    *uia.connection.lock() = Some((Arc::new(client), listener));
    uia
}

impl Desk {
    fn new() -> Self {
        let real = TestWindow::plain();
        let (root, rect) = (Widget::window(real.hwnd.0), Rect::at(100, 100, 400, 300));
        let window = Window { handle: real.hwnd.0.into(), rect, enabled: true, foreground: true, ..Window::default() };
        Self { uia: connected(&root.app), view: View::new(window, vec![], rect), root, _window: real }
    }

    fn read(&self, options: TreeOptions, budget: &Budget) -> (Vec<Control>, Option<String>) {
        let Tree { controls, incomplete } = self.uia.tree(&self.view, options, budget).unwrap();
        (controls, incomplete)
    }

    fn named(&self, name: &str) -> Control {
        self.read(EVERYTHING, &time()).0.into_iter().find(|control| control.name == name).unwrap()
    }

    /// Returns the control as it reads back.
    fn perform(&self, control: &Control, operation: Operation) -> Result<Control> {
        self.uia.perform(&self.view, control, operation, &time())?;
        self.uia.control(&self.view, &control.id, 100, &time())
    }

    /// For an action that the control says it does itself.
    fn act(&self, name: &str, action: ControlAction) -> Control {
        let control = self.named(name);
        assert!(control.can(action) && control.internal.native_actions.contains(&action), "{control:?}");
        self.perform(&control, Operation::Do(action)).unwrap()
    }

    fn log(&self) -> Vec<String> {
        self.root.app.log.lock().clone()
    }

    fn button(&self, name: &str) -> Arc<Widget> {
        self.root.add(UIA_ButtonControlTypeId, name).offering(UIA_InvokePatternId)
    }

    fn field(&self, kind: UIA_CONTROLTYPE_ID, name: &str) -> Arc<Widget> {
        let field = self.root.add(kind, name).offering(UIA_ValuePatternId);
        field.with(UIA_ValueValuePropertyId, "old").with(UIA_ValueIsReadOnlyPropertyId, false)
    }
}

fn refusal(outcome: Result<Control>) -> (Code, Option<bool>) {
    let error = outcome.unwrap_err();
    (error.code, error.details.dispatched.and_then(Option::from))
}

#[test]
fn a_button_is_invoked_once_and_has_no_state_of_other_patterns() {
    let desk = Desk::new();
    let _ = (desk.button("Save"), desk.button("Quit"));
    let after = desk.act("Quit", Invoke);
    assert_eq!(desk.log(), ["Quit: Invoke"]);
    assert_eq!((after.actions, after.rect), (vec![Invoke], Some(Rect::at(110, 120, 50, 20))));
    assert_eq!((after.state.toggle, after.state.selected, after.state.expand_collapse), (None, None, None));
}

#[test]
fn a_classic_button_is_left_to_the_mouse() {
    let desk = Desk::new();
    desk.button("Open").set(UIA_FrameworkIdPropertyId, "WinForm");
    let button = desk.named("Open");
    assert!(button.can(Invoke) && !button.internal.native_actions.contains(&Invoke));
}

#[test]
fn a_wpf_check_box_is_left_to_the_mouse() {
    let desk = Desk::new();
    let agree = desk.root.add(UIA_CheckBoxControlTypeId, "Agree").offering(UIA_TogglePatternId);
    agree.with(UIA_ToggleToggleStatePropertyId, ToggleState_Off.0).set(UIA_FrameworkIdPropertyId, "WPF");
    let agree = desk.named("Agree");
    assert!(agree.can(Toggle) && !agree.internal.native_actions.contains(&Toggle));
}

#[test]
fn the_keyboard_follows_a_change_but_only_in_the_foreground() {
    let mut desk = Desk::new();
    desk.button("Save").set(UIA_IsKeyboardFocusablePropertyId, true);
    desk.act("Save", Invoke);
    desk.view.window.foreground = false;
    desk.act("Save", Invoke);
    assert_eq!(desk.log(), ["Save: SetFocus", "Save: Invoke", "Save: Invoke"]);
}

#[test]
fn toggle_expand_and_select_read_back() {
    let desk = Desk::new();
    let agree = desk.root.add(UIA_CheckBoxControlTypeId, "Agree").offering(UIA_TogglePatternId);
    agree.set(UIA_ToggleToggleStatePropertyId, ToggleState_Indeterminate.0);
    let branch = |name, state: ExpandCollapseState| {
        let item = desk.root.add(UIA_TreeItemControlTypeId, name).offering(UIA_ExpandCollapsePatternId);
        item.with(UIA_ExpandCollapseExpandCollapseStatePropertyId, state.0)
    };
    branch("Leaf", ExpandCollapseState_LeafNode);
    let fruit = branch("Fruit", ExpandCollapseState_Collapsed);
    let pear = fruit.add(UIA_TreeItemControlTypeId, "Pear").offering(UIA_SelectionItemPatternId);
    pear.set(UIA_SelectionItemIsSelectedPropertyId, false);

    assert_eq!(desk.named("Agree").state.toggle, Some(ToggleState::Indeterminate));
    assert_eq!(desk.act("Agree", Toggle).state.toggle, Some(ToggleState::On));
    assert_eq!(desk.act("Agree", Toggle).state.toggle, Some(ToggleState::Off));
    assert_eq!(desk.act("Fruit", Expand).state.expand_collapse, Some(ExpandCollapse::Expanded));
    assert_eq!(desk.act("Pear", Select).state.selected, Some(true));
    assert_eq!(desk.act("Fruit", Collapse).state.expand_collapse, Some(ExpandCollapse::Collapsed));
    assert_eq!(desk.log(), ["Agree: Toggle", "Agree: Toggle", "Fruit: Expand", "Pear: Select", "Fruit: Collapse"]);
    assert_eq!(desk.named("Leaf").actions, []);
}

#[test]
fn a_value_is_set_and_emptied() {
    let desk = Desk::new();
    let field = desk.field(UIA_EditControlTypeId, "Name");
    for text in [TEXT, ""] {
        let after = desk.perform(&desk.named("Name"), Operation::SetText(text)).unwrap();
        assert!(field.has(UIA_ValueValuePropertyId, text) && after.value.as_deref() == Some(text));
    }
    let writable = desk.named("Name");
    field.set(UIA_ValueIsReadOnlyPropertyId, true);
    assert!(writable.internal.native_actions.contains(&SetValue) && !desk.named("Name").can(SetValue));
    assert_eq!(refusal(desk.perform(&writable, Operation::SetText("x"))), (Code::Failed, None));
}

#[test]
fn a_number_goes_to_the_range_or_else_to_the_text() {
    let desk = Desk::new();
    let slider = (desk.root.add(UIA_SliderControlTypeId, "Volume").offering(UIA_RangeValuePatternId))
        .with(UIA_RangeValueValuePropertyId, 1.0)
        .with(UIA_RangeValueMinimumPropertyId, -5.0)
        .with(UIA_RangeValueMaximumPropertyId, 10.0)
        .with(UIA_RangeValueIsReadOnlyPropertyId, false);
    let spinner = desk.field(UIA_SpinnerControlTypeId, "Copies");
    let after = desk.perform(&desk.named("Volume"), Operation::SetNumber(7.5)).unwrap();
    assert_eq!((after.value.as_deref(), after.range, after.can(SetValue)), (Some("7.5"), Some((-5.0, 10.0)), true));
    assert_eq!(refusal(desk.perform(&after, Operation::SetNumber(11.0))), (Code::Failed, None));
    desk.perform(&desk.named("Copies"), Operation::SetNumber(3.0)).unwrap();
    assert!(slider.has(UIA_RangeValueValuePropertyId, 7.5) && spinner.has(UIA_ValueValuePropertyId, "3"));
}

#[test]
fn a_combo_box_shows_the_item_that_was_picked() {
    let desk = Desk::new();
    let combo = desk.root.add(UIA_ComboBoxControlTypeId, "Fruit").offering(UIA_SelectionPatternId);
    combo.add(UIA_ListItemControlTypeId, "Pear").offering(UIA_SelectionItemPatternId);
    let before = desk.named("Fruit");
    let after = desk.perform(&before, Operation::Pick(&desk.named("Pear"))).unwrap();
    assert_eq!((before.value.as_deref(), after.value.as_deref()), (Some(""), Some("Pear")));
    assert_eq!(desk.log(), ["Pear: Select"]);
}

#[test]
fn each_axis_scrolls_by_itself_and_an_item_comes_into_view() {
    let desk = Desk::new();
    let list = (desk.root.add(UIA_ListControlTypeId, "List").offering(UIA_ScrollPatternId))
        .with(UIA_ScrollHorizontalScrollPercentPropertyId, UIA_ScrollPatternNoScroll)
        .with(UIA_ScrollVerticalScrollPercentPropertyId, 50.0);
    (list.add(UIA_ListItemControlTypeId, "Far").offering(UIA_ScrollItemPatternId))
        .with(UIA_IsOffscreenPropertyId, true)
        .set(UIA_BoundingRectanglePropertyId, [0.0; 4]);
    assert_eq!(desk.named("List").actions, [ScrollUp, ScrollDown]);
    assert_eq!(desk.act("List", ScrollDown).state.vertical_scroll_percent, Some(60.0));
    assert_eq!(desk.act("List", ScrollUp).state.vertical_scroll_percent, Some(50.0));
    list.set(UIA_ScrollHorizontalScrollPercentPropertyId, 20.0);
    assert_eq!(desk.act("List", ScrollRight).state.horizontal_scroll_percent, Some(30.0));
    assert_eq!(desk.act("List", ScrollLeft).state.horizontal_scroll_percent, Some(20.0));

    let shown = || desk.read(TreeOptions { offscreen: false, ..EVERYTHING }, &time()).0.len();
    assert_eq!((shown(), desk.act("Far", ScrollIntoView).on_screen(), shown()), (2, true, 3));
}

#[test]
fn the_caret_is_measured_in_utf16_units() {
    let desk = Desk::new();
    let field = desk.field(UIA_EditControlTypeId, "Name").offering(UIA_TextPatternId);
    let caret = |ranges: &[&str]| {
        *field.ranges.lock() = ranges.iter().map(|text| text.to_string()).collect();
        desk.uia.caret(&desk.view, &desk.named("Name"), &time()).unwrap()
    };
    assert_eq!(caret(&["🙂 Ada!", "Ada"]), Some(Caret { start: 3, end: 6, length: 7 }));
    assert_eq!([caret(&["Ada"]), caret(&["Ada", "A", "a"])], [None; 2]);
}

#[test]
fn a_document_gives_its_text_and_selection() {
    let desk = Desk::new();
    let document = desk.root.add(UIA_DocumentControlTypeId, "Letter").offering(UIA_TextPatternId);
    let with_ranges = |ranges: &[&str]| {
        *document.ranges.lock() = ranges.iter().map(|text| text.to_string()).collect();
        let control = desk.named("Letter");
        let selected = desk.uia.selected_text(&desk.view, &control, 100, &time()).unwrap();
        (control.value.unwrap(), control.value_truncated, selected)
    };
    assert_eq!(with_ranges(&[TEXT]), (TEXT.into(), false, None));
    assert_eq!(with_ranges(&[TEXT, ""]).2, None);
    assert_eq!(with_ranges(&[TEXT, "hé", "🙂"]).2.as_deref(), Some("hé\n🙂"));
    assert_eq!(with_ranges(&[&"🙂".repeat(101)]), ("🙂".repeat(100), true, None));
}

#[test]
fn a_grid_is_read_by_range_and_a_huge_one_is_not_read_whole() {
    let desk = Desk::new();
    let grid = (desk.root.add(UIA_DataGridControlTypeId, "Sheet").offering(UIA_GridPatternId))
        .with(UIA_GridRowCountPropertyId, 1001)
        .with(UIA_GridColumnCountPropertyId, 2);
    let cells: Vec<_> = (0..2001).map(|number| grid.add(UIA_DataItemControlTypeId, &format!("n{number}"))).collect();
    cells[1998].set(UIA_ValueValuePropertyId, TEXT);
    cells[1999].set(UIA_IsPasswordPropertyId, true);
    cells[1997].set(UIA_ValueValuePropertyId, "");
    cells[2000].clone().offering(UIA_VirtualizedItemPatternId).is_virtual.store(true, Ordering::Relaxed);
    let (controls, incomplete) = desk.read(EVERYTHING, &time());
    assert!(controls[1].internal.grid && controls.len() == 1002 && incomplete.unwrap().contains("1001 rows"));
    let read = desk.uia.cells(&desk.view, &controls[1], &CellRange::parse("A999:D1005").unwrap(), &time());
    assert_eq!(read.unwrap(), [["n1996", ""], [TEXT, ""], ["n2000", ""]]);
}

#[test]
fn a_password_control_stays_closed_even_if_its_app_tells_all() {
    let desk = Desk::new();
    let password = desk.field(UIA_EditControlTypeId, "PIN").offering(UIA_TextPatternId);
    *password.ranges.lock() = vec!["hunter2".into(); 2];
    let inner = password.add(UIA_TextControlTypeId, "hunter2");
    let known = desk.named("hunter2");
    password.with(UIA_ValueValuePropertyId, "hunter2").set(UIA_IsPasswordPropertyId, true);
    *desk.root.app.reported.lock() = Some(inner);

    let focused = desk.uia.focused_element(&desk.view, 100, &time()).unwrap().unwrap().control;
    let seen = (
        desk.read(EVERYTHING, &time()),
        desk.uia.selected_text(&desk.view, &focused, 100, &time()),
        desk.uia.control(&desk.view, &known.id, 100, &time()),
        desk.uia.hit_test(&desk.view, &desk.named("Window"), Point::default(), &time()),
    );
    assert!(focused.password && !format!("{focused:?} {seen:?}").contains("hunter2"), "{seen:?}");
}

#[test]
fn a_control_that_has_changed_is_sent_nothing() {
    let desk = Desk::new();
    let refused = |name: &str, change: &dyn Fn(&Widget)| {
        let (widget, control) = (desk.button(name), desk.named(name));
        change(&widget);
        refusal(desk.perform(&control, Operation::Do(Invoke)))
    };
    let disown = |widget: &Widget| {
        widget.set(UIA_BoundingRectanglePropertyId, [0.0; 4]);
        desk.root.children.lock().clear();
    };
    for (outcome, code) in [
        (refused("Gone", &|it| *it.failure.lock() = Some(UIA_E_ELEMENTNOTAVAILABLE)), Code::StaleElement),
        (refused("Recycled", &|it| it.set(UIA_RuntimeIdPropertyId, [9, 9])), Code::StaleElement),
        (refused("Disowned", &disown), Code::StaleElement),
        (refused("Disabled", &|it| it.set(UIA_IsEnabledPropertyId, false)), Code::TargetDisabled),
        (refused("Plain", &|it| it.patterns.lock().clear()), Code::UnsupportedPattern),
        (refused("Elevated", &|it| *it.failure.lock() = Some(0x8007_0005)), Code::IntegrityMismatch),
    ] {
        assert_eq!(outcome, (code, Some(false)));
    }
    assert_eq!(desk.log(), [""; 0]);
}

#[test]
fn another_agent_finds_a_control_by_its_id() {
    let desk = Desk::new();
    let _ = (desk.button("Same"), desk.button("Same"));
    let second = desk.read(EVERYTHING, &time()).0.pop().unwrap();
    desk.root.children.lock()[1].set(UIA_NamePropertyId, "Second");
    connected(&desk.root.app).perform(&desk.view, &second, Operation::Do(Invoke), &time()).unwrap();
    assert_eq!(desk.log(), ["Second: Invoke"]);
}

#[test]
fn an_action_that_was_given_up_is_never_made_later() {
    let desk = Desk::new();
    let (button, control) = (desk.button("Pay"), desk.named("Pay"));
    let stalled_in = |call| {
        *button.delay.lock() = Some((call, STALL));
        let outcome = desk.uia.perform(&desk.view, &control, Operation::Do(Invoke), &less_than_a_stall());
        std::thread::sleep(STALL);
        (refusal(outcome.map(|()| control.clone())), desk.log().len())
    };
    assert_eq!(stalled_in("GetCurrentPatternAs"), ((Code::TargetNotResponding, Some(false)), 0));
    assert_eq!(stalled_in("Invoke"), ((Code::TargetNotResponding, None), 1));
}

#[test]
fn a_tree_that_stops_short_says_so() {
    let desk = Desk::new();
    let buttons = ["First", "Stuck", "Last"].map(|name| desk.button(name));
    let summary = |(controls, incomplete): (Vec<Control>, Option<String>)| (controls.len(), incomplete.is_some());
    assert_eq!(summary(desk.read(EVERYTHING, &time())), (4, false));
    assert_eq!(summary(desk.read(TreeOptions { max_visited: 2, ..EVERYTHING }, &time())), (2, true));
    *buttons[1].delay.lock() = Some(("FindAll", STALL));
    assert_eq!(summary(desk.read(EVERYTHING, &less_than_a_stall())), (3, true));
}

#[test]
fn the_focus_is_found_when_the_system_lags() {
    let desk = Desk::new();
    desk.field(UIA_EditControlTypeId, "Name");
    *desk.root.app.reported.lock() = Some(desk.root.clone());
    let focused = || desk.uia.focused_element(&desk.view, 100, &time()).unwrap().map(|node| node.control.name);
    assert_eq!(focused(), None);
    assert!(desk.perform(&desk.named("Name"), Operation::Focus).unwrap().focused);
    assert_eq!((focused().as_deref(), desk.log()), (Some("Name"), vec!["Name: SetFocus".into()]));
}

#[test]
fn a_point_tells_the_control_from_its_cover() {
    let desk = Desk::new();
    let caption = desk.button("Save").add(UIA_TextControlTypeId, "Caption");
    let (control, cover) = (desk.named("Save"), desk.button("Cover"));
    let hit = |widget: &Arc<Widget>| {
        *desk.root.app.reported.lock() = Some(widget.clone());
        desk.uia.hit_test(&desk.view, &control, Point::default(), &time()).unwrap()
    };
    assert_eq!((hit(&caption), hit(&desk.root)), (Hit::Control, Hit::Container));
    assert!(matches!(hit(&cover), Hit::Other(what) if what.contains("Cover")));
}

#[test]
fn each_kind_of_event_is_heard_until_the_subscription_ends() {
    let desk = Desk::new();
    let (client, activity) = (doubles::client(&desk.root.app), &desk.uia.station.activity);
    let root = client.of_window(Hwnd(0)).unwrap().0;
    let subscription = Subscription::new(&client.automation.0, root.clone(), desk.uia.station.clone(), Hwnd(0));
    let handlers = desk.root.app.handlers.lock().clone();
    for kind in ["event", "structure", "property"] {
        let (handler, before) = (handlers.iter().find(|own| own.0 == kind).unwrap().1 as *mut _, activity.mark());
        // SAFETY: the handler was registered as this kind, and the subscription keeps it alive.
        let heard = unsafe {
            match kind {
                "event" => IUIAutomationEventHandler::from_raw_borrowed(&handler)
                    .map(|it| it.HandleAutomationEvent(&root, UIA_Invoke_InvokedEventId)),
                "structure" => IUIAutomationStructureChangedEventHandler::from_raw_borrowed(&handler)
                    .map(|it| it.HandleStructureChangedEvent(&root, StructureChangeType_ChildAdded, std::ptr::null())),
                _ => IUIAutomationPropertyChangedEventHandler::from_raw_borrowed(&handler)
                    .map(|it| it.HandlePropertyChangedEvent(&root, UIA_NamePropertyId, &VARIANT::default())),
            }
        };
        assert!(heard.unwrap().is_ok() && activity.mark() > before, "{kind}");
    }
    drop(subscription);
    assert_eq!(*desk.root.app.handlers.lock(), []);
}
