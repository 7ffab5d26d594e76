"""What a value of `--llm` or `--captioner` means, as far as that needs no model library."""

import os
from urllib.parse import urlsplit

from ipo_tui.errors import UserError
from ipo_tui.llm import model_files
from ipo_tui.plugins import check_plugin_name, is_plugin
from ipo_tui.settings import DEFAULT_CAPTIONER, DEFAULT_LLM, GPU_LLM, Price, Settings, is_service

_OWN_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_KEY_VARIABLES = {"openai": ("OPENAI_API_KEY",), "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")}
KEY_NAMES = (*(name for names in _KEY_VARIABLES.values() for name in names), "HF_TOKEN")
_SIZES = {DEFAULT_LLM: "3.4 GB", DEFAULT_CAPTIONER: "0.5 GB", GPU_LLM: "about 9 GB"}
# From the vendors' model pages and, for GPT-6, LiteLLM's release notes; December 2026.
_PRICES = {
    "anthropic:claude-fable-5-1": Price(10, 50),
    "anthropic:claude-fable-5-2": Price(8, 40),
    "anthropic:claude-haiku-4-5": Price(1, 5),
    "anthropic:claude-haiku-5-5": Price(0.1, 0.5),  # for requests of up to 100,000 tokens
    "anthropic:claude-opus-5": Price(5, 25),
    "anthropic:claude-opus-5-5": Price(4, 20),
    "anthropic:claude-opus-5-6": Price(4, 20),
    "anthropic:claude-sonnet-5": Price(2, 10),
    "anthropic:claude-sonnet-5-5": Price(2, 10),
    "anthropic:claude-sonnet-5-6": Price(2, 10),
    "openai:gpt-5.6-luna": Price(0.2, 1.2),
    "openai:gpt-6-luna": Price(0.1, 0.5),
    "openai:gpt-6-sol": Price(2, 10),
    "openai:gpt-6.1-sol": Price(2, 10),
    "openai:gpt-6.1-terra": Price(1, 5),
}


def check_spec(spec: str) -> None:
    """Raises `UserError` for what is plainly wrong, without touching the network."""
    if spec in ("auto", "manual", "none"):
        return
    if is_plugin(spec):
        check_plugin_name(spec)
        return
    provider, model = split_spec(spec)
    if provider != "local":
        _check_service(provider)
    elif model_files.is_folder(model):
        model_files.present_folder(model)


def check_captioner(spec: str) -> None:
    if spec == "manual":
        raise UserError("--captioner cannot be manual; with --llm manual, the request carries the images.")
    if is_plugin(spec):
        raise UserError("--captioner cannot be a function; with --pictures on, your LLM gets the images.")
    check_spec(spec)


def download_note(spec: str) -> str | None:
    """The name and size of a default model that has yet to be downloaded."""
    if spec not in _SIZES:
        return None
    _, name = split_spec(spec)
    return None if model_files.present_folder(name) else f"{name} ({_SIZES[spec]})"


def known_price(spec: str) -> Price | None:
    return _PRICES[spec] if spec in _PRICES and is_own_url(split_spec(spec)[0]) else None


def price_of(spec: str, settings: Settings) -> Price | None:
    """A service's price: `--price`, or else its known price. For a second service, the known one is first."""
    if not is_service(spec):
        return None
    if spec != settings.llm and is_service(settings.llm):
        return known_price(spec) or settings.price
    return settings.price or known_price(spec)


def redact(text: str) -> str:
    """The text without the value of any key variable."""
    for key in sorted((os.environ.get(name, "").strip() for name in KEY_NAMES), key=len, reverse=True):
        if len(key) >= 8:  # a shorter one is a local server's placeholder, and part of ordinary words
            text = text.replace(key, "[key]")
    return text


def split_spec(spec: str) -> tuple[str, str]:
    """The provider and its model."""
    provider, _, model = spec.partition(":")
    if (
        provider not in ("local", *_OWN_URLS)
        or not model
        or model != model.strip()
        or not model.isprintable()
    ):
        forms = "local:REPO_OR_FOLDER, openai:MODEL, anthropic:MODEL, auto, manual or none"
        raise UserError(f"{redact(spec)!r} names no LLM; write {forms}.")
    return provider, model


def base_url(provider: str) -> str:
    return os.environ.get(f"{provider.upper()}_BASE_URL", "").strip().rstrip("/") or _OWN_URLS[provider]


def is_own_url(provider: str) -> bool:
    return base_url(provider) == _OWN_URLS[provider]


def api_key(provider: str) -> tuple[str, str]:
    """The variable that holds the provider's key, and the key, which is empty if none is set."""
    for name in _KEY_VARIABLES[provider]:
        if key := os.environ.get(name, "").strip():
            return name, key
    return _KEY_VARIABLES[provider][0], ""


def _check_service(provider: str) -> None:
    try:
        url = urlsplit(base_url(provider))
        sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        sound = False
    if not sound or not base_url(provider).isprintable():
        example = "http://localhost:8000" + urlsplit(_OWN_URLS[provider]).path
        raise UserError(f"{provider.upper()}_BASE_URL is no web address; write it like {example}.")
    variable, key = api_key(provider)
    if not key and provider == "anthropic":
        raise UserError(f"{variable} is not set; set it to your key, or choose a local: model.")
    if not key and is_own_url(provider):
        raise UserError(f"{variable} is not set; set it to your key, or OPENAI_BASE_URL to your own server.")
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"{variable} holds characters that no key has; copy the key again.")
