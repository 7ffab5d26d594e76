import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import SEED, ClassName, PromptSet, Sentence
from ipo_tui.vision import classification
from ipo_tui.vision.classification import ClassificationScorer
from ipo_tui.vision.embedder import load_embedder
from tests.vision.stock import Stock, assert_same
from tests.vision.tiny import blotches
from tests.vision.words import class_embeddings, predict

CLASSES = [ClassName(name.upper(), name) for name in ("cat", "dog", "owl", "eel")]
LABELS = [0] * 14 + [1] * 4 + [3] * 2  # no owl
MIXED = PromptSet(
    ("a <CLASS>", "the <CLASS>"), (Sentence("CAT", "fur", 0.4), Sentence("CAT", "wet <CLASS>", -0.2))
)


@pytest.fixture
def embedder(models):
    return load_embedder(models["clip"], "cpu", "fp32", "auto")


@pytest.fixture(scope="module")
def stock(models):
    return Stock(models["clip"])


def stock_logits(stock, root, samples, template):
    texts = stock.texts([template.replace("<CLASS>", name.name) for name in CLASSES])
    return stock.model.logit_scale.exp() * stock.images(root, samples) @ texts.T


@pytest.mark.parametrize("metric", ["accuracy", "balanced"])
@pytest.mark.parametrize("small_chunks", [False, True])
def test_scores_equal_the_textbook_figures(embedder, stock, tmp_path, monkeypatch, metric, small_chunks):
    if small_chunks:
        monkeypatch.setattr(classification, "_MOST_TEXTS", 9)
        monkeypatch.setattr(classification, "_MOST_LOGITS", 50)
    samples, truth = blotches(tmp_path, LABELS), torch.tensor(LABELS)
    templates = [f"{word} <CLASS>{end}" for word in ("a", "my", "one big") for end in ("", ".", " here")]
    scorer = ClassificationScorer(embedder, tmp_path, CLASSES, samples, metric)
    scores = scorer.score([PromptSet.of(template) for template in templates])
    weight = torch.tensor([1 / 14, 1 / 4, 0, 1 / 2]) if metric == "balanced" else None
    for template, score in zip(templates, scores, strict=True):
        logits = stock_logits(stock, tmp_path, samples, template)
        right = (logits.argmax(1) == truth).double()
        assert score.accuracy == pytest.approx(100 * right.mean().item())
        assert score.balanced == pytest.approx(
            100 * sum(right[truth == k].mean().item() for k in (0, 1, 3)) / 3
        )
        assert score.loss == pytest.approx(cross_entropy(logits, truth, weight).item(), abs=1e-5)
        assert score.images == 20
    assert len({score.accuracy for score in scores}) > 2


def test_a_middle_layer_is_the_mean_of_the_librarys_own_tokens_after_a_layer_norm(embedder, stock, tmp_path):
    samples = blotches(tmp_path, [0, 1, 2])
    entered, block = [], stock.model.vision_model.encoder.layers[1]
    with block.register_forward_pre_hook(lambda _, x: entered.append(x[0])):
        embeddings = stock.images(tmp_path, samples)
    tokens = torch.cat(entered)
    tokens = (tokens - tokens.mean(2, keepdim=True)) / (tokens.var(2, False, True) + 1e-5).sqrt()
    last, middle = map(torch.from_numpy, embedder.layers(embedder.features(tmp_path, samples)))
    assert_same(last, embeddings)
    assert_same(middle, tokens.mean(1))


def test_a_class_is_the_weighted_sum_of_its_texts(embedder, stock):
    cat = torch.tensor([0.5, 0.5, 0.4, -0.2]) @ stock.texts(["a cat", "the cat", "fur", "wet cat"])
    dog = stock.texts(["a dog", "the dog"]).mean(0)
    assert_same(class_embeddings(embedder, CLASSES[:2], MIXED), normalize(torch.stack([cat, dog])))


def test_outcomes_and_examples_follow_the_samples(embedder, stock, tmp_path):
    samples = blotches(tmp_path, LABELS)
    scorer = ClassificationScorer(embedder, tmp_path, CLASSES, samples)
    confidence, predicted = stock_logits(stock, tmp_path, samples, "a photo of <CLASS>").softmax(1).max(1)
    scorer.examples()[0][:] = 0  # a caller's own copy
    outcomes, (images, labels) = scorer.outcomes(SEED), scorer.examples()
    assert [(one.path, one.truth) for one in outcomes] == [(sample.path, sample.label) for sample in samples]
    assert [one.predicted for one in outcomes] == predicted.tolist()
    assert [one.confidence for one in outcomes] == pytest.approx(confidence.tolist(), abs=1e-5)
    assert labels.tolist() == LABELS
    assert_same(torch.from_numpy(images), stock.images(tmp_path, samples))


def test_images_are_not_read_until_a_score_needs_them(embedder, tmp_path):
    scorer = ClassificationScorer(embedder, tmp_path / "moved", CLASSES, blotches(tmp_path, [0]))
    assert (scorer.embed(["a cat"]).shape, scorer.tokens("a cat").seen, scorer.score([])) == (
        (1, 32),
        "a cat",
        [],
    )
    with pytest.raises(UserError, match="is missing"):
        scorer.score([SEED])


def test_no_images_give_no_score(embedder, tmp_path):
    with pytest.raises(UserError, match="no images"):
        ClassificationScorer(embedder, tmp_path, CLASSES, []).score([SEED])


def test_predict_ranks_labels_and_reports_what_it_cannot_read(embedder, stock, tmp_path):
    samples = blotches(tmp_path, [0, 0])
    (tmp_path / "broken.png").write_bytes((tmp_path / samples[0].path).read_bytes()[:60])
    paths = [tmp_path / name for name in (samples[0].path, "broken.png", "gone.png", samples[1].path)]
    first, broken, gone, last = predict(embedder, CLASSES, SEED, paths, top_k=9)
    expected = stock_logits(stock, tmp_path, samples, "a photo of <CLASS>").softmax(1)
    for prediction, row in zip((first, last), expected, strict=True):
        assert [label for label, _ in prediction.top] == [
            CLASSES[k].label for k in row.argsort(descending=True)
        ]
        assert [p for _, p in prediction.top] == pytest.approx(sorted(row.tolist(), reverse=True), abs=1e-5)
        assert prediction.error is None
    for prediction in (broken, gone):
        assert prediction.top == ()
        assert prediction.path in prediction.error
    assert [one.top for one in predict(embedder, CLASSES, SEED, paths[:1], top_k=1)] == [
        ((first.top[0][0], pytest.approx(first.top[0][1], abs=1e-5)),)
    ]
    assert predict(embedder, CLASSES, SEED, paths[2:3], top_k=1) == [gone]
