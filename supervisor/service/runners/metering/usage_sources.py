"""The agents' own records of what they spend. A profile chooses one with `usage_source`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from ....agents.usage import Allowance, ModelRequest
from .launch_files import LaunchFiles


class UsageSource(Protocol):
    """One for each launch, and a new one after a supervisor's restart, which reads all from the start."""

    def read(self, hooks: Sequence[bytes]) -> Iterable[ModelRequest | Allowance]:
        """Takes the new lines of the hooks' file, and gives what is new. It may repeat itself.

        It is called in a thread, twice a second and after the agent has ended, and again at once while
        one of its tails is behind. A log that other launches share needs `ModelRequest.conversation`.
        """


SOURCES: dict[str, Callable[[LaunchFiles], UsageSource]] = {}
