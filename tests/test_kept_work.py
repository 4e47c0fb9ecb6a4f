"""Work that a kept checkpoint holds stays, whatever ends. The state folder and the next server are the judges."""

import shutil

import psutil
import pytest
from dev_harness import Source
from harness import Server, eventually, is_alive, sandbox_processes


def names(server):
    return [vm["name"] for vm in server("vm_list")["vms"]]


def folders(home, shelf):
    return sorted(folder.name for folder in (home / "state" / shelf).glob("*"))


def do_work(server):
    """Leaves "early" in a kept checkpoint and "late" in the home."""
    server("vm_start")
    server.shell("echo early > letter")
    taken = server("vm_checkpoint", label="draft", keep=True)
    server.shell("echo late > letter")
    return taken


def assert_work_is_in(server, name):
    server.vm = name
    eventually(lambda: name in names(server))
    started = server("vm_start")
    assert (started["created"], started["temporary"], started["network"]) == (True, False, False)
    assert server.shell("cat letter") == "late\n"
    server("vm_restore", name="draft")
    assert server.shell("cat letter") == "early\n"
    server("vm_delete")


def kill_keeper(home):
    processes, (keeper,) = sandbox_processes(home), sandbox_processes(home, "keeper")
    keeper.kill()
    eventually(lambda: not any(map(is_alive, processes)))


def test_what_save_current_saves_outlasts_the_turn(server):
    server("vm_checkpoint", label="empty")
    (server.files / "letter").write_text("unsent")
    saved = server("vm_restore", name="empty", save_current=True)["saved_current"]
    server("vm_end_turn")
    assert [copy.name for copy in server.files.with_name("checkpoints").iterdir()] == [saved["id"]]
    server("vm_restore", name="before-restore")
    assert saved["type"] == "keep" and (server.files / "letter").read_text() == "unsent"


@pytest.mark.parametrize("ending", ["closed", "killed", "turned off", "keeper killed"])
def test_a_built_in_sandbox_with_a_kept_checkpoint_becomes_a_created_desktop(account, ending):
    home = account["home"]
    with Server(**account) as server:
        taken = do_work(server)
        if ending == "turned off":
            server("vm_turn_off")
        if ending == "keeper killed":
            kill_keeper(home)
        if ending.endswith("killed"):
            server.process.kill()
    eventually(lambda: not sandbox_processes(home))
    with Server(**account) as later:
        # Its own sandbox sweeps up after dead ones.
        later("vm_checkpoints")
        (name,) = folders(home, "created")
        assert taken["kept_as"] == name and name in taken["note"]
        assert_work_is_in(later, name)
    eventually(lambda: not folders(home, "temporary"))


@pytest.mark.parametrize("tool", ["vm_checkpoint_keep", "vm_restore"])
def test_each_way_to_keep_a_checkpoint_names_the_desktop(home, tool):
    with Server(home) as server:
        assert "kept_as" not in server("vm_checkpoint", label="first")
        result = server(tool, name="first", **({"save_current": True} if tool == "vm_restore" else {}))
        listed = server("vm_checkpoints")
    assert eventually(lambda: folders(home, "created")) == [result["kept_as"]] == [listed["kept_as"]]


def test_without_its_last_kept_checkpoint_the_sandbox_is_discarded(home):
    with Server(home) as server:
        assert do_work(server)["kept_as"]
        server("vm_checkpoint", label="temporary")
        server("vm_checkpoint_delete", name="draft")
        assert "kept_as" not in server("vm_checkpoints")
    eventually(lambda: not sandbox_processes(home))
    assert folders(home, "temporary") == folders(home, "created") == []


def test_a_living_servers_sandbox_is_left_alone_when_its_keeper_is_killed(home):
    with Server(home) as first, Server(home) as second:
        first("vm_start")
        first.shell("echo mine > letter")
        kill_keeper(home)
        second("vm_start")
        assert names(second) == ["sandbox", "test"]
        first("vm_start")
        assert first.shell("cat letter") == "mine\n"


def test_several_servers_keep_theirs_under_names_that_no_one_else_gets(home):
    with Server(home) as first, Server(home) as second:
        taken = [do_work(server) for server in (first, second)]
        kept = [one.get("kept_as", "sandbox-1") for one in taken]
        second.refused("invalid_argument", "vm_create", vm=kept[0].upper())
        assert "once its server has ended" in second.refused("invalid_argument", "vm_start", vm=kept[0])["reason"]
    with Server(home) as later:
        for name in kept:
            assert_work_is_in(later, name)


def test_neither_a_taken_name_nor_the_limit_loses_the_sandbox(home):
    created = home / "state" / "created"
    with Server(home) as server:
        server("vm_create", vm="model")
        server("vm_checkpoints")
        (tag,) = folders(home, "temporary")
        record = (created / "model" / "desktop.json").read_text()
        for name in [f"sandbox-{tag[:8]}", *(f"other-{number}" for number in range(254))]:
            shutil.copytree(created / "model", created / name)
            (created / name / "desktop.json").write_text(record.replace('"model"', f'"{name}"'))
        server.refused("limit_exceeded", "vm_create", vm="one more")
        taken = do_work(server)
    eventually(lambda: len(folders(home, "created")) == 257)
    assert taken["kept_as"] == f"sandbox-{tag[:8]}-2"
    with Server(home) as later:
        assert_work_is_in(later, taken["kept_as"])


def test_a_ledger_that_cannot_be_read_counts_as_keeping(home):
    with Server(home) as server:
        do_work(server)
        (ledger,) = home.glob("state/temporary/*/checkpoints.json")
        ledger.write_text("{")
    (name,) = eventually(lambda: folders(home, "created"))
    letters = sorted((home / "state" / "created" / name).rglob("letter"))
    assert [letter.read_text() for letter in letters] == ["early\n", "late\n"]


def test_under_dev_it_is_kept_when_the_shell_ends_and_no_sooner(home):
    source = Source(home)
    with source.shell() as desk:
        taken = do_work(desk)
        # The next keeper is a worker's, and that worker then ends.
        kill_keeper(home)
        desk("vm_start")
        worker = psutil.Process(desk("dev_server")["worker_pid"])
        source.builds_to(source.variant())
        desk("dev_server", mode="reload")
        eventually(lambda: not is_alive(worker))
        assert desk.shell("cat letter") == "late\n" and not folders(home, "created")
        desk.process.kill()
    with Server(home) as later:
        assert_work_is_in(later, taken["kept_as"])
