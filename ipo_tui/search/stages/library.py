"""Templates for common kinds of image, and templates made of the user's task."""

import re

from ipo_tui.prompts.sets import CLASS
from ipo_tui.prompts.text import one_line
from ipo_tui.search.stages.template_parameters import MOST_TASK_WORDS

# These differ in how the picture was taken, and say nothing of what it shows.
GENERAL = (
    f"a photo of a {CLASS}",
    f"a close-up photo of a {CLASS}",
    f"a photo of the {CLASS}",
    f"a low resolution photo of a {CLASS}",
    f"a blurry photo of {CLASS}",
)

SPECIFIC = tuple(
    template.replace("*", CLASS)
    for template in (
        "a black and white photo of a *",
        "a product photo of a *",
        "a * on a white background",
        "a * on a black background",
        "a satellite image of *",
        "an aerial view of *",
        "* seen from above",
        "a street view of a *",
        "a landscape with *",
        "the inside of a *",
        "a wildlife photo of a *",
        "a portrait of a *",
        "a * growing outdoors",
        "a plate of *",
        "a photo of a person doing *",
        "a face that looks *",
        "* texture",
        "a surface with *",
        "a microscope image of *",
        "a medical scan showing *",
        "an X-ray showing *",
        "a telescope image of a *",
        "a security camera image of a *",
        "a drawing of a *",
        "a painting of *",
        "a cartoon of a *",
        "a 3D render of a *",
        "an icon of a *",
        "a road sign for *",
        "a handwritten *",
        "a scanned * document",
        "a screenshot of *",
        "a chart of *",
    )
)


def task_templates(task: str) -> tuple[str, ...]:
    """The task's first sentence stands as the user wrote it, so it needs no grammar."""
    first = re.split(r"[.;:!?](?:\s|$)", one_line(task.replace(CLASS, "")))[0]
    words = " ".join(first.split()[:MOST_TASK_WORDS])
    return (f"{CLASS}, {words}", f"{words}: {CLASS}") if words else ()
