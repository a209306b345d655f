"""The user's repositories under `--all`, and the one inbox that they share."""

from typing import NamedTuple

from wavedeck.supervisor.service.api.views import RepositoryView, TicketView

from .status_index import urgency


class Destination(NamedTuple):
    """A repository, or a ticket in it. Two repositories may use the same ids."""

    root: str
    ticket: str = ""


class Repositories:
    def __init__(self, views: list[RepositoryView]) -> None:
        self.views = {view["root"]: view for view in sorted(views, key=lambda it: (it["name"], it["root"]))}
        needy = [
            (Destination(root, ticket["id"]), ticket)
            for root, view in self.views.items()
            for ticket in (view["status"]["tickets"] if view["status"] else ())
            if ticket["needs"]
        ]
        self.needs: dict[Destination, TicketView] = dict(sorted(needy, key=lambda pair: urgency(pair[1])))
        self.places = [*self.needs, *map(Destination, self.views)]

    def waiting_outside(self, root: str) -> int:
        return sum(place.root != root for place in self.needs)

    def need_after(self, root: str) -> Destination | None:
        """The first of the next repository that has one, so that going on and on reaches them all."""
        roots = list(self.views)
        at = roots.index(root) if root in roots else -1
        others = (other for other in roots[at + 1 :] + roots[: at + 1] if other != root)
        return next((place for other in others for place in self.needs if place.root == other), None)
