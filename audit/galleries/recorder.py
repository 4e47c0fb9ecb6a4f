"""The log and the state of a Python gallery, and the socket on which it reports them."""

import json
import socket
from collections.abc import Callable
from pathlib import Path

Value = str | bool | None

CITIES = ["Oslo Harbour", "Bergen", "Tromsø"]
FRUITS = ["Apple", "Pear", "Plum", "Quince", "Cherry"]
FONTS = ["Serif", "Sans", "Mono"]
COLOURS = ["Red", "Green", "Blue", "Amber"]
ROWS = [f"Row {number}" for number in range(3000)]
SPECIES = {"Animals": {"Birds": {"Owl": {}, "Wren": {}}, "Cat": {}}, "Plants": {"Fern": {}}}
TASKS = [("Paint", False, "Ann"), ("Sweep", True, "Bob"), ("Cook", False, "Cy")]
CLAUSES = [f"Clause {number}" for number in range(30)]
MANUSCRIPT = "\n".join(f"Line {number} of a long story." for number in range(600))
STATUS = "All systems ready"

events: list[tuple[str, str, Value]] = []
readers: dict[str, Callable[[], Value]] = {}


def log(key: str, signal: str, value: Value = None) -> None:
    events.append((key, signal, value))


def watch(key: str, read: Callable[[], Value] = lambda: None) -> Callable[[str], Callable[..., None]]:
    """Adds a key to the state. The result makes a handler that logs a signal with the key's value."""
    readers[key] = read
    return lambda signal: lambda *_: log(key, signal, read())


def applied(name: str, read: Callable[[], str]) -> Callable[[str], Callable[..., None]]:
    """Like `watch`, for a field whose value the app takes over only when the handler runs."""
    key, taken = f"{name} applied", [read()]
    readers[name], readers[key] = read, lambda: taken[0]

    def apply(signal: str) -> None:
        if read() != taken[0]:
            taken[0] = read()
            log(key, signal, taken[0])

    return lambda signal: lambda *_: apply(signal)


def listen() -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(Path.home() / "gallery.sock"))
    listener.listen()
    return listener


def announce() -> None:
    events.clear()
    (Path.home() / "gallery.ready").touch()


def report(connection: socket.socket, **more: object) -> None:
    state = {key: read() for key, read in readers.items()}
    with connection:
        connection.sendall(json.dumps({"events": events, "state": state, **more}).encode() + b"\n")
    events.clear()
