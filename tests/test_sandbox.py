"""What a sandbox can see, how long it lives, and how it recovers."""

import os
import stat

import pytest
from harness import FIXTURES, SYSTEM_PYTHON, App, Server, eventually, is_alive, name_of, sandbox_processes

CONNECT = """import socket, sys
print([socket.socket().connect_ex((host, 8123)) == 0 for host in sys.argv[1:]])"""


def test_a_sandbox_sees_nothing_of_its_user(account, users_desktop):
    (account["home"] / "diary").write_text("private")
    env = {**users_desktop.env, "HOME": str(account["home"]), "API_TOKEN": "private"}
    with Server(**account, env=env) as server:
        assert "discarded" in server("vm_start")["note"]
        assert int(server.shell("id -u")) != 0
        assert server.shell("grep -E '^Cap(Eff|Prm|Amb)' /proc/self/status | cut -f2 | sort -u") == "0" * 16 + "\n"
        assert all(process.uids().real != 0 for process in sandbox_processes(account["home"], "Xvfb"))
        assert "private" not in server.shell("env; cat /proc/*/environ 2>/dev/null; true")
        assert server.shell("ls /home") == "sandbox\n"
        for path in [account["home"] / "diary", env["XAUTHORITY"], "/root", "/etc/shadow"]:
            assert server("vm_exec", command=f"cat {path} || ls {path}/")["exit_code"] != 0
        assert server("vm_exec", command="touch /usr/x || touch /etc/x || touch /x")["exit_code"] != 0
        assert server.shell("tail -n +3 /proc/net/dev | cut -d: -f1").split() == ["lo"]
        assert server.shell("grep -c '@/tmp/.X11-unix/X.*' /proc/net/unix") != "0\n"
        assert server.shell("readlink /proc/self/ns/net").strip() != os.readlink("/proc/self/ns/net")

        users_app = App(users_desktop, "gtk3_app.py")
        assert users_desktop.window(users_app.handle) and server("vm_windows")["windows"] == []
        assert "gtk3_app" not in server.shell("cat /proc/*/cmdline")
        (folder,) = (account["home"] / "state" / "temporary").iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("network", [True, False])
def test_the_network_is_the_outside_only(account, network):
    (account["home"] / "config.toml").write_text(f'[vm.net]\nkind = "sandbox"\nnetwork = {str(network).lower()}\n')
    # Every address here exists only in the namespaces that this test makes.
    own_network = [SYSTEM_PYTHON, str(FIXTURES / "private_network.py")]
    if os.geteuid() == 0:
        wrapper = ["unshare", "--net", "--mount", *own_network, *account["wrapper"]]
    else:
        wrapper = [
            "unshare",
            "--net",
            "--map-current-user",
            "--keep-caps",
            *own_network,
            "setpriv",
            "--ambient-caps=-all",
        ]
    with Server(**{**account, "wrapper": wrapper}, vm="net") as server:
        server("vm_start")
        try:
            reached = server.shell(f"{SYSTEM_PYTHON} -c '{CONNECT}' 192.0.2.1 127.0.0.1 10.0.2.2")
            assert reached == f"[{network}, False, False]\n"
            assert server.shell("ls /proc/$$/fd").split() == ["0", "1", "2"]
        finally:
            server("vm_turn_off")


def test_mounts_are_read_only(server):
    assert server("vm_start")["mounts"] == [str(FIXTURES)]
    assert server.shell(f"cat '{FIXTURES}/remote.py'") == (FIXTURES / "remote.py").read_text()
    assert "Read-only" in server("vm_exec", command=f"touch '{FIXTURES}/new'")["stderr"]


def test_a_mount_never_shows_the_state_folder(account):
    home = account["home"]
    home.chmod(0o755)
    (home / "config.toml").write_text('[vm.sandbox]\nkind = "sandbox"\nmounts = ["."]\n')
    with Server(**account) as server:
        server("vm_start")
        try:
            assert "config.toml" in server.shell(f"ls {home}") and server.shell(f"ls -A {home}/state") == ""
        finally:
            server("vm_turn_off")
    (home / "config.toml").write_text('[vm.sandbox]\nkind = "sandbox"\nmounts = ["state/sandboxes"]\n')
    with Server(**account) as server:
        assert "own state" in server.refused("unsupported", "vm_start")["reason"]


def test_without_namespaces_it_refuses_and_names_the_way_out(home):
    forbidding = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "1000", "--disable-userns"]
    with Server(home, wrapper=forbidding) as server:
        advice = server.refused("unsupported", "vm_start")["next"]
        assert "`isolate = false` under `[vm.sandbox]`" in advice and str(home / "config.toml") in advice
        assert server("vm_doctor")["status"] == "fail" and not sandbox_processes(home)
    (home / "config.toml").write_text('[vm.sandbox]\nkind = "sandbox"\nisolate = false\n')
    with Server(home, wrapper=forbidding) as server:
        assert server("vm_start")["isolated"] is False
        app = App(server, "gtk3_app.py")
        server("vm_click", **app.control("First"))
        assert app.log == ["First"]
        processes = sandbox_processes(home)
        server("vm_turn_off")
        eventually(lambda: not any(map(is_alive, processes)))


def test_a_named_sandbox_outlives_its_server_and_serves_several(home):
    with Server(home, vm="TEST") as first:
        assert first.refused("vm_not_running", "vm_windows")["next"] == "call vm_start"
        assert first("vm_start")["previous_state"] == "off"
        first.vm = "test"
        app = App(first, "gtk3_app.py")
    with Server(home, vm="test") as second, Server(home, vm="test") as third:
        assert second("vm_start")["previous_state"] == "running"
        seen_by_third = third("vm_observe", handle=app.handle)
        second("vm_click", **app.control("First"))
        second("vm_end_turn")
        third.refused("stale_observation", "vm_click", observation_id=seen_by_third["observation_id"], x=50, y=50)
        assert app.log == ["First"]

        third.shell("echo kept > ~/file")
        third("vm_turn_off")
        third("vm_end_turn")
        eventually(lambda: not sandbox_processes(home))
        starts = [server.begin("vm_start") for server in (second, third)]
        errors = [start.result().get("error") for start in starts]
        assert set(errors) == {None, "vm_busy"} and len(sandbox_processes(home, "Xvfb")) == 1
        assert (second, third)[errors.index(None)].shell("cat ~/file") == "kept\n"


def test_killing_the_server_leaves_nothing_of_the_built_in_sandbox(account):
    with Server(**account) as server:
        server("vm_start")
        server("vm_launch", path="mousepad")
        server.shell("mkdir -p locked/in && chmod 0 locked/in locked; (setsid sleep 600 > /dev/null 2>&1 &)")
        # The shell has returned, but its child may not have become `sleep` yet.
        eventually(lambda: "sleep" in map(name_of, sandbox_processes(account["home"])))
        processes = sandbox_processes(account["home"])
        assert {"Xvfb", "openbox", "mousepad", "sleep"} <= set(map(name_of, processes))
        server.process.kill()
        eventually(lambda: not any(map(is_alive, processes)))
    assert list((account["home"] / "state" / "temporary").iterdir()) == []


@pytest.mark.parametrize(
    ("victim", "code", "apps_survive"),
    [
        ("--inherited-socket", "agent_required", True),
        ("Xvfb", "vm_not_running", False),
        ("keeper", "vm_not_running", False),
    ],
)
def test_a_death_in_the_middle_of_a_call_is_reported_and_recovered_from(server, victim, code, apps_survive):
    server("vm_start")
    probe = f"{SYSTEM_PYTHON} '{FIXTURES}/x_probe.py' input_state"
    keyboard = server.shell(probe)
    app = App(server, "gtk3_app.py")
    call = server.begin("vm_type", **app.control("Notes"), text="añ日" * 10_000)
    eventually(lambda: len(app("text()")) > 20)
    processes = sandbox_processes(server.home)
    (process,) = sandbox_processes(server.home, victim)
    process.kill()

    error = call.result()
    assert (error["error"], error["retryable"]) == (code, False) and "vm_start" in error["next"], error
    assert error["dispatched"] is not False
    server("vm_start")
    assert bool(server.window(app.handle)) == apps_survive
    if not apps_survive:
        assert [name for process in processes if (name := name_of(process)) and is_alive(process)] in (
            [],
            ["deskglove"],
        )
        app = App(server, "gtk3_app.py")
    server("vm_type", **app.control("Name"), text="again ü")
    assert app('widgets["Name"].get_text()') == "again ü"
    assert server.shell(probe) == keyboard


def test_an_app_killed_in_the_middle_of_a_call_is_reported(desk, app):
    typing = desk.begin("vm_type", **app.control("Notes"), text="a" * 50_000)
    eventually(lambda: len(app("text()")) > 20)
    desk.shell(f"kill -KILL {app.pid}")
    error = typing.result()
    assert (error["error"], error["dispatched"]) == ("partial_input", True) and error["applied_chars"] < 50_000
    desk("vm_start")
    app = App(desk, "gtk3_app.py")
    desk("vm_click", **app.control("First"))
    assert app.log == ["First"]


@pytest.mark.parametrize("victim", ["openbox", "--config-file=/usr/share/defaults/at-spi2/accessibility.conf"])
def test_the_window_manager_and_the_accessibility_bus_come_back(desk, app, victim):
    desk("vm_click", **app.control("First"))
    (process,) = sandbox_processes(desk.home, victim)
    process.kill()
    eventually(lambda: not is_alive(process) and desk("vm_doctor")["status"] == "ok")
    newer = App(desk, "gtk3_app.py")
    desk("vm_click", **newer.control("Second"))
    assert newer.log == ["Second"]
