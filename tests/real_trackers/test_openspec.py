"""OpenSpec's own program reads back what a run has ticked."""

import json
import subprocess

from tests.e2e.test_lists import ticks
from tests.trackers.boards import write

from .installs import from_npm

LIST = "openspec/changes/cart/tasks.md"
TEXT = (
    "## 1. Store\r\n- [X] 1.1 Table\r\n* [ ] 1.2 Index\r\n\t- [ ] 1.2.1 Deep\r\n## 2. Page\r\n- [ ] 2.1 List"
)


def test_openspec_counts_what_has_landed_and_archives_it(repo):
    folder = from_npm("@fission-ai/openspec", "openspec")
    quiet = {"OPENSPEC_TELEMETRY": "0", "DO_NOT_TRACK": "1", "CI": "true"}
    env = repo.env | quiet | {"PATH": f"{folder}:{repo.env['PATH']}"}

    def openspec(*arguments):
        return subprocess.check_output(["openspec", *arguments], cwd=repo.root, env=env, text=True)

    def progress():
        [change] = json.loads(openspec("list", "--json"))["changes"]
        return change["completedTasks"], change["totalTasks"], change["status"]

    openspec("init", "--tools", "none")
    openspec("new", "change", "cart")
    write(repo.root, {LIST: TEXT, "openspec/changes/cart/proposal.md": "## Why\nTo sell.\n"})
    repo.settings()
    repo.commit()
    repo.script("cart.1", ticks("1.2 ", LIST))
    repo.wavedeck("set-status", "cart.2", "backlog")
    repo.wavedeck("run", "cart.1", "--yes", "--auto", "--headless")
    assert progress() == (3, 4, "in-progress")
    repo.wavedeck("set-status", "cart.2", "todo")
    repo.wavedeck("run", "cart", "--yes", "--auto", "--headless")
    assert progress() == (4, 4, "complete")
    assert (repo.root / LIST).read_bytes().decode() == TEXT.replace("[ ]", "[x]")
    openspec("archive", "cart", "--yes", "--skip-specs", "--no-validate")
    assert "There is no epic cart" in repo.wavedeck("plan", "cart", expect=1).stderr
