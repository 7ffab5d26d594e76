"""An LLM behind a server: bounded retries, and waits that a person can see and end."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.llm.allowance import FIRST, Allowance
from ipo_tui.llm.services import faults
from ipo_tui.llm.services.chat import (
    MAX_BYTES,
    AnthropicChat,
    Call,
    Chat,
    NoReply,
    OpenAIChat,
    PromptCut,
    TooLarge,
)
from ipo_tui.llm.specs import redact, split_spec
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Effort, Progress, Reply
from ipo_tui.waiting import wait_for

PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0)  # seconds between attempts, unless the server names a wait
LONGEST_PAUSE = 300.0
TIMEOUT = 180.0  # for a reply of the first allowance, and longer in proportion
_CHECK_TIMEOUT = 10.0
_BYTES_A_TOKEN, _TOKENS_A_PICTURE = 4, 1000  # for a service that does not count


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

        yield from self.replies(ask.text, ask.pictures, ask.count, lambda send: wait_for(send, tick))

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
    ) -> Iterator[Reply]:
        """Every reply that is paid for: any that hold no answer, and then the answer."""
        effort = self._effort()
        allowance = Allowance(self._model, effort.reply_tokens, count, self._allowances.get(effort))
        while True:
            seconds = TIMEOUT * max(1, allowance.tokens // FIRST)
            try:
                reply = run(
                    partial(self.send, Call(text, pictures, allowance.tokens, effort.reasoning, seconds))
                )
            except PromptCut as cut:
                yield cut.spent
                raise
            except ContextOverflow as overflow:  # servers count the room for the reply against the window too
                shrunk = allowance.shrink()
                if shrunk and isinstance(overflow, faults.AllowanceRefused):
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
        """Blocks until there is a reply."""
        pauses, timeouts = list(PAUSES), 0
        while True:
            try:
                reply = _counted(self._attempt(call), call)
                return replace(reply, text=redact(reply.text))
            except faults.TransientError as fault:
                timeouts += isinstance(fault, _TimedOut)
                server = faults.host(self.spec)
                if not pauses or timeouts == 2:
                    words = f": “{fault.words}”" * bool(fault.words)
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
            raise faults.read_status(self.spec, error, call) from None
        except NoReply as error:
            raise faults.read_body(self.spec, error.body, call) from None
        except TooLarge:
            raise self._too_large() from None
        except (chat.sdk.APITimeoutError, httpx2.TimeoutException, TimeoutError):
            raise _TimedOut(f"gives no answer within {call.timeout:g} s") from None
        except (chat.sdk.APIConnectionError, httpx2.RequestError):
            raise faults.TransientError("cannot be reached") from None

    def _look_up(self, unwanted: threading.Event) -> None:
        chat = self._chat
        try:
            chat.look_up(_CHECK_TIMEOUT)
        except chat.sdk.APIStatusError as error:
            if faults.is_conclusive(self.spec, error):
                raise faults.read_status(self.spec, error) from None
        except chat.sdk.APIConnectionError as error:
            # A server that took the connection may only be busy, or deaf on this route.
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
                raise faults.unreachable(self.spec) from None
        except TooLarge:
            raise self._too_large() from None

    def _too_large(self) -> UserError:
        return UserError(
            f"{faults.host(self.spec)} sent over {MAX_BYTES / 1e6:g} MB, the most that a reply may have, "
            "and none of it was kept; check the server."
        )


class _TimedOut(faults.TransientError):
    """Tried only once more, since each attempt is long and may be billed."""


def _counted(reply: Reply, call: Call) -> Reply:
    """With estimates for the counts that the service left out, or gave as 0."""
    read = math.ceil(len(call.text.encode()) / _BYTES_A_TOKEN) + _TOKENS_A_PICTURE * len(call.pictures)
    written = call.max_tokens if reply.cut_off else math.ceil(len(reply.text.encode()) / _BYTES_A_TOKEN)
    counts = reply.input_tokens or read, reply.output_tokens or written
    estimated = counts != (reply.input_tokens, reply.output_tokens)
    return replace(reply, input_tokens=counts[0], output_tokens=counts[1], estimated=estimated)
