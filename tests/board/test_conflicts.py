import pytest

from wavedeck.supervisor.board.conflicts import overlap
from wavedeck.supervisor.board.ticket import Ticket


def test_conflicts_with_works_both_ways():
    a, b = Ticket("A", conflicts_with=("B",)), Ticket("B")
    assert overlap(a, b) == overlap(b, a) == "A lists B in conflicts_with"
    assert overlap(a, Ticket("C", scope=("**",))) is None


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("src/**", "src/api/cart.py", True),
        ("src", "./src/a/*.py", True),
        ("src/v1.2", "src/v1.2/api.py", True),
        (".github/", "**/*.yml", True),
        ("**/test_*.py", "src/*_cart.py", True),
        ("src/*.{ts,tsx}", "src/app.tsx", True),
        ("file[0-9].txt", "file?.txt", True),
        ("{a,b}{c,d}{e,f}{g,h}.py", "aceg.py", True),
        ("src/api/**", "src/web/**", False),
        ("src", "src2/a.py", False),
        ("**/*.py", "README.md", False),
        ("**/*.py", "docs/**/*.md", False),
        ("src/*.py", "src/api/cart.py", False),
        ("src/*.{ts,tsx}", "src/app.css", False),
        ("file[0-9].txt", "fileA.txt", False),
        ("*a" * 100, "*b" * 100, False),
    ],
)
def test_scopes_overlap_when_one_path_can_match_both(one, other, meet):
    a, b = Ticket("A", scope=("elsewhere.txt", one)), Ticket("B", scope=(other,))
    assert bool(overlap(a, b)) == bool(overlap(b, a)) == meet
