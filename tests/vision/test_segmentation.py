"""Patch embeddings against the libraries' own layers, and mIoU against scikit-learn."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import open_clip
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from sklearn.metrics import confusion_matrix, jaccard_score, recall_score
from torch.nn.functional import cross_entropy, interpolate, normalize

from ipo_tui.analysis.confusion import recall
from ipo_tui.data.selector import select
from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import SEED, PromptSet, Sentence
from ipo_tui.search.scoring import scoring_of
from ipo_tui.settings import Settings
from ipo_tui.vision.embedder import load_embedder, load_encoder
from ipo_tui.vision.patch_tower import PatchRecipe
from ipo_tui.vision.segmentation import SegmentationScorer
from tests.data.scenes import save_mask, scene, scenes
from tests.vision.stock import assert_same
from tests.vision.words import class_embeddings

PIXELS = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
SETS = [SEED, PromptSet(("x <CLASS>", "<CLASS>!"), (Sentence("background", "the dark", 0.7),))]


def saved_open_clip(folder, vision):
    config = {"embed_dim": 32, "vision_cfg": vision, "text_cfg": {"width": 32, "heads": 2, "layers": 1}}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return f"open_clip:local-dir:{folder}"


def unchanged(encoder):
    tower = replace(encoder.patch_tower(), recipe=PatchRecipe("stock", residual=True))
    return tower.encode(PIXELS).flatten(1, 2)


@torch.no_grad()
def test_with_the_last_layer_unchanged_a_patch_is_the_librarys_own_token(models):
    encoder = load_encoder(models["clip"])
    tokens = encoder.visual.post_layernorm(encoder.visual(PIXELS).last_hidden_state[:, 1:])
    assert_same(unchanged(encoder), normalize(encoder.model.visual_projection(tokens), dim=-1))

    encoder = load_encoder(models["siglip"])
    tokens = encoder.visual(PIXELS).last_hidden_state
    pooled = torch.stack([encoder.visual.head(tokens[:, [place]]) for place in range(16)], 1)
    assert_same(unchanged(encoder), normalize(pooled, dim=-1))

    encoder = load_encoder(models["open_clip"])
    ours, encoder.visual.output_tokens = unchanged(encoder), True
    assert_same(ours, normalize(encoder.visual(PIXELS)[1] @ encoder.visual.proj, dim=-1))


@torch.no_grad()
def test_open_clips_siglip_pools_each_patch_with_its_own_head(tmp_path, monkeypatch):
    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, depth=2, embed_dim=48))
    vision = {"timm_model_name": "vit_base_patch16_siglip_224", "timm_pool": "map", "timm_proj": "linear"}
    encoder = load_encoder(saved_open_clip(tmp_path, vision))
    encoder.model.eval()
    pixels, trunk = interpolate(PIXELS, 224), encoder.visual.trunk
    ours = replace(encoder.patch_tower(), recipe=PatchRecipe("stock", residual=True)).encode(pixels)
    token = trunk.forward_features(pixels)[:, [trunk.num_prefix_tokens + 14 + 3]]
    assert_same(ours[:, 1, 3], normalize(encoder.visual.head(trunk.forward_head(token))))


@torch.no_grad()
def test_clip_takes_clearclips_last_layer(models):
    """Stock attention, given the queries' weights for its keys, and nothing else of the layer."""
    encoder = load_encoder(models["clip"])
    ours, vision = encoder.patch_tower().encode(PIXELS), encoder.visual
    states, last = vision(PIXELS, output_hidden_states=True).hidden_states[-2], vision.encoder.layers[-1]
    last.self_attn.k_proj = last.self_attn.q_proj
    tokens = vision.post_layernorm(last.self_attn(last.layer_norm1(states))[0][:, 1:])
    assert_same(ours.flatten(1, 2), normalize(encoder.model.visual_projection(tokens), dim=-1))


@pytest.mark.parametrize(
    "vision",
    [
        {"layers": [1, 1, 1, 1], "width": 8, "image_size": 32},
        {"layers": 1, "width": 64, "image_size": 32, "ls_init_value": 0.1},
        {"timm_model_name": "test_vit3", "timm_pool": "map", "timm_proj": "linear", "image_size": 160},
    ],
    ids=["resnet", "layer scale", "timm with layer scale"],
)
def test_a_model_without_a_plain_last_layer_says_so(tmp_path, vision):
    model = saved_open_clip(tmp_path, vision)
    with pytest.raises(UserError, match="no patch embeddings"):
        load_embedder(model, "cpu", "fp32", "squash").patches(tmp_path, [])


@pytest.fixture
def selection(tmp_path):
    return select(Settings(str(scenes(tmp_path / "data")), kind="segmentation", shots=3, novel="blue"))


def by_hand(embedder, selection, samples, labels, prompt_set, size=None):
    """Truth [pixels] and logits [pixels, classes] of the pixels of these classes."""
    root, truths, logits = Path(selection.root), [], []
    vectors = class_embeddings(embedder, [selection.classes[label] for label in labels], prompt_set)
    for sample, patches in zip(samples, embedder.patches(root, samples), strict=True):
        mask = torch.tensor(np.array(Image.open(root / sample.mask.path)))[None, None]
        mask = (interpolate(mask, size, mode="nearest-exact") if size else mask)[0, 0]
        scores = (embedder.logit_scale * patches @ vectors.T).permute(2, 0, 1)[None]
        known = torch.isin(mask, torch.tensor(labels))
        truths.append(mask[known].long())
        logits.append(interpolate(scores, mask.shape, mode="bilinear")[0][:, known].T)
    return torch.cat(truths), torch.cat(logits)


@pytest.mark.parametrize("model", ["open_clip", "clip", "siglip"])
def test_test_figures_are_scikit_learns_over_every_pixel(models, model, selection, monkeypatch):
    monkeypatch.setattr("ipo_tui.vision.segmentation._MOST_LOGITS", 1000)  # several bands an image
    embedder = load_embedder(models[model], "cpu", "fp32", "squash")
    evaluated = scoring_of(embedder, selection, selection.classes, "miou").on_test(SETS)
    for prompt_set, row in zip(SETS, evaluated.rows, strict=True):
        truth, logits = by_hand(embedder, selection, selection.test, [0, 1, 2, 3], prompt_set)
        ious = 100 * jaccard_score(truth, logits.argmax(1), average=None)
        base, novel = ious[:3].mean(), ious[3]
        assert (row.base, row.novel, row.overall) == pytest.approx((base, novel, ious.mean()), abs=0.02)
        assert row.h == pytest.approx(2 * base * novel / (base + novel), abs=0.02)
        assert row.balanced == pytest.approx(
            100 * recall_score(truth, logits.argmax(1), average="macro"), abs=0.02
        )
    assert evaluated.base_images + evaluated.novel_images == len(selection.test)


def test_the_search_scores_the_base_classes_pixels_alone(models, selection):
    embedder = load_embedder(models["open_clip"], "cpu", "fp32", "squash")
    scorer = scoring_of(embedder, selection, selection.classes, "miou").scorers.train
    for prompt_set, score in zip(SETS, scorer.score(SETS), strict=True):
        truth, logits = by_hand(embedder, selection, selection.train, [0, 1, 2], prompt_set, size=16)
        assert score.accuracy == pytest.approx(100 * jaccard_score(truth, logits.argmax(1), average="macro"))
        assert score.loss == pytest.approx(cross_entropy(logits, truth).item(), abs=1e-5)
        matrix = confusion_matrix(truth, logits.argmax(1))
        unions = matrix.sum(0) + matrix.sum(1) - matrix.diagonal()
        assert recall(scorer.outcomes(prompt_set), 3) == tuple(zip(matrix.diagonal(), unions, strict=True))
    patches, labels = scorer.examples()
    assert (len(patches), set(labels)) == (len(scorer.sources()), {0, 1, 2})


def test_patches_are_embedded_once_and_score_the_same_from_the_cache(models, selection):
    scores, passes = [], []
    for _ in range(2):
        embedder = load_embedder(
            models["siglip"], "cpu", "fp32", "squash", lambda doing, *_: passes.append(doing)
        )
        passes.clear()
        scores.append(
            SegmentationScorer(embedder, Path(selection.root), selection.classes, selection.test).score(SETS)
        )
        assert ("Embedding images" in passes) == (len(scores) == 1)
    assert scores[0] == scores[1]


def test_a_mask_that_changed_since_the_run_began_is_refused(models, selection):
    path = Path(selection.root, selection.train[0].mask.path)
    save_mask(np.flipud(scene(int(path.stem[1:]))[1]).copy(), path)
    embedder = load_embedder(models["clip"], "cpu", "fp32", "squash")
    with pytest.raises(UserError, match=f"{path.name} has changed"):
        scoring_of(embedder, selection, selection.classes, "miou").scorers.score([SEED])
