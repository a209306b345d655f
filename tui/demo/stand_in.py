"""A scripted stand-in for a coding agent. It has no model, but its edits, tests and commits are real."""

import json
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

from .scenario import CHECK, PARTS
from .stand_in_screen import BOLD, DIM, GREEN, RED, RESET, YELLOW, StandInScreen

FEES = Path("shop/fees.py")
CONFLICT_MARKER = re.compile(r"^([<=>|])\1{6}.*\n", re.MULTILINE)
LINE_COMMENT = re.compile(r"^((?:shop|tests)/\w+\.py):(\d+).*\n(?:>.*\n)+(.+(?:\n.+)*)", re.MULTILINE)
# Made-up models, each with its dollars for a million tokens of input, of output and from the cache.
MODELS = {"ticket": ("stand-in-large", 5, 25, 0.5), "reviewer": ("stand-in-small", 2, 10, 0.2)}


class StandIn:
    def __init__(self, stage: StandInScreen) -> None:
        self.stage = stage
        self.ticket = os.environ["WAVEDECK_TICKET"]
        self.part = PARTS[self.ticket]
        self.context = 14_000  # Tokens.
        self.cases = " and ".join(name.replace("_", " ") for name in self.part.cases)

    def think(self, doing: str, seconds: float) -> None:
        """Works for a while, and reports what a real agent might have spent on that."""
        self.stage.work(doing, seconds)
        model, *prices = MODELS[os.environ["WAVEDECK_ROLE"]]
        tokens = round(seconds * (4_000 + 12 * len(self.part.code))), round(seconds * 1_400), self.context * 4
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
        elif not self.part.test_file.exists():
            self.implement()
        elif self.part.slip and self.part.slip[0] in self.part.source_file.read_text():
            self.correct_slip()
        elif comments := LINE_COMMENT.findall(prompt):
            self.act_on_comments(comments)
        else:
            self.think("Thinking", 1)
            self.stage.say("My script for this ticket is played out, so I can only hand in the same work.")
            self.report("done", summary=self.part.title)

    def review(self) -> None:
        self.stage.say(f"Reading {self.ticket}: {self.part.body}")
        self.think("Reviewing", 2)
        self.stage.say("It does the ticket and nothing more.", GREEN)
        self.report("done", outputs={"verdict": "pass"})

    def plan(self) -> None:
        self.stage.say(self.part.body)
        self.think("Planning", 2)
        steps = [
            f"1. Add {self.part.source_file}.",
            f"2. Test in {self.part.test_file} that it {self.cases}.",
        ]
        self.stage.say("The plan:")
        self.stage.show(steps, "")
        self.report("done", outputs={"plan": "\n".join(steps)})

    def implement(self) -> None:
        part, stage = self.part, self.stage
        if part.source_file.exists():
            stage.say(f"{part.source_file} is already written, so I carry on from there.")
        else:
            stage.say(part.body)
            self.think("Reading the project", 2.5)
            self.write(part.source_file, part.first_attempt)
            if part.quirk == "hangs":
                stage.work("Waiting for the model", None)
            if part.quirk == "asks" and not self.may_look_up_postcodes():
                return
        if part.quirk == "fee" and f'"{part.module}"' not in FEES.read_text():
            self.think("Editing", 1)
            FEES.write_text(FEES.read_text().replace("FEES = [\n", f'FEES = [\n    "{part.module}",\n'))
            stage.say(f"{BOLD}Edit{RESET} {FEES}")
            stage.show([f'+     "{part.module}",'], GREEN)
        self.think("Writing tests", 2)
        self.write(part.test_file, part.tests)
        if part.slip:
            stage.say("That is simple enough not to need a test run.", YELLOW)
        else:
            self.run_tests()
        self.hand_in(part.title, f"Added {part.source_file}, and tests that it {self.cases}.")

    def may_look_up_postcodes(self) -> bool:
        self.think("Thinking", 1.5)
        if self.stage.ask_permission(
            "pip install postcodes", "To look up real postcodes. Nothing will be run."
        ):
            self.stage.say("Thank you. Being a stand-in, I install nothing, and keep to the pattern.")
            return True
        self.stage.say("Denied. I can do without it.", RED)
        return False

    def correct_slip(self) -> None:
        self.stage.say("The check failed, so I should have run the tests.", RED)
        self.run_tests()
        self.think("Finding the cause", 1.5)
        self.part.source_file.write_text(self.part.code)
        self.stage.say(f"{BOLD}Edit{RESET} {self.part.source_file}")
        self.stage.show([f"- {self.part.slip[0]}"], RED)
        self.stage.show([f"+ {self.part.slip[1]}"], GREEN)
        self.run_tests()
        self.hand_in("Take discount codes in any case")

    def act_on_comments(self, comments: list[tuple[str, str, str]]) -> None:
        self.stage.say("Having no model, I answer a comment by writing it into the code, above its line.")
        self.think("Reading the comments", 1.5)
        # From the end, so that the earlier lines keep their numbers.
        for path, number, text in sorted(comments, key=lambda comment: -int(comment[1])):
            lines, at = Path(path).read_text().splitlines(), int(number) - 1
            line = "".join(lines[at : at + 1])
            notes = [f"{line.removesuffix(line.lstrip())}# {words}" for words in text.splitlines()]
            Path(path).write_text("\n".join([*lines[:at], *notes, *lines[at:], ""]))
            self.stage.say(f"{BOLD}Edit{RESET} {path}")
            self.stage.show([f"+ {note}" for note in notes], GREEN)
        self.run_tests()
        self.hand_in("Note what the review said")

    def resolve_conflict(self) -> None:
        self.stage.say(f"Another ticket has added its fee to {FEES}. Both belong there.", YELLOW)
        self.stage.show(FEES.read_text().partition("FEES = [\n")[2].partition("]")[0].splitlines())
        self.think("Resolving the conflict", 2)
        FEES.write_text(CONFLICT_MARKER.sub("", FEES.read_text()))
        self.run_tests()
        self.hand_in("Keep both fees")

    def write(self, path: Path, text: str) -> None:
        path.write_text(text)
        self.stage.say(f"{BOLD}Write{RESET} {path}")
        for line in text.splitlines():
            self.stage.show([f"+ {line}"], GREEN)
            self.stage.work("Writing", 0.07)

    def run_tests(self) -> None:
        self.stage.work("Running the tests", 0.5)
        self.run("python -m unittest", [sys.executable, *CHECK])

    def hand_in(self, message: str, summary: str = "") -> None:
        self.stage.work("Committing", 0.5)
        subprocess.run(["git", "add", "shop", "tests"], capture_output=True)
        self.run("git commit", ["git", "commit", "-m", message])
        self.report("done", summary=summary or f"{message}.")

    def run(self, shown: str, command: list[str]) -> None:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.stage.say(f"{BOLD}Run{RESET} {shown}", RED if done.returncode else GREEN)
        self.stage.show([line for line in done.stdout.splitlines() if line.strip("-= ")][-5:])

    def report(self, status: str, **fields: object) -> None:
        self.stage.say(f"Reported {status}.", GREEN)
        Path(os.environ["WAVEDECK_REPORT"]).write_text(json.dumps({"status": status, **fields}))


def run_stand_in() -> None:
    stage = StandInScreen(pace=float(sys.argv[1]))
    agent = StandIn(stage)
    role = os.environ["WAVEDECK_ROLE"].replace("ticket", "author")
    stage.print(f"{BOLD}Scripted stand-in{RESET} {DIM}· {role} of {agent.ticket} · {agent.part.title}{RESET}")
    stage.work("Reading", 0)
    agent.take(Path(sys.argv[2]).read_text(encoding="utf-8"))
    while True:
        agent.take(stage.listen())


if __name__ == "__main__":
    run_stand_in()
