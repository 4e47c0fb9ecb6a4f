"""What every platform promises. The same tests run on X11, Wayland and Windows, and each app's own log is the judge."""

import time

import pytest
from harness import App, eventually, name_of, pixel_of, sandbox_processes
from wayland_harness import sway_windows
from windows_harness import ROUTES, Win32App


class GtkApp(App):
    """The GTK 3 fixture, with the back door of the Win32 one."""

    def __init__(self, desk, title="GTK 3 fixture"):
        super().__init__(desk, "gtk3_app.py", title)
        self.desk = desk

    @property
    def log(self):
        return [entry if isinstance(entry, str) else " ".join(map(str, entry)) for entry in self("log")]

    def where(self, name):
        return self(f"where({name!r})")

    def remove_second(self):
        self('widgets["Second"].destroy()')

    def keep_above(self):
        self("window.set_keep_above(True)")

    def freeze(self):
        self.desk.shell("mkfifo ~/wake")
        self('GLib.idle_add(lambda: open("wake").read() and None)')

    def thaw(self):
        self.desk.shell("echo > ~/wake")

    def interrupt_after(self, characters):
        self(f'widgets["Notes"].get_buffer().connect("changed", lambda _: len(text()) == {characters} and ask())')

    def notes(self):
        return self("text()")


class SwayApp(GtkApp):
    def where(self, name):
        """The app knows only its own surface."""
        (x, y), scale = super().where(name), self("window.get_scale_factor()")
        told = sway_windows(self.desk)[self("window.get_title()")]
        outer, inner = told["rect"], told["window_rect"]
        return [(outer["x"] + inner["x"] + x) * scale, (outer["y"] + inner["y"] + y) * scale]

    def keep_above(self):
        """Sway has no such state, but never raises a tiled window above a floating one."""
        self.desk.shell("""swaymsg '[title="GTK 3 fixture"] floating disable'""")
        self.desk("vm_wait", kind="screen_still")


class Linux:
    app_class = GtkApp
    # Prints a line, leaves one child behind whose parent ends, and waits for another.
    tree_command = {"command": "echo begun; (setsid sleep 600 &); sleep 600"}

    def __init__(self, desk):
        self.desk = desk

    def app(self, *title):
        return self.app_class(self.desk, *title)

    def tree_leaves(self):
        return sandbox_processes(self.desk.home, "sleep", "600")


class Sway(Linux):
    app_class = SwayApp


class Windows(Linux):
    app_class = Win32App
    tree_command = {
        "command": "echo begun& cmd /c start /b ping -n 600 127.0.0.1 >nul& ping -n 600 127.0.0.1 >nul",
        "shell": "cmd",
    }

    def tree_leaves(self):
        return [found for found in self.desk.windows.processes("-n 600") if name_of(found).lower().startswith("ping")]


PLATFORMS = [
    "linux",
    pytest.param(1, id="sway at 1", marks=pytest.mark.wayland),
    pytest.param(2, id="sway at 2", marks=[pytest.mark.wayland, pytest.mark.smoke]),
    pytest.param("local", marks=[pytest.mark.windows, pytest.mark.smoke]),
    pytest.param("command", marks=pytest.mark.windows),
]


@pytest.fixture(params=PLATFORMS)
def platform(request):
    if request.param == "linux":
        return Linux(request.getfixturevalue("desk"))
    if request.param not in ROUTES:
        return Sway(request.getfixturevalue("sway_desk")(request.param))
    return Windows(request.getfixturevalue("windows_desk")(request.param))


def stacked(platform, *apps):
    for app in apps:
        platform.desk("vm_window", handle=app.handle, action="move", x=50, y=50)


def test_a_control_under_an_always_on_top_window_is_covered(platform):
    desk, app, cover = platform.desk, platform.app(), platform.app("On top")
    stacked(platform, app, cover)
    # In this order, since Wine would raise even above a topmost window.
    desk("vm_window", handle=app.handle, action="activate")
    cover.keep_above()
    error = desk.refused("covered", "vm_click", **app.control("First", timeout_ms=100))
    assert "On top" in error["reason"] and error["covered_by"]["handle"] == cover.handle
    observed = desk("vm_observe", handle=app.handle)
    assert "On top" in observed["stale_risk"]
    desk.refused("covered", "vm_click", **pixel_of(observed, app.where("First")))
    assert app.log == cover.log == []


def test_a_window_behind_an_ordinary_one_is_activated(platform):
    desk, app, other = platform.desk, platform.app(), platform.app("Other")
    stacked(platform, app, other)
    desk.refused("activate_failed", "vm_type", handle=app.handle, text="x", activate=False)
    desk.refused("covered", "vm_click", **app.control("First", activate=False, timeout_ms=0))
    desk("vm_click", **app.control("First"))
    assert (app.log, other.log) == (["First"], [])


@pytest.mark.parametrize("tool", ["vm_click", "vm_invoke"])
def test_a_disabled_button_is_refused(platform, tool):
    desk, app = platform.desk, platform.app()
    for target in [app.control("Locked", timeout_ms=100), desk.find(app.handle, control_name="Locked")]:
        error = desk.refused("target_disabled", tool, **target)
        assert (error["dispatched"], error["retryable"]) == (False, False)
    assert app.log == []


def check_modal_loop(desk, app):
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
    return eventually(lambda: app.log)


def test_a_modal_loop_blocks_its_window_and_can_be_answered(platform):
    assert check_modal_loop(platform.desk, platform.app()) == ["answer 1"]


def test_a_removed_button_is_stale_and_its_neighbour_untouched(platform):
    desk, app = platform.desk, platform.app()
    second, place = desk.find(app.handle, control_name="Second"), app.where("Second")
    third = desk.find(app.handle, control_name="Third")
    app.remove_second()
    eventually(lambda: app.where("Third") == place)
    for tool in ["vm_click", "vm_invoke"]:
        assert desk.refused("stale_element", tool, **second)["disposition"] == "ownership_lost"
    assert app.log == []
    desk("vm_click", **third)
    assert app.log == ["Third"]


def test_a_closed_windows_handle_and_pixels_reach_no_other(platform):
    desk, app = platform.desk, platform.app()
    first, pixel = desk.find(app.handle, control_name="First"), app.where("First")
    pixel = pixel_of(desk("vm_observe", handle=app.handle), pixel)
    assert desk("vm_window", handle=app.handle, action="close")["verified"]
    successor = platform.app()
    desk.refused("no_window", "vm_click", **app.control("First"))
    for target in [first, pixel]:
        desk.refused("stale_observation", "vm_click", **target)
    assert successor.log == []


def test_a_hung_app_is_sent_nothing_and_delays_no_other(platform, others_overtake=True):
    desk, app, other = platform.desk, platform.app(), platform.app("Other")
    first = desk.find(app.handle, control_name="First")
    app.freeze()
    started = time.monotonic()
    calls = [desk.begin("vm_click", **first), desk.begin("vm_invoke", **app.control("First"))]
    assert "Idle" in desk("vm_read", handle=other.handle)["text"]
    if others_overtake:
        assert not any(call.done() for call in calls)
    for call in calls:
        error = call.result()
        assert (error["error"], error["dispatched"], error["retryable"]) == ("target_not_responding", False, True)
    assert time.monotonic() - started < 3

    observed = desk("vm_observe", handle=app.handle, controls=True)
    assert observed.png and "not responding" in observed["stale_risk"]
    app.thaw()
    desk("vm_click", **app.control("Second"))
    assert app.log == ["Second"]


def test_a_dialog_in_the_middle_of_typing_gives_true_counts(platform):
    desk, app = platform.desk, platform.app()
    app.interrupt_after(12)
    error = desk.refused("partial_input", "vm_type", **app.control("Notes"), text="abcdefghijkl  \n more text")
    assert (error["applied_chars"], error["total_chars"], error["dispatched"]) == (12, 25, True)
    assert (app.notes(), app.log, error["retryable"]) == ("abcdefghijkl", [], False)
    assert desk.window(error["act_on"])["title"] == "Question"


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
def test_a_stopped_command_takes_its_whole_tree_with_it(platform, ending):
    call = platform.desk.begin("vm_exec", **platform.tree_command, timeout_ms=6000 if ending == "timeout" else 60_000)
    eventually(lambda: len(platform.tree_leaves()) == 2)
    if ending == "cancel":
        call.cancel()
    else:
        result = call.result()
        assert (result["timed_out"], result["exit_code"], result["stdout"].splitlines()) == (True, None, ["begun"])
    eventually(lambda: not platform.tree_leaves())
