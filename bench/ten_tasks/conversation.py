"""Counts what an agent and a server say to each other, and keeps a script from knowing more than was said."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from stdio_client import Reply, Server

NAMING = {"control_name", "name_contains", "title_contains", "menu", "row", "column", "submit", "name", "query", "path"}
"""The arguments that hold the name of a control, a window or an app, or a part of one."""

COMMON_KNOWLEDGE = "text"
"""The types of control that a script may search for."""


@dataclass
class Cost:
    calls: int = 0
    text_bytes: int = 0
    images: int = 0
    ms: float = 0


def names_in(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            # These are the fields of `vm_fill`, by their names.
            if inner_key == "fields" and isinstance(inner, dict):
                yield from inner
            yield from names_in(inner, inner_key)
    elif isinstance(value, list):
        for item in value:
            yield from names_in(item, key)
    elif isinstance(value, str) and key in NAMING:
        yield from value.split(" > ")


def only(pattern: str, text: str) -> str:
    """Picks an index or a reference out of a reply, which is the only way for a script to get one."""
    found: list[str] = re.findall(pattern, text)
    if len(found) != 1:
        raise LookupError(f"the reply has {len(found)} matches of {pattern}")
    return found[0]


class Conversation:
    def __init__(self, server: Server, statement: str, think: Callable[[], None], verbose: bool) -> None:
        self.server, self.think, self.verbose = server, think, verbose
        self.known = f"{COMMON_KNOWLEDGE}\n{statement}"
        self.cost = Cost()

    def check_known(self, *names: str) -> None:
        if unknown := [name for name in names if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.known)]:
            sys.exit(f"a script names what neither its task nor a reply has told it: {unknown}")

    def learn(self, name: str) -> None:
        """For a name that follows from a reply, as a cell's does from its place in a range."""
        self.known += f"\n{name}"

    def send(self, tool: str, arguments: Mapping[str, object]) -> Reply:
        self.check_known(*names_in(dict(arguments)))
        request = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
        self.think()
        self.show(f"> {tool} {request}")
        reply = self.server.call(tool, **arguments)
        sent, received = len(request.encode()), len(reply.text.encode())
        images = sum(part["type"] == "image" for part in reply.result["content"])
        self.show(f"< {sent} + {received} bytes, {images} images, {reply.ms:.0f} ms\n{reply.text}\n")
        self.known += "\n" + reply.text
        self.cost.calls += 1
        self.cost.text_bytes += sent + received
        self.cost.images += images
        self.cost.ms += reply.ms
        return reply

    def show(self, text: str) -> None:
        if self.verbose:
            print(text, file=sys.stderr)
