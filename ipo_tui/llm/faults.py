"""Reads a service's error: try again, shrink the request, or tell the user."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from ipo_tui.errors import UserError
from ipo_tui.llm.specs import api_key, base_url, is_own_url, redact, split_spec
from ipo_tui.prompts.protocols import ContextOverflow

# As OpenAI, Anthropic, vLLM, llama.cpp and TGI word it.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum model length"
    r"|too many tokens|max_new_tokens` must be",
    re.IGNORECASE,
)


class Passing(Exception):
    """A fault that may pass. Its text is a predicate, as in "the server …"."""

    def __init__(self, predicate: str, retry_after: float | None = None) -> None:
        super().__init__(predicate)
        self.retry_after = retry_after


def host(spec: str) -> str:
    """The server's name, without any password in its address."""
    return urlsplit(base_url(split_spec(spec)[0])).netloc.rpartition("@")[2]


def unreachable(spec: str) -> UserError:
    provider, _ = split_spec(spec)
    advice = "check the network" if is_own_url(provider) else f"start it or mend {provider.upper()}_BASE_URL"
    return UserError(f"Cannot reach the LLM server at {host(spec)}; {advice}.")


def read_status(spec: str, error: Any) -> Exception:
    """What to raise for either SDK's `APIStatusError` from a chat call."""
    status, (code, message) = error.status_code, _details(error.body)
    provider, model = split_spec(spec)
    if status == 401:  # the server's own words may quote a part of the key
        variable, key = api_key(provider)
        cause = "refused the key (401)" if key else "wants a key (401)"
        return UserError(f"{host(spec)} {cause}; set {variable} to a valid one.")
    if status == 402 or code == "insufficient_quota":
        return UserError(f"The account at {host(spec)} is out of credit; add some, or choose another LLM.")
    if status == 413 or (status != 429 and _OVERFLOW.search(f"{code} {message}")):
        return ContextOverflow(f"The request does not fit {model}: {message}")
    if status in (408, 409, 429) or status >= 500:
        predicate = "limits the rate of requests" if status == 429 else "reports an error"
        return Passing(f"{predicate} ({status})", _retry_after(error.response.headers))
    if status == 404:
        advice = "" if is_own_url(provider) else f" and {provider.upper()}_BASE_URL"
        return UserError(f"{host(spec)} has no model {model} (404); check its name{advice}.")
    return UserError(
        f"{host(spec)} turned down the request ({status}: {message}); check that {model} can serve it."
    )


def is_conclusive(spec: str, error: Any) -> bool:
    """Whether an error from the models route means that chat would fail too.

    A key may lack the right to list models, and many servers have no such route.
    """
    provider, model = split_spec(spec)
    code, message = _details(error.body)
    if error.status_code == 401:
        return "scope" not in message.lower()
    names_model = model in message and re.search(r"\bmodel\b", message.replace(model, ""), re.IGNORECASE)
    return error.status_code == 404 and bool(is_own_url(provider) or code == "model_not_found" or names_model)


def _details(body: object) -> tuple[str, str]:
    """An error's code, and its message as one short line without keys."""
    if isinstance(body, dict):
        body = body.get("error", body)
    fields = body if isinstance(body, dict) else {"message": body}
    message = redact(str(fields.get("message") or fields.get("detail") or "no reason given"))
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in message).split())
    return str(fields.get("code") or fields.get("type")), line[:300].rstrip(".")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None
