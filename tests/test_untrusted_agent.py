"""Whatever an agent sends, the host lives on, stays small, and writes only where it was told to."""

import json
import os
import sys

import pytest
from harness import FIXTURES, Server, peak_bytes, tree_of


@pytest.fixture
def mock(home, tmp_path):
    def connect(mood):
        command = json.dumps([sys.executable, str(FIXTURES / "mock_agent.py"), mood])
        (home / "config.toml").write_text(f'[vm.mock]\nkind = "command"\ncommand = {command}')
        return Server(home, vm="mock", cwd=tmp_path)

    return connect


@pytest.mark.parametrize(
    ("mood", "cause"),
    [("garbage", "no sense"), ("huge", "too large"), ("complex", "too complex"), ("deep", "malformed")],
)
def test_bad_frames_end_one_call(mock, mood, cause):
    with mock(mood) as server:
        assert cause in server.refused("agent_required", "vm_windows")["reason"]
        assert server("vm_start")["agent"]["version"] == "mock"
        server.refused("failed", "vm_observe", marks=True)
        assert len(server.shell("flood")) == 30_000
        assert peak_bytes(server.process) < 200e6


@pytest.mark.parametrize(
    "name", ["../escaped", "a/../../escaped", "{top}/escaped", "..", "", "a//b", "in/unlisted/folders"]
)
def test_a_name_cannot_lead_out_of_host_path(mock, tmp_path, name):
    with mock(name.format(top=tmp_path)) as server:
        server.refused("not_allowed", "vm_pull", guest_path="/d", host_path="out")
        assert os.listdir(tmp_path) == []
        server("vm_pull", guest_path="/d/file", host_path="out/")
        assert tree_of(tmp_path) == {"out": True, "out/file": b"evil"}


@pytest.mark.parametrize(("mood", "code"), [("endless", "failed"), ("vast", "limit_exceeded")])
def test_a_pull_cannot_fill_the_disk(mock, tmp_path, mood, code):
    with mock(mood) as server:
        server.refused(code, "vm_pull", guest_path="/d", host_path=".")
        assert os.listdir(tmp_path) == []


def test_a_false_hash_does_not_get_a_host_file_replaced(mock, tmp_path):
    (tmp_path / "a").write_text("mine")
    with mock("same-hash") as server:
        assert "changed" in server.refused("failed", "vm_pull", guest_path="/d", host_path=".", force=True)["reason"]
        assert tree_of(tmp_path) == {"a": b"mine"}


def test_a_mirror_without_an_answer_is_unknown(mock, tmp_path):
    (tmp_path / "a").write_text("1")
    with mock("silent-mirror") as server:
        mirror = {"host_path": ".", "guest_path": "/d", "mode": "mirror"}
        plan = server("vm_push", **mirror)["plan_id"]
        error = server.refused("mirror_unknown", "vm_push", **mirror, phase="apply", plan_id=plan)
        assert (error["dispatched"], error["retryable"]) == (None, False)
