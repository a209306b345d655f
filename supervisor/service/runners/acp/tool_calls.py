"""What a tool call would do, as far as its updates say."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from ....agents.allowlist import LONGEST_COMMAND
from ....ansi import CONTROLS
from .untrusted import shown_line, spelled_out, string, table, tables
from .wire import ClientSetup

PATH_KEY = re.compile(r"(?i)(?:^|_|file|dir)(?:paths?|name)$|^(?:files?|dir|directory|source|destination)$")
PATCHED = re.compile(r"^[^\S\n]*\*\*\* (?:\w+ File|Move to):(.*)", re.MULTILINE)
PATTERN_KEYS = ("pattern", "glob", "include")
FOLDER_KEYS = ("cwd", "workdir", "working_dir", "directory", "dir_path")
# Any other input, such as `env`, may change what a command does.
BESIDE_A_COMMAND = re.compile(
    r"description|timeout\w*|(?:is_|run_in_)?background|initial_wait|mode|shellId|detach|risk"
)
READS, WRITES = ("read", "search"), ("edit", "delete", "move")


@dataclass
class ToolCall:
    """Each update replaces the fields that it has."""

    setup: ClientSetup
    fields: dict[str, Any] = field(default_factory=dict)
    announced: bool = False
    action: str = ""  # Equal for two calls of one tool with the same input.
    asked: bool = False
    over: bool = False
    _name: str = ""

    def patch(self, update: dict[str, Any]) -> None:
        # A request may leave out what the call has said already, such as its folder.
        given = self.given | table(update.get("rawInput"))
        self.fields |= {key: value for key, value in update.items() if value not in (None, [], "")}
        self.fields["rawInput"] = given or self.fields.get("rawInput")
        self._name = self._name or string(update.get("title")).partition(" · ")[0]

    @property
    def given(self) -> dict[str, Any]:
        return table(self.fields.get("rawInput"))

    @property
    def kind(self) -> str:
        named = (self.setup.tools.get(name) for name in (self._name, self._name.partition(": ")[0]))
        return next(filter(None, named), "") or string(self.fields.get("kind")) or "other"

    @property
    def commands(self) -> tuple[str, ...]:
        """Each runs in a shell of its own. A title is often cut short, so it is never taken for one."""
        return tuple(dict.fromkeys(self._commands_under("command") + self._commands_under("commands")))

    def _commands_under(self, key: str) -> list[str]:
        match (key, self.given.get(key)) if self.kind == "execute" else None:
            case "command", str(command):
                return [command]
            case "command" | "commands", [*texts] if all(isinstance(each, str) for each in texts):
                return texts if key == "commands" else [shlex.join(texts)]
        return []

    @property
    def is_plain_command(self) -> bool:
        whole = "".join((*self.commands, self.folder))
        is_clean = len(whole) <= LONGEST_COMMAND and not CONTROLS.search(whole)
        is_here = is_clean and self._inside(self.folder) is not None
        return bool(self.commands) and is_here and not self._beside_the_command

    @property
    def _beside_the_command(self) -> dict[str, Any]:
        """A model can add an input that its tool ignores, so no folder or command stands for another."""
        here = self._inside(self.folder)

        def is_known(key: str, value: object) -> bool:
            if key in FOLDER_KEYS and isinstance(value, str):
                return value == self.folder or (here is not None and self._inside(value) == here)
            return bool(self._commands_under(key) or BESIDE_A_COMMAND.fullmatch(key))

        return {key: it for key, it in self.given.items() if it and not is_known(key, it)}

    @property
    def folder(self) -> str:
        return next(filter(None, (string(self.given.get(key)) for key in FOLDER_KEYS)), "")

    @property
    def paths(self) -> list[str]:
        places = (*tables(self.fields.get("locations")), *tables(self.fields.get("content")))
        named = [
            *(string(each.get("path")) for each in places),
            *_paths_in(self.given or {"input": self.fields.get("rawInput")}),
        ]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def is_routine(self) -> bool:
        """Whether it only reads or edits the work folder, as every agent may."""
        if " " in str(self.given.get("command") or "") or self.given.get("commands"):
            return False  # A lone word is an editor's verb, such as `create`.
        if self.kind == "think":
            return True
        patterns = [string(self.given.get(key)) for key in PATTERN_KEYS]
        if self.kind not in READS + WRITES or any(re.search(r"^[/~]|\.\./", each) for each in patterns):
            return False
        return (bool(self.paths) or self.kind == "search") and all(map(self._may_touch, self.paths))

    def _inside(self, path: str) -> str | None:
        """Where it leads, from the work folder. None if that may be outside."""
        if path.startswith(("~", "$")) or "://" in path or not path.isprintable():
            return None
        root = os.path.realpath(self.setup.folder)
        name = os.path.relpath(os.path.realpath(os.path.join(root, path)), root)
        return None if name.partition("/")[0] == ".." else name

    def _may_touch(self, path: str) -> bool:
        if (name := self._inside(path)) is None:
            return False
        if self.kind in READS or name == self._relative(self.setup.report_file):
            return True
        return name != "." and not any(fnmatchcase(name.lower(), each) for each in self.setup.guarded)

    def _relative(self, path: str) -> str:
        return path.removeprefix(f"{self.setup.folder}/")

    @property
    def headline(self) -> str:
        if self.commands:
            return "$ " + shown_line(" ; ".join(self.commands))
        if self.kind in ("read", *WRITES) and self.paths:
            return shown_line(f"{self.kind.title()} {', '.join(map(self._relative, self.paths))}")
        return shown_line(self.fields.get("title")) or "A tool"

    @property
    def subject(self) -> str:
        """All that a person must see to approve it."""
        if self.commands:
            elsewhere = self.folder not in ("", ".", self.setup.folder)
            lines = [f"$ {command}" for command in self.commands] + [f"in {self.folder}"] * elsewhere
            rest: object = self._beside_the_command
        else:
            lines = [string(self.fields.get("title")) or "A tool", *self.paths]
            rest = self.fields.get("rawInput") or self.output
        if rest:
            lines.append(rest if isinstance(rest, str) else json.dumps(rest, ensure_ascii=False))
        return spelled_out("\n".join(lines))

    @property
    def output(self) -> str:
        blocks = (table(each.get("content")) for each in tables(self.fields.get("content")))
        said = "\n".join(filter(None, (string(block.get("text")) for block in blocks)))
        raw = self.fields.get("rawOutput")
        results = (each.get("output") or each.get("result") for each in (table(raw), *tables(raw)))
        return said or string(raw) or "\n".join(filter(None, map(string, results)))


def _paths_in(given: dict[str, Any]) -> Iterator[str]:
    for key, value in given.items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                yield from (string(inner) for name, inner in each.items() if PATH_KEY.search(name))
            elif PATH_KEY.search(key):
                yield string(each)
            else:
                yield from (path.strip() for path in PATCHED.findall(string(each)))
