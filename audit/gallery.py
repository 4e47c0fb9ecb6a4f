"""Runs one gallery in a sandbox of its own, and asks it for snapshots."""

import contextlib
import json
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .client import Client, ServerError
from .snapshot import Snapshot

FOLDER = "/home/sandbox/galleries"
# The system's Python has the GTK and Qt bindings.
PYTHON = "/usr/bin/python3"
COMMANDS = {
    "gtk3": [PYTHON, f"{FOLDER}/gtk3.py"],
    "gtk4": [PYTHON, f"{FOLDER}/gtk4.py"],
    "qt5": [PYTHON, f"{FOLDER}/qt.py", "5"],
    "qt6": [PYTHON, f"{FOLDER}/qt.py", "6"],
    "swing": ["java", f"{FOLDER}/Gallery.java"],
    "chromium": [
        "chromium",
        *("--no-first-run", "--disable-background-networking", "--disable-gpu", "--password-store=basic"),
        *("--start-maximized", "http://127.0.0.1:8000/"),
    ],
    "firefox": ["firefox-esr", "--profile", f"{FOLDER}/firefox-profile", "http://127.0.0.1:8000/"],
    "tk": [PYTHON, f"{FOLDER}/tk.py"],
    "gtk3-pixels": ["env", "NO_AT_BRIDGE=1", PYTHON, f"{FOLDER}/gtk3_pixels.py"],
}
WITHOUT_TREE = ("tk", "gtk3-pixels")
BROWSERS = ("chromium", "firefox")
CONFIG = '[vm.audit]\nkind = "sandbox"\nscreen = "1600x1000"\n'
START_TIMEOUT_S = 90
SNAPSHOT_TIMEOUT_S = 15
PAINT_S = 0.15


class GalleryError(Exception):
    """The gallery did not start, has crashed, or hangs."""


@dataclass
class Gallery:
    client: Client
    handle: int
    socket_path: Path

    def snapshot(self) -> Snapshot:
        """The gallery answers once it has handled all input that was sent before."""
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(SNAPSHOT_TIMEOUT_S)
                connection.connect(str(self.socket_path))
                with connection.makefile("rb") as lines:
                    return Snapshot.parse(json.loads(lines.readline()))
        except (OSError, ValueError) as error:
            raise GalleryError(f"the gallery has crashed or hangs ({error})") from error

    def stir(self) -> None:
        """Makes a gallery without a tree change some captions and shift some rows, as news from elsewhere would."""
        self.socket_path.with_name("gallery.news").touch()
        self.snapshot()
        # Nobody could see a change that is not painted yet.
        time.sleep(PAINT_S)


@contextlib.contextmanager
def running(toolkit: str, binary: Path, environment: dict[str, str]) -> Iterator[Gallery]:
    with contextlib.ExitStack() as stack:
        # The path is short because a socket lies inside it.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dg-", dir="/tmp")))
        (home / "config.toml").write_text(CONFIG)
        stack.callback(_turn_off, binary, home)
        client = stack.enter_context(contextlib.closing(Client(binary, home, "audit", toolkit in WITHOUT_TREE)))
        _require(client, "vm_start")
        files = home / "state/sandboxes/audit/home"
        shutil.copytree(Path(__file__).with_name("galleries"), files / "galleries")
        # Under root the sandbox runs as another user, who must be able to write to the profile.
        (files / "galleries/firefox-profile").chmod(0o777)
        socket_path = files / "gallery.sock"
        if toolkit in BROWSERS:
            _require(client, "vm_launch", path=PYTHON, args=[f"{FOLDER}/web_server.py"], wait_window_ms=0)
            _wait_for(socket_path)
        path, *args = COMMANDS[toolkit]
        handle = _require(client, "vm_launch", path=path, args=args, env=environment)["handle"]
        _wait_for(files / "gallery.ready")
        if toolkit == "firefox":
            _require(client, "vm_window", handle=handle, action="maximize")
        yield Gallery(client, handle, socket_path)


def _require(client: Client, tool: str, **arguments: object) -> dict[str, int]:
    reply: dict[str, int] = client.call(tool, **arguments)
    if "error" in reply:
        raise GalleryError(f"{tool} failed: {reply}")
    return reply


def _wait_for(path: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while not path.exists():
        if time.monotonic() > deadline:
            raise GalleryError(f"the gallery made no {path.name} in {START_TIMEOUT_S} s")
        time.sleep(0.05)


def _turn_off(binary: Path, home: Path) -> None:
    """A named sandbox outlives its server, which may have crashed, so another server ends it."""
    with contextlib.suppress(ServerError), contextlib.closing(Client(binary, home, "audit")) as client:
        client.call("vm_turn_off")
