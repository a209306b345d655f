"""The ACP runner, with its real client in a real pane, and a fake agent behind it."""

import json
import os
import signal

import pytest

from tests.support import fake_acp_agent
from tests.support.waiting import eventually
from wavedeck.supervisor.engine.agent_jobs import Dismiss
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.storage.kept_transcripts import read_transcripts

AGENT = fake_acp_agent.SETTINGS


async def start(rig, script, agent=AGENT, settings="", **more):
    rig.configure(agent, settings)
    return await rig.start(rig.job(text=steps(script), **more))


def steps(script):
    return "".join(f"do: {step}\n" for step in script.split("; "))


def got(rig, method):
    return fake_acp_agent.logged(rig.home, method)


def prompts(rig):
    return [each["prompt"][0]["text"] for each in got(rig, "session/prompt")]


def usage(rig, launch):
    lines = map(json.loads, (rig.exchange(launch) / "hooks.jsonl").read_text().splitlines())
    return [line for line in lines if line["hook_event_name"] == "Usage"]


async def test_answers_and_messages_take_effect_once_whenever_the_supervisor_dies(rig):
    launch = await start(rig, "run echo 1 >> ran; run echo 1 >> ran; run git status; run touch no")
    first = await rig.seen(launch, "prompt")
    assert first.dialog.options == ("Yes", "No") and not first.allowed and first.conversation == "s/1"
    assert (await rig.deliver(launch, "Too soon.", 7)).outcome == "later"

    await rig.crash()
    assert (await rig.seen(launch, "prompt")).dialog == first.dialog
    await rig.answer(launch, first, "approve")
    second = await rig.seen(launch, "prompt", lambda seen: seen.dialog != first.dialog)
    await rig.crash()
    await rig.answer(launch, first, "approve")  # The job runs again, and must not reach the twin request.
    with pytest.raises(Refusal, match="has changed"):
        await rig.answer(launch, first, "reject")
    assert (rig.exchange(launch).parent / "ran").read_text() == "1\n"

    await rig.answer(launch, second, "answer", "1")
    await rig.answer(launch, await rig.seen(launch, "prompt", lambda seen: seen.allowed), "approve")
    last = await rig.seen(launch, "prompt", lambda seen: "touch no" in seen.dialog.text)
    assert last.unallowed.patterns == ("touch no",)
    await rig.answer(launch, last, "reject")
    await rig.seen(launch, "idle")
    assert [each["result"]["outcome"]["optionId"] for each in got(rig, None)] == ["yes", "yes", "yes", "no"]

    assert (await rig.deliver(launch, "/next\n" + steps("report"), 8, opens_step=True)).outcome == "sent"
    await rig.crash(follow=False)
    assert (await rig.deliver(launch, "/next", 8, opens_step=True)).outcome == "sent"
    rig.follow(launch)
    await eventually(rig.reports)
    assert len(prompts(rig)) == 2 and prompts(rig)[1].startswith("Message: /next")


async def test_a_person_types_answers_and_interrupts_and_the_agent_cannot_draw(rig):
    launch = await start(rig, r"noise 17000000; say \x1b[2J\x1b]0;x\x07Hello; question red blue; wait")
    pane = rig.launched.pane
    await rig.seen(launch, "prompt")
    await rig.shows(launch, "2. blue")
    await rig.ticks()
    rig.tmux("send-keys", "-t", pane, "green", "Enter")
    await rig.shows(launch, "not one of this dialog's options")
    rig.tmux("send-keys", "-t", pane, "2", "Enter")
    await rig.shows(launch, '{"q": "blue"}')
    rig.tmux("send-keys", "-t", pane, "C-c")
    await rig.seen(launch, "idle")
    rig.tmux("send-keys", "-t", pane, "do: say Which onx", "BSpace", "e?", "Enter")
    assert (await rig.seen(launch, "idle", lambda seen: seen.question)).question == "Which one?"

    screen = await rig.runner.screen(launch, False)
    assert "● Hello" in screen and "over the limit of 16 MiB" in screen and "Interrupted." in screen
    assert "stderr" not in screen and "not json" not in screen and "Answered: blue" in screen
    await rig.deliver(launch, steps("wait"))
    await rig.runner.dismiss(Dismiss(launch))
    assert [line["input_tokens"] for line in usage(rig, launch)] == [7, 7]  # The last turn's too.
    (transcript,) = read_transcripts(rig.project, "T-1")
    assert {"voice": "said", "text": "Which one?"} in transcript["entries"]
    assert not list(rig.project.socket.parent.glob("acp-*"))


async def test_a_resumed_session_gets_its_mode_and_model_again_and_counts_only_what_is_new(rig):
    agent = f'{AGENT}\nacp.mode = "ask"'
    launch = await start(rig, "cost 0.5; exit API Error: 529 Overloaded", agent)
    gone = await rig.seen(launch, "gone")
    assert gone.outage and gone.exit_status == 1 and gone.conversation == "s/1"
    (before,) = usage(rig, launch)
    assert '"session_id": "s/1"' in (rig.exchange(launch) / "hooks.jsonl").read_text()

    note = steps("cost 0.75; fail Rate limit reached. Try again in 20s.")
    launch = await start(rig, "report", agent, conversation="s/1", resumed_with=note, model="Large")
    assert (await rig.seen(launch, "limited")).retry_in == 20
    (after,) = usage(rig, launch)
    assert (after["cost_usd"], after["model"]) == (0.25, "large") and after["id"] != before["id"]
    assert len(got(rig, "session/set_mode")) == 2 and len(got(rig, "session/new")) == 1
    assert "long ago" not in await rig.runner.screen(launch, False)

    await rig.deliver(launch, steps("fail 401 Incorrect API key"))
    assert (await rig.seen(launch, "prompt")).dialog.kind == "login"


async def test_a_session_that_is_lost_starts_anew_with_the_whole_step(rig):
    rig.configure(AGENT)
    launch = await rig.start(rig.job(text="/api is slow.", conversation="lost", resumed_with="Carry on."))
    await eventually(rig.reports)
    assert prompts(rig)[0].startswith("Message: /api is slow.") and "Carry on." in prompts(rig)[0]
    await rig.seen(launch, "idle", lambda seen: seen.conversation == "s/1")


@pytest.mark.parametrize(
    ("agent", "model", "kind", "words"),
    [
        (f'{AGENT}\nacp.mode = "absent"', None, "setup", "[agents.fake.acp]"),
        (AGENT, "huge", "setup", "It offers small, large"),
        (f'{AGENT[:-1]}, "--signed-out"]', None, "login", "Authentication required"),
    ],
    ids=["mode", "model", "login"],
)
async def test_an_agent_that_cannot_be_set_up_is_given_no_prompt(rig, agent, model, kind, words):
    launch = await start(rig, "report", agent, model=model)
    seen = await rig.seen(launch, "prompt")
    assert seen.dialog.kind == kind and words in seen.dialog.text
    with pytest.raises(Refusal, match="restart"):
        await rig.answer(launch, seen, "approve")
    assert not prompts(rig)


async def test_a_provider_that_is_down_as_a_session_opens_is_an_outage(rig):
    launch = await start(rig, "report", f'{AGENT[:-1]}, "--offline"]')
    assert (await rig.seen(launch, "gone")).outage


async def test_an_agent_that_runs_a_command_unasked_is_paused(rig):
    launch = await start(rig, "unasked ls; unasked touch one; wait")
    seen = await rig.seen(launch, "prompt")
    assert seen.dialog.kind == "setup" and "$ touch one" in seen.dialog.text and not seen.allowed
    await rig.answer(launch, seen, "approve")
    rig.tmux("send-keys", "-t", rig.launched.pane, "C-c")
    await rig.seen(launch, "idle")


async def test_an_agent_that_is_known_never_to_ask_is_not_started(rig):
    rig.configure('protocol = "acp"\ncommand = ["env", "pi-acp@0.0.34"]')
    with pytest.raises(Refusal, match='unasked_commands = "allow"'):
        await rig.runner.launch(rig.job())


@pytest.mark.slow
async def test_a_slow_model_is_stuck_and_a_frozen_agent_silent_though_the_pane_moves(rig):
    launch = await start(rig, "say Hm; wait", settings='[watch]\nsilent_after = "2s"\nstuck_after = "3s"')
    await rig.shows(launch, "Hm")
    await rig.seen(launch, "stuck", lambda _: got(rig, "_wavedeck/ping"))
    os.killpg(rig.runner._monitors[launch.number].program_pid, signal.SIGSTOP)
    await rig.seen(launch, "silent")
