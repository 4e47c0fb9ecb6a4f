"""Files, processes, notifications and fetching, without a shell."""

import base64
import json

from harness import FIXTURES, SYSTEM_PYTHON, Server, eventually, sandbox_processes, tree_of


def test_files_are_written_read_copied_moved_and_deleted(desk):
    def files(action, path, **more):
        return desk("vm_files", action=action, path=f"~/w/{path}", **more)

    assert files("write", "$(x); y/-rf", content="a🙂")["verified"] is True
    files("write", "$(x); y/-rf", content="b", append=True)
    files("write", "raw", content=base64.b64encode(b"\0\xff").decode(), encoding="base64")
    first = files("read", "$(x); y/-rf", max_chars=2)
    assert (first["text"], files("read", "$(x); y/-rf", offset=first["next_offset"])["text"]) == ("a🙂", "b")
    assert files("read", "raw", encoding="base64")["text"] == "AP8="
    files("copy", "$(x); y", to="~/w/copy")
    files("move", "$(x); y", to="/tmp/away")
    desk("vm_files", action="move", path="/tmp/away/-rf", to="~/w/back")
    expected = {"raw": b"\0\xff", "copy": True, "copy/-rf": "a🙂b".encode(), "back": "a🙂b".encode()}
    assert tree_of(desk.files / "w") == expected

    for code, arguments in [
        ("invalid_argument", {"action": "read", "path": "~/w/raw"}),
        ("invalid_argument", {"action": "move", "path": "~/w/raw", "to": "~/w/back"}),
        ("invalid_argument", {"action": "copy", "path": "~/w", "to": "~/w/copy/inside"}),
        ("invalid_argument", {"action": "delete", "path": "~/w", "pattern": "*.log", "recursive": True}),
        ("failed", {"action": "delete", "path": "~/w"}),
        ("not_allowed", {"action": "delete", "path": "~/w/..", "recursive": True}),
        ("failed", {"action": "read", "path": "/dev/zero"}),
    ]:
        desk.refused(code, "vm_files", **arguments)
    assert tree_of(desk.files / "w") == expected
    desk.shell("ln -s copy w/link")
    files("delete", "link/", recursive=True)
    assert tree_of(desk.files / "w") == expected
    assert files("delete", "", recursive=True)["verified"] is True and not (desk.files / "w").exists()


def test_a_page_that_ends_inside_a_secret_says_so(desk):
    desk("vm_clipboard_set", text="paged-S3cret", secret=True)
    (desk.files / "note").write_text("is paged-S3cret")
    page = desk("vm_files", action="read", path="note", max_chars=12)
    assert (page["text"], page["redacted"]) == ("is [redacted]", True)


def test_files_are_listed_and_searched(desk):
    desk.shell("mkdir -p w/deep; cd w; printf 'x\\nthe needle\\n' > deep/B.LOG; touch a.log c.txt")
    desk.shell("mkfifo w/pipe.log; ln -s . w/loop")

    def paths(action, **more):
        return [
            entry["path"] for entry in desk("vm_files", action=action, path="~/w", task_id="reader", **more)["entries"]
        ]

    assert paths("list") == ["a.log", "c.txt", "deep", "loop", "pipe.log"]
    assert paths("list", offset=1, limit=2) == ["c.txt", "deep"]
    assert paths("search", pattern="*.log") == ["a.log", "pipe.log", "deep/B.LOG"]
    (found,) = desk("vm_files", action="search", path="~/w", contains="needle")["entries"]
    assert (found["path"], found["line"], found["text"]) == ("deep/B.LOG", 2, "the needle")


def test_a_process_is_listed_and_ended(desk):
    desk("vm_exec", command="trap '' TERM; exec sleep 600", background=True)
    eventually(lambda: sandbox_processes(desk.home, "sleep", "600"))
    (listed,) = desk("vm_processes", name="SLEEP 600")["processes"]
    desk.refused("invalid_argument", "vm_processes", action="kill", name="sleep")
    desk.refused("invalid_argument", "vm_processes", action="kill", pid=desk("vm_status")["agent"]["pid"])
    assert desk("vm_processes", action="kill", pid=listed["pid"])["verified"] is False
    assert sandbox_processes(desk.home, "sleep", "600")
    assert desk("vm_processes", action="kill", pid=listed["pid"], force=True)["verified"] is True
    assert not sandbox_processes(desk.home, "sleep", "600")


def test_a_process_whose_first_thread_has_ended_is_still_listed_and_ended(desk):
    """Linux shows it as a zombie, although its other threads run on."""
    program = """import ctypes, fcntl, os, signal, threading, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
fcntl.flock(os.open("held", os.O_CREAT), fcntl.LOCK_EX)
threading.Thread(target=time.sleep, args=[600]).start()
print(os.getpid(), file=open("pid", "w"), flush=True)
ctypes.CDLL(None).pthread_exit(None)"""
    desk("vm_exec", command=f"exec {SYSTEM_PYTHON} -c '{program}'", background=True)
    pid = int(eventually(lambda: desk.shell("grep -qs zombie /proc/$(cat pid)/status && cat pid; true")))

    def is_running():
        return desk.shell("flock -n held echo free; true") == ""

    assert pid in [process["pid"] for process in desk("vm_processes", name="python")["processes"]]
    assert desk("vm_processes", action="kill", pid=pid)["verified"] is False and is_running()
    assert desk("vm_processes", action="kill", pid=pid, force=True)["verified"] is True and not is_running()


def test_linux_has_no_registry(desk):
    assert "only Windows" in desk.refused("unsupported", "vm_registry", key="HKCU")["reason"]


def test_a_notification_reaches_the_service_as_text(desk):
    desk.shell("mkdir -p .config/dunst; printf '[global]\\nmarkup = full\\n' > .config/dunst/dunstrc")
    desk("vm_exec", command="exec dunst", background=True)
    eventually(lambda: desk("vm_exec", command="dunstctl count")["exit_code"] == 0)
    desk("vm_notify", title="Build 🙂", message="<b>1 & 2</b>")
    (shown,) = json.loads(desk.shell("dunstctl close-all; dunstctl history"))["data"][0]
    assert (shown["summary"]["data"], shown["body"]["data"]) == ("Build 🙂", "&lt;b&gt;1 &amp; 2&lt;/b&gt;")


def serve_pages(desk, *certificate):
    desk(
        "vm_launch", path=SYSTEM_PYTHON, args=[str(FIXTURES / "web_server.py"), "port", *certificate], wait_window_ms=0
    )
    return eventually(lambda: (desk.files / "port").exists() and (desk.files / "port").read_text())


def test_a_page_on_the_desktops_own_loopback_comes_as_markdown(desk):
    url = f"http://127.0.0.1:{serve_pages(desk)}"
    page = desk("vm_fetch", url=f"{url}/moved")
    assert page["text"].startswith("# Order fruit\n\nSee the [terms](/terms) first.") and "| Pear" in page["text"]
    assert (page["url"], page["status"]) == (f"{url}/", 200)
    assert "fetch(" not in desk("vm_fetch", url=f"{url}/awkward")["text"]
    assert desk("vm_fetch", url=f"{url}/latin")["text"] == "Grüße"
    endless = desk("vm_fetch", url=f"{url}/endless")
    assert endless["incomplete_because"] and len(endless["text"]) == 30_000
    desk.refused("limit_exceeded", "vm_fetch", url=f"{url}/deep")
    desk.refused("invalid_argument", "vm_fetch", url="file:///etc/passwd")


def test_https_needs_a_certificate_that_the_desktop_trusts(users_desktop):
    desk = users_desktop
    options = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    desk.shell(f"openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem {options}")
    url = f"https://127.0.0.1:{serve_pages(desk, 'cert.pem', 'key.pem')}/"
    for env in [{}, {"SSL_CERT_FILE": str(desk.files / "cert.pem")}]:
        with Server(desk.home, "local", ["--tools", "all", "--allow-input"], {**desk.env, **env}) as server:
            page = server.attempt("vm_fetch", url=url)
            assert "# Order fruit" in page["text"] if env else "certificate" in page["reason"]
