"""With pull requests, nothing is ever committed to the local base."""

import pytest

from tests.support.github_mock import GitHub
from tests.trackers.boards import draft_epic, tracker_of


@pytest.mark.parametrize("kind", ["markdown", "taskmaster"])
@pytest.mark.slow
def test_uncommitted_tickets_just_run(repo, kind):
    github, tracker = GitHub(repo), tracker_of(repo.root, kind=kind)
    try:
        draft_epic(tracker)
        repo.settings(tail='[ship]\nvia = "pr"\npoll = "300ms"\n')
        repo.commit()
        github.publish()
        _, first, _ = draft_epic(tracker)
        repo.wavedeck("run", first, "--headless", "--yes", "--auto")
        assert repo.read(f"{first}.out") and tracker.read().tickets[first].status == "done"
        assert repo.git("rev-parse", "main") == github.tip() and "main" not in github.pushed()
    finally:
        repo.close()
        github.close()
