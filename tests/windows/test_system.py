"""Commands, launches, apps, files and the registry on Windows."""

import json
import re
import shutil
import zipfile

import psutil
import pytest
from harness import eventually, is_alive, name_of, tree_of
from windows_harness import IS_NATIVE, Win32App, tell

pytestmark = pytest.mark.windows
TEXT = "héllo 日本語 🙂"
KEY = r"HKCU\Software\Deskglove tests"


@pytest.mark.smoke
def test_powershell_is_the_default_and_keeps_text_and_exit_codes(win, windows):
    folder = windows.new_folder()
    script = f"""'{TEXT} "q" $x'\n[Console]::Error.WriteLine($env:SAID)\n"""
    script += f"Set-Content made x # {'y' * 50_000}\ncmd /c exit 3"
    ran = win("vm_exec", command=script, env={"SAID": TEXT}, cwd=windows.path(folder))
    assert (ran["stdout"], ran["stderr"], ran["exit_code"]) == (f'{TEXT} "q" $x\r\n', f"{TEXT}\r\n", 3)
    assert (folder / "made").exists()
    failed = win("vm_exec", command="Get-Item nothing-here")
    assert failed["exit_code"] == 1 and "nothing-here" in failed["stderr"] and "\x1b" not in failed["stderr"]


@pytest.mark.skipif(IS_NATIVE, reason="needs Wine's powershell.exe, which does nothing and reports success")
def test_a_shell_that_runs_nothing_is_no_success(win):
    assert win.refused("failed", "vm_exec", command="'hi'", env={"PATH": r"C:\windows"})["dispatched"] is False


def test_cmd_gets_its_line_unchanged_and_its_output_is_decoded(win, windows):
    def cmd(line, **more):
        ran = win("vm_exec", command=line, shell="cmd", **more)
        return ran["stdout"].splitlines(), ran["exit_code"]

    assert cmd(f'echo {TEXT} "a & b" wow!%SAID%!& exit 5', env={"SAID": "x"}) == ([f'{TEXT} "a & b" wow!x!'], 5)
    # Wine's cmd does not read a batch file as UTF-8.
    text = TEXT if IS_NATIVE else "two"
    assert cmd(f"set A=one\necho %A%\necho {text}\nexit /b 4") == (["one", text], 4)
    assert cmd(f"cmd /u /c echo {TEXT}", encoding="utf-16le") == ([TEXT], 0)
    win.refused("limit_exceeded", "vm_exec", command="echo " + "x" * 9000, shell="cmd")
    win.refused("invalid_argument", "vm_exec", command="cd", shell="cmd", cwd=r"C:\no such folder")


def test_a_job_is_read_and_cancelled(win, windows):
    job = win("vm_exec", command="echo begun& ping -n 500 127.0.0.1 >nul", shell="cmd", background=True)["job_id"]
    assert win("vm_job", job_id=job, wait_ms=20_000)["stdout"] == "begun\r\n"
    eventually(lambda: [found for found in windows.processes("-n 500") if name_of(found).lower().startswith("ping")])
    assert win("vm_job", job_id=job, cancel=True)["state"] == "cancelled"
    eventually(lambda: not windows.processes("-n 500"))


def test_admin_runs_elevated(win, windows):
    ran = win("vm_exec", command="echo %SAID%& exit 6", shell="cmd", env={"SAID": TEXT}, admin=True)
    assert (ran["stdout"], ran["exit_code"]) == (f"{TEXT}\r\n", 6)
    assert Win32App(win, admin=True)("elevated") == "1"
    assert IS_NATIVE or Win32App(win)("elevated") == "0"
    assert win("vm_exec", command="ping -n 400 127.0.0.1", shell="cmd", admin=True, timeout_ms=3000)["timed_out"]
    eventually(lambda: not windows.processes("-n 400"))


def test_a_launch_passes_arguments_and_reports_failure(win, windows):
    title = 'a "quoted" \\ title & %PATH% 🙂\\'
    app = Win32App(win, title, env={"SAID": TEXT})
    assert (app("text"), app("variable", "SAID")) == (title, TEXT)
    fixture = windows.path(windows.programs / "win32_app-x86_64.exe")
    crashed = win.refused("failed", "vm_launch", path=fixture, args=[r"C:\no such folder"])
    assert (crashed["exit_code"], crashed["output"]) == (7, "no such folder")
    assert win.refused("invalid_argument", "vm_launch", path="no-such-program")["dispatched"] is False


def test_a_crash_is_named_by_its_exception_and_never_verified(win):
    app = Win32App(win, env={"SECOND_CRASHES": "1"})
    clicked = win("vm_click", **app.control("Second"), expect={"kind": "window_gone"})
    exited, name = clicked["effect"]["exited"], "STATUS_ACCESS_VIOLATION (0xC0000005)"
    assert (clicked["verified"], exited["pid"], exited["exception"]) == (False, app.pid, name)
    job = win("vm_job", job_id=app.job_id)
    assert (job["exception"], job["crashed"]) == (name, True)
    assert clicked["effect"]["output"].startswith("about to crash") and job["stderr"].startswith("about to crash")

    app = Win32App(win)
    closed = win("vm_window", handle=app.handle, action="close")
    assert (closed["verified"], closed["effect"]["exited"]) == (True, {"pid": app.pid, "exit_code": 0})
    app = Win32App(win)
    assert win("vm_job", job_id=app.job_id, cancel=True)["state"] == "cancelled"
    assert win("vm_wait", kind="window_gone", handle=app.handle)["satisfied"]


def test_a_launcher_that_exits_is_followed(win, windows):
    folder = windows.new_folder()
    fixture = windows.path(windows.programs / "win32_app-x86_64.exe")
    (folder / "start it.cmd").write_text(f'@start "" "{fixture}" %1 %2\r\n')
    launcher = windows.path(folder / "start it.cmd")
    launched = win("vm_launch", path=launcher, args=[windows.path(folder), "a & b"], wait_window_ms=0)
    assert tell(folder, "text") == "a & b" and launched["pid"]
    (window,) = (window for window in win("vm_windows")["windows"] if window["title"] == "a & b")
    win.launched.append(window["pid"])
    for place in [{"path": launcher}, {"path": "start it.cmd", "cwd": windows.path(folder)}]:
        win.refused("invalid_argument", "vm_launch", **place, args=['" & calc & "'])


@pytest.fixture
def registered(windows):
    """Adds registry values, and removes their keys after the test."""
    keys = []

    def add(top, below, *arguments):
        keys.append(top)
        windows.run("reg", "add", top + below, *arguments, "/f", check=True)

    yield add
    for key in keys:
        windows.run("reg", "delete", key, "/f")


def test_a_uri_opens_its_handler(win, windows, registered):
    folder, scheme = windows.new_folder(), r"HKLM\Software\Classes\deskglove-test"
    command = f'"{windows.path(windows.programs / "win32_app-x86_64.exe")}" "{windows.path(folder)}" "%1"'
    registered(scheme, "", "/v", "URL Protocol", "/d", "")
    registered(scheme, r"\shell\open\command", "/ve", "/d", command)
    launched = win("vm_launch", path="deskglove-test:bluetooth")
    assert tell(folder, "text") == launched["title"] == "deskglove-test:bluetooth"
    assert win.refused("failed", "vm_launch", path="deskglove-none:x")["os_code"]


def test_apps_come_from_shortcuts_and_app_paths(win, windows, registered):
    folder, name = windows.new_folder(), "落書き帳 🙂"
    program = shutil.copy(windows.programs / "win32_app-x86_64.exe", folder / "kritzel ü.exe")
    maker = Win32App(win, "Maker")
    link = maker("shortcut", f'{name}|{windows.path(program)}|"{windows.path(folder)}" 日本語')
    registered(
        r"HKCU\Software\Microsoft\Windows\CurrentVersion\App Paths\scribbler.exe",
        "",
        "/ve",
        "/d",
        windows.path(program),
    )
    try:
        (listed,) = win("vm_apps", query="落書き")["apps"]
        assert (listed["name"], listed["running"]) == (name, False)
        assert listed["command"] == [windows.path(program), windows.path(folder), "日本語"]
        handle = win("vm_launch", **listed["launch"])["handle"]
        assert tell(folder, "text") == "日本語"
        assert [app["windows"] for app in win("vm_apps", query="kritzel")["apps"]] == [[handle], [handle]]
        other = windows.new_folder()
        win("vm_launch", path="Scribbler", args=[windows.path(other), "By its name"])
        assert tell(other, "text") == "By its name"
    finally:
        win("vm_files", action="delete", path=link)


def test_processes_are_listed_awaited_and_ended(win, windows):
    app = Win32App(win, "To be ended")
    (process,) = windows.processes("To be ended")
    (listed,) = win("vm_processes", pid=app.pid)["processes"]
    assert listed["name"] == "win32_app-x86_64.exe" and listed["memory_bytes"] > 0
    assert app.pid in win("vm_wait", kind="process_running", name="WIN32_APP-x86_64")["last"]["pids"]
    assert win("vm_processes", action="kill", pid=app.pid)["verified"]
    eventually(lambda: not is_alive(process))


def test_a_file_tells_its_version(win):
    (info,) = win("vm_file_info", paths=[r"%SystemRoot%\System32\kernel32.dll"])["files"]
    win("vm_pull", guest_path=info["resolved"], host_path="copy.dll")
    stated = re.search(
        "ProductVersion\0+([^\0]+)", (win.home / "work" / "copy.dll").read_bytes().decode("utf-16-le", "ignore")
    )
    assert info["version"] == stated[1].strip()


@pytest.mark.smoke
def test_files_go_both_ways_and_into_evidence(either, windows):
    source, guest = either.home / "work" / "source", windows.new_folder() / "there"
    (source / "a b" / "empty").mkdir(parents=True)
    (source / "a b" / "🙂.txt").write_text(TEXT, encoding="utf-8")
    either("vm_push", host_path="source", guest_path=windows.path(guest))
    assert tree_of(guest) == tree_of(source)
    either("vm_files", action="write", path=windows.path(guest / "extra.txt"), content="x")
    either("vm_pull", guest_path=windows.path(guest), host_path="back")
    assert tree_of(source.with_name("back")) == tree_of(source) | {"extra.txt": b"x"}
    mirror = {"host_path": "source", "guest_path": windows.path(guest), "mode": "mirror"}
    either("vm_push", **mirror, phase="apply", plan_id=either("vm_push", **mirror, phase="plan")["plan_id"])
    assert tree_of(guest) == tree_of(source)
    either.refused("not_allowed", "vm_pull", guest_path=windows.path(guest), host_path="../outside")
    either("vm_evidence", host_path="evidence.zip")
    assert "vm_push" in zipfile.ZipFile(source.with_name("evidence.zip")).read("evidence.json").decode()


def test_the_registry_is_read_and_changed(either, windows):
    def exported():
        file = windows.new_folder() / "key.reg"
        windows.run("reg", "export", KEY, windows.path(file))
        return file.read_text(encoding="utf-16") if file.exists() else None

    cases = [
        ("string", TEXT, f'"{TEXT}"'),
        ("expand_string", "%A%", "hex(2):25,00,41,00,25,00,00,00"),
        ("multi_string", "a\nb", "hex(7):61,00,00,00,62,00,00,00,00,00"),
        ("dword", 4_294_967_295, "dword:ffffffff"),
        ("qword", "18446744073709551614", "hex(b):fe,ff,ff,ff,ff,ff,ff,ff"),
        ("binary", "00ff", "hex:00,ff"),
    ]
    for kind, value, _ in cases:
        assert either("vm_registry", action="set", key=rf"{KEY}\a/b", name=kind, type=kind, value=value)["verified"]
    text = exported()
    assert all(f'"{kind}"={stored}' in text for kind, _, stored in cases), text
    listed = either("vm_registry", key=rf"{KEY}\a/b")["values"]
    assert {value["type"]: value["value"] for value in listed} == {kind: value for kind, value, _ in cases}
    assert either("vm_registry", key=rf"{KEY}\a/b", limit=4, offset=1)["next_offset"] == 5
    assert either("vm_registry", key=KEY.replace("HKCU", "HKCU:"))["keys"] == ["a/b"]

    either("vm_registry", action="set", key=rf"{KEY}\a/b", name="dword", value="0x10")
    either.refused("invalid_argument", "vm_registry", action="set", key=rf"{KEY}\a/b", name="dword", value="ten")
    either("vm_registry", action="delete", key=rf"{KEY}\a/b", name="binary")
    either.refused("invalid_argument", "vm_registry", action="delete", key=KEY)
    either.refused("invalid_argument", "vm_registry", action="delete", key=r"HKCU\Software")
    text = exported()
    assert '"dword"=dword:00000010' in text and '"binary"' not in text
    assert either("vm_registry", action="delete", key=KEY, recursive=True)["verified"] and exported() is None
    assert either("vm_registry", key=KEY)["exists"] is False


@pytest.mark.skipif(IS_NATIVE, reason="there a toast is drawn by the shell, if the user has not silenced it")
def test_a_notification_is_shown(win, win32):
    win("vm_notify", title="Done", message=TEXT)
    eventually(lambda: win32("balloon") == "1")


def test_local_only_looks_without_allow_input(win, win32, windows):
    with windows.server("local", flags=["--tools", "all"]) as looking:
        assert '"First"' in looking("vm_observe", handle=win32.handle, controls=True)["controls"]
        looking.refused("not_allowed", "vm_click", **win32.control("First"))
        looking.refused("not_allowed", "vm_registry", key="HKCU")
    assert win32.log == []


def test_two_servers_share_one_owner(win, windows):
    with windows.server("local") as first, windows.server("local", home=first.home) as second:
        first("vm_exec", command="cd", shell="cmd")
        second.refused("vm_busy", "vm_exec", command="cd", shell="cmd")
        first("vm_end_turn")
        second("vm_exec", command="cd", shell="cmd")


def test_the_command_line_starts_its_server(windows):
    home = windows.new_folder()
    try:
        assert b"Ready." in windows.run(windows.exe, "doctor", home=home).stdout
        seen = json.loads(windows.run(windows.exe, "call", "vm_observe", "vm=local", home=home).stdout)
        assert seen["screenshot"]["width"] > 0 and seen["_image"].endswith(".png"), seen
        windows.run(windows.exe, "call", "vm_list", home=home, check=True)
    finally:
        servers = [
            found
            for found in windows.processes("--on-demand")
            if home.name in found.environ().get("DESKGLOVE_HOME", "")
        ]
        for server in servers:
            server.kill()
        psutil.wait_procs(servers, timeout=5)
    assert len(servers) == 1
