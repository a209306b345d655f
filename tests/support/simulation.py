"""Drives the real engine on a virtual clock, with the models in `model/` in the service's place."""

from dataclasses import replace
from functools import cache

from tests.support.model.agents import Agents
from tests.support.model.driver import STATE, Driver
from tests.support.model.forge import Forge
from tests.support.model.hosts import Hosts
from tests.support.model.repository import Repository
from tests.support.model.runner import Runner
from wavedeck.supervisor.board.ticket import Board, Ticket
from wavedeck.supervisor.engine import status
from wavedeck.supervisor.engine.context import Context
from wavedeck.supervisor.engine.inputs import Order, RunEpic, WorldChanged
from wavedeck.supervisor.engine.world import World
from wavedeck.supervisor.settings import Settings
from wavedeck.supervisor.workflow.loading import BUILTIN, load_graph

EPIC = "E"


@cache
def templates():
    return {path.stem: load_graph(path) for path in BUILTIN.glob("*.dot")}


class Simulation(Hosts, Driver, Repository, Forge, Agents, Runner):
    """The operator's side of the models. Subclasses choose times and outcomes."""

    def __init__(self, blockers, details=None, **settings):
        tickets = {EPIC: Ticket(EPIC, "The epic", type="epic")} | {
            name: Ticket(
                name, f"Part {name}", epic=EPIC, blocked_by=tuple(by), **(details or {}).get(name, {})
            )
            for name, by in blockers.items()
        }
        given = {"base": "main", "template": "chore", "gates": {"check": ["test"]}, **settings}
        super().__init__(World(Settings.validate(given), Board(tickets), templates()))

    def start(self, auto=True):
        self.tell(RunEpic(EPIC, auto=auto))
        self.contact_hosts()
        return self

    def order(self, verb, ticket, text="", token=None, **options):
        return self.tell(Order(verb, ticket, text, token, **options)).reply

    def change(self, name, **fields):
        tickets = dict(self.world.board.tickets)
        tickets[name] = replace(tickets.get(name) or Ticket(name, epic=EPIC), **fields)
        self.world = replace(self.world, board=Board(tickets))
        self.tell(WorldChanged())

    def set_checks(self, checks):
        settings = self.world.settings
        gates = replace(settings.gates, check=checks)
        self.world = replace(self.world, settings=replace(settings, gates=gates))
        self.tell(WorldChanged())

    def commit_to_base(self, who="person"):
        if self.world.settings.ship.via == "pr":
            self.upstream = self.commit(self.upstream, by=who)
        else:
            self.base = self.commit(self.base, by=who)

    def sleep(self, seconds):
        """The machine does: the wall clock goes on, and no timer does."""
        self.slept += seconds
        self.limit_ends -= seconds
        self.outage_ends -= seconds

    def crash(self):
        """The state goes through its stored form, and every unfinished job is done again."""
        self.state = STATE.validate_json(STATE.dump_json(self.state))
        self._drop_tasks()
        self._forget_agents()
        if fresh := bool(self.world.settings.hosts):  # Then the board is believed, so it must be true.
            statuses = dict.fromkeys(self.state.closed, "done")
            tickets = self.world.board.tickets.items()
            shown = {name: replace(it, status=statuses.get(name, it.status)) for name, it in tickets}
            self.world = replace(self.world, board=Board(shown))
        self.tell(WorldChanged(fresh=fresh))
        self.contact_hosts()

    @property
    def context(self):
        return Context(self.state, self.world, self.now, self.slept)

    @property
    def finished(self):
        return bool(self.state.scopes[EPIC].ended)

    @property
    def order_of_landing(self):
        return [ticket for ticket, _ in self.landed]

    def phase(self, name):
        run = self.state.runs.get(name) or self.state.past.get(name)
        return status.phase(run) if run else "queued" if name in self.state.queued else "todo"

    def said(self, ticket, type):
        return [event.text for event in self.events if (event.ticket, event.type) == (ticket, type)]
