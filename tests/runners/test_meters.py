"""Usage on its way from the hooks' file to the store: none is lost, and none is counted twice."""

import asyncio
import json
import random
import shutil
import sys
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.repo import Repo
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.agents.usage import NO_USAGE, Allowance, BadUsage, ModelRequest, parse_usage_line
from wavedeck.supervisor.engine.agent_jobs import Launch, Launched, LaunchId, Message
from wavedeck.supervisor.engine.job_base import Checkout
from wavedeck.supervisor.errors import Unrecorded
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.runners.exchange import Exchange
from wavedeck.supervisor.service.runners.metering import launch_files, list_prices, meter, meters
from wavedeck.supervisor.service.storage.store import Store


def line(id, cost_usd=1, **fields):
    return json.dumps({"hook_event_name": "Usage", "id": id, "cost_usd": cost_usd, **fields}) + "\n"


class Bench:
    """The meters and a real store, with itself for the runner and the engine."""

    def __init__(self, repo):
        self.project = Project.find(repo.root)
        self.project.make_private_folders()
        self.profiles = load_profiles({}, repo.home)
        self.told, self.complaints, self.allowances = NO_USAGE, [], []
        self.store = self.job = None
        self.is_full, self.last_words, self.resumes = False, "", True
        self.restart()

    def restart(self):
        self.close()
        self.store = Store(self.project.store, create=True)
        self.state = self.store.load()
        self.meters = meters.Meters(self.project, self.store.ledger, self.record, self.mask)
        self.meters.configure(self.profiles, {})

    def close(self):
        if self.store:
            for each in self.meters._reader._meters.values():
                each.close()
            self.store.close()

    def mask(self, text):
        return text.replace("hunter2hunter2", "[a secret from the environment]")

    def record(self, seen, change):
        if self.is_full:
            raise Unrecorded("The disk is full")
        self.store.save(self.state, [], change)
        self.told = sum(seen.added.values(), self.told)
        self.complaints += [text for _, text in seen.complaints]
        self.allowances += seen.allowances

    async def start(self, conversation=None, model=None):
        checkout = Checkout.of("T-1")
        launch = LaunchId(
            self.job.launch.number + 1 if self.job else 1, "T-1", "ticket", "generic", checkout.folder
        )
        self.hooks = Exchange(self.project.root, launch).hooks
        self.job = Launch(launch, checkout, "work", Message(""), conversation, model=model)
        await self.meters.launch(self.job, self)

    async def launch(self, job):
        return Launched("%1", "", job.conversation if self.resumes else None, True)

    async def dismiss(self, job):
        self.write(self.last_words)
        self.last_words = ""

    def write(self, *texts):
        self.hooks.parent.mkdir(parents=True, exist_ok=True)
        with self.hooks.open("a") as file:
            file.write("".join(texts))

    async def total(self):
        while await self.meters.read_once():
            pass
        with closing(Store(self.project.store)) as store:
            assert sum((row.usage for row in store.ledger.by_model()), NO_USAGE) == self.told
        return self.told


@pytest.fixture
async def bench(scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch))
    monkeypatch.setattr(meters, "READ_EVERY", 0.001)
    bench = Bench(Repo(scratch))
    await bench.start()
    yield bench
    bench.close()


async def test_a_request_counts_once_at_its_highest_figures(bench):
    bench.write(line("a", output_tokens=5), line("a", output_tokens=5), line(7), line("7"))
    assert (await bench.total()).dollars == 2
    bench.write(line("a", 3, output_tokens=9), line("a", 0, output_tokens=1))
    total = await bench.total()
    assert (total.dollars, total.output_tokens, total.requests) == (4, 9, 2)


async def test_new_conversations_may_count_from_one_and_a_resumed_one_may_repeat_itself(bench):
    bench.write(line("1"), line("2"))
    await bench.start()
    bench.write(line("1"), line("2"))
    await bench.start("same")
    bench.write(line("1"), line("2"), line("3"))
    assert (await bench.total()).dollars == 5
    await bench.start("same")
    bench.write(line("1", output_tokens=8))  # It counts from one again.
    bench.resumes = False
    await bench.start("same")
    bench.write(line("1"))
    assert (await bench.total()).dollars == 7


async def test_a_session_id_holds_across_launches_that_do_not_resume(bench):
    bench.write(line("1", session_id="x"))
    await bench.start()
    bench.write(line("1", 2, session_id="x"), line("1", session_id="y"))
    assert (await bench.total()).dollars == 3


async def test_the_last_words_of_a_launch_are_counted_before_its_file_goes(bench):
    bench.last_words = line("dying").strip()
    await bench.start()
    assert not bench.hooks.exists() and bench.told.dollars == 1
    bench.write(line("a"))
    await bench.total()
    bench.write(line("b"))
    shutil.rmtree(bench.hooks.parent)  # As `git clean` does.
    bench.write(line("c"))
    await bench.meters.close(bench.job.launch)
    assert bench.told.dollars == 4 and not bench.store.ledger.open_launches()


async def test_a_launch_that_is_made_again_after_a_reboot_keeps_what_it_had_spent(bench):
    async def launch(job):
        bench.hooks.unlink()

    bench.write(line("a"))
    bench.restart()
    await bench.meters.launch(bench.job, SimpleNamespace(launch=launch))
    assert (await bench.total()).dollars == 1


async def test_no_secret_is_stored_as_a_model_or_a_window(bench):
    bench.write(line("a", model="hunter2hunter2"))
    for window in ("hunter2hunter2", "5h"):
        bench.write(line("", hook_event_name="Allowance", window=window, used_percent=1))
    await bench.total()
    assert "hunter2" not in repr((bench.allowances, bench.store.ledger.by_model())) and bench.allowances


async def test_a_launch_waits_for_a_full_disk_with_the_old_lines_kept(bench):
    bench.write(line("a"))
    bench.is_full = True
    await bench.meters.read_once()
    starting = asyncio.create_task(bench.start())
    assert not (await asyncio.wait([starting], timeout=0.05))[0] and bench.hooks.exists()
    bench.is_full = False
    await starting
    assert bench.told.dollars == 1


@pytest.mark.parametrize("seed", range(4))
async def test_crashes_at_any_point_lose_and_double_nothing(bench, monkeypatch, seed):
    monkeypatch.setattr(launch_files, "BYTES_AT_ONCE", 100)
    dice, said, spent = random.Random(seed), [], 0
    for number in range(80):
        match dice.choice(["say", "say", "repeat", "read", "crash", "again", "relaunch", "full"]):
            case "say":
                said.append(text := line(len(said), number))
                cut, spent = dice.randrange(len(text)), spent + number
                bench.write(text[:cut])
                await bench.meters.read_once()
                bench.write(text[cut:])
            case "repeat":
                bench.write(*said)
            case "read":
                await bench.meters.read_once()
            case "crash":
                bench.restart()
            case "again":  # The job of the launch was not known to be done.
                bench.restart()
                await bench.meters.launch(bench.job, bench)
            case "relaunch":
                said *= (resumes := dice.random() < 0.5)
                await bench.start("same" if resumes else None)
            case "full":
                bench.is_full = True
                await bench.meters.read_once()
                bench.is_full = False
    await bench.meters.close(bench.job.launch)
    assert (await bench.total()).dollars == spent


BAD = [
    {"cost_usd": -1}, {"cost_usd": float("nan")}, {"cost_usd": float("inf")}, {"cost_usd": 1e7},
    {"input_tokens": -5}, {"input_tokens": 10**30}, {"output_tokens": 1.5}, {"output_tokens": True},
    {"cache_read_tokens": [1]}, {"id": None}, {"id": ""}, {"id": {}}, {"id": "x" * 1001}, {"model": 4},
    {"cost_usd": "1"}, {"model": "\x1b[2J"}, {"model": "\ud800"}, {"cache_write_1h_tokens": 1},
]  # fmt: skip


async def test_bad_lines_are_skipped_with_one_note(bench):
    bench.write("\ufeff", line("good", output_tokens=3.0, input_tokens=None).replace("\n", "\r\n"))
    bench.write(*(line(**{"id": f"bad{n}", **fields}) for n, fields in enumerate(BAD)))
    bench.write(line("long", model="x" * (3 << 20)), '["Usage"]\n', line("torn")[:40] + "\n", line("last"))
    total = await bench.total()
    assert (total.dollars, total.tokens) == (2, 3)
    assert (
        len(bench.complaints) == 1 and "cost_usd must be a number from 0 to 1,000,000" in bench.complaints[0]
    )


async def test_catching_up_reads_once_however_slow_the_machine_is(bench, monkeypatch):
    monkeypatch.setattr(meters, "CATCHING_UP", 0)
    bench.write(line("a"))
    await bench.meters.catch_up()
    assert bench.told.dollars == 1


async def test_an_endless_agent_meets_a_limit(bench, monkeypatch):
    monkeypatch.setattr(meter, "MAX_READINGS", 10)
    bench.write(*map(line, range(50)))
    await bench.meters.close(bench.job.launch)
    assert bench.told.dollars == 10 and "over the limit of 10" in bench.complaints[0]


VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "5h", "\n", [1]])
KEYS = st.sampled_from([*ModelRequest.__slots__, *Allowance.__slots__, "session_id"])


@given(st.sampled_from(["Usage", "Allowance"]), st.dictionaries(KEYS, VALUES))
def test_any_line_is_within_bounds_or_refused(name, fields):
    try:
        reading = parse_usage_line(json.dumps({"hook_event_name": name, "id": "a", **fields}).encode())
    except BadUsage:
        return
    figure = reading.used_percent if name == "Allowance" else reading.input_tokens + (reading.cost_usd or 0)
    assert 0 <= figure < 1e11


async def test_prices_are_the_lists_and_are_looked_up_only_where_no_cost_is_given(bench, monkeypatch):
    lookups, run = [], list_prices.run_program
    monkeypatch.setattr(list_prices, "run_program", lambda *a, **k: lookups.append(a) or run(*a, **k))
    bench.write(line("given", 0, model="claude-sonnet-5-6", input_tokens=9))
    assert (await bench.total()).unpriced == 0 and not lookups

    await bench.start(model="anthropic/claude-sonnet-5-6")
    counts = {
        "input_tokens": 10055,
        "output_tokens": 555,
        "cache_read_tokens": 2000,
        "cache_write_tokens": 300,
    }
    bench.write(line("a", None, **counts), line("b", None, model="mystery", input_tokens=1, estimated=True))
    total = await bench.total()
    assert (total.dollars, total.unpriced, total.estimated) == (pytest.approx(0.02661), 1, 1)
    bench.write(line("c", None, **counts), line("d", None, model="mystery", input_tokens=1))
    assert (await bench.total()).unpriced == 2 and len(lookups) == 1


async def test_an_agent_that_names_many_models_leaves_no_other_unpriced(bench, monkeypatch):
    monkeypatch.setattr(list_prices, "MAX_MODELS", 2)
    bench.write(*(line(name, None, model=name, input_tokens=1) for name in ("a", "b", "gpt-4.1")))
    assert (await bench.total()).unpriced == 2


def test_rates_give_the_librarys_price_on_both_sides_of_a_threshold():
    from genai_prices import Usage, calc_price

    from wavedeck.supervisor.service.runners.metering.price_lookup import rates_of

    prices, name = list_prices.ListPrices(), "anthropic/claude-sonnet-4.5"
    prices._rates[name, ""] = tiers = rates_of(f"openrouter/{name}")
    assert len(tiers) > 1 and not rates_of("sonnet") and not rates_of("ollama/mistral-large-latest")
    for size in (5_000, tiers[1].least_input - 1, tiers[1].least_input, 900_000):
        request = ModelRequest("a", name, size - 3000, 777, 2000, 1000)
        usage = Usage(input_tokens=size, output_tokens=777, cache_read_tokens=2000, cache_write_tokens=1000)
        listed = calc_price(usage, name, provider_id="openrouter").total_price
        assert prices.cost(request) == pytest.approx(float(listed))
    assert prices.cost(replace(request, model="mystery")) is None


async def test_tokens_count_though_the_prices_cannot_be_looked_up(bench, monkeypatch):
    monkeypatch.setattr(list_prices, "LOOKUP", [sys.executable, "-Sc", "exit(1)"])
    bench.write(line("a", None, model="claude-sonnet-5-6", output_tokens=5))
    total = await bench.total()
    assert (total.tokens, total.unpriced) == (5, 1)
