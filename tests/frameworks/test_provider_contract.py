"""What every provider inside an app promises, on apps that have the same elements and report their own state."""

import json

import pytest
from live_harness import Mirror, set_all
from windows_harness import DotNetApp, XamlApp

pytestmark = pytest.mark.frameworks
# The provider, the framework, and how to launch its app.
APPS = {
    "wpf": ("dotnet", "wpf", lambda desk: DotNetApp(desk, "styled")),
    "avalonia": ("dotnet", "avalonia", lambda desk: DotNetApp(desk, "avalonia")),
    "uwp": ("xaml", "xaml", lambda desk: XamlApp(desk, "uwp")),
    "island": ("xaml", "xaml", lambda desk: XamlApp(desk, "island")),
    "winui3": ("winui3", "winui3", lambda desk: XamlApp(desk, "winui3")),
}


@pytest.fixture(params=APPS)
def app(request, win):
    provider, framework, launch = APPS[request.param]
    launched = launch(win)
    launched.provider, launched.framework = provider, framework
    yield launched
    assert not isinstance(launched, XamlApp) or launched("faults") == ""


@pytest.fixture
def tree(win, app):
    tree = Mirror(win, app.handle, view="visual")
    assert tree.errors == {}
    return tree


def test_the_tree_has_its_windows_parts_in_their_places(win, app, tree):
    save = tree.key(framework=app.framework, automation_id="Save", control_type="Button", name="Styled")
    assert tree.keys(under=save, automation_id="PART_Frame") and not tree.keys(automation_id="Elsewhere")
    assert "{left},{top}".format(**tree.nodes[save]["rect"]) == app("corner")
    source = tree.node(automation_id="Source")
    assert source["value"] == source["attributes"]["Text"] == "Bound"
    assert "hunter2" not in json.dumps([tree.nodes, tree.properties(tree.key(automation_id="Secret", password=True))])

    fast = Mirror(win, app.handle, view="visual", fast=True)
    assert fast.nodes[save]["rect"] == tree.nodes[save]["rect"] and fast.nodes[save]["name"] == "Styled"
    assert "attributes" not in fast.node(automation_id="Source", value="Bound")


@pytest.mark.smoke
def test_typed_values_reach_the_app_and_its_style_returns_after_a_clear(app, tree):
    save = tree.key(automation_id="Save")
    listed = tree.properties(save)
    assert [listed[name]["editor"] for name in ("Content", "FontSize", "IsEnabled")] == ["string", "number", "boolean"]
    assert sorted(listed["HorizontalAlignment"]["choices"]) == ["Center", "Left", "Right", "Stretch"]
    set_all(tree, save, Content='Größer "\\\n🙂', FontSize=22.5, HorizontalAlignment="Right", IsEnabled=False)
    assert app("report") == 'Größer "\\\n🙂|22.5|Right'
    tree.update()
    assert tree.nodes[save]["disabled"] and "Größer" in tree.nodes[save]["name"] and not tree.last["snapshot"]

    for property in ["Content", "FontSize", "HorizontalAlignment"]:
        cleared = tree.clear(save, property)
        assert (cleared["source"], cleared["verified"]) == ("style", True)
    tree.refuses("invalid_argument", save, "HorizontalAlignment", "Left, Right")
    tree.refuses("invalid_argument", save, "Margin", "wide")
    assert app("report") == "Styled|14|Left"
    assert tree.set(tree.key(automation_id="Volume"), "Value", 99)["verified"] is False and app("volume") == "10"

    echo = tree.key(automation_id="Echo")
    assert tree.properties(echo)["Text"]["source"] == "binding"
    tree.desk.attempt("vm_set_property", handle=app.handle, key=echo, property="Text", value="For now")
    app("retype")
    assert app("echo") == "Retyped"


def test_changes_of_structure_arrive_as_patches_and_keys_last(win, windows, app, tree):
    save, stack = tree.key(automation_id="Save"), tree.key(automation_id="Stack")
    app("add")
    tree.until(lambda: tree.keys(under=stack, automation_id="Added"))
    app("move")
    tree.until(lambda: tree.children[stack][-1] == save)
    assert not tree.last["snapshot"]
    with windows.server("local") as other:
        assert Mirror(other, app.handle, view="visual").key(automation_id="Save") == save
    app("remove")
    tree.refuses("stale_element", save, "FontSize", 30)
    assert "|30|" not in app("report")
    tree.until(lambda: save not in tree.nodes)


def test_without_leave_to_act_nothing_is_loaded_and_the_accessibility_view_stands_in(windows, app):
    with windows.server("local", flags=["--tools", "all"]) as onlooker:
        tree, accessible = Mirror(onlooker, app.handle, view="visual"), Mirror(onlooker, app.handle, raw=True)
    assert tree.errors[app.provider]["error"] == "not_allowed" and app("has-helper") == "False"
    assert accessible.nodes and accessible.nodes.keys() <= tree.nodes.keys()
