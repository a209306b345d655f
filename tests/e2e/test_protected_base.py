"""With pull requests, nothing is ever committed to the local base."""

from tests.support.github_mock import GitHub
from tests.trackers.boards import draft_epic, tracker_of


def test_uncommitted_tickets_just_run(repo):
    github, tracker = GitHub(repo), tracker_of(repo.root, kind="markdown")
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
