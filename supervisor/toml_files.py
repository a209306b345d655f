"""Reads the TOML of settings, profiles and themes, within limits that keep any file from doing harm."""

import math
import os
import re
import stat
import tomllib
from pathlib import Path
from typing import Any

from .errors import Refusal

MAX_FILE_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_ITEMS = 10_000
MAX_TEXT_BYTES = 100_000  # Linux takes no longer argument than 128 KiB.
MAX_DIGITS = 100
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_LARGE = f"a number over the limit of {MAX_DIGITS} digits"

# A string that is never closed ends with its line or the file, so that no text is scanned twice.
TEXT_OR_COMMENT = re.compile(
    r'"""(?:[^\\"]|\\.?|"(?!""))*+"{0,5}|\'\'\'(?:[^\']|\'(?!\'\'))*+\'{0,5}'
    r'|"(?:[^\\"\n]|\\.?)*+"?|\'[^\'\n]*+\'?|#[^\n]*',
    re.DOTALL,
)
HAZARD = re.compile(
    r"(?P<opens>[\[{])|(?P<closes>[\]}])|(?<![\w-])(?P<key>[\w-]++)[ \t]*+="
    rf"|(?P<dotted>(?:\.[ \t]*+[\w-]++[ \t]*+){{{MAX_DEPTH}}})"
    rf"|(?<![\w-])(?P<number>[+-]?\d\w{{{MAX_DIGITS}}})"
)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        # A pipe would keep a plain `open` waiting for a writer.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode) and not path.samefile(os.devnull):
                raise Refusal(f"{path}: not a regular file. Replace it with one, within the limit of 1 MiB.")
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{path}: {error}. Correct the file and try again.") from None
    return parse_toml(content, str(path))


def parse_toml(content: bytes, origin: str) -> dict[str, Any]:
    if len(content) > MAX_FILE_BYTES:
        raise Refusal(f"{origin}: the file is over the limit of 1 MiB. Shorten it.")
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise Refusal(f"{origin}: not UTF-8 text. Save it as UTF-8.") from None
    try:
        _check_syntax(text)
        table = tomllib.loads(text)
        _check_value(table, ())
    except ValueError as error:
        raise Refusal(f"{origin}: {str(error)[:500]}. Correct the file and try again.") from None
    return table


def _check_syntax(text: str) -> None:
    """For what the parser would not survive: it recurses, and a dotted key costs its length squared."""
    bare = TEXT_OR_COMMENT.sub(lambda found: "_" * (found[0][0] != "#") + "\n" * found[0].count("\n"), text)
    depth, key = 0, ""
    for found in HAZARD.finditer(bare):
        key = found["key"] or key
        depth += bool(found["opens"]) - bool(found["closes"])
        if depth > MAX_DEPTH or found["dotted"] or found["number"]:
            line = bare.count("\n", 0, found.start()) + 1
            name = f"{found['dotted'][:20]}…" if found["dotted"] else key[:40]
            raise ValueError(f"{name} (line {line}): {TOO_LARGE if found['number'] else TOO_DEEP}")


def _check_value(value: object, keys: tuple[str, ...]) -> None:
    if fault := TOO_DEEP if len(keys) > MAX_DEPTH else _fault_of(value):
        raise ValueError(f"{'.'.join(key[:40] for key in keys[:6]) or 'the file'}: {fault}")
    if isinstance(value, dict):
        for key, inner in value.items():
            _check_value(key, keys)
            _check_value(inner, (*keys, key))
    elif isinstance(value, list):
        for inner in value:
            _check_value(inner, keys)


def _fault_of(value: object) -> str | None:
    match value:
        case dict() | list() if len(value) > MAX_ITEMS:
            return f"over the limit of {MAX_ITEMS:,} entries"
        case str() if "\0" in value:
            return "holds a NUL character, which no command or path can"
        case str() if len(value.encode()) > MAX_TEXT_BYTES:
            return f"text over the limit of {MAX_TEXT_BYTES:,} bytes"
        case float() if not math.isfinite(value):
            return "must be a finite number"
    return None
