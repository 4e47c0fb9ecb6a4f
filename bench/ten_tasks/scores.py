"""The costs of the tasks as a table, and how they compare with the targets."""

from collections.abc import Iterable, Iterator, Mapping

from ten_tasks.conversation import Cost

OURS, FIRST_RELEASE = "deskglove", "d924fc8"
SHARE_OF_FIRST_RELEASE = 0.5

Costs = Mapping[str, Cost | None]
"""By task. `None` is a task that was tried and not done."""


def total(costs: Iterable[Cost | None]) -> Cost:
    done = [cost for cost in costs if cost]
    return Cost(
        sum(cost.calls for cost in done),
        sum(cost.text_bytes for cost in done),
        sum(cost.images for cost in done),
        sum(cost.ms for cost in done),
    )


def cell(cost: Cost | None) -> str:
    return f"{cost.calls} / {cost.text_bytes:,} / {cost.images} / {cost.ms / 1000:.1f} s" if cost else "not done"


def table(tasks: list[str], servers: Mapping[str, Costs]) -> str:
    lines = [["Calls / text bytes / images / time", *servers], ["---"] * (len(servers) + 1)]
    lines += [[task, *(cell(costs[task]) if task in costs else "" for costs in servers.values())] for task in tasks]
    lines += [["All that it did", *(cell(total(costs.values())) for costs in servers.values())]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def verdicts(servers: Mapping[str, Costs]) -> Iterator[str]:
    if OURS not in servers:
        return
    ours = servers[OURS]
    if undone := [task for task, cost in ours.items() if not cost]:
        yield f"Missed: {OURS} did not do {', '.join(undone)}."
    for name, theirs in servers.items():
        both = [task for task in ours if ours[task] and theirs.get(task)]
        if name == OURS or not both:
            continue
        own, other = total(ours[task] for task in both), total(theirs[task] for task in both)
        for what, a, b in [("calls", own.calls, other.calls), ("bytes", own.text_bytes, other.text_bytes)]:
            halved = name == FIRST_RELEASE
            met, target = (a <= b * SHARE_OF_FIRST_RELEASE, "at most half") if halved else (a < b, "fewer")
            yield (
                f"{'Met' if met else 'Missed'}: {target} {what} against {name}. "
                f"{a:,} of {b:,} is {a / b:.2f}, on the {len(both)} tasks that both did."
            )
