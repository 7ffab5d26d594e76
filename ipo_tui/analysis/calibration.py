"""Temperature scaling (Guo et al., ICML 2017), fitted on held-out images."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from ipo_tui.prompts.classifier import Floats


def temperature(logits: Floats, labels: NDArray[np.int64]) -> float:
    """For logits [images, classes]. As in Platt's scaling, a label counts as (n + 1) / (n + 2) sure.

    Otherwise a few images that are all right would make every probability 1.
    """
    rows, doubt = np.arange(len(labels)), 1 / (len(labels) + 2)
    rivals = np.where(np.arange(logits.shape[1]) == labels[:, None], -np.inf, logits).argmax(1)

    def loss(log_temperature: float) -> float:
        scores = log_softmax(logits / np.exp(log_temperature), axis=1)
        return -float(((1 - doubt) * scores[rows, labels] + doubt * scores[rows, rivals]).mean())

    return round(float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x)), 4)
