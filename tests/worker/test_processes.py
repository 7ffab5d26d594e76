"""The worker as a real, detached process."""

import os
import signal
import threading
from contextlib import closing

import pytest

from ipo_tui.api import Run
from ipo_tui.cli.main import main
from ipo_tui.operations.prompts import Submit
from ipo_tui.operations.search import Go, Note, Quit
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run import records as e
from ipo_tui.worker.link import Link
from ipo_tui.worker.server import Worker, serve_until_idle
from tests.llm.loopback import Hold, Status, text_of
from tests.terminal import screen
from tests.worker.served import until


@pytest.fixture
def link(new_run):
    with closing(Link(new_run(steps=3))) as link:
        yield link
        if (beat := link.heartbeat()) and beat.pid != os.getpid():
            os.kill(beat.pid, signal.SIGKILL)


def test_the_run_goes_on_when_the_terminal_vanishes_and_resume_attaches_to_it(link, service):
    first, third = Hold(), Hold()
    service.replies += [first, None, third]
    with screen("resume", "r", nohup=True) as lost:
        lost.wait_for("Classes")
        os.write(lost.terminal, b"r")
        until(first.arrived.is_set, lost.read)
    worker = link.heartbeat().pid
    first.release()
    until(third.arrived.is_set)
    assert (link.follow(), link.state.steps_done, link.folder.status(link.state)) == (True, 2, "running")
    with screen("resume", "r") as attached:
        attached.wait_for("view 2 a of")
        third.release()
        attached.wait_for("view 3 a of")
    assert (link.heartbeat().pid, len(service.requests)) == (worker, 3)
    link.database.send(Quit())
    until(lambda: not link.folder.locked)


def test_a_killed_worker_is_reported_with_the_cause_and_no_stored_reply_is_asked_for_again(link, service):
    service.replies.append(None)
    held = service.hold()
    link.database.send(Go(auto=True))
    until(lambda: held.arrived.wait(0.02), link.supervise_worker)
    typed = link.database.send(Submit((PromptSet.of("my own <CLASS>"),)))
    until(lambda: link.database.ack(typed))
    os.kill(link.heartbeat().pid, signal.SIGKILL)
    until(lambda: link.supervise_worker() or link.death)
    assert "killed by SIGKILL" in link.death
    assert (link.folder.status(link.state), link.starting) == ("interrupted", False)

    assert main(["resume", "r", "--headless"]) == 0
    events = [record.event for record in link.folder.records()]
    assert [text_of(body) for body in service.requests].count(text_of(service.requests[0])) == 1
    assert (len(service.requests), sum(isinstance(each, e.Replied) for each in events)) == (4, 3)
    assert [each.status for each in events if isinstance(each, e.Proposed)] == ["accepted"] * (1 + 15 + 1)


def test_a_worker_that_cannot_start_is_reported_with_its_last_words(link):
    link.database._query("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('ipo_tui', 'm999')")
    link.start_worker()
    until(lambda: link.supervise_worker() or link.death)
    assert link.death.startswith("A newer ipo-tui wrote")


def test_an_operation_that_the_worker_does_not_know_is_refused_and_blocks_nothing(link):
    link.database._query("INSERT INTO commands (kind, payload) VALUES ('from_the_future', '{}')")
    assert Run("r").do(Note("still served")).records
    assert "does not know the operation" in link.database.ack(1).error


def serve_alone(folder, idle):
    thread = threading.Thread(target=serve_until_idle, args=(folder, idle), daemon=True)
    thread.start()
    until(lambda: not thread.is_alive())


def test_an_idle_worker_leaves_and_serves_a_command_that_came_as_it_left(link, monkeypatch):
    leave, sent = Worker.__exit__, []

    def leave_as_a_command_comes(worker, *error):
        sent.extend([] if sent else [link.database.send(Submit((PromptSet.of("late <CLASS>"),)))])
        leave(worker, *error)

    monkeypatch.setattr(Worker, "__exit__", leave_as_a_command_comes)
    serve_alone(link.folder, 0.05)
    assert len(link.database.ack(sent[0]).result["records"]) == 1
    assert (link.folder.locked, link.heartbeat()) == (False, None)


def test_a_worker_whose_key_is_refused_leaves_so_that_the_next_gets_the_mended_one(link, service):
    service.models = Status(401)
    serve_alone(link.folder, 600)
    assert (link.follow(), link.state.run.status, link.state.context) == (True, "failed", None)
    service.models = None
    serve_alone(link.folder, 0.05)
    assert (link.follow(), link.state.run.status, len(link.state.memory)) == (True, "paused", 1)


def test_keys_that_reach_a_real_terminal_together_act_in_turn(link):
    with screen("resume", "r") as opened:
        opened.wait_for("a photo of")
        os.write(opened.terminal, b"iquux box {}\r")
        until(lambda: link.follow() and len(link.state.memory) == 2, opened.read)
    assert "quux box <CLASS>" in {each.prompt_set.text for each in link.state.memory}
