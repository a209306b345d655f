"""A gate is spared its setup only if it then starts just as it would have after one."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.sandbox.box import need_sandbox
from tests.support.job_bench import JobBench
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.service.jobs.gates import remove_gate_worktrees
from wavedeck.supervisor.system import saved_files

SETUP = (
    "mkdir -p deps/lib deps/empty; cp lock deps/lib/lock; echo a > deps/a; echo b > deps/b;"
    "ln -s a deps/link; chmod 555 deps/lib; echo made > src/made; echo more >> altered; rm deleted"
)
# All but the times of the commit's own files.
PICTURE = (
    "find . -path ./.git -o -printf '%p %M %l\\n' | sort; find deps src/made -printf '%p %T@\\n' | sort;"
    "find . -type f ! -name .git | sort | xargs cksum"
)
SPOILING = """
    back_date() { cp -p $1 $1.was; printf $2 | dd of=$1 conv=notrunc; touch -r $1.was $1; }
    back_date deps/a A; back_date src/code C; back_date src/made M
    chmod 755 deps/lib; rm -r deps/lib; ln -s ../src deps/lib; rmdir deps/empty; chmod +x deps/b
    rm deps/link; mkdir deps/link deps/new; echo left | tee deps/new/file deleted altered
    mkdir src/.git; echo left > src/.git/file; mkfifo src/pipe; touch -d tomorrow deps
    echo 'forged' > notes.txt; echo 'notes.txt filter=same' > .gitattributes
    git -c filter.same.clean='echo kept' add notes.txt
"""
OWN_BACKEND = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
BACKEND = r"""
import zipfile
def build_wheel(folder, *more):
    with zipfile.ZipFile(f"{folder}/a-1-py3-none-any.whl", "w") as wheel:
        wheel.write("a.py")
        wheel.writestr("a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1\n")
        wheel.writestr("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("a-1.dist-info/RECORD", "")
    return "a-1-py3-none-any.whl"
"""


class Gates:
    def __init__(self, repo, monkeypatch):
        self.repo, self.bench = repo, JobBench(repo, monkeypatch)
        self.bench.configure(setup=(SETUP,), inputs=("lock",))
        self.commit({"lock": "1", "src/code": "code", "altered": "", "deleted": ""})

    def commit(self, files):
        """None deletes a file, and a Path makes a link."""
        for name, text in files.items():
            (self.repo.root / name).unlink(missing_ok=True)
            if isinstance(text, Path):
                (self.repo.root / name).symlink_to(text)
            elif text is not None:
                self.repo.write(name, text)
        self.repo.commit()

    async def run(self, check="true", alone=False):
        commit = self.repo.git("rev-parse", "main")
        return await self.bench.do(jobs.Gate(commit, (check,), ".worktrees/.gates/0", 0, alone, "check"))

    async def reuses(self, files=None, check="true", **how):
        if files:
            self.commit(files)
        result = await self.run(check, **how)
        assert result.passed, result.tail
        return result.reused_setup


@pytest.fixture
def gates(repo, monkeypatch):
    return Gates(repo, monkeypatch)


@pytest.fixture(params=["plain", "confined"])
def either(request, gates):
    if request.param == "confined":
        need_sandbox()
        gates.bench.configure(confined=True)
    return gates


async def test_nothing_that_a_check_does_reaches_the_next_gate(either):
    either.repo.git("config", "core.trustctime", "false")
    first = await either.run(f"{PICTURE}; ({SPOILING}) >/dev/null 2>&1")
    assert first.passed and "deps/lib/lock" in first.tail
    for check in (f"{PICTURE}; rm -f src/made; mv deps elsewhere; ln -s elsewhere deps", PICTURE):
        again = await either.run(check)
        assert (again.reused_setup, again.tail) == (True, first.tail)
    await remove_gate_worktrees(either.bench.cx)
    assert not either.bench.data.exists()


async def test_what_has_not_changed_is_not_written_again(either):
    first = await either.run(look := "stat -c '%i %z' deps/a src/code; echo spoiled > deps/b")
    either.commit({"other": ""})
    assert (await either.run(look)).tail == first.tail


async def test_a_sandbox_gets_back_what_setup_left_in_its_home_and_no_more(gates):
    need_sandbox()
    gates.bench.configure(confined=True, setup=("mkdir ~/tools; echo a | tee ~/tools/a /tmp/a",))
    check = 'test "$(cat ~/tools/* /tmp/a)" = "a\na" -a ! -e ~/b && echo b | tee ~/tools/a ~/b /tmp/a'
    assert [await gates.reuses(check=check) for _ in range(2)] == [False, True]
    gates.repo.write("../.npmrc", "omit=dev\n")
    assert not await gates.reuses(check=check)


async def test_setup_runs_again_when_the_commit_changes_what_it_depends_on(gates):
    gates.bench.configure(inputs=("lock", "parts/*/list", "**/*.patch", "linked"))
    assert not await gates.reuses({"linked": Path("target"), "target": ""})
    assert await gates.reuses({"src/code": "new", "parts/a/other": "", "src/lock": ""})
    for change in (
        {"lock": "2"},
        {"parts/a/list/deep": ""},
        {"a.patch": "text"},
        {"a.patch": None, "a.renamed": "text"},
        {"target": "new"},
        {"altered": "by the commit"},
        {"deps/tracked": ""},
    ):
        assert not await gates.reuses(change, "cmp lock deps/lib/lock"), change


async def test_setup_runs_again_when_anything_else_that_it_sees_changes(gates):
    repo = gates.repo
    repo.write(".git/info/exclude", ".env\n")
    repo.write(".env", "A=1")
    repo.write("../bin/node", "").chmod(0o755)
    repo.env["PATH"] = f"{repo.home}/bin:{repo.env['PATH']}"
    gates.bench.configure(copy=(".env",))
    assert [await gates.reuses(), await gates.reuses()] == [False, True]
    for change in (
        lambda: repo.write(".env", "A=2"),
        lambda: repo.write("../bin/node", "newer"),
        lambda: repo.env.update(NODE_ENV="production"),
        lambda: gates.bench.configure(setup=(SETUP, "true")),
    ):
        change()
        assert not await gates.reuses()
    assert [await gates.reuses(alone=True), await gates.reuses()] == [False, True]
    gates.bench.configure(inputs=None)
    assert [await gates.reuses(), await gates.reuses()] == [False, False]


@pytest.mark.parametrize("ending", ["false", "setsid sleep 60 >/dev/null 2>&1 &"])
@pytest.mark.slow
async def test_a_setup_that_fails_or_leaves_a_server_is_not_saved(either, ending):
    either.bench.configure(setup=(SETUP, ending))
    assert [(await either.run()).reused_setup for _ in range(2)] == [False, False]


async def test_a_damaged_copy_or_a_full_disk_costs_only_a_setup(gates, monkeypatch):
    def fill_disk(source, target, size):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    check = "test $(cat deps/a) = a && rm deps/a"
    await gates.reuses(check=check)
    for name in ("files", "record"):
        (path,) = gates.bench.data.glob(f"*/.setups/*/{name}")
        path.write_bytes(bytes(path.stat().st_size))
        assert not await gates.reuses(check=check)
    monkeypatch.setattr(saved_files, "_pour", fill_disk)
    assert not await gates.reuses(check=check)  # Neither restored nor saved.
    assert not list(gates.bench.data.glob("*/.setups/*"))


async def test_a_restore_that_was_cut_short_is_finished_by_the_next_gate(gates, monkeypatch):
    def die(source, target, size):
        target.write(b"?" * size)
        raise SystemError

    first = await gates.run(f"{PICTURE}; rm deps/a deps/b")
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="SystemError"):
        patch.setattr(saved_files, "_pour", die)
        await gates.run()
    again = await gates.run(PICTURE)
    assert (again.reused_setup, again.tail) == (True, first.tail)


async def test_a_detected_install_is_reused_until_it_builds_and_what_follows_it_always_runs(gates):
    gates.repo.write("../bin/npm", "#!/bin/sh\nmkdir node_modules\n").chmod(0o755)
    gates.repo.env["PATH"] = f"{gates.repo.home}/bin:{gates.repo.env['PATH']}"
    gates.bench.configure(setup=("npm ci", "cp src/code node_modules/built"), inputs=None)
    check = "cmp src/code node_modules/built"
    assert not await gates.reuses({"package.json": "{}"}, check)
    assert await gates.reuses({"src/code": "new"}, check)
    assert not await gates.reuses({"package.json": '{"scripts": {"prepare": "tsc"}}'}, check)
    assert not await gates.reuses({"src/code": "newer"}, check)


async def test_new_attributes_apply_to_files_that_have_not_changed(gates):
    await gates.run()
    await gates.reuses({".gitattributes": "notes.txt eol=crlf\n"}, "test $(wc -c < notes.txt) = 6")


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
async def test_uvs_cache_passes_on_neither_an_old_build_nor_an_edit(gates):
    install = f"uv venv -q --python {sys.executable} && uv pip install -q --offline -r needs"
    gates.bench.configure(setup=(install,), inputs=None)
    gates.commit({"needs": "./a", "a/pyproject.toml": OWN_BACKEND, "a/backend.py": BACKEND, "a/a.py": "1"})
    check = "cmp a/a.py .venv/lib/*/site-packages/a.py && test $(stat -c %h .venv/lib/*/*/a.py) = 1"
    for text in "23":
        assert not await gates.reuses({"a/a.py": text}, check)
