"""Checkpoints of real guests, judged by what the guest and the hypervisor's own tools say."""

import contextlib
import hashlib
import time

import pytest
from harness import IS_FULL, eventually
from live_harness import Mirror
from vm_harness import SLOW, processes_in

pytestmark = pytest.mark.vm
ON_QEMU = pytest.mark.parametrize("lab", ["qemu"], indirect=True)
TEXT = "unsaved héllo 日本語"


@pytest.mark.smoke
def test_unsaved_text_and_a_file_come_back(lab, guest):
    digest = guest.shell("head -c 300000 /dev/urandom | tee precious | sha256sum")
    editor = guest("vm_launch", path="mousepad", args=["note.txt"])["handle"]
    # Under emulation it is busy for seconds after its window shows.
    assert guest("vm_wait", kind="control_exists", handle=editor, control_type="Edit", **SLOW)["satisfied"]
    guest("vm_type", handle=editor, text=TEXT)
    taken = guest("vm_checkpoint", label="before")
    assert (taken["holds_memory"], taken["state"]) == (True, lab.running_checkpoint)

    tree = Mirror(guest, editor, view="visual", fast=True)
    field = tree.key(control_type="Edit", value=TEXT)
    tree.set(field, "value", "wrecked")
    tree.until(lambda: tree.nodes[field]["value"] == "wrecked", timeout=60)
    guest.shell("echo wrecked > precious; sync; sleep 4")
    seen = guest("vm_observe", handle=editor)
    restored = guest("vm_restore", name="before")
    assert restored["state"] == "running" and "warning" not in restored
    before, clock, after = time.time(), float(guest.shell("date +%s.%N")), time.time()
    assert before - 3 < clock < after + 1

    guest.refused("stale_observation", "vm_click", observation_id=seen["observation_id"], x=50, y=200)
    assert guest.shell("sha256sum < precious; ls") == f"{digest}precious\n"
    guest("vm_key", handle=editor, keys="ctrl+s", expect={"kind": "file_exists", "path": "note.txt", **SLOW})
    eventually(lambda: guest.shell("cat note.txt") == TEXT, 30)
    # The key and the cursor are from after the checkpoint.
    tree.until(lambda: tree.nodes[field]["value"] == TEXT, timeout=60)


def test_many_restores_wedge_nothing_and_repeat_nothing(guest):
    digest = guest.shell("head -c 80000000 /dev/urandom | tee big | sha256sum").split()[0]
    pulled, points = guest.home / "work" / "big", []
    for number in range(2):
        pull = guest.begin("vm_pull", guest_path="big", host_path="big")
        sleeper = guest.begin("vm_exec", command=f"echo sleeper{number} >> runs; sleep 600", timeout_ms=700_000)
        eventually(lambda: [part for part in pulled.parent.iterdir() if part.stat().st_size > 2 << 20], 60)
        assert not pull.done()
        points.append(guest("vm_checkpoint")["id"])
        assert not pull.result().is_error and hashlib.sha256(pulled.read_bytes()).hexdigest() == digest
        pulled.unlink()
        sleeper.cancel()
    points.append(guest("vm_checkpoint")["id"])

    cut_short = 0
    for turn in range(20 if IS_FULL else 6):
        flying = [guest.begin("vm_exec", command=f"echo {turn}.{n} >> runs; sleep 600") for n in range(turn % 3 * 2)]
        pulls = [guest.begin("vm_pull", guest_path="big", host_path="big") for _ in range(turn % 4 == 1)]
        time.sleep(turn % 5 * 0.05)
        assert "warning" not in guest("vm_restore", id=points[turn % 3])
        for call in flying:
            assert call.result(timeout=30).is_error
        for pull in pulls:
            # One that was quicker than the restore must have brought the whole file.
            assert pull.result(timeout=30).is_error or hashlib.sha256(pulled.read_bytes()).hexdigest() == digest
            cut_short += pull.result().is_error
            pulled.unlink(missing_ok=True)
        expected = ["sleeper0", "sleeper1"][: turn % 3 + 1]
        assert guest.shell("cat runs").split() == expected
    assert cut_short
    eventually(lambda: guest("vm_exec", command="pgrep -x sleep")["exit_code"] == 1, 30)


def test_a_killed_server_loses_no_checkpoint(lab, guest):
    def look():
        """Through a new server, whose tree must be the hypervisor's, and the guest's own state."""
        with lab.server() as fresh:
            own = {point["label"]: point for point in fresh("vm_checkpoints")["checkpoints"] if point["label"]}
            assert {point["id"] for point in own.values()} == lab.snapshots()
            return own, fresh.shell("cat mark").strip()

    def kill_until(has_happened, tool, **arguments):
        """Kills one server after another, each later in the call. Tells whether the last one died before its answer."""
        for delay in (0.002 * 2**step for step in range(14)):
            with contextlib.suppress(Exception), lab.server() as doomed:
                doomed("vm_checkpoints")
                call = doomed.begin(tool, **arguments)
                time.sleep(delay)
                doomed.process.kill()
                was_cut_short = not call.done()
            points, mark = look()
            assert "one" in points or tool == "vm_checkpoint_delete"
            if has_happened(points, mark):
                return points, was_cut_short
        raise AssertionError(f"{tool} never happened")

    guest.shell("echo one > mark")
    first = guest("vm_checkpoint", label="one", keep=True)
    guest.shell("echo two > mark")
    guest("vm_end_turn")
    points, was_cut_short = kill_until(lambda points, _: "two" in points, "vm_checkpoint", label="two")
    assert (points["two"]["parent"], points["two"]["current"], was_cut_short) == (first["id"], True, True)
    points, was_cut_short = kill_until(lambda _, mark: mark == "one", "vm_restore", id=first["id"])
    assert points["one"]["current"] and "two" in points and was_cut_short
    kill_until(lambda points, _: points["two"]["type"] == "keep", "vm_checkpoint_keep", name="two")
    points, _ = kill_until(lambda points, _: "one" not in points, "vm_checkpoint_delete", id=first["id"])
    assert points["two"]["parent"] == first["parent"]
    guest("vm_restore", name="two")
    assert guest.shell("cat mark") == "two\n"


@ON_QEMU
def test_a_killed_keeper_loses_none_either(lab, guest):
    guest.shell("echo one > mark")
    call = guest.begin("vm_checkpoint", label="one")
    eventually(lambda: list(lab.folder.glob("hardware-*-*.json")))
    time.sleep(0.2)
    (keeper,) = processes_in(lab.folder, "vm-keeper")
    keeper.kill()
    call.result()
    (point,) = guest("vm_checkpoints")["checkpoints"]
    assert {point["id"]} == lab.snapshots() and (point["label"], point["current"]) == ("one", True)
    guest.shell("echo two > mark")
    guest("vm_restore", id=point["id"])
    assert guest.shell("cat mark") == "one\n"


def test_a_second_server_may_look_but_not_touch(lab, guest):
    point = guest("vm_checkpoint")["id"]
    with lab.server() as second:
        seen = second("vm_observe")
        assert second("vm_status")["owner"]["this_task"] is False
        for tool, arguments in [
            ("vm_exec", {"command": "touch made"}),
            ("vm_restore", {"id": point}),
            ("vm_pause", {}),
        ]:
            second.refused("vm_busy", tool, **arguments)
        assert guest.shell("ls") == ""
        guest("vm_restore", id=point)
        second.refused("stale_observation", "vm_observe", observation_id=seen["observation_id"])
        seen = second("vm_observe")
        guest("vm_key", keys="shift")
        assert [gone["id"] for gone in guest("vm_end_turn")["deleted_checkpoints"]] == [point]
        second.refused("stale_observation", "vm_click", observation_id=seen["observation_id"], x=5, y=5)
    assert lab.snapshots() == set()


def test_a_saved_vm_has_checkpoints_too(lab, guest):
    guest.shell("echo memory > /dev/shm/mark")
    guest("vm_save")
    saved = guest("vm_checkpoint", label="é & 🙂")
    assert saved["holds_memory"] and guest("vm_status")["state"] == "saved" and not lab.has_process()
    assert guest("vm_checkpoint_keep", id=saved["id"])["name"].endswith("-keep-é & 🙂")
    assert guest("vm_restore", name="é & 🙂")["state"] == "running"
    assert guest.shell("cat /dev/shm/mark") == "memory\n"
    guest("vm_turn_off")
    assert guest("vm_status")["state"] == "off"
    cold = guest("vm_checkpoint")
    assert (cold["holds_memory"], cold["parent"]) == (False, saved["id"])
    assert guest("vm_restore", id=saved["id"])["state"] == "running"
    assert guest("vm_restore", id=cold["id"])["state"] == "off" and not lab.has_process()
    assert len(guest("vm_checkpoint_delete", id=saved["id"], subtree=True)["deleted"]) == 2 and not lab.snapshots()
