import os

import pytest

from tests.support.waiting import eventually
from wavedeck.supervisor.agents.report import parse_report
from wavedeck.supervisor.engine.agent_jobs import AgentSeen, Reported
from wavedeck.supervisor.errors import Refusal

DONE = '{"status": "done"}'


async def test_a_report_comes_before_the_exit_of_the_agent_that_wrote_it(rig):
    rig.shell_agent(f"echo '{DONE}' > \"$WAVEDECK_REPORT\"", interactive=False)
    seen = await rig.seen(launch := await rig.start(), "gone")
    assert rig.told[-2:] == [Reported(launch.number, DONE + "\n"), AgentSeen(launch.number, seen)]
    assert seen.exit_status == 0


async def test_a_one_process_agent_that_reports_and_lingers_is_heard(rig):
    rig.shell_agent(f"echo '{DONE}' > \"$WAVEDECK_REPORT\"; exec sleep 600", interactive=False)
    await rig.start()
    assert await eventually(rig.reports) == [DONE + "\n"]


async def test_a_half_written_report_is_left_until_it_is_whole(rig):
    turn = """
    with open(os.environ["WAVEDECK_REPORT"], "w") as file:
        print('{"status": ', end="", file=file, flush=True)
        agent.draw_box()
        agent.wait("go")
        file.write('"done"}')
    """
    await rig.seen(await rig.start(turn=turn), "idle")
    await rig.ticks(4)
    assert not rig.reports()
    rig.signal("go")
    assert await eventually(rig.reports) == [DONE]


@pytest.mark.parametrize(
    ("written", "fault"),
    [("b'all finished'", "Invalid JSON"), ("b''", "Invalid JSON"), ("b'x' * 30_000_000", "over the limit")],
)
async def test_a_report_that_will_never_be_whole_is_passed_on_to_be_refused(rig, written, fault):
    await rig.start(turn=f"Path(os.environ['WAVEDECK_REPORT']).write_bytes({written})")
    with pytest.raises(Refusal, match=fault):
        parse_report((await eventually(rig.reports))[0])


async def test_a_report_with_a_byte_order_mark_reads_like_any_other(rig):
    await rig.start(turn=f"Path(os.environ['WAVEDECK_REPORT']).write_text('{DONE}', 'utf-8-sig')")
    assert await eventually(rig.reports) == [DONE]


async def test_odd_files_in_the_exchange_folder_neither_hang_nor_redirect_anything(rig):
    turn = """
    if agent.turns == 1:
        os.mkfifo(os.environ["WAVEDECK_REPORT"])
        os.remove(os.environ["WAVEDECK_PROMPT_FILE"])
        os.symlink(agent.home / "precious", os.environ["WAVEDECK_PROMPT_FILE"])
    """
    precious = rig.repo.write("../precious", "kept")
    launch = await rig.start(turn=turn)
    await rig.seen(launch, "idle")
    assert (await rig.deliver(launch, "Next.", opens_step=True)).outcome == "sent"
    assert precious.read_text() == "kept" and not rig.reports()


async def test_a_report_survives_a_crash_until_it_is_recorded_and_no_longer(rig):
    launch = await rig.start(turn="agent.turns == 1 and agent.finish()")
    await eventually(rig.reports)
    await rig.ticks()
    assert rig.reports() == [DONE]
    await rig.crash()
    assert await eventually(rig.reports) == [DONE]
    await rig.crash(follow=False)
    rig.follow(launch, report_due=False)
    await rig.seen(launch, "idle")
    await rig.deliver(launch, "That report was not accepted.")
    rig.follow(launch)
    await rig.ticks()
    assert not rig.reports()


async def test_a_report_written_before_its_prompt_is_discarded(rig):
    launch = await rig.start(turn="agent.turns == 1 or agent.wait('go') or agent.report(summary='second')")
    rig.follow(launch, report_due=False)
    await rig.seen(launch, "idle")
    (rig.exchange(launch) / "report.json").write_text(DONE)
    await rig.deliver(launch, "The next step.", opens_step=True, outputs={"plan": "<text>"})
    rig.follow(launch)
    await rig.ticks()
    rig.signal("go")
    assert await eventually(rig.reports) == ['{"status": "done", "summary": "second"}']
    assert '"plan": "<text>"' in (rig.exchange(launch) / "prompt.md").read_text()


async def test_a_report_written_while_nobody_watched_outlives_the_server(rig):
    launch = await rig.start(turn="agent.freeze('go'); agent.finish()")
    await rig.crash(follow=False)
    rig.signal("go")
    await eventually((rig.exchange(launch) / "report.json").exists)
    os.kill(int(rig.tmux("display", "-p", "#{pid}")), 9)
    rig.follow(launch)
    assert (await rig.seen(launch, "gone")).pane_lost and rig.told[0] == Reported(launch.number, DONE)


async def test_an_agent_without_tools_reports_in_its_answer(rig):
    script = """
    while printf '────────────────\\n> '; read -r line; do
      printf '\\n#### go\\nAll done.\\nWAVEDECK-REPORT {"status": "done"}\\n' >> .wavedeck-agent/chat.md
    done
    """
    rig.shell_agent(script)
    rig.configure(f'like = "aider"\ncommand = ["{rig.home}/shell-agent"]\nmultiline = false')
    await rig.start()
    assert await eventually(rig.reports) == [DONE]
