"""The commands that tell of past work or step into a ticket, on a small repository and on a large one."""

import json
import sqlite3
import time
from contextlib import closing

from tests.cli.terminal import Terminal
from tests.support.faults import processes_of
from tests.support.waiting import until
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.storage.kept_transcripts import transcript_folder
from wavedeck.supervisor.system.sandbox.availability import trouble

from .commands import fast_import, scratch_repo, timed

# Each: the tickets that have merged, and the files that a waiting ticket has changed.
SMALL, LARGE = (10, 3), (3_000, 1_000)
STAND_IN = """[agents.stand-in]
like = "codex"
command = ["sh"]
sandbox.login = ["-c", "echo dummy > ~/.codex/auth.json"]
"""
REQUESTS = 40  # Of each merged ticket.
LOOKS = (
    *("status E-1", "status E-1 --json", "status --all", "summary", "summary --markdown", "usage"),
    *("transcript T-1", "comment T-2", "shell T-2 -- true", "edit T-2", "plan"),
)


def copy_merged_ticket(repo, count):
    """T-1 has really merged. Its records and events are copied, and each copy is given requests."""
    with closing(sqlite3.connect(repo.root / ".git/wavedeck/store.sqlite")) as db, db:
        own = "section IN ('past', 'closed') AND key = 'T-1' OR section = 'merges'"
        records = db.execute(f"SELECT section, key, CAST(body AS TEXT) FROM records WHERE {own}").fetchall()
        events = [body for (body,) in db.execute("SELECT body FROM events WHERE ticket = 'T-1'")]
        (seq,) = db.execute("SELECT max(seq) FROM events").fetchone()
        merge = next(key for section, key, _ in records if section == "merges")
        for n, commit in enumerate(commit_files(repo, count), 1000):
            name = f"T-{n}"
            for record in records:
                copy = (part.replace("T-1", name).replace(merge, commit) for part in record)
                db.execute("INSERT INTO records VALUES (?, ?, CAST(? AS BLOB))", [*copy])
            for body in events:
                event = {**json.loads(body.replace("T-1", name)), "seq": (seq := seq + 1)}
                db.execute("INSERT INTO events VALUES (?, ?, ?)", (seq, name, json.dumps(event)))
            db.execute(
                "INSERT INTO launches VALUES (?, ?, 'ticket', 'script', '', 0, '', 0, 0, 0)", (-n, name)
            )
            rows = [(f"{n}-{k}".encode(), -n) for k in range(REQUESTS)]
            db.executemany("INSERT INTO requests VALUES (?, ?, 'model', 900, 90, 9, 9, 0.01, 0)", rows)
            repo.ticket(name, status="done")
        ours = "section = 'merges' AND key != ?"
        db.execute(
            f"UPDATE records SET body = CAST(json_remove(CAST(body AS TEXT), '$.onto') AS BLOB) WHERE {ours}",
            [merge],
        )
    repo.commit()


def commit_files(repo, count):
    head = "commit refs/heads/main\ncommitter A <a@example.com> 1 +0000\ndata 0\n"
    commits = [f"M 644 inline done/T-{1000 + n}.out\ndata 2\n1\n\n" for n in range(count)]
    commits[0] = f"from {repo.git('rev-parse', 'main')}\n{commits[0]}"
    fast_import(repo, "".join(head + commit for commit in commits))
    repo.git("reset", "--quiet", "--hard")
    return repo.git("rev-list", "--reverse", f"-{count}", "main").split()


def lengthen_transcript(repo, entries):
    (file,) = transcript_folder(Project.find(repo.root), "T-1").glob("*.json")
    launch = json.loads(file.read_text())
    file.write_text(json.dumps({**launch, "entries": launch["entries"][:1] * entries}))


def prepare(repo, merged, changed):
    """Leaves wavedeck down, with T-2 and T-3 waiting to be merged, and the agent of T-4 at work."""
    repo.env["EDITOR"] = "true"
    repo.epic({f"T-{n}": [] for n in range(1, 5)}, tail=STAND_IN).hold("T-4")
    repo.script("T-2", f"mkdir -p new; for n in $(seq {changed}); do seq 50 > new/$n; done")
    repo.detach()
    for name in ("T-1", "T-2", "T-3"):
        repo.await_phase(name, "ready")
    repo.wavedeck("merge", "T-1")
    repo.await_phase("T-1", "merged")
    repo.wavedeck("down")
    copy_merged_ticket(repo, merged)
    lengthen_transcript(repo, changed)
    repo.ticket("L-1", epic=None)
    repo.commit()


def sign_in_stand_in(repo):
    with Terminal(repo, "login", "stand-in") as terminal:
        terminal.expect("is signed in")


def times_of(sizes, repeats):
    def time_each(commands, when, repeats):
        for command in commands:
            times[f"{command}, {when}"] = timed(lambda c=command: repo.wavedeck(*c.split()), repeats)

    times = {}
    with scratch_repo() as repo:
        prepare(repo, *sizes)
        until(lambda: not processes_of(repo))
        time_each(LOOKS, "with no supervisor", repeats)
        if not trouble():
            times["login, of an agent that asks nothing"] = timed(lambda: sign_in_stand_in(repo), repeats)
        time_each(["resume"], "which starts one", 1)
        repo.await_phase("T-2", "ready")
        time.sleep(1)
        time_each([*LOOKS, "comment T-2 new/1:7 Why?"], "with a run going", repeats)
        orders = ("hand-in T-4", "drop T-3 --yes", "revert T-1 --yes --detach", "do Tidy --yes --detach")
        time_each(orders, "once", 1)
    return times


def measure(quick):
    small, large = (times_of(sizes, 3 if quick else 7) for sizes in (SMALL, LARGE))
    return [
        {"work": f"wavedeck {name}", "ms small": ms, "ms large": large[name]} for name, ms in small.items()
    ]
