"""The `vnc` kind, on real VNC servers and on mocks that misbehave."""

import contextlib
import json
import re
import struct
import subprocess
import time
import zlib
from socket import SHUT_WR

import pytest
from harness import BINARY, HttpServer, Server, environment, eventually, free_port, peak_bytes
from PIL import ImageGrab
from scenario_harness import Run, scenario, step, write_scenarios
from viewer_harness import socket_to
from vnc_harness import NAME, PASSWORD, VncDesktop, write_config
from vnc_mocks import (
    CURSOR,
    DESKTOP_SIZE,
    RAW,
    SIZE,
    ZRLE,
    Listener,
    PlainServer,
    Relay,
    greet,
    key_event,
    offer,
    rectangle,
    stay_silent,
    update,
)


@pytest.fixture
def remote(tmp_path):
    with VncDesktop(tmp_path, screen=(800, 600)) as started:
        yield started


def open_terminal(remote):
    """Returns a function that gives all that has been typed into it."""
    remote.launch("xterm", "-geometry", "60x20+0+0", "-e", "sh", "-c", "stty -icanon; cat > typed")
    typed = remote.files / "typed"
    eventually(lambda: typed.exists() and re.search("# 0x[1-9a-f]", remote.run("xprop", "-root", "_NET_ACTIVE_WINDOW")))
    return typed.read_text


def open_event_log(remote):
    """Covers the screen's corner with xev. Returns a function that gives each press with its place and modifiers."""
    log = remote.files / "events"
    with log.open("w") as output:
        remote.launch("stdbuf", "-oL", "xev", "-geometry", "500x400+0+0", stdout=output)
    eventually(lambda: "FocusIn" in log.read_text())
    event = (
        r"(ButtonPress|ButtonRelease|KeyPress) event.*\n.*root:\((\d+),(\d+)\),\n\s*state (\w+), (?:button|.*?,) (\w+)"
    )
    return lambda wanted: [
        (what, int(x), int(y), int(state, 16))
        for kind, x, y, state, what in re.findall(event, log.read_text())
        if kind == wanted
    ]


def is_released(remote):
    state = remote.probe("input_state")
    return (state["keys"], state["mask"]) == (0, 0)


def drag(x, y, to_x, to_y):
    return {"from": {"x": x, "y": y}, "to": {"x": to_x, "y": to_y}}


def colours(desk):
    return {colour for _, colour in desk("vm_observe").image.getcolors(1 << 20)}


@pytest.mark.parametrize("program", ["tigervnc", "x11vnc"])
def test_any_character_arrives_and_the_screen_is_seen(tmp_path, program):
    with VncDesktop(tmp_path, program=program, screen=(800, 600)) as remote, remote.server() as desk:
        typed, text = open_terminal(remote), 'éaB ~!@#$%^&*()_+{}|:"<>? Ñ€я日🙂\n'
        remote.run("xsetroot", "-solid", "#123456")
        desk("vm_type", text=text)
        desk("vm_key", keys="shift+a")
        desk("vm_key", keys="shift+1")
        eventually(lambda: typed().endswith("!"))
        assert typed() == text + "A!" and is_released(remote)
        assert desk("vm_observe").image.getpixel((790, 590)) == (0x12, 0x34, 0x56)


def test_buttons_wheels_and_chords_arrive_where_they_were_aimed(remote):
    events = open_event_log(remote)
    with remote.server() as desk:
        desk("vm_click", x=200, y=210, button="right", modifiers=["ctrl"])
        desk("vm_click", x=201, y=211, button="middle")
        desk("vm_scroll", x=202, y=212, delta_y=2)
        desk("vm_scroll", x=203, y=213, delta_x=-1)
        desk("vm_drag", **drag(204, 214, 300, 310))
        desk("vm_key", keys="ctrl+shift+s")
    wheel = [("5", 202, 212, 0)] * 2 + [("6", 203, 213, 0)]
    assert events("ButtonPress") == [("3", 200, 210, 4), ("2", 201, 211, 0), *wheel, ("1", 204, 214, 0)]
    assert events("ButtonRelease")[-1] == ("1", 300, 310, 0x100)
    assert events("KeyPress")[-1] == ("S", 300, 310, 5) and is_released(remote)


def test_screenshots_are_exact_current_and_cheap_and_follow_the_size(remote):
    with Relay(remote.port) as relay:
        write_config(remote.home, remote=relay.port)
        with remote.server() as desk:
            remote.run("xsetroot", "-cursor_name", "left_ptr")
            desk("vm_move", x=400, y=300)
            for shade in range(1, 6):
                remote.run("xsetroot", "-solid", f"#{shade:02x}8040")
                time.sleep(0.06)  # The engine uses one picture for 50 ms.
                assert colours(desk) == {(shade, 0x80, 0x40)}

            open_terminal(remote)
            desk("vm_type", text="Some text")
            desk("vm_wait", kind="screen_still")
            assert desk("vm_observe").image.tobytes() == ImageGrab.grab(xdisplay=remote.env["DISPLAY"]).tobytes()

            before = relay.bytes_to_client
            assert not desk("vm_wait", kind="screen_changed", timeout_ms=600)["satisfied"]
            assert 0 < relay.bytes_to_client - before < 1000

            remote.run("xrandr", "-s", "640x480")
            time.sleep(0.06)
            assert desk("vm_observe").image.size == (640, 480) and len(relay.accepted) == 1


def test_a_dropped_link_reconnects_and_repeats_nothing(remote):
    typed = open_terminal(remote)
    with Relay(remote.port) as relay:
        write_config(remote.home, remote=relay.port)
        with remote.server() as desk:
            desk("vm_type", text="a")
            relay.drop()
            remote.run("xsetroot", "-solid", "#00ff00")
            desk("vm_type", text="b")
            assert (0, 255, 0) in colours(desk) and len(relay.accepted) == 2

            relay.cut_after = key_event(ord("D"), True)
            cut = desk.attempt("vm_type", text="cDe")
            assert cut.is_error and cut["dispatched"] is None and not cut["retryable"], cut
            desk("vm_type", text="f")
            eventually(lambda: typed().endswith("f"))
            assert typed() == "abcDf"

            relay.cut_after = struct.pack(">BBHH", 5, 1, 100, 100)
            assert desk.attempt("vm_drag", **drag(100, 100, 200, 200))["dispatched"] is None
            desk("vm_observe")
            assert is_released(remote)

            remote.display.terminate()
            remote.display.wait()
            assert desk.refused("failed", "vm_key", keys="g")["dispatched"] is False
            desk.refused("failed", "vm_observe")


def test_a_missing_or_wrong_password_is_named_and_not_tried_again(tmp_path):
    with VncDesktop(tmp_path, stored=None) as remote, remote.server(DESKGLOVE_LOG="trace") as desk:
        results = [desk.refused("not_allowed", "vm_observe") for _ in range(8)]
        assert "none is stored" in results[0]["reason"] and f"password set {NAME}" in results[0]["next"]
        remote.store_password("wrong-pw")
        results += [desk.refused("not_allowed", tool) for tool in ["vm_observe", "vm_start"] * 4]
        assert "rejected the stored password" in results[-1]["reason"]
        assert "rejected" in desk("vm_status")["reason"] and desk("vm_doctor")["status"] == "fail"
        assert remote.log.read_text().count("Connections: accepted") == 2

        remote.store_password(PASSWORD + " and a tail that does not count")
        results += [desk("vm_observe"), desk("vm_status"), desk("vm_list")]
        logs = remote.command("logs").stdout
        assert "VNC login was refused" in logs
        assert not any(secret in logs + json.dumps(results) for secret in [PASSWORD, "wrong-pw"])


def test_each_tool_works_or_says_that_there_is_no_agent(remote):
    with remote.server() as desk, remote.server() as other:
        listed = next(one for one in desk("vm_list")["vms"] if one["name"] == NAME)
        assert (listed["kind"], listed["address"]) == ("vnc", f"127.0.0.1:{remote.port}")
        assert "Connections: accepted" not in remote.log.read_text()
        status, screen = desk("vm_status"), {"left": 0, "top": 0, "right": 800, "bottom": 600}
        assert (status["agent"], status["screen"]) == ("none", screen) and "session" not in status
        assert desk("vm_start")["screen"] == screen and desk("vm_doctor")["status"] == "ok"
        for tool, arguments in {
            "vm_exec": {"command": "true"},
            "vm_launch": {"path": "xterm"},
            "vm_files": {"action": "list", "path": "/"},
            "vm_clipboard_get": {},
            "vm_processes": {},
            "vm_wait": {"kind": "file_exists", "path": "/"},
        }.items():
            refusal = desk.refused("unsupported", tool, **arguments)
            assert "needs an agent" in refusal["reason"] and "install" not in refusal["next"]
        for tool in ["vm_turn_off", "vm_shutdown", "vm_checkpoint", "vm_unlock", "vm_install_agent", "vm_update_agent"]:
            desk.refused("unsupported", tool)
        desk.refused("invalid_argument", "vm_create", vm="another", kind="vnc")

        desk("vm_key", keys="a")
        other.refused("vm_busy", "vm_key", keys="b")
        assert other("vm_observe").png and desk("vm_observe").png
        assert "Connections: closed" not in remote.log.read_text()
    doctor = remote.command("doctor", "--vm", NAME)
    assert doctor.returncode == 0 and "800x600" in doctor.stdout


def test_a_scenario_acts_but_reads_no_file_and_a_person_takes_over(remote):
    typed = open_terminal(remote)
    steps = [step("vm_observe", id="before"), step("vm_type", text="by a scenario ")]
    checks = [{"file": "typed", "exists": False, "timeout_ms": 100}]
    folder = write_scenarios(remote.home / "scenarios", typing=scenario(steps, checks))
    run = Run(remote.home, "--vm", NAME, folder, **remote.keyring)
    assert run.verdicts == {"typing": ["wrong_result"]} and "needs an agent" in run.said
    assert len(list(run.out.glob("*.zip"))) == 1

    def steer(socket, *gestures):
        socket.send(json.dumps({"input": gestures}))
        while not (isinstance(message := socket.recv(20), str) and json.loads(message)["type"] == "steered"):
            pass
        assert json.loads(message)["error"] is None

    with HttpServer(remote.home, **remote.keyring) as http:
        http.set_held(True, NAME)
        with socket_to(http, f"/viewer/screen?vm={NAME}") as socket:
            assert json.loads(socket.recv(20))["type"] == "live" and b"\x89PNG" in socket.recv(20)
            steer(socket, {"type": "text", "text": "ünd by hand"}, {"type": "move", "to": {"x": 90, "y": 90}})
            steer(socket, {"type": "button", "button": "left", "down": True, "modifiers": []})
            assert remote.probe("input_state")["mask"] == 0x100
        eventually(lambda: is_released(remote))
    assert typed() == "by a scenario ünd by hand"


def sends(*messages, then=stay_silent, **greeting):
    def serve(connection):
        greet(connection, **greeting)
        for message in messages:
            connection.sendall(message)
        then(connection)

    return serve


def forever(message, pause=0):
    def serve(connection):
        while True:
            connection.sendall(message)
            time.sleep(pause)

    return serve


def hang_up(connection):
    connection.shutdown(SHUT_WR)
    stay_silent(connection)


def zrle(data):
    return update(rectangle(0, 0, *SIZE, ZRLE, struct.pack(">I", len(data)) + data))


def cut_text(length):
    return struct.pack(">BxxxI", 3, length)


def test_servers_that_misbehave_get_an_error_within_bounds(tmp_path):
    deflater = zlib.compressobj()
    bomb = deflater.compress(bytes(16 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    bomb += 60 * (deflater.compress(bytes(16 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH))
    versions = []
    cases = {
        "silent": (stay_silent, "no greeting came"),
        "ssh": (lambda peer: peer.sendall(b"SSH-2.0-OpenSSH_9.2\r\n"), "no VNC server"),
        "tls": (lambda peer: offer(peer, [19]), "security types [19]"),
        "mac": (lambda peer: versions.append(offer(peer, [30, 33], b"003.889")), "may control screen with password"),
        "full": (lambda peer: (offer(peer, []), peer.sendall(b"\0\0\0\4Busy")), "Busy"),
        "reason": (lambda peer: (offer(peer, []), forever(b"\xff" * 999)(peer)), "a reason of 4294967295 bytes"),
        "name": (sends(name_length=2**32 - 1), "a name of 4294967295 bytes"),
        "huge": (sends(size=(65535, 65535)), "65535x65535"),
        "empty": (sends(size=(0, 9)), "0x9"),
        "grows": (sends(update(rectangle(0, 0, 8192, 8192, DESKTOP_SIZE))), "8192x8192"),
        "resizes": (sends(then=forever(update(rectangle(0, 0, 4096, 4096, DESKTOP_SIZE)))), "screen sizes"),
        "outside": (sends(update(rectangle(199, 65535, 2, 65535, RAW))), "outside its screen"),
        "cursor": (sends(update(rectangle(0, 0, 65535, 65535, CURSOR))), "a pointer of"),
        "jpeg": (sends(update(rectangle(0, 0, 9, 9, 7))), "encoding 7"),
        "message": (sends(b"\x63"), "unknown type 99"),
        "clipboard": (sends(cut_text(2**32 - 1)), "clipboard text of"),
        "clipboards": (sends(then=forever(cut_text(1 << 20) + bytes(1 << 20))), "192 MiB"),
        "bomb": (sends(zrle(bomb)), "do not fit"),
        "garbage": (sends(zrle(b"not zlib")), "damaged"),
        "truncated": (sends(update(rectangle(0, 0, *SIZE, RAW, bytes(999))), then=hang_up), "closed the connection"),
        "bells": (sends(then=forever(b"\2" * 9999)), "more than 200000 messages"),
        "repaints": (sends(then=forever(update(rectangle(0, 0, 200, 99, RAW, bytes(79200))) * 9)), "16 times"),
        "partial": (sends(update(rectangle(0, 0, 200, 9, RAW, bytes(7200)))), " 5s"),
        "trickle": (sends(update(rectangle(0, 0, *SIZE, RAW)), then=forever(b"\0", 0.2)), "did not finish"),
    }
    with contextlib.ExitStack() as stack:
        mocks = {name: stack.enter_context(Listener(serve)) for name, (serve, _) in cases.items()}
        plain = stack.enter_context(PlainServer())
        write_config(tmp_path, plain=plain.port, closed=free_port(), **{name: one.port for name, one in mocks.items()})
        desk = stack.enter_context(Server(tmp_path, "plain"))
        assert colours(desk) == {(128, 128, 128)}
        plain.go_deaf()

        began, typing = time.monotonic(), desk.begin("vm_key", keys="x")
        calls = {name: desk.begin("vm_observe", vm=name) for name in cases}
        for name, (_, words) in cases.items():
            result = calls[name].result()
            assert result.is_error and words in result["reason"] + result["next"], (name, result)
            assert len(mocks[name].accepted) == 1, name
        assert time.monotonic() - began < 15 and peak_bytes(desk.process) < 200 << 20
        assert versions == [b"RFB 003.008\n"]

        assert not typing.result().is_error
        assert plain.keys == [(True, ord("x")), (False, ord("x"))] and plain.shared == [1, 1]
        assert "refused the connection" in desk("vm_status", vm="closed")["reason"]
        assert "refused" in next(one for one in desk("vm_list")["vms"] if one["name"] == "closed")["cause"]


@pytest.mark.parametrize(
    ("line", "words"),
    [("", "line 1: `a` needs an address"), ('address = "lab:1"', "line 3: address needs a port, not")],
)
def test_a_mistake_in_the_config_is_named_with_its_line(tmp_path, line, words):
    (tmp_path / "config.toml").write_text(f'[vm.a]\nkind = "vnc"\n{line}')
    ran = subprocess.run([BINARY, "doctor"], env=environment(tmp_path), capture_output=True, text=True)
    assert ran.returncode and words in ran.stderr
