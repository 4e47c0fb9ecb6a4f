"""Small files travel in batches, and each of them keeps the promises of a file that travels alone."""

import contextlib
import hashlib
import os
import re
import shutil
from pathlib import Path

import psutil
import pytest
from conftest import CONFIG
from harness import Server, eventually, is_alive, on_this_machine, sandbox_processes

APP = {"host_path": "app", "guest_path": "~/app"}


def version(mark, count):
    """Files of many lengths, of which no two have the same content."""
    return {f"{n // 150:02}/{n:04}": f"{mark} {n} ".encode() * (1 + n % 300) for n in range(count)}


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def parts_in(folder):
    return [name for _, _, files in os.walk(folder) for name in files if name.startswith(".deskglove-")]


def files_in(folder):
    files = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def left_out(result):
    return {entry["path"]: entry["reason"] for entry in result["left_out"]}


def begin_push(server, mode):
    apply = {"phase": "apply", "plan_id": server("vm_push", **APP, mode=mode)["plan_id"]} if mode == "mirror" else {}
    return server.begin("vm_push", **APP, mode=mode, **apply)


def stop_when(process, call, has_come):
    """Leaves the process standing still at a moment of the call at which `has_come` holds."""
    while not call.done():
        process.suspend()
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        if has_come():
            return
        process.resume()
        with contextlib.suppress(TimeoutError):
            call.result(timeout=0.002)
    pytest.fail(f"the call ended too soon: {call.result()}")


@pytest.mark.parametrize("has_old", [False, True], ids=["empty", "older"])
@pytest.mark.parametrize(
    ("way", "victim"),
    [("copy", "server"), ("copy", "agent"), ("mirror", "server"), ("mirror", "agent"), ("pull", "server")],
)
def test_a_kill_leaves_each_file_old_or_new_and_the_next_transfer_leaves_no_part(home, way, victim, has_old):
    old, new = version("old", 3000) if has_old else {}, version("new", 3000)
    (home / "work").mkdir()

    def begin(server):
        return server.begin("vm_pull", **APP, overwrite=True) if way == "pull" else begin_push(server, way)

    with Server(home, vm="test", cwd=home / "work") as server:
        server("vm_start")
        fill(home / "work/app", old if way == "pull" else new)
        if way == "pull" or has_old:
            fill(home / "work/first", new if way == "pull" else old)
            server("vm_push", host_path="first", guest_path="~/app")
        source, target = (home / "work/app", server.files / "app")[:: -1 if way == "pull" else 1]
        (agent,) = sandbox_processes(home, "--inherited-socket")
        writer, killed = server.process if way == "pull" else agent, agent if victim == "agent" else server.process
        if has_old:
            # A write into the old file, in place of a rename over it, would show under this second name.
            os.link(target / "00/0001", home / "second name")

        def is_half_way():
            first = target / "00/0001"
            has_begun = way == "mirror" or (first.exists() and first.read_bytes() == new["00/0001"])
            return has_begun and len(parts_in(target)) > 20

        stop_when(writer, begin(server), is_half_way)
        killed.kill()
        eventually(lambda: not is_alive(killed))
        if killed is writer:
            assert parts_in(target)
        else:
            writer.resume()
            eventually(lambda: not parts_in(target))
        now = {name: (target / name).read_bytes() for name in new if (target / name).exists()}
        assert [name for name in new if now.get(name) not in (old.get(name), new[name])] == [] and now != new
        assert not has_old or (home / "second name").read_bytes() == old["00/0001"]

    # With the old version back at the source, the files that have left parts are skipped.
    fill(source, old)
    with Server(home, vm="test", cwd=home / "work") as server:
        server("vm_start")
        assert not begin(server).result().is_error and files_in(target) == (old or new)


@pytest.mark.parametrize("tool", ["vm_push", "vm_pull"])
def test_failures_within_a_batch_concern_only_their_own_files(desk, work, tool):
    files = version("new", 900)
    fill(work / "app", files)
    desk("vm_push", **APP)
    source, target = (work / "app", desk.files / "app")[:: 1 if tool == "vm_push" else -1]
    same = list(files)[::7]
    for name in files.keys() - same:
        (target / name).unlink()
    (target / "00/0050").mkdir()
    (target / "02/0400").symlink_to("0399")
    # The sandbox's user is never root, and so cannot read a file or fill a folder without the right to.
    denied = {"01/0200"} if tool == "vm_pull" else {name for name in files.keys() - same if name.startswith("01/")}
    desk.shell("chmod 0 app/01/0200" if tool == "vm_pull" else "chmod 555 app/01")
    result = desk(tool, **APP, max_chars=100_000)
    desk.shell("chmod 755 app/01")
    assert set(left_out(result)) == {"00/0050", "02/0400", *denied}
    assert all("denied" in left_out(result)[name] for name in denied) and (target / "02/0400").is_symlink()
    (target / "02/0400").unlink()
    arrived = {name: content for name, content in files.items() if name not in left_out(result)}
    assert files_in(target) == arrived and len(files_in(source)) == len(files)
    assert (result["copied"], result["skipped"]) == (len(arrived) - len(same), len(same))
    assert result["bytes"] == sum(len(arrived[name]) for name in arrived.keys() - same)


def test_a_disk_that_fills_within_a_batch_stops_the_push_and_the_count_is_true(home):
    (home / "config.toml").write_text(CONFIG + "tmp_mb = 160\n")
    files = version("new", 6000)
    fill(home / "work/app", files)
    with Server(home, vm="test", cwd=home / "work") as server:
        server("vm_start")
        server.shell("fallocate -l 150M /var/tmp/filler")
        error = server.refused("failed", "vm_push", host_path="app", guest_path="/var/tmp/app")
        server.shell("cp -r /var/tmp/app app")
        arrived = files_in(server.files / "app")
    assert (error["disk_full"], error["dispatched"], error["copied"]) == (True, True, len(arrived))
    assert arrived.items() < files.items()


def test_a_file_that_changes_after_the_listing_is_pushed_whole(desk, work):
    files = version("new", 3000)
    fill(work / "app", files)
    (agent,) = sandbox_processes(desk.home, "--inherited-socket")
    call = desk.begin("vm_push", **APP)
    stop_when(agent, call, lambda: parts_in(desk.files / "app"))
    fill(work / "app", {"19/2900": b"", "19/2901": os.urandom(3 << 20), "19/2902": os.urandom(1_000_000)})
    (work / "app/19/2903").unlink()
    agent.resume()
    assert (list(left_out(call.result())), call.result()["copied"]) == (["19/2903"], 2999)
    assert files_in(desk.files / "app") == files_in(work / "app")


def test_a_file_that_changes_after_the_listing_is_left_out_of_a_pull(desk, work):
    files, changed = version("new", 3000), {"19/2900": b"", "19/2901": b"longer" * 9000}
    fill(work / "first", files)
    desk("vm_push", host_path="first", guest_path="~/app")
    call = desk.begin("vm_pull", **APP)
    stop_when(desk.process, call, lambda: parts_in(work / "app"))
    fill(desk.files / "app", changed)
    desk.process.resume()
    assert {name: "changed" in why for name, why in left_out(call.result()).items()} == dict.fromkeys(changed, True)
    assert files_in(work / "app") == {name: files[name] for name in files.keys() - changed}


def test_pushes_side_by_side_stay_within_the_usual_limit_of_open_files(home):
    files = version("new", 3000)
    fill(home / "work/app", files)
    with on_this_machine(home, wrapper=["prlimit", "--nofile=1024"], cwd=home / "work") as server:
        calls = [server.begin("vm_push", host_path="app", guest_path=str(home / name)) for name in "abcd"]
        assert [call.result().get("left_out") for call in calls] == [[]] * 4
    assert all(files_in(home / name) == files for name in "abcd")


@pytest.fixture
def traced_push(home):
    """Pushes through an agent under strace, which makes calls fail or take long. Gives the result and the trace."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")

    def push(files, *failing, slow=()):
        fill(home / "work/app", files)
        strace = ["strace", "-ff", "-qq", "-y", "-s0", f"-o{home}/trace", "-etrace=write,syncfs,fdatasync,/^rename"]
        strace += [f"-einject={call}:error=EIO" for call in failing]
        strace += [f"-einject={call}:delay_exit=10000" for call in slow]
        with on_this_machine(home, wrapper=strace, cwd=home / "work") as server:
            result = server.attempt("vm_push", host_path="app", guest_path=str(home / "got"))
        return result, [trace.read_text().splitlines() for trace in home.glob("trace.*")]

    return push


@pytest.mark.parametrize("failing", [[], ["syncfs"]], ids=["sound", "syncfs fails"])
def test_no_file_is_renamed_before_it_is_on_the_disk(home, traced_push, failing):
    files = version("new", 600)
    _, threads = traced_push(files, *failing)
    renamed = 0
    for lines in threads:
        written, flushed = set(), set()
        for line in lines:
            call, part = line.split("(")[0], re.search(r"\.deskglove-\w+", line)
            if part and call == "write":
                written.add(part[0])
                flushed.discard(part[0])
            elif part and call.startswith("rename"):
                assert part[0] in flushed
                renamed += 1
            elif part and line.endswith("= 0"):
                flushed |= written if call == "syncfs" else {part[0]}
    assert renamed == len(files) and files_in(home / "got") == files


def test_files_that_cannot_be_flushed_replace_nothing(home, traced_push):
    old = version("old", 600)
    fill(home / "got", old)
    error, _ = traced_push(version("new", 600), "syncfs", "fdatasync")
    assert (error.is_error, error["copied"], error["left_out_count"]) == (True, 0, 600)
    assert files_in(home / "got") == old


def test_an_error_in_one_batch_counts_the_files_of_those_that_were_under_way(home, traced_push):
    fcntl = pytest.importorskip("fcntl")
    # Twenty such files fill the first batch, which therefore ends while the longer ones are being renamed.
    files = {f"00/-{number:02}": os.urandom((1 << 20) // 20) for number in range(20)} | version("new", 900)
    key = hashlib.sha256(bytes(home / "got/00/-10") + bytes(8)).hexdigest()[:16]
    part = f"00/.deskglove-{key}{hashlib.sha256(key.encode()).hexdigest()[:8]}.part"
    fill(home / "got", {part: b"of another transfer"})
    with (home / "got" / part).open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        error, _ = traced_push(files, slow=["/^rename"])
    arrived = files_in(home / "got")
    assert arrived.pop(part) == b"of another transfer" and "another transfer" in error["reason"]
    assert error["copied"] == len(arrived) and arrived.items() < files.items() and "00/-11" in arrived
