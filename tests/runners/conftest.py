import shutil

import pytest

from wavedeck.supervisor.service.runners.terminal import answer, report_file, sampler

from .rig import Rig


@pytest.fixture
async def rig(repo, monkeypatch, caplog):
    monkeypatch.setattr(sampler, "TICK", 0.25)
    monkeypatch.setattr(report_file, "SETTLED_AFTER", 0.3)
    monkeypatch.setattr(answer, "SETTLES", 0)
    rig = Rig(repo)
    yield rig
    await rig.runner.close(kill=True)
    shutil.rmtree(rig.project.state)
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]
