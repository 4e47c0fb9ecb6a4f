"""A batch is checked whole, hands values on, and stops at the first failure."""

import json

TOUCH = {"tool": "vm_exec", "args": {"command": "echo x >> ran"}}


def test_steps_take_values_from_earlier_ones(desk, app):
    found = {"observation_id": "${found.observation_id}", "index": "${found.matches.0.index}"}
    steps = [
        {"tool": "vm_exec", "args": {"command": "printf %s '$${a.b}' ${HOME}"}},
        {"id": "found", "tool": "vm_find_controls", "args": app.control("Notes")},
        {
            "tool": "vm_type",
            "args": {**found, "text": "<${0.stdout}>", "observe_after": "screenshot"},
            "assert": [
                {"path": "verified", "equals": "true"},
                {"path": "value", "contains": "${0.stdout}"},
                {"path": "warning", "exists": False, "equals": None},
            ],
        },
        {"tool": "vm_click", "args": app.control("First", vm="TEST"), "assert": {"path": "verified", "equals": None}},
    ]
    done = desk("vm_batch", vm="Test", steps=json.dumps(steps))
    assert (app("text()"), app.log) == ("<${a.b}/home/sandbox>", ["First"])
    assert (done["vm"], [step.get("image") for step in done["results"]], len(done.pngs)) == (
        "test",
        [None, None, 0, 1],
        2,
    )


def test_a_failure_stops_it(desk, app):
    locked = {"tool": "vm_click", "args": app.control("Locked", timeout_ms=0)}
    error = desk.refused("step_failed", "vm_batch", steps=[TOUCH, locked, TOUCH])
    assert (error["failed_step"], error["last_completed"], len(error["results"])) == (1, 0, 2)
    assert (error["step_error"]["error"], error["dispatched"], error["retryable"]) == ("target_disabled", True, False)

    error = desk.refused(
        "assertion_failed", "vm_batch", steps=[{**TOUCH, "assert": [{"path": "exit_code", "equals": 1}]}, TOUCH]
    )
    assert (error["actual"], error["failed_step"], error["last_completed"]) == (0, 0, None)

    untargeted = {"tool": "vm_type", "args": {"handle": "${0.focused_control.nothing}", "text": "lost"}}
    assert desk.refused("step_failed", "vm_batch", steps=[{"tool": "vm_windows"}, untargeted])["dispatched"] is False
    assert (desk.files / "ran").read_text() == "x\nx\n"


def test_a_mistake_anywhere_runs_no_step(desk):
    mistakes = [
        {"tool": "vm_clik"},
        {"tool": "vm_batch", "args": {"steps": [TOUCH]}},
        {"tool": "vm_end_turn"},
        {"tool": "vm_windows", "args": {"vm": "sandbox"}},
        {"tool": "vm_windows", "args": {"task_id": "other"}},
        {"tool": "vm_observe", "args": {"handle": "${1.handle}"}},
        {"tool": "vm_observe", "args": {"handle": "${later.handle}"}},
        {"tool": "vm_observe", "args": {"handle": "${0.exit_code}", "controls": "maybe"}},
        {"tool": "vm_type", "args": {"txet": "a"}},
        {"tool": "vm_key", "args": {"handle": "${0.exit_code}", "keys": "ctrl+entr"}},
        {"tool": "vm_click", "args": {"control_name": "OK"}},
        {"tool": "vm_wait", "args": {"kind": "file_exists"}},
        {"tool": "vm_windows", "id": "7"},
        {"tool": "vm_exec", "args": {"command": "true", "call_id": "x"}},
        {"tool": "vm_exec", "args": {"command": " "}},
        {"tool": "vm_push", "args": {"host_path": ".", "guest_path": "~/a", "phase": "plan"}},
        {"tool": "vm_files", "args": {"action": "move", "path": "a"}},
        {"tool": "vm_windows", "assert": [{"path": "windows"}]},
        {"tool": "vm_windows", "assert": [{"path": "a..b", "exists": True}]},
    ]
    for mistake in mistakes:
        error = desk.refused("invalid_argument", "vm_batch", steps=[TOUCH, mistake, {**TOUCH, "id": "later"}])
        assert (error["step"], error["dispatched"]) == (1, False), mistake
    outside = {"tool": "vm_pull", "args": {"guest_path": "ran", "host_path": "../ran"}}
    desk.refused("not_allowed", "vm_batch", steps=[TOUCH, outside])
    desk.refused("limit_exceeded", "vm_batch", steps=[TOUCH] * 65)
    desk.refused("invalid_argument", "vm_batch", steps=[])
    desk.refused("vm_busy", "vm_batch", steps=[{"tool": "vm_windows"}, TOUCH], task_id="reader")
    assert not (desk.files / "ran").exists()


def test_results_stay_within_max_chars_and_assertions_see_all(desk):
    step = {"tool": "vm_exec", "args": {"command": "seq 4000"}, "assert": [{"path": "stdout", "contains": "3999"}]}
    done = desk("vm_batch", steps=[step] * 5)
    assert done["truncated"] and len(json.dumps(done)) < 31_000
    assert done["results"][-1]["result"]["stdout"].endswith("4000\n")


def test_a_secret_passes_whole_between_steps_and_shows_in_no_result(desk):
    desk("vm_clipboard_set", text="batch-t0ken", secret=True)
    steps = [
        {"tool": "vm_clipboard_get", "assert": [{"path": "text", "equals": "batch-t0ken"}]},
        {"tool": "vm_files", "args": {"action": "write", "path": "~/saved", "content": "<${0.text}>"}},
    ]
    done = desk("vm_batch", steps=steps)
    assert (desk.files / "saved").read_text() == "<batch-t0ken>" and done["redacted"] and "t0ken" not in str(done)
    pages = [desk("vm_files", action="read", path="~/saved", offset=offset, max_chars=7)["text"] for offset in (0, 7)]
    assert pages == ["<[redacted]", "[redacted]>"]
