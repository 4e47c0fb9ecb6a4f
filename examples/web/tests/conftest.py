"""Starts the dev server on the host, and lets each test's sandbox reach it."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Iterator

import pytest
from deskglove.testing import Desktop, Window

HOST = "127.0.0.1"
START_TIMEOUT = 60


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until_listening(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.05)
    pytest.fail("The dev server did not start. Have you run `npm ci`?", pytrace=False)


@pytest.fixture(scope="session")
def dev_server_port(pytestconfig: pytest.Config) -> Iterator[int]:
    port = free_port()
    vite = ["node", "node_modules/vite/bin/vite.js", f"--host={HOST}", f"--port={port}", "--strictPort"]
    with subprocess.Popen(vite, cwd=pytestconfig.rootpath, stdin=subprocess.DEVNULL) as server:
        try:
            wait_until_listening(server, port)
            yield port
        finally:
            server.kill()


@pytest.fixture
def sandbox_ports(dev_server_port: int) -> list[int]:
    return [dev_server_port]


@pytest.fixture
def page(desktop: Desktop, dev_server_port: int) -> Window:
    return desktop.browse(f"http://{HOST}:{dev_server_port}")
