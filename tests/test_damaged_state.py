"""Stored files that are damaged, or of a newer format. Each is named, and nothing that it describes is lost."""

import contextlib
import json
import shutil
import subprocess

import psutil
import pytest
from harness import BINARY, HttpServer, Server, environment, eventually, is_alive, sandbox_processes, tree_of

DAMAGES = {
    "cut short": (lambda text: text[: len(text) * 3 // 4], "is damaged"),
    "newer": (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "format version 2"),
}


def listed(server):
    return {vm["name"]: vm for vm in server("vm_list")["vms"]}


def doctor(home):
    ran = subprocess.run([BINARY, "doctor"], env=environment(home), capture_output=True, text=True)
    return ran.returncode, ran.stdout


def damage(file, how):
    """Returns the text that the file had."""
    whole = file.read_text()
    file.write_text(how(whole))
    return whole


def data_in(folder):
    return [tree_of(folder / name) for name in ["home", "checkpoints"]]


@pytest.fixture
def made(home):
    """A server whose created sandbox runs, and has a file and a checkpoint."""
    with Server(home, vm="made") as server:
        server("vm_create")
        server("vm_start")
        server.shell("echo early > letter")
        server("vm_checkpoint", label="draft", keep=True)
        server.folder = home / "state" / "created" / "made"
        yield server
        for process in sandbox_processes(home, "keeper", str(server.folder)):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.parametrize(
    ("file", "how", "cause"),
    [
        *(("desktop.json", *pair) for pair in DAMAGES.values()),
        ("desktop.json", lambda text: text.replace('"made"', '"other"'), "its folder does not"),
        ("format", lambda _: "2", "a newer deskglove"),
    ],
    ids=[*DAMAGES, "misnamed", "newer folder"],
)
def test_a_desktop_with_a_bad_record_is_listed_and_can_only_be_turned_off(home, made, file, how, cause):
    whole = damage(made.folder / file, how)
    with Server(home, vm="made") as other:
        entry = listed(other)["made"]
        assert cause in entry.get("cause", "") and (entry["state"], entry["kind"]) == ("running", "sandbox")
        other.refused("vm_busy", "vm_turn_off")
        made("vm_end_turn")
        code, report = doctor(home)
        assert code == 1 and cause in report and str(made.folder) in report

        other("vm_turn_off")
        eventually(lambda: not sandbox_processes(home))
        before = data_in(made.folder)
        for tool in ["vm_start", "vm_checkpoint", "vm_checkpoints"]:
            assert cause in other.refused("failed", tool)["reason"]
        assert cause in other.refused("not_allowed", "vm_delete")["reason"]
        assert cause in other.refused("failed", "vm_create", vm="copy", **{"from": "made"})["reason"]
        other.refused("invalid_argument", "vm_create")
        assert data_in(made.folder) == before and (made.folder / file).read_text() == how(whole)

        (made.folder / file).write_text(whole)
        other("vm_restore", name="draft")
        assert "cause" not in other("vm_start") and other.shell("cat letter") == "early\n"


def test_a_desktop_without_a_record_is_listed(made):
    (made.folder / "desktop.json").unlink()
    assert "is missing" in listed(made)["made"]["cause"]
    made("vm_turn_off")
    eventually(lambda: not sandbox_processes(made.home))
    assert (made.folder / "home" / "letter").exists()


def test_a_vm_with_a_bad_record_can_be_turned_off(home):
    if not (shutil.which("qemu-img") and shutil.which("qemu-system-x86_64")):
        pytest.skip("QEMU is not installed")
    # No system is on the disk, so QEMU runs and nothing boots.
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", home / "empty.qcow2", "1M"], check=True)
    config = '[vm.model]\nkind = "qemu"\nimage = "empty.qcow2"\nmemory_mb = 128\ncpus = 1\nkvm = false\n'
    (home / "config.toml").write_text(config)
    folder = home / "state" / "created" / "made"
    with Server(home, vm="made") as server:
        server("vm_create", **{"from": "model"})
        assert server.attempt("vm_start", timeout_ms=0)["state"] == "running"
        everyone = psutil.process_iter(["name", "cwd"])
        (qemu,) = (one for one in everyone if one.info["cwd"] == str(folder) and "qemu" in one.info["name"])
        try:
            server("vm_create", vm="copy", **{"from": "made"})
            whole = damage(folder / "desktop.json", lambda _: "")
            entry = listed(server)["made"]
            assert (entry["kind"], entry["state"]) == ("qemu", "running") and "is damaged" in entry["cause"]
            assert server("vm_turn_off")["state"] == "off" and not is_alive(qemu)
        finally:
            if is_alive(qemu):
                qemu.kill()
        server.refused("not_allowed", "vm_delete")
        (folder / "desktop.json").write_text(whole)
        assert server("vm_checkpoint")["state"] == "off"
        for name in ["made", "copy"]:
            server("vm_delete", vm=name)
        assert not list(folder.parent.iterdir())


@pytest.mark.parametrize(("how", "cause"), DAMAGES.values(), ids=DAMAGES)
def test_a_bad_ledger_is_named_and_never_rewritten(home, made, how, cause):
    ledger, (copy,) = made.folder / "checkpoints.json", (made.folder / "checkpoints").iterdir()
    whole = damage(ledger, how)
    assert cause in listed(made)["made"].get("cause", "")
    code, report = doctor(home)
    assert code == 1 and str(ledger) in report
    for tool, arguments in {"vm_checkpoint": {}, "vm_checkpoint_delete": {"id": copy.name}}.items():
        assert str(ledger) in made.refused("failed", tool, **arguments)["reason"]
    made("vm_turn_off")
    made("vm_start")
    made.shell("echo late > letter")
    assert ledger.read_text() == how(whole)

    # This is the way out that the refusal names.
    ledger.unlink()
    made("vm_restore", id=copy.name)
    assert made.shell("cat letter") == "early\n"


@pytest.mark.parametrize("file", ["restoring.json", "checkpoints.json"])
def test_no_work_is_begun_that_an_interrupted_restore_would_undo(made, file):
    made.shell("echo late > letter")
    made("vm_turn_off")
    eventually(lambda: not sandbox_processes(made.home))
    (made.folder / "restoring.json").write_text((made.folder / "checkpoints.json").read_text())
    whole = damage(made.folder / file, lambda _: "{")
    assert file in made.refused("failed", "vm_start")["reason"]
    (made.folder / file).write_text(whole)
    made("vm_start")
    assert made.shell("cat letter") == "early\n" and not (made.folder / "restoring.json").exists()


def test_a_created_desktop_stays_in_reach_when_the_config_takes_its_name(home, made):
    made("vm_end_turn")
    (home / "config.toml").write_text('[vm.Made]\nkind = "sandbox"\n')
    with Server(home, vm="made (created)") as server:
        assert list(listed(server)) == ["sandbox", "Made", "made (created)"]
        assert "the config also names" in listed(server)["made (created)"]["cause"]
        assert "the config also names" in doctor(home)[1]
        assert server.shell("cat letter") == "early\n"
        server.refused("not_allowed", "vm_delete", vm="Made")
        server("vm_delete")
        assert not made.folder.exists()


@pytest.mark.parametrize("way_out", ["viewer", "removal"])
def test_a_junk_owner_record_refuses_every_task_until_a_person_acts(home, server, way_out):
    server("vm_start")
    with HttpServer(home) as http, Server(home, vm="test") as second:
        http.set_held(True)
        (record,) = (file for file in home.glob("state/owners/*.json") if file.read_text())
        record.write_text(junk := record.read_text()[:-3])
        for caller in [second, server]:
            refusal = caller.refused("failed", "vm_exec", command="touch intruded")
            assert str(record) in refusal["reason"] and "viewer" in refusal["next"] and "remove" in refusal["next"]
        assert second("vm_end_turn", vm="test")["errors"] and second("vm_windows")["windows"] == []
        assert "damaged" in listed(second)["test"]["cause"] and str(record) in doctor(home)[1]
        assert record.read_text() == junk and not (server.files / "intruded").exists()

        if way_out == "viewer":
            http.set_held(True)
            second.refused("held_by_user", "vm_exec", command="touch intruded")
            http.set_held(False)
        else:
            record.unlink()
        second.shell("true")
        server.refused("vm_busy", "vm_exec", command="touch intruded")
        assert json.loads(record.read_text())["held"] is False
