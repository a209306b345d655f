"""A scripted stand-in for a coding agent. It has no model, but its edits, tests and commits are real."""

import json
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

from .scenario import CHECK, TICKETS
from .stand_in_screen import BOLD, DIM, GREEN, RED, RESET, YELLOW, StandInScreen

FEES = Path("shop/fees.py")
CONFLICT_MARKER = re.compile(r"^([<=>|])\1{6}.*\n", re.MULTILINE)
LINE_COMMENT = re.compile(r"^((?:shop|tests)/\w+\.py):(\d+).*\n(?:>.*\n)+(.+(?:\n.+)*)", re.MULTILINE)
# Made-up models, each with its dollars for a million tokens of input, of output and from the cache.
MODELS = {"ticket": ("stand-in-large", 5, 25, 0.5), "reviewer": ("stand-in-small", 2, 10, 0.2)}


class StandIn:
    def __init__(self, screen: StandInScreen) -> None:
        self.screen = screen
        self.name = os.environ["WAVEDECK_TICKET"]
        self.ticket = TICKETS[self.name]
        self.context = 14_000  # Tokens.
        self.cases = " and ".join(name.replace("_", " ") for name in self.ticket.cases)

    def think(self, doing: str, seconds: float) -> None:
        """Works for a while, and reports what a real agent might have spent on that."""
        self.screen.work(doing, seconds)
        model, *prices = MODELS[os.environ["WAVEDECK_ROLE"]]
        tokens = (
            round(seconds * (4_000 + 12 * len(self.ticket.code))),
            round(seconds * 1_400),
            self.context * 4,
        )
        self.context += tokens[0] + tokens[1]
        line = dict(zip(("input_tokens", "output_tokens", "cache_read_tokens"), tokens, strict=True))
        cost = sum(count * price for count, price in zip(tokens, prices, strict=True)) / 1e6
        told = {"hook_event_name": "Usage", "id": uuid.uuid4().hex, "model": model, "cost_usd": cost}
        with open(os.environ["WAVEDECK_HOOKS"], "a", encoding="utf-8") as hooks:
            hooks.write(json.dumps(told | line) + "\n")

    def take(self, prompt: str) -> None:
        if os.environ["WAVEDECK_ROLE"] == "reviewer":
            self.review()
        elif '"plan":' in prompt:
            self.plan()
        elif CONFLICT_MARKER.search(FEES.read_text()):
            self.resolve_conflict()
        elif not self.ticket.test_file.exists():
            self.implement()
        elif self.ticket.slip and self.ticket.slip[0] in self.ticket.source_file.read_text():
            self.correct_slip()
        elif comments := LINE_COMMENT.findall(prompt):
            self.act_on_comments(comments)
        else:
            self.think("Thinking", 1)
            self.screen.say("My script for this ticket is played out, so I can only hand in the same work.")
            self.report("done", summary=self.ticket.title)

    def review(self) -> None:
        self.screen.say(f"Reading {self.name}: {self.ticket.body}")
        self.think("Reviewing", 2)
        self.screen.say("It does the ticket and nothing more.", GREEN)
        self.report("done", outputs={"verdict": "pass"})

    def plan(self) -> None:
        self.screen.say(self.ticket.body)
        self.think("Planning", 2)
        steps = [
            f"1. Add {self.ticket.source_file}.",
            f"2. Test in {self.ticket.test_file} that it {self.cases}.",
        ]
        self.screen.say("The plan:")
        self.screen.show(steps, "")
        self.report("done", outputs={"plan": "\n".join(steps)})

    def implement(self) -> None:
        ticket, screen = self.ticket, self.screen
        if ticket.source_file.exists():
            screen.say(f"{ticket.source_file} is already written, so I carry on from there.")
        else:
            screen.say(ticket.body)
            self.think("Reading the project", 2.5)
            self.write(ticket.source_file, ticket.first_attempt)
            if ticket.quirk == "hangs":
                screen.work("Waiting for the model", None)
            if ticket.quirk == "asks" and not self.may_look_up_postcodes():
                return
        if ticket.quirk == "fee" and f'"{ticket.module}"' not in FEES.read_text():
            self.think("Editing", 1)
            FEES.write_text(FEES.read_text().replace("FEES = [\n", f'FEES = [\n    "{ticket.module}",\n'))
            screen.say(f"{BOLD}Edit{RESET} {FEES}")
            screen.show([f'+     "{ticket.module}",'], GREEN)
        self.think("Writing tests", 2)
        self.write(ticket.test_file, ticket.tests)
        if ticket.slip:
            screen.say("That is simple enough not to need a test run.", YELLOW)
        else:
            self.run_tests()
        self.hand_in(ticket.title, f"Added {ticket.source_file}, and tests that it {self.cases}.")

    def may_look_up_postcodes(self) -> bool:
        self.think("Thinking", 1.5)
        if self.screen.ask_permission(
            "pip install postcodes", "To look up real postcodes. Nothing will be run."
        ):
            self.screen.say("Thank you. Being a stand-in, I install nothing, and keep to the pattern.")
            return True
        self.screen.say("Denied. I can do without it.", RED)
        return False

    def correct_slip(self) -> None:
        self.screen.say("The check failed, so I should have run the tests.", RED)
        self.run_tests()
        self.think("Finding the cause", 1.5)
        self.ticket.source_file.write_text(self.ticket.code)
        self.screen.say(f"{BOLD}Edit{RESET} {self.ticket.source_file}")
        self.screen.show([f"- {self.ticket.slip[0]}"], RED)
        self.screen.show([f"+ {self.ticket.slip[1]}"], GREEN)
        self.run_tests()
        self.hand_in("Take discount codes in any case")

    def act_on_comments(self, comments: list[tuple[str, str, str]]) -> None:
        self.screen.say("Having no model, I answer a comment by writing it into the code, above its line.")
        self.think("Reading the comments", 1.5)
        # From the end, so that the earlier lines keep their numbers.
        for path, number, text in sorted(comments, key=lambda comment: -int(comment[1])):
            lines, at = Path(path).read_text().splitlines(), int(number) - 1
            line = "".join(lines[at : at + 1])
            notes = [f"{line.removesuffix(line.lstrip())}# {words}" for words in text.splitlines()]
            Path(path).write_text("\n".join([*lines[:at], *notes, *lines[at:], ""]))
            self.screen.say(f"{BOLD}Edit{RESET} {path}")
            self.screen.show([f"+ {note}" for note in notes], GREEN)
        self.run_tests()
        self.hand_in("Note what the review said")

    def resolve_conflict(self) -> None:
        self.screen.say(f"Another ticket has added its fee to {FEES}. Both belong there.", YELLOW)
        self.screen.show(FEES.read_text().partition("FEES = [\n")[2].partition("]")[0].splitlines())
        self.think("Resolving the conflict", 2)
        FEES.write_text(CONFLICT_MARKER.sub("", FEES.read_text()))
        self.run_tests()
        self.hand_in("Keep both fees")

    def write(self, path: Path, text: str) -> None:
        path.write_text(text)
        self.screen.say(f"{BOLD}Write{RESET} {path}")
        for line in text.splitlines():
            self.screen.show([f"+ {line}"], GREEN)
            self.screen.work("Writing", 0.07)

    def run_tests(self) -> None:
        self.screen.work("Running the tests", 0.5)
        self.run("python -m unittest", [sys.executable, *CHECK])

    def hand_in(self, message: str, summary: str = "") -> None:
        self.screen.work("Committing", 0.5)
        subprocess.run(["git", "add", "shop", "tests"], capture_output=True)
        self.run("git commit", ["git", "commit", "-m", message])
        self.report("done", summary=summary or f"{message}.")

    def run(self, shown: str, command: list[str]) -> None:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.screen.say(f"{BOLD}Run{RESET} {shown}", RED if done.returncode else GREEN)
        self.screen.show([line for line in done.stdout.splitlines() if line.strip("-= ")][-5:])

    def report(self, status: str, **fields: object) -> None:
        self.screen.say(f"Reported {status}.", GREEN)
        Path(os.environ["WAVEDECK_REPORT"]).write_text(json.dumps({"status": status, **fields}))


def run_stand_in() -> None:
    screen = StandInScreen(pace=float(sys.argv[1]))
    agent = StandIn(screen)
    role = os.environ["WAVEDECK_ROLE"].replace("ticket", "author")
    screen.print(
        f"{BOLD}Scripted stand-in{RESET} {DIM}· {role} of {agent.name} · {agent.ticket.title}{RESET}"
    )
    screen.work("Reading", 0)
    agent.take(Path(sys.argv[2]).read_text(encoding="utf-8"))
    while True:
        agent.take(screen.listen())


if __name__ == "__main__":
    run_stand_in()
