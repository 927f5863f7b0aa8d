"""The colors, Matplotlib settings and figure layout that all plots share."""

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE = "#1f66b3"
GRAY = "#6b7280"

apply_style = matplotlib.rc_context(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "font.size": 9,
        "legend.frameon": False,
        "pdf.fonttype": 42,
        "text.parse_math": False,
    }
)
"""A decorator for every function that creates or renders a figure."""


def create_panels(count: int, *, height: float, width: float = 5) -> tuple[Figure, list[Axes]]:
    """Return a figure, sized in inches, and its `count` axes from top to bottom."""
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(count, squeeze=False)[:, 0])
