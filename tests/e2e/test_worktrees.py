"""Admission, worktrees, setup and gates."""

import shutil

import psutil
import pytest

from tests.support.repo import Repo
from tests.support.waiting import until


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_an_existing_branch_or_folder_is_neither_used_nor_removed(repo):
    repo.epic({"T-1": [], "T-2": [], "T-3": []})
    repo.git("switch", "-qc", "t-1")
    repo.write(".worktrees/T-2/mine.txt", "mine\n")
    table = repo.run("--auto", expect=3).stdout
    assert "t-1 already exists" in table and ".worktrees/T-2 already exists" in table
    repo.wavedeck("stop", "T-1")
    repo.wavedeck("clean")
    assert repo.landed() == {"T-3"} and repo.git("rev-parse", "t-1") == repo.start
    assert repo.read(".worktrees/T-2/mine.txt") and repo.read("notes.txt")
    assert len([event for event in repo.events("need") if event["ticket"] == "T-2"]) == 1


@pytest.mark.slow
def test_nothing_starts_in_the_middle_of_a_merge(repo):
    repo.epic({"T-1": []}).git("switch", "-qc", "side")
    repo.git("commit", "-qm", "Side", "--allow-empty")
    repo.git("switch", "-q", "main")
    repo.git("merge", "--no-commit", "--no-ff", "side")
    assert "middle of a merge" in repo.run("--auto", expect=3).stdout
    assert not (repo.root / ".worktrees").exists()
    repo.git("merge", "--abort")
    repo.await_phase("T-1", "merged")


@pytest.mark.slow
def test_nothing_starts_without_the_base_branch(repo):
    repo.epic({"T-1": []}, top='base = "trunk"')
    assert "trunk does not exist" in repo.run("--auto", expect=3).stdout
    assert not repo.steps()


@pytest.mark.slow
def test_run_refuses_what_could_not_work(repo):
    repo.epic({"T-1": []}, agent='command = ["no-such-agent"]')
    assert "no-such-agent" in repo.run(expect=1).stderr
    repo.write(".wavedeck/config.toml", "")
    assert "check = []" in repo.run(expect=1).stderr
    repo.write(".wavedeck/config.toml", "max_agent = 2\n")
    assert "did you mean max_agents" in repo.run(expect=1).stderr
    assert not repo.events() and not (repo.root / ".worktrees").exists()


@pytest.mark.slow
def test_eight_tickets_start_at_once_from_a_base_that_tracks_a_remote(repo):
    names = {f"T-{n}": [] for n in range(8)}
    repo.epic(names, top="max_agents = 8").git("clone", "-q", "--bare", ".", "../remote.git")
    repo.git("remote", "add", "origin", "../remote.git")
    repo.git("push", "-qu", "origin", "main")
    repo.run("--auto")
    assert repo.landed() == set(names)
    assert repo.git("for-each-ref", "--format=%(objectname)", cwd="../remote.git") == repo.start


@pytest.mark.slow
def test_a_lost_worktree_is_rebuilt_on_its_own_branch(repo):
    repo.epic({"T-1": []}).run(expect=3)
    repo.wavedeck("down")
    shutil.rmtree(repo.root / ".worktrees")
    repo.wavedeck("reject", "T-1", "Once more.")
    repo.run("--auto")
    assert repo.read("T-1.out") == "T-1 turn 1\nT-1 turn 2\n"


@pytest.mark.slow
def test_work_left_in_a_merged_worktree_is_kept_until_it_is_gone(repo):
    repo.epic({"T-1": []}).run(expect=3)
    note = repo.root / ".worktrees/T-1/idea.txt"  # It comes too late to ship.
    repo.write(".git/hooks/post-merge", f"#!/bin/sh\necho mine > {note}\n").chmod(0o755)
    repo.run("--auto")
    assert "idea.txt" in repo.wavedeck("clean").stdout and note.exists()
    note.unlink()
    assert "Removed" in repo.wavedeck("clean").stdout and not repo.git("branch", "--list", "t-1")


@pytest.mark.slow
def test_copied_and_set_up_files_reach_agents_and_gates_but_no_commit(repo):
    gates = 'copy = [".env"]\nsetup = ["mkdir -p made && touch made/a && echo noise >> notes.txt"]'
    repo.write(".claude/settings.json", "{}\n")
    repo.epic({"T-1": [], "T-2": ["T-1"]}, gate="test -e .env -a -e made/a", gates=gates)
    repo.write(".env", "SECRET=1\n")
    repo.script("T-1", "echo x > own.txt; git add .env made own.txt; git commit -qm 'All of it'")
    repo.script("T-2", "cat .env > /dev/null && echo y > made/b")
    repo.run("--auto")
    ever = set(repo.git("log", "--format=", "--name-only", f"{repo.start}..main").split())
    assert {name for name in ever if not name.startswith("tickets/")} == {
        "T-1.out",
        "own.txt",
        "T-2.out",
        "made/b",
    }
    assert len(repo.git("worktree", "list").splitlines()) == 1


@pytest.mark.slow
def test_a_failing_setup_blocks_before_the_agent_starts(repo):
    repo.epic({"T-1": []}, gates="""setup = ['test -e "$HOME/fixed" || { echo no compiler; exit 1; }']""")
    repo.run("--auto", expect=3)
    assert "no compiler" in repo.row("T-1")["needs"]["detail"] and not repo.steps()
    repo.write("../fixed", "")
    repo.wavedeck("retry", "T-1")
    repo.run()


@pytest.mark.slow
def test_a_commit_hook_that_refuses_goes_back_to_the_agent(repo):
    repo.epic({"T-1": []}).script("T-1", "[ $turn = 2 ] && echo ok > tidy")
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\ntest -e tidy || { echo untidy; exit 1; }\n").chmod(0o755)
    repo.run("--auto")
    assert "untidy" in repo.read("../prompt-T-1-implement-2")


@pytest.mark.slow
def test_a_lock_that_a_killed_agent_left_does_not_stop_its_ticket(repo):
    repo.epic({"T-1": []}).script(
        "T-1", '(cd "$(git rev-parse --git-dir)" && touch index.lock HEAD.lock ../../refs/heads/t-1.lock)'
    )
    repo.run("--auto")
    assert repo.landed() == {"T-1"}


@pytest.mark.slow
def test_submodules_are_there_for_gates_and_follow_the_base_but_cannot_be_edited(repo):
    library = Repo(repo.home / "library")
    for key, value in {"protocol.file.allow": "always", "submodule.recurse": "true"}.items():
        repo.git("config", "--global", key, value)
    repo.git("submodule", "--quiet", "add", str(library.root), "vendor")
    repo.git("config", "-f", ".gitmodules", "submodule.vendor.ignore", "dirty")
    library.write("notes.txt", "newer\n")
    library.commit()
    repo.epic({"T-1": []}, gate="grep newer vendor/notes.txt")
    edit, commit = "echo mine > vendor/notes.txt", "git -C vendor commit -qam Mine"
    repo.script(
        "T-1", f"case $turn in 1) {edit};; 2) {commit};; 3) git -C vendor checkout -q origin/main;; esac"
    )
    repo.run("--auto")
    assert "vendor has changes" in repo.read("../prompt-T-1-implement-2")
    assert "its remote lacks" in repo.read("../prompt-T-1-implement-3")
    assert repo.read("vendor/notes.txt") == "newer\n" and not repo.git("status", "--porcelain")
    assert len(repo.git("worktree", "list").splitlines()) == 1


@pytest.mark.slow
def test_furnishings_stay_out_when_a_ticket_stops_ignoring_them(repo):
    repo.write(".gitignore", ".env\ndeps/\n")
    repo.epic(
        {"T-1": []}, gates='copy = [".env"]\nsetup = ["mkdir -p deps && touch -t 202001010000 deps/lib"]'
    )
    repo.write(".env", "SECRET=1\n")
    repo.script("T-1", "printf '!.wavedeck-agent\\n' > .gitignore; echo patch > deps/own")
    repo.run("--auto")
    landed = repo.git("diff", "--name-only", repo.start, "main", "--", ":!tickets").split()
    assert landed == [".gitignore", "T-1.out", "deps/own"]


@pytest.mark.slow
def test_a_sparse_checkout_a_new_symlink_and_a_lingering_hook_are_no_trouble(repo):
    repo.write("hidden/file", "there\n")
    repo.write("docs/page", "text\n")
    repo.epic({"T-1": []}, gate="test -e hidden/file").git(
        "sparse-checkout", "set", "docs", "tickets", ".wavedeck"
    )
    linger = '#!/bin/sh\nwhile [ -e "$HOME/.gitconfig" ]; do sleep 0.2; done &\n'
    repo.write(".git/hooks/post-commit", linger).chmod(0o755)
    repo.script("T-1", "mv docs manual; ln -s manual docs")
    repo.run("--auto")
    assert repo.git("ls-tree", "main", "docs").startswith("120000")


@pytest.mark.slow
def test_work_goes_on_in_a_repository_that_has_been_moved(repo):
    repo.epic({"T-1": []}).hold("T-1")
    repo.detach("--auto")
    until(repo.steps)
    repo.write(".worktrees/T-1/half.txt", "half\n")
    repo.wavedeck("down")
    repo.root = repo.root.rename(repo.home / "moved")
    repo.release("T-1")
    repo.run()
    assert repo.read("half.txt") == "half\n"


def test_a_failed_check_goes_back_with_its_log_until_no_try_is_left(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}, gate="{ [ ! -e T-1.out ] || { echo 3 tests failed; false; }; }")
    assert "wavedeck retry T-1" in repo.run("--auto", expect=3).stdout
    assert "3 tests failed" in repo.read("../prompt-T-1-implement-2") and len(repo.steps()) == 5
    assert repo.phases() == {"T-1": "blocked", "T-2": "queued"}


@pytest.mark.slow
def test_a_gate_that_hangs_is_ended_with_all_that_it_started(repo):
    daemon = """python -c 'import os; os.setsid(); os.execlp("sleep", "sleep", "600")'"""
    hang = f'{{ {daemon} & echo $! >> "$HOME/pids"; wait; }}'
    gate = f"{{ [ ! -e hang ] || {hang}; }}"
    repo.epic({"T-1": []}, gate=gate, gates='timeout = "2s"')
    repo.script("T-1", "case $turn in 1) touch hang;; *) rm -f hang;; esac")
    repo.run("--auto")
    assert "gates.timeout" in repo.read("../prompt-T-1-implement-2")
    pids = repo.read("../pids").split()
    assert pids and until(lambda: not any(map(is_running, pids)))


@pytest.mark.slow
def test_a_gate_that_floods_is_ended(repo):
    repo.epic({"T-1": []}, gate="{ [ ! -e flood ] || yes; }")
    repo.script("T-1", "case $turn in 1) touch flood;; *) rm -f flood;; esac")
    repo.run("--auto")
    prompt = repo.read("../prompt-T-1-implement-2")
    assert "MiB of output" in prompt and len(prompt) < 20_000


def test_each_gate_starts_from_the_commit_alone(repo):
    repo.write(".gitignore", "cache\n")
    gate = (
        'test ! -e cache && touch cache && echo more >> notes.txt && echo "$WAVEDECK_SLOT" >> "$HOME/slots"'
    )
    repo.epic({"T-1": [], "T-2": [], "T-3": []}, gate=gate, gates="parallel = false").run("--auto")
    assert set(repo.read("../slots").split()) == {"0"}
    assert all(event["passed"] for event in repo.events("gate"))
