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
MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", ".buildinfo")
PACKAGE = r"package\.json|pyproject\.toml|setup\.(py|cfg)"
# People use these names too, so each counts only beside the manifest of a tool that fills it.
BESIDE = {
    "build": rf"{PACKAGE}|(build|settings)\.gradle.*|CMakeLists\.txt|meson\.build|pubspec\.yaml",
    "dist": rf"{PACKAGE}|\.goreleaser\.ya?ml",
    "out": r"tsconfig\.json|next\.config\..+|foundry\.toml",
    "target": r"Cargo\.toml|pom\.xml|build\.sbt",
    "coverage": r"package\.json|Gemfile|pubspec\.yaml",
    "_build": r"conf\.py|mix\.exs|dune-project",
    "_site": r"_config\.yml|\.?eleventy\..+",
    **dict.fromkeys(("bin", "obj"), r".+\.(cs|fs|vb)proj"),
    "vendor": r"composer\.json|go\.mod|Gemfile",
    "deps": r"mix\.exs",
}


def is_cache(path: Path) -> bool:
    return bool(CACHE.fullmatch(path.name)) or any((path / mark).exists() for mark in MARKS)


def is_build_output(path: Path) -> bool:
    """Ask only of a folder that is ignored as a whole."""
    manifest = BESIDE.get(path.name)
    return bool(
        manifest and path.is_dir() and any(re.fullmatch(manifest, name) for name in names_in(path.parent))
    )


def is_remade(root: Path, name: str) -> bool:
    """Of an ignored file or folder, which may lie in a cache."""
    within = (root / part for part in (Path(name), *Path(name).parents[:-1]))
    return any(map(is_cache, within)) or is_build_output(root / name)
