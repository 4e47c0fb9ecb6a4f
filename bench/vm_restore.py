"""Times a restore beside QEMU's own snapshot-load, and a copy beside a boot. Usage: vm_restore.py BINARY IMAGE."""

import asyncio
import json
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

import psutil
from calls import call
from mcp import Client, StdioServerParameters

RESTORES = 9
COPIES = 5


async def seconds(*steps: Awaitable[object]) -> float:
    started = time.perf_counter()
    for step in steps:
        await step
    return time.perf_counter() - started


def load_snapshot(folder: Path, tag: str) -> float:
    """On QEMU's monitor, which takes one client. So the keeper is ended; the next call starts another."""
    for process in psutil.process_iter(["cmdline"]):
        if (process.info["cmdline"] or [])[1:] == ["vm-keeper", str(folder)]:
            process.kill()
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect(str(folder / "qmp.sock"))
        lines = monitor.makefile()

        def run(command: str, **arguments: object) -> None:
            monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
            next(reply for reply in map(json.loads, lines) if "return" in reply or "error" in reply)["return"]

        run("qmp_capabilities")
        started = time.perf_counter()
        run("snapshot-load", **{"job-id": "peer", "tag": tag, "vmstate": "disk", "devices": ["disk"]})
        next(event for event in map(json.loads, lines) if event.get("data", {}).get("status") == "concluded")
        took = time.perf_counter() - started
        run("job-dismiss", id="peer")
    return took


def report(name: str, times: list[float]) -> float:
    print(f"  {name:<32} median {statistics.median(times):6.2f} s  ({min(times):.2f} to {max(times):.2f})")
    return statistics.median(times)


async def measure(client: Client, home: Path) -> None:
    # The image's agent may be outdated, which vm_start reports as an error once the guest has booted.
    boot = await seconds(client.call_tool("vm_start", {"vm": "base"}))
    await call(client, "vm_update_agent", "base")
    await call(client, "vm_start", "base")
    editor = (await call(client, "vm_launch", "base", path="mousepad"))["handle"]
    point = (await call(client, "vm_checkpoint", "base"))["id"]

    ours, theirs = [], []
    for _ in range(RESTORES):
        await call(client, "vm_type", "base", handle=editor, text="changed")
        theirs.append(load_snapshot(home / "state" / "vms" / "base", point))
        await call(client, "vm_type", "base", handle=editor, text="changed")
        ours.append(await seconds(call(client, "vm_restore", "base", id=point)))
    print(f"Back to a checkpoint with Mousepad open, {RESTORES} rounds in turns")
    ratio = report("vm_restore, to a usable desktop", ours) / report("QEMU's snapshot-load alone", theirs)
    print(f"  deskglove takes {ratio:.2f} times as long; the target is 1.5 at most")

    await call(client, "vm_save", "base")
    copies = []
    for _ in range(COPIES):
        source = {"from": "base"}
        copies.append(await seconds(call(client, "vm_create", "copy", **source), call(client, "vm_start", "copy")))
        await call(client, "vm_delete", "copy")
    print("To a usable desktop")
    ratio = report("a boot, once", [boot]) / report(f"vm_create and vm_start, {COPIES} times", copies)
    print(f"  a copy is {ratio:.0f} times as fast; the target is 20")


async def main() -> None:
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "config.toml").write_text(
            f'[vm.base]\nkind = "qemu"\nimage = {json.dumps(sys.argv[2])}\nkvm = false'
        )
        server = StdioServerParameters(command=sys.argv[1], args=["mcp"], env={"DESKGLOVE_HOME": home})
        async with Client(server) as client:
            try:
                await measure(client, Path(home))
            finally:
                await call(client, "vm_turn_off", "base")


asyncio.run(main())
