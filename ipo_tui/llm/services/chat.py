"""One chat call in each service's protocol, through its own SDK."""

import base64
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import msgspec

from ipo_tui.llm.specs import api_key, base_url, is_own_url
from ipo_tui.prompts.protocols import Reply

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    text: str
    pictures: Sequence[bytes]  # JPEG files
    max_tokens: int
    reasoning: str
    timeout: float  # for the whole call


class NoReply(Exception):
    """A body with status 200 that is not the protocol's reply."""

    def __init__(self, body: bytes) -> None:
        super().__init__()
        self.body = body


class Chat(Protocol):
    """Raises the errors of the SDK and of its HTTP client, `NoReply` and `TimeoutError`."""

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


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: Any = None

    def __post_init__(self) -> None:
        if not self.choices:
            raise ValueError("no choices")


class _AnthropicMessage(msgspec.Struct):
    content: list[_Part]
    stop_reason: str | None = None
    usage: Any = None


class OpenAIChat:
    def __init__(self, model: str) -> None:
        import openai

        self.sdk: Any = openai
        self._model = model
        key = api_key("openai")[1] or "unused"  # the SDK wants one even where the server does not
        self._client: Any = openai.OpenAI(api_key=key, base_url=base_url("openai"), max_retries=0)
        # Ollama reads only the older name. OpenAI's reasoning models refuse it, behind a proxy too.
        self._older_name = not is_own_url("openai")

    def look_up(self, timeout: float) -> None:
        # Only the status is read, so a body that never ends holds nothing up.
        with self._client.models.with_streaming_response.retrieve(self._model, timeout=timeout):
            pass

    def send(self, call: Call) -> Reply:
        older_name = self._older_name
        try:
            completion = self._complete(call, older_name)
        except self.sdk.BadRequestError as error:
            if not older_name or not _refuses_older_name(str(error)):
                raise
            self._older_name = False
            completion = self._complete(call, False)
        choice = completion.choices[0]
        return Reply(
            0,
            _text(choice.message.content or choice.message.refusal or ""),
            _count(completion.usage, "prompt_tokens"),
            _count(completion.usage, "completion_tokens"),
            cut_off=choice.finish_reason == "length",
            refused=bool(choice.message.refusal) or choice.finish_reason == "content_filter",
        )

    def _complete(self, call: Call, older_name: bool) -> _Completion:
        images = [
            {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{_base64(each)}"}}
            for each in call.pictures
        ]
        response = self._client.chat.completions.with_streaming_response.create(
            model=self._model,
            messages=_messages(call.text, images),
            max_completion_tokens=call.max_tokens,
            max_tokens=call.max_tokens if older_name else self.sdk.omit,
            reasoning_effort=self.sdk.omit if call.reasoning == "auto" else call.reasoning,
            timeout=call.timeout,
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
        )

    def look_up(self, timeout: float) -> None:
        with self._client.models.with_streaming_response.retrieve(self._model, timeout=timeout):
            pass

    def send(self, call: Call) -> Reply:
        images = [
            {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": _base64(each)}}
            for each in call.pictures
        ]
        effort = {
            "auto": {},
            "none": {"thinking": {"type": "disabled"}},
            "minimal": {"output_config": {"effort": "low"}},  # the least that the protocol has
        }.get(call.reasoning, {"output_config": {"effort": call.reasoning}})
        response = self._client.messages.with_streaming_response.create(
            model=self._model,
            messages=_messages(call.text, images),
            max_tokens=call.max_tokens,
            timeout=call.timeout,
            **effort,
        )
        message = _read(response, _AnthropicMessage, call.timeout)
        return Reply(
            0,
            _text(message.content),
            _count(message.usage, "input_tokens"),
            _count(message.usage, "output_tokens"),
            cut_off=message.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            refused=message.stop_reason == "refusal",
        )


def _refuses_older_name(message: str) -> bool:
    """Whether an error is about sending `max_tokens` at all, and not about its size."""
    words = ("unsupported", "not supported", "same time", "both", "deprecated", "not permitted")
    return "max_tokens" in message and any(each in message.lower() for each in words)


def _read(pending: Any, shape: type[T], timeout: float) -> T:
    """The client's own timeout starts anew with every byte, so a server that sends blanks never meets it."""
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
    """A count of an odd form must not lose a reply that is paid for."""
    try:
        return max(round(float(usage[name])), 0)
    except (TypeError, KeyError, ValueError, OverflowError):
        return None


def _text(content: str | list[_Part]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.text for part in content if part.type == "text")
