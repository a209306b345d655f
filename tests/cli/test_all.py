import json
import shlex
import shutil
import socket

import pytest

from wavedeck.supervisor.service.project.known_repositories import remember_repository, remembered_roots
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.all_repositories import list_repositories


@pytest.mark.slow
def test_every_repository_is_shown_from_anywhere_whatever_is_wrong_with_another(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    repo.epic({"T-1": []}).run(expect=3)
    others = {}
    for name in ("damaged", "hung", "gone"):
        repo.git("init", "-q", f"../{name}")
        repo.write(f"../{name}/.git/wavedeck/store.sqlite", "no database" * 100)
        remember_repository(others.setdefault(name, Project.find(repo.home / name)))
    shutil.rmtree(repo.home / "gone")
    with socket.socket(socket.AF_UNIX) as hung:
        hung.bind(str(others["hung"].socket))
        hung.listen()
        shop, damaged, slow = list_repositories(patience=1)
    assert shop["status"]["supervisor"] and "is damaged" in damaged["fault"] and "answer" in slow["fault"]
    assert len(remembered_roots()) == 3

    repo.wavedeck("down")
    assert f"wavedeck -C {repo.root} resume" in repo.wavedeck("--all", "status", cwd="..").stdout
    status = json.loads(repo.wavedeck("status", "--all", "--json", cwd="..").stdout)["repositories"][0][
        "status"
    ]
    assert status["supervisor"] is None and not (repo.root / ".git/wavedeck/supervisor").exists()
    command = shlex.split(status["tickets"][0]["needs"]["command"])
    assert "T-1 will ship" in repo.wavedeck(*command[1:], cwd="..").stdout
