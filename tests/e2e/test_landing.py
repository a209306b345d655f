"""Merges, with the operator's own checkout in every state that it may be in."""

import json

import pytest

from tests.support.waiting import until

DIAMOND = {"T-1": [], "T-2": ["T-1"], "T-3": ["T-1"], "T-10": ["T-2", "T-3"]}


def test_an_epic_lands_and_leaves_nothing_behind(repo):
    repo.epic(DIAMOND).script("T-10", 'ls *.out > "$HOME/saw"')
    home_before = repo.read("../.gitconfig")
    table = repo.run("--auto").stdout
    assert repo.landed() == set(DIAMOND)
    assert repo.read("../saw").split() == ["T-1.out", "T-2.out", "T-3.out"]
    assert all("status: done" in repo.read(f"tickets/{name}.md") for name in (*DIAMOND, "E-1"))
    assert not repo.git("status", "--porcelain", "--ignored")
    assert repo.git("branch", "--format=%(refname:short)") == "main"
    assert len(repo.git("worktree", "list").splitlines()) == 1
    status = repo.status()
    assert status["complete"] and status["waves"] == [["T-1"], ["T-2", "T-3"], ["T-10"]]
    assert all(row["commit"][:7] in table for row in status["tickets"])
    assert "+T-2 turn 1" in (diff := repo.wavedeck("diff", "T-2").stdout) and "T-3" not in diff
    assert repo.read("../.gitconfig") == home_before
    assert not {".tmux.conf", ".config", ".claude"} & {path.name for path in repo.home.iterdir()}
    repo.run()


def test_a_ticket_waits_for_merge_and_clean_keeps_it(repo):
    repo.epic({"T-1": []})
    assert "wavedeck merge T-1" in repo.run(expect=3).stdout
    assert "Kept .worktrees/T-1" in repo.wavedeck("clean").stdout
    assert repo.git("branch", "--list", "t-1") and "status: todo" in repo.read("tickets/T-1.md")
    repo.wavedeck("merge", "t-1", cwd="tickets")
    repo.run()
    assert repo.landed() == {"T-1"}


def test_staged_unstaged_and_untracked_changes_survive(repo):
    repo.epic({"T-1": []}).write("notes.txt", "staged\n")
    repo.git("config", "merge.autostash", "true")
    repo.git("add", "notes.txt")
    repo.write("notes.txt", "edited\n")
    repo.write("draft.txt", "untracked\n")
    repo.run("--auto")
    assert repo.landed() == {"T-1"} and repo.git("show", "main:notes.txt") == "kept"
    kept = repo.git("show", ":notes.txt"), repo.read("notes.txt"), repo.read("draft.txt")
    assert kept == ("staged", "edited\n", "untracked\n")


@pytest.mark.parametrize("name", ["notes.txt", "ignored.txt"])
@pytest.mark.slow
def test_an_edit_in_the_way_stops_the_merge_until_it_is_moved(repo, name):
    repo.write(".gitignore", "ignored.txt\n")
    repo.epic({"T-1": []}).script("T-1", f"echo theirs > {name}; git add -f {name}")
    repo.write(name, "mine\n")
    assert name in repo.run("--auto", expect=3).stdout
    assert not repo.landed() and repo.read(name) == "mine\n"
    repo.git("stash", "--all", "--quiet", "--", name)
    repo.await_phase("T-1", "merged")
    assert repo.read(name) == "theirs\n"


@pytest.mark.slow
def test_a_locked_base_is_never_left_half_merged(repo):
    repo.epic({"T-1": []}).run(expect=3)
    lock = repo.write(".git/refs/heads/main.lock", "")
    repo.wavedeck("merge", "T-1")
    until(lambda: any("main.lock" in event["text"] for event in repo.events("note")))
    until(lambda: not repo.git("--no-optional-locks", "status", "--porcelain"))
    lock.unlink()
    repo.run()
    assert repo.landed() == {"T-1"} and not repo.git("status", "--porcelain")


@pytest.mark.slow
def test_a_checkout_on_another_branch_is_not_touched(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}).git("switch", "-qc", "feature")
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2"} and "status: done" in repo.git("show", "main:tickets/E-1.md")
    assert repo.git("rev-parse", "HEAD") == repo.start and not repo.git("status", "--porcelain")
    repo.run("--auto")
    assert len(repo.steps()) == 2


def test_a_conflict_goes_back_to_the_agent_and_markers_are_never_committed(repo):
    repo.epic({"T-1": [], "T-2": []})
    repo.script("T-1", "echo one > notes.txt")
    repo.script("T-2", "case $turn in 1) echo two > notes.txt;; 3) echo both > notes.txt;; esac")
    repo.run(expect=3)
    repo.run("--auto")
    assert "notes.txt" in repo.read("../prompt-T-2-implement-2")
    assert "Conflict markers are left in: notes.txt" in repo.read("../prompt-T-2-implement-3")
    assert repo.landed() == {"T-1", "T-2"} and repo.read("notes.txt") == "both\n"
    assert not repo.git("log", "--format=%h", "-G<<<<<<<", "--diff-merges=first-parent", "main")


@pytest.mark.slow
def test_markers_that_a_merge_cut_short_has_left_go_to_the_agent(repo):
    repo.epic({"T-1": []}).script("T-1", "echo $turn > notes.txt")
    repo.run(expect=3)
    repo.write(".worktrees/T-1/notes.txt", "<<<<<<< HEAD\n1\n=======\nmine\n>>>>>>> main\n")
    repo.write("notes.txt", "mine\n")
    repo.commit()
    repo.run("--auto")
    assert repo.landed() == {"T-1"} and repo.read("notes.txt").strip().isdigit()


@pytest.mark.slow
def test_an_agent_that_abandons_every_merge_is_blocked(repo):
    repo.epic({"T-1": [], "T-2": []}).script("T-1", "echo one > notes.txt")
    repo.script("T-2", "git merge --abort; echo two > notes.txt")
    repo.run(expect=3)
    assert "abandoning the merge in notes.txt" in repo.run("--auto", expect=3).stdout
    assert repo.landed() == {"T-1"}


def test_tickets_that_break_only_together_do_not_both_land(repo):
    repo.epic({"T-1": [], "T-2": [], "T-3": []}, gate="! { [ -e T-1.out ] && [ -e T-2.out ]; }")
    repo.run("--auto", expect=3)
    assert repo.landed() in ({"T-1", "T-3"}, {"T-2", "T-3"})


@pytest.mark.slow
def test_a_commit_made_after_the_hand_in_is_checked_and_approved_afresh(repo):
    repo.epic({"T-1": []}).run(expect=3)
    repo.write(".worktrees/T-1/late.txt", "late\n")
    repo.git("add", "-A", cwd=".worktrees/T-1")
    repo.git("commit", "-qm", "Late", cwd=".worktrees/T-1")
    repo.wavedeck("merge", "T-1")
    repo.run(expect=3)
    assert not repo.landed() and "late.txt" in repo.wavedeck("diff", "T-1").stdout


@pytest.mark.slow
def test_a_branch_that_a_person_merged_is_closed(repo):
    repo.epic({"T-1": []}).run(expect=3)
    repo.git("merge", "-q", "t-1")
    repo.run("--auto")
    assert "status: done" in repo.git("show", "main:tickets/T-1.md") and len(repo.steps()) == 1


@pytest.mark.parametrize("path", [".wavedeck/config.toml", "tickets/T-2.md"])
def test_a_change_to_settings_or_other_tickets_waits_for_a_person_even_in_auto_mode(repo, path):
    repo.epic({"T-1": [], "T-2": []}).script("T-1", f"echo '# more' >> {path}")
    assert path in repo.run("--auto", expect=3).stdout
    assert repo.landed() == {"T-2"}


def test_an_agent_that_changes_nothing_never_ships(repo):
    repo.epic({"T-1": []}).script("T-1", "sed -i.bak s/todo/done/ tickets/T-1.md; rm tickets/*.bak; " + DONE)
    repo.run("--auto", expect=3)
    assert repo.phases() == {"T-1": "blocked"} and repo.git("rev-parse", "main") == repo.start
    assert "no change" in repo.read("../prompt-T-1-implement-2")


DONE = """report '{"status":"done"}'"""


@pytest.mark.slow
def test_a_stacked_ticket_shows_its_own_change_and_follows_its_blocker(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}, top="stack = true")
    repo.script("T-1", "case $turn in 1) echo bad > first-try.txt;; *) rm first-try.txt;; esac")
    repo.run(expect=3)
    assert repo.phases() == {"T-1": "ready", "T-2": "ready"}
    assert "T-1" not in repo.wavedeck("diff", "T-2").stdout
    repo.wavedeck("reject", "T-1", "Not that file.")
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2"} and not repo.read("first-try.txt")
    assert [event["ticket"] for event in repo.events("merged")] == ["T-1", "T-2"]


@pytest.mark.slow
def test_uncommitted_tickets_are_committed_alone(repo):
    repo.epic({"T-1": []}).ticket("T-2")
    repo.ticket("OTHER-1", epic=None)
    repo.write("notes.txt", "staged\n")
    repo.git("add", "notes.txt")
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2"}
    assert repo.git("status", "--porcelain").splitlines() == ["M  notes.txt", "?? tickets/OTHER-1.md"]


@pytest.mark.slow
def test_a_board_that_git_ignores_is_mirrored_and_never_committed(repo):
    repo.write(".gitignore", "tickets/\n")
    repo.epic({"T-1": []}).hold("T-1")
    repo.detach("--auto")
    until(lambda: "status: doing" in repo.read("tickets/T-1.md"))
    repo.release("T-1")
    repo.run()
    assert all("status: done" in repo.read(f"tickets/{name}.md") for name in ("T-1", "E-1"))
    assert not repo.git("ls-files", "tickets")


@pytest.mark.slow
def test_a_rebase_of_the_base_keeps_its_tickets_done(repo):
    repo.epic({"T-1": []}).git("branch", "upstream")
    repo.run("--auto")
    repo.git("switch", "-q", "upstream")
    repo.git("commit", "-qm", "Theirs", "--allow-empty")
    repo.git("rebase", "-q", "upstream", "main")
    assert repo.status()["complete"] and "status: done" in repo.read("tickets/T-1.md")


@pytest.mark.slow
def test_a_commit_dropped_from_the_base_never_comes_back(repo):
    repo.epic({"T-1": []}).write("oops.txt", "a password\n")
    repo.commit("Oops")
    repo.run(expect=3)
    repo.git("reset", "-q", "--hard", "HEAD^")
    repo.run("--auto", expect=3)
    repo.git(*repo.row("T-1")["needs"]["reason"].partition("First run: git ")[2].split())
    repo.wavedeck("retry", "T-1")
    repo.run()
    assert repo.read("T-1.out") and "Oops" not in repo.git("log", "--format=%s")


@pytest.mark.slow
def test_a_look_at_another_branch_changes_neither_checks_nor_tickets(repo):
    repo.settings()
    repo.commit()
    repo.git("branch", "old")
    repo.epic({"T-1": [], "T-2": []}, gate="test ! -e T-1.out").hold("T-1")
    repo.detach("--auto")
    repo.git("switch", "-q", "old")
    until(lambda: "has left main" in str(repo.status()["warnings"]))
    repo.release("T-1")
    until(lambda: repo.phases() == {"T-1": "blocked", "T-2": "merged"})


@pytest.mark.slow
def test_a_blocker_that_is_done_only_on_another_branch_still_runs(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}).git("switch", "-qc", "feature")
    repo.ticket("T-1", status="done")
    repo.commit()
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2"}


@pytest.mark.slow
def test_a_reopened_ticket_is_done_again(repo):
    repo.epic({"T-1": []}).run("--auto")
    repo.wavedeck("down")
    repo.git("checkout", repo.start, "--", "tickets")
    repo.commit()
    assert repo.phases() == {"T-1": "todo"}
    repo.run("--auto")
    assert repo.read("T-1.out") == "T-1 turn 1\nT-1 turn 2\n"


def test_an_agent_that_merges_itself_is_named(repo):
    merge = "touch bad; git add bad; git commit -qm Bad; "
    merge += "git -C $(git rev-parse --git-common-dir)/.. merge -q t-1; "
    repo.epic({"T-1": []}).script("T-1", merge + DONE)
    assert "on main unchecked" in repo.run("--auto", expect=3).stdout


@pytest.mark.slow
def test_titles_are_only_ever_data(repo):
    title = "--amend 日本語 🌊 $(touch pwned) `id` #{pane_id} {{ 7*7 }} [bold] \x1b[2J"
    repo.epic({"T-1": []})
    repo.write(
        "tickets/T-1.md",
        f"---\ntitle: {json.dumps(title, ensure_ascii=False)}\nstatus: todo\nepic: E-1\n---\n",
    )
    shown = repo.run("--auto")
    assert "\x1b" not in shown.stdout + shown.stderr and not list(repo.home.rglob("pwned"))
    assert "{{ 7*7 }}" in repo.read("../prompt-T-1-implement-1")
    assert "日本語 🌊 $(touch pwned)" in repo.git("log", "--format=%s")


@pytest.mark.slow
def test_a_landing_cut_by_a_power_cut_is_finished_at_the_next_start(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}).run(expect=3)
    supervisor = repo.status()["supervisor"]["pid"]
    # git has removed the ticket's file to write it anew, and holds the index's lock.
    repo.write(".git/info/attributes", "tickets/T-1.md filter=fatal\n")
    cut = f"kill -9 $(ps -o ppid= -p {supervisor}) {supervisor} $PPID"
    repo.git("config", "filter.fatal.smudge", f'[ -d .git ] && mkdir "$HOME/cut" && {cut}; cat')
    repo.wavedeck("merge", "T-1", expect=None)
    until(lambda: (repo.home / "cut").exists())
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2"} and len(repo.steps()) == 2
    assert not repo.git("status", "--porcelain")


@pytest.mark.slow
def test_status_tells_of_a_revert_that_no_supervisor_has_seen(repo):
    repo.epic({"T-1": []}).run("--auto")
    repo.wavedeck("down")
    repo.git("revert", "-m1", "--no-edit", repo.git("rev-list", "-1", "--merges", "main"))
    assert "Its merge was reverted" in repo.wavedeck("status", "E-1").stdout
