"""Follows the check and setup commands through scripts and recipes, and finds what a change alters there."""

import json
import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from itertools import product

from .compared_trees import ComparedTrees, TreeSide
from .lost_tests import TEST_NAMED, language_of
from .recipes import Recipes

STEPS = 5000
INTERPRETER = re.compile(
    r"(ba|z|da|k)?sh|source|\.|python[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|php|pwsh"
)
WRAPPERS = {
    *("if", "then", "else", "elif", "do", "while", "until", "!", "{", "exec", "env", "time", "timeout"),
    *("nice", "command", "xargs", "uv", "poetry", "pipenv", "pdm", "bundle", "run", "npx", "cross-env"),
}
SETTINGS_FLAGS = {"--config", "--config-file", "--rcfile", "--require", "--import"}
SETTINGS_FILE = re.compile(r"\.(ini|toml|cfg|json|ya?ml|[cm]?[jt]s)$")
PACKAGE_RUNNERS = {"npm", "pnpm", "yarn", "bun", "turbo", "lerna", "nx", "npm-run-all", "run-s", "run-p"}
EVERY_PACKAGE = re.compile(r"turbo|lerna|nx|-r|--recursive|-ws?|(--)?workspaces?(=.*)?|--filter.*|-F")
INSTALL_SCRIPTS = ("install", "prepare")
RECIPE_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
TASK_FILES = {
    "rake": ("Rakefile",),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "pre-commit": (".pre-commit-config.yaml",),
}
PYTHON_RUNNERS = ("pytest", "_pytest", "pluggy", "unittest")
PROGRAM = re.compile(r"\.(py|[cm]?[jt]s|rb|pl|php)$")
CALL = re.compile(r"\b(?:run|call|check_\w+|system|Popen|exec\w*|spawn\w*)\(([^\n]*)")
IMPORT = re.compile(r"(?:from|import|require\() ?['\"]?(?:\./)?([\w.-]+)")
TOOLING = re.compile(r"\.?(scripts?|tools|ci|hack|dev)")


def changed_commands(trees: ComparedTrees, commands: Sequence[str]) -> Iterator[str]:
    before, after = _Reach(trees.before, commands).facts, _Reach(trees.after, commands).facts
    found: dict[str, list[str]] = {}
    for file, part in {**before, **after}:
        old, new = before.get((file, part)), after.get((file, part))
        if old != new and not _is_ordinary(trees, file, part, old, new):
            found.setdefault(file, []).append(part)
    # What differs only because an altered file now calls it, or no longer does, is no news.
    for file in [name for name in found if name in trees.changed] or found:
        parts = ", ".join(filter(None, found[file]))
        yield f"Changes what a check or setup command runs: {file}" + f" ({parts})" * bool(parts)


def _is_ordinary(trees: ComparedTrees, file: str, part: str, old: str | None, new: str | None) -> bool:
    if old is None:  # A new package of a workspace.
        return file.endswith("/package.json") and not trees.before.blob(file)
    if new is None:
        return False
    if part:
        olds, news = old.split("\n"), new.split("\n")
        return len(olds) == len(news) and all(map(_is_longer_list, olds, news))
    if language_of(file) or TEST_NAMED.search(file):  # A test file that is run by name, and gains tests.
        added = _additions(trees.before.lines(file), trees.after.lines(file))
        return added is not None and not re.search(r"(?i)exit|quit|\bset \+e|\btrap\b", "\n".join(added))
    return False


def _is_longer_list(old: str, new: str) -> bool:
    """More files after one of their kind. The first file that a runner is given narrows what it runs."""
    if (added := _additions(old.split(), new.split())) is None:
        return False
    # What follows an interpreter is its script, and not the start of a list.
    listed = re.sub(rf"(?<!\S)(?:{INTERPRETER.pattern})(?: -\S+)* \S+", "", old).split()
    endings = {posixpath.splitext(word)[1] for word in listed}
    return all(re.fullmatch(r"\w[\w/-]*(\.\w+)+", w) and posixpath.splitext(w)[1] in endings for w in added)


def _additions(old: list[str], new: list[str]) -> list[str] | None:
    """None if anything but an import was changed or removed."""
    if len(old) + len(new) > STEPS:
        return None
    added = []
    for how, start, end, a, b in SequenceMatcher(None, old, new).get_opcodes():
        if how != "equal":
            if any(line.strip() and not re.search(r"\bimport |\brequire\(", line) for line in old[start:end]):
                return None
            added += new[a:b]
    return added


class _Reach:
    """All that the commands run in one tree: for each file and part of it, its content."""

    def __init__(self, tree: TreeSide, commands: Sequence[str]) -> None:
        self.tree = tree
        self.facts: dict[tuple[str, str], str] = {}
        self._recipes: dict[str, Recipes] = {}
        self._scripts: dict[str, dict[str, str]] = {}
        self._waiting = deque((command, "", "") for command in commands)
        self._steps = 0
        while self._waiting and self._steps < STEPS:
            self._follow(*self._waiting.popleft())

    def _note(self, file: str, part: str, content: str) -> bool:
        """Returns whether it is news."""
        is_new = (file, part) not in self.facts
        self.facts[file, part] = content
        return is_new

    def _find(self, word: str, *folders: str) -> str | None:
        word = re.sub(r"^.*[$}][^/]*/|^/", "", word)  # What follows a variable is tried in each folder.
        paths = (posixpath.normpath(posixpath.join(folder, word)) for folder in folders)
        return next(filter(self.tree.blob, paths), None)

    def _follow(self, text: str, folder: str, home: str) -> None:
        """`home` is the folder of the script that the text is from."""
        text = re.sub(r"\$\([^()\n]*\)(?=\"?/)", "$HERE", text.replace("\\\n", " "))
        for command in re.split(r"[\n;|&()`]+", re.sub(r"(?m)(^|\s)#.*", "", text))[:STEPS]:
            self._steps += 1
            words = re.sub(r"[\"']", "", command).split()[:200]
            while words and (words[0] in WRAPPERS or re.match(r"\w+=|--|\d+\w?$", words[0])):
                del words[0]
            if words[:1] == ["cd"] and words[1:]:
                folder = "" if "$" in words[1] else posixpath.join(folder, words[1])
            elif words:
                self._run(words, folder, home)

    def _run(self, words: list[str], folder: str, home: str) -> None:
        program, arguments = posixpath.basename(words[0]), words[1:]
        flags = dict(zip(pieces := re.split(r"[ =]", " ".join(arguments)), pieces[1:], strict=False))
        scripts = [words[0]] if "/" in words[0] else []
        scripts += [flags[flag] for flag in SETTINGS_FLAGS.intersection(flags)]
        scripts += TASK_FILES.get(program, ())
        if program.startswith("python") and "-m" in flags:
            self._module(flags["-m"], folder)
        elif program.endswith("sh") and arguments[1:] and re.fullmatch(r"-\w*c", arguments[0]):
            self._waiting.append((" ".join(arguments[1:]), folder, home))
        elif INTERPRETER.fullmatch(program) and "--test" not in arguments:
            scripts += [word for word in arguments if self._find(word, folder, home, "")][:1]
        elif program != "grep" and SETTINGS_FILE.search(flags.get("-c", "")):
            scripts.append(flags["-c"])
        if {"pytest", "unittest"}.intersection([program, *arguments]):
            for runner in PYTHON_RUNNERS:
                self._module(runner, folder)
        if program in RECIPE_FILES:
            self._make(program, arguments, posixpath.join(folder, flags.get("-C", "")), flags.get("-f"))
        if program in PACKAGE_RUNNERS or program == "concurrently":
            inner = next((flags[flag] for flag in ("--prefix", "-C", "--dir", "--cwd") if flag in flags), "")
            self._package_scripts(words, posixpath.join(folder, inner))
        for script in scripts:
            self._script(self._find(script, folder, home, ""), folder)

    def _module(self, name: str, folder: str) -> None:
        """Python looks in the folder before it looks among what is installed."""
        for ending in (".py", "/__main__.py", *["/__init__.py"] * (name in PYTHON_RUNNERS)):
            file = name.replace(".", "/") + ending
            self._script(self._find(file, folder, posixpath.join(folder, "src")), folder)

    def _script(self, file: str | None, folder: str) -> None:
        if not file or not self._note(file, "", self.tree.blob(file)):
            return
        text, home = "\n".join(self.tree.lines(file)), posixpath.dirname(file)
        if not PROGRAM.search(file) and not re.match(r"#!.*(python|node|ruby|perl)", text):
            self._waiting.append((text, folder, home))
        elif not language_of(file):  # What a test runs or imports is the code under test.
            for call in CALL.findall(text):
                command = re.sub(r"[\[\],]", " ", call.replace("sys.executable", "python"))
                self._waiting.append((command, folder, home))
            modules = IMPORT.findall(text) if TOOLING.fullmatch(home.partition("/")[0]) else []
            for module, ending in product(modules, ("", ".py", ".js", ".ts")):
                if len(self.facts) < STEPS // 20:
                    self._script(self._find(module + ending, home), folder)

    def _make(self, program: str, arguments: list[str], folder: str, named: str | None) -> None:
        files = (self._find(name, folder) for name in ([named] if named else RECIPE_FILES[program]))
        if not (file := next(filter(None, files), None)):
            return
        if file not in self._recipes:
            self._recipes[file], reading = Recipes(just=program == "just"), [file]
            for each in reading:
                names = self._recipes[file].read(self.tree.lines(each))
                included = (self._find(name, folder) for name in names)
                reading += [name for name in included if name and name not in reading][: 50 - len(reading)]
        recipes, used = self._recipes[file], set[str]()
        self._note(file, "directives", "\n".join(recipes.directives))
        targets = [word for word in arguments if word in recipes.needs] or recipes.default()
        for target in targets:
            needs, lines = recipes.needs.get(target, []), recipes.lines.get(target, [])
            if self._steps < STEPS and self._note(file, target, "\n".join([" ".join(needs), *lines])):
                self._steps += 1 + len(lines)
                wanted = recipes.expand(" ".join(needs), used).split()
                patterns = (name for name in recipes.needs if "%" in name)
                targets += [name for name in wanted if name in recipes.needs]
                targets += [p for p in patterns if any(fnmatchcase(n, p.replace("%", "*")) for n in wanted)]
                self._waiting += ((recipes.expand(n, used).lstrip("@-+"), folder, "") for n in lines[:STEPS])
        for name in sorted(used):
            self._note(file, f"${name}", " ".join(recipes.variables[name]))

    def _package_scripts(self, words: list[str], folder: str) -> None:
        wanted = ["test" if word == "t" else word.removeprefix("npm:") for word in words[1:]]
        if words == ["yarn"] or {"ci", "install", "i"}.intersection(wanted):
            wanted += INSTALL_SCRIPTS
        if any(map(EVERY_PACKAGE.fullmatch, words)):
            files = [name for name in self.tree.names() if posixpath.basename(name) == "package.json"]
            self.tree.trees.load(map(self.tree.blob, files))
        else:
            files = list(filter(None, [self._find("package.json", folder, "")]))
        for file in files:
            for name, command in self._scripts_in(file).items():
                stems = (name, name.removeprefix("pre"), name.removeprefix("post"))
                runs = any(fnmatchcase(stem, word) for stem in stems for word in wanted)
                if runs and self._note(file, name, command):
                    self._waiting.append((command, posixpath.dirname(file), ""))

    def _scripts_in(self, file: str) -> dict[str, str]:
        if file not in self._scripts:
            try:
                listed = json.loads(self.tree.text(file))["scripts"].items()
                self._scripts[file] = {name: str(command)[:4000] for name, command in list(listed)[:500]}
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                self._scripts[file] = {}
        return self._scripts[file]
