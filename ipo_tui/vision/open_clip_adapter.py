"""The `Encoder` for models of open_clip."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import open_clip
from open_clip.tokenizer import DEFAULT_CONTEXT_LENGTH, HFTokenizer
from open_clip.transformer import QuickGELU, ResidualAttentionBlock, VisionTransformer
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import linear
from transformers import dynamic_module_utils

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.vision.encoder import Preprocessing
from ipo_tui.vision.model_files import fetch, weight_files, weights_digest
from ipo_tui.vision.patch_tower import CLASS_TOKEN, POOLING_HEAD, PatchTower
from ipo_tui.vision.specs import REQUIRED_FILES, WEIGHT_FILES, ModelSpec
from ipo_tui.vision.text_tower import Ids, Layer, TextTower, padded, up_to

_HUB_WEIGHTS = WEIGHT_FILES["open_clip"]
_LOCAL_FORM = "open_clip:local-dir:PATH"
_TOKENIZER_FILES = ("tokenizer_config.json",)
_FITS = {"shortest": "crop", "longest": "pad", "squash": "squash"}


class OpenClipEncoder:
    def __init__(self, spec: ModelSpec, progress: Progress) -> None:
        # open_clip leaves it to transformers to ask whether a repository's code may run. This answers no.
        dynamic_module_utils.TIME_OUT_REMOTE_CODE = 0
        name, options, files = (
            _tagged(spec.name, progress) if spec.source == "tag" else _saved(spec, progress)
        )
        progress("Loading the model")
        model = open_clip.create_model(name, require_pretrained=True, weights_only=True, **options)
        if not hasattr(model, "encode_text") or not hasattr(model, "encode_image"):
            raise UserError(f"{spec.name} does not embed both images and texts; choose another --model.")
        self._model: Any = model
        self._tokenizer = _tokenizer(name, spec, progress)
        self.model: nn.Module = model
        self.visual: nn.Module = model.visual
        architecture = [open_clip.get_model_config(name), options.get("force_quick_gelu", False)]
        self.weights = weights_digest(json.dumps(architecture, sort_keys=True), files)
        self.logit_scale: float = model.logit_scale.exp().item()
        self.limit: int = self._tokenizer.context_length
        self.padding: int = self._tokenizer.pad_token_id or 0
        self.preprocessing = _preprocessing(open_clip.get_model_preprocess_cfg(model))

    def tokenize(self, text: str) -> Ids:
        return tuple(self._tokenizer.encode(text, add_special_tokens=True))

    def decode(self, ids: Ids) -> str:
        return str(self._tokenizer.decode(list(ids), skip_special_tokens=True)).strip()

    def text_tower(self) -> TextTower | None:
        text = getattr(self._model, "text", self._model)
        blocks = getattr(getattr(text, "transformer", None), "resblocks", [])
        plain = {(type(block), type(block.ls_1)) for block in blocks} == {
            (ResidualAttentionBlock, nn.Identity)
        }
        if not plain or getattr(text, "cls_emb", None) is not None or getattr(text, "use_pad_mask", False):
            return None
        own = text is self._model  # CLIP holds its text tower's parts itself, under other names
        pool, end = (text.text_pool_type, text.text_eos_id) if own else (text.pool_type, text.eos_id)
        causal = text.attn_mask is not None
        if pool == "last":
            needed = padded(self.padding, self.limit)
        elif causal and pool in ("argmax", "eos"):
            needed = up_to(end if pool == "eos" else None)
        else:
            return None

        def head(pooled: Tensor) -> Any:
            pooled, projection = text.ln_final(pooled), text.text_projection
            if projection is None:
                return pooled
            return projection(pooled) if isinstance(projection, nn.Linear) else pooled @ projection

        return TextTower(
            causal=causal,
            needed=needed,
            embed=lambda tokens, positions: (
                text.token_embedding(tokens) + text.positional_embedding[positions]
            ),
            layers=tuple(map(_layer, blocks)),
            head=head,
        )

    def patch_tower(self) -> PatchTower | None:
        visual = self._model.visual
        if type(visual) is VisionTransformer and visual.attn_pool is None:
            block = visual.transformer.resblocks[-1]
            if type(block) is not ResidualAttentionBlock or type(block.ls_1) is not nn.Identity:
                return None
            return PatchTower(
                self.encode_images,
                block,
                _layer(block),
                lambda tokens: visual.ln_post(tokens) @ visual.proj,
                visual.grid_size,
                CLASS_TOKEN,
            )
        trunk: Any = getattr(visual, "trunk", None)  # open_clip's SigLIP is a model of timm
        if getattr(trunk, "global_pool", None) != "map" or type(trunk).__name__ != "VisionTransformer":
            return None
        block = trunk.blocks[-1]
        if {type(block.ls1), type(block.attn.q_norm)} != {nn.Identity}:
            return None
        return PatchTower(
            self.encode_images,
            block,
            _timm_layer(block),
            lambda tokens: visual.head(trunk.forward_head(trunk.norm(tokens)[:, None])),
            trunk.patch_embed.grid_size,
            POOLING_HEAD,
        )

    def encode_texts(self, texts: Sequence[str]) -> Tensor:
        ids = self._tokenizer(list(texts)).to(self._model.logit_scale.device)
        embeddings: Tensor = self._model.encode_text(ids)
        return embeddings

    def encode_images(self, pixels: Tensor) -> Tensor:
        embeddings: Tensor = self._model.encode_image(pixels)
        return embeddings


def _saved(spec: ModelSpec, progress: Progress) -> tuple[str, dict[str, Any], list[Path]]:
    """The name and options that load a folder or a repository, and its weight files."""
    folder = Path(spec.name)
    if spec.source == "repo":
        download = partial(fetch, spec.name, _HUB_WEIGHTS, _LOCAL_FORM, progress)
        folder = download(REQUIRED_FILES["open_clip"])
        if _tokenizer_repo(f"local-dir:{folder}"):
            folder = download(_TOKENIZER_FILES)
    weight_files(folder, ("*.safetensors", "*.bin", "*.pth"))
    return f"local-dir:{folder}", {}, [Path(open_clip.factory._find_checkpoint_in_dir(folder))]


def _tagged(name: str, progress: Progress) -> tuple[str, dict[str, Any], list[Path]]:
    """The name and options that load ARCH/TAG, and its weight files.

    The files are fetched here, since open_clip would ask the hub at every load, and draw progress bars.
    """
    architecture, tag = name.split("/")
    card = open_clip.get_pretrained_cfg(architecture, tag)
    if not card:
        tags = (
            open_clip.list_pretrained_tags_by_model(architecture)
            if architecture in open_clip.list_models()
            else []
        )
        advice = f"its tags are {', '.join(tags)}" if tags else "open_clip.list_pretrained() lists them"
        raise UserError(f"open_clip has no weights {tag} for {architecture}; {advice}.")
    repo, _, file = card["hf_hub"].rpartition("/")
    names = (file,) if file else _HUB_WEIGHTS
    files = weight_files(fetch(repo, names, _LOCAL_FORM, progress), names)
    # With the wrong activation, OpenAI's weights load and lose accuracy.
    options = {"force_quick_gelu": card.get("quick_gelu", False), "force_preprocess_cfg": card}
    return architecture, {"pretrained": str(files[0]), **options}, files


def _tokenizer_repo(name: str) -> str | None:
    repo: str | None = open_clip.get_model_config(name).get("text_cfg", {}).get("hf_tokenizer_name")
    return repo


def _tokenizer(name: str, spec: ModelSpec, progress: Progress) -> Any:
    """The model's tokenizer. One that a tag names on the hub is fetched, and opened as a folder.

    By its name, transformers would ask the hub at every load, or else want a model's config.json beside it.
    """
    if spec.source != "tag" or not (repo := _tokenizer_repo(name)):
        return open_clip.get_tokenizer(name)
    text = open_clip.get_model_config(name)["text_cfg"]
    return HFTokenizer(
        str(fetch(repo, _TOKENIZER_FILES, _LOCAL_FORM, progress)),
        context_length=text.get("context_length", DEFAULT_CONTEXT_LENGTH),
        tokenizer_mode=text.get("tokenizer_mode"),
        **text.get("tokenizer_kwargs", {}) | {"trust_remote_code": False},
    )


def _preprocessing(config: dict[str, Any]) -> Preprocessing:
    size = config["size"]
    height, width = (size, size) if isinstance(size, int) else size
    bilinear = config["interpolation"] == "bilinear"
    return Preprocessing(
        fit=_FITS[config["resize_mode"]],
        width=width,
        height=height,
        resample=int(Image.Resampling.BILINEAR if bilinear else Image.Resampling.BICUBIC),
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
        shortest_edge=max(width, height),
        centre="round",
    )


def _layer(block: Any) -> Layer:
    attention = block.attn

    def before(states: Tensor) -> Sequence[Tensor]:
        return linear(block.ln_1(states), attention.in_proj_weight, attention.in_proj_bias).chunk(3, dim=-1)

    up, activation, down = block.mlp
    quick = isinstance(activation, QuickGELU)
    return Layer(
        attention.num_heads, before, attention.out_proj, block.ln_2, up, None if quick else activation, down
    )


def _timm_layer(block: Any) -> Layer:
    attention, mlp = block.attn, block.mlp

    def before(states: Tensor) -> Any:
        return attention.qkv(block.norm1(states)).chunk(3, dim=-1)

    return Layer(attention.num_heads, before, attention.proj, block.norm2, mlp.fc1, mlp.act, mlp.fc2)
