import threading

import pytest

from ipo_tui.background import as_finished, wait_for
from ipo_tui.errors import Cancelled


def cancel():
    raise Cancelled


def test_a_result_that_is_ready_is_yielded_before_any_tick():
    go, threads = threading.Event(), []

    def late(unwanted):
        threads.append(threading.current_thread())
        go.wait()
        return "late"

    ticks = []
    results = as_finished([late, lambda unwanted: "early"], lambda: ticks.append(1), at_once=2)
    assert next(results) == "early"
    ticks.clear()
    go.set()
    threads[0].join()
    assert list(results) == ["late"]
    assert ticks == []


def test_no_job_starts_after_a_failure():
    started = []
    with pytest.raises(ZeroDivisionError):
        list(as_finished([lambda unwanted: 1 / 0, started.append], lambda: None))
    assert started == []


def test_a_job_learns_that_its_caller_gave_up():
    told = threading.Event()
    with pytest.raises(Cancelled):
        wait_for(lambda unwanted: unwanted.wait() and told.set(), cancel)
    assert told.wait(20)
