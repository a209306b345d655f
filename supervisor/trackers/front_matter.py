"""A Markdown file's YAML front matter: read as people write it, and edited one value at a time.

Each key is read alone, and only if it is wanted, so a slip in an unrelated one does no harm. The usual
forms are matched directly, since a YAML parser would take most of the time on a large board.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from .values import Malformed

Value = str | list[str] | None

OPENING = re.compile(r"\ufeff?\s*---+[ \t]*(\r\n|\n|\r)")
CLOSING = re.compile(r"[\r\n](?:---+|\.\.\.)[ \t]*(?:\r\n|\n|\r|\Z)")
LINE = re.compile(r"[^\r\n]+")
KEY = re.compile(r"""([ \t]*)["']?(\w[^:"'\r\n]{0,99})["']?:""")
COMMENT = re.compile(r"(?:^|[ \t])#(?!\d).*")  # `#12` is far more often an issue's number than a comment.
QUOTED = re.compile(r""""([^"\\\r\n]*)"|'([^'\r\n]*)'""")
WORD = r"""(?:\w[\w./-]*+|"[\w./-]+"|'[\w./-]+')"""
WORD_LIST = re.compile(
    rf"\[\s*+(?:{WORD}\s*+(?:,\s*+|(?=\])))*+\]|(?:-[ \t]++{WORD}(?:[ \t]*+[\r\n]\s*+|\Z))++"
)
WORDS = re.compile(r"\w[\w./-]*")
BARE = re.compile(r"(?!(?:true|false|yes|no|on|off|null|y|n)$)[^\W\d]\w*(?:[ ./'-]\w+)*", re.IGNORECASE)
CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}
NULLS = frozenset({"", "~", "null", "Null", "NULL"})


@lru_cache(maxsize=1024)
def plain_key(key: str) -> str:
    """`Blocked by`, `blocked-by` and `blockedBy` are all `blocked_by`."""
    return re.sub(r"[ -]+|(?<=[a-z])(?=[A-Z])", "_", key.strip()).lower()


def has_front_matter(text: str) -> bool:
    return bool(OPENING.match(text))


def parse(text: str, wanted: Mapping[str, str]) -> tuple[dict[str, Value], list[str], str]:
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
        if value[:1] in CLOSERS and CLOSERS[value[0]] not in value[1:]:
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
        return f"{text[:end]}{indent}{key}: {render(value)}{newline}{text[end:]}"
    for first, last in reversed(spans):
        text = text[:first] + _replaced(text[first:last], value) + text[last:]
    return text


def render(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(render, value))}]"
    if BARE.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=not value.isprintable())


def document(fields: Mapping[str, str | list[str] | None], body: str) -> bytes:
    """A new file. A field that is None or empty text is left out."""
    header = [f"{key}: {render(value)}" for key, value in fields.items() if value is not None and value != ""]
    return "\n".join(["---", *header, "---", *(["", body] if body else []), ""]).encode()


def _replaced(raw: str, value: str | list[str]) -> str:
    """Keeps the old value's quotes, spacing and comment."""
    comment = COMMENT.search(raw) if "\n" not in raw and "\r" not in raw else None
    old = (raw[: comment.start()] if comment else raw).strip()
    if not old:
        return f" {render(value)}{raw}"
    if old[0] in "\"'" and isinstance(value, str) and old[0] not in value and "\\" not in value:
        return raw.replace(old, f"{old[0]}{value}{old[0]}", 1)
    return raw.replace(old, render(value), 1)


def _bounds(text: str) -> tuple[int, int, int, str]:
    """Where the front matter starts and ends, where the body starts, and the file's line ending."""
    opening = OPENING.match(text)
    if opening is None:
        raise Malformed("it has no front matter. Begin it with its fields between two --- lines")
    closing = CLOSING.search(text, opening.end() - 1)
    if closing is None:
        raise Malformed("its front matter never ends. Add a --- line after the fields")
    return opening.end(), closing.start() + 1, closing.end(), opening[1]


def _entries(text: str, start: int, end: int) -> Iterator[tuple[str, int, int]]:
    """Each top-level key, with the span of its value."""
    key, first, last, margin = "", 0, 0, end
    for found in LINE.finditer(text, start, end):
        begins, ends = found.span()
        head = KEY.match(text, begins, ends)
        if head and (len(head[1]) <= margin or _is_finished(text[first:last])):
            if key:
                yield key, first, last
            key, first, last, margin = plain_key(head[2]), head.end(), ends, min(margin, len(head[1]))
        elif not (content := found[0].strip()) or (content[0] == "#" and not text[begins].isspace()):
            continue
        elif key and (
            text[begins] in " \t]}" or content[0] == "-" or text[first : first + 9].strip()[:1] == "["
        ):
            last = last if content[0] == "#" else ends
        else:
            number = len(text[: begins + 1].splitlines())
            raise Malformed(f"line {number} is not `key: value`. Correct it")
    if key:
        yield key, first, last


def _is_finished(raw: str) -> bool:
    """After a single word, an indented `key:` is a slip of the hand, not more of that value."""
    return len(raw) < 80 and bool(WORDS.fullmatch(raw.strip(" ")))


def _value(key: str, raw: str, value: str) -> Value:
    is_one_line = "\n" not in raw and "\r" not in raw
    if is_one_line and value[:1] not in "[{\"'|>&!":
        value = COMMENT.sub("", value).rstrip() if "#" in value else value
        if value[:1] != "*" or not re.fullmatch(r"\*[\w-]+", value):
            return None if value in NULLS else value
    if quoted := QUOTED.fullmatch(value):
        return quoted[1] or quoted[2]
    if WORD_LIST.fullmatch(value) and key != "title":
        return WORDS.findall(value)
    if key == "title" and is_one_line and value[:1] in "[{&!*":
        return value
    try:
        return _parse_yaml(key, raw)
    except Malformed:
        if key == "title" and is_one_line:
            return value  # Such as: "Save" does nothing
        raise


def _parse_yaml(key: str, raw: str) -> Value:
    """Takes text or a flat list from the parser's events, so that nothing is ever expanded or nested."""
    import yaml

    # People leave globs unquoted, and YAML would take a leading star for an alias.
    raw = re.sub(r"([\[,-][ \t]*)(\*[*./][^\s,\]]*)", r"\1'\2'", raw) if key == "scope" else raw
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
