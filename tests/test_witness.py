"""What a launched app tells of itself: its output, its end, and the errors of its pages."""

import zipfile

import pytest
from harness import CHROMIUM_FLAGS, FIXTURES, SYSTEM_PYTHON, TELLS_EXITS, eventually
from playwright.sync_api import expect

SCRIPT = str(FIXTURES / "faulty_app.py")
PAGE = (FIXTURES / "faulty_page.html").as_uri()
GONE = {"kind": "window_gone"}


def launch(desk, *args):
    return desk("vm_launch", path=SYSTEM_PYTHON, args=[SCRIPT, *args])


def click(desk, app, name, **more):
    return desk.attempt("vm_click", handle=app["handle"], control_name=name, observe_after="none", **more)


def test_an_action_has_what_its_app_printed_meanwhile_and_the_job_has_all(desk):
    app, other = launch(desk), launch(desk)
    assert "output" not in click(desk, app, "Save")["effect"]
    assert desk("vm_read", handle=app["handle"], control_name="Status")["text"] == "Saved"
    output = click(desk, app, "Raise")["effect"]["output"]
    assert output.startswith("Traceback") and output.endswith("KeyError: 'no such key'")
    job = desk("vm_job", job_id=app["job_id"])
    assert (job["state"], job["app"], job["stdout"]) == ("running", True, "started with None\n")
    assert f"a warning at the start\n{output}\n" in job["stderr"] and job["traceback"] == output
    assert "traceback" not in desk("vm_job", job_id=other["job_id"])

    assert "traceback" not in click(desk, app, "Raise later")["effect"]
    eventually(lambda: "ZeroDivisionError" in desk("vm_job", job_id=app["job_id"])["stderr"])
    assert "ZeroDivisionError" in click(desk, app, "Save")["effect"]["traceback"]
    assert "traceback" not in click(desk, app, "Save")["effect"]

    flood = click(desk, app, "Shout")["effect"]["output"]
    assert flood.startswith("\n[…]\né") and flood.endswith("é the end") and len(flood) < 2020
    desk("vm_type", handle=app["handle"], control_name="Field", text="Sw0rdfish-9", secret=True)
    assert click(desk, app, "Echo")["effect"]["output"] == "it is [redacted]"
    assert "Sw0rd" not in click(desk, app, "Raise at length")["effect"]["traceback"]

    assert desk("vm_job", job_id=app["job_id"], cancel=True)["state"] == "cancelled"
    assert desk.shell(f"test -e /proc/{app['pid']} || echo gone") == "gone\n" and desk.window(other["handle"])
    desk("vm_processes", action="kill", pid=other["pid"], force=True)
    killed = desk("vm_job", job_id=other["job_id"], stdout_offset=99, stderr_offset=9999, wait_ms=5000)
    assert killed["signal"] == "SIGKILL" and "crashed" not in killed


@pytest.mark.parametrize("button", ["Crash", "Quit badly"])
def test_an_action_in_which_the_app_crashes_is_not_verified(desk, button):
    app = launch(desk)
    clicked = click(desk, app, button, expect=GONE)
    assert clicked["verified"] is False and clicked["effect"]["output"].startswith("about to crash\nFatal Python error")
    assert clicked["effect"]["exited"] == {"pid": app["pid"], "exit_code": 139, "signal": "SIGSEGV", "crashed": True}
    job = desk("vm_job", job_id=app["job_id"])
    assert (job["state"], job["signal"], job["crashed"], job["complete"]) == ("exited", "SIGSEGV", True, True)


def test_a_crash_is_told_however_it_is_met(desk):
    app = launch(desk)
    quit = click(desk, app, "Quit", expect=GONE)
    assert quit["verified"] is True and quit["effect"]["exited"] == {"pid": app["pid"], "exit_code": 0}

    unmet = click(desk, launch(desk), "Crash", expect={"kind": "window_exists", "timeout_ms": 300})
    assert unmet["error"] == "assertion_failed" and "SIGSEGV" in unmet["reason"] and unmet["effect"]["exited"]

    closed = desk("vm_window", handle=launch(desk, "--crash-on-close")["handle"], action="close")
    assert (closed["verified"], closed["effect"]["exited"]["signal"]) == (False, "SIGSEGV")

    app = launch(desk)
    assert "exited" not in click(desk, app, "Crash later")["effect"]
    assert desk("vm_wait", kind="process_running", pid=app["pid"], check_only=True)["satisfied"]
    assert desk("vm_wait", kind="process_exit", pid=app["pid"])["satisfied"]
    eventually(lambda: not desk.window(app["handle"]))
    late = click(desk, app, "Save")
    assert late["error"] == "no_window" and "SIGSEGV" in late["reason"] and "about to crash" in late["output"]


def test_a_crash_behind_a_script_or_of_an_app_that_was_not_launched_is_not_verified(desk):
    app = desk("vm_launch", path="sh", args=["-c", f"{SYSTEM_PYTHON} {SCRIPT}; exit $?"])
    clicked = click(desk, app, "Crash", expect=GONE)
    assert (clicked["verified"], clicked["effect"]["exited"]["signal"]) == (False, "SIGSEGV")
    assert eventually(lambda: desk("vm_job", job_id=app["job_id"]).get("signal")) == "SIGSEGV"

    desk("vm_exec", command=f"{SYSTEM_PYTHON} {SCRIPT}; true", background=True)
    clicked = click(desk, desk("vm_wait", kind="window_exists", title_contains="Faulty"), "Crash", expect=GONE)
    told = (False, 139) if TELLS_EXITS else (None, None)
    assert (clicked["verified"], clicked["effect"]["exited"]["exit_code"]) == told


def test_a_helpers_exit_code_is_only_an_answer_and_its_segfault_is_a_crash(desk):
    app = desk("vm_launch", path=SYSTEM_PYTHON, args=[SCRIPT])

    def helper():
        opened = click(desk, app, "Start a helper", expect={"kind": "window_exists", "timeout_ms": 20_000})
        return opened["expect"]["last"]["opened"][0]

    cancelled = click(desk, helper(), "Cancel", expect=GONE)
    assert cancelled["verified"] is not False and "crashed" not in cancelled["effect"]["exited"]
    second = helper()
    click(desk, second, "Crash later")
    assert desk("vm_wait", kind="window_gone", handle=second["handle"])["satisfied"]
    job = desk("vm_job", job_id=app["job_id"], settle=True)
    assert job["state"] == "running" and (not TELLS_EXITS or job["crashed_helper"]["signal"] == "SIGSEGV")


@pytest.mark.skipif(not TELLS_EXITS, reason="this kernel does not tell how another's child has ended")
def test_a_helper_that_was_never_touched_is_followed(desk):
    app = launch(desk)
    click(desk, app, "Start a doomed helper")
    crashed = eventually(lambda: desk("vm_job", job_id=app["job_id"]).get("crashed_helper"), timeout=20)
    assert crashed["signal"] == "SIGSEGV" and crashed["pid"] != app["pid"]


@pytest.mark.skipif(not TELLS_EXITS, reason="this kernel does not tell how another's child has ended")
@pytest.mark.parametrize(("button", "exit_code"), [("Crash soon", 139), ("Cancel", 1), ("Quit", 0)])
def test_an_app_that_has_restarted_is_still_the_app(desk, button, exit_code):
    app = launch(desk)
    click(desk, app, "Restart")
    (again,) = eventually(lambda: [w for w in desk("vm_windows")["windows"] if w["pid"] != app["pid"]], timeout=20)
    click(desk, again, button)
    desk("vm_wait", kind="window_gone", handle=again["handle"])
    job = desk("vm_job", job_id=app["job_id"], settle=True)
    assert (job["exit_code"], job.get("crashed", False)) == (exit_code, exit_code != 0)


def test_a_token_that_an_app_prints_stays_out_of_the_evidence(desk):
    env = {"API_TOKEN": "tok-Quokka99", "GREETING": "Good evening"}
    app = desk("vm_launch", path="sh", args=["-c", "echo $GREETING $API_TOKEN"], env=env, wait_window_ms=0)
    assert desk("vm_job", job_id=app["job_id"], wait_ms=5000)["stdout"] == "Good evening tok-Quokka99\n"
    exported = desk("vm_evidence", host_path="token.zip", failure="the app said tok-Quokka99")
    with zipfile.ZipFile(exported["host_path"]) as evidence:
        texts = [evidence.read(name).decode() for name in ("report.html", "report.md", "evidence.json")]
    assert "Good evening [redacted]" in texts[0] and not any("Quokka" in text for text in texts)


def test_a_launch_that_fails_has_its_output_and_its_job(desk):
    failed = desk.refused("failed", "vm_launch", path=SYSTEM_PYTHON, args=["-c", "print('first'); import nothing"])
    assert failed["exit_code"] == 1 and failed["output"].startswith("first\nTraceback")
    assert desk("vm_job", job_id=failed["job_id"])["traceback"].endswith("No module named 'nothing'")
    silent = desk.refused("no_window", "vm_launch", path="sh", args=["-c", "echo stuck; sleep 9"], wait_window_ms=300)
    assert silent["output"] == "stuck" and desk("vm_job", job_id=silent["job_id"])["state"] == "running"


def test_a_launch_names_the_usual_slips(desk):
    desk.shell(r"mkdir app; printf '#!/bin/sh\r\nexit\r\n' > app/run; chmod +x app/run; echo hello > app/notes.txt")
    slips = {
        "Windows line ends": {"path": "app/run"},
        "with its arguments": {"path": "sh app/run"},
        'file in "/home/sandbox"': {"path": "./run"},
        "is not a folder": {"path": "./run", "cwd": "/not/mounted"},
    }
    for cause, arguments in slips.items():
        assert cause in desk.refused("invalid_argument", "vm_launch", **arguments)["reason"]
    assert desk("vm_launch", path="./notes.txt", cwd="app", wait_window_ms=0)["opened_as_document"]
    desk.shell(r"printf '\0\1\2' > app/of-no-known-type")
    assert "as a document" in desk.refused("failed", "vm_launch", path="app/of-no-known-type")["reason"]


def test_a_page_or_a_script_that_does_not_load_is_an_error(desk):
    desk.shell("""echo '<h1>Static</h1><script src="gone.js"></script><img src="gone.png">' > index.html""")
    desk("vm_exec", command=f"{SYSTEM_PYTHON} -m http.server 8000", background=True)
    desk.shell("until ss -ltn | grep -q :8000; do sleep 0.05; done")

    def errors_of(app):
        return eventually(lambda: desk("vm_job", job_id=app["job_id"]).get("page_errors"), timeout=30)

    # The page's process starts late, as on a busy machine, and so answers no question for a while.
    desk.shell("""printf '#!/bin/sh\nsleep 2\nexec "$@"\n' > /tmp/late; chmod +x /tmp/late""")
    args = [*CHROMIUM_FLAGS, "--renderer-cmd-prefix=/tmp/late", "http://localhost:8001/"]
    app = desk("vm_launch", path="chromium", args=args, inspect=True)
    (unreached,) = errors_of(app)
    assert "http://localhost:8001/ could not be loaded" in unreached and "--sandbox-port" in unreached
    desk.refused("search_incomplete", "vm_read", handle=app["handle"], css=".error", timeout_ms=0)
    desk("vm_job", job_id=app["job_id"], cancel=True)
    args = [*CHROMIUM_FLAGS, "--user-data-dir=/tmp/other", "http://localhost:8000/"]
    (missing,) = errors_of(desk("vm_launch", path="chromium", args=args, inspect=True))
    assert "gone.js could not be loaded" in missing and "404" in missing


def test_our_own_questions_leave_nothing_in_a_qt_apps_output(desk):
    code = "from PyQt5.QtWidgets import *; app = QApplication([]); (table := QTableWidget(0, 2)).show(); app.exec()"
    app = desk("vm_launch", path=SYSTEM_PYTHON, args=["-c", f"print('at once'); {code}"])
    assert "Table" in desk("vm_observe", handle=app["handle"], controls=True)["controls"]
    job = desk("vm_job", job_id=app["job_id"])
    assert (job["stdout"], job["stderr"]) == ("at once\n", "")


def test_more_apps_than_are_followed_all_run_on_and_leave_room_for_commands(desk):
    chatter = "while echo $0; do sleep 0.5; done"
    for number in range(36):
        desk("vm_launch", path="sh", args=["-c", chatter, f"chatter-{number}"], wait_window_ms=0)
    assert len(desk("vm_job")["jobs"]) == 32
    desk("vm_exec", command="true", background=True)
    assert (
        desk.shell("sleep 1.5; cat /proc/*/cmdline 2>&- | grep -ao 'chatter-[0-9][0-9]*' | sort -u | wc -l") == "36\n"
    )


def test_a_page_tells_what_it_throws_and_is_read_by_css(desk, work):
    app = desk(
        "vm_launch", path="chromium", args=["--disable-background-networking", "--disable-gpu", PAGE], inspect=True
    )

    def read(css, **more):
        return desk.attempt("vm_read", handle=app["handle"], css=css, **more)

    def errors_of(name):
        return click(desk, app, name, timeout_ms=20_000)["effect"].get("page_errors")

    assert read("#list li", timeout_ms=20_000)["text"] == "apples (3)"
    assert errors_of("Add") is None and read("ul > li")["text"] == "apples (3)\npears"
    assert (read("li", attribute="data-id")["text"], read(".inner")["text"]) == ("7", "in a shadow")
    assert (read("[type=checkbox], h1")["text"], read("#note", attribute="id")["text"]) == ("unchecked\na b", "note")
    refusals = [read(css, timeout_ms=0)["error"] for css in ["table", "#note", "li[", "input"]]
    assert refusals == ["no_control", "no_control", "invalid_argument", "not_allowed"]

    (thrown,) = errors_of("Throw")
    assert "ReferenceError: undefinedFunction is not defined" in thrown and "faulty_page.html:4" in thrown
    assert "(in promise) Error: rejected" in errors_of("Reject")[0]
    assert errors_of("Catch") is None
    errors_of("Work")
    eventually(lambda: "in a worker" in desk("vm_job", job_id=app["job_id"])["page_errors"][-1])
    errors_of("Open")
    eventually(lambda: "TypeError: at load" in desk("vm_job", job_id=app["job_id"])["page_errors"][-1])
    assert len(desk("vm_job", job_id=app["job_id"])["page_errors"]) == 4

    report = zipfile.ZipFile(desk("vm_evidence", host_path="a.zip")["host_path"]).read("report.html").decode()
    assert "The page had an error:</p><pre>Uncaught ReferenceError" in report


def test_the_evidence_and_the_viewer_show_a_crash(agent, view, home):
    app = launch(agent)
    click(agent, app, "Raise")
    click(agent, app, "Crash")
    expect(view.calls.last).to_contain_text("The app crashed: exit code 139 (SIGSEGV)")
    view.calls.filter(has_text="exception: KeyError").click()
    expect(view.details.get_by_role("heading", name="The app reported an exception")).to_be_visible()
    expect(view.details.locator("#call-statements")).to_contain_text("KeyError: 'no such key'")
    with view.page.expect_download() as download:
        view.page.get_by_role("button", name="Evidence").click()
    files = zipfile.ZipFile(download.value.path())
    for report in ["report.html", "report.md"]:
        text = files.read(report).decode()
        assert all(part in text for part in ["The app crashed", "SIGSEGV", "The app printed", "KeyError"])
