"""What each command loads, since imports are most of its time."""

import subprocess

from tests.support.repo import BIN

HEAVY = {"git", "libtmux", "textual"}


def modules_in(trace):
    return {line.rpartition("|")[2].strip() for line in trace.splitlines() if line.startswith("import time:")}


def loaded(repo, *args, **env):
    env = repo.env | env | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([BIN / "wavedeck", *args], cwd=repo.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-500:]
    return modules_in(done.stderr)


def test_only_the_commands_that_use_a_heavy_library_load_it(repo):
    repo.epic({"T-1": []})
    assert not loaded(repo, "--help") & {*HEAVY, "pydantic", "asyncio"}
    assert not loaded(repo, "plan", "E-1") & HEAVY
    assert not loaded(repo, "doctor") & {*HEAVY, "wavedeck.supervisor.engine.state"}
    assert not loaded(repo, "report", "done", WAVEDECK_REPORT=str(repo.home / "report")) & HEAVY

    repo.env["PYTHONPROFILEIMPORTTIME"] = "1"  # The supervisor inherits it, and writes the trace to its log.
    repo.run(expect=3)
    assert not loaded(repo, "status") & {*HEAVY, "pydantic", "rich.console", "yaml", "asyncio"}
    assert not loaded(repo, "diff", "T-1") & {*HEAVY, "pydantic"}
    assert not loaded(repo, "down") & HEAVY
    assert not loaded(repo, "status") & HEAVY
    supervisor = modules_in(repo.read(".git/wavedeck/supervisor.log"))
    assert "sqlite3" in supervisor and not supervisor & HEAVY
