"""Figures of classifiers and of their answers."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fshm.domain.arrays import Floats
from fshm.domain.decisions.classifier import Classifier
from fshm.domain.decisions.confusion import Confusion
from fshm.domain.decisions.decision import OK, Decision
from fshm.domain.decisions.mixture import Mixture
from fshm.domain.tables import Table, as_frame
from fshm.infrastructure.plots.canvas import ALERT, DATA, figure_of, panels

_MOST_FEATURES, _MOST_POINTS, _LEGEND_ROWS, _MOST_NUMBERED = 12, 2000, 22, 30
_MOST_BARS, _EXTENT_DRAWS = 8, 20_000
_RADIUS_95 = 2.4477  # of the ellipse that holds 95% of a Gaussian in two dimensions


@figure_of.register
def _states(classifier: Classifier, readings: Table | None = None) -> Figure:
    """Each state's 95% ellipses over pairs of features, and any ``readings`` as dots."""
    names, mixtures = classifier.columns[:_MOST_FEATURES], classifier.unconditioned.mixtures
    pairs = [
        (min(first, len(names) - 2), min(first + 1, len(names) - 1)) for first in range(0, len(names), 2)
    ]
    legend_columns = 1 + len(mixtures) // _LEGEND_ROWS
    height = max(3.6, 0.19 * len(mixtures) / legend_columns + 0.4) if len(pairs) <= 3 else 3.2
    figure, axes = panels(len(pairs), size=(4.2 + 1.8 * legend_columns / min(len(pairs), 3), height))
    palette = colormaps["tab10" if len(mixtures) <= 11 else "tab20"]
    colours: list[Any] = [palette(position % palette.N) for position in range(len(mixtures) - 1)]
    colours.insert(classifier.densities.healthy, DATA)
    values = np.empty((0, len(names)))
    if readings is not None:
        values = classifier.inputs.of_table(as_frame(readings, "the readings"))
        values = values[:: len(values) // _MOST_POINTS + 1]
    for panel, pair in zip(axes, pairs, strict=True):
        for mixture, colour in zip(mixtures, colours, strict=True):
            if len(names) == 1:
                _curve(panel, mixture, colour)
            else:
                _ellipses(panel, mixture, list(pair), colour)
        heights = values[:, pair[1]] if len(names) > 1 else np.zeros(len(values))
        panel.plot(
            values[:, pair[0] if len(names) > 1 else 0], heights, ".", color=DATA, ms=2, alpha=0.4, zorder=1
        )
        panel.set(xlabel=names[pair[0]], ylabel=names[pair[1]] if len(names) > 1 else "density")
    handles = [Line2D([], [], color=colour) for colour in colours]
    labels = [str(state) for state in classifier.states]
    figure.legend(handles, labels, loc="outside right upper", ncols=legend_columns, frameon=False, fontsize=8)
    if classifier.warnings:
        figure.suptitle(fill(" ".join(classifier.warnings), 90, max_lines=3), fontsize=8, color=ALERT)
    return figure


def _ellipses(panel: Axes, mixture: Mixture, pair: list[int], colour: Any) -> None:
    angles = np.linspace(0, 2 * np.pi, 65)
    circle = _RADIUS_95 * np.array([np.cos(angles), np.sin(angles)])
    roots = np.linalg.cholesky(mixture.covariances[:, pair][:, :, pair])
    for outline in mixture.means[:, pair, None] + roots @ circle:
        panel.fill(*outline, facecolor=(colour, 0.15), edgecolor=colour, lw=1)


def _curve(panel: Axes, mixture: Mixture, colour: Any) -> None:
    means, spreads = mixture.means[:, 0], np.sqrt(mixture.covariances[:, 0, 0])
    grid: Floats = np.linspace((means - 4 * spreads).min(), (means + 4 * spreads).max(), 400)
    each = np.exp(-(((grid[:, None] - means) / spreads) ** 2) / 2) / (spreads * np.sqrt(2 * np.pi))
    panel.plot(grid, each @ mixture.weights, color=colour)


@figure_of.register
def _decision(decision: Decision) -> Figure:
    """The probabilities of the likeliest states and, if there is one, the distribution of the extent."""
    figure, axes = panels(1 if decision.extent_posterior is None else 2)
    figure.suptitle(fill(decision.headline(), 45 * len(axes)), fontsize=10)
    likeliest = sorted(decision.probabilities.items(), key=lambda pair: pair[1])[-_MOST_BARS:]
    axes[0].barh([str(state) for state, _ in likeliest], np.nan_to_num([chance for _, chance in likeliest]))
    axes[0].set(xlim=(0, 1), xlabel="probability" if decision.status == OK else "no state is named")
    if decision.extent_posterior is not None:
        axes[1].hist(decision.extents(_EXTENT_DRAWS, seed=0), bins=50, density=True)
        axes[1].axvspan(decision.extent_low, decision.extent_high, color=DATA, alpha=0.1, lw=0)
        axes[1].set(xlabel="extent, with its 95% interval", ylabel="density")
    return figure


@figure_of.register
def _confusion(confusion: Confusion) -> Figure:
    """The counts, shaded by their share of each true state."""
    counts = confusion.counts.to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True)
    rows, columns = counts.shape
    cell = min(0.55, 7.5 / columns)
    figure, (panel,) = panels(size=(2.4 + cell * columns, 2.0 + cell * rows))
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    panel.set_xticks(range(columns), map(str, confusion.counts.columns), rotation=45, ha="right", fontsize=8)
    panel.set_yticks(range(rows), map(str, confusion.counts.index), fontsize=8)
    panel.set(xlabel="named", ylabel="true")
    panel.set_title(f"{confusion.accuracy:.1%} of {counts.sum()} named correctly", fontsize=10)
    for row, column in np.argwhere(counts) if columns <= _MOST_NUMBERED else ():
        colour = "white" if shares[row, column] > 0.5 else DATA
        panel.text(column, row, str(counts[row, column]), ha="center", va="center", fontsize=7, color=colour)
    return figure
