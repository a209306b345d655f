"""Task lists through the real supervisor. tests/real_trackers has the longer runs."""

import pytest

from tests.support.waiting import until

LIST = ".kiro/specs/cart/tasks.md"
TEXT = "- [ ] 1. (P) Model\n- [x] 1.1 Id\n- [ ] 1.2 Fields\n- [ ] 2. (P) Page\n- [ ] 3. Checkpoint\n"


def ticks(number, path=LIST):
    return f"sed 's/\\[ \\] {number}/[x] {number}/' {path} > new; cat new > {path}; rm new"


def test_agents_tick_neighbouring_boxes_and_a_revert_takes_back_only_its_own(repo):
    repo.settings()
    repo.commit()
    repo.write(LIST, TEXT)
    repo.write(".kiro/specs/cart/design.md", "Keep it small.\n")
    for number in (1, 2):  # Neither ends before both have begun.
        wait = f'touch "$HOME/in-{number}"; while [ ! -e "$HOME/in-{3 - number}" ]; do sleep 0.05; done'
        repo.script(f"cart.{number}", f"{wait}; cp .kiro/specs/cart/design.md seen; {ticks(number)}")
    repo.wavedeck("run", "cart", "--headless", "--yes", "--auto")
    assert repo.read(LIST) == TEXT.replace("[ ]", "[x]") and len(repo.steps()) == 2
    assert repo.read("seen") == "Keep it small.\n" and repo.git("status", "--porcelain") == ""
    prompt = repo.read("../prompt-cart.1-implement-1")
    assert "1.2 Fields" in prompt and "cart/design.md" in prompt and "(P) Page" not in prompt

    repo.wavedeck("revert", "cart.1", "--yes")
    until(lambda: not repo.read("cart.1.out"))
    parked = TEXT.replace("Model", "Model <!-- wavedeck: parked -->")
    assert repo.read(LIST) == parked.replace("[ ] 2", "[x] 2").replace("[ ] 3", "[x] 3")


@pytest.mark.slow
def test_a_part_that_needs_no_change_is_asked_once_more_and_lands_as_its_ticks(repo):
    repo.write(LIST, text := "- [ ] 1. Run the tests\n- [ ] 2. Verify\n")
    repo.settings(template="deliver")
    repo.commit()
    done = """report '{"status":"done","summary":"All pass."}'"""
    repo.script("cart.1", done)
    repo.script("cart.2", f"{ticks(2)}; {done}")
    assert "Set its tickets" in repo.wavedeck("set-status", "cart", "done", expect=1).stderr
    repo.wavedeck("run", "cart", "--headless", "--yes", "--auto")
    assert repo.read(LIST) == text.replace("[ ]", "[x]") and repo.landed() == set()
    assert "needs no change" in repo.read("../prompt-cart.1-implement-2")
    for number in (1, 2):
        assert "changed nothing" in repo.read(f"../prompt-cart.{number}-review-1")
    assert repo.wavedeck("summary").stdout.count("Only its ticks landed") == 2
    assert "set-status cart.1" in repo.wavedeck("revert", "cart.1", "--yes", expect=1).stderr


def test_a_broken_list_is_shown_with_its_cause_and_never_as_a_ticket(repo):
    repo.write(LIST, "- [ ] 1. Model\n<<<<<<< HEAD\n")
    repo.settings()
    repo.commit()
    status = repo.wavedeck("status")
    assert f"{LIST}: line 2 is a conflict marker" in status.stderr and "0 of 0" not in status.stdout
    refused = repo.wavedeck("run", "cart", "--headless", "--yes", expect=1)
    assert "line 2" in refused.stderr and "nothing to run" in refused.stdout


def test_a_list_is_found_by_its_path_from_any_folder(repo):
    path = repo.write(LIST, TEXT)
    for name, cwd in ((".", path.parent), ("specs/cart/", ".kiro"), (path, ".")):
        assert "cart.2" in repo.wavedeck("plan", name, cwd=cwd).stdout
