import json
import os
import sqlite3
from contextlib import closing

import pytest

from tests.console.conftest import text_of
from tests.storage.test_migrations import restore
from tests.support.waiting import until
from wavedeck.supervisor.service.api.looks import long_absence, note_visit
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client
from wavedeck.tui.cli.output import wrapped
from wavedeck.tui.console.draw.history_pages import transcript_lines
from wavedeck.tui.console.draw.spans import wrap
from wavedeck.tui.summary_page import story_entries, summary_markdown


def test_the_morning_page_tells_of_each_ticket_and_then_what_to_decide(repo):
    done = {"status": "done", "summary": "Added *two* [lines]", "undone": ["The docs"]}
    first = "echo a > first; git add first; git commit -qm First"
    repo.script("T-1", f"{first}; echo b > T-1.out; report '{json.dumps(done)}'")
    repo.script("T-2", """report '{"status":"blocked","reason":"No key"}'""")
    repo.epic({"T-1": [], "T-2": [], "T-3": ["T-2"]}, tail='[ship]\nmethod = "rebase"').run(
        "--auto", expect=3
    )
    client = open_client(project := Project.find(repo.root))
    client.act("retry", "T-2")
    repo.await_phase("T-2", "blocked")
    page = repo.wavedeck("summary").stdout
    for told in ("Added *two* [lines]", "Undone   The docs", "2 files, +2 −0", "1 retry", "Not started: T-3"):
        assert told in page.partition("Needs you")[0]
    assert "No key (holds up 1)\n       wavedeck retry T-2" in page
    client.down()
    assert "The other runs stay down" in repo.wavedeck("do", "Mend it", input="n\n", expect=1).stderr

    events = [
        {"type": "note", "text": "", "host": "db.example:5432"},
        {"type": "decision", "text": "No: rm -rf x", "by": "timeout", "act": "denied"},
        {"type": "decision", "text": "Allowed by rule: ls", "by": "rule"},
        {"type": "report", "text": "", "status": "done", "verdict": "reject", "detail": "No test"},
        {"type": "flaky", "text": "make failed, then passed"},
    ]
    with closing(sqlite3.connect(project.store)) as db, db:
        for seq, event in enumerate(events, 1000):
            body = json.dumps({"seq": seq, "time": 9e9, "ticket": "T-1", **event})
            db.execute("INSERT INTO events VALUES (?, 'T-1', ?)", (seq, body))
        db.execute("INSERT INTO events VALUES (999, 'T-1', '{damaged')")
    view = json.loads(repo.wavedeck("summary", "E-1", "--json").stdout)
    entries = dict(story_entries(view["tickets"][0]))
    assert (entries["Refused"], entries["Trouble"]) == ("db.example:5432", "1 denial")
    assert (entries["Review"], entries["Flaky"]) == ("Sent back by the reviewer: No test", events[-1]["text"])
    assert r"Added \*two\* \[lines\]" in summary_markdown(view) and "`wavedeck resume`" in summary_markdown(
        view
    )
    assert [it["id"] for it in client.summary(None, 8e9)["tickets"]] == ["T-1"] and not client.is_running()

    note_visit(project)
    assert long_absence(project) is None
    os.utime(project.state / "visited", (1000, 1000))
    assert long_absence(project) == 1000


def test_what_is_told_before_a_merge_matches_what_happened(repo):
    done = json.dumps({"status": "done", "summary": "Half", "undone": "The docs"})
    repo.script("T-1", f"echo $turn > notes.txt; report '{done}'")
    repo.epic({"T-1": []}, gate="! grep -qx 1 notes.txt").run(expect=3)
    client = open_client(Project.find(repo.root))
    assert repo.row("T-1")["needs"]["detail"] == "Half\n\nLeft undone: The docs"
    client.comment("T-1", "notes.txt:1", "Why two?")
    assert [it["command"] for it in client.summary(None, None)["decisions"]] == ["wavedeck reject T-1"]
    client.act("reject", "T-1", "Nearly")
    entries = dict(story_entries(client.summary(None, None)["tickets"][0]))
    assert entries["Trouble"] == "1 failed check"
    assert entries["Review"] == "Sent back by you: Nearly · notes.txt:1: Why two?"


def test_a_store_of_the_released_version_is_summed_up(repo):
    repo.epic({"T-1": []})
    (state := repo.root / ".git/wavedeck").mkdir()
    restore(state, "format-1")
    (state / "store").rename(state / "store.sqlite")
    view = json.loads(repo.wavedeck("summary", "--json").stdout)
    (state / "store.sqlite").unlink()
    assert view["tickets"] and view["decisions"] and summary_markdown(view)


def test_stepping_in_is_told_as_it_is(repo):
    repo.script("T-1", """report '{"status":"blocked","reason":"No key"}'""")
    repo.epic({"T-1": [], "T-2": ["T-1"]}).run(expect=3)
    client = open_client(Project.find(repo.root))
    assert not client.reminder() and client.epics()[0]["state"] == "stalled"
    assert "It is queued." in repo.wavedeck("shell", "T-2", expect=1).stderr
    repo.write(".worktrees/T-1/mine.txt", "mine\n")
    client.hand_in("T-1", {})
    until(lambda: client.status("E-1")["tickets"][0]["phase"] == "ready")
    assert ("By hand", "You handed it in") in story_entries(client.summary(None, None)["tickets"][0])
    client.down()
    assert "`wavedeck run E-1`" in client.reminder() and client.epics()[0]["state"] == "down"
    client.drop("T-1", "park")
    assert client.status("E-1")["tickets"][0]["phase"] == "archived" and client.reminder()
    assert "outcome" not in client.detail("T-1")["outputs"]


def test_a_run_that_has_lost_its_supervisor_is_recalled_only_if_it_could_move(repo):
    (project := Project.find(repo.root)).state.mkdir(exist_ok=True)
    runs = [{"reminder": name, "down": False, "moving": name == "E-1"} for name in ("E-1", "E-2")]
    project.reminders.write_text(json.dumps(runs))
    assert open_client(project).reminder() == "E-1"


def test_a_size_and_a_screens_rule_stay_on_one_line():
    facts = "merged 2 files, +49 −26"
    assert wrapped(facts, 20)[-1] == "+49 −26" == text_of(wrap(facts, 20)[-1:])
    screen = {"voice": "screen", "text": f"╭{'─' * 118}╮\n│ hello{' ' * 112}│"}
    launch = {"agent": "a", "role": "ticket", "step": "s", "began": 0, "entries": [screen]}
    assert text_of(transcript_lines([launch], 76)[-2:]) == f"╭{'─' * 74}╮\n│ hello{' ' * 68}│"


@pytest.mark.slow
def test_a_merge_of_more_files_than_a_run_records_is_counted_whole(repo):
    repo.script("T-1", "mkdir many; for n in $(seq 600); do echo $n > many/$n; done")
    repo.epic({"T-1": []}).run("--auto")
    size = json.loads(repo.wavedeck("summary", "--json").stdout)["tickets"][0]["size"]
    assert size == {"files": 601, "added": 601, "removed": 0}
    assert repo.events("handed-in")[0]["text"].endswith(", 601 files")
