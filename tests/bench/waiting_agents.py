"""What is left of agents whose tickets wait for a person, and how soon one is back."""

import time

from tests.support import fake_agent
from tests.support.waiting import until

from .commands import scratch_repo
from .watching import megabytes
from .watching_tools import tmux_server

TICKETS = [f"T-{n}" for n in range(1, 5)]


def measure(quick):
    with scratch_repo() as repo:
        sooner = '[watch]\nsuspend_after = "20s"' if quick else ""
        repo.epic({name: [] for name in TICKETS}, agent=fake_agent.SETTINGS, tail=sooner)
        repo.detach()
        until(lambda: set(repo.phases().values()) == {"ready"})
        server, began = tmux_server(repo.status()["tmux"]["socket"], repo.env), time.monotonic()

        def row(when):
            processes = server.children(recursive=True)
            return {
                "work": f"{len(TICKETS)} stand-in agents, {when}",
                "processes under tmux": len(processes),
                "MB": round(megabytes(processes), 1),
            }

        yield row("as their tickets begin to wait")
        time.sleep(began + (25 if quick else 305) - time.monotonic())
        yield row(f"after {time.monotonic() - began:.0f} s (target: no process)")
        began = time.monotonic()
        repo.wavedeck("send", "T-1", "Once more.")
        until(lambda: "Once more." in str(fake_agent.logged(repo.home, "T-1", "message")))
        yield {
            "work": "a message to one of them, until it has it",
            "ms": round((time.monotonic() - began) * 1000),
        }
