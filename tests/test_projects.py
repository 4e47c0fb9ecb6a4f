"""A project in the sandbox: its folder, its interpreters and its dev server, and nothing else of the host."""

import contextlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
import websockets
from conftest import CONFIG
from harness import NODE, SYSTEM_PYTHON, Server, free_port, tree_of
from websockets.sync.server import serve


@pytest.fixture
def place():
    """Stands for a user's home, with a project in it."""
    folder = Path(tempfile.mkdtemp(prefix="dg-", dir="/tmp"))
    folder.chmod(0o755)
    (folder / "project").mkdir()
    (folder / "project/app.txt").write_text("first")
    (folder / "private").mkdir()
    (folder / "private/key").write_text("private")
    yield folder
    shutil.rmtree(folder)


def succeeds(desk, command):
    return desk("vm_exec", command=command)["exit_code"] == 0


def reaches(desk, address):
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET6" if ":" in address[0] else "AF_INET"
    code = f"import socket; socket.socket(socket.{family}).connect({address!r})"
    return desk("vm_exec", command=f'{SYSTEM_PYTHON} -c "$CODE"', env={"CODE": code})["exit_code"] == 0


def test_a_mount_is_live_and_read_only_and_nothing_else_comes_with_it(account, place):
    project = place / "project"
    (project / "out").symlink_to(place / "private")
    with socket.socket(socket.AF_UNIX) as listener, Server(**account, cwd=project) as desk:
        listener.bind(str(project / "host.sock"))
        listener.listen()
        (project / "host.sock").chmod(0o777)
        for outside in ["..", "../private", "out", "/etc", str(account["home"] / "state")]:
            assert desk.refused("not_allowed", "vm_start", mounts=[".", outside])["argument"] == "mounts"
        for wrong in ["app.txt", "missing", ""]:
            desk.refused("invalid_argument", "vm_start", mounts=[wrong])
        assert desk("vm_status")["state"] == "off"

        assert desk("vm_start", mounts=["."])["mounts"] == desk("vm_status")["mounts"] == [str(project)]
        (project / "app.txt").write_text("edited")
        assert desk.shell(f"cat {project}/app.txt; ls {place}") == "editedproject\n"
        assert not succeeds(desk, f"touch {project}/new") and not succeeds(desk, f"cat {project}/out/key")
        assert not reaches(desk, str(project / "host.sock"))

        desk("vm_restore", id=desk("vm_checkpoint")["id"])
        assert desk("vm_start", mounts=["."])["previous_state"] == "running"
        assert succeeds(desk, f"cat {project}/app.txt")
        desk("vm_turn_off")
        assert "mounts" not in desk("vm_start") and not succeeds(desk, f"ls {project}")
        assert "vm_turn_off" in desk.refused("invalid_argument", "vm_start", mounts=["."])["next"]


def test_a_folder_that_holds_the_sandboxs_own_places_is_not_mounted(home):
    with Server(home, flags=["--host-dir", "/tmp"]) as desk:
        desk.refused("not_allowed", "vm_start", mounts=["."])


def test_interpreters_from_the_users_home_work_and_no_more_of_it_shows(home, place):
    # The layout is uv's: a link by the minor version to the installation.
    project, python = place / "project", place / ".local/share/uv/python/cpython-3.11.2"
    version = subprocess.check_output([SYSTEM_PYTHON, "-c", "import os; print(os.__file__)"], text=True).split("/")[-2]
    shutil.copytree(f"/usr/lib/{version}", python / "lib" / version, ignore=shutil.ignore_patterns("test", "config-*"))
    for folder in [python / "bin", project / "forged/bin", project / "node_modules/.bin"]:
        folder.mkdir(parents=True)
    shutil.copy(SYSTEM_PYTHON, python / "bin/python3")
    (python / ".condarc").write_text("token")
    python.with_name("cpython-3.11").symlink_to(python)
    subprocess.run(
        [python.with_name("cpython-3.11") / "bin/python3", "-m", "venv", "--without-pip", project / ".venv"], check=True
    )
    (project / f".venv/lib/{version}/site-packages/mine.py").write_text("WORD = 'installed'")
    (project / "forged/pyvenv.cfg").write_text(f"home = {place}/private/bin")
    (place / "private/bin").mkdir()
    (place / "private/bin/python").write_text("private")
    (project / "forged/bin/python").symlink_to(place / "private/bin/python")

    for name in ["v9.0.0", "v22.1.0", "v24.0.0"]:
        node = place / ".nvm/versions/node" / name
        (node / "lib/node_modules").mkdir(parents=True)
        (node / "bin").mkdir()
        (node / "bin/node").write_text(f"#!/bin/sh\necho {name} $(basename $1)")
        (node / "bin/node").chmod(0o755)
    (project / ".nvmrc").write_text("\ufeffv22\r\n")
    (project / "node_modules/.bin/tool").write_text("#!/usr/bin/env node\n")
    (project / "node_modules/.bin/tool").chmod(0o755)

    with Server(home, cwd=project, env={"HOME": str(place)}) as desk:
        desk("vm_start", mounts=["."])
        said = desk.shell(f"cd {project}; .venv/bin/python -c 'import mine, os; print(mine.WORD, os.__file__)'")
        assert said.startswith(f"installed {place}/.local/share/uv/python/")
        assert desk.shell(f"{project}/node_modules/.bin/tool") == "v22.1.0 tool\n"
        for hidden in [place / "private", python / ".condarc", place / ".nvm/versions/node/v24.0.0"]:
            assert not succeeds(desk, f"ls {hidden}")


def test_the_active_virtualenv_and_the_node_on_the_path_come_along(home, place):
    (place / "project/package.json").write_text("{}")
    env = {"VIRTUAL_ENV": sys.prefix, "PATH": f"{Path(shutil.which(NODE)).parent}:{os.environ['PATH']}"}
    with Server(home, cwd=place / "project", env=env) as desk:
        desk("vm_start", mounts=["."])
        assert (
            desk.shell(f"{sys.executable} -c 'import pytest; print(pytest.__version__)'") == pytest.__version__ + "\n"
        )
        assert desk.shell("node --version") == subprocess.check_output([NODE, "--version"], text=True)


def test_a_push_leaves_out_what_is_excluded_and_a_missing_interpreter_is_named(desk, work):
    for name in ["app.py", "logs/a.log", "pkg/b.log", "pkg/b.py", "node_modules/x/y.js", ".venv/pyvenv.cfg"]:
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(name)
    (work / ".venv/bin").mkdir()
    (work / ".venv/bin/python").symlink_to(SYSTEM_PYTHON)
    desk("vm_push", host_path=".", guest_path="~/whole")
    missing = desk.refused("invalid_argument", "vm_launch", path=".venv/bin/python", cwd="~/whole")
    assert "link to the interpreter" in missing["reason"] and "mounts" in missing["next"]

    push = {"host_path": ".", "guest_path": "~/app", "exclude": [".venv", "node_modules/", "*.log"]}
    assert desk("vm_push", **push)["left_out"] == []
    assert set(tree_of(desk.files / "app")) == {"app.py", "logs", "pkg", "pkg/b.py"}
    desk.shell("cd app; mkdir old; echo > old/kept.log; echo > old/stale.py; ln -s / .venv")
    plan = desk("vm_push", **push, mode="mirror")
    desk("vm_push", **push, mode="mirror", phase="apply", plan_id=plan["plan_id"])
    assert plan["deletions"] == ["old/stale.py"] and desk.shell("ls app/old; readlink app/.venv") == "kept.log\n/\n"
    desk.refused("invalid_argument", "vm_push", **push | {"exclude": ["a[b"]})


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever).start()
    try:
        yield server.socket.getsockname()[1]
    finally:
        server.shutdown()


def web_server(folder):
    def handler(*args):
        return http.server.SimpleHTTPRequestHandler(*args, directory=folder)

    return serving(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))


def test_only_a_granted_port_is_within_reach_and_websockets_pass(account, place):
    def shout(connection):
        for message in connection:
            connection.send(message.upper())

    talk = "with c('ws://localhost:%d', max_size=None) as s: s.send('a' * 999_999); print(s.recv().count('A'))"
    with (
        web_server(place / "project") as granted,
        web_server(place / "private") as other,
        serving(serve(shout, "localhost", 0)) as talking,
    ):
        shutil.copytree(Path(websockets.__file__).parent, place / "project/websockets")
        flags = ["--tools", "all", "--sandbox-port", granted, "--sandbox-port", talking]
        with Server(**account, flags=flags, cwd=place / "project") as desk:
            desk.refused("invalid_argument", "vm_start", ports=[other])
            assert desk("vm_start", mounts=["."])["ports"] == sorted([granted, talking])
            assert desk("vm_fetch", url=f"http://localhost:{granted}/app.txt")["text"] == "first"
            assert reaches(desk, ("127.0.0.1", granted)) and not reaches(desk, ("127.0.0.1", other))
            code = "from websockets.sync.client import connect as c\n" + talk % talking
            said = desk("vm_exec", command=f'{SYSTEM_PYTHON} -c "$C"', env={"C": code}, cwd=str(place / "project"))
            assert said["stdout"] == "999999\n", said


def test_a_start_takes_the_config_as_it_is_now(home, place):
    def width(started):
        return started["screen"]["right"]

    with web_server(place / "project") as port, Server(home, vm="test") as desk:
        for vm in ["test", "sandbox"]:
            desk("vm_start", vm=vm)
            desk("vm_exec", vm=vm, command="echo kept > note")
        more = f'ports = [{port}]\n[vm.sandbox]\nkind = "sandbox"\nscreen = "640x480"\n'
        (home / "config.toml").write_text(f"ports = [{(shared := free_port())}]\n{CONFIG.replace('1500', '900')}{more}")
        running = desk("vm_start")
        assert width(running) == 1500 and "other settings" in running["warning"]
        assert not reaches(desk, ("127.0.0.1", port))
        for vm, size, ports in [("test", 900, {port, shared}), ("sandbox", 640, {shared})]:
            desk("vm_turn_off", vm=vm)
            started = desk("vm_start", vm=vm)
            assert (width(started), set(started["ports"]), started.get("warning")) == (size, ports, None)
            assert desk("vm_exec", vm=vm, command="cat note")["stdout"] == "kept\n"
        assert reaches(desk, ("127.0.0.1", port))

        desk("vm_turn_off")
        (home / "config.toml").write_text(CONFIG + "ports = [")
        assert "line 6" in desk.attempt("vm_start")["reason"]
        (home / "config.toml").write_text(CONFIG)
        assert "ports" not in desk("vm_start") and not reaches(desk, ("127.0.0.1", port))
