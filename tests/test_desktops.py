"""`local` works under any window manager, at any colour depth, and whatever alters keys and clicks."""

import psutil
import pytest
from desktops_harness import Local
from harness import FIXTURES, IS_FULL, SYSTEM_PYTHON, App, eventually, pixel_of

full_only = pytest.mark.skipif(not IS_FULL, reason="runs with --full")
SHIFT, CAPS_LOCK, CONTROL, NUM_LOCK = 1, 2, 4, 16
XID = "window.get_window().get_xid()"


def in_full(*values):
    return [pytest.param(value, marks=full_only) for value in values]


def gtk_app(desk, title="One"):
    app = App(desk, "gtk3_app.py", title)
    app("gi.require_version('GdkX11', '3.0') or __import__('gi.repository.GdkX11') and None")
    app.xid = app(XID)
    return app


def probe_in_background(desk, *words):
    assert desk.start_and_read_line(SYSTEM_PYTHON, FIXTURES / "x_probe.py", *words) == "ready"
    return desk.started[-1]


@pytest.mark.parametrize("manager", ["i3", "xfwm", "icewm"])
def test_windows_menus_and_dialogs_are_operated(home, manager):
    with Local(home, manager) as desk:
        one, two = gtk_app(desk), gtk_app(desk, "Two")
        windows = [window for window in desk("vm_windows")["windows"] if window["kind"] != "shell"]
        assert sorted(window["title"] for window in windows) == ["One", "Two"]
        assert desk.faults() == {}

        desk("vm_type", **one.control("Notes"), text="grüß 7")
        assert (one("text()"), one("window.is_active()"), two("text()")) == ("grüß 7", True, "")
        desk("vm_click", **two.control("File"))
        desk.refused("covered", "vm_click", **one.control("First"), timeout_ms=0)
        desk("vm_click", **two.control("Export"))
        desk("vm_click", **two.control("Ask"), expect={"kind": "window_exists"})
        dialog = desk.refused("target_disabled", "vm_click", **two.control("First"), timeout_ms=0)["act_on"]
        desk("vm_click", handle=dialog, control_name="No")
        desk("vm_window", handle=one.handle, action="activate")
        desk("vm_click", **pixel_of(desk("vm_observe", handle=one.handle), one('where("Second")')))
        assert (one.log, two.log) == (["Second"], ["Export", ["answer", 2]])

        if manager == "i3":
            desk.run("i3-msg", f"[id={two.xid}] move to workspace 2")
        else:
            desk.x11("send_to_workspace", two.xid, 1)
        eventually(lambda: not desk.x11("surface", two.xid)["mapped"])
        assert desk("vm_observe", handle=two.handle).png is None
        if manager == "i3":
            assert desk("vm_window", handle=two.handle, action="minimize")["verified"] is False
        desk("vm_click", **two.control("Third"))
        desk("vm_click", **one.control("Third"))
        assert (one.log[1:], two.log[2:]) == (["Third"], ["Third"])


@pytest.mark.parametrize("layout", ["tabbed", *in_full("stacking")])
def test_a_window_behind_a_tab_is_brought_out_before_it_is_used(home, layout):
    with Local(home, "i3") as desk:
        one, two = gtk_app(desk), gtk_app(desk, "Two")
        desk.run("i3-msg", f"layout {layout}")
        eventually(lambda: desk.window(one.handle)["minimized"])
        assert desk("vm_observe", handle=one.handle).png is None and desk.faults() == {}
        assert desk.attempt("vm_click", **one.control("First"), activate=False, timeout_ms=0).is_error
        desk("vm_click", **one.control("Second"))
        desk("vm_type", **two.control("Notes"), text="two")
        assert (one.log, one("text()"), two.log, two("text()")) == (["Second"], "", [], "two")

        first_tab = (100, desk.x11("surface", two.xid)["framed"][1] - (8 if layout == "tabbed" else 26))
        desk("vm_click", **pixel_of(desk("vm_observe"), first_tab))
        eventually(lambda: one("window.is_active()"))


@pytest.mark.parametrize("manager", ["i3", *in_full("xfwm", "icewm")])
def test_arranging_is_verified_only_where_the_manager_did_it(home, manager):
    with Local(home, manager) as desk:
        app = gtk_app(desk)

        def arrange(action, **place):
            return desk("vm_window", handle=app.handle, action=action, **place)["verified"]

        if manager == "i3":
            tiled = desk.x11("surface", app.xid)
            assert [arrange("move", x=200, y=100), arrange("minimize"), arrange("maximize")] == [False] * 3
            assert desk.x11("surface", app.xid) == tiled
            desk.run("i3-msg", "floating enable")
        else:
            assert arrange("maximize") and app("window.is_maximized()")
            assert arrange("minimize") and not desk.x11("surface", app.xid)["mapped"]
        assert arrange("move", x=200, y=100) and arrange("resize", width=900, height=800)
        assert desk.x11("surface", app.xid)["framed"] == [200, 100, 900, 800]
        assert arrange("close")
        eventually(lambda: not psutil.pid_exists(app.pid))


@pytest.mark.parametrize("depth", [8, 16, 30, *in_full(15, 24)])
def test_colours_are_true_at_any_depth(home, depth):
    colours = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (132, 66, 198)]
    with Local(home, depth=depth, screen="1001x801") as desk:
        painter = probe_in_background(desk, "paint", *("#{:02x}{:02x}{:02x}".format(*colour) for colour in colours))
        image = desk("vm_observe").image
        for place, colour in enumerate(colours):
            assert image.getpixel((40 * place + 20, 39)) == pytest.approx(colour, abs=8)
            assert image.getpixel((40 * place + 20, 40)) != pytest.approx(colour, abs=8)
        painter.kill()
        app = App(desk, "gtk3_app.py")
        desk("vm_click", **pixel_of(desk("vm_observe", handle=app.handle), app('where("Second")')))
        assert app.log == ["Second"] and desk.faults() == {}


def start_ibus(desk):
    desk.start("ibus-daemon", "--xim", "--panel=disable", "--emoji-extension=disable")

    def choose_engine():
        desk.run("ibus", "engine", "hangul", check=False)
        return desk.run("ibus", "engine", check=False) == "hangul\n"

    eventually(choose_engine, timeout=30)
    return "shift+space"


def start_fcitx(desk):
    profile = desk.files / ".config/fcitx5/profile"
    profile.parent.mkdir(parents=True)
    profile.write_text(
        "[Groups/0]\nName=Default\nDefault Layout=us\nDefaultIM=hangul\n[Groups/0/Items/0]\nName=keyboard-us\n"
        "[Groups/0/Items/1]\nName=hangul\n[GroupOrder]\n0=Default\n"
    )
    desk.start("fcitx5")
    eventually(lambda: "fcitx" in desk.run("xprop", "-root", "XIM_SERVERS"), timeout=30)
    return "ctrl+space"


INPUT_METHODS = {
    "ibus": (start_ibus, "gtk3_app.py", {"GTK_IM_MODULE": "ibus"}),
    "ibus in Qt": (start_ibus, "qt_app.py", {"QT_IM_MODULE": "ibus"}),
    "ibus by XIM": (start_ibus, "gtk3_app.py", {"GTK_IM_MODULE": "xim", "XMODIFIERS": "@im=ibus"}),
    "fcitx by XIM": (start_fcitx, "gtk3_app.py", {"GTK_IM_MODULE": "xim", "XMODIFIERS": "@im=fcitx"}),
}


@pytest.mark.parametrize("method", ["ibus", *in_full(*list(INPUT_METHODS)[1:])])
def test_text_is_exact_under_an_input_method_which_keeps_its_mode(home, method):
    start, script, env = INPUT_METHODS[method]
    text = "report 7\nThe quick brown fox jumps over a lazy dog, 한글 é!"
    with Local(home, **env) as desk:
        to_hangul = start(desk)
        app = App(desk, script)
        desk("vm_click", **app.control("Notes"))
        desk("vm_key", handle=app.handle, keys=to_hangul)

        def compose():
            # Through XIM, IBus may reorder keys that come fast, or put a space before the syllable that it ends. So
            # each key has a call of its own, and switching the method off and on ends the syllable first.
            for key in ["r", "k"]:
                assert "hangul" in desk("vm_key", handle=app.handle, keys=key)["warning"]
            for key in [to_hangul, to_hangul, "space"]:
                desk("vm_key", handle=app.handle, keys=key)

        compose()
        eventually(lambda: app("text()") == "가 ")
        before = desk.x11("input_state")
        result = desk("vm_type", handle=app.handle, text=text)
        assert (app("text()"), result["verified"], desk.x11("input_state")) == (f"가 {text}", True, before)
        compose()
        eventually(lambda: app("text()") == f"가 {text}가 ")


def test_settings_that_alter_keys_change_nothing_and_are_kept(home):
    text = "bookkeeper AABBCC 1100!"
    with Local(home) as desk:
        app = App(desk, "gtk3_app.py")
        desk("vm_type", **app.control("Notes"), text="x")
        desk.run("setxkbmap", "us,ru")
        for settings in [
            {"features": ["slow", "gestures"], "locked": CAPS_LOCK},
            {"features": ["bounce", "mouse"], "locked": NUM_LOCK},
            {"features": ["sticky"], "locked": CONTROL | SHIFT | NUM_LOCK, "group": 1},
        ]:
            before = desk.xkb(**settings)
            assert before | settings == before
            app('widgets["Notes"].get_buffer().set_text("")')
            desk("vm_type", handle=app.handle, text=text)
            desk("vm_key", handle=app.handle, sequence=[*["shift"] * 5, "num7"])
            assert (app("text()"), desk.xkb()) == (text + "7", before)


def test_clicks_keep_their_meaning_or_are_refused_and_the_doctor_agrees(home):
    with Local(home) as desk:
        app = App(desk, "gtk3_app.py")
        desk.x11("map_buttons", 3, 2, 1, 5, 4)
        desk("vm_click", **app.control("Canvas"))
        desk("vm_scroll", **app.control("Canvas"), delta_y=1)
        events = [event.get("button") or event.get("direction") for event in app("pointer")]
        assert [event for event in events if event] == [1, 1, "down"]

        def check_refused(code, fault):
            desk.refused(code, "vm_click", **app.control("First"), timeout_ms=0)
            assert list(desk.faults()) == [fault]

        desk.x11("map_buttons", 0, 2, 3)
        check_refused("unsupported", "input")
        desk.x11("map_buttons", 1, 2, 3)
        desk.x11("set_control_key", "down")
        check_refused("session_unusable", "input")
        desk.x11("set_control_key", "up")
        desk.xkb(locked=CONTROL)
        check_refused("session_unusable", "input")
        desk.xkb(locked=0)
        probe_in_background(desk, "veil")
        check_refused("covered", "windows")
        assert app.log == []
        desk.manager.suspend()
        assert "window manager" in desk.faults()


def test_a_dialog_that_misjudges_its_own_place_is_clicked_where_it_is(home):
    with Local(home, "icewm") as desk:
        app = App(desk, "qt_app.py")
        desk("vm_click", **app.control("Ask"), expect={"kind": "window_exists"})
        desk("vm_click", **app.control("Yes"))
        eventually(lambda: app.log == [["answer", True]])
