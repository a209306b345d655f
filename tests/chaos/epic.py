"""The epic that every run lands, and the record of what was done to it."""

from collections import Counter
from dataclasses import dataclass, field

TICKETS = {"T-1": [], "T-2": [], "T-3": ["T-1"], "T-4": ["T-1", "T-2"], "T-10": ["T-3", "T-4"]}
OWN_EDIT = "my own edit\n"
OTHER_BRANCH, OTHER_TEXT = "spike", "Only the other branch says this."
# Agents and checks append to these in HOME.
LEDGERS = ("steps", "commits", "passed", "wrong-checks", "second-agents", "authors")

# It commits some of its work itself, and leaves the rest for the hand-in.
WORK = """
if [ "$WAVEDECK_PATH" ]; then  # A sandbox shows no other's processes.
    exec 9> "$HOME/lock-$WAVEDECK_TICKET"
    flock -n 9 || echo "$WAVEDECK_TICKET" >> "$HOME/second-agents"
fi
[ "$WAVEDECK_PATH" ] || for pid in $(sed -n "s/^$WAVEDECK_TICKET //p" "$HOME/authors"); do
    ps -o args= -p "$pid" | grep -qF "$HOME/agent" && echo "$WAVEDECK_TICKET" >> "$HOME/second-agents"
done
echo "$WAVEDECK_TICKET $$" >> "$HOME/authors"
[ -e .git ] || exit 1
if git diff --name-only --diff-filter=U | grep -q .; then
    echo resolved > shared.txt && git add shared.txt || exit 1
fi
case $WAVEDECK_TICKET in T-1|T-2) [ -s shared.txt ] || echo "$WAVEDECK_TICKET" > shared.txt || exit 1;; esac
echo "$$" >> "$WAVEDECK_TICKET.early" || exit 1
git add -A && git commit -qm "Early work" && git rev-parse HEAD >> "$HOME/commits"
sleep 0.2
echo "$WAVEDECK_TICKET turn $turn" >> "$WAVEDECK_TICKET.out" || exit 1
report '{"status":"done"}'
"""

QUESTION = "Are you there?"
# An interactive agent does the same work at each message, unless that is only a question.
TURN = f"""
import subprocess
if not agent.message.startswith({QUESTION!r}):
    agent.draw_box("✻ Thinking… (0s)", footer="esc to interrupt")
    subprocess.run([agent.home / "agent"], capture_output=True)
"""
SUSPENDING = '[watch]\nsuspend_after = "1s"\nnudge_after = "2s"\n'


@dataclass
class Record:
    other_tip: str
    files: dict[str, str]  # The tickets and the settings, as they began.
    reverted: dict[str, str] = field(default_factory=dict)  # A ticket's merge that was taken out.
    edits: dict[str, str] = field(default_factory=dict)  # A line written by hand, and in whose folder.
    questions: dict[str, str] = field(default_factory=dict)  # Each with the ticket that it was sent to.
    counts: Counter[str] = field(default_factory=Counter)


def set_up_epic(repo, **settings):
    for name in LEDGERS:
        (repo.home / name).touch()
    for ticket in TICKETS:
        repo.script(ticket, WORK)
        repo.write(f"../turn-{ticket}", TURN)
    repo.epic(TICKETS, **settings)
    start, files = repo.start, repo.git("ls-files", "tickets", ".wavedeck").split()
    repo.git("switch", "-qc", OTHER_BRANCH)
    repo.settings(**{**settings, "gate": 'git rev-parse HEAD >> "$HOME/wrong-checks"'})
    repo.ticket("T-3", body=OTHER_TEXT)
    repo.ticket("T-4", status="done")
    repo.ticket("T-10", body=OTHER_TEXT)
    repo.ticket("T-99", body=OTHER_TEXT)
    repo.commit("Try other checks and tickets")
    repo.git("switch", "-q", "main")
    other_tip, repo.start = repo.start, start
    repo.write("notes.txt", OWN_EDIT)
    return Record(other_tip, {name: repo.read(name) for name in files})


def merges_on_main(repo):
    """Each merge's ticket and commit, oldest first."""
    lines = repo.git("log", "--first-parent", "--merges", "--reverse", "--format=%H %s", "main").splitlines()
    return [(line.split()[2].rstrip(":"), line.split()[0]) for line in lines]


def note_own_commit(repo, commit, *, on_main):
    """A person's commit must not be lost, and needs no check if they made it on main."""
    for name in ("commits", "passed") if on_main else ("commits",):
        with (repo.home / name).open("a") as file:
            print(commit, file=file)
