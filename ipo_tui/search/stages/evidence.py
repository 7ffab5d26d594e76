"""How well a sentence tells its class from the rest."""

from collections.abc import Sequence

import numpy as np

from ipo_tui.core.shots import Shots
from ipo_tui.core.words import aurocs
from ipo_tui.prompts.classifier import embed_sentences
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Evidence
from ipo_tui.prompts.sets import Sentence
from ipo_tui.search.stages.shots import image_indices, shots_of, shown

_MATCHES = 3


def unseen(shots: Shots, val: Shots | None) -> Shots:
    """The images that no proposer of sentences is shown."""
    rest = shots.take(~shown(shots))
    return rest.joined(val) if val else rest


def evidence(
    train: Scorer, val: Scorer | None, paths: Sequence[str], sentences: Sequence[Sentence]
) -> tuple[Evidence, ...]:
    """For "unlike", the AUROC and the matches are those of the opposite. `paths` are the training images'."""
    shots = shots_of(train)
    owners, known, vectors = embed_sentences(sentences, train.classes, train.embed)
    vectors = vectors * np.sign([each.weight or 1 for each in known]).astype(np.float32)[:, None]
    figures = aurocs(unseen(shots, shots_of(val) if val else None), vectors, owners).tolist()
    best = image_indices(train)[np.argsort(-(vectors @ shots.images.T), kind="stable")[:, :_MATCHES]]
    found = {
        each: Evidence(
            None if np.isnan(auroc) else round(auroc, 3), tuple(dict.fromkeys(paths[i] for i in rows))
        )
        for each, auroc, rows in zip(known, figures, best, strict=True)
    }
    return tuple(found.get(each, Evidence(None, ())) for each in sentences)
