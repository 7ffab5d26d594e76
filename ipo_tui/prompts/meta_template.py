"""The wording of the meta-prompt."""

# A `string.Template`. What changes from step to step stands last, so that a local model can reuse
# its work on the beginning.
DEFAULT_TEMPLATE = """\
Help me find the caption template with which an image-text model classifies my images best. $task
In a template, <CLASS> stands for the name of the class.

$captions

$note

Templates tried so far, worst first, each after its accuracy and loss:
$memory

$feedback

Write $count new, different templates that will reach higher accuracy and lower loss. \
Each is a short noun phrase that suits these images, \
in the style of "a blurry close-up of <CLASS>" or "a bright <CLASS> scene". \
Put each between <INS> and </INS>.
"""


def memory_line(prompt: str, accuracy: float, loss: float) -> str:
    """One line of `$memory`."""
    return f"{accuracy:.1f} {loss:.2f} {prompt}"
