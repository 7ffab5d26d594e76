"""An LLM behind a server: bounded retries, waits that a person can end, and the meaning of its errors."""

import html
import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from email.utils import parsedate_to_datetime
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

import msgspec

from ipo_tui.background import wait_for
from ipo_tui.errors import Cancelled, UserError
from ipo_tui.llm.allowance import FIRST, Allowance
from ipo_tui.llm.chat import MAX_BYTES, AnthropicChat, Call, Chat, NoReply, OpenAIChat, PromptCut, TooLarge
from ipo_tui.llm.specs import api_key, base_url, is_own_url, redact, split_spec
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Effort, PicturesRefused, Progress, Reply

PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0)  # seconds between attempts, unless the server names a wait
LONGEST_PAUSE = 300.0
TIMEOUT = 180.0  # for a reply of the first allowance, and longer in proportion
_CHECK_TIMEOUT = 10.0
_BYTES_A_TOKEN, _TOKENS_A_PICTURE = 4, 1000  # for a service that does not count

_SAFETY_CODES = ("content_policy_violation", "content_filter", "moderation_blocked")
# Most servers have one status and one type for all that is wrong with a request, so only their words tell
# its faults apart. llama.cpp and Ollama give some of them a 500, OpenRouter a 404, and gateways a 200.
_UNSPECIFIC_STATUSES = (200, 400, 404, 422, 500)
# As OpenAI, Anthropic, vLLM, Ollama, llama.cpp, LM Studio and TGI word them.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum model length"
    r"|too many tokens|max_model_len|at most [1-9]\d* image|too many images",
    re.IGNORECASE,
)
_ALLOWANCE = re.compile(
    r"max_(completion_|new_)?tokens.*(large|greater|exceed|less|must be|at most|range|>)"
    r"|in the completion|output tokens",
    re.IGNORECASE,
)
# Each says that the model takes no image at all, and not that one image failed.
_TEXT_ONLY = re.compile(
    r"(not|n't|no endpoints found that) (support|accept) (images?|image_url|vision|multi-?modal)"
    r"( (inputs?|content|requests))?(?! ?\w)"
    r"|\b(images|image inputs?|image_url|vision)\W? (is |are )?(not|only) supported"
    r"|not a (multi-?modal|vision) model|text-only|at most 0 image|missing data required for image input"
    r"|(unknown variant|unsupported content part type)\W+image_url|content\W? must be a string",
    re.IGNORECASE,
)
# A request over a minute's whole quota has the status, type and code of one that only has to wait.
_QUOTA = re.compile(r"Limit:? (\d+), Requested:? (\d+)")


class TransientError(Exception):
    """A fault that may pass. Its text is a predicate, as in "the server …"."""

    def __init__(self, predicate: str, retry_after: float | None = None, words: str = "") -> None:
        super().__init__(predicate)
        self.retry_after, self.words = retry_after, words


class AllowanceRefused(ContextOverflow):
    """The server has less room for a reply than was asked for."""


class _TimedOut(TransientError):
    """A call without an answer in time. It is tried only once more, since each try may be billed."""


class ServiceLLM:
    def __init__(self, spec: str, progress: Progress, effort: Callable[[], Effort] = Effort) -> None:
        self.spec, self._progress, self._effort = spec, progress, effort
        self._provider, self._model = split_spec(spec)
        self._allowances: dict[Effort, int] = {}  # what has last worked
        self._retry: tuple[str, float] = ("", 0.0)  # the latest fault, and when its pause ends

    def check(self) -> None:
        wait_for(self._look_up, lambda: self._progress(f"Checking {self.spec}"))

    def ask(self, ask: Ask) -> Iterator[Reply]:
        if 0 in ask.answered:
            return
        began = time.monotonic()

        def tick() -> None:
            self._progress(self.trouble() or f"Waiting for {self._model} ({time.monotonic() - began:.0f} s)")

        run = partial(wait_for, tick=tick)
        yield from self.replies(ask.text, ask.pictures, ask.count, run, ask.temperature)

    def trouble(self) -> str:
        """Why a request is pausing, if one is."""
        fault, until = self._retry
        left = until - time.monotonic()
        return f"{self._model} {fault}; trying again in {math.ceil(left)} s" if left > 0 else ""

    def replies(
        self,
        text: str,
        pictures: Sequence[bytes],
        count: int,
        run: Callable[[Callable[[threading.Event], Reply]], Reply],
        temperature: float | None = None,
    ) -> Iterator[Reply]:
        """Yields every reply that is paid for: any that hold no answer, and then the answer.

        `run` is given a blocking send, and calls it with an event that is set to cancel it.
        """
        effort = self._effort()
        allowance = Allowance(self._model, effort.reply_tokens, count, self._allowances.get(effort))
        while True:
            seconds = TIMEOUT * max(1, allowance.tokens // FIRST)
            try:
                call = Call(text, pictures, allowance.tokens, effort.reasoning, seconds, temperature)
                reply = run(partial(self.send, call))
            except PromptCut as cut:
                yield cut.spent
                raise
            except ContextOverflow as overflow:  # servers count the room for the reply against the window too
                shrunk = allowance.shrink()
                if shrunk and isinstance(overflow, AllowanceRefused):
                    continue
                self._allowances[effort] = allowance.tokens
                raise
            yield reply
            if not reply.only_reasoned:
                # One that was cut off later on is used, and the next gets more room.
                self._allowances[effort] = allowance.larger() if reply.cut_off else allowance.tokens
                return
            allowance.grow(reply.output_tokens or allowance.tokens)

    def send(self, call: Call, unwanted: threading.Event) -> Reply:
        """The reply to `call`, after retries of passing faults. Raises `Cancelled` once `unwanted` is set."""
        pauses, timeouts = list(PAUSES), 0
        while True:
            try:
                reply = _counted(self._attempt(call), call)
                return replace(reply, text=redact(reply.text))
            except TransientError as fault:
                timeouts += isinstance(fault, _TimedOut)
                server = _host(self.spec)
                if not pauses or timeouts == 2:
                    words = f": “{fault.words}”" if fault.words else ""
                    raise UserError(
                        f"{server} still {fault}{words}; check the service and try again."
                    ) from None
                pause = max(pauses.pop(0), fault.retry_after or 0)
                if pause > LONGEST_PAUSE:
                    raise UserError(f"{server} {fault}; try again in {pause / 60:,.0f} minutes.") from None
                self._retry = (str(fault), time.monotonic() + pause)
            if unwanted.wait(pause):
                raise Cancelled

    @cached_property
    def _chat(self) -> Chat:
        return OpenAIChat(self._model) if self._provider == "openai" else AnthropicChat(self._model)

    def _attempt(self, call: Call) -> Reply:
        import httpx2

        chat = self._chat
        try:
            return chat.send(call)
        except chat.sdk.APIStatusError as error:
            raise _read_status(self.spec, error, call) from None
        except NoReply as error:
            raise _read_body(self.spec, error.body, call) from None
        except TooLarge:
            raise self._too_large() from None
        except (chat.sdk.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            raise _TimedOut(f"gives no answer within {call.timeout:g} s") from None
        except (chat.sdk.APIConnectionError, httpx2.RequestError):
            raise TransientError("cannot be reached") from None

    def _look_up(self, unwanted: threading.Event) -> None:
        chat = self._chat
        try:
            chat.look_up(_CHECK_TIMEOUT)
        except chat.sdk.APIStatusError as error:
            if _is_conclusive(self.spec, error):
                raise _read_status(self.spec, error) from None
        except chat.sdk.APIConnectionError as error:
            # A server that took the connection may only be busy, or deaf on this route.
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
                raise _unreachable(self.spec) from None
        except TooLarge:
            raise self._too_large() from None

    def _too_large(self) -> UserError:
        return UserError(
            f"{_host(self.spec)} sent over {MAX_BYTES / 1e6:g} MB, the most that a reply may have, "
            "and none of it was kept; check the server."
        )


def _counted(reply: Reply, call: Call) -> Reply:
    """The reply, with estimates for the token counts that the service left out or gave as 0."""
    read = math.ceil(len(call.text.encode()) / _BYTES_A_TOKEN) + _TOKENS_A_PICTURE * len(call.pictures)
    written = call.max_tokens if reply.cut_off else math.ceil(len(reply.text.encode()) / _BYTES_A_TOKEN)
    counts = reply.input_tokens or read, reply.output_tokens or written
    estimated = counts != (reply.input_tokens, reply.output_tokens)
    return replace(reply, input_tokens=counts[0], output_tokens=counts[1], estimated=estimated)


def _host(spec: str) -> str:
    """The server's name, without any password in its address."""
    return urlsplit(base_url(split_spec(spec)[0])).netloc.rpartition("@")[2]


def _unreachable(spec: str) -> UserError:
    provider, _ = split_spec(spec)
    advice = "check the network" if is_own_url(provider) else f"start it or mend {provider.upper()}_BASE_URL"
    return UserError(f"Cannot reach the LLM server at {_host(spec)}; {advice}.")


def _read_status(spec: str, error: Any, call: Call | None = None) -> Exception:
    """What to raise for either SDK's `APIStatusError`."""
    return _fault(spec, error.status_code, error.body, call, _retry_after(error.response.headers))


def _read_body(spec: str, body: bytes, call: Call) -> Exception:
    """What to raise for status 200 without a reply. Gateways report errors so, and proxies send a page."""
    try:
        document = msgspec.json.decode(body)
    except ValueError:
        page = re.sub(r"(?is)<(script|style).*?</\1>|<[^>]*>", " ", body[:20_000].decode(errors="replace"))
        kind = "a web page" if body.lstrip().startswith(b"<") else "malformed replies"
        return TransientError(f"sends {kind}", words=_details(html.unescape(page))[1])
    if not isinstance(document, dict) or not document.get("error"):
        return TransientError("sends malformed replies", words=_details(body.decode())[1])
    code = _details(document)[0]
    return _fault(spec, int(code) if re.fullmatch(r"[45]\d\d", code) else 200, document, call, None)


def _fault(spec: str, status: int, body: object, call: Call | None, retry_after: float | None) -> Exception:
    code, message = _details(body)
    provider, model = split_spec(spec)
    if status == 401:  # the server's own words may quote a part of the key
        variable, key = api_key(provider)
        cause = "refused the key (401)" if key else "wants a key (401)"
        return UserError(f"{_host(spec)} {cause}; set {variable} to a valid one.")
    if status == 402 or code == "insufficient_quota":
        return UserError(f"The account at {_host(spec)} is out of credit; add some, or choose another LLM.")
    if code in _SAFETY_CODES:
        advice = "try --pictures off" if call and call.pictures else "reword the task or the note"
        return UserError(f"The content filter of {_host(spec)} refused the request ({message}); {advice}.")
    if call and (mendable := _mendable(model, status, code, message, call)):
        return mendable
    if status in (200, 408, 409, 429) or status >= 500:
        predicate = "limits the rate of requests" if status == 429 else "reports an error"
        return TransientError(predicate if status == 200 else f"{predicate} ({status})", retry_after, message)
    if status == 404:
        advice = "" if is_own_url(provider) else f" and {provider.upper()}_BASE_URL"
        return UserError(f"{_host(spec)} has no model {model} (404); check its name{advice}.")
    return UserError(
        f"{_host(spec)} turned down the request ({status}: {message}); check that {model} can serve it."
    )


def _mendable(model: str, status: int, code: str, message: str, call: Call) -> Exception | None:
    """The fault, if the caller can mend it with a shorter reply, a shorter prompt or no pictures."""
    too_long = f"The request does not fit {model}: {message}"
    if status in (413, 429) and (quota := _QUOTA.search(message)):
        excess = int(quota[2]) - int(quota[1])  # the tokens allowed for the reply count toward it
        if excess > 0:
            return AllowanceRefused(too_long) if excess < call.max_tokens else ContextOverflow(too_long)
    words = _without(model, message) if status in _UNSPECIFIC_STATUSES else ""
    if _ALLOWANCE.search(words):
        return AllowanceRefused(too_long)
    if status == 413 or _OVERFLOW.search(code) or _OVERFLOW.search(words):
        return ContextOverflow(too_long)
    return PicturesRefused(message) if call.pictures and _TEXT_ONLY.search(words) else None


def _is_conclusive(spec: str, error: Any) -> bool:
    """Whether an error from the models route means that chat would fail too.

    A key may lack the right to list models, and many servers have no such route.
    """
    provider, model = split_spec(spec)
    code, message = _details(error.body)
    if error.status_code == 401:
        return "scope" not in message.lower()
    names_model = model in message and re.search(r"\bmodel\b", _without(model, message), re.IGNORECASE)
    return error.status_code == 404 and bool(is_own_url(provider) or code == "model_not_found" or names_model)


def _without(model: str, message: str) -> str:
    """The message without the model's name, which may hold any word that the patterns look for."""
    return re.sub(rf"(?<!\w){re.escape(model)}(?!\w)", "", message)


def _details(body: object) -> tuple[str, str]:
    """An error's code, and its message as one short line without keys."""
    if isinstance(body, dict):
        body = body.get("error", body)
    fields = body if isinstance(body, dict) else {"message": body}
    message = redact(str(fields.get("message") or fields.get("detail") or "no reason given"))
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in message).split())
    return str(fields.get("code") or fields.get("type")), line[:300].rstrip(".")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait, by a Retry-After header of seconds or a date. None without a valid one."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None
