"""`DESKGLOVE_LOG` reaches every process, and `deskglove logs` prints what they wrote."""

import re
import signal
import subprocess

import psutil
import pytest
from harness import BINARY, App, Browser, Server, environment, eventually, sandbox_processes
from secrets_harness import Listener, leaks, passwords
from test_secrets import SEED, entered, read_everything, routes

LINE = re.compile(
    r"(?P<time>\S+ \S+) (?P<level>\w+) +(?P<role>\w+)\[(?P<pid>\d+)\]"
    r"(?: vm=(?P<vm>\S+))?(?: call=(?P<call>\S+))? \S+: (?P<message>.*)"
)


def logs(home, *flags):
    ran = subprocess.run([BINARY, "logs", *flags], env=environment(home), capture_output=True, text=True, check=True)
    return [LINE.fullmatch(line).groupdict() for line in ran.stdout.splitlines()]


def test_debug_reaches_a_keeper_and_an_agent_that_ran_before_and_one_call_is_followed_through_all(home):
    with Server(home, "test") as quiet:
        quiet("vm_start")
        app = App(quiet, "gtk3_app.py")
    assert logs(home) == []
    with Server(home, "test", env={"DESKGLOVE_LOG": "debug"}) as server:
        server("vm_type", **app.control("Name", control_type="Edit"), text="Ada")
        server("vm_list")
        (agent,) = sandbox_processes(home, "agent")
        keeper = next(iter(sandbox_processes(home, "keeper")))
        pids = {"server": server.process.pid, "keeper": keeper.pid, "agent": int(own_pid(agent))}
    lines = logs(home)
    assert [line["time"] for line in lines] == sorted(line["time"] for line in lines)
    call = next(line["call"] for line in lines if "vm_type" in line["message"])
    assert {line["role"]: int(line["pid"]) for line in lines if line["call"] == call} == pids
    assert {bool(line["call"]) for line in lines if "walking a window's tree" in line["message"]} == {True}
    about_test = logs(home, "--vm", "TEST")
    assert about_test == [line for line in lines if line["vm"] == "test"] and 0 < len(about_test) < len(lines)


def own_pid(process):
    """Its pid as it sees that itself, inside the sandbox."""
    with open(f"/proc/{process.pid}/status") as status:
        return re.search(r"NSpid:.*\s(\d+)\n", status.read())[1]


def test_by_default_only_warnings_are_logged_and_a_follower_sees_them_as_they_come(home, server):
    server("vm_start")
    follower = psutil.Popen([BINARY, "logs", "--follow"], env=environment(home), stdout=subprocess.PIPE, text=True)
    try:
        running = server.begin("vm_exec", command="touch begun; sleep 60")
        eventually((server.files / "begun").exists)
        sandbox_processes(home, "agent")[0].send_signal(signal.SIGKILL)
        assert running.result().is_error
        seen = next(line for line in follower.stdout if "EndOfStream" in line)
    finally:
        follower.terminate()
        follower.communicate()
    assert LINE.match(seen)["vm"] == "test"
    assert {line["level"] for line in logs(home)} == {"WARN"}


def test_a_filter_that_cannot_be_read_stops_the_server_with_its_cause(home):
    ran = subprocess.run(
        [BINARY, "mcp"], env=environment(home, DESKGLOVE_LOG="debgu"), input="", capture_output=True, text=True
    )
    assert ran.returncode == 1 and "DESKGLOVE_LOG" in ran.stderr and "debgu" in ran.stderr


@pytest.mark.timeout(240)
@pytest.mark.parametrize("toolkit", ["gtk3", "chromium"])
def test_no_password_is_in_the_fullest_log(home, toolkit):
    (work := home / "work").mkdir()
    with Server(home, "test", ["--tools", "all"], {"DESKGLOVE_LOG": "trace"}, cwd=work) as desk:
        desk("vm_start")
        app = Browser(desk, "login", inspect=True) if toolkit == "chromium" else App(desk, "login_app.py", toolkit)
        call, made, secrets = Listener(desk), passwords(f"{SEED} log"), {}
        for name, route in routes(call, app.handle).items():
            secrets[name] = next(made)
            if not route(secrets[name]):
                call("vm_click", handle=app.handle, control_name="Sign in")
            eventually(lambda: len(entered(desk)) == len(secrets))
        read_everything(call, app.handle, secrets, work)
    stored = "".join(file.read_text() for file in (home / "state" / "logs").iterdir())
    assert all(tool in stored for tool in call.tools) and '"role":"agent"' in stored
    assert leaks(secrets, stored) == {}
    assert "alice" not in stored and "Sign in" not in stored
