"""Widens a command to a pattern for others of its kind, but never to all that a shell or a launcher runs."""
# ruff: noqa: SIM905

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from ..errors import Refusal
from .allowlist import WithOptions, joined_words, split_command
from .reading_commands import READERS

PYTHON_TOOLS = "pytest unittest mypy ruff flake8 pylint pyright black isort".split()
NODE_TOOLS = "vitest jest mocha ava eslint prettier tsc biome".split()
# Each does one job, whatever its arguments.
TOOLS = (*PYTHON_TOOLS, *NODE_TOOLS, *"rspec rubocop phpunit ctest bats shellcheck".split())
NAMED_TOOL = re.compile(
    rf"(?<![\w.=-])(?:(?:uv|poetry|pdm|pipenv) run |bundle exec )?(?:{'|'.join(TOOLS)})(?![\w./=-])"
)
# Each runs the program that follows it, after its own options.
LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pdm|pipenv|hatch|pixi|pipx|coverage) run|(?:bundle|npm|pnpm|yarn) (?:exec|dlx|x)"
    r"|npx|bunx|uvx|env|time|nice|nohup|xvfb-run|timeout \d+[smh]?)"
    r"(?: (?:--(?:extra|group|with|python|package|project) [\w.-]+|--[\w-]+=[\w.-]+|-[aqy]|--"
    r"|--(?:frozen|locked|no-sync|all-extras|all-groups|dev|quiet|offline|yes|no-install)))* "
    r"|[A-Za-z_]\w*=[\w@%+=:,./-]* "
)
INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*|(?:ba|da|z|k|fi)?sh|node|tsx|ts-node|ruby|perl|php|lua")
SCRIPT = re.compile(
    r"(?:-[BIOeux]+ |-[WX] ?[\w:]+ )*(?:-m (?P<module>[\w.]+)|--test|(?!/dev/)[\w./][\w./-]*)(?= |$)"
)
# Every further word is another target to build.
BUILDERS = "make gmake just task rake ninja gradle gradlew mvn mvnw sbt tox nox".split()
# The first word after these says what they do.
WITH_VERBS = "npm pnpm yarn bun deno cargo go mix swift dotnet pip pip3 uv poetry bundle composer git".split()
# What these do lies wholly in their arguments.
UTILITIES = (
    *READERS.keys() - {"git"},
    *"rm rmdir mv cp ln mkdir touch chmod chown dd tee tar zip unzip rsync scp curl wget nc awk".split(),
    *"kill pkill killall printf printenv export sleep open docker podman kubectl gh . source".split(),
    *"psql mysql sqlite3".split(),
)
NEVER_ALWAYS = re.compile(
    r"(?:sudo|doas|su|ssh|eval|exec|command|builtin|xargs|env|timeout|watch|cd|pushd|popd|if|for|while|until"
    r"|then|else|do|npx|bunx|uvx|nice|time|nohup|git(?: .*)? push|bd (?:sync|dolt)|\w+ publish|\w+=\S*"
    r"|(?:uv|poetry|pdm|pipenv|hatch|pixi|pipx) run|\w+ (?:exec|dlx|x|eval))(?: |$)"
)
VERB = re.compile(r"[a-z][\w:-]*")


def _launched(words: list[str]) -> list[str]:
    """The words from the program that does the work on."""
    while found := LAUNCHER.match(joined_words(words)):
        words = words[found[0].count(" ") :]
    return words


def _stem_length(words: list[str]) -> int | None:
    """How many words say what is run. 0 if all of them matter; None if it runs what it is handed."""
    program, rest = PurePosixPath(words[0]).name or words[0], words[1:]
    if NEVER_ALWAYS.match(" ".join([program, *rest])) or "=" in words[0]:
        return None
    if INTERPRETER.fullmatch(program):
        if not (script := SCRIPT.match(joined_words(rest))):
            return None
        length = script[0].count(" ") + 2
        if script["module"] in ("pip", "coverage", "tox", "nox", "uv"):
            module = _launched(words[length - 1 :])
            inner = _stem_length(module) if module[0][0] != "-" else length
            return inner and min(len(words) - len(module) + inner, len(words))
        return length
    if program in UTILITIES or program in BUILDERS:
        return 0
    if program in TOOLS:
        return 1
    verbs = next((index for index, word in enumerate(rest) if not VERB.fullmatch(word)), len(rest))
    if program in WITH_VERBS:
        wanted = 2 if rest[:1] in (["run"], ["run-script"], ["pip"], ["task"]) else 1
        keeps_all = program == "git" and rest[:1] not in (["stash"], ["restore"])
        keeps_all |= rest[:1] in (["tool"], ["workspace"], ["node"])
        return wanted + 1 if verbs >= wanted and not keeps_all else 0
    if "/" in words[0] and not words[0].startswith(("/", "~", "..")):
        return 1  # A script of the project's own.
    # An unknown program may be a launcher.
    if any(INTERPRETER.fullmatch(word) for word in rest):
        return 0
    return 1 + min(verbs, 2) if verbs else len(words)


def _widened(words: list[str]) -> str | None:
    """With a final ` *` where that is safe. None if not even the command itself makes a pattern."""
    inner = _launched(words)
    if (length := _stem_length(inner)) is None:
        return None
    kept = joined_words(words[: len(words) - len(inner) + length] if length else words)
    return None if re.search(r"[*?\x00-\x1f]", kept) else f"{kept} *" if length else kept


def pattern_for(words: list[str]) -> str:
    if pattern := _widened(words):
        return pattern
    raise Refusal(f"any pattern for `{joined_words(words[:2])}` would allow too much")


def check_patterns(checks: Sequence[str], recipes: str = "") -> list[str]:
    """The checks' own programs with any arguments. `recipes` is what they run through make or npm."""
    tools = NAMED_TOOL.findall("\n".join([*checks, recipes]))
    parts = [words for command in (*checks, *tools) for words in split_command(command) or []]
    return list(dict.fromkeys(pattern for words in parts for pattern in _spellings(words)))


def _spellings(words: list[str]) -> Iterator[str]:
    if words[0] in (".", "source") and len(words) == 2 and re.fullmatch(r"[\w./-]+/activate", words[1]):
        yield from (f". {words[1]}", f"source {words[1]}")
    inner = _launched(words)
    launcher = next(
        (words[at : at + 2] for at in range(len(words) - len(inner)) if words[at + 1] == "run"), []
    )
    for form in (words, inner, [*launcher, *inner]):
        if PurePosixPath(inner[0]).name in BUILDERS and "*" not in joined_words(form):
            yield WithOptions(f"{joined_words(form)} *")
        elif (pattern := _widened(form)) and pattern.endswith(" *"):
            yield pattern
            if script := re.fullmatch(r"(npm|pnpm|yarn) (?:run )?test \*", pattern):
                yield from (f"{script[1]} test *", f"{script[1]} run test *")
            elif script := re.fullmatch(r"python3? (.*)", pattern):
                yield from (f"python {script[1]}", f"python3 {script[1]}")
    if (tool := PurePosixPath(inner[0]).name) in PYTHON_TOOLS:
        starts = ("", "python -m ", "python3 -m ", ".venv/bin/", ".venv/bin/python -m ")
        yield from (f"{start}{tool} *" for start in starts if tool != "unittest" or "-m" in start)
    elif tool in NODE_TOOLS:
        yield from (f"{start}{tool} *" for start in ("npx ", "pnpm exec ", "yarn ", "node_modules/.bin/"))


def describe_allowed(patterns: Sequence[str]) -> str:
    """For a person or an agent. Other spellings of one program are left out."""
    kinds: dict[str, str] = {}
    for pattern in patterns:
        tool = NAMED_TOOL.search(pattern)
        kinds.setdefault(tool[0].split()[-1] if tool else pattern.replace(" run test", " test"), pattern)
    named = [f"`{pattern}`" for pattern in kinds.values() if not pattern.endswith("/activate")]
    reading = "commands that only read the work folder, git or the tracker (ls, cat, grep, find, sed -n)"
    return ", ".join([*named[:20], f"and {reading}" if named else reading])
