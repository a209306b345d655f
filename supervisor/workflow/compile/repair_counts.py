"""Checks that each repair count is complete, and gives all its edges the one limit."""

from collections import defaultdict

from ..faults import quote, suggest
from .elements import Link


def check_repair_counts(links: list[Link]) -> None:
    counts = defaultdict(list)
    for link in dict.fromkeys(part for whole in links for part in (whole, *whole.joined)):
        if link.edge.repair_budget:
            counts[link.edge.repair_budget].append(link)
    for name, members in counts.items():
        _share_limit(name, members)
        if all(link.edge.repair_round for link in members):
            _check_rounds(name, members, [other for other in counts if other != name])


def _share_limit(name: str, members: list[Link]) -> None:
    limits = [(link, limit) for link in members if (limit := link.reader.number("repair_limit"))]
    if not limits:
        return
    first = limits[0][1]
    for link, limit in limits:
        if limit != first:
            link.reader.fault(
                "repair_limit", f"repair_budget {quote(name)} has two limits, {first} and {limit}"
            )
    for link in members:
        link.change(repair_limit=first)


def _check_rounds(name: str, members: list[Link], others: list[str]) -> None:
    rounds = {(link.source, link.edge.repair_round) for link in members}
    retried = any(round == "retry" for _, round in rounds)
    for link in members:
        if link.edge.repair_round == "retry" and (link.source, "exhausted") not in rounds:
            lack = f'{quote(link.source.node.name)} has no edge with repair_round="exhausted"'
        elif not retried:
            lack = 'no edge has repair_round="retry"'
        else:
            continue
        link.reader.fault(
            "repair_budget", f"incomplete repair_budget {quote(name)}: {lack}{suggest(name, others)}"
        )
