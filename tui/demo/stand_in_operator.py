"""Stands in for a user who leaves the demo alone: comments on a line, and approves what comes of it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...supervisor.errors import Refusal
from ...supervisor.service.api.client import Client
from ...supervisor.service.api.looks import looks_at
from .scenario import COMMENT

LOOKS_EVERY = 0.25
BEFORE_COMMENTING, BEFORE_APPROVING = 25, 4  # Seconds.


@contextmanager
def standing_in(client: Client, pace: float) -> Iterator[None]:
    """It is over before the supervisor is stopped, or an order would start another."""
    over = threading.Event()

    def attend() -> None:
        while not over.wait(LOOKS_EVERY):
            with suppress(Refusal):  # The user got there first.
                _decide_if_left(client, pace)

    thread = threading.Thread(target=attend, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _decide_if_left(client: Client, pace: float) -> None:
    """Once the user has looked at the change, all the rest is theirs."""
    name = COMMENT["ticket"]
    ticket = next((it for it in client.status()["tickets"] if it["id"] == name), None)
    if not (ticket and (need := ticket["needs"]) and need["kind"] == "approval"):
        return
    waited = time.time() - need["since"]
    if waited < BEFORE_APPROVING * pace:
        return
    review = client.review(name)
    if review["comments"] or looks_at(client.project, name):
        return
    if review["since"]:
        client.act("approve", name, "", ticket["token"])
    elif waited >= BEFORE_COMMENTING * pace:
        client.comment(name, COMMENT["place"], COMMENT["text"])
        client.act("reject", name)
