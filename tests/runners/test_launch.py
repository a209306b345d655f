import asyncio
import os
import shutil
import sys

import psutil
import pytest

from tests.support.waiting import eventually
from wavedeck.supervisor.engine.agent_jobs import Dismiss
from wavedeck.supervisor.errors import Refusal

TOOLS = """
import subprocess
quiet = dict(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
deaf = "trap '' HUP TERM; exec sleep 600"
agent.log("tool", subprocess.Popen(["sh", "-c", deaf], start_new_session=True, **quiet).pid)
daemon = "sleep 600 >/dev/null & echo $!"
agent.log("tool", int(subprocess.check_output(["sh", "-c", daemon], start_new_session=True)))
agent.spin()
"""


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_an_agent_is_started_on_its_prompt_and_reports(rig):
    launch = await rig.start(rig.job(text="日本語 🌊 $(touch x); `y` #{pid}"))
    await rig.seen(launch, "idle")
    assert await eventually(rig.reports) == ['{"status": "done"}']
    (message,) = rig.log("message")
    assert message.startswith("日本語 🌊 $(touch x); `y` #{pid}\n") and "report.json" in message
    assert rig.launched.conversation in rig.log("start")[0]["arguments"]
    assert "日本語" not in rig.launched.command and rig.launched.command.endswith("-- '<prompt>'")


async def test_a_200_kb_ticket_arrives_whole(rig):
    text = "".join(f"Line {n} of the ticket.\n" for n in range(9000))
    launch = await rig.start(rig.job(text=text))
    (message,) = await eventually(lambda: rig.log("message"))
    prompt = rig.exchange(launch) / "prompt.md"
    assert len(text) > 200_000 and str(prompt) in message and prompt.read_text().startswith(text)


async def test_the_environment_is_the_latest_and_is_never_written_down(rig):
    rig.env["EARLIER"] = "1"
    rig.configure()
    await rig.start()
    del rig.env["EARLIER"]
    rig.env |= {"TOKEN": "s3cret-value", "SHELL": sys.executable, "TMUX": "/users/own,1,0", "TERM": "kitty"}
    rig.configure()
    await rig.start(rig.job("T-2"))
    env = (await eventually(lambda: rig.log("start", "T-2")))[0]["env"]
    assert (env["TOKEN"], env["SHELL"], env["PATH"]) == ("s3cret-value", sys.executable, rig.env["PATH"])
    assert (env["WAVEDECK_TICKET"], env["WAVEDECK_ROLE"], env["WAVEDECK_STEP"]) == ("T-2", "ticket", "work")
    assert "EARLIER" not in env and env["TERM"] != "kitty" and "/users/own" not in env["TMUX"]
    files = [path for path in rig.repo.root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"s3cret-value" in path.read_bytes()]
    commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
    assert not [command for command in commands if any("TOKEN=s3cret" in word for word in command)]
    assert "s3cret" not in rig.tmux("show-messages", check=False) + rig.tmux("show-environment", "-g")


async def test_the_program_is_found_on_the_callers_path_and_wavedeck_is_added_to_it(rig):
    script = '#!/bin/sh\ncommand -v wavedeck > "$WAVEDECK_REPORT"\n'
    rig.repo.write("../own/my-agent", script).chmod(0o755)
    tmux = os.path.dirname(shutil.which("tmux"))
    rig.env |= {"PATH": f"{rig.home}/own:{tmux}:/usr/bin:/bin", "SHELL": "/usr/bin/false"}
    rig.configure('command = ["my-agent"]\ninteractive = false')
    await rig.start()
    (found,) = await eventually(rig.reports)
    assert os.access(found.strip(), os.X_OK)


@pytest.mark.parametrize(
    ("program", "script", "said"),
    [
        ("no-such-agent", None, "no-such-agent is not on PATH"),
        ("./absent", None, "./absent does not exist"),
        ("./notes.txt", None, "./notes.txt is not executable"),
        ("./dos", "#!/bin/sh\r\n", r"names '/bin/sh\\r'"),
        ("./moved", "#!/no/such/python -u\n", "names '/no/such/python'"),
    ],
)
async def test_a_program_that_cannot_run_is_named(rig, program, script, said):
    if script:
        rig.repo.write(program, script).chmod(0o755)
    rig.configure(f'command = ["{program}"]')
    with pytest.raises(Refusal, match=said):
        await rig.start()


async def test_no_agent_starts_without_its_worktree(rig):
    job = rig.job()
    shutil.rmtree(rig.repo.root / job.launch.folder)
    with pytest.raises(Refusal, match="is missing"):
        await rig.start(job)


async def test_an_agent_that_fails_at_once_leaves_its_status_and_last_output(rig):
    rig.shell_agent("echo first words; seq 60; echo 'no licence' >&2; exit 1")
    seen = await rig.seen(await rig.start(), "gone")
    assert (seen.exit_status, seen.pane_lost, seen.progressed) == (1, False, False)
    assert seen.screen.startswith("first words") and seen.screen.endswith("no licence")


@pytest.mark.parametrize("change", ["echo x > new", "rm notes.txt", "git commit -q --allow-empty -m x"])
async def test_a_change_to_the_worktree_counts_as_progress(rig, change):
    rig.shell_agent(f"sleep 0.05; {change}; exit 1", interactive=False)
    assert (await rig.seen(await rig.start(), "gone")).progressed


async def test_a_launch_that_is_run_again_adopts_its_pane(rig):
    job = rig.job()
    first = await rig.runner.launch(job)
    await eventually((rig.exchange(job.launch) / "report.json").exists)
    await rig.crash()
    await rig.start(job)
    assert rig.launched == first and await eventually(rig.reports) and len(rig.log("start")) == 1


@pytest.mark.parametrize("turns", [0, 3, 9, 27])
async def test_a_launch_that_is_cancelled_at_any_point_makes_one_agent(rig, turns):
    await rig.start(rig.job("T-2"))
    job = rig.job()
    first = asyncio.create_task(rig.runner.launch(job))
    for _ in range(turns):
        await asyncio.sleep(0.0003)
    first.cancel()
    await rig.seen(await rig.start(job), "idle")
    assert len(rig.log("start")) == 1


async def test_a_restart_resumes_the_newest_conversation_and_leaves_no_orphans(rig):
    old = await rig.start(boot='agent.session = "renamed"', turn=TOOLS)
    await rig.seen(old, "working")
    os.kill(rig.log("start")[0]["pid"], 9)
    seen = await rig.seen(old, "gone")
    assert (seen.exit_status, seen.conversation) == (137, "renamed") and all(map(is_alive, rig.log("tool")))
    await rig.start(rig.job(conversation="renamed", resumed_with="Carry on."), turn="agent.finish()")
    await eventually(rig.reports)
    assert rig.log("start")[1]["arguments"][:2] == ["--resume", "renamed"]
    assert rig.log("message")[1].startswith("Carry on.") and not any(map(is_alive, rig.log("tool")))
    assert len(rig.tmux("list-panes", "-a", "-f", "#{@launch}").splitlines()) == 1


async def test_an_agent_that_cannot_resume_gets_the_whole_prompt_again(rig):
    rig.shell_agent('cp "$WAVEDECK_PROMPT_FILE" "$WAVEDECK_REPORT"', interactive=False)
    await rig.start(rig.job(conversation="abc", resumed_with="Mind the gap."))
    assert (await eventually(rig.reports))[0].startswith("Do the work.\n\nMind the gap.")


async def test_dismissing_one_agent_touches_nothing_else(rig):
    one = await rig.start(turn=TOOLS)
    ten = await rig.start(rig.job("T-10"), turn="agent.spin()")
    await rig.seen(one, "working")
    rig.tmux("new-session", "-d", "-s", "wavedeck-2", "-n", "launch-1", "cat")
    for _ in range(2):
        await rig.runner.dismiss(Dismiss(one))
    assert not any(map(is_alive, [rig.log("start")[0]["pid"], *rig.log("tool")]))
    assert await rig.runner.screen(one, False) is None and "gone" not in rig.states(one)
    await rig.shows(ten, "Thinking")
    rig.tmux("has-session", "-t", "=wavedeck-2")


async def test_a_late_dismissal_spares_the_launch_that_followed(rig):
    old = await rig.start(turn="agent.spin()")
    await rig.seen(old, "working")
    new = await rig.start()
    await rig.seen(new, "working")
    await rig.runner.dismiss(Dismiss(old))
    assert [is_alive(start["pid"]) for start in rig.log("start")] == [False, True]


async def test_closing_leaves_agents_but_no_empty_server(rig):
    launch = await rig.start(turn="agent.spin()")
    await rig.seen(launch, "working")
    await rig.crash()
    await rig.seen(launch, "working")
    server = int(rig.tmux("display", "-p", "#{pid}"))
    await rig.runner.dismiss(Dismiss(launch))
    await rig.runner.close(kill=False)
    assert not is_alive(server) and not rig.project.tmux_socket.exists()


async def test_closing_for_good_ends_agents_that_were_never_adopted(rig):
    await rig.seen(
        await rig.start(
            turn="import subprocess as s; agent.log('tool', s.Popen(['nohup', 'sleep', '600']).pid)"
        ),
        "idle",
    )
    server = int(rig.tmux("display", "-p", "#{pid}"))
    await rig.crash(follow=False)
    await rig.runner.close(kill=True)
    assert not any(map(is_alive, [server, rig.log("start")[0]["pid"], *rig.log("tool")]))


async def test_the_users_tmux_configuration_is_not_read(rig):
    rig.repo.write("../.tmux.conf", "set -g remain-on-exit off\nset -g @read yes\n")
    await rig.start()
    assert rig.tmux("display", "-p", "#{@read}") == ""
