"""The wording of the meta-prompt."""

# A `string.Template`. What changes from step to step stands last, so that a local model can reuse
# its work on the beginning.
DEFAULT_TEMPLATE = """\
We are looking for the caption that helps an image-text model classify images best. $task
In a caption, <CLASS> stands for the name of the class.

$captions

$note

Captions tried so far, worst first, each after its accuracy and loss:
$memory

$feedback

Write $count new captions, unlike those above, that reach higher accuracy and lower loss. \
Each is one short phrase about how the images look, with <CLASS> in it once, between <INS> and </INS>.
"""


def memory_line(prompt: str, accuracy: float, loss: float) -> str:
    """One line of `$memory`."""
    return f"{accuracy:.1f} {loss:.2f} {prompt}"
