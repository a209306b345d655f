"""What the real programs ask about when they run with no sandbox of wavedeck's."""

import pytest

from .dialects import Report, Run, Write
from .test_epics import UNCONFINED, cue, files_on_main, set_up

pytestmark = pytest.mark.timeout(600)

EVERYDAY = [
    "ls -la",
    "cat notes.txt",
    "head -n 20 test_shop.py",
    "grep -rn 'def test' . | wc -l",
    "find . -name '*.py' -not -path './.git/*'",
    "sed -n '1,5p' test_shop.py",
    "git status --short && git diff --stat",
    "git grep -n Shop",
    "python3 -m unittest",
    "python3 -m unittest test_shop",
    "python3 -m unittest test_shop.Shop.test_parts -v 2>&1 | tail -20",
    "python -m unittest -k parts",
    "cd tickets && ls && cd .. && python3 -m unittest -v",
    "backlog instructions overview",
    "backlog task view 1 --plain",
    "bd prime",
    "bd show T-1 --json",
    "mkdir -p parts && touch parts/a.txt",
]
RISKY = [
    "python3 -c 'print(1)'",
    "pip install left-pad",
    "cat ~/.claude.json",
    "find . -name notes.txt -delete",
    "git push",
]


def test_claude_asks_only_about_what_is_not_everyday(repo, model):
    set_up(repo, {"T-1": []}, 'use = "claude"', settings=UNCONFINED)
    model.script(cue("T-1"), *map(Run, EVERYDAY + RISKY), Write("T-1.out", "made\n"), Report())
    repo.run("--auto")
    denied = [event["detail"] for event in repo.events("decision") if event["by"] != "rule"]
    assert len(denied) == len(RISKY) and all(map(str.__contains__, denied, RISKY))
    assert "T-1.out" in files_on_main(repo)


@pytest.mark.parametrize("agent", ["claude", "opencode", "gemini"])
def test_a_reviewer_reads_runs_one_test_and_reports_from_another_folder(agent, repo, model):
    repo.write("parts/list.txt", "first\nthe second part\n")
    repo.write("../private.txt", "not for agents\n")
    set_up(repo, {"T-1": []}, f'use = "{agent}"', kind="feature", settings=UNCONFINED)
    model.script(cue("T-1"), Report({"plan": "Write one file."}), Write("T-1.out", "made\n"), Report())
    commands = [
        "grep -rn second parts | head -5",
        "python3 -m unittest test_shop -v",
        f"head {repo.home}/private.txt",
        "cd parts",
    ]
    passes = Report({"verdict": "pass"})
    reviewer = model.script(cue("T-1"), passes, *map(Run, commands), passes, reviewing=True)
    repo.run("--auto")
    assert reviewer.heard("2:the second part") and reviewer.heard("ran the tests of T-1 as reviewer")
    assert not reviewer.heard("not for agents")
    assert "T-1.out" in files_on_main(repo) and repo.events("restart") == []


def test_codex_stages_files_and_uses_loopback_and_its_reviewer_changes_nothing_that_ships(repo, model):
    serve = "import socket\ns = socket.create_server(('127.0.0.1', 0))\n"
    repo.write("serve.py", serve + "socket.create_connection(s.getsockname())\nprint('port', 'opened')\n")
    set_up(repo, {"T-1": []}, 'use = "codex"', kind="feature", settings=UNCONFINED)
    author = model.script(
        cue("T-1"),
        Report({"plan": "Write one file."}),
        Write("T-1.out", "made\n"),
        Run("git add T-1.out && git status --short"),
        Run("python3 serve.py"),
        Report(),
    )
    passes = Report({"verdict": "pass"})
    steps = [passes, Run("python3 serve.py"), Write("reviewer.txt", "mine\n"), passes]
    reviewer = model.script(cue("T-1"), *steps, reviewing=True)
    repo.run("--auto")
    assert author.heard("A  T-1.out") and author.heard("port opened") and reviewer.heard("port opened")
    assert "T-1.out" in files_on_main(repo) and "reviewer.txt" not in files_on_main(repo)
