"""`deskglove serve`: who may call it, what it refuses, and the official conformance suite."""

import json
import stat
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from harness import NODE, ROOT, HttpServer, eventually, sandbox_processes

NODE_FOLDER = ROOT / "tests" / "node"
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def post(server, body=None, **changes):
    """The status and text of the answer to a vm_list. A header that is None is left out."""
    message = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "vm_list", "_meta": META}}
    headers = {
        "Authorization": f"Bearer {server.token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": "vm_list",
        **changes,
    }
    connection = HTTPConnection(urlsplit(server.url).netloc, timeout=20)
    connection.request("POST", "/mcp", body or json.dumps(message), {k: v for k, v in headers.items() if v})
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_only_the_token_holder_on_this_machine_gets_in(http):
    assert set(http.announced) == {"mcp", "viewer", "token"}
    assert [held.laddr.ip for held in http.process.net_connections() if held.status == psutil.CONN_LISTEN] == [
        "127.0.0.1"
    ]
    own = urlsplit(http.url).netloc
    assert post(http)[0] == post(http, Origin=f"http://{own}")[0] == 200
    for token in [None, "Bearer ", f"Bearer {http.token}x", f"Basic {http.token}"]:
        assert post(http, Authorization=token)[0] == 401
    for origin in ["http://evil.example", "null", "http://localhost:1", f"http://{own}.evil.example"]:
        assert post(http, Origin=origin)[0] == 403
    for host in ["evil.example", "localhost.evil.example"]:
        assert post(http, Host=host)[0] == 403


def test_the_token_is_private_and_lasts_unless_the_environment_gives_one(home):
    with HttpServer(home) as first:
        modes = [stat.S_IMODE((home / "state" / name).stat().st_mode) for name in ["token", "serve.json"]]
    with HttpServer(home) as second, HttpServer(home, DESKGLOVE_TOKEN="chosen") as third:
        assert modes == [0o600] * 2 and first.token == second.token and len(first.token) >= 32
        assert [post(third, Authorization=f"Bearer {token}")[0] for token in ["chosen", first.token]] == [200, 401]


def test_a_request_past_the_limits_is_refused_before_it_is_read(http):
    # Its body never comes, so an answer shows that the server did not wait for it.
    assert post(http, "{", **{"Content-Length": str(17 << 20)})[0] == 413
    status, text = post(http, '{"id": 7, "params": ' + "[" * 9000 + "]" * 9000 + "}")
    assert (status, json.loads(text)["id"]) == (400, 7) and "32 levels" in text
    assert post(http)[0] == 200


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_call_reports_progress_and_can_be_cancelled(http, mode):
    notes = []

    async def on_progress(progress, total, message):
        notes.append(progress)

    with http.connect(mode, task_id="a") as session:
        session("vm_start")
        call = session.begin("vm_exec", command="sleep 600", on_progress=on_progress)
        eventually(lambda: len(notes) >= 2 and sandbox_processes(http.home, "sleep", "600"))
        call.cancel()
        eventually(lambda: not sandbox_processes(http.home, "sleep", "600"))


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
def test_the_official_conformance_suite_passes(http, revision, tmp_path):
    with subprocess.Popen(
        [NODE, "add_token.js", http.url, http.token], cwd=NODE_FOLDER, stdout=subprocess.PIPE
    ) as proxy:
        try:
            suite = [NODE, NODE_FOLDER / "node_modules/@modelcontextprotocol/conformance/dist/index.js", "server"]
            options = ["--url", proxy.stdout.readline().decode().strip(), "--requirements", revision]
            excused = ["--expected-failures", NODE_FOLDER / f"excused-{revision}.yaml"]
            ran = subprocess.run([*suite, *options, *excused], cwd=tmp_path, capture_output=True, text=True)
        finally:
            proxy.kill()
    assert ran.returncode == 0 and "✓ tools-list" in ran.stdout, ran.stdout[-6000:] + ran.stderr
