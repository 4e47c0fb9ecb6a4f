"""The table, the digest of faults, and the targets that a run must meet."""

import json
from collections import Counter, defaultdict
from typing import Any

from .gallery import WITHOUT_TREE
from .judge import Verdict
from .player import Results

MOST_FAILURES = 0.01
MOST_UNKNOWN = 0.05
# Without this limit, a tree that lists nothing but one button would pass.
MOST_IDLE_KINDS = 0.1
# In a short run a single fault would be over either share, so this many are always let through.
SHORT_RUN_ALLOWANCE = 3
FATAL = (Verdict.FALSE_SUCCESS, Verdict.STRAY_EFFECT, Verdict.WRONG_TARGET)
FAILURES = (Verdict.FALSE_FAILURE, Verdict.FALSE_REFUSAL)
TREE_COLUMNS = (Verdict.FALSE_SUCCESS, Verdict.STRAY_EFFECT, *FAILURES, Verdict.UNKNOWN, "with state")
SIGHT_COLUMNS = (Verdict.FALSE_SUCCESS, Verdict.WRONG_TARGET, *FAILURES, "operable", Verdict.UNVERIFIED, "landed")


def _counts(rounds: list[Results]) -> Counter[str]:
    records = [record for results in rounds for record in results.records]
    counts: Counter[str] = Counter(verdict for record in records for verdict in record["verdicts"])
    counts["actions"] = len(records)
    for column, flag in [("with state", "has_state"), ("operable", "is_operable"), ("landed", "has_landed")]:
        counts[column] = sum(record.get(flag, False) for record in records)
    counts["not offered"] = len({(results.toolkit, gap) for results in rounds for gap in results.not_offered})
    counts["incidents"] = sum(len(results.incidents) for results in rounds)
    return counts


def _by_toolkit(rounds: list[Results]) -> dict[str, list[Results]]:
    groups = defaultdict(list)
    for results in rounds:
        groups[results.toolkit].append(results)
    return groups


def _with_tree(rounds: list[Results]) -> list[Results]:
    return [results for results in rounds if results.toolkit not in WITHOUT_TREE]


def table(rounds: list[Results]) -> str:
    by_sight = [results for results in rounds if results.toolkit in WITHOUT_TREE]
    parts = [(_with_tree(rounds), TREE_COLUMNS), (by_sight, SIGHT_COLUMNS)]
    return "\n".join(_table(part, columns) for part, columns in parts if part)


def _table(rounds: list[Results], own_columns: tuple[str, ...]) -> str:
    columns = ["actions", *own_columns, "not offered", "incidents"]
    lines = [["Toolkit", *(column.capitalize() for column in columns)], ["---", *["---:"] * len(columns)]]
    for name, group in [*_by_toolkit(rounds).items(), ("all", rounds)]:
        counts = _counts(group)
        lines.append([name, *(f"{counts[column]:,}" for column in columns)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def missed_targets(rounds: list[Results]) -> list[str]:
    counts, in_trees = _counts(rounds), _counts(_with_tree(rounds))
    missed = [f"{verdict}: {counts[verdict]}" for verdict in FATAL if counts[verdict]]
    failures = sum(in_trees[verdict] for verdict in FAILURES)
    shares = [
        ("false failures and refusals", failures, in_trees["actions"], MOST_FAILURES),
        ("unknown", in_trees[Verdict.UNKNOWN], in_trees["with state"], MOST_UNKNOWN),
    ]
    for name, count, total, most in shares:
        if count > SHORT_RUN_ALLOWANCE and count >= most * total:
            missed.append(f"{name}: {count} of {total}, which is not under {most:.0%}")
    for toolkit, group in _by_toolkit(rounds).items():
        picked = {kind for results in group for kind in results.picked_kinds}
        idle = picked - {record["kind"] for results in group for record in results.records}
        if len(idle) > max(SHORT_RUN_ALLOWANCE, MOST_IDLE_KINDS * len(picked)):
            missed.append(f"kinds of widget that the tree lacks in {toolkit}: {', '.join(sorted(idle))}")
        # Without this limit, a server that reads nothing and refuses everything would pass.
        own = _counts(group)
        if own["operable"] > SHORT_RUN_ALLOWANCE and own[Verdict.FALSE_REFUSAL] == own["operable"]:
            missed.append(f"every action was refused in {toolkit}")
    if not counts["actions"]:
        missed.append("no action was performed")
    if breakdowns := sum(results.breakdowns for results in rounds):
        missed.append(f"galleries or servers that broke down: {breakdowns}")
    if unfinished := sum(not results.is_complete for results in rounds):
        missed.append(f"rounds that did not finish: {unfinished}")
    return missed


def digest(rounds: list[Results]) -> str:
    lines = []
    for toolkit, group in _by_toolkit(rounds).items():
        lines += [f"## {toolkit}", ""]
        records = [record for results in group for record in results.records]
        tried = Counter((record["kind"], record["action"]) for record in records)
        for verdict in Verdict:
            faults = defaultdict(list)
            for record in records:
                if verdict in record["verdicts"]:
                    faults[record["kind"], record["action"]].append(record)
            for (kind, action), found in sorted(faults.items()):
                lines.append(f"- **{verdict}**, {kind}, {action}: {len(found)} of {tried[kind, action]}")
                lines += _example(found[0], verdict)
        lines += [f"- not offered, {gap}" for gap in sorted({gap for results in group for gap in results.not_offered})]
        lines += [f"- **incident**, {incident}" for results in group for incident in results.incidents]
        lines.append("")
    return "\n".join(lines)


def _example(record: dict[str, Any], verdict: Verdict) -> list[str]:
    def pick(source: dict[str, Any], *keys: str) -> str:
        return json.dumps({key: source[key] for key in keys if key in source}, ensure_ascii=False)[:300]

    selector = ("control_name", "name_contains", "within", "nth", "row", "column")
    asked = pick(record["arguments"], "value", "text", "sequence", "keys", *selector, "submit", "expect")
    said = pick(record["reply"], "verified", "satisfied", "method", "value", "error", "dispatched")
    return [
        f"  - {record['verdicts'][verdict]}",
        f"  - round {record['round']}, step {record['step']}: `{record['control']}` `{asked}` → `{said}`",
    ]
