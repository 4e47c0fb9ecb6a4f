"""Work that is cancelled or killed half way leaves no hidden copy on the disk."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from conftest import CONFIG
from harness import BINARY, Server, environment, eventually, is_alive, sandbox_processes


def put_on_path(home, name, script):
    (home / "bin").mkdir()
    (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (home / "bin" / name).chmod(0o755)
    return {"PATH": f"{home}/bin:/usr/bin:/bin"}


@pytest.fixture
def slow(home):
    """A server whose sandbox is off and has a file. Each copy of it stops half way until the file "go" exists."""
    copy = f'{shutil.which("cp")} "$@"'
    pause = f"echo $$ > {home}/pid; mv {home}/pid {home}/copying; until [ -e {home}/go ]; do sleep 0.02; done"
    with Server(home, vm="test", env=put_on_path(home, "cp", f"{copy}; {pause}; {copy}")) as server:
        server("vm_checkpoints")
        (server.files / "letter").write_text("private")
        yield server
        (home / "go").touch()


def copier(home):
    eventually((home / "copying").exists)
    return psutil.Process(int((home / "copying").read_text()))


def letters(home):
    return [Path(folder) for folder, _, files in os.walk(home / "state") if "letter" in files]


@pytest.mark.parametrize("ending", ["cancelled", "killed", "all killed"])
def test_an_unfinished_copy_of_a_desktop_goes(home, slow, ending):
    call = slow.begin("vm_create", vm="copy", **{"from": "test"})
    copying = copier(home)
    assert len(letters(home)) == 2
    if ending == "cancelled":
        call.cancel()
        eventually(lambda: not any(".unfinished-" in file.path for file in slow.process.open_files()))
    else:
        helpers = slow.process.children(recursive=True) if ending == "all killed" else []
        slow.process.suspend()
        for process in [*helpers, slow.process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    (home / "go").touch()
    eventually(lambda: not is_alive(copying))
    if ending == "all killed":
        with Server(home) as later:
            assert [vm["name"] for vm in later("vm_list")["vms"]] == ["sandbox", "test"]
            eventually(lambda: letters(home) == [slow.files])
    eventually(lambda: not list((home / "state" / "created").iterdir()))
    assert letters(home) == [slow.files]


def test_the_half_of_a_checkpoint_goes_with_its_killed_keeper(home, slow):
    slow.begin("vm_checkpoint")
    copying, (keeper,) = copier(home), sandbox_processes(home, "keeper")
    slow.process.kill()
    keeper.kill()
    eventually(lambda: not is_alive(copying))
    with Server(home, vm="test") as later:
        assert later("vm_checkpoints")["checkpoints"] == [] and letters(home) == [slow.files]


def test_a_delete_is_finished_when_its_server_is_killed(home):
    fcntl = pytest.importorskip("fcntl")
    created = home / "state" / "created"
    with Server(home, vm="doomed") as server:
        server("vm_create")
        (created / "doomed" / "letter").touch()
        # The server takes this lock for a keeper's, and waits with the folder hidden.
        folder = os.open(created / "doomed", os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        server.begin("vm_delete")
        eventually(lambda: not (created / "doomed").exists())
        server("vm_status", vm="test")
        server.process.kill()
    os.close(folder)
    eventually(lambda: not list(created.iterdir()))


def test_deleting_a_desktop_whose_folder_is_a_link_spares_what_that_leads_to(home):
    folder = home / "state" / "created" / "linked"
    with Server(home, vm="linked") as server:
        server("vm_create")
        (folder / "home").mkdir()
        (folder / "home" / "letter").touch()
        folder.symlink_to(folder.rename(home / "elsewhere"))
        server("vm_delete")
    assert not list(folder.parent.iterdir()) and (home / "elsewhere" / "home" / "letter").exists()


def test_a_killed_build_leaves_no_part_of_its_image(home):
    if not Path("/usr/share/keyrings/debian-archive-keyring.gpg").exists():
        pytest.skip("an image is built only where Debian's keyring is installed")
    endless = f"touch {home}/building; while echo working >&2; do sleep 0.02; done"
    env = environment(home, **put_on_path(home, "mmdebstrap", endless))
    command = [BINARY, "image", "build", "--oci", home / "images" / "new"]
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as build:
        try:
            eventually((home / "building").exists)
            assert len(list((home / "images").iterdir())) == 1
        finally:
            build.kill()
    eventually(lambda: not list((home / "images").iterdir()))


@pytest.fixture
def unisolated(home):
    """A sandbox that runs isolated is copied by the system's own cp, which would not pause."""
    (home / "config.toml").write_text(CONFIG + "isolate = false\n")


def test_a_call_waits_for_a_sandbox_that_stands_still_for_a_copy(home, unisolated, slow):
    assert slow("vm_start")["isolated"] is False
    taking = slow.begin("vm_checkpoint")
    copier(home)
    command = slow.begin("vm_exec", command="touch ran", timeout_ms=1000)
    # Longer than an agent that has stopped by itself is waited for.
    with pytest.raises(TimeoutError):
        command.result(timeout=6)
    (home / "go").touch()
    assert not taking.result().is_error and command.result()["exit_code"] == 0 and (slow.files / "ran").exists()
