"""Power, copies, agents and hosts."""

import contextlib
import json
import os
import select
import socket
import subprocess
import threading
import time

import pytest
from harness import BINARY, Server, eventually
from mock_frames import encode, split
from ssh_harness import sshd
from vm_harness import IMAGE, QEMU, output, processes_in

pytestmark = pytest.mark.vm
ON_QEMU = pytest.mark.parametrize("lab", ["qemu"], indirect=True)
ON_LIBVIRT = pytest.mark.parametrize("lab", ["libvirt"], indirect=True)


def test_pausing_saving_and_shutting_down(lab, guest):
    boot = guest.shell("cat /proc/sys/kernel/random/boot_id")
    waiting = guest.begin("vm_wait", kind="file_exists", path="never", timeout_ms=600_000)
    assert guest("vm_pause")["state"] == guest("vm_pause")["state"] == "paused"
    assert waiting.result(timeout=30)["error"] == "vm_not_running" and guest("vm_observe").png
    assert guest.refused("failed", "vm_shutdown")["state"] == "paused"
    assert guest("vm_save")["state"] == guest("vm_save")["state"] == "saved" and not lab.has_process()
    guest.refused("failed", "vm_pause")
    guest.refused("vm_not_running", "vm_observe")
    started = guest("vm_start")
    assert started["previous_state"] == "saved" and "warning" not in started
    assert guest.shell("cat /proc/sys/kernel/random/boot_id") == boot

    inhibit = "systemd-run --unit=blocker systemd-inhibit --what=handle-power-key sleep 600"
    guest.shell(f"sudo {inhibit}; until systemd-inhibit --list | grep -q sleep.600; do sleep 0.2; done")
    blocked = guest.refused("failed", "vm_shutdown", timeout_ms=3000)
    assert blocked["state"] == "running" and "vm_observe" in blocked["next"]
    guest.shell("sudo systemctl stop blocker")
    assert guest("vm_shutdown")["state"] == guest("vm_shutdown")["state"] == "off"
    eventually(lambda: not lab.has_process())


@ON_QEMU
def test_copies_go_their_own_ways_and_the_image_stays(lab, guest):
    before = [(file.name, file.stat().st_mtime_ns) for file in IMAGE.iterdir()]
    guest.shell("echo disk > mark; echo memory > /dev/shm/mark")
    guest.refused("invalid_argument", "vm_create", vm="copy", memory_mb=512, **{"from": "guest"})
    assert guest("vm_create", vm="copy", **{"from": "guest"})["state"] == "saved"
    guest.shell("echo changed > mark")
    with lab.server("copy") as other:
        other("vm_start")
    with lab.server("copy") as later:
        assert later.shell("cat mark /dev/shm/mark; ls /sys/class/net") == "disk\nmemory\nlo\n"
        later("vm_set_checkpoint_type", checkpoint_type="ProductionOnly")
        point = later("vm_checkpoint")
        assert (point["holds_memory"], later("vm_restore", id=point["id"])["state"]) == (False, "off")
        later("vm_delete")
    assert guest.shell("cat mark") == "changed\n"
    guest.refused("not_allowed", "vm_delete", vm="base")
    assert [folder.name for folder in lab.folder.parent.iterdir()] == ["guest"]
    assert before == [(file.name, file.stat().st_mtime_ns) for file in IMAGE.iterdir()]


def test_an_image_is_checked(tmp_path):
    (work := tmp_path / "work").mkdir()
    (tmp_path / "secret").write_bytes(bytes(1 << 20))
    output("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", tmp_path / "secret", work / "leaky.qcow2")
    for place in [work, tmp_path]:
        output("qemu-img", "create", "-f", "qcow2", place / "plain.qcow2", "8M")
    with Server(tmp_path / "home", "new", cwd=work) as server:
        server.refused("invalid_argument", "vm_create", image="leaky.qcow2")
        server.refused("not_allowed", "vm_create", image="../plain.qcow2")
        assert server("vm_create", image="plain.qcow2", memory_mb=128)["kind"] == "qemu"
        server("vm_create", vm="copy", **{"from": "new"})
        server("vm_delete")
        (work / "leaky.qcow2").replace(work / "plain.qcow2")
        server("vm_checkpoint", vm="copy")
        assert "secret" not in output(
            "qemu-img", "info", "--backing-chain", tmp_path / "home/state/created/copy/disk.qcow2"
        )

    (tmp_path / "config.toml").write_text('[vm.own]\nkind = "qemu"\nimage = "plain.qcow2"')
    with Server(tmp_path, "own") as server:
        server("vm_checkpoint")
        output("qemu-img", "resize", tmp_path / "plain.qcow2", "9M")
        assert "not the image" in server.refused("failed", "vm_start")["reason"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="mounting a small disk takes root")
def test_a_full_disk_is_named_and_costs_nothing(tmp_path):
    output("qemu-img", "create", "-f", "qcow2", tmp_path / "blank.qcow2", "8M")
    entry = QEMU.replace("640", "128")
    (tmp_path / "config.toml").write_text(f'[vm.small]\nimage = "blank.qcow2"\n{entry}[vm.box]\nkind = "sandbox"')
    (tmp_path / "state").mkdir()
    mount = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o size=200m none {tmp_path}/state && exec "$@"', "sh"]
    with Server(tmp_path, "small", wrapper=mount) as server:
        filler = f"/proc/{server.process.pid}/root{tmp_path}/state/filler"
        try:
            server.refused("agent_required", "vm_start", timeout_ms=0)
            server("vm_start", vm="box")
            server("vm_exec", vm="box", command="head -c 20000000 /dev/urandom > big")
            kept = {vm: server("vm_checkpoint", vm=vm)["id"] for vm in ["small", "box"]}
            for room in [1 << 20, 0]:
                subprocess.run(f"cat /dev/zero >> {filler}", shell=True, stderr=subprocess.DEVNULL)
                os.truncate(filler, os.path.getsize(filler) - room)
                for vm, tool in [("small", "vm_checkpoint"), ("small", "vm_save"), ("box", "vm_checkpoint")]:
                    assert "disk is too full" in server.refused("failed", tool, vm=vm)["reason"]
                    assert server("vm_status", vm=vm)["state"] == "running"
                    assert [point["id"] for point in server("vm_checkpoints", vm=vm)["checkpoints"]] == [kept[vm]]
            os.unlink(filler)
            assert [server("vm_restore", vm=vm, id=kept[vm])["state"] for vm in kept] == ["running"] * 2
        finally:
            for vm in ["small", "box"]:
                server("vm_turn_off", vm=vm)


def pose_as_older(listener, real):
    """Stands in the port, and lowers the agent's protocol until it has been sent another."""
    is_older, rest = True, b""
    # The keeper hangs up if it looks while the agent is restarting. The test ends this by closing the sockets.
    with contextlib.suppress(OSError, ValueError):
        while True:
            with listener.accept()[0] as host, contextlib.suppress(ConnectionError):
                while data := (source := select.select([host, real], [], [])[0][0]).recv(1 << 16):
                    if source is host:
                        is_older &= b"ReplaceAgent" not in data
                        real.sendall(data)
                        continue
                    frames, rest = split(rest + data)
                    for nonce, message, payload in frames:
                        if is_older and "Welcome" in message:
                            message["Welcome"]["protocol"] = 0
                        host.sendall(encode(nonce, json.dumps(message), payload))


@ON_QEMU
def test_an_outdated_agent_is_refused_until_it_is_updated(lab, guest):
    editor = guest("vm_launch", path="xterm")["pid"]
    guest.shell("echo trailer >> /opt/deskglove/other; cd /opt/deskglove; cat deskglove other > x; chmod +x x")
    guest.shell("cd /opt/deskglove; mv x deskglove")
    (keeper,) = processes_in(lab.folder, "vm-keeper")
    keeper.kill()
    with socket.socket(socket.AF_UNIX) as real, socket.socket(socket.AF_UNIX) as listener:
        real.connect(str(lab.folder / "port.sock"))
        (lab.folder / "port.sock").unlink()
        listener.bind(str(lab.folder / "port.sock"))
        listener.listen()
        threading.Thread(target=pose_as_older, args=(listener, real), daemon=True).start()
        time.sleep(0.2)
        refusal = guest.refused("agent_outdated", "vm_exec", command="touch made")
        assert (refusal["agent_protocol"], refusal["next"]) == (0, "call vm_update_agent")
        assert guest("vm_status")["agent"]["protocol"] == 0 and guest("vm_doctor")["status"] == "fail"
        pid = guest("vm_update_agent")["agent"]["pid"]
        running = guest.shell(f"ls; sudo sha256sum /proc/{pid}/exe; kill -0 {editor}")
        assert running.split()[0] == output("sha256sum", BINARY).split()[0]


@ON_QEMU
def test_an_update_arrives_although_the_agent_starts_again_in_the_middle_of_it(guest):
    """An agent does that by itself when the user is signed in, which is just when a boot shows it to be outdated."""
    first, before = guest("vm_status")["agent"]["pid"], guest.shell("cat /opt/deskglove/installation")
    script = f"""
        received() {{ awk '/^rchar/ {{ print $2 }}' /proc/{first}/io; }}
        enough=$(($(received) + 4000000)); touch /tmp/watching
        while [ $(received) -lt $enough ]; do sleep 0.05; done
        kill -9 {first}; cp /opt/deskglove/installation /tmp/at-the-kill
    """
    guest("vm_files", action="write", path="/tmp/interrupt", content=script)
    guest.shell("sudo systemd-run sh /tmp/interrupt; until [ -e /tmp/watching ]; do sleep 0.1; done")
    pid = guest("vm_update_agent")["agent"]["pid"]
    assert guest.shell("cat /tmp/at-the-kill") == before != guest.shell("cat /opt/deskglove/installation")
    assert guest.shell(f"sudo sha256sum /proc/{pid}/exe").split()[0] == output("sha256sum", BINARY).split()[0]


@ON_QEMU
def test_calls_end_when_the_agent_does(guest):
    first = guest("vm_status")["agent"]["pid"]
    assert guest.refused("agent_required", "vm_exec", command=f"kill -9 {first}; sleep 600")["dispatched"] is None
    second = guest("vm_start")["agent"]["pid"]
    guest.refused("agent_required", "vm_exec", command=f"kill -STOP {second}; sleep 30; kill -CONT {second}")
    assert "silent" in guest("vm_observe")["console"]
    assert guest("vm_start")["agent"]["pid"] == second != first


@ON_LIBVIRT
def test_a_persons_snapshot_is_listed_and_left_alone(lab, guest):
    lab.virsh("snapshot-create-as", "by-hand")
    (listed,) = (point for point in guest("vm_checkpoints")["checkpoints"] if point["id"] == "by-hand")
    assert (listed["type"], listed["parent"], listed["current"]) == ("manual", "fresh", True)
    guest.refused("invalid_argument", "vm_checkpoint_delete", name="by-hand")
    guest.refused("invalid_argument", "vm_checkpoint_keep", id="by-hand")
    guest.refused("unsupported", "vm_create", vm="copy", **{"from": lab.vm})
    guest("vm_set_checkpoint_type", checkpoint_type="ProductionOnly")
    guest.refused("unsupported", "vm_checkpoint")
    assert guest("vm_end_turn", vm=lab.vm, all_temp=True)["deleted_checkpoints"] == [] and lab.snapshots() == {
        "by-hand"
    }
    guest("vm_checkpoint_delete", id="by-hand")
    assert lab.snapshots() == set()


@ON_LIBVIRT
def test_a_domain_is_reached_over_ssh(lab, tmp_path):
    with sshd(tmp_path, {}) as command:
        # The last word is the host.
        (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {" ".join(map(str, command[:-1]))} "$@"\n')
        (tmp_path / "ssh").chmod(0o755)
        lab.configure(f"qemu+ssh://127.0.0.1/session?socket={lab.socket}&command={tmp_path}/ssh")
        try:
            with lab.server() as remote:
                lab.renew(remote)
                assert remote.shell("hostname") == "deskglove\n"
                assert remote("vm_key", keys="ctrl+alt+f2", observe_after="screenshot").png
                eventually(lambda: remote.shell("cat /sys/class/tty/tty0/active") == "tty2\n")
                assert "Accepted publickey" in (tmp_path / "log").read_text()
        finally:
            lab.configure(lab.uri)
            for keeper in processes_in(lab.home, "vm-keeper"):
                keeper.kill()
