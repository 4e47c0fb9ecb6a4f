"""Performs random actions on gallery apps, and judges each of deskglove's replies by the app's own log."""

import argparse
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from . import report
from .client import MODELS
from .gallery import COMMANDS, WITHOUT_TREE
from .player import Results, Round, play
from .runner import Runner
from .sight.runner import SightRunner
from .widgets import BY_NAME, KINDS, WIDGETS

ROOT = Path(__file__).resolve().parent.parent
ROUND_ACTIONS = 200
# Java's accessibility wrapper grows and slows down with every read, until it no longer answers in time.
SWING_ROUND_ACTIONS = 50


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cargo xtask audit", description=__doc__)
    add = parser.add_argument
    add("--toolkits", type=_names, help=f"with commas, of: {', '.join(COMMANDS)}")
    add("--widgets", type=_names, default=KINDS, help=f"with commas, names or kinds in the trees: {', '.join(KINDS)}")
    add("--actions", type=int, default=360, help="in all, shared among the toolkits (default: %(default)s)")
    add("--seed", type=int, default=1, help="(default: %(default)s)")
    add("--round", type=int, help="play only this round of each toolkit, to see a fault again")
    add("--output", type=Path, default=ROOT / "deskglove-results/audit", help="(default: %(default)s)")
    add("--jobs", type=int, default=min(os.cpu_count() or 1, 8), help="galleries at a time (default: %(default)s)")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="a variable for the galleries")
    flags = parser.parse_args()
    if flags.toolkits is None:
        flags.toolkits = [name for name in COMMANDS if MODELS in os.environ or name not in WITHOUT_TREE]
        if MODELS not in os.environ:
            print(f"Left out, since {MODELS} is not set: {', '.join(WITHOUT_TREE)}", file=sys.stderr)
    if MODELS not in os.environ and set(flags.toolkits) & set(WITHOUT_TREE):
        parser.error(f"{' and '.join(WITHOUT_TREE)} need the folder of the text recognition models in {MODELS}")
    if unknown := (set(flags.toolkits) - set(COMMANDS)) | (set(flags.widgets) - {*KINDS, *BY_NAME}):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if flags.actions < 1 or flags.jobs < 1 or not all("=" in variable for variable in flags.env):
        parser.error("--actions and --jobs must be positive, and --env needs NAME=VALUE")
    return flags


def _rounds(flags: argparse.Namespace) -> list[Round]:
    binary = Path(os.environ.get("DESKGLOVE_BINARY", ROOT / "target/release/deskglove")).resolve()
    widgets = [widget for widget in WIDGETS if {widget.name, widget.kind} & set(flags.widgets)]
    environment = dict(variable.split("=", 1) for variable in flags.env)
    share = -(-flags.actions // len(flags.toolkits))
    lengths = {toolkit: SWING_ROUND_ACTIONS if toolkit == "swing" else ROUND_ACTIONS for toolkit in flags.toolkits}
    return [
        Round(toolkit, done // length, flags.seed, min(length, share - done), widgets, binary, environment)
        for done in range(share)
        for toolkit, length in lengths.items()
        if done % length == 0 and flags.round in (None, done // length)
    ]


def _play(round_: Round, stop: Event) -> Results:
    return play(round_, SightRunner if round_.toolkit in WITHOUT_TREE else Runner, stop)


def main() -> int:
    flags, stop, began = _parse_flags(), Event(), time.monotonic()
    # An interrupted run still turns its sandboxes off, and reports what it has.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    flags.output.mkdir(parents=True, exist_ok=True)
    rounds, played = _rounds(flags), list[Results]()
    with ThreadPoolExecutor(flags.jobs) as pool, (flags.output / "actions.jsonl").open("w") as log:
        for results in pool.map(lambda round_: _play(round_, stop), rounds):
            played.append(results)
            log.writelines(json.dumps(record) + "\n" for record in results.records)
            log.flush()
            (flags.output / "table.md").write_text(report.table(played))
            (flags.output / "faults.md").write_text(report.digest(played), "utf-8", "backslashreplace")
            progress = f"{len(played)} of {len(rounds)} rounds, {time.monotonic() - began:.0f} s"
            print(f"{results.toolkit}: {len(results.records)} actions ({progress})", file=sys.stderr)
            for incident in results.incidents:
                print(f"  {incident}", file=sys.stderr)
    print(f"{report.table(played)}\nThe faults are in {flags.output / 'faults.md'}")
    missed = report.missed_targets(played)
    for target in missed:
        print(f"Missed: {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
