"""Keeps released import paths, arguments and action names working. Aliases stand beside their targets."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

FORMER_ACTIONS = {"why": "mistakes"}
# Each of these modules was one folder further up.
_IN_FOLDERS = {
    "datasets.readers": "coop folders layouts manifests text_indexes locator mask_layouts known",
    "datasets.segmentation": "masks masked mask_classes painting",
    "datasets.splitting": "draws splits novel",
    "llm.services": "chat faults service",
    "llm.local_models": "branches hub loading local writer",
    "vision.encoders": "encoder hub open_clip_adapter transformers_adapter packing patch_tower "
    "text_tower preprocessing weights",
    "vision.caches": "cache image_embeddings text_embeddings",
    "vision.scorers": "scorer classification segmentation upsampling prediction mask_prediction",
}
_MODULES = {
    "llm.waiting": "waiting",
    "llm.drafts": "llm.local_models.decoding",
    "datasets.findings": "datasets.cautions",
    "worker.desk": "worker.dispatcher",
} | {
    f"{folder.partition('.')[0]}.{name}": f"{folder}.{name}"
    for folder, names in _IN_FOLDERS.items()
    for name in names.split()
}


class FormerPaths:
    """Gives the very module under its former path. The bases in `importlib.abc` would slow every start."""

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, rest = fullname.partition(".")
        return ModuleSpec(fullname, cast(Any, self)) if package == "ipo_tui" and rest in _MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's default will do."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = import_module(f"ipo_tui.{_MODULES[name.partition('.')[2]]}")


def former_argument(former: str, name: str) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **{name if key == former else key: value for key, value in kwargs.items()})

        return cast(F, call)

    return decorate
