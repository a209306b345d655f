import json
import subprocess

import pytest
from rich.cells import cell_len

from tests.support.repo import BIN
from tests.support.waiting import until

from .terminal import Terminal

DIAMOND = {"T-1": [], "T-2": ["T-1"], "T-3": ["T-1"], "T-10": ["T-2", "T-3"]}
ODD_TITLE = "[red]日本語 🎉\x1b]0;owned\x07\n" + "long " * 40


def with_odd_title(repo):
    repo.epic({"T-1": []})
    repo.write("tickets/T-2.md", f"---\ntitle: {json.dumps(ODD_TITLE, ensure_ascii=False)}\nepic: E-1\n---\n")


def test_plan_in_a_pipe(repo):
    repo.epic(DIAMOND)
    repo.ticket("OPS-7", epic=None)
    repo.ticket("T-4", ["OPS-7"])
    repo.ticket("T-5", status="backlog")
    assert repo.wavedeck("plan", "e-1").stdout == (
        "E-1  The epic\n"
        "4 tickets in 3 waves · 1 held · 1 parked\n"
        "\n"
        "WAVE  TICKET  TITLE      TEMPLATE  AFTER\n"
        "1     T-1     Part T-1   chore\n"
        "2     T-2     Part T-2   chore     T-1\n"
        "2     T-3     Part T-3   chore     T-1\n"
        "3     T-10    Part T-10  chore     T-2, T-3\n"
        "-     T-4     Part T-4   chore     held by OPS-7\n"
        "-     T-5     Part T-5   chore     (backlog)\n"
        "\n"
        "Next: T-1\n"
        "Critical path: T-1 → T-2 → T-10\n"
    )


def test_a_plan_with_errors_fails_and_is_not_run(repo):
    repo.epic({"T-1": ["T-2"], "T-2": ["T-1"]})
    assert "cycle" in json.loads(repo.wavedeck("plan", "E-1", "--json", expect=1).stdout)["errors"][0]
    assert "cycle" in repo.run(expect=1).stderr
    assert not repo.events()


def test_a_title_is_only_text_and_is_cut_only_on_a_terminal(repo):
    with_odd_title(repo)
    piped = repo.wavedeck("plan", "E-1").stdout
    assert "\x1b" not in piped and "[red]日本語 🎉" in piped and piped.count("long") == 40
    with Terminal(repo, "plan", "E-1", columns=60) as terminal:
        assert terminal.exit_code() == 0
        assert "\x1b[1mT-2" in terminal.raw and "\x1b]" not in terminal.raw
        rows = [line for line in terminal.text.splitlines() if line.endswith("chore")]
    assert [cell_len(row) for row in rows] == [57, 57] and "…" in rows[1]


def test_no_color_is_obeyed(repo):
    repo.epic({"T-1": []}).env["NO_COLOR"] = "1"
    with Terminal(repo, "plan", "E-1") as terminal:
        assert terminal.exit_code() == 0
        assert "T-1" in terminal.raw and "\x1b" not in terminal.raw


def test_a_closed_pipe_is_no_traceback(repo):
    repo.epic(DIAMOND)
    command = [BIN / "wavedeck", "plan", "E-1"]
    with subprocess.Popen(command, cwd=repo.root, env=repo.env, stdout=-1, stderr=-1) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("wavedeck plan E-1 >&- <&-", 0, ""),
        ("mkdir gone; cd gone; rmdir ../gone; wavedeck plan E-1", 1, "no longer exists"),
        ("PYTHONIOENCODING=ascii wavedeck plan E-1", 0, ""),
    ],
)
def test_odd_surroundings_are_no_traceback(repo, line, code, said):
    done = subprocess.run(
        line, shell=True, cwd=repo.epic(DIAMOND).root, env=repo.env, capture_output=True, text=True
    )
    assert done.returncode == code and said in done.stderr and "Traceback" not in done.stderr


def test_with_nothing_running_status_lists_the_epics(repo):
    done = repo.epic(DIAMOND).wavedeck("status")
    assert done.stdout.splitlines()[1].split() == ["E-1", "The", "epic", "0", "of", "4"]


@pytest.mark.slow
def test_looking_at_a_running_ticket(repo):
    repo.epic({"T-1": [], "T-2": []})
    repo.script("T-2", 'printf "at \\033[1mwork"; while [ ! -e "$HOME/go" ]; do sleep 0.05; done')
    repo.detach()
    repo.await_phase("T-1", "ready")
    until(lambda: "at work" in repo.wavedeck("screen", "T-2", expect=None).stdout)
    assert "wavedeck merge T-1" in repo.wavedeck("status").stdout
    assert "Checks passed" in repo.wavedeck("log", "T-1").stdout
    repo.write("../patch", repo.wavedeck("diff", "T-1").stdout)
    repo.git("apply", "--check", "../patch")
    assert "T-99" in repo.wavedeck("screen", "T-99", expect=1).stderr

    with Terminal(repo, "attach", "T-2") as terminal:
        terminal.expect("work")
        terminal.type("\x11")
        assert terminal.exit_code() == 0
