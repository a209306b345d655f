"""Knows the secrets of the environment and of the files that `gates.copy` hands out, and masks them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|_PAT$|_DSN$", re.IGNORECASE)
SECRET_IN_FILE = re.compile(r"AUTH(?!OR)|WEBHOOK|SALT|PRIVATE|PASS$|PWD", re.IGNORECASE)
URL_PASSWORD = re.compile(r"://[^/\s:]*:([^/\s]+)@")
# NAME=value, name: value and "name": "value", as in .env, .npmrc, INI, TOML, YAML and JSON.
ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s"'{\[]+))"""
)
RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?![/~])(?!\S*[a-z]{12})[\w+/=-]{24,}")
# Masking these would garble every ticket that uses the word.
ORDINARY_WORDS = frozenset(
    {"password", "postgres", "changeme", "development", "production", "localhost", "disabled", "required"}
)
# The fields of the engine's inputs that hold words, and not commits, paths or codes.
TEXT_FIELDS = frozenset(
    {"text", "screen", "detail", "question", "options", "tail", "reason", "trouble", "waits_for", "weakens"}
    | {"command", "asks"}
)
WRAP = r"[\s│┃║]{0,200}+"  # What a terminal or a dialog's frame may put between two characters.
SHORTEST, LONGEST, SHORTEST_PIECE = 8, 4096, 6
MAX_SECRETS, MAX_FILES, MAX_FILE_BYTES = 2_000, 1_000, 256 << 10

Masked = TypeVar("Masked")


class Secrets:
    """It never forgets one, since a worktree keeps its copy of a secret that has been replaced."""

    def __init__(self) -> None:
        # Replaced whole, as a thread may learn while the loop masks. The longest comes first.
        self._labels: dict[str, str] = {}
        self._patterns: dict[str, re.Pattern[str]] = {}
        self._read: dict[Path, tuple[int, int]] = {}

    def learn(self, env: Mapping[str, str]) -> None:
        named = ((name, value) for name, value in env.items() if _is_secret(name, value))
        self._add((value, f"[${name}]") for name, value in named)

    def learn_files(self, root: Path, patterns: Iterable[str]) -> None:
        """Blocks. A file is read again only once it has changed."""
        for pattern in patterns:
            found = (
                inner
                for path in root.glob(pattern)
                for inner in (path.rglob("*") if path.is_dir() else [path])
            )
            for path in islice(found, MAX_FILES):
                with suppress(OSError):
                    facts = path.stat()
                    version = (facts.st_mtime_ns, facts.st_size)
                    if path.is_file() and facts.st_size <= MAX_FILE_BYTES and self._read.get(path) != version:
                        if _may_hold_secrets(path, named=path.match(pattern)):
                            self._add(_secrets_in(path.name, path.read_text("utf-8-sig", "replace")))
                        self._read[path] = version

    def _add(self, found: Iterable[tuple[str, str]]) -> None:
        labels: dict[str, str] = {}
        for value, label in islice(found, MAX_SECRETS):
            lines = re.split(r"\r?\n|\\n", value)
            forms = (value, json.dumps(value)[1:-1], *URL_PASSWORD.findall(value), *lines)
            labels |= {form.strip(): label for form in forms if not form.startswith("-----")}
        new = {s: label for s, label in labels.items() if SHORTEST <= len(s) <= LONGEST}
        known = list(
            ({s: label for s, label in new.items() if s.lower() not in ORDINARY_WORDS} | self._labels).items()
        )
        self._labels = dict(sorted(known, key=lambda pair: -len(pair[0])))

    def mask(self, text: str) -> str:
        """Also finds a secret that is wrapped over lines, or cut by the start or the end of the text."""
        if not text or not self._labels:
            return text
        squeezed = re.sub(r"[\s│┃║]+", "", text)
        for secret, label in self._labels.items():
            letters = "".join(secret.split())
            if letters in squeezed:
                text = label.join(self._pattern(letters).split(text))
            if not secret.startswith(("/", "~")) and "://" not in secret:
                text = _without_cut_ends(text, secret, label)
        return text

    def _pattern(self, letters: str) -> re.Pattern[str]:
        if letters not in self._patterns:
            self._patterns[letters] = re.compile(WRAP.join(map(re.escape, letters)))
        return self._patterns[letters]

    def mask_texts(self, value: Masked, *, is_text: bool = False) -> Masked:
        """An input of the engine, with every text masked. All that is stored comes this way."""
        masked: Any = value
        if isinstance(value, str) and is_text:
            masked = self.mask(value)
        elif isinstance(value, tuple):
            masked = tuple(self.mask_texts(inner, is_text=is_text) for inner in value)
        elif is_dataclass(value) and not isinstance(value, type) and self._labels:
            inside = {f.name: getattr(value, f.name) for f in fields(value)}
            masked = replace(
                value, **{n: self.mask_texts(v, is_text=n in TEXT_FIELDS) for n, v in inside.items()}
            )
        return masked  # type: ignore[no-any-return]

    def reveal(self, text: str) -> str:
        """For an answer that the operator typed to a program which asks for the secret itself."""
        return next((secret for secret, label in self._labels.items() if label == text), text)


def _is_secret(name: str, value: str) -> bool:
    return bool(SECRET_NAME.search(name) or URL_PASSWORD.search(value))


def _may_hold_secrets(path: Path, *, named: bool) -> bool:
    """A copied folder may be a whole tree of libraries, whose code is full of keys and tokens."""
    return named or not (
        path.suffix in (".js", ".mjs", ".cjs", ".ts", ".map", ".py", ".pyc", ".md", ".h", ".c", ".so")
        or {"node_modules", "site-packages", "vendor"}.intersection(path.parts)
    )


def _secrets_in(file: str, text: str) -> Iterator[tuple[str, str]]:
    if "\0" in text:
        return
    for name, *values in ASSIGNMENT.findall(text):
        value = "".join(values)
        if _is_secret(name, value) or SECRET_IN_FILE.search(name) or RANDOM.fullmatch(value):
            yield value, f"[${name}]"
    # A private key, or a file that is one token.
    words = text.split()
    for word in words if len(words) == 1 or "PRIVATE KEY-----" in text else ():
        if RANDOM.fullmatch(word) or (len(words) == 1 and SECRET_NAME.search(file) and "=" not in word[:-2]):
            yield word, f"[{json.dumps(file)[1:-1]}]"


def _without_cut_ends(text: str, secret: str, label: str) -> str:
    start = secret.find(text[:SHORTEST_PIECE], 1)
    if start > 0 and len(secret) - start >= SHORTEST_PIECE and text.startswith(secret[start:]):
        text = label + text[len(secret) - start :]
    end = text.rfind(secret[:SHORTEST_PIECE], -len(secret))
    return text[:end] + label if end >= 0 and secret.startswith(text[end:].rstrip("…")) else text
