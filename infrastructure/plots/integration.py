"""Figures of a whole structure: its graph, and where its uncertainty comes from."""

import networkx as nx
from matplotlib.figure import Figure

from fshm.domain.integration.budget import Budget
from fshm.domain.integration.model import Model
from fshm.domain.parts.structure import Structure
from fshm.infrastructure.plots.canvas import DATA, MODEL, figure_of, panels

_MOST_LABELS = 40
_LEAST_SHARE = 0.01


@figure_of.register
def _structure(result: Structure) -> Figure:
    """Parts from the bottom level up. Tested parts are filled."""
    levels = list(nx.topological_generations(result.graph))
    widest = max(map(len, levels))
    size = (min(max(1.3 * widest, 4), 12), min(0.4 + 1.1 * len(levels), 12))
    figure, (panel,) = panels(size=size)
    places = {
        label: ((at + 0.5) / len(level), height)
        for height, level in enumerate(levels)
        for at, label in enumerate(level)
    }
    labelled, marks = len(places) <= _MOST_LABELS, {}
    for label, (x, y) in places.items():
        tested = result.placements[label].observations is not None
        box = {"boxstyle": "round,pad=0.4", "facecolor": MODEL if tested else "white", "edgecolor": MODEL}
        text, colour = label.replace(" (", "\n(") if labelled else "", "white" if tested else DATA
        marks[label] = panel.text(x, y, text, ha="center", va="center", color=colour, bbox=box)
    for source, target in result.graph.edges:
        ends = {"patchA": marks[source].get_bbox_patch(), "patchB": marks[target].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>", "color": "grey", **ends}
        panel.annotate("", places[target], places[source], arrowprops=arrow, zorder=4)
    panel.set(xlim=(0, 1), ylim=(-0.4, len(levels) - 0.6))
    panel.set_axis_off()
    return figure


@figure_of.register
def _model(result: Model) -> Figure:
    return _structure(result.structure)


@figure_of.register
def _budget(result: Budget) -> Figure:
    """Each output's variance as one bar. Shares under 1% are pooled."""
    shares = result.summary().iloc[:, :20]
    shown = shares[shares.max(axis="columns") >= _LEAST_SHARE].nlargest(9, shares.columns[0])
    bars = {
        f"{part}: {source}": row for (part, source), row in zip(shown.index, shown.to_numpy(), strict=True)
    }
    bars["the rest"] = (shares.sum() - shown.sum()).to_numpy()
    figure, (panel,) = panels(size=(8, max(1.2 + 0.35 * shares.shape[1], 0.5 + 0.24 * len(bars))))
    start = 0 * bars["the rest"]
    for label, share in bars.items():
        panel.barh(
            shares.columns, share, left=start, label=label, color="lightgrey" if label == "the rest" else None
        )
        start = start + share
    panel.set(xlabel="share of the variance", xlim=(0, 1))
    panel.invert_yaxis()
    figure.legend(loc="outside right upper", frameon=False)
    return figure
