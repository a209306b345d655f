import os
import signal
from itertools import chain
from types import SimpleNamespace

import psutil
import pytest

from tests.support.waiting import until
from wavedeck.supervisor.system import programs
from wavedeck.supervisor.system.programs import Outcome, run_program

CHILD = "sleep 600 & echo $! > draft; mv draft child"


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def shell(script, folder, timeout=50, **options):
    return run_program(["/bin/sh", "-c", script], cwd=folder, timeout=timeout, **options)


def test_status_output_folder_and_environment(tmp_path):
    outcome = shell('pwd -P; echo " $WORD" >&2; exit 3', tmp_path, env={"WORD": "no"})
    assert outcome == Outcome(3, f"{tmp_path.resolve()}\n".encode(), "no")


@pytest.mark.parametrize("given", [b"", b"\xff\0\r\n" * 500_000], ids=["none", "more than a pipe holds"])
def test_input_arrives_whole_and_ends(tmp_path, given):
    assert shell("cat", tmp_path, input=given) == Outcome(0, given, "")


def test_a_missing_program_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        run_program([str(tmp_path / "absent")], timeout=50)


@pytest.mark.parametrize(
    ("script", "can_clean_up"),
    [
        (f"trap '' TERM; {CHILD}; wait", False),
        (f"trap 'touch cleaned; exit' TERM; (trap '' TERM; {CHILD}; wait) & wait", True),
    ],
    ids=["all ignore SIGTERM", "only a child does"],
)
def test_a_time_out_ends_the_whole_group(tmp_path, monkeypatch, script, can_clean_up):
    child = tmp_path / "child"
    # The time is up once the child is there.
    readings = chain([0], iter(lambda: 61 * child.exists(), None))
    monkeypatch.setattr(programs, "time", SimpleNamespace(monotonic=readings.__next__))
    monkeypatch.setattr(programs, "GRACE", 50 if can_clean_up else 0.05)
    outcome = shell(script, tmp_path, timeout=0.05)
    assert outcome.status and (outcome.exceeded, outcome.said) == ("time", "no answer within 0.05 s")
    assert (tmp_path / "cleaned").exists() == can_clean_up
    until(lambda: not is_running(int(child.read_text())))


@pytest.mark.parametrize(
    "script", ["while :; do echo 0123456789; done", "while :; do echo 0123456789 >&2; done", "printf %1001s"]
)
def test_a_flood_is_ended_and_left_out(tmp_path, script):
    outcome = shell(script, tmp_path, timeout=600, max_output=1000)
    assert outcome.status and (outcome.exceeded, outcome.out) == ("output", b"")


def test_output_may_reach_the_limit(tmp_path):
    assert shell("printf %1000s", tmp_path, max_output=1000) == Outcome(0, b" " * 1000, "")


def test_a_child_that_holds_the_output_is_neither_awaited_nor_ended(tmp_path):
    outcome = shell(f"echo done; {CHILD}", tmp_path)
    child = int((tmp_path / "child").read_text())
    assert is_running(child)
    os.kill(child, signal.SIGKILL)
    assert outcome == Outcome(0, b"done\n", "")
