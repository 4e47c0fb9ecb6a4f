import contextlib
import threading
import time

import pytest
from hyperv_lab import HypervLab
from vm_harness import LibvirtLab, QemuLab

LABS = {"hyperv": HypervLab, "qemu": QemuLab, "libvirt": LibvirtLab}
WHAT_THE_GUEST_SAW = "sudo fold -w 128 /dev/vcs2 | sed 's/ *$//' | grep .; sudo journalctl --no-pager -n 20"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each kind stays on one worker, which then boots one guest."""
    for item in items:
        if item.get_closest_marker("vm"):
            kind = getattr(item, "callspec", None) and item.callspec.params.get("lab")
            item.add_marker(pytest.mark.xdist_group(kind or "qemu"))
            item.add_marker(pytest.mark.timeout(900))
            # A smoke run boots only one guest.
            if kind not in (None, "qemu"):
                item.own_markers = [marker for marker in item.own_markers if marker.name != "smoke"]


@pytest.fixture(scope="session")
def labs():
    with contextlib.ExitStack() as stack:
        prepared = {}

        def lab_of(kind):
            if kind not in prepared:
                # A guest that fails to come up is ended at once, since the next test boots another.
                with contextlib.ExitStack() as attempt:
                    lab = attempt.enter_context(contextlib.closing(LABS[kind]()))
                    lab.prepare()
                    stack.enter_context(attempt.pop_all())
                prepared[kind] = lab
            return prepared[kind]

        yield lab_of


@pytest.fixture(params=LABS)
def lab(labs, request):
    return labs(request.param)


@pytest.fixture(autouse=True)
def longest_standstill():
    """Printed with a failure: a guest's deadlines pass while the whole machine stands still."""
    ended, gaps = threading.Event(), [0]

    def tick():
        last = time.monotonic()
        while not ended.wait(0.5):
            gaps.append(time.monotonic() - last - 0.5)
            last = time.monotonic()

    threading.Thread(target=tick, daemon=True).start()
    yield
    ended.set()
    print(f"This machine stood still for at most {max(gaps):.1f} s")


@pytest.fixture
def guest(lab, request):
    """A server, and a guest that is as it was after its first boot."""
    with lab.server() as server:
        lab.renew(server)
        failures = request.session.testsfailed
        yield server
        if request.session.testsfailed > failures:
            print(server.attempt("vm_exec", command=WHAT_THE_GUEST_SAW, timeout_ms=20_000))
    with lab.server() as server:
        lab.clear(server)
