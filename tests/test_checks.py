"""The check chain: what must be refused is refused, and the app's own log shows that nothing reached it."""

import time

import pytest
from harness import FIXTURES, SYSTEM_PYTHON, App, eventually, pixel_of


@pytest.mark.parametrize("tool", ["vm_click", "vm_invoke"])
def test_a_disabled_button_is_refused(desk, app, tool):
    for target in [app.control("Locked", timeout_ms=100), desk.find(app.handle, control_name="Locked")]:
        error = desk.refused("target_disabled", tool, **target)
        assert (error["dispatched"], error["retryable"]) == (False, False)
    assert app.log == []


def test_a_gtk4_button_in_a_disabled_box_is_refused(desk, gtk4):
    desk.refused("target_disabled", "vm_click", **gtk4.control("Locked", timeout_ms=0))


def test_a_selector_waits_for_its_control_to_become_usable(desk, app):
    app('GLib.timeout_add(500, lambda: widgets["Locked"].set_sensitive(True))')
    desk("vm_click", **app.control("Locked"))
    assert app.log == ["Locked"]


@pytest.mark.parametrize("removal", ['widgets["Second"].destroy()', 'left.remove(widgets["Second"])'])
def test_a_removed_button_is_stale_and_its_neighbour_untouched(desk, app, removal):
    second, place = desk.find(app.handle, control_name="Second"), app('where("Second")')
    third = desk.find(app.handle, control_name="Third")
    app(removal)
    eventually(lambda: app('where("Third")') == place)
    for tool in ["vm_click", "vm_invoke"]:
        assert desk.refused("stale_element", tool, **second)["disposition"] == "ownership_lost"
    assert app.log == []
    desk("vm_click", **third)
    assert app.log == ["Third"]


def test_a_control_under_an_always_on_top_window_is_covered(desk, app):
    cover = App(desk, "gtk3_app.py", "On top")
    cover("window.set_keep_above(True)")
    for handle in [app.handle, cover.handle]:
        desk("vm_window", handle=handle, action="move", x=50, y=50)
    error = desk.refused("covered", "vm_click", **app.control("First", timeout_ms=100))
    assert "On top" in error["reason"] and error["covered_by"]["handle"] == cover.handle
    observed = desk("vm_observe", handle=app.handle)
    assert "On top" in observed["stale_risk"]
    desk.refused("covered", "vm_click", **pixel_of(observed, app('where("First")')))
    assert app.log == cover.log == []


def test_a_window_behind_an_ordinary_one_is_activated(desk, app):
    other = App(desk, "gtk3_app.py", "Other")
    for handle in [app.handle, other.handle]:
        desk("vm_window", handle=handle, action="move", x=50, y=50)
    desk.refused("activate_failed", "vm_type", handle=app.handle, text="x", activate=False)
    desk.refused("covered", "vm_click", **app.control("First", activate=False, timeout_ms=0))
    desk("vm_click", **app.control("First"))
    assert (app.log, other.log) == (["First"], [])


@pytest.mark.parametrize(("script", "answer"), [("gtk3_app.py", 1), ("qt_app.py", True)])
def test_a_modal_loop_blocks_its_window_and_can_be_answered(desk, script, answer):
    app = App(desk, script)
    asked = desk("vm_invoke", **app.control("Ask"), expect={"kind": "control_exists", "control_name": "Yes"})
    (dialog,) = asked["effect"]["opened"]
    assert asked["after"]["window"]["title"] == "Question"

    for tool, target in [
        ("vm_click", app.control("Agree", timeout_ms=0)),
        ("vm_key", {"handle": app.handle, "keys": "a"}),
    ]:
        assert desk.refused("target_disabled", tool, **target)["act_on"] == dialog["handle"]
    assert '"Agree"' in desk("vm_observe", handle=app.handle, controls=True)["controls"]
    listed = desk.window(dialog["handle"])
    assert (listed["modal"], listed["owner"], listed["group_root"]) == (True, app.handle, app.handle)
    assert desk.window(app.handle)["enabled"] is False

    assert '"Yes"' in desk("vm_observe", handle=dialog["handle"], controls=True)["controls"]
    desk("vm_invoke", **app.control("Yes"), expect={"kind": "window_gone"})
    assert eventually(lambda: app.log) == [["answer", answer]]


def test_an_open_menu_would_swallow_a_click(desk, app):
    desk("vm_invoke", **app.control("File"))
    desk.refused("covered", "vm_click", **app.control("Far 0", timeout_ms=0))
    assert desk("vm_invoke", **app.control("File"), action="Collapse")["verified"] is True
    desk("vm_click", **app.control("Far 0"))
    assert app.log == ["Far 0"]


def test_a_blinking_caret_never_makes_pixels_stale(desk, app):
    # GTK stops blinking after ten seconds by default.
    app('Gtk.Settings.get_default().set_property("gtk-cursor-blink-timeout", 1000)')
    desk("vm_click", **app.control("Name"))
    x, y = app('where("Name")')
    caret = (desk("vm_observe", handle=app.handle)["focused"]["rect"]["left"] + 14, y)
    assert abs(x - caret[0]) > 20
    app('widgets["Name"].connect("button-press-event", lambda *_: log.append("click"))')
    blinks = 0
    for _ in range(50):
        observed = desk("vm_observe", handle=app.handle)
        time.sleep(1.3)
        blinks += desk("vm_observe", handle=app.handle).png != observed.png
        desk("vm_click", **pixel_of(observed, caret), observe_after="none", settle_ms=0)
    assert app.log == ["click"] * 50
    assert blinks > 0


def test_pixels_go_stale_after_input_a_move_or_a_change_nearby(desk, app):
    def observe_first():
        desk("vm_wait", kind="screen_still", duration_ms=100)
        return pixel_of(desk("vm_observe", handle=app.handle), app('where("First")'))

    pixel = observe_first()
    desk("vm_key", handle=app.handle, keys="f5")
    assert "input" in desk.refused("stale_observation", "vm_click", **pixel)["reason"]

    pixel, place = observe_first(), app('where("First")')
    app("window.move(100, 100)")
    eventually(lambda: app('where("First")') != place)
    assert "moved" in desk.refused("stale_observation", "vm_click", **pixel)["reason"]

    pixel = observe_first()
    app('widgets["First"].set_label("Erase")')
    desk("vm_wait", kind="screen_changed", observation_id=pixel["observation_id"], **{"assert": True})
    assert "changed" in desk.refused("stale_observation", "vm_click", **pixel)["reason"]
    assert app.log == []

    pixel = observe_first()
    app('status.set_text("A change far away")')
    desk("vm_click", **pixel)
    assert app.log == ["First"]


@pytest.mark.parametrize("freeze", ["signal", "busy"])
def test_a_frozen_app_is_sent_nothing_and_delays_no_other(desk, app, freeze):
    other = App(desk, "gtk3_app.py", "Other")
    first = desk.find(app.handle, control_name="First")
    if freeze == "signal":
        desk.shell(f"kill -STOP {app.pid}")
    else:
        desk.shell("mkfifo ~/wake")
        app('GLib.idle_add(lambda: open("wake").read() and None)')
    started = time.monotonic()
    calls = [desk.begin("vm_click", **first), desk.begin("vm_invoke", **app.control("First"))]
    assert "Idle" in desk("vm_read", handle=other.handle)["text"]
    if freeze == "busy":
        assert not any(call.done() for call in calls)
    for call in calls:
        error = call.result()
        assert (error["error"], error["dispatched"], error["retryable"]) == ("target_not_responding", False, True)
    assert time.monotonic() - started < 3

    observed = desk("vm_observe", handle=app.handle, controls=True)
    assert observed.png and "not responding" in observed["stale_risk"]
    desk.shell(f"kill -CONT {app.pid}" if freeze == "signal" else "echo > ~/wake")
    desk("vm_click", **app.control("Second"))
    assert app.log == ["Second"]


def test_a_reused_window_id_does_not_inherit_a_handle(desk, app):
    first = desk.find(app.handle, control_name="First")
    desk("vm_window", handle=app.handle, action="close")
    successor = App(desk, "gtk3_app.py")
    x_id_bits = (1 << 29) - 1
    assert successor.handle & x_id_bits == app.handle & x_id_bits and successor.handle < 2**53
    desk.refused("no_window", "vm_click", **app.control("First"))
    desk.refused("stale_observation", "vm_click", **first)
    assert successor.log == []


def test_a_locked_screen_takes_only_raw_input(desk, app):
    desk("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / "x_probe.py"), "lock"], wait_window_ms=0)
    eventually(lambda: desk("vm_status")["session"]["locked"])
    desk.refused("session_unusable", "vm_type", handle=app.handle, text="x")
    assert desk("vm_key", keys="enter")["unchecked"]
    eventually(lambda: not desk("vm_status")["session"]["locked"])
    assert app.log == []


def test_selectors_refuse_to_guess(desk, app):
    missing = desk.refused("no_control", "vm_click", **app.control("frist", timeout_ms=0))
    assert missing["near_misses"][0] == 'Button "First"'
    desk.refused("ambiguous_target", "vm_click", handle=app.handle, control_type="Button", timeout_ms=0)
    assert "closed menu" in desk.refused("no_control", "vm_click", **app.control("Export", timeout_ms=0))["reason"]
    assert desk.refused("unsupported_pattern", "vm_invoke", **app.control("First"), action="toggle")["supported"] == [
        "Invoke"
    ]
    desk.refused("unsupported_pattern", "vm_set_value", **app.control("First"), value="x")
    assert app.log == []
