"""Rules on the shape of the source that the compiler does not enforce."""

import re
import tomllib
from collections import Counter
from pathlib import Path

from source_graph import circles_in

CRATES = Path(__file__).parent.parent / "crates"
JSON_LOOKUP = re.compile(r'[\w)\]?]\["[^"]+"\]|\.(?:get|get_mut|pointer|pointer_mut|contains_key)\("')
MOST_JSON_LOOKUPS = 120


def crates_below(name):
    manifest = (CRATES / name / "Cargo.toml").read_text()
    tables = [tomllib.loads(manifest), *tomllib.loads(manifest).get("target", {}).values()]
    needed = {dependency for table in tables for dependency in table.get("dependencies", {})}
    own = {dependency.removeprefix("deskglove-") for dependency in needed if dependency.startswith("deskglove-")}
    return own.union(*map(crates_below, own))


def test_no_modules_import_each_other_in_a_circle_across_folders():
    circles = {source.parent.name: circles_in(source) for source in CRATES.glob("*/src")}
    assert len(circles) > 5
    assert {crate: found for crate, found in circles.items() if found} == {}


def test_a_circle_is_found_through_a_re_export(tmp_path):
    (tmp_path / "folder").mkdir()
    files = {
        "lib.rs": "pub use top::Top;",
        "top.rs": "use crate::folder::{inner::Inner};",
        "folder/mod.rs": "",
        "folder/inner.rs": "fn new(top: crate::Top) {}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert circles_in(tmp_path) == ["folder::inner -> top, top -> folder::inner"]


def test_no_crate_below_tools_names_a_tool():
    tools = set(
        re.findall(r"^#+ `?(vm_\w+|dev_server)", (CRATES.parent / "docs/tools.md").read_text(encoding="utf-8"), re.M)
    )
    below = crates_below("tools") | crates_below("agent")
    assert "vm_click" in tools and {"model", "agent", "engine", "platform"} <= below
    files = [file for crate in below for file in (CRATES / crate).rglob("*.rs")]
    named = {str(file): tools & set(re.findall(r"\w+", file.read_text(encoding="utf-8"))) for file in files}
    assert {file: names for file, names in named.items() if names} == {}


def test_json_is_looked_up_by_key_only_at_the_boundaries():
    lookups = Counter(
        {file: len(JSON_LOOKUP.findall(file.read_text(encoding="utf-8"))) for file in CRATES.rglob("*.rs")}
    )
    assert lookups.total() <= MOST_JSON_LOOKUPS, lookups.most_common(10)
