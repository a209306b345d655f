"""Walks over a graph, in linear time and without recursion. An edge points at a blocker."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

Edges = Mapping[str, Sequence[str]]
T = TypeVar("T", bound=Hashable)


def reachable(starts: Iterable[T], following: Callable[[T], Iterable[T]]) -> list[T]:
    """The starts and all that they lead to, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for name in found:
        for other in following(name):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def postorder(starts: Iterable[str], edges: Edges, without: Iterable[str] = ()) -> list[str]:
    """The starts and all that they lead to, each after what a depth-first walk reaches through it."""
    finished, seen, stack = [], set(without), [("", iter(starts))]
    while stack:
        target = next((target for target in stack[-1][1] if target not in seen), None)
        if target is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(target)
            stack.append((target, iter(edges[target])))
    return finished[:-1]  # The last only stood for the starts.


def reverse(edges: Edges) -> dict[str, list[str]]:
    reversed_edges: dict[str, list[str]] = {name: [] for name in edges}
    for name, targets in edges.items():
        for target in targets:
            reversed_edges.setdefault(target, []).append(name)
    return reversed_edges


def depths(edges: Edges) -> dict[str, int]:
    """The length of the longest path from each id, counting itself. What waits on a cycle is absent."""
    dependants = reverse(edges)
    waiting = {name: len(targets) for name, targets in edges.items()}
    ready = [name for name, count in waiting.items() if not count]
    depth = dict.fromkeys(ready, 1)
    for name in ready:
        for dependant in dependants[name]:
            waiting[dependant] -= 1
            if not waiting[dependant]:
                depth[dependant] = depth[name] + 1
                ready.append(dependant)
    return depth


def cyclic_components(edges: Edges) -> list[set[str]]:
    """The strongly connected components that hold a cycle (Kosaraju's algorithm)."""
    finished = postorder(edges, edges, without=depths(edges))
    dependants = reverse(edges) if finished else {}
    unplaced, groups = set(finished), []
    for start in (name for name in reversed(finished) if name in unplaced):
        group = set(reachable([start], lambda name: filter(unplaced.__contains__, dependants[name])))
        unplaced.difference_update(group)
        if len(group) > 1 or start in edges[start]:
            groups.append(group)
    return groups


def shortest_cycle(edges: Edges, component: set[str], start: str) -> list[str]:
    """A path within the component that begins and ends at `start`."""
    came_from: dict[str, str] = {}
    frontier = [start]
    for name in frontier:
        for target in edges[name]:
            if target in component and target not in came_from:
                came_from[target] = name
                frontier.append(target)
    path = [start, came_from[start]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]
