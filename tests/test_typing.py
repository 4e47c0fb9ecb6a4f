"""Typing is exact under any layout, lock key and load, and leaves the keyboard as it was."""

import concurrent.futures

import pytest
from harness import IS_FULL, App, eventually

HARD = "héllo Ñandú ÀÉ Spaß 日本語 🙂 <a> 30% {b} ^+~"
ROUNDS = 50 if IS_FULL else 15
LOCK_MASK = 2


@pytest.fixture
def under_load(desk):
    """Keeps every core busy until the sandbox ends."""

    def start():
        for _ in range(int(desk.shell("nproc"))):
            desk("vm_launch", path="sh", args=["-c", "while :; do :; done"], wait_window_ms=0)

    return start


def type_rounds(desk, target):
    desk("vm_click", **target)
    for _ in range(ROUNDS):
        desk("vm_type", handle=target["handle"], text=HARD + "\n", settle_ms=0)


@pytest.mark.parametrize("script", ["gtk3_app.py", "qt_app.py"])
def test_hard_text_is_exact_many_times_under_load(desk, under_load, x11, script):
    app = App(desk, script)
    before = x11("input_state")
    under_load()
    type_rounds(desk, app.control("Notes"))
    assert app("text()") == (HARD + "\n") * ROUNDS
    assert x11("input_state") == before


def test_hard_text_is_exact_many_times_under_load_in_chromium(desk, under_load, browser):
    page = browser()
    desk("vm_wait", kind="control_exists", **page.control("Send"), **{"assert": True})
    under_load()
    type_rounds(desk, page.control("Notes", control_type="Edit"))
    assert page.send()["notes"] == (HARD + "\r\n") * ROUNDS


@pytest.mark.parametrize("layout", ["de", "fr", "us,ru"])
def test_layouts_and_lock_keys_change_nothing(desk, x11, layout):
    apps = [App(desk, "gtk3_app.py"), App(desk, "qt_app.py")]
    plain = x11("input_state")
    desk.shell(f"setxkbmap {layout}")
    desk("vm_key", sequence=["capslock", "numlock"])
    before = x11("input_state")
    assert before["mask"] & LOCK_MASK and before["layout"] != plain["layout"]
    for app in apps:
        result = desk("vm_type", **app.control("Notes"), text=f"{HARD}\r\nzyq@€1.\n\tДа\r`")
        assert app("text()") == f"{HARD}\nzyq@€1.\n\tДа\n`"
        assert result["verified"] is True and result["applied_chars"] == len(app("text()"))
    assert x11("input_state") == before


def test_layouts_change_nothing_in_chromium(desk, browser):
    page = browser()
    for layout in ["de", "fr"]:
        desk.shell(f"setxkbmap {layout}")
        desk("vm_type", **page.control("Notes"), text=HARD + "\r\n")
    assert page.send()["notes"] == (HARD + "\r\n") * 2


def test_more_new_characters_than_spare_keys(desk, app):
    text = "".join(map(chr, range(0x4E00, 0x4E50)))
    desk("vm_type", **app.control("Notes"), text=text)
    assert app("text()") == text


def test_clear_replaces_and_typing_appends(desk, app):
    app('widgets["Name"].set_text("a long old value that fills the whole field and more")')
    desk("vm_type", **app.control("Name"), text="!")
    assert app('widgets["Name"].get_text()').endswith("and more!")
    for text in ["(new)", "newer", ""]:
        assert desk("vm_type", **app.control("Name"), text=text, clear=True)["verified"] is True
        assert app('widgets["Name"].get_text()') == text
    desk.refused("unsupported_pattern", "vm_type", **app.control("Rows"), text="x", clear=True)


def test_text_that_the_app_drops_is_not_verified(desk, app):
    app('widgets["Name"].set_max_length(3)')
    result = desk("vm_type", **app.control("Name"), text="abcdef")
    assert (result["verified"], result["value"], app('widgets["Name"].get_text()')) == (False, "abc", "abc")


def stops_changing(desk, probe):
    def is_still():
        before = probe()
        desk("vm_wait", kind="sleep", duration_ms=200)
        return probe() == before

    return eventually(is_still)


def test_cancelled_typing_stops_with_no_key_down(desk, app, x11):
    before = x11("input_state")
    call = desk.begin("vm_type", **app.control("Notes"), text="Añ€" * 10_000)
    eventually(lambda: len(app("text()")) > 20)
    call.cancel()
    stops_changing(desk, lambda: app("text()"))
    assert ("Añ€" * 1000).startswith(app("text()"))
    assert x11("input_state") == before


def test_a_cancelled_drag_releases_button_and_modifier(desk, app, x11):
    x, y = app('where("Canvas")')
    call = desk.begin("vm_drag", **{"from": [x, y]}, to=[x + 100, y], modifiers=["ctrl"], duration_ms=30_000)
    eventually(lambda: any(event["type"] == "button-press" for event in app("pointer")))
    call.cancel()
    release = eventually(lambda: [event for event in app("pointer") if event["type"] == "button-release"])
    assert release[0]["at"][0] < x + 50
    state = x11("input_state")
    assert (state["keys"], state["mask"]) == (0, 0)


def test_another_app_taking_the_foreground_gives_true_counts(desk, app):
    thief = App(desk, "gtk3_app.py", "Thief")
    thief('widgets["Notes"].grab_focus()')
    call = desk.begin("vm_type", **app.control("Notes"), text="x" * 50_000)
    eventually(lambda: len(app("text()")) > 20)
    thief("window.get_window().focus(0)")
    error = call.result()
    assert (error["error"], error["applied_chars"], thief("text()")) == ("partial_input", len(app("text()")), "")


def test_two_calls_at_once_do_not_interleave(desk, app):
    calls = [desk.begin("vm_type", **app.control("Notes"), text=letter * 40) for letter in "ab"]
    concurrent.futures.wait(calls)
    assert app("text()") in ("a" * 40 + "b" * 40, "b" * 40 + "a" * 40)


def test_key_names_reach_the_app(desk, app):
    app('window.connect("key-press-event", lambda _, key: log.append(Gdk.keyval_name(key.keyval)) or True)')
    names = ["f5", "f13", "num7", "KP_Enter", "Prior", "ctrl+plus", "shift+tab"]
    assert desk("vm_key", handle=app.handle, sequence=names)["combinations"] == 7
    pressed = [name for name in app.log if not name.endswith("_L")]
    assert pressed == ["F5", "F13", "KP_7", "KP_Enter", "Page_Up", "plus", "ISO_Left_Tab"]
    assert "`enter`" in desk.refused("invalid_argument", "vm_key", handle=app.handle, sequence=["a", "entr"])["reason"]
    assert "a" not in app.log
