"""A Markdown file's YAML front matter: read as people write it, and edited one value at a time.

Each key is read alone, and only if it is wanted, so a slip in an unrelated one does no harm. The usual
forms are matched directly, since a YAML parser would take most of the time on a large board.
"""

import json
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from .values import Malformed

Value = str | list[str] | None

OPENING = re.compile(r"\ufeff?\s*---+[ \t]*(\r\n|\n|\r)(?:---\1(?=\w+:))?")  # Pasted YAML brings its own.
CLOSING = re.compile(r"[\r\n](?:---+|\.\.\.)[ \t]*(?:\r\n|\n|\r|\Z)")
LINE = re.compile(r"[^\r\n]+")
KEY = re.compile(r"""([ \t]*)["']?(\w[^:"'\r\n]{0,99})["']?:""")
COMMENT = re.compile(r"(?:^|[ \t])#(?!\d).*")  # `#12` is far more often an issue's number than a comment.
QUOTED = re.compile(r""""([^"\\\r\n]*)"|'([^'\r\n]*)'""")
ITEM = re.compile(rf"{QUOTED.pattern}|(\w[\w./*-]*)")
SIMPLE_ITEM = r"""(?:"[^"\\\r\n]*"|'[^'\r\n]*'|\w[\w./*-]*)"""
SIMPLE_LIST = re.compile(
    rf"\[\s*(?:{SIMPLE_ITEM}\s*(?:,\s*|(?=\])))*\]"
    rf"|(?:-[ \t]+{SIMPLE_ITEM}(?:[ \t]*[\r\n]\s*|\Z))+"
    rf"|{SIMPLE_ITEM}(?:, *{SIMPLE_ITEM})+"
)
# People leave these unquoted in a list, where YAML would take them for an alias or a comment.
GLOB_OR_NUMBER = re.compile(r"((?:[\[,]|- )[ \t]*)(\*[*./][^\s,\]]*|#\d+)")
BARE = re.compile(r"(?!(?:true|false|yes|no|on|off|null|y|n)$)[^\W\d]\w*(?:[ ./'-]\w+)*", re.IGNORECASE)
ALIAS = re.compile(r"\*[\w-]+")
CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}
NULLS = frozenset({"", "~", "null", "Null", "NULL"})


@lru_cache(maxsize=1024)
def plain_key(key: str) -> str:
    """`Blocked by`, `blocked-by` and `blockedBy` are all `blocked_by`."""
    return re.sub(r"[ -]+|(?<=[a-z])(?=[A-Z])", "_", key.strip()).lower()


def parse_front_matter(text: str, wanted: Mapping[str, str]) -> tuple[dict[str, Value], list[str], str]:
    """The wanted values, under the names that `wanted` gives their keys; the other keys; and the body."""
    start, end, body, _ = _bounds(text)
    return *_fields(text, start, end, wanted), text[body:].replace("\r\n", "\n").replace("\r", "\n").strip()


def parse_flat(text: str, wanted: Collection[str]) -> dict[str, Value]:
    """The wanted top-level values of a whole YAML file."""
    text = re.sub(r"\A\ufeff?(---)?|(?m:^\.\.\.\s*)\Z", "", text)
    return _fields(text, 0, len(text), {key: key for key in wanted})[0]


def _fields(text: str, start: int, end: int, wanted: Mapping[str, str]) -> tuple[dict[str, Value], list[str]]:
    fields: dict[str, Value] = {}
    others = []
    for key, first, last in _entries(text, start, end):
        raw = text[first:last]
        value = raw.strip()
        if _is_unclosed(value):
            raise Malformed(f"{key} has an opening {value[0]} that is never closed. Close it")
        if key not in wanted:
            others.append(key)
        elif (parsed := _value(key, raw, value)) and fields.setdefault(wanted[key], parsed) != parsed:
            raise Malformed(f"{wanted[key]} is given twice. Keep one")
    return fields, others


def with_value(text: str, key: str, value: str | list[str]) -> str:
    """The text with one value changed or added, and every other character as it was."""
    start, end, _, newline = _bounds(text)
    spans = [(first, last) for name, first, last in _entries(text, start, end) if name == key]
    if not spans:
        indent = found[1] if (found := KEY.match(text, start)) else ""
        return f"{text[:end]}{indent}{key}: {yaml_value(value)}{newline}{text[end:]}"
    pieces, kept = [], 0
    for first, last in spans:
        pieces += [text[kept:first], _replaced(text[first:last], value)]
        kept = last
    return "".join([*pieces, text[kept:]])


def yaml_value(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(yaml_value, value))}]"
    if BARE.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False)


def document(fields: Mapping[str, str | list[str] | None], body: str) -> bytes:
    """A new file. A field that is None or empty text is left out."""
    header = [
        f"{key}: {yaml_value(value)}" for key, value in fields.items() if value is not None and value != ""
    ]
    return "\n".join(["---", *header, "---", *(["", body] if body else []), ""]).encode()


def _replaced(raw: str, value: str | list[str]) -> str:
    """Keeps the old value's quotes, spacing and comment."""
    comment = COMMENT.search(raw) if "\n" not in raw and "\r" not in raw else None
    old = (raw[: comment.start()] if comment else raw).strip()
    if not old:
        return f" {yaml_value(value)}{raw}"
    if old[0] in "\"'" and isinstance(value, str) and old[0] not in value and "\\" not in value:
        return raw.replace(old, f"{old[0]}{value}{old[0]}", 1)
    return raw.replace(old, yaml_value(value), 1)


def _bounds(text: str) -> tuple[int, int, int, str]:
    """Where the front matter starts and ends, where the body starts, and the file's line ending."""
    opening = OPENING.match(text)
    if opening is None:
        fault = "has no front matter" if text.strip() else "is empty"
        raise Malformed(f"it {fault}. Begin it with its fields between two --- lines")
    closing = CLOSING.search(text, opening.end() - 1)
    if closing is None:
        raise Malformed("its front matter never ends. Add a --- line after the fields")
    return opening.end(), closing.start() + 1, closing.end(), opening[1]


def _entries(text: str, start: int, end: int) -> Iterator[tuple[str, int, int]]:
    """Each top-level key, with the span of its value. A key that is indented by mistake still counts."""
    key, first, last, margin = "", 0, 0, end
    nested: int | None = None  # From what indentation a `key:` belongs to the value above it.
    for found in LINE.finditer(text, start, end):
        begins, ends = found.span()
        head = KEY.match(text, begins, ends)
        if not head or len(head[1]) > margin:
            content = found[0].lstrip()
            if not content or content[0] == "#":
                continue
            indent = ends - begins - len(content)
            nested = _nesting(text[first:last].strip(), content, indent) if nested is None else nested
            if not (head and indent < nested and text[head.end()].isspace()):
                if not key or not (indent or content[0] == "-" or nested == 0):
                    number = len(text[: begins + 1].splitlines())
                    raise Malformed(f"line {number} is not `key: value`. Correct it")
                last = ends
                continue
        if key:
            yield key, first, last
        key, first, last = plain_key(head[2]), head.end(), ends
        margin, nested = min(margin, len(head[1])), None
    if key:
        yield key, first, last


def _nesting(begun: str, content: str, indent: int) -> int:
    """Given how a value begins, and the line that follows."""
    if _is_unclosed(begun):
        return 0
    if begun[:1] in ("", "#", "&", "!"):
        return max(1, indent + (content[0] == "-"))
    return max(1, indent) if begun[0] in "|>" else sys.maxsize


def _is_unclosed(value: str) -> bool:
    return value[:1] in CLOSERS and CLOSERS[value[0]] not in value[1:]


def _value(key: str, raw: str, value: str) -> Value:
    if not value:
        return None
    is_one_line = "\n" not in raw and "\r" not in raw
    if is_one_line and value[0] not in "[{\"'|>&!" and not (value[0] == "*" and ALIAS.fullmatch(value)):
        value = COMMENT.sub("", value).rstrip() if "#" in value else value
        return None if value in NULLS else value
    if quoted := QUOTED.fullmatch(value):
        return quoted[1] or quoted[2]
    is_prose = key == "title" and is_one_line  # Such as: [Cart] "Save" does nothing
    if is_prose and value[0] not in "\"'":
        return value
    if not is_prose and SIMPLE_LIST.fullmatch(value):
        return ["".join(item) for item in ITEM.findall(value) if item[2] not in NULLS or not item[2]]
    try:
        return _parse_yaml(key, GLOB_OR_NUMBER.sub(r"\1'\2'", raw) if value[0] in "[-" else raw)
    except Malformed:
        if is_prose:
            return value
        raise


def _parse_yaml(key: str, raw: str) -> Value:
    """Takes text or a flat list from the parser's events, so that nothing is ever expanded or nested."""
    import yaml

    raw = re.sub(r"(?<=[\r\n])\t+", "  ", raw)
    scalars: list[str] = []
    depth, is_list = 0, False
    try:
        for event in yaml.parse(f"key: {raw}\n", getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.AliasEvent):
                raise Malformed(f"{key} uses a YAML alias. Write the value out")
            if isinstance(event, yaml.CollectionStartEvent):
                depth, is_list = depth + 1, isinstance(event, yaml.SequenceStartEvent)
                if depth > 1 + is_list:
                    raise Malformed(f"{key} must be text or a flat list, such as [A, B]. Correct it")
            elif isinstance(event, yaml.ScalarEvent) and (event.style or event.value not in NULLS):
                scalars.append(event.value)
    except yaml.YAMLError as error:
        cause = getattr(error, "problem", None) or "it holds a character that YAML forbids"
        raise Malformed(f"{key} is not valid YAML ({cause}). Correct it") from None
    return scalars[1:] if is_list else "".join(scalars[1:]) or None
