"""A private desktop that any MCP server can be pointed at, and the apps on it."""

import contextlib
import json
import os
import re
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from stdio_client import Server

CONFIG = '[vm.stage]\nkind = "sandbox"\nscreen = "1920x1080"\nisolate = false\n'
FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
CHROMIUM_FLAGS = ["--no-first-run", "--disable-background-networking", "--disable-gpu", "--password-store=basic"]
# The browser may run as root, and has this machine's network.
UNISOLATED = ["--no-sandbox", "--test-type", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
NODES_PER_ROW = 6
WHOLE_TREE = {"controls": True, "screenshot": False, "max_nodes": 20_000, "max_chars": 4_000_000}


def wait_for(what: str, holds: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.05)


@dataclass
class App:
    name: str
    """As the accessibility bus knows it."""
    handle: int
    pid: int
    back_door: Path | None = None

    def ask(self, expression: str) -> Any:
        """Evaluates Python in a fixture's own main loop."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(20)
            connection.connect(str(self.back_door))
            connection.sendall(json.dumps(expression).encode() + b"\n")
            return json.loads(connection.makefile("rb").readline())["value"]

    def devtools_url(self) -> str:
        """Of a browser that was launched with `inspect`."""
        (port,) = re.findall(r"--remote-debugging-port=(\d+)", " ".join(psutil.Process(self.pid).cmdline()))
        return f"http://127.0.0.1:{port}"

    def cpu_ms(self) -> float:
        """Of the main thread, which answers accessibility calls and keys."""
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e6


class Stage:
    def __init__(self, owner: Server, folder: Path) -> None:
        self.owner, self.folder = owner, folder
        self.call("vm_start")
        inside = dict(line.split("=", 1) for line in self.call("vm_exec", command="env")["stdout"].splitlines())
        self.home = Path(inside["HOME"])
        self.session = inside | {"DBUS_SYSTEM_BUS_ADDRESS": inside["DBUS_SESSION_BUS_ADDRESS"]}
        """The environment for a server that starts apps itself, so that they get the same as the desktop's own."""
        self.env = {name: inside[name] for name in ["DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"]} | {
            # So that no server reaches this machine's own services.
            "DBUS_SYSTEM_BUS_ADDRESS": inside["DBUS_SESSION_BUS_ADDRESS"],
            "HOME": tempfile.mkdtemp(dir=folder),
            "XDG_RUNTIME_DIR": tempfile.mkdtemp(dir=folder),
            "XDG_SESSION_TYPE": "x11",
            "LANG": "C.UTF-8",
            "PATH": os.defpath,
        }

    def call(self, tool: str, /, **arguments: object) -> Any:
        return self.owner.call(tool, vm="stage", **arguments).json

    def launch(self, name: str, path: str, args: Sequence[str] = (), inspect: bool = False) -> App:
        launched = self.call("vm_launch", path=path, args=args, inspect=inspect, wait_window_ms=60_000)
        windows = self.call("vm_windows")["windows"]
        return App(name, launched["handle"], next(w["pid"] for w in windows if w["handle"] == launched["handle"]))

    def fixture(self) -> App:
        door = self.home / "door"
        door.unlink(missing_ok=True)
        app = self.launch("gtk3_app.py", "/usr/bin/python3", [str(FIXTURES / "gtk3_app.py"), door.name])
        app.back_door = door
        return app

    def page(self, nodes: int, inspect: bool = False) -> App:
        """Chromium on a list of orders, each with text, a link, a button and a field."""
        row = '<div>Order {0} <a href="#">Customer {0}</a> <button>Ship {0}</button> <input title="Note {0}"></div>'
        page = self.home / f"orders-{nodes}.html"
        page.write_text(
            "<!doctype html><title>Orders</title>" + "".join(map(row.format, range(nodes // NODES_PER_ROW)))
        )
        profile = f"--user-data-dir={tempfile.mkdtemp(dir=self.home)}"
        flags = [*CHROMIUM_FLAGS, profile, "--force-renderer-accessibility", *UNISOLATED]
        app = self.launch("Chromium", "chromium", [*flags, page.as_uri()], inspect)
        last = {"handle": app.handle, "control_name": f"Ship {nodes // NODES_PER_ROW - 1}", "max_visited": 100_000}
        wait_for("the page", lambda: self.call("vm_find_controls", **last)["matches"], 180)
        return app

    def close(self, app: App) -> None:
        process = psutil.Process(app.pid)
        process.terminate()
        psutil.wait_procs([process], timeout=20)

    def wait_until_quiet(self) -> None:
        """What one contestant has stirred up must not slow the next."""
        deadline = time.monotonic() + 3
        while psutil.cpu_percent(0.1) > 30 and time.monotonic() < deadline:
            pass


@contextlib.contextmanager
def open_stage(binary: str) -> Iterator[Stage]:
    # Short, because sockets lie inside it.
    with tempfile.TemporaryDirectory(prefix="dg-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        (Path(folder) / "config.toml").write_text(CONFIG)
        with Server([binary, "mcp"], {"DESKGLOVE_HOME": folder, "PATH": os.defpath}, folder) as owner:
            stage = Stage(owner, Path(folder))
            try:
                yield stage
            finally:
                stage.call("vm_turn_off")
