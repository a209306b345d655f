"""What a gate costs beyond its checks: in a large repository, and on real projects from the registries."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from statistics import median

import pytest

from tests.support.job_bench import JobBench
from wavedeck.supervisor.system.sandbox.availability import trouble

from .commands import fast_import, scratch_repo, timed

FILES = 50_000
# A stand-in for `node_modules`, with a check that spoils a little of it.
MANY = "for a in $(seq 200); do mkdir -p deps/$a; for b in $(seq 100); do echo $b > deps/$a/$b; done; done"
SPOIL = "echo spoiled | tee deps/1/1 deps/2/left p0/left"

# Each: the command that fetches its source archive, its check, and a file that every ticket edits.
PROJECTS = {
    "Node, find-my-way": ("npm pack --silent find-my-way@9.3.0", "npm test", "index.js", "//"),
    "Python, click": (
        f"{sys.executable} -m pip download --quiet --no-deps --no-binary click click==8.1.8",
        ". .venv/bin/activate && python -m pytest -q -W ignore -k 'not pager'",
        "src/click/core.py",
        "#",
    ),
}
REPORT = """echo '{"status":"done"}' > "$WAVEDECK_REPORT" """
FOR_INSTALLERS = ("PIP_", "NPM_", "NODE_", "UV_", "SSL_", "HTTP_", "HTTPS_", "NO_PROXY")


def cpu():
    return sum(os.times()[:4])


def fill(repo):
    files = (f"M 644 inline p{n // 1000}/d{n // 10}/f{n}\ndata 6\n{n:05}\n" for n in range(FILES))
    head = f"commit refs/heads/main\ncommitter A <a@example.com> 1 +0000\ndata 0\nfrom {repo.start}\n"
    fast_import(repo, head + "".join(files))
    repo.git("read-tree", "main")


async def own_cost(repo, bench, check, repeats):
    """Medians in milliseconds, with a new commit each time."""
    cpus, times = [], []
    for _ in range(repeats + 2):  # git reads again the files that were written in the index's own second.
        repo.write("notes.txt", str(time.time()))
        repo.git("add", "notes.txt")
        repo.git(
            "update-ref", "HEAD", repo.git("commit-tree", "-p", "HEAD", "-m", "Note", repo.git("write-tree"))
        )
        began, used = time.perf_counter(), cpu()
        await bench.gate(check)
        cpus.append(cpu() - used)
        times.append(time.perf_counter() - began)
    figures = {"ms": median(times[2:]), "ms of CPU": median(cpus[2:]), "ms for the first": times[0]}
    return {name: round(seconds * 1000) for name, seconds in figures.items()}


def large_repository(confined, repeats):
    with scratch_repo() as repo, pytest.MonkeyPatch.context() as patch:
        fill(repo)
        bench, how = JobBench(repo, patch), ", confined" * confined
        bench.configure(confined=confined)
        work = f"a gate's own cost, {FILES:,} files{how} (target: 500 ms)"
        yield {"work": work, **asyncio.run(own_cost(repo, bench, "true", repeats))}
        bench.configure(setup=(MANY,), inputs=())
        yield {
            "work": f"with 20,000 more from setup{how}",
            **asyncio.run(own_cost(repo, bench, SPOIL, repeats)),
        }


def unpack(repo, fetch):
    (archives := repo.home / "archives").mkdir()
    subprocess.run(fetch, shell=True, cwd=archives, check=True, capture_output=True)
    with tarfile.open(next(archives.iterdir())) as archive:
        archive.extractall(repo.home / "source", filter="data")
    shutil.copytree(next((repo.home / "source").iterdir()), repo.root, dirs_exist_ok=True)
    repo.write(".gitignore", "node_modules/\n.venv/\n__pycache__/\n.pytest_cache/\n")
    repo.env |= {name: value for name, value in os.environ.items() if name.upper().startswith(FOR_INSTALLERS)}
    repo.env.setdefault("NPM_CONFIG_USERCONFIG", str(Path.home() / ".npmrc"))
    repo.env.setdefault("PIP_CONFIG_FILE", str(Path.home() / ".config/pip/pip.conf"))


def real_project(name, confined, tickets):
    fetch, check, source, comment = PROJECTS[name]
    with scratch_repo() as repo:

        def sh(command):
            subprocess.run(command, shell=True, cwd=repo.root, env=repo.env, check=True, capture_output=True)

        unpack(repo, fetch)
        repo.git("config", "core.hooksPath", os.devnull)  # An install may add one that runs the tests.
        if is_node := (repo.root / "package.json").exists():
            sh("npm install")
        else:
            sh(f"{sys.executable} -m venv .venv && .venv/bin/pip install -r requirements/tests.txt -e .")
        sh(check)
        bare = timed(lambda: sh(check), 3)
        repo.epic({f"T-{n}": [f"T-{n - 1}"] * (n > 1) for n in range(1, tickets + 1)})
        agent = f'echo "{comment} $WAVEDECK_TICKET" >> {source}; {REPORT}'
        repo.write(
            ".wavedeck/config.toml",
            'template = "chore"\n[agent]\nuse = "script"\n[agents.script]\ninteractive = false\n'
            f"command = {json.dumps(['sh', '-c', agent])}\n[sandbox]\nuse = {json.dumps(confined)}\n"
            f'[gates]\nsetup = "{"npm ci" if is_node else "wavedeck:venv"}"\ncheck = {json.dumps(check)}\n',
        )
        repo.commit()
        repo.wavedeck("run", "E-1", "--headless", "--yes", "--auto", timeout=1800)
        at = {(e["type"], e["ticket"]): e["time"] for e in repo.events()}
        first, *later = (
            (at["merged", f"T-{n}"] - at["handed-in", f"T-{n}"]) * 1000 for n in range(1, tickets + 1)
        )
        return {
            "work": f"hand-in to merged, {name}{', confined' * confined} (target: 1.2x)",
            "ms": round(median(later)),
            "x the bare check": round(median(later) / bare, 2),
            "ms bare": bare,
            "ms for the first": round(first),
        }


def measure(quick):
    for confined in (False,) if trouble() else (False, True):
        yield from large_repository(confined, 3 if quick else 9)
        for name in PROJECTS:
            if name.startswith("Node") and not shutil.which("npm"):
                yield {"work": name, "skipped": "npm is not installed"}
            else:
                yield real_project(name, confined, 2 if quick else 6)
