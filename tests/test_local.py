"""The user's own desktop: read-only until the server is told otherwise."""

import pytest
from harness import FIXTURES, SYSTEM_PYTHON, App, Server, eventually, pixel_of, sandbox_processes


def local(owner, *flags, **env):
    return Server(owner.home, vm="local", flags=flags, env={**owner.env, **env})


def test_without_the_flag_it_can_only_be_looked_at(users_desktop):
    app, marker = App(users_desktop, "gtk3_app.py"), users_desktop.home / "marker"
    with local(users_desktop, "--tools", "all", "--host-dir", users_desktop.home) as server:
        assert 'Button "First"' in server("vm_observe", handle=app.handle, controls=True)["controls"]
        assert server("vm_wait", kind="control_exists", **app.control("First"))["satisfied"]
        calls = {
            "vm_click": app.control("First"),
            "vm_invoke": app.control("First"),
            "vm_move": app.control("Canvas"),
            "vm_scroll": app.control("Canvas", delta_y=1),
            "vm_drag": {"from": app('where("Canvas")'), "to": [1, 1]},
            "vm_type": app.control("Notes", text="x"),
            "vm_set_value": app.control("Notes", value="x"),
            "vm_fill": {"handle": app.handle, "fields": {"Notes": "x"}},
            "vm_key": {"keys": "space"},
            "vm_window": {"handle": app.handle, "action": "close"},
            "vm_exec": {"command": f"touch {marker}"},
            "vm_launch": {"path": "touch", "args": [str(marker)]},
            "vm_batch": {"steps": [{"tool": "vm_click", "args": app.control("First")}]},
            "vm_set_property": {"handle": app.handle, "key": "a", "property": "invoke"},
            "vm_clear_property": {"handle": app.handle, "key": "a", "property": "value"},
            "vm_job": {},
            "vm_apps": {},
            "vm_push": {"host_path": ".", "guest_path": str(marker)},
            "vm_pull": {"guest_path": "/etc/passwd", "host_path": "marker"},
            "vm_file_info": {"paths": ["/etc/passwd"]},
            "vm_evidence": {"host_path": "marker", "files": ["/etc/passwd"]},
            "vm_clipboard_get": {},
            "vm_clipboard_set": {"text": "x"},
            "vm_files": {"action": "read", "path": "/etc/passwd"},
            "vm_processes": {},
            "vm_registry": {"key": "HKCU"},
            "vm_notify": {"title": "x"},
            "vm_fetch": {"url": "http://"},
        }
        changing = {tool.name for tool in server.tools() if not tool.annotations.read_only_hint}
        with Server(server.home, flags=["--tools", "machine"]) as other:
            machine = {tool.name for tool in other.tools()}
        looking = {"vm_tree_changes", "vm_properties", "vm_looks_like"}
        assert changing - set(calls) - machine == {"vm_start", "vm_end_turn"} | looking
        for tool, arguments in calls.items():
            assert "--allow-input" in server.refused("not_allowed", tool, **arguments)["next"]
        server.refused("not_allowed", "vm_wait", kind="file_exists", path="/etc/passwd")
        server.refused("unsupported", "vm_turn_off")
    assert (app.log, app("text()"), marker.exists()) == ([], "", False)
    assert not {"motion-notify", "button-press", "scroll"} & {event["type"] for event in app("pointer")}


def test_with_the_flag_it_is_operated_and_its_agent_is_replaced(users_desktop):
    app = App(users_desktop, "gtk3_app.py")
    with local(users_desktop, "--allow-input") as server:
        server("vm_type", **app.control("Notes"), text="grüß ")
        (agent,) = server.process.children()
        agent.kill()
        server("vm_start")
        server("vm_type", **app.control("Notes"), text="dich")
    assert app("text()") == "grüß dich"


def test_a_session_that_the_login_manager_calls_locked_takes_no_checked_input(users_desktop):
    app = App(users_desktop, "gtk3_app.py")
    users_desktop("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / "login_manager.py")], wait_window_ms=0)
    (users_desktop.files / "locked").touch()
    with local(users_desktop, "--allow-input") as server:
        eventually(lambda: server("vm_status")["session"]["locked"])
        server.refused("session_unusable", "vm_click", **app.control("First"))
        (users_desktop.files / "locked").unlink()
        server("vm_click", **app.control("Second"))
    assert app.log == ["Second"]


@pytest.mark.parametrize("death", ["gone", "hung"])
def test_screenshots_work_while_the_accessibility_bus_is_dead(users_desktop, death):
    app = App(users_desktop, "gtk3_app.py")
    (bus,) = sandbox_processes(users_desktop.home, "--config-file=/usr/share/defaults/at-spi2/accessibility.conf")
    env = {}
    if death == "hung":
        bus.suspend()
    else:
        bus.kill()
        env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={users_desktop.home}/no-such-bus"
    with local(users_desktop, **env) as server:
        assert len(server.tools()) > 20
        observed = server("vm_observe", handle=app.handle, controls=True)
        assert len(observed.image.getcolors(1 << 24)) > 10 and "accessibility bus" in observed["stale_risk"]
        failed = [check["name"] for check in server("vm_doctor")["checks"] if check["status"] == "fail"]
        assert failed == ["accessibility"]


def test_a_display_that_cannot_be_opened_is_named(users_desktop):
    with local(users_desktop, XAUTHORITY="/dev/null") as server:
        assert "X display" in server.refused("session_unusable", "vm_windows")["reason"]


def test_input_from_another_server_makes_pixels_stale(users_desktop):
    app = App(users_desktop, "gtk3_app.py")
    with local(users_desktop, "--allow-input") as first, local(users_desktop, "--allow-input") as second:
        pixel = pixel_of(second("vm_observe", handle=app.handle), app('where("Canvas")'))
        first("vm_key", handle=app.handle, keys="f5")
        second.refused("vm_busy", "vm_click", **pixel)
        first("vm_end_turn")
        second.refused("stale_observation", "vm_click", **pixel)
    assert "button-press" not in {event["type"] for event in app("pointer")}
