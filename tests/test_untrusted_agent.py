"""Whatever an agent sends, the host lives on, stays small, and writes only where it was told to."""

import json
import os
import random
import sys

import pytest
from harness import FIXTURES, Server, peak_bytes, tree_of
from PIL import Image, ImageDraw
from sight_harness import with_models


@pytest.fixture
def mock(home, tmp_path):
    def connect(mood, env=None):
        command = json.dumps([sys.executable, str(FIXTURES / "mock_agent.py"), mood])
        (home / "config.toml").write_text(f'[vm.mock]\nkind = "command"\ncommand = {command}')
        return Server(home, vm="mock", env=env, cwd=tmp_path)

    return connect


@pytest.mark.parametrize(
    ("mood", "cause"),
    [("garbage", "no sense"), ("huge", "too large"), ("complex", "too complex"), ("deep", "no sense")],
)
def test_bad_frames_end_one_call(mock, mood, cause):
    with mock(mood) as server:
        assert cause in server.refused("agent_required", "vm_windows")["reason"]
        assert server("vm_start")["agent"]["version"] == "mock"
        server.refused("failed", "vm_observe", marks=True)
        assert len(server.shell("flood")) == 30_000
        assert peak_bytes(server.process) < 200e6


def test_pictures_that_are_made_to_cost_much_are_read_or_refused_within_bounds(mock, tmp_path):
    slanted = Image.new("L", (1500, 1500), 255)
    draw = ImageDraw.Draw(slanted)
    for x in range(0, 1500, 10):
        for y in range(x // 5 - 300, 1500, 14):
            draw.rectangle((x, y, x + 5, y + 5), fill=0)
    slanted.convert("RGB").save(tmp_path / "4.png")
    Image.frombytes("RGB", (900, 700), random.Random(1).randbytes(900 * 700 * 3)).save(tmp_path / "3.png")
    Image.new("RGB", (100_000, 2)).save(tmp_path / "2.png")
    (tmp_path / "1.png").write_bytes(b"no picture")
    with mock(str(tmp_path), with_models()) as server:
        dots, noise, wide, broken = server("vm_read", handle=7)["text"].splitlines()
        assert (dots, noise) == ("read", "read") and "too many" in wide and "cannot process" in broken
        assert peak_bytes(server.process) < 400e6


@pytest.mark.parametrize(
    "name", ["../escaped", "a/../../escaped", "{top}/escaped", "..", "", "a//b", "in/unlisted/folders"]
)
def test_a_name_cannot_lead_out_of_host_path(mock, tmp_path, name):
    with mock(name.format(top=tmp_path)) as server:
        server.refused("not_allowed", "vm_pull", guest_path="/d", host_path="out")
        assert os.listdir(tmp_path) == []
        server("vm_pull", guest_path="/d/file", host_path="out/")
        assert tree_of(tmp_path) == {"out": True, "out/file": b"evil"}


@pytest.mark.parametrize(
    ("mood", "code"), [("endless", "failed"), ("endless-large", "failed"), ("vast", "limit_exceeded")]
)
def test_a_pull_cannot_fill_the_disk(mock, tmp_path, mood, code):
    with mock(mood) as server:
        server.refused(code, "vm_pull", guest_path="/d", host_path=".")
        assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(("mood", "problem"), [("short", "not as long"), ("no-outcomes", "0 answers")])
def test_a_reply_that_lacks_some_of_a_batch_brings_no_file(mock, tmp_path, mood, problem):
    with mock(mood) as server:
        assert problem in server.refused("failed", "vm_pull", guest_path="/d", host_path=".")["reason"]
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
