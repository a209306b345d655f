import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from tests.support.waiting import until
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.engine.agent_jobs import LaunchId
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.runners.exchange import Exchange
from wavedeck.supervisor.service.runners.terminal.scribe import LAUNCH_CHARACTERS, Scribe
from wavedeck.supervisor.service.storage.kept_transcripts import read_transcripts

KEY = "sk_live_9fQ2xLm7Zr4TbV8cYw1H"


def spoken(text, year=2999):
    at = datetime(year, 1, 1, tzinfo=UTC).isoformat()
    return json.dumps({"type": "assistant", "timestamp": at, "message": {"content": text}}) + "\n"


def begun(repo, agent, confined=False):
    project, launch = (
        Project.find(repo.root),
        LaunchId(ticket="T-1", role="ticket", agent=agent, number=1, folder=".worktrees/T-1"),
    )
    repo.write(".worktrees/T-1/file", "")
    (exchange := Exchange(repo.root, launch)).write(exchange.folder / "chat.md", "An earlier launch\n")
    place = SimpleNamespace(place=SimpleNamespace(path=exchange.worktree, private=repo.home / "private"))
    profiles, env = load_profiles({}, repo.home), {"HOME": str(repo.home / "me")}
    scribe = Scribe(
        SimpleNamespace(project=project, profiles=profiles, env=env, worktree=lambda *_: place), str
    )
    settings = SimpleNamespace(confined=confined)
    scribe.begin(SimpleNamespace(launch=launch, step="implement", settings=settings, prompted=True))

    def finish():
        scribe.keep("T-1", {1: "On the screen"}, lambda launch: True)
        return [entry["text"] for entry in read_transcripts(project, "T-1")[0]["entries"]]

    return exchange, finish


@pytest.mark.parametrize(("confined", "own"), [(False, "me"), (True, "private/agents/claude")])
def test_only_an_agents_own_record_of_this_launch_is_read(repo, confined, own):
    exchange, finish = begun(repo, "claude", confined)
    outside = repo.write("../outside.jsonl", spoken("Not its own"))
    repo.write("../me/log.jsonl", spoken("The operator's"))
    repo.write(f"../{own}/log.jsonl", spoken("Old", 2001) + spoken("Mine") + "{torn\n" + spoken(7))
    (repo.home / own / "link.jsonl").symlink_to(outside)
    names = ["outside.jsonl", "me/../outside.jsonl", "me/link.jsonl", "me", "me/log.jsonl"]
    exchange.write(
        exchange.hooks, "\n".join(json.dumps({"transcript_path": f"{repo.home}/{n}"}) for n in names)
    )
    assert finish() == ["Mine"]


def test_a_long_record_keeps_its_start_and_its_end(repo):
    exchange, finish = begun(repo, "claude")
    log = repo.write("../me/log.jsonl", "".join(spoken(f"{n} {'x' * 1000}") for n in range(1000)))
    exchange.write(exchange.hooks, json.dumps({"transcript_path": str(log)}))
    texts = finish()
    assert (texts[0][:2], texts[-1][:3]) == ("0 ", "999") and len("".join(texts)) < LAUNCH_CHARACTERS * 1.1


def test_a_chat_file_is_read_from_where_the_launch_began(repo):
    exchange, finish = begun(repo, "aider")
    exchange.write(exchange.folder / "chat.md", "An earlier launch\nThis one\n")
    assert finish() == ["This one"]


@pytest.mark.slow
def test_every_launch_is_told_in_order_while_it_runs_and_after_the_merge(repo):
    repo.env["API_KEY"] = KEY
    repo.script("T-1-implement", 'echo "Using $API_KEY"; while [ ! -e "$HOME/go-T-1" ]; do sleep 0.05; done')
    repo.script("T-1-review", "echo Looks right")
    repo.epic({"T-1": []}, template="deliver").detach("--auto")
    until(lambda: "Using" in repo.wavedeck("transcript", "T-1").stdout)
    repo.release("T-1")
    repo.run()
    repo.wavedeck("down")
    launches = json.loads(repo.wavedeck("transcript", "T-1", "--json").stdout)
    told = [(it["role"], entry["text"]) for it in launches for entry in it["entries"]]
    assert told == [("author", "Using [$API_KEY]"), ("reviewer", "Looks right")]
