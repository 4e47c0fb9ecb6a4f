"""`deskglove call`, the shell completions, and the Python client."""

import json
import subprocess
import sys

import psutil
import pytest
from deskglove import Deskglove, DeskgloveError, TransportError, find_controls, parse_controls
from harness import BINARY, ROOT, App, HttpServer, cli, environment, eventually, is_alive, sandbox_processes


def started_server(home):
    return psutil.Process(json.loads((home / "state" / "serve.json").read_text())["pid"])


def test_call_starts_one_server_that_stays_while_its_sandbox_runs(home):
    racing = [
        subprocess.Popen([BINARY, "call", "vm_list"], env=environment(home), stdout=subprocess.PIPE) for _ in range(4)
    ]
    assert len({json.loads(racer.communicate()[0])["run_id"] for racer in racing}) == 1
    server = started_server(home)
    assert cli(home, "vm_start", "vm=sandbox")[0] == 0
    # Longer than it would stay with nothing to serve.
    with pytest.raises(psutil.TimeoutExpired):
        server.wait(12)
    code, busy = cli(home, "vm_turn_off", "vm=sandbox", "--task", "other")
    assert (code, busy["owner_task_id"]) == (1, "cli")
    assert cli(home, "vm_turn_off", "vm=sandbox")[0] == cli(home, "vm_end_turn")[0] == 0
    eventually(lambda: not is_alive(server) and not sandbox_processes(home), timeout=30)


def test_call_reads_arguments_in_each_form_and_has_three_exit_codes(home, tmp_path):
    (tmp_path / "a.json").write_text('{"vm": "test",\r\n"command": "printf %s \\"$V\\" > got"}', encoding="utf-16")
    assert cli(home, "vm_start", "-", stdin=b'{"vm": "test"}')[0] == 0
    assert cli(home, "vm_exec", "@a.json", r'env={"V": "C:\\é=1"}', "timeout_ms=9000", cwd=tmp_path)[0] == 0
    assert (home / "state/sandboxes/test/home/got").read_text() == "C:\\é=1"
    assert [cli(home, *words)[0] for words in [["vm_clik"], ["vm_list", "oops"], ["vm_list", "@none"]]] == [1, 2, 2]
    assert "`observe_after`" in subprocess.check_output([BINARY, "call", "vm_click", "--help"], text=True)

    server = started_server(home)
    server.kill()
    eventually(lambda: not is_alive(server))
    (home / "config.toml").write_text("[vm.a]\nknd = 1")
    code, error = cli(home, "vm_list")
    assert (code, error["error"]) == (2, "transport") and "line 2" in error["reason"]


def test_only_the_users_own_programs_bring_a_host_dir(home, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("x")
    monkeypatch.chdir(tmp_path)
    push = {"vm": "test", "host_path": str(tmp_path / "file"), "guest_path": "~/file"}
    with HttpServer(home) as server:
        cli(home, "vm_start", "vm=test")
        with pytest.raises(DeskgloveError, match="outside the host dirs"):
            Deskglove(server.url, server.token, task_id="cli").call("vm_push", push)
        monkeypatch.setenv("DESKGLOVE_HOME", str(home))
        Deskglove(task_id="cli").call("vm_push", push)
        assert (home / "state/sandboxes/test/home/file").exists()


def test_bash_completes_a_tools_name():
    script = f"source <('{BINARY}' completions bash); COMP_WORDS=(deskglove call vm_clip); COMP_CWORD=2; "
    script += '_deskglove deskglove vm_clip call; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == [
        "vm_clipboard_get",
        "vm_clipboard_set",
    ]
    for shell in ["zsh", "fish", "powershell"]:
        assert "host-dir" in subprocess.check_output([BINARY, "completions", shell], text=True)


def test_the_python_package_installs_alone_and_gives_a_command(home, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run(
        [*pip, "wheel", "--no-index", "--no-build-isolation", ROOT / "clients/python"], cwd=tmp_path, check=True
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    subprocess.run([*pip, "--python", tmp_path / "env", "install", "--no-index", *tmp_path.glob("*.whl")], check=True)
    assert list(tmp_path.glob("env/lib/*/site-packages/deskglove/py.typed"))

    def client(*words):
        program = [tmp_path / "env/bin/deskglove-client", "--task-file", "task", "--images", "."]
        return cli(home, *words, cwd=tmp_path, program=program)

    client("vm_start", "vm=test")
    handle = client("vm_launch", "vm=test", "path=galculator")[1]["handle"]
    code, seen = client(
        "vm_observe", "vm=test", f"handle={handle}", "--find", "control_type=button", "--find", "name=7"
    )
    (seven,) = seen["_found"]
    assert code == 0 and (tmp_path / seen["_image"]).read_bytes()[1:4] == b"PNG"
    assert client("vm_click", "vm=test", f"observation_id={seen['observation_id']}", f"index={seven['index']}")[0] == 0
    assert client("vm_end_turn")[0] == client("vm_turn_off", "vm=test")[0] == 0
    assert (client("vm_windows", "vm=test")[0], client("vm_list", "oops")[0]) == (1, 2)


def test_the_python_client_times_out_and_finds_a_restarted_server(home, monkeypatch):
    monkeypatch.setenv("DESKGLOVE_HOME", str(home))
    client = Deskglove(vm="test")
    with HttpServer(home) as server:
        client.call("vm_start")
        with pytest.raises(TransportError, match="timed out"):
            client.call("vm_exec", command="sleep 600", http_timeout=1.5)
        eventually(lambda: not sandbox_processes(home, "sleep", "600"))
        with pytest.raises(TransportError, match="Bearer"):
            Deskglove(server.url, "wrong").call("vm_list")
    with HttpServer(home), pytest.raises(DeskgloveError) as raised:
        client.call("vm_wait", kind="file_exists", path="~/none", check_only=True, assert_=True)
    assert raised.value.code == "assertion_failed"


def test_the_python_client_reads_a_tree(desk):
    title = 'a "b" (1,2 3x4) value="c"\u2028\\'
    app = App(desk, "gtk3_app.py", title)
    app('widgets["Agree"].set_active(True), widgets["Name"].set_text("x y" * 200)')
    controls = parse_controls(desk("vm_observe", handle=app.handle, controls=True)["controls"])
    assert (controls[0].name, controls[0].value, controls[1].depth) == (title, None, 1)

    def names(**criteria):
        return [control.name for control in find_controls(controls, **criteria)]

    assert names(automation_id="first-button") == ["First"] == names(point=app('where("First")'))[-1:]
    assert (names(state="toggle=on", action="Toggle"), names(state="disabled")) == (["Agree"], ["Locked"])
    assert (
        names(value="Apple") == ["Fruit"]
        and find_controls(controls, name="Name", control_type="Edit")[0].value_truncated
    )
