"""What a running supervisor does for each call of a client: a method of the call's name."""

from .read_handlers import ReadHandlers
from .repository_handlers import RepositoryHandlers
from .start_handlers import StartHandlers
from .ticket_handlers import TicketHandlers


class Handlers(ReadHandlers, StartHandlers, TicketHandlers, RepositoryHandlers):
    pass
