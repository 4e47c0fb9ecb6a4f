"""Windows, input and standard controls, judged by the Win32 fixture's own log."""

import time

import pytest
from harness import eventually, pixel_of
from secrets_harness import passwords
from windows_harness import IS_NATIVE, Win32App

pytestmark = pytest.mark.windows
TEXT = "héllo Ñandú ÀÉ Spaß 日本語 🙂 <a> 30% {b} ^+~"
ARCHITECTURES = pytest.mark.parametrize("architecture", ["x86_64", "i686"])


@ARCHITECTURES
@pytest.mark.smoke
def test_each_standard_control_is_read(win, architecture):
    app = Win32App(win, architecture=architecture)
    lines = win("vm_observe", handle=app.handle, controls=True)["controls"].splitlines()
    for kind, name, *details in [
        ("Button", "Cut", "disabled"),
        ("CheckBox", "Agree", "toggle=off"),
        ("Edit", "Password", "password"),
        ("ComboBox", "Fruit", 'value="Apple"', "collapsed"),
        ("Slider", "Volume"),
        ("ListItem", "Size 1"),
        ("HeaderItem", "Square"),
        ("ListItem", "Row 3"),
        ("TreeItem", "Branch", "collapsed"),
        ("TabItem", "General", "selected"),
    ]:
        assert [line for line in lines if f'{kind} "{name}"' in line and all(part in line for part in details)], lines
    assert "Idle" in win("vm_read", handle=app.handle)["text"]
    assert win("vm_read", **app.control("Rows"), range="A20:C21")["rows"] == [["Row 19", "361"], ["Row 20", "400"]]
    (first,) = win("vm_find_controls", handle=app.handle, control_name="First")["matches"]
    assert first["rect"] == app.rect("First")


@ARCHITECTURES
@pytest.mark.smoke
def test_each_action_reaches_the_apps_own_handler(win, architecture):
    app = Win32App(win, architecture=architecture)
    for tool, name, arguments, verified, logged in [
        ("vm_invoke", "First", {}, None, "First"),
        ("vm_invoke", "Agree", {}, True, "Agree 1"),
        ("vm_invoke", "Tea", {"action": "Select"}, True, "Tea"),
        ("vm_set_value", "Name", {"value": TEXT}, True, "Name changed"),
        ("vm_set_value", "Fruit", {"value": "quince 日本"}, True, "Fruit 2"),
        ("vm_set_value", "Volume", {"value": 7}, True, "Volume 7"),
        ("vm_invoke", "Size 25", {"action": "Select"}, True, "Size 25"),
        ("vm_invoke", "Row 27", {"action": "Select"}, True, "Row 27"),
        ("vm_invoke", "Branch", {"action": "Expand"}, True, "Expanded Branch"),
        ("vm_invoke", "Leaf", {"action": "Select"}, True, "Leaf"),
        ("vm_click", "Place 28", {}, None, "Place 28"),
        ("vm_invoke", "Fonts", {"action": "Select"}, True, "Tab 1"),
        ("vm_click", "Bold", {}, None, "Bold"),
        ("vm_invoke", "Print", {}, None, "Print"),
    ]:
        assert win(tool, **app.control(name), **arguments, observe_after="none")["verified"] is verified, name
        assert app.log[-1] == logged
    assert app("text", "Name") == TEXT
    win.refused("target_disabled", "vm_click", **app.control("Cut", timeout_ms=0))
    assert "Cut" not in app.log


@pytest.mark.skipif(IS_NATIVE, reason="there UI Automation operates the rows, whatever the app's architecture")
def test_no_structure_is_written_across_architectures(win):
    own, foreign = Win32App(win), Win32App(win, architecture="i686")
    assert win("vm_invoke", **own.control("Row 1"), action="Toggle")["verified"]
    assert (
        win.refused("unsupported_pattern", "vm_invoke", **foreign.control("Row 1"), action="Toggle")["dispatched"]
        is False
    )
    assert win("vm_invoke", **foreign.control("Row 2"), action="Select")["method"] == "mouse"
    assert (own.log, foreign.log) == (["Ticked 1"], ["Row 2"])


@pytest.mark.skipif(IS_NATIVE, reason="only Wine's desktop echoes a move")
def test_a_press_waits_for_the_echo_of_its_move(win, win32):
    (desktop,) = win.windows.processes("explorer.exe", "/desktop")
    x, y = win32.where("First")
    desktop.suspend()
    try:
        click = win.begin("vm_click", x=x, y=y, observe_after="none")
        time.sleep(0.5)
        assert win32.log == []
    finally:
        desktop.resume()
    click.result()
    assert win32.log == ["First"]


def test_a_group_box_covers_nothing(win, win32):
    win("vm_click", **win32.control("Agree"))
    assert win32.log == ["Agree 1"]


def test_a_selection_that_leaves_the_keyboard_elsewhere_says_so(win, win32):
    win("vm_click", **win32.control("Notes", control_type="Edit"))
    selected = win("vm_invoke", **win32.control("Row 1"), action="Select")
    win("vm_key", keys="x")
    assert ("keyboard" in selected.get("warning", "")) == (win32.notes() == "x")


def test_an_open_combo_box_lists_its_items_and_takes_a_click(win, win32):
    assert win("vm_invoke", **win32.control("Fruit"), action="Expand")["verified"]
    win("vm_click", **win32.control("Pear"))
    assert win32.log == ["Fruit 1"]
    assert "Pear" in win.refused("invalid_argument", "vm_set_value", **win32.control("Fruit"), value="Fig")["choices"]


def test_a_removed_item_is_stale_and_never_sent_to_its_control(win, win32):
    removed, moved, branch = (
        win.find(win32.handle, control_name=name, control_type=kind)
        for name, kind in [("Row 1", "ListItem"), ("Row 2", "ListItem"), ("Place 1", "TreeItem")]
    )
    win32("remove-row", 1)
    win32("remove-branches")
    for target in [removed, branch]:
        win.refused("stale_element", "vm_invoke", **target, action="Select")
    assert win32.log == []
    win("vm_invoke", **moved, action="Select")
    assert win32.log == ["Row 1"]


def test_a_long_list_is_read_as_far_as_it_shows_and_scrolls(win, win32):
    win32("add-rows", 1500)
    observed = win("vm_observe", handle=win32.handle, controls=True)
    assert observed["controls_truncated"] and observed["controls"].count('ListItem "Row') < 20
    assert win("vm_invoke", **win32.control("Rows"), action="ScrollDown")["method"] == "accessibility"
    assert win32("top-row") == "1"
    assert (
        win("vm_find_controls", handle=win32.handle, control_name="Row 1499", max_visited=200)["status"] == "incomplete"
    )


def test_a_control_under_its_sibling_is_covered(win, win32):
    win32("overlay", "First")
    assert "Overlay" in win.refused("covered", "vm_click", **win32.control("First", timeout_ms=0))["reason"]
    assert win32.log == []


def test_text_is_exact_under_caps_lock_and_in_a_slow_app(win, win32):
    win("vm_key", handle=win32.handle, keys="capslock")
    win32("slowness", 15)
    typed = win("vm_type", **win32.control("Notes"), text=f"{TEXT}\r\nsecond\n")
    win("vm_key", handle=win32.handle, keys="capslock")
    assert (win32.notes(), typed["verified"], win32("keys-down")) == (f"{TEXT}\r\nsecond\r\n", True, "0")
    assert win("vm_type", **win32.control("Notes"), text="new", clear=True)["verified"] and win32.notes() == "new"
    win("vm_key", handle=win32.handle, keys="shift+left")
    assert win("vm_observe", handle=win32.handle)["selected_text"] == "w"


def test_a_slow_app_that_opens_a_dialog_gets_no_key_too_many(win, win32):
    win32("slowness", 60)
    win32.interrupt_after(3)
    assert win.refused("partial_input", "vm_type", **win32.control("Notes"), text="abcyyyy")["applied_chars"] == 3
    assert (win32.notes(), win32.log) == ("abc", [])


def test_an_input_popup_does_not_stop_typing(win, win32):
    win32("popup-after", 2)
    typed = win("vm_type", **win32.control("Notes"), text="circle")
    assert win32.notes() == "circle" and win.window(typed["effect"]["foreground"]["handle"])["kind"] == "popup"


@pytest.mark.parametrize("route", ["by name", "tab", "keys", "no target", "pasted"])
def test_a_password_by_any_route_is_a_secret(win, win32, route):
    secret, name, password = next(passwords(route)), win32.control("Name"), win32.control("Password")
    if route == "by name":
        win("vm_type", **password, text=secret)
    elif route == "tab":
        win("vm_type", **name, text=f"alice\t{secret}")
    elif route == "keys":
        secret = "".join(filter(str.isalnum, secret))
        win("vm_key", **name, sequence=["tab", *secret])
    elif route == "no target":
        win("vm_click", **password)
        win("vm_type", text=secret)
    else:
        win("vm_clipboard_set", text=secret)
        win("vm_key", **password, keys="ctrl+v")
    assert eventually(lambda: win32("text", "Password") == secret)
    win("vm_set_value", **win32.control("Notes"), value=f"alice has {secret}")
    assert win32.notes() == f"alice has {secret}"
    assert win("vm_read", **win32.control("Notes"))["text"] == "alice has [redacted]"


def test_a_password_is_typed_and_never_read(win, win32):
    results = [win("vm_set_value", **win32.control("Password"), value="hunter2-s3cret")]
    assert win32("text", "Password") == "hunter2-s3cret"
    results += [win("vm_observe", handle=win32.handle, controls=True), win("vm_read", handle=win32.handle)]
    assert "hunter2" not in str(results) and "redacted" not in str(results[1:])


def test_keys_and_the_mouse_arrive_as_they_were_named(win, win32):
    x, y = win32.where("Tea")[0], win32.where("Ask")[1]

    def at_blank(tool, **arguments):
        win(tool, **pixel_of(win("vm_observe", handle=win32.handle), (x, y)), **arguments)

    # Wine takes the state of the modifiers from X whenever it moves the pointer.
    at_blank("vm_move")
    at_blank("vm_click", modifiers=["ctrl"])
    assert win32.log[-2:] == [f"down {x} {y} ctrl", f"up {x} {y}"]
    before = len(win32.log)
    win("vm_key", handle=win32.handle, sequence=["f13", "num7", "numenter", "left", "space", "a"])
    at_blank("vm_scroll", delta_y=1, delta_x=1)
    at_blank("vm_click", button="right")
    win("vm_drag", **{"from": [x, y]}, to=[x + 20, y - 5])
    keys = ["key 7c", "key 67", "key 0d extended", "key 25 extended", "key 20", "key 41"]
    assert win32.log[before:] == [*keys, "sideways 120", "wheel -120", "right", f"down {x} {y}", f"up {x + 20} {y - 5}"]
    at_blank("vm_click", count=2)
    assert "double" in win32.log and win32("keys-down") == "0"


def test_a_cancelled_drag_leaves_nothing_down(win, win32):
    x, y = win32.where("Tea")[0], win32.where("Ask")[1]
    # After a move with a modifier down, Wine writes back the state of all keys, and may undo a press that came between.
    win("vm_move", **pixel_of(win("vm_observe", handle=win32.handle), (x, y)))
    call = win.begin("vm_drag", **{"from": [x, y]}, to=[x + 30, y], modifiers=["ctrl"], duration_ms=30_000)
    try:
        eventually(lambda: win32("keys-down") != "0" and win32.log)
    finally:
        call.cancel()
    eventually(lambda: win32("keys-down") == "0")


def test_a_window_is_arranged_and_does_not_drift(win, win32):
    assert win("vm_window", handle=win32.handle, action="move", x=-20, y=90)["verified"]
    place = win32.rect()
    for _ in range(5):
        rect = win.window(win32.handle)["rect"]
        win("vm_window", handle=win32.handle, action="move", x=rect["left"], y=rect["top"])
    assert win32.rect() == place and place["left"] <= -20
    assert win("vm_window", handle=win32.handle, action="resize", width=600, height=500)["verified"]
    assert win32.rect()["right"] - place["left"] >= 600
    for action, state in [("maximize", "maximized"), ("restore", "normal"), ("minimize", "minimized")]:
        assert win("vm_window", handle=win32.handle, action=action)["verified"] and win32("state") == state
    win("vm_click", **win32.control("First"))
    assert (win32.log, win32("foreground")) == (["First"], "Win32 fixture")


def test_a_ghost_stands_for_its_hung_window(win):
    hung, system = Win32App(win, "Stuck"), Win32App(win, "Other")
    hung.freeze()
    eventually(lambda: system("hung", "Stuck") == "1", timeout=20)
    system("ghost", "Stuck")
    listed = win("vm_windows")
    assert listed["foreground"] == hung.handle and "Ghost" not in [window["class"] for window in listed["windows"]]
    started = time.monotonic()
    for tool, arguments in [("vm_key", {"keys": "a"}), ("vm_window", {"action": "minimize"})]:
        assert win.refused("target_not_responding", tool, handle=hung.handle, **arguments)["pid"] == hung.pid
    assert time.monotonic() - started < 3
    hung.thaw()
    assert (hung("state"), hung.log) == ("normal", [])


def test_another_input_desktop_stops_targeted_input(win, win32):
    win32("leave-desktop")
    try:
        assert win("vm_status")["session"] == {"locked": False, "secure_desktop": True}
        win.refused("session_unusable", "vm_click", **win32.control("First"))
    finally:
        win32.thaw()
    eventually(lambda: not win("vm_status")["session"]["secure_desktop"])
    assert win32.log == []


def test_the_clipboard_goes_both_ways_and_waits_its_turn(win, win32):
    win32("hold-clipboard")
    assert win.refused("limit_exceeded", "vm_clipboard_set", text="lost")["retryable"]
    setting = win.begin("vm_clipboard_set", text=TEXT)
    time.sleep(0.3)
    win32.thaw()
    assert setting.result()["verified"]
    win("vm_key", **win32.control("Notes"), keys="ctrl+v")
    assert win32.notes() == TEXT
    win("vm_key", handle=win32.handle, sequence=["shift+left", "ctrl+c"])
    assert win("vm_clipboard_get")["text"] == "~"
