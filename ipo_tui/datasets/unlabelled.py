"""Images that have no label: a whole run's, or those that are added to one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets.carrying import Earlier
from ipo_tui.datasets.catalog import Entry
from ipo_tui.datasets.checking import Checker
from ipo_tui.datasets.files import existing, walk
from ipo_tui.datasets.names import name_warnings
from ipo_tui.datasets.selection import UNLABELLED, Sample, Selection, Skipped
from ipo_tui.datasets.spelling import natural, printable
from ipo_tui.datasets.splitting.groups import Groups
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.sets import ClassName
from ipo_tui.settings import Settings


def unlabelled_samples(
    paths: Sequence[str | Path], progress: Progress = silent
) -> tuple[tuple[Sample, ...], tuple[Skipped, ...]]:
    """The readable images in these files and folders, and what was skipped. All paths are absolute."""
    images: list[str] = []
    skipped: list[Skipped] = []
    for path in (existing(each, "an image or a folder of images") for each in paths):
        if path.is_dir():
            listing = walk(path, progress)
            images += (str(path / image) for image in sorted(listing.images, key=natural))
            skipped += (replace(each, path=str(path / each.path)) for each in listing.skipped)
        else:
            images.append(str(path))
    return _checked(Checker(Path("/"), progress), list(dict.fromkeys(images)), skipped)


def unlabelled_selection(
    folder: Path,
    classes: Sequence[ClassName],
    settings: Settings,
    progress: Progress,
    previous: Selection | None = None,
) -> Selection:
    listing, checker = walk(folder, progress), Checker(folder, progress)
    samples, skipped = _checked(checker, sorted(listing.images, key=natural), listing.skipped)
    if not samples:
        example = f" ({printable(skipped[0].path)}: {skipped[0].reason})" if skipped else ""
        raise UserError(f"{folder} holds no image that can be read{example}; give a folder that does.")
    paths = [each.path for each in samples]
    earlier, groups = Earlier(previous, paths, checker) if previous else None, Groups(checker, progress)
    entries = [*(Entry(path, "") for path in paths), *(earlier.entries if earlier else ())]
    groups.add(entries, checker.pixel_rule(settings))
    samples = tuple(replace(each, group=groups.names[each.path]) for each in samples)
    named = Selection(folder.resolve().name, str(folder), tuple(classes), (), (), (), ())
    warnings = *name_warnings(classes), *groups.warnings
    selection = replace(named, skipped=skipped, warnings=warnings, unlabelled=samples)
    selection = earlier.onto(selection, groups.names, test_only=False) if earlier else selection
    return checker.with_pixel_rule(selection, settings)


def _checked(
    checker: Checker, images: Sequence[str], skipped: Sequence[Skipped]
) -> tuple[tuple[Sample, ...], tuple[Skipped, ...]]:
    digests = checker.readable("Checking images", images)
    faults = sorted({*skipped, *checker.skipped}, key=lambda item: (item.path, item.reason))
    return tuple(Sample(path, UNLABELLED, digest) for path, digest in digests.items()), tuple(faults)
