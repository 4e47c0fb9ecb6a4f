"""Bytes become text by their mark, else by `encoding`, else as UTF-8. Python's codecs and the disk are the judge."""

import json
import subprocess

import pytest
from harness import BINARY, FIXTURES, SYSTEM_PYTHON, environment, eventually, on_this_machine

TEXT = "Straße 5 €\r\n日本 🙂 end\r\n"
MARKED = ["utf-16-le", "utf-16-be", "utf-8"]


def marked(text, codec):
    return f"\ufeff{text}".encode(codec)


def put(desk, name, content):
    """As the desktop's user, who can then change it."""
    desk.shell(f"touch {name}")
    (desk.files / name).write_bytes(content)
    return desk.files / name


def pages(desk, name, **more):
    offset = 0
    while offset is not None:
        page = desk("vm_files", action="read", path=name, offset=offset, **more)
        offset = page["next_offset"]
        yield page["text"]


@pytest.mark.parametrize("codec", MARKED)
def test_a_file_with_a_mark_is_read_in_pages(desk, codec):
    content = marked(TEXT, codec)
    put(desk, "note", content)
    assert list(pages(desk, "note")) == [TEXT] == list(pages(desk, "note", encoding="latin1"))
    assert list(pages(desk, "note", max_chars=1)) == list(TEXT)
    inside = content.index("🙂".encode(codec)) + 3
    assert desk("vm_files", action="read", path="note", offset=inside)["text"] == "🙂 end\r\n"


@pytest.mark.parametrize("codec", MARKED)
def test_a_file_with_a_mark_is_searched(desk, codec):
    put(desk, "note.txt", marked(TEXT, codec))
    for wanted, line in [("🙂", 2), ("Straße", 1)]:
        found = desk("vm_files", action="search", path="~", pattern="*.txt", contains=wanted)["entries"]
        assert [(entry["line"], entry["text"]) for entry in found] == [(line, TEXT.splitlines()[line - 1])]


@pytest.mark.parametrize("codec", MARKED)
def test_a_file_with_a_mark_keeps_it_and_its_encoding(desk, codec):
    file = put(desk, "note", marked(TEXT, codec))
    appended = desk("vm_files", action="write", path="note", content="möre", append=True)
    assert file.read_bytes() == marked(TEXT + "möre", codec)
    written = desk("vm_files", action="write", path="note", content="édited")
    assert file.read_bytes() == marked("édited", codec) and appended["verified"] and written["verified"]
    desk.refused("invalid_argument", "vm_files", action="write", path="note", content="x", encoding="latin1")
    assert file.read_bytes() == marked("édited", codec)


def test_new_utf_16_gets_a_mark_and_a_file_without_one_gets_none(desk):
    for _ in range(2):
        desk("vm_files", action="write", path="new", content=TEXT, encoding="utf-16be", append=True)
    assert (desk.files / "new").read_bytes() == marked(TEXT * 2, "utf-16-be")
    bare = put(desk, "bare", "plain".encode("utf-16-le"))
    assert "utf-16le" in desk.refused("invalid_argument", "vm_files", action="read", path="bare")["next"]
    desk("vm_files", action="write", path="bare", content="other", encoding="utf-16le")
    assert bare.read_bytes() == "other".encode("utf-16-le")


@pytest.mark.parametrize(
    ("name", "text"), [("latin1", "Grüße"), ("cp1252", "Straße 5 €"), ("cp850", "café ø"), ("shift_jis", "日本語 ok")]
)
def test_a_file_that_is_not_utf_8_needs_its_encoding(desk, name, text):
    file = put(desk, "old.txt", text.encode(name))
    write = {"action": "write", "path": "old.txt", "content": text}
    for arguments in [{"action": "read", "path": "old.txt"}, write, {**write, "append": True}]:
        assert desk.refused("invalid_argument", "vm_files", **arguments)["argument"] == "encoding"
    lacking = desk.refused("invalid_argument", "vm_files", **{**write, "content": "a🙂"}, encoding=name)
    assert "🙂" in lacking["reason"] and file.read_bytes() == text.encode(name)

    assert list(pages(desk, "old.txt", encoding=name, max_chars=1)) == list(text)
    found = desk("vm_files", action="search", path="~", pattern="*.txt", contains=text, encoding=name)
    assert [entry["text"] for entry in found["entries"]] == [text]
    desk("vm_files", **write, encoding=name)
    desk("vm_files", **write, encoding=name, append=True)
    assert file.read_bytes() == (text * 2).encode(name)
    desk("vm_files", **write, encoding="utf-8")
    assert file.read_bytes() == text.encode()


def test_a_stray_byte_at_the_start_of_a_page_is_an_error_too(desk):
    put(desk, "old", "a©b".encode("latin1"))
    assert desk("vm_files", action="read", path="old", max_chars=1)["next_offset"] == 1
    desk.refused("invalid_argument", "vm_files", action="read", path="old", max_chars=1, offset=1)


def test_an_unknown_encoding_does_nothing(desk):
    assert "cp850" in desk.refused("invalid_argument", "vm_exec", command="touch made", encoding="klingon")["next"]
    desk.refused("invalid_argument", "vm_files", action="write", path="made", content="x", encoding="klingon")
    assert not (desk.files / "made").exists()


def test_output_that_does_not_decode_is_flagged(desk):
    put(desk, "western", "Straße 5 €".encode("cp1252"))
    put(desk, "bare", "plain".encode("utf-16-le"))
    put(desk, "valid", "a\ufffd".encode())
    for command, stream in [("cat western", "stdout"), ("cat western >&2", "stderr"), ("cat bare", "stdout")]:
        warning = desk("vm_exec", command=command)["encoding_warning"]
        assert warning.startswith(stream) and "encoding" in warning
    exact = desk("vm_exec", command="cat western", encoding="windows-1252")
    assert exact["stdout"] == "Straße 5 €" and "encoding_warning" not in exact
    assert "encoding_warning" not in desk("vm_exec", command="cat valid")


@pytest.mark.parametrize("codec", MARKED)
def test_long_output_is_cut_between_characters(desk, codec):
    for padding in range(4):
        put(desk, "long", marked("🙂" * 500 + "x" * padding, codec))
        ran = desk("vm_exec", command="cat long", max_chars=25)
        assert ran["stdout"] == "🙂" * 10 + "\n[…]\n" + "🙂" * (10 - padding) + "x" * padding
        assert "encoding_warning" not in ran


def ended_job(desk, command, **more):
    job = desk("vm_exec", command=command, background=True, **more)["job_id"]
    eventually(lambda: desk("vm_job", job_id=job, max_chars=20)["state"] == "exited", timeout=60)
    return job


def test_a_job_is_decoded_as_it_is_read(desk):
    put(desk, "western", "Straße 5 €".encode("cp1252"))
    job = ended_job(desk, "cat western")
    assert "encoding" in desk("vm_job", job_id=job)["encoding_warning"]
    assert desk("vm_job", job_id=job, encoding="cp1252")["stdout"] == "Straße 5 €"
    assert desk("vm_job", job_id=ended_job(desk, "cat western", encoding="cp1252"))["stdout"] == "Straße 5 €"


def test_a_jobs_mark_counts_after_its_start_was_dropped(desk):
    put(desk, "long", marked("🙂" * 4_200_000 + "x", "utf-16-le"))
    part = desk("vm_job", job_id=ended_job(desk, "cat long"), max_chars=20)
    assert part["stdout"] == "🙂" * 20 and part["stdout_dropped"] and "encoding_warning" not in part


@pytest.mark.parametrize("locale", [{}, {"LANG": "de_DE.ISO-8859-1"}, {"LC_ALL": "C"}])
def test_a_shell_speaks_utf_8_where_the_agent_has_no_such_locale(home, locale):
    with on_this_machine(home, locale) as server:
        assert server.shell("echo ${LC_ALL:-$LC_CTYPE}") == "C.UTF-8\n"
        assert server("vm_exec", command="printf '\\u20ac'", shell="bash")["stdout"] == "€"
        assert server("vm_exec", command="printf é | wc -m", env={"LC_ALL": "C"})["stdout"] == "2\n"


def test_a_response_is_decoded_by_its_mark_or_its_charset_or_flagged(desk):
    desk("vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / "web_server.py"), "port"], wait_window_ms=0)
    port = eventually(lambda: (desk.files / "port").exists() and (desk.files / "port").read_text())
    put(desk, "western", "5 €".encode("cp1252"))
    put(desk, "wide", marked("5 €", "utf-16-le"))
    url = f"http://127.0.0.1:{port}/file"
    assert desk("vm_fetch", url=f"{url}/western?application/json;charset=latin1")["text"] == "5 €"
    assert desk("vm_fetch", url=f"{url}/wide?text/plain")["text"] == "5 €"
    assert "encoding" in desk("vm_fetch", url=f"{url}/western?text/plain")["encoding_warning"]
    assert desk("vm_fetch", url=f"{url}/western?text/plain;charset=utf-8", encoding="cp1252")["text"] == "5 €"


def run_scenario(home, path):
    command = [BINARY, "run", path, "--out", home / "results"]
    return subprocess.run(command, env=environment(home), cwd=home, capture_output=True, text=True)


def test_a_scenario_judges_no_text_that_did_not_decode(home, tmp_path):
    command = "printf 'Gr\\374\\337e' > old"
    start = f'version = 1\n[[step]]\ntool = "vm_exec"\nargs = {{ command = {json.dumps(command)} }}\n[[check]]\n'
    for check, passes in [
        ('command = "cat old"\nlacks = "Grüße"', False),
        ('file = "old"\nlacks = "Grüße"', False),
        ('file = "old"\nencoding = "latin1"\nequals = "Grüße"', True),
    ]:
        (tmp_path / "one.toml").write_text(f"{start}timeout_ms = 1\n{check}\n")
        ran = run_scenario(home, tmp_path / "one.toml")
        assert (ran.returncode == 0) == passes and (passes or "encoding" in ran.stdout + ran.stderr), ran
