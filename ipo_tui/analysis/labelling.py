"""Which unlabelled images would teach most: uncertainty herding (Bae, Oliveira and Sutherland, ICLR 2025)."""

import numpy as np

from ipo_tui.core.classifier import Floats, unit

_NEIGHBOURS = 0.05  # the share of the images that one label is taken to speak for


def most_instructive(images: Floats, probabilities: Floats, labelled: Floats, count: int) -> list[int]:
    """Rows of images [images, dim]. Each is near many doubtful images that are far from any labelled one."""
    centre = np.vstack([images, labelled]).mean(0)
    images, labelled = unit(images - centre), unit(labelled - centre)
    distances = np.maximum(1 - images @ images.T, 0)
    width = max(float(np.quantile(distances, _NEIGHBOURS + 1 / len(images) * (1 - _NEIGHBOURS))), 1e-6)
    nearness = np.exp(-distances / width)
    covered = np.exp((images @ labelled.T - 1) / width).max(1, initial=0)
    best_two = np.sort(probabilities, axis=1)[:, -2:]
    doubt = 1 - (best_two[:, -1] - best_two[:, 0])
    chosen: list[int] = []
    for _ in range(min(count, len(images))):
        gains = np.maximum(nearness - covered, 0) @ doubt
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, nearness[chosen[-1]])
    return chosen
