"""Desktops as pods, judged by what the cluster and the pods' own files show."""

import contextlib
import json
import random
import subprocess
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster_harness import Namespace, Relay, import_images
from harness import BINARY, HttpServer, Server, environment, eventually
from scenario_harness import SCENARIOS, Run, scenario, step, write_scenarios

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="session")
def images():
    import_images()


@pytest.fixture
def namespace(images):
    with contextlib.closing(Namespace()) as made:
        yield made


@pytest.fixture
def relay():
    with contextlib.closing(Relay()) as opened:
        yield opened


@pytest.fixture
def serve(namespace, tmp_path):
    """Starts a server for the desktop "one". Those of different hosts share nothing but the cluster."""
    with contextlib.ExitStack() as stack:

        def start(host="here", **settings):
            home = namespace.configure(tmp_path / host, **settings)
            return stack.enter_context(Server(home, vm="one", flags=["--tools", "all"], cwd=tmp_path))

        yield start


def started(server):
    server("vm_create", kind="kubernetes")
    server("vm_start")
    return server


def open_editor(server, text):
    """Mousepad with `text` typed, and not saved yet."""
    server.shell("touch note.txt")
    handle = server("vm_launch", path="mousepad", args=["note.txt"])["handle"]
    server("vm_type", handle=handle, text=text)
    return handle


def assert_saves(server, namespace, handle, text):
    server("vm_key", handle=handle, keys="ctrl+s")
    eventually(lambda: namespace.shell("one", "cat note.txt") == text)


def test_four_pods_run_scenarios_at_once_and_none_is_left(namespace, tmp_path):
    files = [SCENARIOS / "linux" / f"{name}.toml" for name in ["editor-types-text", "calculator-shows-result"]]
    flags = ["--vm", "fleet", "--jobs", 4, "--repeat", 4, "--junit", tmp_path / "junit.xml"]
    seen, most = set(), 0
    with ThreadPoolExecutor() as pool:
        running = pool.submit(Run, namespace.configure(tmp_path), *flags, *files)
        while not running.done():
            pods = [pod["metadata"] for pod in namespace.get("pods") if pod["status"]["phase"] == "Running"]
            seen |= {pod["uid"] for pod in pods}
            most = max(most, sum("deletionTimestamp" not in pod for pod in pods))
            time.sleep(0.2)
    assert running.result().passed()
    assert (most, len(seen)) == (4, 8)
    assert (tmp_path / "junit.xml").read_text().count("<testcase") == 8
    assert namespace.names("pods") == namespace.names("leases") == []


def test_a_failure_in_a_pod_leaves_its_evidence_on_the_host(namespace, tmp_path):
    failing = scenario([step("vm_launch", path="mousepad")], [{"file": "~/never.txt", "equals": "x", "timeout_ms": 0}])
    run = Run(namespace.configure(tmp_path), "--vm", "fleet", write_scenarios(tmp_path / "own", failing=failing))
    assert run.code == 1
    assert any(name.endswith(".png") for name in zipfile.ZipFile(run.out / "failing-1.zip").namelist())
    assert namespace.names("pods") == []


def test_a_pod_has_no_root_no_token_and_no_open_port(namespace, serve):
    started(serve(memory_mb=700, cpus=1, deadline_minutes=30))
    status = dict(line.split(":\t", 1) for line in namespace.shell("one", "cat /proc/1/status").splitlines())
    assert (status["Uid"].split()[0], int(status["CapBnd"], 16), status["NoNewPrivs"]) == ("1000", 0, "1")
    assert namespace.shell("one", "ls -d /run/secrets /var/run/secrets 2>/dev/null; true") == ""
    assert namespace.shell("one", "cat /proc/net/tcp* /proc/net/udp* | grep -v local_address; true") == ""
    assert namespace.shell("one", "cat /sys/fs/cgroup/memory/memory.limit_in_bytes") == f"{700 << 20}\n"
    (pod,) = namespace.get("pods")
    assert pod["spec"]["activeDeadlineSeconds"] == 1800


def test_an_abandoned_pod_ends_at_its_deadline(namespace, serve):
    server = started(serve(deadline_minutes=1))
    eventually(lambda: time.sleep(1) or namespace.get("pods")[0]["status"]["phase"] == "Failed", timeout=100)
    assert "deadline of 1 min" in server.refused("vm_not_running", "vm_observe")["reason"]
    server("vm_delete")
    assert namespace.names("pods") == []


@pytest.mark.parametrize("fault", ["cut", "mute"])
def test_a_broken_stream_keeps_the_app_and_repeats_nothing(namespace, serve, relay, fault):
    server = started(serve(port=relay.port))
    handle = open_editor(server, "before")
    under_way = server.begin("vm_exec", command="echo ran >> runs; sleep 60")
    eventually(lambda: namespace.shell("one", "cat runs 2>/dev/null; true"))
    getattr(relay, fault)()
    lost = under_way.result(timeout=50)
    assert lost.is_error and lost["dispatched"] is None, lost
    server("vm_type", handle=handle, text=" after")
    assert_saves(server, namespace, handle, "before after")
    assert namespace.shell("one", "cat runs") == "ran\n"


def test_a_call_that_was_held_up_and_given_up_never_runs(namespace, serve):
    server = started(serve())
    relay_pid = namespace.shell("one", "pgrep --full 'deskglove pod [a]gent'").strip()
    namespace.shell("one", f"kill -STOP {relay_pid}")
    assert server.attempt("vm_exec", command="echo late >> order")["dispatched"] is None
    server.shell("echo next >> order")
    namespace.shell(
        "one", f"kill -CONT {relay_pid}; while kill -0 {relay_pid} 2>/dev/null; do sleep 0.1; done; sleep 1"
    )
    assert namespace.shell("one", "cat order") == "next\n"


def test_an_interrupted_run_takes_its_waiting_pod_along(namespace, tmp_path):
    command = [BINARY, "run", "--vm", "fleet", SCENARIOS / "linux" / "editor-types-text.toml"]
    home = namespace.configure(tmp_path, memory_mb=1_000_000)
    with subprocess.Popen(command, env=environment(home), cwd=home) as run:
        eventually(lambda: namespace.names("pods"))
        run.terminate()
        assert run.wait(timeout=60) == 1
    assert namespace.names("pods") == []


def test_a_pod_that_outgrows_its_disk_says_so(namespace, serve):
    server = started(serve(disk_gb=1))
    server.shell("fallocate --length 1200M big")
    eventually(lambda: time.sleep(1) or namespace.get("pods")[0]["status"]["phase"] != "Running", timeout=150)
    refusal = server.refused("vm_not_running", "vm_observe")
    assert ("storage" in refusal["reason"] or "disk" in refusal["reason"]) and "vm_delete" in refusal["next"], refusal


def test_after_a_killed_server_the_next_finds_the_app_open(namespace, serve):
    first = started(serve())
    handle = open_editor(first, "before")
    first.begin("vm_exec", command="echo ran >> runs; sleep 60")
    eventually(lambda: namespace.shell("one", "cat runs 2>/dev/null; true"))
    first.process.kill()
    first.process.wait()
    second = serve()
    second("vm_type", handle=handle, text=" after")
    assert_saves(second, namespace, handle, "before after")
    assert namespace.shell("one", "cat runs") == "ran\n"


def test_one_task_owns_a_desktop_across_hosts(namespace, serve):
    here, there = started(serve()), serve("there")
    here.task_id, there.task_id = "first", "second"
    here("vm_end_turn", vm="one", task_id=here("vm_status")["owner"]["task_id"])
    here.shell("echo first >> order")
    assert "one" in [vm["name"] for vm in there("vm_list")["vms"]]
    assert there("vm_observe").png
    # Longer than a lease lasts.
    time.sleep(25)
    assert there.refused("vm_busy", "vm_exec", command="echo intruder >> order")["owner_task_id"] == "first"
    here("vm_end_turn", vm="one")
    there.shell("echo second >> order")
    here.refused("vm_busy", "vm_exec", command="echo intruder >> order")
    there.process.kill()
    eventually(lambda: time.sleep(1) or not here.attempt("vm_exec", command="echo third >> order").is_error, timeout=40)
    assert namespace.shell("one", "cat order").split() == ["first", "second", "third"]


def test_a_damaged_lease_or_record_is_named(namespace, serve):
    server = started(serve())
    server("vm_end_turn")
    namespace.kubectl("annotate", "--overwrite", "lease", "deskglove-one", "deskglove/terms={")
    refusal = server.refused("failed", "vm_exec", command="touch intruded")
    assert "kubectl delete lease deskglove-one" in refusal["next"]
    namespace.kubectl("delete", "lease", "deskglove-one")
    assert "intruded" not in server.shell("ls")

    namespace.kubectl("annotate", "--overwrite", "pod", "deskglove-one", "deskglove/desktop={")
    (listed,) = (vm for vm in serve("there")("vm_list")["vms"] if vm["name"] == "one")
    assert "damaged" in listed["cause"]


def test_a_full_dev_shm_does_not_end_the_pod(namespace, serve):
    server = started(serve())
    assert "No space" in server("vm_exec", command="cat /dev/zero > /dev/shm/full")["stderr"]
    assert namespace.shell("one", "rm /dev/shm/full; echo alive") == "alive\n"


def test_of_servers_that_claim_at_once_one_wins(namespace, serve):
    servers = [serve(f"host-{number}") for number in range(4)]
    started(servers[0])("vm_end_turn")
    for server in servers:
        server("vm_status")
    for _ in range(5):
        calls = [server.begin("vm_exec", command="echo won >> winners") for server in servers]
        assert sorted(call.result().get("error", "") for call in calls) == ["", *3 * ["vm_busy"]]
        for server in servers:
            server("vm_end_turn")
    assert namespace.shell("one", "cat winners") == 5 * "won\n"


def test_an_abandoned_task_is_ended_from_another_host(namespace, serve):
    here, there = started(serve()), serve("there")
    owner = there.refused("vm_busy", "vm_exec", command="touch early")["owner_task_id"]
    eventually(lambda: there("vm_status")["owner"]["in_flight"] == 0)
    there("vm_end_turn", vm="one", task_id=owner)
    there.shell("touch taken")
    here.refused("vm_busy", "vm_exec", command="touch late")
    assert namespace.shell("one", "ls") == "taken\n"


def test_a_person_on_another_host_stops_the_agent(namespace, serve, tmp_path):
    server = started(serve())
    under_way = server.begin("vm_exec", command="touch begun; sleep 60")
    eventually(lambda: namespace.shell("one", "ls"))
    with HttpServer(namespace.configure(tmp_path / "there")) as viewer:
        viewer.set_held(True, vm="one")
        assert under_way.result(timeout=20)["error"] == "held_by_user"
        server.refused("held_by_user", "vm_exec", command="touch held")
        viewer.set_held(False, vm="one")
    server.shell("touch returned")
    assert namespace.shell("one", "ls").split() == ["begun", "returned"]


def test_files_checkpoints_and_copies(namespace, serve, tmp_path):
    server, content = started(serve()), random.Random(1).randbytes(20 << 20)
    (tmp_path / "big").write_bytes(content)
    server("vm_push", host_path="big", guest_path="~/big")
    taken = server("vm_checkpoint", label="whole")
    server.shell("rm big; touch later")
    server("vm_restore", id=taken["id"])
    assert namespace.shell("one", "ls") == "big\n"
    server("vm_turn_off")
    server("vm_create", vm="Two", **{"from": "one"})
    server("vm_start", vm="two")
    server("vm_pull", vm="two", guest_path="~/big", host_path="back")
    assert (tmp_path / "back").read_bytes() == content
    server.refused("invalid_argument", "vm_create", vm="TWO")
    for name in ["one", "two"]:
        server("vm_delete", vm=name)
    assert namespace.names("pods") == []
    eventually(lambda: namespace.names("leases") == [], timeout=60)


def test_the_agent_is_replaced_with_the_app_open(namespace, serve):
    server = started(serve())
    handle = open_editor(server, "kept")
    server("vm_update_agent")
    assert "/tmp/" in namespace.shell("one", "pgrep --list-full --full 'agent --inherited'")
    assert_saves(server, namespace, handle, "kept")


def test_a_configured_desktop_makes_its_pod_anew(namespace, serve):
    server = serve()
    server.vm = "fleet"
    server("vm_start")
    server.shell("touch old")
    server.refused("not_allowed", "vm_delete")
    namespace.kubectl("delete", "pod", "deskglove-fleet")
    assert "vm_start" in server.refused("vm_not_running", "vm_observe")["next"]
    server("vm_start")
    assert namespace.shell("fleet", "ls") == ""


def test_a_deleted_pod_is_named_as_the_cause(namespace, serve):
    server = started(serve())
    under_way = server.begin("vm_exec", command="touch begun; sleep 60")
    eventually(lambda: namespace.shell("one", "ls"))
    namespace.kubectl("delete", "pod", "deskglove-one")
    later = [server.attempt(tool) for tool in ["vm_observe", "vm_start"]]
    for refusal in [under_way.result(), *later]:
        assert refusal["error"] == "vm_not_running" and "its pod was deleted" in refusal["reason"], refusal
    assert namespace.names("pods") == []
    started(server).shell("touch new")
    assert namespace.shell("one", "ls") == "new\n"


def test_a_missing_image_is_named_and_leaves_no_pod(namespace, serve):
    refusal = serve(image="localhost/absent:1").refused("failed", "vm_create", kind="kubernetes")
    assert '"localhost/absent:1" cannot be pulled' in refusal["reason"]
    assert namespace.names("pods") == []


def test_a_pod_that_fits_no_node_is_named_and_removed(namespace, serve):
    refusal = serve(start_timeout_s=3).refused("failed", "vm_create", kind="kubernetes", memory_mb=1_000_000)
    assert "Insufficient memory" in refusal["reason"]
    assert namespace.names("pods") == []


def test_a_full_quota_is_named(namespace, serve):
    namespace.kubectl("create", "quota", "desktops", "--hard=pods=1")
    eventually(lambda: namespace.get("quota")[0]["status"].get("used"), timeout=60)
    refusal = started(serve()).refused("limit_exceeded", "vm_create", vm="two", kind="kubernetes")
    assert "quota is full" in refusal["reason"] and "pods=1" in refusal["reason"]
    assert namespace.names("pods") == ["deskglove-one"]


@pytest.mark.parametrize(("rule", "resource"), list(enumerate(["pods", "pods/exec", "leases"])))
def test_each_denied_permission_is_named(namespace, serve, rule, resource):
    removal = [{"op": "remove", "path": f"/rules/{rule}"}]
    namespace.kubectl("patch", "role", "deskglove", "--type=json", "--patch", json.dumps(removal))
    server = serve()
    refusal = server.refused("not_allowed", "vm_start", vm="fleet")
    assert f'resource "{resource}"' in refusal["reason"] and "deskglove manifests" in refusal["next"]
    assert namespace.names("pods") == []
    doctor = subprocess.run([BINARY, "doctor", "--vm", "fleet"], env=environment(server.home), capture_output=True)
    assert doctor.returncode == 1 and f"create {resource}" in doctor.stdout.decode()


def test_the_doctor_finds_what_a_namespace_would_refuse(namespace, tmp_path):
    def examine():
        command = [BINARY, "doctor", "--vm", "fleet"]
        return subprocess.run(command, env=environment(namespace.configure(tmp_path)), capture_output=True, text=True)

    assert "would accept it" in examine().stdout
    limits = {"limits": [{"type": "Container", "max": {"memory": "10Mi"}}]}
    tight = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "tight"}, "spec": limits}
    namespace.kubectl("apply", "-f-", stdin=json.dumps(tight).encode())
    eventually(lambda: "maximum memory usage" in examine().stdout, timeout=60)
    assert examine().returncode == 1
    assert namespace.names("pods") == []


def test_a_list_of_kubeconfigs_is_merged_as_kubectl_does(namespace, tmp_path):
    whole = json.loads((namespace.configure(tmp_path) / "kubeconfig").read_text())
    (tmp_path / "users").write_text(json.dumps({"users": whole.pop("users")}))
    (tmp_path / "rest").write_text(json.dumps(whole))
    config = tmp_path / "config.toml"
    config.write_text(config.read_text().replace('kubeconfig = "kubeconfig"\n', ""))
    listed = ":".join(str(tmp_path / name) for name in ["absent", "users", "rest"])
    with Server(tmp_path, vm="fleet", env={"KUBECONFIG": listed}) as server:
        server("vm_start")
    assert namespace.names("pods") == ["deskglove-fleet"]


def test_without_the_cluster_the_other_desktops_are_listed(serve, relay):
    relay.close()
    server = serve(port=relay.port)
    listed = server("vm_list")
    assert {vm["name"]: vm["state"] for vm in listed["vms"]} == {"sandbox": "off", "fleet": "unknown"}
    assert "cannot be reached" in listed["warning"]
    assert "cannot be reached" in server.refused("failed", "vm_observe")["reason"]
