import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavedeck.supervisor.agents.allowlist import Exact, is_allowed, simple_patterns, split_command

PATTERNS = ["npm run *", "git status *", "make lint && make test", "pytest -k 'not slow'", "echo $(date)"]


@pytest.mark.parametrize(
    "command",
    [
        "npm run build",
        "git status",
        "npm  run build && git status -s; make test\n",
        "npm run test 2>&1 | npm run report >/dev/null",
        "npm run say 'a; rm -rf $HOME'",
        'pytest -k "not slow"',
        "echo $(date)",
    ],
)
def test_allowed(command):
    assert is_allowed(command, PATTERNS)


@pytest.mark.parametrize(
    "command",
    [
        "",
        ";",
        "npm runner",
        "'npm run' build",
        "make test deploy",
        "npm run build && rm -rf .",
        "npm run build\nrm -rf .",
        "npm run build\rrm -rf .",
        "npm run build & rm -rf .",
        "npm run build | sh",
        "npm run $(rm -rf .)",
        'npm run "`rm -rf .`"',
        "npm run build > ~/.bashrc",
        "npm run build >/dev/null/../x",
        "npm run <(rm -rf .)",
        "npm run a #'\nrm -rf . #'",
        "npm run a \\'; rm -rf . \\'",
        "npm run 'open",
        "PATH=. npm run build",
        "(npm run build)",
        "echo $(date); echo $(date)",
        "npm run " + "a" * 200_000,
        "npm run " + "a" * 50_000 + ">x",
    ],
    ids=lambda command: command[:40],
)
def test_not_allowed(command):
    assert not is_allowed(command, PATTERNS)


def test_a_compound_pattern_is_taken_apart():
    assert simple_patterns(["a && b 'c d'", "a", "x > y"]) == ["a", "b 'c d'", "x > y"]


@pytest.mark.parametrize(
    ("gate", "command", "allowed"),
    [
        ("make", "git log -1 --output=../notes.txt", False),
        ("make", "git log '--out'put ../notes.txt", False),
        ("make", "git commit -m 'Add --output'", True),
        ("rm -r dist/* && make", "rm -r dist/* && make 2>&1", True),
        ("rm -r dist/* && make", "rm -r dist/x ../src", False),
        ("cat ci.sh | sh", "git log && cat ci.sh | sh", True),
        ("cat ci.sh | sh", "git log | sh", False),
        ("cat ci.sh | sh", "git log; cat ci.sh", False),
        ("cd .. && make", "cd .. && git commit -a", False),
        ("cd web && make", "make", True),
    ],
)
def test_a_gate_or_a_git_rule_allows_no_more_than_it_says(gate, command, allowed):
    assert is_allowed(command, ["git log *", "git commit *", Exact(gate)]) is allowed


WORDS = st.lists(st.text("ab ;&|$`'\"\\\n#<>(", min_size=1, max_size=5), max_size=3)


@given(st.lists(WORDS, min_size=1, max_size=3))
def test_quoted_words_come_back_as_they_were(parts):
    parts = [["say", *words] for words in parts]
    assert split_command(" && ".join(map(shlex.join, parts))) == parts


@given(st.lists(st.sampled_from([" ", "'", '"', ";", "\n", "&", "|", "\\", "#", "ok ", "bad ", "$", "`"])))
def test_a_real_shell_runs_nothing_else_of_an_allowed_command(pieces):
    command = "ok " + "".join(pieces)
    if is_allowed(command, ["ok *"]):
        done = subprocess.run(
            ["sh", "-c", f"ok() {{ :; }}; bad() {{ echo ran >&2; }}\n{command}"], capture_output=True
        )
        assert b"ran" not in done.stderr
        assert b"not found" not in done.stderr
