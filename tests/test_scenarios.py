"""The scenario runner. The scenarios that ship with it are run in test_loop.py."""

import json
import os
import signal
import subprocess
import tomllib
import zipfile
from xml.etree import ElementTree

import pytest
from conftest import CONFIG
from harness import BINARY, FIXTURES, SYSTEM_PYTHON, Server, environment, eventually, name_of, sandbox_processes
from scenario_harness import SCENARIOS, Run, scenario, step, write_scenarios

APP = "${app.handle}"
NOW = {"timeout_ms": 0}
WRITE = step("vm_files", action="write", path="~/note", content="kept")
IS_WRITTEN = {"file": "~/note", "equals": "kept", **NOW}
LAUNCH = step("vm_launch", "app", path=SYSTEM_PYTHON, args=[str(FIXTURES / "gtk3_app.py"), "door"])


def behind_the_back(expression):
    """A step that has the fixture app evaluate it."""
    send = 'import socket, sys; s = socket.socket(1); s.connect("door"); s.send(sys.stdin.buffer.read()); s.recv(1)'
    return step("vm_exec", command=f"echo \"$E\" | {SYSTEM_PYTHON} -c '{send}'", env={"E": json.dumps(expression)})


@pytest.fixture
def play(home):
    def play(*flags, env=(), **texts):
        return Run(home, write_scenarios(home / "suite", **texts), "--vm", "test", *flags, **dict(env))

    return play


def test_each_run_starts_from_a_copy_of_the_sandbox_and_leaves_that_alone(home, server, play):
    server("vm_start")
    server.shell("echo given > note")
    add = step("vm_exec", command="echo added >> note")
    run = play("--repeat", 3, "--jobs", 2, adds=scenario([add], [{"file": "~/note", "equals": "given\nadded"}]))
    assert run.code == 0 and run.verdicts == {"adds": ["passed"] * 3}
    assert server.shell("cat note") == "given\n"
    assert "| adds |  | 3/3 |" in (run.out / "matrix.md").read_text() and "[3/3] ✓ adds" in run.said
    eventually(lambda: len(sandbox_processes(home, "keeper")) == 1)


def test_jobs_run_side_by_side(home, play):
    (home / "meeting").mkdir()
    (home / "config.toml").write_text(CONFIG + "isolate = false\n")
    meet = f"cd {home}/meeting; mktemp -p .; until [ $(ls | wc -l) = 2 ]; do sleep 0.05; done"
    text = scenario([step("vm_exec", command=meet, timeout_ms=30_000)], [{"command": "true"}])
    assert play("--repeat", 2, "--jobs", 2, meets=text).passed()


def test_a_scenario_starts_from_its_checkpoint_and_the_desktop_comes_back(home, server, play):
    server("vm_start")
    server.shell("echo then > note")
    server("vm_checkpoint", label="ready", keep=True)
    server.shell("echo now > note")
    server("vm_end_turn")
    add = step("vm_exec", command="echo added >> note")
    text = scenario([add], [{"file": "~/note", "equals": "then\nadded"}], checkpoint="ready")
    assert "its open apps would be lost" in play(ready=text).said
    server("vm_turn_off")
    server("vm_end_turn")
    run = play("--repeat", 2, ready=text, lost=text.replace("ready", "gone"))
    assert run.verdicts == {"ready": ["passed"] * 2, "lost": ["environment"] * 2}
    assert (server.files / "note").read_text() == "now\n"
    assert "before-scenarios" not in json.dumps(server("vm_checkpoints")) and not sandbox_processes(home, "session")
    server("vm_checkpoint", label="before-scenarios", keep=True)
    server("vm_end_turn")
    assert "did not put it back" in play(ready=text).said


def test_failures_are_sorted_into_classes_and_a_false_success_is_counted_apart(home, play):
    def in_app(*steps, check=IS_WRITTEN):
        return scenario([LAUNCH, *steps], [check])

    later = behind_the_back("GLib.timeout_add(2500, lambda: widgets['First'].get_accessible().set_name('Late'))")
    slow = "import gi; gi.require_version('Gtk', '3.0'); from gi.repository import Gtk, GLib; w = Gtk.Window(); "
    slow += "w.show(); GLib.timeout_add(3000, lambda: w.add(Gtk.Button(label='Late', visible=True))); Gtk.main()"
    click_late = step("vm_click", handle=APP, control_name="Late", **NOW)
    close = step("vm_window", handle=APP, action="close")
    texts = {
        "false_success": in_app(step("vm_set_value", handle=APP, control_name="Name", value="x")),
        "wrong_result": scenario([step("vm_exec", command="echo other > note")], [IS_WRITTEN]),
        "wrong_focus": in_app(check={"foreground": "title", "equals": "Another", **NOW}),
        "stale_state": in_app(close, step("vm_key", handle=APP, keys="a")),
        "launch_race": scenario(
            [step("vm_launch", "app", path=SYSTEM_PYTHON, args=["-c", slow]), click_late], [IS_WRITTEN]
        ),
        "late_target": in_app(later, click_late),
        "missing_target": in_app(click_late),
        "schema_mismatch": in_app(step("vm_key", handle="${app.no_such_field}", keys="a")),
        "unmet_expectation": scenario([step("vm_exec", command="echo '<b>\x1b[2J' >&2; exit 3")], [IS_WRITTEN]),
        "timeout": scenario([step("vm_exec", command="sleep 60")], [IS_WRITTEN], timeout_ms=300),
        "setup": scenario([WRITE], [IS_WRITTEN], setup=[step("vm_exec", command="false")]),
        "environment": scenario([step("vm_launch", path="/no/such/program")], [IS_WRITTEN]),
    }
    others = {"passed": scenario([WRITE], [IS_WRITTEN]), "skipped": scenario([WRITE], [IS_WRITTEN], os="windows")}
    run = play("--jobs", 2, "--junit", home / "reports/junit.xml", **texts, **others)
    assert run.code == 1 and run.verdicts == {name: [name] for name in texts | others}
    assert "1 passed, 12 failed, 1 skipped. False successes: 1." in run.said and "\x1b" not in run.said

    suite = ElementTree.parse(home / "reports/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("14", "12", "1")
    failures = {case.get("name"): failure for case in suite for failure in case.iter("failure")}
    assert {name: failure.get("type") for name, failure in failures.items()} == {name: name for name in texts}
    assert "<b>" in failures["unmet_expectation"].get("message")

    assert {path.name for path in run.out.glob("*.zip")} == {f"{name}-1.zip" for name in texts}
    with zipfile.ZipFile(run.out / "false_success-1.zip") as bundle:
        evidence = json.loads(bundle.read("evidence.json"))
        assert any(name.startswith("screenshots/") for name in bundle.namelist())
        assert "was verified, but" in bundle.read("report.html").decode()
    assert [call["tool"] for call in evidence["calls"]][:2] == ["vm_launch", "vm_set_value"]
    assert evidence["failure"]["place"].endswith("false_success.toml:9")


def test_each_kind_of_check_tells_right_from_wrong(play):
    steps = [LAUNCH, WRITE, step("vm_clipboard_set", text="copied"), step("vm_exec", command="true")]
    right_and_wrong = [
        ({"file": "~/note", "contains": ["ke", "pt"]}, {"file": "~/note", "lacks": "ep"}),
        ({"file": "~/none", "exists": False}, {"file": "~/none", "lacks": "anything"}),
        ({"command": "wc -c < note", "equals": 4}, {"command": "echo 4; false", "equals": 4}),
        ({"process": "python3", "exists": True}, {"process": "python3", "exists": False}),
        ({"window": "gtk 3", "exists": True}, {"window": "gtk 4", "exists": True}),
        ({"foreground": "handle", "equals": APP}, {"foreground": "process", "equals": "mousepad"}),
        (
            {"control": {"handle": APP, "control_name": "Copies"}, "equals": 1},
            {"control": {"handle": APP, "control_name": "Copies"}, "exists": False},
        ),
        ({"clipboard": True, "equals": "copied"}, {"dom": {"handle": APP, "id": "x"}, "exists": False}),
    ]
    right, wrong = zip(*right_and_wrong, strict=True)
    texts = {f"wrong-{number}": scenario(steps, [check | NOW]) for number, check in enumerate(wrong)}
    verdicts = play("--jobs", 2, right=scenario(steps, right), **texts).verdicts
    assert verdicts == {name: ["wrong_result"] for name in texts} | {"right": ["passed"], "wrong-5": ["wrong_focus"]}


def test_a_step_may_expect_a_refusal_or_a_bad_exit_code(play):
    missing = step("vm_key", more={"refused": "no_window"}, handle=77, keys="a")
    fails = step("vm_exec", more={"assert": [{"path": "exit_code", "equals": 3}]}, command="exit 3")
    run = play(
        expected=scenario([missing, fails, WRITE], [IS_WRITTEN]),
        unforeseen=scenario([fails | {"assert": [{"path": "stdout", "equals": ""}]}, WRITE], [IS_WRITTEN]),
        not_refused=scenario([WRITE | {"refused": "no_window"}], [IS_WRITTEN]),
    )
    assert run.verdicts == {
        "expected": ["passed"],
        **dict.fromkeys(["not_refused", "unforeseen"], ["unmet_expectation"]),
    }


def test_checks_that_hold_without_the_last_change_are_weak(play):
    run = play("--test-checks", strong=scenario([WRITE], [IS_WRITTEN]), weak=scenario([WRITE, WRITE], [IS_WRITTEN]))
    assert run.code == 1 and run.verdicts == {"strong": ["passed"], "weak": ["weak_checks"]}


def test_a_baseline_names_what_is_fixed_broken_and_flaky(home, play):
    (home / "config.toml").write_text(CONFIG + "isolate = false\n")
    good, bad = scenario([WRITE], [IS_WRITTEN]), scenario([WRITE], [IS_WRITTEN | {"equals": "other"}])
    before = play(fixed=bad, broken=good, flaky=good, failing=bad, unchanged=good)
    once = scenario([step("vm_exec", command=f"mkdir {home}/once"), WRITE], [IS_WRITTEN])
    after = play("--baseline", before.out, "--repeat", 2, fixed=good, broken=bad, flaky=once, new=good)
    assert len(after.rows) == 6 and all(row["change"] == name for name, row in after.rows.items())
    assert "Against the baseline, broken: broken." in after.said


def test_a_variable_reaches_the_desktop_and_no_report(play):
    secret = "Sw0rdfish-9"
    write = step("vm_files", action="write", path="~/note", content="${env.WORD}")
    arrived = {"command": "rev note", "equals": secret[::-1]}
    text = scenario([write], [arrived, {"file": "~/note", "equals": "${env.WORD}"}, IS_WRITTEN])
    unset = play(uses=text)
    assert unset.code == 2 and "uses.toml: line 2: the environment variable WORD is not set" in unset.said
    run = play(uses=text, env={"WORD": secret})
    assert run.rows["uses"]["runs"][0]["place"].endswith(":11")
    with zipfile.ZipFile(run.out / "uses-1.zip") as bundle:
        kept = [bundle.read(name) for name in bundle.namelist()] + [path.read_bytes() for path in run.out.iterdir()]
    assert not any(secret.encode() in content for content in [*kept, run.said.encode()])


GOOD = 'version = 1\n[[step]]\ntool = "vm_key"\n[step.args]\nkeys = "a"\n[[check]]\nfile = "a"\nexists = true\n'
MALFORMED = [
    ("version = 1", "version = 2", 1, "format version 1, not 2"),
    ("version = 1", "", 1, "starts with `version = 1`"),
    ("version = 1", 'version = 1\ndescripton = "x"', 2, "description"),
    ("version = 1", 'version = 1\nscreen = "wide"', 2, "screen"),
    ('"vm_key"', '"vm_kye"', 3, "vm_key"),
    ('"vm_key"', '"vm_key', 3, ""),
    ('"vm_key"', '"vm_key"\nassert = [{ path = "ok" }]', 4, "equals"),
    ('keys = "a"', 'keys = "a"\nhandel = 4', 6, "handle"),
    ('keys = "a"', 'keys = "ctrl+nokey"', 5, "nokey"),
    ('keys = "a"', 'keys = "a"\nvm = "local"', 6, "set by the runner"),
    ('keys = "a"', 'keys = "a"\nhandle = "${later.handle}"', 4, "no earlier step"),
    ("exists = true", "", 6, "needs `equals`"),
    ("exists = true", 'contains = ""', 6, "tells nothing"),
    ('file = "a"', 'process = "/bin/a"', 6, "without its folder"),
    ('file = "a"', 'file = "a"\nprocess = "b"', 6, "exactly one"),
    ('[[check]]\nfile = "a"\nexists = true', "", 5, "at least one [[check]]"),
]


def test_a_malformed_scenario_is_refused_with_its_file_and_line_before_anything_runs(home, play):
    (home / "config.toml").write_text(CONFIG + "isolate = false\n")
    first = scenario([step("vm_exec", command=f"touch {home}/ran")], [{"command": "true"}])
    texts = {f"bad-{number:02}": GOOD.replace(old, new) for number, (old, new, *_) in enumerate(MALFORMED)}
    run = play(a_good_one=first, **texts)
    assert run.code == 2 and not (home / "ran").exists() and not list(run.out.iterdir())
    for name, (*_, line, words), said in zip(texts, MALFORMED, run.said.split("deskglove: ")[1:], strict=True):
        assert f"{name}.toml: line {line}: " in said and words in said

    (home / "saved.toml").write_bytes(b"\xef\xbb\xbf" + first.replace("\n", "\r\n").encode())
    assert "not XML" in Run(home, "saved.toml", "--junit", "saved.toml").said
    assert Run(home, "saved.toml", "--vm", "test").passed() and (home / "ran").exists()


def test_the_users_own_desktop_needs_consent_and_gets_rid_of_what_a_scenario_started(home, users_desktop):
    (home / "own.toml").write_text(
        scenario([step("vm_launch", path="galculator")], [{"window": "galc", "exists": True}])
    )
    refused = Run(home, "own.toml", "--vm", "local", **users_desktop.env)
    assert refused.code == 2 and "--allow-input" in refused.said
    assert Run(home, "own.toml", "--vm", "local", "--allow-input", HOME=home, **users_desktop.env).passed()
    eventually(lambda: not users_desktop("vm_windows")["windows"])


def with_hang_up(handling, *command):
    """Whatever the tests themselves were started with."""
    return ["env", f"--{handling}-signal=HUP", *command]


@pytest.mark.parametrize(("way", "is_piped"), [("SIGINT", False), ("SIGHUP", False), ("SIGHUP", True)])
def test_an_interrupted_run_keeps_its_results_and_leaves_no_sandbox(home, way, is_piped):
    waits = scenario([step("vm_exec", command="exec sleep 601", timeout_ms=600_000)], [IS_WRITTEN])
    write_scenarios(home / "suite", a=scenario([WRITE], [IS_WRITTEN]), b=waits)
    terminal, inside = os.pipe() if is_piped else os.openpty()
    command = with_hang_up("default", BINARY, "run", "suite", "--junit", "junit.xml")
    with subprocess.Popen(command, env=environment(home), cwd=home, stdout=inside, stderr=inside) as running:
        os.close(inside)
        eventually(lambda: sandbox_processes(home, "601"), 60)
        os.close(terminal)
        running.send_signal(signal.Signals[way])
    assert ElementTree.parse(home / "junit.xml").find("testsuite").get("errors") == "1"
    results = json.loads((home / "deskglove-results/results.json").read_text())
    assert running.returncode == 1 and results["interrupted"]
    assert [len(row["runs"]) for row in results["scenarios"]] == [1, 0]
    eventually(lambda: not sandbox_processes(home))


def test_a_run_under_nohup_outlasts_its_terminal(home):
    waits = step("vm_exec", command="sleep 602; true", timeout_ms=600_000)
    write_scenarios(home / "suite", a=scenario([waits, WRITE], [IS_WRITTEN]))
    with subprocess.Popen(with_hang_up("ignore", BINARY, "run", "suite"), env=environment(home), cwd=home) as running:
        sleepers = eventually(lambda: [p for p in sandbox_processes(home, "602") if name_of(p) == "sleep"], 60)
        running.send_signal(signal.SIGHUP)
        sleepers[0].kill()
    assert running.returncode == 0


def test_the_shipped_scenarios_are_well_formed_and_never_sleep(home):
    files = sorted(SCENARIOS.rglob("*.toml"))
    listed = Run(home, SCENARIOS, "--list")
    assert listed.code == 0 and len(listed.said.splitlines()) == len(files) >= 40
    for path in files:
        text = json.dumps([own.get("args") for own in tomllib.loads(path.read_text())["step"]])
        assert not any(word in text for word in ["sleep", "settle_ms", "screen_still"]), path


def small_desktop(home):
    (home / "config.toml").write_text(CONFIG.replace("1500x1000", "1100x760"))
    (home / "work").mkdir()
    return Server(home, "test", ["--tools", "all"], cwd=home / "work")


def test_a_recorded_task_replays_on_a_desktop_of_another_size(home):
    with small_desktop(home) as desk:
        desk("vm_start")
        editor = desk("vm_launch", path="mousepad")["handle"]
        seen = desk("vm_observe", handle=editor, max_size=400)
        desk("vm_click", observation_id=seen["observation_id"], x=200, y=150)
        desk("vm_type", **desk.find(editor, control_type="Edit"), text="costs ${a.b} and ")
        desk("vm_type", handle=editor, text="Sw0rdfish-9", secret=True)
        desk.refused("no_control", "vm_click", handle=editor, control_name="Nowhere", timeout_ms=0)
        desk("vm_click", **desk.find(editor, control_type="MenuItem", control_name="File"))
        save = desk.find(editor, control_type="MenuItem", control_name="Save As...")
        desk("vm_click", **save, expect={"kind": "window_exists", "timeout_ms": 20_000})
        (dialog,) = (own["handle"] for own in desk("vm_windows")["windows"] if own["title"] == "Save As")
        desk("vm_type", handle=dialog, control_name="Name:", text="note.txt", clear=True)
        desk("vm_wait", kind="control_matches", handle=dialog, control_name="Save", control_type="Button", enabled=True)
        desk("vm_click", **desk.find(dialog, control_type="Button", control_name="Save"))
        desk("vm_wait", kind="file_exists", path="~/note.txt")
        eventually((desk.files / "note.txt").read_text)
        desk("vm_files", action="read", path="~/note.txt")
        recorded = desk("vm_evidence", host_path="task.toml")
        desk.refused("invalid_argument", "vm_evidence", host_path="task.toml")
    path = home / "work/task.toml"
    print(text := path.read_text())
    assert not any(word in text for word in ["Sw0rdfish", "index", str(editor), "Nowhere"]) and not recorded["warnings"]

    # Judged also by a check that the recorder did not write.
    path.write_text(text + '[[check]]\ncommand = "rev note.txt"\nequals = "7-rehtO dna }b.a{$ stsoc"\n')
    variables = dict.fromkeys(recorded["variables"], "Other-7")
    assert Run(home, path, "--screen", "1920x1200", **variables).passed()
    assert Run(home, path, "--test-checks", **variables).passed()


def test_a_recording_tells_twins_apart_and_says_what_will_not_hold(home):
    with small_desktop(home) as desk:
        desk("vm_start")
        desk.refused("invalid_argument", "vm_evidence", host_path="empty.toml")
        app = desk("vm_launch", **LAUNCH["args"])["handle"]
        twins = "[widgets[own].get_accessible().set_name('Twin') for own in ['Second', 'Third']]"
        twins += ", widgets['Third'].connect('clicked', lambda _: window.set_title('Third was pressed'))"
        desk("vm_batch", steps=[step("vm_files", action="write", path="~/twins", content=json.dumps(twins) + "\n")])
        desk.shell(behind_the_back("")["args"]["command"].replace('echo "$E"', "cat twins"))
        found = desk("vm_find_controls", handle=app, control_name="Twin")
        desk("vm_move", x=5, y=5)
        pressed = {"kind": "window_exists", "title_contains": "was pressed"}
        desk("vm_click", observation_id=found["observation_id"], index=found["matches"][1]["index"], expect=pressed)
        pixel, twin, title = desk("vm_evidence", host_path="task.toml")["warnings"]
        (desk.files / "door").unlink()
    assert "pixel of the screen" in pixel and "twins" in twin and "title" in title
    print(text := (home / "work/task.toml").read_text())
    assert tomllib.loads(text)["check"] == [{"foreground": "title", "equals": "Third was pressed"}]
    assert Run(home, "work/task.toml", "--vm", "test", "--screen", "1400x900").passed()
