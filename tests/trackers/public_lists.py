"""The public lists in ../shared, and a count of their tickets that shares nothing with the reader."""

import json
import re

from tests.support.shared import SHARED

FOLDER = SHARED / "data/task-lists"
LISTS = sorted(path for name in ("tasks.md", "prd.json") for path in FOLDER.rglob(name))


def source_of(path):
    return "/".join(path.relative_to(FOLDER).parts[1:])


def reopened(text):
    return re.sub(r"(?m)^(\s*- )\[[xX]\]", r"\1[ ]", text).replace('"passes": true', '"passes": false')


def counted(source, text):
    """Each ticket's key, in order, and whether it is open."""
    if source.endswith(".json"):
        stories = sorted(json.loads(text)["userStories"], key=lambda story: story["priority"])
        return {story["id"]: not story["passes"] for story in stories}
    found, key = {}, None
    for line in text.splitlines():
        if line.startswith("## "):
            key = (re.match(r"## (?:Phase )?(\d+(?:\.\d+)?)", line) or [None, None])[1]
        if box := re.match(r"\s*- \[([ xX])\] T?(\d+)", line):
            name = box[2] if source.startswith(".kiro") else key
            found[name] = found.get(name, False) or box[1] == " "
    return found
