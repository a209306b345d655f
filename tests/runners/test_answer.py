import asyncio

import pytest

from tests.support.waiting import eventually
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.project.granted_commands import keep_always
from wavedeck.supervisor.service.runners.terminal import answer, keyboard

TRUST = 'agent.menu(" Trust this folder?", ["No, exit", "Yes, I trust this folder"], numbered=False)'


async def asking(rig, **scripts):
    launch = await rig.start(**scripts)
    return launch, await rig.seen(launch, "prompt")


@pytest.mark.parametrize(("choice", "chosen"), [("approve", "Yes"), ("reject", None)])
async def test_a_permission_is_answered_with_one_key(rig, choice, chosen):
    launch, seen = await asking(rig, turn="agent.permission('rm -rf build')")
    assert seen.dialog.kind == "permission" and "rm -rf build" in seen.dialog.text and not seen.allowed
    await rig.answer(launch, seen, choice)
    assert rig.log("chose") == [chosen] and len(rig.log("key")) == 1
    await rig.seen(launch, "idle")


async def test_a_dialog_whose_default_quits_waits_for_a_person(rig):
    rig.configure(rig.FAKE + "\nprompt_arguments = []")
    launch, seen = await asking(rig, boot=TRUST)
    await rig.ticks()
    assert seen.dialog.kind == "trust" and not rig.log("key") and not rig.log("paste")
    await rig.answer(launch, seen, "approve")
    assert rig.log("chose") == ["Yes, I trust this folder"]
    await eventually(rig.reports)


async def test_enter_is_withheld_when_the_highlight_does_not_move(rig, monkeypatch):
    monkeypatch.setattr(answer, "ECHO_WAIT", 0.2)
    launch, seen = await asking(rig, boot=f"del NAMES[b'\\x1b[B']; {TRUST}")
    with pytest.raises(Refusal, match="highlight"):
        await rig.answer(launch, seen, "approve")
    assert not rig.log("chose")


async def test_no_key_goes_to_a_dialog_other_than_the_one_shown(rig):
    turn = """
    agent.show_menu(" Bash command\\n ls\\n\\n Do you want to proceed?", PERMISSION)
    agent.wait("go")
    agent.permission("rm -rf build")
    """
    launch, first = await asking(rig, turn=turn)
    rig.signal("go")
    await rig.seen(launch, "prompt", lambda seen: "rm -rf" in seen.dialog.text)
    with pytest.raises(Refusal, match="has changed"):
        await rig.answer(launch, first, "approve")
    assert not rig.log("key")


async def test_a_key_that_is_ignored_is_not_pressed_again(rig, monkeypatch):
    monkeypatch.setattr(answer, "LEAVES_WITHIN", 0.3)
    launch, seen = await asking(
        rig, turn="agent.show_menu(' Do you want to proceed?', PERMISSION)\nwhile agent.key(): pass"
    )
    with pytest.raises(Refusal, match="still there"):
        await rig.answer(launch, seen, "approve")
    assert await eventually(lambda: rig.log("key")) == ["1"]


async def test_the_same_dialog_twice_needs_two_answers(rig):
    launch, seen = await asking(rig, turn="agent.permission('make'); agent.permission('make')")
    await rig.answer(launch, seen, "approve")
    rig.told.clear()
    again = await rig.seen(launch, "prompt")
    assert rig.log("chose") == ["Yes"]
    await rig.answer(launch, again, "approve")
    assert rig.log("chose") == ["Yes", "Yes"]


@pytest.mark.parametrize("times", [1, 2])
async def test_an_answer_that_is_run_again_presses_nothing(rig, times):
    menu = "agent.show_menu(' Bash command\\n make\\n\\n Do you want to proceed?', PERMISSION)"
    turn = f"{menu}; agent.key(); agent.wait('go')"
    launch, seen = await asking(rig, turn=turn + "; agent.permission('make')" * (times - 1))
    first = asyncio.create_task(rig.answer(launch, seen, "approve"))
    await eventually(lambda: rig.log("key"))
    first.cancel()
    await asyncio.wait([first])
    await rig.crash()
    rig.signal("go")
    if times == 1:
        await rig.seen(launch, "idle")
        await rig.answer(launch, seen, "approve")
    else:
        with pytest.raises(Refusal, match="before a crash"):
            await rig.answer(launch, seen, "approve")
    assert rig.log("key") == ["1"]


async def test_a_question_is_answered_by_the_words_of_an_option(rig):
    launch, seen = await asking(rig, turn="agent.menu(' Which database?', ['Postgres', 'SQLite'])")
    assert (seen.dialog.kind, seen.dialog.options) == ("question", ("Postgres", "SQLite"))
    with pytest.raises(Refusal, match=r"1\. Postgres; 2\. SQLite"):
        await rig.answer(launch, seen, "answer", "Oracle")
    await rig.answer(launch, seen, "answer", "sqlite")
    assert rig.log("chose") == ["SQLite"]


@pytest.mark.parametrize(
    ("prompt", "choice", "text", "typed"),
    [
        ("Overwrite? [y/n] ", "approve", "", "y"),
        ("Name of the branch: ", "answer", "-n Enter; " * 20 + "x", None),
        ("Run it? [y/n]\\n", "approve", "", "y"),
        ("Run it?\\n1) Yes\\n2) No\\n> ", "reject", "", "2"),
    ],
)
async def test_a_terminal_prompt_is_typed_at(rig, prompt, choice, text, typed):
    rig.shell_agent(f'printf \'{prompt}\'; read -r said; printf %s "$said" > "$HOME/said"; exec sleep 600')
    launch, seen = await asking(rig)
    await rig.answer(launch, seen, choice, text)
    assert await eventually(lambda: rig.repo.read("../said")) == (typed or text)


async def test_no_enter_follows_a_prompt_that_acted_on_one_key(rig):
    script = """
    printf 'Read the file? [y/n] '; stty -icanon; head -c 1 >/dev/null; stty icanon
    printf '\\nDelete everything? [Y/n] '; read -r said; touch "$HOME/deleted"
    """
    rig.shell_agent(script)
    launch, seen = await asking(rig)
    await rig.answer(launch, seen, "approve")
    await rig.ticks()
    await rig.seen(launch, "prompt", lambda seen: "Delete" in seen.dialog.text)
    assert not (rig.home / "deleted").exists()


@pytest.mark.parametrize(
    ("command", "hooks", "allowed"),
    [
        ("npm run build", True, True),
        ("make check", True, True),
        ("npm run build && rm -rf ~", True, False),
        ("npm run build", False, False),
    ],
)
async def test_allow_rules_need_the_whole_command_from_a_hook(rig, command, hooks, allowed):
    rig.configure(settings='agent.allow = ["npm run *"]\ngates.check = ["make check"]')
    _, seen = await asking(rig, boot=f"agent.hooks = {hooks}", turn=f"agent.permission({command!r})")
    assert seen.allowed == allowed


async def test_a_pattern_that_is_kept_reaches_a_dialog_that_already_waits(rig):
    launch, seen = await asking(rig, turn="agent.permission('npm install left-pad')")
    seen = await rig.seen(launch, "prompt", lambda seen: seen.unallowed.patterns)
    assert not seen.allowed
    keep_always(rig.runner.resources.project, seen.unallowed.patterns)
    await rig.seen(launch, "prompt", lambda seen: seen.allowed)


COLUMNS = r"printf '\033[?25l\033[2J\033[H%s?\n1. Yes     3. Always\n2. No'"
BEHIND_THE_BOX = (
    r"printf '\033[2J\033[H╭───\n│ Shell (Tab to focus)\n│ %s? [y/n]\n╰───╯\n\n──────────\n> \n──────────'"
)


@pytest.mark.parametrize(("draws", "keys"), [(COLUMNS, 1), (BEHIND_THE_BOX, 2)], ids=["columns", "tool"])
async def test_no_enter_follows_a_key_that_has_brought_up_the_next_dialog(rig, monkeypatch, draws, keys):
    monkeypatch.setattr(keyboard, "ECHO_WAIT", 0.5)
    script = f"""stty -icanon -echo; {draws} 'List it'; head -c {keys} >/dev/null
    {draws} 'Delete it'; head -c 1 > ~/key; exec sleep 600"""
    rig.configure(f'command = ["sh", "{rig.repo.write("../agent", script)}", "{{prompt_file}}"]')
    launch, seen = await asking(rig)
    await rig.answer(launch, seen, "approve")
    await rig.seen(launch, "prompt", lambda seen: "Delete it" in seen.dialog.text)
    assert not rig.repo.read("../key")
