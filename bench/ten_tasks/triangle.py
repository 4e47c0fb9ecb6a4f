"""Makes a blank picture, or says whether one shows a triangle on its base and nothing else."""

import math
import sys

import gi

gi.require_version("GdkPixbuf", "2.0")
from gi.repository import GdkPixbuf  # noqa: E402

WIDTH, HEIGHT, LEAST_SIZE, TOLERANCE = 800, 500, 100, 8

Point = tuple[float, float]


def blank(path: str) -> None:
    image = GdkPixbuf.Pixbuf.new(GdkPixbuf.Colorspace.RGB, False, 8, WIDTH, HEIGHT)
    image.fill(0xFFFFFFFF)
    image.savev(path, "png", [], [])


def inked_points(path: str) -> list[Point]:
    image = GdkPixbuf.Pixbuf.new_from_file(path)
    pixels, size, stride = image.get_pixels(), image.get_n_channels(), image.get_rowstride()
    places = ((x, y, y * stride + x * size) for y in range(image.get_height()) for x in range(image.get_width()))
    return [(x, y) for x, y, at in places if min(pixels[at : at + 3]) < 128]


def all_near(points: list[Point], others: list[Point]) -> bool:
    return all(any(math.dist(point, other) <= TOLERANCE for other in others) for point in points)


def is_triangle(ink: list[Point]) -> bool:
    if not ink:
        return False
    left, right, apex = min(ink), max(ink), min(ink, key=lambda point: point[1])
    sides = [(left, right), (right, apex), (apex, left)]
    shares = [step / 100 for step in range(100)]
    outline = [(a[0] + (b[0] - a[0]) * s, a[1] + (b[1] - a[1]) * s) for a, b in sides for s in shares]
    large = min(right[0] - left[0], left[1] - apex[1], right[1] - apex[1]) >= LEAST_SIZE
    return large and all_near(outline, ink) and all_near(ink, outline)


if sys.argv[1] == "blank":
    blank(sys.argv[2])
else:
    print(is_triangle(inked_points(sys.argv[2])))
