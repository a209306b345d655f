"""Makes screenshots/ from the installed console, running the demo in a real terminal.

With the argument `morning`, it makes only those of the summary and of `--all`; with `review`, the review's.
"""

import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.console.picture import picture
from tests.console.review_scene import shoot_reviews
from tests.support.repo import BIN, Repo
from tests.support.terminal import Terminal
from tests.support.waiting import until
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client
from wavedeck.tui.demo import EPIC, create_demo

FOLDER = Path(__file__).parents[1] / "screenshots"
LARGE, SMALL = (140, 40), (80, 24)
THEMES = ("light", "high-contrast", "colour-blind", "terminal")
PACE = 4
SETTLE = 0.8


class Studio:
    def __init__(self, repo, stack):
        self.repo, self.stack = repo, stack
        self.client = open_client(Project.find(repo.root))

    def console(self, size, *flags, **env):
        folder = Path(tempfile.mkdtemp(dir=self.repo.home))
        terminal = Terminal(
            folder, [BIN / "wavedeck", *flags], cwd=self.repo.root, env=self.repo.env | env, size=size
        )
        terminal.size = size
        return self.stack.enter_context(terminal)

    def shoot(self, name, terminal, *keys, showing=""):
        if keys:
            terminal.press(*keys)
        terminal.shows(showing)
        time.sleep(SETTLE)  # For the panel's own fetch, whose text differs from run to run.
        svg = picture(terminal.screen(ansi=True), terminal.size)
        assert self.repo.home.name not in svg, f"{name} shows the scratch folder"
        (FOLDER / f"{name}.svg").write_text(svg)
        print(f"screenshots/{name}.svg")

    def play(self, reached, leaving=()):
        """Approves and merges until the scene is reached, but for some needs, given as (id, kind)."""

        def step():
            tickets = {ticket["id"]: ticket for ticket in self.client.status(EPIC)["tickets"]}
            if reached(tickets):
                return True
            for name, ticket in tickets.items():
                if (need := ticket["needs"]) and (name, need["kind"]) not in leaving:
                    with suppress(Refusal):
                        self.client.act("merge" if need["kind"] == "merge" else "approve", name)
            time.sleep(0.2)
            return False

        until(step, 900, "the scene")


def needs(ticket):
    return ticket["needs"] and ticket["needs"]["kind"]


def select(terminal, view, name):
    terminal.press(view, "/", *name, "Enter")
    terminal.shows(f"/ {name}: 1")
    terminal.press("Escape")
    terminal.shows(f"╭─ {name}  ", without="esc clear")


def main():
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="wd") as home, ExitStack() as stack:
        repo = Repo(Path(home).resolve())
        repo.root = create_demo(repo.home, PACE)
        stack.callback(repo.close)
        studio = Studio(repo, stack)
        large = studio.console(LARGE)
        large.shows("Epics")
        studio.shoot("start", large, "Enter", showing="Wave 2")
        large.press("y")
        large.shows("Started")
        small, colourless = studio.console(SMALL), studio.console(LARGE, NO_COLOR="1")

        # The scene: a dialog and a reviewed change wait, while an agent resolves a conflict.
        waiting = [("SHOP-103", "dialog"), ("SHOP-104", "merge")]
        early = [*waiting, ("SHOP-105", "merge")]
        studio.play(lambda now: now["SHOP-104"]["step"] == "implement", early)
        studio.shoot("wall", large, "4")
        studio.shoot("small-wall", small, "4")
        studio.play(lambda now: now["SHOP-108"]["moment"] or now["SHOP-108"]["commit"], early)
        select(large, "2", "SHOP-108")
        studio.shoot("waves", large, "Tab", "Tab", "Tab")
        studio.play(lambda now: needs(now["SHOP-104"]) == "merge", early)
        for terminal in (large, small, colourless):
            select(terminal, "1", "SHOP-104")
        studio.play(lambda now: now["SHOP-105"]["phase"] in ("running", "merged"), waiting)
        studio.shoot("console", large, showing="Review: pass")
        studio.shoot("no-color", colourless)
        for theme in THEMES:
            studio.shoot(f"theme-{theme}", large, "T", *theme, "Enter", "1")
        studio.shoot("diff", large, "T", *"dark", "Enter", "[", "+", showing="←→ file")
        select(large, "3", "SHOP-103")
        studio.shoot("inbox", large)
        for key, view in enumerate(("board", "waves", "inbox"), 1):
            studio.shoot(f"small-{view}", small, str(key))
        select(small, "1", "SHOP-103")
        studio.shoot("small-dialog", small)
        studio.shoot(
            "message",
            large,
            "x",
            *"Use the standard library.",
            "C-j",
            *"No new dependency.",
            showing="dependency.",
        )
        large.press("Escape")
        large.shows(without="new line")
        studio.shoot("help", large, "1", "?")
        large.press("q")

        studio.play(lambda tickets: all(ticket["phase"] in ("merged", "done") for ticket in tickets.values()))
        studio.shoot("finished", large, "2", showing="Finished in")
        studio.shoot("small-finished", small, showing="Finished in")


def billing(repo):
    """A second repository of the same user, where an agent has a question."""
    other = Repo(repo.home / "other")
    other.root = other.root.rename(other.home / "billing")
    other.env["XDG_STATE_HOME"] = str(repo.home / ".local/state")
    other.epic({"PAY-1": [], "PAY-2": ["PAY-1"], "PAY-3": []})
    titles = {
        "PAY-1": "Round refunds to the cent",
        "PAY-2": "Email the credit note",
        "PAY-3": "Log each refund",
    }
    for name, title in titles.items():
        other.write(file := f"tickets/{name}.md", other.read(file).replace(f"Part {name}", title))
    other.write("tickets/E-1.md", other.read("tickets/E-1.md").replace("The epic", "Refunds"))
    other.commit()
    other.script("PAY-1", """report '{"status":"ask","question":"Should half a cent go to the customer?"}'""")
    other.run(expect=3)
    other.wavedeck("merge", "PAY-3")
    other.await_phase("PAY-3", "merged")
    return other


def morning():
    with tempfile.TemporaryDirectory(prefix="wd") as home, ExitStack() as stack:
        repo = Repo(Path(home).resolve())
        repo.root = create_demo(repo.home, 0.5)
        stack.callback(repo.close)
        studio = Studio(repo, stack)
        repo.wavedeck("run", EPIC, "--yes", "--detach")
        stack.callback(billing(repo).close)
        waiting = [("SHOP-103", "plan"), ("SHOP-106", "merge"), ("SHOP-108", "merge")]
        studio.play(lambda now: all(needs(now[name]) == kind for name, kind in waiting), waiting)
        for prefix, size in (("", LARGE), ("small-", SMALL)):
            (terminal := studio.console(size)).shows("1 Board", "SHOP-103")
            studio.shoot(f"{prefix}summary", terminal, "W", showing="What happened")
            studio.shoot(f"{prefix}all", studio.console(size, "--all"), showing="REPOSITORIES")


def reviews():
    with tempfile.TemporaryDirectory(prefix="wd") as home, ExitStack() as stack:
        repo = Repo(Path(home).resolve())
        repo.root = create_demo(repo.home, 0.1)
        stack.callback(repo.close)
        shoot_reviews(Studio(repo, stack), LARGE, SMALL)


if __name__ == "__main__":
    scenes = {"main": main, "morning": morning, "review": reviews}
    for name in sys.argv[1:] or scenes:
        scenes[name]()
