"""Figures of simulator runs: where they fail, and how they converge."""

import numpy as np
from matplotlib.figure import Figure

from fshm.domain.runs.convergence import Convergence
from fshm.domain.runs.failures import Failures
from fshm.infrastructure.plots.canvas import ALERT, DATA, MODEL, figure_of, panels

_MOST_PANELS = 9


@figure_of.register
def _failures(result: Failures) -> Figure:
    """The runs against the two arguments that bound the most clusters, or against the only one."""
    figure, (panel,) = panels(size=(5.5, 4.0))
    shown = np.argsort(-np.isfinite(result.boxes).sum(axis=(0, 1)), kind="stable")[:2]
    columns = [*result.points[:, shown].T, *[np.arange(len(result.points))] * 2]
    labels = [*(result.names[axis] for axis in shown), "run", "run"]
    for rows, colour, marker, label in [
        (~result.failed, MODEL, ".", "worked"),
        (result.failed, ALERT, "x", "failed"),
    ]:
        panel.plot(columns[0][rows], columns[1][rows], marker, color=colour, label=label)
    limits = np.array([panel.get_xlim(), panel.get_ylim()]).T
    for box in result.boxes:
        corners = limits.copy()
        corners[:, : len(shown)] = np.clip(box[:, shown], *limits[:, : len(shown)])
        panel.fill_between(corners[:, 0], *corners[:, 1], color=ALERT, alpha=0.12, linewidth=0)
    panel.set(xlabel=labels[0], ylabel=labels[1], xlim=limits[:, 0], ylim=limits[:, 1])
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


@figure_of.register
def _convergence(result: Convergence) -> Figure:
    """Each output against the mesh, at its worst setting, with the error band about the finest value."""
    worst = result.summary().head(_MOST_PANELS)
    figure, axes = panels(len(worst))
    for column, (panel, (output, row)) in enumerate(zip(axes, worst.iterrows(), strict=True)):
        panel.plot(result.levels, result.values[row["setting"], :, column], "o-", color=MODEL)
        if np.isfinite(row["error"]):
            panel.axhline(row["extrapolated"], color=DATA, linestyle="--", linewidth=1)
            panel.axhspan(row["finest"] - row["error"], row["finest"] + row["error"], color=MODEL, alpha=0.15)
        order = f", order {row['order']:.1f}" if np.isfinite(row["order"]) else ""
        panel.set(xlabel=result.mesh, ylabel=str(output), title=f"{row['verdict']}{order}")
    return figure
