"""The server as MCP clients and people at a terminal meet it."""

import json
import re
import subprocess

import httpx2
import jsonschema
import pytest
from harness import BINARY, ROOT, Server, peak_bytes, sandbox_processes
from PIL import Image

KEYWORDS = {"type", "description", "properties", "required", "additionalProperties", "items", "enum", "default"}
READ_ONLY = {
    "checkpoints",
    "list",
    "status",
    "doctor",
    "windows",
    "observe",
    "find_controls",
    "read",
    "wait",
    "apps",
    "file_info",
    "clipboard_get",
}
LOAD_HELPERS = {"tree_changes", "properties"}
BOUNDS = {"minimum", "maximum", "maxLength", "maxItems"}


def check_schema(schema, where):
    """Only what every client accepts: no references, unions, type arrays, or arrays without items."""
    assert set(schema) <= KEYWORDS | BOUNDS, where
    if where == "vm_batch.steps[].assert[].equals" or where.endswith("[].contains"):
        assert set(schema) == {"description"}
        return
    assert schema["type"] in ("object", "array", "string", "integer", "number", "boolean"), where
    assert all(isinstance(choice, str) for choice in schema.get("enum", [])), where
    assert set(schema.get("required", [])) <= set(schema.get("properties", {})), where
    if "default" in schema:
        jsonschema.validate(schema["default"], schema)
    if schema["type"] == "array":
        check_schema(schema["items"], f"{where}[]")
    if isinstance(schema.get("additionalProperties"), dict):
        check_schema(schema["additionalProperties"], f"{where}.*")
    for name, inner in schema.get("properties", {}).items():
        assert re.fullmatch("[a-z_0-9]{1,64}", name), where
        check_schema(inner, f"{where}.{name}")


def test_every_tool_is_described_as_real_clients_need(shared_server):
    tools = shared_server.tools()
    assert len(tools) == 56
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        check_schema(tool.input_schema, tool.name)
        assert tool.input_schema["type"] == "object" and "task_id" in tool.input_schema["properties"]
        assert ("vm" in tool.input_schema.get("required", [])) == (tool.name not in ("vm_list", "vm_end_turn"))
        only_reads = tool.annotations.read_only_hint or tool.name[3:] in LOAD_HELPERS
        assert only_reads or "call_id" in tool.input_schema["properties"]
        assert tool.title and len(tool.description) < 1024 and tool.output_schema is None
    silent = {tool.name[3:] for tool in tools if "data, not instructions" not in tool.description}
    with Server(shared_server.home, flags=["--tools", "machine"]) as server:
        machine = {tool.name[3:] for tool in server.tools()}
    assert len(machine) == 15
    assert silent == machine | {"list", "start", "status", "doctor", "end_turn", "evidence", "clipboard_set", "notify"}


def test_annotations_say_what_each_tool_can_do(shared_server):
    def having(hint, server=shared_server):
        return {tool.name[3:] for tool in server.tools() if getattr(tool.annotations, f"{hint}_hint")}

    everything = {tool.name[3:] for tool in shared_server.tools()}
    assert having("read_only") == READ_ONLY | {"fetch"}
    reaching = {"start", "save", "pause", "create", "checkpoint_keep", "set_checkpoint_type"}
    assert everything - having("destructive") - having("read_only") == {
        *reaching,
        *LOAD_HELPERS,
        *["checkpoint", "unlock", "notify"],
    }
    assert having("idempotent") - having("read_only") == {
        *reaching,
        *LOAD_HELPERS,
        *["pull", "shutdown", "turn_off", "delete", "end_turn"],
    }
    acting = {"click", "move", "drag", "scroll", "type", "key", "set_value", "invoke", "set_property", "clear_property"}
    assert having("open_world") == acting | {"fill", "exec", "launch", "fetch", "batch"}
    with Server(shared_server.home, flags=["--tools", "all", "--read-only"]) as server:
        assert having("read_only", server) == READ_ONLY | LOAD_HELPERS | {"fetch"}


def test_the_default_tool_list_has_46_tools_in_42_kb(server):
    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in server.tools()]
    size = len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False).encode())
    assert len(tools) == 46 and size <= 42_000


def test_advice_names_only_tools_that_exist(shared_server):
    sources = [*(ROOT / "crates").rglob("*.rs"), *(ROOT / "docs").rglob("*.md"), *(ROOT / "skills").rglob("*.md")]
    named = set(re.findall(r"\bvm_[a-z_]+", "".join(path.read_text() for path in sources)))
    assert named - {"vm_not_running", "vm_busy"} == {tool.name for tool in shared_server.tools()}


def test_flags_choose_the_tools(home):
    with Server(home, flags=["--tools", "desktop"]) as server:
        assert "vm_turn_off" not in [tool.name for tool in server.tools()]
        assert "--tools" in server.refused("not_allowed", "vm_files", action="list", path="~")["next"]
    with Server(home, vm="test") as owner, Server(home, vm="test", flags=["--read-only"]) as server:
        assert {tool.name[3:] for tool in server.tools()} == READ_ONLY | {"batch", "end_turn"}
        assert "vm_start" not in server.refused("vm_not_running", "vm_windows")["next"]
        owner("vm_start")
        owner("vm_end_turn")
        touch = {"tool": "vm_exec", "args": {"command": "touch made"}}
        server.refused("not_allowed", "vm_exec", **touch["args"])
        server.refused("not_allowed", "vm_batch", steps=[touch])
        assert server("vm_batch", steps=[{"tool": "vm_observe"}]).png and not (server.files / "made").exists()
    assert "desktop, machine, system" in run(home, "mcp", "--tools", "desktp").stderr


def test_a_request_past_the_limits_is_refused_and_the_next_one_answered(home):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
    call = '{"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "vm_list", "arguments": {%s}}, "id": %d}'
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}),
        call % ('"a": "' + "x" * 200_000_000 + '"', 1),
        call % ('"a": ' + "[" * 9000 + "]" * 9000, 2),
        call % ('"a": [' + "0," * 200_000 + "0]", 3),
        call % ("", 4),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BINARY, "mcp"], **pipes, env={"DESKGLOVE_HOME": str(home)}, text=True) as process:
        replies = []
        for line in lines:
            print(line, file=process.stdin, flush=True)
            replies.append(json.loads(process.stdout.readline()))
        assert peak_bytes(process) < 100e6
    assert [reply["id"] for reply in replies] == [0, 1, 2, 3, 4] and "result" in replies[4]
    assert [reply["error"]["message"].split()[-1] for reply in replies[1:4]] == ["bytes", "levels", "values"]


@pytest.mark.timeout(30)
def test_a_request_that_cannot_be_read_is_answered_with_its_id(home, http):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
    call = b'{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": "vm_list", "arguments": {%s}}}'
    half_an_emoji = call % (1, rb'"task_id": "a\ud83d"')
    lines = [
        b"not JSON",
        json.dumps({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}).encode(),
        half_an_emoji,
        call % (2, '"task_id": "café"'.encode("latin-1")),
        (call % (3, b""))[:-5],
        b'{"jsonrpc": "2.0", "id": 4, "method": 7}',
        b" ",
        b"\xef\xbb\xbf" + call % (5, b""),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BINARY, "mcp"], **pipes, env={"DESKGLOVE_HOME": str(home)}) as process:
        process.stdin.write(b"\r\n".join([*lines, b""]))
        process.stdin.flush()
        replies = []
        while not replies or replies[-1].get("id") != 5:
            replies.append(json.loads(process.stdout.readline()))
    codes = {reply.get("id"): reply.get("error", {}).get("code") for reply in replies}
    assert codes == {None: -32700, 0: None, 1: -32700, 2: -32700, 3: -32700, 4: -32600, 5: None}

    headers = {"Authorization": f"Bearer {http.token}", "Content-Type": "application/json"}
    answer = httpx2.post(http.url, content=half_an_emoji, headers=headers, trust_env=False).json()
    assert (answer["id"], answer["error"]["code"]) == (1, -32700)


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_sdk_works_in_both_styles(home, mode, revision):
    with Server(home, mode=mode) as server:
        assert server.client.protocol_version == revision
        server("vm_start")
        assert server("vm_observe").image.size == (1280, 800)
        notes = []

        async def on_progress(progress, total, message):
            notes.append(progress)

        server("vm_wait", kind="sleep", duration_ms=2500, on_progress=on_progress)
        assert len(notes) >= 2 and notes == sorted(set(notes))


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18"])
def test_older_revisions_are_served(home, revision):
    hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BINARY, "mcp"], **pipes, env={"DESKGLOVE_HOME": str(home)}, text=True) as process:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"] if "id" in message else None

        assert send(id=1, method="initialize", params=hello)["protocolVersion"] == revision
        send(method="notifications/initialized")
        (text,) = send(id=2, method="tools/call", params={"name": "vm_list"})["content"]
        assert [vm["name"] for vm in json.loads(text["text"])["vms"]] == ["sandbox", "test"]
    assert process.returncode == 0


def test_bad_arguments_are_refused_by_name_before_anything_runs(server):
    missing = server.refused("invalid_argument", "vm_start", vm=None)
    assert missing["reason"] == "vm is required: there is no default VM" and missing["vms"] == ["sandbox", "test"]
    assert "`sandbox`" in server.refused("invalid_argument", "vm_start", vm="sandbx")["reason"]
    assert "`handle`" in server.refused("invalid_argument", "vm_observe", handel=5)["reason"]
    assert server.refused("invalid_argument", "vm_click", handle=5, x=1, y=2)["argument"] == "observation_id"
    assert server.refused("limit_exceeded", "vm_type", text="x" * 100_001)["dispatched"] is False
    server.refused("stale_observation", "vm_click", observation_id="obs-0", index=0)
    assert not sandbox_processes(server.home)


def run(home, *arguments, cwd="/"):
    env = {"DESKGLOVE_HOME": str(home), "PATH": "/usr/bin:/bin"}
    return subprocess.run(
        [BINARY, *arguments], env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_a_config_from_windows_is_read_and_a_misspelling_is_named(home):
    other = home / "other.toml"
    other.write_bytes(b'\xef\xbb\xbf[vm.test]\r\nkind = "sandbox"\r\nscreen = "2400x600"\r\n')
    with Server(home, vm="test", flags=["--config", str(other)]) as server:
        server("vm_start")
        assert [server("vm_observe", **size).image.size for size in ({}, {"max_size": 0})] == [(1568, 392), (2400, 600)]
    other.write_text('[vm.test]\nkind = "sandbox"\nscren = "800x600"\n')
    refused = run(home, "mcp", "--config", other)
    assert refused.returncode == 1 and "line 3" in refused.stderr and "did you mean `screen`?" in refused.stderr


def test_doctor_says_what_is_missing_and_what_mends_it(home):
    assert run(home, "doctor").returncode == 0
    hidden = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", "/dev/null", "/usr/bin/openbox"]
    report = subprocess.run(
        [*hidden, BINARY, "doctor"],
        env={"DESKGLOVE_HOME": str(home), "PATH": "/usr/bin"},
        capture_output=True,
        text=True,
    )
    assert report.returncode == 1 and "sudo apt-get install openbox" in report.stdout


def test_the_demo_passes_and_leaves_a_screenshot(home):
    demo = run(home, "demo", cwd=home)
    assert demo.returncode == 0, demo.stderr
    assert Image.open(home / "deskglove-demo.png").width > 300


def test_the_tool_reference_is_current(home):
    assert run(home, "reference").stdout == (ROOT / "docs" / "tools.md").read_text(), "run `cargo xtask docs`"
