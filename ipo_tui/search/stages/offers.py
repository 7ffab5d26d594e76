"""Which texts a class may take: only those that are true of its images, or of a class it is taken for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ipo_tui.search.stages.fitting import Offer
from ipo_tui.search.stages.shots import Floats, Shots

_TYPICAL = 0.3  # standard deviations over images, above the mean of the classes
_LEAST_RANK = 0.33  # among all phrases, by nearness to the class's images
_CONTRAST = 0.5  # standard deviations between a rival's images and the class's own
_RIVALS = 5
_NAMED_RIVALS = 2


@dataclass(frozen=True)
class Pool:
    """The texts on offer: the vocabulary's phrases, then a text that names each class, then classes' own."""

    texts: tuple[str, ...]
    vectors: Floats  # [texts, dim]
    allowed: NDArray[np.bool_]  # [classes, phrases]
    things: NDArray[np.bool_]  # [phrases]: whether the phrase speaks of a thing that only some classes have
    own: Sequence[Sequence[int]]  # for each class, the rows of its own texts
    barred: Sequence[frozenset[int]]  # for each class, the rows that it may not take, or already has
    room: Sequence[int]


def offers(shots: Shots, start: Floats, pool: Pool) -> list[Offer]:
    phrases = len(pool.things)
    means = shots.class_means(shots.images)
    present = shots.counts > 0
    nearness = means @ pool.vectors[:phrases].T
    spread = np.maximum((shots.images @ pool.vectors[:phrases].T).std(0), 1e-6)
    standing = (nearness - nearness[present].mean(0)) / spread
    ranks = nearness.argsort(1, kind="stable").argsort(1, kind="stable") / max(phrases, 1)
    typical = (standing > _TYPICAL) & (ranks >= _LEAST_RANK) & pool.allowed & present[:, None]
    confusion = shots.confusion(start)
    confusion = confusion + confusion.T
    centre = means[present].mean(0)

    found = []
    for index in range(shots.classes):
        rivals = [each for each in np.argsort(-confusion[index], kind="stable") if each != index][:_RIVALS]
        unlike = (typical[rivals] & (standing[rivals] - standing[index] > _CONTRAST)).any(0)
        # "Unlike narrow streets" would mislead for a town, unless its images really lack them.
        unlike &= standing[index] < np.where(pool.things & pool.allowed[index], -_TYPICAL, _TYPICAL)
        own = [row for row in pool.own[index] if (means[index] - centre) @ pool.vectors[row] > 0]
        signs = dict.fromkeys([*np.flatnonzero(typical[index]).tolist(), *own], 1)
        signs |= dict.fromkeys(np.flatnonzero(unlike).tolist(), -1)
        signs |= {phrases + int(rival): -1 for rival in rivals[:_NAMED_RIVALS]}
        rows = [row for row in signs if row not in pool.barred[index]] if present[index] else []
        signed = np.array([signs[row] for row in rows], np.float32)
        found.append(Offer(np.array(rows, np.int64), signed, pool.room[index]))
    return found
