"""One call goes through a whole menu path, and leaves no menu open that it was not asked to open."""

from truth_harness import becomes


def test_a_path_reaches_items_at_any_depth_and_far_down(desk, office):
    for path in ["Edit > Undo", "edit>convert>more>reverse", "Fonts > Font 68"]:
        desk("vm_invoke", handle=office.handle, menu=path)
    becomes(lambda: office.log, ["Undo", "Reverse", "Font 68"])
    desk("vm_invoke", handle=office.handle, menu="Edit > Wrap")
    assert office("[wraps(), shows_menu()]") == [True, False]


def test_a_path_that_fails_chooses_nothing_and_leaves_the_window_as_it_was(desk, office):
    def refused(code, path):
        result = desk.refused(code, "vm_invoke", handle=office.handle, menu=path)
        assert office("[log, shows_menu()]") == [[], False]
        return result

    assert refused("no_control", "Edit > Convert > Lower case")["choices"] == ["Upper case", "More"]
    assert refused("no_control", "File > Open")["choices"] == ["Edit", "Fonts"]
    refused("invalid_argument", "Edit > Undo > All")
    refused("target_disabled", "Edit > Redo")
    desk("vm_type", handle=office.handle, text="ef")
    assert office("state()")["Name"] == "ef"


def test_a_path_with_a_control_goes_through_its_context_menu(desk, office):
    desk("vm_invoke", handle=office.handle, row="Fruit 3", column="Origin", menu="Move > To top")
    becomes(lambda: office.log, ["top 3"])


def test_a_path_starts_afresh_while_another_menu_is_open(desk, office):
    desk("vm_invoke", handle=office.handle, menu="Edit > Convert")
    assert office("shows_menu()")
    desk("vm_invoke", handle=office.handle, menu="Edit > Undo")
    becomes(lambda: office("[log, shows_menu()]"), [["Undo"], False])


def test_a_dialog_comes_with_controls_that_can_be_acted_on(desk, office):
    after = desk("vm_invoke", handle=office.handle, menu="Edit > Preferences")["after"]
    assert after["window"]["title"] == "Preferences" and after["controls"].count("Author") == 1
    blocked = desk.refused("target_disabled", "vm_click", **office.control("Save"))
    assert blocked["act_on"] == after["window"]["handle"]
    (line,) = (line for line in after["controls"].splitlines() if '"Close"' in line)
    desk("vm_click", observation_id=after["observation_id"], index=int(line.strip(" [").split("]")[0]))
    becomes(lambda: desk.window(after["window"]["handle"]), None)


def test_a_submenu_that_slides_in_is_followed_and_the_items_that_it_replaced_are_refused(desk, gtk4):
    app = gtk4("sliding_menu")
    for _ in range(2):
        desk("vm_invoke", handle=app.handle, menu="Document > Export > As PDF")
    becomes(lambda: app.log, ["pdf", "pdf"])
    desk("vm_invoke", handle=app.handle, menu="Document")
    found = desk("vm_find_controls", handle=app.handle, control_name="New", control_type="MenuItem")
    assert desk("vm_invoke", handle=app.handle, menu="Export")["verified"] is not False
    desk.refused("no_control", "vm_click", observation_id=found["observation_id"], index=found["matches"][0]["index"])
    desk("vm_invoke", handle=app.handle, menu="As PDF")
    becomes(lambda: app.log, ["pdf"] * 3)
