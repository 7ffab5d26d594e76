"""A model that can be followed by eye: a text is the sum of its words, and an image is a text with noise."""

import re
import zlib
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import log_softmax

from ipo_tui.core.shots import Shots
from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.scores import Outcome, Score
from ipo_tui.prompts.sets import SEED, ClassName, fill
from ipo_tui.prompts.text import word_pattern
from ipo_tui.prompts.validation import Validator
from ipo_tui.search.workspace import Workspace
from ipo_tui.settings import Settings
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

    def shots(self, unlabelled=None):
        images, labels = self.examples()
        return Shots(images, labels, len(self.classes), self.sources(), self.metric != "accuracy", unlabelled)

    def sources(self):
        return np.arange(len(self.labels))

    def _log_probabilities(self, prompt_set, images=None):
        """By the manual's formula, one class and one text at a time."""
        images, columns = self.images if images is None else images, []
        for each in self.classes:
            if not prompt_set.centring:
                summed = self.embed([fill(text, each.name) for text in prompt_set.templates]).mean(0)
                for sentence in prompt_set.sentences_of(each.label):
                    summed += sentence.weight * self.embed([fill(sentence.text, each.name)])[0]
                columns.append(self.logit_scale * images @ summed / np.linalg.norm(summed))
                continue
            shared = self.embed([fill(text, each.name) for text in prompt_set.templates]).sum(0)
            shared *= self.logit_scale * prompt_set.centring.template_weight / np.linalg.norm(shared)
            column = (
                images @ shared
                - (self.images @ shared).mean()
                + dict(prompt_set.centring.offsets)[each.label]
            )
            for sentence in prompt_set.sentences_of(each.label):
                [text] = self.embed([fill(sentence.text, each.name)])
                column += (
                    sentence.weight
                    * (images @ text - (self.images @ text).mean())
                    / (self.images @ text).std()
                )
            columns.append(column)
        return log_softmax(np.array(columns).T, axis=1)

    def accuracy_on(self, other, prompt_set):
        """On another world's images, centred on these."""
        return 100 * (self._log_probabilities(prompt_set, other.images).argmax(1) == other.labels).mean()

    def score(self, prompt_sets):
        rows, scores = np.arange(len(self.labels)), []
        for logs in map(self._log_probabilities, prompt_sets):
            accuracy = 100 * (logs.argmax(1) == self.labels).mean()
            scores.append(Score(accuracy, -logs[rows, self.labels].mean(), accuracy, len(rows)))
        return scores

    def accuracy(self, prompt_set):
        return self.score([prompt_set])[0].accuracy

    def outcomes(self, prompt_set):
        rows = zip(self.labels, self._log_probabilities(prompt_set), strict=True)
        return [Outcome("", truth, row.argmax(), np.exp(row.max())) for truth, row in rows]


def workspace(world, *, banned=(), best=SEED, prompts=(), val=None, llm=None, rejected=(), **settings):
    validator = Validator(tokenize, world.classes)

    def usable(prompt_set):
        is_banned = banned and word_pattern(banned).search("\n".join(prompt_set.parts))
        return not is_banned and not validator.problem(prompt_set)

    paths = tuple(f"{world.classes[label].label}/{n}" for n, label in enumerate(world.labels))
    space = Workspace(world, val, Settings("", **settings), (*prompts, best), best, usable, silent, llm)
    return replace(space, paths=paths, rejected=set(rejected))


class Describer:
    """An LLM that says the `answers` for each label. `.asked` lists its questions, sheets and labels."""

    def __init__(self, answers, sees=True, by_hand=False):
        self.answers, self.sees, self.by_hand, self.asked = answers, sees, by_hand, []

    def consult(self, ask, sheets, about):
        self.asked.append((ask, sheets, about))

    def said(self):
        return {label: self.answers.get(label, []) for _, _, about in self.asked for label in about}

    def asked_this_round(self):
        return set(self.said())

    def captions(self, paths):
        return [f"a caption of {path}" for path in paths]
