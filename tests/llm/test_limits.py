"""Services that reason, have small windows, count nothing, or answer oddly."""

import json

import msgspec
import pytest

from ipo_tui.errors import UserError
from ipo_tui.llm.providers import open_llm
from ipo_tui.llm.remembered import Remembered
from ipo_tui.paths import cache_folder
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Effort, PicturesRefused, Reply
from tests.llm.loopback import Answer, Blanks, Raw, Status, pictures_of

ASK = Ask("Write five prompts.", 5, seed=1)


def opened(spec, **effort):
    return open_llm(spec, lambda: "cpu", effort=lambda: Effort(**effort))


def allowances(service):
    return [body["max_tokens"] for body in service.requests]


def thinker(needed, text=""):
    def answer(body):
        limit = body["max_tokens"]
        return "fine" if limit >= needed else Answer(text, cut_off=True, usage=(100, limit))

    return answer


@pytest.mark.parametrize("text", ["", "<think>Perhaps <INS>a <CLASS></INS>, or"])
def test_the_allowance_grows_until_there_is_an_answer_and_is_kept(service, spec, text):
    service.default, llm = thinker(10_000, text), opened(spec)
    assert [(x.only_reasoned, x.output_tokens) for x in llm.ask(ASK)] == [(True, 4416), (False, 20)]
    list(llm.ask(ASK))
    assert allowances(service) == [4416, 17664, 17664]


@pytest.mark.parametrize(("limit", "tried"), [(0, [4416, 17664, 65536]), (500, [500])])
def test_no_allowance_is_paid_for_twice_and_the_cause_is_named(service, spec, limit, tried):
    service.default = thinker(10**6)
    with pytest.raises(UserError, match=f"after {tried[-1]:,} tokens of reasoning.*raise --reply-tokens"):
        list(opened(spec, reply_tokens=limit).ask(ASK))
    assert allowances(service) == tried


@pytest.mark.parametrize(
    "words",
    [
        "max_tokens=4416 cannot be greater than max_model_len=max_total_tokens=4096.",
        "max_tokens is too large: 4416. This model supports at most 4096 completion tokens.",
        "max_tokens: 4416 > 4096, which is the maximum allowed number of output tokens for some-model",
        "This model's maximum context length is 4096 tokens. However, you requested 4421 tokens "
        "(5 in the messages, 4416 in the completion).",
    ],
)
def test_a_server_with_4096_tokens_is_asked_for_less(service, spec, words):
    service.default = lambda body: Status(400, words) if body["max_tokens"] > 4000 else "fine"
    llm = opened(spec)
    assert [reply.text for _ in range(2) for reply in llm.ask(ASK)] == ["fine", "fine"]
    assert allowances(service) == [4416, 2208, 2208]


def test_a_request_that_leaves_no_room_for_any_reply_overflows(service, spec):
    service.default = lambda body: Status(
        400, "'max_tokens' is too large: your request has 4090 input tokens"
    )
    with pytest.raises(ContextOverflow):
        list(opened(spec).ask(ASK))


def test_a_model_that_reasons_past_its_servers_cap_stops_with_that_cause(service, spec):
    think = thinker(10**6)
    service.default = lambda x: Status(400, "max_tokens is too large") if x["max_tokens"] > 4096 else think(x)
    with pytest.raises(UserError, match="its server allows no more"):
        list(opened(spec).ask(ASK))
    assert [each for each in allowances(service) if each <= 4096] == [2208]


def test_a_server_that_refuses_the_older_name_gets_only_the_newer(service):
    refusal = Status(400, "Unsupported parameter: 'max_tokens' is not supported with this model.")
    service.default = lambda body: refusal if "max_tokens" in body else "fine"
    llm = opened("openai:m")
    assert [reply.text for _ in range(2) for reply in llm.ask(ASK)] == ["fine", "fine"]
    assert [body["max_completion_tokens"] for body in service.requests] == [4416] * 3


@pytest.mark.parametrize(
    ("spec", "reasoning", "field", "value"),
    [
        ("openai:m", "low", "reasoning_effort", "low"),
        ("anthropic:m", "high", "output_config", {"effort": "high"}),
        ("anthropic:m", "none", "thinking", {"type": "disabled"}),
    ],
)
def test_reasoning_effort_is_sent_in_each_protocols_words(service, spec, reasoning, field, value):
    list(opened(spec, reasoning=reasoning).ask(ASK))
    assert service.requests[0][field] == value


@pytest.mark.parametrize("answer", [Answer(""), Answer("<INS>a ma", cut_off=True)])
def test_nothing_empty_or_cut_off_is_remembered(service, answer):
    service.replies += [answer, "whole"]
    llm = Remembered("openai:m", opened("openai:m"))
    assert [reply.text for _ in range(3) for reply in llm.ask(ASK)] == [answer.text, "whole", "whole"]
    [file] = (cache_folder() / "answers").iterdir()
    file.write_bytes(msgspec.json.encode([Reply(0, "", cut_off=True)]))  # as the first release kept it
    service.replies.append("anew")
    assert [reply.text for reply in llm.ask(ASK)] == ["anew"]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 100.0, "completion_tokens": "7"}, (100, 7, False)),
        (None, (5, 2, True)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, (5, 2, True)),
        ("n/a", (5, 2, True)),
    ],
)
def test_a_good_reply_is_kept_whatever_its_usage_says(service, usage, expected):
    service.replies.append(
        Raw(json.dumps({"choices": [{"message": {"content": "8 bytes."}}], "usage": usage}))
    )
    [reply] = opened("openai:m").ask(ASK)
    assert (reply.input_tokens, reply.output_tokens, reply.estimated) == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"error": {"message": "No model is loaded."}}', "reports an error: “No model is loaded”"),
        ('{"error": "Out of memory"}', "Out of memory"),
        ('{"error": {"message": "Pay first", "code": 402}}', "out of credit"),
        ("<html><style>p {}</style><p>Sign in to the VPN</p></html>", "a web page: “Sign in to the VPN”"),
        ("upstream is down", "upstream is down"),
    ],
)
def test_status_200_without_a_reply_gives_the_servers_words(service, spec, body, words):
    service.default = lambda _: Raw(body)
    with pytest.raises(UserError, match=words):
        list(opened(spec).ask(ASK))


def test_a_server_that_sends_only_blanks_is_given_up_on(service, spec, monkeypatch):
    monkeypatch.setattr("ipo_tui.llm.services.service.TIMEOUT", 0.5)
    service.default = lambda _: Blanks()
    with pytest.raises(UserError, match=r"gives no answer within 0\.5 s"):
        list(opened(spec).ask(ASK))


def test_pictures_go_in_order_and_a_text_model_says_that_it_takes_none(service, spec):
    service.replies += ["fine", Status(400, "some-model is not a multimodal model")]
    ask = Ask("Look.", 1, 1, pictures=(b"first", b"second"))
    list(opened(spec).ask(ask))
    assert pictures_of(service.requests[0]) == [b"first", b"second"]
    with pytest.raises(PicturesRefused):
        list(opened(spec).ask(ask))
