"""What the viewer's routes give, and to whom."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from harness import ROOT, HttpServer, eventually, free_port
from playwright.sync_api import expect
from viewer_harness import Viewer, socket_to, steer
from websockets.exceptions import ConnectionClosed, InvalidStatus

PRIVATE = [
    ("POST", "/mcp"),
    ("GET", "/viewer/power"),
    ("PUT", "/viewer/hold?vm=test"),
    ("DELETE", "/viewer/hold?vm=test"),
    *(("GET", f"/viewer/calls/1{part}") for part in ["", "/screenshot", "/evidence"]),
    ("GET", "/static/tsconfig.json"),
    ("GET", "/elsewhere"),
]


def client(http, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.Client(base_url=http.url.removesuffix("/mcp"), headers=headers, trust_env=False)


def test_without_the_token_only_the_static_page_is_served(http, agent):
    agent("vm_observe")
    for token in [None, "wrong"]:
        with client(http, token) as web:
            assert {web.request(*route).status_code for route in PRIVATE} == {401}
            page = web.get("/")
            assert page.content == (ROOT / "viewer" / "index.html").read_bytes()
            assert "default-src 'none'; script-src 'self';" in page.headers["content-security-policy"]
            assert "unsafe" not in page.headers["content-security-policy"]
        for path in ["/viewer/screen?vm=test", "/viewer/activity"]:
            with pytest.raises(InvalidStatus, match="401"):
                socket_to(http, path, token=token or "")
    with pytest.raises(InvalidStatus, match="403"):
        socket_to(http, "/viewer/activity", origin="http://example.com")
    with client(http, http.token) as web:
        assert web.get("/viewer/calls/2/screenshot").content.startswith(b"\x89PNG")
        assert web.get("/viewer/calls/999").json()["reason"] == "that call is no longer kept"
        assert web.put("/viewer/hold?vm=nowhere").status_code == 422
    assert agent("vm_status")["held_by_user"] is False


def test_the_page_gives_its_token_to_no_other_program_on_its_servers_port(home, http, chromium):
    port, heard = free_port(), []

    class Impostor(BaseHTTPRequestHandler):
        """It passes each request on to another real server that has the same token."""

        def do_POST(self):
            heard.append(f"{self.path} {self.headers}")
            with client(http) as web:
                answer = web.post(self.path)
            self.send_response(answer.status_code if answer.is_success else 502)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST

    with HttpServer(home, "--port", port) as first, Viewer(chromium, first.announced["viewer"]) as view:
        expect(view.text("test is off")).to_be_visible()
        first.process.kill()
        expect(view.page.get_by_role("alert").filter(has_text="Disconnected")).to_be_visible()
        with ThreadingHTTPServer(("127.0.0.1", port), Impostor) as impostor:
            threading.Thread(target=impostor.serve_forever).start()
            try:
                eventually(lambda: len(heard) >= 3, timeout=30)
            finally:
                impostor.shutdown()
    assert first.token == http.token
    assert not any(form in str(heard) for form in [first.token, first.token.encode().hex()])


def test_the_page_asks_for_the_token_and_keeps_it_out_of_its_address(home, chromium):
    with HttpServer(home, DESKGLOVE_TOKEN="a-token+with/odd&signs=#1") as http:
        with Viewer(chromium, http.url.removesuffix("mcp"), vm=None) as view:
            field = view.page.get_by_label("Address or token")
            field.fill("wrong")
            assert view.serious_faults() == []
            field.press("Enter")
            expect(view.text("The server does not take that token")).to_be_visible()
            field.fill(http.announced["viewer"])
            field.press("Enter")
            expect(view.desktop("test")).to_contain_text("off")
        with Viewer(chromium, http.announced["viewer"]) as view:
            expect(view.text("test is off")).to_be_visible()
            expect(view.text("No calls yet")).to_be_visible()
            assert "token" not in view.page.url


def test_input_needs_the_hold_and_no_tool_lifts_that(http, agent, watched):
    assert steer(http, watched("where('First')"))["error"] == "not_allowed"
    http.set_held(True)
    assert steer(http, watched("where('Second')")) is None

    for task in ["agent", "viewer"]:
        agent("vm_end_turn", vm="test", task_id=task)
    for tool, arguments in [
        ("vm_click", watched.control("Third")),
        ("vm_click", watched.control("Third", task_id="viewer")),
        ("vm_exec", {"command": "touch ran"}),
        ("vm_start", {}),
        ("vm_turn_off", {}),
        ("vm_checkpoint", {}),
    ]:
        agent.refused("held_by_user", tool, **arguments)
    assert agent("vm_status")["held_by_user"] is True
    assert eventually(lambda: watched.log) == ["Second"] and not (agent.files / "ran").exists()

    with socket_to(http, "/viewer/screen?vm=test") as socket, pytest.raises(ConnectionClosed):
        socket.send("not JSON")
        while True:
            socket.recv(10)
