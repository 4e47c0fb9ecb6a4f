"""Tasks keep callers apart: one owns a desktop, each has its own observations, and no call runs twice."""

import json
import os

import pytest
from harness import ROOT, App, Server, eventually, sandbox_processes

APPEND = {"command": "echo x >> count"}


def count(session):
    return len((session.files / "count").read_text().split())


def test_one_task_changes_a_desktop_and_others_look(desk, app):
    owner = desk("vm_list")["task_id"]
    busy = desk.refused("vm_busy", "vm_click", **app.control("First"), task_id="guest")
    assert (busy["owner_task_id"], busy["owner_in_flight"], busy["retryable"]) == (owner, 0, True)
    assert busy["owner_idle_ms"] >= 0 and owner in busy["next"]
    assert [desk("vm_status", task_id=task)["owner"]["this_task"] for task in (owner, "guest")] == [True, False]
    seen = desk("vm_observe", handle=app.handle, controls=True, task_id="guest")
    desk.refused("stale_observation", "vm_click", observation_id=seen["observation_id"], index=1)

    assert desk("vm_end_turn", task_id=owner, vm="test")["released"] == ["test"]
    assert desk("vm_status")["owner"] is None
    desk("vm_click", **app.control("Second"), task_id="guest")
    desk.refused("vm_busy", "vm_click", **app.control("First"))
    desk("vm_end_turn", task_id="guest")
    desk.refused("task_ended", "vm_click", **app.control("First"), task_id="guest")
    desk.refused("invalid_argument", "vm_end_turn", all_temp=True)
    assert app.log == ["Second"]


def test_ending_a_turn_cancels_its_waits_and_hands_over_only_after_its_commands(desk):
    wait = desk.begin("vm_wait", kind="file_exists", path="~/never", timeout_ms=600_000)
    command = desk.begin("vm_exec", command="touch begun; until [ -e go ]; do sleep 0.02; done")
    eventually((desk.files / "begun").exists)
    assert desk("vm_end_turn")["cancelled_waits"] == 1 and wait.result()["error"] == "task_ended"
    assert desk.refused("vm_busy", "vm_exec", **APPEND, task_id="next")["owner_in_flight"] == 1
    (desk.files / "go").touch()
    assert command.result()["exit_code"] == 0
    desk("vm_exec", **APPEND, task_id="next")
    desk("vm_end_turn", task_id="next")
    assert count(desk) == 1


def test_ownership_holds_between_servers_and_ends_with_its_server(home):
    with Server(home, vm="test") as first, Server(home, vm="test") as second:
        first("vm_start")
        owner = second.refused("vm_busy", "vm_exec", **APPEND)["owner_task_id"]
        second("vm_end_turn", task_id=owner, vm="test")
        second("vm_exec", **APPEND)
        first.refused("vm_busy", "vm_exec", **APPEND)
        second.process.kill()
        eventually(lambda: first("vm_status")["owner"] is None)
        first("vm_exec", **APPEND)
        assert count(first) == 2


def test_a_release_from_another_server_stops_a_batch(home):
    with Server(home, vm="test") as first, Server(home, vm="test") as second:
        first("vm_start", task_id="a")
        slow = {"command": "touch begun; until [ -e go ]; do sleep 0.02; done"}
        batch = first.begin(
            "vm_batch", task_id="a", steps=[{"tool": "vm_exec", "args": args} for args in (slow, APPEND)]
        )
        eventually((first.files / "begun").exists)
        second("vm_end_turn", task_id="a", vm="test")
        (first.files / "go").touch()
        assert batch.result()["step_error"]["error"] == "task_ended"
        second("vm_exec", **APPEND)
        assert count(second) == 1


def test_a_default_task_ends_with_its_session_and_a_named_one_does_not(http):
    for _ in range(3):
        with http.connect("legacy") as session:
            session("vm_start")
            session("vm_exec", **APPEND)
    with http.connect("legacy", task_id="named") as session:
        seen = session("vm_observe")
        session("vm_exec", **APPEND)
    with http.connect("legacy") as session:
        assert session.refused("vm_busy", "vm_exec", **APPEND)["owner_task_id"] == "named"
        session("vm_observe", observation_id=seen["observation_id"], task_id="named")
        assert count(session) == 4


def test_without_a_session_only_calls_that_hold_state_need_a_task(http):
    with http.connect() as session:
        assert session("vm_list")["task_id"] is None
        session("vm_start", task_id="a")
        assert session("vm_windows")["windows"] == []
        for tool, arguments in [("vm_exec", APPEND), ("vm_observe", {}), ("vm_end_turn", {})]:
            session.refused("task_required", tool, **arguments)
        session.refused("task_required", "vm_batch", steps=[{"tool": "vm_exec", "args": APPEND}])
        assert not (session.files / "count").exists()


def test_a_call_id_runs_once(desk, app):
    clicks = [desk("vm_click", **app.control("First"), call_id="c1") for _ in range(2)]
    assert clicks[0] == clicks[1] and clicks[0].png == clicks[1].png and app.log == ["First"]
    at_once = [desk.begin("vm_exec", command="sleep 0.3; echo x >> count; echo $$", call_id="c2") for _ in range(3)]
    assert len({call.result()["stdout"] for call in at_once}) == 1 and count(desk) == 1

    cancelled = desk.begin("vm_exec", command="echo x >> count; sleep 600", call_id="c3")
    eventually(lambda: count(desk) == 2)
    cancelled.cancel()
    assert desk.refused("failed", "vm_exec", **APPEND, call_id="c3")["dispatched"] is None

    desk.refused("vm_busy", "vm_exec", **APPEND, call_id="c2", task_id="other")
    desk("vm_end_turn")
    desk("vm_exec", **APPEND, call_id="c2", task_id="other")
    desk("vm_end_turn", task_id="other")
    assert count(desk) == 3


def test_the_number_of_tasks_is_capped(server):
    results = [server.attempt("vm_list", task_id=f"task {number}") for number in range(1025)]
    assert [result.is_error for result in results] == [False] * 1024 + [True]
    assert results[-1]["error"] == "limit_exceeded" and results[-1]["idle_tasks"][0] == "task 0"
    server("vm_end_turn", task_id="task 0")
    server("vm_list", task_id="task 1024")


def test_a_long_command_or_wait_delays_no_other_call(http):
    with http.connect(task_id="slow") as session, http.connect(task_id="other") as other:
        session("vm_start")
        app = App(session, "gtk3_app.py")
        long_calls = [
            session.begin("vm_exec", command="sleep 600", timeout_ms=600_000),
            session.begin("vm_wait", kind="control_exists", **app.control("Never"), timeout_ms=600_000),
        ]
        eventually(lambda: sandbox_processes(http.home, "sleep", "600"))
        session("vm_click", **app.control("First"))
        assert other("vm_observe").png and app.log == ["First"] and not any(call.done() for call in long_calls)
        assert all(call.cancel() for call in long_calls)


@pytest.mark.parametrize("client", os.listdir(ROOT / "docs" / "hooks"))
def test_the_call_in_each_stop_hook_frees_the_desktop(desk, client):
    (hook,) = json.loads((ROOT / "docs" / "hooks" / client).read_text())["hooks"]["Stop"][0]["hooks"]
    desk(hook["tool"], **hook["input"])
    assert desk("vm_status")["owner"] is None
