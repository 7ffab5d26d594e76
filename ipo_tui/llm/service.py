"""An LLM behind a server: bounded retries, and waits that a person can see and end."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import msgspec

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.llm import faults
from ipo_tui.llm.chat import AnthropicChat, Chat, OpenAIChat
from ipo_tui.llm.specs import redact, split_spec
from ipo_tui.llm.waiting import wait_for
from ipo_tui.prompts.protocols import Ask, ContextOverflow, Progress, Reply

PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0)  # seconds between attempts, unless the server names a wait
LONGEST_PAUSE = 300.0
TIMEOUT = 180.0
_CHECK_TIMEOUT = 10.0
_THINKING_TOKENS = 4096  # reasoning models spend their allowance before the first word
_TEXT_TOKENS = 64


class ServiceLLM:
    def __init__(self, spec: str, progress: Progress) -> None:
        self._spec, self._progress = spec, progress
        self._provider, self._model = split_spec(spec)
        self._thinking_tokens = _THINKING_TOKENS
        self._retry: tuple[str, float] = ("", 0.0)  # the latest fault, and when its pause ends

    def check(self) -> None:
        wait_for(self._look_up, lambda: self._progress(f"Checking {self._spec}"))

    def ask(self, ask: Ask) -> Iterator[Reply]:
        if 0 in ask.answered:
            return
        began = time.monotonic()

        def tick() -> None:
            self._progress(self.trouble() or f"Waiting for {self._model} ({time.monotonic() - began:.0f} s)")

        yield wait_for(lambda unwanted: self.send(ask.text, None, ask.count, unwanted), tick)

    def trouble(self) -> str:
        """Why a request is pausing, if one is."""
        fault, until = self._retry
        left = until - time.monotonic()
        return f"{self._model} {fault}; trying again in {math.ceil(left)} s" if left > 0 else ""

    def send(self, text: str, jpeg: str | None, count: int, unwanted: threading.Event) -> Reply:
        """Blocks until there is a reply with room for `count` short texts."""
        pauses, timeouts = list(PAUSES), 0
        while True:
            try:
                reply = self._attempt(text, jpeg, self._thinking_tokens + count * _TEXT_TOKENS)
                return replace(reply, text=redact(reply.text))
            except ContextOverflow:
                # Servers count the room for the reply against the window too.
                self._thinking_tokens = max(self._thinking_tokens // 4, _TEXT_TOKENS)
                raise
            except faults.Passing as fault:
                timeouts += isinstance(fault, _TimedOut)
                server = faults.host(self._spec)
                if not pauses or timeouts == 2:
                    raise UserError(f"{server} still {fault}; check the service and try again.") from None
                pause = max(pauses.pop(0), fault.retry_after or 0)
                if pause > LONGEST_PAUSE:
                    raise UserError(f"{server} {fault}; try again in {pause / 60:,.0f} minutes.") from None
                self._retry = (str(fault), time.monotonic() + pause)
            if unwanted.wait(pause):
                raise Cancelled

    @cached_property
    def _chat(self) -> Chat:
        return OpenAIChat(self._model) if self._provider == "openai" else AnthropicChat(self._model)

    def _attempt(self, text: str, jpeg: str | None, max_tokens: int) -> Reply:
        chat = self._chat
        try:
            return chat.send(text, jpeg, max_tokens, TIMEOUT)
        except chat.sdk.APIStatusError as error:
            raise faults.read_status(self._spec, error) from None
        except chat.sdk.APITimeoutError:
            raise _TimedOut(f"gives no answer within {TIMEOUT:g} s") from None
        except chat.sdk.APIConnectionError:
            raise faults.Passing("cannot be reached") from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise faults.Passing("sends malformed replies") from None

    def _look_up(self, unwanted: threading.Event) -> None:
        chat = self._chat
        try:
            chat.look_up(_CHECK_TIMEOUT)
        except chat.sdk.APIStatusError as error:
            if faults.is_conclusive(self._spec, error):
                raise faults.read_status(self._spec, error) from None
        except chat.sdk.APIConnectionError as error:
            # A server that took the connection may only be busy, or deaf on this route.
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
                raise faults.unreachable(self._spec) from None


class _TimedOut(faults.Passing):
    """Tried only once more, since each attempt is long and may be billed."""
