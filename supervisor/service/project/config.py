"""A repository's settings, and what they name: its tracker, agent profiles and templates."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from ...settings import Settings, load_settings
from ...trackers.common.protocol import Tracker
from ...trackers.registry import open_tracker
from .detect_gates import detect_checks, detect_setup
from .paths import Project

if TYPE_CHECKING:
    from ...agents.profile import Profile
    from ...workflow.graph import Graph


class Config:
    """Each part is read once, when it is first needed, so that a short command pays only for what it uses."""

    def __init__(self, project: Project, env: Mapping[str, str] = os.environ) -> None:
        self.project = project
        self.env = env
        self._templates: dict[str, Graph] = {}

    @cached_property
    def written(self) -> Settings:
        """The settings as the files have them."""
        return load_settings(self.project.settings_files)

    @cached_property
    def settings(self) -> Settings:
        """With the gates detected, where the files set no check."""
        gates, root = self.written.gates, self.project.root
        if gates.check is not None or not (check := detect_checks(root)):
            return self.written
        setup = gates.setup if "setup" in gates.model_fields_set else detect_setup(root)
        return self.written.model_copy(
            update={"gates": gates.model_copy(update={"check": check, "setup": setup})}
        )

    @cached_property
    def tracker(self) -> Tracker:
        return open_tracker(self.project.root, self.written.tracker, self.env)

    @cached_property
    def profiles(self) -> Mapping[str, "Profile"]:
        from ...agents.profile import load_profiles

        return load_profiles(self.written.agents, self.project.user_folder)

    def template(self, name: str) -> "Graph":
        from ...workflow.loading import find_workflow, load_graph

        if name not in self._templates:
            self._templates[name] = load_graph(find_workflow(name, self.project.workflows))
        return self._templates[name]
