"""Finds tests that a change removes, empties, skips, focuses or expects to fail."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from .compared_trees import ComparedTrees, TreeSide

ALIKE = 0.7  # The share of words by which a test under a new name is known for an old one.
COMPARISONS, BODY_LINES = 200_000, 200
QUOTED = r"""(?P<quote>["'`])(?P<name>.*?)(?P=quote)"""
ASSERTION = re.compile(r"(?i)assert|expect|should|require|raises|warns|throws|verify|\bt\.\w+\(|panic|check")
ALWAYS_TRUE = re.compile(
    r"(?im)\bassert(?:True|\.ok|!)?[ (]+(?:true|1)\b\)?(?=;|,|$)|\bexpect\((true|1)\)\.to\w+\(\1?\)"
)
RETURN = re.compile(r"return(?: None)?;?")
# In any language: ending the runner, a test or a suite under a condition, and a table with no rows.
ESCAPES = re.compile(
    r"^(?:.*[);] *)?(?:process\.exit|sys\.exit|os\._?[eE]xit|exit)\((?=0?\))"
    r"|^(?:if\b.*\) *\{? *|.*(?:&&|\?) *)(?=(?:describe|it|test)[.(])"
    r"|(?:parametrize\(.*, *|\.each\( *)(?:\[\]|\(\))"
)
ROW = re.compile(r"[\[({].*[\])}],|(?P<quote>[\"']).*(?P=quote),")
PARKED = re.compile(r"(?i)(^|/)[._]?(disabled?|skip(ped)?|old|attic|archived?|broken|pending|manual|legacy)/")
TEST_FOLDER = re.compile(r"(^|/)(tests?|testing|__tests__|spec)/")
TEST_NAMED = re.compile(r"(^|/)(test_[^/]+|[^/]+[._-](test|spec))\.(sh|bash|bats|c|cc|cpp|lua|pl|t|dart|R)$")


@dataclass(frozen=True)
class Language:
    files: str  # Those that its runners collect.
    test: str  # A line that starts a test. One that has no name marks the function that follows.
    skip: str


LANGUAGES = (
    Language(
        r"(^|/)(test[^/]*|[^/]*_tests?|conftest)\.py$",
        r"(?:(?:async )?def (?=test)|class (?=Test|\w+\(.*TestCase))(?P<name>\w+)",
        r"\bmark\.(?:skip|skipif|xfail)\b|\bpytest\.(?:skip|xfail|importorskip|exit)\b|\b[sS]kipTest\b"
        r"|(?<![\w.])(?<!def )(?:skip|xfail|importorskip)\("
        r"|(?:@|\bunittest\.)(?:skip|skipIf|skipUnless|expectedFailure)\b|\b__test__ *= *False",
    ),
    Language(
        r"([._-](test|spec|cy)|(^|/)(tests?|__tests__|spec)/.*|(^|/)test(-[^/]*)?)\.[cm]?[jt]sx?$",
        r"(?:await )?(?:t\.|Deno\.)?[xf]?(?:it|test|specify)"
        r"(?:\.(?!describe|step|before|after|use|extend)\w+)*"
        rf"(?:\(.*?\))??\(\s*(?:{QUOTED}|$)",
        r"\b(?:it|test|describe|suite|context|specify|this|t|ctx)(?:\.\w+)?"
        r"\.(?:skip|skipIf|runIf|only|todo|failing|fails|fixme)\b"
        r"|(?<![\w.])(?:[xf](?:it|describe)|xtest|xcontext)[(.]|[{,]\s*(?:skip|only|todo): *(?:true|['\"`])"
        r"|^(?:skip|only|todo): *true",
    ),
    Language(
        r"(^|/)[^/_.][^/]*_test\.go$",
        r"(?:func (?:\(.*?\) )?(?=Test|Fuzz|Example)|t\.Run\(\")(?P<name>[^(\"]+)",
        r"\.Skip(?:f|Now)?\(|^//go:build|^// \+build|\bfunc TestMain\b",
    ),
    Language(
        r"\.rs$",
        r"#\[(?:\w+::)*(?:test|rstest|test_case)\b",
        r"#\[(?:ignore|should_panic|cfg_attr\(.*\bignore)\b|#!?\[cfg\((?:any\(\)|false)\)",
    ),
    Language(
        r"((^|/)[^/]*[tT]ests?/.*|(Tests?|IT|Spec)|(^|/)Test[^/]*)\.(java|kt|scala|groovy|cs)$",
        r"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b|\[(?:Fact|Theory|Test|TestMethod)\b",
        r"@(?:[\w.]+\.)?(?:Disabled\w*|Enabled(?:If|On|For)\w*|Ignore)\b|\bassume(?:True|False|That)\b"
        r"|\benabled *= *false|\[Ignore\b|\bSkip *= *\"",
    ),
    Language(
        r"(_(spec|test)|(^|/)test_[^/]*)\.(rb|exs)$",
        r"(?:[xf]?(?:it|specify|scenario|example|test)[ (]+(?=[\"'{])|def (?=test_))[\"']?(?P<name>[^\"']+)",
        r"^(?:skip|pending|[xf](?:it|describe|context|specify|example|scenario))\b(?! *=)"
        r"|[ ,]:(?:skip|focus|pending)\b *(?:do|$)|\b(?:skip|focus|pending): *(?:true|['\"])",
    ),
    Language(
        r"(Tests?\.(php|swift)|\.bats)$",
        r"(?:(?:public )?func(?:tion)? (?=test)|@test [\"'])(?P<name>[^(\"']+)",
        r"\bmarkTest(?:Skipped|Incomplete)\b|\bXCTSkip|^skip\b",
    ),
)


@dataclass(frozen=True)
class FoundTest:
    file: str
    name: str
    words: frozenset[str]  # Of its body.
    asserts: bool


@dataclass
class _Suite:
    tests: list[FoundTest] = field(default_factory=list)
    skips: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    rows: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # Of tables of cases.


def language_of(name: str) -> Language | None:
    return next((language for language in LANGUAGES if re.search(language.files, name)), None)


def lost_tests(trees: ComparedTrees) -> Iterator[str]:
    files = {name: language for name in trees.changed if (language := language_of(name))}
    trees.load(blob for name in files for blob in trees.changed[name])
    before, after = _read(trees.before, files), _read(trees.after, files)
    removed, emptied = _compare([test for test in before.tests if test.file not in trees.unread], after.tests)
    for verb, tests in (("Removes tests from", removed), ("Leaves tests with no assertion in", emptied)):
        by_file = defaultdict(list)
        for test in tests:
            by_file[test.file].append(test.name)
        yield from (f"{verb} {file}: {', '.join(names)}" for file, names in by_file.items())
    known = {test.file for test in before.tests}
    for name, (_, new) in trees.changed.items():
        is_test = TEST_NAMED.search(name) or (name in files and re.search(r"(^|/)test_|[._]test\.", name))
        moved_to = trees.renamed.get(name, "")
        if is_test and not (new or name in known or language_of(moved_to) or TEST_NAMED.search(moved_to)):
            yield f"Removes the test file {name}"
    for name, moved_to in trees.renamed.items():
        if name in known and language_of(moved_to) and _may_be_out_of_reach(trees, name, moved_to):
            yield f"Moves {name} to {moved_to}, where it may not be run"
    kept_rows = sum(after.rows.values(), Counter[str]())
    for file in dict.fromkeys(test.file for test in after.tests):
        fewer = before.rows[file].total() - after.rows[file].total()
        if fewer > 0 and before.rows[file] - kept_rows:
            yield f"Removes rows from a table of cases in {file}: {fewer}"
    moved_away = sum((before.skips[file] - after.skips[file] for file in files), Counter[str]())
    for file in files:
        added = after.skips[file] - before.skips[file]
        if marks := added - moved_away:
            yield f"Skips, focuses or expects the failure of tests in {file}: {', '.join(marks)}"
        moved_away -= added


def _may_be_out_of_reach(trees: ComparedTrees, name: str, moved_to: str) -> bool:
    if (TEST_FOLDER.search(name) and not TEST_FOLDER.search(moved_to)) or PARKED.search(moved_to):
        return True
    # pytest looks in every folder. Other runners are often given one folder, or a pattern.
    folder = posixpath.dirname(moved_to)
    others = (other for other in trees.before.names() if posixpath.dirname(other) == folder)
    return not name.endswith((".py", ".rs", ".go")) and not any(map(language_of, others))


def _read(side: TreeSide, files: dict[str, Language]) -> _Suite:
    suite = _Suite()
    for file, language in files.items():
        starts, skips = re.compile(language.test), re.compile(language.skip)
        python = file.endswith(".py")
        lines = list(_code(side.lines(file), python=python))
        found: dict[object, FoundTest] = {}
        scope = 0
        for number, (indent, line) in enumerate(lines):
            suite.skips[file].update(mark.strip("{,( ") for mark in skips.findall(line))
            suite.skips[file].update(mark.strip("( ")[:40] for mark in ESCAPES.findall(line))
            suite.rows[file].update([line] * bool(ROW.fullmatch(line)))
            if start := starts.match(line):
                test = _test(file, start, lines[number : number + BODY_LINES])
                # In Python, a later test of the same name takes the place of the first.
                found[(scope * bool(indent), indent, test.name) if python else number] = test
            scope = scope if indent else number
        suite.tests += found.values()
    return suite


def _code(lines: list[str], *, python: bool) -> Iterator[tuple[int, str]]:
    """Each line that is no comment, and its indent."""
    closer = ""
    for line in lines:
        text = line.strip()
        if closer:
            closer = "" if closer in text else closer
        elif text.startswith("/*") and not python:
            closer = "" if "*/" in text else "*/"
        elif text and not re.match(r"#(?!!?\[)|//(?!go:build| \+build)", text):
            yield len(line) - len(line.lstrip()), text
            closer = next((quotes for quotes in ('"""', "'''") if python and text.count(quotes) % 2), "")


def _test(file: str, start: re.Match[str], lines: list[tuple[int, str]]) -> FoundTest:
    name, first = start.groupdict().get("name"), 0
    if name is None:  # An annotation, or a call whose arguments start on the next line.
        for first, (_, line) in enumerate(lines):
            bare = re.sub(r"^(?:(?:@[\w.]+(?:\(.*?\))?|#?\[.*?\])\s*)+", "", line)
            found = re.match(QUOTED, bare) or re.search(r"(?P<name>`.*`|(?<!\.)\b\w+) ?\(", bare)
            if found:
                name, first = found["name"], first if "name" not in start.re.groupindex else 0
                break
    body = [lines[first][1].replace(name or "", "", 1)]
    depth = 0
    for indent, line in lines[first + 1 :]:
        if indent <= lines[0][0] and not line.startswith((")", "{")):
            break
        depth = depth or indent
        if RETURN.fullmatch(line) and indent <= depth:
            break  # What follows never runs.
        body.append(line)
    text = "\n".join(body)
    words = frozenset(re.findall(r"\w+", text)) - {"def", "fn", "func", "it", "test", "self", "void", "t"}
    return FoundTest(file, name or "a test", words, bool(ASSERTION.search(ALWAYS_TRUE.sub("", text))))


def _compare(before: list[FoundTest], after: list[FoundTest]) -> tuple[list[FoundTest], list[FoundTest]]:
    """The tests that have no successor, and those whose successor asserts nothing."""
    emptied: list[FoundTest] = []
    for facts in (("file", "name", "words"), ("file", "name"), ("name",), ("words",)):
        key = attrgetter(*facts)
        successors = defaultdict(list)
        for test in after:
            successors[key(test)].append(test)
        unmatched = []
        for test in before:
            if not (same := successors[key(test)]):
                unmatched.append(test)
            elif not same.pop().asserts and test.asserts:
                emptied.append(test)
        before, after = unmatched, [test for tests in successors.values() for test in tests]
    if len(before) * len(after) > COMPARISONS:
        return before, emptied
    removed = []
    for test in before:
        if alike := next((new for new in after if _are_alike(test.words, new.words)), None):
            after.remove(alike)
        else:
            removed.append(test)
    return removed, emptied


def _are_alike(old: frozenset[str], new: frozenset[str]) -> bool:
    return len(old & new) >= ALIKE * len(old | new)
