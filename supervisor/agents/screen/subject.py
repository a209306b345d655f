"""Tells what a dialog asks about from the transcript above it, which may hold earlier questions."""

import re
from itertools import groupby

from ..profile import Profile
from . import menus

LEGEND = r"(?:[\[(]y(?:es)? ?[/,|] ?no?\b[^\])]*[\])]|\(Y\)es/\(N\)o.*\[\w+\]|\by(?:es)?/no?\b)"
ANSWER = r"(?:[ynads]|yes|no|always|ok|approved|allowed|denied|rejected)"
ANSWERED = re.compile(
    rf"(?i:{LEGEND}[ ?:>❯›]*(?:[\[(]\w+[\])][ :]*)?{ANSWER}?$|\?\W+{ANSWER}$|^(?:rm|cp|mv): .*\? \w+$)"
    r"|^(?:\? )?[A-Z][a-z]*\b.*\? \S+$|(?i:\b(?:choice|choose|select|option)\b.*[:>] ?\w$)"
)
ASKS = re.compile(r"[?/,|:>]")  # Far quicker to look for, and a part of anything that `ANSWERED` finds.
ANSWER_ALONE = re.compile(rf"\W*(?:{ANSWER}|\d)$", re.IGNORECASE)
ASKED_AGAIN = re.compile(r"\W*(?:please (?:answer|enter|type)|invalid|sorry|unrecogni)", re.IGNORECASE)
# With no echo of the answer, the next question starts on the same row.
ON_ONE_ROW = re.compile(rf".*{LEGEND}[ ?:>]*(?:[yn](?-i:(?=[A-Z ])))? *(?=\w.*\?.*{LEGEND})", re.IGNORECASE)
KEYS = re.compile(rf"{LEGEND}.*|\(Y\)es.*", re.IGNORECASE)
COMMAND = re.compile(r"\$ \S|(?i:command|run|exec\w*): \S")
# A question of these words alone does not say what it is about.
VAGUE = re.compile(
    r"(?:\W*+(?:a|above|accept|action|allow|apply|approve|are|call|change|code|command|confirm|continue|do"
    r"|execute|execution|following|i|it|like|may|now|of|ok|okay|proceed|run|shall|shell|should|sure|that|the"
    r"|these|this|to|tool|want|wish|with|would|you)s?\b)*+\W*$",
    re.IGNORECASE,
)
NOTICES = ("· ", "ℹ ")
SHORT_PARAGRAPH = 3
FITS_A_LINE = 160


def after_last_answer(profile: Profile, lines: list[str], end: int, margin: int) -> int:
    """The first line under every question before `end` that has been answered; 0 if there is none.

    What is indented beyond `margin` is quoted, and may be a part of the very command that is asked about.
    """
    for index in range(end - 1, -1, -1):
        line, under = lines[index], index + 1
        if not line or not (_closes_menu(profile, lines, index, margin) or _is_answered(line, margin)):
            continue
        while under < end and _trails(profile, lines[under]):
            under += 1
        rest = list(filter(None, lines[under:]))
        if not (rest and ASKED_AGAIN.match(rest[0])):
            return under
    return 0


def _is_answered(line: str, margin: int) -> bool:
    if menus.indent(line) > margin or not ASKS.search(line):
        return False
    return bool(ANSWERED.search(line.strip()[-400:]))


def _closes_menu(profile: Profile, lines: list[str], index: int, margin: int) -> bool:
    """Whether options with a yes and a no end on this line."""
    above = lines[max(0, index - 8) : index + 1]
    menu = (
        menus.keyed(profile, above[-1:])
        or menus.buttons(profile, above[-1:], [0])
        or (menus.NUMBERED.match(above[-1]) and menus.numbered(profile, above))
        # Its last option is the pointed one, or is indented.
        or (not above[-1][0].isalnum() and menus.pointed(profile, above, hinted=False))
    )
    if not (menu and menus.decides(profile, menu.options)):
        return False
    start = len(above) - 1 if menu.shape in ("line", "buttons") else menu.start
    with_question = filter(None, above[max(0, start - 1) :])
    ends_here = menu.shape in ("line", "buttons") or menu.end == len(above)
    return ends_here and min(map(menus.indent, with_question)) <= margin


def _trails(profile: Profile, line: str) -> bool:
    return bool(ANSWER_ALONE.match(line) or (profile.dialog.hint.search(line) and "?" not in line))


def without_earlier(line: str) -> str:
    return line[found.end() :] if (found := ON_ONE_ROW.match(line[:1000])) else line


def thing_asked(lines: list[str], *, bounded: bool, follows_answer: bool) -> str:
    """The thing asked, first. Nothing is cut within a line, as secrets are masked later.

    Empty `lines` part paragraphs. They are `bounded` if all are the dialog's own, and otherwise may
    start with transcript, which is an earlier command's output if it `follows_answer`.
    """
    said = [index for index, line in enumerate(lines) if line]
    questions = [i for i in said if ("?" in lines[i][1:] or KEYS.search(lines[i])) and lines[i][:2] != "$ "]
    commands = [index for index in said if COMMAND.match(lines[index])]
    if not said:
        return ""
    asking = questions[-1] if questions else said[-1]
    under = [i for i in commands if i > (questions[0 if bounded else -1] if questions else -1)]
    if under and (bounded or questions or all(lines[under[-1] : said[-1]])):
        return _joined(lines[under[0 if bounded or questions else -1] :])
    wrapped = lines[asking][0].islower()
    if bounded and (asking != said[-1] or not questions or wrapped):
        return _joined(lines)
    question = lines[asking:]
    vague = not questions or (asking == said[-1] and VAGUE.match(KEYS.sub("", lines[asking])))
    above = lines[:asking] if bounded else _nearest(lines[:asking], follows_answer, needed=bool(vague))
    return _joined([*above, *question] if vague else [*question, *above])


def _nearest(lines: list[str], follows_answer: bool, *, needed: bool) -> list[str]:
    """Of the lines over a question, those that it is most likely about."""
    paragraphs = [list(group) for filled, group in groupby(lines, bool) if filled]
    paragraphs = [each for each in paragraphs if not all(line.startswith(NOTICES) for line in each)]
    if not paragraphs:
        return []
    last = paragraphs[-1]
    may_be_output = follows_answer and len(paragraphs) == 1 and bool(lines[0])
    if len(last) <= (1 if may_be_output else SHORT_PARAGRAPH) and (needed or not may_be_output):
        return last
    if not needed:
        return []
    marked = [index for index, line in enumerate(last) if COMMAND.match(line)]
    if marked and len(last) - marked[-1] <= SHORT_PARAGRAPH:
        return last[marked[-1] :]
    return last if not may_be_output and sum(map(len, last)) <= FITS_A_LINE else ["…", last[-1]]


def _joined(lines: list[str]) -> str:
    return " ".join(" ".join(lines).split())
