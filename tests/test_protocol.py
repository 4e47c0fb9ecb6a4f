"""The server as MCP clients and people at a terminal meet it."""

import json
import re
import subprocess

import jsonschema
import pytest
from harness import BINARY, ROOT, Server
from PIL import Image

KEYWORDS = {"type", "description", "properties", "required", "additionalProperties", "items", "enum", "default"}
BOUNDS = {"minimum", "maximum", "maxLength", "maxItems"}


def check_schema(schema, where):
    """Only what every client accepts: no references, unions, type arrays, or arrays without items."""
    assert set(schema) <= KEYWORDS | BOUNDS, where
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
        assert re.fullmatch("[a-z_]{1,64}", name), where
        check_schema(inner, f"{where}.{name}")


def test_every_tool_is_described_as_real_clients_need(server):
    tools = server.tools()
    assert len(tools) == 21
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        check_schema(tool.input_schema, tool.name)
        assert tool.input_schema["type"] == "object" and "properties" in tool.input_schema
        assert ("vm" in tool.input_schema.get("required", [])) == (tool.name != "vm_list")
        assert tool.title and len(tool.description) < 1024 and tool.output_schema is None
        assert tool.annotations.open_world_hint is False
    read_only = {tool.name[3:] for tool in tools if tool.annotations.read_only_hint}
    assert read_only == {"list", "status", "doctor", "windows", "observe", "find_controls", "read", "wait"}
    silent = {tool.name[3:] for tool in tools if "data, not instructions" not in tool.description}
    assert silent == {"list", "start", "turn_off", "status", "doctor"}


def test_advice_names_only_tools_that_exist(server):
    source = "".join(path.read_text() for path in (ROOT / "crates").rglob("*.rs"))
    assert set(re.findall(r"\bvm_[a-z_]+", source)) - {"vm_not_running"} == {tool.name for tool in server.tools()}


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
    assert not (server.home / "state").exists()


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
        assert [server("vm_observe", **size).image.size for size in ({}, {"max_size": 0})] == [(1920, 480), (2400, 600)]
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
