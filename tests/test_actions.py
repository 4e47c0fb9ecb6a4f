"""Each action makes the app's own handler run, and reports what happened."""

import pytest
from harness import FIXTURES, SYSTEM_PYTHON, App, eventually, middle, pixel_of

RED = (255, 0, 0)


@pytest.mark.parametrize("script", ["gtk3_app.py", "qt_app.py"])
@pytest.mark.parametrize("tool", ["vm_click", "vm_invoke"])
def test_a_menu_item_runs(desk, script, tool):
    app = App(desk, script)
    desk(tool, **app.control("File"))
    desk(tool, **app.control("Export"))
    assert eventually(lambda: app.log) == ["Export"]


def test_a_check_menu_item_and_a_context_menu(desk, app):
    assert desk("vm_invoke", **app.control("File"))["verified"] is True
    assert desk("vm_invoke", **app.control("Wrap"))["verified"] is True
    opened = desk("vm_click", **app.control("Canvas"), button="right", observe_after="controls")
    assert 'MenuItem "Polish"' in opened["after"]["controls"] and opened["effect"]["opened"]
    desk("vm_click", **app.control("Polish"))
    assert app.log == [["Wrap", True], "Polish"]


def test_a_qt_context_menu_can_be_read(desk, qt):
    qt('notes.setPlainText("some text")')
    desk("vm_click", **qt.control("Notes"), button="right")
    desk("vm_invoke", handle=qt.handle, name_contains="select all")
    assert qt("notes.textCursor().selectedText()") == "some text"


@pytest.mark.parametrize(
    ("script", "methods"),
    [
        ("gtk3_app.py", ["mouse", "accessibility"]),
        ("gtk4_app.py", ["mouse"] * 2),
        ("qt_app.py", ["mouse"] * 2),
    ],
)
def test_a_check_box_is_ticked_and_an_item_picked(desk, script, methods):
    app = App(desk, script)
    combo = {"handle": app.handle, "control_type": "ComboBox"}
    results = [desk("vm_invoke", **app.control("Agree")), desk("vm_set_value", **combo, value="quince")]
    assert app.log == [["Agree", True], ["Fruit", "Quince"]]
    assert [(result["verified"], result["method"]) for result in results] == [(True, method) for method in methods]
    assert desk.refused("invalid_argument", "vm_set_value", **combo, value="Kiwi")["choices"] == [
        "Apple",
        "Pear",
        "Quince",
    ]
    desk("vm_invoke", **app.control("Agree"))
    assert app.log[2:] == [["Agree", False]]


def test_values_are_set_and_read_back(desk, app):
    for name, value in [("Volume", 7), ("Copies", "3"), ("Name", "日本 🙂")]:
        assert desk("vm_set_value", **app.control(name), value=value)["verified"] is True
    assert (app.log, app('widgets["Name"].get_text()')) == ([["Volume", 7], ["Copies", 3]], "日本 🙂")
    assert (
        "from 0 to 10" in desk.refused("invalid_argument", "vm_set_value", **app.control("Volume"), value=11)["reason"]
    )


def test_an_app_that_undoes_a_change_is_not_verified_and_not_tried_again(desk, app):
    app('widgets["Agree"].connect("toggled", lambda box: box.set_active(False))')
    assert desk("vm_invoke", **app.control("Agree"))["verified"] is False
    assert app.log == [["Agree", True], ["Agree", False]]


def test_a_click_is_verified_only_by_what_was_expected(desk, app):
    nothing = desk("vm_click", **app.control("Idle"))
    assert (nothing["verified"], nothing["effect"]["changed"]) == (None, False) and "nothing" in nothing["next"]

    app('widgets["First"].connect("clicked", lambda _: GLib.timeout_add(600, lambda: status.set_text("Done")))')
    done = desk(
        "vm_click",
        handle=app.handle,
        automation_id="first-button",
        expect={"kind": "control_exists", "control_name": "Done"},
    )
    assert done["verified"] is True and done["effect"]["changed"] and app("status.get_text()") == "Done"

    error = desk.refused(
        "assertion_failed", "vm_click", **app.control("Second"), expect={"kind": "window_gone", "timeout_ms": 200}
    )
    assert "did run" in error["reason"] and (error["dispatched"], error["retryable"]) == (True, False)
    desk.refused("invalid_argument", "vm_click", **app.control("Third"), expect={"kind": "control_exists"})
    assert app.log == ["First", "Second"]


def test_pointer_actions_arrive_as_asked(desk, app):
    def events(*kinds):
        return [event for event in app("[pointer.pop(0) for _ in list(pointer)]") if event["type"] in kinds]

    x, y = app('where("Canvas")')
    desk("vm_move", **app.control("Canvas"))
    assert len(events("enter-notify", "button-press")) == 1

    desk("vm_click", **app.control("Canvas"), count=2, modifiers=["ctrl"])
    assert [event.get("ctrl") for event in events("button-press", "2button-press")] == [True, True, None]

    observed = desk("vm_scroll", **app.control("Canvas"), delta_y=2, delta_x=-1, max_size=300)["after"]
    assert sorted(event["direction"] for event in events("scroll")) == ["down", "down", "left"]

    start, end = (pixel_of(observed, point) for point in [(x - 50, y), (x + 50, y + 20)])
    desk(
        "vm_drag",
        observation_id=start["observation_id"],
        **{"from": f"[{start['x']}, {start['y']}]"},
        to=f"{end['x']},{end['y']}",
    )
    press, release = events("button-press", "button-release")
    assert press["at"] + release["at"] == pytest.approx([x - 50, y, x + 50, y + 20], abs=2)

    assert desk("vm_click", x=x, y=y, button="MIDDLE")["unchecked"]
    assert [(event["button"], event["at"]) for event in events("button-press")] == [(2, [x, y])]


def test_two_clicks_are_never_a_double_click(desk, app):
    for _ in range(3):
        desk("vm_click", **app.control("Branch"), settle_ms=0, observe_after="none")
    assert app.log == []
    for _ in range(8):
        desk("vm_click", **app.control("Branch"), count=2)
    assert app.log == ["row-activated"] * 8


def test_rows_expand_and_select(desk, app):
    assert desk("vm_invoke", **app.control("Branch"), action="expand")["verified"] is True
    assert desk("vm_invoke", **app.control("Leaf"), action="select")["verified"] is True
    assert app("store[table.get_selection().get_selected()[1]][0]") == "Leaf"
    desk.refused("invalid_argument", "vm_invoke", **app.control("Branch"))


def test_scrolling_is_read_back_and_a_far_control_is_brought_into_view(desk, app):
    assert desk("vm_invoke", **app.control("Far pane"), action="ScrollUp")["verified"] is False
    assert desk("vm_invoke", **app.control("Far pane"), action="ScrollDown")["verified"] is True
    assert app('widgets["Far pane"].get_vadjustment().get_value()') > 0
    desk("vm_click", **app.control("Far 17"))
    assert desk("vm_invoke", **app.control("Far 3"), action="ScrollIntoView")["verified"] is True
    desk("vm_click", **app.control("Far 3"))
    assert app.log == ["Far 17", "Far 3"]


def test_a_far_row_of_a_qt_list_is_scrolled_to(desk, qt):
    qt('rows.addItems([f"Row {number}" for number in range(300)])')
    desk("vm_click", **qt.control("Row 250"))
    assert qt.log[-1] == ["Rows", "Row 250"]


def test_a_qt_scroll_area_hides_its_content_and_scrolls_without_the_wheel(desk, qt):
    shown = desk("vm_observe", handle=qt.handle, controls=True)["controls"]
    assert '"Far 0"' in shown and '"Far 3"' not in shown
    assert desk("vm_invoke", **qt.control("Far pane"), action="ScrollDown")["verified"] is True
    for name in ["Far 3", "Far 11", "Far 0"]:
        desk("vm_click", **qt.control(name))
    assert qt.log == ["Far 3", "Far 11", "Far 0"]


@pytest.mark.parametrize("script", ["gtk3_app.py", "qt_app.py"])
def test_a_key_for_a_check_box_does_not_click_it_too(desk, script):
    app = App(desk, script)
    desk("vm_key", **app.control("Agree"), keys="space")
    assert app.log == [["Agree", True]]


def test_an_item_of_a_closed_menu_is_named_as_such(desk, app):
    assert "path as menu" in desk.refused("no_control", "vm_click", **app.control("Export", timeout_ms=0))["next"]


def test_expecting_a_window_means_a_new_one(desk, app):
    opens = {"kind": "window_exists", "timeout_ms": 1000}
    desk.refused("assertion_failed", "vm_click", **app.control("First"), expect=opens)
    assert desk("vm_click", **app.control("Ask"), expect=opens)["verified"] is True


def test_gtk4_pages_that_are_not_shown_stay_out_of_reach(desk, gtk4):
    for name, page in [("Two", 1), ("One", 0)]:
        shown = desk("vm_invoke", **gtk4.control(name), observe_after="controls")["after"]["controls"]
        assert gtk4("pages.get_current_page()") == page
        assert shown.count("On page") == 1 and f"On page {name}" in shown
    desk.refused("no_control", "vm_click", **gtk4.control("On page Two", timeout_ms=0))


@pytest.mark.parametrize("look", ["plain", "shadows", "doubled"])
def test_gtk4_rectangles_match_pixels_after_a_move(desk, x11, look):
    if look == "shadows":
        desk.shell(f"{SYSTEM_PYTHON} '{FIXTURES}/x_probe.py' composite > ~/compositor &")
        eventually(lambda: (desk.files / "compositor").exists() and (desk.files / "compositor").read_text())
    app = App(desk, "gtk4_app.py", env={"GDK_SCALE": "2"} if look == "doubled" else {})
    moved = desk("vm_window", handle=app.handle, action="move", x=300, y=200)
    assert moved["verified"] and (moved["window"]["rect"]["left"], moved["window"]["rect"]["top"]) == (300, 200)
    left, top, *_ = x11("window", "GTK 4 fixture")["frame"]
    assert (left < 300 and top < 200) if look == "shadows" else (left, top) == (300, 200)

    rect = desk("vm_find_controls", **app.control("Red"))["matches"][0]["rect"]
    observed = desk("vm_observe", handle=app.handle)
    image = observed.image
    red = [(x + 300, y + 200) for y in range(image.height) for x in range(image.width) if image.getpixel((x, y)) == RED]
    painted = [*red[0], red[-1][0] + 1, red[-1][1] + 1]
    assert [rect[edge] for edge in ("left", "top", "right", "bottom")] == pytest.approx(painted, abs=1)
    desk("vm_click", **pixel_of(observed, middle(rect)))
    assert app.log == ["Red"]


def test_a_drag_goes_from_one_named_control_to_another(desk, app):
    ends = {"from": {"control_name": "Canvas"}, "to": {"control_name": "Third"}}
    desk("vm_drag", handle=app.handle, **ends)
    press, release = (event["at"] for event in app("pointer") if "at" in event)
    assert press + release == pytest.approx(app("where('Canvas') + where('Third')"), abs=2)
    for code, name in [("target_disabled", "Locked"), ("covered", "Far 19"), ("no_control", "Nowhere")]:
        desk.refused(code, "vm_drag", handle=app.handle, **ends | {"to": {"control_name": name}}, timeout_ms=0)
    assert len([event for event in app("pointer") if "at" in event]) == 2


def test_a_window_is_awaited_by_its_title(desk, app):
    waiting = desk.begin("vm_wait", kind="window_exists", title_contains="LATER")
    assert not desk("vm_wait", kind="window_exists", title_contains="later", check_only=True)["satisfied"]
    app("window.set_title('Sooner or later')")
    assert waiting.result()["handle"] == app.handle
    assert not desk("vm_wait", kind="window_gone", title_contains="later", check_only=True)["satisfied"]


def test_a_control_behind_another_tab_is_refused_as_not_shown(desk, app):
    tabs = "[tabs := Gtk.Notebook(), [tabs.append_page(Gtk.Button(label=name)) for name in ['Front', 'Back']], "
    app(tabs + "(own := Gtk.Window(title='Tabs')).add(tabs), own.show_all()] and None")
    handle = desk("vm_wait", kind="window_exists", title_contains="Tabs")["handle"]
    desk("vm_click", handle=handle, control_name="Front")
    assert (
        "another tab"
        in desk.refused("no_control", "vm_click", handle=handle, control_name="Back", timeout_ms=0)["reason"]
    )
