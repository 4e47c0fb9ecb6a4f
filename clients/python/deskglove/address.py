"""Finds the user's own server, by the record that it keeps in deskglove's state folder."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from .errors import TransportError

START_TIMEOUT = 30


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)
    # Lets the caller's folder count as a host dir.
    key: str = field(default="", repr=False)


def state_folder() -> Path:
    if home := os.environ.get("DESKGLOVE_HOME"):
        return Path(home, "state")
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "deskglove", "data")
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "deskglove")


def _is_held(lock: Path) -> bool:
    with lock.open("rb") as file:
        try:
            if sys.platform == "win32":
                file.read(1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def _recorded() -> Address | None:
    # A dead server's record is ignored, since anyone may listen on its port by now.
    with contextlib.suppress(OSError, ValueError, KeyError):
        if _is_held(state_folder() / "serve.lock"):
            record = json.loads((state_folder() / "serve.json").read_bytes())
            return Address(record["mcp"], record["token"], record["key"])
    return None


def _start_server() -> None:
    program = shutil.which("deskglove")
    if not program:
        raise TransportError("no server runs, and `deskglove` is not on the PATH; start `deskglove serve`")
    try:
        started = subprocess.run(
            [program, "call", "vm_list"], stdin=subprocess.DEVNULL, capture_output=True, timeout=START_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TransportError(f"cannot start a server: {error}") from error
    if started.returncode == 2:
        raise TransportError(f"cannot start a server: {started.stdout.decode(errors='replace').strip()}")


def locate(url: str | None, token: str | None) -> Address:
    """The server at `url`, or else the user's own, which is started if need be."""
    own = _recorded()
    if url:
        token = token or os.environ.get("DESKGLOVE_TOKEN") or (own.token if own and own.url == url else None)
        if not token:
            raise TransportError("that URL needs its token: pass one, or set DESKGLOVE_TOKEN")
        return Address(url, token.strip())
    if not own:
        _start_server()
        own = _recorded()
    if not own:
        raise TransportError("a server was started, but left no address")
    return own
