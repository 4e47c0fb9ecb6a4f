"""What apps in a sandbox can take of the host's memory through its folders and their output."""

import shutil

import pytest
from harness import Server, eventually, peak_bytes, sandbox_processes

MIB = 1 << 20
FOLDERS = ["/dev/shm", "/tmp", "/var/tmp"]
WRITABLE_IN_MEMORY = """awk '$3 == "tmpfs" { print $2 }' /proc/mounts | sort -u | while read -r folder; do
  if [ -d "$folder" ] && [ -w "$folder" ]; then echo "$folder" $(stat -f -c '%b %S' "$folder"); fi
done"""


def sizes_in_memory(server):
    lines = map(str.split, server.shell(WRITABLE_IN_MEMORY).splitlines())
    return {folder: int(blocks) * int(size) for folder, blocks, size in lines}


@pytest.mark.parametrize("agent", ["replaced", "killed", "the same"])
def test_an_app_that_prints_a_gigabyte_takes_no_memory_and_runs_on(server, agent):
    server("vm_start")
    printing = "until [ -e go ]; do sleep 0.02; done; head -c 1000000000 /dev/zero && touch printed; sleep 600"
    pid = server("vm_launch", path="sh", args=["-c", printing], wait_window_ms=0)["pid"]
    (first,) = sandbox_processes(server.home, "--inherited-socket")
    if agent == "replaced":
        server("vm_update_agent")
    elif agent == "killed":
        first.kill()
    eventually(lambda: agent == "the same" or first not in sandbox_processes(server.home, "--inherited-socket"))
    server("vm_start")
    (server.files / "go").touch()
    eventually((server.files / "printed").exists, timeout=60)
    assert int(server.shell(f"stat -L -c %s /proc/{pid}/fd/1")) < 2 * MIB
    assert int(server.shell("df --output=used -B1 /tmp | tail -1")) < 100 * MIB
    assert max(map(peak_bytes, sandbox_processes(server.home, "-c"))) < 50 * MIB


def test_an_app_outlives_a_signal_to_the_reader_of_its_output(desk):
    failing = "until [ -e go ]; do sleep 0.02; done; seq 5000; echo last words; exit 3"
    launch = desk.begin("vm_launch", path="sh", args=["-c", failing])
    (reader,) = eventually(lambda: sandbox_processes(desk.home, "/bin/sh", "-c"))
    reader.terminate()
    (desk.files / "go").touch()
    failure = launch.result()
    assert failure.is_error and failure["exit_code"] == 3 and failure["output"].endswith("5000\nlast words")


def test_each_writable_folder_in_memory_has_the_stated_size(account):
    account["home"].chmod(0o755)
    (account["home"] / "config.toml").write_text('[vm.test]\nkind = "sandbox"\nmounts = ["."]\n')
    with Server(vm="test", **account) as server:
        started = server("vm_start")
        try:
            sizes = sizes_in_memory(server)
            assert sizes.pop(str(account["home"] / "state"), 0) <= MIB
            assert sizes == dict.fromkeys(FOLDERS, 1024 * MIB) and started["tmp_mb"] == 1024
            server.shell("echo > /dev/null; script -qec true /dev/null")
        finally:
            server("vm_turn_off")


def test_the_config_sets_the_size_and_a_full_folder_ends_nothing(home):
    (home / "config.toml").write_text('[vm.test]\nkind = "sandbox"\ntmp_mb = 160\n')
    with Server(home, vm="test") as server:
        server("vm_start")
        for folder in FOLDERS:
            assert "No space" in server("vm_exec", command=f"head -c 200M /dev/zero > {folder}/full")["stderr"]
            assert 150 * MIB < int(server.shell(f"stat -c %s {folder}/full")) <= 160 * MIB
        assert server("vm_observe").png
        server("vm_create", vm="copy", **{"from": "test"})
        server.vm = "copy"
        server("vm_start")
        sizes = sizes_in_memory(server)
        server("vm_delete")
        assert sizes == dict.fromkeys(FOLDERS, 160 * MIB)


def test_a_bubblewrap_that_knows_no_sizes_gets_folders_on_the_disk(account):
    home = account["home"]
    (home / "bwrap").write_text(
        f'#!/bin/sh\ncase " $* " in *" --size "*) exit 1; esac\nexec {shutil.which("bwrap")} "$@"\n'
    )
    (home / "bwrap").chmod(0o755)
    with Server(**account, env={"PATH": f"{home}:/usr/bin:/bin"}) as server:
        server("vm_start")
        server.shell("touch " + " ".join(f"{folder}/mark" for folder in FOLDERS))
        assert len(list(home.rglob("mark"))) == 3
        assert [check["name"] for check in server("vm_doctor")["checks"] if check["status"] != "ok"] == ["tmp"]
        server("vm_turn_off")
        assert not list(home.rglob("mark"))
