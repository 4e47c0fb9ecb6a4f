import json
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import FIXTURES, Server, eventually, is_alive, sandbox_processes
from truth_harness import Script

CONFIG = f"""
[vm.test]
kind = "sandbox"
screen = "1500x1000"
mounts = [{json.dumps(str(FIXTURES))}]
"""


@pytest.fixture(scope="session")
def truth_server(tmp_path_factory):
    """Not the other tests' server, since those turn their sandbox off after each test."""
    # The name is short because the fixture apps' sockets lie inside the folder.
    folder = Path(tempfile.mkdtemp(prefix="dg-", dir="/tmp"))
    (folder / "config.toml").write_text(CONFIG)
    work = tmp_path_factory.mktemp("work")
    with Server(folder, vm="test", flags=["--tools", "all", "--host-dir", work]) as server:
        server.work = work
        yield server
    ending = sandbox_processes(folder)
    eventually(lambda: not any(map(is_alive, ending)), timeout=30)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def desk(truth_server):
    """A sandbox that the tests of one file share."""
    truth_server("vm_start")
    yield truth_server
    truth_server("vm_turn_off")
    truth_server("vm_end_turn")


@pytest.fixture
def ends_with_the_test(desk):
    """Takes the id of a process in the sandbox."""
    pids = []
    yield pids.append
    for pid in pids:
        desk("vm_exec", command=f"kill -9 {pid}")
        desk("vm_wait", kind="window_gone", pid=pid, **{"assert": True})


@pytest.fixture
def launch(desk, ends_with_the_test):
    def start(script, *args):
        app = Script(desk, script, *args)
        ends_with_the_test(app.pid)
        return app

    return start


@pytest.fixture
def gtk3(launch):
    return lambda scene: launch("gtk3_scenes.py", scene)


@pytest.fixture
def gtk4(launch):
    return lambda scene: launch("gtk4_scenes.py", scene)


@pytest.fixture(params=["5", "6"], ids="qt{}".format)
def qt(request, launch):
    return lambda scene: launch("qt_scenes.py", scene, request.param)


@pytest.fixture(params=["gtk3", "qt5", "qt6"])
def toolkit(request, launch):
    """Shows a scene that each of these toolkits has."""
    if request.param == "gtk3":
        return lambda scene: launch("gtk3_scenes.py", scene)
    return lambda scene: launch("qt_scenes.py", scene, request.param[-1])


@pytest.fixture(params=["gtk3", "qt5", "qt6"])
def office(request, launch):
    """An order window with menus, a form, twin groups and a table."""
    return launch("office_gtk3.py") if request.param == "gtk3" else launch("office_qt.py", request.param[-1])
