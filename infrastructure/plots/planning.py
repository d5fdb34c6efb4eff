"""Figures of sensor choices, detection and remaining life."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fshm.domain.errors import InputError
from fshm.domain.planning.detectability import SURE, Detectability
from fshm.domain.planning.prognosis import Prognosis
from fshm.domain.planning.selection import Selection
from fshm.infrastructure.plots.canvas import ALERT, DATA, MODEL, UNCORRECTED, figure_of, panels

_MOST_BARS = 30


@figure_of.register
def _selection(result: Selection) -> Figure:
    figure, (panel,) = panels(size=(5.5, 3.5))
    curve = result.curve
    panel.plot(curve.index, curve["risk"], "o-", color=MODEL, label="Bayes risk")
    if curve["price"].any():
        panel.plot(curve.index, curve["risk"] + curve["price"], "s--", color=UNCORRECTED, label="with prices")
    panel.axvline(len(result.chosen), color=DATA, linestyle=":", label="chosen")
    panel.set(xlabel="number of sensors", ylabel="expected cost", xticks=curve.index)
    panel.legend(frameon=False)
    return figure


@figure_of.register
def _detectability(result: Detectability) -> Figure:
    """Detection against extent, or by state where no damage has an extent."""
    if result.curves.empty:
        figure, (panel,) = panels(size=(6, 1 + 0.3 * len(result.flagged)))
        panel.barh(result.flagged.index.astype(str), result.flagged, color=MODEL)
        panel.set(xlabel="share of readings flagged", xlim=(0, 1))
        return figure
    figure, axes = panels(
        len(result.limits), columns=4, size=(2.8, 2.2) if len(result.limits) > 2 else (4.5, 3)
    )
    for panel, (damage, curve) in zip(axes, result.curves.groupby("damage", sort=False), strict=True):
        limit = result.limits.loc[str(damage)]
        panel.plot(curve["extent"], curve["detected"], color=MODEL)
        panel.axhline(SURE, color=DATA, linewidth=0.8, linestyle=":")
        panel.plot(limit["smallest"], SURE, "o", color=ALERT)
        panel.set(title=str(damage), xlabel=limit["input"], ylim=(-0.03, 1.03))
        panel.xaxis.set_inverted(bool(curve["extent"].iloc[-1] < curve["extent"].iloc[0]))
    figure.supylabel("probability of detection", fontsize="medium")
    return figure


@figure_of.register
def _prognosis(result: Prognosis) -> Figure:
    figure, (panel,) = panels(size=(5.5, 3.5))
    finite = result.lives[np.isfinite(result.lives)]
    times = np.linspace(0, 1.05 * np.quantile(finite, 0.98) if finite.any() else 1, 400)
    panel.plot(times, result.failure_probability(times), color=MODEL)
    panel.set(xlabel="time from now", ylabel="probability of failure", ylim=(0, 1.02))
    return figure


@figure_of.register
def _table(result: pd.DataFrame) -> Figure:
    """The table from ``sensitivity`` or from ``rank_features``, with the greatest effect first."""
    is_sobol = {"first", "total"} <= set(result.columns)
    if not is_sobol and not {"damage", "confounders", "ratio"} <= set(result.columns):
        raise InputError(
            "Of tables, only those from sensitivity and rank_features have a figure. Use the table's own .plot()."
        )
    ordered = result.sort_values("total" if is_sobol else "ratio").tail(_MOST_BARS)
    figure, (panel,) = panels(size=(5.5, 1.2 + 0.3 * len(ordered)))
    if is_sobol:
        panel.barh(ordered.index, ordered["total"], color=MODEL, alpha=0.35, label="total")
        panel.barh(ordered.index, ordered["first"], height=0.45, color=MODEL, label="first order")
        panel.set(xlabel="share of the variance")
        panel.legend(frameon=False, loc="lower right")
    else:
        panel.barh(ordered.index, ordered["ratio"].replace(np.inf, np.nan), color=MODEL)
        panel.set(xlabel="response to damage, in standard deviations when healthy")
    return figure
