"""A pytest plugin that says when tests of a named file did not run, because they are in other suites."""

import pytest

SUITES = ["cluster", "examples", "frameworks", "load", "loop", "vm", "wayland", "windows"]
LEFT_OUT = pytest.StashKey[list]()


def suite_of(item):
    return next((name for name in SUITES if item.get_closest_marker(name)), "linux")


def pytest_deselected(items):
    config = items[0].config
    # With -k, pytest does not say whether a test's name or its suite has kept it out.
    if config.args_source is config.ArgsSource.ARGS and not config.option.keyword:
        config.stash[LEFT_OUT] = [suite_of(item) for item in items]
        getattr(config, "workeroutput", {})["left_out"] = config.stash[LEFT_OUT]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Only the workers collect tests, and each collects the same."""
    if left_out := getattr(node, "workeroutput", {}).get("left_out"):
        node.config.stash[LEFT_OUT] = left_out


def pytest_terminal_summary(terminalreporter, config):
    left_out = config.stash.get(LEFT_OUT, [])
    for suite in sorted(set(left_out)):
        terminalreporter.line(f"Not run: {left_out.count(suite)} that `cargo xtask test {suite}` runs", yellow=True)
