"""A model of the links to other hosts. While one is cut its jobs wait, and nothing is heard of its agents."""

from wavedeck.supervisor.engine.inputs import HostSeen

AT_HOME = ("inspect", "dismiss", "clean", "build", "land", "probe", "sync", "pull", "write-status")
AT_THE_FORGE = ("publish", "read-pr", "merge-pr", "close-pr")


class Hosts:
    def __init__(self, world):
        super().__init__(world)
        self.cuts = set()  # Each a host, with a ticket if only its container is lost.
        self.confining = set()
        self._launched_on = {}
        self._held_up = []

    def contact_hosts(self):
        for host in self.world.settings.other_hosts:
            self._tell_of(host, None)
        for host, ticket in sorted(cut for cut in self.cuts if cut[1]):
            self._tell_of(host, ticket)

    def cut(self, host, ticket=None):
        self.cuts.add((host, ticket))
        self._tell_of(host, ticket)

    def mend(self, host, ticket=None):
        self.cuts.discard((host, ticket))
        self._tell_of(host, ticket)
        held_up, self._held_up = self._held_up, []
        for action, *arguments in held_up:
            self.at(0, action, *arguments)
        for number in self._monitors:
            self.at(self.watch_delay(), self._look, number)

    def _tell_of(self, host, ticket):
        trouble = "No route" if (host, ticket) in self.cuts else ""
        self.tell(HostSeen(host, trouble, host in self.confining, ticket))

    def is_cut(self, host, ticket=None):
        return (host, None) in self.cuts or (host, ticket) in self.cuts

    def _waits(self, task):
        if not self.cuts or task.over or task.job.do in (*AT_HOME, *AT_THE_FORGE):
            return False
        return self.is_cut(task.job.settings.host, self.state.jobs[task.number].ticket)

    def _act(self, task):
        if self._waits(task):
            self._held_up.append((self._act, task))
            return
        if task.job.do == "launch":
            self._launched_on[task.job.launch.number] = task.job.settings.host, task.job.launch.ticket
        super()._act(task)

    def _finish(self, task, result):
        if self._waits(task):
            self._held_up.append((self._finish, task, result))
        else:
            super()._finish(task, result)

    def _look(self, number):
        if not (self.cuts and self.is_cut(*self._launched_on[number])):
            super()._look(number)
