"""`--read-only` leaves everything as it finds it."""

import json
import socketserver
import threading

import pytest

from wavedeck.supervisor.service.api import looks
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client


@pytest.mark.parametrize(
    "version", [{"refused": "The supervisor knows no call version."}, {"result": "0.1.5"}]
)
def test_an_older_supervisor_is_not_greeted_since_it_would_leave(repo, version):
    heard = []

    class Older(socketserver.StreamRequestHandler):
        def handle(self):
            heard.append(json.loads(self.rfile.readline())["call"])
            self.wfile.write(json.dumps(version).encode() + b"\n")

    project = Project.find(repo.epic({"T-1": []}).root)
    project.make_private_folders()
    with socketserver.UnixStreamServer(str(project.socket), Older) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        status = repo.wavedeck("--read-only", "status", "E-1")
        screen = repo.wavedeck("--read-only", "screen", "T-1", expect=1)
        glanced = open_client(project).glance(5)  # As under --all, which could not draw an older status.
        server.shutdown()
    assert "T-1" in status.stdout and "older wavedeck" in status.stderr and "older wavedeck" in screen.stderr
    assert set(heard) == {"version"} and "older wavedeck" in glanced["warnings"][0]


@pytest.mark.slow
def test_no_supervisor_is_started_and_no_look_is_kept(repo):
    repo.epic({"T-1": []}).run(expect=3)
    assert "Ready to merge" in repo.wavedeck("--read-only", "status").stdout
    repo.wavedeck("down")
    assert "starts none" in repo.wavedeck("--read-only", "screen", "T-1", expect=1).stderr
    assert repo.wavedeck("--read-only", "diff", "T-1").stdout
    assert not looks.looks_at(Project.find(repo.root), "T-1")
