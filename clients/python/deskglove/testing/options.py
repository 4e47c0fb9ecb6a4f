"""The plugin's command-line options, ini keys and marker."""

from __future__ import annotations

from typing import Any

import pytest

from .faults import KINDS

MARKER = f"deskglove(allow=[…]): let the launched apps go wrong in these ways: {', '.join(KINDS)}"
OPTIONS: dict[str, dict[str, Any]] = {
    "sandbox-port": {
        "dest": "deskglove_ports",
        "action": "append",
        "type": int,
        "metavar": "PORT",
        "help": "make this port of the host's loopback interface appear in the sandbox; can be repeated",
    },
    "update-screenshots": {
        "dest": "deskglove_update_screenshots",
        "action": "store_true",
        "help": "write the pictures of to_look_like, instead of comparing with them",
    },
}


def add(parser: pytest.Parser) -> None:
    for name, settings in OPTIONS.items():
        parser.getgroup("deskglove").addoption(f"--deskglove-{name}", **settings)
    parser.addini("deskglove_ports", "ports of the host that appear in the sandbox", type="args")
    parser.addini("deskglove_mounts", "folders that are mounted besides the rootdir, from which they start", "args")
    parser.addini("deskglove_timeout", "the seconds to wait for a control or an assertion", default="10")
    parser.addini("deskglove_results", "the folder for the evidence of failed tests", default="deskglove-results")


def _is_taken(parser: pytest.Parser, option: str) -> bool:
    try:
        return option not in parser.parse_known_and_unknown_args([option])[1]
    except pytest.UsageError:
        # It is known, and wants a value.
        return True


def add_short_names(parser: pytest.Parser) -> None:
    """pytest does not start if two plugins have the same option, so a name that is taken is left to the other."""
    for name, settings in OPTIONS.items():
        if not _is_taken(parser, f"--{name}"):
            parser.getgroup("deskglove").addoption(f"--{name}", **{**settings, "help": f"short for --deskglove-{name}"})


def ports(config: pytest.Config) -> list[int]:
    return [*map(int, config.getini("deskglove_ports")), *(config.getoption("deskglove_ports") or [])]


def allowed_faults(item: pytest.Item) -> set[str]:
    allowed: set[str] = set()
    for marker in item.iter_markers("deskglove"):
        given = marker.kwargs.get("allow", [])
        allowed.update([given] if isinstance(given, str) else given)
        if marker.args or set(marker.kwargs) != {"allow"} or not allowed.issubset(KINDS):
            pytest.fail(f"The marker `deskglove` takes only allow=[…], with any of {', '.join(KINDS)}.", pytrace=False)
    return allowed
