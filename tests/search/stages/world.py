"""A model that can be followed by eye: a text is the sum of its words, and an image is a text with noise."""

import re
import zlib
from functools import cache

import numpy as np
from scipy.special import log_softmax

from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.scores import Outcome, Score
from ipo_tui.prompts.sets import SEED, ClassName
from ipo_tui.prompts.text import word_pattern
from ipo_tui.prompts.validation import Validator
from ipo_tui.search.stages.workspace import Workspace
from tests.prompts.words import tokenize

DIM = 256
_SILENT = {"a", "an", "the", "of", "which", "shows", "thing"}


@cache
def _word(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=DIM) / DIM**0.5


def vector(text):
    total = sum(_word(word) for word in ["", *re.findall(r"[\w-]+", text.lower())] if word not in _SILENT)
    return total / np.linalg.norm(total)


class World:
    """A scorer. `looks` maps each class's name to the text that its images resemble."""

    metric, logit_scale = "accuracy", 30.0

    def __init__(self, looks, shots, noise=0.5, seed=0, described=None, meanings=None):
        self.classes = tuple(ClassName(name, name, (described or {}).get(name, ())) for name in looks)
        self.meanings = meanings or {}  # texts that the model reads as other texts
        self.embedded = set()
        self.labels = np.repeat(np.arange(len(looks)), shots)
        images = np.array([vector(text) for text in looks.values()])[self.labels]
        images += np.random.default_rng(seed).normal(size=images.shape) * noise / DIM**0.5
        self.images = (images / np.linalg.norm(images, axis=1, keepdims=True)).astype(np.float32)

    def embed(self, texts):
        self.embedded.update(texts)
        return np.array([vector(self.meanings.get(each, each)) for each in texts], np.float32).reshape(
            -1, DIM
        )

    def examples(self):
        return self.images, self.labels

    def _log_chances(self, prompt_set):
        terms = [zip(*prompt_set.terms(each), strict=True) for each in self.classes]
        vectors = np.array([weights @ self.embed(texts) for texts, weights in terms])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return log_softmax(self.logit_scale * self.images @ vectors.T, axis=1)

    def score(self, prompt_sets):
        rows, scores = np.arange(len(self.labels)), []
        for chances in map(self._log_chances, prompt_sets):
            accuracy = 100 * (chances.argmax(1) == self.labels).mean()
            scores.append(Score(accuracy, -chances[rows, self.labels].mean(), accuracy, len(rows)))
        return scores

    def accuracy(self, prompt_set):
        return self.score([prompt_set])[0].accuracy

    def outcomes(self, prompt_set):
        rows = zip(self.labels, self._log_chances(prompt_set), strict=True)
        return [Outcome("", truth, row.argmax(), np.exp(row.max())) for truth, row in rows]


def workspace(
    world,
    *,
    banned=(),
    best=SEED,
    prompts=(),
    task="",
    val=None,
    ask=None,
    captions=None,
    colours=None,
    seed=1,
):
    validator = Validator(tokenize, world.classes)

    def usable(prompt_set):
        is_banned = banned and word_pattern(banned).search("\n".join(prompt_set.parts))
        return not is_banned and not validator.problem(prompt_set)

    return Workspace(world, val, task, seed, (*prompts, best), best, usable, ask, captions, silent, colours)


def answering(answers):
    """An LLM that ends each opening with the `answers` for the name in it. `.asked` lists its requests."""

    def ask(request):
        ask.asked.append(request)
        endings = [each for name, own in answers.items() if f" {name}," in request.prefill for each in own]
        return [f"{request.prefill} {ending}" for ending in endings]

    ask.asked = []
    return ask
