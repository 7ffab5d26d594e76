"""A person's questions: recorded analyses, and drafts and thumbnails, which are not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.analysis.occlusion import shorten
from ipo_tui.analysis.registry import Analysis, Finding
from ipo_tui.analysis.subject import Side
from ipo_tui.errors import UserError
from ipo_tui.history import commands as c
from ipo_tui.prompts.protocols import Progress, Scorer
from ipo_tui.prompts.sets import SEED, PromptSet
from ipo_tui.prompts.text import mend_set
from ipo_tui.search.stages.sentences import refit
from ipo_tui.search.staging import workspace
from ipo_tui.worker.context import reconcile
from ipo_tui.worker.journal import StoredJournal
from ipo_tui.worker.models import Models


@dataclass(frozen=True)
class Inquiries:
    journal: StoredJournal
    models: Models

    def analyse(self, request: Analysis) -> Finding:
        return request.run(self)

    def scorer(self, split: Side, *prompt_sets: PromptSet) -> Scorer:
        scoring = self.models.scoring()
        scorer = scoring.scorers.val if split == "val" else scoring.scorers.train
        if scorer is None:
            raise UserError("This run has no validation images; start one with --val-shots.")
        for each in prompt_sets:
            scoring.require(each)
        return scorer

    def beside_seed_on_test(self, prompt_set: PromptSet, linear_head: bool) -> Evaluated:
        rows = dict.fromkeys([SEED, self.journal.state().completed(prompt_set)])
        return self.models.scoring().on_test(list(rows), with_linear_head=linear_head)

    def shortened(self, prompt_set: PromptSet) -> PromptSet:
        scorer = self.scorer("train", prompt_set)
        # With the residual, which knows the training images, no word would seem to help.
        return replace(shorten(scorer, prompt_set.words_only), centring=prompt_set.centring)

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
            from ipo_tui.vision.scorers.mask_prediction import side_by_side

            return [
                x.tobytes()
                for x in side_by_side(
                    embedder,
                    selection,
                    sample,
                    query.prompt_sets,
                    query.size,
                    self.models.scoring().reference,
                )
            ]
        try:
            return [embedder.view(Path(selection.root) / path, query.size).tobytes()]
        except UserError:
            return [b""]
