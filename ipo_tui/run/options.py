"""Settings from the text of flags, form fields and `config.toml`, and the paper's preset."""

import csv
import io
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ipo_tui.data.class_files import is_name_list
from ipo_tui.data.readers.coop import dataset_path, split_departure
from ipo_tui.data.selection import Selection
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.paths import home, typed_path
from ipo_tui.plugins import POINTS, name_of
from ipo_tui.prompts.figures import parse_budget, parse_price
from ipo_tui.prompts.text import one_line
from ipo_tui.run.codec import converted
from ipo_tui.settings import (
    DEFAULT_MODELS,
    HELP,
    OPTIONS,
    SOURCES,
    Budget,
    Price,
    Settings,
    flag,
    is_service,
    is_switch,
)

_SWITCH = dict.fromkeys(("true", "on", "yes"), True) | dict.fromkeys(("false", "off", "no"), False)
# --steps, --patience and --budget are limits, which a run without an LLM keeps to.
_NEED_AN_LLM = (
    *("candidates", "history", "rounds", "captioner", "captions", "pictures"),
    *("price", "reasoning", "reply_tokens", "llm_device", "meta_prompt", "temperature"),
)


def with_options(settings: Settings, options: Mapping[str, str]) -> Settings:
    changes = {name: _value(name, text.strip()) for name, text in options.items()}
    if changes.get("proposer", "llm") != "llm" and settings.llm == "auto":
        changes.setdefault("llm", "none")  # a proposer needs no LLM, so none is downloaded for it
    llm = changes.get("llm", settings.llm)
    if llm != settings.llm and (
        is_service(llm) or is_service(settings.llm) or not is_service(settings.captioner)
    ):
        changes.setdefault("price", None)  # a price belongs to the service it was given for
    if changes.get("kind", settings.kind) != settings.kind:
        fit = "stock" if settings.fit == "stock" else Settings.fit
        changes = {"metric": Settings.metric, "fit": fit} | changes  # these belong to a kind
        if settings.model == DEFAULT_MODELS[settings.kind]:
            changes.setdefault("model", DEFAULT_MODELS.get(changes["kind"], settings.model))
    if changes.get("strategy", settings.strategy) != settings.strategy:
        changes.setdefault("residual", changes["strategy"] == "full")
    return replace(settings, **changes)


def refuse_without_effect(settings: Settings, given: Collection[str]) -> None:
    """Raises for a setting that the user changed, and that the other settings leave no use for."""
    causes: dict[str, str] = {}
    if settings.llm == "none":
        causes |= dict.fromkeys(_NEED_AN_LLM, "with --llm none")
    elif not is_service(settings.llm) and not is_service(settings.captioner):
        causes["price"] = "without a service"
    if settings.proposer != "llm":
        causes |= dict.fromkeys(("history", "meta_prompt"), f"with --proposer {settings.proposer}")
        causes.pop("candidates", None)
    if settings.llm == "manual" or settings.llm.startswith("anthropic:"):
        causes["temperature"] = f"with --llm {settings.llm}, which takes none"
    if settings.llm != "none" and not settings.llm_describes:
        causes["rounds"] = "where the LLM writes no class sentences"
    if is_service(settings.captioner) and settings.pictures != "on":
        causes["captioner"] = "until --pictures on lets images go to that service"
    refuse_columns_without_table(settings, given)
    for name in given:
        if name in causes and getattr(settings, name) not in (getattr(Settings, name), 0, "none", "off"):
            raise UserError(f"{flag(name)} has no effect {causes[name]}; leave it out.")
    if "residual" in given and settings.residual and settings.strategy == "ipo":
        raise UserError(
            "--residual has no effect with --strategy ipo, which finds one prompt; leave one out."
        )


def refuse_columns_without_table(settings: Settings, given: Collection[str]) -> None:
    """A column that comes from an earlier run or the defaults may have been meant for other data."""
    for name in ("image_column", "label_column"):
        if name in given and getattr(settings, name) != "auto":
            from ipo_tui.data.readers.layouts import has_columns_to_choose

            if settings.kind == "segmentation" or not has_columns_to_choose(settings.dataset):
                raise UserError(
                    f"{flag(name)} has no effect, since {settings.dataset} has no columns to choose from; "
                    "leave it out."
                )


def as_text(value: object) -> str:
    """A setting's value as `with_options` reads it."""
    if isinstance(value, list | tuple):
        row = io.StringIO()
        csv.writer(row, lineterminator="").writerow(value)
        return row.getvalue()
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def as_options(given: Mapping[str, object]) -> dict[str, str]:
    """Converts a program's keyword arguments to the text of their flags."""
    if unknown := [key for key in given if key not in HELP]:
        raise UserError(f"{unknown[0]} is no setting; choose among {', '.join(HELP)}.")
    return {name: _as_option(name, value) for name, value in given.items()}


def _as_option(name: str, value: object) -> str:
    if name in POINTS and callable(value):
        return name_of(value)
    if value is None and name in ("llm", "captioner"):
        return "none"
    if isinstance(value, Budget | Price) or (type(value).__module__ == "torch" and name.endswith("device")):
        return str(value)
    shape: Any = str | int | float | None
    if name in ("task", "model", "llm", "captioner"):
        shape = str if name == "model" else str | None
    elif is_switch(name):
        shape = str | bool | int
    elif OPTIONS[name].limits or OPTIONS[name].choices:
        shape = str | int
    elif name in ("novel", "classes", "sources", "price", "pixel_range"):
        shape |= list[str | int | float]
    return as_text(converted(value, shape, name))


def _value(name: str, text: str) -> Any:
    if name in ("budget", "price", "classes", "meta_prompt") and text in ("", "none"):
        return None
    if name == "budget":
        return parse_budget(text)
    if name == "price":
        return parse_price(text)
    if name == "meta_prompt":
        return str(typed_path(text))
    if name == "sources":
        if not set(sources := text.lower().replace(",", " ").split() or [""]) <= {*SOURCES, "none"}:
            raise UserError(f"--sources is {text!r}; give some of {','.join(SOURCES)}, or none.")
        return ",".join(sources)
    if is_switch(name):
        if text.lower() not in _SWITCH:
            raise UserError(f"{name} is {text!r}; give true or false.")
        return _SWITCH[text.lower()]
    if name == "classes" and is_name_list(text):
        return one_line(text)
    if name in ("dataset", "classes"):
        if not text:
            raise UserError("Give the folder or the manifest of your images.")
        return str(dataset_path(text) if name == "dataset" else typed_path(text))
    if not OPTIONS[name].limits or (name, text) == ("shots", "all"):
        return one_line(text)
    try:
        return int(text)
    except ValueError:
        raise UserError(f"{flag(name)} is {text!r}; give a whole number.") from None


def read_preferences(path: Path) -> dict[str, Any]:
    """Empty where there is no such file."""
    try:
        return tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from None


def config_file() -> Path:
    return home() / "config.toml"


def default_settings() -> Settings:
    table = read_preferences(path := config_file())
    try:
        return with_options(Settings(""), dict(_option(*item) for item in table.items()))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _option(key: str, value: object) -> tuple[str, str]:
    name = key.replace("-", "_")
    if name not in HELP:
        near = "".join(f", such as {each}" for each in get_close_matches(name, HELP, 1))
        raise UserError(f"{key} is no setting; use the flags of `ipo-tui run`{near}.")
    if (isinstance(value, bool) and not is_switch(name)) or not isinstance(value, str | int | float):
        raise UserError(f"give {key} a number, or its flag's text in quotes.")
    return name, str(value)


PAPER = {
    "model": "clip",
    "strategy": "ipo",
    "shots": "16",
    "steps": "100",
    "candidates": "5",
    "history": "20",
    "captioner": "auto",
    "captions": "128",
    "novel": "half",
    "metric": "accuracy",
    "fit": "stock",
    "val_shots": "0",
}


def as_in_paper(settings: Settings) -> Settings:
    """The paper has 1 and 16 shots, so a number that the user gave stays."""
    return with_options(
        settings, PAPER if settings.shots == "all" else PAPER | {"shots": str(settings.shots)}
    )


def departures(settings: Settings) -> list[str]:
    paper = as_in_paper(settings)
    llm = "a local model" if settings.llm == "auto" else settings.llm
    lines = [
        f"the LLM is {llm}, since the paper's GPT-3.5 no longer exists",
        "the meta-prompt has our own wording, the shots are our own draw, and images are scored without "
        "random crops",
    ]
    if settings.pictures_in_meta_prompt:
        lines.append("an LLM that can see gets the images in place of captions, unless --pictures is off")
    elif settings.chosen_captioner != "none":
        lines.append(f"captions are by {settings.chosen_captioner}")
    if settings.patience:
        lines.append(f"--patience is {settings.patience}, for which the paper gives no number")
    if settings.shots not in (1, 16):
        lines.append(f"--shots is {settings.shots}, not 1 or 16")
    return lines + [
        f"{flag(name)} is {getattr(settings, name)}, not {text}"
        for name, text in PAPER.items()
        if name != "shots" and getattr(settings, name) != getattr(paper, name)
    ]


def with_departures(selection: Selection, settings: Settings) -> Selection:
    """They join the warnings, which the run keeps and shows with its data."""
    split = split_departure(Path(settings.dataset), len(selection.test))
    lines = departures(settings)
    if split:
        lines.append(f"{selection.name}: {split}")
    return replace(selection, warnings=(*selection.warnings, *(f"Unlike the paper: {x}." for x in lines)))
