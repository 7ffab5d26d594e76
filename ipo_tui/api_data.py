"""The calls that look at a run's images and mend its data. Each gives what its command prints as JSON."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar, cast, get_args

from ipo_tui import api_arguments as given
from ipo_tui.analysis.audit import Audit, Audited
from ipo_tui.analysis.confusion import ConfusionMatrix, CountConfusions, Images
from ipo_tui.analysis.registry import Analysis
from ipo_tui.data.edits import Excluded, find_image
from ipo_tui.data.files import existing
from ipo_tui.data.labels import LabelIndex
from ipo_tui.data.spelling import some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.run import commands as c
from ipo_tui.run.additions import addition, commands_for, relabelling
from ipo_tui.run.documents import audit_document, confusion_document, explanation_document
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import RunState
from ipo_tui.run.steering import SEARCH, Drawn, Renamed, WordsBanned
from ipo_tui.run.summary import Json, estimate_row, image_counts
from ipo_tui.worker.foreground import Driven, drive
from ipo_tui.worker.models import Loaded

F = TypeVar("F")
Paths = given.PathLike | Iterable[given.PathLike]


class RunData:
    """An image is named by its path in the run, by a path on disk, or by a file name that only it has."""

    def __init__(self, name: str, *, progress: Progress = silent) -> None:
        self.name = given.text(name, "name")
        self._folder, self._progress = RunFolder.named(self.name), given.progress(progress)
        self._loaded = Loaded()

    def audit(self) -> Json:
        """Likely wrong labels, the most doubtful first, and near-duplicates, those across splits first."""
        self._send(c.Update())
        return audit_document(self._found(Audit(), Audited))

    def confusion(self, split: str = "held_out") -> Json:
        """Of the result, on `held_out`, `train` or `test` images. The run counts a try on the last."""
        if (split := given.text(split, "split").replace("-", "_")) not in get_args(Images):
            raise UserError(f"split is {split!r}; choose one of {', '.join(get_args(Images))}.")
        best = self._send(c.Update()).state.best
        assert best
        found = self._found(CountConfusions(best.prompt_set, cast(Images, split)), ConfusionMatrix)
        return confusion_document(found) | {"tried_on_test": len(self._folder.state().tested)}

    def explain(self, image: given.PathLike) -> Json:
        """The sentences that decided it. It may be any image, in the run or not."""
        text = given.path_text(image, "image")
        try:
            path = find_image(self._folder.state().selection, text)
        except UserError:
            if not Path(text).is_file():
                raise
            path = str(Path(text).absolute())
        explanation = self._answer(c.Explain(path)).explanation
        assert explanation
        return {"path": path} | explanation_document(explanation)

    def queue(
        self, count: int = 1, at_random: bool = False, under: given.PathLike | None = None
    ) -> list[Json]:
        """The next images to label. The run remembers which of them it drew at random."""
        if (count := given.whole(count, "count")) < 1:
            raise UserError(f"count is {count}; give 1 or more.")
        folder = None if under is None else str(existing(given.path(under, "under"), "a folder"))
        offers = self._answer(c.Offer(bool(at_random), (), folder, count)).offers
        state = self._folder.state()
        if drawn := tuple(x.path for x in offers if x.at_random and x.path not in state.steering.drawn):
            self._send(Drawn(drawn, follows=SEARCH))
        root = state.selection.root
        return [
            {
                "path": str(Path(root, each.path)),
                "top": [{"label": label, "probability": p} for label, p in each.top],
                "at_random": each.at_random,
            }
            for each in offers
        ]

    def label(self, images: Paths, label: str, at_random: bool = False) -> Json:
        """Gives images a label, or another one. Where images came without labels, it may be a new class."""
        state = self._folder.state()
        open_ended = state.created.selection.unlabelled or state.selection.to_review
        label = given.text(label, "label") if open_ended else _label(state, label)
        return self._changed(relabelling(state.classes, _images(state, images), label, bool(at_random)))

    def exclude(self, images: Paths, restore: bool = False) -> Json:
        return self._changed(Excluded(_images(self._folder.state(), images), not restore))

    def add(
        self,
        path: given.PathLike,
        label: str | None = None,
        classes: given.PathLike | None = None,
        review: bool = False,
    ) -> Json:
        """Takes in new images and classes, and moved or changed files. With `review`, into the queue."""
        state = self._folder.state()
        found = addition(
            state,
            given.path(path, "path"),
            None if label is None else given.text(label, "label"),
            None if classes is None else given.path_text(classes, "classes"),
            bool(review),
            self._progress,
        )
        added = found.added
        counts = {
            side: len(getattr(added, side)) for side in ("train", "val", "test", "to_review", "replaced")
        }
        changed = self._changed(*commands_for(found, state))
        return changed | {
            "done": changed["done"] or "found nothing new",
            "added": counts | {"classes": [each.label for each in added.classes]},
            "notes": list(found.notes),
        }

    def reword(self, label: str, name: str, record: bool = True) -> Json:
        """Scores a class's name in the templates, before and after. Without `record`, it is only a try."""
        state, name = self._folder.state(), given.text(name, "name")
        label = _label(state, label)
        old = next(each.name for each in state.classes if each.label == label)
        names = {}
        for when, text in (("before", old), ("after", name)) if state.selection.train else ():
            answer = self._answer(c.Reword(label, text))
            accuracy = answer.score and answer.score.accuracy
            names[when] = {"name": text, "accuracy": accuracy} | (asdict(answer.name) if answer.name else {})
        return self._changed(*[Renamed(label, name)] * bool(record)) | names

    def ban(self, *words: str | Iterable[str], lift: bool = False) -> Json:
        """Drops the result's sentences that hold one of the words, and keeps them out of later ones."""
        named = [given.text(each, "A word") for each in given.flat(words)]
        banned, lifted = self._folder.state().steering.banned_words, {each.casefold() for each in named}
        kept = [each for each in banned if each.casefold() not in lifted]
        return self._changed(WordsBanned(tuple(kept if lift else kept + named)))

    def undo(self) -> Json:
        return self._changed(c.Undo())

    def redo(self) -> Json:
        return self._changed(c.Redo())

    def _changed(self, *commands: c.Command) -> Json:
        """The first command is the change, which is recorded with its refit. Any other is a search."""
        first, *following = commands or [c.Update()]
        [ack] = self._send(first).acks
        try:
            for command in following:
                self._send(command)
        except UserError as error:
            logging.getLogger("ipo_tui").warning("The search for new sentences waits: %s", error)
        state = self._folder.state()
        return {
            "done": ack.message,
            "estimate": estimate_row(state),
            "images": image_counts(state),
            "result": state.result and state.result.text,
        }

    def _found(self, request: Analysis, kind: type[F]) -> F:
        driven = self._send(request)
        [found] = [each.event for each in driven.state.findings if each.seq in driven.acks[0].records]
        assert isinstance(found, kind)
        return found

    def _answer(self, query: c.Query) -> c.Answer:
        answer = self._send(c.Update(), query).answer
        assert answer
        if answer.problem:
            raise UserError(answer.problem)
        return answer

    def _send(self, command: c.Command, query: c.Query | None = None) -> Driven:
        searching = isinstance(command, c.Go | c.Respond)
        driven = drive(self._folder, [command], searching, self._progress, loaded=self._loaded, query=query)
        driven.raise_refusal()
        return driven


def _images(state: RunState, images: Paths) -> tuple[str, ...]:
    named: Sequence[str] = [given.path_text(each, "An image") for each in given.flat([images])]
    if not named:
        raise UserError("Give at least one image.")
    return tuple(dict.fromkeys(find_image(state.selection, each) for each in named))


def _label(state: RunState, label: object) -> str:
    """A class may be given by its label or by its name."""
    text = given.text(label, "label")
    if len(found := LabelIndex(state.classes).find(text)) != 1:
        labels = some([each.label for each in state.classes], 12)
        raise UserError(
            f"{text!r} names no one class; the labels are {labels}. `add --label` makes a new one."
        )
    return state.classes[found[0]].label
