"""Which Rust modules import which, read from the source."""

import re
from pathlib import Path

COMMENT = re.compile(r'//[^\n]*|"(?:[^"\\]|\\.)*"')
TEST_MODULE = re.compile(r"#\[cfg\(test\)\]\s*(?:#\[[^\n]*\n\s*)*mod \w+ \{")
USE = re.compile(r"\b(pub(?:\([\w :]+\))? )?use ([^;]+);")
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def module_of(file: Path, source: Path) -> tuple[str, ...]:
    parts = file.relative_to(source).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts


def paths_in(tree: str) -> list[list[str]]:
    """Spells out each path of a `use` tree such as `a::{b, c::{d, e}}`."""
    paths, prefixes, path = [], [[]], []
    for token in re.findall(r"\w+|[{},*]", re.sub(r"\s+as\s+\w+", "", tree)) + [","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token in ",}":
            paths += [prefixes[-1] + path] if path else []
            prefixes = prefixes[:-1] if token == "}" else prefixes
        else:
            path.append(token)
            continue
        path = []
    return paths


def imports_of(source: Path) -> dict[tuple[str, ...], set[tuple[str, ...]]]:
    """Maps each module of a crate to the modules whose items it names. A re-export counts as its origin."""
    texts = {module_of(file, source): file.read_text(encoding="utf-8") for file in source.rglob("*.rs")}
    texts = {module: COMMENT.sub("", TEST_MODULE.split(text)[0].replace("'\"'", "")) for module, text in texts.items()}
    uses = {
        module: [(bool(use[1]), path) for use in USE.finditer(text) for path in paths_in(use[2])]
        for module, text in texts.items()
    }

    def resolve(module, path):
        first, *rest = path
        if first in ("crate", "super", "self"):
            start = {"crate": (), "super": module[:-1], "self": module}[first]
        elif (*module, first) in texts:
            start = (*module, first)
        else:
            return None
        while rest and (rest[0] == "super" or (*start, rest[0]) in texts):
            start = start[:-1] if rest[0] == "super" else (*start, rest[0])
            rest = rest[1:]
        origins = [
            own for _, own in uses.get(start, []) if rest and own[-1] == rest[0] and (start, own) != (module, path)
        ]
        return resolve(start, origins[0]) if origins else start

    def named_by(module, text):
        inline = [path.split("::") for path in INLINE_PATH.findall(USE.sub("", text))]
        return {resolve(module, path) for path in [path for _, path in uses[module]] + inline} - {None}

    return {module: named_by(module, text) for module, text in texts.items()}


def circles_in(source: Path) -> list[str]:
    """The circles among the children of one folder that involve a subfolder, each with the imports that close it."""
    imports = imports_of(source)
    folders = {module[:-1] for module in imports if module}
    circles = []
    for folder in sorted(folders):
        depth, edges = len(folder), {}
        for module, targets in imports.items():
            for target in targets:
                if (
                    module[:depth] == folder == target[:depth]
                    and depth < min(len(module), len(target))
                    and module[depth] != target[depth]
                ):
                    edges.setdefault(module[depth], {})[target[depth]] = f"{'::'.join(module)} -> {'::'.join(target)}"

        def reached(start, edges=edges):
            seen, todo = set(), [start]
            while todo:
                new = set(edges.get(todo.pop(), ())) - seen
                seen |= new
                todo += new
            return seen

        groups = {frozenset(other for other in reached(child) if child in reached(other)) for child in edges}
        for group in groups:
            if any((*folder, child) in folders for child in group):
                circles.append(
                    ", ".join(sorted(why for child in group for other, why in edges[child].items() if other in group))
                )
    return circles
