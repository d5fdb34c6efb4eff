"""One call that draws any result."""

from importlib import import_module
from inspect import signature
from pkgutil import iter_modules
from typing import Any

from matplotlib.figure import Figure

from fshm.domain.errors import InputError
from fshm.domain.names import listing
from fshm.infrastructure import plots
from fshm.infrastructure.plots.canvas import as_plain_text, figure_of


def plot(result: object, **options: Any) -> Figure:
    """The usual matplotlib figure for a result. Keep it with ``.savefig(path)``."""
    for stage in iter_modules(plots.__path__):
        import_module(f"{plots.__name__}.{stage.name}")
    known = list(signature(figure_of.dispatch(type(result))).parameters)[1:]
    if unknown := [name for name in options if name not in known]:
        remedy = f"Its options are {listing(known)}" if known else "It has none"
        raise InputError(f"The plot of a {type(result).__name__} has no option {listing(unknown)}. {remedy}.")
    return as_plain_text(figure_of(result, **options))
