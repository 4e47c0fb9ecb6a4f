"""Windows without a tree are read, operated and checked by the text in their pixels."""

import json
import re
import shutil

import pytest
from conftest import fresh_sandbox, temporary_home
from harness import FIXTURES, IS_FULL, SYSTEM_PYTHON, App, HttpServer, Remote, Server, eventually, peak_bytes
from playwright.sync_api import expect
from scenario_harness import Run, scenario, step, write_scenarios
from sight_harness import CONSOLE, shows, with_models
from viewer_harness import Viewer
from vnc_harness import VncDesktop


@pytest.fixture(scope="module")
def seeing_server():
    folder = temporary_home()
    with Server(folder, vm="test", flags=["--tools", "all"], env=with_models(), cwd=folder) as server:
        yield server
    shutil.rmtree(folder)


@pytest.fixture
def desk(seeing_server):
    with fresh_sandbox(seeing_server):
        yield seeing_server


@pytest.fixture
def form(desk):
    app = App(desk, "tk_form.py")
    desk("vm_wait", **shows("Ready", handle=app.handle), **{"assert": True})
    return app


def terminal(desk, *command):
    return desk("vm_launch", path="xterm", args=["-e", *command])["handle"]


def index_of(observation, text, nth=0):
    index = re.findall(rf'\[(\d+)\] Text "{text}"', observation["controls"])[nth]
    return {"observation_id": observation["observation_id"], "index": int(index)}


def test_a_tk_form_is_filled_and_saved_by_names(desk, form):
    typed = desk("vm_type", **form.control("Name:"), text="Ada Lovelace")
    assert (typed["verified"], typed["value"], typed["control"]["source"]) == (True, "Ada Lovelace", "pixels")
    assert desk("vm_set_value", **form.control("E-mail:"), value="ada@example.org")["verified"]
    assert desk("vm_type", **form.control("City:"), text="London", clear=True)["verified"]
    assert desk("vm_type", **form.control("City:"), text=" West")["verified"]
    masked = desk("vm_type", **form.control("PIN:"), text="4711")
    assert (masked["verified"], masked["secret"]) == (None, True)
    assert desk("vm_click", **form.control("Gift wrap"))["verified"] is None
    desk("vm_click", **form.control("Large"))
    assert desk("vm_click", **form.control("Save"), expect=shows("Order saved"))["verified"]
    assert json.loads((desk.files / "order.json").read_text()) == {
        "Name:": "Ada Lovelace",
        "E-mail:": "ada@example.org",
        "City:": "London West",
        "PIN:": "4711",
        "Code:": "",
        "gift": True,
        "size": "Large",
    }
    assert form.log == []


def test_a_file_is_edited_in_nano(desk):
    desk.shell(r"printf 'apples\n    two pears\n\nplums\n' > list.txt")
    nano = {"handle": terminal(desk, "nano", "list.txt")}
    desk("vm_wait", **shows("Write Out"), **nano, **{"assert": True})
    read = desk("vm_read", **nano)
    assert "\napples\n    two pears\n\nplums\n" in read["text"] and read["source"] == "pixels"
    assert desk("vm_type", **nano, text="Buy 3 figs.\n")["verified"]
    desk("vm_key", **nano, keys="ctrl+o", expect=shows("File Name to Write"))
    desk("vm_key", **nano, keys="enter", expect=shows("Wrote 5 lines"))
    assert (desk.files / "list.txt").read_text() == "Buy 3 figs.\napples\n    two pears\n\nplums\n"


def test_mousepad_saves_a_file_over_vnc(tmp_path):
    with VncDesktop(tmp_path, apps=[["mousepad"]]) as remote, remote.server(**with_models()) as desk:
        (window,) = desk("vm_windows")["windows"]
        screen = {"handle": window["handle"]}
        desk("vm_wait", kind="control_exists", control_name="Document", **screen, **{"assert": True})
        assert desk("vm_type", **screen, text="Written from afar")["verified"]
        assert "unchecked" not in desk("vm_click", **screen, control_name="File", expect=shows("Save As"))
        desk("vm_click", **screen, control_name="Save As...", expect=shows("Name:", timeout_ms=20_000))
        assert desk("vm_type", **screen, control_name="Name:", text="far.txt", clear=True)["verified"]
        desk("vm_click", **screen, control_name="Save", expect=shows("Written from afar"))
        saved = remote.files / "far.txt"
        eventually(lambda: saved.exists() and saved.read_text() == "Written from afar")
        assert "Written from afar" in desk("vm_read", handle=CONSOLE)["text"]
        nodes = desk("vm_tree_changes", handle=CONSOLE)["events"]
        assert {"name": "Document", "source": "pixels"}.items() <= next(
            n for n in nodes if n["name"] == "Document"
        ).items()


def test_a_field_that_takes_no_keys_is_refused_on_a_console_too(tmp_path):
    with VncDesktop(tmp_path, apps=[[SYSTEM_PYTHON, FIXTURES / "tk_form.py", "socket"]]) as remote:
        form = Remote(remote.files / "socket")
        with remote.server(**with_models()) as desk:
            assert desk("vm_type", handle=CONSOLE, control_name="Name:", text="Ada")["verified"]
            form("fields['City:'].config(state='disabled', disabledbackground='white'), window.update()")
            refusal = desk.refused("activate_failed", "vm_type", handle=CONSOLE, control_name="City:", text="x")
        assert refusal["dispatched"] and (form("values()")["Name:"], form("values()")["City:"]) == ("Ada", "Old Town")


def test_the_viewer_shows_text_in_pixels_and_copies_its_selector(home, chromium):
    with HttpServer(home, **with_models()) as http, http.connect(task_id="agent") as agent:
        agent("vm_start")
        form, canvas = App(agent, "tk_form.py"), App(agent, "gtk3_canvas.py")
        with Viewer(chromium, http.announced["viewer"]) as view:
            view.inspect(canvas.handle)
            view.page.get_by_role("checkbox", name="Pixels").check()
            view.node("Abort").click()
            view.button("Copy selector").click()
            agent("vm_click", **json.loads(view.copied()))
            view.page.get_by_role("checkbox", name="Pixels").uncheck()
            agent("vm_window", handle=form.handle, action="activate")
            view.inspect(form.handle)
            expect(view.node("Gift wrap")).to_contain_text("pixels")
        assert canvas.log == ["Abort"]


def test_menus_are_read_and_neighbours_stay_apart(desk, form):
    desk("vm_click", **form.control("Help"))
    desk("vm_click", **form.control("File"), expect=shows("Export"))
    assert "Export" in desk("vm_read", handle=form.handle)["text"]
    # The window has a button of this name too, which an open menu keeps from the pointer.
    desk("vm_click", **form.control("Browse"))
    eventually(lambda: form.log == ["Help", "menu Browse"])


def test_twins_are_ambiguous_and_a_part_of_a_name_is_a_near_miss(desk, form):
    twins = desk.refused("ambiguous_target", "vm_click", **form.control("Remove"), timeout_ms=0)
    assert len(twins["matches"]) == 2
    missed = desk.refused("search_incomplete", "vm_click", **form.control("Print"), timeout_ms=0)
    assert missed["near_misses"][0] == 'Text "Print all pages"'
    form("browse.config(text='Room 10'), status.config(text='Room 1O')")
    desk("vm_wait", **shows("Room", handle=form.handle))
    desk.refused("ambiguous_target", "vm_click", **form.control("Room 10"), timeout_ms=0)
    form("status.config(text='Ready')")
    desk("vm_wait", **shows("Ready", handle=form.handle))
    doubtful = desk.refused("search_incomplete", "vm_click", **form.control("Room 1O"), timeout_ms=0)
    assert doubtful["near_misses"] == ['Text "Room 10"']
    assert form.log == []
    desk("vm_click", handle=form.handle, name_contains="all pages")
    assert form.log == ["Print all pages 9"]


def test_an_index_is_found_afresh_before_the_press(desk, form):
    seen = desk("vm_observe", handle=form.handle, controls=True, marks=True)
    assert all("source=pixels" in line for line in seen["controls"].splitlines()) and seen["controls_truncated"]
    desk("vm_click", **index_of(seen, "Remove", 1))
    form("browse.config(text='Delete'), items[0].config(text='plums'), window.update()")
    desk.refused("stale_element", "vm_click", **index_of(seen, "Browse"))
    # The button reads the same at the same place, but belongs to another row now.
    desk.refused("stale_element", "vm_click", **index_of(seen, "Remove", 0))
    assert form.log == ["Remove 8"]
    diff = desk("vm_observe", handle=form.handle, diff_from=seen["observation_id"])["controls_diff"]
    assert '"Delete"' in "".join(diff["added"]) and '"Browse"' in "".join(diff["removed"])
    assert '"Name:"' not in json.dumps(diff)


def test_keys_go_only_to_a_field_that_is_seen_to_take_them(desk, form):
    desk("vm_type", **form.control("Name:"), text="Ada")
    for label in ["Picture:", "Code:", "Save", "Ready", "Quit", "Load"]:
        refusal = desk.refused(
            "unsupported_pattern", "vm_type", **form.control(label), text="x", clear=True, timeout_ms=0
        )
        assert refusal["dispatched"] is False
    form("fields['City:'].config(state='disabled', disabledbackground='white'), window.update()")
    desk.refused("activate_failed", "vm_type", **form.control("City:"), text="x", clear=True)
    assert (form("values()")["Name:"], form("values()")["City:"], form.log) == ("Ada", "Old Town", [])


def test_typing_that_the_app_changes_or_drops_is_not_verified(desk, form):
    limit = "fields['Name:'].config(validate='key', validatecommand=(window.register(lambda new: len(new) < 4), '%P'))"
    form(limit)
    for text, held in [("abcdef", "abc"), ("abc", "abc"), ("l", "abc")]:
        typed = desk("vm_type", **form.control("Name:"), text=text)
        assert typed["verified"] is None and "value" not in typed and form("values()")["Name:"] == held


def test_a_space_at_an_end_is_verified_only_where_it_shows(desk, form):
    form("fields['Name:'].config(validate='key', validatecommand=(window.register(lambda new: ' ' not in new), '%P'))")
    for text, clear, held in [(" Ada", False, "Ada"), ("Grace ", True, "Grace"), (" Hopper", False, "GraceHopper")]:
        assert desk("vm_type", **form.control("Name:"), text=text, clear=clear)["verified"] is None
        assert form("values()")["Name:"] == held


def test_a_label_that_may_belong_to_two_fields_fills_neither(desk):
    app = App(desk, "tk_layouts.py")
    desk("vm_wait", **shows("Comment", handle=app.handle), **{"assert": True})
    before = app("values()")
    for label in ["Path:", "Name:", "First name"]:
        desk.refused("unsupported_pattern", "vm_set_value", **app.control(label), value="wrong", timeout_ms=0)
    assert desk("vm_set_value", **app.control("Comment"), value="Thanks")["verified"]
    assert app("values()") == before | {"comment": "Thanks"}


def test_a_fox_app_responds_and_its_menu_takes_a_click(desk):
    desk.shell("touch fox.txt")
    editor = {"handle": desk("vm_launch", path="xfw", args=["fox.txt"])["handle"]}
    desk("vm_wait", **shows("Preferences"), **editor, **{"assert": True})
    desk("vm_type", **editor, text="Written in FOX")
    desk("vm_click", **editor, control_name="File", expect=shows("Save As"))
    desk("vm_click", **editor, control_name="Save")
    eventually(lambda: (desk.files / "fox.txt").read_text().strip() == "Written in FOX")


def test_what_is_not_seen_is_not_known_to_be_absent(desk, form):
    found = desk("vm_find_controls", **form.control("Nowhere"))
    assert (found["status"], found["matches"]) == ("incomplete", [])
    gone = desk("vm_wait", kind="control_gone", **form.control("Nowhere"), check_only=True)
    assert (gone["satisfied"], gone["last"]["status"]) == (False, "incomplete")
    (match,) = desk("vm_find_controls", **form.control("Browse"))["matches"]
    assert (match["source"], match["enabled"]) == ("pixels", None)
    enabled = desk("vm_wait", kind="control_matches", **form.control("Browse"), enabled=True, check_only=True)
    assert not enabled["satisfied"]


def test_a_window_on_top_is_not_read_as_part_of_the_one_below(desk, form):
    cover = terminal(desk, "sh", "-c", "echo Intruder; read line")
    desk("vm_wait", **shows("Intruder", handle=cover), **{"assert": True})
    rect = desk.window(form.handle)["rect"]
    desk("vm_window", handle=cover, action="move", x=rect["left"] + 20, y=rect["top"] + 150)
    read = desk("vm_read", handle=form.handle)
    assert "Name:" in read["text"] and "Intruder" not in read["text"] and str(cover) in read["incomplete_because"]
    desk("vm_click", **form.control("Browse"))
    assert form.log == ["Browse 6"]


def test_ocr_adds_what_a_tree_lacks_and_can_be_turned_off(desk, form):
    assert "Tk has no accessibility" in desk("vm_observe", handle=form.handle, controls=True, ocr=False)["stale_risk"]
    desk.refused("unsupported", "vm_click", **form.control("Browse"), ocr=False, timeout_ms=0)
    canvas = App(desk, "gtk3_canvas.py")
    assert "Launch" not in desk("vm_observe", handle=canvas.handle, controls=True)["controls"]
    lines = desk("vm_observe", handle=canvas.handle, ocr=True)["controls"].splitlines()
    assert [line.split('"')[1] for line in lines if "source=pixels" in line] == ["Launch", "Abort"]
    assert "Launch" in desk("vm_read", handle=canvas.handle, ocr=True)["text"]
    desk("vm_click", **canvas.control("Abort"), ocr=True, expect=shows("Aborted"))
    desk("vm_click", **canvas.control("Plain button"), ocr=True)
    assert canvas.log == ["Abort", "button"]


def test_the_dots_of_a_password_do_not_pass_for_typed_zeros(desk, form):
    form("fields['PIN:'].config(show='\\u25cf')")
    masked = desk("vm_type", **form.control("PIN:"), text="0000")
    assert (masked["verified"], masked["secret"], form("values()")["PIN:"]) == (None, True, "0000")
    assert desk.shell("echo 0000") == "[redacted]\n"


@pytest.mark.parametrize(("mask", "length"), [("•", 4), ("•", 14), ("●", 14), ("●", 40)])
def test_text_in_a_field_of_dots_becomes_a_secret(desk, form, mask, length):
    secret = (f"{ord(mask) % 7}{length}-battery-staple" * 3)[:length]
    form(f"fields['PIN:'].config(show={mask!a})")
    assert desk("vm_type", **form.control("PIN:"), text=secret)["secret"]
    assert form("values()")["PIN:"] == secret and desk.shell(f"echo {secret}") == "[redacted]\n"


def test_a_misread_secret_is_flagged_and_its_marker_is_not_written_back(home):
    with Server(home, vm="test", env=with_models()) as desk:
        desk("vm_start")
        shell = {"handle": terminal(desk, "sh", "-c", "stty -echo; echo ready; read line; echo is hunterZ-pw; cat")}
        desk("vm_wait", **shows("ready"), **shell, **{"assert": True})
        desk("vm_type", **shell, text="hunter2-pw\n", secret=True)
        read = desk("vm_read", **shell)
        assert "is [redacted]" in read["text"] and read["redacted"]
        desk.refused("invalid_argument", "vm_type", **shell, text=read["text"])


def test_a_secret_is_replaced_in_what_is_read_even_if_it_wraps(desk):
    shell, secret = {"handle": terminal(desk, "cat")}, "Zq7-kO29-mm4l-Tt"
    desk("vm_type", **shell, text="plain " + "." * 66)
    desk("vm_type", **shell, text=secret, secret=True)
    desk("vm_type", **shell, text=f"\nagain {secret} end\n", secret=False)
    said = json.dumps([desk("vm_read", **shell), desk("vm_observe", **shell, controls=True)])
    assert "again [redacted] end" in said and not re.search("Zq7|mm4|29-", said)


def test_a_recording_replays_by_sight_and_checks_read_pixels(desk):
    launch = {"path": SYSTEM_PYTHON, "args": [str(FIXTURES / "tk_form.py"), "socket"]}
    desk("vm_end_turn")
    task = {"task_id": "recorded"}
    try:
        window = {"handle": desk("vm_launch", **launch, **task)["handle"], **task}
        desk("vm_type", **window, control_name="Name:", text="Grace")
        save = index_of(desk("vm_observe", **window, controls=True), "Save")
        desk("vm_click", **save, **task, expect=shows("Order saved"))
        desk("vm_evidence", host_path="recorded.toml", **task)
        desk("vm_type", **window, control_name="PIN:", text="4711")
        desk("vm_evidence", host_path="with-pin.toml", **task)
    finally:
        desk("vm_end_turn", **task)
    assert "4711" not in (desk.home / "with-pin.toml").read_text()
    (desk.files / "socket").unlink()
    (desk.files / "order.json").unlink()

    recorded = (desk.home / "recorded.toml").read_text() + '\n[[check]]\nfile = "order.json"\ncontains = "Grace"\n'
    check = {"control": {"handle": "${form.handle}"}, "timeout_ms": 2000}
    steps = [step("vm_launch", "form", **launch)]
    folder = write_scenarios(
        desk.home / "scenarios",
        recorded=recorded,
        seen=scenario(steps, [{**check, "contains": "Old Town"}]),
        unseen=scenario(steps, [{**check, "lacks": "Error"}]),
    )
    run = Run(desk.home, "--vm", "test", folder, **with_models())
    assert {name: verdict == ["passed"] for name, verdict in run.verdicts.items()} == {
        "recorded": True,
        "seen": True,
        "unseen": False,
    }
    assert "cannot prove" in run.said


def test_without_models_the_command_is_named_and_nothing_is_loaded(server):
    server("vm_start")
    form = App(server, "tk_form.py")
    assert "deskglove install --ocr" in server("vm_observe", handle=form.handle, controls=True)["stale_risk"]
    refusal = server.refused("unsupported", "vm_click", **form.control("Save"), timeout_ms=0)
    assert "deskglove install --ocr" in refusal["reason"]
    front = terminal(server, "cat")
    server.refused("unsupported", "vm_click", **form.control("Save"), timeout_ms=0)
    assert server.window(front)["foreground"]
    server("vm_window", handle=form.handle, action="activate")
    form("fields['Name:'].focus_force()")
    assert server("vm_type", handle=form.handle, text="Ada")["verified"] is None
    assert form("values()")["Name:"] == "Ada"


@pytest.mark.parametrize("font", ["fixed", "6x10", "7x14"])
def test_a_small_bitmap_fonts_l_is_told_from_its_1(desk, font):
    lines = ["why-not-lgpl.html", "file1 filel", "mail1 mai11", "tty1 url 101", "the end"]
    script = ["sh", "-c", 'printf "%s\\n" "$@"; read line', "sh", *lines]
    window = desk("vm_launch", path="xterm", args=["-fn", font, "-e", *script])["handle"]
    desk("vm_wait", **shows("the end", handle=window), **{"assert": True})
    assert desk("vm_read", handle=window)["text"].splitlines()[: len(lines)] == lines


@pytest.mark.skipif(not IS_FULL, reason="it waits half a minute")
def test_memory_is_taken_only_to_read_pixels_and_is_given_back(home):
    with Server(home, vm="test", env=with_models()) as desk:
        desk("vm_start")
        resident = lambda: desk.process.memory_info().rss  # noqa: E731
        desk("vm_observe", handle=App(desk, "gtk3_app.py").handle, controls=True)
        before = resident()
        script = "cat /usr/share/common-licenses/GPL-3; read line"
        full = desk("vm_launch", path="xterm", args=["-maximized", "-e", "sh", "-c", script])["handle"]
        desk("vm_wait", **shows("why-not-lgpl", handle=full), **{"assert": True})
        assert resident() > before + (30 << 20) and peak_bytes(desk.process) < 400 << 20
        eventually(lambda: resident() < before + (15 << 20), timeout=40)
