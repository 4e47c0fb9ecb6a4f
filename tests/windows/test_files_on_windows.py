"""Text and files on Windows: exact, or flagged."""

import os

import pytest
from harness import tree_of
from windows_harness import IS_NATIVE

pytestmark = pytest.mark.windows
PRICE = "Straße 5 €"
# Writes a file's bytes as they are, as a program does that ignores the console's code page.
PRINT = "$b = [IO.File]::ReadAllBytes($env:FILE); [Console]::OpenStandardOutput().Write($b, 0, $b.Length)"


@pytest.mark.parametrize("admin", [False, True])
def test_output_in_a_code_page_is_exact_or_flagged(win, windows, admin):
    file = windows.new_folder() / "said"
    printing = {"command": PRINT, "env": {"FILE": windows.path(file)}, "admin": admin}
    file.write_bytes(PRICE.encode("cp1252"))
    ran = win("vm_exec", **printing)
    assert ran["stdout"] == "Stra\ufffde 5 \ufffd" and "encoding" in ran["encoding_warning"]
    for name, text in [("cp1252", PRICE), ("cp850", "Straße ø")]:
        file.write_bytes(text.encode(name))
        ran = win("vm_exec", **printing, encoding=name)
        assert ran["stdout"] == text and "encoding_warning" not in ran


def test_what_powershell_could_not_decode_is_flagged(win, windows):
    file = windows.new_folder() / "said"
    file.write_bytes(PRICE.encode("cp1252"))
    ran = win("vm_exec", command="[IO.File]::ReadAllText($env:FILE)", env={"FILE": windows.path(file)})
    assert "\ufffd" in ran["stdout"] and "encoding" in ran["encoding_warning"]


@pytest.mark.parametrize("shell", ["cmd", "powershell"])
def test_the_shells_speak_utf_8(win, shell):
    ran = win("vm_exec", command=f'echo "{PRICE}"', shell=shell)
    assert ran["stdout"].strip('"\r\n') == PRICE and "encoding_warning" not in ran


def test_an_export_of_the_registry_is_read_and_added_to(win, windows):
    file = windows.new_folder() / "key.reg"
    windows.run("reg", "export", r"HKCU\Environment", windows.path(file), check=True)
    before = file.read_bytes()
    assert win("vm_files", action="read", path=windows.path(file))["text"] == before.decode("utf-16")
    assert win("vm_files", action="write", path=windows.path(file), content=f"; {PRICE}", append=True)["verified"]
    assert file.read_bytes() == before + f"; {PRICE}".encode("utf-16-le")


def test_a_registry_string_that_is_not_utf_16_is_shown_as_its_bytes(win, windows):
    key, file = r"HKEY_CURRENT_USER\Software\Deskglove halves", windows.new_folder() / "key.reg"
    lines = ["Windows Registry Editor Version 5.00", "", f"[{key}]", '"half"=hex(1):3d,d8,00,00', ""]
    file.write_bytes("\r\n".join(lines).encode("utf-16"))
    windows.run("reg", "import", windows.path(file), check=True)
    try:
        value = win("vm_registry", key=key, name="half")
    finally:
        windows.run("reg", "delete", key, "/f")
    assert (value["value"], value["type_code"]) == ("3dd80000", 1)


def test_a_copy_and_a_move_keep_times_and_are_compared(win, windows):
    top = windows.new_folder()
    (top / "tree" / "empty").mkdir(parents=True)
    (top / "tree" / "a").write_bytes(b"a\0b")
    for name in ["a", "empty"]:
        os.utime(top / "tree" / name, (1e9, 1e9))
    for action, source, target in [("copy", "tree", "copy"), ("move", "copy", "moved")]:
        result = win("vm_files", action=action, path=windows.path(top / source), to=windows.path(top / target))
        assert {path.stat().st_mtime for path in (top / target).iterdir()} == {1e9}
        assert tree_of(top / target) == tree_of(top / "tree") and result["verified"] and "not_kept" not in result


def test_a_pull_replaces_a_host_file_only_with_overwrite(win, windows):
    guest, host = windows.new_folder(), win.home / "work" / "kept"
    host.mkdir()
    for folder, name, content in [(guest, "a", "theirs"), (guest, "b", "new"), (host, "a", "mine")]:
        (folder / name).write_text(content)
    error = win.attempt("vm_pull", guest_path=windows.path(guest), host_path="kept")
    assert tree_of(host) == {"a": b"mine"} and error["differing"] == ["a"]
    assert win("vm_pull", guest_path=windows.path(guest), host_path="kept", overwrite=True)["replaced"] == ["a"]
    assert tree_of(host) == tree_of(guest)


@pytest.mark.skipif(IS_NATIVE, reason="needs a host that tells names apart by their case")
def test_names_that_windows_takes_for_one_do_not_replace_each_other(windows_desk, windows):
    desk, guest = windows_desk("command"), windows.new_folder()
    source = desk.home / "work" / "cases"
    source.mkdir()
    for name in ["Makefile", "makefile"]:
        (source / name).write_text(name)
    pushed = desk("vm_push", host_path="cases", guest_path=windows.path(guest))
    assert [entry["path"] for entry in pushed["left_out"]] == ["makefile"]
    assert tree_of(guest) == {"Makefile": b"Makefile"}
    (source / "Makefile").unlink()
    desk.refused("invalid_argument", "vm_push", host_path="cases", guest_path=windows.path(guest), mode="mirror")


@pytest.mark.skipif(IS_NATIVE, reason="judges by the mode that Wine makes of an access list")
def test_a_private_file_stays_private_when_it_is_written(win, windows):
    file = windows.new_folder() / "key"
    file.write_text("old")
    file.chmod(0o600)
    win("vm_files", action="write", path=windows.path(file), content="new")
    # Wine gives the owner's rights to the group too, so only those of others tell.
    assert (file.read_text(), file.stat().st_mode & 0o007) == ("new", 0)


@pytest.mark.skipif(not IS_NATIVE, reason="Wine has no alternate data streams")
def test_a_copy_keeps_the_mark_of_a_download(win, windows):
    top = windows.new_folder()
    (top / "setup").write_text("program")
    (top / "setup:Zone.Identifier").write_text("[ZoneTransfer]")
    win("vm_files", action="copy", path=windows.path(top / "setup"), to=windows.path(top / "copy"))
    assert (top / "copy:Zone.Identifier").read_text() == "[ZoneTransfer]"
