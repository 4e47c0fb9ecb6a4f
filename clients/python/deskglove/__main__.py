"""One tool call from a shell. Prints one JSON object, and exits with 0, 1 for a tool's error, or 2 for any other."""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import Deskglove, DeskgloveError, TransportError, find_controls

CRITERIA = ("control_type", "name", "automation_id", "value", "state", "action", "point")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="deskglove-client", description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("arguments", nargs="*", help="key=value, @file.json, or - for JSON on standard input")
    parser.add_argument("--url", help="default: $DESKGLOVE_URL with $DESKGLOVE_TOKEN, or else your own server")
    parser.add_argument("--task", metavar="ID", help="default: $DESKGLOVE_TASK_ID, or else one for this call alone")
    parser.add_argument("--task-file", metavar="FILE", help="keeps a task's id between calls")
    parser.add_argument("--images", metavar="DIR", help="where to save screenshots")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, help="cancel the call after this long")
    parser.add_argument(
        "--find",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help=f"give the matching controls as `_found` in place of the tree; keys: {', '.join(CRITERIA)}",
    )
    return parser


def _arguments(words: list[str]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for position, word in enumerate(words, 1):
        name, equals, value = word.partition("=")
        if word == "-" or word.startswith("@"):
            given = json.loads(sys.stdin.buffer.read() if word == "-" else Path(word[1:]).read_bytes())
            if not isinstance(given, dict):
                raise ValueError(f"{word} must hold one JSON object")
            arguments.update(given)
        elif name and equals:
            arguments[name] = value
        else:
            raise ValueError(f"argument {position} must be key=value, @file.json or -")
    return arguments


def _criteria(words: list[str]) -> dict[str, Any]:
    criteria: dict[str, Any] = {}
    for name, equals, value in (word.partition("=") for word in words):
        if name not in CRITERIA or not equals:
            raise ValueError(f"--find takes KEY=VALUE, with one of {', '.join(CRITERIA)}")
        if name == "point":
            x, _, y = value.partition(",")
            criteria[name] = (int(x), int(y))
        else:
            criteria[name] = value
    return criteria


def _run(options: argparse.Namespace) -> dict[str, Any]:
    arguments, criteria = _arguments(options.arguments), _criteria(options.find)
    if criteria and options.tool == "vm_observe":
        arguments.setdefault("controls", True)
    with Deskglove(options.url, task_id=options.task, task_file=options.task_file, image_dir=options.images) as client:
        result = client.call(options.tool, arguments, http_timeout=options.timeout)
    if criteria:
        tree = result.get("after", result).pop("controls", None)
        result["_found"] = None if tree is None else [asdict(control) for control in find_controls(tree, **criteria)]
    return result


def main() -> int:
    try:
        result, code = _run(_parser().parse_intermixed_args()), 0
    except DeskgloveError as error:
        result, code = error.result, 1
    except TransportError as error:
        result, code = {"error": "transport", "reason": str(error)}, 2
    except (OSError, ValueError) as error:
        result, code = {"error": "invalid_argument", "reason": str(error)}, 2
    sys.stdout.buffer.write(json.dumps(result, ensure_ascii=False).encode(errors="replace") + b"\n")
    return code


if __name__ == "__main__":
    sys.exit(main())
