"""GNOME's compositor as the user's desktop: through its own interfaces, and behind a double of the portals."""

import stat
from pathlib import Path

import pytest
from harness import App, eventually, pixel_of
from PIL import ImageChops
from wayland_harness import Mutter, checks_of, magenta_in, pointer_events

pytestmark = pytest.mark.wayland


@pytest.fixture
def mutter(users_desktop):
    return Mutter(users_desktop)


@pytest.fixture
def gnome(mutter):
    with mutter.server() as desk:
        yield desk


def click_by_sight(desk, app, name):
    """Paints a button, finds the paint in a screenshot, and clicks there."""
    app(f"widgets[{name!r}].get_child().override_background_color(0, Gdk.RGBA(1, 0, 1))")

    def sighted():
        observed = desk("vm_observe", handle=app.handle)
        box = magenta_in(observed.image)
        return box and pixel_of(observed, ((box[0] + box[2]) // 2, (box[1] + box[3]) // 2))

    eventually(sighted)
    desk("vm_wait", kind="screen_still")
    desk("vm_click", **sighted())


@pytest.mark.smoke
def test_mousepad_is_seen_typed_into_and_saved(gnome):
    file, bare = gnome.files / "note.txt", gnome("vm_observe").image
    file.touch()
    handle = gnome("vm_launch", path="mousepad", args=[str(file)])["handle"]
    gnome("vm_type", handle=handle, text="Hello, GNOME: 1 + 1 <= 3!\n")
    gnome("vm_key", handle=handle, keys="ctrl+s")
    eventually(lambda: file.read_text() == "Hello, GNOME: 1 + 1 <= 3!\n")
    shown = gnome("vm_observe", handle=handle).image
    left, top, right, bottom = ImageChops.difference(bare, shown).getbbox()
    assert shown.size == (1280, 800) and shown.getpixel(((left + right) // 2, (top + bottom) // 2)) == (255, 255, 255)


def test_no_position_is_guessed_and_semantic_actions_work(gnome):
    app = App(gnome, "gtk3_app.py")
    assert gnome.window(app.handle)["position_unknown"] is True
    assert gnome("vm_find_controls", **app.control("First"))["matches"][0]["rect"] is None
    for tool, arguments in [
        ("vm_click", app.control("First")),
        ("vm_move", app.control("Canvas")),
        ("vm_scroll", {"handle": app.handle, "delta_y": 1}),
        ("vm_window", {"handle": app.handle, "action": "move", "x": 5, "y": 5}),
    ]:
        assert gnome.refused("unsupported", tool, **arguments)["dispatched"] is False
    assert app("log") == pointer_events(app) == []

    gnome("vm_invoke", **app.control("First"))
    gnome("vm_invoke", **app.control("Agree"))
    gnome("vm_set_value", **app.control("Fruit", control_type="ComboBox"), value="Pear")
    gnome("vm_invoke", **app.control("Far 19"))
    gnome("vm_type", **app.control("Notes"), text="typed")
    (dialog,) = gnome("vm_invoke", **app.control("Ask"))["effect"]["opened"]
    assert gnome.refused("target_disabled", "vm_invoke", **app.control("Second", timeout_ms=0))["act_on"]
    gnome("vm_invoke", handle=dialog["handle"], control_name="No")
    click_by_sight(gnome, app, "Third")
    assert app("log") == ["First", ["Agree", True], ["Fruit", "Pear"], "Far 19", ["answer", 2], "Third"]
    assert app("text()") == "typed"


@pytest.mark.parametrize("fixture", ["gtk3_app.py", "qt_app.py"])
def test_menus_are_opened_left_and_chosen_from(gnome, fixture):
    app = App(gnome, fixture)
    for ending in ["esc", None]:
        gnome("vm_key", handle=app.handle, keys="ctrl+a")
        assert gnome("vm_invoke", **app.control("File"))["effect"]["opened"]
        gnome("vm_key", handle=app.handle, keys=ending) if ending else gnome("vm_invoke", **app.control("Export"))
        gnome("vm_type", **app.control("Notes"), text="shut")
    assert (app("log"), app("text()")) == (["Export"], "shut")


def test_what_the_layout_lacks_is_refused_whole_and_can_be_pasted(gnome):
    app = App(gnome, "gtk3_app.py")
    gnome("vm_type", **app.control("Notes"), text="a")
    error = gnome.refused("unsupported", "vm_type", handle=app.handle, text="bc 日本語")
    assert (error["dispatched"], app("text()")) == (False, "a")
    gnome("vm_clipboard_set", text="日本語")
    gnome("vm_key", handle=app.handle, keys="ctrl+v")
    eventually(lambda: app("text()") == "a日本語")


@pytest.mark.parametrize("lack", ["library", "service"])
def test_without_pipewire_only_screenshots_fail(mutter, lack):
    libraries = [path.resolve() for path in Path("/usr/lib").glob("*/libpipewire-0.3.so.0")]
    hidden = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", "/dev/null", str(libraries[0])]
    with mutter.server(hidden) if lack == "library" else mutter.server(PIPEWIRE_REMOTE="absent") as desk:
        checks = checks_of(desk)
        assert checks["compositor"]["detail"].startswith("mutter") and checks["input"]["status"] == "ok"
        assert checks["capture"]["status"] == "fail" and "pipewire" in checks["capture"]["suggestion"]
        assert "PipeWire" in desk.refused("unsupported", "vm_observe")["reason"]
        app = App(desk, "gtk3_app.py")
        desk("vm_type", **app.control("Notes"), text="unseen")
        assert app("text()") == "unseen"


def test_the_portal_asks_once_for_all_later_servers(mutter):
    portal = mutter.behind_a_portal("allow")
    for start in range(3):
        with mutter.server(**portal) as desk:
            assert ("will ask" in checks_of(desk)["input"]["detail"], mutter.questions) == (not start, bool(start))
            app = App(desk, "gtk3_app.py", f"Start {start}")
            desk("vm_type", **app.control("Notes"), text="By the portal!")
            click_by_sight(desk, app, "First")
            assert (app("text()"), app("log"), mutter.questions) == ("By the portal!", ["First"], 1)
            desk("vm_key", handle=app.handle, keys="alt+f4")
    assert stat.S_IMODE((mutter.owner.home / "state/portal-token").stat().st_mode) == 0o600


def test_a_question_waits_for_its_answer_and_a_no_is_final(mutter):
    with mutter.server(**mutter.behind_a_portal("")) as desk:
        assert "asking its user" in desk.refused("session_unusable", "vm_observe")["reason"]
        mutter.answer("deny")
        for _ in range(2):
            desk.refused("not_allowed", "vm_observe")
        app = App(desk, "gtk3_app.py")
        desk("vm_set_value", **app.control("Notes"), value="no consent needed")
        assert (app("text()"), mutter.questions) == ("no consent needed", 1)
        assert checks_of(desk)["capture"]["status"] == "fail"


def test_a_screen_that_is_shared_without_input_gets_none(mutter):
    with mutter.server(**mutter.behind_a_portal("view only")) as desk:
        app = App(desk, "gtk3_app.py")
        assert desk("vm_observe").image.size == (1280, 800)
        assert desk.refused("not_allowed", "vm_key", handle=app.handle, keys="space")["dispatched"] is False
        assert app("log") == []
