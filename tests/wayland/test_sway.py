"""Sandboxes on sway, and sway as the user's own desktop. What all platforms promise is in test_contract.py."""

import contextlib

import pytest
from harness import App, Browser, Server, eventually, middle, pixel_of
from live_harness import LivePage, Mirror
from scenario_harness import SCENARIOS, Run
from sight_harness import with_models
from wayland_harness import Sway, checks_of, magenta_in, pointer_events, sway_config, sway_windows

pytestmark = pytest.mark.wayland
TEXT = "héllo, Wörld ~{}| 日本語 🙂 Привет\n"
EVERYDAY = ["editor-types-text", "calculator-shows-result", "browser-dom-is-read", "chromium-sends-a-form"]


@pytest.fixture(params=[1, 2], ids="scale {}".format)
def sway(request, sway_desk):
    return sway_desk(request.param)


@pytest.fixture
def users_sway(users_desktop):
    with contextlib.closing(Sway(users_desktop)) as session:
        yield session


@pytest.mark.timeout(900)
@pytest.mark.parametrize("scale", [1, 2])
def test_the_editor_calculator_and_browser_scenarios_pass(home, scale):
    (home / "config.toml").write_text(sway_config(scale))
    run = Run(home, "--vm", "test", *(SCENARIOS / f"linux/{name}.toml" for name in EVERYDAY))
    assert run.verdicts == {name: ["passed"] for name in EVERYDAY}


@pytest.mark.parametrize("scale", [1, 1.5, 2])
@pytest.mark.parametrize("way", ["wayland", "own title bar", "x11"])
def test_a_controls_rectangle_is_where_the_screenshot_shows_it(sway_desk, scale, way):
    desk = sway_desk(scale)
    app = App(desk, "gtk3_app.py", env={"GDK_BACKEND": "x11"} if way == "x11" else {})
    if way == "own title bar":
        app("(bar := Gtk.HeaderBar(title=window.get_title())) and None")
        app("window.hide() or window.unrealize() or window.set_titlebar(bar) or window.show_all()")
        app.handle = eventually(lambda: [one for one in desk("vm_windows")["windows"] if one["handle"] != app.handle])
        app.handle = app.handle[0]["handle"]
    assert sway_windows(desk)["GTK 3 fixture"]["shell"] == ("xwayland" if way == "x11" else "xdg_shell")
    css = b"button { background: #f0f; border: none; border-radius: 0; box-shadow: none; transition: none }"
    app(f"(css := Gtk.CssProvider()).load_from_data({css!r})")
    app('widgets["Second"].get_style_context().add_provider(css, 800)')
    desk("vm_window", handle=app.handle, action="move", x=210, y=90)

    box = eventually(lambda: magenta_in(desk("vm_observe", max_size=0).image))
    (found,) = desk("vm_find_controls", **app.control("Second"))["matches"]
    told = [found["rect"][edge] for edge in ["left", "top", "right", "bottom"]]
    assert told == pytest.approx(box, abs=0 if scale % 1 == 0 else 2)
    desk("vm_click", **app.control("Second"))
    assert app("log") == ["Second"]


@pytest.mark.parametrize("backend", ["wayland", "x11"])
@pytest.mark.smoke
def test_any_text_is_typed_exactly(sway_desk, backend):
    desk = sway_desk(1)
    app = App(desk, "gtk3_app.py", env={"GDK_BACKEND": backend})
    # More symbols than one layout has room for.
    text = TEXT + "".join(map(chr, range(0x4E00, 0x4E00 + 200)))
    desk("vm_type", **app.control("Notes"), text=text)
    assert app("text()") == text
    desk("vm_key", handle=app.handle, sequence=["ctrl+a", "num7", "shift+a", "numplus"])
    assert app("text()") == "7A+"


@pytest.mark.parametrize("backend", ["wayland", "x11"])
def test_menus_are_windows_that_cover_and_can_be_clicked(sway, backend):
    app = App(sway, "gtk3_app.py", env={"GDK_BACKEND": backend})
    (menu,) = sway("vm_click", **app.control("File"))["effect"]["opened"]
    assert sway.window(menu["handle"])["kind"] == "popup"
    for name in ["First", "Agree"]:
        sway.refused("covered", "vm_click", **app.control(name, timeout_ms=0))
    assert sway("vm_click", **app.control("Export"))["effect"]["closed"] == [menu]
    sway("vm_click", **app.control("Canvas"), button="right")
    sway("vm_click", **app.control("Polish"))
    assert app("log") == ["Export", "Polish"]


def test_the_pointer_holds_modifiers_scrolls_and_leaves_no_trace(sway):
    app = App(sway, "gtk3_app.py")
    sway("vm_click", **app.control("Canvas"), modifiers=["ctrl"])
    assert [entry["ctrl"] for entry in app("pointer") if entry["type"] == "button-press"] == [True]
    # On Wayland, GTK 3 swaps left and right in the events of whole notches.
    app("canvas.add_events(Gdk.EventMask.SMOOTH_SCROLL_MASK)")
    app('canvas.connect("scroll-event", lambda _, event: log.append(event.get_scroll_deltas()[1:]))')
    sway("vm_scroll", **app.control("Canvas"), delta_y=2, delta_x=-1)
    assert [((x > 0) - (x < 0), (y > 0) - (y < 0)) for x, y in app("log") if x or y] == [(0, 1), (-1, 0), (0, 1)]
    assert sway("vm_move", **app.control("Idle"))["effect"]["changed"] is False


def test_windows_are_arranged(sway):
    app = App(sway, "gtk3_app.py")
    scale = app("window.get_scale_factor()")

    def arrange(action, **place):
        assert sway("vm_window", handle=app.handle, action=action, **place)["verified"]
        return sway_windows(sway)["GTK 3 fixture"]

    arrange("resize", width=1200, height=int(700 * scale))
    placed = arrange("move", x=100, y=60)["rect"]
    assert (placed["x"] * scale, placed["width"] * scale) == (100, 1200)
    assert arrange("maximize")["rect"]["width"] * scale == {1: 1500, 2: 2400}[scale]
    assert arrange("restore")["rect"] == placed
    assert arrange("minimize")["visible"] is False
    sway("vm_click", **app.control("First"))
    assert app("log") == ["First"]


@pytest.mark.smoke
def test_qt_and_gtk4_are_clicked_and_typed_into(sway):
    qt = App(sway, "qt_app.py")
    sway("vm_click", **qt.control("Below"))
    sway("vm_type", **qt.control("Notes"), text="Ünï 語")
    assert (qt("log"), qt("text()")) == (["Below"], "Ünï 語")
    gtk = App(sway, "gtk4_app.py")
    sway("vm_click", **gtk.control("Red", control_type="Button"))
    gtk("entry.grab_focus()")
    sway("vm_type", handle=gtk.handle, text="Ünï 語")
    assert (gtk("log"), gtk("entry.get_text()")) == (["Red"], "Ünï 語")
    assert {window["shell"] for window in sway_windows(sway).values()} == {"xdg_shell"}


def test_qts_menus_lists_and_message_boxes(sway):
    qt = App(sway, "qt_app.py")
    sway("vm_click", **qt.control("File"))
    sway("vm_click", **qt.control("Export"))
    sway("vm_set_value", handle=qt.handle, control_type="ComboBox", value="Quince")
    (question,) = sway("vm_click", **qt.control("Ask"), expect={"kind": "window_exists"})["effect"]["opened"]
    sway.refused("target_disabled", "vm_click", **qt.control("Below", timeout_ms=0))
    sway("vm_click", handle=question["handle"], control_name="Yes")
    assert qt("log") == ["Export", ["Fruit", "Quince"], ["answer", True]]


def test_an_item_of_a_gtk4_menu_is_chosen_though_it_has_no_position(sway_desk):
    desk = sway_desk(1)
    gtk = App(desk, "gtk4_app.py")
    desk("vm_click", **gtk.control("More", control_type="Button"))
    assert desk("vm_find_controls", **gtk.control("Fold"))["matches"][0].get("rect") is None
    desk("vm_click", **gtk.control("Fold"))
    assert gtk("log") == ["Fold"]


def test_two_clicks_are_never_a_double_click(sway):
    app = App(sway, "gtk3_app.py")
    for _ in range(3):
        sway("vm_click", **app.control("Canvas"), settle_ms=0, observe_after="none")
    assert [event["type"] for event in app("pointer") if "press" in event["type"]] == ["button-press"] * 3


def test_the_doms_rectangles_are_where_the_pointer_finds_the_elements(sway):
    page = LivePage(sway, flags=["--ozone-platform=wayland"])
    page("go.onclick = (at) => log.push(at.offsetX - go.clientWidth / 2, at.offsetY - go.clientHeight / 2); 0")
    dom = Mirror(sway, page.handle, view="visual")
    dom.settle()
    x, y = middle(dom.nodes[dom.key(automation_id="go")]["rect"])
    sway("vm_click", x=x, y=y)
    assert eventually(lambda: page.log) == pytest.approx([0, 0], abs=2)


def test_a_page_is_clicked_and_typed_into(sway):
    page = Browser(sway, flags=["--ozone-platform=wayland"])
    sway("vm_type", **page.control("Customer"), text="Zoë 語🙂", clear=True)
    sway("vm_set_value", **page.control("Fruit"), value="Pear")
    sent = page.send()
    assert (sent["customer"], sent["fruit"]) == ("Zoë 語🙂", "Pear")


def test_the_clipboard_goes_both_ways(sway_desk):
    desk = sway_desk(1)
    app = App(desk, "gtk3_app.py")
    assert not desk("vm_clipboard_get")["text"]
    desk("vm_clipboard_set", text=TEXT)
    desk("vm_key", **app.control("Notes"), keys="ctrl+v")
    eventually(lambda: app("text()") == TEXT)
    app('widgets["Notes"].get_buffer().set_text("from the app")')
    desk("vm_key", handle=app.handle, sequence=["ctrl+a", "ctrl+c"])
    assert desk("vm_clipboard_get")["text"] == "from the app"


def test_a_turned_monitor_of_another_scale_joins_the_screen(sway_desk):
    desk = sway_desk(1)
    app = App(desk, "gtk3_app.py")
    desk.shell(
        "swaymsg create_output; swaymsg -- output HEADLESS-2 mode 1800x1400 scale 2 transform 90 position -700 0"
    )
    desk.shell("""swaymsg -- '[title="GTK 3 fixture"] move absolute position -650 px 50 px'""")
    app('widgets["Second"].override_background_color(0, Gdk.RGBA(1, 0, 1))')
    app('widgets["Second"].get_child().override_background_color(0, Gdk.RGBA(1, 0, 1))')
    eventually(lambda: desk.window(app.handle)["rect"]["left"] == 100)
    (found,) = desk("vm_find_controls", **app.control("Second"))["matches"]
    corner = (middle(found["rect"])[0] - 100, middle(found["rect"])[1])
    eventually(lambda: desk("vm_observe", max_size=0).image.getpixel(corner) == (255, 0, 255))
    desk("vm_click", **app.control("Second"))
    assert app("log") == ["Second"]


def test_vm_create_makes_one_and_the_doctor_names_it(server):
    server("vm_create", vm="made", kind="sandbox", display="wayland")
    server("vm_start", vm="made")
    try:
        assert "sway" in server("vm_exec", vm="made", command="swaymsg -t get_version")["stdout"]
        checks = checks_of(server, vm="made")
        assert checks["compositor"]["detail"].startswith("sway")
        assert {checks[name]["status"] for name in ["windows", "input", "capture", "clipboard"]} == {"ok"}
    finally:
        server("vm_turn_off", vm="made")


def test_the_users_tiled_windows_are_clicked_and_a_locker_is_heeded(users_sway):
    with users_sway.server() as desk:
        left, right = App(desk, "gtk3_app.py", "Left"), App(desk, "gtk3_app.py", "Right")
        desk("vm_click", **left.control("First"))
        desk("vm_click", **right.control("Second"))
        users_sway.start("swaylock")
        eventually(lambda: desk("vm_windows")["session"]["locked"])
        desk.refused("session_unusable", "vm_click", **left.control("Third"))
        assert (left("log"), right("log")) == (["First"], ["Second"])


def test_without_positions_windows_are_listed_and_no_pointer_is_guessed(users_sway):
    """As on any other wlroots compositor."""
    with users_sway.server(SWAYSOCK=None) as desk:
        app, other = App(desk, "gtk3_app.py", "One"), App(desk, "gtk3_app.py", "Other")
        assert checks_of(desk)["windows"]["status"] == "warn"
        assert desk.window(app.handle)["position_unknown"] is True
        assert desk.refused("unsupported", "vm_click", **app.control("First"))["dispatched"] is False
        desk("vm_invoke", **app.control("Second"))
        desk("vm_type", **app.control("Notes"), text=TEXT)
        assert (app("log"), app("text()"), pointer_events(app), other("text()")) == (["Second"], TEXT, [], "")

        observed = desk("vm_observe", handle=app.handle)
        assert observed.image.size == (1280, 800) and "whole screen" in observed["stale_risk"]
        x, y = app('where("Third")')
        assert "none was checked" in desk("vm_click", **pixel_of(observed, (x + 2, y + 25)))["warning"]
        assert app("log") == ["Second", "Third"]
        desk("vm_window", handle=other.handle, action="close")
        assert "Other" not in users_sway.run("swaymsg", "-t", "get_tree")


@pytest.mark.parametrize("scale", [1, 2])
def test_a_window_without_a_tree_is_operated_by_sight(home, scale):
    (home / "config.toml").write_text(sway_config(scale))
    with Server(home, vm="test", env=with_models()) as desk:
        desk("vm_start")
        form = App(desk, "tk_form.py")
        assert desk("vm_type", **form.control("Name:"), text="Ada")["verified"]
        desk("vm_click", **form.control("Browse"))
        assert (form("values()")["Name:"], form.log) == ("Ada", ["Browse 6"])
