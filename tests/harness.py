"""Drives the real binary through the official MCP SDK, and reaches the fixture apps behind its back."""

import base64
import contextlib
import io
import json
import os
import platform
import re
import socket
import subprocess
import time
from pathlib import Path

import httpx2
import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
BINARY = os.environ.get("DESKGLOVE_BINARY", str(ROOT / "target" / "release" / "deskglove"))
# Set by `--full` and `cargo xtask test all`. Without it, the longest tests repeat and wait less.
IS_FULL = os.environ.get("DESKGLOVE_FULL") == "1"
NODE = os.environ.get("NODE", "node")
# The system's Python has the GTK and Qt bindings.
SYSTEM_PYTHON = "/usr/bin/python3"
# Only since 6.15 does Linux tell how another program's child has ended.
TELLS_EXITS = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 15)
CHROMIUM_FLAGS = ["--no-first-run", "--disable-background-networking", "--disable-gpu", "--password-store=basic"]


def eventually(probe, timeout=10):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Result(dict):
    """A tool's JSON, with its image."""

    def __init__(self, reply):
        *images, text = reply.content
        assert reply.structured_content is None
        super().__init__(json.loads(text.text))
        self.is_error = reply.is_error
        self.pngs = [base64.b64decode(image.data) for image in images]
        self.png = self.pngs[0] if images else None

    @property
    def image(self):
        return Image.open(io.BytesIO(self.png)).convert("RGB")


class Session:
    """A connected client. Calls go to `vm` unless they name another, and carry `task_id` if that is set."""

    def __init__(self, home, vm, transport, mode, task_id=None):
        self.home, self.vm, self.task_id = Path(home), vm, task_id
        self._stack = contextlib.ExitStack()
        self.portal = self._stack.enter_context(start_blocking_portal())
        self.notices = []

        async def keep(message):
            self.notices.append(message)

        client = Client(transport, mode=mode, message_handler=keep)
        self.client = self._stack.enter_context(self.portal.wrap_async_context_manager(client))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def tools(self):
        return self.portal.call(self.client.list_tools).tools

    def begin(self, tool, /, on_progress=None, **arguments):
        """A future for the call's result. Cancelling it cancels the call."""
        arguments = arguments if tool in ("vm_list", "vm_end_turn", "dev_server") else {"vm": self.vm, **arguments}
        arguments = {"task_id": self.task_id, **arguments} if self.task_id else arguments

        async def call():
            return Result(await self.client.call_tool(tool, arguments, progress_callback=on_progress))

        return self.portal.start_task_soon(call)

    def attempt(self, tool, **arguments):
        return self.begin(tool, **arguments).result()

    def __call__(self, tool, **arguments):
        result = self.attempt(tool, **arguments)
        assert not result.is_error, result
        return result

    def refused(self, code, tool, /, **arguments):
        result = self.attempt(tool, **arguments)
        assert result.is_error and result["error"] == code, result
        assert result["reason"] and result["next"] and result["run_id"]
        return result

    def shell(self, command):
        result = self("vm_exec", command=command)
        assert result["exit_code"] == 0, result["stderr"][-300:]
        return result["stdout"]

    def find(self, handle, **selector):
        """The arguments that name the only match by its index."""
        found = self("vm_find_controls", handle=handle, **selector)
        assert len(found["matches"]) == 1, found
        return {"observation_id": found["observation_id"], "index": found["matches"][0]["index"]}

    def window(self, handle):
        return next((window for window in self("vm_windows")["windows"] if window["handle"] == handle), None)

    @property
    def files(self):
        """The home folder of the named sandbox, as the host sees it."""
        return self.home / "state" / "sandboxes" / self.vm / "home"


class Server(Session):
    """One `deskglove mcp` process with a client connected."""

    def __init__(self, home, vm="sandbox", flags=(), env=None, mode="auto", wrapper=(), binary=BINARY, cwd="/"):
        command = [*wrapper, binary, "mcp", *map(str, flags)]
        parameters = StdioServerParameters(
            command=command[0], args=command[1:], env={"DESKGLOVE_HOME": str(home), **(env or {})}, cwd=cwd
        )
        others = psutil.Process().children()
        super().__init__(home, vm, parameters, mode)
        (self.process,) = (child for child in psutil.Process().children() if child not in others)


def on_this_machine(home, env=None, wrapper=(), cwd="/"):
    """A server whose desktop has no sandbox and no display: its agent runs as this user, on these files."""
    command = json.dumps([*wrapper, BINARY, "agent", "--stdio"])
    (home / "config.toml").write_text(f'[vm.here]\nkind = "command"\ncommand = {command}')
    return Server(home, "here", ["--tools", "all"], env, cwd=cwd)


def environment(home, **more):
    return {"DESKGLOVE_HOME": str(home), "PATH": f"{Path(BINARY).parent}:/usr/bin:/bin", **more}


class HttpServer:
    """One `deskglove serve` process."""

    def __init__(self, home, *flags, **env):
        self.home = home
        command = [BINARY, "serve", "--port", "0", *map(str, flags)]
        self.process = psutil.Popen(command, env=environment(home, **env), cwd="/", stdout=subprocess.PIPE)
        self.announced = json.loads(self.process.stdout.readline())
        self.url, self.token = self.announced["mcp"], self.announced["token"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.process.terminate()
        self.process.communicate()

    def set_held(self, is_held, vm="test"):
        """As the viewer's switch does."""
        route, headers = self.url.replace("/mcp", "/viewer/hold"), {"Authorization": f"Bearer {self.token}"}
        method = "PUT" if is_held else "DELETE"
        httpx2.request(method, route, params={"vm": vm}, headers=headers, trust_env=False).raise_for_status()

    def connect(self, mode="auto", task_id=None, vm="test"):
        web = httpx2.AsyncClient(headers={"Authorization": f"Bearer {self.token}"}, timeout=240, trust_env=False)
        return Session(self.home, vm, streamable_http_client(self.url, http_client=web), mode, task_id)


def cli(home, *arguments, cwd="/", stdin=b"", program=(BINARY, "call")):
    """The exit code and JSON of a command that makes one call."""
    ran = subprocess.run(
        [*program, *map(str, arguments)], env=environment(home), cwd=cwd, input=stdin, capture_output=True
    )
    return ran.returncode, json.loads(ran.stdout)


def tree_of(folder):
    """Each file's content and each folder, by relative path."""
    return {str(path.relative_to(folder)): path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


def peak_bytes(process):
    return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


def sandbox_processes(home, *words):
    """The keepers of a DESKGLOVE_HOME and everything below them; with `words`, those whose command line has them."""
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            keeper = psutil.Process(pid)
            # It is read once, since a process that is ending loses its command line.
            line = keeper.cmdline()
            if line[1:2] == ["keeper"] and "".join(line[2:3]).startswith(f"{home}/"):
                found += [keeper, *keeper.children(recursive=True)]

    def has_words(process):
        with contextlib.suppress(psutil.Error):
            return set(words) <= set(process.cmdline())

    return list(filter(has_words, found))


def processes_at_home_in(folder):
    """Those whose HOME is below it. An app that a server started on `local` has no keeper above it."""
    everyone = psutil.process_iter(["environ"])
    return [one for one in everyone if (one.info["environ"] or {}).get("HOME", "").startswith(f"{folder}/")]


def name_of(process):
    """Empty for one that has ended since it was listed."""
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""


def is_alive(process):
    """A process shows as a zombie once its first thread has ended, but keeps its sockets and locks until its last."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)


class Remote:
    """A fixture app's back door: it evaluates Python in the app's own main loop."""

    def __init__(self, path):
        self.path = path

    def __call__(self, expression):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(20)
            connection.connect(str(self.path))
            connection.sendall(json.dumps(expression).encode() + b"\n")
            reply = json.loads(connection.makefile("rb").readline())
        assert "error" not in reply, reply["error"]
        return reply["value"]

    @property
    def log(self):
        """What the app's own handlers have recorded."""
        return self("log")


class App(Remote):
    """A launched fixture app."""

    def __init__(self, server, script, *args, **launch):
        name = f"app-{time.monotonic_ns():x}"
        super().__init__(server.files / name)
        launched = server("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / script), name, *args], **launch)
        self.handle, self.pid = launched["handle"], launched["pid"]

    def control(self, name, **more):
        return {"handle": self.handle, "control_name": name, **more}


def pixel_of(observation, point):
    """The arguments that name a screen point by its pixel in an observation's image."""
    shot = observation["screenshot"]
    x, y = (point[0] - shot["origin_x"]) * shot["scale"], (point[1] - shot["origin_y"]) * shot["scale"]
    return {"observation_id": observation["observation_id"], "x": int(x), "y": int(y)}


def middle(rect):
    return (rect["left"] + rect["right"]) // 2, (rect["top"] + rect["bottom"]) // 2


class Browser:
    """Chromium on the fixture's order form."""

    def __init__(self, desk, page="", flags=(), **launch):
        self.desk = desk
        desk("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / "web_server.py"), "port"], wait_window_ms=0)
        port = eventually(lambda: (desk.files / "port").exists() and (desk.files / "port").read_text())
        self.url = f"http://127.0.0.1:{port}/{page}"
        self.handle = desk("vm_launch", path="chromium", args=[*CHROMIUM_FLAGS, *flags, self.url], **launch)["handle"]
        eventually(lambda: desk.window(self.handle)["title"].startswith("Order"), timeout=60)

    def control(self, name, **more):
        return {"handle": self.handle, "control_name": name, "timeout_ms": 20_000, **more}

    @property
    def notes(self):
        """What the page's own handlers have reported."""
        posted = self.desk.files / "posted.jsonl"
        return [json.loads(line)["what"] for line in posted.read_text().splitlines()] if posted.exists() else []

    def send(self):
        """The fields that the web server received."""
        thanks = {"kind": "control_exists", "control_name": "Thank you", "timeout_ms": 20_000}
        self.desk("vm_click", **self.control("Send"), expect=thanks)
        (line,) = (self.desk.files / "posted.jsonl").read_text().splitlines()
        return json.loads(line)
