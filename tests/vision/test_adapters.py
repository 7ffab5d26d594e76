import json
import random
import shutil
from dataclasses import replace

import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.utils._python_dispatch import TorchDispatchMode

from ipo_tui.errors import UserError
from ipo_tui.vision import open_clip_adapter
from ipo_tui.vision.embedder import load_embedder, load_encoder
from ipo_tui.vision.text_tower import PrefixTree
from ipo_tui.vision.transformers_adapter import TransformersEncoder
from tests.vision.stock import Stock, assert_same
from tests.vision.tiny import blotches, tiny_open_clip

KINDS = ["open_clip", "clip", "siglip"]


def branching_texts():
    chance = random.Random(0)
    texts = [" ".join(chance.choices(["a", "cat", "of", "é"], k=chance.randint(1, 9))) for _ in range(120)]
    return [*texts, "", "a " * 55, "a <|endoftext|> cat", "a <end_of_text> cat"]


def load(spec, fit="auto", precision="fp32"):
    return load_embedder(spec, "cpu", precision, fit)


def copy_of(spec, folder):
    prefix, _, source = spec.rpartition(":")
    shutil.copytree(source, folder)
    return f"{prefix}:{folder}"


@pytest.mark.parametrize("kind", KINDS)
def test_embeddings_equal_the_librarys_own(models, kind, tmp_path, capfd):
    embedder = load(models[kind])
    assert capfd.readouterr() == ("", "")
    stock, samples = Stock(models[kind]), blotches(tmp_path, [0] * 12)
    assert embedder.notices == ()
    assert_same(embedder.texts(branching_texts()), stock.texts(branching_texts()))
    assert_same(embedder.images(tmp_path, samples), stock.images(tmp_path, samples))
    assert embedder.logit_scale == pytest.approx(stock.model.logit_scale.exp().item())


@pytest.mark.parametrize(
    ("text", "options", "fast"),
    [
        ({}, {"quick_gelu": True}, True),
        ({"ls_init_value": 0.5}, {}, False),
        ({"no_causal_mask": True, "pool_type": "last", "proj_bias": True}, {"custom_text": True}, True),
        ({"no_causal_mask": True}, {}, False),
    ],
)
def test_the_path_is_chosen_from_the_text_tower_itself(tmp_path, text, options, fast):
    spec = tiny_open_clip(tmp_path / "model", text=text, **options)
    embedder = load(spec)
    assert (embedder.notices == ()) == fast
    assert_same(embedder.texts(branching_texts()), Stock(spec).texts(branching_texts()))


def test_a_fast_path_that_differs_is_dropped_with_a_notice(models, monkeypatch):
    right = TransformersEncoder.text_tower
    monkeypatch.setattr(TransformersEncoder, "text_tower", lambda self: replace(right(self), causal=True))
    embedder = load(models["siglip"])
    assert "differs" in embedder.notices[0]
    assert_same(embedder.texts(["a dog"]), Stock(models["siglip"]).texts(["a dog"]))


def test_the_tree_holds_each_distinct_prefix_once():
    texts = [(1, 2, 3), (1, 4), (1, 2, 5, 6), (1, 2), (1, 4), tuple(range(1, 30))]
    prefixes = {text[:end] for text in texts for end in range(1, len(text) + 1)}
    assert len(PrefixTree(texts, torch.device("cpu")).tokens) == len(prefixes) == 32  # one full window


@pytest.mark.parametrize(("fit", "mode"), [("pad", "longest"), ("squash", "squash")])
def test_each_fit_equals_open_clips_resize_mode(models, tmp_path, fit, mode):
    samples = blotches(tmp_path, [0] * 12)
    expected = Stock(models["open_clip"], image_resize_mode=mode).images(tmp_path, samples)
    assert_same(load(models["open_clip"], fit).images(tmp_path, samples), expected)


def test_the_view_shows_what_each_fit_keeps(models, tmp_path):
    image = Image.new("RGB", (300, 100), "blue")
    image.paste("red", (0, 0, 60, 100))
    image.save(tmp_path / "wide.png")
    views = {
        fit: load(models["clip"], fit).view(tmp_path / "wide.png", 32) for fit in ("auto", "pad", "squash")
    }
    red, blue, black = (255, 0, 0), (0, 0, 255), (0, 0, 0)
    corners = {fit: (view.getpixel((0, 0)), view.getpixel((0, 16))) for fit, view in views.items()}
    assert corners == {"auto": (blue, blue), "pad": (black, red), "squash": (red, red)}


def test_a_thin_strip_is_cropped_at_its_centre(models, tmp_path):
    image = Image.new("RGB", (2_000_000, 1), "blue")
    image.paste("red", (999_900, 0, 1_000_100, 1))
    image.save(tmp_path / "strip.png")
    assert load(models["clip"]).view(tmp_path / "strip.png", 8).getcolors() == [(64, (255, 0, 0))]


@pytest.mark.parametrize("kind", KINDS)
def test_bf16_stays_close_to_fp32(models, kind, tmp_path):
    embedder, stock, samples = (
        load(models[kind], precision="bf16"),
        Stock(models[kind]),
        blotches(tmp_path, [0]),
    )
    texts = branching_texts()[:20]
    ours = torch.cat([embedder.texts(texts), embedder.images(tmp_path, samples)])
    expected = torch.cat([stock.texts(texts), stock.images(tmp_path, samples)])
    assert (embedder.facts.precision, ours.dtype) == ("bf16", torch.float32)
    assert (ours * expected).sum(1).min() > 0.999
    assert (ours - expected).abs().max() > 1e-4


@pytest.mark.parametrize(("kind", "limit"), [("open_clip", 77), ("siglip", 64)])
def test_a_text_over_the_limit_is_counted_whole_and_refused(models, kind, limit):
    embedder = load(models[kind])
    tokens = embedder.tokens("A " * 100)
    assert (len(tokens.ids), tokens.limit, tokens.seen) == (102, limit, " ".join("a" * 100))
    assert len(embedder.texts(["a " * (limit - 2)])) == 1
    with pytest.raises(UserError, match=f"{limit + 1} tokens and the model reads {limit}"):
        embedder.texts(["a " * (limit - 1)])


@pytest.mark.parametrize("kind", ["open_clip", "clip"])
@pytest.mark.parametrize("harm", ["gone", "cut short", "a layer missing"])
def test_a_model_never_runs_with_random_weights(models, tmp_path, kind, harm):
    spec = copy_of(models[kind], tmp_path / "model")
    file = next((tmp_path / "model").glob("*.safetensors"))
    if harm == "gone":
        file.unlink()
    elif harm == "cut short":
        file.write_bytes(file.read_bytes()[:5000])
    else:
        save_file({name: x.clone() for name, x in load_file(file).items() if "mlp" not in name}, file)
    with pytest.raises(UserError, match=r"^[^\n]*/model[^\n]*\.$"):
        load(spec)


def test_a_checkpoint_without_its_tokenizer_is_refused(models, tmp_path):
    spec = copy_of(models["clip"], tmp_path / "model")
    for file in (tmp_path / "model").glob("tokenizer*"):
        file.unlink()
    with pytest.raises(UserError, match="tokenizer"):
        load(spec)


def test_a_checkpoints_own_code_is_not_run(models, tmp_path):
    spec = copy_of(models["clip"], tmp_path / "model")
    (tmp_path / "model/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "model/config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="CLIP or SigLIP"):
        load(spec)
    assert not (tmp_path / "ran").exists()


def test_weights_in_the_older_bin_format_load(models, tmp_path):
    spec = copy_of(models["clip"], tmp_path / "model")
    torch.save(load_file(tmp_path / "model/model.safetensors"), tmp_path / "model/pytorch_model.bin")
    (tmp_path / "model/model.safetensors").unlink()
    assert_same(load(spec).texts(["a cat"]), Stock(models["clip"]).texts(["a cat"]))


def test_a_tag_brings_its_activation_and_preprocessing(tmp_path, monkeypatch):
    preprocess = {"mean": [0.5] * 3, "std": [0.25] * 3, "resize_mode": "squash", "interpolation": "bilinear"}
    saved = tiny_open_clip(tmp_path / "model", preprocess=preprocess, quick_gelu=True)
    architecture = open_clip.get_model_config(saved.removeprefix("open_clip:")) | {"quick_gelu": False}
    card = {"hf_hub": "owner/tiny/", "quick_gelu": True, **preprocess}
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny", architecture)
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny", {"first": card})
    monkeypatch.setattr(open_clip_adapter, "fetch", lambda repo, *_: {"owner/tiny": tmp_path / "model"}[repo])
    embedder, stock, samples = load("open_clip:Tiny/first"), Stock(saved), blotches(tmp_path, [0, 0])
    assert_same(embedder.texts(["a cat"]), stock.texts(["a cat"]))
    assert_same(embedder.images(tmp_path, samples), stock.images(tmp_path, samples))


def test_siglips_patches_are_pooled_as_by_its_own_head_without_a_batched_outer_product(models):
    """torch on CUDA compiles a kernel for such a product, and so needs a C compiler."""
    inner_sizes = []

    class Products(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if operation is torch.ops.aten.bmm.default:
                inner_sizes.append(args[0].shape[2])
            return operation(*args, **kwargs or {})

    encoder, random = load_encoder(models["siglip"]), torch.Generator().manual_seed(0)
    tower, vision, tokens = encoder.patch_tower(), encoder.visual, torch.randn(5, 32, generator=random)
    with Products():
        tower.encode(torch.randn(2, 3, 32, 32, generator=random))
        assert 1 not in inner_sizes
        stock = vision.head(vision.post_layernorm(tokens)[:, None])
        assert 1 in inner_sizes
    torch.testing.assert_close(tower.head(tokens), stock)


def test_an_unknown_tag_lists_the_known_ones():
    with pytest.raises(UserError, match=r"its tags are .*openai"):
        load("open_clip:ViT-B-16/nobody")


@pytest.mark.slow
def test_the_default_model_equals_stock_transformers(tmp_path):
    embedder, stock = load("siglip"), Stock("hf:google/siglip-base-patch16-224")
    samples, texts = blotches(tmp_path, [0, 0]), ["A photo of a Cat.", "satellite view, of a forest"]
    assert embedder.notices == ()
    assert_same(embedder.texts(texts), stock.texts(texts))
    assert_same(embedder.images(tmp_path, samples), stock.images(tmp_path, samples))
