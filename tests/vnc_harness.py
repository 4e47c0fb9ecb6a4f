"""A real VNC server on loopback with its apps, a private keyring, and a config that names the server."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from harness import BINARY, FIXTURES, SYSTEM_PYTHON, Server, environment, eventually, free_port

PASSWORD = "s3cr3t P"
NAME = "remote"


@contextlib.contextmanager
def running(command, **options):
    """A process that is ended on the way out."""
    with subprocess.Popen(list(map(str, command)), **{"stderr": subprocess.DEVNULL, **options}) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()


@contextlib.contextmanager
def private_keyring(folder):
    """The variables that lead to a real keyring on a bus of its own."""
    (folder / "run").mkdir(mode=0o700, parents=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder / "run")}
    command = ["dbus-daemon", "--session", "--nofork", "--print-address", f"--address=unix:path={folder}/bus"]
    with running(command, env=env, stdout=subprocess.PIPE, text=True) as bus:
        env["DBUS_SESSION_BUS_ADDRESS"] = bus.stdout.readline().strip()
        command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
        with running(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as daemon:
            daemon.stdin.write(b"its own password")
            daemon.stdin.close()
            ask = ["dbus-send", "--print-reply", "--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.ListNames"]
            eventually(lambda: b"org.freedesktop.secrets" in subprocess.check_output(ask, env=env))
            yield {"DBUS_SESSION_BUS_ADDRESS": env["DBUS_SESSION_BUS_ADDRESS"]}


def write_config(home, **ports):
    """Names one `vnc` desktop on loopback for each port."""
    tables = (f'[vm.{name}]\nkind = "vnc"\naddress = "127.0.0.1:{port}"\n' for name, port in ports.items())
    (home / "config.toml").write_text("".join(tables))


class VncDesktop:
    """TigerVNC, or x11vnc on Xvfb, with Openbox. The config in `home` calls it "remote", and its password is stored.

    with VncDesktop(home, apps=[["mousepad", "note.txt"]]) as remote, remote.server() as desk:
        desk("vm_observe")
    """

    def __init__(self, home, apps=(), screen=(1024, 768), program="tigervnc", stored=PASSWORD):
        self.home, self.port = Path(home), free_port()
        # This is the apps' home folder and their working folder.
        self.files = self.home / "remote"
        self.log = self.home / "vnc.log"
        self._stack = contextlib.ExitStack()
        with self._stack:
            self.files.mkdir()
            write_config(self.home, **{NAME: self.port})
            self.keyring = self._stack.enter_context(private_keyring(self.home / "keyring"))
            self._start_display(program, "{}x{}".format(*screen))
            self.launch("openbox", stdout=subprocess.DEVNULL)
            self.probe("await_manager")
            for app in apps:
                self.launch(*app)
            if stored:
                self.store_password(stored)
            self._stack = self._stack.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start_display(self, program, size):
        secret, log = self.home / "vncpasswd", self._stack.enter_context(self.log.open("w"))
        secret.write_bytes(subprocess.check_output(["tigervncpasswd", "-f"], input=PASSWORD.encode()))
        listening = ["-localhost", "-rfbport", self.port, "-rfbauth", secret]
        display = {
            "tigervnc": ["Xtigervnc", "-geometry", size, "-depth", 24, "-SecurityTypes", "VncAuth", *listening],
            "x11vnc": ["Xvfb", "-screen", 0, f"{size}x24"],
        }[program]
        command = [*display, "-displayfd", 1, "-nolisten", "tcp", "-noreset"]
        self.display = self._stack.enter_context(running(command, stdout=subprocess.PIPE, stderr=log, text=True))
        self.env = {
            "DISPLAY": f":{int(self.display.stdout.readline())}",
            "HOME": str(self.files),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            # Without these, GTK apps start buses of their own, which would outlive the test.
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "NO_AT_BRIDGE": "1",
            "GSETTINGS_BACKEND": "memory",
        }
        if program == "x11vnc":
            server = self.launch("x11vnc", "-forever", "-shared", *listening, stdout=subprocess.PIPE, stderr=log)
            assert server.stdout.readline().startswith(b"PORT="), self.log.read_text()

    def launch(self, *command, **options):
        """Starts an app on the display, and does not wait for its window."""
        return self._stack.enter_context(running(command, env=self.env, cwd=self.files, **options))

    def run(self, *command):
        """The output of a command that runs on the display."""
        return subprocess.check_output(list(map(str, command)), env=self.env, cwd=self.files, text=True, timeout=20)

    def probe(self, *words):
        """Asks the X server itself."""
        return json.loads(self.run(SYSTEM_PYTHON, FIXTURES / "x_probe.py", *words))

    def command(self, *arguments, stdin=""):
        """One finished `deskglove` command, with this config and this keyring."""
        env = environment(self.home, **self.keyring)
        return subprocess.run([BINARY, *arguments], env=env, input=stdin, capture_output=True, text=True, timeout=60)

    def store_password(self, password):
        stored = self.command("password", "set", NAME, stdin=password)
        assert stored.returncode == 0, stored.stderr

    def server(self, flags=("--tools", "all"), **env):
        return Server(self.home, NAME, flags, {**self.keyring, **env})
