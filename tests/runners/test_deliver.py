import asyncio

import pytest

from tests.support.waiting import eventually
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.runners.terminal import deliver, keyboard
from wavedeck.supervisor.system.tmux import panes

LINE_READER = """
while printf '> '; read -r line; do echo "$line" >> "$HOME/lines"; echo Understood.; done
"""
# As Gemini CLI does while it draws a long conversation that it has resumed.
SLOW_TO_READ = """
def slowly(listen=agent.listen):
    agent.listen = listen
    agent.draw_box()
    __import__("select").select([0], [], [])
    for part in ("Some history.", "More of it."):
        agent.say(part)
        agent.draw_box()
        time.sleep(0.5)
    agent.unread = os.read(0, 1 << 16).replace(b"\\r", b"")
    return listen()
agent.listen = slowly
"""


async def idle_agent(rig, **scripts):
    launch = await rig.start(**{"turn": "", **scripts})
    await rig.seen(launch, "idle")
    return launch


@pytest.mark.parametrize("hooks", [True, False])
async def test_a_message_arrives_once_as_plain_words(rig, hooks):
    launch = await idle_agent(rig, boot=f"agent.hooks = {hooks}")
    texts = ["-t Enter C-c;", "!rm -rf /", "two\nlines 日本語 \x1b[201~ $x"]
    for number, text in enumerate(texts, 1):
        for _ in range(2):
            assert (await rig.deliver(launch, text, number)).outcome == "sent"
    assert rig.log("message")[1:] == [
        "Message: -t Enter C-c; ",
        "Message: !rm -rf / ",
        "two\nlines 日本語  $x ",
    ]
    assert rig.log("key") == ["Enter"] * 3


async def test_a_turn_too_short_to_see_is_followed_by_a_fresh_idle(rig):
    launch = await idle_agent(rig)
    await rig.deliver(launch, "Hello.")
    rig.told.clear()
    await rig.seen(launch, "idle")


async def test_a_long_message_goes_by_file(rig):
    launch = await idle_agent(rig)
    await rig.deliver(launch, "word " * 40_000)
    file = rig.exchange(launch) / "message.md"
    assert str(file) in rig.log("message")[1] and file.read_text() == "word " * 40_000


async def test_a_dropped_enter_is_pressed_again(rig):
    launch = await idle_agent(rig, boot="agent.deaf_to = 1")
    assert (await rig.deliver(launch, "Hello.")).outcome == "sent"
    assert (rig.log("paste"), rig.log("message")[1:]) == (["Hello. "], ["Hello. "])


async def test_enter_waits_for_a_paste_that_is_slow_to_show(rig):
    launch = await idle_agent(rig, boot=SLOW_TO_READ)
    assert (await rig.deliver(launch, "Hello.")).outcome == "sent"
    assert rig.log("message")[1:] == ["Hello. "]


async def test_no_enter_ever_follows_a_paste_that_a_person_has_typed_into(rig, monkeypatch):
    launch, typing = await idle_agent(rig), iter([False, True, False])

    async def is_attended(keyboard):
        return next(typing)

    monkeypatch.setattr(deliver.Keyboard, "is_attended", is_attended)
    assert "a person is typing" in (await rig.deliver(launch, "Hello.")).reason
    await eventually(lambda: rig.log("paste"))
    assert "a draft is in" in (await rig.deliver(launch, "Hello.")).reason
    assert rig.log("paste") == ["Hello. "] and not rig.log("key")


@pytest.mark.parametrize("typing", [[False, False, True, True], [False, False, False, False, True]])
async def test_no_second_enter_follows_once_a_person_has_typed(rig, monkeypatch, typing):
    """The person begins while the first is awaited, or between two attempts."""
    launch, answers = await idle_agent(rig, boot="agent.deaf_to = 1"), iter(typing)

    async def is_attended(keyboard):
        return next(answers, False)

    monkeypatch.setattr(deliver, "ENTER_WAITS", (0.1,))
    monkeypatch.setattr(deliver.Keyboard, "is_attended", is_attended)
    reasons = [(await rig.deliver(launch, "Hello.")).reason for _ in range(3)]
    assert "a person is typing in the pane" in reasons and "a draft is in" in reasons[-1]
    assert rig.log("paste") == ["Hello. "] and not rig.log("message")[1:]


async def test_an_agent_that_ignores_enter_gets_no_second_paste(rig, monkeypatch):
    monkeypatch.setattr(deliver, "ENTER_WAITS", (0.1, 0.1))
    launch = await idle_agent(rig, boot="agent.deaf_to = 99")
    for _ in range(2):
        assert (await rig.deliver(launch, "Hello.")).outcome == "failed"
    assert rig.log("paste") == ["Hello. "]


@pytest.mark.parametrize("after", ["paste", "key"])
async def test_a_delivery_cut_short_by_a_crash_is_finished_not_repeated(rig, after):
    launch = await idle_agent(rig)
    first = asyncio.create_task(rig.deliver(launch, "Hello."))
    await eventually(lambda: rig.log(after))
    first.cancel()
    await rig.crash()
    assert (await rig.deliver(launch, "Hello.")).outcome == "sent"
    assert (rig.log("paste"), rig.log("key"), rig.log("message")[1:]) == (["Hello. "], ["Enter"], ["Hello. "])


@pytest.mark.parametrize(
    ("turn", "state", "reason"),
    [
        ("agent.permission('rm -rf build')", "prompt", "dialog"),
        ("agent.spin()", "working", "working"),
        ("agent.draft = 'my own words'", "idle", "draft"),
    ],
)
async def test_nothing_is_pasted_unless_the_box_is_free(rig, turn, state, reason):
    launch = await rig.start(turn=turn)
    await rig.seen(launch, state)
    delivered = await rig.deliver(launch, "Hello.")
    assert delivered.outcome == "later" and reason in delivered.reason and not rig.log("paste")


async def test_nothing_is_pasted_into_a_shell(rig):
    rig.configure('command = ["sh", "-c", "PS1=\'me@box:~$ \' exec sh", "{prompt_file}"]')
    launch = await rig.start()
    await rig.seen(launch, "idle")
    assert (await rig.deliver(launch, "touch oops")).outcome == "later"
    assert "oops" not in await rig.runner.screen(launch, False)


async def test_enter_is_withheld_from_a_dialog_that_opens_after_the_paste(rig):
    turn = (
        "if agent.turns == 1: agent.draw_box(); agent.draft = agent.key(); agent.permission('rm -rf build')"
    )
    launch = await idle_agent(rig, turn=turn)
    assert (await rig.deliver(launch, "Hello.")).outcome == "later" and not rig.log("key")
    await rig.answer(launch, await rig.seen(launch, "prompt"), "reject")
    assert (await rig.deliver(launch, "Hello.")).outcome == "sent"
    assert (rig.log("chose"), rig.log("message")[1:]) == ([None], ["Hello. "])


async def test_a_failure_of_tmux_surfaces(rig, monkeypatch):
    launch = await idle_agent(rig)
    monkeypatch.setattr(panes, "press", lambda pane, *keys: [("send-keys", "-t", "%999", *keys)])
    with pytest.raises(Refusal, match="%999"):
        await rig.deliver(launch, "Hello.")


async def test_a_pane_that_was_split_or_left_scrolled_back_still_gets_its_message(rig):
    launch = await idle_agent(rig)
    rig.tmux("set", "-g", "base-index", "1", ";", "set", "-g", "pane-base-index", "1")
    rig.tmux("split-window", "-b", "-t", rig.launched.pane, "cat", ";", "copy-mode", "-t", rig.launched.pane)
    assert (await rig.deliver(launch, "Hello.")).outcome == "sent" and rig.log("message")[1:] == ["Hello. "]


async def test_a_plain_prompt_gets_its_first_prompt_once_and_long_lines_whole(rig):
    rig.shell_agent('while [ ! -e "$HOME/go" ]; do sleep 0.05; done' + LINE_READER)
    launch = await rig.start()
    assert (await rig.deliver(launch, "Too soon.")).outcome == "later"
    await rig.crash()
    rig.signal("go")
    await rig.seen(launch, "idle")
    await rig.crash()
    question = "Could you " + "please " * 40 + "stop?"
    assert (await rig.deliver(launch, question)).outcome == "sent"
    first, second = rig.repo.read("../lines").splitlines()
    assert "prompt.md" in first and second == question


async def test_an_agent_that_ignores_its_first_prompt_is_stuck(rig, monkeypatch):
    monkeypatch.setattr(deliver, "ENTER_WAITS", (0.1,))
    rig.configure(rig.FAKE + "\nprompt_arguments = []")
    seen = await rig.seen(await rig.start(boot="agent.deaf_to = 99"), "stuck")
    assert "did not take its prompt" in seen.detail and len(rig.log("paste")) == 1


async def test_nothing_is_pasted_into_a_shell_whose_prompt_looks_like_a_box(rig):
    rig.shell_agent("printf '> '; read -r line; PS1='❯ ' exec sh -i")
    launch = await rig.start()
    await rig.seen(launch, "idle", lambda seen: seen.screen.endswith("❯"))
    delivered = await rig.deliver(launch, "Hello.")
    assert (delivered.outcome, delivered.reason) == ("later", "a shell has taken the agent's place")


async def test_no_enter_goes_to_options_that_have_the_keyboard_over_the_box(rig, monkeypatch):
    monkeypatch.setattr(keyboard, "ECHO_WAIT", 0.2)
    rule = "─" * 20
    screen = rf"Run it?\n> Yes\n  No\n\n{rule}\n> \n{rule}\n"
    script = f"stty -echo; printf '{screen}'; read -r line; touch ~/approved; read -r line"
    rig.configure(f"command = [\"sh\", \"-c\", '''{script}''', \"{{prompt_file}}\"]")
    launch = await rig.start()
    await rig.seen(launch, "idle")
    delivered = await rig.deliver(launch, "Hello.")
    assert (delivered.outcome, "options stand" in delivered.reason) == ("later", True)
    assert not (rig.home / "approved").exists()
