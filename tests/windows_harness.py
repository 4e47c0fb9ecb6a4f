"""A Windows to test on: the real one that runs these tests, or on Linux a Wine of this session's own."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
from harness import BINARY, ROOT, Server, eventually

IS_NATIVE = os.name == "nt"
CACHE = Path(os.environ.get("DESKGLOVE_DEV_CACHE", Path.home() / ".cache" / "deskglove-dev"))
EXE = Path(os.environ.get("DESKGLOVE_EXE", ROOT / "target" / "x86_64-pc-windows-gnu" / "release" / "deskglove.exe"))
PROGRAMS = Path(os.environ.get("DESKGLOVE_WINDOWS_FIXTURES", ROOT / "target" / "windows-fixtures"))
WINE = str(ROOT / "tests" / "windows" / "wine")
# `local` of deskglove.exe itself, and its agent as a `command` desktop of this system's own server.
ROUTES = ["local", "command"]


def tell(folder, verb, argument="", timeout=10):
    """A fixture's back door: the app obeys in its own message loop."""
    (folder / "command.part").write_text(f"{verb} {argument}", encoding="utf-8")
    (folder / "command.part").rename(folder / "command")
    eventually((folder / "reply").exists, timeout)
    answer = (folder / "reply").read_bytes().decode()
    (folder / "reply").unlink()
    return answer


def copy_or_link(source, copy):
    """A prefix's libraries take over a gigabyte, and no test changes one. Wine sees the cache read-only in /mnt."""
    if source.endswith(".dll"):
        os.symlink("/mnt/cache" / Path(source).relative_to(CACHE), copy)
    else:
        shutil.copy2(source, copy)


class Windows:
    def __init__(self):
        self._stack = contextlib.ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="dg-", dir=None if IS_NATIVE else "/tmp")).resolve()
        self._stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.programs = shutil.copytree(PROGRAMS, self.folder / "programs", ignore=shutil.ignore_patterns("*-build"))
        self.exe = Path(shutil.copy(EXE, self.programs))
        self.wrapper, self.env = [], dict(os.environ)
        if not IS_NATIVE:
            self._start_wine()

    def _start_wine(self):
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp"]
        display = self._stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        self._stack.callback(display.terminate)
        prefix = shutil.copytree(
            CACHE / "wine" / "prefix", self.folder / "prefix", symlinks=True, copy_function=copy_or_link
        )
        self.wrapper = [WINE, "wine"]
        self.env = {
            "PATH": "/usr/bin:/bin",
            "DISPLAY": f":{int(display.stdout.readline())}",
            "DESKGLOVE_DEV_CACHE": str(CACHE),
            "WINEPREFIX": str(prefix),
            "WINEPATH": r"Z:\mnt\cache\powershell-windows\powershell",
            # For the double of XAML, which brings its own.
            "WINEDLLOVERRIDES": "wintypes=n,b;",
            "DOTNET_ROOT_X64": r"Z:\mnt\cache\dotnet-windows\dotnet",
            "DOTNET_SYSTEM_GLOBALIZATION_USENLS": "1",
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
        }
        quiet = {"env": self.env, "cwd": "/", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        # The virtual desktop lasts only while a program uses it.
        folder = self.new_folder()
        command = [*self.wrapper, self.programs / "win32_app-x86_64.exe", self.path(folder)]
        keeper = subprocess.Popen(command, stdin=subprocess.DEVNULL, **quiet)
        self._stack.callback(keeper.wait)
        self._stack.callback(subprocess.run, [WINE, "wineserver", "--kill"], **quiet)
        tell(folder, "hide", timeout=90)

    def close(self):
        self._stack.close()

    def path(self, path):
        """A path of this system, as Windows names it."""
        return str(path) if IS_NATIVE else "Z:" + str(path).replace("/", "\\")

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def run(self, *command, home=None, **options):
        """Runs a Windows program behind the agent's back."""
        env = self.env | ({"DESKGLOVE_HOME": self.path(home)} if home else {})
        options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "env": env, "timeout": 120, **options}
        # Under Wine, a pipe would stay open in whatever the program leaves running.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as error:
            try:
                ran = subprocess.run([*self.wrapper, *map(str, command)], stdout=out, stderr=error, **options)
            except subprocess.TimeoutExpired as late:
                out.seek(0), error.seek(0)
                late.add_note(f"It wrote {out.read()[-500:]} and {error.read()[-500:]}; {self.processes()} run")
                raise
            out.seek(0), error.seek(0)
            ran.stdout, ran.stderr = out.read(), error.read()
        return ran

    def server(self, route, flags=("--allow-input", "--tools", "all"), home=None, **more):
        home = home or self.new_folder()
        (home / "work").mkdir(exist_ok=True)
        if route == "local":
            env = self.env | {"DESKGLOVE_HOME": self.path(home)} | more
            return Server(home, "local", flags, env, wrapper=self.wrapper, binary=str(self.exe), cwd=home / "work")
        command = json.dumps([*self.wrapper, str(self.exe), "agent", "--stdio"])
        (home / "config.toml").write_text(f'[vm.windows]\nkind = "command"\ncommand = {command}\n')
        env = self.env | {"DESKGLOVE_HOME": str(home)} | more
        return Server(home, "windows", flags, env, binary=str(self.exe) if IS_NATIVE else BINARY, cwd=home / "work")

    def processes(self, *words):
        """As this system sees them: those of this Windows whose command line has all the words."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                line = " ".join(process.cmdline())
                if all(word in line for word in words) and (
                    IS_NATIVE or process.environ().get("WINEPREFIX") == self.env["WINEPREFIX"]
                ):
                    found.append(process)
        return found


class Desk:
    """A server on that Windows, and the programs that one test has launched through it."""

    def __init__(self, windows, session):
        self.windows, self.session, self.launched = windows, session, []

    def __getattr__(self, name):
        return getattr(self.session, name)

    def __call__(self, tool, **arguments):
        result = self.session(tool, **arguments)
        if tool == "vm_launch":
            self.launched.append(result["pid"])
        return result

    def clear(self):
        for pid in self.launched:
            self.session.attempt("vm_processes", action="kill", pid=pid, force=True)
        self.session("vm_end_turn")


class WindowsApp:
    """A launched fixture app, which keeps its log in a folder of its own."""

    def __init__(self, desk, program, *args, **launch):
        self.folder = desk.windows.new_folder()
        path = desk.windows.path
        launched = desk(
            "vm_launch", path=path(desk.windows.programs / program), args=[path(self.folder), *args], **launch
        )
        self.handle, self.pid, self.job_id = launched["handle"], launched["pid"], launched["job_id"]

    def control(self, name, **more):
        return {"handle": self.handle, "control_name": name, **more}

    def __call__(self, verb, argument=""):
        return tell(self.folder, verb, argument)

    @property
    def log(self):
        return (self.folder / "log").read_text(encoding="utf-8").splitlines()


class DotNetApp(WindowsApp):
    def __init__(self, desk, kind):
        super().__init__(desk, "dotnet/dotnet_app.exe", kind)


class XamlApp(WindowsApp):
    def __init__(self, desk, kind):
        super().__init__(desk, "xaml/xaml_app.exe", kind)


class Win32App(WindowsApp):
    def __init__(self, desk, title="Win32 fixture", architecture="x86_64", **launch):
        super().__init__(desk, f"win32_app-{architecture}.exe", title, **launch)

    def rect(self, name=""):
        return dict(zip(["left", "top", "right", "bottom"], map(int, self("rect", name).split()), strict=True))

    def where(self, name):
        rect = self.rect(name)
        return [(rect["left"] + rect["right"]) // 2, (rect["top"] + rect["bottom"]) // 2]

    def remove_second(self):
        self("remove", "Second")

    def keep_above(self):
        self("keep-above")

    def freeze(self):
        self("freeze")

    def thaw(self):
        (self.folder / "wake").touch()

    def interrupt_after(self, characters):
        self("interrupt-after", characters)

    def notes(self):
        return self("text", "Notes")
