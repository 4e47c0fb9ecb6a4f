"""Serves the web gallery on the sandbox's loopback, and relays each request for a report to the page."""

import contextlib
import functools
import queue
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import recorder

POLL_TIMEOUT_S = 30
REPORT_TIMEOUT_S = 15
requests: queue.Queue[None] = queue.Queue(maxsize=1)
reports: queue.Queue[bytes] = queue.Queue(maxsize=1)


class Handler(SimpleHTTPRequestHandler):
    def do_POST(self) -> None:
        """The page posts its last report, if it has one, and is answered when the next is wanted."""
        if report := self.rfile.read(int(self.headers["Content-Length"])):
            reports.put(report, timeout=REPORT_TIMEOUT_S)
        else:
            recorder.announce()
        try:
            requests.get(timeout=POLL_TIMEOUT_S)
            self.send_response(200)
        except queue.Empty:
            self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", 8000), functools.partial(Handler, directory=Path(__file__).with_name("web")))
threading.Thread(target=server.serve_forever, daemon=True).start()
listener = recorder.listen()
while True:
    with listener.accept()[0] as connection, contextlib.suppress(queue.Empty, queue.Full):
        requests.put_nowait(None)
        connection.sendall(reports.get(timeout=REPORT_TIMEOUT_S) + b"\n")
