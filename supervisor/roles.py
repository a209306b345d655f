"""The parts that agents take in a run. Cheap to import."""

from typing import Literal

Role = Literal["ticket", "reviewer", "fixer"]
