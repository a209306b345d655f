"""The words of a notice, alike for the bell and for `notify.command`. Cheap to import."""

from ..project.paths import Project
from .views import EventView


def notice_of(project: Project, event: EventView) -> str:
    """Empty if the event calls for nobody."""
    if not event.get("notice"):
        return ""
    text = ": ".join(filter(None, (project.root.name, event["ticket"], event["text"])))
    return f"{text} (its run can go no further without you)" if event.get("stalled") else text
