"""What `run`, `doctor` and `status` say of the sandbox."""

import pytest

from tests.sandbox.box import need_sandbox
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.views import confined_overall
from wavedeck.supervisor.service.diagnostics.doctor import examine
from wavedeck.supervisor.service.diagnostics.sandbox_outlook import require_sandbox
from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client
from wavedeck.supervisor.system.sandbox import availability
from wavedeck.supervisor.workflow.loading import BUILTIN

BROKEN = "bubblewrap is not installed. Install it."


@pytest.fixture
def project(repo, monkeypatch):
    def project(sandbox, *, known=True, trouble=None):
        monkeypatch.setenv("HOME", str(repo.home))
        monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
        monkeypatch.setattr(availability, "trouble", lambda: trouble)
        agent = (
            f'command = ["{repo.home}/agent"]\ninteractive = false\n' + 'sandbox.program = "agent"' * known
        )
        repo.epic({"T-1": []}, agent=agent, tail=f"[sandbox]\n{sandbox}")
        return Project.find(repo.root)

    return project


def said_by_doctor(project):
    return [(each.level, each.text) for each in examine(project, {}) if each.subject == "sandbox"]


@pytest.mark.parametrize(
    ("setting", "known", "trouble", "confined", "words", "level"),
    [
        ("", True, None, True, "are confined", "ok"),
        ("", True, BROKEN, False, BROKEN, "warning"),
        ("", False, None, False, "set use = true", "ok"),
        ("use = true", False, None, True, "are confined", "ok"),
        ("use = false", True, None, False, "", "ok"),
    ],
)
def test_run_and_doctor_agree(project, setting, known, trouble, confined, words, level):
    made = project(setting, known=known, trouble=trouble)
    view = open_client(made).preview(["E-1"])["sandbox"]
    assert view["confined"] is view["tries_gates"] is confined
    assert words in view["note"] and bool(words) == bool(view["note"]) and "\n" not in view["note"]
    [(found, text)] = said_by_doctor(made)
    assert found == level and words in text


def test_a_required_sandbox_that_cannot_start_is_refused_with_the_mend(project):
    made = project("use = true", trouble=BROKEN)
    with pytest.raises(Refusal, match=BROKEN):
        open_client(made).preview(["E-1"])
    assert said_by_doctor(made) == [("fault", BROKEN)]
    require_sandbox(Config(project("", trouble=BROKEN)), began_confined=False)
    with pytest.raises(Refusal, match=BROKEN):
        require_sandbox(Config(made), began_confined=True)
    require_sandbox(Config(project("use = false", trouble=BROKEN)), began_confined=True)


@pytest.mark.parametrize(
    ("setting", "host", "confined", "words"),
    [
        ("", "container.image = 'box'", True, "On far, agents and gates are confined."),
        ("use = true", "ssh = 'far'", True, "On far, agents and gates are confined."),
        ("", "ssh = 'far'", "partly", "only if the sandbox can start there"),
    ],
)
def test_work_on_other_hosts_needs_no_sandbox_here(project, setting, host, confined, words):
    made = project(f"{setting}\n[hosts.local]\nmax_agents = 0\n[hosts.far]\n{host}", trouble=BROKEN)
    view = open_client(made).preview(["E-1"])["sandbox"]
    assert (view["confined"], view["tries_gates"]) == (confined, False) and words in view["note"]


def test_this_machine_can_take_work_beside_others_when_the_sandbox_is_required(project):
    assert Config(project("use = true\n[hosts.far]\nssh = 'far'")).can_confine


def test_a_workflow_without_gates_tries_none(project):
    made = project("")
    view = open_client(made).preview_workflow(str(BUILTIN / "draft.dot"))
    assert view["confined"] and not view["tries_gates"]


def test_doctor_warns_of_settings_that_do_nothing_or_too_much(project):
    made = project(
        'network = "host"\nports = [1]\nread = ["~/gone", "notes.txt", "~"]\nenv = ["NOT_SET", "PAT*"]'
    )
    warnings = [text for level, text in said_by_doctor(made) if level == "warning"]
    expected = ("~/gone", "home folder", "NOT_SET", "`ports`")
    assert all(words in text for words, text in zip(expected, warnings, strict=True))


@pytest.mark.slow
def test_status_shows_a_confined_run(repo):
    need_sandbox()
    repo.epic({"T-1": []}, tail="[sandbox]\nuse = true")
    said = repo.run("--auto").stderr
    assert said.count("Trying the gates") == 1 and "is denied" not in said
    assert not any("Trying the gates" in event["text"] for event in repo.events())
    assert repo.status()["run"]["confined"] is True
    assert "· confined" in repo.wavedeck("status", "E-1").stdout
    assert confined_overall([True, None, False]) == "partly"


def test_only_a_confined_agent_needs_a_key_of_its_own(project, monkeypatch):
    keys = '[agents.script.sandbox]\nprogram = "agent"\nkeys = ["SHOP_API_KEY"]'
    open_client(project(f"use = false\n{keys}", known=False)).preview(["E-1"])
    made = project(keys, known=False)
    with pytest.raises(Refusal, match="SHOP_API_KEY"):
        open_client(made).preview(["E-1"])
    assert [level for level, text in said_by_doctor(made) if "SHOP_API_KEY" in text] == ["fault"]
    monkeypatch.setenv("SHOP_API_KEY", "dummy")
    assert open_client(made).preview(["E-1"])["sandbox"]["confined"]
