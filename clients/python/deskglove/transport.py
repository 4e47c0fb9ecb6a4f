"""One MCP request over HTTP, in the revision that needs no session."""

from __future__ import annotations

import http.client
import json
import os
import time
from typing import Any
from urllib.parse import urlsplit

from .address import Address
from .errors import TransportError

REVISION = "2026-07-28"
# A call reports progress each second, so however long it takes, this much silence means that the server is stuck.
SILENCE_LIMIT = 60.0
MAX_LINE_BYTES = 256 << 20
META = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientInfo": {"name": "deskglove-client", "version": "0.1.0"},
    "io.modelcontextprotocol/clientCapabilities": {},
    "progressToken": 1,
}


def _headers(address: Address, tool: str) -> dict[str, str]:
    return {
        "Authorization": f"Bearer {address.token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": REVISION,
        "Mcp-Method": "tools/call",
        "Mcp-Name": tool,
        **({"Deskglove-Key": address.key, "Deskglove-Folder": os.fsencode(os.getcwd()).hex()} if address.key else {}),
    }


def _result_in(line: bytes) -> dict[str, Any] | None:
    text = line[len(b"data:") :] if line.startswith(b"data:") else line
    message: dict[str, Any] = json.loads(text) if text.lstrip().startswith(b"{") else {}
    if "error" in message:
        raise TransportError(f"the server refused the request: {message['error']['message']}")
    result: dict[str, Any] | None = message.get("result")
    return result


def call_tool(address: Address, tool: str, arguments: dict[str, Any], timeout: float | None) -> dict[str, Any]:
    """Sends the call once. Closing the connection, as a timeout or Ctrl+C does, cancels it."""
    params = {"name": tool, "arguments": arguments, "_meta": META}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, default=os.fspath)
    url, began = urlsplit(address.url), time.monotonic()
    if url.scheme not in ("http", "https") or not url.hostname:
        raise TransportError(f"{address.url!r} is no URL such as http://127.0.0.1:8770/mcp")
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = kind(url.netloc, timeout=min(timeout or SILENCE_LIMIT, SILENCE_LIMIT))
    fate = "nothing was sent"
    try:
        connection.connect()
        fate = "the call may or may not have run"
        connection.request("POST", url.path or "/mcp", body.encode(), _headers(address, tool))
        with connection.getresponse() as response:
            while line := response.readline(MAX_LINE_BYTES):
                if (result := _result_in(line)) is not None:
                    return result
                if timeout and time.monotonic() - began > timeout:
                    raise TimeoutError("timed out")
            raise TransportError(f"the answer (HTTP {response.status}) held no result; {fate}")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise TransportError(f"no answer from {address.url}: {error}; {fate}") from error
    finally:
        connection.close()
