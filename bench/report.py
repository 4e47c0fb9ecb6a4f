"""What was measured, as a table and a chart."""

import math
import statistics
from dataclasses import dataclass, field
from html import escape

OURS = "deskglove"
CHART_WIDTH, LABELS_WIDTH, ROW_HEIGHT, GREATEST_RATIO = 860, 410, 26, 50


@dataclass
class Sample:
    value: float
    size: int = 0
    nodes: int = 0


@dataclass
class Row:
    work: str
    target: float
    unit: str = "ms"
    samples: dict[str, list[Sample | None]] = field(default_factory=dict)
    """`None` where the work was not done as asked."""
    app_cpu_ms: list[float] = field(default_factory=list)

    def median(self, name: str) -> Sample | None:
        done = [sample for sample in self.samples[name] if sample]
        if len(done) * 2 <= len(self.samples[name]):
            return None
        size, nodes = statistics.median_low(s.size for s in done), statistics.median_low(s.nodes for s in done)
        return Sample(statistics.median(sample.value for sample in done), size, nodes)

    def ratio(self) -> float:
        ours = self.median(OURS)
        assert ours and all(self.samples[OURS]), f"{OURS} failed at: {self.work}"
        return min(theirs.value for name in self.samples if name != OURS and (theirs := self.median(name))) / ours.value

    def split_off(self, name: str, work: str, target: float) -> "Row":
        """Moves one peer into a row with a target of its own, beside the same samples of ours."""
        return Row(work, target, self.unit, {OURS: self.samples[OURS], name: self.samples.pop(name)}, self.app_cpu_ms)

    def cell(self, name: str) -> str:
        if name not in self.samples:
            return ""
        if not (sample := self.median(name)):
            return "not done"
        about = [f"{sample.nodes:,} nodes"] * bool(sample.nodes) + [f"{sample.size / 1000:,.1f} KB"] * bool(sample.size)
        digits = int(sample.value < 100)
        return f"{sample.value:,.{digits}f} {self.unit}" + (f"<br>{', '.join(about)}" if about else "")


def table(rows: list[Row]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row.samples))
    lines = [["Work", *names, "Against the best", "Target", "App's CPU"], ["---"] * (len(names) + 4)]
    for row in rows:
        ratio = f"**{row.ratio():.1f}**" + ("" if row.ratio() >= row.target else ", missed")
        floor = f"{statistics.median(row.app_cpu_ms):,.1f} ms" if row.app_cpu_ms else ""
        lines.append([row.work, *map(row.cell, names), ratio, f"{row.target:g}", floor])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def chart(rows: list[Row]) -> str:
    def x(ratio: float) -> int:
        share = math.log(min(max(ratio, 1), GREATEST_RATIO), GREATEST_RATIO)
        return round(LABELS_WIDTH + (CHART_WIDTH - LABELS_WIDTH - 60) * share)

    bottom = ROW_HEIGHT * (len(rows) + 1) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {CHART_WIDTH} {bottom + 28}" font-family="sans-serif"'
        ' font-size="12"><rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="20" font-weight="bold">Times as good as the best peer. The black mark is the target.</text>',
    ]
    for tick in [1, 2, 5, 10, 20, 50]:
        parts.append(f'<path d="M{x(tick)} {ROW_HEIGHT + 4}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}</text>')
    for number, row in enumerate(rows, 1):
        y, ratio = ROW_HEIGHT * number + 10, row.ratio()
        colour = "#2b6cb0" if ratio >= row.target else "#dd8a2e"
        parts += [
            f'<text x="{LABELS_WIDTH - 10}" y="{y + 12}" text-anchor="end">{escape(row.work)}</text>',
            f'<rect x="{x(1)}" y="{y}" width="{x(ratio) - x(1)}" height="16" fill="{colour}"/>',
            f'<path d="M{x(row.target)} {y - 3}v22" stroke="#000" stroke-width="2"/>',
            f'<text x="{x(max(ratio, row.target)) + 6}" y="{y + 12}">{ratio:.1f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
