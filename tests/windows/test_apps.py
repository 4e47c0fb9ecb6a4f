"""Whole tasks in real apps, by both routes. Each is checked outside the tool."""

import shutil

import pytest
from harness import IS_FULL, eventually
from sight_harness import models, shows
from windows_harness import IS_NATIVE, ROUTES, Desk, DotNetApp

pytestmark = pytest.mark.windows
WINE_APP = pytest.mark.skipif(IS_NATIVE, reason="written for Wine's version of the app")
TEXT = "héllo 日本語 🙂"


@WINE_APP
@pytest.mark.smoke
def test_notepad_saves_through_its_dialog(either, windows):
    file = windows.new_folder() / "grüße.txt"
    notepad = either("vm_launch", path="notepad")["handle"]
    assert either("vm_type", handle=notepad, control_type="Edit", text=TEXT)["verified"]
    saving = either("vm_key", handle=notepad, keys="ctrl+s", expect={"kind": "control_exists", "control_name": "Save"})
    dialog = saving["effect"]["opened"][0]["handle"]
    either("vm_set_value", handle=dialog, control_name="Encoding:", value="Unicode (UTF-8)")
    either("vm_set_value", handle=dialog, control_name="File name:", value=windows.path(file))
    either("vm_click", handle=dialog, control_name="Save", expect={"kind": "window_gone"})
    assert eventually(lambda: file.exists() and file.read_text(encoding="utf-8-sig")) == TEXT


@WINE_APP
def test_regedit_selects_a_key_and_shows_its_values(either, windows):
    name = f"Deskglove {either.vm}"
    for value, kind, data in [("Greeting", "REG_SZ", TEXT), ("Answer", "REG_DWORD", "42")]:
        windows.run("reg", "add", rf"HKCU\Software\{name}", "/v", value, "/t", kind, "/d", data, "/f", check=True)
    settings = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Applets\Regedit"
    windows.run("reg", "delete", settings, "/f")
    regedit = either("vm_launch", path="regedit")
    for key, action in [("HKEY_CURRENT_USER", "Expand"), ("Software", "Expand"), (name, "Select")]:
        assert either("vm_invoke", handle=regedit["handle"], control_name=key, action=action)["verified"]
    assert either("vm_read", handle=regedit["handle"], range="A2:C9")["rows"] == [
        ["Answer", "REG_DWORD", "0x0000002a (42)"],
        ["Greeting", "REG_SZ", TEXT],
    ]
    # It records the selected key as it closes.
    either("vm_window", handle=regedit["handle"], action="close")
    assert rf"HKEY_CURRENT_USER\Software\{name}".encode() in windows.run("reg", "query", settings).stdout


@WINE_APP
def test_winecfg_switches_its_tab(either, windows):
    owner = f"Owner by {either.vm}"
    winecfg = either("vm_launch", path="winecfg")["handle"]
    field = {"handle": winecfg, "control_name": "Owner:"}
    either.refused("no_control", "vm_set_value", **field, value=owner, timeout_ms=0)
    assert either("vm_invoke", handle=winecfg, control_name="About", action="Select")["verified"]
    # Only that tab has this field, and the registry shows that it was reached.
    either("vm_set_value", **field, value=owner)
    either("vm_click", handle=winecfg, control_name="OK", expect={"kind": "window_gone"})
    key = r"HKLM\Software\Microsoft\Windows NT\CurrentVersion"
    eventually(lambda: owner.encode() in windows.run("reg", "query", key, "/v", "RegisteredOwner").stdout)


@pytest.mark.timeout(900)
def test_a_wpf_button_is_found_among_many_nodes_and_clicked(either):
    # Wine's UI Automation takes 50 to 100 ms for each node, whatever is asked of it.
    buttons = 1000 if IS_FULL else 150
    app, name = DotNetApp(either, str(buttons)), f"Cell {buttons - 13}"
    found = either("vm_find_controls", handle=app.handle, control_name=name, timeout_ms=600_000)
    assert found["status"] == "unique" and found["visited"] > 2 * buttons
    either("vm_click", observation_id=found["observation_id"], index=found["matches"][0]["index"], observe_after="none")
    assert eventually(lambda: app.log) == [name]


@pytest.mark.smoke
def test_wpf_controls_pass_the_same_checks(win):
    app = DotNetApp(win, "0")
    observed = win("vm_observe", handle=app.handle, controls=True)
    assert "hunter2" not in str(observed) and '"Far 0"' in observed["controls"]
    assert not any(name in observed["controls"] for name in ['"Far 7"', '"Hidden"'])
    win.refused("target_disabled", "vm_invoke", **app.control("Locked", timeout_ms=0))
    win.refused("no_control", "vm_click", **app.control("Hidden", timeout_ms=0))

    second = win.find(app.handle, control_name="Second")
    win("vm_invoke", **app.control("Remove second"))
    win.refused("stale_element", "vm_click", **second)
    win("vm_click", **app.control("Agree"))
    win("vm_click", **app.control("Far 7"))
    assert app.log == ["Remove second", "Agree", "Far 7"]
    # Under Wine, WPF crashes on a character that its font lacks.
    text = TEXT if IS_NATIVE else "héllo"
    win("vm_set_value", **app.control("Name"), value=text)
    eventually(lambda: (app.folder / "name").read_text(encoding="utf-8") == text)
    assert win("vm_type", handle=app.handle, text="!")["control"]["name"] == "Name"


def test_the_demo_passes(windows):
    folder = windows.new_folder()
    ran = windows.run(windows.exe, "demo", home=folder / "home", cwd=folder)
    assert ran.returncode == 0, ran
    assert (folder / "deskglove-demo.png").read_bytes().startswith(b"\x89PNG")


@WINE_APP
@pytest.mark.parametrize("route", ROUTES)
def test_a_console_window_is_operated_by_sight(windows, route):
    folder, files = shutil.copytree(models(), windows.new_folder() / "models"), windows.new_folder()
    with windows.server(
        route, DESKGLOVE_OCR_MODELS=windows.path(folder) if route == "local" else str(folder)
    ) as server:
        desk = Desk(windows, server)
        try:
            shell = {"handle": desk("vm_launch", path="wineconsole", args=["cmd"], cwd=windows.path(files))["handle"]}
            desk("vm_wait", **shows("Microsoft Windows"), **shell, **{"assert": True})
            # Wine's console drops text that is sent as Unicode, and takes only keys.
            assert desk("vm_type", **shell, text="lost")["verified"] is None
            assert desk("vm_key", **shell, sequence=[*"md", "space", *"seen"], expect=shows("md seen"))["verified"]
            desk("vm_key", **shell, sequence=["enter", *"exit", "enter"])
            assert eventually(lambda: (files / "seen").is_dir())
        finally:
            desk.clear()
