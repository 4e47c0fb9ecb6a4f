"""Apps find a tray in a sandbox, and their icons and menus are operated by name."""

from pathlib import Path

import pytest
from conftest import fresh_sandbox
from harness import (
    FIXTURES,
    SYSTEM_PYTHON,
    App,
    Remote,
    Server,
    eventually,
    is_alive,
    middle,
    pixel_of,
    sandbox_processes,
)
from scenario_harness import Run
from sight_harness import with_models

RED = (255, 0, 0)
MAX_ICONS = 32


def icons(desk):
    return [window for window in desk("vm_windows", max_chars=100_000)["windows"] if window["kind"] == "tray_icon"]


def await_icon(desk):
    """The only icon, once its app has drawn it."""
    (icon,) = eventually(lambda: icons(desk), timeout=30)
    eventually(lambda: desk("vm_observe", handle=icon["handle"]).image.getpixel((12, 12)) == RED)
    return icon


def click(desk, icon, button="left", **more):
    return desk("vm_click", handle=icon["handle"], control_name=icon["title"], button=button, **more)["effect"]


def without_window(desk, script, *args):
    """Starts a fixture app that opens no window."""
    desk("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / script), "remote", *args], wait_window_ms=0)
    eventually((desk.files / "remote").exists)
    return Remote(desk.files / "remote")


@pytest.mark.parametrize("version", ["5", "6"])
def test_a_qt_icon_hides_its_window_and_opens_its_menu(desk, version):
    app = App(desk, "tray_qt.py", version)
    icon = await_icon(desk)
    assert app("found_tray") and app.handle != icon["handle"]
    assert (icon["title"], icon["pid"]) == ("Courier", app("__import__('os').getpid()"))

    (menu,) = click(desk, icon, "right")["opened"]
    desk.refused("target_disabled", "vm_click", handle=icon["handle"], control_name="Erase", timeout_ms=0)
    desk("vm_click", handle=menu["handle"], control_name="Sync")
    desk("vm_click", pid=app.pid, control_name="Send")
    assert app.log == ["Sync", "Send"]

    (closed,) = click(desk, icon)["closed"]
    assert closed["handle"] == app.handle and not app("window.isVisible()")
    assert desk("vm_wait", kind="window_gone", title_contains="Courier", timeout_ms=0)["satisfied"]
    assert desk.refused("no_window", "vm_observe", pid=app.pid)["act_on"] == icon["handle"]
    click(desk, icon, "right")
    for name in ["Status", "Away"]:
        desk("vm_invoke", handle=icon["handle"], control_name=name)
    assert app.log[2:] == ["Away"]
    assert len(click(desk, icon)["opened"]) == 1 and app("window.isVisible()")

    app("icon.hide()")
    eventually(lambda: not icons(desk))


@pytest.mark.parametrize("version", ["5", "6"])
def test_a_qt_menu_is_opened_only_once_the_app_knows_that_it_lost_the_focus(desk, version):
    app = App(desk, "tray_qt.py", version)
    icon = await_icon(desk)
    app("menu.aboutToShow.connect(lambda: log.append(app.activeWindow() is None)) and None")
    for _ in range(3):
        desk("vm_window", handle=app.handle, action="activate")
        eventually(lambda: app("window.isActiveWindow()"))
        app("window.showMinimized()")
        click(desk, icon, "right")
        desk("vm_click", handle=icon["handle"], control_name="Sync")
    assert app.log == [True, "Sync"] * 3


@pytest.mark.parametrize(("library", "button"), [("status_icon", "right"), ("indicator", "left")])
def test_a_gtk_app_needs_no_window_beside_its_icon(desk, library, button):
    app = without_window(desk, "tray_gtk.py", library)
    icon = await_icon(desk)
    assert len(click(desk, icon, button)["opened"]) == 1
    desk("vm_invoke", handle=icon["handle"], control_name="Mute")
    assert app("mute.get_active()")
    click(desk, icon, button)
    for name in ["Status", "Away"]:
        desk("vm_click", handle=icon["handle"], control_name=name)
    assert app.log == ["Away"]


def test_a_java_menu_is_read_by_sight(home):
    with Server(home, vm="test", env=with_models()) as server, fresh_sandbox(server) as desk:
        launched = desk("vm_launch", path="java", args=["-XX:TieredStopAtLevel=1", str(FIXTURES / "TrayOnly.java")])
        icon = await_icon(desk)
        assert launched["handle"] == icon["handle"] and "only a tray icon" in launched["next"]
        click(desk, icon, "right")
        desk("vm_click", handle=icon["handle"], control_name="Settings", ocr=True, timeout_ms=20_000)
        eventually((desk.files / "Settings").exists)
        assert not (desk.files / "Refresh").exists()


def test_an_icon_leaves_the_focus_and_other_windows_alone(desk, app, x11):
    desk("vm_window", handle=app.handle, action="maximize")
    title = app("window.get_title()")
    maximized = x11("window", title)
    other = without_window(desk, "tray_gtk.py", "status_icon")
    icon = await_icon(desk)
    desk("vm_invoke", handle=icon["handle"], control_type="Button")
    assert other.log == ["activate"] and x11("window", title) == maximized and maximized["active"]

    under_icon = pixel_of(desk("vm_observe", handle=app.handle), middle(icon["rect"]))
    assert "tray icon" in desk.refused("covered", "vm_click", **under_icon)["next"] and other.log == ["activate"]
    app("widgets['Name'].grab_focus()")
    desk.refused("unsupported", "vm_type", handle=icon["handle"], text="stray")
    assert app("widgets['Name'].get_text()") == ""
    desk.refused("unsupported", "vm_window", handle=icon["handle"], action="close")
    desk.shell(f"kill -STOP {icon['pid']}")
    desk.refused("target_not_responding", "vm_click", handle=icon["handle"], control_type="Button", timeout_ms=0)
    desk.shell(f"kill -KILL {icon['pid']}")
    eventually(lambda: [window["handle"] for window in desk("vm_windows")["windows"]] == [app.handle])


def test_a_menu_belongs_to_what_opened_it(desk):
    app = App(desk, "tray_qt.py", "5")
    icon = await_icon(desk)
    desk("vm_window", handle=app.handle, action="maximize")
    desk("vm_click", **app.control("Send"))
    app("own_menu.popup(QtCore.QPoint({}, {}))".format(*middle(icon["rect"])))
    desk("vm_click", **app.control("Copy"))
    desk("vm_window", handle=app.handle, action="minimize")
    click(desk, icon, "right")
    desk("vm_click", handle=icon["handle"], control_name="Sync")
    assert app.log == ["Send", "Copy", "Sync"] and app("window.isMinimized()")


def test_an_icon_outlasts_the_agent_and_the_window_manager(desk, x11):
    app = App(desk, "tray_qt.py", "5")
    icon = await_icon(desk)
    desk("vm_update_agent")
    (manager,) = sandbox_processes(desk.home, "openbox")
    manager.kill()
    eventually(lambda: not is_alive(manager))
    x11("await_manager")
    desk("vm_window", handle=app.handle, action="maximize")
    click(desk, icon, "right")
    desk("vm_click", handle=icon["handle"], control_name="Sync")
    assert app.log == ["Sync"]


def test_the_tray_is_bounded_and_outlasts_apps_that_misbehave(desk):
    empty = desk("vm_observe").image
    raw = without_window(desk, "tray_raw.py")
    assert len(empty.getcolors()) == 1 and desk("vm_windows")["windows"] == []
    raw("[request(xid) for xid in [0, root.id, tray().id, 0x1FFFFFFF]]")
    raw("dock(), request(icons[0].id)")
    eventually(lambda: raw("shown()") == [[24, 24]])

    raw("icons[0].configure(x=-50, width=900, height=900)")
    eventually(lambda: raw("shown()") == [[24, 24]])
    for is_mapped in [False, True]:
        raw(f"set_mapped(icons[0], {is_mapped})")
        eventually(lambda count=int(is_mapped): len(raw("shown()")) == len(icons(desk)) == count)

    raw("dock(500)")
    eventually(lambda: len(raw("shown()")) == MAX_ICONS)
    assert len({middle(icon["rect"]) for icon in icons(desk)}) == MAX_ICONS
    raw("[icon.destroy() for icon in icons], icons.clear()")
    eventually(lambda: desk("vm_observe").image == empty)
    raw("dock()")
    eventually(lambda: raw("shown()") == [[24, 24]])


def test_the_tray_comes_back_after_another_tray_or_a_cut_connection(desk):
    app = App(desk, "tray_qt.py", "5")
    await_icon(desk)
    raw = without_window(desk, "tray_raw.py")
    raw("icons.append(take_over())")
    eventually(lambda: not icons(desk))
    raw("icons.pop().destroy()")
    icon = await_icon(desk)
    raw("tray().kill_client()")
    eventually(lambda: not desk.window(icon["handle"]))
    click(desk, await_icon(desk))
    assert not app("window.isVisible()")


def test_work_with_an_icon_is_recorded_and_replayed(desk, work):
    desk("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / "tray_qt.py"), "remote", "5"])
    icon = await_icon(desk)
    assert not desk("vm_wait", kind="tray_icon_exists", title_contains="Another", timeout_ms=0)["satisfied"]
    (menu,) = click(desk, icon, "right")["opened"]
    desk("vm_click", handle=menu["handle"], control_name="Sync")
    assert click(desk, icon)["closed"]
    (desk.files / "remote").unlink()
    path = Path(desk("vm_evidence", host_path="tray.toml")["host_path"])
    path.write_text(path.read_text().split("[[check]]")[0] + '[[check]]\nwindow = "Courier"\nexists = false\n')
    assert Run(desk.home, path, "--vm", "test", out=work / "out").passed()
