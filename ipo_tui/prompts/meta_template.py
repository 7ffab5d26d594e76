"""The wording of the meta-prompt."""

from string import Template

from ipo_tui.errors import UserError
from ipo_tui.kinds import kind_of

PLACEHOLDERS = ("task", "classes", "captions", "memory", "feedback", "note", "count")

# A `string.Template`. The parts that never change come first, so that a local model or a service can cache
# that prefix. The template quotes no prompt, since an LLM copies what it is shown.
# Outside a code block, a chat window takes the tags for HTML and drops them.
DEFAULT_TEMPLATE = """\
A frozen image-text model classifies my images. I fill one prompt with each class's name, where it says \
<CLASS>, and an image gets the class whose text it matches best. Help me find the best prompt.

$captions

$note

Prompts tried so far, worst first, each after its accuracy and loss on a few training images:
$memory

$feedback

$task
Write $count new prompts that will reach higher accuracy and lower loss. Learn from what sets the better \
ones apart, and also try something unlike all of them. Any wording will do that holds <CLASS>, reads \
well and is true of the images. The same prompt must serve every class, also further classes of this \
kind that are not in the training images. Put each between <INS> and </INS>, all in one code block.
"""

# The template of stored runs that record none.
FIRST_TEMPLATE = """\
Help me find the caption template with which an image-text model classifies my images best.
In a template, <CLASS> stands for the name of the class.

$captions

$note

Templates tried so far, worst first, each after its accuracy and loss:
$memory

$feedback

$task
Write $count new, different templates that will reach higher accuracy and lower loss. \
Short ones do best. A template must suit every class, so it names no object. \
It only says what kind of picture this is: its medium, sharpness, resolution or viewpoint. \
Write it like "a ... image of <CLASS>" or "a ... photo of a <CLASS>", between <INS> and </INS>.
"""


def default_template(metric: str, wording: str = DEFAULT_TEMPLATE) -> str:
    """`wording`, reworded for the kind of run that has this metric."""
    for usual, own in kind_of(metric).rewording:
        wording = wording.replace(usual, own)
    return wording


def check_template(text: str) -> None:
    """Raises `UserError` if a meta-prompt's template has an unknown placeholder."""
    names = Template(text).get_identifiers()
    if unknown := [name for name in names if name not in PLACEHOLDERS]:
        raise UserError(
            f"${unknown[0]} is no placeholder; use ${', $'.join(PLACEHOLDERS)}, or $$ for a dollar."
        )


def memory_line(prompt: str, accuracy: float, loss: float) -> str:
    """One line of `$memory`."""
    return f"{accuracy:.1f} {loss:.2f} {prompt}"
