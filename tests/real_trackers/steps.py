"""What the tests of the real trackers do alike."""

import re

from tests.cli.test_new import draft, drafting_agent
from tests.support.repo import AGENT


def new_epic(repo):
    """Has `new` write an epic of "Do a", "Do b", and "Do c" after both. Returns its id."""
    drafting_agent(repo, draft(("a", []), ("b", []), ("c", ["a", "b"])))
    made = re.search(r"Created (\S+?)[:,.]?\s", repo.wavedeck("new", "Add search", "--yes").stdout)[1]
    repo.write("../agent", AGENT)
    repo.write("../steps", "")
    return made


def side_by_side(repo, commands):
    """Each ticket's agent runs its command, and none hands in before all have."""
    for name, command in commands.items():
        others = " || ".join(f'[ ! -e "$HOME/noted-{other}" ]' for other in commands)
        noted = f'({command}) </dev/null || exit 1; touch "$HOME/noted-{name}"'
        repo.script(name, f"{noted}; while {others}; do sleep 0.05; done")


def run_auto(repo, *targets, expect=0):
    return repo.wavedeck("run", *targets, "--headless", "--yes", "--auto", expect=expect, timeout=400)


def worked_on(repo):
    return sorted(step.split()[0] for step in repo.steps())
