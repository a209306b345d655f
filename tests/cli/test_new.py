import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavedeck.supervisor.board.draft import read_draft
from wavedeck.supervisor.errors import Refusal

from .terminal import Terminal


def draft(*tickets):
    rows = [
        {"key": key, "title": f"Do {key}", "body": "Well.", "blocked_by": after} for key, after in tickets
    ]
    return json.dumps({"title": "Search", "body": "Find things.", "tickets": rows})


def drafting_agent(repo, *drafts):
    for number, text in enumerate(drafts, 1):
        repo.write(f"../draft-{number}", json.dumps({"status": "done", "outputs": {"epic": text}}))
    script = (
        'echo >> "$HOME/steps"; n=$(grep -c "" "$HOME/steps"); cp "$WAVEDECK_PROMPT_FILE" "$HOME/prompt-$n"'
    )
    repo.write("../agent", f'#!/bin/sh\n{script}\ncp "$HOME/draft-$n" "$WAVEDECK_REPORT"\n')
    repo.settings()
    repo.commit()


def test_blockers_come_first_and_a_fence_is_ignored():
    found = read_draft(f"```json\n{draft((2, [1]), (1, []))}\n```")
    assert [(ticket.key, ticket.blocked_by) for ticket in found.tickets] == [("1", []), ("2", ["1"])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Sure!", "JSON"),
        (draft(), "tickets"),
        (draft(("a", []), ("a", [])), "names several"),
        (draft(("a", ["z"])), "z"),
        (draft(("a", ["b"]), ("b", ["a"])), "cycle"),
    ],
)
def test_a_faulty_draft_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        read_draft(text)


@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.lists(st.sampled_from("abcd"), max_size=2)), max_size=4)
)
def test_a_draft_is_refused_or_can_be_created_whole_and_in_order(tickets):
    try:
        found = read_draft(draft(*tickets))
    except Refusal:
        return
    keys = [ticket.key for ticket in found.tickets]
    assert len(keys) == len(tickets)
    assert all(set(ticket.blocked_by) <= set(keys[:n]) for n, ticket in enumerate(found.tickets))


@pytest.mark.slow
def test_faults_go_back_to_the_agent_and_the_accepted_epic_is_created(repo):
    drafting_agent(repo, draft(("a", ["b"]), ("b", ["a"])), draft(("b", ["a"]), ("a", [])))
    with Terminal(repo, "new", "Add search") as terminal:
        terminal.expect("[y/N]")
        assert "cycle" in repo.read("../prompt-2") and "2 tickets in 2 waves" in terminal.text
        terminal.type("y\n")
        assert terminal.exit_code() == 0
    plan = json.loads(repo.wavedeck("plan", "T-1", "--json").stdout)
    assert [(ticket["title"], ticket["wave"]) for ticket in plan["tickets"]] == [("Do a", 1), ("Do b", 2)]
    assert not repo.git("status", "--porcelain")
    assert repo.wavedeck("status").stdout == "EPIC  TITLE   FINISHED\nT-1   Search  0 of 2\n"


@pytest.mark.slow
def test_nothing_is_created_if_declined_or_if_no_draft_will_do(repo):
    drafting_agent(repo, draft(("a", [])), draft(), draft(), draft())
    repo.wavedeck("new", "Add search", input="n\n", expect=1)
    assert "None of 3 drafts" in repo.wavedeck("new", "Add search", "--yes", expect=1).stderr
    assert len(repo.steps()) == 4 and not (repo.root / "tickets").exists()
