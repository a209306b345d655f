"""Tells the ignored files that tools make again from those that someone may have written."""

import re
from pathlib import Path

from ..trees import names_in

CACHE = re.compile(
    r"__pycache__|__pypackages__|node_modules|bower_components|htmlcov|CMakeFiles|DerivedData|Pods"
    r"|dist-newstyle|elm-stuff|zig-out|cmake-build-.*|\.DS_Store|Thumbs\.db|\.coverage(\..*)?|coverage\.xml"
    r"|\.(venv|tox|nox|eggs|hypothesis|next|nuxt|svelte-kit|astro|angular|docusaurus|turbo|vite|gradle|build"
    r"|nyc_output|pnpm-store|dart_tool|stack-work|terraform|aider\.tags\.cache\..*|.*cache)"
    r"|.+\.(py[co]|egg-info|o|class|beam|gc(da|no)|tsbuildinfo)"
)
MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")
# These are names of source folders too, so they count only at the top of a project.
OUTPUT = ("build", "_build", "dist", "out", "target", "coverage", "_site")
MANIFEST = re.compile(
    r"package\.json|pyproject\.toml|setup\.py|conf\.py|Cargo\.toml|go\.mod|pom\.xml|build\.(gradle.*|sbt)"
    r"|CMakeLists\.txt|Makefile|mix\.exs|pubspec\.yaml|\.git"
)
BESIDE = {
    **dict.fromkeys(OUTPUT, MANIFEST),
    **dict.fromkeys(("bin", "obj"), re.compile(r".+\.(cs|fs|vb)proj")),
    "vendor": re.compile(r"composer\.json|go\.mod|Gemfile"),
    "deps": re.compile(r"mix\.exs"),
}


def is_cache(path: Path) -> bool:
    return bool(CACHE.fullmatch(path.name)) or any((path / mark).exists() for mark in MARKS)


def is_build_output(path: Path) -> bool:
    """Ask only of a folder that is ignored as a whole."""
    manifest = BESIDE.get(path.name)
    return bool(manifest and path.is_dir() and any(map(manifest.fullmatch, names_in(path.parent))))


def is_remade(root: Path, name: str) -> bool:
    """Of an ignored file or folder, which may lie in a cache."""
    within = (root / part for part in (Path(name), *Path(name).parents[:-1]))
    return any(map(is_cache, within)) or is_build_output(root / name)
