"""The base's settings, and what they name: its tracker, agent profiles and templates."""

import fnmatch
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...board.ticket import Board, Problem
from ...errors import Refusal
from ...settings import Settings, load_settings
from ...system.git.command import Git
from ...trackers.common.assembly import warning
from ...trackers.common.protocol import Tracker
from ...trackers.registry import hidden_lists, lists_of, open_tracker
from .base_source import CONFIG, BaseSource, find_source, stored_base
from .checkout_state import text_if_there, written_at
from .list_ids import kept_ids
from .paths import Project
from .program_path import locate_program

if TYPE_CHECKING:
    from ...agents.profile import Profile
    from ...workflow.graph import Graph
    from .base_copy import BaseCopy

DETECTED_DEPTH, DETECTED_BYTES = 3, 1 << 20
QUOTED_PATH = re.compile(r'\b(?:prompt_file|import)"?\s*=\s*"([^"\n\0]+)"')

ONE_TRACKER = "The settings under [tracker] pick one board. Without `kind` and `path`, all are read."


class Config:
    """Each part is read once, when it is first needed, so that a short command pays only for what it uses.

    It reads the checkout while that is at rest on the base, and otherwise a copy of the base's commit.
    """

    def __init__(
        self,
        project: Project,
        env: Mapping[str, str] = os.environ,
        source: BaseSource | None = None,
        copy: "BaseCopy | None" = None,
    ) -> None:
        self.project = project
        self.env = env
        self._source, self._copy = source, copy
        self._templates: dict[tuple[Path, int], Graph] = {}

    @property
    def source(self) -> BaseSource:
        self._source = self._source or find_source(self.project, stored_base(self.project))
        return self._copy.source if self._copy else self._source

    @property
    def copy(self) -> "BaseCopy | None":
        if self._copy is None and self.source.commit:
            from .base_copy import BaseCopy

            copy = BaseCopy(self.project, self.source)
            copy.bring([".wavedeck"])
            self._copy = copy
        return self._copy

    @property
    def file(self) -> Path:
        return self.copy.folder / CONFIG if self.copy else self.project.config

    @property
    def files(self) -> list[Path]:
        """The last has the last word."""
        return [*self.project.settings_files[:-1], self.file]

    @property
    def workflows(self) -> Path:
        folder = self.file.parent / "workflows"
        if self.copy:
            _bring_what_graphs_name(self.copy, folder)
        return folder

    @cached_property
    def root(self) -> Path:
        """Has the base's files, as far down as gates are detected by."""
        if not self.source.commit:
            return self.project.root
        from .base_copy import BaseCopy

        self._top_files = BaseCopy(self.project, self.source, limit=DETECTED_BYTES)
        self._top_files.widen(DETECTED_DEPTH)
        return self._top_files.folder

    @property
    def unused_file(self) -> bool:
        """The checkout has settings, but they are another branch's, and the base has none."""
        return self.project.config.exists() and not self.file.exists()

    @cached_property
    def written(self) -> Settings:
        """The settings as the files have them, but for a `base` that was chosen before they were."""
        with self._naming_the_base():
            settings = load_settings(self.files)
        return replace(settings, base=self.source.base) if self.copy else settings

    @cached_property
    def settings(self) -> Settings:
        """With the gates detected, where the files set no check."""
        from ...venv_step import OWN_ENVIRONMENT, venv_folder
        from .detect_gates import detect_checks, detect_setup

        gates = self.written.gates
        check, setup, detected = gates.check, gates.setup, gates.check is None
        if detected and (check := detect_checks(self.root) or None) and "setup" not in gates.given:
            setup = detect_setup(self.root)
        # Checks that count on the operator's active environment get one of their own instead.
        borrows = self.env.get("VIRTUAL_ENV") and not OWN_ENVIRONMENT.search(
            "\n".join([*setup, *(check or ())])
        )
        wants_none = not setup and "setup" in gates.given and not detected
        if check and (detected or borrows) and not (wants_none or any(map(venv_folder, setup))):
            setup = [*filter(venv_folder, detect_setup(self.root)), *setup]
        return replace(self.written, gates=replace(gates, check=check, setup=setup))

    def adopt(self, earlier: "Config") -> None:
        """Takes another's settings, in place of reading its own."""
        self.written, self.settings = earlier.written, earlier.settings

    @cached_property
    def tracker(self) -> Tracker:
        if not self.copy:
            return open_tracker(self.project.root, self.written.tracker, self.env)
        from .base_tracker import open_base_tracker

        return open_base_tracker(self.project.root, self.copy, self.written.tracker, self.env)

    def task_lists(self) -> object:
        """A tracker reads the lists that there were when it was opened, so this says when to open another."""
        if copy := self.copy:
            from .base_tracker import bring_lists

            bring_lists(self.project.root, copy, self.written.tracker)
        return lists_of(copy.folder if copy else self.project.root, self.written.tracker)

    def read_board(self, wanted: Collection[str] = ()) -> Board:
        """With a warning, if it is not the checkout's."""
        self.tracker.keep_ids(kept_ids(self.project))
        try:
            board, source = self.tracker.read(wanted), self.source
        except Refusal as fault:
            # A remote on GitHub is only a guess at a board, and work with no ticket can do without.
            if wanted or self.tracker.kind != "github" or self.written.tracker.given:
                raise
            return Board({}, (warning(f"GitHub's issues cannot be read: {fault}"),))
        if self.written.tracker.given and (unknown := {n for n in wanted if not board.find(n)}):
            board = Board(board.tickets, (*self._why_unread(unknown), *board.problems))
        if not source.commit:
            return board
        said = (
            f"{source.why_not_checkout}, so settings and tickets are read from {source.base}'s last commit."
        )
        return Board(board.tickets, (*board.problems, warning(said)))

    def _why_unread(self, names: set[str]) -> Iterator[Problem]:
        for file in hidden_lists(self.project.root, self.written.tracker):
            for name in names & {file.source, file.folder, os.path.basename(file.folder)}:
                yield Problem(f"{file.source} is not read. {ONE_TRACKER}", name, epic_known=True)

    @property
    def board_paths(self) -> list[str]:
        """Relative to the repository's root."""
        root, resolved = self.project.root, (path.resolve() for path in self.tracker.paths)
        return [path.relative_to(root).as_posix() for path in resolved if path.is_relative_to(root)]

    def ignored_board_paths(self) -> set[str]:
        paths = self.board_paths
        if copy := self.copy:
            return {path for path in paths if not copy.has_committed(path) and copy.ignores(path)}
        if not paths:
            return set()
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        return set(Git(self.project.root).attempt("check-ignore", "-z", "--stdin", input=asked).fields)

    @cached_property
    def profiles(self) -> Mapping[str, "Profile"]:
        from ...agents.profile import load_profiles

        return load_profiles(self.written.agents, self.project.user_folder)

    @cached_property
    def known_agents(self) -> frozenset[str]:
        """Those whose programs are known to work in a sandbox."""
        return frozenset(n for n, p in self.profiles.items() if p.program and p.program == p.sandbox.program)

    @property
    def unset_variables(self) -> tuple[str, ...]:
        return tuple(name for name in self.written.sandbox.env if not fnmatch.filter(self.env, name))

    @cached_property
    def sandbox_trouble(self) -> str | None:
        """Why a sandbox cannot start, with the mend."""
        from ...system.sandbox.availability import trouble

        return trouble()

    @property
    def can_confine(self) -> bool:
        """Under "auto". Trying a sandbox takes time, so it is not done where no agent would get one."""
        if self.written.hosts:  # Then it also decides whether this machine may take work, or another's gates.
            return self.written.sandbox.use is not False and not self.sandbox_trouble
        installed = any(map(self.is_installed, self.known_agents))
        return self.written.sandbox.use == "auto" and installed and not self.sandbox_trouble

    def is_installed(self, agent: str) -> bool:
        return any(locate_program(self.project.root, self.env, p) for p in self.profiles[agent].command[:1])

    def template(self, name: str) -> "Graph":
        from ...workflow.loading import find_workflow, load_graph

        path = find_workflow(name, self.workflows)
        # By its time too, so that a file that git had put there for a moment is not remembered.
        if (key := (path, written_at(path))) not in self._templates:
            with self._naming_the_base():
                self._templates[key] = load_graph(path)
        return self._templates[key]

    @contextmanager
    def _naming_the_base(self) -> Iterator[None]:
        """A fault names the file on the base, and not its copy."""
        try:
            yield
        except Refusal as fault:
            if not self.copy:
                raise
            raise Refusal(str(fault).replace(f"{self.copy.folder}/", f"{self.source.base}:")) from None


def _bring_what_graphs_name(copy: "BaseCopy", folder: Path) -> None:
    """Prompts and imports may lie anywhere in the repository."""
    graphs = list(folder.glob("*.dot"))
    for graph in graphs:
        named = [
            Path(os.path.normpath(graph.parent / name)) for name in QUOTED_PATH.findall(text_if_there(graph))
        ]
        copy.bring(os.path.relpath(path, copy.folder) for path in named if not path.exists())
        graphs += [path for path in named if path.suffix == ".dot" and path not in graphs]
