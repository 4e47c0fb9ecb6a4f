"""What ordinary web pages do to an agent: overlays, wrapped links, rich text and dialogs."""

import pytest
from harness import eventually
from live_harness import LivePage


@pytest.fixture
def page(desk, browser):
    page = browser(page="awkward")
    desk("vm_wait", kind="control_exists", **page.control("Bottom"), **{"assert": True})
    return page


def noted(page, *notes):
    eventually(lambda: len(page.notes) >= len(notes))
    return page.notes == list(notes)


def test_a_click_reaches_its_element_or_is_refused(desk, page):
    desk("vm_click", **page.control("read this"))
    error = desk.refused("covered", "vm_click", **page.control("Under", timeout_ms=0))
    assert "Cookie banner" in error["reason"] or "another element" in error["reason"]
    desk("vm_click", **page.control("Bottom"))
    desk("vm_click", **page.control("Top"))
    desk("vm_scroll", **page.control("Top"), delta_y=1, settle_ms=1000)
    desk("vm_click", **page.control("Top"))
    assert noted(page, "wrapped", "bottom", "top", "top")


def test_fields_take_values_without_side_effects(desk, page):
    desk.refused("target_disabled", "vm_type", **page.control("Coupon", timeout_ms=0), text="x")
    assert desk("vm_set_value", **page.control("Chat"), value="one\ntwo")["verified"] is True
    assert desk("vm_set_value", **page.control("Count"), value=7)["verified"] is True
    assert desk("vm_set_value", **page.control("Size"), value=3)["verified"] is True
    assert noted(page, "7", "3")
    assert desk("vm_read", **page.control("Letter"))["text"] == "Dear you\nBye"


def test_a_slider_that_was_dragged_reads_as_the_page_has_it(desk, page):
    size = page.control("Size", control_type="Slider")
    x, y = desk("vm_click", **size)["point"].values()
    for distance in [-40, 40]:
        count = len(page.notes)
        desk("vm_drag", **{"from": [x, y]}, to=[x + distance, y])
        eventually(lambda count=count: len(page.notes) > count)
        assert desk("vm_wait", kind="control_matches", **size, value=page.notes[-1])["satisfied"]


def test_a_date_is_set_part_by_part(desk, page):
    for part, value in [("Month", 3), ("Day", 14), ("Year", 2031)]:
        assert desk("vm_set_value", **page.control(f"{part} Day"), value=value)["verified"] is True
    eventually(lambda: "2031-03-14" in page.notes)


def test_a_password_that_was_tabbed_into_stays_hidden_once_shown(desk, page):
    desk("vm_type", **page.control("User"), text="ann\tq7z")
    shown = desk("vm_click", **page.control("Show"), observe_after="controls", settle_ms=1000)["after"]["controls"]
    assert 'value="ann"' in shown and "q7z" not in shown + desk("vm_read", handle=page.handle)["text"]


def test_a_dialog_is_answered_at_once(desk, page):
    desk("vm_click", **page.control("Delete"), observe_after="none", settle_ms=0)
    desk("vm_click", **page.control("OK"))
    assert noted(page, "true")


def test_a_search_by_name_finds_what_a_walk_of_the_whole_page_finds(desk):
    page = LivePage(desk, inspect=False)
    page("""stage.innerHTML = `<ul>${[...Array(40).keys()].map((n) => `<li>Row ${n} <a href=#>Edit</a>`).join("")}</ul>
        <p>${"Long ".repeat(200)}</p><p id="tip">Described only</p>
        <input aria-describedby="tip"> <button aria-describedby="tip"></button>
        <label>Size <select><option>Small<option>Row 7</select></label> <h2>Edit <button>Edit</button></h2>
        <div contenteditable role="textbox" aria-label="Letter"><p>Dear <a href="#">Letter</a></p><p>Bye</p></div>
        <iframe srcdoc="<button>Framed</button>" style="margin-top: 2000px"></iframe>`""")

    def find(**arguments):
        return desk("vm_find_controls", max_matches=100, **arguments)

    def steady(found):
        # Some seconds after a page has loaded, Chromium adds its memory use to the name of its tab.
        return [match for match in found["matches"] if match["control_type"] != "TabItem"]

    eventually(lambda: find(handle=page.handle, control_name="Framed")["matches"], 30)
    top = find(handle=page.handle, control_type="Window")
    whole = {"observation_id": top["observation_id"], "index": top["matches"][0]["index"]}
    names = ["Edit", "Described only", "Size", "Row 7", "Letter", "Framed", "Order, live", "Reload"]
    for selector in [*({"control_name": name} for name in names), {"name_contains": "ROW 3"}]:
        sieved, walked = find(handle=page.handle, **selector), find(**whole, **selector)
        assert steady(sieved) == steady(walked) != [], selector
        # The tab must agree too, with the search before the walk or with one after it.
        assert walked["matches"] in (sieved["matches"], find(handle=page.handle, **selector)["matches"]), selector
    missed = find(handle=page.handle, control_name="Framde")
    assert missed["status"] == "not_found" and '"Framed"' in missed["near_misses"][0]
