"""One seed's run. As a program, with a seed and a folder, it runs on a small disk of its own."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

from tests.support import fake_agent
from tests.support.faults import NAMESPACE, mount_small_disk, reboot, why_no_small_disk
from tests.support.repo import Repo
from wavedeck.supervisor.system.sandbox.availability import trouble

from .epic import LEDGERS, SUSPENDING, set_up_epic
from .injector import CRASHES, OTHERS, Injector
from .oracle import assert_whole
from .person import Person

EVENTS = 72  # An undisturbed run has a few more.


class Outcome(NamedTuple):
    counts: dict[str, int]
    calls: list[str]  # Why a person was needed.
    failure: str


def draw_faults(seed):
    """One crash and three other faults, each with the number of the event that it follows."""
    dice = random.Random(f"faults {seed}")
    faults = [dice.choice(CRASHES), *dice.sample(OTHERS, 3)]
    return sorted((dice.randint(EVENTS // 2 if name == "revert" else 1, EVENTS), name) for name in faults)


def run_trial(seed):
    folder = Path(tempfile.mkdtemp(prefix="wd")).resolve()
    if "fill_disk" in (name for _, name in draw_faults(seed)) and not why_no_small_disk():
        command = [*NAMESPACE, sys.executable, "-m", __name__, str(seed), folder]
        done = subprocess.run(command, cwd=Path(__file__).parents[2], text=True, capture_output=True)
        outcome = Outcome({}, [], done.stderr) if done.returncode else Outcome(*json.loads(done.stdout))
    else:
        outcome = _run_in(folder, seed, on_small_disk=False)
    if outcome.failure:
        return outcome._replace(failure=f"{outcome.failure}Its files are in {folder}")
    shutil.rmtree(folder)
    return outcome


def _run_in(folder, seed, *, on_small_disk):
    repo, dice = Repo(folder / "home"), random.Random(seed)
    for name in (*LEDGERS, "client.log", "client.events", "calls"):  # The evidence must outlast a full disk.
        (folder / name).touch()
        (repo.home / name).symlink_to(f"../{name}")
    schedule = dice.choice(["flow", "flow", "waves"])
    wakes = "wake_agent" in (name for _, name in draw_faults(seed))
    confined = seed % 3 == 2 and not trouble()
    sandbox = f'[sandbox]\nuse = true\nwrite = ["~", "{folder}"]' * confined  # For the ledgers.
    agent = fake_agent.SETTINGS.replace(fake_agent.__file__, shutil.copy(fake_agent.__file__, repo.home))
    record = set_up_epic(
        repo,
        gate="sleep 0.1",
        top=f'schedule = "{schedule}"',
        tail=SUSPENDING * wakes + sandbox,
        agent=agent if wakes else None,
    )
    repo.env["ANTHROPIC_API_KEY"] = "dummy-key"  # A confined stand-in for Claude Code is refused without one.
    record.counts["confined runs"] += confined
    faults = [(event, name) for event, name in draw_faults(seed) if on_small_disk or name != "fill_disk"]
    record.counts.update(f"drawn: {name}" for _, name in draw_faults(seed))
    to_edit = dice.choice(["T-1", "T-2", "T-3", "T-4"]) if record.counts["drawn: edit_ready_ticket"] else None
    person, failure = Person(repo, record, dice, to_edit), ""
    try:
        _land_under(faults, person)
        assert_whole(repo, record)
    except Exception:
        failure = traceback.format_exc(limit=-3)[-4000:]
        reboot(repo)  # `down` would disturb the evidence.
        person.leave()
    return Outcome(dict(+record.counts), repo.read("../calls").splitlines(), failure)


def _land_under(faults, person):
    injector = Injector(person)
    if "wake_agent" in (name for _, name in faults):
        person.to_wake = injector.wake_agent
    person.follow()
    for event, name in faults:
        if name in ("edit_ready_ticket", "wake_agent"):
            continue  # Its instant is when the ticket waits.
        person.attend(lambda event=event: person.progress() >= event)
        injector.pause(0.15)
        if name == "revert" or not person.is_finished:
            injector.strike(name)
    person.attend()
    injector.tidy_up()


def _run_on_small_disk(seed, folder):
    mount_small_disk(folder / "home")
    outcome = _run_in(folder, seed, on_small_disk=True)
    if outcome.failure:  # The disk goes with this process.
        subprocess.run(["cp", "-a", folder / "home", folder / "home-copy"])
    print(json.dumps(outcome))


if __name__ == "__main__":
    _run_on_small_disk(int(sys.argv[1]), Path(sys.argv[2]))
