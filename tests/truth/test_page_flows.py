"""Forms, tables, menus, dialogs, loading and held input in web pages, in each browser."""

import time

import pytest
from browser_harness import Page, chromium, firefox
from harness import pixel_of
from truth_harness import becomes

LOG = "<script>log = []</script>"
FORM = """<form id=f onsubmit="log.push(Object.fromEntries(new FormData(f))); return false">
<label>Name * <input name=name></label><label><input type=checkbox name=urgent> Urgent</label>
<label for=s>Size</label><select id=s name=size><option>Small<option>Large</select>
<div style="height:1500px"></div><fieldset><legend>Delivery</legend>
<label><input type=radio name=by value=post checked>Post</label><label><input type=radio name=by value=van>Van</label>
</fieldset><label>Notes <textarea name=notes></textarea></label><button>Send</button></form>"""
ROW = """<tr><td>{0}<td>Order {0}<td><input id=n{0} aria-label=Note>
<td><button onclick="log.push({0})" {1}>Ship</button>"""
TABLE = "<table border><tr><th>Id<th>Order<th>Note<th>Action" + "".join(
    ROW.format(number, "disabled" * (number == 1)) for number in range(1, 61)
)
MENU = """<button aria-haspopup=menu aria-expanded=false id=b onclick="show(true)">Actions</button>
<div role=menu id=m hidden><div role=menuitem onclick="show(false); d.showModal()">Rename…</div></div>
<dialog id=d aria-label=Rename><label>New name <input></label><button onclick="d.close()">Done</button></dialog>
<script>show = (on) => (m.hidden = !(b.ariaExpanded = on)); onkeydown = () => show(false)</script>"""
RECORDER = """<div role=application aria-label=Pad tabindex=0 id=pad style="height:400px">Draw</div><script>
for (const type of ["pointerdown", "pointermove", "pointerup", "keydown", "keyup"])
  pad.addEventListener(type, (event) => {
    if (event.repeat || (type == "pointermove" && !event.buttons)) return;
    // A busy browser hands over several moves in one event.
    for (const own of type == "pointermove" ? event.getCoalescedEvents() : [event])
      log.push({type, x: own.screenX, y: own.screenY, what: event.key ?? event.button, at: event.timeStamp});
  })</script>"""
CARD = """<div style="height:110px"><h3 style="margin:0 0 50px">{0}</h3>
<span onclick="log.push('{0}'); this.parentNode.remove()">Delete</span></div>"""


@pytest.fixture(scope="module", params=[chromium, firefox])
def page(request, desk):
    page = Page(desk, request.param)
    yield page
    desk("vm_window", handle=page.handle, action="close")


def test_a_long_form_is_shown_whole_filled_and_sent(desk, page):
    page.show(LOG + FORM)
    shown = desk("vm_move", **page.document, observe_after="interactive")["after"]["controls"]
    assert '"Send"' in shown and "Reload" not in shown
    fields = {"Name": "Ada", "Urgent": True, "Size": "Large", "Delivery": "Van", "Notes": "one\ntwo"}
    result = desk("vm_fill", handle=page.handle, fields=fields, submit="Send")
    becomes(lambda: page("log"), [{"name": "Ada", "urgent": "on", "size": "Large", "by": "van", "notes": "one\ntwo"}])
    assert result["verified"] is True


def test_a_control_in_a_row_is_named_by_a_cell_a_position_or_a_count(desk, page):
    page.show(LOG + TABLE)
    desk("vm_click", **page.control("Ship"), row="Order 55")
    desk("vm_invoke", handle=page.handle, row=2, column="Action")
    desk("vm_click", **page.control("Ship"), row="2")
    # The first button is disabled and the count starts off screen, and neither may shift it.
    desk("vm_click", **page.control("Ship"), nth=58)
    desk("vm_click", **page.control("Ship"), nth=3)
    desk.refused("target_disabled", "vm_click", **page.control("Ship"), nth=0, timeout_ms=0)
    becomes(lambda: page("log"), [55, 3, 2, 59, 4])
    desk("vm_set_value", handle=page.handle, row="Order 7", column="Note", value="fragile")
    assert page("n7.value") == "fragile"


def test_a_menu_of_a_page_is_followed_and_its_dialog_comes_with_its_controls(desk, page):
    page.show(MENU)
    assert desk.refused("no_control", "vm_invoke", handle=page.handle, menu="Actions > Cut")["choices"] == ["Rename…"]
    assert page("m.hidden")
    shown = desk("vm_invoke", handle=page.handle, menu="Actions > Rename")["after"]["controls"]
    assert page("d.open") and '"New name"' in shown and "Actions" not in shown


def test_a_page_has_loaded_only_once_all_of_it_has_come(desk, page):
    page.show("<p>Start", is_whole=False)
    desk("vm_wait", kind="control_exists", **page.control("Start"))
    assert desk("vm_wait", kind="page_loaded", handle=page.handle, timeout_ms=300)["satisfied"] is False
    page.finish(f"<a href={page.put('<p>Next')}>On</a><button>Stay</button>")
    assert desk("vm_wait", kind="page_loaded", handle=page.handle)["satisfied"] and page("document.links.length") == 1
    desk.refused(
        "assertion_failed", "vm_click", **page.control("Stay"), expect={"kind": "page_loaded", "timeout_ms": 300}
    )
    page.name = desk("vm_click", **page.control("On"), expect={"kind": "page_loaded"})["expect"]["last"]["page"]
    assert page("[document.readyState, document.body.innerText]") == ["complete", "Next"]


def test_the_old_page_does_not_count_as_loaded_while_the_server_of_the_next_is_silent(desk, page):
    following = page.put("<p>Next")
    page.server(f"silences.setdefault({following!r}, threading.Event()).clear()")
    page.show(f"<a href={following}>On</a>")
    desk("vm_click", **page.control("On"))
    try:
        assert desk("vm_wait", kind="page_loaded", handle=page.handle, timeout_ms=300)["satisfied"] is False
    finally:
        page.server(f"silences[{following!r}].set()")
        page.name = following
    assert desk("vm_wait", kind="page_loaded", handle=page.handle)["last"]["page"] == page("document.title")


def test_a_drag_passes_each_of_its_points(desk, page):
    page.show(LOG + RECORDER)
    seen, pad = desk("vm_observe", handle=page.handle, max_size=0), page.line_of("pad").rect
    way = [[pad[0] + x, pad[1] + y] for x, y in [(50, 50), (90, 200), (94, 204), (200, 60), (300, 220), (50, 50)]]
    start, *via, end = (pixel_of(seen, point) for point in way)
    desk("vm_drag", **{"from": start}, via=[[point["x"], point["y"]] for point in via], to=end)
    events = page("log")
    passed = iter([event["x"], event["y"]] for event in events)
    assert all(point in passed for point in way), (way, events)
    assert [event["type"] for event in events if event["type"] != "pointermove"] == ["pointerdown", "pointerup"]


def test_buttons_and_keys_stay_down_for_their_time_and_no_longer(desk, page):
    page.show(LOG + RECORDER)
    desk("vm_click", **page.control("Pad"), hold_ms=400)
    desk("vm_key", **page.control("Pad"), keys="d", hold_ms=400)
    events = page("log")
    assert [event["what"] for event in events] == [0, 0, "d", "d"]
    assert events[1]["at"] - events[0]["at"] > 390 and events[3]["at"] - events[2]["at"] > 390


def test_the_side_buttons_go_back_and_forward(desk, page):
    page.show("<a href=#end>Down</a><p id=end>End")
    desk("vm_click", **page.control("Down"))
    for button, place in [("back", ""), ("forward", "#end")]:
        desk("vm_click", **page.control("End"), button=button)
        becomes(lambda: page("location.hash"), place)


@pytest.mark.parametrize(("tool", "more"), [("vm_click", {}), ("vm_key", {"keys": "d"})])
def test_a_cancelled_call_lets_go(desk, page, tool, more):
    page.show(LOG + RECORDER)
    holding = desk.begin(tool, **page.control("Pad"), hold_ms=60_000, **more)
    becomes(lambda: page("log.length"), 1, timeout=10)
    holding.cancel()
    becomes(lambda: page("log.map((event) => event.type.endsWith('up'))"), [False, True])


def test_a_screenshot_serves_for_several_clicks_until_a_row_slides_into_place(desk, page):
    page.show(LOG + "".join(map(CARD.format, ["Apples", "Pears and quinces", "Plums", "Cherries", "Figs"])))
    found = desk("vm_find_controls", **page.control("Delete"))["matches"]
    seen = desk("vm_observe", handle=page.handle)
    buttons = [pixel_of(seen, (match["rect"]["left"] + 9, match["rect"]["top"] + 9)) for match in found]
    desk("vm_click", **buttons[4])
    desk("vm_click", **buttons[0])
    for stale in buttons[:2]:
        desk.refused("stale_observation", "vm_click", **stale)
    assert page("log") == ["Figs", "Apples"]


def test_twins_are_refused_at_rest_but_a_missing_control_is_waited_for(desk, page):
    page.show(LOG + "<button id=old>Go</button><button onclick=\"log.push('went')\">Go</button>")
    go = {"handle": page.handle, "control_name": "Go"}
    # A call that waited for its whole 5 s would outlast the twin, and click the other button.
    page("setTimeout(() => old.remove(), 4800)")
    desk.refused("ambiguous_target", "vm_click", **go)
    desk("vm_click", **go, timeout_ms=20_000)
    page("setTimeout(() => (document.querySelector('button').textContent = 'Again'), 2000)")
    desk("vm_click", handle=page.handle, control_name="Again")
    becomes(lambda: page("log"), ["went", "went"])


def test_a_date_is_filled_and_a_choice_may_reload_the_next_field(desk, page):
    page.show("""<label>Due <input type=date id=day></label>
    <label>Country <select onchange="setTimeout(() => (state.innerHTML = '<option>--<option>Other'), 250)">
    <option>Chile<option>Canada</select></label>
    <label>State <select id=state><option>--<option>Other</select></label>""")
    desk.refused("invalid_argument", "vm_fill", handle=page.handle, fields={"Due": "2031-02-30"})
    fields = {"Due": "2031-07-09", "Country": "Canada", "State": "Other"}
    assert desk("vm_fill", handle=page.handle, fields=fields)["verified"]
    time.sleep(0.5)
    assert page("[day.value, state.value]") == ["2031-07-09", "Other"]
