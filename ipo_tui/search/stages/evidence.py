"""How well a sentence tells its class from the rest."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from ipo_tui.prompts.classifier import embed_sentences
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Evidence
from ipo_tui.prompts.sets import Sentence
from ipo_tui.search.stages.shots import Floats, Indices, Shots

_MATCHES = 3


def aurocs(shots: Shots, texts: Floats, owners: Indices) -> Floats:
    """[texts]: each text's owner against the other classes; NaN where either side has no image."""
    own = shots.labels[:, None] == owners
    count = own.sum(0)
    wins = (rankdata(shots.images @ texts.T, axis=0) * own).sum(0) - count * (count + 1) / 2
    pairs = count * (len(own) - count)
    return np.asarray(np.divide(wins, pairs, out=np.full(len(owners), np.nan), where=pairs > 0), np.float32)


def unseen(shots: Shots, val: Shots | None) -> Shots:
    """The images that no proposer of sentences is shown."""
    rest = shots.take(~shots.shown())
    return rest.joined(val) if val else rest


def evidence(
    train: Scorer, val: Scorer | None, paths: Sequence[str], sentences: Sequence[Sentence]
) -> tuple[Evidence, ...]:
    """For "unlike", the AUROC and the matches are those of the opposite. `paths` are the training images'."""
    shots = Shots.of(train)
    owners, known, vectors = embed_sentences(sentences, train.classes, train.embed)
    vectors = vectors * np.sign([each.weight or 1 for each in known]).astype(np.float32)[:, None]
    figures = aurocs(unseen(shots, Shots.of(val) if val else None), vectors, owners).tolist()
    best = shots.image_indices[np.argsort(-(vectors @ shots.images.T), kind="stable")[:, :_MATCHES]]
    found = {
        each: Evidence(
            None if np.isnan(auroc) else round(auroc, 3), tuple(dict.fromkeys(paths[i] for i in rows))
        )
        for each, auroc, rows in zip(known, figures, best, strict=True)
    }
    return tuple(found.get(each, Evidence(None, ())) for each in sentences)
