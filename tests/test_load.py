"""Many clients at once, and a very large file."""

import filecmp
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from deskglove import Deskglove
from harness import App, HttpServer, Server, peak_bytes, sandbox_processes

pytestmark = [pytest.mark.load, pytest.mark.timeout(1200)]
CLIENTS, CALLS = 16, 10_000


def test_16_clients_lose_no_reply_interleave_no_input_and_leak_no_memory(home, tmp_path):
    with HttpServer(home) as server, server.connect(task_id="team") as session:
        session("vm_start")
        app = App(session, "gtk3_app.py")
        app('widgets["Name"].grab_focus()')
        app('window.connect("key-press-event", lambda _, key: log.append(key.string))')
        processes = [server.process, *sandbox_processes(home, "--inherited-socket")]
        finished, typed, memory, lock = itertools.count(1), [], {}, threading.Lock()

        def work(number):
            client = Deskglove(server.url, server.token, vm="test", image_dir=tmp_path)
            for turn in range(CALLS // CLIENTS):
                token, kind = f"{number:x}{turn:03},", (turn + number) % 5
                # Only one task may send input, so all clients send theirs in the same one.
                if kind == 0:
                    client.call("vm_type", handle=app.handle, text=token, settle_ms=0, task_id="team", call_id=token)
                    typed.append(token)
                elif kind == 1:
                    assert client.call("vm_exec", command=f"printf {token}", task_id="team")["stdout"] == token
                elif kind == 2:
                    assert client.call("vm_file_info", paths=[token])["files"][0]["path"] == token
                elif kind == 3:
                    seen = client.call(
                        "vm_observe", handle=app.handle, controls=turn % 4 == 0, screenshot=turn % 4 == 1
                    )
                    assert seen["window"]["handle"] == app.handle
                else:
                    assert client.call("vm_status")["owner"]["task_id"] == "team"
                with lock:
                    if (count := next(finished)) % 100 == 0:
                        memory[count] = sum(process.memory_info().rss for process in processes)

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(work, range(CLIENTS)))
        assert len(typed) == CALLS // 5 and max(memory) == CALLS
        assert sorted(token + "," for token in "".join(app.log).split(",")[:-1]) == sorted(typed)
        early, late = (max(memory[count] for count in range(end - 400, end + 1, 100)) for end in (2000, CALLS))
        print(f"server and agent: {early / 1e6:.1f} MB at call 2,000, {late / 1e6:.1f} MB at call {CALLS:,}")
        assert late < 1.1 * early


def test_a_2_gb_file_goes_each_way_in_little_memory(home):
    (home / "work").mkdir()
    block = random.Random(1).randbytes(1 << 20)
    with (home / "work/big").open("wb") as big:
        big.writelines(number.to_bytes(4, "big") + block for number in range(2048))
    with Server(home, vm="test", cwd=home / "work") as server:
        server("vm_start")
        server("vm_push", host_path="big", guest_path="~/big")
        assert filecmp.cmp(home / "work/big", server.files / "big", shallow=False)
        (home / "work/big").unlink()
        server("vm_pull", guest_path="~/big", host_path="back")
        assert filecmp.cmp(home / "work/back", server.files / "big", shallow=False)
        peaks = [peak_bytes(process) for process in [server.process, *sandbox_processes(home, "--inherited-socket")]]
        print("peaks of server and agent:", ", ".join(f"{peak / 1e6:.1f} MB" for peak in peaks))
        assert len(peaks) == 2 and max(peaks) < 100e6
