"""Whole tasks in real apps, each judged by a file, a web server or a second accessibility reader."""

import json
import zipfile

import pytest
from harness import FIXTURES, SYSTEM_PYTHON, eventually
from PIL import ImageChops

TEXT = "héllo Ñandú 日本語 🙂"
QUIET_OFFICE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Misc">
<prop oor:name="ShowTipOfTheDay"><value>false</value></prop></item></oor:items>"""


def witness(desk, app, role):
    return json.loads(desk.shell(f"{SYSTEM_PYTHON} '{FIXTURES}/atspi_probe.py' {app} '{role}'"))


def saved(path):
    return eventually(lambda: path.exists() and path.read_bytes())


def open_save_dialog(desk, handle):
    expect = {"kind": "control_exists", "control_type": "Button", "control_name": "Cancel", "timeout_ms": 30_000}
    (dialog,) = desk("vm_key", handle=handle, keys="ctrl+s", expect=expect)["effect"]["opened"]
    return dialog["handle"]


def test_mousepad_saves_through_the_file_dialog(desk):
    editor = desk("vm_launch", path="mousepad")["handle"]
    assert desk("vm_type", handle=editor, text=TEXT)["verified"] is True
    assert desk("vm_read", handle=editor)["text"] == TEXT
    dialog = open_save_dialog(desk, editor)
    desk("vm_type", handle=dialog, control_name="Name:", text="note.txt", clear=True)
    desk("vm_click", handle=dialog, control_name="Save", expect={"kind": "window_gone"})
    assert saved(desk.files / "note.txt") == TEXT.encode()


def test_a_file_far_down_the_open_dialog_is_opened(desk):
    desk.shell("mkdir notes && cd notes && for n in $(seq 100 180); do echo note $n > $n.txt; done")
    editor = desk("vm_launch", path="mousepad", args=["~/notes/100.txt"])["handle"]
    opened = desk("vm_key", handle=editor, keys="ctrl+o", expect={"kind": "window_exists", "timeout_ms": 30_000})
    dialog = opened["effect"]["opened"][0]["handle"]
    desk("vm_click", handle=dialog, control_name="175.txt", count=2, timeout_ms=30_000)
    eventually(lambda: "175.txt" in desk.window(editor)["title"])


def test_a_calculator_multiplies(desk):
    calculator = desk("vm_launch", path="galculator")["handle"]
    for key in "7*6=":
        desk("vm_click", handle=calculator, control_type="Button", control_name=key)
    assert desk("vm_read", handle=calculator, control_type="Edit")["text"] == "42"
    assert witness(desk, "galculator", "text")[0]["text"] == "42"


@pytest.mark.parametrize("factory", ["gtk3-widget-factory", "gtk4-widget-factory"])
def test_a_check_box_and_a_combo_box_change_in_the_widget_factory(desk, factory):
    handle = desk("vm_launch", path=factory)["handle"]

    def first_usable(control_type, wanted):
        found = desk("vm_find_controls", handle=handle, control_type=control_type, max_matches=100)
        match = next(m for m in found["matches"] if m["enabled"] and not m["state"]["offscreen"] and wanted(m))
        return {"observation_id": found["observation_id"], "index": match["index"]}, match

    def ticked():
        return sum(box["checked"] for box in witness(desk, factory, "check box"))

    before = ticked()
    box, _ = first_usable("CheckBox", lambda match: match["state"]["toggle"] == "off")
    assert desk("vm_invoke", **box)["verified"] is True
    assert ticked() == before + 1

    combo, _ = first_usable("ComboBox", lambda match: match["value"] == "comboboxentry")
    if factory.startswith("gtk3"):
        assert desk("vm_set_value", **combo, value="Mickey Mouse")["verified"] is True
    else:
        # GTK 4 does not tell the text of these items, so the second one is picked by its place.
        desk("vm_invoke", **combo, action="Expand")
        items = desk("vm_find_controls", **combo, control_type="MenuItem")
        desk("vm_click", observation_id=items["observation_id"], index=items["matches"][1]["index"])
    assert "Mickey Mouse" in [combo["text"] for combo in witness(desk, factory, "combo box")]


def test_featherpad_takes_text(desk):
    note = desk.files / "note.txt"
    desk.shell("touch ~/note.txt")
    editor = desk("vm_launch", path="featherpad", args=["~/note.txt"])["handle"]
    eventually(lambda: "note.txt" in desk.window(editor)["title"])
    assert desk("vm_type", handle=editor, text=TEXT)["verified"] is True
    desk("vm_key", handle=editor, keys="ctrl+s")
    assert saved(note).decode().rstrip("\n") == TEXT


def test_a_chromium_form_is_read_filled_and_sent(desk, browser):
    page = browser()
    desk("vm_wait", kind="control_exists", **page.control("Send"), **{"assert": True})
    markdown = desk("vm_read", handle=page.handle)["text"]
    assert markdown.startswith(f"# Order fruit\n\nSee the [terms]({page.url}terms) first.\n\n- Fresh\n- Cheap\n\n")
    assert "| Fruit | Price |\n| --- | --- |\n| Pear | 3 |" in markdown

    assert desk("vm_set_value", handle=page.handle, automation_id="customer", value=TEXT)["verified"] is True
    typed = desk("vm_type", **page.control("Passphrase"), text="open sesame", observe_after="controls")
    assert typed["verified"] is None and "sesame" not in str(typed)
    assert desk("vm_set_value", **page.control("Fruit"), value="Quince")["verified"] is True
    assert desk("vm_set_value", **page.control("Copies"), value=4)["verified"] is True
    assert desk("vm_invoke", **page.control("Gift"))["verified"] is True
    assert desk("vm_type", **page.control("Notes"), text="one\ntwo")["verified"] is True
    assert page.send() == {
        "customer": TEXT,
        "passphrase": "open sesame",
        "fruit": "Quince",
        "copies": "4",
        "gift": "on",
        "notes": "one\r\ntwo",
    }


def test_calc_computes_a_formula(desk):
    desk(
        "vm_exec",
        command='mkdir -p "$P" && echo "$X" > "$P/registrymodifications.xcu"',
        env={"P": ".config/libreoffice/4/user", "X": QUIET_OFFICE},
    )
    calc = desk("vm_launch", path="localc", args=["--nologo"], wait_window_ms=120_000)["handle"]
    desk("vm_wait", kind="control_exists", handle=calc, control_type="Table", timeout_ms=60_000, **{"assert": True})

    empty = desk("vm_observe", handle=calc, controls=True)
    assert empty["controls_truncated"] and "1048576 rows" in empty["truncated_because"]
    assert len(empty["controls"]) < 30_000
    assert desk("vm_find_controls", handle=calc, control_name="no such thing")["status"] == "incomplete"

    desk("vm_type", handle=calc, control_name="B2", text="6\t7\t=B2*C2\n", timeout_ms=30_000)
    assert desk("vm_set_value", handle=calc, control_name="A1", value="Total")["verified"] is True
    assert desk("vm_read", handle=calc, range="A1:D2")["rows"] == [["Total", "", "", ""], ["", "6", "7", "42"]]
    filled = desk("vm_observe", handle=calc, diff_from=empty["observation_id"])
    assert any('"D2"' in line and 'value="42"' in line for line in filled["controls_diff"]["added"])
    assert ImageChops.difference(empty.image, filled.image).getbbox()
    assert desk.find(calc, control_name="D2")["index"] == desk.find(calc, control_name="D2")["index"]
    desk.refused("invalid_argument", "vm_set_value", handle=calc, control_name="A1", value="a\tb")
    desk("vm_type", handle=calc, control_name="A4", text="Item\tPrice\tID\n")
    desk("vm_type", handle=calc, control_name="A5", text="Pear\n")
    for row, column, value in [("Pear", "Price", "3"), (1, "ID", "x"), (5, "D", "y")]:
        desk("vm_set_value", handle=calc, row=row, column=column, value=value)
    assert desk("vm_read", handle=calc, range="A5:D6")["rows"] == [["Pear", "3", "", "y"], ["", "", "x", ""]]

    dialog = open_save_dialog(desk, calc)
    desk("vm_type", handle=dialog, text="/home/sandbox/sums.ods", clear=True)
    desk("vm_click", handle=dialog, control_name="Save", expect={"kind": "window_gone"})
    eventually(lambda: zipfile.is_zipfile(desk.files / "sums.ods"), timeout=30)
    content = zipfile.ZipFile(desk.files / "sums.ods").read("content.xml").decode()
    assert 'table:formula="of:=[.B2]*[.C2]" office:value-type="float" office:value="42"' in content
