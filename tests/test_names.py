"""No two things in the source share a name, so that a name alone says where to look."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [
    path for top in ("supervisor", "tui") for path in (ROOT / top).rglob("*.py") if path.stem != "__init__"
]


def repeated(names):
    return [name for name, times in Counter(names).items() if times > 1]


def test_no_two_files_share_a_name():
    assert SOURCES and not repeated(path.name for path in SOURCES)


def test_no_two_classes_or_public_functions_share_a_name():
    tops = (node for path in SOURCES for node in ast.parse(path.read_text(encoding="utf-8")).body)
    names = [
        node.name for node in tops if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    assert not repeated(name for name in names if not name.startswith("_"))
