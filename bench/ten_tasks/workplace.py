"""A new desktop, home folder and shop for one try at a task, so that no server inherits anything from another."""

import contextlib
import ctypes
import shlex
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from contestants import PEER_SETTINGS
from stage import CHROMIUM_FLAGS, UNISOLATED, open_stage

from ten_tasks.shop import Shop, open_shop

PR_SET_CHILD_SUBREAPER = 36
REST_S, REST_CPU_S, LONGEST_WAIT_S = 0.4, 0.03, 20


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@dataclass
class Workplace:
    home: Path
    settings: Path
    env: dict[str, str]
    shop: Shop

    @property
    def chromium(self) -> Path:
        return self.home / "bin/chromium"

    def wrap_chromium(self) -> None:
        """Every server starts the browser with the same flags, and none pays bytes for them."""
        command = [shutil.which("chromium") or "chromium", *CHROMIUM_FLAGS, *UNISOLATED]
        write(self.chromium, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        self.chromium.chmod(0o755)
        self.env["PATH"] = f"{self.chromium.parent}:{self.env['PATH']}"


def activity() -> tuple[float, bool]:
    """The processor time of all that the benchmark has started, and whether any of it waits for a core or a disk."""
    seconds, waiting = 0.0, False
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:2])
            waiting |= process.status() in [psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP]
    return seconds, waiting


def wait_until_at_rest() -> None:
    deadline = time.monotonic() + LONGEST_WAIT_S
    before, _ = activity()
    while time.monotonic() < deadline:
        time.sleep(REST_S)
        now, waiting = activity()
        if abs(now - before) <= REST_CPU_S and not waiting:
            return
        before = now


def end_leftovers() -> None:
    while leftovers := psutil.Process().children(recursive=True):
        for process in leftovers:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(leftovers, timeout=1)


@contextlib.contextmanager
def open_workplace(binary: str) -> Iterator[Workplace]:
    # Servers detach the apps that they start. This keeps those among the benchmark's descendants.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        with open_stage(binary) as stage, open_shop() as shop:
            # Window titles repeat the home folder's path, and the desktop's own is far longer than a person's.
            home, settings = stage.folder, stage.home / ".config"
            env = (
                stage.session | PEER_SETTINGS | {"HOME": str(home), "PWD": str(home), "XDG_CONFIG_HOME": str(settings)}
            )
            # KeePassXC finds a running copy through this folder, and would hand its work to one on another desktop.
            env["TMPDIR"] = env["XDG_RUNTIME_DIR"]
            place = Workplace(home, settings, env, shop)
            place.wrap_chromium()
            yield place
    finally:
        end_leftovers()
