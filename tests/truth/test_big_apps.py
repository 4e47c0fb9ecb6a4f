"""Firefox's own interface, GIMP 2, VLC, LibreOffice and an editor, each judged by what it stores or by a title."""

import re
import zipfile
from xml.etree import ElementTree

import pytest
from browser_harness import Page, firefox
from harness import IS_FULL, eventually
from truth_harness import TRUTH_FIXTURES, becomes, only, tree

pytestmark = pytest.mark.skipif(not IS_FULL, reason="runs with --full")

OFFICE_SETTINGS = ".config/libreoffice/4/user/registrymodifications.xcu"
TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
LETTER = """<?xml version="1.0"?><office:document xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0" office:version="1.2"
office:mimetype="application/vnd.oasis.opendocument.text"><office:body><office:text>{}</office:text></office:body>
</office:document>"""


@pytest.fixture
def desk(truth_server):
    """A sandbox for one test. It keeps its files, since these apps take long to make their profiles."""
    truth_server("vm_start")
    yield truth_server
    truth_server("vm_turn_off")
    truth_server("vm_end_turn")


def await_control(desk, handle, timeout_ms=60_000, **selector):
    desk("vm_wait", kind="control_exists", handle=handle, **selector, timeout_ms=timeout_ms, **{"assert": True})


def await_window(desk, title):
    return desk("vm_wait", kind="window_exists", title_contains=title, timeout_ms=15_000, **{"assert": True})["handle"]


def await_text(file, text):
    eventually(lambda: file.exists() and text in file.read_text(), timeout=20)


@pytest.fixture
def page(desk):
    page = Page(desk, firefox)
    await_control(desk, **page.document)
    return page


def test_the_address_bar_of_firefox_is_read_and_set(desk, page):
    bar = {"handle": page.handle, "control_type": "ComboBox", "name_contains": "enter address"}
    assert desk("vm_read", **bar)["text"].endswith(page.name)
    name = page.put("<p>Next")
    result = desk("vm_set_value", **bar, value=f"{page.origin}/{name}")
    if name not in desk.window(page.handle)["title"]:
        desk("vm_key", **bar, keys="enter")
    await_window(desk, name)
    assert result["verified"] is not False


def test_an_item_of_the_main_menu_of_firefox_is_clicked(desk, page):
    desk("vm_click", **page.control("Firefox", control_type="Button"))
    desk("vm_click", **page.control("Settings", control_type="Button"))
    assert await_window(desk, "Settings") == page.handle


def test_a_submenu_of_firefox_is_listed_and_keeps_clicks_from_the_window(desk, page):
    desk("vm_key", handle=page.handle, keys="alt+v")
    desk("vm_invoke", **page.control("Zoom", control_type="MenuItem"))
    assert only(tree(desk, handle=page.handle), name="Zoom In").rect
    refusal = desk.attempt("vm_invoke", **page.control("Firefox", control_type="Button"), timeout_ms=0)
    desk("vm_invoke", **page.control("Zoom In", control_type="MenuItem"))
    becomes(lambda: page("devicePixelRatio > 1"), True)
    assert (refusal.get("error"), refusal.get("dispatched")) == ("covered", False)


def test_a_setting_of_firefox_is_listed_and_changed(desk, page):
    desk("vm_key", handle=page.handle, keys="ctrl+l")
    desk("vm_type", handle=page.handle, text="about:preferences#downloads\n")
    await_window(desk, "Settings")

    def boxes():
        lines = tree(desk, handle=page.handle)
        return [line for line in lines if line.control_type == "CheckBox" and "where to save" in line.name]

    (box,) = eventually(boxes)
    result = desk("vm_invoke", **box.target)
    profile = max(desk.files.glob("firefox-*"), key=lambda folder: (folder / "user.js").stat().st_mtime)
    await_text(profile / "prefs.js", '"browser.download.useDownloadDir", false')
    assert result["verified"] is True


def test_the_menus_and_preferences_of_gimp_2_are_operated(desk):
    desk.shell("rm -f .config/GIMP/*/gimprc")
    gimp = desk("vm_launch", path="gimp", args=["--no-splash", "--no-data", "--no-fonts"], wait_window_ms=120_000)
    await_control(desk, gimp["handle"], control_name="Edit", timeout_ms=20_000)
    desk("vm_click", handle=gimp["handle"], control_name="Edit")
    assert only(tree(desk, handle=gimp["handle"]), name="Preferences").actions == ["Invoke"]
    desk("vm_click", handle=gimp["handle"], control_name="Preferences")

    dialog = await_window(desk, "Preferences")
    levels = only(tree(desk, handle=dialog), name="Minimal number of undo levels:", control_type="Spinner")
    result = desk("vm_set_value", **levels.target, value=9)
    desk("vm_click", handle=dialog, control_name="OK")
    await_text(desk.files / ".config/GIMP/2.10/gimprc", "(undo-levels 9)")
    assert result["verified"] is True


def test_a_radio_button_of_vlc_turns_the_page(desk):
    player = desk("vm_launch", path="vlc", args=["--no-qt-privacy-ask"])["handle"]
    desk("vm_key", handle=player, keys="ctrl+p")
    dialog = await_window(desk, "Simple Preferences")
    result = desk("vm_invoke", handle=dialog, control_name="All", control_type="RadioButton")
    becomes(lambda: desk.window(dialog)["title"], "Advanced Preferences", timeout=10)
    assert result["verified"] is True


def office(desk, program, *args):
    desk.shell(f"install -Dm644 '{TRUTH_FIXTURES}/office_settings.xcu' {OFFICE_SETTINGS} && rm -f .~lock.*")
    handle = desk("vm_launch", path=program, args=["--nologo", "--norestore", *args], wait_window_ms=120_000)["handle"]
    await_control(desk, handle, control_type="Document", name_contains="LibreOffice")
    return handle


def writer(desk, paragraphs):
    body = "".join(f"<text:p>{paragraph}</text:p>" for paragraph in paragraphs)
    desk("vm_exec", command='echo "$LETTER" > letter.fodt', env={"LETTER": LETTER.format(body)})
    return office(desk, "lowriter", "letter.fodt")


def paragraphs_in(xml):
    return ["".join(paragraph.itertext()) for paragraph in ElementTree.fromstring(xml).iter(f"{TEXT}p")]


def saved_letter(desk, handle):
    file = desk.files / "letter.fodt"
    desk("vm_key", handle=handle, keys="ctrl+s")
    eventually(lambda: re.search(r"<meta:generator>.*</office:document>", file.read_text(), re.S), timeout=20)
    return file.read_text()


def test_typing_at_the_end_of_a_long_writer_document_is_verified(desk):
    paragraphs = [f"Part {number}." + " Some words." * 100 for number in range(12)]
    handle = writer(desk, paragraphs)
    desk("vm_key", handle=handle, keys="ctrl+end")
    results = [
        desk("vm_type", handle=handle, control_type="Document", text=" The end."),
        desk("vm_type", handle=handle, text="\nYours, Ada"),
    ]
    assert paragraphs_in(saved_letter(desk, handle)) == [*paragraphs[:-1], f"{paragraphs[-1]} The end.", "Yours, Ada"]
    assert [result["verified"] for result in results] == [True, True]


def test_setting_the_font_size_in_writer_applies_it_to_the_selection(desk):
    handle = writer(desk, ["Dear Ada"])
    desk("vm_key", handle=handle, keys="ctrl+a")
    size = eventually(lambda: [line for line in tree(desk, handle=handle) if line.value == "12 pt"])[-1]
    result = desk("vm_set_value", **size.target, value="17 pt")
    letter = saved_letter(desk, handle)
    assert (paragraphs_in(letter), 'fo:font-size="17pt"' in letter) == (["Dear Ada"], True)
    assert result["verified"] is True


def test_a_combo_box_in_the_options_of_libreoffice_is_named_set_and_read(desk):
    desk("vm_key", handle=writer(desk, ["Dear Ada"]), keys="alt+f12")
    dialog = await_window(desk, "Options")
    desk("vm_click", handle=dialog, control_name="View")
    await_control(desk, dialog, control_name="Icon Size", control_type="Pane")
    combo = only(tree(desk, handle=dialog), name="Toolbar:", control_type="ComboBox")
    # LibreOffice tells the value only by what is selected in the open list.
    assert combo.value is None
    desk("vm_invoke", **combo.target, action="Expand")
    assert "Automatic" in [line.name for line in tree(desk, handle=dialog) if line.has("selected")]
    desk("vm_key", keys="esc")
    result = desk("vm_set_value", **combo.target, value="Large")
    desk("vm_click", handle=dialog, control_name="OK")
    await_text(desk.files / OFFICE_SETTINGS, '"SymbolSet" oor:op="fuse"><value>1</value>')
    assert (result["verified"], result["value"]) == (True, "Large")


def test_the_title_of_a_new_slide_is_typed_exactly(desk):
    desk.shell("rm -f talk.odp")
    handle = office(desk, "loimpress")
    desk("vm_key", handle=handle, keys="ctrl+m")
    await_control(desk, handle, name_contains="PresentationOutliner")
    result = desk("vm_type", handle=handle, name_contains="PresentationTitle", text="Second title")

    desk("vm_key", handle=handle, keys="ctrl+s")
    dialog = await_window(desk, "Save")
    desk("vm_type", handle=dialog, text="/home/sandbox/talk.odp", clear=True)
    desk("vm_click", handle=dialog, control_name="Save", expect={"kind": "window_gone"})
    eventually(lambda: zipfile.is_zipfile(desk.files / "talk.odp"), timeout=30)
    with zipfile.ZipFile(desk.files / "talk.odp") as talk:
        assert [text for text in paragraphs_in(talk.read("content.xml")) if text] == ["Second title"]
    assert result["verified"] is True


def test_a_list_that_its_frame_names_is_filled_in_calc_and_a_menus_toggle_is_not_called_failed(desk):
    desk.shell("echo 0.25 > share.csv && localc --headless --convert-to fods share.csv")
    handle = office(desk, "localc", "share.fods")
    bold = desk("vm_invoke", handle=handle, menu="Format > Text > Bold")
    desk("vm_invoke", handle=handle, menu="Format > Cells")
    fields = {"Category": "Percent", "Decimal places": 3}
    result = desk("vm_fill", handle=await_window(desk, "Format Cells"), fields=fields, submit="OK")
    desk("vm_key", handle=handle, keys="ctrl+s")
    await_text(desk.files / "share.fods", "<text:p>25.000%</text:p>")
    assert 'fo:font-weight="bold"' in (desk.files / "share.fods").read_text().split("<office:automatic-styles>")[1]
    assert result["verified"] is True and bold["verified"] is not False


def test_rows_of_settings_are_filled_by_their_names_in_gnome_text_editor(desk):
    desk.shell("gsettings reset-recursively org.gnome.TextEditor")
    handle = desk("vm_launch", path="gnome-text-editor", wait_window_ms=30_000)["handle"]
    desk("vm_invoke", handle=handle, menu="Menu > Preferences")
    fields = {"Display Grid Pattern": True, "Margin Position": 100, "Restore Session": False}
    result = desk("vm_fill", handle=await_window(desk, "Preferences"), fields=fields)
    keys = ["show-grid", "right-margin-position", "restore-session"]
    stored = ["true", "uint32 100", "false"]
    becomes(lambda: [desk.shell(f"gsettings get org.gnome.TextEditor {key}").strip() for key in keys], stored)
    assert result["verified"] is True
