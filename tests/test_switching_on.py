"""A launch switches accessibility on in every toolkit, and a window without a tree gets advice that fits."""

import re
import subprocess

import pytest
from desktops_harness import Local
from harness import FIXTURES, IS_FULL, ROOT, SYSTEM_PYTHON, App, eventually

GTK2 = [SYSTEM_PYTHON, str(FIXTURES / "gtk2_app.py")]
SWING = ["java", "-XX:TieredStopAtLevel=1", str(FIXTURES / "OneButton.java")]
full_only = pytest.mark.skipif(not IS_FULL, reason="runs with --full")


def launch(desk, command, **more):
    return desk("vm_launch", path=command[0], args=command[1:], wait_window_ms=60_000, **more)["handle"]


def press(desk, handle):
    """What the app wrote when its button was clicked by name."""
    desk("vm_wait", kind="control_exists", handle=handle, control_name="Press", timeout_ms=20_000)
    desk("vm_click", handle=handle, control_name="Press")
    eventually((desk.files / "pressed").exists)
    return (desk.files / "pressed").read_text()


def advice(desk, handle):
    observed = desk("vm_observe", handle=handle, controls=True)
    assert "controls" not in observed
    return f"{observed['stale_risk']}; {observed['next']}"


def test_gtk_2_and_qt_get_a_tree_on_a_desktop_that_has_accessibility_off(home):
    with Local(home, NO_AT_BRIDGE="1", GTK_MODULES="the-users-own") as desk:
        by_hand = desk.start(*GTK2)
        assert re.search("GTK 2.*vm_launch", advice(desk, desk.titled("One button")))
        by_hand.kill()
        press(desk, launch(desk, ["sh", "-c", f"{' '.join(GTK2)} 2>~/said"]))
        assert "the-users-own" in (desk.files / "said").read_text()

        qt = App(desk, "qt_app.py")
        desk("vm_click", **qt.control("Agree"))
        assert qt.log == [["Agree", True]]
        blind = App(desk, "qt_app.py", env={"QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "0"})
        assert blind("__import__('os').environ['QT_LINUX_ACCESSIBILITY_ALWAYS_ON']") == "0"
        assert "vm_launch" not in advice(desk, App(desk, "tk_app.py").handle)


def test_commands_hear_nothing_of_the_switches_and_their_gtk_2_apps_get_a_tree(desk):
    start_gtk3 = "import gi; gi.require_version('Gtk', '3.0'); from gi.repository import Gtk"
    assert desk("vm_exec", command=f'{SYSTEM_PYTHON} -c "{start_gtk3}"')["stderr"] == ""
    assert "Picked up" not in desk("vm_exec", command="java -version")["stderr"]
    desk.shell(f"{' '.join(GTK2)} >/dev/null 2>&1 &")
    press(desk, eventually(lambda: desk("vm_windows")["windows"])[0]["handle"])


def test_swing_gets_a_tree_through_a_script_and_keeps_the_users_options(home):
    with Local(home, JAVA_TOOL_OPTIONS="-Down=kept") as desk:
        assert press(desk, launch(desk, ["sh", "-c", " ".join(SWING)])) == "kept"


@full_only
def test_a_java_that_cannot_load_the_wrapper_still_runs(desk):
    desk.shell(f"javac -d classes {FIXTURES / 'OneButton.java'}")
    app = "-cp classes OneButton"
    for command in [
        f"java --limit-modules java.desktop {app}",
        # This stands for an app in a container, which inherits the options but sees other files.
        f"rm -r $XDG_RUNTIME_DIR/deskglove-java; java {app}",
        f'JAVA_TOOL_OPTIONS=$(echo "$JAVA_TOOL_OPTIONS" | sed s/atk-wrapper.jar/gone.jar/) java {app}',
    ]:
        assert "system's own Java" in advice(desk, launch(desk, ["sh", "-c", command]))
    overruled = launch(desk, ["java", *app.split()], env={"JAVA_TOOL_OPTIONS": "-Down=1"})
    assert "JAVA_TOOL_OPTIONS" in advice(desk, overruled)


@full_only
def test_firefox_gets_a_tree_on_a_desktop_that_has_accessibility_off(home):
    with Local(home) as desk:
        page = desk.files / "page.html"
        page.write_text("<title>Before</title><button onclick=\"document.title='After'\">Press</button>")
        profile = desk.files / "profile"
        profile.mkdir()
        # A proxy that is only a missing file keeps the browser from calling its maker.
        preferences = {"network.proxy.type": 1, "network.proxy.socks": f'"file://{profile}/none"'}
        preferences |= {"network.proxy.socks_remote_dns": "true", "network.proxy.failover_direct": "false"}
        preferences |= {"datareporting.policy.dataSubmissionEnabled": "false", "termsofuse.bypassNotification": "true"}
        preferences |= {
            "browser.startup.homepage_override.mstone": '"ignore"',
            "browser.preonboarding.enabled": "false",
        }
        (profile / "user.js").write_text("".join(f'user_pref("{k}", {v});\n' for k, v in preferences.items()))
        handle = launch(desk, ["firefox-esr", "--offline", "--profile", str(profile), str(page)])
        desk("vm_wait", kind="control_exists", handle=handle, control_name="Press", timeout_ms=60_000)
        desk("vm_click", handle=handle, control_name="Press", control_type="Button")
        eventually(lambda: desk.window(handle)["title"].startswith("After"))


@full_only
def test_the_committed_java_class_matches_its_source(tmp_path):
    source = ROOT / "crates/platform/src/linux/accessibility/DeskgloveAtkProvider.java"
    subprocess.run(["javac", "--release", "9", "-g:none", "-d", tmp_path, source], check=True)

    def code(folder):
        listing = subprocess.check_output(["javap", "-p", "-c", folder / f"{source.stem}.class"], text=True)
        # Compilers number the constants differently.
        return re.sub(r"#\d+ *", "", listing)

    assert code(tmp_path) == code(source.parent)
