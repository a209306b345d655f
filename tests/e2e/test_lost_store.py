import pytest


@pytest.mark.slow
def test_the_work_of_a_lost_store_is_taken_up(repo):
    repo.epic({"T-1": []}).script("T-1", "[ $turn != 1 ] || echo early > early.txt")
    repo.run(expect=3)
    repo.wavedeck("down")
    for part in (repo.root / ".git/wavedeck").glob("store.sqlite*"):
        part.unlink()
    assert "takes up the tickets' branches" in repo.wavedeck("doctor", expect=1).stdout
    repo.run("--auto")
    assert repo.read("early.txt") == "early\n"
