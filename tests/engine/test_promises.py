"""Random epics, failures, timings, orders and crashes, against what must always hold.

WAVEDECK_SEEDS=5000 tries that many seeds instead of the usual few hundred.
"""

import os
from functools import cache

import pytest

from tests.engine.hosted_epic import HostedEpic
from tests.engine.random_epic import RandomEpic

BATCH = 50
USUAL = 350
SITUATIONS = {
    "agent": "starting, working, idle, prompt, error, silent, stuck, limited, attended, pane_lost, "
    "outage, retrying, background",
    "answer": "Answered, Failed",
    "blocked": "agent-blocked, agent-failed, base-broken, job-failed, no-check, pr-closed, stopped, "
    "ticket-budget",
    "decision": "operator, reviewer, rule, timeout",
    "deliver": "sent, later, failed",
    "exit": "gone, limited",
    "failure": "transient, lasting",
    "fallback": "ticket, reviewer",
    "held": "usage-limit, outage, ship-order, stack-not-ready, wave-unfinished",
    "land": "landed, base-moved, branch-moved, Obstacle",
    "merge-pr": "PullRequest, base-moved, Obstacle",
    "need": "dialog, dialog-question, login, question, undeliverable, checkpoint, merge, pr-waits, upstream, "
    "run-budget",
    "order": "hand-in, drop, start-over, reassign, queue-next",
    "close-pr": "PullRequest, Failed",
    "person": "push, object, merge, close",
    "publish": "PullRequest, branch-moved, Obstacle",
    "pull request": "pending, ready, behind, conflicting, person, merged, closed",
    "seen": "conversation resumed, crash after an effect, late decision refused, message held while down, "
    "failed CI, squash merge, checks changed back",
    "unstick": "nudge",
    "woken": "ticket, reviewer",
}


@cache
def play_batch(first, kind=RandomEpic):
    """Returns the situations that came about."""
    reached = set()
    for seed in range(first, first + BATCH):
        try:
            reached |= kind(seed).play().reached
        except Exception as error:
            raise AssertionError(f"{kind.__name__}({seed}).play() fails: {error!r}") from error
    return reached


@pytest.mark.parametrize("first", range(0, int(os.environ.get("WAVEDECK_SEEDS", USUAL)), BATCH))
def test_the_promises_hold(first):
    play_batch(first)


@pytest.mark.parametrize("first", range(0, int(os.environ.get("WAVEDECK_SEEDS", BATCH)), BATCH))
def test_the_promises_hold_on_hosts_that_come_and_go(first):
    assert play_batch(first, HostedEpic) >= {"host", "moved", "held: unreachable"}


def test_the_seeds_reach_every_situation():
    missing = {f"{kind}: {name}" for kind, names in SITUATIONS.items() for name in names.split(", ")}
    for first in range(0, USUAL, BATCH):
        if missing:
            missing -= play_batch(first)
    assert not missing
