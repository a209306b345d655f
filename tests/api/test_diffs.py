import os
import subprocess
import sys
import tracemalloc
from functools import partial

import psutil
import pytest

from tests.support.repo import BIN
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api import diffs
from wavedeck.supervisor.service.api.diffs import read_diff, read_patch
from wavedeck.supervisor.service.project.paths import Project

ODD = os.fsdecode(b'say "caf\xe9" \\n\t.txt')
NUMBERS = "".join(f"{number}\n" for number in range(1, 31)).encode()
BEFORE = {
    "numbers": b"def f():\n\n" + NUMBERS,
    "old name": b"moved\n" * 20,
    "run.sh": b"true\n",
    "picture": b"\0one",
    "gone": b"-- dashes\n",
    "link": b"a file\n",
    "dos": b"one\r\ntwo\r\n",
}
AFTER = {
    "numbers": b"def f():\n\n" + NUMBERS.replace(b"\n2\n", b"\ntwo\n").replace(b"30\n", b"30"),
    "my b/é": BEFORE["old name"],
    "picture": b"\0two",
    "dos": b"one\r\n@@ -1 +1 @@\rdiff --git a/x b/x\r\n",
    "empty b/file": b"",
    ODD: b"caf\xe9\n",
}


def commit(repo, files):
    for name, content in files.items():
        repo.write(name, "").write_bytes(content)
    repo.commit()
    return repo.start


@pytest.fixture
def change(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    old = commit(repo, BEFORE)
    repo.git("rm", "-q", "old name", "gone", "link")
    (repo.root / "link").symlink_to("dos")
    (repo.root / "run.sh").chmod(0o755)
    (repo.root / "module").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{old},module")
    return {"old": old, "new": commit(repo, AFTER)}


@pytest.fixture
def project(repo):
    return Project.find(repo.root)


@pytest.mark.parametrize("read", [read_diff, partial(read_patch, binary=True)])
def test_each_kind_of_change_is_read(project, change, read):
    assert [file[:6] for file in read(project, change).files()] == [
        ("modified", "dos", "dos", "100644", "100644", False),
        ("added", None, "empty b/file", None, "100644", False),
        ("deleted", "gone", None, "100644", None, False),
        ("deleted", "link", None, "100644", None, False),
        ("added", None, "link", None, "120000", False),
        ("added", None, "module", None, "160000", False),
        ("renamed", "old name", "my b/é", None, None, False),
        ("modified", "numbers", "numbers", "100644", "100644", False),
        ("modified", "picture", "picture", "100644", "100644", True),
        ("modified", "run.sh", "run.sh", "100644", "100755", False),
        ("added", None, ODD, None, "100644", False),
    ]


def test_each_line_has_its_number_in_both_commits(project, change):
    hunks = {file.new_path: file.hunks for file in read_diff(project, change).files()}
    first, last = hunks["numbers"]
    assert list(first.lines())[2:5] == [(3, 3, "1", True), (4, None, "2", True), (None, 4, "two", True)]
    assert list(last.lines())[-2:] == [(32, None, "30", True), (None, 32, "30", False)]
    assert last.heading == "def f():"
    assert [line.text for line in hunks["dos"][0].lines()][1:] == [
        "two\r",
        "@@ -1 +1 @@\rdiff --git a/x b/x\r",
    ]


def test_a_piped_diff_applies_in_a_repository_that_lacks_its_objects(repo, change):
    repo.git("branch", "work")
    repo.git("reset", "-q", "--hard", change["old"])
    repo.epic({"T-1": []}).script("T-1", """git merge -q --no-edit work; report '{"status":"done"}'""")
    repo.git("clone", "-q", "--no-local", "--single-branch", ".", "../copy")
    repo.run(expect=3)
    piped = subprocess.run([BIN / "wavedeck", "diff", "T-1"], cwd=repo.root, env=repo.env, stdout=-1)
    (repo.home / "patch").write_bytes(piped.stdout)
    repo.git("apply", "--index", "--whitespace=nowarn", "../patch", cwd="../copy")
    assert repo.git("write-tree", cwd="../copy") == repo.git("rev-parse", "t-1^{tree}")


def test_the_users_settings_and_variables_change_nothing(repo, project, change, monkeypatch):
    usual = read_diff(project, change)
    repo.write(".git/info/attributes", "numbers diff=shout\n")
    repo.write(
        "../.gitconfig",
        "[diff]\nnoprefix\nmnemonicPrefix\nsuppressBlankEmpty\nexternal = false\nrenames = false\n"
        "context = 0\n"
        'submodule = log\nignoreSubmodules = all\n[diff "shout"]\ntextconv = rev\n[color]\nui = always\n'
        f"[core]\nquotePath = false\nabbrev = 20\nattributesFile = {repo.write('../binary', '* -diff')}\n",
    )
    for name in ("DIR", "WORK_TREE", "COMMON_DIR", "OBJECT_DIRECTORY", "INDEX_FILE", "EXTERNAL_DIFF"):
        monkeypatch.setenv(f"GIT_{name}", str(repo.home))
    monkeypatch.setenv("GIT_DIFF_OPTS", "--unified=0")
    assert read_diff(project, change) == read_patch(project, change) == usual


def test_a_huge_diff_is_cut_and_leaves_no_child(repo, project, change, monkeypatch):
    huge = {"old": change["new"], "new": commit(repo, {"huge": b"line\n" * 2_000_000})}
    read_diff(project, change)
    monkeypatch.setattr(diffs, "PATCH_LIMIT", 100_000)
    children = psutil.Process().children()
    tracemalloc.start()
    diff = read_diff(project, huge)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(diff.patch) == 100_000 and peak < 1_000_000 and psutil.Process().children() == children
    assert diff.cut_notice == f"[Cut here. The rest: git diff {huge['old'][:12]} {huge['new'][:12]}]"


def test_a_patch_can_be_read_wherever_it_is_cut(project, change):
    diff = read_diff(project, change)
    for length in range(len(diff.patch)):
        files = list(diff._replace(patch=diff.patch[:length]).files())
        assert all(line.old or line.new for file in files for hunk in file.hunks for line in hunk.lines())


@pytest.mark.parametrize("read", [read_diff, read_patch])
def test_a_missing_commit_or_a_missing_git_is_refused(repo, project, change, read):
    with pytest.raises(Refusal, match="bad object"):
        read(project, change | {"old": "1" * 40})
    code = f"from {diffs.__name__} import *; {read.__name__}(Project.find(), {change})"
    env = {"PATH": str(repo.home)}
    done = subprocess.run([sys.executable, "-c", code], cwd=repo.root, env=env, text=True, stderr=-1)
    assert "MissingProgram: git is not on PATH" in done.stderr


def test_a_plain_patch_does_not_wait_for_gitpython(repo, change):
    code = f"from {diffs.__name__} import *; read_patch(Project.find(), {change}); import sys"
    subprocess.run(
        [sys.executable, "-c", f"{code}; sys.exit('git' in sys.modules)"], cwd=repo.root, check=True
    )
