"""What works with no agent, and how one gets in."""

import pytest
from harness import BINARY, HttpServer, Server, eventually
from playwright.sync_api import expect
from sight_harness import shows, with_models
from viewer_harness import Viewer
from vm_harness import (
    LOGIN_PROMPTS,
    SHELL_PROMPT,
    SLOW,
    await_a_prompt,
    ends_with_prompt,
    log_in_at_a_text_console,
    output,
)
from vnc_harness import private_keyring

pytestmark = pytest.mark.vm
ON_QEMU = pytest.mark.parametrize("lab", ["qemu"], indirect=True)


def test_raw_keys_log_in_and_the_agent_is_installed_from_there(guest):
    old = guest("vm_status")["agent"]["installation"]
    removal = "systemctl stop deskglove-agent; rm -r /opt/deskglove /etc/systemd/system/deskglove-agent.service"
    guest.attempt("vm_exec", command=f"sudo systemd-run sh -c '{removal}'")
    eventually(lambda: guest("vm_status")["agent"] == "offline", 60)
    guest.refused("agent_required", "vm_windows")
    seen = guest("vm_observe", controls=True)
    assert (seen["agent"], seen.image.size) == ("offline", (1024, 768)) and "install --ocr" in seen["stale_risk"]
    assert guest.refused("agent_required", "vm_type", text="é")["applied_chars"] == 0

    log_in_at_a_text_console(guest)
    line = r"""Az09 `~!@#$%^&*()-_=+[{]}\|;:",<.>/?"""
    assert guest("vm_type", text=f"(tty; echo '{line}') > typed\n")["console"]
    await_a_prompt(guest)
    installed = guest("vm_install_agent", os="linux")["agent"]
    assert installed["installation"] != old
    assert guest.shell("cat typed /opt/deskglove/installation") == f"/dev/tty2\n{line}\n{installed['installation']}"

    guest.refused("session_unusable", "vm_key", pid=1, keys="a")
    assert "terminal" in guest("vm_observe")["console"]
    assert "ctrl+alt+f7" in guest("vm_start")["next"]
    guest("vm_key", keys="ctrl+alt+f7")
    eventually(lambda: "console" not in guest("vm_observe"), 30)


@ON_QEMU
def test_a_login_is_made_by_what_the_text_console_shows(lab, guest):
    guest.attempt("vm_exec", command="sudo systemd-run systemctl stop deskglove-agent")
    eventually(lambda: guest("vm_status")["agent"] == "offline", 60)
    guest("vm_end_turn")
    with lab.server(**with_models()) as seeing:
        console = {"handle": seeing("vm_observe", screenshot=False)["window"]["handle"]}
        seeing("vm_key", keys="ctrl+alt+f2", expect=shows("login:", **SLOW))
        assert seeing("vm_type", **console, text="deskglove")["verified"]
        seeing("vm_key", **console, keys="enter", expect=shows("Password:", **SLOW))
        seeing("vm_type", **console, text="deskglove\n", expect=shows("deskglove@deskglove:", **SLOW))
        seeing("vm_type", **console, text="tty > seen; expr 6000 + 789\n", expect=shows("6789", **SLOW))
        assert "6789" in seeing("vm_read", **console)["text"].splitlines()
        seeing("vm_type", **console, text="sudo systemctl start deskglove-agent\n")
        seeing("vm_start")
        assert seeing.shell("cat seen") == "/dev/tty2\n"


def test_the_consoles_mouse_lands_where_it_was_aimed(guest):
    # xterm reports the cell of each click to its program.
    script = r"stty raw -echo; printf '\033[?1000h\033[?1006h'; exec cat > clicks"
    window = guest("vm_launch", path="xterm", args=["-fn", "fixed", "-b", "0", "-e", "sh", "-c", script])["handle"]
    guest("vm_wait", kind="file_exists", path="clicks", **SLOW)
    guest("vm_window", handle=window, action="maximize")
    guest("vm_click", x=600, y=400)
    eventually(lambda: guest.shell("cat clicks").endswith("m"), 30)
    by_the_agent = guest.shell("cat clicks")

    guest.attempt("vm_exec", command="sudo systemd-run systemctl stop deskglove-agent")
    eventually(lambda: guest("vm_status")["agent"] == "offline", 60)
    half = guest("vm_observe", max_size=512)["observation_id"]
    guest("vm_click", observation_id=half, x=300, y=200, settle_ms=1000)
    guest.refused("stale_observation", "vm_click", observation_id=half, x=300, y=200)
    guest("vm_scroll", x=600, y=400, delta_y=1, settle_ms=1000)
    log_in_at_a_text_console(guest)
    guest("vm_type", text="sudo systemctl start deskglove-agent\n")
    guest("vm_start")
    wheel = by_the_agent.split("M")[0].replace("<0", "<65") + "M"
    assert guest.shell("cat clicks") == 2 * by_the_agent + wheel


def test_the_firmware_is_seen_and_takes_keys(tmp_path):
    output("qemu-img", "create", "-f", "qcow2", tmp_path / "blank.qcow2", "64M")
    entry = 'kind = "qemu"\nimage = "blank.qcow2"\nmemory_mb = 256\ncpus = 1\nkvm = false\nfirmware = "uefi"'
    (tmp_path / "config.toml").write_text(f"[vm.blank]\n{entry}")
    with Server(tmp_path, "blank") as blank:
        try:
            assert blank.refused("agent_required", "vm_start", timeout_ms=0)["state"] == "running"
            # The prompt of the firmware's shell is yellow, and its setup is light grey.
            eventually(lambda: any(min(r, g) > 200 and b < 50 for _, (r, g, b) in colours(blank)), 120)
            blank("vm_key", keys="esc", settle_ms=2000)
            blank("vm_type", text="exit\n")
            eventually(lambda: min(max(colours(blank))[1]) > 100, 60)
            assert blank("vm_pause")["state"] == "paused" and blank("vm_observe").png
            blank.refused("vm_not_running", "vm_key", keys="esc")
        finally:
            blank("vm_turn_off")


def colours(guest):
    return guest("vm_observe").image.getcolors(1 << 20)


@pytest.fixture
def keyring(tmp_path):
    with private_keyring(tmp_path) as variables:
        yield variables


@ON_QEMU
def test_the_stored_password_unlocks_and_is_typed_nowhere_else(lab, guest, keyring):
    def store(password):
        output(BINARY, "password", "set", lab.vm, input=password, env={"DESKGLOVE_HOME": lab.home, **keyring})

    secret = "s3cret Pa$$word"
    guest.shell(f"echo 'deskglove:{secret}' | sudo chpasswd -c SHA512")
    guest("vm_end_turn")
    with lab.server(**keyring) as own:
        own("vm_launch", path="i3lock", args=["--nofork"], wait_window_ms=0)
        eventually(lambda: own("vm_status")["session"]["locked"], 60)
        assert "password set" in own.refused("session_unusable", "vm_unlock")["next"]
        assert "locked" in own("vm_observe")["console"]
        store("wrong")
        assert own.refused("failed", "vm_unlock")["dispatched"] and own.shell("pgrep -x i3lock")
        store(secret)
        assert own("vm_unlock")["was_locked"]
        eventually(lambda: own("vm_exec", command="pgrep -x -r R,S i3lock")["exit_code"] == 1)

        own("vm_launch", path="xterm", args=["-e", "sh", "-c", "stty raw; cat > typed"])
        assert not own("vm_unlock")["was_locked"] and own.shell("cat typed") == ""
        assert own.shell(f"echo '{secret}'") == "[redacted]\n"


@ON_QEMU
def test_a_person_works_at_the_console_in_the_viewer(lab, guest, chromium):
    guest("vm_end_turn")
    with HttpServer(lab.home) as http, Viewer(chromium, http.announced["viewer"], vm=lab.vm) as view:
        view.take_over()
        view.click_screen((500, 400))
        view.keys.press("Control+Alt+F2")
        expect(view.text("Console.")).to_be_visible(timeout=60_000)
        for prompt, line in zip([*LOGIN_PROMPTS, SHELL_PROMPT], ["deskglove", "deskglove", "tty > typed"], strict=True):
            eventually(lambda prompt=prompt: ends_with_prompt(view.screen(), prompt), 90)
            view.keys.type(f"{line}\n")
        guest("vm_wait", kind="file_exists", path="typed", **SLOW)
        view.button("Pause").click()
        expect(view.desktop(lab.vm)).to_contain_text("paused")
        view.button("Start").click()
        expect(view.desktop(lab.vm)).to_contain_text("running")
        view.hand_back()
    assert guest.shell("cat typed") == "/dev/tty2\n"
