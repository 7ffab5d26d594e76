"""A person's questions: recorded analyses, and drafts and thumbnails, which are not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.analysis.comparison import compare
from ipo_tui.analysis.mistakes import diagnose
from ipo_tui.analysis.occlusion import occlude, shorten
from ipo_tui.errors import UserError
from ipo_tui.history import commands as c
from ipo_tui.history.findings import Finding
from ipo_tui.prompts.protocols import Progress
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

    def analyse(self, request: c.Analysis) -> Finding:
        scoring, state = self.models.scoring(), self.journal.state()
        if isinstance(request, c.Evaluate):
            rows = dict.fromkeys([SEED, state.completed(request.prompt_set)])
            return scoring.on_test(list(rows), with_linear_head=request.linear_head)
        scorer = scoring.bench.val if request.split == "val" else scoring.bench.train
        if scorer is None:
            raise UserError("This run has no validation images; start one with --val-shots.")
        if isinstance(request, c.Compare):
            scoring.require(request.first)
            scoring.require(request.second)
            return compare(scorer, request.first, request.second, request.split)
        scoring.require(request.prompt_set)
        if isinstance(request, c.Occlude):
            return occlude(scorer, request.prompt_set, request.span, request.split)
        return diagnose(scorer, request.prompt_set, request.split)

    def shortened(self, prompt_set: PromptSet) -> PromptSet:
        scoring = self.models.scoring()
        scoring.require(prompt_set)
        # With the residual, which knows the training images, no word would seem to help.
        return replace(shorten(scoring.bench.train, prompt_set.words_only), centring=prompt_set.centring)

    def refitted(self, prompt_set: PromptSet, progress: Progress) -> PromptSet:
        scoring = self.models.scoring()
        scoring.require(prompt_set)
        return refit(workspace(self.journal.state(), scoring.bench, prompt_set, progress))

    def answer(self, ticket: int, query: c.Query, reply: Callable[[c.Answer], None]) -> None:
        if isinstance(query, c.Thumbnails):
            reply(
                c.Answer(
                    ticket, pixels=tuple(each for path in query.paths for each in self._pictures(path, query))
                )
            )
            return
        bench, state = reconcile(self.journal, self.models), self.journal.state()
        draft = mend_set(query.prompt_set)
        tokens, problem = bench.validator.longest(draft, query.part), bench.validator.problem(draft)
        if word := state.steering.banned_word_in(draft):
            problem = problem or f"“{word}” is banned"
        answer = c.Answer(ticket, bool(problem), problem, (len(tokens.ids), tokens.limit), tokens.seen)
        reply(answer)
        if not problem:
            twin = state.fingerprints.get(bench.validator.fingerprint(draft))
            reply(replace(answer, complete=True, score=bench.score([draft])[0], twin=twin))

    def _pictures(self, path: str, query: c.Thumbnails) -> list[bytes]:
        embedder, state = self.models.embedder(), self.journal.state()
        selection = replace(state.selection, classes=state.classes)
        sample = next((each for each in selection.train + selection.val if each.path == path), None)
        if sample and sample.mask:
            from ipo_tui.vision.mask_prediction import side_by_side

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
