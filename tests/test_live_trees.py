"""Live trees: patches, cursors and keys, judged by what the apps hold."""

import json
import random

import pytest
from harness import App, eventually, name_of, sandbox_processes
from live_harness import LivePage, Mirror


def follow_1000_changes(mirror, app, burst):
    """In bursts, so that some patches hold several changes to one node."""
    stage, chance, left = mirror.key(automation_id="stage"), random.Random(1), 1000
    keys, moves = {}, 0
    while left:
        count = min(left, chance.choice([1, 1, 2, 12]))
        left -= count
        app(burst(count))
        moves += sum("moved" in event for event in mirror.update())
        assert not mirror.last["snapshot"]
        found = list(mirror.below(stage))
        assert [[depth, node["automation_id"], node["name"]] for depth, _, node in found] == app("outline()")
        assert all(keys.setdefault(node["automation_id"], key) == key for _, key, node in found)
    assert moves > 50 and len(set(keys.values())) == len(keys) > 200
    # The window may still be laying itself out.
    mirror.until(lambda: list(mirror.below()) == list(mirror.fresh().below()))


@pytest.mark.timeout(400)
def test_1000_random_changes_in_a_gtk_app(desk):
    app = App(desk, "gtk3_churn.py")
    mirror = Mirror(desk, app.handle, raw=True, offscreen=True)
    follow_1000_changes(mirror, app, lambda count: f"[change_at_random() for _ in range({count})]")


@pytest.mark.timeout(400)
def test_1000_random_changes_in_a_chromium_page(desk):
    page = LivePage(desk)
    mirror = Mirror(desk, page.handle, view="visual")
    follow_1000_changes(mirror, page, lambda count: f"for (let n = 0; n < {count}; n++) changeAtRandom()")


def test_a_waiting_call_returns_just_the_change(desk, app):
    mirror = Mirror(desk, app.handle)
    status = mirror.key(name="Idle")
    mirror.settle()
    waiting = desk.begin("vm_tree_changes", handle=app.handle, cursor=mirror.last["cursor"], wait_ms=200_000)
    desk("vm_wait", kind="sleep", duration_ms=300)
    assert not waiting.done()
    app('status.set_text("Busy")')
    (event,) = waiting.result(timeout=20)["events"]
    assert (event["key"], event["changes"]) == (status, {"name": {"old": "Idle", "new": "Busy"}})


def test_a_change_without_an_event_is_found_by_the_poll(desk):
    page = LivePage(desk)
    mirror = Mirror(desk, page.handle, view="visual")
    mirror.settle()
    waiting = desk.begin(
        "vm_tree_changes", handle=page.handle, view="visual", cursor=mirror.last["cursor"], wait_ms=60_000
    )
    page("document.styleSheets[0].insertRule('#host { visibility: hidden }')")
    mirror.apply(waiting.result())
    assert mirror.node(automation_id="shaded")["rect"] is None


def test_a_large_answer_comes_in_pages_and_an_old_cursor_gets_a_snapshot(desk, app):
    mirror, first = Mirror(desk, app.handle), desk("vm_tree_changes", handle=app.handle, max_chars=1000)
    assert first["truncated"] and len(json.dumps(first["events"], separators=(",", ":"))) <= 1001
    mirror.until(lambda: list(mirror.below()) == list(Mirror(desk, app.handle, max_chars=1000).below()))

    other = mirror.fresh()
    for number in range(40):
        app(f'status.set_text("{number}")')
        other.update()
    mirror.update()
    assert mirror.last["snapshot"] and mirror.keys(name="39")
    assert desk("vm_tree_changes", handle=app.handle, cursor="no cursor")["snapshot"]


def test_the_views_differ_as_they_should(desk, app):
    folded, raw, visual = (Mirror(desk, app.handle, **lens) for lens in [{}, {"raw": True}, {"view": "visual"}])
    assert set(folded.nodes) < set(raw.nodes) <= set(visual.nodes)
    (_, top, window), *_ = visual.below()
    assert (window["framework"], window["name"]) == ("x11", "GTK 3 fixture")
    assert int(window["attributes"]["xid"], 16) == int(app("repr(window.get_window().get_xid())"))
    button = visual.node(under=top, name="First")
    assert button["framework"] == "gtk3" and button["attributes"]
    assert "attributes" not in Mirror(desk, app.handle, view="visual", fast=True).node(name="First")


def test_an_app_that_hangs_loses_no_node(desk, app):
    mirror = Mirror(desk, app.handle, view="visual")
    before = set(mirror.nodes)
    (process,) = sandbox_processes(desk.home, app.path.name)
    process.suspend()
    try:
        answer = desk.attempt("vm_tree_changes", handle=app.handle, view="visual", cursor=mirror.last["cursor"])
    finally:
        process.resume()
    assert answer.get("error") == "target_not_responding" or answer["provider_errors"]
    assert not [event for event in answer.get("events", []) if event["event"] != "changed"]
    app('status.set_text("Back")')
    eventually(lambda: not desk.attempt("vm_tree_changes", handle=app.handle).is_error)
    mirror.until(lambda: mirror.keys(name="Back"))
    assert set(mirror.nodes) == before and not mirror.last["snapshot"]


def test_keys_and_cursors_outlast_the_agent(desk, app):
    mirror = Mirror(desk, app.handle)
    keys = set(mirror.nodes)
    (agent,) = (
        one
        for one in sandbox_processes(desk.home, "agent")
        if name_of(one) == "deskglove" and one.cmdline()[1] == "agent"
    )
    agent.kill()
    eventually(lambda: not desk.attempt("vm_windows").is_error)
    mirror.set(mirror.key(name="Second"), "invoke")
    mirror.update()
    assert app.log == ["Second"] and set(mirror.nodes) == keys


def test_a_closed_window_has_no_tree(desk, app):
    mirror = Mirror(desk, app.handle)
    desk("vm_window", handle=app.handle, action="close")
    desk.refused("no_window", "vm_tree_changes", handle=app.handle, cursor=mirror.last["cursor"])
