"""What is recorded for the real programs is what the scripted model billed."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from tests.sandbox.box import need_sandbox
from tests.support.waiting import until

from .dialects import Delegate, Hang, Large, Report, Run, Say, Write
from .test_epics import PATIENCE, TESTS, UNCONFINED, cue, files_on_main, set_up

pytestmark = pytest.mark.timeout(600)

MODELS = {
    "claude": "claude-sonnet-5-6",
    "codex": "gpt-6-sol",
    "gemini": "gemini-2.5-pro",
    "opencode": "scripted/gpt-4.1",
}
ERRAND = "Run the errand."
ROOMY, FULL = 60_000, 110_000
PLACES = pytest.mark.parametrize("confined", [True, False], ids=["confined", "unconfined"])


def add_to(repo, name, **settings):
    repo.write(f"../{name}", json.dumps(json.loads(repo.read(f"../{name}") or "{}") | settings))


def prepare(repo, agent, confined, kind="chore"):
    """Each program is told that a context of about 100,000 tokens is full."""
    if confined:
        need_sandbox()
    repo.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = "100000"
    repo.env["TMPDIR"] = str(repo.write("../tmp/kept", "").parent)  # Codex's sandbox needs a home outside it.
    codex = "../.codex/config.toml"
    repo.write(codex, "model_auto_compact_token_limit = 90000\n" + repo.read(codex))
    add_to(repo, ".gemini/settings.json", model={"compressionThreshold": 0.09})
    opencode = "../.config/opencode/opencode.json"
    known = '"models": {"gpt-4.1": {"limit": {"context": 100000, "output": 8000}}, '
    repo.write(opencode, repo.read(opencode).replace('"models": {', known))
    chosen = f'model = "{MODELS[agent]}"' if agent in MODELS else ""
    set_up(repo, {"T-1": []}, f'use = "{agent}"\n{chosen}', kind, settings="" if confined else UNCONFINED)


def allowances(repo):
    return {it["window"]: it["used_percent"] for it in repo.status()["allowances"]}


def billed(charges):
    return {
        "input_tokens": sum(it.fresh for it in charges),
        "output_tokens": sum(it.output for it in charges),
        "cache_read_tokens": sum(it.cache_read for it in charges),
        "cache_write_tokens": sum(it.cache_write + it.hour_write for it in charges),
        "cost_usd": sum(it.dollars for it in charges),
    }


@PLACES
@pytest.mark.parametrize("agent", MODELS)
def test_the_cost_is_within_a_twentieth_of_the_bill(agent, confined, repo, model):
    prepare(repo, agent, confined, kind="feature")
    seen = {}

    def kill_the_supervisor():
        status = repo.status()
        tmux = ["tmux", "-S", status["tmux"]["socket"], "display", "-p", "-t"]
        pane = repo.row("T-1")["agent"]["pane"]
        seen["author"] = int(subprocess.check_output([*tmux, pane, "#{pane_pid}"]))
        supervisor = psutil.Process(status["supervisor"]["pid"])
        supervisor.parent().kill()  # Or the keeper would start another.
        supervisor.kill()

    model.script(
        cue("T-1"),
        Report({"plan": "Write one file."}),
        Run(TESTS),
        kill_the_supervisor,
        Delegate(ERRAND),
        lambda: until(lambda: not errand.replies, PATIENCE),  # Some run it in the background.
        Run(TESTS),
        Large(Run(TESTS), FULL),
        Run(TESTS),
        Hang(),
        Write("T-1.out", "made\n"),
        Report(),
    )
    errand = model.script(ERRAND, Large(Run(TESTS), ROOMY), Large(Say("The errand is run."), ROOMY))
    verdict = Report({"verdict": "pass"})
    model.script(cue("T-1"), verdict, Large(Run(TESTS), ROOMY), verdict, reviewing=True)
    repo.detach("--auto")
    until(model.hanging.is_set, 3 * PATIENCE)
    if agent == "gemini":  # Its telemetry comes a second late, and this model is quicker than a real one.
        (file,) = repo.home.glob(".local/share/wavedeck/*/.sandboxes/*/home/.wavedeck-usage-ticket")
        last = [it for it in model.bill.charges if it.kind == "compaction"][-1]
        until(lambda: f'"output_token_count": {last.answer},' in file.read_text())
    os.kill(seen["author"], signal.SIGKILL)
    repo.run()

    charges, usage = model.bill.charges, repo.row("T-1")["usage"]
    bill = billed(charges)
    print(f"{agent}: ${usage['cost_usd']:.4f} of ${bill['cost_usd']:.4f}, in {len(charges)} requests")
    assert "T-1.out" in files_on_main(repo)
    assert repo.row("T-1")["confined"] == confined
    assert len(repo.events("restart")) == len(repo.events("unstick")) == 1
    assert not usage["estimated"]
    for part in (
        [it for it in charges if it.kind == "compaction"],
        [it for it in charges if it.cue == ERRAND],
    ):
        assert billed(part)["cost_usd"] > bill["cost_usd"] / 10, "it could be missed unnoticed"
    assert {name: usage[name] for name in bill} == pytest.approx(bill, rel=0.05)
    assert usage["cost_usd"] <= bill["cost_usd"] + 1e-6, "a request was counted twice"


def land_a_chore(repo, model):
    model.script(cue("T-1"), Write("T-1.out", "made\n"), Report())
    repo.run("--auto")
    return repo.row("T-1")["usage"]


@PLACES
@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_subscribers_allowance_is_shown_and_their_status_line_too(agent, confined, repo, model):
    repo.env["CLAUDE_CODE_OAUTH_TOKEN"] = repo.env.pop("ANTHROPIC_API_KEY")
    own = "printf 'my own line of %s' \"$(grep -o Sonnet)\" # It's mine."
    add_to(repo, ".claude/settings.json", statusLine={"type": "command", "command": own})
    before = repo.read("../.claude/settings.json")
    model.allowance = (0.42, 0.17)
    prepare(repo, agent, confined)
    model.script(cue("T-1"), Run(TESTS), Say("I will wait."))
    repo.detach("--auto")

    until(lambda: allowances(repo) == {"5h": 42, "7d": 17}, PATIENCE, lambda: allowances(repo))
    if agent == "claude":
        until(lambda: "my own line of Sonnet" in repo.wavedeck("screen", "T-1").stdout, PATIENCE)
    until(lambda: repo.row("T-1")["agent"]["state"] == "idle")
    assert repo.read("../.claude/settings.json") == before


def test_geminis_large_telemetry_is_emptied_while_it_goes_on_writing(repo, model):
    prepare(repo, "gemini", confined=True)

    def swell():
        until(lambda: repo.row("T-1")["usage"]["requests"])
        (file,) = repo.home.glob(".local/share/wavedeck/*/.sandboxes/*/home/.wavedeck-usage-ticket")
        with file.open("ab") as telemetry:
            telemetry.write(b"{}\n".rjust(1024) * (9 << 10))
        until(lambda: file.stat().st_size < 1 << 20)

    model.script(cue("T-1"), Run(TESTS), swell, Run(TESTS), Say("I will wait."))
    repo.detach("--auto")
    until(lambda: repo.row("T-1")["usage"]["requests"] == 3, PATIENCE)
    assert repo.row("T-1")["usage"]["cost_usd"] == pytest.approx(model.bill.dollars)


def test_geminis_own_telemetry_goes_on_and_its_chat_is_counted(repo, model):
    add_to(repo, ".gemini/settings.json", telemetry={"enabled": True, "outfile": f"{repo.home}/mine.log"})
    prepare(repo, "gemini", confined=False)
    model.script(cue("T-1"), Run(TESTS), lambda: until(lambda: "api_response" in repo.read("../mine.log")))
    usage = land_a_chore(repo, model)
    assert "api_response" in repo.read("../mine.log")
    assert usage["cost_usd"] == pytest.approx(model.bill.dollars, rel=0.3)  # The last may be cut off.
    assert usage["estimated"]


@pytest.mark.parametrize(("confined", "own_log"), [(True, False), (False, False), (False, True)])
def test_aiders_counts_are_estimates(confined, own_log, repo, model):
    if own_log:
        add_to(repo, ".aider.conf.yml", **{"analytics-log": f"{repo.home}/mine.log"})
    prepare(repo, "aider", confined)
    usage = land_a_chore(repo, model)
    sent = json.loads(model.parts[cue("T-1"), False].requests[0])["messages"]
    characters = sum(len(message["content"]) for message in sent)
    assert characters / 6 < usage["input_tokens"] < characters / 3
    assert usage["estimated"]
    assert usage["cost_usd"] is None
    assert ("message_send" in repo.read("../mine.log")) == own_log
