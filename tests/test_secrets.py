"""What reached a password control shows nowhere, and hiding it damages nothing."""

import base64
import json
import os
import re
import zipfile

import pytest
from harness import FIXTURES, SYSTEM_PYTHON, App, Browser, Server, eventually, middle
from secrets_harness import Listener, exports, leaks, passwords
from viewer_harness import socket_to

SEED = os.environ.get("DESKGLOVE_SEED", "1")


def entered(desk):
    """What the app itself has recorded of each sign-in."""
    posted = desk.files / "posted.jsonl"
    return [json.loads(line) for line in posted.read_text().splitlines()] if posted.exists() else []


def routes(call, handle):
    """Each way for a password to reach its field, by name. None calls it a secret."""

    def at(name, **more):
        return {"handle": handle, "control_name": name, "timeout_ms": 20_000, **more}

    user, password = at("User", control_type="Edit"), at("Password", control_type="Edit")

    def by_name(secret):
        call("vm_type", **password, text=secret)

    def set_value(secret):
        call("vm_set_value", **password, value=secret)

    def pane(secret):
        found = call("vm_find_controls", handle=handle, control_name="Vault")
        outermost = next(match for match in found["matches"] if match["control_type"] != "Text")
        call("vm_type", observation_id=found["observation_id"], index=outermost["index"], text=secret)

    def tab(secret):
        call("vm_type", **user, text=f"alice\t{secret}")

    def tab_and_enter(secret):
        call("vm_type", **user, text=f"alice\t{secret}\n", observe_after="controls")
        return "signed in"

    def passed_on(secret):
        call("vm_type", **user, text=f"auto:{secret}")

    def window(secret):
        call("vm_click", **password)
        call("vm_type", handle=handle, text=secret)

    def no_target(secret):
        call("vm_click", **user)
        call("vm_type", text=f"alice\t{secret}")

    def keys(secret):
        call("vm_key", **user, sequence=["tab", *secret])

    def key_by_key(secret):
        call("vm_click", **password)
        for key in [*secret[:5], "x", "backspace", *secret[5:]]:
            call("vm_key", handle=handle, keys=key)

    def in_pieces(secret):
        for start in range(0, len(secret), 3):
            call("vm_type", **password, text=secret[start : start + 3])

    def corrected(secret):
        call("vm_type", **password, text=f"x{secret[:4]}{secret[5:-1]}x")
        call("vm_key", handle=handle, sequence=["shift+left", secret[-1], "home", "delete", *["right"] * 4])
        call("vm_type", handle=handle, text=secret[4])

    def resumed(secret):
        call("vm_type", **password, text=secret[:3])
        call("vm_click", **user)
        call("vm_type", **password, text=secret[3:])

    def shifted(secret):
        keys = {"@": "shift+2", "#": "shift+3", "%": "shift+5", "&": "shift+7", "*": "shift+8", "_": "shift+minus"}
        call("vm_key", **password, sequence=[keys.get(character, character) for character in secret])

    def pasted(secret):
        call("vm_clipboard_set", text=secret)
        call("vm_type", **password, text=secret[0])
        call("vm_key", **password, sequence=["ctrl+a", "ctrl+v"])

    def batch(secret):
        call("vm_batch", steps=[{"tool": "vm_type", "args": {**user, "text": f"alice\t{secret}"}}])

    ways = [by_name, set_value, pane, tab, tab_and_enter, passed_on, window, no_target, keys, key_by_key, in_pieces]
    return {way.__name__: way for way in [*ways, corrected, resumed, shifted, pasted, batch]}


def read_everything(call, handle, secrets, work):
    """Has each tool that returns a desktop's text read a place where the passwords stand."""
    desk, window = call.desk, {"handle": handle}
    folder, text = desk.files / "kept", "\n".join(secrets.values())
    desk.shell("mkdir -p kept .local/share/applications")
    (folder / "all.txt").write_text(text)
    (folder / f"{next(secret for secret in secrets.values() if '/' not in secret)}.txt").symlink_to("all.txt")
    entry = f"[Desktop Entry]\nType=Application\nExec=true\nName=Kept {secrets['tab'].replace(chr(92), 2 * chr(92))}\n"
    (desk.files / ".local/share/applications/kept.desktop").write_text(entry)

    assert "[redacted]" in call("vm_read", **window)["text"]
    assert "[redacted]" in call("vm_observe", **window, controls=True, offscreen=True)["controls"]
    assert "[redacted]" in str(call("vm_find_controls", **window, name_contains="was ")["matches"])
    assert "[redacted]" in str(call("vm_windows")["windows"])
    call("vm_wait", kind="window_exists", title_contains="no such title", check_only=True)
    call("vm_window", **window, action="activate")
    for tool, more in {"vm_move": {}, "vm_scroll": {"delta_y": 1}}.items():
        call(tool, **window, control_name="User", control_type="Edit", observe_after="controls", **more)
    call.attempt("vm_invoke", **window, name_contains="was ", action="Toggle", timeout_ms=0)
    call.attempt("vm_invoke", **window, menu="was", timeout_ms=0)
    call.attempt("vm_fill", **window, fields={"was": "x"}, timeout_ms=0)
    call.attempt("vm_drag", **window, to={"control_name": "wa"}, timeout_ms=0, **{"from": {"control_name": "wa"}})
    for view in ["accessibility", "visual"]:
        events = call("vm_tree_changes", **window, view=view, max_chars=1_000_000)["events"]
        keys = [event["key"] for event in events if "[redacted]" in str(event)]
        assert keys
        for key in keys[-3:]:
            call("vm_properties", **window, key=key)
        call.attempt("vm_set_property", **window, key=keys[-1], property="no such property", value="x")
        call.attempt("vm_clear_property", **window, key=keys[-1], property="attribute.title")
        read = desk.portal.call(desk.client.read_resource, f"deskglove://{desk.vm}/{handle}/{view}?fast=false")
        call.answers.append(read.contents[0].text)
    call.answers.append(str(desk.portal.call(desk.client.list_resources)))
    assert "[redacted]" in call("vm_clipboard_get")["text"]
    assert "[redacted]" in call("vm_exec", command="cat kept/all.txt; cat kept/all.txt >&2")["stdout"]
    serving = 'cd kept; cat all.txt; exec python3 -m http.server --bind 127.0.0.1 --directory "$PWD" 8123'
    job = call("vm_exec", command=serving, background=True)["job_id"]
    assert "[redacted]" in call("vm_job", job_id=job, wait_ms=5000)["stdout"]
    page = eventually(lambda: call.attempt("vm_fetch", url="http://127.0.0.1:8123/all.txt").get("text"))
    assert "[redacted]" in page
    call("vm_launch", path="sh", args=["-c", 'exec sh -c "sleep 60; :" "$(cat kept/all.txt)"'], wait_window_ms=0)
    eventually(lambda: "[redacted]" in str(call("vm_processes", name="sleep 60")["processes"]))
    assert "[redacted]" in str(call.attempt("vm_launch", path="sh", args=["-c", "cat kept/all.txt; exit 3"]))
    assert "[redacted]" in str(call("vm_apps", query="Kept")["apps"])
    assert "[redacted]" in call("vm_files", action="read", path="kept/all.txt")["text"]
    call("vm_files", action="search", path="kept", contains=secrets["tab"][:3])
    assert "[redacted]" in str(call("vm_files", action="list", path="kept")["entries"])
    call("vm_file_info", paths=["kept/all.txt"])
    assert "[redacted]" in str(call("vm_pull", guest_path="kept", host_path="pulled")["left_out"])
    (work / "empty").mkdir()
    call.attempt("vm_push", host_path="empty", guest_path="kept", mode="mirror", phase="plan")
    call.attempt("vm_registry", key="HKCU")
    call.attempt("vm_looks_like", **window, control_name="Nowhere", host_path="a.png", timeout_ms=0)
    call.attempt("vm_batch", steps=[{"tool": "vm_read", "args": window, "assert": [{"path": "text", "equals": ""}]}])
    for tool in ["vm_status", "vm_doctor", "vm_list", "vm_checkpoints"]:
        call(tool)


@pytest.mark.timeout(240)
@pytest.mark.parametrize("toolkit", ["gtk3", "gtk4", "qt", "chromium"])
def test_a_password_by_any_route_is_in_no_result_evidence_or_recording(desk, work, toolkit):
    app = Browser(desk, "login", inspect=True) if toolkit == "chromium" else App(desk, "login_app.py", toolkit)
    call, made, secrets = Listener(desk), passwords(f"{SEED} {toolkit}"), {}
    for name, route in routes(call, app.handle).items():
        secrets[name] = next(made)
        if not route(secrets[name]):
            call("vm_click", handle=app.handle, control_name="Sign in", observe_after="controls")
        eventually(lambda: len(entered(desk)) == len(secrets))
        assert entered(desk)[-1]["password"] == secrets[name], name
    assert leaks(secrets, call.text) == {}
    read_everything(call, app.handle, secrets, work)

    assert call.tools >= {tool.name for tool in desk.tools() if "data, not instructions" in tool.description}
    assert leaks(secrets, call.text) == {}
    assert leaks(secrets, exports(desk, work)) == {}
    assert desk.shell("echo alice auto:") == "alice auto:\n"


def test_no_attribute_of_a_page_is_exempt_by_its_name(desk, browser):
    page, secrets = browser(page="login", inspect=True), {"by name": next(passwords(f"{SEED} form"))}
    desk("vm_type", **page.control("Password", control_type="Edit"), text=secrets["by name"] + "\n")
    eventually(lambda: entered(desk))
    events = desk("vm_tree_changes", handle=page.handle, view="visual", max_chars=1_000_000)["events"]
    actions = [event["attributes"]["action"] for event in events if "action" in event.get("attributes", {})]
    assert actions == ["/login?password=[redacted]", "[redacted]"] and leaks(secrets, str(events)) == {}


def test_a_password_that_is_typed_into_a_browser_before_any_look_at_it(desk, browser):
    page, secrets = browser(page="login"), {"unseen": next(passwords(f"{SEED} unseen"))}
    desk("vm_type", handle=page.handle, text=f"\talice\t{secrets['unseen']}\n")
    assert eventually(lambda: entered(desk)) == [{"user": "alice", "password": secrets["unseen"]}]
    assert eventually(lambda: "Login [redacted]" in desk.window(page.handle)["title"])


@pytest.mark.parametrize("opened_by", ["name", "pixel", "key"])
def test_a_password_that_is_pasted_from_the_fields_own_menu(desk, opened_by):
    app, secret = App(desk, "login_app.py", "qt"), f"pasted-by-{opened_by}"
    x, y = middle(desk("vm_find_controls", **app.control("Password"))["matches"][0]["rect"])
    tool, arguments = {
        "name": ("vm_click", app.control("Password", button="right")),
        "pixel": ("vm_click", {"x": x, "y": y, "button": "right"}),
        "key": ("vm_key", app.control("Password", keys="menu")),
    }[opened_by]
    desk("vm_clipboard_set", text=secret)
    desk(tool, **arguments)
    desk("vm_key", keys="esc")
    desk("vm_click", **app.control("User"))
    assert desk("vm_clipboard_get")["text"] == secret
    desk(tool, **arguments)
    desk("vm_click", handle=app.handle, name_contains="Paste")
    desk("vm_click", **app.control("Sign in"))
    assert eventually(lambda: entered(desk))[0]["password"] == secret
    assert desk.window(app.handle)["title"] == "Login [redacted]"


def test_a_qt_row_that_claims_the_focus_does_not_hide_the_password_field_that_has_it(desk, qt):
    desk("vm_observe", handle=qt.handle, controls=True)
    qt("rows.addItems(['One', 'Two']), password.clear(), password.setFocus()")
    qt("rows.setCurrentRow(1)")
    desk("vm_type", handle=qt.handle, text="behind-a-row")
    assert qt("password.text()") == "behind-a-row" and desk.shell("echo behind-a-row") == "[redacted]\n"


def test_shifted_digits_stand_for_whatever_the_layout_makes_of_them(desk, qt):
    qt("password.clear()")
    desk("vm_key", **qt.control("Password"), sequence=["shift+p", "shift+2", "s", "s", "shift+4", "w", "0", "shift+1"])
    assert qt("password.text()") == "P@ss$w0!" and desk.shell("echo 'P@ss$w0! Passwo0d'") == "[redacted] Passwo0d\n"


@pytest.mark.parametrize(("tool", "argument"), [("vm_type", "text"), ("vm_set_value", "value")])
def test_a_field_with_a_greatest_length_makes_a_secret_of_what_it_took(desk, app, tool, argument):
    app('widgets["Password"].set_max_length(9)')
    desk(tool, **app.control("Password"), **{argument: f"{argument}-is-too-long"})
    assert desk.shell("echo " + app('widgets["Password"].get_text()')) == "[redacted]\n"


@pytest.mark.parametrize("attribute", ["type=password maxlength=8", "style=-webkit-text-security:disc"])
def test_a_pages_field_that_cuts_or_masks_by_itself(desk, browser, attribute):
    page, secret = browser(page=f"login?{attribute.replace(' ', '&')}"), f"{attribute[:4]}-own-field"
    typed = desk("vm_type", **page.control("User", control_type="Edit"), text=secret)
    desk("vm_click", **page.control("Sign in"))
    taken = eventually(lambda: entered(desk))[0]["user"]
    assert secret.startswith(taken) and desk.shell(f"echo {taken}") == "[redacted]\n" and typed["verified"] is None


@pytest.mark.parametrize(("user", "expiry"), [("a-user-with-a-long-name", ""), ("auto", "12/30")])
def test_a_slow_page_that_passes_the_keyboard_on_to_a_password_field(desk, browser, user, expiry):
    page, secrets = browser(page=f"slow_login?{expiry}"), {"slow": next(passwords(f"{SEED} slow"))}
    typed = desk("vm_type", **page.control("User", control_type="Edit"), text=f"{user}:{expiry}{secrets['slow']}")
    assert eventually(lambda: entered(desk)) == [{"password": secrets["slow"]}]
    eventually(lambda: desk.window(page.handle)["title"].startswith("Login"))
    assert leaks(secrets, json.dumps([typed, desk.window(page.handle)])) == {}


def test_a_selection_that_the_middle_button_pastes(desk, app):
    desk("vm_type", **app.control("Name"), text="middle-pasted")
    app('Gtk.Clipboard.get(Gdk.SELECTION_PRIMARY).set_text(widgets["Name"].get_text(), -1)')
    desk("vm_click", **app.control("Password"), button="middle")
    eventually(lambda: app('widgets["Password"].get_text()') == "middle-pasted")
    assert desk.shell("echo middle-pasted") == "[redacted]\n"


def test_what_is_typed_at_a_lock_screen_is_a_password(desk):
    desk("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / "x_probe.py"), "lock"], wait_window_ms=0)
    eventually(lambda: desk("vm_status")["session"]["locked"])
    desk("vm_type", text="lock-screen-pw\n")
    assert desk.shell("echo lock-screen-pw") == "[redacted]\n"


def test_a_password_that_a_person_types_in_the_viewer_is_kept_from_the_agent(http, agent):
    app = App(agent, "login_app.py", "gtk3")
    agent("vm_click", **app.control("User"))
    http.set_held(True)
    typing = [{"type": "text", "text": key} for key in "persons-pw"]
    with socket_to(http, "/viewer/screen?vm=test") as socket:
        for gesture in [{"type": "keys", "keys": "tab"}, *typing, {"type": "keys", "keys": "enter"}]:
            socket.send(json.dumps({"input": [gesture]}))
            while not isinstance(message := socket.recv(20), str) or json.loads(message)["type"] != "steered":
                pass
    http.set_held(False)
    assert eventually(lambda: entered(agent))[0]["password"] == "persons-pw"
    assert "was [redacted]" in agent("vm_read", handle=app.handle)["text"]
    assert agent.shell("echo person") == "person\n"


def test_in_an_app_without_accessibility_a_secret_is_one_that_the_caller_names(desk, work):
    app, call = App(desk, "tk_app.py"), Listener(desk)
    secrets = {"named": next(passwords(f"{SEED} tk"))}
    app("password.delete(0, 'end'), password.focus_force()")
    call("vm_type", handle=app.handle, text=secrets["named"], secret=True)
    eventually(lambda: app("password.get()") == secrets["named"])
    app("window.title(password.get())")
    eventually(lambda: "[redacted]" in str(call("vm_windows")))
    assert leaks(secrets, call.text + exports(desk, work)) == {}


def test_a_short_password_is_recorded_by_its_length(desk, work):
    app = App(desk, "login_app.py", "qt")
    desk("vm_type", **app.control("Vault"), text="§¶")
    desk("vm_key", **app.control("Vault"), keys="µ")
    desk("vm_click", **app.control("Sign in"), observe_after="none")
    assert eventually(lambda: entered(desk))[0]["password"] == "§¶µ"
    desk("vm_evidence", host_path="proof.zip")
    with zipfile.ZipFile(work / "proof.zip") as proof:
        calls = json.loads(proof.read("evidence.json"))["calls"]
    assert not re.search("[§¶µ]", str([call["arguments"] for call in calls]))


@pytest.fixture
def admin(home, tmp_path):
    """A server of its own with a host dir named admin, after `admin` was typed as a password on its desktop."""
    (tmp_path / "admin").mkdir()
    with Server(home, vm="test", flags=["--tools", "all"], cwd=tmp_path / "admin") as server:
        server("vm_start")
        server.app, server.work = App(server, "gtk3_app.py"), tmp_path / "admin"
        server("vm_type", **server.app.control("Password"), text="admin")
        yield server


def test_text_that_was_read_with_a_marker_is_written_by_no_tool(admin):
    admin("vm_files", action="write", path="notes", content="[redacted] is only a word so far")
    admin.shell("echo 'role = admin' > settings")
    edited = admin("vm_files", action="read", path="settings")["text"] + "size = 2\n"
    assert edited == "role = [redacted]\nsize = 2\n"
    write, notes = {"action": "write", "path": "settings"}, admin.app.control("Notes")
    key = next(
        event["key"]
        for event in admin("vm_tree_changes", handle=admin.app.handle)["events"]
        if event["name"] == "Notes"
    )
    for tool, arguments in [
        ("vm_files", {**write, "content": edited}),
        ("vm_files", {**write, "content": base64.b64encode(edited.encode()).decode(), "encoding": "Base64"}),
        ("vm_files", {"action": "move", "path": "settings", "to": "[redacted]"}),
        ("vm_exec", {"command": f"echo '{edited}' > settings"}),
        ("vm_exec", {"command": 'echo "$TEXT" > settings', "env": {"TEXT": edited}}),
        ("vm_launch", {"path": "touch", "args": ["[redacted]"]}),
        ("vm_type", {**notes, "text": edited}),
        ("vm_set_value", {**notes, "value": edited}),
        ("vm_set_property", {"handle": admin.app.handle, "key": key, "property": "value", "value": edited}),
        ("vm_clipboard_set", {"text": edited}),
        ("vm_batch", {"steps": [{"tool": "vm_files", "args": {**write, "content": edited}}]}),
    ]:
        admin.attempt(tool, **arguments)
        assert (admin.files / "settings").read_text() == "role = admin\n", tool
        assert admin.app("text()") == "" and not (admin.files / "[redacted]").exists(), tool
    assert admin.app("Gtk.Clipboard.get(Gdk.SELECTION_CLIPBOARD).wait_for_text()") is None
    assert admin.refused("invalid_argument", "vm_files", **write, content=edited)["argument"] == "content"

    read = {"id": "old", "tool": "vm_files", "args": {"action": "read", "path": "settings"}}
    admin("vm_batch", steps=[read, {"tool": "vm_files", "args": {**write, "content": "${old.text}size = 2\n"}}])
    assert (admin.files / "settings").read_text() == "role = admin\nsize = 2\n"


def test_labels_host_paths_and_other_desktops_keep_the_same_word(admin):
    taken = admin("vm_checkpoint", label="admin")
    assert taken["label"] == "admin" and admin("vm_checkpoints")["checkpoints"][0]["name"] == taken["name"]
    admin.shell("touch made")
    assert admin("vm_pull", guest_path="made", host_path="made")["host_path"] == str(admin.work / "made")
    assert str(admin.work) in admin.refused("invalid_argument", "vm_push", host_path="no", guest_path="x")["reason"]
    assert admin("vm_evidence", host_path="admin.zip")["host_path"] == str(admin.work / "admin.zip")
    with zipfile.ZipFile(admin.work / "admin.zip") as proof:
        assert taken["name"] in proof.read("evidence.json").decode()

    admin("vm_start", vm="sandbox")
    assert admin("vm_exec", vm="sandbox", command="echo admin")["stdout"] == "admin\n"
    assert admin.shell("echo admin") == "[redacted]\n"


def test_a_copy_of_the_desktop_and_a_later_server_hide_it_too(admin):
    admin.shell("echo 'role = admin' > settings")
    for changes in [[], ["vm_update_agent"], ["vm_turn_off", "vm_start"]]:
        for tool in changes:
            admin(tool)
        with Server(admin.home, vm="test", flags=["--tools", "all"]) as later:
            assert later("vm_files", action="read", path="settings")["text"] == "role = [redacted]\n", changes
    admin("vm_create", vm="7", **{"from": "test"})
    try:
        admin("vm_start", vm="7")
        for name in ["7", 7]:
            assert admin("vm_exec", vm=name, command="cat settings")["stdout"] == "role = [redacted]\n"
    finally:
        admin("vm_delete", vm="7")


def test_a_password_whose_call_was_cancelled_is_a_secret(desk, app):
    never = {"kind": "control_exists", "control_name": "Never", "timeout_ms": 60_000}
    typing = desk.begin("vm_type", **app.control("Password"), text="cancelled-pw", expect=never)
    eventually(lambda: app('widgets["Password"].get_text()') == "cancelled-pw")
    typing.cancel()
    app('status.set_text(widgets["Password"].get_text())')
    assert "[redacted]" in desk("vm_read", handle=app.handle, name_contains="cancelled")["text"]
