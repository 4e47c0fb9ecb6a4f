"""A transfer loses nothing on the host, and names whatever does not arrive."""

import os
import stat

import pytest
from harness import Server, tree_of


def reasons(result):
    return {entry["path"]: entry["reason"] for entry in result["left_out"]}


def modes(folder):
    return {str(path.relative_to(folder)): stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize("force", [False, True])
def test_a_host_file_that_differs_is_replaced_only_with_overwrite(desk, work, force):
    desk.shell("mkdir -p out/src; cd out; printf theirs > main.c; printf them > src/b.c; printf 1 | tee same > new")
    (work / "src").mkdir()
    for name, content in [("main.c", "my work"), ("src/b.c", "mine"), ("same", "1")]:
        (work / name).write_text(content)
    before = tree_of(work)
    for source, differing in [("~/out", ["main.c", "src/b.c"]), ("~/out/main.c", ["main.c"])]:
        error = desk.attempt("vm_pull", guest_path=source, host_path=".", force=force)
        assert tree_of(work) == before
        assert error["differing"] == differing and "overwrite" in error["next"]

    pulled = desk("vm_pull", guest_path="~/out", host_path=".", force=force, overwrite=True)
    assert tree_of(work) == tree_of(desk.files / "out")
    assert (pulled["replaced"], pulled["copied"]) == (["main.c", "src/b.c"], 4 if force else 3)
    assert "replaced" not in desk("vm_pull", guest_path="~/out", host_path=".", force=force)


def test_names_with_a_dot_come_only_into_a_new_folder(desk, work):
    hidden = [".envrc", ".mcp.json", ".vscode/tasks.json", "src/.envrc"]
    desk.shell(f"mkdir -p out/.vscode out/src; cd out; echo x | tee {' '.join(hidden)} src/a.c")
    pulled = desk("vm_pull", guest_path="~/out", host_path=".")
    assert tree_of(work) == {"src": True, "src/a.c": b"x\n"}
    assert set(reasons(pulled)) == {*hidden, ".vscode"} and "dot" in reasons(pulled)[".envrc"]
    desk("vm_pull", guest_path="~/out", host_path=".", overwrite=True, force=True)
    assert tree_of(work) == {"src": True, "src/a.c": b"x\n"}

    assert desk("vm_pull", guest_path="~/out", host_path="fresh")["left_out"] == []
    assert tree_of(work / "fresh") == tree_of(desk.files / "out")
    desk("vm_pull", guest_path="~/out/.envrc", host_path=".")
    assert (work / ".envrc").read_text() == "x\n"


def test_a_pull_brings_all_but_what_it_lists(desk, work):
    desk.shell("mkdir -p out/closed out/blind out/empty; cd out; echo x | tee a locked closed/x blind/x z")
    desk.shell("cd out; mkfifo pipe; ln -s a link; mkdir $(printf 'caf\\351'); touch $(printf 'caf\\351')/x")
    desk.shell("cd out; chmod 0 locked closed; chmod 444 blind")
    pulled = desk.attempt("vm_pull", guest_path="~/out", host_path="got")
    desk.shell("chmod 755 out/closed out/blind")
    assert tree_of(work / "got") == {"a": b"x\n", "z": b"x\n", "empty": True, "blind": True}
    why = reasons(pulled)
    assert set(why) == {"locked", "closed", "blind/x", "pipe", "link", "caf\ufffd"} and pulled["left_out_count"] == 6
    assert all("denied" in why[name] for name in ["locked", "closed", "blind/x"]) and "Unicode" in why["caf\ufffd"]


def test_a_push_brings_all_but_what_it_lists(account):
    if os.geteuid() == 0 and not account["wrapper"]:
        pytest.skip("root can read everything")
    source = account["home"] / "work" / "app"
    (source / "closed").mkdir(parents=True)
    for name in ["a", "locked", "closed/x", "z"]:
        (source / name).write_text("x")
    (source / "link").symlink_to("a")
    for name in ["locked", "closed"]:
        (source / name).chmod(0)
    with Server(**account, cwd=source.parent) as server:
        server("vm_start")
        pushed = server.attempt("vm_push", host_path="app", guest_path="~/app")
        (source / "closed").chmod(0o755)
        assert server.shell("ls app; cat app/*").split() == ["a", "link", "z", "xxx"]
        assert (set(reasons(pushed)), pushed["followed_links"]) == ({"locked", "closed"}, ["link"])


@pytest.mark.parametrize("tool", ["vm_push", "vm_pull"])
def test_a_file_and_a_folder_of_one_name_leave_each_other_alone(desk, work, tool):
    desk.shell("mkdir -p app/one/deep; cd app; printf guest | tee one/deep/x > two")
    (work / "app/two/deep").mkdir(parents=True)
    for name in ["one", "two/deep/x"]:
        (work / "app" / name).write_text("host")
    source, target = (work / "app", desk.files / "app")[:: 1 if tool == "vm_push" else -1]
    (source / "z").write_text("z")
    (source / "linked").write_text("file")
    (target / "linked").symlink_to("z")
    before = tree_of(source), tree_of_files(target)
    result = desk.attempt(tool, host_path="app", guest_path="~/app")
    assert (tree_of(source), tree_of_files(target)) == (before[0], before[1] | {"z": b"z"})
    folder = "two" if tool == "vm_push" else "one"
    assert set(reasons(result)) == {"one", "two", "linked", f"{folder}/deep", f"{folder}/deep/x"}
    assert (target / "linked").is_symlink()


def tree_of_files(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_a_transfer_in_which_everything_fails_is_an_error(desk, work):
    (work / "a").write_text("x")
    desk.shell("mkdir -m 555 closed")
    assert list(reasons(desk.refused("failed", "vm_push", host_path=".", guest_path="~/closed"))) == ["a"]


def test_a_list_that_is_cut_says_so_and_starts_with_the_failures(desk, work):
    desk.shell("mkdir out; cd out; seq -f .%g 80 | xargs touch; touch a locked; chmod 0 locked")
    whole = desk("vm_pull", guest_path="~/out", host_path=".")
    cut = desk("vm_pull", guest_path="~/out", host_path=".", max_chars=400)
    assert os.listdir(work) == ["a"] and len(whole["left_out"]) == 81 and "truncated" not in whole
    assert (cut["left_out"][0]["path"], cut["left_out_count"], cut["truncated"]) == ("locked", 81, True)


def test_a_users_file_that_is_named_like_a_part_is_a_file_like_any_other(desk, work):
    names = [".deskglove-x.part", ".deskglove-0123456789abcdef.part"]
    desk.shell(f"mkdir out; cd out; printf mine | tee {' '.join(names)}")
    expected = dict.fromkeys(names, b"mine")
    desk("vm_pull", guest_path="~/out", host_path="got")
    assert tree_of(work / "got") == expected
    desk("vm_push", host_path="got", guest_path="~/back")
    desk("vm_files", action="copy", path="~/back", to="~/copy")
    assert tree_of(desk.files / "copy") == expected
    assert {entry["path"] for entry in desk("vm_files", action="list", path="~/out")["entries"]} == set(names)
    (work / "none").mkdir()
    assert set(desk("vm_push", host_path="none", guest_path="~/out", mode="mirror")["deletions"]) == set(names)


def test_a_transfer_opens_nothing_to_more_users(desk, work):
    desk.shell("mkdir -p out/keys/deep; cd out; touch keys/id group fixed run")
    desk.shell("cd out; chmod 750 . run; chmod 700 keys keys/deep; chmod 640 group; chmod 444 fixed")
    expected, mirror = modes(desk.files / "out"), {"host_path": "got", "guest_path": "~/mirrored", "mode": "mirror"}
    desk("vm_pull", guest_path="~/out", host_path="got")
    assert modes(work / "got") == expected
    desk("vm_push", host_path="got", guest_path="~/pushed")
    desk("vm_push", **mirror, phase="apply", plan_id=desk("vm_push", **mirror)["plan_id"])
    assert modes(desk.files / "pushed") == modes(desk.files / "mirrored") == expected


def test_a_link_into_a_name_that_is_not_unicode_is_no_empty_folder(desk, work):
    desk.shell("name=$(printf 'caf\\351'); mkdir $name; touch $name/x; ln -s $name link")
    assert "Unicode" in desk.refused("invalid_argument", "vm_pull", guest_path="~/link", host_path="got")["reason"]
    assert os.listdir(work) == []
