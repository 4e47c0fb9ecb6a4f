"""A page that is read in bulk has the same tree as one that is read node by node."""

import re

import pytest
from browser_harness import Page
from harness import CHROMIUM_FLAGS
from truth_harness import becomes

PART = """<h2>Chapter {0}</h2><p>Text {0} with <b>bold {0}</b> and <a href=#>link {0}</a> after it
<ul><li>Point {0}<li><a href=# id=a{0}>Item {0}</a></ul><ol><li>Step {0}</ol>
<table><tr><th>Key<th>Value<tr><td>Cell {0}<td><button {1}>Edit</button><tr><td>Same<td>Same</table>
<div onclick="">Card {0}</div><div tabindex=0>Focusable {0}</div><div role=button>Drawn {0}</div>
<input title="Note {0}" value="{2}"><input type=password title="Pin {0}" value=secret{0}><input placeholder="Hint {0}">
<input aria-hidden=true><label><input type=checkbox {3}>Box {0}</label><select><option>One {0}</select>
<div style="text-transform:uppercase">loud {0}</div><span style="visibility:hidden">Unseen {0}</span>
<div style="display:flex;flex-direction:row-reverse"><button>First</button><button>Second</button></div>
<details><summary>More {0}</summary>Folded {0}</details><div style="overflow:auto;height:20px"><p>A {0}<p>B {0}</div>"""
PAGE = "".join(
    PART.format(number, "disabled" * (number % 3 == 0), "filled" * (number % 2), "checked" * (number % 2))
    for number in range(40)
)
PLACE = re.compile(r"\((-?\d+),(-?\d+) (\d+)x(\d+)\)")
WHOLE = {"offscreen": True, "controls": True, "screenshot": False, "max_nodes": 20_000, "max_chars": 4_000_000}


@pytest.fixture(scope="module", params=["1", "1.5"], ids="scale {}".format)
def page(request, desk):
    flags = [*CHROMIUM_FLAGS, f"--force-device-scale-factor={request.param}", f"--user-data-dir=bulk-{request.param}"]
    page = Page(desk, lambda desk, url: desk("vm_launch", path="chromium", args=[*flags, url], inspect=True))
    page.show(PAGE)
    yield page
    desk("vm_window", handle=page.handle, action="close")


def lines_of_page(tree):
    lines = [line.strip() for line in tree.splitlines()]
    return lines[next(position for position, line in enumerate(lines) if "] Document" in line) :]


def edges_of(line):
    left, top, width, height = map(int, place.groups()) if (place := PLACE.search(line)) else (0, 0, 0, 0)
    return left, top, left + width, top + height


def test_the_tree_is_the_one_that_a_walk_gives(desk, page):
    for scrolled in [0, 3000]:
        page(f"scrollTo(0, {scrolled})")
        desk("vm_wait", kind="screen_still", handle=page.handle, duration_ms=800)
        # A subtree is never read in bulk.
        walked = lines_of_page(desk("vm_observe", **desk.find(**page.document), **WHOLE)["controls"])
        bulk = lines_of_page(desk("vm_observe", handle=page.handle, fresh=True, **WHOLE)["controls"])
        assert 1000 < len(walked) <= len(bulk)
        for one, other in zip(walked, bulk, strict=False):
            # The browser rounds a scaled place in two steps, so its edges may be a pixel off.
            edges = zip(edges_of(one), edges_of(other), strict=True)
            assert PLACE.sub("", one) == PLACE.sub("", other) and all(abs(a - b) <= 1 for a, b in edges), (one, other)


def test_an_index_from_a_bulk_read_is_acted_on(desk, page):
    page("a39.onclick = () => (window.was = 'clicked'), 0")
    seen = desk("vm_observe", handle=page.handle, fresh=True, **WHOLE)
    (index,) = re.findall(r'\[(\d+)\] Hyperlink "Item 39"', seen["controls"])
    desk("vm_click", observation_id=seen["observation_id"], index=int(index))
    becomes(lambda: page("window.was ?? null"), "clicked")
