"""Measures text recognition: how many labels it finds, and its speed and memory beside RapidOCR.

`cargo xtask bench ocr` runs this with a Python that has RapidOCR. docs/performance.md explains the method.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

ROUNDS = 3
LEAST_FOUND = 0.95
MAX_PEAK_MB = 400
LEAST_SPEEDUP_AFTER_A_CHANGE = 10

Json = Any


class Ours:
    """The recogniser, in the example program `read` of its crate."""

    def __init__(self, program: Path, models: Path) -> None:
        self.process = subprocess.Popen([program, models], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def _send(self, request: Json) -> None:
        assert self.process.stdin
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def read(self, image: Path, labels: list[str] | None = None) -> Json:
        assert self.process.stdout
        self._send([str(image), labels or []])
        return json.loads(self.process.stdout.readline())

    def forget(self, blank: Path) -> None:
        """Drops all results. The models are then loaded again outside the timing, as the peer's are."""
        self._send(None)
        self.read(blank)

    def peak_mb(self) -> float:
        self.process.communicate()
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def lies_in(rect: Json, bounds: list[int]) -> bool:
    x, y = (rect["left"] + rect["right"]) / 2, (rect["top"] + rect["bottom"]) / 2
    return bool(bounds[0] <= x < bounds[2] and bounds[1] <= y < bounds[3])


def is_found(label: Json, places: Json, phrases: Json) -> bool:
    """A label is found if a selector with its name would aim inside it. One that wraps must be read line by line."""
    if any(lies_in(place, label["rect"]) for place in places):
        return True
    inside = [phrase for phrase in phrases if lies_in(phrase[0]["rect"], label["rect"])]
    inside.sort(key=lambda phrase: phrase[0]["rect"]["top"])
    wraps = len(inside) > 1 and inside[0][0]["rect"]["bottom"] <= inside[-1][0]["rect"]["top"]
    read = " ".join(word["text"] for phrase in inside for word in phrase)
    return wraps and read == " ".join(label["text"].replace("\u2019", "'").split())


def accuracy(ours: Ours, images: list[Path]) -> float:
    total: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for image in images:
        labels = json.loads(image.with_suffix(".json").read_text())["labels"]
        reading = ours.read(image, [label["text"] for label in labels])
        app, theme, scale = image.stem.rsplit("-", 2)
        for label, places in zip(labels, reading["found"], strict=True):
            kind = "with a word" if sum(map(str.isalpha, label["text"])) > 1 else "signs and single characters"
            groups = [app, theme, f"scale {scale}", kind, "~all"]
            total.update(groups)
            found.update(groups if is_found(label, places, reading["phrases"]) else [])
    for group in sorted(total):
        print(f"{group.strip('~'):28} {found[group]:5} of {total[group]:5} {found[group] / total[group]:7.1%}")
    return found["~all"] / total["~all"]


def with_a_new_word(image: Path, copy: Path, number: int) -> Path:
    """Writes a word that was not there before over the middle of a screenshot, as typing would."""
    picture = Image.open(image).convert("RGB")
    scale, x, y = int(image.stem[-1]), picture.width // 2, picture.height // 2
    draw = ImageDraw.Draw(picture)
    draw.rectangle((x, y, x + 130 * scale, y + 28 * scale), fill="white")
    draw.text((x + 12 * scale, y + 6 * scale), f"Invoice {2041 + number}", fill="black", font_size=14 * scale)
    picture.save(copy)
    return copy


def hardest_screens(folder: Path) -> list[Path]:
    """Draws what takes the most memory: a 4K screen with long lines, and one without a flat background."""
    page = Image.new("RGB", (3840, 2160), "white")
    for number in range(12):
        line = f"Line {number} runs from one edge of the screen to the other. " * 8
        ImageDraw.Draw(page).text((4, 40 * number), line, fill="black", font_size=24)
    page.save(folder / "page.png")
    Image.effect_noise((320, 180), 100).resize(page.size).convert("RGB").save(folder / "noise.png")
    return [folder / "page.png", folder / "noise.png"]


def speed(ours: Ours, images: list[Path], folder: Path) -> tuple[float, float]:
    """Returns how many times as fast as the peer's a first read is, and a read after a small change."""
    # The import takes long, and would count as this process's memory in the child that was started before it.
    import numpy as np  # noqa: PLC0415
    from rapidocr import RapidOCR  # noqa: PLC0415

    peer = RapidOCR(params={"Global.log_level": "error"})
    blank = folder / "blank.png"
    Image.new("RGB", (64, 64)).save(blank)

    def peer_seconds(image: Path) -> float:
        pixels = np.array(Image.open(image).convert("RGB"))
        began = time.perf_counter()
        peer(pixels)
        return time.perf_counter() - began

    peer_seconds(images[0])
    rows = []
    for image in images:
        rounds = []
        for number in range(ROUNDS):
            changed = with_a_new_word(image, folder / "changed.png", number)
            ours.forget(blank)
            rounds.append((ours.read(image)["seconds"], ours.read(changed)["seconds"], peer_seconds(image)))
        rows.append([statistics.median(column) for column in zip(*rounds, strict=True)])
    first, again, theirs = (statistics.mean(column) for column in zip(*rows, strict=True))
    print(f"\nfirst read {first * 1000:.0f} ms, after a change {again * 1000:.1f} ms, RapidOCR {theirs * 1000:.0f} ms")
    print(f"first read: {theirs / first:.1f} times as fast, at worst {min(row[2] / row[0] for row in rows):.1f}")
    print(f"after a change: {theirs / again:.0f} times as fast, at worst {min(row[2] / row[1] for row in rows):.0f}")
    print(f"after a change: {first / again:.0f} times as fast as our own first read")
    return theirs / first, theirs / again


def main() -> int:
    program, models, corpus = map(Path, sys.argv[1:])
    images, ours = sorted(corpus.glob("*.png")), Ours(program, models)
    share = accuracy(ours, images)
    with tempfile.TemporaryDirectory() as folder:
        first, again = speed(ours, images, Path(folder))
        for image in hardest_screens(Path(folder)):
            ours.read(image)
    peak = ours.peak_mb()
    print(f"peak memory: {peak:.0f} MB, RapidOCR {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    return int(share < LEAST_FOUND or first < 1 or again < LEAST_SPEEDUP_AFTER_A_CHANGE or peak >= MAX_PEAK_MB)


if __name__ == "__main__":
    sys.exit(main())
