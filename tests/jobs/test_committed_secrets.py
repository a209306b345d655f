"""The operator's secrets stay out of what ships."""

import pytest

from tests.support.job_bench import JobBench
from wavedeck.supervisor.service.project.secrets import Secrets

TOKEN = "ghp_9fQ2xLw7Zp4Rb8Tn1Vc6"


@pytest.fixture
def bench(repo, monkeypatch):
    repo.env |= {"FORGE_TOKEN": TOKEN, "DB_PASSWORD": "blue-horse"}
    return JobBench(repo, monkeypatch)


async def test_a_change_that_holds_one_goes_back_and_no_commit_that_ships_has_it(bench):
    refused = await bench.hand_in({"my conf.toml": f"token = '{TOKEN}'\n"})
    assert refused.reason.startswith("my conf.toml holds [$FORGE_TOKEN]")
    handed = await bench.hand_in({"my conf.toml": "token = ''\n"})
    assert handed.files == ("my conf.toml",)
    assert TOKEN not in bench.git("log", "--patch", handed.head)


async def test_what_the_base_has_and_what_is_like_words_may_ship(bench):
    bench.repo.write(".env.example", f"FORGE_TOKEN={TOKEN}\n")
    bench.repo.commit()
    assert (await bench.hand_in({"fixture.txt": f"{TOKEN} blue-horse\n"})).files == ("fixture.txt",)


async def test_one_in_a_commit_message_does_not_ship(bench):
    await bench.hand_in({"a": ""})
    bench.git("commit", "--amend", "-qm", f"Tested with {TOKEN}")
    said = bench.git("log", (await bench.hand_in()).head)
    assert "Tested with [$FORGE_TOKEN]" in said and TOKEN not in said


async def test_one_that_the_ticket_inherited_is_not_its_fault(bench):
    bench.repo.write("old.txt", f"{TOKEN}\n")
    bench.repo.commit()
    await bench.prepare()
    bench.repo.write("old.txt", "")
    bench.repo.commit()
    assert (await bench.hand_in({"old.txt": f"{TOKEN}\nmore\n"})).files == ("old.txt",)


async def test_ids_and_public_keys_may_ship(bench):
    public = "PRICE_ID=price_1MoBy5LkdIwHu7ixZhnattbh\nSTRIPE_PUBLISHABLE_KEY=pk_test_51Hx7Qa9LmZp4Rb8Tn1\n"
    bench.repo.write(".env", public)
    bench.configure(copy=(".env",))
    assert (await bench.hand_in({"docs.txt": public})).files == ("docs.txt",)


def test_no_command_prints_one_from_a_ticket_while_no_supervisor_runs(bench):
    repo = bench.repo.epic({"T-1": []})
    repo.write("tickets/T-1.md", repo.read("tickets/T-1.md").replace("Part T-1", f"Revoke {TOKEN}"))
    for command in (["plan", "E-1"], ["status", "E-1", "--json"], ["plan", "E-1", "--json"]):
        assert "Revoke [$FORGE_TOKEN]" in repo.wavedeck(*command).stdout


@pytest.mark.parametrize(
    "env",
    [
        {"NPM_PUBLISH_TOKEN": "{}"},
        {"CANONICAL_API_KEY": "{}"},
        {"MINIMAX_API_KEY": "{}"},
        {"API_KEY": "{}", "KEY_ID": "{}"},
        {"DATABASE_URL": "postgres://app:{}@db/shop"},
    ],
)
def test_a_name_that_only_looks_harmless_does_not_let_one_ship(env):
    (secrets := Secrets()).learn({name: value.format(TOKEN) for name, value in env.items()})
    assert TOKEN in secrets.unmistakable


def test_a_webhooks_address_may_not_ship():
    (secrets := Secrets()).learn({"CHAT_WEBHOOK_URL": (address := f"https://chat.example.com/in/{TOKEN}")})
    assert secrets.unmistakable == {address: "[$CHAT_WEBHOOK_URL]"}
