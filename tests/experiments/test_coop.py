import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from ipo_tui.experiments.coop import ContextVectors
from ipo_tui.prompts.protocols import silent
from ipo_tui.vision.embedder import load_encoder
from tests.vision.conftest import models  # noqa: F401

NAMES = ["cat", "sea lion", "dog"]


@pytest.fixture(params=["open_clip", "clip", "siglip"])
def encoder(request, models):  # noqa: F811
    return load_encoder(models[request.param])


def stock(encoder, start):
    return normalize(encoder.encode_texts([f"{start} {name}." for name in NAMES]), dim=-1)


def test_before_any_update_the_context_is_the_plain_sentence_with_or_without_a_word(encoder):
    context = ContextVectors(encoder, "cpu")
    torch.testing.assert_close(context.classes(NAMES), stock(encoder, "a photo of a"))
    torch.testing.assert_close(context.classes(NAMES, without=1), stock(encoder, "a of a"))


def test_a_vector_stands_where_its_word_stood(encoder):
    context = ContextVectors(encoder, "cpu")
    context.vectors[2] = context.vectors[2].new_tensor(_embedded(context, encoder, "in"))
    torch.testing.assert_close(context.classes(NAMES), stock(encoder, "a photo in a"))
    torch.testing.assert_close(context.classes(NAMES, without=0), stock(encoder, "photo in a"))


def _embedded(context, encoder, word):
    return context._table.weight[list(encoder.tokenize(word)[1:-1])].tolist()


def test_the_pass_without_padding_has_the_librarys_gradient(models):  # noqa: F811
    fast, stock = (ContextVectors(load_encoder(models["open_clip"]), "cpu") for _ in range(2))
    assert fast._tower
    stock._tower = None
    for each in (fast, stock):
        each.classes(NAMES)[:, 0].sum().backward()
    torch.testing.assert_close([x.grad for x in fast.vectors], [x.grad for x in stock.vectors])


def test_learning_lowers_the_loss_and_leaves_the_model_as_it_was(encoder):
    images = normalize(torch.randn(3, 32, generator=torch.Generator().manual_seed(0)), dim=-1).repeat(2, 1)
    labels, context = torch.arange(3).repeat(2), ContextVectors(encoder, "cpu")
    before = stock(encoder, "a photo of a")
    assert context.learn(NAMES, images, labels, None, 1, silent) == 100
    losses = [
        cross_entropy(encoder.logit_scale * images @ x.T, labels) for x in (before, context.classes(NAMES))
    ]
    assert losses[1] < losses[0]
    assert torch.equal(stock(encoder, "a photo of a"), before)


def test_a_model_with_larger_embeddings_learns_as_much(models):  # noqa: F811
    def moved(size):
        encoder = load_encoder(models["clip"])
        text = encoder.model.text_model
        # The residual stream grows as a whole, so the model computes the same.
        for name, parameter in text.named_parameters():
            if any(part in name for part in ("embedding", "out_proj", "fc2")):
                parameter.data *= size
        context = ContextVectors(encoder, "cpu")
        before = context.vectors[1].detach().clone()
        context.learn(NAMES, torch.eye(3, 32), torch.arange(3), 3, 1, silent)
        return ((context.vectors[1] - before).norm() / before.norm()).item()

    assert moved(20) == pytest.approx(moved(5), rel=0.05)


def test_chunks_of_names_learn_the_same_and_hold_one_graph_at_a_time(encoder, monkeypatch):
    def learned():
        context, sizes = ContextVectors(encoder, "cpu"), []
        classes = context.classes
        context.classes = lambda names: sizes.append(len(names) * torch.is_grad_enabled()) or classes(names)
        context.learn(NAMES, torch.eye(3, 32), torch.arange(3), 3, 1, silent)
        return torch.cat(context.vectors), max(sizes)

    whole = learned()
    monkeypatch.setattr("ipo_tui.experiments.coop._NAMES_AT_ONCE", 2)
    chunked = learned()
    torch.testing.assert_close(chunked[0], whole[0], atol=1e-4, rtol=1e-3)
    assert (whole[1], chunked[1]) == (3, 2)
