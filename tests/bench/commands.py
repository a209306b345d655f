"""Whole commands, as a user times them: start-up, boards, a long log and the merge queue."""

import json
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from tests.support.faults import processes_of
from tests.support.repo import Repo
from tests.support.waiting import until


@contextmanager
def scratch_repo():
    with tempfile.TemporaryDirectory(prefix="wd", ignore_cleanup_errors=True) as home:
        repo = Repo(Path(home).resolve())
        try:
            yield repo
        finally:
            repo.close()


def timed(action, repeats=1):
    """The median, in milliseconds."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return round(median(times) * 1000)


def fast_import(repo, stream):
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=repo.root, env=repo.env, input=stream, text=True, check=True
    )


def blockers(number):
    return sorted({number // 2, number - 7} & set(range(1, number)))


def start_up(repeats):
    with scratch_repo() as repo:
        repo.epic({f"T-{n}": [f"T-{b}" for b in blockers(n)] for n in range(1, 21)}).hold("T-1")
        python = timed(lambda: subprocess.run([sys.executable, "-c", "pass"], env=repo.env), repeats)

        def row(command, when):
            ms = timed(lambda: repo.wavedeck(*command.split(), expect=None), repeats)
            return {"work": f"wavedeck {command}{when}", "ms": ms, "x Python's start": round(ms / python, 1)}

        cold = [
            "--version",
            "--help",
            "plan E-1",
            "status E-1",
            "status E-1 --json",
            "validate feature",
            "doctor",
        ]
        rows = [row(command, "") for command in cold]
        repo.detach()
        until(repo.steps)
        warm = ["status E-1", "status E-1 --json", "log T-1", "events", "screen T-1", "diff T-1", "pause"]
        rows += [row(command, ", with a run going") for command in warm]
        repo.wavedeck("down")
        return [*rows, *(row(command, ", after down") for command in warm[:2])]


def write_markdown(repo, numbers):
    repo.write("tickets/E-1.md", "---\ntitle: The epic\n---\n")
    for n in numbers:
        repo.ticket(f"T-{n}", [f"T-{b}" for b in blockers(n)], body="Some words about the task.\n" * 30)
    return "E-1"


def write_backlog(repo, numbers):
    repo.write("backlog/config.yml", "project_name: shop\ntask_prefix: task\n")
    repo.write("backlog/tasks/task-0 - Epic.md", "---\nid: TASK-0\ntitle: The epic\nstatus: To Do\n---\n")
    for n in numbers:
        after = "".join(f"\n  - TASK-{b}" for b in blockers(n)) or " []"
        head = f"id: TASK-{n}\ntitle: Part {n}\nstatus: To Do\ncreated_date: '2026-05-01 10:00'\nlabels: []"
        body = "## Description\n\n" + "Some words about the task.\n" * 30
        repo.write(
            f"backlog/tasks/task-{n} - Part.md",
            f"---\n{head}\ndependencies:{after}\nparent_task_id: TASK-0\n---\n{body}",
        )
    return "TASK-0"


def write_beads(repo, numbers):
    def issue(n):
        links = [("parent-child", 0), *(("blocks", b) for b in blockers(n))] if n else []
        edges = [{"issue_id": f"bd-{n}", "depends_on_id": f"bd-{to}", "type": kind} for kind, to in links]
        text = "Some words about the task.\n" * 30
        return {
            "id": f"bd-{n}",
            "title": f"Part {n}",
            "status": "open",
            "description": text,
            "dependencies": edges,
        }

    repo.write(".beads/issues.jsonl", "".join(json.dumps(issue(n)) + "\n" for n in [0, *numbers]))
    return "bd-0"


def write_taskmaster(repo, numbers):
    text = "Some words about the task.\n" * 30
    tasks = [
        {"id": n, "title": f"Part {n}", "status": "pending", "details": text, "dependencies": blockers(n)}
        for n in numbers
    ]
    repo.write(".taskmaster/tasks/tasks.json", json.dumps({"search": {"tasks": tasks}}, indent=2))
    return "search"


def write_list(repo, numbers):
    """A Kiro list, with a ticket for each box."""
    tasks = (
        f"- [ ] {n}. Part {n}\n  - Some words about the task.\n  - _Requirements: 1.2_\n\n" for n in numbers
    )
    repo.write(".kiro/specs/search/tasks.md", "".join(tasks))
    return "search"


BOARDS = {
    "Markdown": write_markdown,
    "Backlog.md": write_backlog,
    "beads": write_beads,
    "Task Master": write_taskmaster,
    "a task list": write_list,
}


def plan_time(write, size, repeats):
    with scratch_repo() as repo:
        epic = write(repo, range(1, size + 1))
        assert len(json.loads(repo.wavedeck("plan", epic, "--json").stdout)["tickets"]) == size
        return timed(lambda: repo.wavedeck("plan", epic), repeats)


def boards(sizes, repeats):
    return [
        {
            "work": f"wavedeck plan, {name}",
            **{f"ms at {size:,}": plan_time(write, size, repeats) for size in sizes},
        }
        for name, write in BOARDS.items()
    ]


def long_log(repeats):
    with scratch_repo() as repo:
        repo.epic({"T-1": []}).run("--auto")

        def start():
            until(lambda: not processes_of(repo))
            return timed(lambda: repo.wavedeck("resume"))

        short = median(start() for _ in range(repeats))
        with closing(sqlite3.connect(repo.root / ".git/wavedeck/store.sqlite")) as db, db:
            rows = db.execute("SELECT ticket, body FROM events").fetchall()
            for seq in range(len(rows) + 1, 100_001):
                ticket, body = rows[seq % len(rows)]
                db.execute(
                    "INSERT INTO events VALUES (?, ?, ?)",
                    (seq, ticket, json.dumps({**json.loads(body), "seq": seq})),
                )
        long = median(start() for _ in range(repeats))
        return [
            {
                "work": "a supervisor's start, log of 100,000 events",
                "ms": long,
                "x a short log": round(long / short, 2),
            }
        ]


def merge_eight(depth):
    with scratch_repo() as repo:
        gate = '{ [ ! -e "$HOME/slow" ] || sleep 5; }'
        repo.epic({f"T-{n}": [] for n in range(1, 9)}, gate=gate, tail=f"[ship]\ndepth = {depth}").run(
            expect=3
        )
        repo.write("../slow", "")
        repo.write("notes.txt", "moved on\n")  # So that none of the eight can land on its earlier check.
        repo.commit()
        return timed(lambda: repo.run("--auto"))


def merge_queue():
    one, four = merge_eight(1), merge_eight(4)
    return [
        {
            "work": "eight ready tickets, a gate of 5 s, depth 4",
            "ms": four,
            "x faster than depth 1": round(one / four, 2),
        }
    ]


def measure(quick):
    repeats = 3 if quick else 9
    return [
        *start_up(repeats),
        *boards((10, 1_000) if quick else (10, 100, 1_000, 10_000), min(repeats, 5)),
        *long_log(min(repeats, 5)),
        *merge_queue(),
    ]
