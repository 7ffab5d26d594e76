"""The options of a run, with their defaults and limits."""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from ipo_tui.errors import UserError
from ipo_tui.kinds import Feature, kind_of
from ipo_tui.plugins import check_plugin_name, is_plugin

T = TypeVar("T")

# `--llm auto` is GPU_LLM, which sees images, if a GPU has room. Otherwise the two defaults serve.
DEFAULT_LLM = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_CAPTIONER = "local:HuggingFaceTB/SmolVLM-256M-Instruct"
GPU_LLM = "local:Qwen/Qwen3.5-4B"
# SigLIP 2 classifies better, but its patches hardly follow the words.
DEFAULT_MODELS = {"classification": "siglip2", "segmentation": "siglip"}
SERVICES = ("openai", "anthropic")

STAGES = ("seeds", "feedback", "ensemble", "sentences")  # of the `full` strategy, in order

SOURCES = ("classes", "llm")  # of class sentences, besides a person


@dataclass(frozen=True)
class Option:
    """How a setting is given: as a flag, in a form, in the config and sweep files, and to the API."""

    help: str
    metavar: str = "N"
    choices: tuple[str, ...] = ()
    limits: tuple[int, int] | None = None
    scoring: bool = False  # whether scores depend on the setting, and not only the search
    tunable: bool = False  # whether the setting may change during a run


def _option(default: T, help: str, metavar: str = "N", **facts: Any) -> T:
    return field(default=default, metadata={"option": Option(help, metavar, **facts)})


def _decimal(value: float) -> str:
    """The number without an exponent, so that a form can read it back."""
    return f"{value:.9f}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class Budget:
    amount: float
    unit: Literal["tokens", "usd"]

    def __str__(self) -> str:
        return f"${_decimal(self.amount)}" if self.unit == "usd" else f"{self.amount:,.0f} tokens"


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float

    def __str__(self) -> str:
        return f"{_decimal(self.input)},{_decimal(self.output)}"


@dataclass(frozen=True)
class Settings:
    """The settings of a run. `OPTIONS` has the help text and the limits of each."""

    dataset: str
    task: str = _option("", "a sentence on what the images are", "TEXT")
    model: str = _option(
        DEFAULT_MODELS["classification"],
        "siglip2, siglip, clip, hf:REPO_OR_FOLDER, or open_clip:ARCH/TAG, :local-dir:PATH or :hf-hub:REPO",
        "MODEL",
        scoring=True,
        tunable=True,
    )
    llm: str = _option(
        "auto",
        "auto, local:REPO_OR_FOLDER, openai:MODEL, anthropic:MODEL, python:MODULE.FUNCTION, manual or none",
        "LLM",
        tunable=True,
    )
    captioner: str = _option(
        "auto",
        "describes training images to an LLM that gets no pictures; named like an LLM",
        "LLM",
        tunable=True,
    )
    captions: int = _option(16, "the most images that a meta-prompt shows or describes", limits=(0, 128))
    strategy: str = _option(
        "full",
        "full finds class sentences and templates, and adds examples; ipo is the paper's loop alone",
        choices=("full", "ipo"),
    )
    shots: int | Literal["all"] = _option(
        "all", "training images for each class", "N|all", limits=(1, 10**9), scoring=True
    )
    val_shots: int = _option(0, "validation images for each class", limits=(0, 10**9), scoring=True)
    seed: int = _option(
        1, "draws the shots, the split and the LLM's samples", limits=(0, 2**32 - 1), scoring=True
    )
    novel: str = _option(
        "auto",
        "classes that the search never sees, to test on: half, or their names; auto is none",
        "half|none|NAMES",
        scoring=True,
    )
    classes: str | None = _option(
        None,
        "a file with each class's name and descriptions; for images without labels, also a,b,c",
        "FILE|NAMES",
        scoring=True,
    )
    metric: str = _option(
        "accuracy",
        "what the search maximizes; segmentation always takes miou, and tags take map",
        choices=("accuracy", "balanced", "miou", "map"),
        scoring=True,
    )
    fit: str = _option(
        "auto",
        "how an image is made square; auto keeps a long one whole, and stock is the model's own reading",
        choices=("auto", "crop", "pad", "squash", "stock"),
        scoring=True,
    )
    steps: int = _option(100, "stop after this many steps in all", limits=(0, 10**6), tunable=True)
    patience: int = _option(
        20, "stop after this many steps without improvement; 0 never does", limits=(0, 10**6), tunable=True
    )
    candidates: int = _option(5, "prompts asked for in a step", limits=(1, 64), tunable=True)
    history: int = _option(20, "best prompts shown to the LLM", limits=(0, 1000))
    device: str = _option(
        "auto",
        "such as cuda:1 or cpu; auto takes the GPU with most free memory",
        "DEVICE",
        scoring=True,
        tunable=True,
    )
    precision: str = _option(
        "auto", "auto takes bf16 where the hardware has it", choices=("auto", "fp32", "bf16"), scoring=True
    )
    budget: Budget | None = _option(
        None, "pause after this many tokens (200k) or dollars (2usd)", "AMOUNT", tunable=True
    )
    price: Price | None = _option(
        None, "the service's price in dollars for a million tokens", "IN,OUT", tunable=True
    )
    kind: str = _option(
        "classification",
        "segmentation scores prompts on masks, by mIoU; its default model is siglip",
        choices=("classification", "segmentation"),
        scoring=True,
    )
    llm_device: str = _option(
        "auto",
        "where a local LLM and captioner run, such as cuda:1; auto is the scorer's device",
        "DEVICE",
        tunable=True,
    )
    reasoning: str = _option(
        "auto",
        "how hard the LLM thinks; auto leaves it to a service, and is off for a local model",
        choices=("auto", "none", "minimal", "low", "medium", "high", "xhigh", "max"),
        tunable=True,
    )
    reply_tokens: int = _option(
        0,
        "the most tokens in a reply, reasoning included; 0 grows it as the LLM needs",
        limits=(0, 10**6),
        tunable=True,
    )
    pictures: str = _option(
        "auto",
        "show the LLM training images; auto does for a local LLM, and never for a service",
        choices=("auto", "on", "off"),
        tunable=True,
    )
    sentences: int = _option(5, "the most sentences for a class", limits=(1, 8), tunable=True)
    sources: str = _option(
        ",".join(SOURCES),
        "where class sentences may come from: classes, llm, both or none",
        "LIST",
        tunable=True,
    )
    rounds: int = _option(
        3, "how often `full` asks the LLM about the worst classes", limits=(1, 100), tunable=True
    )
    residual: bool = _option(
        True, "add the training images as examples; --no-residual ships the words alone", tunable=True
    )
    pixel_range: str = _option(
        "auto",
        "the values of black and white in 16-bit and float images; auto measures the data",
        "LOW,HIGH",
        scoring=True,
    )
    backdrop: str = _option(
        "auto",
        "the colour behind what is transparent; auto is white, unless that hides images",
        choices=("auto", "white", "black", "grey"),
        scoring=True,
    )
    image_column: str = _option(
        "auto", "the column of a table that names the images; auto finds it", "NAME", scoring=True
    )
    label_column: str = _option(
        "auto", "the column of a table that holds the labels; auto finds it", "NAME", scoring=True
    )
    meta_prompt: str | None = _option(None, "a text file with the meta-prompt's template", "FILE")
    temperature: str = _option(
        "auto", "how freely the LLM samples, from 0 to 2; auto is the model's own", "NUMBER", tunable=True
    )
    proposer: str = _option(
        "llm", "what writes the loop's prompts: llm, random or python:MODULE.FUNCTION", "NAME", tunable=True
    )
    score: str = _option(
        "metric", "what ranks the prompts: metric, loss or python:MODULE.FUNCTION", "NAME", tunable=True
    )
    as_shown: bool = False  # `PixelRule.as_shown`. No option: a run gets it when it is created

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            value, (low, high) = getattr(self, name), option.limits or (0, 0)
            if option.choices and value not in option.choices:
                raise UserError(f"{flag(name)} is {value!r}; choose one of {', '.join(option.choices)}.")
            if option.limits and value != "all" and not low <= value <= high:
                raise UserError(f"{flag(name)} is {value}; give a number from {low} to {high:,}.")
        parse_pixel_range(self.pixel_range)
        parse_temperature(self.temperature)
        for name, built_in in (("proposer", ("llm", "random")), ("score", ("metric", "loss"))):
            if is_plugin(value := getattr(self, name)):
                check_plugin_name(value)
            elif value not in built_in:
                raise UserError(
                    f"{flag(name)} is {value!r}; give {', '.join(built_in)} or python:MODULE.FUNCTION."
                )
        if self.kind == "segmentation":
            self._fit_to_segmentation()
        elif self.metric == "miou":
            raise UserError("--metric miou needs masks; add --kind segmentation.")
        if self.score != "metric":
            kind_of(self.metric).require(Feature.ONE_LABEL, "--score")

    def _fit_to_segmentation(self) -> None:
        if self.metric in ("balanced", "map"):
            raise UserError("Segmentation is scored by mIoU, which weighs classes alike; drop --metric.")
        if self.fit not in ("auto", "squash", "stock"):
            raise UserError("Segmentation squashes an image, so that patches cover its mask; drop --fit.")
        object.__setattr__(self, "metric", "miou")

    @property
    def image_fit(self) -> str:
        """How the model's images are made square."""
        return kind_of(self.metric).fit or self.fit

    @property
    def has_loop(self) -> bool:
        """Whether anything proposes prompts step by step."""
        return self.llm != "none" or self.proposer != "llm"

    @property
    def chosen_captioner(self) -> str:
        """The captioner to use when the LLM gets no pictures, or "none"."""
        if self.captioner != "auto":
            return "none" if is_service(self.captioner) and self.pictures != "on" else self.captioner
        if self.llm == "none" or is_plugin(self.llm) or not self._wants_images:
            return "none"
        return GPU_LLM if self.llm == GPU_LLM else DEFAULT_CAPTIONER

    @property
    def allows_pictures(self) -> bool:
        """Whether the LLM may be shown images. A service or a function needs `--pictures on`."""
        if self.llm in ("none", DEFAULT_LLM) or self.pictures == "off":
            return False
        return self.pictures == "on" or not (is_service(self.llm) or is_plugin(self.llm))

    @property
    def scores_descriptions(self) -> bool:
        return self.strategy == "full" and "classes" in self.sources.split(",")

    @property
    def llm_describes(self) -> bool:
        """Whether the LLM is asked for class sentences. The default LLM writes too many false ones."""
        return self.llm not in ("none", DEFAULT_LLM) and "llm" in self.sources.split(",")

    @property
    def pictures_in_meta_prompt(self) -> bool:
        wanted = self.pictures == "on" or (self.captioner == "auto" and self._wants_images)
        return self.allows_pictures and wanted and self.captions > 0

    @property
    def _wants_images(self) -> bool:
        return self.shots == 1 or self.strategy == "full" or self.pictures == "on"


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"] for each in fields(Settings) if each.metadata
}
HELP = {name: option.help for name, option in OPTIONS.items()}
CHOICES = {name: option.choices for name, option in OPTIONS.items() if option.choices}
SCORING = tuple(name for name, option in OPTIONS.items() if option.scoring)
TUNABLE = tuple(name for name, option in OPTIONS.items() if option.tunable)


def parse_pixel_range(text: str) -> tuple[float, float] | None:
    if text == "auto":
        return None
    with suppress(ValueError):
        low, high = map(float, text.split(","))
        if -1e30 < low < high < 1e30:
            return low, high
    raise UserError(f"--pixel-range is {text!r}; give the values of black and white, as in 0,4095, or auto.")


def parse_temperature(text: str) -> float | None:
    if text == "auto":
        return None
    with suppress(ValueError):
        if 0 <= float(text) <= 2:
            return float(text)
    raise UserError(f"--temperature is {text!r}; give a number from 0 to 2, or auto.")


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def is_switch(name: str) -> bool:
    return isinstance(getattr(Settings, name, None), bool)


def is_service(spec: str) -> bool:
    """Whether text and images are sent to a server."""
    return spec.partition(":")[0] in SERVICES
