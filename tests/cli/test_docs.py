import re
from pathlib import Path

import click
import pytest

from wavedeck.tui.cli.entry_point import MODULES, wavedeck

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_every_command_and_flag_is_in_the_manual_and_no_other():
    manual = (DOCS / "commands.md").read_text()
    commands = [wavedeck, *(wavedeck.get_command(click.Context(wavedeck), name) for name in MODULES)]
    flags = {flag for command in commands for it in command.params for flag in it.opts if flag[:2] == "--"}
    assert set(re.findall(r"--[a-z][a-z-]+", manual)) == flags
    assert set(re.findall(r"(?:^\| |`, )`([a-z][a-z-]*)(?=[ `].* \| [A-Z])", manual, re.MULTILINE)) == set(
        MODULES
    )


@pytest.mark.slow
def test_the_first_epic_plans_as_shown_and_the_script_lands_it(repo):
    page = (DOCS / "getting-started.md").read_text()
    for name, text in re.findall(r"`(tickets/\S+)`\n\n```markdown\n(.*?)```", page, re.DOTALL):
        repo.write(name, text)
    command, shown = re.search(r"\$ wavedeck (.*?)\n(.*?)```", page, re.DOTALL).groups()
    assert repo.wavedeck(*command.split()).stdout == shown
    repo.write("my-agent", re.search(r"```sh\n(#!.*?)```", page, re.DOTALL)[1]).chmod(0o755)
    settings = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]
    repo.write(".wavedeck/config.toml", f"{settings}[gates]\ncheck = []")
    repo.wavedeck("run", "CAT-2", "--yes", "--auto")
    assert "word index" in repo.read("CAT-2.txt")
