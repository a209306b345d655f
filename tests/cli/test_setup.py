import json
import shutil
import subprocess
import tomllib

from tests.agents.captures import PROFILES
from tests.support.repo import BIN
from wavedeck.tui.cli.settings_template import AGENTS


def only_on_path(repo, **programs):
    """Leaves git, tmux and the given scripts on PATH, so that no installed agent is found or run."""
    folder = repo.home / "bin"
    folder.mkdir()
    for tool in {"git", "tmux"} - programs.keys():
        (folder / tool).symlink_to(shutil.which(tool))
    for name, script in programs.items():
        if script:
            repo.write(f"../bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    repo.env["PATH"] = str(folder)


def findings(repo, expect):
    found = json.loads(repo.wavedeck("doctor", "--json", expect=expect).stdout)
    return [(it["level"], it["subject"], it["text"]) for it in found if it["level"] != "ok"]


def test_init_can_find_every_agent_by_its_own_program(repo):
    assert set(AGENTS) == PROFILES.keys() - {"generic"}
    greets = """read -r line; echo '{"id": 0, "result": {"protocolVersion": 1}}'"""
    only_on_path(repo, **{"vibe-acp": greets})
    repo.wavedeck("init")
    assert tomllib.loads(repo.read(".wavedeck/config.toml"))["agent"] == {"use": "vibe"}


def test_init_takes_no_other_tool_of_the_same_name_for_an_agent(repo):
    only_on_path(repo, goose="echo 'Usage: goose DRIVER DBSTRING COMMAND'", copilot="exit 1")
    assert "none found; install" in " ".join(repo.wavedeck("init").stdout.split())
    assert "use" not in tomllib.loads(repo.read(".wavedeck/config.toml"))["agent"]


def test_init_writes_what_it_detects_and_never_overwrites(repo):
    only_on_path(repo, codex=f"echo codex-cli {PROFILES['codex'].tried_on}", npm="true")
    repo.write("package.json", '{"scripts": {"test": "jest"}}')
    repo.write("package-lock.json", "{}")
    repo.ticket("T-1", epic=None)
    repo.wavedeck("init", cwd="tickets")
    assert tomllib.loads(repo.read(".wavedeck/config.toml")) == {
        "tracker": {"kind": "markdown"},
        "agent": {"use": "codex"},
        "gates": {"setup": ["npm ci"], "check": ["npm test"]},
        "sandbox": {},
        "budget": {},
        "ship": {},
    }
    repo.env["OPENAI_API_KEY"] = "dummy"
    assert [found for found in findings(repo, expect=0) if found[1] != "sandbox"] == []
    repo.write(".wavedeck/config.toml", "# mine\n")
    assert "left as it is" in repo.wavedeck("init").stderr
    assert repo.read(".wavedeck/config.toml") == "# mine\n"


def test_with_nothing_to_detect_doctor_says_what_is_missing(repo):
    only_on_path(repo, tmux="echo tmux 3.1c")
    assert repo.wavedeck("init").stdout.count("none found") == 3
    faults = {subject: text for level, subject, text in findings(repo, expect=1) if level == "fault"}
    assert faults.keys() == {"tmux", "checks", "agent"}
    assert "3.1 is too old" in faults["tmux"] and "claude is not installed" in faults["agent"]


def test_doctor_finds_each_fault_and_changes_nothing(repo):
    only_on_path(repo, claude="echo '999.0.1 (Claude Code)'")
    repo.epic({"T-1": ["T-2"], "T-2": ["T-1"]})
    repo.write(
        ".wavedeck/config.toml",
        'base = "trunk"\nkeys.comment = "C"\nkeys.aprove = "A"\n[gates]\ncheck = ["CI=1 jest"]',
    )
    repo.write(".wavedeck/workflows/mine.dot", 'digraph m {\n a [promt="x"]\n}')
    repo.commit()
    said = "\n".join(map(" ".join, findings(repo, expect=1)))
    for words in (
        "trunk does not exist",
        "warning agent claude 999.0.1 is newer",
        "mine.dot:2",
        "cycle",
        "jest is not on PATH",
        "Did you mean approve?",
    ):
        assert words in said
    assert not repo.git("status", "--porcelain") and not (repo.root / ".git/wavedeck").exists()


def test_doctor_names_the_slips_of_a_first_day(repo):
    only_on_path(repo)
    repo.git("update-ref", "-d", "HEAD")
    settings = 'tracker.path = "plan"\nagent.use = "x"\nagents.x.command = "claude --verbose"'
    repo.write(".wavedeck/config.toml", settings)
    said = repo.wavedeck("doctor", expect=1).stdout
    assert "has no commits" in said and "plan does not exist" in said and '["claude", "--verbose"]' in said


def test_doctor_copes_without_git_and_with_broken_settings(repo):
    only_on_path(repo, git=None)
    repo.write(".wavedeck/config.toml", "max_agent = 2")
    said = repo.wavedeck("doctor", expect=1).stdout
    assert "git is not on PATH" in said and "did you mean max_agents" in said


def test_bash_completes_commands_and_ticket_ids(repo):
    repo.epic({"T-1": [], "T-2": []})
    script = """eval "$(wavedeck completion bash)"
    try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=(); _wavedeck_completion wavedeck; echo "${COMPREPLY[@]}"; }
    try wavedeck app; try wavedeck merge t-; try wavedeck run E; try wavedeck workflow fe; cd /; try wavedeck merge T"""  # noqa: E501
    done = subprocess.run(["bash", "-c", script], cwd=repo.root, env=repo.env, capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == (["approve", "T-1 T-2", "E-1", "feature", ""], "")


def test_outside_a_repository_there_is_one_message(scratch):
    done = subprocess.run([BIN / "wavedeck", "status"], cwd=scratch, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.count("\n") == 1 and "not in a git repository" in done.stderr


def test_usage(repo):
    assert repo.wavedeck("--version").stdout.startswith("wavedeck 0.")
    assert "'status'" in repo.wavedeck("stauts", expect=2).stderr
    repo.epic({"T-1": [], "T-2": []})
    assert "Open epics: E-1." in repo.wavedeck("run", expect=2).stderr
    assert "2 tickets" in repo.wavedeck("plan", "T-1,T-2").stdout
    assert "TEXT" in repo.wavedeck("send", "T-1", expect=2).stderr
    assert "needs a terminal" in repo.wavedeck(expect=1).stderr
