"""What an install by npm, pnpm, Yarn or Bun depends on."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from ...project.detect_gates import NODE_LOCKS, package_in
from ...project.python.declared import text_of
from .setup_inputs import MOST_FOLLOWED, TOOL_VERSIONS, SetupInputs

FILES = (
    *(*NODE_LOCKS, *TOOL_VERSIONS, ".nvmrc", ".node-version"),
    *("**/package.json", "**/package.json5", "**/package.yaml", "**/.npmrc", "**/binding.gyp"),
    *(".yarnrc*", ".yarn", "pnpm-workspace.yaml", ".pnpmfile.*", "bunfig.toml"),
    *("patches", "**/*.patch", "**/*.diff"),
    *("**/*.prisma", "prisma.config.*"),  # Prisma's own install script generates a client from them.
)
UNREAD_MANIFESTS = ("package.yaml", "package.json5")  # pnpm's. They may have any script.
RUN_BY_INSTALL = re.compile(r"(pre|post)?(install|prepare|dependencies)|prepublish|pnpm:devPreinstall")
# These install git's hooks, or apply the patches that are among the inputs.
BUILDS_NOTHING = re.compile(
    r"(npx (-y |--yes )?)?(husky( install)?|simple-git-hooks|lefthook install|patch-package|only-allow \w+)"
    r"|is-ci|true|exit 0|"
)
NAMES_PACKAGES = re.compile(r"\w*[dD]ependencies|overrides|resolutions|pnpm")
LOCAL = re.compile(r"(?:file:|link:|portal:|(?=\.\.?/|[^:]*\.(?:tgz|tar|tar\.gz)\Z))(.*)", re.DOTALL)
# pnpm then copies a workspace's files instead of linking to them, or is told of local packages here.
COPIES = re.compile(r"inject-?workspace-?packages|\b(file|link):", re.IGNORECASE)


def node_inputs(top: Path, tracked: Callable[[], list[str]]) -> SetupInputs:
    pnpm = text_of(top / "pnpm-workspace.yaml")
    names = tracked() if pnpm or package_in(top).get("workspaces") else []
    folders, local = [".", *(os.path.dirname(name) for name in names if name.endswith("/package.json"))], []
    reads_source = bool(COPIES.search(pnpm + text_of(top / ".npmrc")))
    reads_source |= any(os.path.basename(name) in UNREAD_MANIFESTS for name in names)
    for folder in islice(folders, MOST_FOLLOWED):
        package = package_in(top / folder)
        reads_source |= _builds(package) or (top / folder / "binding.gyp").exists()
        wanted = [value for key, value in package.items() if NAMES_PACKAGES.fullmatch(key)]
        for found in filter(None, map(LOCAL.fullmatch, _strings_in(wanted))):
            name = os.path.normpath(os.path.join(folder, found[1]))
            if name.split("/")[0] in ("", ".", "..", "~"):  # The whole project, or no part of it.
                reads_source = True
            elif name not in local:
                local.append(name)
                folders.append(name)
    return SetupInputs((*FILES, *local), reads_source=reads_source or len(folders) > MOST_FOLLOWED)


def _builds(package: dict[str, object]) -> bool:
    scripts = found if isinstance(found := package.get("scripts"), dict) else {}
    run = " && ".join(str(script) for name, script in scripts.items() if RUN_BY_INSTALL.fullmatch(name))
    harmless = all(BUILDS_NOTHING.fullmatch(command.strip()) for command in re.split(r"&&|\|\||;", run))
    return not harmless or "injected" in str(package.get("dependenciesMeta"))


def _strings_in(values: list[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict):
            values += value.values()
        elif isinstance(value, str):
            yield value
