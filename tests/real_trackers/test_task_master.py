"""Task Master's own program reads back what wavedeck wrote, and its notes ship."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.shared import SHARED, needs_shared
from tests.trackers.boards import tracker_of

from .installs import from_npm, put_on_path
from .steps import new_epic, run_auto, side_by_side, worked_on

TASKS = ".taskmaster/tasks/tasks.json"


class Model(BaseHTTPRequestHandler):
    """Task Master has a model word every note."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "message": {"role": "assistant", "content": "Noted."}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        usage = {"prompt_tokens": 1, "completion_tokens": 1}
        self.wfile.write(json.dumps({"choices": [choice], "usage": usage}).encode())


@pytest.fixture
def task_master(repo):
    folder = from_npm("task-master-ai", "task-master")
    repo.env |= {"TASKMASTER_SKIP_AUTO_UPDATE": "1", "OPENAI_COMPATIBLE_API_KEY": "not-a-real-key"}
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        model = {"provider": "openai-compatible", "modelId": "stand-in", "baseURL": address}
        models = dict.fromkeys(("main", "research", "fallback"), model)
        repo.write(
            ".taskmaster/config.json", json.dumps({"models": models, "global": {"anonymousTelemetry": False}})
        )
        yield put_on_path(repo, folder, "task-master", "node")
        server.shutdown()


def listed(task_master):
    """Its output has notices before and after the JSON."""
    output = task_master("list", "--with-subtasks", "--json")
    return json.JSONDecoder().raw_decode(output, output.index("{\n"))[0]["tasks"]


def test_a_new_epic_runs_while_its_agents_write_notes(repo, task_master):
    task_master("init", "--yes", "--no-aliases", "--no-git", "--git-tasks")
    assert new_epic(repo) == "1" and not (repo.root / "tickets").exists()
    repo.wavedeck("set-status", "1.3", "backlog")
    [task] = listed(task_master)
    assert [row["status"] for row in task["subtasks"]] == ["pending", "pending", "deferred"]
    assert list(map(str, task["subtasks"][2]["dependencies"])) == ["1.1", "1.2"]
    repo.commit()  # Its first call has noted in state.json that a notice was shown.
    repo.wavedeck("set-status", "1.3", "todo")
    notes = (
        "task-master update-subtask --id={0} --prompt=Note && task-master set-status --id={0} --status=done"
    )
    side_by_side(repo, {name: notes.format(name) for name in ("1.1", "1.2")})
    run_auto(repo, "1")
    [task] = listed(task_master)
    assert worked_on(repo) == ["1.1", "1.2", "1.3"] and repo.git("status", "--porcelain") == ""
    assert {row["status"] for row in (task, *task["subtasks"])} == {"done"}
    assert ["Noted." in row["details"] for row in task["subtasks"]] == [True, True, False]


@needs_shared
def test_its_rewriting_of_a_public_board_changes_only_the_one_entry(repo, task_master):
    shutil.copyfile(SHARED / "data/boards/taskmaster-testcraft" / TASKS, repo.write(TASKS, ""))
    tracker, before = tracker_of(repo.root), {TASKS: (repo.root / TASKS).read_bytes()}
    own, other = map(tracker.read().find, ("23.1", "23.2"))
    task_master("update-subtask", "--id=23.1", "--prompt=Note")
    task_master("set-status", "--id=23.1", "--status=in-progress")
    after = {TASKS: (repo.root / TASKS).read_bytes()}
    assert tracker.is_own_change(own, TASKS, before.get, after.get)
    assert not tracker.is_own_change(other, TASKS, before.get, after.get)
