"""Pushes, pulls and mirrors, judged by the files on both sides."""

import hashlib
import os
import random
import time

import pytest
from harness import Server, eventually, is_alive, sandbox_processes, tree_of

MIRROR = {"host_path": "app", "guest_path": "~/app", "mode": "mirror"}


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).mkdir() if content is None else (folder / name).write_bytes(content)


def test_a_tree_goes_there_and_back_and_unchanged_files_are_skipped(desk, work):
    sizes = {f"size {size}": random.randbytes(size) for size in [0, 1 << 20, (2 << 20) + 1]}
    fill(
        work / "app",
        {"a b/🙂.txt": b"one", "$(x); y": b"", "-rf": b"x", "empty/deep": None, "run": b"echo hi", **sizes},
    )
    (work / "app/run").chmod(0o700)
    assert desk("vm_push", host_path="app", guest_path="$HOME/app")["copied"] == 7
    assert tree_of(desk.files / "app") == tree_of(work / "app") and desk.shell("app/run") == "hi\n"

    assert (desk.files / "app/run").stat().st_mode & 0o777 == 0o700
    inode = (desk.files / "app/-rf").stat().st_ino
    (work / "app/a b/🙂.txt").write_bytes(b"two")
    again = desk("vm_push", host_path=str(work / "app"), guest_path="~/app")
    assert (again["copied"], again["skipped"], (desk.files / "app/-rf").stat().st_ino) == (1, 6, inode)
    desk("vm_push", host_path="app/-rf", guest_path="~/app", force=True)
    assert (desk.files / "app/-rf").stat().st_ino != inode

    assert [desk("vm_pull", guest_path="~/app", host_path="out/back")["copied"] for _ in range(2)] == [7, 0]
    assert tree_of(work / "out/back") == tree_of(work / "app") and os.access(work / "out/back/run", os.X_OK)
    desk("vm_pull", guest_path="~/app/run", host_path="single/")
    desk("vm_pull", guest_path="~/app/-rf", host_path="single/renamed")
    assert tree_of(work / "single") == {"run": b"echo hi", "renamed": b"x"}
    desk.refused("limit_exceeded", "vm_pull", guest_path="~/app", host_path="big", max_bytes=1 << 20)
    desk.refused("invalid_argument", "vm_pull", guest_path="~/nothing", host_path="big")
    assert not (work / "big").exists()


def test_a_program_that_runs_can_be_replaced(desk, work):
    desk.shell("cp /bin/sleep nap; (./nap 600 > /dev/null 2>&1 &)")
    (work / "nap").write_text("new")
    desk("vm_push", host_path="nap", guest_path="~/nap")
    assert (desk.files / "nap").read_text() == "new" and eventually(lambda: sandbox_processes(desk.home, "./nap"))


def test_file_facts(desk):
    desk.shell("printf abc > f; echo > locked; chmod 0 locked; truncate -s 1025M huge; mkfifo pipe")
    paths = ["$HOME/f", "~/none", "~", "~/locked", "~/huge", "~/pipe"]
    file, missing, folder, locked, huge, pipe = desk("vm_file_info", paths=paths, task_id="reader")["files"]
    assert (file["resolved"], file["size"], file["sha256"]) == (
        "/home/sandbox/f",
        3,
        hashlib.sha256(b"abc").hexdigest(),
    )
    assert (missing["exists"], missing["error"], folder["type"], pipe["type"]) == (False, None, "directory", "other")
    assert all(odd["exists"] and odd["error"] and not odd["sha256"] for odd in (locked, huge))
    desk.refused("invalid_argument", "vm_file_info", paths=[])


def test_host_paths_stay_within_the_host_dirs(home, tmp_path):
    fill(home, {"project/.git/config": b"old", "project/lib.so.1": b"library"})
    (tmp_path / "private").write_text("private")
    for name, target in [("out", tmp_path), ("leak", tmp_path / "private"), ("lib.so", "lib.so.1"), ("git", ".git")]:
        (home / "project" / name).symlink_to(target)
    with Server(home, vm="test", flags=["--host-dir", home]) as server:
        server("vm_start")
        server.shell("mkdir -p a/.git a/sub b/out c/git; ln -s /etc a/etc")
        server.shell("echo x | tee f a/.git/config a/sub/ok b/out/x c/git/config")
        for path in [
            tmp_path / "x",
            "../x",
            "project/out/x",
            "project/git/config",
            "config.toml",
            "state/token",
            "no/../../x",
        ]:
            server.refused("not_allowed", "vm_pull", guest_path="~/f", host_path=str(path))
            server.refused("not_allowed", "vm_evidence", host_path=str(path))
        for path in [tmp_path / "private", "project/leak", "state"]:
            server.refused("not_allowed", "vm_push", host_path=str(path), guest_path="~/got")
        for folder in "bc":
            server.refused("not_allowed", "vm_pull", guest_path=f"~/{folder}", host_path="project")
        assert server("vm_pull", guest_path="~/a", host_path="project")["left_out_count"] == 3
        assert (home / "project/.git/config").read_text() == "old" and (home / "project/sub/ok").exists()
        assert os.listdir(tmp_path) == ["private"] and not os.path.lexists(home / "project/etc")

        server("vm_push", host_path=".", guest_path="~/got")
        assert os.listdir(server.files / "got") == ["project"]
        assert sorted(os.listdir(server.files / "got/project")) == [".git", "lib.so", "lib.so.1", "sub"]
    with Server(home, vm="test", cwd=tmp_path, env={"HOME": str(tmp_path)}) as server:
        assert "--host-dir" in server.refused("not_allowed", "vm_push", host_path="private", guest_path="~/x")["next"]


def test_a_mirror_is_planned_then_applied_once(desk, work):
    fill(work / "app", {"same": b"1", "changed": b"new", "new/file": b"2", "new/empty": None})
    desk.shell("mkdir -p app/old/deep; cd app; printf 1 > same; printf old > changed; touch old/deep/x")
    before = tree_of(desk.files / "app")
    plan = desk("vm_push", **MIRROR, phase="plan")
    assert (plan["status"], plan["copies"], plan["deletions"]) == (
        "planned",
        ["changed", "new/file"],
        ["old/deep/x", "old/deep", "old"],
    )
    assert plan["plan_id"] in plan["next"] and desk("vm_push", **MIRROR, task_id="reader")["status"] == "planned"
    apply = {**MIRROR, "phase": "apply", "plan_id": plan["plan_id"]}
    desk.refused("invalid_argument", "vm_push", **{**apply, "guest_path": "~/other"})
    desk.refused("not_allowed", "vm_push", **{**MIRROR, "guest_path": "~"})
    assert tree_of(desk.files / "app") == before
    assert desk("vm_push", **apply)["status"] == "applied" and tree_of(desk.files / "app") == tree_of(work / "app")
    desk.refused("plan_stale", "vm_push", **apply)


def test_a_mirror_refuses_drift_links_conflicts_and_too_much(desk, work):
    fill(work / "app", {"a": b"1"})
    desk.shell("mkdir app; echo old > app/a")
    for drift in [lambda: (work / "app/a").write_text("2"), lambda: desk.shell("touch app/precious")]:
        plan = desk("vm_push", **MIRROR)["plan_id"]
        drift()
        desk.refused("plan_stale", "vm_push", **MIRROR, phase="apply", plan_id=plan)
    assert tree_of(desk.files / "app") == {"a": b"old\n", "precious": b""}
    for code, script in [
        ("invalid_argument", "ln -s /tmp link"),
        ("invalid_argument", "mkdir a"),
        ("limit_exceeded", "seq 4097 | xargs touch"),
    ]:
        desk.shell(f"rm -r app; mkdir app; cd app; {script}")
        desk.refused(code, "vm_push", **MIRROR)


def test_a_mirror_that_stops_says_what_it_did(desk, work):
    fill(work / "app", {"a": b"1"})
    desk.shell("mkdir -p app/locked; touch app/locked/x; chmod 555 app/locked")
    error = desk.refused(
        "mirror_partial", "vm_push", **MIRROR, phase="apply", plan_id=desk("vm_push", **MIRROR)["plan_id"]
    )
    assert (error["done"]["copies"], error["done"]["deletions"], error["dispatched"]) == (["a"], [], True)
    assert tree_of(desk.files / "app") == {"a": b"1", "locked": True, "locked/x": b""}
    desk.shell("chmod 755 app/locked")


def is_staging(name):
    return ".deskglove-" in name


def test_a_cancelled_push_or_pull_leaves_nothing(desk, work):
    desk.shell("mkdir in; truncate -s 4G big")
    fill(work, {"big": b"", "in": None})
    os.truncate(work / "big", 4 << 30)
    for tool, source, target, folder in [
        ("vm_push", {"host_path": "big"}, {"guest_path": "~/in"}, desk.files / "in"),
        ("vm_pull", {"guest_path": "~/big"}, {"host_path": "in"}, work / "in"),
    ]:
        call = desk.begin(tool, **source, **target)
        eventually(lambda folder=folder: os.listdir(folder))
        call.cancel()
        eventually(lambda folder=folder: not os.listdir(folder))


@pytest.mark.parametrize("victim", ["server", "agent"])
@pytest.mark.parametrize("mode", ["copy", "mirror"])
def test_a_kill_at_any_point_leaves_each_file_old_or_new(home, mode, victim):
    names = [f"dir {number % 3} 🙂/file {number}" for number in range(24)]
    chance, interrupted = random.Random(1), 0

    def version(round_):
        return {name: bytes([round_]) * (200_000 * (1 + position % 12)) for position, name in enumerate(names)}

    def begin(server, round_):
        fill(home / "work/app", version(round_))
        apply = {"phase": "apply", "plan_id": server("vm_push", **MIRROR)["plan_id"]} if mode == "mirror" else {}
        return server.begin("vm_push", **{**MIRROR, "mode": mode}, **apply)

    (home / "work").mkdir()
    for round_ in range(8):
        with Server(home, vm="test", cwd=home / "work") as server:
            server("vm_start")
            guest = server.files / "app"
            old, (agent,) = tree_of(guest), sandbox_processes(home, "--inherited-socket")
            call = begin(server, round_)
            if round_ in (0, 7):
                assert not call.result().is_error and tree_of(guest) == tree_of(home / "work/app")
                continue
            # Until a chosen number of files was seen on its way.
            seen, enough = set(), chance.randrange(1, 20)
            while len(seen) < enough and not call.done():
                seen |= {name for _, _, files in os.walk(guest) for name in files if is_staging(name)}
                time.sleep(0.001)
            process = server.process if victim == "server" else agent
            process.kill()
            eventually(lambda process=process: not is_alive(process))
            if victim == "server":
                eventually(
                    lambda guest=guest: not any(is_staging(name) for _, _, files in os.walk(guest) for name in files)
                )
            now, new = {name: (guest / name).read_bytes() for name in names}, version(round_)
            assert [name for name in names if now[name] not in (old[name], new[name])] == []
            interrupted += now != new
    assert interrupted
