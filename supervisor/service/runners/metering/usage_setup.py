"""Has a launch write what it spends to a file of ours, unless that would displace something of the user's."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....agents.command_line import UsageOutlet
from ....agents.profile import Profile
from ....errors import Refusal
from ....settings import overlay
from ....system.git.places import FolderPlace
from ....system.guarded_files import read_below, remove_below, write_below
from ....system.sandbox.variables import home_of
from ....system.sandbox.watching import LARGEST, FilesRead
from ..agent_settings import DOTENV, TABLES, AgentSetup, leaves, parse_table, users_file

OFF = ("", "0", "false")


def usage_file(place: FolderPlace, role: str) -> Path:
    """In the home of the folder's sandbox: in the worktree, it would be searched, linted and cleaned away."""
    return place.private / "home" / f".wavedeck-usage-{role}"


def set_up_usage(
    profile: Profile, place: FolderPlace, role: str, env: Mapping[str, str], setup: AgentSetup | None
) -> UsageOutlet | None:
    """Blocks. A confined launch has a `setup`, which is all that it sees of the user's own settings."""
    if not profile.own_usage_record:
        return None
    file = usage_file(place, role)
    remove_below(file.parent, file)
    own = _own_settings(profile, env, setup)
    passed_on = own.pop(profile.usage_passes_on, None)
    variables = {**(setup.variables if setup else env), **profile.env}
    options = {word.partition("=")[0]: True for word in profile.command[1:]}
    for table in (own, variables, options, *_project_settings(profile, place, bool(setup))):
        if any(name in profile.usage_yields_to and value.lower() not in OFF for name, value in leaves(table)):
            return None
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_below(file.parent, file, b"", 0o600)
    except OSError as error:
        raise Refusal(f"Cannot write {file}: {error.strerror}. Put that right and retry.") from None
    seen = home_of(env) / file.name if setup else file
    return UsageOutlet(str(seen), passed_on if isinstance(passed_on, dict) else {})


def _own_settings(profile: Profile, env: Mapping[str, str], setup: AgentSetup | None) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for name in profile.usage_settings:
        if name.startswith("/"):
            own = overlay(own, _parsed(name, FilesRead().text(Path(name))))
        elif name.startswith("~/") and setup:
            own = overlay(own, setup.tables.get(name[2:], {}))
        elif name.startswith("~/"):
            own = overlay(own, _parsed(name, FilesRead().text(users_file(profile.sandbox, env, name[2:]))))
    return own


def _project_settings(profile: Profile, place: FolderPlace, confined: bool) -> Iterator[dict[str, Any]]:
    """A ticket can write these, so no command in them is ever passed on."""
    for name in profile.usage_settings:
        if not name.startswith(("/", "~/")):
            content = read_below(place.path, place.path / name, LARGEST)
            yield _parsed(name, content.decode("utf-8-sig", errors="replace"))
        if name in profile.sandbox.checkout and not confined:  # The agent may look there from a worktree.
            yield _parsed(name, FilesRead().text(place.root / name))


def _parsed(name: str, text: str) -> dict[str, Any]:
    """The agent will say what is wrong with a file that cannot be read."""
    with suppress(Refusal):
        if text:
            return parse_table(name, text, name) if name.endswith(TABLES) else dict(DOTENV.findall(text))
    return {}
