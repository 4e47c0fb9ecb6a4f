"""The Python client's pytest plugin, in a small project that has its own pytest run."""

import functools
import http.server
import subprocess
import sys
import textwrap
import threading
import zipfile

import psutil
import pytest
from harness import SYSTEM_PYTHON, TELLS_EXITS, environment, eventually, is_alive, sandbox_processes
from PIL import Image
from project_harness import PytestRun, install_client

APP = """
import ctypes, os, pathlib, sys, time, gi
gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk

window, box = Gtk.Window(title="Greeter"), Gtk.VBox()
name, status, loud = Gtk.Entry(max_length=5), Gtk.Label(label="Ready"), Gtk.CheckButton(label="Loud")
name.get_accessible().set_name("Name")

def greet():
    text = f"Hello, {name.get_text()}" + "!" * loud.get_active()
    status.set_text(text)
    pathlib.Path.home().joinpath("greeting").write_text(text)
    print(text, flush=True)

actions = {
    "Greet": lambda: GLib.timeout_add(400, greet),
    "Ask": lambda: Gtk.Dialog(title="Really?", transient_for=window).show(),
    "Raise": lambda: 1 / 0,
    "Raise midway": lambda: print("Copying 40%", end="", file=sys.stderr, flush=True) or {}["lost"],
    "Raise two": lambda: exec("raise ExceptionGroup('both failed', [KeyError(), OSError()])"),
    "Crash": lambda: ctypes.string_at(0),
    "Crash soon": lambda: GLib.timeout_add(400, lambda: ctypes.string_at(0)),
    "Restart": lambda: (os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, "app.py"]), os._exit(0)),
    "Work": lambda: time.sleep(3.5),
    "Vanish": lambda: os._exit(0),
}
for widget in [name, status, loud]:
    box.add(widget)
for label, action in actions.items():
    button = Gtk.Button(label=os.environ.get(label, label))
    button.connect("clicked", lambda _, action=action: action())
    box.add(button)
window.add(box)
window.connect("destroy", Gtk.main_quit)
window.show_all()
Gtk.main()
"""
PAGE = """
<title>Page</title><style>div { width: 90px; height: 60px }</style>
<div role=button draggable=true>Card</div>
<div role=button ondragover="event.preventDefault()" ondrop="say('dropped')">Bin</div>
<button onmouseenter="say('hovered')" ondblclick="say('twice')" oncontextmenu="return say('menu')">Pad</button>
<label><input type=radio>Red</label><label><input type=checkbox checked>Loud</label><p lang=en></p>
<div style="height: 3000px"></div>
<script>
  function say(text) { document.querySelector("p").textContent = text; return false; }
  onscroll = () => say("scrolled");
</script>
<script>failsWhileLoading()</script>
"""
HEAD = f"""
import os, re, sys, time, pytest
from deskglove import DeskgloveError
from deskglove.testing import CheckFailed, expect

def launch(desktop, **env):
    return desktop.launch({SYSTEM_PYTHON!r}, "app.py", env=env)
"""


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site-packages")
    install_client(folder)
    return folder


class Project:
    def __init__(self, home, installed):
        self.folder, self.env = home / "project", environment(home, PYTHONPATH=str(installed))
        self.folder.mkdir()
        (self.folder / "app.py").write_text(APP)
        (self.folder / "pytest.ini").write_text("[pytest]\naddopts = --strict-markers\n")

    def write(self, tests):
        (self.folder / "test_app.py").write_text(HEAD + textwrap.dedent(tests))

    def run(self, *arguments, **env):
        return PytestRun(self.folder, {**self.env, **env}, *arguments)


@pytest.fixture
def project(home, installed):
    return Project(home, installed)


def test_a_test_operates_an_app_and_each_assertion_can_fail(project):
    project.write("""
        def test_app(desktop):
            window, greeting = launch(desktop), desktop.file("~/greeting")
            loud, button = window.control("Loud"), window.button("Greet")
            window.button("Work").click()
            window.fill({"Name": "Al"})
            assert window.control(type="Edit", nth=0).read() == "Al"
            window.control("Name").fill("Bo")
            window.control("Name").type("b")
            loud.check()
            loud.check()
            button.click()
            expect(greeting).to_have_text("Hello, Bob!")
            assert window.control(contains="Hello").read() == desktop.run("cat ~/greeting") == "Hello, Bob!"
            assert 'Button "Greet"' in window.tree()

            holding = [
                (window, "to_contain_text", re.compile("B.b")), (window, "to_have_title", "Greeter"),
                (window.app.stdout, "to_have_text", ["Hello, Bob!"]), (greeting, "not_to_contain_text", "Eve"),
                (greeting, "to_exist"), (loud, "to_be_checked"), (button, "to_be_enabled"), (button, "to_exist"),
                (window.button("Nothing"), "not_to_exist"),
            ]
            failing = [
                (greeting, "to_have_text", "Hello"), (greeting, "to_have_text", re.compile("Hello")),
                (greeting, "to_contain_text", "Eve"), (greeting, "not_to_contain_text", "Bob"),
                (desktop.file("~/none"), "not_to_contain_text", "Bob"), (desktop.file("~/none"), "to_exist"),
                (loud, "not_to_be_checked"), (button, "to_be_disabled"), (button, "not_to_exist"),
                (window, "to_have_title", "Greet"), (window, "to_be_closed"), (window.app, "to_exit"),
            ]
            for subject, assertion, *arguments in holding:
                getattr(expect(subject), assertion)(*arguments)
            for subject, assertion, *arguments in failing:
                with pytest.raises(CheckFailed):
                    getattr(expect(subject, timeout=0), assertion)(*arguments)
            with pytest.raises(CheckFailed, match="Expected: 'Roberta'\\n  Actual: 'Rober'"):
                window.control("Name").fill("Roberta")

            window.button("Ask").click()
            dialog = desktop.window("Really")
            dialog.press("esc")
            expect(dialog).to_be_closed()
            window.close()
            expect(window.app).to_exit()
    """)
    assert project.run().passed()
    assert not (project.folder / "deskglove-results").exists()


def test_a_test_operates_a_page(project):
    (project.folder / "page.html").write_text(PAGE)
    project.write("""
        @pytest.mark.deskglove(allow="page_error")
        def test_page(desktop, pytestconfig):
            page = desktop.browse((pytestconfig.rootpath / "page.html").as_uri())
            said, pad, red, loud = page.css("p"), page.button("Pad"), page.control("Red"), page.control("Loud")
            actions = {
                "dropped": lambda: page.button("Card").drag_to(page.button("Bin")),
                "hovered": pad.hover, "twice": pad.double_click, "menu": pad.right_click,
            }
            for text, action in actions.items():
                action()
                expect(said).to_have_text(text)
            red.select()
            loud.uncheck()
            expect(red).to_be_selected()
            expect(loud).not_to_be_checked()
            expect(page.css("p", "lang")).to_have_text("en")
            expect(page.css("li")).to_have_text([])
            expect(said).to_exist()
            with pytest.raises(CheckFailed):
                expect(said, timeout=0).not_to_exist()
            other = desktop.browse("data:text/html,<p>other")
            expect(other.css("p")).to_have_text("other")
            expect(said).to_have_text("menu")
            other.app.kill()
            page.resize(700, 500)
            page.scroll(down=3)
            expect(said).to_have_text("scrolled")
            page.press("ctrl+a", "ctrl+c")
            expect(desktop.clipboard).to_contain_text("scrolled")
            assert "failsWhileLoading" in desktop.call("vm_job", job_id=page.app.job_id)["page_errors"][0]
            page.app.kill()
            expect(page).to_be_closed()
    """)
    assert project.run().passed()


def test_an_app_that_goes_wrong_fails_the_test_itself_unless_that_is_allowed(project):
    project.write("""
        @pytest.mark.parametrize("button", ["Raise", "Raise midway", "Raise two", "Crash", "Crash soon"])
        def test_click(desktop, button):
            launch(desktop).button(button).click()

        def test_restarted(desktop):
            launch(desktop).button("Restart").click()
            desktop.window("Greeter").button("Crash").click()

        def test_vanished(desktop):
            (window := launch(desktop)).button("Vanish").click()
            expect(window.control("Error")).not_to_exist()

        def test_document(desktop):
            desktop.launch("./app.py", env={"XDG_DATA_HOME": os.getcwd()})

        @pytest.fixture
        def crashing_at_teardown(desktop):
            yield (window := launch(desktop))
            window.button("Crash soon").click()
            desktop.call("vm_wait", kind="process_exit", pid=window.app.pid)

        def test_teardown(crashing_at_teardown):
            pass

        def test_unseen(desktop):
            app = desktop.spawn("sh", "-c", "sleep 0.2; echo out of luck | tr a-z A-Z >&2; exit 3")
            desktop.call("vm_wait", kind="process_exit", pid=app.pid)

        @pytest.mark.deskglove(allow=["crash", "exception"])
        def test_allowed(desktop):
            window = launch(desktop)
            window.button("Raise").click()
            expect(window.app.stderr).to_contain_text("ZeroDivisionError")
            window.button("Crash").click()
            expect(window).to_be_closed()

        @pytest.mark.deskglove(allow=["crashes"])
        def test_misspelt(desktop):
            pass
    """)
    # Whether any installed app opens a script differs between machines, so the project brings one that does.
    (apps := project.folder / "applications").mkdir()
    (apps / "opener.desktop").write_text(f"[Desktop Entry]\nType=Application\nName=Opener\nExec={SYSTEM_PYTHON} %f\n")
    (apps / "mimeapps.list").write_text("[Default Applications]\ntext/plain=opener.desktop\n")
    cases = project.run("-n", "2").cases
    causes = {"test_click[Raise]": "ZeroDivisionError", "test_click[Crash]": "SIGSEGV", "test_unseen": "exit code 3"}
    causes |= {"test_click[Crash soon]": "SIGSEGV", "test_vanished": "not to exist", "test_document": "as a document"}
    causes |= {"test_click[Raise midway]": "KeyError: 'lost'", "test_click[Raise two]": "ExceptionGroup: both failed"}
    if TELLS_EXITS:
        causes["test_restarted"] = "SIGSEGV"
    assert cases["test_teardown"].outcome == "error" and "SIGSEGV" in cases["test_teardown"].said
    for name, cause in causes.items():
        assert cases[name].outcome == "failure"
        assert cause in cases[name].message.splitlines()[0] and cause in cases[name].shown
    assert "OUT OF LUCK" in cases["test_unseen"].shown
    assert cases["test_allowed"].outcome == "passed"
    assert cases["test_misspelt"].outcome == "error" and "page_error" in cases["test_misspelt"].said


def test_failures_in_workers_read_well_and_each_has_its_own_evidence(project):
    project.write("""
        @pytest.mark.parametrize("name", ["Gre/t", "Gre:t"])
        def test_click(desktop, name):
            desktop.run("test ! -e ~/mark && touch ~/mark")
            if "MENDED" not in os.environ:
                launch(desktop).button(name).click(timeout=0)
    """)
    run = project.run("-n", "2")
    assert set(run.outcomes.values()) == {"failure"} and len({case.report for case in run.cases.values()}) == 2
    for case in run.cases.values():
        lines = [line.removeprefix("E").strip() for line in case.said.splitlines()]
        assert {"Reason", "Near misses", "Advice"} <= {line.split(":")[0] for line in lines}
        assert 'Button "Greet"' in case.said and "deskglove/testing" not in case.said and "client.py" not in case.said
        assert case.report.parent.parent == project.folder / "deskglove-results"
        assert f"Report: {case.report}" in run.said and str(case.report) in run.said.split("deskglove reports")[1]
        with zipfile.ZipFile(case.report.with_name("evidence.zip")) as evidence:
            assert any(name.startswith("screenshots/") for name in evidence.namelist())

    # The second test follows the first in one process, and must not find its mark.
    assert project.run(MENDED="1").passed()
    assert not list((project.folder / "deskglove-results").iterdir())


def test_a_picture_is_written_only_on_request_and_then_compared(project):
    project.write("""
        def test_looks(desktop):
            window = launch(desktop)
            expect(window, timeout=1).to_look_like("pictures/main.png", mask=[window.control("Name")])
    """)
    picture = project.folder / "pictures/main.png"
    assert "--update-screenshots" in project.run().cases["test_looks"].said and not picture.exists()
    assert project.run("--update-screenshots").passed()
    with Image.open(picture) as image:
        assert image.height > 100

    project.write("""
        def test_looks(desktop):
            window = launch(desktop, Crash="Other")
            with pytest.raises(CheckFailed, match="Difference: /"):
                expect(window, timeout=1).to_look_like("pictures/main.png", mask=[window.control("Name")])
            expect(window).to_look_like("pictures/main.png", mask=[window.control("Name"), window.button("Other")])
            expect(window).to_look_like("pictures/main.png", tolerance=0.1)
    """)
    assert project.run().passed()


@pytest.fixture
def ports(tmp_path):
    """Those of three web servers on the host."""
    (tmp_path / "index.html").write_text("from the host")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    servers = [http.server.HTTPServer(("127.0.0.1", 0), handler) for _ in range(3)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
    yield [server.server_port for server in servers]
    for server in servers:
        server.shutdown()
        server.server_close()


def test_the_sandbox_has_the_virtualenv_and_only_what_was_granted(project, home, ports):
    for name in ["library", "private"]:
        (home / name).mkdir()
        (home / name / "file").write_text(name)
    project.write(f"""
        def fetch(desktop, port):
            code = f"import urllib.request as web; print(web.urlopen('http://127.0.0.1:{{port}}').read().decode())"
            return desktop.run(f'{{sys.executable}} -c "{{code}}"')

        def test_reach(desktop, tmp_path):
            (tmp_path / "input").write_text("made by the test")
            assert desktop.file(tmp_path / "input").read() == "made by the test"
            assert desktop.run(f"{{sys.executable}} -c 'import psutil; print(1)'") == "1\\n"
            assert fetch(desktop, {ports[0]}) == fetch(desktop, {ports[1]}) == "from the host\\n"
            assert desktop.file("{home}/library/file").read() == "library"
            with pytest.raises(CheckFailed, match="Connection refused"):
                fetch(desktop, {ports[2]})
            with pytest.raises(CheckFailed, match="Read-only"):
                desktop.run("touch new")
            with pytest.raises(DeskgloveError, match="No such file"):
                desktop.file("{home}/private/file").read()
    """)
    settings = ["-o", f"deskglove_ports={ports[1]}", "-o", "deskglove_mounts=../library"]
    assert project.run("--sandbox-port", str(ports[0]), *settings).passed()


def test_a_killed_pytest_leaves_nothing_running_and_was_never_the_users_server(project, home):
    project.write("""
        def test_hang(desktop):
            desktop.spawn("sleep", "600")
            open("started", "w").close()
            time.sleep(60)
    """)
    command = [sys.executable, "-m", "pytest", f"--basetemp={home}/tmp"]
    with psutil.Popen(command, cwd=project.folder, env=project.env) as running:
        try:
            eventually((project.folder / "started").exists, timeout=60)
            started = running.children(recursive=True) + sandbox_processes(home)
            assert sandbox_processes(home, "600") and not (home / "state/serve.json").exists()
        finally:
            running.kill()
    eventually(lambda: not any(map(is_alive, started)))


def test_without_the_program_only_desktop_tests_fail_and_an_option_of_the_same_name_is_left_alone(project):
    conftest = "def pytest_addoption(parser):\n    parser.addoption('--update-screenshots', choices=['all'])\n"
    (project.folder / "conftest.py").write_text(conftest)
    project.write("""
        def test_plain(pytestconfig):
            assert pytestconfig.option.update_screenshots == "all"
            assert not pytestconfig.option.deskglove_update_screenshots

        def test_gui(desktop):
            pass
    """)
    run = project.run("--update-screenshots=all", PATH="/nowhere")
    assert run.outcomes == {"test_plain": "passed", "test_gui": "error"}
    (message,) = run.cases["test_gui"].said.splitlines()
    assert "`deskglove` is not on the PATH" in message


def test_the_home_folder_is_not_mounted_as_a_rootdir(project):
    project.write("def test_gui(desktop): pass")
    assert "--rootdir" in project.run(HOME=str(project.folder)).cases["test_gui"].said


def test_the_client_does_not_import_pytest(project):
    code = "import sys, deskglove, deskglove.testing; print('pytest' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], env=project.env, text=True, timeout=60) == "False\n"
