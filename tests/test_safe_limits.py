"""No default lets a call hang, files pile up, or a model see another picture than the one that it points into."""

import json
import subprocess
import sys

import pytest
from harness import BINARY, ROOT, App, Server, environment, eventually, pixel_of, sandbox_processes


@pytest.mark.timeout(60)
def test_calls_end_near_their_own_timeouts_while_the_agent_is_stopped(server):
    server("vm_start")
    (agent,) = sandbox_processes(server.home, "agent")
    agent.suspend()
    try:
        calls = [
            server.begin("vm_exec", command="true", timeout_ms=2000),
            server.begin("vm_wait", kind="file_exists", path="never", timeout_ms=2000),
        ]
        # Far below the two minutes that are allowed to an agent which is only busy.
        refusals = [call.result(timeout=15) for call in calls]
    finally:
        agent.resume()
    assert [refusal["error"] for refusal in refusals] == ["agent_required"] * 2 and refusals[0]["dispatched"] is None
    server.shell("touch afterwards")
    assert (server.files / "afterwards").exists()


def test_an_agent_that_is_only_busy_is_waited_for(desk, app):
    # Its selector's timeout is long past while the action waits for its turn.
    first = desk.begin("vm_click", **app.control("First"), settle_ms=5000)
    eventually(lambda: app.log)
    desk("vm_click", **app.control("Second", timeout_ms=1))
    assert not first.result().is_error and app.log == ["First", "Second"]


@pytest.mark.parametrize("program", [[BINARY, "call"], [sys.executable, "-m", "deskglove"]], ids=["call", "python"])
def test_screenshots_do_not_pile_up_in_the_temporary_folder(home, http, tmp_path, program):
    env = environment(home, TMPDIR=str(tmp_path), PYTHONPATH=str(ROOT / "clients/python"))

    def call(*words):
        return json.loads(subprocess.run([*program, *words, "vm=test"], env=env, capture_output=True).stdout)

    call("vm_start")
    chosen = call("vm_observe", "--images", str(tmp_path))["_image"]
    looks = json.dumps([{"tool": "vm_observe", "args": {"max_size": 50}}] * 6)
    saved = [path for _ in range(5) for path in call("vm_batch", f"steps={looks}")["_images"]]
    left = {str(path) for path in tmp_path.glob("*.png")}
    assert len(saved) == 30 and len(left) == 21 and left >= {chosen, *saved[-18:]}


def test_by_default_an_image_is_one_that_no_model_rescales(home):
    (home / "config.toml").write_text((home / "config.toml").read_text().replace("1500x1000", "2560x1440"))
    with Server(home, vm="test") as server:
        server("vm_start")
        app = App(server, "gtk3_app.py")
        server("vm_window", handle=app.handle, action="maximize")
        server("vm_wait", kind="screen_still")
        seen = server("vm_observe")
        clicked = server("vm_click", **pixel_of(seen, app('where("Second")')))
        zoomed = server("vm_observe", region=[0, 0, 2560, 300])
        assert [result.image.size for result in (seen, clicked, zoomed)] == [(1430, 804), (1430, 804), (1568, 184)]
        assert app.log == ["Second"]
        assert server("vm_observe", max_size=1920).image.size == (1920, 1080)
