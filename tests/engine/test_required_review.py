import pytest

from tests.support.simulation import Simulation


class Weakening(Simulation):
    verdict = "pass"

    def weakens(self, edits):
        return ("Removes test_pay.py",)

    def report(self, ticket, role, step):
        outputs = {"verdict": self.verdict, "findings": "Put it back."}
        return (
            {"status": "done", "outputs": outputs}
            if role == "reviewer"
            else super().report(ticket, role, step)
        )


@pytest.mark.parametrize("template", ["chore", "deliver"])
def test_a_change_that_weakens_the_checks_gets_one_review_that_is_told_so(template):
    world = Weakening({"T-1": []}, template=template).start().run()
    (review,) = (job.message.text for job in world.launches if job.launch.role == "reviewer")
    assert world.finished and "Removes test_pay.py" in review


def test_such_a_change_never_ships_once_rejected():
    world = Weakening({"T-1": []})
    world.verdict = "reject"
    world.start().run()
    assert not world.landed and world.state.runs["T-1"].need.code == "review-rejected"
    assert "Put it back." in world.launches[-2].message.text
