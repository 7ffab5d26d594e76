"""The `Encoder` for CLIP and SigLIP checkpoints of transformers."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import linear

from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress
from ipo_tui.vision.encoder import Preprocessing
from ipo_tui.vision.model_files import fetch, weight_files, weights_digest
from ipo_tui.vision.patch_tower import CLASS_TOKEN, POOLING_HEAD, PatchTower
from ipo_tui.vision.specs import REQUIRED_FILES, WEIGHT_FILES, ModelSpec
from ipo_tui.vision.text_tower import Ids, Layer, TextTower, padded, up_to

_WEIGHTS = WEIGHT_FILES["transformers"]
_MODELS = {"clip": "CLIPModel", "siglip": "SiglipModel"}
_PROCESSORS = {"clip": "CLIPImageProcessorPil", "siglip": "SiglipImageProcessorPil"}


class TransformersEncoder:
    def __init__(self, spec: ModelSpec, progress: Progress) -> None:
        folder = (
            Path(spec.name)
            if spec.source == "folder"
            else fetch(spec.name, _WEIGHTS, "hf:FOLDER", progress, REQUIRED_FILES["transformers"])
        )
        progress("Loading the model")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        config = json.loads((folder / "config.json").read_bytes())
        self._kind = config.get("model_type")
        if self._kind not in _MODELS:
            raise UserError(f"{folder} holds a {self._kind} model; give a CLIP or SigLIP checkpoint.")
        files = weight_files(folder, _WEIGHTS)
        model, report = getattr(transformers, _MODELS[self._kind]).from_pretrained(
            folder,
            dtype=torch.float32,
            use_safetensors=files[0].suffix == ".safetensors",
            weights_only=True,
            local_files_only=True,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):  # transformers would leave them random
            raise UserError(f"{folder} lacks weights such as {missing[0]}; give a complete checkpoint.")
        self._model: Any = model
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        )
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):  # what it builds from no files
            raise UserError(f"{folder} has no tokenizer; save the checkpoint's tokenizer there too.")
        self.padding: int = self._tokenizer.pad_token_id
        self.model: nn.Module = model
        self.visual: nn.Module = model.vision_model
        self.weights = weights_digest(json.dumps(config, sort_keys=True), files)
        self.logit_scale: float = model.logit_scale.exp().item()
        self.limit: int = model.config.text_config.max_position_embeddings
        processor = getattr(transformers, _PROCESSORS[self._kind]).from_pretrained(
            folder, local_files_only=True
        )
        side = model.config.vision_config.image_size
        self.preprocessing = Preprocessing(
            fit="crop" if processor.do_center_crop and processor.size.shortest_edge else "squash",
            width=side,
            height=side,
            resample=int(processor.resample),
            mean=tuple(processor.image_mean),
            std=tuple(processor.image_std),
            shortest_edge=processor.size.shortest_edge or side,
            centre="floor",
        )

    def tokenize(self, text: str) -> Ids:
        # SigLIP 2 was trained on lower case, which some of its tokenizers do not enforce.
        text = text.lower() if self._kind == "siglip" else text
        return tuple(self._tokenizer(text, truncation=False, verbose=False)["input_ids"])

    def decode(self, ids: Ids) -> str:
        tokenizer = self._tokenizer
        frame = {tokenizer.bos_token_id, tokenizer.eos_token_id}  # an unknown token should show
        return str(tokenizer.decode([token for token in ids if token not in frame])).strip()

    def text_tower(self) -> TextTower:
        text = self._model.text_model
        causal = self._kind == "clip"
        if causal:  # transformers takes an end token of 2 for the mark of an old, wrong configuration
            needed = up_to(None if text.eos_token_id == 2 else text.eos_token_id)
        else:
            needed = padded(self.padding, self.limit)
        projection = self._model.text_projection if causal else text.head
        return TextTower(
            causal=causal,
            needed=needed,
            embed=lambda tokens, positions: text.embeddings(tokens[:, None], positions[:, None])[:, 0],
            layers=tuple(map(_layer, text.encoder.layers)),
            head=lambda pooled: projection(text.final_layer_norm(pooled)),
        )

    def patch_tower(self) -> PatchTower:
        vision, clip = self._model.vision_model, self._kind == "clip"
        block, side = vision.encoder.layers[-1], vision.config.image_size // vision.config.patch_size

        def head(tokens: Tensor) -> Any:
            tokens = vision.post_layernorm(tokens)
            return self._model.visual_projection(tokens) if clip else _pooled_alone(vision.head, tokens)

        recipe = CLASS_TOKEN if clip else POOLING_HEAD
        return PatchTower(self.encode_images, block, _layer(block), head, (side, side), recipe)

    def encode_texts(self, texts: Sequence[str]) -> Tensor:
        rows = [padded(self.padding, self.limit)(self.tokenize(text)) for text in texts]
        # No attention mask: SigLIP was trained to read its padding, and CLIP never looks ahead at it.
        ids = torch.tensor(rows, device=self._model.device)
        embeddings: Tensor = self._model.get_text_features(input_ids=ids).pooler_output
        return embeddings

    def encode_images(self, pixels: Tensor) -> Tensor:
        embeddings: Tensor = self._model.get_image_features(pixel_values=pixels).pooler_output
        return embeddings


def _pooled_alone(head: Any, tokens: Tensor) -> Any:
    """SigLIP's pooling head on each of the tokens [n, width]. Attention over one token gives its value.

    The head's own code would multiply [n, 1, 1] by [n, 1, width], for which torch on CUDA compiles a kernel.
    """
    attention, width = head.attention, head.attention.embed_dim
    values = linear(tokens, attention.in_proj_weight[-width:], attention.in_proj_bias[-width:])
    pooled = attention.out_proj(values)
    return pooled + head.mlp(head.layernorm(pooled))


def _layer(block: Any) -> Layer:
    attention = block.self_attn

    def before(states: Tensor) -> Sequence[Tensor]:
        normed = block.layer_norm1(states)
        return attention.q_proj(normed), attention.k_proj(normed), attention.v_proj(normed)

    mlp = block.mlp
    activation = None if mlp.config.hidden_act == "quick_gelu" else mlp.activation_fn
    return Layer(
        attention.num_heads, before, attention.out_proj, block.layer_norm2, mlp.fc1, activation, mlp.fc2
    )
