"""The world as the engine and the clients get it. Trackers are written to from the unmasked board."""

from dataclasses import replace

from ...board.ticket import Board
from ...engine.world import World
from ..project.masked_board import masked_problems, masked_ticket
from ..project.secrets import Secrets


class WorldMasker:
    """Masks a ticket again only once it has changed, or another secret is known."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets, self._known = secrets, 0
        self._last: tuple[World, World] | None = None  # As read, and masked.

    def masked(self, world: World) -> World:
        """Blocks."""
        if not (known := self._secrets.count):
            return world
        last = self._last if known == self._known else None
        if last and last[0] is world:
            return last[1]
        read, done = (last[0].board.tickets, last[1].board.tickets) if last else ({}, {})
        tickets = {
            n: done[n] if read.get(n) == t else masked_ticket(self._secrets, t)
            for n, t in world.board.tickets.items()
        }
        board = Board(tickets, masked_problems(self._secrets, world.board))
        self._last = world, world if board == world.board else replace(world, board=board)
        self._known = known
        return self._last[1]
