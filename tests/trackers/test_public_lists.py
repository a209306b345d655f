import pytest

from tests.support.shared import needs_shared

from .boards import plan_of, tracker_of
from .public_lists import LISTS, counted, reopened, source_of


@needs_shared
@pytest.mark.parametrize("edit", [str, reopened])
@pytest.mark.parametrize("path", LISTS, ids=source_of)
def test_a_public_list_plans_as_it_counts(tmp_path, path, edit):
    source, text = source_of(path), edit(path.read_text())
    plan, expected = plan_of(tracker_of(tmp_path, {source: text}), path.parent.name), counted(source, text)
    assert expected and {t.id.partition(".")[2]: t.is_open for t in plan.tickets} == expected
    waves = [[name.partition(".")[2] for name in wave] for wave in plan.waves]
    assert waves == [[key] for key in expected if expected[key]]
    assert (plan.errors, plan.warnings) == ([], [])
