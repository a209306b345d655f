"""The result of setup in one gate's folder: in the worktree, and in its sandbox's home and /tmp.

The record is written last and deleted first, and all that it lists is compared with the disk before each use.
So whenever this is cut short, the worst that follows is a setup from nothing.
"""

import contextlib
import marshal
import os
import shutil
import stat
from pathlib import Path
from typing import NamedTuple

from ....system import saved_files
from ....system.files import write_atomically
from ....system.git.worktree import Worktree
from ....system.saved_files import MODE, SIZE, Contents, NotRestorable, Stamp, Stamps
from ....system.trees import delete_tree, is_real_folder, lies_in, move_tree
from .setup_inputs import SetupInputs, matches_any
from .setup_plan import SetupPlan

WORK = "work"
FOLDER, LINK, SUBMODULE = "040000", "120000", "160000"
SPARE_ROOM = 256 << 20  # A copy must not take the room that the checks need.


class _Record(NamedTuple):
    key: str
    commit: str
    linked: list[str]  # What the inputs that are links lead to.
    archive: Stamp
    parts: dict[str, tuple[list[str], Stamps, Contents]]  # For each top: its roots, and what they hold.


class SavedSetup:
    def __init__(self, worktree: Worktree) -> None:
        """Blocks, as does each method."""
        self._worktree, place = worktree, worktree.place.outside()
        self._folder = place.saved_setup
        self._archive, self._aside = self._folder / "files", self._folder / "aside"
        private = {name: place.private / name for name in ("home", "tmp") if worktree.confinement.on}
        self._tops = {WORK: place.path, **private}
        self._before: dict[str, Stamps] = {}
        self._record: _Record | None = None
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            self._record = _Record(*marshal.loads((self._folder / "record").read_bytes()))

    def forget(self) -> None:
        self._record = None
        delete_tree(self._folder / "record")
        delete_tree(self._folder)

    def set_aside(self) -> None:
        """Moves its folders out of the way of a reset, so that they need not be written again."""
        for part, (roots, _, _) in self._record.parts.items() if self._record else ():
            top = self._tops.get(part)
            for number, name in enumerate(roots):
                if top and lies_in(top, top / name) and is_real_folder(top / name):
                    with contextlib.suppress(OSError):
                        delete_tree(aside := self._aside / f"{part}-{number}")
                        move_tree(top / name, aside, top)

    def fits(self, key: str, commit: str, inputs: SetupInputs) -> bool:
        if not (record := self._record) or record.key != key:
            return False
        diff = self._worktree.repo.attempt(
            "diff-tree", "-r", "-t", "-z", "--no-renames", "--ignore-submodules=none", record.commit, commit
        )
        roots = set(record.parts[WORK][0])
        above = {str(folder) for name in roots for folder in Path(name).parents}
        files, fields = (*inputs.files, *record.linked), diff.fields
        for change, name in zip(fields[::2], fields[1::2], strict=True):
            old, new, _, _, status = change[1:].split()
            if old == new == FOLDER:
                continue
            # A tracked file that setup has changed is an input too.
            if name in above or name in roots or not roots.isdisjoint(map(str, Path(name).parents)):
                return False
            if SUBMODULE in (old, new) or matches_any(name, files, or_leads_to=LINK in (old, new)):
                return False
            if status != "M" and (
                (inputs.folders and FOLDER in (old, new)) or matches_any(name, inputs.layout)
            ):
                return False
        return not diff.status  # git may have pruned the earlier commit.

    def restore(self) -> None:
        """Into a folder that has just been reset. If it raises, the folder must be reset again."""
        assert self._record
        try:
            with self._archive.open("rb") as archive:
                if saved_files.stamp_of(os.fstat(archive.fileno())) != self._record.archive:
                    raise NotRestorable("The copy has been changed")
                for part, (roots, stamps, contents) in self._record.parts.items():
                    self._bring_back(part, roots)
                    saved_files.put_back(self._tops[part], roots, stamps, contents, archive)
            self._keep(self._record)
        except OSError as error:
            raise NotRestorable(str(error)) from error

    def _bring_back(self, part: str, roots: list[str]) -> None:
        (top := self._tops[part]).mkdir(mode=0o700, parents=True, exist_ok=True)
        for number, name in enumerate(roots):
            if lies_in(top, top / name):
                (top / name).parent.mkdir(parents=True, exist_ok=True)
                if is_real_folder(aside := self._aside / f"{part}-{number}"):
                    delete_tree(top / name, top)
                    if move_tree(aside, top / name, top) != top / name:
                        raise NotRestorable(f"{name} cannot be deleted")

    def begin(self) -> None:
        """Just before setup runs."""
        self.forget()
        with contextlib.suppress(OSError, NotRestorable):
            self._folder.mkdir(parents=True, exist_ok=True)
            before = {
                part: saved_files.survey(top) if top.exists() else {} for part, top in self._tops.items()
            }
            saved_files.await_tick(self._folder)
            self._before = before

    def save(self, key: str, commit: str, plan: SetupPlan) -> None:
        """Just after it has succeeded. What cannot be saved is no fault: the next gate runs setup again."""
        try:
            if self._before:
                self._save(key, commit, plan)
        except (OSError, NotRestorable):
            self.forget()
        finally:
            self._before = {}

    def _save(self, key: str, commit: str, plan: SetupPlan) -> None:
        parts = {}
        with self._archive.open("xb") as archive:
            for part, top in self._tops.items():
                roots = saved_files.changed_roots(self._before[part], saved_files.survey(top))
                if part == WORK:
                    # Python takes bytecode for fresh if its source has the same size, and the same second.
                    roots = [name for name in roots if Path(name).name != "__pycache__"]
                    roots = [plan.only] if plan.only else roots
                stamps = saved_files.survey(top, roots)
                if sum(stamp[SIZE] for stamp in stamps.values()) + SPARE_ROOM > shutil.disk_usage(top).free:
                    raise NotRestorable("The disk is nearly full")
                parts[part] = roots, stamps, saved_files.pack(top, stamps, archive)
        stamp = saved_files.stamp_of(self._archive.stat())
        self._keep(_Record(key, commit, self._linked(plan.inputs), stamp, parts))

    def _linked(self, inputs: SetupInputs) -> list[str]:
        top, found = self._tops[WORK], list[str]()
        links = {name for name, stamp in self._before[WORK].items() if stat.S_ISLNK(stamp[MODE])}
        while reached := {n for n in links if matches_any(n, (*inputs.files, *found), or_leads_to=True)}:
            links -= reached
            ends = (os.path.relpath(os.path.realpath(top / name), os.path.realpath(top)) for name in reached)
            hops = (os.path.normpath(Path(name).parent / os.readlink(top / name)) for name in reached)
            found += [*ends, *hops]
        return found

    def _keep(self, record: _Record) -> None:
        saved_files.await_tick(self._folder)
        write_atomically(self._folder / "record", marshal.dumps(tuple(record)))
        self._record = None  # The checks may take long, and it is large.
