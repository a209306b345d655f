import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavedeck.supervisor.agents.states import AgentStatus, Dialog
from wavedeck.supervisor.engine.agent_jobs import AgentSeen
from wavedeck.supervisor.engine.inputs import Finished, Noted
from wavedeck.supervisor.engine.jobs import HandedIn
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.project.secrets import Secrets
from wavedeck.supervisor.service.queries.plan_status import plan_view
from wavedeck.supervisor.system.git.worktree_environment import isolated_from

SECRET = "sk-live-9fQ2xLw7Zp4Rb8Tn1Vc6"


def knowing(**env):
    secrets = Secrets()
    secrets.learn(env)
    return secrets


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", f"A=1\nSTRIPE_KEY={SECRET}\n"),
        (".env", f'\ufeffexport STRIPE_KEY="{SECRET}" # live\r\n'),
        (".env", f"STRIPE = '{SECRET}'"),
        (".env", f"DATABASE_URL=postgres://me:{SECRET}@db/shop"),
        (".npmrc", f"//example.com/:_authToken={SECRET}"),
        ("config/local.json", json.dumps({"stripe": {"apiKey": SECRET}})),
        ("config/local.yml", f"stripe:\n  secret: {SECRET}\n"),
        ("config/master.key", f"{SECRET}\n"),
        ("config/id.pem", f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n"),
        (".env", f'PEM_KEY="-----BEGIN PRIVATE KEY-----\\n{SECRET}\\n-----END PRIVATE KEY-----"'),
    ],
)
def test_a_secret_in_a_copied_file_is_masked_even_after_it_is_replaced(tmp_path, name, content):
    (tmp_path / "config").mkdir()
    (tmp_path / name).write_text(content)
    secrets = Secrets()
    secrets.learn_files(tmp_path, [".*", "config"])
    (tmp_path / name).write_text("OTHER_TOKEN=a-second-one")
    secrets.learn_files(tmp_path, [".*", "config"])
    masked = secrets.mask(f"401 for {SECRET}, and a-second-one.")
    assert masked.startswith("401 for [") and masked.endswith("], and [$OTHER_TOKEN].")


def test_ordinary_values_are_left_alone(tmp_path):
    (tmp_path / ".env").write_text("DB_PASSWORD=password\nHOST=shop.example.com\nMODE=integration_tests_2024")
    secrets = knowing(SSH_KEY_FILE="/home/ann/.ssh/id", HOME="/home/ann")
    secrets.learn_files(tmp_path, [".env"])
    text = "Reset a password on shop.example.com in integration_tests_2024, from /home/ann"
    assert secrets.mask(text) == text


@given(width=st.integers(5, 60), start=st.integers(0, 40), end=st.integers(30, 80))
def test_wrapping_and_cutting_show_no_more_than_five_characters(width, start, end):
    secrets, line = knowing(API_KEY=SECRET), f"curl -H key:{SECRET} example.com"
    framed = "\n".join(f"│ {row:<{width}} │" for row in textwrap.wrap(line, width, break_on_hyphens=False))
    for text in (framed, line[start:], line[:end]):
        shown = "".join(secrets.mask(text).replace("│", "").split())
        assert not any(SECRET[at : at + 6] in shown for at in range(len(SECRET) - 5))


def test_every_text_of_an_input_is_masked_and_no_commit_is():
    secrets = knowing(API_KEY=SECRET, CACHE_KEY="abc123abc123")
    dialog = Dialog("permission", f"curl {SECRET}", (f"Always allow {SECRET}",), "f")
    seen = AgentSeen(1, AgentStatus("prompt", SECRET, dialog, SECRET, screen=SECRET))
    assert SECRET not in repr(secrets.mask_texts(seen))
    assert SECRET not in repr(secrets.mask_texts(Noted("T-1", "Refused", host=f"{SECRET}.example:443")))
    handed = secrets.mask_texts(Finished(1, HandedIn("abc123abc123", text=SECRET))).result
    assert (handed.head, handed.text) == ("abc123abc123", "[$API_KEY]")


def test_a_work_folder_gets_nothing_of_the_operators_environment(tmp_path):
    root, venv = tmp_path / "shop", tmp_path / "venvs/shop"
    env = {
        "HOME": str(tmp_path),
        "VIRTUAL_ENV": str(venv),
        "PATH": f"{venv}/bin:{root}/node_modules/.bin:./bin:{root}-tools:/usr/bin",
        "PYTHONPATH": f"{root}/src",
        "DATA_PATH": f"{root}/data",
    }
    kept = {"HOME": str(tmp_path), "PATH": f"./bin:{root}-tools:/usr/bin", "DATA_PATH": f"{root}/data"}
    assert isolated_from(root, env) == kept | {"WAVEDECK_OPERATORS_VENV": str(venv)}


def test_a_plan_masks_a_secret_that_a_fault_of_the_board_quotes(repo, monkeypatch):
    repo.epic({"T-1": []}).write(
        "tickets/T-2.md", f"---\nid: T-2\ntitle: Pay\nepic: E-1\nstatus: {SECRET}\n---\n"
    )
    monkeypatch.setenv("HOME", str(repo.home))
    monkeypatch.setenv("STRIPE_KEY", SECRET)
    (error,) = plan_view(Project.find(repo.root), ["E-1"])["errors"]
    assert 'unknown status "[$STRIPE_KEY]"' in error
