"""Ralph: a ticket is a story of `prd.json`, and `passes` is its status."""

import json
import re
from contextlib import suppress
from typing import Any, Self

from ...board.priorities import rank_of
from ...board.ticket import Status
from ..common import json_spans
from ..common.values import Fields, Malformed, differing, flag, line, names, parse_object, priority
from .task_list import NOTE_WORDS, NOTED, ListPart, TaskList, id_part, noted_status

STORY_KEYS = ("userStories", "user_stories", "stories")
DEPENDS_KEYS = ("dependsOn", "depends_on")
NOTE_KEY = "wavedeck"
NOT_TEXT = {
    "id",
    "title",
    "priority",
    "passes",
    "branchName",
    "metadata",
    NOTE_KEY,
    *DEPENDS_KEYS,
    *STORY_KEYS,
}
ASKING = re.compile(r"title|description|criteria", re.IGNORECASE)  # The keys that say what a story asks for.
ERRORS_KEPT = 20
# Numbers stay numbers, but for those too long for Python to convert.
TYPED = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) < 600 else digits, strict=False)


class RalphList(TaskList):
    def __init__(self, text: str, parallel: bool = False) -> None:
        super().__init__(text)
        self._top = top = parse_object(text, "line 1 must open an object that has userStories. Correct it")
        self._key = next((key for key in STORY_KEYS if key in top), STORY_KEYS[0])
        if not isinstance(rows := top.get(self._key), list):
            at = json_spans.line_of(text, [self._key] if self._key in top else [])
            raise Malformed(f"line {at}: {self._key} must be a list of stories. Correct it")
        self._rows: list[Any] = rows
        self._index: dict[str, int] = {}
        with suppress(Malformed):
            self.name = id_part(line(top, "branchName").rpartition("/")[2])
            self.title = line(top, "name") or line(top, "project")
        self._typed = TYPED.decode(text.removeprefix("\ufeff"))
        self.intro = _as_text({key: top[key] for key in top if key not in ("name", "project")}, self._typed)
        parts: dict[str, ListPart] = {}
        for index, row in enumerate(rows):
            try:
                part = self._story(row, self._typed[self._key][index])
                if parts.setdefault(part.key.casefold(), part) is not part:
                    raise Malformed(f"the id {part.key} is used twice. Give this story another")
                self._index[part.key] = index
            except Malformed as fault:
                self._fault(index, str(fault))
        self.parts = {part.key: part for part in self._ordered(parts)}

    def _fault(self, index: int, fault: str) -> None:
        if len(self.errors) < ERRORS_KEPT:
            self.errors.append(f"line {json_spans.line_of(self.text, (self._key, index))}: {fault}")

    def _story(self, row: object, typed: Fields) -> ListPart:
        if not isinstance(row, dict) or not (key := _story_key(line(row, "id"))):
            raise Malformed("a story must be an object with an id. Give it one")
        if str(row.get("passes")).strip().lower() not in ("true", "false", "none"):
            raise Malformed(f"passes of {key} must be true or false. Correct it")
        word = line(row, NOTE_KEY)
        noted = noted_status(word, f"{NOTE_KEY} must be one of {NOTE_WORDS}. Correct it") if word else None
        return ListPart(
            key=key,
            title=line(row, "title") or line(row, "name"),
            body=_as_text(row, typed),
            status="done" if flag(row, "passes") and noted != "archived" else noted or "todo",
            needs=[_story_key(name) for key in DEPENDS_KEYS for name in names(row, key)],
        )

    def _ordered(self, parts: dict[str, ListPart]) -> list[ListPart]:
        rows = {key: self._rows[index] for key, index in self._index.items()}
        if not any(row.get(key) is not None for row in rows.values() for key in DEPENDS_KEYS):
            return sorted(parts.values(), key=lambda part: self._place(part.key))
        for part in parts.values():
            part.needs_only, part.priority = True, priority(rows[part.key])
            for name in part.needs:
                if name.casefold() not in parts and part.status != "done":
                    fault = f"{part.key} depends on {name}, which is not there. Correct it"
                    self._fault(self._index[part.key], fault)
            part.needs = [parts[name.casefold()].key for name in part.needs if name.casefold() in parts]
        return list(parts.values())

    def _place(self, key: str) -> float:
        """A story with no priority comes last."""
        given = self._rows[self._index[key]].get("priority")
        word = "" if given is None else str(given).strip()
        if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", word):
            return float(word)
        if (rank := rank_of(word)) is None and word:
            self._fault(
                self._index[key], f"the priority of {key} gives its place, so it must be a number. Correct it"
            )
        return float("inf") if rank is None else rank

    def with_status(self, key: str, status: Status) -> str:
        if self.parts[key].status == status != "done":
            return self.text
        path, row, text = (self._key, self._index[key]), self._rows[self._index[key]], self.text
        if status != "archived" and bool(flag(row, "passes")) != (status == "done"):
            text = json_spans.with_member(text, path, "passes", status == "done")
        if status in ("todo", "done"):
            return json_spans.without_member(text, path, NOTE_KEY)
        return json_spans.with_member(text, path, NOTE_KEY, NOTED[status])

    def differs_only_in(self, key: str, after: Self) -> bool:
        def others(version: Self) -> object:
            index, part = version._index[key], version.parts[key]
            rows = [row for number, row in enumerate(version._rows) if number != index]
            asked = {name: value for name, value in version._rows[index].items() if ASKING.search(name)}
            return version._beside_stories(), rows, asked, part.needs, list(version.parts)

        return key in self._index and key in after._index and others(self) == others(after)

    def _beside_stories(self) -> Fields:
        """Without `metadata`, in which ralph-tui notes the time of every write."""
        return {name: value for name, value in self._top.items() if name not in ("metadata", self._key)}

    def merged(self, ours: Self, theirs: Self) -> str | None:
        """Takes over each value that `theirs` has changed in a story."""
        is_same = self._beside_stories() == theirs._beside_stories()
        if self._index.keys() != theirs._index.keys() or not is_same or theirs.errors:
            return None
        text, typed = ours.text, theirs._typed[theirs._key]
        for key, index in theirs._index.items():
            old, new = self._rows[self._index[key]], theirs._rows[index]
            mine = ours._rows[ours._index[key]] if key in ours._index else None
            for name in differing(old, new):
                if mine is None or mine.get(name) not in (old.get(name), new.get(name)):
                    return None
                path = (ours._key, ours._index[key])
                if name in new:
                    text = json_spans.with_member(text, path, name, typed[index][name])
                else:
                    text = json_spans.without_member(text, path, name)
        return text


def _story_key(name: str) -> str:
    return ".".join(filter(None, map(id_part, name.split(".")))).encode()[:60].decode(errors="ignore")


def _as_text(fields: Fields, typed: Fields) -> str:
    """All that is said, whatever its keys: people add their own."""
    texts = []
    for key, value in fields.items():
        if key in NOT_TEXT or not value:
            continue
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = "\n".join(f"- {item}" for item in value)
        text = (
            value.strip() if isinstance(value, str) else json.dumps(typed[key], indent=2, ensure_ascii=False)
        )
        heading = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key).capitalize()
        texts.append(text if key == "description" else f"## {heading}\n\n{text}")
    return "\n\n".join(texts).encode(errors="replace").decode()
