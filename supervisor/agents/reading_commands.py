"""Tells the commands that only read, and only within the work folder. Any other is asked about."""
# ruff: noqa: SIM905

import fnmatch
import glob
import os
import re
from dataclasses import dataclass
from itertools import islice

MOST_MATCHES = 2000
NEVER = r"\b\B"
# Each program, with the options by which it writes, runs something, or follows links wherever they lead.
# A long option may be cut short, so its first letters are enough.
READERS = {
    **dict.fromkeys(
        "cat head tail nl tac cut tr cmp comm stat basename dirname realpath readlink pwd true false "
        "echo which test od sha256sum shasum".split(),
        NEVER,
    ),
    **dict.fromkeys(("grep", "egrep", "fgrep"), r"-[a-zA-Z]*[RS]|--der"),
    **dict.fromkeys(("ls", "du"), r"-\w*L|--de?r|--files0"),
    "wc": r"--f",
    "diff": r"-\w*r|--rec",
    "file": r"-\w*[Cf]|--co|--f",
    "uniq": NEVER,
    "sort": r"-\w*[oT]|--(?:o|co|t|fil)",
    "tree": r"-\w*[olR]",
    "rg": r"-[a-zA-Z]*[Lz]|--(?:pre$|pre=|hostname-bin|follow|search-zip)",
    "find": r"-(?:exec|ok|delete|fprint|fls|follow|files0|[A-Z]*L)",
    "jq": r".*(?:\benv\b|\$ENV|\b(?:import|include)\b)",
    "sed": r"-(?![nEr]+$)",
    "git": r"-\w*O|--(?:op|ou|no-ind|textc|filt)",
}
# The first operand of these is a pattern or a script, which may look like a path.
TAKES_TEXT = ("grep", "egrep", "fgrep", "rg", "sed", "jq", "echo", "tr")
_REGEX = r"(?:[^/\\\[\n]|\\[^\n]|\[\^?[\w .,:-]+\])*"
_ADDRESS = rf"(?:\+?\d+|\$|/{_REGEX}/)"
SED_PRINTS = re.compile(
    rf"(?:(?:{_ADDRESS}(?:,{_ADDRESS})?)? ?(?:[pqd=]|s/{_REGEX}/{_REGEX}/[gp]*)(?:; ?|\Z))+"
)
# These read in some forms only. The verbs of git that always do are among every agent's own rules.
READING_FORMS = re.compile(
    r"git (?:grep|ls-tree|cat-file|rev-list|shortlog|describe|check-ignore|stash list)(?: .*)?"
    r"|git branch(?: (?:-[arv]+|--list|--all|--show-current))*"
    r"|backlog task (?:[a-zA-Z]+-)?\d[\d.]*(?: --plain)?|bd comments \w+-[\w.-]+(?: --json)?"
)
TRACKER_READS = (
    *(f"bd {verb} *" for verb in ("prime", "show", "list", "search", "blocked", "dep tree")),
    *("bd ready", "bd ready --json"),  # With another option it claims a ticket.
    *(f"backlog {verb} *" for verb in ("instructions", "search", "task view", "task list", "doc view")),
    *(f"task-master {verb} *" for verb in ("list", "show", "next")),
)
GITHUB_READS = ("gh issue view *", "gh issue list *")


def reading_regexes() -> dict[str, str]:
    """For an agent with no hooks: how a reading command starts in a JSON string, and the exceptions to that.

    They cannot look at the files, so whatever might name a path outside or hide an option is an exception.
    Gemini CLI takes no lookahead, and ends each argument with a NUL.
    """
    doubtful = r"[~$`{<]|\.\.|[ /]\.[*?\[]|>[^&/]|>/[^d]|[^\w*.>]/| -\w+/| -\w*['\\]| \\\\"
    options = {name: READERS[name] for name in sorted(READERS.keys() - {"sed", "uniq", "jq", "git"})}
    starts = {f'{name}[ "]': (name, given.replace("$", r"\b")) for name, given in options.items()}
    starts |= {r"cd \w": ("cd", NEVER), r"sed -n '?\d[\d,]*p'? \w": ("sed -n", "-")}
    return {
        start: rf"{name}[^\x00]*(?:{doubtful}|[ '\x22](?:{given}))" for start, (name, given) in starts.items()
    }


@dataclass(frozen=True)
class ShellPlace:
    """The work folder, and each folder that the shell may be in."""

    root: str
    folders: frozenset[str]

    @classmethod
    def at(cls, root: os.PathLike[str], folder: str = "") -> "ShellPlace":
        return cls(os.path.realpath(root), frozenset([os.path.realpath(os.path.join(root, folder))]))

    def after(self, words: list[str], *, surely: bool) -> "ShellPlace":
        if words[0] not in ("cd", "pushd", "popd"):
            return self
        plain = len(words) == 2 and not re.search(r"^[-~+]|[*?\0]", words[1]) and len(self.folders) < 16
        moved = {os.path.realpath(os.path.join(old, words[1] if plain else "/")) for old in self.folders}
        return ShellPlace(self.root, frozenset(moved if surely else moved | self.folders))

    def only_reads(self, words: list[str]) -> bool:
        program, *arguments = words
        if any("\0" in word for word in words) or not all(map(self._holds, self.folders)):
            return False
        if program == "cd":
            return all(map(self._holds, self.after(words, surely=True).folders))
        if program in ("git", "backlog", "bd"):
            if not READING_FORMS.fullmatch(" ".join(words)):
                return False
        elif program not in READERS:
            return False
        if any(re.match(READERS.get(program, NEVER), word, re.DOTALL) for word in arguments):
            return False
        operands = [word for word in arguments if word == "-" or not word.startswith("-")]
        if program == "sed" and not (operands and SED_PRINTS.fullmatch(operands[0])):
            return False
        if program == "uniq" and (len(operands) > 1 or re.search(r"[*?]| -- ", " ".join(words))):
            return False  # It writes to a second file.
        lists = any(re.match(r"-[a-zA-Z]*[ef]|--(?:file|regexp)", word) for word in arguments)
        text = operands[0] if program in TAKES_TEXT and operands and not lists else None
        return all(self._stays_inside(word, is_text=word is text) for word in arguments)

    def _stays_inside(self, word: str, *, is_text: bool) -> bool:
        if word.startswith("--"):
            word = word.partition("=")[2]
        elif word.startswith("-"):
            return not re.search(r"/.|~|\.\.", word)
        climbs = any(part[:1] == "." and fnmatch.fnmatchcase("..", part) for part in _wild_parts(word))
        if word.startswith("~") or climbs:
            return False
        for path in (os.path.join(folder, word) for folder in self.folders if word != os.devnull):
            if not self._holds(path) and (not is_text or os.path.lexists(path)):
                return False
            matches = list(islice(glob.iglob(path), MOST_MATCHES)) if _wild_parts(word) else []
            if len(matches) == MOST_MATCHES or not all(map(self._holds, matches)):
                return False
        return True

    def _holds(self, path: str) -> bool:
        return os.path.commonpath([self.root, os.path.realpath(path)]) == self.root


def _wild_parts(word: str) -> list[str]:
    return [part for part in word.split("/") if "*" in part or "?" in part]
