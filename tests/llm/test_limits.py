"""Services that reason, have small windows, count nothing, or answer oddly."""

import json

import msgspec
import pytest

from ipo_tui import api
from ipo_tui.errors import UserError
from ipo_tui.llm.providers import Remembered, open_llm
from ipo_tui.paths import cache_folder
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Effort, PicturesRefused, Reply
from ipo_tui.run.folder import RunFolder
from tests.llm.loopback import Answer, Blanks, Flood, Raw, Status, pictures_of, text_of

ASK = Ask("Write five prompts.", 5, seed=1)
LOOK = Ask("Look.", 1, 1, pictures=(b"first", b"second"))
LONG = Ask("a photo of <CLASS> 62.5\n" * 500, 5, seed=1)


def opened(spec, **effort):
    return open_llm(spec, lambda: "cpu", effort=lambda: Effort(**effort))


def allowances(service):
    return [body["max_tokens"] for body in service.requests]


def thinker(needed, text=""):
    def answer(body):
        limit = body["max_tokens"]
        return "fine" if limit >= needed else Answer(text, cut_off=True, usage=(100, limit))

    return answer


@pytest.mark.parametrize(
    "text",
    ["", "<think>Perhaps <INS>a <CLASS></INS>, or", "Thinking Process:\n1. Draft <INS>a <CLASS></INS>, or"],
)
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
    monkeypatch.setattr("ipo_tui.llm.service.TIMEOUT", 0.5)
    service.default = lambda _: Blanks()
    with pytest.raises(UserError, match=r"gives no answer within 0\.5 s"):
        list(opened(spec).ask(ASK))


def test_pictures_go_in_order(service, spec):
    list(opened(spec).ask(LOOK))
    assert pictures_of(service.requests[0]) == [b"first", b"second"]


@pytest.mark.parametrize(
    "fault",
    [
        Status(400, "some-model is not a multimodal model"),
        Status(400, "Invalid content type. image_url is only supported by certain models."),
        Status(400, "this model does not support image input (ref: 1)"),
        Status(400, "Model does not support images. Please use a model that does."),
        Status(400, "At most 0 image(s) may be provided in one prompt."),
        Status(404, "No endpoints found that support image input"),
        Status(422, "messages[0]: unknown variant `image_url`, expected `text`"),
        Status(500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
    ids=lambda fault: fault.message,
)
def test_a_text_model_says_that_it_takes_no_pictures(service, spec, fault):
    service.replies.append(fault)
    with pytest.raises(PicturesRefused):
        list(opened(spec).ask(LOOK))


@pytest.mark.parametrize(
    "fault",
    [
        Status(500, "failed to process image"),
        Status(502, "The vision backend is down"),
        Status(503, "The model is provisioning"),
        Status(503, "Images are not supported while the encoder restarts"),
        Status(503, "No worker with this context length is free"),
        Status(429, "Rate limit reached on tokens per min (TPM): Limit 300, Used 200, Requested 250."),
    ],
    ids=lambda fault: fault.message,
)
def test_a_passing_fault_is_tried_again_unchanged_whatever_its_words(service, spec, fault):
    service.replies += [fault, "fine"]
    assert [reply.text for reply in opened(spec).ask(LOOK)] == ["fine"]
    assert service.requests[0] == service.requests[1]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Status(400, "Such images are not supported.", kind="content_policy_violation"), "content filter"),
        (Status(400, "Your input image may contain content that is not allowed."), "not allowed"),
        (Status(400, "Could not process image"), "Could not process image"),
        (Status(400, "This model does not support images over 8000 pixels."), "8000 pixels"),
        (Status(403, "Your plan does not support vision."), "403: Your plan"),
    ],
)
def test_another_refusal_of_a_picture_is_told_and_leaves_the_llm_its_sight(service, spec, fault, words):
    service.replies.append(fault)
    with pytest.raises(UserError, match=words):
        list(opened(spec).ask(LOOK))


@pytest.mark.parametrize(
    "fault",
    [
        Status(400, "Trop long.", kind="context_length_exceeded"),
        Status(400, "At most 1 image(s) may be provided in one prompt."),
        Status(413),
    ],
)
def test_a_request_with_too_much_in_it_overflows(service, spec, fault):
    service.replies.append(fault)
    with pytest.raises(ContextOverflow):
        list(opened(spec).ask(LOOK))


def quota(status, limit, prompt):
    def answer(body):
        requested = prompt + body["max_tokens"]
        words = f"Request too large for m on tokens per min (TPM): Limit {limit}, Requested {requested}."
        return Status(status, words, kind="rate_limit_exceeded") if requested > limit else "fine"

    return answer


@pytest.mark.parametrize("status", [429, 413])
def test_a_request_over_a_minutes_quota_asks_for_a_shorter_reply(service, status):
    service.default = quota(status, limit=6000, prompt=4000)
    assert [reply.text for reply in opened("openai:m").ask(ASK)] == ["fine"]
    assert allowances(service) == [4416, 2208, 1104]


def test_a_prompt_over_a_minutes_quota_overflows_at_once(service):
    service.default = quota(429, limit=6000, prompt=7000)
    with pytest.raises(ContextOverflow, match="Limit 6000"):
        list(opened("openai:m").ask(ASK))
    assert len(service.requests) == 1


@pytest.mark.parametrize(
    ("accepted", "sent"),
    [
        ("between_tools", {"thinking": {"type": "between_tools"}}),
        ("adaptive", {"output_config": {"effort": "low"}}),
    ],
)
def test_no_reasoning_is_the_least_that_a_claude_model_accepts(service, accepted, sent):
    def answer(body):
        kind = body.get("thinking", {"type": accepted})["type"]
        words = f'"thinking.type.{kind}" is not supported for this model.'
        return "fine" if kind == accepted else Status(400, words, kind="invalid_request_error")

    service.default, llm = answer, opened("anthropic:m", reasoning="none")
    assert [reply.text for reply in llm.ask(ASK)] == ["fine"]
    service.requests.clear()
    list(llm.ask(ASK))
    [body] = service.requests
    assert {name: body[name] for name in ("thinking", "output_config") if name in body} == sent


@pytest.mark.parametrize("least", ["minimal", "low", None])
def test_no_reasoning_is_the_least_that_an_openai_model_accepts(service, least):
    refusal = Status(400, "Unsupported value: 'reasoning_effort' does not support that with this model.")
    service.default = lambda body: "fine" if body.get("reasoning_effort") == least else refusal
    assert [reply.text for reply in opened("openai:m", reasoning="none").ask(ASK)] == ["fine"]


def test_another_bad_request_does_not_turn_reasoning_on(service, spec):
    service.replies.append(Status(400, "qwen-thinking has no such option"))
    llm = opened(spec, reasoning="none")
    with pytest.raises(UserError, match="no such option"):
        list(llm.ask(ASK))
    list(llm.ask(ASK))
    assert service.requests[0] == service.requests[1]


@pytest.mark.parametrize(
    "answer",
    [
        Answer("Hm.</think>Here: <INS>a <CLASS></INS> <INS>a ma", cut_off=True),
        Answer("Here: <INS>a <CLASS></INS> <INS>a ma", cut_off=True, thought="Hm."),
        Answer("```text\n<INS>a <CLASS></INS> <INS>a ma", cut_off=True),
    ],
)
def test_an_answer_that_was_cut_off_after_its_thought_is_used(service, spec, answer):
    service.replies.append(answer)
    [reply] = opened(spec).ask(ASK)
    assert reply.answer.endswith("<INS>a <CLASS></INS> <INS>a ma")


@pytest.mark.parametrize("read", [512, 2048, 2500])
def test_an_answer_to_a_part_of_the_prompt_is_counted_but_not_used(service, spec, read):
    service.replies.append(Answer("<INS>a <CLASS></INS>", usage=(read, 20)))
    replies = opened(spec).ask(LONG)
    spent = next(replies)
    assert (spent.only_reasoned, spent.text, spent.input_tokens, spent.output_tokens) == (True, "", read, 20)
    with pytest.raises(ContextOverflow, match=f"read only {read:,} tokens"):
        next(replies)


@pytest.mark.parametrize("read", [4095, 4096, 4098])
def test_ollama_has_cut_a_prompt_that_it_counts_as_its_window_or_half_of_it(service, read):
    service.replies += [Answer("fine", usage=(read, 20), fingerprint=each) for each in ("fp_ollama", None)]
    with pytest.raises(ContextOverflow):
        list(opened("openai:m").ask(LONG))
    assert [reply.text for reply in opened("openai:m").ask(LONG)] == ["fine"]


def test_a_step_whose_prompt_was_cut_asks_with_less_and_counts_both_replies(service, tiny_clip, colours):
    run = api.create(colours, "r", model=tiny_clip, llm="openai:m", strategy="ipo", shots=4, history=4)
    run.step()
    run.accept(run.inject(["a <CLASS> wall", "a <CLASS> door"]))
    service.replies += [
        Answer("<INS>a cut <CLASS></INS>", usage=(2050, 20), fingerprint="fp_ollama"),
        "<INS>a whole <CLASS></INS>",
    ]
    assert [each.prompt for each in run.step()] == ["a whole <CLASS>"]
    assert RunFolder.named("r").state().steps[-1].usage.input_tokens == 2050 + 100
    assert len(text_of(service.requests[-1])) < len(text_of(service.requests[-2]))


def test_a_prompt_that_was_read_whole_or_from_a_cache_is_answered(service):
    usage = {"input_tokens": 500, "cache_read_input_tokens": 5000, "output_tokens": 1}
    service.replies += [
        Answer("fine", usage=(5500, 1), fingerprint="fp_ollama"),
        Raw(json.dumps({"content": [{"type": "text", "text": "fine"}], "usage": usage})),
    ]
    for spec in ("openai:m", "anthropic:m"):
        assert list(opened(spec).ask(LONG)) == [Reply(0, "fine", 5500, 1)]


@pytest.mark.parametrize(("status", "gzip"), [(200, False), (200, True), (429, False), (500, False)])
def test_a_response_of_100_mb_is_refused_without_being_read_or_asked_for_again(service, spec, status, gzip):
    service.replies.append(flood := Flood(status, gzip))
    with pytest.raises(UserError, match="over 4 MB"):
        next(opened(spec).ask(ASK))
    assert len(service.requests) == 1
    assert gzip or not flood.finished


def test_the_longest_reply_that_is_allowed_for_is_taken(service, spec):
    service.replies.append(text := "漢字 " * 65_536)
    assert [reply.text for reply in opened(spec).ask(ASK)] == [text]
