import os
import sys
import time
from unittest import mock

import pytest

from tests.support.waiting import eventually
from wavedeck.supervisor.service.runners.exchange import Exchange
from wavedeck.supervisor.service.runners.terminal import activity, monitor, sampler
from wavedeck.supervisor.service.runners.terminal.resources import WakingClock
from wavedeck.supervisor.system.tmux import panes

IMPATIENT = 'watch = {silent_after = "1s", stuck_after = "1s"}'
BURN = "import time\\nwhile True: sum(range(400000)); time.sleep(0.01)"
CHATTER = """
while not (agent.home / "go").exists():
    for _ in range(20):
        agent.draw_box(f"{time.time()}" * 5, footer="esc to interrupt")
    time.sleep(0.05)
"""


async def test_each_change_of_state_is_told_once(rig):
    turn = "agent.spin('go'); agent.permission('make'); agent.say('Shall I use tabs?')"
    launch = await rig.start(turn=turn)
    await rig.seen(launch, "working")
    rig.signal("go")
    await rig.seen(launch, "prompt")
    rig.tmux("send-keys", "-t", rig.launched.pane, "1")
    assert (await rig.seen(launch, "idle")).question == "Shall I use tabs?"
    await rig.ticks()
    states = [seen.state for seen in rig.sights(launch) if seen.state != "starting"]
    assert states == ["working", "prompt", "idle"]


async def test_a_dialog_is_not_told_again_when_its_hooks_end_before_its_screen(rig, monkeypatch):
    monkeypatch.setattr(monitor, "HOOK_LAG", 60)
    turn = "agent.permission('make'); (agent.home / 'ran').touch(); agent.wait('go')"
    launch = await rig.start(turn=turn)
    await rig.seen(launch, "prompt")
    rig.tmux("send-keys", "-t", rig.launched.pane, "1")
    await eventually((rig.repo.home / "ran").exists)
    await rig.ticks()
    rig.signal("go")
    await rig.seen(launch, "idle")
    assert [seen.state for seen in rig.sights(launch)].count("prompt") == 1


async def test_an_idle_pane_is_never_captured(rig, monkeypatch):
    await rig.seen(await rig.start(), "idle")
    await rig.ticks()
    captures, capture = [], panes.capture
    monkeypatch.setattr(
        panes, "capture", lambda *given, **named: captures.append(given) or capture(*given, **named)
    )
    await rig.ticks()
    assert not captures


async def test_a_chatty_pane_is_sampled_and_then_streamed_again(rig):
    launch = await rig.start(turn=CHATTER + "agent.permission('make')")
    await eventually(lambda: rig.runner.server.stream and rig.runner.server.stream.muted)
    rig.signal("go")
    seen = await rig.seen(launch, "prompt")
    await eventually(lambda: not rig.runner.server.stream.muted)
    rig.tmux("send-keys", "-t", rig.launched.pane, "1")
    assert (await rig.seen(launch, "idle")) != seen


@pytest.mark.parametrize("sign", ["marks", "hooks", "QUIET", "TICK"])
async def test_any_one_sign_or_wait_is_enough_to_find_a_muted_panes_dialog(rig, monkeypatch, sign):
    launch = await rig.start(turn=CHATTER + "agent.permission('make')")
    await rig.seen(launch, "working")
    await eventually(lambda: rig.runner.server.stream and rig.runner.server.stream.muted)
    for wait in {"TICK", "QUIET", "RESTS_AFTER", "MUTED_FOR"} - {sign}:
        monkeypatch.setattr(sampler, wait, 1000)
    if sign != "hooks":
        monkeypatch.setattr(Exchange, "has_unread_hooks", lambda exchange: False)
    if sign != "marks":
        monkeypatch.setattr(sampler, "marked_lines", lambda profile, text: frozenset())
    rig.signal("go")
    assert "make" in (await rig.seen(launch, "prompt")).dialog.text


@pytest.mark.parametrize("wrapper", ['case " $* " in *" -C "*) exit 1; esac', "sleep 0.3"])
async def test_a_slow_tmux_or_one_without_control_mode_is_enough(rig, wrap_tmux, wrapper):
    rig.env["PATH"] = wrap_tmux(wrapper)
    rig.configure()
    launch = await rig.start(turn="agent.permission('make') and agent.finish()")
    other = await rig.start(rig.job("T-2"), turn="agent.spin()")
    rig.tmux("kill-pane", "-t", rig.launched.pane)
    await rig.answer(launch, await rig.seen(launch, "prompt"), "approve")
    await eventually(rig.reports)
    assert (await rig.seen(other, "gone")).pane_lost
    assert [seen.state for seen in rig.sights(other)].count("gone") == 1


async def test_watching_goes_on_after_its_clients_are_detached(rig):
    launch = await rig.start(turn="agent.freeze('go'); agent.permission('make')")
    await rig.seen(launch, "working")
    rig.tmux("detach-client", "-s", "wavedeck")
    rig.signal("go")
    await rig.seen(launch, "prompt")
    assert "gone" not in rig.states(launch)


async def test_a_lost_server_is_noticed_and_replaced(rig):
    old = await rig.start(turn="agent.spin()")
    await rig.seen(old, "working")
    rig.tmux("kill-server")
    seen = await rig.seen(old, "gone")
    assert seen.pane_lost and "Thinking" in seen.screen
    await rig.seen(await rig.start(), "working")


async def test_an_agent_that_died_unwatched_is_gone_whatever_its_screen_says(rig):
    launch = await rig.start(turn="agent.spin()")
    await rig.seen(launch, "working")
    await rig.crash(follow=False)
    os.kill(rig.log("start")[0]["pid"], 9)
    rig.follow(launch)
    seen = await rig.seen(launch, "gone")
    assert (seen.exit_status, seen.pane_lost) == (137, False) and "esc to interrupt" in seen.screen


@pytest.mark.parametrize(("turn", "state"), [("agent.spin()", "stuck"), ("agent.freeze()", "silent")])
async def test_a_hung_agent_is_found_out(rig, turn, state):
    rig.configure(settings=IMPATIENT if state == "silent" else 'watch.stuck_after = "1s"')
    assert "for 1s" in (await rig.seen(await rig.start(turn=turn), state)).detail


async def test_a_launcher_does_not_make_its_spinning_agent_look_like_a_tool(rig):
    rig.configure(
        rig.FAKE.replace("[", '["sh", "-c", "\\"$@\\"; exit", "launcher", ', 1), 'watch.stuck_after = "1s"'
    )
    await rig.seen(await rig.start(turn=CHATTER.replace("{time.time()}", "").replace("20", "200")), "stuck")


@pytest.mark.parametrize("wait", ["spin", "freeze"])
@pytest.mark.slow
async def test_a_long_test_run_is_not_stuck_until_it_is_over(rig, wait):
    rig.configure(
        settings='watch = {silent_after = "2s", stuck_after = "2s"}'
        if wait == "freeze"
        else 'watch.stuck_after = "2s"'
    )
    turn = f"import subprocess; agent.log('tool', subprocess.Popen([{sys.executable!r}, '-c', '{BURN}']).pid)"
    launch = await rig.start(turn=f"{turn}; agent.{wait}()")
    await rig.seen(launch, "working")
    await rig.ticks(14)
    assert rig.states(launch)[-1] == "working" and len(rig.states(launch)) <= 2
    os.kill(rig.log("tool")[0], 9)
    await rig.seen(launch, "stuck" if wait == "spin" else "silent")


async def test_an_agent_may_rest_over_a_working_job_until_the_step_timeout(rig):
    rig.configure(settings='watch.step_timeout = "2s"')
    launch = await rig.start(
        turn=f"import subprocess; subprocess.Popen([{sys.executable!r}, '-c', '{BURN}'])"
    )
    await rig.seen(launch, "working", lambda seen: seen.background)
    await rig.seen(launch, "idle")


async def test_an_agent_over_a_sleeping_server_is_idle(rig):
    launch = await rig.start(turn="import subprocess; subprocess.Popen(['sleep', '600'])")
    await rig.seen(launch, "idle")
    await rig.ticks(3)
    assert not any(seen.background for seen in rig.sights(launch))


async def test_an_agent_that_silently_edits_files_is_not_silent(rig):
    rig.configure(settings='watch.silent_after = "2s"')
    turn = """
    agent.draw_box(footer="esc to interrupt")
    while Path("notes.txt").write_text(str(time.time())):
        time.sleep(0.1)
    """
    launch = await rig.start(turn=turn)
    await rig.seen(launch, "working", lambda seen: seen.progressed)
    await rig.ticks(10)
    assert "silent" not in rig.states(launch)


async def test_a_one_process_step_has_only_its_timeout(rig):
    limits = 'watch = {silent_after = "1ms", stuck_after = "1ms", step_timeout = "2s"}'
    rig.shell_agent("printf 'Proceed? [y/n] '; exec sleep 600", interactive=False, settings=limits)
    launch = await rig.start()
    seen = await rig.seen(launch, "stuck")
    assert (seen.detail, seen.screen) == ("still running after 2s", "Proceed? [y/n]")
    assert set(rig.states(launch)) <= {"working", "stuck"}


async def test_sleep_makes_nobody_stuck(rig, monkeypatch):
    slept = []
    rig.runner.resources.clock = WakingClock(lambda: time.monotonic() + sum(slept))
    monkeypatch.setattr(activity, "tools_work", looked_into := mock.AsyncMock())
    launch = await rig.start(turn="agent.freeze()")
    await rig.seen(launch, "working")
    slept.append(8 * 3600)
    await rig.ticks(4)
    assert rig.states(launch)[-1] == "working" and not looked_into.called


def test_the_clock_leaves_out_only_long_gaps():
    clock = WakingClock(iter([0, 1, 3, 1003, 1004]).__next__)
    assert [clock() for _ in range(4)] == [1, 3, 3, 4]


async def test_a_usage_limit_says_how_long_it_lasts(rig):
    turn = "agent.transcript.append('∷ API Error: 429 usage limit reached. Try again in 20 minutes')"
    assert (await rig.seen(await rig.start(turn=turn), "limited")).retry_in == 1200


@pytest.mark.parametrize(
    ("words", "state", "wait"),
    [("Usage limit reached. Try again in 2h", "limited", 7200), ("Disk quota exceeded", "gone", None)],
)
async def test_a_program_that_exits_at_a_usage_limit_is_waited_for(rig, words, state, wait):
    rig.shell_agent(f"echo {words}; exit 1", interactive=False)
    seen = await rig.seen(await rig.start(), state)
    assert (seen.retry_in, seen.exit_status) == (wait, 1)


async def test_an_agent_that_repeats_a_failing_action_is_stuck(rig):
    turn = """
    agent.draw_box(footer="esc to interrupt")
    agent.wait("go")
    for _ in range(5):
        agent.hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "make"}, error="No rule")
    agent.spin()
    """
    launch = await rig.start(turn=turn)
    await rig.seen(launch, "working")
    rig.signal("go")
    assert "same action failed" in (await rig.seen(launch, "stuck")).detail
