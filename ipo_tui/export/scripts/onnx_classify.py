"""Labels images with the ONNX file beside this script, and prints a JSON line for each.

Needs onnxruntime, numpy and pillow; for HEIC, pillow-heif. From Python: `Classifier().classify(paths)`.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ipo_tui.export.scripts.frames import Row, Sources, print_rows
from ipo_tui.export.scripts.labels import Outputs, label_parser, labelled
from ipo_tui.export.scripts.session import BATCH_SIZE, MODEL, OnnxModel


class Classifier(OnnxModel):
    def run(self, frames: NDArray[np.uint8]) -> Outputs:
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(names, {"frames": frames}), strict=True))

    def classify(self, paths: Sources, batch_size: int = BATCH_SIZE, top_k: int = 1) -> Iterator[Row]:
        """A row for each image, in order. An image that cannot be read has no label, and an `error`.

        Args:
            paths: one image or several: paths of files or folders, bytes, binary files or PIL images.
            batch_size: how many images the model gets at once.
            top_k: how many labels a row's `top` has.
        """
        return labelled(paths, self.run, self.labels, self.recipe, batch_size, top_k)


if __name__ == "__main__":
    parser = label_parser(__doc__, BATCH_SIZE)
    parser.add_argument("--model", default=MODEL, metavar="FILE", help="default: the one beside this script")
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="default: one for each core")
    args = parser.parse_args()
    try:
        print_rows(Classifier(args.model, args.threads).classify(args.paths, args.batch_size, args.top_k))
    except OSError as error:
        parser.exit(2, f"{error}\n")
