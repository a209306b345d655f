"""Knows the secrets of the environment and of the files that `gates.copy` hands out, and masks them."""

import re
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from ...agents.states import Dialog
from ...secret_values import Found, has_random_part, secrets_among, secrets_in_file
from ...workflow.graph import Graph

# The fields of the engine's inputs that hold words, and not commits, paths or codes.
WHOLE_FIELDS = frozenset(
    {"patterns", "why_none", "instead", "text", "inputs", "outputs", "command", "waits_for", "host"}
)
CUT_FIELDS = frozenset(
    {"screen", "detail", "question", "options", "asks", "tail", "reason", "trouble", "weakens"}
)
GAP = r"[\s│┃║]{0,200}+"
LINE_BREAK = rf"(?:[ \t]{{0,200}}+[\r\n│┃║]{GAP})?"  # Of a terminal, perhaps with a dialog's frame.
SHORTEST_PIECE = 6
MAX_SECRETS, MAX_FILES, MAX_FILE_BYTES = 2_000, 1_000, 256 << 10

Masked = TypeVar("Masked")


@dataclass(frozen=True)
class _Secret:
    value: str
    label: str

    @cached_property
    def letters(self) -> str:
        return _squeezed(self.value)

    @cached_property
    def is_random(self) -> bool:
        return has_random_part(self.value)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The more that a secret is like words, the more exactly it must stand in the text."""
        if self.is_random:
            return re.compile(GAP.join(map(re.escape, self.letters)))
        spelled = rf"\s{GAP}".join(LINE_BREAK.join(map(re.escape, word)) for word in self.value.split())
        alone = rf"(?:(?<![\w/])|(?<=\\n)){spelled}(?![\w/])"  # A report's line breaks are JSON's.
        return re.compile(alone if self.value.isalpha() else spelled)


class Secrets:
    """It never forgets one, since a worktree keeps its copy of a secret that has been replaced."""

    def __init__(self) -> None:
        # Replaced whole, as a thread may learn while the loop masks. The longest comes first.
        self._known: tuple[_Secret, ...] = ()
        self.unmistakable: dict[str, str] = {}  # The labels of those that no code holds by chance, by value.
        self._adding = threading.Lock()
        self._read: dict[Path, tuple[int, int]] = {}
        self._typed: dict[tuple[str, str], str] = {}

    @property
    def count(self) -> int:
        return len(self._known)

    def learn(self, env: Mapping[str, str]) -> None:
        self._add(secrets_among(sorted(env.items())))  # Sorted, so that every start gives the same labels.

    def learn_files(self, root: Path, patterns: Iterable[str], *, into_folders: bool = True) -> None:
        """Blocks. A file is read again only once it has changed."""
        for pattern in patterns:
            found = (
                inner
                for path in root.glob(pattern)
                for inner in (path.rglob("*") if into_folders and path.is_dir() else [path])
            )
            with suppress(OSError):  # A folder may go during the walk.
                for path in islice(found, MAX_FILES):
                    if _may_hold_secrets(path, named=path.match(pattern)):
                        self._learn_file(path)

    def learn_edits(self) -> None:
        """Blocks, but searches no folder."""
        for path in list(self._read):
            self._learn_file(path)

    def _learn_file(self, path: Path) -> None:
        with suppress(OSError):
            facts = path.stat()
            version = (facts.st_mtime_ns, facts.st_size)
            if self._read.get(path) != version and path.is_file() and facts.st_size <= MAX_FILE_BYTES:
                self._add(secrets_in_file(path.name, path.read_text("utf-8-sig", "replace")))
                self._read[path] = version

    def _add(self, found: Iterable[Found]) -> None:
        listed = list(found)
        labels = dict(islice({value: label for value, (label, _) in listed}.items(), MAX_SECRETS))
        sure = [
            v for v, (_, surely) in listed if surely and v in labels and "\n" not in v and has_random_part(v)
        ]
        with self._adding:
            known = {v: _Secret(v, label) for v, label in labels.items()} | {s.value: s for s in self._known}
            self._known = tuple(sorted(known.values(), key=lambda s: (-len(s.value), s.value)))
            self.unmistakable = self.unmistakable | {value: known[value].label for value in sure}

    def mask(self, text: str, *, cut: bool = True) -> str:
        """Also finds a secret that is wrapped over lines and, in a text that may be cut, half of one."""
        if not text or not self._known:
            return text
        squeezed = _squeezed(text)
        for secret in self._known:
            if secret.letters in squeezed and (cut or secret.is_random or secret.value in text):
                text = secret.label.join(secret.pattern.split(text))
            if cut and secret.is_random and "://" not in secret.value:
                text = _without_cut_ends(text, secret.value, secret.label)
        return text

    def mask_texts(self, value: Masked, *, field: str = "") -> Masked:
        """An input of the engine, with every text masked. All that is stored comes this way."""
        masked: Any = value
        if isinstance(value, str) and (field in WHOLE_FIELDS or field in CUT_FIELDS):
            masked = self.mask(value, cut=field in CUT_FIELDS)
        elif isinstance(value, tuple):
            masked = tuple(self.mask_texts(inner, field=field) for inner in value)
        elif isinstance(value, dict):
            masked = {name: self.mask_texts(inner, field=field) for name, inner in value.items()}
        elif is_dataclass(value) and not isinstance(value, type | Graph) and self._known:  # A graph is run.
            inside = {f.name: self.mask_texts(getattr(value, f.name), field=f.name) for f in fields(value)}
            if isinstance(value, Dialog):  # Its text is a part of a screen.
                inside["text"] = self.mask(value.text)
            masked = replace(value, **inside)
        return masked  # type: ignore[no-any-return]

    def keep_typed(self, ticket: str, text: str) -> None:
        """Holds, in memory alone, what the operator gave for a program that needs it exactly."""
        if self._has_label(masked := self.mask(text, cut=False)):
            self._typed[ticket, masked] = text

    def as_typed(self, ticket: str, masked: str) -> str | None:
        """None if it held a secret, and went with the supervisor that took it."""
        return self._typed.get((ticket, masked)) if self._has_label(masked) else masked

    def _has_label(self, text: str) -> bool:
        return bool(re.search(r"\[\$[\w.-]+\]", text)) or any(s.label in text for s in self._known)


def _squeezed(text: str) -> str:
    return "".join(text.split()).replace("│", "").replace("┃", "").replace("║", "")


def _may_hold_secrets(path: Path, *, named: bool) -> bool:
    """A copied folder may be a whole tree of libraries, whose code is full of keys and tokens."""
    return named or not (
        path.suffix in (".js", ".mjs", ".cjs", ".ts", ".map", ".py", ".pyc", ".md", ".h", ".c", ".so")
        or {"node_modules", "site-packages", "vendor"}.intersection(path.parts)
    )


def _without_cut_ends(text: str, secret: str, label: str) -> str:
    start = secret.find(text[:SHORTEST_PIECE], 1)
    if start > 0 and len(secret) - start >= SHORTEST_PIECE and text.startswith(secret[start:]):
        text = label + text[len(secret) - start :]
    end = text.rfind(secret[:SHORTEST_PIECE], -len(secret))
    return text[:end] + label if end >= 0 and secret.startswith(text[end:].rstrip("…")) else text
