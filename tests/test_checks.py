"""The check chain on Linux, beyond `test_contract.py`. The app's own log shows that nothing refused reached it."""

import time

import test_contract as contract
from harness import FIXTURES, IS_FULL, SYSTEM_PYTHON, App, eventually, pixel_of


def test_a_gtk4_button_in_a_disabled_box_is_refused(desk, gtk4):
    desk.refused("target_disabled", "vm_click", **gtk4.control("Locked", timeout_ms=0))


def test_a_refusal_lists_the_checks_that_it_passed_and_the_one_that_it_failed(desk, app):
    # The names are deskglove's own words, so a secret that equals a part of them leaves them whole.
    desk("vm_set_value", **app.control("Name"), value="control", secret=True)
    logged = app.log
    # In this time the chain is tried several times over.
    error = desk.refused("target_disabled", "vm_click", **app.control("Locked", timeout_ms=500))
    passed = "session_unlocked window_found app_responding input_available control_found not_blocked_by_dialog"
    assert error["checks"] == {"passed": passed.split(), "failed": "control_enabled"}
    error = desk.refused("no_window", "vm_window", handle=app.handle + 1, action="close")
    assert error["checks"] == {"passed": ["session_unlocked"], "failed": "window_found"}
    assert app.log == logged


def test_a_selector_waits_for_its_control_to_become_usable(desk, app):
    app('GLib.timeout_add(500, lambda: widgets["Locked"].set_sensitive(True))')
    desk("vm_click", **app.control("Locked"))
    assert app.log == ["Locked"]


def test_a_button_that_left_its_window_but_lives_on_is_stale(desk, monkeypatch):
    monkeypatch.setattr(contract.GtkApp, "remove_second", lambda app: app('left.remove(widgets["Second"])'))
    contract.test_a_removed_button_is_stale_and_its_neighbour_untouched(contract.Linux(desk))


def test_a_qt_modal_loop_blocks_its_window_and_can_be_answered(desk, qt):
    assert contract.check_modal_loop(desk, qt) == [["answer", True]]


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
    blinks = clicks = 0
    while clicks < (50 if IS_FULL or not blinks else 15):
        clicks += 1
        observed = desk("vm_observe", handle=app.handle)
        time.sleep(1.3)
        blinks += desk("vm_observe", handle=app.handle).png != observed.png
        desk("vm_click", **pixel_of(observed, caret), observe_after="none", settle_ms=0)
    assert app.log == ["click"] * clicks
    assert blinks > 0


def test_pixels_go_stale_after_a_move_or_a_change_nearby(desk, app):
    def observe_first():
        desk("vm_wait", kind="screen_still", duration_ms=100)
        return pixel_of(desk("vm_observe", handle=app.handle), app('where("First")'))

    pixel = observe_first()
    desk("vm_key", handle=app.handle, keys="f5")
    desk("vm_move", **pixel)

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


def test_pixels_go_stale_after_the_input_of_another_task(desk, app):
    desk("vm_end_turn")
    desk("vm_wait", kind="screen_still", duration_ms=100)
    pixel = pixel_of(desk("vm_observe", handle=app.handle), app('where("First")'))
    desk("vm_key", handle=app.handle, keys="f5", task_id="another")
    desk("vm_end_turn", task_id="another")
    desk.refused("stale_observation", "vm_click", **pixel)
    assert app.log == []


def test_an_app_stopped_by_a_signal_is_sent_nothing(desk, monkeypatch):
    monkeypatch.setattr(contract.GtkApp, "freeze", lambda app: desk.shell(f"kill -STOP {app.pid}"))
    monkeypatch.setattr(contract.GtkApp, "thaw", lambda app: desk.shell(f"kill -CONT {app.pid}"))
    # It is seen to be stopped at once, so there is no wait for another call to overtake.
    contract.test_a_hung_app_is_sent_nothing_and_delays_no_other(contract.Linux(desk), others_overtake=False)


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
