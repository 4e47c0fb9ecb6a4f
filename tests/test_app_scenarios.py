"""Scenarios for one's own app: its faults, its output, its looks, and recordings that hold anywhere."""

import io
import json
import shutil
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from harness import CHROMIUM_FLAGS, FIXTURES, SYSTEM_PYTHON, Server
from PIL import Image
from scenario_harness import Run, scenario, step, write_scenarios

APP, JOB = "${app.handle}", "${app.job_id}"
LAUNCH = step("vm_launch", "app", path=SYSTEM_PYTHON, args=["${scenario.folder}/../faulty_app.py"])
IS_OPEN, IS_GONE = {"window": "Faulty", "exists": True}, {"window": "Faulty", "exists": False}


@pytest.fixture
def project():
    folder = Path(tempfile.mkdtemp(prefix="dg-", dir="/tmp"))
    folder.chmod(0o755)
    (folder / "my app").mkdir()
    (folder / "my app/pyproject.toml").touch()
    for name in ["faulty_app.py", "faulty_page.html"]:
        shutil.copy(FIXTURES / name, folder / "my app")
    yield folder / "my app"
    shutil.rmtree(folder)


def click(name, **more):
    return step("vm_click", name.lower().replace(" ", "-"), handle=APP, control_name=name, timeout_ms=20_000, **more)


def of_the_app(steps, checks, **head):
    return scenario([LAUNCH, *steps], checks, mounts=[".."], **head)


def play(home, project, *flags, **texts):
    return Run(home, write_scenarios(project / "tests", **texts), "--jobs", 2, *flags)


def reason(run, name):
    return run.rows[name]["runs"][0]["reason"]


def evidence(run, name):
    return zipfile.ZipFile(run.out / run.rows[name]["runs"][0]["evidence"])


def test_an_apps_fault_fails_a_scenario_that_does_not_allow_it(home, project):
    crash = click("Crash", expect={"kind": "window_gone"})
    printed = [{"output": JOB, "stream": "stderr", "contains": "KeyError"}, {"output": JOB, "contains": "started with"}]
    broken = step("vm_launch", path=SYSTEM_PYTHON, args=["-c", "import nothing"])
    script = f"{SYSTEM_PYTHON} faulty_app.py 2>&1 | cat"
    piped = step("vm_launch", "app", path="sh", args=["-c", script], cwd="${scenario.mounts.0}")
    run = play(
        home,
        project,
        crashes=of_the_app([crash], [IS_GONE], allow=["exception"]),
        crashes_late=of_the_app([click("Crash later")], [IS_GONE]),
        crashes_after_the_checks=of_the_app([click("Crash soon")], [IS_OPEN]),
        crashes_without_a_window=of_the_app([click("Quit slowly")], [IS_GONE]),
        freezes=of_the_app([click("Freeze")], [IS_OPEN]),
        raises_behind_a_pipe=scenario([piped, click("Raise")], [IS_OPEN], mounts=[".."]),
        may_crash=of_the_app([crash], [{"exit_code": JOB, "equals": 139}], allow=["crash"]),
        raises=of_the_app([click("Raise")], [IS_OPEN]),
        may_raise=of_the_app([click("Raise")], printed, allow=["exception"]),
        prints=of_the_app([], [{"output": JOB, "lacks": "a warning", "timeout_ms": 1500}]),
        never_starts=scenario([step("vm_exec", command="true")], [IS_GONE], setup=[broken]),
    )
    faulty = {name: ["app_error"] for name in run.rows if name.startswith(("crashes", "raises", "freezes", "never"))}
    assert len(faulty) == 8 and "frozen" in reason(run, "freezes")
    assert run.verdicts == faulty | {"may_crash": ["passed"], "may_raise": ["passed"], "prints": ["wrong_result"]}
    assert "(SIGSEGV)" in reason(run, "crashes") and "about to crash" in reason(run, "crashes_late")
    assert "exit code 1" in reason(run, "never_starts") and "No module named" in reason(run, "never_starts")
    assert (
        "\n    | KeyError: 'no such key'" in run.said
        and "KeyError" in evidence(run, "raises").read("report.md").decode()
    )
    # The check has looked many times.
    summary = json.loads(evidence(run, "prints").read("evidence.json"))["summary"]
    assert [summary[count] for count in ["failed", "errors", "assertions", "assertions_failed"]] == [1, 0, 1, 1]


def test_a_page_that_throws_fails_and_css_selects_what_is_checked(home, project):
    def in_a_browser(page, steps, checks, **head):
        args = [*CHROMIUM_FLAGS, "file://${scenario.mounts.0}/faulty_page.html" + page]
        return scenario([step("vm_launch", "app", path="chromium", args=args, inspect=True), *steps], checks, **head)

    def elements(css, **condition):
        return {"dom": {"handle": APP, "selector": css}, **condition}

    listed = [elements("li", equals="apples (3)", after="throw"), elements("li:last-child", equals="pears")]
    run = play(
        home,
        project,
        at_load=in_a_browser("?at-load", [], [elements("li", exists=True)], mounts=[".."]),
        allowed=in_a_browser(
            "",
            [click("Throw"), click("Add")],
            [*listed, elements(".error", exists=False)],
            mounts=[".."],
            allow=["page_error"],
        ),
    )
    assert run.verdicts == {"at_load": ["app_error"], "allowed": ["passed"]}
    assert "TypeError: at load" in reason(run, "at_load")


def test_a_picture_check_sees_what_no_other_check_does(home, project):
    def looks(path, control=(), **more):
        return {"looks_like": path, "control": {"handle": APP, **dict(control)}, "timeout_ms": 1500, **more}

    window = looks("pictures/window.png", mask=[{"control_name": "Clock"}])
    status = looks("pictures/status.png", {"control_name": "Status"})
    rest = [step("vm_move", x=1, y=1), step("vm_key", handle=APP, control_name="Save", keys="shift")]
    good = of_the_app([click("Tick"), *rest], [window, status])
    assert "--update-screenshots" in reason(play(home, project, good=good), "good")
    first = play(home, project, "--update-screenshots")
    assert first.passed() and f"wrote {project}/tests/pictures/window.png" in first.said
    stored = project / "tests/pictures/status.png"
    # An optimiser or an editor may store the same picture in another way.
    Image.open(stored).convert("RGBA").save(stored)
    before = stored.read_bytes()

    run = play(
        home,
        project,
        faded=of_the_app([click("Fade"), *rest], [window]),
        tolerant=of_the_app([click("Fade"), *rest], [window | {"tolerance": 0.02}]),
        restless=of_the_app([click("Tick"), *rest], [window | {"mask": [{"control_name": "Clok"}]}]),
    )
    assert run.verdicts == {"good": ["passed"], "tolerant": ["passed"]} | dict.fromkeys(
        ["faded", "restless"], ["wrong_result"]
    )
    assert (
        "pixels differ" in reason(run, "faded") and "rest" in reason(run, "restless") and stored.read_bytes() == before
    )
    assert "mask 1 matches no control" in reason(run, "restless")
    files = evidence(run, "faded")
    report = (run.out / "faded-1.html").read_text()
    assert all(f"<figcaption>{name}</figcaption>" in report for name in ["expected", "actual", "difference"])
    (difference,) = (name for name in files.namelist() if name.endswith("-difference.png"))
    colours = {colour: count for count, colour in Image.open(io.BytesIO(files.read(difference))).getcolors(1 << 20)}
    assert f"{colours[255, 0, 0]} pixels differ" in reason(run, "faded")


def test_a_picture_replaces_only_a_picture_and_a_covered_window_is_refused(desk, work):
    first, second = (desk("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / "faulty_app.py")]) for _ in range(2))
    (work / "notes.png").write_text("no picture")
    for path in ["notes.png", "notes.txt"]:
        desk.refused("invalid_argument", "vm_looks_like", handle=second["handle"], host_path=path, update=True)
    desk.refused("not_allowed", "vm_looks_like", handle=second["handle"], host_path="../a.png", update=True)
    for app in [first, second]:
        desk("vm_window", handle=app["handle"], action="move", x=50, y=50)
    desk.refused("covered", "vm_looks_like", handle=first["handle"], host_path="a.png", update=True)
    assert [(file.name, file.read_text()) for file in work.iterdir()] == [("notes.png", "no picture")]


def test_every_sandbox_smooths_its_text_in_grey_with_slight_hinting(desk):
    # A system that states nothing has no value for the first, and one with an LCD's order has 1.
    assert desk.shell("fc-match --format='%{rgba} %{hintstyle}'") == "5 1"


def test_a_scenario_mounts_nothing_outside_its_project(home, project):
    (project.parent / "private").mkdir()
    run = play(home, project, greedy=scenario([LAUNCH], [IS_OPEN], mounts=["../../private"]))
    assert run.code == 2 and "greedy.toml: line 2" in run.said and "outside the host dirs" in run.said


def test_a_recording_replays_elsewhere_from_a_clean_home_and_checks_what_was_read(home, project):
    (home / "config.toml").write_text('[vm.sandbox]\nkind = "sandbox"\n')
    with Server(home, cwd=project) as desk:
        desk("vm_start", mounts=["."])
        desk("vm_push", host_path="faulty_page.html", guest_path="~/")
        env = {"GTK_THEME": "HighContrast", "APP_DEBUG": "1", "APP_LICENCE": "Sw0rdfish-9", "QT_LICENSE_KEY": "k3y-k3y"}
        app = desk("vm_launch", path=SYSTEM_PYTHON, args=["faulty_app.py"], cwd=str(project), env=env)["handle"]
        desk("vm_click", handle=app, control_name="Save")
        assert desk.shell("cat saved.txt") == "the work"
        desk("vm_read", handle=app, control_name="Status")
        desk("vm_click", handle=app, control_name="Quit")
        recorded = desk("vm_evidence", host_path="tests/rec/job.toml")
        desk("vm_turn_off")
    print(text := (project / "tests/rec/job.toml").read_text())
    assert str(project.parent) not in text and "HighContrast" in text and "Sw0rdfish" not in text and "k3y" not in text
    assert recorded["variables"] == ["SECRET_APP_LICENCE", "SECRET_QT_LICENSE_KEY"]
    assert [next(iter(check)) for check in tomllib.loads(text)["check"]] == ["command", "control", "exit_code"]

    moved = project.rename(project.with_name("moved"))
    file, variables = moved / "tests/rec/job.toml", dict.fromkeys(recorded["variables"], "Other-7")
    file.write_text(text.replace('after = "', 'timeout_ms = 1000\nafter = "'))
    assert Run(home, file, **variables).passed()
    (moved / "saving-is-broken").touch()
    assert Run(home, file, **variables).verdicts == {"job": ["wrong_result"]}
    # The file that the recording left is in the named sandbox's home.
    assert Run(home, file, "--vm", "sandbox", **variables).passed()
