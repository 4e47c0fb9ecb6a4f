"""A Chromium that has the extension, and no debugging port."""

import json

import pytest
from harness import Server, eventually, middle
from live_harness import LivePage, Mirror
from windows_harness import IS_NATIVE

pytestmark = pytest.mark.frameworks
PROGRAM = "/run/deskglove/deskglove"


@pytest.fixture
def extension(request):
    """The flag that does what Load unpacked does."""
    desk = pytest.skip("it needs a sandbox") if IS_NATIVE else request.getfixturevalue("desk")
    return "--load-extension=" + desk.shell(f"{PROGRAM} install --browser").split("and pick ")[1].strip()


@pytest.fixture
def page(extension, desk):
    return LivePage(desk, inspect=False, flags=[extension, "--window-size=900,700"])


def dom_of(desk, handle, automation_id="heading"):
    tree = Mirror(desk, handle, view="visual")
    tree.until(lambda: tree.keys(framework="chromium", automation_id=automation_id), timeout=60)
    return tree


@pytest.mark.smoke
def test_the_dom_is_read_patched_and_edited(page, desk):
    dom = dom_of(desk, page.handle)
    assert "remote-debugging" not in desk.shell("cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' '; true")
    heading = dom.key(automation_id="heading", control_type="h1")
    assert dom.keys(automation_id="shaded") and "hunter2" not in json.dumps(dom.nodes) and not dom.errors

    dom.settle()
    page("stage.innerHTML = '<p id=news>Fresh</p>'")
    events = dom.update(wait_ms=20_000)
    assert not dom.last["snapshot"] and ("added", "news") in [
        (own["event"], own.get("automation_id")) for own in events
    ]

    assert dom.set(heading, "style.color", "green")["verified"]
    assert page("getComputedStyle(heading).color") == "rgb(0, 128, 0)"
    assert dom.clear(heading, "style.color")["verified"] and page("getComputedStyle(heading).color") == "rgb(0, 0, 255)"
    read = desk("vm_read", handle=page.handle)
    assert "DOM" in read["source"] and "# Live" in read["text"] and "Fresh" in read["text"]


def test_rectangles_hold_below_the_browsers_notice_and_in_another_sites_frame(page, desk):
    frame = f'<iframe src="{page.url.replace("127.0.0.1", "localhost")[:-4]}framed"></iframe>'
    page(f"document.getElementById('frames').innerHTML = {frame!r}; onmessage = (event) => log.push(event.data); 0")
    page("go.onclick = (e) => log.push([e.offsetX - go.clientWidth / 2, e.offsetY - go.clientHeight / 2]); 0")
    dom = dom_of(desk, page.handle, "framed")
    dom.settle()
    for name in ["go", "framed"]:
        x, y = middle(dom.node(automation_id=name)["rect"])
        desk("vm_click", x=x, y=y)
    dom.until(lambda: len(page.log) == 2)
    assert all(abs(offset) <= 2 for offsets in page.log for offset in offsets), page.log


def test_each_window_gives_the_tab_that_it_shows(page, desk):
    dom = dom_of(desk, page.handle)
    page("void (go.onclick = () => window.tab = open('/framed'))")
    desk("vm_click", handle=page.handle, control_name="Go", timeout_ms=20_000)
    dom.until(lambda: dom.keys(automation_id="framed") and not dom.keys(automation_id="heading"))
    desk("vm_key", handle=page.handle, keys="ctrl+1")
    dom.until(lambda: dom.keys(automation_id="heading"))

    page("void (go.onclick = () => window.twin = open('/framed', '', 'popup'))")
    desk("vm_click", handle=page.handle, control_name="Go", timeout_ms=20_000)
    eventually(lambda: page("window.twin?.framed && (twin.document.title = document.title)"))
    (twin,) = eventually(
        lambda: [w for w in desk("vm_windows")["windows"] if w["handle"] != page.handle and "live" in w["title"]]
    )
    twins = dom_of(desk, twin["handle"], "framed")
    twins.set(twins.key(automation_id="framed"), "text", "Second")
    dom.set(dom.key(automation_id="heading"), "text", "First")
    first, second, hidden = page("[heading.textContent, twin.framed.textContent, tab.framed.textContent]")
    assert (first, second) == ("First", "Second") and hidden not in (first, second)


def test_a_page_or_window_that_is_closed_to_it_is_named_and_keeps_its_accessibility_view(page, desk):
    dom = dom_of(desk, page.handle)
    private = desk("vm_launch", path="chromium", args=["--incognito", page.url.replace("/live", "/framed")])["handle"]
    eventually(lambda: "New" not in desk.window(private)["title"])
    other = Mirror(desk, private, view="visual")
    assert "private window" in other.errors["chromium"]["next"] and not other.keys(automation_id="heading")

    desk("vm_key", handle=page.handle, keys="ctrl+l")
    desk("vm_type", handle=page.handle, text="chrome://version\n")
    dom.until(lambda: "keeps extensions out" in dom.errors.get("chromium", {}).get("reason", ""))
    assert not dom.keys(automation_id="heading") and dom.keys(control_type="Button", name="Reload")


def test_an_edit_meant_for_a_private_twin_does_not_reach_the_page_in_sight(page, desk):
    desk("vm_window", handle=page.handle, action="maximize")
    dom_of(desk, page.handle)
    page("document.title = 'Twin'")
    private = desk("vm_launch", path="chromium", args=["--incognito", "data:text/html,<title>Twin</title>"])["handle"]
    desk("vm_window", handle=private, action="maximize")
    eventually(lambda: desk.window(private)["title"] == desk.window(page.handle)["title"])
    for front in [private, page.handle]:
        desk("vm_window", handle=front, action="activate")
        tree = Mirror(desk, private, view="visual")
        assert "chromium" in tree.errors and not tree.keys(automation_id="heading")
    dom_of(desk, page.handle)


@pytest.mark.parametrize("title", ["'שלום'", "'x'.repeat(2000)"])
def test_any_title_leads_to_its_page(page, desk, title):
    dom_of(desk, page.handle)
    page(f"document.title = {title}")
    eventually(lambda: "live" not in desk.window(page.handle)["title"])
    assert Mirror(desk, page.handle, view="visual").keys(framework="chromium", automation_id="heading")


def test_cancel_in_the_browsers_notice_stops_every_agent(page, desk):
    dom = dom_of(desk, page.handle)
    heading = dom.key(automation_id="heading")
    desk("vm_click", handle=page.handle, control_type="Button", control_name="Cancel", timeout_ms=20_000)
    dom.until(lambda: "turned the extension off" in dom.errors.get("chromium", {}).get("reason", ""))
    assert desk.attempt("vm_set_property", handle=page.handle, key=heading, property="text", value="Wrong").is_error
    with Server(desk.home, vm="test") as other:
        assert "DOM" not in other("vm_read", handle=page.handle)["source"]
    assert page("heading.textContent") == "Live"


@pytest.mark.skipif(IS_NATIVE, reason="it would change this user's browsers")
def test_on_windows_the_host_is_registered_and_removed(windows):
    def registered():
        found = windows.run("reg", "query", r"HKCU\Software\Microsoft\Edge\NativeMessagingHosts\deskglove.browser")
        return found.stdout.decode().partition("REG_SZ")[2].strip()

    assert windows.run(windows.exe, "install", "--browser").returncode == 0
    manifest = registered()
    assert json.loads(windows.run("cmd", "/c", "type", manifest).stdout)["path"] == windows.path(windows.exe)
    assert windows.run(windows.exe, "uninstall", "--browser").returncode == 0
    assert not registered() and not windows.run("cmd", "/c", "type", manifest).stdout
