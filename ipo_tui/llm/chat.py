"""One chat call in each service's protocol, through its own SDK."""

import base64
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import msgspec

from ipo_tui.llm.specs import api_key, base_url, is_own_url
from ipo_tui.prompts.protocols import OPEN, ContextOverflow, Reply

T = TypeVar("T")

MAX_BYTES = 4_000_000  # of a response; 65,536 tokens of text are about 0.3 MB
_SMALLEST_WINDOW = 256  # tokens; a lower count for a long prompt is a server's placeholder
# Ollama cuts a prompt to its window or to half of it, give or take the few tokens that it keeps in front.
_OLLAMA_CUTS = {2**power + kept for power in range(11, 19) for kept in range(-1, 4)}
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d{1,3}")  # each takes a token at least
_BEGINS_AS_ANSWER = re.compile(rf"\s*(```\w*\s*)?{OPEN}", re.IGNORECASE)


@dataclass(frozen=True)
class Call:
    text: str
    pictures: Sequence[bytes]  # JPEG files
    max_tokens: int
    reasoning: str
    timeout: float  # for the whole call
    temperature: float | None = None  # Anthropic's protocol has none


class NoReply(Exception):
    """A body with status 200 that is not the protocol's reply."""

    def __init__(self, body: bytes) -> None:
        super().__init__()
        self.body = body


class TooLarge(Exception):
    """A response of over `MAX_BYTES`, whatever its status. The rest of it was not read."""


class PromptCut(ContextOverflow):
    """The server answered a part of the prompt. `spent` has the token counts, and no text."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(
            f"The server read only {reply.input_tokens:,} tokens of the request; "
            "give it a larger context window, as with OLLAMA_CONTEXT_LENGTH"
        )
        self.spent = replace(reply, text="", cut_off=True, refused=False)


class Chat(Protocol):
    """Raises the errors above, those of the SDK and of its HTTP client, and `TimeoutError`."""

    sdk: Any

    def look_up(self, timeout: float) -> None:
        """Asks the server about the model, which costs nothing."""

    def send(self, call: Call) -> Reply: ...


# The SDKs hand on a body of any shape unchecked, so the fields that we read are declared here.
class _Part(msgspec.Struct):
    type: str
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: Any = None
    system_fingerprint: Any = None

    def __post_init__(self) -> None:
        if not self.choices:
            raise ValueError("no choices")


class _AnthropicMessage(msgspec.Struct):
    content: list[_Part]
    stop_reason: str | None = None
    usage: Any = None


class _LeastReasoning:
    """Sends `--reasoning none` as the first of `choices` that the model accepts. A refusal costs nothing."""

    def __init__(self, parameter: str, *choices: Mapping[str, Any]) -> None:
        self._parameter, self._choices = parameter, choices
        self._first = 0

    def send(self, send: Callable[[Mapping[str, Any]], T], bad_request: type[Exception]) -> T:
        for index in range(self._first, len(self._choices) - 1):
            try:
                return send(self._choices[index])
            except bad_request as error:
                if not re.search(rf"(?<![\w-]){self._parameter}(?![\w-])", str(error)):
                    raise
                self._first = index + 1
        return send(self._choices[-1])


class OpenAIChat:
    def __init__(self, model: str) -> None:
        import openai

        self.sdk: Any = openai
        self._model = model
        key = api_key("openai")[1] or "unused"  # the SDK wants one even where the server does not
        self._client: Any = openai.OpenAI(
            api_key=key, base_url=base_url("openai"), max_retries=0, http_client=_bounded_client(openai)
        )
        self._least_reasoning = _LeastReasoning(
            "reasoning_effort", *({"reasoning_effort": each} for each in ("none", "minimal", "low")), {}
        )
        # Ollama reads only the older name. OpenAI's reasoning models refuse it, behind a proxy too.
        self._older_name = not is_own_url("openai")

    def look_up(self, timeout: float) -> None:
        # Only the status is read, so a body that never ends holds nothing up.
        with self._client.models.with_streaming_response.retrieve(self._model, timeout=timeout):
            pass

    def send(self, call: Call) -> Reply:
        if call.reasoning == "none":
            return self._least_reasoning.send(partial(self._send, call), self.sdk.BadRequestError)
        return self._send(call, {} if call.reasoning == "auto" else {"reasoning_effort": call.reasoning})

    def _send(self, call: Call, effort: Mapping[str, Any]) -> Reply:
        older_name = self._older_name
        try:
            completion = self._complete(call, effort, older_name)
        except self.sdk.BadRequestError as error:
            if not older_name or not _refuses_older_name(str(error)):
                raise
            self._older_name = False
            completion = self._complete(call, effort, False)
        choice = completion.choices[0]
        reply = Reply(
            0,
            _text(choice.message.content or choice.message.refusal or ""),
            _count(completion.usage, "prompt_tokens"),
            _count(completion.usage, "completion_tokens"),
            cut_off=choice.finish_reason == "length",
            refused=bool(choice.message.refusal) or choice.finish_reason == "content_filter",
        )
        if is_own_url("openai"):
            return reply
        ollama = completion.system_fingerprint == "fp_ollama"
        if _read_too_little(call, reply) or (ollama and reply.input_tokens in _OLLAMA_CUTS):
            raise PromptCut(reply)
        return (
            reply
            if choice.message.reasoning or choice.message.reasoning_content
            else _with_thought_opened(reply)
        )

    def _complete(self, call: Call, effort: Mapping[str, Any], older_name: bool) -> _Completion:
        images = [
            {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{_base64(each)}"}}
            for each in call.pictures
        ]
        response = self._client.chat.completions.with_streaming_response.create(
            model=self._model,
            messages=_messages(call.text, images),
            max_completion_tokens=call.max_tokens,
            max_tokens=call.max_tokens if older_name else self.sdk.omit,
            temperature=self.sdk.omit if call.temperature is None else call.temperature,
            timeout=call.timeout,
            **effort,
        )
        return _read(response, _Completion, call.timeout)


class AnthropicChat:
    def __init__(self, model: str) -> None:
        import anthropic

        self.sdk: Any = anthropic
        self._model = model
        variable, key = api_key("anthropic")
        self._client: Any = anthropic.Anthropic(
            api_key=key if variable == "ANTHROPIC_API_KEY" else None,
            auth_token=key if variable == "ANTHROPIC_AUTH_TOKEN" else None,
            base_url=base_url("anthropic"),
            max_retries=0,
            http_client=_bounded_client(anthropic),
        )
        # A model takes one of the two ways to turn thinking off, or neither.
        self._least_reasoning = _LeastReasoning(
            "thinking",
            {"thinking": {"type": "disabled"}},
            {"thinking": {"type": "between_tools"}},
            {"output_config": {"effort": "low"}},
        )

    def look_up(self, timeout: float) -> None:
        with self._client.models.with_streaming_response.retrieve(self._model, timeout=timeout):
            pass

    def send(self, call: Call) -> Reply:
        if call.reasoning == "none":
            return self._least_reasoning.send(partial(self._send, call), self.sdk.BadRequestError)
        level = "low" if call.reasoning == "minimal" else call.reasoning  # the least that the protocol has
        return self._send(call, {} if level == "auto" else {"output_config": {"effort": level}})

    def _send(self, call: Call, effort: Mapping[str, Any]) -> Reply:
        images = [
            {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": _base64(each)}}
            for each in call.pictures
        ]
        response = self._client.messages.with_streaming_response.create(
            model=self._model,
            messages=_messages(call.text, images),
            max_tokens=call.max_tokens,
            timeout=call.timeout,
            **effort,
        )
        message = _read(response, _AnthropicMessage, call.timeout)
        inputs = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
        reply = Reply(
            0,
            _text(message.content),
            sum(_count(message.usage, each) or 0 for each in inputs),
            _count(message.usage, "output_tokens"),
            cut_off=message.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            refused=message.stop_reason == "refusal",
        )
        if is_own_url("anthropic"):
            return reply
        if _read_too_little(call, reply):
            raise PromptCut(reply)
        return (
            reply if any(part.type == "thinking" for part in message.content) else _with_thought_opened(reply)
        )


def _read_too_little(call: Call, reply: Reply) -> bool:
    """Whether the server counted fewer tokens than the prompt has words and numbers."""
    return _SMALLEST_WINDOW <= (reply.input_tokens or 0) < len(_WORD_OR_NUMBER.findall(call.text))


def _with_thought_opened(reply: Reply) -> Reply:
    """Puts `<think>` before a cut-off reply that may be nothing but a thought.

    Some chat templates open the thought themselves, so one that never ends arrives with no tag. A reply is
    taken for an answer if it has a thought's tag to say where that is, or begins as an answer does.
    """
    if reply.cut_off and reply.answer and not reply.marks_thought and not _BEGINS_AS_ANSWER.match(reply.text):
        return replace(reply, text=f"<think>{reply.text}")
    return reply


def _bounded_client(sdk: Any) -> Any:
    """The SDK's HTTP client, which raises `TooLarge`. The SDKs read an error's body whole by themselves."""

    def bound(response: Any) -> None:
        unbounded = response.iter_bytes

        def iter_bytes(chunk_size: int | None = None) -> Iterator[bytes]:
            size = 0
            for chunk in unbounded(chunk_size):
                if (size := size + len(chunk)) > MAX_BYTES:
                    response.close()
                    raise TooLarge
                yield chunk

        response.iter_bytes = iter_bytes

    return sdk.DefaultHttpxClient(event_hooks={"response": [bound]})


def _refuses_older_name(message: str) -> bool:
    """Whether an error is about sending `max_tokens` at all, and not about its size."""
    words = ("unsupported", "not supported", "same time", "both", "deprecated", "not permitted")
    return "max_tokens" in message and any(each in message.lower() for each in words)


def _read(pending: Any, shape: type[T], timeout: float) -> T:
    """The response's body, decoded as `shape`. Raises `TimeoutError` if the whole takes over `timeout`.

    The client's own timeout starts anew with every byte, so a server that sends blanks would never meet it.
    """
    deadline, body = time.monotonic() + timeout, b""
    with pending as response:
        for chunk in response.iter_bytes():
            body += chunk
            if time.monotonic() > deadline:
                raise TimeoutError
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise NoReply(body) from None


def _messages(text: str, images: Sequence[object]) -> list[object]:
    return [{"role": "user", "content": [*images, {"type": "text", "text": text}] if images else text}]


def _base64(jpeg: bytes) -> str:
    return base64.b64encode(jpeg).decode()


def _count(usage: Any, name: str) -> int | None:
    """The token count `usage[name]`, or None if it is malformed, so that a paid reply is never lost."""
    try:
        return max(round(float(usage[name])), 0)
    except (TypeError, KeyError, ValueError, OverflowError):
        return None


def _text(content: str | list[_Part]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.text for part in content if part.type == "text")
