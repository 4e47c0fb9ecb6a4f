"""A person's own X desktop, started for one test: any window manager, at any colour depth."""

import contextlib
import json
import subprocess

import psutil
from harness import FIXTURES, SYSTEM_PYTHON, Server, eventually, processes_at_home_in

MANAGERS = {
    "i3": ["i3", "-c", "i3.conf"],
    "xfwm": ["xfwm4", "--sm-client-disable"],
    "icewm": ["icewm"],
    "openbox": ["openbox", "--sm-disable"],
}
I3_CONFIG = "# i3 config file (v4)\nfont pango:DejaVu Sans 8\nbar {\n  status_command sleep 600\n}\n"


class Local(Server):
    """A server for `local`, with the X server, the session bus and the window manager that it works on."""

    def __init__(self, home, manager="openbox", depth=24, screen="1500x1000", **env):
        self.folder = home / "person"
        self.folder.mkdir(mode=0o700)
        (self.folder / "i3.conf").write_text(I3_CONFIG)
        self.env = {
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "XDG_RUNTIME_DIR": str(self.folder),
            "GSETTINGS_BACKEND": "keyfile",
            "GIO_USE_VFS": "local",
            "GTK_USE_PORTAL": "0",
            **env,
        }
        self.started = []
        try:
            xvfb = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{screen}x{depth}", "-noreset", "-nolisten", "tcp"]
            self.env["DISPLAY"] = ":" + self.start_and_read_line(*xvfb)
            bus = ["dbus-daemon", "--session", "--nofork", "--print-address", f"--address=unix:path={self.folder}/bus"]
            # The system bus is this one too, so that nothing asks this machine's real login manager.
            address = self.start_and_read_line(*bus)
            self.env |= {"DBUS_SESSION_BUS_ADDRESS": address, "DBUS_SYSTEM_BUS_ADDRESS": address}
            self.manager = self.start(*MANAGERS[manager])
            self.x11("await_manager")
            super().__init__(home, vm="local", flags=["--allow-input"], env=self.env)
        except BaseException:
            self.end_processes()
            raise

    def __exit__(self, *details):
        try:
            super().__exit__(*details)
        finally:
            self.end_processes()

    def end_processes(self):
        """Whatever has this desktop's home was started by it. The X server goes last, and removes its socket."""
        others = [process for process in processes_at_home_in(self.folder.parent) if process not in self.started]
        for process in others + self.started[:0:-1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self.started[:1]:
            process.terminate()
        for process in self.started:
            process.wait(10)

    @property
    def files(self):
        return self.folder

    def start(self, *command, stdout=subprocess.DEVNULL):
        """Starts a program as the person would, without deskglove."""
        options = {"env": self.env, "cwd": self.folder, "stdout": stdout, "stderr": subprocess.DEVNULL, "text": True}
        self.started.append(psutil.Popen(command, **options))
        return self.started[-1]

    def start_and_read_line(self, *command):
        return self.start(*command, stdout=subprocess.PIPE).stdout.readline().strip()

    def run(self, *command, check=True):
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=30, check=check).stdout

    def x11(self, *words):
        return json.loads(self.run(SYSTEM_PYTHON, FIXTURES / "x_probe.py", *map(str, words)))

    def xkb(self, **changes):
        """Changes the keyboard's settings, and returns them all."""
        return json.loads(self.run(SYSTEM_PYTHON, FIXTURES / "xkb_probe.py", json.dumps(changes)))

    def titled(self, title):
        """The handle of the window with this title, once there is one."""
        listed = lambda: [window for window in self("vm_windows")["windows"] if window["title"] == title]  # noqa: E731
        return eventually(listed, timeout=60)[0]["handle"]

    def faults(self):
        """The doctor's checks that fail, by name."""
        return {check["name"]: check["detail"] for check in self("vm_doctor")["checks"] if check["status"] == "fail"}
