"""Evidence holds all of a task's calls, and none of its secrets."""

import hashlib
import io
import json
import zipfile
from html.parser import HTMLParser
from pathlib import Path

from harness import BINARY, App
from PIL import Image

TITLE = "<img src=x onerror=alert(1)> `|</pre><script>"


def export(desk, work, **more):
    desk("vm_evidence", host_path="proof.zip", **more)
    with zipfile.ZipFile(work / "proof.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(files["evidence.json"]), files


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page.decode())

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_it_holds_calls_assertions_hashes_and_screenshots(desk, work):
    app = App(desk, "gtk3_app.py", TITLE)
    desk("vm_windows", task_id="someone else")
    desk("vm_status", vm="sandbox")
    clicked = desk("vm_click", **app.control("Agree"), expect={"kind": "control_exists", "control_name": "Idle"})
    desk("vm_wait", kind="file_exists", path=TITLE, check_only=True)
    write = {"tool": "vm_exec", "args": {"command": "printf abc > f"}, "assert": [{"path": "exit_code", "equals": 0}]}
    desk.refused(
        "step_failed", "vm_batch", steps=[write, {"tool": "vm_click", "args": app.control("Locked", timeout_ms=0)}]
    )
    evidence, files = export(desk, work, files=["~/f"])

    assert [call["tool"][3:] for call in evidence["calls"]] == ["start", "launch", "click", "wait", "batch"]
    assert [(step["tool"], step["verdict"]) for step in evidence["calls"][4]["steps"]] == [
        ("vm_exec", "done"),
        ("vm_click", "error"),
    ]
    assert [check["passed"] for check in evidence["assertions"]] == [True, False, True]
    assert evidence["files"][0]["sha256"] == hashlib.sha256(b"abc").hexdigest()
    assert (
        evidence["host"]["sha256"]
        == evidence["agent"]["sha256"]
        == hashlib.sha256(Path(BINARY).read_bytes()).hexdigest()
    )
    assert files[evidence["calls"][2]["screenshot"]] == clicked.png and Image.open(io.BytesIO(clicked.png)).width > 300

    tags = Tags(files["report.html"]).found
    (image,) = (attributes for tag, attributes in tags if "src" in attributes or tag == "script")
    assert image["src"].startswith("data:image/png") and b"&lt;img src=x" in files["report.html"]
    assert [attributes["class"] for tag, attributes in tags if tag == "li"] == ["call"] * 5 + ["step"] * 2
    assert '`` kind="file_exists" path="<img src=x onerror=alert(1)> `¦</pre>' in files["report.md"].decode()

    desk("vm_turn_off")
    assert export(desk, work)[0]["agent"] is None
    desk("vm_end_turn")
    desk.refused("invalid_argument", "vm_evidence", host_path="proof.zip")
    assert "no calls" in desk("vm_evidence", host_path="empty.zip")["next"]


def test_no_secret_is_in_any_text(desk, work, app):
    desk("vm_exec", command="echo early-s3cret listed-s3cret; exit 1", env={"TOKEN": "env-s3cret"})
    desk("vm_type", **app.control("Notes"), text="plain words")
    desk("vm_type", **app.control("Password"), text="q§z")
    desk("vm_key", handle=app.handle, sequence=["¤", "shift+¥"])
    desk("vm_type", text="blind-s3cret")
    desk("vm_type", **app.control("Name"), text="ann\ttabbed-s3cret")
    desk("vm_set_value", **app.control("Name"), value="early-s3cret", secret=True)
    desk.refused("invalid_argument", "vm_type", **app.control("Password"), txet="misspelt-s3cret")
    desk.refused("no_control", "vm_type", **app.control("Pasword", timeout_ms=0), text="refused-s3cret")
    typing = {"tool": "vm_type", "args": app.control("Password", text="batched-s3cret")}
    desk.refused("step_failed", "vm_batch", steps=[typing, {"tool": "vm_observe", "args": {"handle": 1}}, typing])
    assert app('widgets["Password"].get_text()') == "tabbed-s3cretbatched-s3cret"

    for _ in range(2):
        evidence, files = export(desk, work, redact=["listed-s3cret", "abc"])
    assert (evidence["summary"]["skipped_secrets"], evidence["summary"]["failed"]) == (1, 1)
    for name in ["evidence.json", "report.md", "report.html"]:
        text = files[name].decode()
        assert "plain words" in text and [part for part in ["s3cret", "§", "¤", "¥"] if part in text] == []


def test_a_journal_keeps_the_newest_2000_calls(desk, work):
    for _ in range(32):
        desk("vm_batch", steps=[{"tool": "vm_wait", "args": {"kind": "sleep", "duration_ms": 0}}] * 64)
    evidence, _ = export(desk, work)
    assert (evidence["summary"]["calls"], evidence["summary"]["dropped_calls"]) == (2000, 1 + 32 * 65 - 2000)


def test_evidence_replaces_only_earlier_evidence(desk, work):
    desk("vm_evidence", host_path="proof.zip")
    first = (work / "proof.zip").read_bytes()
    desk.shell("true")
    desk("vm_evidence", host_path="proof.zip")
    assert (work / "proof.zip").read_bytes() != first
    for name in ["proof.zip", "backup.zip"]:
        with zipfile.ZipFile(work / name, "a") as archive:
            archive.writestr("thesis.txt", "years of work")
        desk.attempt("vm_evidence", host_path=name)
        with zipfile.ZipFile(work / name) as archive:
            assert "thesis.txt" in archive.namelist()
