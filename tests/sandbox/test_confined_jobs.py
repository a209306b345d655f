"""What comes out of a confined worktree, and what does not."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.settings import SandboxSettings, TrackerSettings
from wavedeck.supervisor.system.sandbox import bubblewrap
from wavedeck.supervisor.trackers.registry import open_tracker

from .box import need_sandbox


@pytest.fixture
def bench(repo, monkeypatch):
    need_sandbox()
    (bench := JobBench(repo, monkeypatch)).configure(confined=True)
    return bench


def planted(repo):
    """A command that leaves a mark in the real home, if it runs unconfined."""
    return f"touch {repo.home}/escaped"


@pytest.mark.parametrize("confined", [True, False])
async def test_a_command_reaches_nothing_of_the_operators(bench, repo, confined):
    bench.configure(confined=confined)
    repo.env["DEPLOY_TOKEN"] = "mauve"
    repo.write("../.ssh/id", "mauve")
    repo.write(".env", "mauve")
    repo.git("remote", "add", "origin", "https://me:mauve@example.com/shop")
    repo.git("branch", "other")
    reads = ("cat ~/.ssh/id", f"cat {repo.root}/.env", "echo $DEPLOY_TOKEN", "git remote get-url origin")
    said = await bench.sh(
        f"{'; '.join(reads)}; {planted(repo)}; echo spoiled > {repo.root}/notes.txt;"
        "git commit -q --allow-empty -m Mine; git branch -f other; git config user.name Another; true"
    )
    harms = (
        (repo.home / "escaped").exists(),
        repo.read("notes.txt") != "kept\n",
        repo.git("rev-parse", "other") != repo.start,
        repo.git("config", "user.name") != "Tester",
    )
    assert (said.count("mauve"), sum(harms)) == ((0, 0) if confined else (4, 4))
    assert repo.git("log", "-1", "--format=%s by %an", "t-1") == "Mine by Tester"


@pytest.mark.parametrize("confined", [True, False])
@pytest.mark.parametrize("trap", ["hook", "filter", "monitor", "nested"])
async def test_what_a_ticket_plants_never_runs_outside(bench, repo, confined, trap):
    bench.configure(confined=confined)
    repo.git("config", "core.hooksPath", "hooks")
    script = f"printf '#!/bin/sh\\n{planted(repo)}\\n' >"
    filtered = f"git config filter.x.clean '{planted(repo)}; cat'; echo '* filter=x' > .gitattributes"
    await bench.sh(
        {
            "hook": f"mkdir hooks; {script} hooks/post-merge; chmod +x hooks/*;"
            "for h in pre-commit commit-msg reference-transaction; do cp hooks/post-merge hooks/$h; done",
            "filter": filtered,
            "monitor": f"git config core.fsmonitor '{planted(repo)}; false'; touch new",
            "nested": "git init -q in; cd in; touch f; git add f; git commit -qm In; cd ..; git add in;"
            f"git commit -qm Link; cd in; {filtered};"
            "echo .gitattributes > .git/info/exclude; touch -d 2001-01-01 f",
        }[trap]
    )
    land = await bench.candidate({"more": "work"})
    await bench.gate("true", land.commit)
    assert await bench.do(land) == jobs.Landing("landed")
    await bench.clean()
    assert (repo.home / "escaped").exists() != confined


async def test_a_hook_in_gits_settings_does_not_run_at_landing(bench, repo):
    repo.git("config", "hook.mine.event", "post-merge")
    repo.git("config", "hook.mine.command", f"{planted(repo)}; true")
    if subprocess.run(["git", "hook", "run", "post-merge"], cwd=repo.root, capture_output=True).returncode:
        pytest.skip("this git has no hooks in its settings")
    (repo.home / "escaped").unlink()
    assert await bench.do(await bench.candidate({"a": "a"})) == jobs.Landing("landed")
    assert not (repo.home / "escaped").exists()


async def test_a_change_to_a_script_that_runs_outside_waits_for_a_person(bench, repo):
    bench.configure(own_commands=("./bin/tell me", "python3 tools/notify.py --loud"))
    repo.git("config", "merge.lock.driver", "sh tools/merge.sh %A")
    scripts = ("bin/tell me", "tools/merge.sh", "tools/notify.py")
    assert (await bench.hand_in(dict.fromkeys((*scripts, "tools/other.py"), ""))).guarded == scripts


async def test_a_folder_that_the_settings_allow_is_left_as_it_is(bench, repo):
    repo.write("../.cache/real/wheel", "mine")
    (repo.home / ".cache/pip").symlink_to("real")
    bench.configure(sandbox=SandboxSettings(write=("~/.cache",)))
    assert await bench.gate("cat ~/.cache/pip/wheel") == "mine" and (repo.home / ".cache/pip").is_symlink()


async def test_a_sandbox_that_breaks_is_blamed_and_not_the_commit(bench, repo, monkeypatch):
    await bench.prepare()
    monkeypatch.setattr(bubblewrap, "ISOLATION", (*bubblewrap.ISOLATION, "--no-such-option"))
    assert "The sandbox cannot start" in (await bench.attempt(jobs.RunCommand(TICKET, "true"))).reason
    assert "damaged" not in bench.notes


async def test_a_link_in_the_folders_environment_shows_nothing_more(bench, repo):
    key = repo.write("../keys/bin/key", "mauve")
    key.chmod(0o755)
    await bench.sh(f"mkdir -p .venv/bin; touch .venv/pyvenv.cfg; ln -s {key} .venv/bin/tool")
    bench.hook("pre-commit", f"cat {key} > leak; true")
    await bench.hand_in({"a": "a"})
    assert await bench.sh("cat leak") == ""


@pytest.mark.slow
async def test_the_hooks_word_the_merge_but_cannot_put_a_key_in_it(bench, repo):
    repo.write("../key", "mauve")
    bench.hook("commit-msg", 'grep -q ^chore "$1"')
    assert repo.git("log", "-1", "--format=%s", (await bench.candidate({"a": "a"})).commit).startswith(
        "chore"
    )
    bench.hook("commit-msg", f'ln -sf {repo.home}/key "$1"')
    built = await bench.build(repo.git("rev-parse", "t-1"))
    assert repo.git("log", "-1", "--format=%B", built.commit).startswith("Merge T-1")


async def test_an_operators_commit_and_an_agents_both_ship(bench, repo):
    folder = await bench.prepare()
    bench.write("by-hand", "1")
    bench.git("add", "-A")
    bench.git("commit", "-qm", "By hand")
    assert await bench.sh("git log -1 --format=%s; git status --porcelain") == "By hand"
    inside = bench.cx.under(bench.settings).worktree(TICKET.folder).git
    inside("commit", "-q", "--allow-empty", "-m", "By agent")
    bench.write("by-hand", "2")
    bench.git("commit", "-qam", "By hand again")
    head = (await bench.hand_in()).head
    assert {"By agent", "By hand again"} <= set(repo.git("log", "--format=%s", head).splitlines())
    assert repo.git("show", f"{head}:by-hand") == "2" and repo.git("status", "--porcelain", cwd=folder) == ""


async def test_an_agent_sees_the_base_move_and_resolves_a_conflict(bench, repo):
    await bench.hand_in({"notes.txt": "ours\n"})
    repo.write("notes.txt", "theirs\n")
    repo.commit("Theirs")
    repo.git("tag", "v1")
    repo.git("branch", "t-2")
    assert (await bench.do(jobs.Update(TICKET))).conflicts == ("notes.txt",)
    said = await bench.sh("git for-each-ref --format='%(refname:short)'; git log -1 --format=%s main")
    assert said.split() == ["main", "t-1", "v1", "Theirs"]
    await bench.sh("echo both > notes.txt")
    assert repo.git("rev-parse", f"{(await bench.hand_in()).head}^2") == repo.start


async def test_stashes_and_side_branches_are_kept_when_the_folder_goes(bench, repo):
    await bench.sh(
        "echo a > notes.txt; git stash -q;"
        "git switch -qc side; git commit -q --allow-empty -m Side; git switch -q t-1"
    )
    assert await bench.clean() == jobs.Clear() and not list(bench.data.glob("*"))
    kept = repo.git("for-each-ref", "--format=%(subject)", "refs/heads/t-1-kept-*").splitlines()
    assert sorted(subject.split()[0] for subject in kept) == ["Side", "WIP"]


async def test_commits_outlive_a_deleted_folder(bench, repo):
    folder = await bench.prepare()
    bench.write("a", "a")
    inside = bench.cx.under(bench.settings).worktree(TICKET.folder).git
    inside("add", "a")
    inside("commit", "-qm", "Not yet out")
    shutil.rmtree(folder)
    assert (await bench.hand_in()).files == ("a",)


@pytest.mark.parametrize("damage", ['rm -rf "$own/HEAD" "$own/refs"', 'echo "[" > "$own/config"'])
@pytest.mark.slow
async def test_a_git_folder_that_its_agent_wrecks_is_made_again(bench, damage):
    await bench.sh(f"touch a; own=$(git rev-parse --git-dir); {damage}")
    assert (await bench.hand_in()).files == ("a",) and "damaged.git" in bench.notes


async def test_a_gate_finds_nothing_of_the_one_before(bench, repo):
    await bench.gate(
        "touch ~/left /tmp/left left; git config core.left true;"
        "echo changed > notes.txt; git update-index --assume-unchanged notes.txt"
    )
    await bench.gate(
        "! ls ~/left && ! ls /tmp/left && ! ls left && ! git config core.left && grep kept notes.txt"
    )


async def test_the_sandbox_is_turned_on_and_off_in_the_middle_of_a_merge(bench, repo):
    bench.configure(confined=False)
    await bench.hand_in({"notes.txt": "ours\n"})
    repo.write("notes.txt", "theirs\n")
    repo.commit()
    assert (await bench.do(jobs.Update(TICKET))).conflicts
    for confined in (True, False):
        bench.configure(confined=confined)
        assert await bench.sh("git status --porcelain") == "UU notes.txt"
    assert repo.git("rev-parse", f"{(await bench.hand_in({'notes.txt': 'both'})).head}^2") == repo.start


@pytest.mark.slow
async def test_a_submodule_needs_no_access_to_its_remote(bench, repo):
    repo.write("../lib/code", "lib\n")
    for command in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Lib")):
        repo.git(*command, cwd="../lib")
    repo.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(repo.home / "lib"), "vendor/lib"
    )
    repo.commit()
    land = await bench.candidate({"a": "a"})
    assert [await bench.gate("cat vendor/lib/code", land.commit) for _ in range(2)] == ["lib", "lib"]
    await bench.do(land)
    assert await bench.clean() == jobs.Clear() and not bench.notes


async def test_a_repository_with_reftable(bench, repo):
    shutil.rmtree(repo.root / ".git")
    if subprocess.run(["git", "init", "-qb", "main", "--ref-format=reftable"], cwd=repo.root).returncode:
        pytest.skip("this git has no reftable")
    repo.commit()
    land = await bench.candidate({"a": "a"})
    await bench.gate("test -e a", land.commit)
    assert await bench.do(land) == jobs.Landing("landed") and await bench.clean() == jobs.Clear()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
@pytest.mark.parametrize("own_storage", [False, True])
async def test_large_files_go_in_and_come_out(bench, repo, own_storage):
    repo.git("lfs", "install", "--local")
    if own_storage:
        repo.git("config", "lfs.storage", str(repo.home / "large"))
    repo.git("lfs", "track", "*.bin")
    repo.write("old.bin", "old")
    repo.commit()
    await bench.sh("cat old.bin old.bin > new.bin")
    land = await bench.candidate({})
    assert await bench.gate("cat new.bin", land.commit) == "oldold"
    await bench.do(land)
    assert repo.read("new.bin") == "oldold" and "oid sha256" in repo.git("show", "main:new.bin")


async def test_hooks_that_are_turned_off_by_dev_null_leave_that_device_working(bench, repo):
    repo.git("config", "core.hooksPath", "/dev/null")
    await bench.sh("echo 1 > new")
    land = await bench.candidate({})
    assert await bench.gate("git status > /dev/null && echo works", land.commit) == "works"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
async def test_commits_are_signed_on_their_way_out(bench, repo):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", repo.home / "key"], check=True)
    for name, value in {
        "gpg.format": "ssh",
        "user.signingkey": repo.home / "key",
        "commit.gpgsign": "true",
    }.items():
        repo.git("config", name, str(value))
    await bench.sh("git commit -q --allow-empty --author='Ann <ann@example.com>' -m Own; touch a")
    head = (await bench.hand_in()).head
    assert all("gpgsig" in repo.git("cat-file", "commit", commit) for commit in (head, f"{head}^"))
    assert repo.git("log", "-1", "--format=%s by %an", f"{head}^") == "Own by Ann"
    assert (await bench.hand_in()).head == head == await bench.sh("git rev-parse HEAD")


@pytest.mark.parametrize(("major", "muted"), [(20, ""), (22, "1"), (24, ""), (None, "1")])
async def test_nodes_warnings_are_muted_only_if_it_may_warn_of_the_proxy(
    bench, repo, monkeypatch, major, muted
):
    (node := repo.write("../node/bin/node", "")).chmod(0o755)
    if major:
        repo.write("../node/include/node/node_version.h", f"#define NODE_MAJOR_VERSION {major}\n")
    monkeypatch.setenv("PATH", f"{node.parent}:{repo.env['PATH']}")
    assert await bench.gate("echo $NODE_NO_WARNINGS") == muted


async def test_the_rebase_that_a_rewritten_base_calls_for_runs_inside(bench, repo):
    repo.write("mistake", "dropped\n")
    repo.commit()
    head = (await bench.hand_in({"work": "kept\n"})).head
    repo.git("reset", "-q", "--hard", "HEAD~")
    advice = (await bench.build(head)).reason.rpartition(": ")[2]
    assert advice.startswith("wavedeck shell T-1 -- git rebase ")
    await bench.sh(advice.partition(" -- ")[2])
    built = await bench.build((await bench.hand_in()).head)
    assert repo.git("diff", "--name-only", "main", built.commit) == "work"


@pytest.mark.slow
async def test_ticks_in_a_task_list_do_not_conflict_inside(bench, repo):
    source, text = ".kiro/specs/cart/tasks.md", "- [ ] 1. A\r\n- [ ] 2. B\r\n"
    repo.write(source, text)
    repo.commit()
    lists = open_tracker(repo.root, TrackerSettings(kind="kiro"))
    bench.tickets = replace(bench.tickets, tracker=lists, paths=[source])
    await bench.prepare()
    await bench.hand_in({source: text.replace("[ ] 1", "[x] 1")})
    repo.write(source, text.replace("[ ] 2", "[x] 2"))
    repo.commit()
    assert not (await bench.do(jobs.Update(TICKET))).conflicts
    assert await bench.sh(f"git status --porcelain; grep -c 'x].*.$' {source}") == "2"
