"""Installing the models for text recognition, from a hub on loopback."""

import contextlib
import http.server
import shutil
import subprocess
import threading

import pytest
from conftest import CONFIG
from harness import BINARY, App, Server, environment, free_port
from sight_harness import models, shows

FILES = ["PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"]


@contextlib.contextmanager
def hub(alter=lambda content: content):
    """Its address, and the paths that it was asked for. Like the real one, it redirects to the file."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            folder, name = self.path.split("/")[-2:]
            is_known = name in FILES and folder in ("stored", name.split("_")[1])
            content = alter((models() / name).read_bytes()) if is_known and folder == "stored" else b""
            asked.extend([name] if content else [])
            self.send_response(404 if not is_known else 200 if content else 302)
            self.send_header("Location", f"/stored/{name}")
            self.send_header("Content-Length", len(content))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def run(home, *arguments, **env):
    return subprocess.run([BINARY, *arguments], env=environment(home, **env), capture_output=True, text=True)


def install(home, address, **env):
    return run(home, "install", "--ocr", "--mirror", address, **env)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_running_server_reads_pixels_once_the_models_are_installed(server):
    server("vm_start")
    form, folder = App(server, "tk_form.py"), server.home / "state" / "ocr"
    server.refused("unsupported", "vm_click", **form.control("Browse"), timeout_ms=0)
    assert "deskglove install --ocr" in run(server.home, "doctor", "--vm", "test").stdout
    with hub() as (address, asked):
        installed = install(server.home, address)
        assert installed.returncode == 0 and f"50% {FILES[1]}" in installed.stderr, installed.stderr
        (folder / FILES[0]).write_bytes(b"damaged")
        assert "damaged" in server.refused("unsupported", "vm_read", handle=form.handle)["reason"]
        assert install(server.home, address).returncode == 0
    assert asked == [*FILES, FILES[0]]
    server("vm_click", **form.control("Browse"))
    assert form.log == ["Browse 6"]
    assert run(server.home, "uninstall", "--ocr").returncode == 0 and names_in(folder) == []


@pytest.mark.parametrize("alter", [lambda it: it[:-1] + b"?", lambda it: it[:1000], lambda it: it * 3])
def test_a_download_with_another_checksum_is_not_kept(tmp_path, alter):
    with hub(alter) as (address, _):
        failed = install(tmp_path, address)
    assert failed.returncode == 1 and "checksum" in failed.stderr and names_in(tmp_path / "state" / "ocr") == []


def test_a_hub_that_fails_is_named_with_the_folder_to_fill(tmp_path):
    failed = install(tmp_path, f"http://127.0.0.1:{free_port()}", DESKGLOVE_OCR_MODELS=str(tmp_path / "own"))
    assert failed.returncode == 1 and f"det/{FILES[0]}" in failed.stderr and str(tmp_path / "own") in failed.stderr


def test_the_config_names_a_folder_with_the_models(home):
    shutil.copytree(models(), home / "my models")
    (home / "config.toml").write_text(f'ocr_models = "my models"\n{CONFIG}')
    with Server(home, vm="test") as desk:
        desk("vm_start")
        assert desk("vm_wait", **shows("Ready", handle=App(desk, "tk_form.py").handle))["satisfied"]
