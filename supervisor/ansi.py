"""The escape sequences of terminals. Cheap to import."""

import re

# Colours and cursor moves hold no text. A title or a link does, so dropping one can hide something.
COLOURS = re.compile(r"\x1b\[[0-9;:?]*[A-Za-z]|\x1b\(B")
ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B|\][^\x07\x1b]*(?:\x07|\x1b\\))")
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")  # All but tab and newline.


def strip_escapes(text: str) -> str:
    return ESCAPES.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    return CONTROLS.sub("", strip_escapes(text))
