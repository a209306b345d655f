"""An accepted draft and how much of it has been created, kept until its maker has been told the epic."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...errors import Refusal
from ...system.files import write_atomically
from ..project.paths import Project


class NewEpic(BaseModel):
    draft: str
    made: dict[str, str] = {}  # The id that each key was given.
    paths: list[str] = []  # Those that the tracker changed.

    @classmethod
    def load(cls, file: Path) -> "NewEpic | None":
        try:
            return cls.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise Refusal(
                f"{file} is damaged. See what the tracker has of that epic, and delete it."
            ) from None

    def save(self, file: Path) -> None:
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, self.model_dump_json().encode(), durable=True)


def key_of(request: str) -> str:
    return hashlib.sha256(" ".join(request.split()).encode(errors="replace")).hexdigest()[:16]


def file_of(project: Project, key: str) -> Path:
    return project.state / "new-epics" / f"{Path(key).name}.json"


def unfinished_epics(project: Project) -> dict[str, NewEpic]:
    files = sorted(file_of(project, "any").parent.glob("*.json"))
    return {file.stem: epic for file in files if (epic := NewEpic.load(file))}
