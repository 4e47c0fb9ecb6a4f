"""The shipped scenarios, and the loop of mending deskglove through deskglove, with the real compiler."""

import os
import time
from pathlib import Path

import pytest
from dev_harness import Source
from harness import IS_FULL, ROOT, App, Server, eventually
from scenario_harness import SCENARIOS, Run

pytestmark = [pytest.mark.loop, pytest.mark.timeout(1800)]
CACHE = Path(os.environ.get("DESKGLOVE_DEV_CACHE", Path.home() / ".cache" / "deskglove-dev"))
TYPING, LOSES_A_LETTER = "press_counted(aim, chords, KeyUse::Text", "press_counted(aim, &chords[1..], KeyUse::Text"


def copy_of_the_source():
    """Always in one place, and only what differs is written, so that Cargo builds little."""
    copy = CACHE / "loop" / "source"
    parts = ["Cargo.toml", "Cargo.lock", "README.md", ".cargo/*", "crates/**/*", "viewer/**/*", "xtask/**/*"]
    files = {path.relative_to(ROOT): path.read_bytes() for part in parts for path in ROOT.glob(part) if path.is_file()}
    # Or Cargo would take its builds, planted bug and all, for those of the checkout.
    settings = Path(".cargo/reload.toml")
    files[settings] = files[settings].replace(b"opt-level = 0", b"opt-level = 0, codegen-units = 255")
    for path in [path for path in copy.rglob("*") if path.is_file() and path.relative_to(copy) not in files]:
        path.unlink()
    for name, content in files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if not (copy / name).exists() or (copy / name).read_bytes() != content:
            (copy / name).write_bytes(content)
    return copy


def test_a_planted_bug_fails_a_scenario_until_it_is_mended_and_reloaded(home):
    source, scenario = copy_of_the_source(), SCENARIOS / "linux/editor-types-text.toml"
    typing = source / "crates/agent/src/act/perform.rs"
    sound = typing.read_text()
    assert sound.count(TYPING) == 1
    # The checkout's builds of the dependencies serve the copy too.
    env = {
        "CARGO_BUILD_BUILD_DIR": str(ROOT / "target"),
        **os.environ,
        "CARGO_TARGET_DIR": str(source.parent / "target"),
    }
    with Server(home, "test", ["--dev"], env, cwd=source) as desk:
        desk("vm_start")
        app = App(desk, "gtk3_app.py")
        health = desk("dev_server")
        assert not health["reload_required"] and not health["shell_restart_required"]

        typing.write_text(sound.replace(TYPING, LOSES_A_LETTER))
        buggy = desk("dev_server", mode="reload")
        assert Run(home, scenario, program=buggy["program"]).verdicts == {scenario.stem: ["unmet_expectation"]}
        assert desk("vm_type", **app.control("Notes"), text="one ")["verified"] is False
        assert app("text()") == "ne "

        typing.write_text(sound.replace(TYPING, TYPING.replace("chords", "cords")))
        (error,) = desk.refused("failed", "dev_server", mode="reload")["errors"]
        assert "cannot find value `cords`" in error and "act/perform.rs" in error
        assert desk("dev_server")["worker_pid"] == buggy["worker_pid"]

        typing.write_text(sound)
        mended = desk("dev_server", mode="reload")
        assert (mended["generation"], mended["source_hash"]) == (3, health["source_hash"])
        assert Run(home, scenario, program=mended["program"]).passed()
        desk("vm_type", **app.control("Notes"), text="two")
        assert app("text()") == "ne two" and not mended["shell_restart_required"]

        shell = source / "crates/reload/src/shell/mod.rs"
        shell.write_text(shell.read_text() + "\n")
        assert desk("dev_server")["shell_restart_required"]


@pytest.mark.smoke
def test_the_quick_scenarios_pass(home):
    run = Run(home, SCENARIOS / "linux", "--tag", "quick")
    assert run.passed() and len(run.rows) >= 10


def test_a_long_command_and_a_long_wait_outlast_a_reload(home):
    source, seconds = Source(home), 150 if IS_FULL else 20
    with source.shell("test") as desk:
        desk("vm_start")
        began = time.monotonic()
        command = desk.begin(
            "vm_exec", command=f"touch started; sleep {seconds}; echo finished | tee done", timeout_ms=200_000
        )
        wait = desk.begin("vm_wait", kind="file_exists", path="~/done", timeout_ms=200_000)
        eventually(lambda: (desk.files / "started").exists() and desk("dev_server")["calls_in_flight"] == 2)
        assert desk("dev_server", mode="reload")["agents"] == [{"vm": "test", "status": "replaced"}]
        assert not command.done() and not wait.done()
        assert command.result()["stdout"] == "finished\n" and wait.result()["satisfied"]
        assert time.monotonic() - began >= seconds
