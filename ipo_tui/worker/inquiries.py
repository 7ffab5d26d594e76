"""A person's questions: recorded analyses, and drafts and thumbnails, which are not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.analysis.audit import Audited
from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.occlusion import shorten
from ipo_tui.analysis.registry import Analysis, Finding
from ipo_tui.analysis.subject import Side
from ipo_tui.data.edits import sides_by_path
from ipo_tui.data.images import file_digest
from ipo_tui.data.selection import UNLABELLED, Sample
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress, Scorer, silent
from ipo_tui.prompts.scores import Estimated, ExamplesFitted, Explanation, NameScore, Score
from ipo_tui.prompts.sets import SEED, PromptSet
from ipo_tui.prompts.text import mend_set, one_line
from ipo_tui.run import commands as c
from ipo_tui.search.estimate import compiled, fitted, name_scores
from ipo_tui.search.intake import Scorers
from ipo_tui.search.result import Result
from ipo_tui.search.scoring import Scoring
from ipo_tui.search.sentences import refit
from ipo_tui.search.stages import workspace
from ipo_tui.worker.auditing import audit
from ipo_tui.worker.checks import renamed
from ipo_tui.worker.context import reconcile
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.labelling import offers
from ipo_tui.worker.models import Models


@dataclass(frozen=True)
class Inquiries:
    journal: StoredJournal
    models: Models
    progress: Progress = silent

    def analyse(self, request: Analysis) -> Finding:
        return request.run(self)

    def scorer(self, split: Side, *prompt_sets: PromptSet) -> Scorer:
        scoring = self.models.scoring()
        scorer = scoring.scorers.val if split == "val" else scoring.scorers.train
        if scorer is None:
            raise UserError("This run has no validation images; start one with --val-shots.")
        if not scoring.selection.train:
            raise UserError("No image has a label yet; label some first.")
        for each in prompt_sets:
            scoring.require(each)
        return scorer

    def beside_seed_on_test(self, prompt_set: PromptSet, linear_head: bool) -> Evaluated:
        whole, examples = self.journal.state().completed(prompt_set), self._examples(prompt_set)
        rows = [SEED, whole] if examples or whole != SEED else [SEED]
        return self.models.scoring().on_test(rows, linear_head, examples)

    def on_test(self, prompt_set: PromptSet) -> tuple[PromptSet, Scorer]:
        whole, scoring = self.journal.state().completed(prompt_set), self.models.scoring()
        scoring.require(whole)
        return whole, scoring.all_on_test().beside(self._examples(prompt_set))

    def estimated(self, prompt_set: PromptSet, split: Side | None = None, words: bool = False) -> Estimated:
        scorers, state = self.models.scoring().scorers, self.journal.state()
        residual, val = not words and state.uses_examples and self._is_result(prompt_set), split != "train"
        known = state.estimated_for(prompt_set, residual) if val or not scorers.val else None
        return known or fitted(state, scorers, prompt_set.words_only, residual, self.progress, val).estimated

    def _is_result(self, prompt_set: PromptSet) -> bool:
        state = self.journal.state()
        return bool(state.best and prompt_set in (state.best.prompt_set, state.result))

    def _examples(self, prompt_set: PromptSet) -> ExamplesFitted | None:
        """Only the result has them. Any other candidate is words alone."""
        return self._result().examples if self._is_result(prompt_set) else None

    def _result(self) -> Result:
        return Result(self.models.embedder(), self.journal.state())

    def audit(self) -> Audited:
        return audit(self.journal.state(), self.models.scoring(), self.progress)

    def shortened(self, prompt_set: PromptSet) -> PromptSet:
        scorer = self.scorer("train", prompt_set)
        return shorten(scorer, prompt_set.words_only)

    def refitted(self, prompt_set: PromptSet, progress: Progress) -> PromptSet:
        scoring = self.models.scoring()
        scoring.require(prompt_set)
        return refit(workspace(self.journal.state(), scoring.scorers, prompt_set, progress))

    def answer(self, ticket: int, query: c.Query, reply: Callable[[c.Answer], None]) -> None:
        if isinstance(query, c.Thumbnails):
            reply(
                c.Answer(
                    ticket, pixels=tuple(each for path in query.paths for each in self._pictures(path, query))
                )
            )
            return
        scorers, state = reconcile(self.journal, self.models), self.journal.state()
        match query:
            case c.Draft():
                self._draft(ticket, query, scorers, reply)
            case c.Offer():
                reply(c.Answer(ticket, offers=offers(state, self.models.scoring(), query)))
            case c.Explain():
                reply(c.Answer(ticket, explanation=self._explanation(query)))
            case c.Reword(label, name):
                score, own = self._reworded(label, one_line(name))
                reply(c.Answer(ticket, score=score, name=own))

    def _explanation(self, query: c.Explain) -> Explanation:
        scoring, state = self.models.scoring(), self.journal.state()
        if state.selection.mask_indices:
            raise UserError("This run segments, so no sentence decides a whole image.")
        known, path = sides_by_path(state.selection).get(query.path), Path(state.selection.root, query.path)
        sample = known[1] if known else Sample(str(path), UNLABELLED, file_digest(path))
        [image] = self.models.embedder().features(Path(state.selection.root), [sample])
        whole = state.completed(query.prompt_set or state.result or SEED)
        scoring.require(whole)
        # Training and validation images are only ever ranked among the base classes.
        classes = state.base_classes if known and known[0] in ("train", "val") else state.classes
        return self._result().explainer(classes, whole).explain(image, str(path))

    def _reworded(self, label: str, name: str) -> tuple[Score, NameScore | None]:
        """A novel class has no training images, and so no figure of its own."""
        state = self.journal.state()
        self.scorer("train")
        classes = renamed(state, self.models.embedder().tokens, label, name)
        scorer = Scoring(
            self.models.embedder(), state.selection, classes, state.settings.metric
        ).scorers.train
        templates = (state.result or SEED).templates
        own = (each for each in name_scores(scorer, templates) if each.label == label)
        return scorer.score([PromptSet(templates)])[0], next(own, None)

    def _draft(
        self, ticket: int, query: c.Draft, scorers: Scorers, reply: Callable[[c.Answer], None]
    ) -> None:
        state = self.journal.state()
        draft = mend_set(query.prompt_set)
        tokens, problem = scorers.validator.longest(draft, query.part), scorers.validator.problem(draft)
        if word := state.steering.banned_word_in(draft):
            problem = problem or f"“{word}” is banned"
        answer = c.Answer(ticket, bool(problem), problem, (len(tokens.ids), tokens.limit), tokens.seen)
        reply(answer)
        if not problem:
            twin = state.fingerprints.get(scorers.validator.fingerprint(draft))
            reply(replace(answer, complete=True, score=scorers.score([draft])[0], twin=twin))

    def _pictures(self, path: str, query: c.Thumbnails) -> list[bytes]:
        embedder, state = self.models.embedder(), self.journal.state()
        selection = replace(state.selection, classes=state.classes)
        sample = next((each for each in selection.train + selection.val if each.path == path), None)
        if sample and sample.mask:
            from ipo_tui.vision.prediction import side_by_side

            scorers = self.models.scoring().scorers
            classifiers = [compiled(scorers, each, self._examples(each)).linear for each in query.prompt_sets]
            return [x.tobytes() for x in side_by_side(embedder, selection, sample, classifiers, query.size)]
        try:
            return [embedder.view(Path(selection.root) / path, query.size).tobytes()]
        except UserError:
            return [b""]
