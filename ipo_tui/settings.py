"""The options of a run, with their defaults and limits."""

from dataclasses import dataclass
from typing import Literal

from ipo_tui.errors import UserError

# `--llm auto` is GPU_LLM, which sees images, where a GPU has room for it, and else these two.
DEFAULT_LLM = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_CAPTIONER = "local:HuggingFaceTB/SmolVLM-256M-Instruct"
GPU_LLM = "local:Qwen/Qwen3.5-4B"
SERVICES = ("openai", "anthropic")

STAGES = ("seeds", "feedback", "edits", "ensemble", "sentences")  # of the `full` strategy, in order

SOURCES = ("classes", "llm", "vocabulary")  # of class sentences, besides a person

CHOICES = {
    "strategy": ("ipo", "full"),
    "precision": ("auto", "fp32", "bf16"),
    "kind": ("classification", "segmentation"),
    "metric": ("accuracy", "balanced", "miou"),
    "fit": ("auto", "crop", "pad", "squash"),
    "pictures": ("auto", "on", "off"),
    "reasoning": ("auto", "none", "minimal", "low", "medium", "high", "xhigh", "max"),
}
# The settings that a score depends on. The others bear on the search alone.
SCORING = (
    "model",
    "device",
    "precision",
    "fit",
    "novel",
    "classes",
    "shots",
    "val_shots",
    "seed",
    "metric",
    "kind",
)
HELP = {
    "kind": "segmentation scores prompts on masks, by mIoU",
    "model": "siglip, clip, hf:REPO_OR_FOLDER, or open_clip:ARCH/TAG, :local-dir:PATH or :hf-hub:REPO",
    "device": "such as cuda:1 or cpu; auto takes the GPU with most free memory",
    "precision": "auto takes bf16 where the hardware has it",
    "fit": "how an image is made square; auto is the model's own way",
    "novel": "classes to hold out; auto is half for CoOp's layout and the demo, else none",
    "classes": "a name, and descriptions if you like, for each class",
    "shots": "training images for each class",
    "val_shots": "validation images for each class",
    "seed": "draws the shots, the split and the LLM's samples",
    "metric": "what the search maximizes; segmentation always takes miou",
    "task": "a sentence on what the images are",
    "llm": "auto, local:REPO_OR_FOLDER, openai:MODEL, anthropic:MODEL, manual or none",
    "llm_device": "where a local LLM and captioner run, such as cuda:1; auto is the scorer's device",
    "reasoning": "how hard the LLM thinks; auto leaves it to a service, and is off for a local model",
    "reply_tokens": "the most tokens in a reply, reasoning included; 0 grows it as the LLM needs",
    "pictures": "show the LLM training images; auto does at 1 shot and for `full`, in place of captions",
    "captioner": "describes training images to an LLM that gets no pictures; named like an LLM",
    "captions": "the most images that a meta-prompt shows or describes",
    "strategy": "ipo is the paper's loop; full adds word edits, ensembles and class sentences",
    "sentences": "the most sentences for a class",
    "sources": "where class sentences may come from: any of classes, llm and vocabulary",
    "rounds": "how often `full` asks the LLM about the worst classes",
    "residual": "add a fitted term for what the words cannot say; both figures are then shown",
    "steps": "stop after this many steps in all",
    "patience": "stop after this many steps without improvement; 0 never does",
    "candidates": "prompts asked for in a step",
    "history": "best prompts shown to the LLM",
    "budget": "pause after this many tokens (200k) or dollars (2usd)",
    "price": "the service's price in dollars for a million tokens",
}
_RANGES = {
    "shots": (1, 10**9),
    "val_shots": (0, 10**9),
    "seed": (0, 2**32 - 1),
    "steps": (0, 10**6),
    "patience": (0, 10**6),
    "candidates": (1, 64),
    "history": (0, 1000),
    "captions": (0, 128),
    "reply_tokens": (0, 10**6),
    "sentences": (1, 8),
    "rounds": (1, 100),
}


def _decimal(value: float) -> str:
    """Never with an exponent, so that a form can read it back."""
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
    dataset: str
    task: str = ""
    model: str = "siglip"
    llm: str = "auto"
    captioner: str = "auto"  # the default captioner at 1 shot and for `full`, none otherwise
    captions: int = 16  # the most images that a meta-prompt shows or describes
    strategy: str = "ipo"
    shots: int | Literal["all"] = 16
    val_shots: int = 0
    seed: int = 1
    novel: str = "auto"  # half, none or class names; auto is half for CoOp's layout, else none
    classes: str | None = None  # a file of class names and descriptions
    metric: str = "accuracy"
    fit: str = "auto"  # auto is the model's own preprocessing
    steps: int = 100
    patience: int = 20  # 0 never stops early
    candidates: int = 5
    history: int = 20
    device: str = "auto"
    precision: str = "auto"
    budget: Budget | None = None
    price: Price | None = None
    kind: str = "classification"
    llm_device: str = "auto"
    reasoning: str = "auto"
    reply_tokens: int = 0
    pictures: str = "auto"
    sentences: int = 5
    sources: str = ",".join(SOURCES)
    rounds: int = 3
    residual: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise UserError(f"--{name} is {getattr(self, name)!r}; choose one of {', '.join(choices)}.")
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value != "all" and not low <= value <= high:
                flag = name.replace("_", "-")
                raise UserError(f"--{flag} is {value}; give a number from {low} to {high:,}.")
        if not set(self.sources.split(",")) <= {*SOURCES, "none"}:
            raise UserError(f"--sources is {self.sources!r}; give some of {','.join(SOURCES)}, or none.")
        if self.kind == "segmentation":
            self._fit_to_segmentation()
        elif self.metric == "miou":
            raise UserError("--metric miou needs masks; add --kind segmentation.")

    def _fit_to_segmentation(self) -> None:
        if self.metric == "balanced":
            raise UserError("Segmentation is scored by mIoU, which weighs classes alike; drop --metric.")
        if self.fit not in ("auto", "squash"):
            raise UserError("Segmentation squashes an image, so that patches cover its mask; drop --fit.")
        object.__setattr__(self, "metric", "miou")

    @property
    def chosen_captioner(self) -> str:
        """For an LLM that gets no pictures."""
        if self.captioner != "auto":
            return self.captioner
        if self.llm == "none" or not self._wants_images:
            return "none"
        return GPU_LLM if self.llm == GPU_LLM else DEFAULT_CAPTIONER

    @property
    def allows_pictures(self) -> bool:
        """A service gets none where the user has named another captioner, or none, to keep images here."""
        if self.llm in ("none", DEFAULT_LLM) or self.pictures == "off":
            return False
        return self.pictures == "on" or not is_service(self.llm) or self.captioner in ("auto", self.llm)

    @property
    def pictures_in_meta_prompt(self) -> bool:
        wanted = self.pictures == "on" or (self.captioner == "auto" and self._wants_images)
        return self.allows_pictures and wanted and self.captions > 0

    @property
    def _wants_images(self) -> bool:
        return self.shots == 1 or self.strategy == "full" or self.pictures == "on"


def is_service(spec: str) -> bool:
    """Whether text and images are sent to a server."""
    return spec.partition(":")[0] in SERVICES
