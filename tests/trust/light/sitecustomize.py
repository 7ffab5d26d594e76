"""On `PYTHONPATH`, gives every ipo-tui process a scorer that needs no torch, and a way to be killed.

With `MOMENTS`, a worker lists in that file each moment that it passes. It gets SIGKILL as the file's
lines reach `KILL_AT`, so only once.
"""

import functools
import os
import signal
import threading
import zlib
from types import SimpleNamespace

import numpy as np

from ipo_tui.core.shots import Shots
from ipo_tui.llm import service
from ipo_tui.prompts.classifier import classifier_of
from ipo_tui.prompts.scores import ModelFacts, Outcome, Score, Tokens
from ipo_tui.run.database import RunDatabase
from ipo_tui.search import models, scoring

_LOCK = threading.Lock()


def moment(name):
    if path := os.environ.get("MOMENTS"):
        with _LOCK, open(path, "a+") as file:  # noqa: PTH123
            print(name, file=file, flush=True)
            file.seek(0)
            if str(len(file.readlines())) == os.environ.get("KILL_AT"):
                os.kill(os.getpid(), signal.SIGKILL)


@functools.cache
def vector(text):
    values = np.random.default_rng(zlib.crc32(text.encode())).normal(size=16)
    return (values / np.linalg.norm(values)).astype(np.float32)


def tokens(text):
    return Tokens(tuple(zlib.crc32(word.encode()) for word in text.lower().split()), 77, text)


class LightScorer:
    logit_scale = 10.0

    def __init__(self, owner, samples, labels):
        self.classes, self.metric = tuple(owner.classes[label] for label in labels), owner.metric
        places = {label: place for place, label in enumerate(labels)}
        self._samples = [each for each in samples if each.label in places]
        self._labels = np.array([places[each.label] for each in self._samples])
        self._images = np.stack([vector(each.digest) for each in self._samples])
        self.tokens, self._reference = tokens, owner.reference

    def embed(self, texts):
        return np.array([vector(text) for text in texts], np.float32).reshape(-1, 16)

    def examples(self):
        return self._images, self._labels

    def layers(self):
        return [self._images]

    def shots(self, unlabelled=None):
        images, labels = self.examples()
        return Shots(images, labels, len(self.classes), self.sources(), self.metric != "accuracy", unlabelled)

    def sources(self):
        return np.arange(len(self._images))

    def _chances(self, prompt_set):
        classifier = classifier_of(prompt_set, self.classes, self.embed, self.logit_scale, self._reference)
        odds = np.exp(classifier.logits(self._images).astype(float))
        return odds / odds.sum(1, keepdims=True)

    def score(self, prompt_sets):
        moment("scoring")
        scores = []
        for chances in map(self._chances, prompt_sets):
            right = 100 * float((chances.argmax(1) == self._labels).mean())
            loss = -float(np.log(chances[np.arange(len(chances)), self._labels]).mean())
            scores.append(Score(right, loss, right, len(chances)))
        return scores

    def outcomes(self, prompt_set):
        rows = zip(self._samples, self._labels.tolist(), self._chances(prompt_set), strict=True)
        return [Outcome(each.path, label, int(row.argmax()), float(row.max())) for each, label, row in rows]


def load_model(settings, progress):
    moment("loading")
    facts = ModelFacts("light", "fp32", "none")
    return SimpleNamespace(facts=facts, device="cpu", notices=(), tokens=tokens, progress=progress)


def append(database, records, done=None, real=RunDatabase.append):
    kinds = "+".join(type(record.event).__name__ for record in records)
    moment(f"before {kinds}")
    database._db.conn.set_trace_callback(lambda sql: sql == "COMMIT" and moment(f"committing {kinds}"))
    real(database, records, done)
    moment(f"after {kinds}")


def locked_append(database, *arguments):
    with database._lock:  # so that no heartbeat's commit is taken for this one
        try:
            append(database, *arguments)
        finally:
            database._db.conn.set_trace_callback(None)


def send(*arguments, real=service.ServiceLLM.send):
    moment("asking")
    reply = real(*arguments)
    moment("answered")
    return reply


models.load_model = scoring.load_model = load_model
models.Models.memory_held = lambda _: None
scoring.Scoring._scorer = lambda owner, samples, labels: LightScorer(owner, samples, list(labels))
RunDatabase.append = locked_append
service.ServiceLLM.send = send
service.PAUSES = (0.05, 0.05)
