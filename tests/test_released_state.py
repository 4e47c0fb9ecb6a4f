"""A state folder that a release wrote opens whole."""

import os
import shutil
import subprocess

import pytest
from harness import BINARY, FIXTURES, HttpServer, Server, environment, tree_of

NOBODY = 65534
RELEASES = [config.parent for config in (FIXTURES / "released_state").glob("*/config.toml")]


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def released(home, request):
    """A server on a copy of that folder."""
    shutil.copytree(request.param, home, dirs_exist_ok=True)
    if os.geteuid() == 0:
        # Git keeps no owners, and the files of root's sandboxes are nobody's.
        for path in home.rglob("*"):
            if {"home", "checkpoints"} & set(path.relative_to(home).parts):
                os.chown(path, NOBODY, NOBODY)
    with Server(home, vm="Work") as server:
        server.release = request.param
        yield server
        for name in ["Work", "Copy 1"]:
            server("vm_turn_off", vm=name)


def letter(server):
    return server.shell("cat notes/letter.txt").strip()


def test_its_desktops_are_listed_and_healthy_and_looking_changes_nothing(home, released):
    vms = {vm["name"]: vm for vm in released("vm_list")["vms"]}
    assert list(vms) == ["sandbox", "Work", "held", "Copy 1"] and vms["Copy 1"]["created"]
    assert all(vm["state"] == "off" and vm["owner"] is None and "cause" not in vm for vm in vms.values())
    subprocess.run([BINARY, "doctor"], env=environment(home), check=True, stdout=subprocess.DEVNULL)
    for shelf in ["state/sandboxes", "state/created"]:
        assert tree_of(home / shelf) == tree_of(released.release / shelf)


def test_its_named_sandbox_has_its_files_and_its_tree_of_checkpoints(released):
    assert released("vm_start")["screen"]["right"] == 900 and letter(released) == "present"
    points = released("vm_checkpoints")["checkpoints"]
    labels = {point["id"]: point["label"] for point in points}
    assert [(point["label"], point["type"], labels.get(point["parent"]), point["current"]) for point in points] == [
        ("root", "keep", None, False),
        ("left", "keep", "root", False),
        ("right", "temp", "root", True),
    ]
    for label in labels.values():
        released("vm_restore", name=label)
        assert letter(released) == label
    released.shell("echo more >> notes/letter.txt")


def test_its_created_sandbox_has_its_settings_and_its_checkpoint(released):
    released.vm = "copy 1"
    assert released("vm_start")["screen"]["right"] == 640 and letter(released) == "changed"
    assert released("vm_checkpoints")["checkpoint_type"] == "ProductionOnly"
    released("vm_restore", name="copied")
    assert letter(released) == "copied"


def test_a_persons_hold_still_holds(home, released):
    released.refused("held_by_user", "vm_start", vm="held")
    with HttpServer(home) as http:
        http.set_held(False, vm="held")
    released("vm_turn_off", vm="held")
