import json
import subprocess

import pytest

from tests.support.shared import SHARED, needs_shared
from tests.support.waiting import until
from wavedeck.supervisor.agents.health import Health
from wavedeck.supervisor.agents.hooks import HookEvent
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.agents.states import Screen
from wavedeck.supervisor.settings import WatchSettings

from .captures import PROFILES
from .test_screen import boxed, read

LIMITS = WatchSettings(silent_after=20, stuck_after=40, step_timeout=600)


def busy(words, second=0):
    return read(boxed(f"◆ {words}\n\n{'⠋⠙⠹'[second % 3]} Thinking ({second}s)"))


def watch(health, seconds, reading_at):
    """The states that it goes through, with a redraw every second."""
    states = []
    for second in seconds:
        health.output(second)
        health.saw(reading_at(second), second)
        states.append(health.status(second).state)
    return states


def test_a_lively_spinner_is_no_progress():
    states = watch(Health(LIMITS, 0), range(42), lambda second: busy("Looking", second))
    assert states == ["working"] * 40 + ["stuck"] * 2


def test_new_words_are_progress_but_a_cycle_of_old_ones_is_not():
    assert set(watch(Health(LIMITS, 0), range(99), lambda second: busy(f"Line {second}"))) == {"working"}
    assert watch(Health(LIMITS, 0), range(99), lambda second: busy(f"Tip {second % 4}"))[-1] == "stuck"


def test_no_output_is_silence_unless_there_is_other_progress():
    health = Health(LIMITS, 0)
    assert [health.status(now).state for now in (19, 20)] == ["starting", "silent"]
    health.progressed(20)
    assert health.status(39).state == "starting"


def test_a_long_tool_run_is_not_stuck_until_the_step_has_had_its_time():
    health = Health(LIMITS, 0)
    health.heard(HookEvent("tool-start", action="tests"), 0)
    states = watch(health, range(601), lambda second: busy("Testing", second))
    assert states == ["working"] * 600 + ["stuck"]


def test_a_wait_for_a_person_does_not_count():
    health = Health(LIMITS, 0)
    health.saw(busy("Looking"), 0)
    health.saw(read("Go on? (y/n)"), 1)
    assert health.status(999).state == "prompt"
    assert set(watch(health, range(1000, 1039), lambda second: busy("Looking"))) == {"working"}


def test_the_same_failure_five_times_running_is_stuck():
    health = Health(LIMITS, 0)
    health.saw(busy("Trying"), 0)
    states = []
    for result in "aaaabaaaaa":
        health.heard(HookEvent("tool-end", action="make", result=result, failed=True), 1)
        states.append(health.status(1).state)
    assert states == ["working"] * 9 + ["stuck"]


def test_a_loop_that_is_not_known_to_fail_stops_counting_as_progress():
    health = Health(LIMITS, 0)

    def looping(second):
        health.heard(HookEvent("tool-end", action="make", result="same"), second)
        return busy(f"Try {second}")

    assert watch(health, range(45), looping).index("stuck") == 43


def test_a_login_error_is_a_prompt_at_once():
    health = Health(LIMITS, 0)
    health.saw(read(boxed("✕ [API Error: 401 Unauthorized]")), 0)
    assert (health.status(0).state, health.status(0).dialog.kind) == ("prompt", "login")


def test_a_line_that_ends_in_a_colon_must_stand_a_moment_to_be_a_question():
    health = Health(LIMITS, 0)
    health.saw(read("Project name:"), 5)
    assert [health.status(now).state for now in (5.5, 6)] == ["working", "prompt"]


def test_a_countdown_gives_one_verdict():
    health = Health(LIMITS, 0)
    for second in range(3):
        health.saw(read(boxed(f"⠋ Rate limit, retrying in {9 - second}s")), second)
        assert (health.status(second).state, health.status(second).retry_in) == ("limited", 9)


def test_a_one_process_step_has_only_the_step_timeout():
    health = Health(LIMITS, 0, interactive=False)
    health.saw(read("Go on? (y/n)"), 0)
    assert [health.status(now).state for now in (599, 600)] == ["working", "stuck"]


def replayed(cast, scratch):
    """Each second of a recording and its screen, drawn by a real tmux."""
    header, *events = map(json.loads, cast.open(encoding="utf-8"))
    tmux = ["tmux", "-u", "-S", scratch / "tmux", "-f", "/dev/null"]

    def ask(*words):
        return subprocess.run([*tmux, *words], check=True, capture_output=True, encoding="utf-8").stdout

    ask(
        "new-session", "-d", f"-x{header['width']}", f"-y{header['height']}", "stty raw -echo; cat >/dev/null"
    )
    try:
        with open(ask("display", "-p", "#{pane_tty}").strip(), "wb", buffering=0) as terminal:
            for second in range(int(events[-1][0]) + 1):
                output = "".join(text for at, kind, text in events if kind == "o" and int(at) == second)
                # The title says when tmux has drawn all that came before it.
                terminal.write(f"{output}\x1b]2;drawn {second}\x07".encode())
                until(lambda second=second: ask("display", "-p", "#{pane_title}") == f"drawn {second}\n")
                yield second, bool(output), Screen(ask("capture-pane", "-p"))
    finally:
        ask("kill-server")


@needs_shared
@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.parametrize(
    ("cast", "expected"),
    [
        ("normal-turn", ["idle", "working", "prompt", "working", "idle"]),
        ("hung-request", ["idle", "working", "stuck"]),
    ],
)
def test_recordings_on_a_virtual_clock(agent, cast, expected, scratch):
    health, states = Health(WatchSettings(stuck_after=40), 0), []
    for second, wrote, screen in replayed(SHARED / f"data/casts/{agent}--{cast}--80x24.cast", scratch):
        if wrote:
            health.output(second)
            health.saw(read_screen(PROFILES[agent], screen), second)
        if (state := health.status(second).state) not in states[-1:]:
            states.append(state)
    assert states[states.index("idle") :] == expected
