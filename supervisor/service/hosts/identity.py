"""What a repository is known by on a host, where other people's copies of it may be at work too."""

import hashlib
import os

from ...system.files import write_atomically
from ..project.paths import Project


def host_identity(project: Project, host: str, *, visits: bool = False) -> str:
    """Kept apart from the state, so that a host's work is found even if that is lost."""
    if not (file := project.git_dir / "wavedeck-id").exists():
        write_atomically(file, os.urandom(16).hex().encode(), durable=True)
    return hashlib.sha256(
        file.read_bytes() + f"{project.tag}\0{host}{' visit' * visits}".encode()
    ).hexdigest()[:16]
