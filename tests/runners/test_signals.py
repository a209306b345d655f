"""Stillness, announced statuses, and plain prompts, in real panes."""

import sys
from unittest import mock

import pytest

from wavedeck.supervisor.agents import health
from wavedeck.supervisor.service.runners.terminal import sampler, signals, stillness

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")

STILL = 'watch.still_after = "500ms"'
TOOLS = r"""
say() { printf '\033]7501;%s\033\\' "$1"; }
await() { until [ -e "$HOME/$1" ]; do sleep 0.2; done; }
box() { printf '\033[2J\033[H%s\n\n──────────────\n> \n──────────────\n' "$1"; }
"""
FOREIGN = r"printf '\033[?25l   Löschen von build\n\n      ausführen      verwerfen\n'"


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(signals, "FIRST_CHECK", 0.1)
    monkeypatch.setattr(health, "PAUSE", 0.3)
    for module in (signals, stillness):
        monkeypatch.setattr(module, "SETTLES", 0.3)


async def start(rig, script, settings="", ticket="T-1"):
    path = rig.repo.write(f"../agent-{ticket}", f"{TOOLS}{script}\nexec sleep 600")
    rig.configure(f'command = ["sh", "{path}", "{{prompt_file}}"]', settings)
    return await rig.start(rig.job(ticket))


async def test_a_still_screen_is_shown_until_it_moves_and_then_turns_silent(rig):
    limits = 'watch = {still_after = "500ms", silent_after = "4s"}'
    launch = await start(rig, f"{FOREIGN}; read answer; echo weiter", limits)
    assert "ausführen" in (await rig.seen(launch, "still")).screen
    rig.tmux("send-keys", "-t", rig.launched.pane, "Enter")
    await rig.seen(launch, "silent")
    assert rig.states(launch)[-4:] == ["still", "working", "still", "silent"]


async def test_a_screen_is_not_still_while_a_child_works(rig):
    launch = await start(rig, 'echo Building; (until [ -e "$HOME/go" ]; do :; done)', STILL)
    await rig.seen(launch, "working")
    await rig.ticks(5)
    assert "still" not in rig.states(launch)
    rig.signal("go")
    await rig.seen(launch, "still")


async def test_a_known_busy_mark_and_a_program_that_says_that_it_works_are_never_still(rig):
    said = await start(rig, f"say state=working; {FOREIGN}", STILL)
    await rig.shows(said, "verwerfen")
    marked = await start(rig, "box '⠋ Thinking'", STILL, "T-2")
    await rig.seen(marked, "working")
    await rig.ticks(6)
    assert rig.states(said)[-1] == rig.states(marked)[-1] == "working"


async def test_an_announced_status_outranks_the_looks_of_an_input_box(rig):
    limit = "VXNhZ2UgbGltaXQgcmVhY2hlZC4gVHJ5IGFnYWluIGluIDJo"  # Usage limit reached. Try again in 2h
    script = f"""
    say state=working; box Pondering; await done
    say state=done; box '⠋ A stray mark'; read prompt
    say state=error:msg={limit}; box Oops
    """
    launch = await start(rig, script)
    await rig.shows(launch, "Pondering")
    await rig.ticks()
    assert rig.states(launch)[-1] == "working"
    assert (await rig.deliver(launch, "Hello")).outcome == "later"
    rig.signal("done")
    await rig.seen(launch, "idle")
    assert (await rig.deliver(launch, "Hello")).outcome == "sent"
    assert (await rig.seen(launch, "limited")).retry_in == 7200


async def test_a_blocked_program_with_no_options_on_its_screen_gets_no_key(rig):
    launch = await start(rig, f"say state=blocked:kind=permission:msg=cm0gLXIgYnVpbGQ; {FOREIGN}")
    seen = await rig.seen(launch, "still")
    assert (seen.detail, seen.dialog) == ("it says that it waits for permission: rm -r build", None)


async def test_a_blocked_programs_list_is_a_dialog_that_can_be_answered(rig):
    script = r"""
    printf '\033[?25lBuild löschen\n\n  1. Ausführen\n  2. Verwerfen\n'; await go
    say state=blocked:kind=question; read answer; say state=working; echo "gewählt: $answer"
    """
    launch = await start(rig, script)
    await rig.shows(launch, "Verwerfen")
    await rig.seen(launch, "working")
    rig.signal("go")
    seen = await rig.seen(launch, "prompt")
    assert (seen.dialog.kind, seen.dialog.options) == ("question", ("Ausführen", "Verwerfen"))
    await rig.answer(launch, seen, "answer", "2")
    await rig.shows(launch, "gewählt: 2")


@pytest.mark.parametrize("gap", ["muted", "detached", "crashed"])
async def test_a_status_is_forgotten_when_a_later_one_may_have_been_missed(rig, gap):
    flood = "cat /dev/zero" if gap == "muted" else ":"
    launch = await start(rig, f"say state=working; box Pondering; await go; {flood}; box Done")
    await rig.shows(launch, "Pondering")
    await rig.seen(launch, "working")
    rig.signal("go")
    if gap == "detached":
        rig.tmux("detach-client", "-s", "wavedeck")
    elif gap == "crashed":
        await rig.crash()
    await rig.seen(launch, "idle")


async def test_a_program_that_announces_may_redraw_much_more_before_it_is_muted(rig):
    redraws = "for n in 1 2 3; do head -c 60000 /dev/zero; sleep 0.1; done"
    launch = await start(rig, f"say state=working; {redraws}; box Pondering")
    await rig.shows(launch, "Pondering")
    await rig.ticks()
    assert rig.states(launch)[-1] == "working"


async def test_the_query_gets_no_answer_that_could_be_taken_for_typing(rig):
    launch = await start(rig, "say '?'; echo Asked; read -r typed; printf 'got %s\\n' \"${#typed}\"")
    await rig.shows(launch, "Asked")
    await rig.ticks()
    rig.tmux("send-keys", "-t", rig.launched.pane, "Enter")
    await rig.shows(launch, "got 0")


@linux_only
async def test_a_line_that_ends_in_a_colon_is_a_prompt_only_once_the_terminal_is_read(rig):
    script = 'mkfifo "$HOME/go"; printf "Files to change:"; cat "$HOME/go"; read answer'
    launch = await start(rig, script)
    await rig.shows(launch, "Files to change:")
    await rig.ticks(4)
    assert "prompt" not in rig.states(launch)
    (rig.home / "go").write_text("")
    await rig.seen(launch, "prompt")


@linux_only
@pytest.mark.parametrize("asks", ["Wie heißt der Zweig → ", r"Wie heißt der Zweig?\n"])
async def test_a_prompt_of_unknown_wording_is_a_dialog(rig, asks):
    launch = await start(rig, f"""sh -c 'printf "{asks}"; read name; echo "Zweig $name"'""")
    seen = await rig.seen(launch, "prompt")
    assert seen.dialog.kind == "question" and "Wie heißt der Zweig" in seen.dialog.text
    await rig.answer(launch, seen, "answer", "neu")
    await rig.shows(launch, "Zweig neu")


@linux_only
async def test_between_turns_it_is_only_still(rig):
    launch = await start(rig, "await go; printf 'λ '; read line", STILL)
    rig.follow(launch, report_due=False)
    rig.signal("go")
    await rig.seen(launch, "still")
    assert "prompt" not in rig.states(launch)


@linux_only
async def test_a_tool_that_asks_on_the_terminal_of_a_busy_agent_is_a_dialog(rig):
    turn = r"""
    import subprocess
    agent.draw_box("✻ Running… (0s)", footer="esc to interrupt")
    asks = "printf '\033[2;1H\033[KOverwrite build? [y/N] '; head -c 2 /dev/tty > $HOME/answer"
    subprocess.run(asks, shell=True, stdin=subprocess.DEVNULL)
    """
    launch = await rig.start(turn=turn)
    seen = await rig.seen(launch, "prompt")
    assert (seen.dialog.kind, seen.dialog.text) == ("permission", "Overwrite build? [y/N]")
    await rig.answer(launch, seen, "reject")
    assert (rig.home / "answer").read_bytes() == b"n\r"


async def test_a_menu_in_the_output_of_a_program_that_says_that_it_works_counts_once_it_stands(rig):
    script = r"""
    say state=working; printf '\033[?25l0\n\n╭──────────\n│ Run make?\n│ ❯ 1. Yes\n│   2. No\n╰──────────'
    until [ -e "$HOME/go" ]; do printf '\033[H%s' $((n += 1)); sleep 0.05; done
    """
    with mock.patch.object(signals, "SETTLES", 3600):
        launch = await start(rig, script)
        await rig.shows(launch, "Run make?")
        await rig.ticks(4)
        assert "prompt" not in rig.states(launch)
    rig.signal("go")
    await rig.seen(launch, "prompt")


async def test_an_announcement_has_the_pane_captured_at_once(rig, monkeypatch):
    launch = await start(rig, "box Ready; await go; say state=working")
    await rig.seen(launch, "idle")
    monkeypatch.setattr(sampler, "SWEEP", 3600)  # Which is when any other output is looked at.
    await rig.ticks()
    rig.signal("go")
    await rig.seen(launch, "working")


@pytest.mark.parametrize("state", ["done", "error"])
@pytest.mark.slow
async def test_a_status_of_rest_does_not_outlast_the_next_message(rig, state):
    """As when it came from a tool's output, and the program itself announces nothing."""
    launch = await start(rig, f"say state={state}; box Ready; read prompt; box '⠋ Thinking'")
    await rig.seen(launch, "idle" if state == "done" else "error")
    assert (await rig.deliver(launch, "Hello")).outcome == "sent"
    await rig.ticks(6)
    assert rig.states(launch)[-1] == "working"


async def test_a_file_from_the_future_is_no_endless_edit(rig):
    await rig.seen(await start(rig, f"touch -t 209901010000 unpacked; {FOREIGN}", STILL), "still")
