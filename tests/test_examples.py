"""The apps in examples/ run as the guide says, their tests pass, and those tests find planted bugs."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from examples_harness import USUAL_PORT, Example, guide_blocks, path_with_node, scenario_reports
from harness import IS_FULL, ROOT, environment, eventually, is_alive
from project_harness import PytestRun
from scenario_harness import Run

pytestmark = pytest.mark.examples
REPEATS = 20 if IS_FULL else 1


class Newcomer:
    """An ordinary user who has no config file, at a shell in an example's folder."""

    def __init__(self, account, name):
        home = account["home"]
        self.example, self.wrapper = Example(name, home), account["wrapper"]
        # A recording is saved here.
        os.chown(self.example.folder / "scenarios", home.stat().st_uid, home.stat().st_gid)
        self.env = {"HOME": str(home), "PATH": f"{Path(account['binary']).parent}:/usr/bin:/bin"}
        self.record = home / ".local/state/deskglove/serve.json"

    def start(self, line):
        command = [*self.wrapper, "sh", "-c", "exec " + line.replace(USUAL_PORT, self.example.port)]
        return subprocess.Popen(command, cwd=self.example.folder, env=self.env, stdout=subprocess.PIPE)

    def run(self, *lines):
        """The JSON of the last call."""
        for line in lines:
            process = self.start(line)
            printed = process.communicate(timeout=120)[0]
            assert process.returncode == 0, printed
        return json.loads(printed)

    def call(self, tool, **arguments):
        words = [f"{name}={value}" for name, value in arguments.items()]
        return self.run(shlex.join(["deskglove", "call", tool, "vm=sandbox", *words]))

    def server(self):
        return psutil.Process(json.loads(self.record.read_text())["pid"])

    def end_server(self):
        with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
            if (server := self.server()).environ().get("HOME") == self.env["HOME"]:
                server.terminate()
                eventually(lambda: not is_alive(server))


@pytest.fixture
def newcomer(account, request):
    def at(name):
        user = Newcomer(account, name)
        request.addfinalizer(user.end_server)
        return user

    return at


@pytest.mark.parametrize("account", ["ordinary user"], indirect=True)
def test_the_guide_runs_the_qt_app_in_three_calls_and_again_in_two(newcomer):
    user, (first, again, last) = newcomer("qt"), guide_blocks("Run a desktop app")
    assert len(first) <= 3 and len(again) <= 2
    app = user.run(*first)
    assert "Total: 0.00" in user.call("vm_read", handle=app["handle"])["text"]

    user.example.edit("expenses.py", '"Total: 0.00"', '"Nothing spent"')
    app = user.run(*(line.replace("JOB_ID", app["job_id"]) for line in again))
    assert "Nothing spent" in user.call("vm_read", handle=app["handle"])["text"]
    assert [window["title"] for window in user.call("vm_windows")["windows"]].count("Expenses") == 1

    # What is then done by hand can be recorded, and replayed.
    user.call("vm_click", handle=app["handle"], control_name="Save")
    _, recording = guide_blocks("Scenarios")
    recorded = user.run(*(line.replace("HANDLE", str(app["handle"])) for line in recording))
    assert "Saved to expenses.csv" in Path(recorded["host_path"]).read_text()
    server = user.server()
    user.run(*last)
    eventually(lambda: not is_alive(server), timeout=20)


@pytest.mark.parametrize("account", ["ordinary user"], indirect=True)
def test_the_guide_runs_the_web_app_in_three_calls_and_an_edit_shows_without_any(newcomer):
    user, ([serve], calls) = newcomer("web"), guide_blocks("Run a web app")
    assert 1 + len(calls) <= 3
    # The server's usual port may be taken too.
    with user.example.dev_server(), user.start(f"{serve} --port 0") as server:
        try:
            eventually(user.record.exists, timeout=30)
            page = user.run(*calls)["handle"]
            ready = user.call("vm_wait", kind="control_matches", handle=page, control_name="Add", enabled="true")
            assert ready["satisfied"]
            assert user.call("vm_read", handle=page, css="[role=status]")["text"] == "Nothing to pack yet"

            user.example.edit("src/main.js", "Nothing to pack yet", "Travel light")
            assert user.call("vm_wait", kind="control_exists", handle=page, control_name="Travel light")["satisfied"]
        finally:
            server.terminate()


def run_both(example, home):
    with example.dev_server() as flags:
        scenarios = Run(home, example.folder / "scenarios", *flags)
    return scenarios, PytestRun(example.folder, path_with_node(environment(home)), python=example.python)


@pytest.mark.parametrize("repeat", range(REPEATS))
@pytest.mark.parametrize("name", ["qt", "web"])
def test_without_a_bug_all_tests_pass(home, name, repeat):
    scenarios, tests = run_both(Example(name, home), home)
    assert scenarios.passed() and len(scenarios.verdicts) == 2
    assert tests.passed() and len(tests.cases) >= 2


class Bug(NamedTuple):
    example: str
    file: str
    old: str
    new: str
    # The scenario that must fail, and the class of its failure.
    scenario: tuple[str, str]
    test: str
    # Each report must show this, and does not if the app is sound.
    cause: str


BUGS = {
    "exception": Bug(
        "qt",
        "expenses.py",
        "self.description.setFocus()",
        "self.description.set_focus()",
        ("save", "app_error"),
        "test_the_total_is_the_sum",
        "has no attribute 'set_focus'",
    ),
    "crash": Bug(
        "qt",
        "expenses.py",
        "self.description.setFocus()",
        "__import__('ctypes').string_at(0)",
        ("save", "app_error"),
        "test_the_total_is_the_sum",
        "SIGSEGV",
    ),
    "page error": Bug(
        "web",
        "src/main.js",
        "  form.reset();\n  save();",
        "  form.reset();\n  save();\n  showHint();",
        ("pack", "app_error"),
        "test_packed_things_are_counted",
        "showHint is not defined",
    ),
    "save writes nothing": Bug(
        "qt",
        "expenses.py",
        "writerows(self.expenses)",
        "writerows([])",
        ("save", "wrong_result"),
        "test_save_writes_the_file",
        "Coffee,3.20",
    ),
    "error in the status bar": Bug(
        "qt",
        "expenses.py",
        "writerows(self.expenses)",
        "writerows(self.expenses)\n            FILE.rename(FILE.parent / 'backups' / FILE.name)",
        ("save", "wrong_result"),
        "test_save_writes_the_file",
        "Could not save: No such file or directory",
    ),
    "broken layout": Bug(
        "qt",
        "expenses.py",
        "page.addLayout(footer)",
        "page.insertLayout(0, footer)",
        ("looks", "wrong_result"),
        "test_saved_expenses_are_shown",
        "pixels differ",
    ),
    "invisible label": Bug(
        "qt",
        "expenses.py",
        "page.addLayout(footer)",
        "page.addLayout(footer)\n        self.total.setStyleSheet('color: transparent')",
        ("looks", "wrong_result"),
        "test_saved_expenses_are_shown",
        "pixels differ",
    ),
    "broken page layout": Bug(
        "web",
        "src/style.css",
        "form {\n  display: flex;",
        "form {\n  display: flex;\n  flex-direction: row-reverse;",
        ("looks", "wrong_result"),
        "test_the_list_looks_right",
        "pixels differ",
    ),
}


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_planted_bug_fails_a_scenario_and_a_test_with_its_cause_in_their_reports(home, bug):
    example, (scenario, failure_class) = Example(bug.example, home), bug.scenario
    example.edit(bug.file, bug.old, bug.new)
    scenarios, tests = run_both(example, home)

    assert scenarios.code == 1 and scenarios.verdicts[scenario] == [failure_class]
    assert bug.cause in scenarios.said and any(bug.cause in report for report in scenario_reports(scenarios))
    case = tests.cases[bug.test]
    assert case.outcome == "failure" and bug.cause in case.message and bug.cause in case.shown


def test_the_qt_app_is_typed(tmp_path):
    python = Path(os.environ["EXAMPLES_VENV"], "bin/python")
    mypy = [sys.executable, "-m", "mypy", f"--python-executable={python}", f"--cache-dir={tmp_path}"]
    assert subprocess.run([*mypy, "examples/qt/expenses.py"], cwd=ROOT, timeout=200).returncode == 0
