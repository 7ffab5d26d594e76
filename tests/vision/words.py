"""A plain prompt set under a loaded model."""

import torch

from ipo_tui.prompts.classifier import classifier_of
from ipo_tui.vision.prediction import predictions


def classifier(embedder, classes, prompt_set):
    def embed(texts):
        return embedder.texts(texts).numpy()

    return classifier_of(prompt_set, classes, embed, embedder.logit_scale, None)


def class_embeddings(embedder, classes, prompt_set):
    return torch.from_numpy(classifier(embedder, classes, prompt_set).words.weights / embedder.logit_scale)


def predict(embedder, classes, prompt_set, paths, top_k):
    return list(predictions(embedder, classifier(embedder, classes, prompt_set), paths, top_k))
