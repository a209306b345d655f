"""No worktree uses the operator's environment. Nothing here reaches a package index."""

import json
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from wavedeck.supervisor.service.diagnostics.doctor import examine
from wavedeck.supervisor.service.diagnostics.gate_doubts import gate_doubts
from wavedeck.supervisor.service.diagnostics.missing_tools import missing_tools
from wavedeck.supervisor.service.diagnostics.shared_environments import sharing_faults
from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.system.own_programs import module_command
from wavedeck.supervisor.venv_step import BUILDER, as_run, venv_command

OLD_LINK = 'ln -sfn "$(git rev-parse --git-common-dir)/../.venv" .venv'
# Notes how it was called and where it would install, and makes an empty environment when asked to.
INSTALLER = """#!/bin/sh
echo "${0##*/} $* into $VIRTUAL_ENV $UV_PROJECT_ENVIRONMENT" >> "$HOME/calls"
[ "$1" != venv ] || mkdir .venv
"""


@pytest.fixture
def shop(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (repo.home / "bin").mkdir()
    for tool in ("git", "env", "sh", "mkdir", "ln"):
        (repo.home / "bin" / tool).symlink_to(shutil.which(tool))
    repo.env["PATH"] = str(repo.home / "bin")
    repo.write(".gitignore", ".venv/\n")
    venv.create(repo.root / ".venv", symlinks=True)
    return repo


def configured(repo, **gates):
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in gates.items())
    repo.write(".wavedeck/config.toml", f"[gates]\n{lines}")
    return Config(Project.find(repo.root), repo.env)


def in_folder(repo, command, folder="../work", **env):
    script = as_run(command, module_command(BUILDER))
    done = subprocess.run(
        script, shell=True, cwd=repo.root / folder, env=repo.env | env, text=True, capture_output=True
    )
    return done.returncode, done.stdout + done.stderr


@pytest.mark.slow
def test_a_folder_gets_its_own_code_and_dependencies_in_the_place_of_a_link(shop):
    shop.write("pyproject.toml", "[tool.ruff]")
    shop.write("src/till.py", "WHOSE = 'the checkout'")
    shop.commit()
    (theirs,) = shop.root.glob(".venv/lib/*/site-packages")
    (theirs / "till.pth").write_text(str(shop.root / "src"))
    shop.git("worktree", "add", "-q", "../work")
    assert in_folder(shop, OLD_LINK)[0] == 0
    with zipfile.ZipFile(shop.home / "coins-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("coins.py", "")
        wheel.writestr("coins-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: coins\nVersion: 1\n")
        wheel.writestr("coins-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("coins-1.dist-info/RECORD", "")
    shop.write("../work/requirements-dev.txt", f"--no-index\n{wheel.filename}")
    shop.write("../work/src/till.py", "WHOSE = 'the ticket'")
    gates = configured(shop, setup=[OLD_LINK], check=[".venv/bin/python -V"]).settings.gates
    assert gates.check == [". .venv/bin/activate && .venv/bin/python -V"]
    assert in_folder(shop, gates.setup[0], PIP_TARGET=str(theirs)) == (0, "")
    asking = ".venv/bin/python -c 'import coins, till; print(till.WHOSE)'"
    assert in_folder(shop, asking) == (0, "the ticket\n")
    assert in_folder(shop, gates.setup[0], folder=".")[0] == 1
    assert [path.name for path in theirs.iterdir()] == ["till.pth"]


@pytest.mark.parametrize(
    ("lock", "call"),
    [
        ("none", "--editable .[test] cover pytest-x"),
        ("uv.lock", "--frozen --extra test --group dev"),
        ("poetry.lock", "poetry install --no-interaction --extras test"),
        ("pdm.lock", "pdm sync --group test"),
    ],
)
def test_every_installer_is_aimed_at_the_folder_with_the_operators_python(shop, lock, call):
    shop.write(lock, "")
    shop.write("src/till.py", "")
    shop.write(
        "pyproject.toml",
        '[project]\nname = "till"\noptional-dependencies = { test = ["a"], docs = ["b"] }\n'
        '[dependency-groups]\ndev = [{ include-group = "more" }, "pytest-x"]\nmore = ["cover"]\nsite = ["c"]',
    )
    shop.commit()
    shop.git("worktree", "add", "-q", "../work")
    for tool in ("uv", "poetry", "pdm"):
        shop.write(f"../bin/{tool}", INSTALLER).chmod(0o755)
    active = dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(shop.root / ".venv"))
    assert in_folder(shop, venv_command(".venv"), **active) == (0, "")
    own, calls = (shop.home / "work/.venv").resolve(), shop.read("../calls")
    assert f"{call} into {own} {own}" in calls and str(shop.root) not in calls
    assert f"--python {(shop.root / '.venv/bin/python').resolve()}" in calls


@pytest.mark.parametrize(
    ("gates", "advice"),
    [
        ({"copy": [".env", ".venv"]}, 'copy = [".env"], and under [gates] set setup = ["wavedeck:venv"]'),
        ({"copy": ".v*/lib"}, "copy = []"),
        ({"setup": ["ln -s ../../.venv .", "true"]}, 'setup = ["wavedeck:venv", "true"]'),
        ({"setup": f"{OLD_LINK} && true"}, 'setup = ["wavedeck:venv"]'),
        ({"setup": "ln -s ~/shop/node_modules node_modules"}, "setup = []"),
        ({"check": "$HOME/shop/.venv/bin/pytest"}, "check = "),
    ],
)
def test_sharing_is_a_fault_that_names_the_line_and_its_replacement(shop, gates, advice):
    (fault,) = sharing_faults(configured(shop, **gates))
    assert fault.startswith(".wavedeck/config.toml:2: ") and f"Change that line to {advice}" in fault


def test_run_refuses_a_copied_environment(shop):
    shop.env["PATH"] += f":{shutil.which('tmux').rpartition('/')[0]}"
    shop.epic({"T-1": []}, gates='copy = [".venv"]')
    assert "copy = []" in shop.run(expect=1).stderr


def test_run_refuses_a_project_whose_installer_is_missing(shop):
    shop.env["PATH"] += f":{shutil.which('tmux').rpartition('/')[0]}"
    shop.write("pyproject.toml", '[project]\nname = "till"\n')
    shop.write("pdm.lock", "")
    shop.epic({"T-1": []}, gates='setup = ["wavedeck:venv"]')
    assert "pdm is not on PATH" in shop.run(expect=1).stderr


def test_what_init_once_wrote_is_named_and_is_no_fault(shop):
    config = configured(shop, setup=[OLD_LINK], check=[".venv/bin/python -m pytest"], copy=["**/.env"])
    assert not list(sharing_faults(config))
    (doubt,) = gate_doubts(config)
    assert doubt.startswith(".wavedeck/config.toml:2: ") and doubt.endswith('setup = ["wavedeck:venv"]')
    shop.write("pyproject.toml", '[project]\nname = "till"\n[tool.pytest]')
    (doubt,) = gate_doubts(configured(shop, check=["PYTHONPATH=src python3 -m pytest"]))
    assert 'check = [". .venv/bin/activate && python -m pytest"]' in doubt


@pytest.mark.parametrize(
    ("setup", "check", "missing"),
    [
        ([], "git status 2>&1 && env -u A CI=1 jest | tidy > log", ["jest", "tidy"]),
        (["pnpm install"], "sh -c 'cd a; timeout 5 jest'", ["pnpm", "jest"]),
        ([], "python3 -m pytest && python3 -m unittest", ["no module pytest"]),
        (["python3 -m venv .venv"], ".venv/bin/pytest", ["python3-venv"]),
        ([], ".venv/bin/python -m pytest", ["no .venv/bin/python"]),
        (["git install jest pytest"], "jest && python3 -m pytest", []),
        ([], "command -v jest && jest; tidy || true; if true; then lint; fi; echo 'a && b'", []),
    ],
)
def test_doctor_misses_only_the_tools_that_nothing_provides(shop, setup, check, missing):
    # As on Debian without python3-venv.
    bare = f'#!/bin/sh\n[ "$3" != ensurepip ] && exec "{sys.executable}" -IS "$@"'
    shop.write("../bin/python3", bare).chmod(0o755)
    config = configured(shop, setup=setup, check=check)
    found = [text for _, text in missing_tools(config.settings.gates, config.project.root, config.env)]
    assert len(found) == len(missing) and all(map(str.__contains__, found, missing)), found


def test_doctor_tells_of_a_damaged_store_even_with_faulty_settings(repo):
    repo.write(".git/wavedeck/store.sqlite", "no database " * 500)
    repo.write(".wavedeck/config.toml", "max_agents = 0")
    faults = {found.subject for found in examine(Project.find(repo.root), {}) if found.level == "fault"}
    assert faults == {"settings", "store"}
