"""The former import path of the analyses' records."""

from ipo_tui.analysis.comparison import Compared
from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.analysis.mistakes import Confusion, Diagnosed
from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.analysis.registry import Finding
from ipo_tui.analysis.subject import Side as Split

__all__ = ["Compared", "Confusion", "Diagnosed", "Evaluated", "Figures", "Finding", "Occluded", "Split"]
