"""How many tokens a reply may take: enough for a model that reasons, and no more than its server admits."""

from ipo_tui.errors import UserError

FIRST = 4096  # reasoning models spend their allowance before the first word
MOST = 65536
TEXT_TOKENS = 64  # for each text that is asked for
_GROWTH = 4  # a failed try is paid for, so there are few of them


class Allowance:
    """The tokens that one request's reply may take.

    `limit` is `--reply-tokens` or 0, `count` the texts asked for, and `known` the last allowance that worked.
    """

    def __init__(self, model: str, limit: int, count: int, known: int | None = None) -> None:
        self._model, self._limit = model, limit
        self._least, self._most = TEXT_TOKENS * (count + 1), limit or MOST
        self._too_few = 0
        self.tokens = known or limit or FIRST + TEXT_TOKENS * count

    def larger(self) -> int:
        return min(self.tokens * _GROWTH, self._most)

    def grow(self, spent: int) -> None:
        """Raises the allowance, after a reply was cut off with `spent` tokens of reasoning.

        Raises `UserError` at the limit, or if the reply stopped well short, where it met the model's window.
        """
        self._too_few = self.tokens
        if self.larger() <= self.tokens or spent < self.tokens // 2:
            raise self._exhausted(spent)
        self.tokens = self.larger()

    def shrink(self) -> bool:
        """Halves an allowance that the server refused. Returns False if it is already the least."""
        fewer = max(self.tokens // 2, self._least)
        if fewer <= self._too_few:
            raise self._exhausted(self._too_few)
        if fewer >= self.tokens:
            return False
        self.tokens = self._most = fewer
        return True

    def _exhausted(self, spent: int) -> UserError:
        if self._too_few == self._limit or self._too_few >= MOST:
            advice = "raise --reply-tokens or lower --reasoning"
        else:
            advice = "its server allows no more, so lower --reasoning or give it a larger window"
        return UserError(
            f"{self._model} was cut off after {spent:,} tokens of reasoning, before it answered; {advice}."
        )
