"""Trees, diffs, screenshots, reads and waits."""

import re

import pytest
from harness import App, eventually, middle, pixel_of
from PIL import ImageChops


def index_of(outline, text):
    return int(re.search(rf"\[(\d+)\] {text}", outline)[1])


def test_the_tree_holds_what_is_on_screen_where_the_app_says_it_is(desk, app):
    observed = desk("vm_observe", handle=str(app.handle), controls="true")
    tree = observed["controls"]
    assert 'Text "Idle"' in tree and re.search(r'Button "Locked" \S+ \S+ disabled', tree)
    assert "Far 19" not in tree and "Export" not in tree and observed["controls_truncated"] is False
    x, y, width, height = map(int, re.search(r'"First" id=first-button \((\d+),(\d+) (\d+)x(\d+)\)', tree).groups())
    assert [x + width // 2, y + height // 2] == app('where("First")')
    assert observed.image.size == (observed["screenshot"]["width"], observed["screenshot"]["height"])

    everything = desk("vm_observe", pid=app.pid, controls=True, offscreen=True, screenshot=False)
    assert re.search(r'"Far 19".* offscreen', everything["controls"]) and everything.png is None


def test_a_diff_holds_only_real_changes_and_indexes_stay(desk, app):
    before = desk("vm_observe", handle=app.handle, controls=True)
    app('widgets["Agree"].set_active(True)')
    app('right.remove(widgets["Canvas"])')
    app('add("New", Gtk.Button(label="New"), "clicked", box=right).show()')
    desk("vm_wait", kind="control_exists", **app.control("New"), **{"assert": True})
    desk("vm_wait", kind="screen_still", duration_ms=100)
    after = desk("vm_observe", handle=app.handle, diff_from=before["observation_id"])
    diff = after["controls_diff"]
    names = {kind: [re.search('"(.*?)"', line)[1] for line in lines] for kind, lines in diff.items()}
    assert names == {"added": ["New"], "removed": ["Canvas"], "changed": ["Agree"]}
    assert index_of(diff["changed"][0], "CheckBox") == index_of(before["controls"], "CheckBox")
    assert f"[{index_of(diff['added'][0], 'Button')}]" not in before["controls"]

    clicked = desk(
        "vm_click",
        observation_id=after["observation_id"],
        index=index_of(before["controls"], "CheckBox"),
        observe_after="diff",
    )
    assert any('"Agree"' in line and "toggle=off" in line for line in clicked["after"]["controls_diff"]["changed"])
    assert app.log == [["Agree", True], ["Agree", False]]


def test_subtrees_and_limits_say_what_they_leave_out(desk, app):
    pane = desk.find(app.handle, control_name="Far pane")
    subtree = desk("vm_observe", **pane, offscreen=True)["controls"].splitlines()
    assert len(subtree) == 21 and "Far pane" in subtree[0]
    assert desk("vm_find_controls", **pane, name_contains="far 1")["total_matches"] == 11
    for limit in [{"max_nodes": 5}, {"max_chars": 200}, {"max_depth": 1}]:
        cut = desk("vm_observe", handle=app.handle, controls=True, **limit)
        assert cut["controls_truncated"] and next(iter(limit)) in cut["truncated_because"] and cut["next"]
    assert desk("vm_find_controls", **app.control("Far 19"), max_visited=10)["status"] == "incomplete"
    assert desk("vm_find_controls", **app.control("Far 20"))["status"] == "not_found"


def test_marks_and_zoom(desk, app):
    plain, marked = (desk("vm_observe", handle=app.handle, marks=marks) for marks in (False, True))
    rect = desk("vm_find_controls", **app.control("Second"))["matches"][0]["rect"]
    corner = pixel_of(plain, (rect["right"] - 1, rect["bottom"] - 1))
    assert ImageChops.difference(plain.image, marked.image).getpixel((corner["x"], corner["y"])) != (0, 0, 0)

    centre = pixel_of(plain, middle(rect))
    region = [centre["x"] - 40, centre["y"] - 20, centre["x"] + 40, centre["y"] + 20]
    zoomed = desk("vm_observe", observation_id=plain["observation_id"], region=region)
    assert zoomed.image.size == (320, 160) and zoomed["screenshot"]["scale"] == 4
    desk.refused("invalid_argument", "vm_click", observation_id=zoomed["observation_id"], x=320, y=80)
    desk("vm_click", observation_id=zoomed["observation_id"], x=160, y=80)

    screen = desk("vm_observe", max_size=750, display=0)
    assert screen.image.size == (750, 500)
    desk("vm_click", **pixel_of(screen, app('where("Third")')))
    assert app.log == ["Second", "Third"]


def test_a_list_of_5000_rows_gets_a_bounded_answer(desk, app):
    app("fill(5000)")
    observed = desk("vm_observe", handle=app.handle, controls=True)
    assert '"Row 0"' in observed["controls"] and observed["controls"].count("DataItem") < 30
    assert observed["controls_truncated"] and "5001 rows" in observed["truncated_because"]
    assert desk("vm_read", handle=app.handle, range="A5000:C5009")["rows"] == [
        [f"Row {n}", str(n * n)] for n in (4998, 4999)
    ]

    app("table.scroll_to_cell(Gtk.TreePath(3000), None, True, 0.5, 0)")
    desk("vm_click", **app.control("Row 2999", timeout_ms=20_000))
    assert app("store[table.get_selection().get_selected()[1]][0]") == "Row 2999"


def test_a_far_row_is_found_and_scrolled_to(desk, app):
    app("fill(400)")
    desk("vm_click", **app.control("Row 321"))
    assert app("store[table.get_selection().get_selected()[1]][0]") == "Row 321"


def test_chromium_without_accessibility_says_why_it_is_empty(desk, browser):
    desk.shell("gsettings set org.gnome.desktop.interface toolkit-accessibility false")
    page = browser(env={"ACCESSIBILITY_ENABLED": "0", "GNOME_ACCESSIBILITY": "0"})
    observed = desk("vm_observe", handle=page.handle, controls=True)
    assert observed.png and "controls" not in observed
    assert "accessibility" in observed["stale_risk"] and "ACCESSIBILITY_ENABLED" in observed["next"]


def test_chromiums_sleeping_tree_is_woken_by_the_first_look(desk, browser):
    assert 'Text "Order fruit"' in desk("vm_observe", handle=browser().handle, controls=True)["controls"]


def everything_readable(desk, handle):
    observed = desk("vm_observe", handle=handle, controls=True, offscreen=True)
    return str(
        [
            observed,
            desk("vm_read", handle=handle),
            desk("vm_find_controls", handle=handle, control_type="Edit"),
            desk("vm_windows"),
        ]
    )


@pytest.mark.parametrize("script", ["gtk4_app.py", "qt_app.py"])
def test_text_already_in_a_password_field_is_never_read(desk, script):
    app = App(desk, script)
    app("password.grab_focus()" if script.startswith("gtk") else "(password.setFocus(), password.selectAll())")
    readable = everything_readable(desk, app.handle)
    assert " password " in readable and "-text" not in readable


def test_secrets_appear_in_no_result_even_where_the_app_repeats_them(desk, app):
    before = desk("vm_observe", handle=app.handle, controls=True)
    results = [
        desk("vm_type", **app.control("Password"), text="hunter2-pw", observe_after="controls"),
        desk("vm_type", **app.control("Name"), text='tok"en-77', secret=True, observe_after="diff"),
        desk("vm_set_value", **app.control("Notes"), value="q9z", secret=True),
    ]
    assert app('[widgets["Password"].get_text(), widgets["Name"].get_text(), text()]') == [
        "hunter2-pw",
        'tok"en-77',
        "q9z",
    ]
    assert [result["verified"] for result in results] == [None, True, True]
    app('status.set_text(widgets["Password"].get_text()), window.set_title(widgets["Name"].get_text())')
    results += [
        desk("vm_observe", handle=app.handle, diff_from=before["observation_id"]),
        desk.refused("not_allowed", "vm_read", **app.control("Password")),
        desk("vm_wait", kind="control_matches", **app.control("Password"), value="hunter2-pw", check_only=True),
    ]
    assert results[-1]["satisfied"] is False
    shown = str(results) + everything_readable(desk, app.handle)
    assert "[redacted]" in shown and not any(part in shown for part in ["hunter2", "en-77", "q9z"])


def test_long_text_is_cut_between_characters_and_can_be_paged(desk, app):
    text = "a" * 511 + "🙂" * 300
    app(f'widgets["Notes"].get_buffer().set_text({text!r})')
    (match,) = desk("vm_find_controls", **app.control("Notes"))["matches"]
    assert (match["value"], match["value_truncated"]) == (text[:512], True)
    pages, offset = [], 0
    while offset is not None:
        page = desk("vm_read", **app.control("Notes"), max_chars=256, offset=offset)
        pages.append(page["text"])
        offset = page["next_offset"]
    assert ("".join(pages), len(pages), page["total_chars"]) == (text, 4, 811)


def test_focus_and_selection_are_reported(desk, app):
    app('widgets["Name"].set_text("hello"), widgets["Name"].grab_focus(), widgets["Name"].select_region(1, 3)')
    observed = desk("vm_observe", handle=app.handle)
    assert (observed["focused"]["name"], observed["selected_text"]) == ("Name", "el")
    app('widgets["Third"].grab_focus()')
    listed = desk("vm_windows")
    assert (listed["foreground"], listed["focused_control"]["name"]) == (app.handle, "Third")


def test_waits_follow_the_app(desk, app):
    cases = [
        (
            'widgets["Locked"].set_sensitive(True)',
            {"kind": "control_matches", **app.control("Locked"), "enabled": True},
        ),
        ('widgets["Name"].set_text("x")', {"kind": "control_matches", **app.control("Name"), "value": "x"}),
        (
            'widgets["Agree"].set_active(True)',
            {"kind": "control_matches", **desk.find(app.handle, control_name="Agree"), "state": {"toggle": "on"}},
        ),
        ('widgets["Third"].hide()', {"kind": "control_gone", **app.control("Third")}),
        ('widgets["Third"].show()', {"kind": "control_exists", **app.control("Third")}),
        ('open("made", "w").close()', {"kind": "file_exists", "path": "$HOME/made"}),
        ('__import__("subprocess").Popen(["sleep", "1"]) and None', {"kind": "process_running", "name": "sleep"}),
        ("None", {"kind": "process_exit", "name": "sleep"}),
        ("window.hide()", {"kind": "window_gone", "handle": app.handle}),
        ("window.show()", {"kind": "window_foreground", "pid": app.pid}),
    ]
    for change, condition in cases:
        assert desk("vm_wait", **condition, check_only=True)["satisfied"] is False, condition
        waiting = desk.begin("vm_wait", **condition)
        app(change)
        assert waiting.result()["satisfied"] is True, condition


def test_what_is_ambiguous_or_unreadable_satisfies_no_wait(desk, app):
    several = desk.refused(
        "assertion_failed",
        "vm_wait",
        kind="control_matches",
        handle=app.handle,
        control_type="Button",
        enabled=True,
        timeout_ms=50,
        **{"assert": True},
    )
    assert several["last"]["status"] == "multiple"
    blind = App(desk, "gtk3_app.py", "Blind", env={"NO_AT_BRIDGE": "1"})
    gone = desk("vm_wait", kind="control_gone", **blind.control("First"), check_only=True)
    assert (gone["satisfied"], gone["last"]["status"]) == (False, "incomplete")
    desk.refused("invalid_argument", "vm_wait", kind="control_exists", **app.control("Name"), value="ignored")


def test_what_was_not_seen_is_not_called_gone(desk, app):
    whole = desk("vm_observe", handle=app.handle, controls=True)
    part = desk("vm_observe", handle=app.handle, diff_from=whole["observation_id"], max_nodes=3)
    assert part["controls_truncated"] and part["controls_diff"]["removed"] == []
    desk("vm_window", handle=app.handle, action="minimize")
    assert desk("vm_wait", kind="control_gone", **app.control("First"), check_only=True)["satisfied"] is False


def test_a_password_stays_secret_when_typing_it_fails_midway(desk, app):
    app('widgets["Password"].connect("changed", lambda entry: entry.get_text() == "hunter2-pw" and ask())')
    desk.refused("partial_input", "vm_type", **app.control("Password"), text="hunter2-pw\n")
    app('widgets["Password"].set_visibility(True), status.set_text(widgets["Password"].get_text())')
    assert "hunter2" not in everything_readable(desk, app.handle)


def test_a_caret_is_still_but_a_counter_is_not(desk, app):
    desk("vm_click", **app.control("Name"))
    frames = {desk("vm_observe", handle=app.handle).png}
    eventually(lambda: frames.add(desk("vm_observe", handle=app.handle).png) or len(frames) > 1)
    assert desk("vm_wait", kind="screen_still", duration_ms=1500, timeout_ms=5000)["satisfied"] is True
    app("GLib.timeout_add(50, lambda: status.set_text(str(GLib.get_monotonic_time())) or True)")
    assert (
        desk("vm_wait", kind="screen_still", handle=app.handle, duration_ms=500, timeout_ms=800)["satisfied"] is False
    )
