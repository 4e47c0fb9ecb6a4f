"""Has deskglove and its peers do the same work in turns, through MCP, on one desktop."""

import argparse
import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from contestants import Box, ComputerUseLinux, Contestant, CuaDriver, Deskglove, PlaywrightMcp, Touchpoint, TreeReader
from report import Row, Sample, chart, table
from stage import App, Stage, open_stage
from stdio_client import Reply

PAGE_NODES = 3000
TEXT = ("The quick brown fox, 12 jumps over a lazy dog. " * 5)[:200]
REST_S = 10

Work = Callable[[], Sample | None]
Reader = TypeVar("Reader", bound=TreeReader)


def inside(inner: Box, outer: Box) -> bool:
    return all(outer[i] <= inner[i] and inner[i] + inner[i + 2] <= outer[i] + outer[i + 2] for i in [0, 1])


class Contest:
    def __init__(self, stage: Stage, peers: Path, contestants: list[Contestant], rounds: int) -> None:
        self.stage, self.peers, self.contestants, self.rounds = stage, peers, contestants, rounds

    def measure(self, row: Row, app: App | None, prepare: Callable[[Contestant], Work], rounds: int = 0) -> Row:
        return self.take_turns(self.contestants, row, app, prepare, rounds)

    def take_turns(
        self, contestants: list[Reader], row: Row, app: App | None, prepare: Callable[[Reader], Work], rounds: int
    ) -> Row:
        """The first round only warms up, and the order shifts by one in each."""
        row.samples = {contestant.name: [] for contestant in contestants}
        for number in range((rounds or self.rounds) + 1):
            first = number % len(contestants)
            for contestant in contestants[first:] + contestants[:first]:
                self.stage.wait_until_quiet()
                work = prepare(contestant)
                cpu_before = app.cpu_ms() if app else 0
                sample = work()
                if number and app and isinstance(contestant, Deskglove):
                    row.app_cpu_ms.append(app.cpu_ms() - cpu_before)
                if number:
                    row.samples[contestant.name].append(sample)
        return row

    def whole_tree(
        self, row: Row, app: App, offscreen: bool = False, rounds: int = 0, guests: Sequence[TreeReader] = ()
    ) -> Row:
        def read(contestant: TreeReader) -> Sample:
            tree = contestant.tree(app, offscreen)
            return Sample(tree.ms, tree.size, contestant.nodes(tree))

        return self.take_turns([*self.contestants, *guests], row, app, lambda who: lambda: read(who), rounds)

    def check_nothing_is_missing(self, app: App) -> None:
        """A caption counts as found in the control that has its text."""
        ours, *theirs = (contestant.placed_controls(app) for contestant in self.contestants)
        shown = {(name.strip(), box) for peer in theirs for name, box in peer if box[2] > 0 and inside(box, ours[0][1])}
        missing = [
            (name, box)
            for name, box in sorted(shown)
            if not any(box == own or (inside(box, own) and name and f'"{name}"' in line) for line, own in ours)
        ]
        assert shown and not missing, missing
        print(f"{app.name}: all {len(shown)} controls that peers place in it are there", file=sys.stderr)

    def trees(self) -> Iterator[Row]:
        for name, program in [("gtk3-widget-factory", "gtk3-widget-factory"), ("FeatherPad", "featherpad")]:
            app = self.stage.launch(name, program)
            yield self.whole_tree(Row(f"On-screen tree, nothing cached: {name}", 5), app)
            self.check_nothing_is_missing(app)
            self.stage.close(app)

    def again(self) -> Iterator[Row]:
        yield self.after_toggling(self.stage.launch("FeatherPad", "featherpad"), "")
        yield self.after_toggling(self.stage.launch("gtk3-widget-factory", "gtk3-widget-factory"), ", which animates")

    def after_toggling(self, app: App, remark: str) -> Row:
        found = self.stage.call("vm_find_controls", handle=app.handle, control_type="CheckBox", max_matches=100)
        usable = [match for match in found["matches"] if match["enabled"] and not match["state"]["offscreen"]]
        index = next(match["index"] for match in usable if match["state"]["toggle"] == "off")

        def prepare(contestant: Contestant) -> Work:
            last = contestant.tree(app)
            self.stage.call("vm_click", observation_id=found["observation_id"], index=index, observe_after="none")
            return lambda: timed(contestant.tree_again(app, last))

        row = self.measure(Row(f"Again, after one change: {app.name}{remark}", 20), app, prepare)
        self.stage.close(app)
        return row

    def page(self) -> Iterator[Row]:
        app, rounds = self.stage.page(PAGE_NODES, inspect=True), self.rounds // 3 | 1
        playwright = PlaywrightMcp(self.peers, self.stage, app)
        with playwright.server:
            row = self.whole_tree(Row("Chromium page, with off-screen nodes", 15), app, True, rounds, [playwright])
        self.stage.close(app)
        against_playwright = row.split_off(playwright.name, "The same reads, against playwright-mcp", 1)
        yield from [row, against_playwright]
        app = self.stage.page(PAGE_NODES)
        yield self.whole_tree(Row("The same page in a browser without DevTools", 3), app, True, rounds)
        row = Row("One control by name in that page", 10)
        yield self.measure(row, app, lambda contestant: lambda: timed(contestant.find(app, "Ship 400")), rounds)
        self.stage.close(app)

    def screenshot(self) -> Iterator[Row]:
        apps = [self.stage.page(600), self.stage.launch("", "gtk3-widget-factory")]
        apps += [self.stage.launch("", "featherpad", [__file__]), self.stage.fixture()]
        for app, (x, y) in zip(apps, [(0, 0), (530, 330), (700, 0), (1440, 0)], strict=True):
            self.stage.call("vm_window", handle=app.handle, action="move", x=x, y=y)

        def shoot(contestant: Contestant) -> Sample:
            shot = contestant.screenshot()
            assert shot.image[16:24] == (1920).to_bytes(4) + (1080).to_bytes(4)
            return Sample(shot.ms, len(shot.image))

        yield self.measure(Row("1080p screenshot of a busy desktop", 3), None, lambda who: lambda: shoot(who))
        for app in apps:
            self.stage.close(app)

    def click(self) -> Iterator[Row]:
        app = self.stage.fixture()

        def prepare(contestant: Contestant) -> Work:
            tree, toggles = contestant.tree(app), app.ask("len(log)")

            def click() -> Sample | None:
                sample = timed(*contestant.click(app, tree, "Agree"))
                return sample if app.ask("len(log)") == toggles + 1 else None

            return click

        yield self.measure(Row("A click, and the tree after it", 2), app, prepare)
        self.stage.close(app)

    def keys(self) -> Iterator[Row]:
        app = self.stage.fixture()
        app.ask("window.connect('key-press-event', lambda _, event: event.string and log.append(event.string))")

        def prepare(contestant: Contestant) -> Work:
            app.ask("[log.clear(), widgets['Notes'].get_buffer().set_text(''), widgets['Notes'].grab_focus()]")

            def press() -> Sample | None:
                sample = timed(contestant.type(app, TEXT))
                return sample if app.ask("[''.join(log), text()]") == [TEXT, TEXT] else None

            return press

        yield self.measure(Row("200 characters as key events", 5), app, prepare)
        self.stage.close(app)

    def start(self) -> Iterator[Row]:
        def start(contestant: Contestant) -> Sample:
            with contestant.start() as server:
                return timed(server.tools)

        yield self.measure(Row("Start to tools/list", 2), None, lambda contestant: lambda: start(contestant))

    def memory(self) -> Iterator[Row]:
        app = self.stage.launch("gtk3-widget-factory", "gtk3-widget-factory")

        def rest(contestant: Contestant) -> Sample:
            kept = contestant.server
            with contestant.start() as contestant.server:
                contestant.tree(app)
                contestant.screenshot()
                time.sleep(REST_S)
                resident = contestant.server.resident_bytes()
            contestant.server = kept
            return Sample(resident / 1e6)

        row = Row("Memory at rest, after a tree and a screenshot", 1, "MB")
        yield self.measure(row, None, lambda contestant: lambda: rest(contestant), rounds=3)
        self.stage.close(app)


def timed(*replies: Reply) -> Sample:
    return Sample(sum(reply.ms for reply in replies), sum(reply.size for reply in replies))


def main() -> None:
    parts = ["trees", "again", "page", "screenshot", "click", "keys", "start", "memory"]
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("binary", help=argparse.SUPPRESS)
    parser.add_argument("peers", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=15, choices=range(1, 1000), metavar="N")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="where to write the chart, as SVG")
    flags = parser.parse_args()
    with open_stage(flags.binary) as stage, contextlib.ExitStack() as servers:
        contestants: list[Contestant] = [Deskglove(flags.binary, stage)]
        contestants += [CuaDriver(flags.peers, stage), ComputerUseLinux(flags.peers, stage)]
        contestants += [Touchpoint(flags.peers, stage)]
        for contestant in contestants:
            servers.enter_context(contestant.server)
        contest = Contest(stage, flags.peers, contestants, flags.rounds)
        rows = []
        for row in (row for part in flags.only for row in getattr(contest, part)()):
            print(f"{row.work}: {row.ratio():.1f}", file=sys.stderr)
            rows.append(row)
    print(table(rows))
    if flags.chart:
        flags.chart.write_text(chart(rows))


main()
