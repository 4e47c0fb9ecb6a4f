"""Background jobs, admin rights, installed apps and the clipboard."""

import contextlib
import os
import shutil

import psutil
import pytest
from harness import BINARY, Server, eventually, is_alive, sandbox_processes

ENTRY = """[Desktop Entry]
Type=Application
Name=Scribbler
Name[de]=Kritzelblock
Name[ja]=落書き帳
Exec=mousepad --disable-server %F
"""


def read_all(session, job, **limits):
    out, offsets = "", {}
    while True:
        part = session("vm_job", job_id=job, wait_ms=10_000, **offsets, **limits)
        out += part["stdout"]
        offsets = {"stdout_offset": part["stdout_next"], "stderr_offset": part["stderr_next"]}
        if part["complete"]:
            return out, part


def test_a_job_is_read_in_parts_and_outlives_its_server(home):
    script = "printf 'one\\360\\237'; until [ -e go ]; do sleep 0.02; done; "
    script += "printf '\\231\\202'; seq 50; echo bad >&2; exit 3"
    with Server(home, vm="test") as first:
        first("vm_start")
        job = first("vm_exec", command=script, background=True)["job_id"]
        part = first("vm_job", job_id=job, wait_ms=10_000)
        assert (part["state"], part["stdout"], part["stdout_next"], part["complete"]) == ("running", "one", 3, False)
    with Server(home, vm="test") as second:
        assert [listed["job_id"] for listed in second("vm_job")["jobs"]] == [job]
        (second.files / "go").touch()
        out, last = read_all(second, job, max_chars=20)
        assert out == "one🙂" + "".join(f"{number}\n" for number in range(1, 51))
        assert (last["state"], last["exit_code"], second("vm_job", job_id=job)["stderr"]) == ("exited", 3, "bad\n")
        assert second("vm_status")["owner"] is None
        second.refused("no_job", "vm_job", job_id="job-0")


@pytest.mark.parametrize("ending", ["cancelled", "timed_out"])
def test_a_stopped_job_takes_its_whole_tree_with_it(desk, ending):
    timeout = 1500 if ending == "timed_out" else None
    job = desk("vm_exec", command="(setsid sleep 600 &); sleep 600", background=True, timeout_ms=timeout)["job_id"]
    eventually(lambda: len(sandbox_processes(desk.home, "sleep", "600")) == 2)
    desk.refused("vm_busy", "vm_job", job_id=job, cancel=True, task_id="reader")
    assert desk("vm_job", job_id=job, cancel=ending == "cancelled", wait_ms=20_000)["state"] == ending
    assert not sandbox_processes(desk.home, "sleep", "600")


def test_jobs_and_their_output_are_bounded(desk):
    job = desk("vm_exec", command="head -c 100000000 /dev/zero | tr '\\0' x", background=True)["job_id"]
    eventually(lambda: desk("vm_job")["jobs"][0]["state"] == "exited", timeout=60)
    assert desk("vm_job", job_id=job)["stdout_dropped"] == 100_000_000 - (16 << 20)
    for _ in range(32):
        desk("vm_exec", command="exec sleep 600", background=True)
    desk.refused("limit_exceeded", "vm_exec", command="exec sleep 600", background=True)
    assert len(sandbox_processes(desk.home, "sleep", "600")) == 32


def test_a_sandbox_has_no_admin(desk):
    assert desk.refused("unsupported", "vm_exec", command="touch made", admin=True)["dispatched"] is False
    assert not (desk.files / "made").exists()


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="giving sudo rules of its own takes root")
@pytest.mark.parametrize("rule", ["NOPASSWD:", "PASSWD:"])
def test_admin_goes_through_sudo_and_never_waits_for_a_password(home, rule):
    home.chmod(0o755)
    (home / "sudoers").write_text(f"Defaults !fqdn\nnobody ALL=(root) {rule} ALL\n")
    (home / "sudoers").chmod(0o440)
    agent = (
        f"setpriv --reuid=nobody --regid=nogroup --clear-groups env DISPLAY= {shutil.copy(BINARY, home)} agent --stdio"
    )
    script = f"mount --bind sudoers /etc/sudoers && exec {agent}"
    (home / "config.toml").write_text(
        f'[vm.box]\nkind = "command"\ncommand = ["unshare", "--mount", "sh", "-c", "{script}"]'
    )
    with Server(home, vm="box") as server:
        ran = server.attempt("vm_exec", command=f"touch {home}/made; echo $A", env={"A": "a b"}, admin=True)
        if rule == "PASSWD:":
            assert ran["error"] == "unsupported" and "password" in ran["reason"] and not (home / "made").exists()
            return
        assert ran["stdout"] == "a b\n" and (home / "made").owner() == "root"
        stopped = server("vm_exec", command="sleep 600 & echo $!; wait", admin=True, timeout_ms=3000)
        assert stopped["timed_out"]
        with contextlib.suppress(psutil.NoSuchProcess):
            sleeper = psutil.Process(int(stopped["stdout"]))
            eventually(lambda: not is_alive(sleeper))


def test_apps_are_found_in_any_language_and_launched(desk):
    folder = '"$HOME/.local/share/applications"'
    script = f'mkdir -p {folder} && cd {folder} && echo "$E" > scribbler.desktop'
    script += ' && echo "$E"Hidden=true > galculator.desktop'
    desk("vm_exec", command=script, env={"E": ENTRY})
    (listed,) = desk("vm_apps", query="落書き", language="de-AT")["apps"]
    assert (listed["id"], listed["name"], listed["running"]) == ("scribbler", "Kritzelblock", False)
    handle = desk("vm_launch", **listed["launch"])["handle"]
    assert sandbox_processes(desk.home, "mousepad", "--disable-server")
    (listed,) = desk("vm_apps", query="KRITZEL")["apps"]
    assert (listed["name"], listed["running"], listed["windows"]) == ("Scribbler", True, [handle])
    assert desk("vm_apps", query="galculator")["apps"] == [] and desk("vm_apps", limit=1)["truncated"]


def test_the_clipboard_goes_both_ways(desk, app):
    assert desk("vm_clipboard_get")["has_text"] is False
    desk("vm_clipboard_set", text="héllo 日本語 🙂\nline")
    desk("vm_key", **app.control("Notes"), keys="ctrl+v")
    assert eventually(lambda: app("text()")) == "héllo 日本語 🙂\nline"
    app('widgets["Notes"].get_buffer().set_text("from the äpp")')
    desk("vm_key", handle=app.handle, sequence=["ctrl+a", "ctrl+c"])
    assert desk("vm_clipboard_get")["text"] == "from the äpp"

    desk("vm_clipboard_set", text="é" * 1_000_000)
    assert desk.shell("xclip -o -selection clipboard | wc -c") == "2000000\n"
    assert desk("vm_clipboard_get")["next_offset"] == 30_000
    desk("vm_clipboard_set", text="clip-s3cret", secret=True)
    assert desk("vm_clipboard_get")["text"] == "[redacted]"
