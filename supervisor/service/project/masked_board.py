"""A board whose texts hold no secrets."""

from dataclasses import replace

from ...board.ticket import Board, Problem, Ticket
from .config import Config
from .secrets import Secrets


def masked_ticket(secrets: Secrets, ticket: Ticket) -> Ticket:
    texts = ticket.title, ticket.body, ticket.notes, ticket.attention_required
    title, body, notes, attention = masked = secrets.mask_texts(texts, field="text")
    if masked == texts:
        return ticket
    return replace(ticket, title=title, body=body, notes=notes, attention_required=attention)


def masked_problems(secrets: Secrets, board: Board) -> tuple[Problem, ...]:
    """They may quote a ticket's file."""
    return tuple(replace(problem, message=secrets.mask(problem.message)) for problem in board.problems)


def masked_for_client(config: Config, board: Board) -> Board:
    """With no supervisor to ask. A search of the whole tree would slow every command, so it reads the top."""
    secrets = Secrets()
    secrets.learn(config.env)
    patterns = (pattern.removeprefix("**/") for pattern in config.written.gates.copy)
    secrets.learn_files(config.project.root, [p for p in patterns if "**" not in p], into_folders=False)
    if not secrets.count:
        return board
    tickets = {name: masked_ticket(secrets, ticket) for name, ticket in board.tickets.items()}
    return Board(tickets, masked_problems(secrets, board))
