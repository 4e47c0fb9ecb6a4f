"""Copies a large file and many small ones into a sandbox and out, in turns with a pipe. Usage: transfer.py BINARY."""

import filecmp
import functools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from stdio_client import Reply, Server

MEBIBYTES, ROUNDS = 512, 7
SMALL_FILES, FILES_IN_A_FOLDER, SMALL_ROUNDS = 50_000, 100, 5
MIRRORED_FILES = 4000
GUEST_HOME = "state/sandboxes/bench/home"


def seconds_of(copy: Callable[[], object]) -> float:
    os.sync()
    started = time.perf_counter()
    copy()
    return time.perf_counter() - started


def shell(command: str, folder: Path) -> None:
    subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, check=True)


def rate(copy: Callable[[], object], original: Path, copied: Path) -> float:
    """In MB a second."""
    copied.unlink(missing_ok=True)
    seconds = seconds_of(copy)
    if not filecmp.cmp(original, copied, shallow=False):
        sys.exit(f"{copied} differs")
    return original.stat().st_size / 1e6 / seconds


def one_large_file(server: Server, work: Path, guest: Path) -> None:
    block = random.Random(1).randbytes(1 << 20)
    with (work / "big").open("wb") as big:
        big.writelines(number.to_bytes(4) + block[4:] for number in range(MEBIBYTES))
    ways: dict[str, tuple[Callable[[], object], Path]] = {
        "A plain pipe": (lambda: shell("cat big | cat > piped && sync piped", work), work / "piped"),
        "vm_push": (lambda: server.call("vm_push", vm="bench", host_path="big", guest_path="~/big"), guest / "big"),
        "vm_pull": (lambda: server.call("vm_pull", vm="bench", guest_path="~/big", host_path="back"), work / "back"),
    }
    rounds = [[rate(copy, work / "big", copied) for copy, copied in ways.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(rates) for rates in zip(*rounds, strict=True)]
    print(f"One file of {MEBIBYTES} MiB")
    for way, median in zip(ways, medians, strict=True):
        print(f"  {way:<30} {median:5.0f} MB/s  {median / medians[0]:.2f} of the pipe")


def content_of(folder: Path) -> dict[Path, bytes]:
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def small_files(server: Server, work: Path, guest: Path, count: int) -> None:
    source, chance = f"small-{count}", random.Random(1)
    for number in range(count):
        folder = number // FILES_IN_A_FOLDER
        file = work / source / f"package-{folder // 25}/module-{folder}/file-{number}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(chance.randbytes(chance.randrange(100, 4000)))
    original = content_of(work / source)

    def pipe(name: str, then: str = "true") -> None:
        shell(f"mkdir {name} && tar -C {source} -c . | tar -C {name} -x && {then}", work)

    def push(name: str, **more: str) -> Reply:
        return server.call("vm_push", vm="bench", host_path=source, guest_path=f"~/{name}", **more)

    def mirror(name: str) -> None:
        push(name, mode="mirror", phase="apply", plan_id=push(name, mode="mirror").json["plan_id"])

    def pull(name: str) -> None:
        server.call("vm_pull", vm="bench", guest_path=f"~/{source}", host_path=name)

    push(source)
    ways: dict[str, tuple[Callable[[str], object], Path]] = {
        "A tar pipe": (pipe, work),
        "A tar pipe, then a sync": (lambda name: pipe(name, "sync -f ."), work),
        "vm_push": (push, guest),
        "vm_pull": (pull, work),
    }
    if count <= MIRRORED_FILES:
        ways["A mirror, planned and applied"] = (mirror, guest)
    times: dict[str, list[float]] = {way: [] for way in ways}
    for round_ in range(SMALL_ROUNDS):
        for position, (way, (copy, parent)) in enumerate(ways.items()):
            # Nothing is deleted between the turns, since ext4 can be slow to make files just after many were deleted.
            name = f"{source}-{round_}-{position}"
            times[way].append(seconds_of(functools.partial(copy, name)))
            if content_of(parent / name) != original:
                sys.exit(f"{parent / name} differs")
    print(f"{count:,} small files")
    for way, seconds in times.items():
        median, spread = statistics.median(seconds), f"{min(seconds):.2f} to {max(seconds):.2f}"
        ratio = median / statistics.median(times["A tar pipe"])
        print(f"  {way:<30} {median:5.2f} s ({spread})  {ratio:.2f} times the pipe's")


with tempfile.TemporaryDirectory(prefix="dg-", dir="/tmp", ignore_cleanup_errors=True) as folder:
    home, work = Path(folder), Path(folder) / "work"
    work.mkdir()
    (home / "config.toml").write_text('[vm.bench]\nkind = "sandbox"\n')
    with Server([sys.argv[1], "mcp"], {"DESKGLOVE_HOME": folder, "PATH": os.defpath}, str(work)) as server:
        server.call("vm_start", vm="bench")
        for count in (SMALL_FILES, MIRRORED_FILES):
            small_files(server, work, home / GUEST_HOME, count)
        one_large_file(server, work, home / GUEST_HOME)
        server.call("vm_turn_off", vm="bench")
