"""A run's worker in this process, and a client of it, turned by the test."""

import time

from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.commands import Go, Submit
from ipo_tui.run.records import RunStatus


def until(condition, meanwhile=lambda: time.sleep(0.02)):
    """Gives the condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        meanwhile()
    return value


class Served:
    def __init__(self, link, worker):
        self.link, self.worker = link, worker

    @property
    def state(self):
        self.link.follow()
        return self.link.state

    def until(self, condition):
        return until(condition, self.worker.turn)

    def send(self, command):
        """Gives the acknowledgement, once what follows from the command is done too."""
        id_ = self.link.database.send(command)
        return self.until(
            lambda: not self.worker.dispatcher.lanes.interactive.busy and self.link.database.ack(id_)
        )

    def do(self, command):
        ack = self.send(command)
        assert ack.error is None
        return ack

    def submit(self, *prompts, **options):
        sets = tuple(PromptSet.of(each) if isinstance(each, str) else each for each in prompts)
        return self.do(Submit(sets, **options)).records

    def go(self, auto=False, stages=()):
        self.do(Go(auto, stages))
        self.until(lambda: self.state.run.status is not RunStatus.RUNNING)

    def status(self, *ids):
        return [self.state.status_of(self.state.candidates[id_]) for id_ in ids]

    @property
    def memory(self):
        return [each.id for each in self.state.memory]
