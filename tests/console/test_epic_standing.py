from wavedeck.tui.console.draw.modal_bodies import epic_standing
from wavedeck.tui.console.draw.spans import measure


def test_epics_that_never_ran_say_how_they_stand_in_one_column():
    counts = [
        {"finished": 0, "total": 6},
        {"finished": 5, "total": 6},
        {"finished": 0, "total": 0, "fault": "Bad"},
    ]
    lines = [epic_standing({"state": None, "needs": 0, **each}) for each in counts]
    assert [line[0].text.strip() for line in lines] == ["○ to do", "○ partly done", "✗ has a fault"]
    assert len(set(map(measure, lines))) == 1
