"""Counts the calls and bytes that ten everyday tasks take with deskglove, its first release, and its peers.

Each try gets a new desktop and home folder. It begins with the call that starts the app or opens the page, and ends
with the last action. It counts only if a saved file or the shop's log then shows what was asked for, which it must not
show at the start. Totals are compared on the tasks that both servers did. The tasks are in ten_tasks/statements.py, and
each server's scripts are in a file of their own beside it.

What is counted
- Text bytes are those of the arguments, as compact JSON, and of the replies' text. Images are counted by number.
- Time is the sum of the calls' times. Before each call the desktop comes to rest, as it would while a model thinks.
  That is not timed, and spares every server the calls that would only wait.
- Everything is measured twice: with single calls, and with those that need no look in between joined in vm_batch or
  run_steps. playwright-mcp has no batch tool, so its figures are the same in both. Tools that run code are left out.

What a script may do
- It may name what its task puts in quotes. Any other control it must first have seen in a reply. The benchmark stops
  if a name has occurred in neither, and indexes and references are always taken out of replies.
- It takes the fewest calls and then the fewest bytes, but spends one more call where that halves the task's bytes.
- It takes a screenshot only where the server's tree lacks what it needs. The pixels that a model would pick from that
  image are written in the script.
- It may press Ctrl+S, Ctrl+Q, and Enter to send a form, and may type where an app has put the focus. It may not move
  through a form with Tab, since no reply tells the order.
"""

import argparse
import sys
import time
from pathlib import Path

from stdio_client import Refusal, Server
from ten_tasks import scores
from ten_tasks.conversation import Conversation, Cost
from ten_tasks.cua_driver import CuaDriver
from ten_tasks.current import Current
from ten_tasks.first_release import FirstRelease
from ten_tasks.playwright_mcp import PlaywrightMcp
from ten_tasks.scripts import Scripts
from ten_tasks.statements import TASKS, Task
from ten_tasks.workplace import Workplace, open_workplace, wait_until_at_rest

SERVERS: list[type[Scripts]] = [FirstRelease, Current, CuaDriver, PlaywrightMcp]
WAYS = {"single": "Single calls", "batched": "With batches"}
RESULT_WAIT_S = 10


def comes_true(task: Task, place: Workplace) -> bool:
    deadline = time.monotonic() + RESULT_WAIT_S
    wait_until_at_rest()
    while not task.done(place):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


class Trials:
    def __init__(self, binary: str, peers: Path, verbose: bool) -> None:
        self.binary, self.peers, self.verbose = binary, peers, verbose
        self.tool_lists: dict[str, str] = {}

    def run(self, task: Task, scripts: type[Scripts], way: str) -> Cost | None:
        script, title = scripts.script(task), f"{task.name}, {scripts.name}, {way}"
        assert script
        with open_workplace(self.binary) as place:
            task.prepare(place)
            assert not task.done(place), f"{task.name} counts as done before it has begun"
            with Server(scripts.command(self.binary, self.peers, place), place.env, str(place.home)) as server:
                self.tool_lists[scripts.name] = (
                    f"{len(server.tools.result['tools'])} tools, {server.tools.size:,} bytes"
                )
                talk = Conversation(server, task.statement, wait_until_at_rest, self.verbose)
                talk.show(f"=== {title}\n{task.statement}\n")
                agent = scripts(talk, place.shop.url, way == "batched")
                try:
                    script(agent)
                    agent.flush()
                except (Refusal, LookupError) as error:
                    print(f"{title}: not done: {error}", file=sys.stderr)
                    return None
                cost = talk.cost if comes_true(task, place) else None
        print(f"{title}: {scores.cell(cost)}", file=sys.stderr)
        return cost


def main() -> None:
    task_names, server_names = [task.name for task in TASKS], [scripts.name for scripts in SERVERS]
    parser = argparse.ArgumentParser(
        prog="cargo xtask bench tasks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", help=argparse.SUPPRESS)
    parser.add_argument("peers", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", nargs="+", choices=task_names, default=task_names)
    parser.add_argument("--servers", nargs="+", choices=server_names, default=server_names)
    parser.add_argument("--ways", nargs="+", choices=list(WAYS), default=list(WAYS))
    parser.add_argument("--verbose", action="store_true", help="print each call and its reply")
    flags = parser.parse_args()
    trials = Trials(str(Path(flags.binary).resolve()), flags.peers.resolve(), flags.verbose)
    servers = [scripts for scripts in SERVERS if scripts.name in flags.servers]
    costs: dict[str, dict[str, dict[str, Cost | None]]] = {way: {s.name: {} for s in servers} for way in flags.ways}
    tasks = [task for task in TASKS if task.name in flags.only]
    for task in tasks:
        for scripts in (scripts for scripts in servers if scripts.script(task)):
            cost = None
            for number, way in enumerate(costs):
                if scripts.has_batches or not number:
                    cost = trials.run(task, scripts, way)
                costs[way][scripts.name][task.name] = cost
    for way, by_server in costs.items():
        print(f"\n{WAYS[way]}\n\n{scores.table([task.name for task in tasks], by_server)}\n")
        print(*scores.verdicts(by_server), sep="\n")
    for name, size in trials.tool_lists.items():
        print(f"tools/list of {name}: {size}")


main()
