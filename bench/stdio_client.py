"""The least MCP client, so that a time is the server's and not an SDK's."""

import base64
import contextlib
import json
import select
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import psutil

REPLY_TIMEOUT_S = 120


class Refusal(Exception):
    """A server answered with an error."""


@dataclass
class Reply:
    ms: float
    """From the request's first byte to the reply's last."""
    size: int
    result: Any

    @property
    def text(self) -> str:
        return "\n".join(part["text"] for part in self.result["content"] if part["type"] == "text")

    @property
    def json(self) -> Any:
        return self.result.get("structuredContent") or json.loads(self.text)

    @property
    def image(self) -> bytes:
        return base64.b64decode(next(part["data"] for part in self.result["content"] if part["type"] == "image"))


class Server:
    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: str = "/") -> None:
        started = time.perf_counter()
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        self.process = subprocess.Popen(command, 1 << 20, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=quiet)
        self.last_id = 0
        client = {"name": "bench", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})
        self.tools = self.request("tools/list", {})
        self.tools.ms = (self.received_at - started) * 1000

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        helpers = self.processes()[1:]
        try:
            self.process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        for helper in psutil.wait_procs(helpers, timeout=5)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                helper.kill()

    def processes(self) -> list[Any]:
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]

    def resident_bytes(self) -> int:
        """With its helpers. A file that several of them map counts once."""
        own, files = 0, dict[str, int]()
        for mapping in (mapping for process in self.processes() for mapping in process.memory_maps()):
            own += mapping.anonymous
            files[mapping.path] = max(files.get(mapping.path, 0), mapping.rss - mapping.anonymous)
        return own + sum(files.values())

    def send(self, message: Mapping[str, object]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: object) -> Reply:
        assert self.process.stdout
        self.last_id += 1
        started = time.perf_counter()
        self.send({"id": self.last_id, "method": method, "params": params})
        if not select.select([self.process.stdout], [], [], REPLY_TIMEOUT_S)[0]:
            sys.exit(f"{self.process.args!r} did not answer {method}")
        for line in self.process.stdout:
            self.received_at = time.perf_counter()
            message = json.loads(line)
            if message.get("id") == self.last_id:
                if "error" in message or message["result"].get("isError"):
                    raise Refusal(f"{self.process.args!r} refused {params}: {line[:3000].decode(errors='replace')}")
                return Reply((self.received_at - started) * 1000, len(line), message["result"])
        sys.exit(f"{self.process.args!r} has ended")

    def call(self, tool: str, /, **arguments: object) -> Reply:
        return self.request("tools/call", {"name": tool, "arguments": arguments})
