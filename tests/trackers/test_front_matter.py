import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from wavedeck.supervisor.trackers.common.front_matter import document, parse_front_matter, with_value
from wavedeck.supervisor.trackers.common.values import Malformed

KEYS = {key: key for key in ("title", "status", "blocked_by", "scope")}
PROSE = st.text("ab1 é:#'\"\\[]{},-*&!|>@.%", min_size=1, max_size=12).map(str.strip).filter(bool)


def fields(header):
    return parse_front_matter(f"---\n{header}\n---\n", KEYS)[0]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("title: Sign-up: the form", {"title": "Sign-up: the form"}),
        ("title: Fix #12  # soon", {"title": "Fix #12"}),
        ("title: [Cart] totals", {"title": "[Cart] totals"}),
        ('title: "Save" does nothing', {"title": '"Save" does nothing'}),
        ("title: >-\n  Long\n  status: folded", {"title": "Long status: folded"}),
        ("title: See\n  https://example.com", {"title": "See https://example.com"}),
        ("---\nstatus: todo", {"status": "todo"}),
        ("Status:todo", {"status": "todo"}),
        ("Blocked By: [1.10, 007, no]", {"blocked_by": ["1.10", "007", "no"]}),
        ("blockedBy:\n- A # why\n\n# note\n- #12", {"blocked_by": ["A", "#12"]}),
        ("blocked-by:\n\t- A # why\n\t- B", {"blocked_by": ["A", "B"]}),
        ("blocked_by: [\nA,\nB,\n]", {"blocked_by": ["A", "B"]}),
        ('blocked_by: "A", "B"', {"blocked_by": ["A", "B"]}),
        ("blocked_by: ~", {}),
        ('scope: [*.py, **/x, ".github"]', {"scope": ["*.py", "**/x", ".github"]}),
        ("reporter: @ann\nmeta:\n  status: done\nstatus: todo", {"status": "todo"}),
        ("  title: a b\n  status: todo", {"title": "a b", "status": "todo"}),
        ("labels: [a]\n  status: todo", {"status": "todo"}),
        ("labels:\n  - a\n  status: todo", {"status": "todo"}),
        ("labels:\n  - a: 1\n    status: done", {}),
    ],
)
def test_as_people_write_it(header, expected):
    assert fields(header) == expected


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("blocked_by: [A, B\nstatus: todo", "never closed"),
        ("status: todo\nstatus: done", "given twice"),
        ("title: a\n<<<<<<< HEAD\nstatus: todo", "line 3 is not"),
        ("a: &a [x]\nb: &b [*a, *a]\nblocked_by: *b", "alias"),
        ("blocked_by: " + "[" * 100_000 + "]" * 100_000, "flat list|nesting"),
        ("blocked_by:\n  a: b", "flat list"),
        ("blocked_by: [A] B", "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_refused(header, cause):
    with pytest.raises(Malformed, match=cause):
        fields(header)


@given(
    PROSE, st.lists(PROSE, min_size=1, max_size=3), st.sampled_from([True, False, None]), st.integers(5, 80)
)
def test_what_a_yaml_library_writes_reads_back(title, items, is_flow, width):
    header = yaml.safe_dump({"title": title}, width=width, allow_unicode=True)
    listed = yaml.safe_dump({"x": [], "blocked_by": items}, default_flow_style=is_flow and None, width=width)
    assert fields(header + listed) == {"title": title, "blocked_by": items}


@given(PROSE, st.lists(PROSE, min_size=1, max_size=3))
def test_what_we_write_is_yaml(title, items):
    written = {"title": title, "blocked_by": items}
    text = document(written, "").decode()
    assert next(yaml.safe_load_all(text)) == parse_front_matter(text, KEYS)[0] == written


@given(st.lists(st.sampled_from([*"[]{}'\"#-*&|>:,\n\r\t a", "\nstatus:", "\ntitle:", "\n  x: ", "\0"])))
def test_any_text_is_refused_or_can_be_edited(pieces):
    text = f"---\ntitle: {''.join(pieces)}\n---\n"
    with contextlib.suppress(Malformed):
        before, _, body = parse_front_matter(text, KEYS)
        after, _, same_body = parse_front_matter(with_value(text, "status", "done"), KEYS)
        assert (after, same_body) == (before | {"status": "done"}, body)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("status:   todo  # todo\n", "status:   done  # todo\n"),
        ("Status: 'To Do'\r\n", "Status: 'done'\r\n"),
        ("status:\r\n# why\r\n", "status: done\r\n# why\r\n"),
        ("status: >-\n  todo\nx: 1\n", "status: done\nx: 1\n"),
        ("meta:\r\n  status: x\r\n", "meta:\r\n  status: x\r\nstatus: done\r\n"),
    ],
)
def test_an_edit_keeps_every_other_character(before, after):
    fence = "---\r\n" if "\r" in before else "---\n"
    text = f"\ufeff{fence}{{}}{fence}status: todo"
    assert with_value(text.format(before), "status", "done") == text.format(after)
