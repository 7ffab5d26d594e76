"""Whose a run is. Someone else's run calls no service until its new owner names one."""

import uuid
from dataclasses import dataclass, replace

from ipo_tui.history.steering import Tuned
from ipo_tui.paths import home
from ipo_tui.settings import Settings, is_service


@dataclass(frozen=True)
class Owner:
    """Stored beside a run's records, and never exported with them."""

    home: str  # the id of the home folder in which the run was made or adopted
    adopted_at: int = 0  # the seq of the last record that the owner did not cause

    @property
    def is_here(self) -> bool:
        return self.home in _home_ids()


STRANGER = Owner("")


def owner_here(adopted_at: int = 0) -> Owner:
    """Gives the home folder an id at first use. Processes that race leave one each, and all of them count."""
    if not _home_ids():
        (home() / f"id-{uuid.uuid4().hex}").touch(mode=0o600)
    return Owner(_home_ids()[0], adopted_at)


def without_services(settings: Settings) -> Tuned | None:
    """The change that takes back every service and the consent to pictures. None if there is neither."""
    changed = replace(settings, pictures="auto") if settings.pictures == "on" else settings
    if is_service(settings.llm) or is_service(settings.captioner):
        changed = replace(changed, llm="none", price=None)
    if is_service(settings.captioner):
        changed = replace(changed, captioner="none")
    return None if Tuned.of(changed) == Tuned.of(settings) else Tuned.of(changed)


def _home_ids() -> list[str]:
    return sorted(each.name for each in home().glob("id-*"))
