"""Picks what an AI agent might do with a text, and the right and wrong names that it might use for it."""

from random import Random

from ..snapshot import Caption, Snapshot

TEXTS = (
    "pear",
    "Blue sky 42",
    "héllo",
    "x-y_z@q.io",
    "aab",
    "l",
    "1",
    "O0",
    "Il1",
    "cows",
    "SOX",
    "4711",
    "7o",
    "a b",
    "3.5",
)
# A field shows about twice as many characters, so what is appended stays in view.
LONGEST_TO_APPEND = 12
LOOKALIKES = {"0": "O8", "O": "0", "1": "l7I", "l": "1I", "I": "l", "8": "36", "6": "85", "5": "S6", "e": "c", "n": "m"}


def verb_for(caption: Caption, random: Random) -> str:
    if random.random() < 0.04:
        return "hover"
    is_for_typing = caption.kind.startswith(("label", "text in"))
    if caption.menu or random.random() < (0.05 if is_for_typing else 0.88):
        return "click"
    return random.choice(("type", "type", "type with clear", "type with clear", "set value", "set value", "key"))


def typing_for(verb: str, caption: Caption, now: Snapshot, random: Random) -> tuple[str, str]:
    """The verb may change, to one that keeps the field's text short and valid."""
    old = now.text(caption.field) if caption.field else ""
    if caption.field and "spin box" in caption.kind and verb not in ("click", "hover"):
        # A spin box would correct any other text when it is left, which would look like an effect of the next action.
        return "set value" if verb == "set value" else "type with clear", str(random.randint(10, 999))
    if verb == "type" and len(old) > LONGEST_TO_APPEND:
        verb = "type with clear"
    # Text that the field shows already must not pass for text that has arrived.
    return verb, old if old.strip() and random.random() < 0.12 else random.choice(TEXTS)


def part_of(text: str, random: Random) -> str:
    words = text.split()
    start = random.randrange(len(words))
    part = " ".join(words[start : random.randint(start + 1, len(words))])
    return part[: random.randint(4, len(part))].strip() if len(part) > 4 and random.random() < 0.25 else part


def near_miss(text: str, random: Random) -> str:
    """A name that differs in more than punctuation. It may happen to be that of another text."""
    text = text.strip()
    words, stem = text.split(), text.rstrip(":%")
    swaps = [text[:at] + other + text[at + 1 :] for at, own in enumerate(text) for other in LOOKALIKES.get(own, "")]
    parts = [" ".join(words[1:]), " ".join(words[:-1])]
    groups = [swaps, swaps, parts, parts, [stem[:-1].strip(), f"{stem}s", f"{stem} 2"]]
    return random.choice(random.choice([kept for group in groups if (kept := [name for name in group if name])]))
