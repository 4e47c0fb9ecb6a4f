"""A small MCP client for the binary under test."""

import contextlib
import json
import os
import queue
import subprocess
import threading
from pathlib import Path
from typing import Any

REPLY_TIMEOUT_S = 150
MODELS = "DESKGLOVE_OCR_MODELS"


class ServerError(Exception):
    """The server has ended, or does not answer as an MCP server should."""


class Client:
    def __init__(self, binary: Path, home: Path, vm: str, may_see: bool = False) -> None:
        self.vm, self.last_id = vm, 0
        environment = {**os.environ, "DESKGLOVE_HOME": str(home)}
        if not may_see:
            # With the models, a window whose tree is late would be read by its pixels.
            environment.pop(MODELS, None)
        elif MODELS in environment:
            environment[MODELS] = os.path.abspath(environment[MODELS])
        # In a session of its own, the server survives a Ctrl+C long enough to be shut down in order.
        self.process = subprocess.Popen(
            [binary, "mcp", "--tools", "all"],
            env=environment,
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.lines: queue.Queue[bytes] = queue.Queue(maxsize=1000)
        threading.Thread(target=self._read, daemon=True).start()
        own = {"name": "audit", "version": "1"}
        self._request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": own})
        self._send({"method": "notifications/initialized"})

    def call(self, tool: str, /, **arguments: object) -> Any:
        """The tool's JSON, which has the key `error` if the call failed."""
        result = self._request("tools/call", {"name": tool, "arguments": {"vm": self.vm, **arguments}})
        return json.loads(result["content"][-1]["text"])

    def close(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(timeout=15)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def _read(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(b"")

    def _send(self, message: dict[str, object]) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()
        except OSError as error:
            raise ServerError("the server has ended") from error

    def _request(self, method: str, params: object) -> Any:
        self.last_id += 1
        self._send({"id": self.last_id, "method": method, "params": params})
        try:
            while line := self.lines.get(timeout=REPLY_TIMEOUT_S):
                message = json.loads(line)
                if message.get("id") != self.last_id:
                    continue
                if "error" in message:
                    raise ServerError(f"the server rejected {params}: {message['error']}")
                return message["result"]
        except queue.Empty:
            raise ServerError(f"the server did not answer {params} in {REPLY_TIMEOUT_S} s") from None
        raise ServerError("the server has ended")
