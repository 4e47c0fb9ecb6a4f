"""Watching and taking over in the viewer. The fixture apps say what really happened."""

import subprocess
import zipfile

import pytest
from harness import BINARY, App, HttpServer, Server, environment, eventually, free_port
from playwright.sync_api import expect
from viewer_harness import Viewer, steer


def shows_the_desktop(view, agent):
    """Pixel for pixel."""
    return view.screen().tobytes() == agent("vm_observe", max_size=4000).image.tobytes()


def test_an_agent_is_watched_as_it_types(view, agent, watched, tmp_path):
    watched("Gtk.Settings.get_default().set_property('gtk-cursor-blink', False)")
    eventually(lambda: shows_the_desktop(view, agent))
    before, whole = view.screen(), len(next(frame for frame in view.frames if isinstance(frame, bytes)))
    view.frames.clear()

    agent("vm_type", **watched.control("Notes"), text="Dear reader")
    assert watched("text()") == "Dear reader"
    eventually(lambda: view.covers("#marks .area", watched("where('Notes')")))
    eventually(lambda: shows_the_desktop(view, agent))
    assert view.screen().tobytes() != before.tobytes()
    assert 0 < max(len(frame) for frame in view.frames if isinstance(frame, bytes)) < whole / 2

    view.calls.filter(has_text="vm_type").click()
    expect(view.details).to_contain_text('"text": "Dear reader"')
    expect(view.details.get_by_role("heading", level=3)).to_contain_text("verified")
    view.calls.filter(has_text="vm_observe").last.click()
    assert view.details.get_by_role("img").evaluate("async image => (await image.decode(), image.naturalWidth)") == 1500

    with view.page.expect_download() as download:
        view.button("Evidence").click()
    download.value.save_as(tmp_path / "evidence.zip")
    with zipfile.ZipFile(tmp_path / "evidence.zip") as evidence:
        assert any(b"Dear reader" in evidence.read(name) for name in evidence.namelist())
        assert any(name.endswith(".png") for name in evidence.namelist())


def test_a_call_shows_while_it_runs_and_a_refusal_shows_its_cause(view, agent, watched):
    waiting = agent.begin("vm_wait", kind="control_exists", **watched.control("Arrived"), timeout_ms=60_000)
    expect(view.calls.filter(has_text="vm_wait")).to_contain_text("running")
    watched("status.set_text('Arrived')")
    assert waiting.result()["satisfied"]
    expect(view.calls.filter(has_text="vm_wait")).to_contain_text("verified")

    refused = agent.attempt("vm_click", **watched.control("Locked"), timeout_ms=0)
    view.calls.filter(has_text="vm_click").click()
    expect(view.details.get_by_role("definition").filter(has_text=refused["reason"])).to_be_visible()
    view.page.get_by_label("Changes only").check()
    expect(view.calls.filter(has_text="vm_wait")).to_have_count(0)


def test_a_person_takes_over_and_hands_back(view, agent, watched):
    expect(view.desktop("test")).to_contain_text("task agent")
    view.click_screen(watched("where('Third')"))
    view.take_over()
    expect(view.desktop("test")).to_contain_text("Taken over")
    view.keys.type("stray words", delay=100)
    agent.refused("held_by_user", "vm_click", **watched.control("First"))
    agent("vm_observe")

    view.click_screen(watched("where('Second')"))
    view.click_screen(watched("where('Notes')"))
    view.keys.type("Wrong")
    view.keys.press("Control+a")
    view.keys.type("Grüße, 世界!x")
    for key in ["Backspace", "Enter", "Shift+A"]:
        view.keys.press(key)
    eventually(lambda: watched("text()") == "Grüße, 世界!\nA")
    view.keys.press("Control+Alt+Home")
    view.keys.press("Tab")
    view.button("Send keys").click()
    view.dialog.get_by_label("Text to type").fill("pasted")
    view.dialog.get_by_label("Keys to press").fill("backspace")
    view.confirm("Send")
    eventually(lambda: watched("text()").endswith("Apaste"))

    view.hand_back()
    view.click_screen(watched("where('Third')"))
    agent("vm_click", **watched.control("First"))
    assert watched.log == ["Second", "First"]


def test_a_drag_and_the_wheel_arrive_and_no_button_stays_down(view, watched):
    def events():
        return [event for event in watched("pointer") if "button" in event or "direction" in event]

    (x, y), mouse = watched("where('Canvas')"), view.page.mouse
    view.take_over()
    mouse.move(*view.place_of((x - 60, y)))
    mouse.wheel(0, 100)
    view.keys.down("Control")
    mouse.down()
    mouse.move(*view.place_of((x + 60, y)), steps=5)
    mouse.up()
    view.keys.up("Control")
    mouse.down(button="middle")
    eventually(lambda: len(events()) == 4)
    view.page.close()
    eventually(lambda: len(events()) == 5)

    wheel, press, release, _, let_go = events()
    assert wheel["direction"] == "down" and press["ctrl"]
    assert press["at"] == pytest.approx([x - 60, y], abs=3) and release["at"] == pytest.approx([x + 60, y], abs=3)
    assert (let_go["type"], let_go["button"]) == ("button-release", 2)


def test_a_button_that_a_dead_server_left_down_is_let_go_before_the_next_action(home, http, view, watched):
    view.take_over()
    view.page.mouse.move(*view.place_of(watched("where('Canvas')")))
    view.page.mouse.down(button="middle")
    eventually(lambda: any("button" in event for event in watched("pointer")))
    http.process.kill()
    with HttpServer(home) as second, second.connect(task_id="next") as agent:
        second.set_held(False)
        agent("vm_click", **watched.control("First"))
    assert [event["type"] for event in watched("pointer") if "button" in event] == ["button-press", "button-release"]
    assert watched.log == ["First"]


def test_the_switch_stops_an_agent_in_the_middle_of_a_batch(view, agent, watched):
    click = {"tool": "vm_click", "args": watched.control("First")}
    pause = {"tool": "vm_wait", "args": {"kind": "sleep", "duration_ms": 60_000}}
    batch = agent.begin("vm_batch", steps=[click, pause, click])
    expect(view.calls.filter(has=view.text("vm_wait", exact=True))).to_contain_text("running")
    view.take_over()
    assert batch.result(timeout=20)["step_error"]["error"] == "held_by_user"
    assert watched.log == ["First"]


def test_a_sandbox_has_only_the_power_buttons_that_its_kind_allows(view):
    expect(view.page.locator("#power button:visible")).to_have_text(["Start", "Turn off"])


def test_a_checkpoint_is_made_and_restored_and_the_power_buttons_work(view, agent):
    agent.shell("echo early > letter")
    view.button("New checkpoint").click()
    view.dialog.get_by_label("Label").fill("a/b")
    view.confirm("Create")
    view.confirm("Take over")
    expect(view.dialog.get_by_role("alert")).to_contain_text("Label must have")
    view.dialog.get_by_label("Label").fill("clean")
    view.confirm("Create")
    checkpoints = view.page.get_by_role("tree", name="Checkpoints").get_by_role("treeitem")
    expect(checkpoints).to_contain_text(["clean"])
    view.hand_back()

    agent.shell("echo late > letter")
    agent("vm_checkpoint", label="the agent's")
    expect(checkpoints.last).to_contain_text("temporary")
    expect(checkpoints.last).to_have_attribute("aria-level", "2")
    agent("vm_end_turn", vm="test")
    checkpoints.first.click()
    view.keys.press("Enter")
    view.dialog.get_by_label("Keep the present state").check()
    view.confirm("Restore")
    expect(view.text("Restored “clean”")).to_be_visible()
    assert (agent.files / "letter").read_text() == "early\n"

    checkpoints.filter(has_text="before-restore").click()
    view.button("Restore").click()
    view.confirm("Restore")
    expect(view.text("Restored “before-restore”")).to_be_visible()
    assert (agent.files / "letter").read_text() == "late\n"

    view.button("Turn off").click()
    view.confirm("Turn off")
    expect(view.text("test is off")).to_be_visible()
    agent.refused("vm_not_running", "vm_windows")
    view.button("Start").click()
    expect(view.text("test is off")).to_be_hidden()
    eventually(lambda: not agent.attempt("vm_windows").is_error)


def test_the_view_and_the_hold_survive_a_restart_of_the_server(home, chromium):
    port = free_port()
    with HttpServer(home, "--port", port) as first, Viewer(chromium, first.announced["viewer"]) as view:
        with first.connect(task_id="agent") as agent:
            agent("vm_start")
            app = App(agent, "gtk3_app.py")
        view.inspect(app.handle)
        view.find("Far pane")
        view.node("Far pane").locator(".twisty").click()
        view.find("Edit Name")
        view.editor("value").fill("half an edit")
        view.take_over()
        first.process.kill()
        expect(view.page.get_by_role("alert").filter(has_text="Disconnected")).to_be_visible()
        expect(view.selected).to_contain_text("Name")
        app("widgets['Second'].get_accessible().set_name('Renamed meanwhile')")

        with HttpServer(home, "--port", port) as second, second.connect(task_id="agent") as agent:
            expect(view.text("Disconnected")).to_be_hidden()
            view.tree.evaluate("tree => tree.scrollTo(0, 0)")
            expect(view.node("Renamed meanwhile")).to_be_visible()
            expect(view.selected).to_contain_text("Name")
            expect(view.editor("value")).to_have_value("half an edit")
            agent.refused("held_by_user", "vm_click", **app.control("First"))
            expect(view.calls).to_contain_text(["vm_launch", "vm_click"])
            view.editor("value").press("Enter")
            eventually(lambda: app("widgets['Name'].get_text()") == "half an edit")
            view.click_screen(app("where('Third')"))
            eventually(lambda: app.log == ["Third"])
            view.tree.evaluate("tree => tree.scrollTo(0, 9999)")
            expect(view.node("Far pane")).to_have_attribute("aria-expanded", "false")

            view.page.reload()
            expect(view.selected).to_contain_text("Name")


def test_a_clients_own_server_has_a_viewer_and_its_hold_binds_other_servers(home, chromium):
    with Server(home, vm="test", flags=["--viewer", "--viewer-port", 0]) as agent, Server(home, vm="test") as other:
        agent("vm_start")
        app = App(agent, "gtk3_app.py")
        (address,) = viewer_addresses(home).stdout.split()
        with Viewer(chromium, address, vm=None) as view:
            expect(view.calls).to_contain_text(["vm_start", "vm_launch"])
            view.inspect(app.handle)
            view.take_over()
        agent("vm_end_turn")
        other.refused("held_by_user", "vm_click", **app.control("First"))
        other.refused("held_by_user", "vm_turn_off")
        with Viewer(chromium, address) as view:
            view.hand_back()
        other("vm_click", **app.control("Second"))
        assert app.log == ["Second"]
    assert "no server with a viewer runs" in viewer_addresses(home).stderr


def viewer_addresses(home):
    return subprocess.run([BINARY, "viewer"], env=environment(home), capture_output=True, text=True)


def test_a_read_only_server_shows_and_stops_but_lets_nobody_change(home, chromium, agent, watched):
    with HttpServer(home, "--read-only") as looking, Viewer(chromium, looking.announced["viewer"]) as view:
        view.pick(watched("where('Name')"))
        expect(view.property("value")).to_be_visible()
        expect(view.page.get_by_role("textbox", name="value")).to_have_count(0)
        expect(view.button("Turn off")).to_have_count(0)
        view.take_over()
        agent.refused("held_by_user", "vm_click", **watched.control("First"))
        assert steer(looking, watched("where('First')"))["error"] == "not_allowed"
        view.hand_back()
    assert watched.log == []
