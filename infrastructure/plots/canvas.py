"""What every figure has in common, and the registry of figures by result type."""

from functools import singledispatch
from io import BytesIO
from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from fshm.domain.errors import InputError

MODEL, DATA, UNCORRECTED, ALERT = "#1f6fb2", "#222222", "#d9822b", "#c23030"


class Picture(Figure):
    """A figure that needs neither pyplot nor a screen, and shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        return png(self)


def png(figure: Figure) -> bytes:
    """The figure as a PNG file."""
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def panels(
    count: int = 1, columns: int = 3, size: tuple[float, float] = (4.0, 3.0)
) -> tuple[Picture, list[Axes]]:
    """A figure with ``count`` panels, each ``size`` inches, at most ``columns`` to a row."""
    columns = min(count, columns)
    rows = ceil(count / columns)
    figure = Picture(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, position + 1) for position in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def as_plain_text(figure: Figure) -> Figure:
    """Stop matplotlib from reading the dollar signs in users' names as mathematics."""
    for text in figure.findobj(Text):
        if "\\mathdefault" not in text.get_text() and "$" in text.get_text():
            text.set_parse_math(False)
    return figure


@singledispatch
def figure_of(result: object) -> Figure:
    """The usual figure of ``result``. Each stage's module registers its own types."""
    raise InputError(f"There is no figure for {type(result).__name__}. Pass a result that fshm returned.")
