"""A run's worker in this process, and a client of it, turned by the test."""

import time

import pytest

from ipo_tui.errors import UserError
from ipo_tui.operations.prompts import Submit
from ipo_tui.operations.search import Go
from ipo_tui.prompts.sets import PromptSet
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

    def do(self, operation):
        """Gives the result, or raises the refusal, once what follows from the operation is done too."""
        results, refusals = [], []
        self.link.send(operation, results.append, refusals.append)
        self.until(
            lambda: self.link.collect() or ((results or refusals) and not self.worker.lanes.interactive.busy)
        )
        if refusals:
            raise refusals[0]
        return results[0]

    def refusal(self, operation):
        with pytest.raises(UserError) as refused:
            self.do(operation)
        return str(refused.value)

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
