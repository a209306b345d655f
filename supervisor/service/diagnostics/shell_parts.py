"""Takes a shell command apart, as far as can be done without running it."""

import re
import shlex
from typing import NamedTuple

SUBSTITUTION = re.compile(r"\$\([^()]*\)|`[^`]*`")
TOKEN = re.compile(
    r"""\#.*|(?P<redirect>\d*(?:[<>]&|&?>>?|<) *[^\s;&|()]*)|(?P<operator>&&|\|\||[;|&\n()])"""
    r"""|(?P<word>(?:\\[\s\S]|'[^']*'|"(?:\\[\s\S]|[^"\\])*+"|[^\s;&|()<>'"\\])++)"""
)
ASSIGNMENT = re.compile(r"\w+=")
# Each runs the rest of its line, and has these options that take a value.
WRAPPERS = {
    "env": ("-u", "--unset", "-C", "--chdir"),
    "timeout": ("-s", "-k", "--signal", "--kill-after"),
    "nice": ("-n",),
    **dict.fromkeys(("exec", "time", "nohup", "{", "!", "do"), ()),
}


class SimpleCommand(NamedTuple):
    words: list[str]  # From the program on.
    assigned: list[str]  # The variables set before it.
    optional: bool  # It may not run, or may fail.

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ""


def parts_of(command: str) -> list[SimpleCommand]:
    """What a substitution would give stands as `$_`. A here-document ends the reading."""
    text = SUBSTITUTION.sub("$_", SUBSTITUTION.sub("$_", command)).replace("\\\n", " ").partition("<<")[0]
    parts: list[SimpleCommand] = []
    words: list[str] = []
    before, conditions = "", 0
    for token in TOKEN.finditer(f"{text}\n"):
        if token["word"]:
            words += shlex.split(token["word"])
        elif operator := token["operator"]:
            if words:
                conditions += (words[0] in ("if", "case")) - (words[0] in ("fi", "esac"))
                parts += _unwrapped(words, optional=conditions > 0 or "||" in (before, operator))
            words, before = [], operator
    return parts


def _unwrapped(words: list[str], *, optional: bool) -> list[SimpleCommand]:
    assigned: list[str] = []
    while words and (ASSIGNMENT.match(words[0]) or words[0] in WRAPPERS):
        first, *words = words
        assigned += [first.partition("=")[0]] if first not in WRAPPERS else []
        while first in WRAPPERS and words and re.match(r"-|\d[\d.]*[smhd]?$", words[0]):
            words = words[2 if words[0] in WRAPPERS[first] else 1 :]
    if len(words) > 2 and words[0] in ("sh", "bash", "zsh") and re.fullmatch(r"-[a-km-z]*c", words[1]):
        inner = [part._replace(optional=optional or part.optional) for part in parts_of(words[2])]
        return [SimpleCommand(words[:1], assigned, optional), *inner]
    return [SimpleCommand(words, assigned, optional)]
