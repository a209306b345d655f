import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.simulation import Simulation, templates
from tests.support.waiting import until
from wavedeck.supervisor.engine.attention import JUST_NOW
from wavedeck.supervisor.engine.inputs import OperatorSeen, RunTask, Switch
from wavedeck.supervisor.engine.job_base import Checkout


def notices(world):
    return [(event.type, getattr(event, "stalled", False)) for event in world.events if event.notice]


def test_a_need_that_stalls_the_run_is_one_notice_and_a_later_stall_is_another():
    world = Simulation({"T-1": [], "T-2": []}).start(auto=False).run()
    assert notices(world) == [("need", False), ("need", True)]
    world.delay = lambda job: 2 * JUST_NOW if job.do == "land" else 0
    world.order("merge", "T-1")
    world.run().crash()
    assert notices(world.run())[2:] == [("stalled", False)]
    world.order("merge", "T-2")
    assert notices(world.run())[3:] == [("finished", False)]


def test_a_stall_that_follows_a_merge_from_the_command_line_gives_none():
    world = Simulation({"T-1": [], "T-2": []}).start(auto=False).run()
    before = notices(world)
    world.order("merge", "T-1")
    assert world.run().phase("T-1") == "merged" and notices(world) == before


def test_a_merge_that_was_typed_while_watching_gives_none():
    world = Simulation({"T-1": []}).start(auto=False).run()
    world.tell(OperatorSeen(present=True))
    world.order("merge", "T-1")
    assert world.run().finished and notices(world) == [("need", True)]


@pytest.mark.parametrize("act", ["stop", "pause", "down"])
def test_the_operators_own_act_gives_none(act):
    world = Simulation({"T-1": [], "T-2": ["T-1"]}).start()
    world.run(until=lambda: world.launches)
    world.order("stop", "T-1") if act == "stop" else world.tell(Switch(act))
    assert not world.run().finished and notices(world) == []


def test_a_run_that_waits_is_not_told_of_again_whenever_another_has_moved():
    world = Simulation({"T-1": [], "T-2": ["T-1"]}).start(auto=False).run()
    world.tell(RunTask(Checkout.of("do-1"), "Mend it.", templates()["deliver"], auto=True))
    assert notices(world.run()) == [("need", True), ("finished", False)]


def test_what_a_drop_leaves_blocked_gives_none():
    world = Simulation({"T-1": [], "T-2": ["T-1"]}, stack=True).start(auto=False).run()
    before = notices(world)
    world.order("drop", "T-1")
    assert world.run().phase("T-2") == "blocked" and notices(world) == before


@pytest.mark.slow
def test_the_documented_example_reaches_ntfy_although_the_run_is_over(repo):
    heard = []

    class Ntfy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            heard.append((self.path, self.headers["Title"], body))
            self.send_response(503 if len(heard) < 3 else 200)  # curl tries again, after 1 s and then 2 s.
            self.end_headers()

    page = (Path(__file__).parents[2] / "docs/notices.md").read_text()
    with HTTPServer(("127.0.0.1", 0), Ntfy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        repo.env["NTFY_URL"] = f"http://127.0.0.1:{server.server_port}/topic"
        repo.write("../.config/wavedeck/config.toml", re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
        repo.epic({"T-1": []}).run("--auto")
        repo.wavedeck("down")
        until(lambda: len(heard) == 3, 20)
        server.shutdown()
    assert heard == [("/topic", "wavedeck", "shop: E-1 is finished")] * 3


def test_one_cause_that_holds_many_tickets_is_one_notice(repo):
    repo.epic({f"T-{n}": [] for n in range(6)}).write(".git/MERGE_HEAD", repo.start + "\n")
    repo.run("--auto", expect=3)
    assert [event["type"] for event in repo.events() if event.get("notice")] == ["need"]
