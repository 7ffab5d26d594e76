"""One chat call in each service's protocol, through its own SDK."""

from typing import Any, Protocol

import msgspec

from ipo_tui.llm.specs import api_key, base_url
from ipo_tui.prompts.protocols import Reply


class Chat(Protocol):
    """Raises the SDK's errors, and `msgspec.DecodeError` for a body that is not the protocol's."""

    sdk: Any

    def look_up(self, timeout: float) -> None:
        """Asks the server about the model, which costs nothing."""

    def send(self, text: str, jpeg: str | None, max_tokens: int, timeout: float) -> Reply:
        """`jpeg` is an image in base64."""


# The SDKs hand on a body of any shape unchecked, so the fields that we read are declared here.
class _Part(msgspec.Struct):
    type: str
    text: str = ""


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None

    def __post_init__(self) -> None:
        if not self.choices:
            raise ValueError("no choices")


class _AnthropicMessage(msgspec.Struct):
    content: list[_Part]
    stop_reason: str | None = None
    usage: _Usage | None = None


class OpenAIChat:
    def __init__(self, model: str) -> None:
        import openai

        self.sdk: Any = openai
        self._model = model
        key = api_key("openai")[1] or "unused"  # the SDK wants one even where the server does not
        self._client = openai.OpenAI(api_key=key, base_url=base_url("openai"), max_retries=0)

    def look_up(self, timeout: float) -> None:
        self._client.models.with_raw_response.retrieve(self._model, timeout=timeout)

    def send(self, text: str, jpeg: str | None, max_tokens: int, timeout: float) -> Reply:
        content: Any = text
        if jpeg:
            image = {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{jpeg}"}}
            content = [image, {"type": "text", "text": text}]
        response = self._client.chat.completions.with_raw_response.create(
            model=self._model,
            messages=[{"role": "user", "content": content}],
            max_completion_tokens=max_tokens,
            timeout=timeout,
        )
        completion = msgspec.json.decode(response.http_response.read(), type=_Completion)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        return Reply(
            0,
            _text(choice.message.content or choice.message.refusal or ""),
            usage.prompt_tokens,
            usage.completion_tokens,
            cut_off=choice.finish_reason == "length",
            refused=bool(choice.message.refusal) or choice.finish_reason == "content_filter",
        )


class AnthropicChat:
    def __init__(self, model: str) -> None:
        import anthropic

        self.sdk: Any = anthropic
        self._model = model
        variable, key = api_key("anthropic")
        self._client = anthropic.Anthropic(
            api_key=key if variable == "ANTHROPIC_API_KEY" else None,
            auth_token=key if variable == "ANTHROPIC_AUTH_TOKEN" else None,
            base_url=base_url("anthropic"),
            max_retries=0,
        )

    def look_up(self, timeout: float) -> None:
        self._client.models.with_raw_response.retrieve(self._model, timeout=timeout)

    def send(self, text: str, jpeg: str | None, max_tokens: int, timeout: float) -> Reply:
        content: Any = text
        if jpeg:
            image = {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": jpeg}}
            content = [image, {"type": "text", "text": text}]
        response = self._client.messages.with_raw_response.create(
            model=self._model,
            messages=[{"role": "user", "content": content}],
            max_tokens=max_tokens,
            timeout=timeout,
        )
        message = msgspec.json.decode(response.http_response.read(), type=_AnthropicMessage)
        usage = message.usage or _Usage()
        return Reply(
            0,
            _text(message.content),
            usage.input_tokens,
            usage.output_tokens,
            cut_off=message.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            refused=message.stop_reason == "refusal",
        )


def _text(content: str | list[_Part]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.text for part in content if part.type == "text")
