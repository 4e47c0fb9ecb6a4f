"""Copies, moves and searches pass over nothing and alter nothing in silence. The desktop's own tools are the judge."""

import os

import pytest
from harness import eventually, on_this_machine, tree_of

TREE = """mkdir -p tree/empty tree/fixed; cd tree
printf 'a\\0b' > data; echo x > fixed/x; echo y > "$(printf 'caf\\351')"; echo z > .deskglove-x.part
ln data twin; ln -s data link; ln -s nowhere broken; ln -s fixed to-folder; mkfifo pipe
chmod 600 data; chmod 751 fixed; chmod 700 . empty
find . -depth -exec touch -h -d '2001-02-03 04:05:06.5' {} +"""


def facts(desk, path):
    listing = (
        f"find {path} -printf '%P %y %m %n %T@ %l\\n' | sort; cd {path} && find . -type f -exec md5sum {{}} + | sort"
    )
    return desk.shell(f"({listing}) 2> /dev/null | cat -v")


@pytest.mark.parametrize(("action", "to"), [("move", "/tmp/there"), ("move", "there"), ("copy", "/tmp/there")])
def test_a_folder_arrives_with_all_that_it_has(desk, action, to):
    desk.shell(TREE)
    assert desk.shell("stat -c %d .") != desk.shell("stat -c %d /tmp")
    before = facts(desk, "tree")
    result = desk.attempt("vm_files", action=action, path="tree", to=to)
    assert facts(desk, to) == before and len(before.splitlines()) == 17
    assert result["verified"] is True and "left_out" not in result and "not_kept" not in result
    assert (desk.files / "tree").exists() == (action == "copy") and ".part" not in desk.shell("ls -A /tmp")


def test_a_link_and_a_private_folder_move_to_another_file_system_as_they_are(desk):
    desk.shell("mkdir -m 700 private; echo x > file; ln -s file link; ln -s private way")
    desk.shell("touch -h -d 2001-02-03 private file link way")
    describe = "stat -c '%N %F %a %Y' link way private file"
    before = desk.shell(describe)
    for name in ["link", "way", "private", "file"]:
        assert desk("vm_files", action="move", path=name, to=f"/tmp/{name}")["verified"] is True
        assert not os.path.lexists(desk.files / name)
    assert desk.shell(f"cd /tmp; {describe}") == before


def test_a_move_that_cannot_take_everything_takes_nothing(desk):
    desk.shell("mkdir -p tree/closed; cd tree; echo x | tee a locked closed/x z; chmod 0 locked closed")
    before = facts(desk, "tree"), desk.shell("ls -A /tmp")
    error = desk.refused("failed", "vm_files", action="move", path="tree", to="/tmp/there")
    assert (facts(desk, "tree"), desk.shell("ls -A /tmp")) == before
    assert ({entry["path"] for entry in error["left_out"]}, error["dispatched"]) == ({"closed", "locked"}, False)
    assert desk("vm_files", action="move", path="tree", to="renamed")["verified"] is None
    desk.shell("chmod 755 renamed/closed")


def test_a_move_replaces_no_folder_that_holds_something(desk):
    desk.shell("mkdir tree /tmp/there; echo new > tree/a; echo old > /tmp/there/a")
    assert desk.attempt("vm_files", action="move", path="tree", to="/tmp/there", overwrite=True).is_error
    assert desk.shell("cat tree/a /tmp/there/a") == "new\nold\n"


def test_a_copy_that_lacks_something_is_not_verified(desk):
    desk.shell("mkdir -p tree/closed tree/clash there/folder; printf old | tee there/clash there/folder/x there/a")
    desk.shell("cd tree; printf x | tee a locked closed/x clash/x folder z; chmod 0 locked closed")
    copied = desk.attempt("vm_files", action="copy", path="tree", to="there", overwrite=True)
    desk.shell("chmod 755 tree/closed")
    expected = {"a": b"x", "z": b"x", "clash": b"old", "folder": True, "folder/x": b"old"}
    assert tree_of(desk.files / "there") == expected and copied["verified"] is False
    assert {entry["path"] for entry in copied["left_out"]} == {"closed", "locked", "clash", "folder"}


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="a file of another user's takes root to make")
def test_an_owner_that_a_move_cannot_keep_is_named(desk):
    (desk.files / "roots").write_text("x")
    moved = desk("vm_files", action="move", path="roots", to="/tmp/roots")
    assert desk.shell("stat -c %u /tmp/roots") == desk.shell("id -u") and "owner" in moved["not_kept"][0]["reason"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="a file of another user's takes root to make")
def test_a_file_that_is_written_keeps_its_owner_and_one_that_is_copied_its_attributes(home, tmp_path):
    file = tmp_path / "theirs"
    file.write_text("old")
    os.chown(file, 4321, 4321)
    with on_this_machine(home) as server:
        server("vm_files", action="write", path=str(file), content="new")
        assert (file.read_text(), file.stat().st_uid, file.stat().st_gid) == ("new", 4321, 4321)
        os.setxattr(file, "user.origin", b"here")
        file.chmod(0o4755)
        copied = server("vm_files", action="copy", path=str(file), to=str(tmp_path / "copy"))
    assert os.getxattr(tmp_path / "copy", "user.origin") == b"here"
    assert (tmp_path / "copy").stat().st_mode & 0o7777 == 0o755 and "4755" in copied["not_kept"][0]["reason"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="mounting a small disk takes root")
def test_a_full_disk_loses_nothing_in_silence(home, tmp_path):
    small, tree = tmp_path / "small", tmp_path / "tree"
    small.mkdir(), tree.mkdir()
    (tree / "a").write_bytes(b"a")
    (tree / "large").write_bytes(b"x" * 300_000)
    mounting = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64k small "$TMPDIR" && exec "$@"', "sh"]
    with on_this_machine(home, {"TMPDIR": str(small)}, mounting) as server:
        error = server.refused("failed", "vm_files", action="move", path=str(tree), to=str(small / "tree"))
        assert server.shell(f"ls -A {small}") == "" and tree_of(tree) == {"a": b"a", "large": b"x" * 300_000}
        assert error["disk_full"]
        job = server("vm_exec", command=f"cat {tree}/large", background=True)["job_id"]
        eventually(lambda: server("vm_job")["jobs"][0]["state"] == "exited")
        read = server("vm_job", job_id=job, max_chars=300_000)
        assert 0 < read["lost_bytes"] == 300_000 - len(read["stdout"])


def test_a_write_does_not_turn_a_broken_link_into_a_file(desk):
    desk.shell("ln -s nowhere link")
    result = desk.attempt("vm_files", action="write", path="link", content="x")
    assert (desk.files / "link").is_symlink() and result.is_error


def test_a_search_finds_text_in_any_file_or_names_the_file(desk):
    desk.shell(
        """mkdir -p w/closed other; cd w; echo needle | tee locked closed/x ../other/x .deskglove-x.part
        printf 'a\\0\\nneedle' > binary; printf 'a\\0b' > blank; printf 'caf\\351' > latin; echo hay > plain
        mkdir "$(printf 'caf\\351')"; echo needle > "$(printf 'caf\\351')/x"
        yes hay | head -c 17000000 > large; echo needle >> large
        ln -s ../other/x link; ln -s ../other way; mkfifo pipe; chmod 0 locked closed"""
    )
    found = desk("vm_files", action="search", path="w", contains="needle")
    desk.shell("chmod 755 w/closed")
    entries = {entry["path"]: entry for entry in found["entries"]}
    assert set(entries) == {".deskglove-x.part", "binary", "caf\ufffd/x"}
    assert entries["binary"]["line"] == 2 and entries["caf\ufffd/x"]["path_is_inexact"]
    why = {entry["path"]: entry["reason"] for entry in found["left_out"]}
    assert set(why) == {"blank", "closed", "large", "latin", "link", "locked", "pipe", "way"}
    assert "16 MiB" in why["large"] and "encoding" in why["latin"] and "8" in found["incomplete_because"]


def test_a_search_spans_lines_and_is_complete_where_it_says_nothing(desk):
    desk.shell("mkdir w; printf 'zero\\none\\ntwo\\n' > w/a; printf '%0300d needle' 0 > w/long")
    found = desk("vm_files", action="search", path="w", contains="one\ntwo")
    assert [(entry["path"], entry["line"]) for entry in found["entries"]] == [("a", 2)]
    assert "incomplete_because" not in found and "left_out" not in found
    assert desk("vm_files", action="search", path="w", contains="needle")["entries"][0]["text_truncated"]


def test_a_sparse_file_keeps_its_holes_when_it_moves(desk):
    desk.shell("printf start > disk; truncate -s 40M disk; printf end >> disk; truncate -s 80M disk")
    digest = desk.shell("sha256sum < disk")
    desk("vm_files", action="move", path="disk", to="/tmp/disk")
    assert desk.shell("sha256sum < /tmp/disk") == digest and int(desk.shell("du -k /tmp/disk | cut -f1")) < 1000
