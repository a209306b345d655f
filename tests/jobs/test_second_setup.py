"""A setup that runs again in a worktree destroys none of the work there."""

import asyncio
import time
from dataclasses import replace

import pytest

from tests.jobs.test_work_in_the_way import kept
from tests.jobs.test_worktree_places import add_submodule
from tests.support.job_bench import TICKET, JobBench
from tests.support.waiting import eventually
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.system.git import heartbeat, setup_files

SETUP = (
    "cp example .env; echo made | tee client.gen old.gen; rm -rf build drafts; mkdir build; date > build/out"
)
EDITS = {".env": "mine\n", "client.gen": "mine\n", "build/mine": "mine\n", "drafts/a b": "mine\n"}


@pytest.fixture
def bench(repo, monkeypatch):
    repo.write(".gitignore", ".env\nbuild/\nnode_modules/\n")
    for name in ("example", "client.gen", "old.gen"):
        repo.write(name, "base\n")
    repo.commit()
    bench = JobBench(repo, monkeypatch)
    bench.configure(setup=(SETUP,))
    return bench


def edit(bench):
    for name, text in EDITS.items():
        bench.write(name, text)


def edited(bench):
    return {name: bench.repo.read(f"{TICKET.folder}/{name}") for name in EDITS}


def ask_for_setup(bench):
    worktree = bench.cx.worktree(TICKET.folder)
    worktree.keep(replace(worktree.record(), set_up=False))


async def killed_setup(bench, monkeypatch):
    """As if the supervisor had died with it. Returns once what is written counts as later."""
    with monkeypatch.context() as patch:
        patch.setattr(setup_files, "end_setup", lambda *args, **named: None)
        await bench.prepare()
    later = time.time() + heartbeat.DOUBT
    await eventually(lambda: bench.repo.write("../clock", "x").stat().st_mtime > later)


@pytest.mark.parametrize("cause", ["failure", "lost record"])
async def test_edits_are_put_back_and_ship(bench, repo, cause):
    if cause == "failure":
        bench.configure(setup=(SETUP, 'test -e "$HOME/mended"'))
        failed = await bench.attempt(jobs.Prepare(TICKET, None))
        assert failed.reason.startswith('The setup command failed: test -e "$HOME/mended"')
        repo.write("../mended", "")
    else:
        await bench.prepare()
        bench.cx.worktree(TICKET.folder).spare.unlink()
        next((repo.root / ".git/worktrees/T-1").glob("wavedeck.json")).write_text("")
    edit(bench)
    (repo.root / TICKET.folder / "old.gen").unlink()
    assert set((await bench.hand_in()).files) == {"client.gen", "old.gen", "drafts/a b"}
    assert edited(bench) == EDITS and not (repo.root / TICKET.folder / "old.gen").exists()
    assert "client.gen" in bench.notes and kept(repo)["from-setup/client.gen"] == "made\n"


async def test_setups_own_files_and_caches_are_made_anew_without_a_word(bench, repo):
    bench.configure(setup=("rm -rf node_modules; echo $$ | tee .env client.gen made",))
    first = await bench.sh("mkdir node_modules; touch node_modules/a; echo mine > draft; cat .env")
    ask_for_setup(bench)
    assert first not in (await bench.sh("test ! -e node_modules && cat .env client.gen made")).split()
    assert not bench.notes and not kept(repo) and (await bench.hand_in()).files == ("draft",)


async def test_a_stop_puts_the_work_back_at_once(bench, repo):
    await bench.prepare()
    edit(bench)
    ask_for_setup(bench)
    bench.configure(setup=(f'{SETUP}; touch "$HOME/began"; sleep 60',))
    task = asyncio.ensure_future(bench.prepare())
    await eventually((repo.home / "began").exists)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert edited(bench) == EDITS


async def test_after_a_kill_the_work_is_put_back_and_later_edits_stay(bench, repo, monkeypatch):
    await bench.prepare()
    edit(bench)
    ask_for_setup(bench)
    bench.configure(setup=(f"{SETUP}; touch output",))
    await killed_setup(bench, monkeypatch)
    for name in (".env", "fix", "notes.txt"):
        bench.write(name, "later\n")
    assert set((await bench.hand_in()).files) == {"client.gen", "drafts/a b", "fix", "notes.txt"}
    assert edited(bench) == EDITS | {".env": "later\n"}
    (older,) = (name for name in kept(repo) if name.startswith("before-setup-"))
    assert kept(repo)[older] == "mine\n" and older.replace("/", ": ") in bench.notes


async def test_nothing_is_put_back_through_a_link_that_took_a_folders_place(bench, repo):
    await bench.prepare()
    edit(bench)
    ask_for_setup(bench)
    bench.configure(setup=('mkdir "$HOME/outside"; rm -r drafts; ln -s "$HOME/outside" drafts',))
    await bench.prepare()
    assert not any((repo.home / "outside").iterdir())
    assert list(kept(repo).values()) == ["mine\n"] and "drafts/a b" in bench.notes


async def test_edits_in_a_submodule_are_put_back(bench, repo):
    add_submodule(repo)
    bench.configure(setup=("git submodule -q foreach 'git reset -q --hard; git clean -qfd'",))
    name = repo.git("config", "-f", ".gitmodules", "--get-regexp", "path").split()[-1]
    tracked = repo.git("ls-files", cwd=name).split()[0]
    await bench.sh(f"echo mine | tee {name}/{tracked} {name}/new")
    ask_for_setup(bench)
    assert await bench.sh(f"cat {name}/{tracked} {name}/new") == "mine\nmine"
