"""Whole runs of task lists, with stand-in agents."""

import pytest

from tests.e2e.test_lists import LIST, TEXT, ticks
from tests.support.github_mock import GitHub
from tests.support.shared import needs_shared
from tests.support.waiting import until
from tests.trackers.boards import write
from tests.trackers.public_lists import LISTS, counted, reopened, source_of

DONE = TEXT.replace("[ ]", "[x]")
CHAIN = "- [ ] 1. Model\n- [ ] 2. Page\n- [ ] 3. Docs\n"


def begin(repo, text=TEXT, **settings):
    repo.write(LIST, text)
    repo.settings(**settings)
    repo.commit()


def run(repo, epic="cart", expect=0):
    return repo.wavedeck("run", epic, "--headless", "--yes", "--auto", expect=expect, timeout=90)


def start(repo, epic="cart"):
    repo.wavedeck("run", epic, "--detach", "--yes", "--auto")


def side_by_side(repo):
    for number in (1, 2):
        wait = f'touch "$HOME/in-{number}"; while [ ! -e "$HOME/in-{3 - number}" ]; do sleep 0.05; done'
        repo.script(f"cart.{number}", f"{wait}; {ticks(number)}")


@needs_shared
@pytest.mark.parametrize("path", LISTS, ids=source_of)
def test_a_public_list_runs_to_the_end(repo, path):
    source, text = source_of(path), reopened(path.read_bytes().decode())
    write(repo.root, {source: text})
    repo.settings()
    repo.commit()
    run(repo, source)
    assert [step.split()[0].partition(".")[2] for step in repo.steps()] == list(counted(source, text))
    after = (repo.root / source).read_bytes().decode()
    assert reopened(after) == text and not any(counted(source, after).values())
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_ticks_conflict_under_no_method(repo, method):
    begin(repo, tail=f'[ship]\nmethod = "{method}"')
    side_by_side(repo)
    run(repo)
    assert repo.read(LIST) == DONE and len(repo.steps()) == 2


def test_an_agent_that_is_sent_back_meets_no_conflict_of_ticks(repo):
    begin(repo, gate="{ [ ! -e bad ] || [ ! -e cart.1.out ]; }")
    repo.script("cart.1", f'while [ ! -e "$HOME/in" ]; do sleep 0.05; done; {ticks(1)}')
    wait = f'touch "$HOME/in" bad; while [ ! -e {repo.root}/cart.1.out ]; do sleep 0.05; done'
    repo.script("cart.2", f"if [ -e bad ]; then rm bad; cp {LIST} seen; else {wait}; {ticks(2)}; fi")
    run(repo)
    assert repo.read(LIST) == DONE and repo.read("seen") == DONE.replace("[x] 3", "[ ] 3")


def test_by_pull_requests(repo):
    github = GitHub(repo)
    try:
        begin(repo, tail='[ship]\nvia = "pr"\npoll = "300ms"')
        side_by_side(repo)
        github.publish()
        run(repo)
        assert github.git("show", f"main:{LIST}") == DONE.strip()
        assert len(github.merges) == len(repo.steps()) == 2
    finally:
        repo.close()
        github.close()


def test_another_s_box_waits_for_a_person(repo):
    begin(repo, CHAIN)
    repo.script("cart.1", ticks(2))
    assert f"it changes {LIST}" in run(repo, expect=3).stdout
    assert repo.read(LIST) == CHAIN


def test_an_ignored_list_runs_beside_a_board_in_git(repo):
    repo.write(".gitignore", ".kiro/\n")
    repo.write(".kiro/specs/cart/design.md", "Keep it small.\n")
    repo.write(LIST, CHAIN)
    repo.epic({"T-1": []}).hold("cart.1")
    start(repo)
    until(lambda: "doing" in repo.read(LIST))
    run(repo, "E-1")
    repo.release("cart.1")
    run(repo)
    assert repo.read(LIST) == CHAIN.replace("[ ]", "[x]") and repo.git("ls-files", ".kiro") == ""
    assert "Keep it small." in repo.read("../prompt-cart.1-implement-1")
    assert repo.landed() == {"T-1", "cart.1", "cart.2", "cart.3"}
    repo.wavedeck("revert", "cart.3", "--yes")
    until(lambda: "- [ ] 3. Docs <!-- wavedeck: parked -->" in repo.read(LIST))


def test_drop_parks_what_follows_and_queue_starts_it(repo):
    begin(repo, CHAIN)
    repo.hold("cart.1")
    start(repo)
    until(repo.steps)
    repo.wavedeck("drop", "cart.1", "--yes")
    until(lambda: repo.read(LIST).count("wavedeck") == 2)
    repo.wavedeck("queue", "cart.2")
    run(repo)
    assert repo.read(LIST) == "- [ ] 1. Model <!-- wavedeck: dropped -->\n- [x] 2. Page\n- [x] 3. Docs\n"
    assert repo.git("status", "--porcelain") == ""


def test_a_list_is_edited_and_another_is_added_during_a_run(repo):
    begin(repo, CHAIN)
    repo.script("cart.1", f'while [ ! -e "$HOME/go-cart.1" ]; do sleep 0.05; done; {ticks(1)}')
    start(repo)
    until(repo.steps)
    edited = CHAIN.replace("Page", "Page\n  - [ ] 2.1 In blue") + "- [ ] 4. More\n"
    repo.write(LIST, edited)
    repo.write("openspec/changes/pay/tasks.md", "## 1. Card\n- [ ] 1.1 Take it\n")
    repo.commit()
    run(repo, "pay")
    repo.release("cart.1")
    run(repo)
    assert repo.read(LIST) == edited.replace("[ ]", "[x]") and len(repo.steps()) == 5
    assert "In blue" in repo.read("../prompt-cart.2-implement-1")


def test_the_base_s_list_runs_while_another_branch_is_checked_out(repo):
    repo.write(".kiro/specs/cart/design.md", "Keep it small.\n")
    begin(repo, CHAIN, top='base = "main"')
    repo.git("switch", "-qc", "other")
    repo.git("rm", "-rq", ".kiro")
    repo.write("specs/elsewhere/tasks.md", "## Phase 1\n- [ ] T001 A\n")
    repo.commit()
    listed = repo.wavedeck("status").stdout
    assert "cart" in listed and "elsewhere" not in listed
    repo.script("cart.1", ticks(1))
    run(repo)
    assert repo.git("show", f"main:{LIST}") == CHAIN.replace("[ ]", "[x]").strip()
    assert "cart/design.md" in repo.read("../prompt-cart.1-implement-1")
    assert repo.git("status", "--porcelain") == ""


def test_every_board_is_shown_until_one_is_picked(repo):
    repo.epic({"T-1": []})
    repo.write("specs/torn/tasks.md", "<<<<<<< HEAD\n")
    begin(repo)
    listed, checked = repo.wavedeck("status").stdout, repo.wavedeck("doctor", expect=None).stdout
    assert "cart" in listed and "E-1" in listed and "torn" in listed
    assert "specs/torn/tasks.md: line 1" in checked
    assert "spec-kit, kiro (tickets: 4" in checked and "markdown (tickets: 2" in checked
    repo.settings(tail='[tracker]\nkind = "markdown"')
    assert f"{LIST} is not read" in repo.wavedeck("plan", "cart", expect=1).stderr


@pytest.mark.parametrize("ship", ['method = "merge"', 'method = "squash"', 'method = "rebase"', 'via = "pr"'])
@pytest.mark.parametrize("ignored", ["", ".kiro/"])
def test_parts_that_change_nothing_land_under_every_method(repo, ship, ignored):
    github = GitHub(repo)
    try:
        repo.write(".gitignore", ignored)
        begin(repo, CHAIN, tail=f'[ship]\n{ship}\npoll = "300ms"')
        repo.script("cart.1", """report '{"status":"done"}'""")
        repo.script("cart.2", f"""[ ! -e {LIST} ] || {{ {ticks(2)}; }}; report '{{"status":"done"}}'""")
        github.publish()
        run(repo)
        assert repo.read(LIST) == CHAIN.replace("[ ]", "[x]")
        assert repo.git("status", "--porcelain") == repo.git("branch", "--list", "cart*") == ""
    finally:
        repo.close()
        github.close()


@pytest.mark.parametrize("is_added", [True, False])
def test_a_list_of_the_same_name_comes_or_goes_during_a_run(repo, is_added):
    twin, name = "openspec/changes/cart/tasks.md", "cart" if is_added else "kiro-cart"
    if not is_added:
        repo.write(twin, CHAIN)
    begin(repo, CHAIN)
    repo.hold(f"{name}.1")
    start(repo, name)
    until(repo.steps)
    repo.write(twin, CHAIN) if is_added else repo.git("rm", "-q", twin)
    repo.commit()
    repo.release(f"{name}.1")
    run(repo, LIST)
    assert repo.landed() == {f"{name}.{number}" for number in (1, 2, 3)}
    assert repo.read(LIST) == CHAIN.replace("[ ]", "[x]") and repo.read(twin) == CHAIN * is_added
