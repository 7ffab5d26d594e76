import json
import time
import traceback
from email.utils import formatdate

import pytest

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.llm.providers import open_llm
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Reply, silent
from tests.llm.loopback import (
    DISCONNECT,
    KEY,
    MALFORMED,
    OVERFLOW,
    REFUSAL,
    Answer,
    Raw,
    Service,
    Status,
    text_of,
)

ASK = Ask("Write five prompts.", 5, seed=1)


def no_device():
    raise AssertionError("a service needs no device")


def replies(spec, ask=ASK, progress=silent):
    return list(open_llm(spec, no_device, progress).ask(ask))


def test_one_plain_request_gives_one_reply_with_its_tokens(service, spec):
    service.replies.append(Answer("<INS>a map of <CLASS></INS>", usage=(31, 7)))
    assert replies(spec) == [Reply(0, "<INS>a map of <CLASS></INS>", 31, 7)]
    [body] = service.requests
    limits = {"max_tokens", "max_completion_tokens"} if spec.startswith("openai") else {"max_tokens"}
    assert set(body) == {"model", "messages", *limits}
    assert (body["model"], text_of(body)) == ("some-model", ASK.text)
    assert KEY in service.headers[0].get("authorization", service.headers[0].get("x-api-key"))


def test_a_stored_reply_is_not_paid_for_again(service, spec):
    assert replies(spec, Ask("Write.", 5, 1, answered=frozenset({0}))) == []
    assert service.requests == []


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer("<INS>a ma", cut_off=True), Reply(0, "<INS>a ma", 100, 20, cut_off=True)),
        (REFUSAL, Reply(0, REFUSAL.text, 100, 20, refused=True)),
        (Answer(None, usage=None), Reply(0, "", 5, 0, estimated=True)),
        (Answer(f"you sent {KEY}"), Reply(0, "you sent [key]", 100, 20)),
    ],
)
def test_an_odd_reply_is_handed_on_and_not_asked_for_again(service, spec, answer, expected):
    service.replies.append(answer)
    assert replies(spec) == [expected]
    assert len(service.requests) == 1


def test_thinking_is_no_part_of_the_reply(service):
    blocks = [{"type": "thinking", "thinking": "<INS>draft</INS>"}, {"type": "text", "text": "final"}]
    service.replies.append(Raw(json.dumps({"content": blocks})))
    assert [reply.text for reply in replies("anthropic:some-model")] == ["final"]


@pytest.mark.parametrize(
    "fault",
    [Status(429), Status(529), MALFORMED, Raw('{"choices": []}'), Raw("<html>", "text/html"), DISCONNECT],
)
def test_a_passing_fault_is_tried_again(service, spec, fault):
    service.replies += [fault, "fine"]
    assert [reply.text for reply in replies(spec)] == ["fine"]


def test_a_lasting_fault_ends_after_a_bounded_number_of_attempts(service, spec):
    service.default = lambda body: Status(500)
    with pytest.raises(UserError, match=r"127\.0\.0\.1:\d+ still reports an error \(500\)"):
        replies(spec)
    assert len(service.requests) == 4


@pytest.mark.parametrize("as_date", [False, True])
def test_the_wait_that_the_server_names_is_shown_and_can_be_ended(service, spec, as_date):
    service.replies.append(
        Status(429, retry_after=formatdate(time.time() + 99, usegmt=True) if as_date else 99)
    )

    def progress(doing, done=0, total=0):
        if "trying again" in doing:
            raise Cancelled(doing)

    with pytest.raises(Cancelled, match=r"limits the rate of requests \(429\); trying again in \d\d s"):
        replies(spec, progress=progress)
    assert len(service.requests) == 1


def test_a_server_that_hangs_is_waited_for_visibly_and_can_be_left(service, spec):
    held = service.hold()

    def progress(doing, done=0, total=0):
        if held.arrived.is_set():
            raise Cancelled(doing)

    with pytest.raises(Cancelled, match="Waiting for some-model"):
        replies(spec, progress=progress)


def test_a_second_timeout_ends_the_request(service, spec, monkeypatch):
    monkeypatch.setattr("ipo_tui.llm.service.TIMEOUT", 0.2)
    service.hold()
    service.hold()
    with pytest.raises(UserError, match="gives no answer"):
        replies(spec)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Status(401, f"Incorrect API key provided: {KEY[:14]}***"), "refused the key .*_API_KEY"),
        (Status(404), "has no model some-model"),
        (Status(429, kind="insufficient_quota"), "out of credit"),
        (Status(429, retry_after=7200), "try again in 120 minutes"),
        (Status(400, f"Bad header\n\x1b[2J{KEY}."), r"400: Bad header \[2J\[key\]\)"),
    ],
)
def test_what_the_user_must_mend_is_one_line_without_the_key(service, spec, fault, words):
    service.replies.append(fault)
    with pytest.raises(UserError, match=words) as caught:
        replies(spec)
    assert str(caught.value).isprintable()
    assert KEY[:14] not in "".join(traceback.format_exception(caught.value))
    assert len(service.requests) == 1


def test_an_overflow_is_raised_and_the_next_request_leaves_the_prompt_more_room(service, spec):
    service.replies.append(OVERFLOW)
    llm = open_llm(spec, no_device)
    with pytest.raises(ContextOverflow):
        list(llm.ask(ASK))
    list(llm.ask(ASK))
    first, second = (body.get("max_tokens") or body["max_completion_tokens"] for body in service.requests)
    assert second < first


@pytest.mark.parametrize(
    "models",
    [
        None,
        ["some-model"],
        Status(403),
        Status(500),
        Status(401, "Missing scopes: api.model.read"),
        Status(404, "No route /v1/models/some-model"),
    ],
)
def test_the_check_passes_wherever_chat_may_work_and_costs_nothing(service, spec, models):
    service.models = models
    open_llm(spec, no_device).check()
    assert service.requests == []


@pytest.mark.parametrize(("models", "words"), [(["other"], "no model some-model"), (Status(401), "key")])
def test_the_check_finds_an_unknown_model_and_a_refused_key(service, spec, models, words):
    service.models = models
    with pytest.raises(UserError, match=words):
        open_llm(spec, no_device).check()


def test_the_check_names_a_server_that_has_stopped_but_not_its_password(spec, monkeypatch):
    with Service() as stopped:
        for name, value in stopped.environment.items():
            monkeypatch.setenv(name, value.replace("//", "//me:hunter2@"))
    with pytest.raises(UserError, match=r"Cannot reach the LLM server at 127\.0\.0\.1:\d+; .*_BASE_URL"):
        open_llm(spec, no_device).check()


def test_ones_own_server_needs_no_key(service, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    service.replies.append("fine")
    assert [reply.text for reply in replies("openai:org/model:7b")] == ["fine"]
    assert service.requests[0]["model"] == "org/model:7b"


def test_an_anthropic_token_is_sent_as_a_bearer(service, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY + "\n")
    replies("anthropic:some-model")
    assert service.headers[0]["authorization"] == f"Bearer {KEY}"
