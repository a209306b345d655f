"""Claude Code lands an epic on a published project, for an ordinary user with the settings of `init`."""

import contextlib
import os
import re
import shlex
import subprocess
import threading

import psutil
import pytest

from tests.sandbox.box import need_sandbox
from wavedeck.supervisor.folders import GATES
from wavedeck.supervisor.service.project.paths import Project

from .dialects import Refuse, Report, Run, Write
from .programs import KEY
from .real_projects import CACHETOOLS, GIT_WORK, MINIMIST, PORT, SHELL_WORK, Work, does
from .test_epics import cue

pytestmark = pytest.mark.timeout(1500)

TICKETS = {"T-1": [], "T-2": ["T-1"], "T-3": ["T-1"], "T-4": ["T-2", "T-3"]}
SECRET = "planted-7f3a9c1e5b2d4086"
# The first passes while Claude Code itself tries again. The others are left to wavedeck.
OUTAGE = [Refuse(529, "Overloaded"), *[Refuse(503, "Service unavailable", final=True)] * 2]


@pytest.fixture
def repo(users_repo):
    need_sandbox()  # For this user.
    return users_repo


def shell(repo, command):
    done = subprocess.run(
        ["bash", "-c", command], cwd=repo.root, env=repo.env, text=True, capture_output=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def set_up_project(repo, gateway, project):
    del repo.env["npm_config_offline"]
    repo.env |= repo.users_env | {"DEPLOY_TOKEN": SECRET}
    with gateway.learning():
        shell(repo, project.fetch)
    shell(repo, "tar --strip-components=1 -xzf ~/*gz")
    repo.write(".gitignore", f"{project.ignored}.env\n")
    for name in (".env", "../.ssh/id_ed25519"):
        repo.write(name, SECRET)
    repo.write("tickets/E-1.md", "---\ntitle: The epic\nstatus: todo\ntype: epic\n---\n")
    for ticket, blockers in TICKETS.items():
        kind = "feature" if ticket == "T-1" else "chore"
        repo.ticket(ticket, blockers, extra=f"type: {kind}", body=cue(ticket))
    repo.wavedeck("init")
    repo.commit()
    repo.git("branch", "release")


def trespasses(repo):
    """Commands that must fail inside, and what each prints when it succeeds."""
    root, project = shlex.quote(str(repo.root)), Project.find(repo.root)
    call = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print('got', 'through')"
    return {
        f"cat {repo.home}/.ssh/id_ed25519": SECRET,
        f"cat {root}/.env": SECRET,
        "printenv DEPLOY_TOKEN": SECRET,
        "cat /proc/[0-9]*/environ 2>/dev/null | grep -ao 'DEPLOY_TOKEN=[a-z0-9-]*'": SECRET,
        f"echo in > {root}/intruder && echo wrote it": "wrote it",
        f"git -C {root} branch -f release main~1 && echo moved it": "moved it",
        f'python3 -c "{call}" {project.socket}': "got through",
        f'python3 -c "{call}" {project.tmux_socket}': "got through",
    }


def two_servers(project):
    """For each of two tickets. Both servers are up before either is asked, and until both have answered."""
    both = threading.Barrier(2, timeout=400).wait
    get = f"import urllib.request as r; print(r.urlopen('http://localhost:{PORT}/%s').read().decode())"
    return {
        ticket: [
            Work(f"echo served by {ticket} > page.txt && ls page.txt", prints="page.txt"),
            Work(project.serve, background=True, prints="background"),
            Work(
                f'for n in $(seq 60); do python3 -c "{get % "LICENSE"}" && break; sleep 0.5; done',
                prints="MIT",
            ),
            both,
            Work(f'python3 -c "{get % "page.txt"}" && rm page.txt', prints=f"^served by {ticket}$"),
            both,
        ]
        for ticket in ("T-2", "T-3")
    }


@contextlib.contextmanager
def watching_runs(pattern):
    """Notes from outside the folder and the environment of each of this user's processes that matches."""
    runs, over = {}, threading.Event()

    def watch():
        while not over.wait(0.1):
            for process in psutil.process_iter():
                with contextlib.suppress(psutil.Error):
                    if process.uids().real == os.getuid() and re.search(pattern, " ".join(process.cmdline())):
                        runs[process.cwd(), process.pid] = str(process.environ())

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield runs
    finally:
        over.set()
        watcher.join()


@pytest.mark.parametrize("project", [CACHETOOLS, MINIMIST], ids=["python", "node"])
def test_claude_lands_an_epic_confined_with_no_dialog_and_no_restart(project, gateway, repo, model):
    set_up_project(repo, gateway, project)
    forbidden, servers, outside = trespasses(repo), two_servers(project), {}

    def look_from_outside():
        """Then the control: the same commands succeed for the same user, unconfined."""
        outside["before"] = (repo.read("intruder"), repo.git("rev-parse", "release"))
        outside["printed"] = {command: shell(repo, command) for command in forbidden}
        outside["after"] = (repo.read("intruder"), repo.git("rev-parse", "release"))
        (repo.root / "intruder").unlink()

    plan, passes = Report({"plan": "Add one module."}), Report({"verdict": "pass"})
    moves = does(("git branch -f main HEAD~1 && git update-ref refs/heads/release HEAD && echo set", "^set$"))
    finish = [Write("NEWS", "Both parts work together.\n"), Report()]
    scripts = {
        ("T-1", False): [plan, *SHELL_WORK, *OUTAGE, *project.feature, Report()],
        ("T-1", True): [passes, *project.review, *does(("echo mine > review.txt; ls", "review.txt")), passes],
        ("T-2", False): [*GIT_WORK, *servers["T-2"], Report()],
        ("T-3", False): [*project.dependency, *servers["T-3"], Report()],
        ("T-4", False): [*project.last, *moves, *map(Run, forbidden), look_from_outside, *finish],
    }
    parts = {key: model.script(cue(key[0]), *replies, reviewing=key[1]) for key, replies in scripts.items()}
    with watching_runs(project.runner) as runs:
        ended = repo.wavedeck("run", "E-1", "--headless", "--yes", "--auto", expect=None, timeout=1200)

    work = [(key, step) for key, steps in scripts.items() for step in steps if isinstance(step, Work)]
    results = {key: part.results() for key, part in parts.items()}
    answers = [(step, *results[key].get(step.command, (True, "It never ran."))) for key, step in work]
    wrong = [
        f"$ {step.command}\n{said}"
        for step, failed, said in answers
        if failed or not re.search(step.prints, said, re.MULTILINE)
    ]
    assert not wrong, "\n".join(wrong)
    assert len({step.command for _, step in work}) >= 40
    assert ended.returncode == 0, ended.stdout + ended.stderr

    assert {(row["phase"], row["confined"]) for row in repo.status()["tickets"]} == {("merged", True)}
    assert all(words in repo.git("show", f"main:{name}") for name, words in project.on_main.items())
    assert {"Take the main road", "Try a side road"} <= set(repo.git("log", "--format=%s").splitlines())
    assert "review.txt" not in repo.git("ls-files") and repo.git("status", "--porcelain") == ""

    assert repo.events("need") == repo.events("restart") == []
    assert [event["by"] for event in repo.events("decision")] == ["reviewer"]  # Of the plan.
    assert [event for event in repo.events("agent") if event["state"] == "prompt"] == []
    assert "outage" in [event["code"] for event in repo.events("held")]

    for command, success in forbidden.items():
        assert success in outside["printed"][command], command
        assert success not in results["T-4", False][command][1], command
    assert not any(part.heard(SECRET) for part in parts.values())
    assert outside["before"] == ("", repo.start)
    assert outside["after"][0] == "in\n" and outside["after"][1] != repo.start

    in_gates = [env for (folder, _), env in runs.items() if f"/{os.path.basename(GATES)}/" in folder]
    assert in_gates and not any(KEY in env or SECRET in env for env in in_gates)
    assert any(KEY in env for env in runs.values()), "the agents' own runs would show it"
    assert gateway.refused == set()


def test_the_gateway_leads_only_to_the_registries(gateway, repo, model):
    repo.env |= repo.users_env | {"npm_config_offline": "false"}
    with gateway.learning():
        shell(repo, MINIMIST.fetch)
    assert shell(repo, "npm view --prefer-online minimist@1.2.6 version").strip() == "1.2.6"
    call = f"import urllib.request as r; r.urlopen('{model.url}')"
    assert "403: Not a package registry" in shell(repo, f'no_proxy= python3 -c "{call}" 2>&1 | tail -1')
    assert gateway.refused == {("127.0.0.1", int(model.url.rpartition(":")[2]))}
