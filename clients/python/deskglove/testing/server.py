"""A server that belongs to one test."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import IO, Any, Iterable, cast

from ..client import Deskglove
from ..errors import TransportError
from ..transport import MAX_LINE_BYTES, META, SILENCE_LIMIT

__tracebackhide__ = True
EXIT_TIMEOUT = 10


def _command(host_dirs: Iterable[Path], ports: Iterable[int]) -> list[str]:
    program = shutil.which("deskglove")
    if not program:
        raise TransportError(
            "The program `deskglove` is not on the PATH. The Python package is only its client: install the program "
            "too, and check it with `deskglove doctor`."
        )
    flags = [*(f"--host-dir={folder}" for folder in host_dirs), *(f"--sandbox-port={port}" for port in ports)]
    return [os.path.abspath(program), "mcp", "--tools=all", "--clean-sandbox", *flags]


def _environment() -> dict[str, str]:
    # A virtualenv's pytest may run without being activated, and the server mounts the one that this variable names.
    return {**os.environ, **({"VIRTUAL_ENV": sys.prefix} if sys.prefix != sys.base_prefix else {})}


class PrivateServer(Deskglove):
    """A `deskglove mcp` on pipes. No other program can find it, and it ends with this process, however that ends."""

    def __init__(self, host_dirs: Iterable[Path], ports: Iterable[int], scratch: Path) -> None:
        super().__init__(vm="sandbox", task_id="pytest", image_dir=scratch)
        self._log, self._ids = scratch / "server.log", itertools.count(1)
        self._lines: queue.Queue[bytes] = queue.Queue()
        self._one_at_a_time = threading.Lock()
        try:
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    _command(host_dirs, ports),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=_environment(),
                    # Ctrl+C in a debugger must not end the desktop that is being looked at.
                    start_new_session=True,
                )
        except OSError as error:
            raise TransportError(f"cannot start `deskglove`: {error}") from None
        self._requests = cast(IO[bytes], self._process.stdin)
        threading.Thread(target=self._read_lines, daemon=True).start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._requests.close()
        try:
            self._process.wait(EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait(EXIT_TIMEOUT)

    def _read_lines(self) -> None:
        with cast(IO[bytes], self._process.stdout) as replies:
            while line := replies.readline(MAX_LINE_BYTES):
                self._lines.put(line)
        self._lines.put(b"")

    def _write(self, **message: Any) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}, default=os.fspath).encode() + b"\n"
        # If the server has ended, the reader says why.
        with contextlib.suppress(OSError, ValueError):
            self._requests.write(line)
            self._requests.flush()

    def _next_message(self, wait: float) -> dict[str, Any]:
        try:
            line = self._lines.get(timeout=max(wait, 0))
        except queue.Empty:
            raise TransportError("`deskglove mcp` did not answer in time; the call may or may not have run") from None
        if not line:
            # Later calls must find the end too.
            self._lines.put(line)
            said = self._log.read_text(encoding="utf-8", errors="replace").strip()[-2000:]
            raise TransportError(f"`deskglove mcp` has ended.\n{said}".strip())
        message: dict[str, Any] = json.loads(line)
        return message

    def _reply_to(self, request_id: int, timeout: float | None) -> dict[str, Any]:
        deadline = time.monotonic() + (timeout or float("inf"))
        while True:
            message = self._next_message(min(deadline - time.monotonic(), SILENCE_LIMIT))
            if message.get("id") == request_id:
                return message

    def _send(self, tool: str, arguments: dict[str, Any], timeout: float | None) -> dict[str, Any]:
        with self._one_at_a_time:
            request_id = next(self._ids)
            params = {"name": tool, "arguments": arguments, "_meta": {**META, "progressToken": request_id}}
            self._write(id=request_id, method="tools/call", params=params)
            try:
                reply = self._reply_to(request_id, timeout)
            except BaseException:
                # A test that was interrupted must not go on typing while its evidence is taken.
                self._write(method="notifications/cancelled", params={"requestId": request_id})
                raise
        if "error" in reply:
            raise TransportError(f"the server refused the request: {reply['error']['message']}")
        result: dict[str, Any] = reply["result"]
        return result
