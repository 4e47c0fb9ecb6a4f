"""The pytest plugin. pytest loads it in every run, so it does nothing for a test that has no `desktop`."""

from __future__ import annotations

import contextlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generator, Iterator

import pytest

from ..errors import DeskgloveError, TransportError
from . import evidence, options
from .desktop import Desktop
from .failures import AppError, explain
from .faults import last_lines
from .server import PrivateServer
from .session import Session

__tracebackhide__ = True
REPORT_PROPERTY = "deskglove_report"


@dataclass
class _RunningTest:
    session: Session
    scratch: Path
    results: Path
    has_failed: bool = False


_running: dict[pytest.Item, _RunningTest] = {}


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add(parser)


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None, Any, None]:
    yield
    # By now the other plugins and the project's conftest.py have added their options.
    options.add_short_names(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", options.MARKER)


@pytest.fixture
def sandbox_ports(pytestconfig: pytest.Config) -> list[int]:
    """The host's ports that appear in the sandbox. Override it to grant a port that is chosen while the tests run."""
    return options.ports(pytestconfig)


@contextlib.contextmanager
def _without_traceback() -> Iterator[None]:
    """No line of the test is at fault for these errors."""
    try:
        yield
    except (AppError, DeskgloveError, TransportError) as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def _mounts(config: pytest.Config) -> list[Path]:
    root, home = config.rootpath.resolve(), Path.home().resolve()
    if root in (home, *home.parents):
        advice = "Put a pytest.ini into your project's own folder, or pass --rootdir."
        pytest.fail(f"pytest's rootdir is {root}, which would show the sandbox your home. {advice}", pytrace=False)
    return [root, *((root / folder).resolve() for folder in config.getini("deskglove_mounts"))]


@pytest.fixture
def desktop(
    request: pytest.FixtureRequest, sandbox_ports: list[int], tmp_path: Path, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Desktop]:
    """A fresh sandbox for this test alone, in which the rootdir, the virtualenv and `tmp_path` are mounted."""
    config, item = request.config, request.node
    mounts, allowed = _mounts(config), options.allowed_faults(item)
    scratch = tmp_path_factory.mktemp("deskglove")
    # Root's sandboxes run as another user. The folder above still keeps other users of the host out.
    tmp_path.chmod(0o755)
    results = config.rootpath / config.getini("deskglove_results") / evidence.folder_name(item.nodeid)
    # The evidence of an earlier run would be taken for this one's.
    shutil.rmtree(results, ignore_errors=True)
    with contextlib.ExitStack() as cleanup:
        with _without_traceback():
            server = PrivateServer([*mounts, tmp_path_factory.getbasetemp()], sandbox_ports, scratch)
            cleanup.callback(server.close)
            session = Session(
                server,
                root=mounts[0],
                test_folder=request.path.parent,
                timeout=float(config.getini("deskglove_timeout")),
                allowed_faults=allowed,
                updates_screenshots=config.getoption("deskglove_update_screenshots"),
            )
            session.call("vm_start", mounts=[*mounts, tmp_path])
        test = _running[item] = _RunningTest(session, scratch, results)
        cleanup.callback(_running.pop, item)
        yield Desktop(session)
        # The teardown of other fixtures may have used the apps since the test's body ended.
        if not test.has_failed:
            with _without_traceback():
                session.check_apps()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """It runs after the test's body if that has passed, and so can still fail the test itself."""
    if test := _running.get(item):
        with _without_traceback():
            test.session.check_apps(settle=True)


def _add_section(report: pytest.TestReport, title: str, text: str) -> None:
    # A section of the failure is shown even with --show-capture=no, and is part of the JUnit report.
    if add := getattr(report.longrepr, "addsection", None):
        add(title, text)
    else:
        report.sections.append((title, text))


def _output_of_apps(session: Session) -> list[str]:
    return [
        explain(job["command"], {stream: last_lines(job[stream]) for stream in ("stdout", "stderr")})
        for job in session.app_jobs(as_evidence=True)
        if (job["stdout"] or job["stderr"]) and job["job_id"] not in session.browser_jobs
    ]


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    test = _running.get(item)
    if not test:
        return
    # A test that was skipped or expected to fail has had its verdict too.
    test.has_failed |= not report.passed
    if not report.failed:
        return
    failure = f"{item.nodeid}\n{str(call.excinfo.value) or call.excinfo.typename if call.excinfo else report.longrepr}"
    try:
        # Reading the output also puts it into the evidence.
        if output := _output_of_apps(test.session):
            _add_section(report, "Output of the apps", "\n".join(output))
        path = str(evidence.save(test.session, failure, test.scratch, test.results))
    except (DeskgloveError, TransportError, OSError) as error:
        _add_section(report, "deskglove", f"No evidence was saved: {error}")
        return
    _add_section(report, "deskglove", f"Report: {path}")
    # The summary reads the report's properties, and the JUnit report reads the item's.
    for holder in (report, item):
        holder.user_properties.append((REPORT_PROPERTY, path))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = [report for outcome in ("failed", "error") for report in terminalreporter.stats.get(outcome, [])]
    paths = {dict(getattr(report, "user_properties", [])).get(REPORT_PROPERTY) for report in reports} - {None}
    if paths:
        terminalreporter.section("deskglove reports")
        for path in sorted(map(str, paths)):
            terminalreporter.line(path)
