"""What an agent is given in its sandbox that a gate is not."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from platformdirs import user_state_path

from ...agents.command_line import fill_template
from ...agents.profile import Profile
from ...settings import overlay
from ...system.git.places import FolderPlace
from ...system.git.worktree import Worktree
from ...system.guarded_files import folder_below, remove_below
from ...system.sandbox.confinement import Access
from ...system.sandbox.seeding import seed
from ...system.sandbox.spec import Mount
from ...system.sandbox.variables import home_of
from .agent_settings import TABLES, AgentSetup, parse_table, table_text

LINKED_LOGIN = ".wavedeck-login"


def login_folder(profile: Profile) -> Path:
    """One for each program, since profiles that are like one another have one login."""
    return user_state_path("wavedeck") / "logins" / (profile.sandbox.program or profile.name)


def is_signed_in(profile: Profile) -> bool:
    file = login_folder(profile) / profile.sandbox.login_file
    return file.is_file() and file.stat().st_size > len("{}\n")


def own_folder(private: Path, profile: Profile) -> Path:
    """It is not in the home that setup and other agents share, as it may hold the agent's key."""
    return private / "agents" / profile.name


def use_real_home(private: Path, profile: Profile, env: Mapping[str, str]) -> None:
    """In a container, which mounts nothing, and whose home folder is the ticket's alone."""
    if not (own := own_folder(private, profile)).is_symlink():
        own.parent.mkdir(parents=True, exist_ok=True)
        own.symlink_to(home_of(env))


def agent_access(
    profile: Profile,
    setup: AgentSetup,
    private: Path,
    folder: Path,
    program: str,
    values: Mapping[str, str],
    *,
    signing_in: bool = False,
) -> Access:
    rules, home, own = profile.sandbox, setup.home, own_folder(private, profile)
    signed_in = is_signed_in(profile)
    known = {
        "env": setup.variables,
        "folder": str(folder),
        "home": str(home),
        "signed_in": signed_in or signing_in,
    }
    tables, files = dict(setup.tables), dict(setup.files)
    for name, template in rules.home.items():
        if text := fill_template(profile, template, known).strip():
            if name.endswith(TABLES):
                tables[name] = overlay(
                    tables.get(name, {}), parse_table(name, text, f"{profile.name}: {name}")
                )
            else:
                files[name] = text.encode()
    files |= {name: table_text(name, table).encode() for name, table in tables.items()}
    for name in ("", *rules.folders):
        (own / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    seed(own, files, own.with_name(f"{own.name}.seeded"), 0o700)

    mounts = [Mount("read", home / name, own / name) for name in files if not _is_within(name, profile)]
    mounts += [*(Mount("write", home / name, own / name) for name in rules.folders), *setup.mounts]
    if signed_in:
        mounts += _share_login(profile, home, own)
    # As in `["python3", "/opt/agent.py"]`.
    scripts = [Path(word) for word in profile.command[1:] if word.startswith("/") and os.path.isfile(word)]
    mounts += [Mount("read", it) for it in scripts if not os.access(it, os.X_OK) and not it.is_symlink()]
    fixed = {name: fill_template(profile, text, known) for name, text in rules.set.items()}
    passed = {**setup.variables, **fixed, **values}
    return Access(tuple(mounts), (Path(program), *scripts), values=passed, endpoints=setup.endpoints)


def _share_login(profile: Profile, home: Path, own: Path) -> Iterator[Mount]:
    rules, kept, file = profile.sandbox, login_folder(profile), Path(profile.sandbox.login_file)
    for name in rules.login_locks:
        (lock := kept / Path(name).name).touch()
        yield Mount("write", home / name, lock)
    if rules.login_shared_as == "link":
        remove_below(own, own / file)
        with folder_below(own, file.parent, make=True) as folder:
            os.symlink(home / LINKED_LOGIN / file.name, file.name, dir_fd=folder)
        yield Mount("write", home / LINKED_LOGIN, kept / file.parent)
    else:
        shared = file if rules.login_shared_as == "file" else file.parent
        yield Mount("write", home / shared, kept / shared)


def _is_within(name: str, profile: Profile) -> bool:
    return any(map(Path(name).is_relative_to, profile.sandbox.folders))


def _home_mark(worktree: Worktree, role: str) -> Path:
    return worktree.place.private / f"{role}-was-here"


def can_resume(worktree: Worktree, role: str, confined: bool) -> bool:
    """A conversation is kept in the home folder that it began with."""
    return _home_mark(worktree, role).exists() == confined


def note_home(worktree: Worktree, role: str, confined: bool) -> None:
    mark = _home_mark(worktree, role)
    if confined:
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    else:
        mark.unlink(missing_ok=True)


def own_folders(
    place: FolderPlace, agent: str, env: Mapping[str, str], *, confined: bool
) -> list[tuple[str, str]]:
    """Each as the agent sees it, and where it lies. The operator's home is not a confined one's."""
    home = home_of(env)
    homes = [place.private / "agents" / agent, place.private / "home"] if confined else [home]
    pairs = [(place.path, place.path), *((seen, real) for seen in {home, home.resolve()} for real in homes)]
    return [(str(seen), str(real)) for seen, real in pairs]
