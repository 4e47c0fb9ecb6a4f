"""Real guests to test on: one that deskglove runs in QEMU, and one in a libvirt daemon of this session's own."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from harness import Server, eventually

IMAGE = Path(os.environ.get("DESKGLOVE_IMAGE", Path.home() / ".cache" / "deskglove-dev" / "vm" / "image"))
MEMORY_MB = 640
ORDINARY_USER = 4321
# Emulated, so that the tests behave alike wherever they run.
QEMU = f'kind = "qemu"\nmemory_mb = {MEMORY_MB}\ncpus = 1\nkvm = false\nscreen = "1024x768"\n'
DOMAIN = """<domain type='qemu'>
  <name>it's a "guest"</name><memory unit='MiB'>{memory}</memory>
  <os>
    <type arch='x86_64' machine='pc'>hvm</type>
    <kernel>{image}/kernel</kernel><initrd>{image}/initrd</initrd><cmdline>{arguments}</cmdline>
  </os>
  <features><acpi/></features>
  <devices>
    <disk type='file'>
      <driver type='qcow2' cache='unsafe'/><source file='{disk}'/><target dev='vda' bus='virtio'/>
    </disk>
    <channel type='unix'><target type='virtio' name='org.deskglove.agent'/></channel>
    <input type='tablet' bus='usb'/>
    <video><model type='vga'><resolution x='1024' y='768'/></model></video>
    <rng model='virtio'><backend model='builtin'/></rng><memballoon model='none'/>
  </devices>
</domain>"""
DOMAIN_NAME = 'it\'s a "guest"'
SLOW = {"timeout_ms": 60_000}
LOGIN_PROMPTS, SHELL_PROMPT = ["deskglove login: ", "Password: "], "deskglove@deskglove:~$ "


def output(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, text=True, capture_output=True, **options).stdout


def processes_in(folder, word):
    """Those with that word in their command line that work in the folder or name it."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            line = " ".join(process.cmdline())
            if word in line and f"{folder}/" in f"{line}/ {process.cwd()}/":
                found.append(process)
    return found


class Lab:
    """A DESKGLOVE_HOME with a booted guest, from which each test gets a fresh one named `vm`."""

    running_checkpoint = "running"

    def __init__(self):
        self.stack = contextlib.ExitStack()
        self.home = Path(tempfile.mkdtemp(prefix="dg-", dir="/tmp"))
        self.home.chmod(0o755)
        self.stack.callback(shutil.rmtree, self.home)
        self.stack.callback(self.end_guests)
        (self.home / "work").mkdir()
        self.env = {}

    def close(self):
        self.stack.close()

    def end_guests(self):
        left = processes_in(self.home, "vm-keeper") + processes_in(self.home, "qemu-system")
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=2)

    def server(self, vm=None, **env):
        return Server(self.home, vm or self.vm, ["--tools", "all"], self.env | env, cwd=self.home / "work")

    def boot(self, server):
        """The image may be older than this build. Mousepad has run once, so that it starts sooner."""
        assert server.attempt("vm_start", timeout_ms=600_000).get("error") in (None, "agent_outdated")
        server("vm_update_agent")
        server("vm_start", timeout_ms=600_000)
        server("vm_processes", action="kill", pid=server("vm_launch", path="mousepad")["pid"], force=True)
        server.shell("rm -rf ~/.local/share/Mousepad")


class QemuLab(Lab):
    vm = "guest"

    def prepare(self):
        (self.home / "config.toml").write_text(f'[vm.base]\nimage = "{IMAGE}"\n{QEMU}')
        with self.server("base") as server:
            self.boot(server)
            server("vm_save")

    def renew(self, server):
        server("vm_create", **{"from": "base"})
        server("vm_start")

    def clear(self, server):
        server("vm_delete")

    @property
    def folder(self):
        return self.home / "state" / "created" / self.vm

    def snapshots(self):
        """Their ids, as the hypervisor's own tool lists them."""
        listed = json.loads(output("qemu-img", "info", "-U", "--output=json", self.folder / "disk.qcow2"))
        return {snapshot["name"] for snapshot in listed.get("snapshots", [])}

    def has_process(self):
        return bool(processes_in(self.folder, "qemu-system"))


class LibvirtLab(Lab):
    vm = "domain"

    def prepare(self):
        own = self.home / "libvirt"
        (own / "config" / "libvirt").mkdir(parents=True)
        (own / "config" / "libvirt" / "qemu.conf").write_text('stdio_handler = "file"\nmax_core = 0\n')
        image = shutil.copytree(IMAGE, own / "image")
        output("qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", image / "disk.qcow2", own / "disk.qcow2")
        places = {"HOME": "", "XDG_CONFIG_HOME": "config", "XDG_CACHE_HOME": "cache", "XDG_RUNTIME_DIR": "run"}
        env = {"PATH": "/usr/sbin:/usr/bin", **{name: str(own / place) for name, place in places.items()}}
        # Root's daemon would be the system's own. This one is nobody's, and has nothing outside its folder.
        wrapper = []
        if os.geteuid() == 0:
            output("chown", "-R", "nobody", own)
            wrapper = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        daemon = self.stack.enter_context(subprocess.Popen([*wrapper, "libvirtd"], env=env, cwd="/"))
        self.stack.callback(daemon.terminate)
        self.socket = own / "run" / "libvirt" / "libvirt-sock"
        self.uri = f"qemu+unix:///session?socket={self.socket}"
        eventually(self.socket.exists, 30)

        arguments = json.loads((image / "image.json").read_text())["kernel_arguments"]
        xml = DOMAIN.format(memory=MEMORY_MB, image=image, arguments=arguments, disk=own / "disk.qcow2")
        (own / "domain.xml").write_text(xml)
        output("virsh", "-c", self.uri, "define", own / "domain.xml")
        self.configure(self.uri)
        with self.server() as server:
            self.boot(server)
        self.virsh("snapshot-create-as", "fresh")

    def configure(self, uri):
        entry = f'kind = "libvirt"\nuri = {json.dumps(uri)}\ndomain = {json.dumps(DOMAIN_NAME)}\n'
        (self.home / "config.toml").write_text(f"[vm.{self.vm}]\n{entry}")

    def virsh(self, verb, *arguments):
        return output("virsh", "-q", "-c", self.uri, verb, DOMAIN_NAME, *arguments)

    def renew(self, server):
        server("vm_restore", id="fresh")

    def clear(self, server):
        server("vm_set_checkpoint_type", checkpoint_type="Standard")
        self.virsh("snapshot-delete", "fresh", "--children-only")

    def snapshots(self):
        return set(self.virsh("snapshot-list", "--name").split()) - {"fresh"}

    def has_process(self):
        return bool(processes_in(self.home, "qemu-system"))


def log_in_at_a_text_console(guest):
    """Blindly, as far as the tools go."""
    guest("vm_key", keys="ctrl+alt+f2", expect={"kind": "screen_changed", **SLOW})
    for prompt in LOGIN_PROMPTS:
        await_a_prompt(guest, prompt)
        guest("vm_type", text="deskglove\n")
    await_a_prompt(guest)


def ends_with_prompt(screen, prompt):
    """By the cursor's column. Keys that come before a prompt are thrown away, so no other line may pass for it."""
    image = screen.convert("L").point(lambda light: 255 * (light > 100))
    rows = [image.crop((0, top, image.width, top + 16)).getbbox() for top in range(0, image.height, 16)]
    # A character has 8 by 16 pixels, and the cursor is an underscore at the foot of its row.
    return [box[2:] for box in rows if box][-1:] == [(8 * len(prompt) + 8, 16)]


def await_a_prompt(guest, prompt=SHELL_PROMPT):
    time.sleep(0.5)
    eventually(lambda: ends_with_prompt(guest("vm_observe").image, prompt), 90)
