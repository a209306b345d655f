import pytest

from tests.support.waiting import eventually
from wavedeck.supervisor.engine.agent_jobs import Dismiss
from wavedeck.supervisor.errors import Refusal


class Person:
    """Sits in a tmux of their own, 90 by 30, and attaches from there."""

    def __init__(self, rig):
        self.rig = rig

    def tmux(self, *arguments, **more):
        return self.rig.tmux(*arguments, socket=self.rig.home / "own", **more)

    async def attach(self, seat, read_only=False):
        command = self.rig.crew.attach_command(seat, read_only)
        shell = '"$@"; echo "back with $?"; exec cat'
        escaped = [r"\;" if word == ";" else word for word in command]
        self.tmux("new-session", "-d", "-x", "90", "-y", "30", "sh", "-c", shell, "sh", *escaped)
        await self.sees("ctrl+q returns to wavedeck")

    async def sees(self, text):
        await eventually(
            lambda: text in self.tmux("capture-pane", "-p"), what=lambda: self.tmux("capture-pane", "-p")
        )


@pytest.fixture
def person(rig):
    person = Person(rig)
    yield person
    person.tmux("kill-server", check=False)


def size(rig):
    return rig.tmux("display", "-p", "-t", rig.launched.pane, "#{pane_width}x#{pane_height}")


async def test_a_person_types_in_the_pane_undisturbed_and_returns_with_one_key(rig, person):
    await rig.start(rig.job("T-2"), turn="")
    seat = await rig.start(turn="")
    await rig.seen(seat, "idle")
    await person.attach(seat)
    await person.sees("T-1 · fake")
    await eventually(lambda: size(rig).startswith("90x"))
    await rig.seen(seat, "idle", lambda seen: seen.attended)
    assert (await rig.deliver(seat, "Hello.")).reason == "a person is typing in the pane"
    person.tmux("send-keys", "h", "C-b", "Enter")
    await eventually(lambda: rig.log("message")[1:] == ["h\x02"])
    person.tmux("send-keys", "C-q")
    await person.sees("back with 0")
    await rig.seen(seat, "idle", lambda seen: not seen.attended)
    await eventually(lambda: size(rig) == "120x40" and rig.tmux("ls", "-F", "#S") == "wavedeck")
    assert not any(seen.attended for seen in rig.sights(rig.watched["T-2"].seat))


async def test_an_onlooker_cannot_type_and_holds_nothing_up(rig, person):
    seat = await rig.start(turn="")
    await rig.seen(seat, "idle")
    await person.attach(seat, read_only=True)
    await person.sees("read-only")
    person.tmux("send-keys", "x")
    assert (await rig.deliver(seat, "Hello.")).outcome == "sent"
    assert rig.log("key") == ["Enter"] and size(rig) == "120x40"
    person.tmux("send-keys", "C-q")
    await person.sees("back with 0")
    await eventually(lambda: rig.tmux("ls", "-F", "#S") == "wavedeck")


async def test_a_person_is_returned_when_the_agent_is_dismissed(rig, person):
    seat = await rig.start(turn="")
    await person.attach(seat)
    await rig.crew.dismiss(Dismiss(seat))
    await person.sees("back with")
    with pytest.raises(Refusal, match="no pane"):
        rig.crew.attach_command(seat, False)
