"""Figures of an emulator and of its diagnostics."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import stdtrit

from fshm.domain.emulation.diagnostics import Diagnostics
from fshm.domain.emulation.emulator import Emulator
from fshm.domain.names import as_names, require_known
from fshm.infrastructure.plots.canvas import ALERT, DATA, MODEL, figure_of, panels

_MOST_PANELS, _MOST_ROWS = 9, 4
_MOST_POINTS = 1500
_GRID = 300


@figure_of.register
def _emulator(result: Emulator, outputs: Any = None) -> Figure:
    """For each output: the fit along a lone input, or else each run against its prediction from the others."""
    layout, checked = result.layout, result.diagnose()
    names = _chosen(outputs, list(layout.slices), _MOST_PANELS)
    figure, axes = panels(len(names))
    for panel, name in zip(axes, names, strict=True):
        columns = list(result.columns[layout.slices[name]])
        if len(result.inputs) == len(columns) == 1 and not layout.categories:
            _along_input(panel, result, columns[0])
        else:
            _against_runs(panel, checked, columns, name)
        verdict = result.verdicts[name]
        error = f"{verdict.error:.2%}" if verdict.error >= 1e-4 else "under 0.01%"
        title = f"{verdict.grade}: error {error} of the spread"
        panel.set_title(title, color=DATA if verdict.usable else ALERT, fontsize="medium")
    return figure


@figure_of.register
def _diagnostics(result: Diagnostics, outputs: Any = None) -> Figure:
    """A row for each output: predictions, individual errors, pivoted errors where there are any, and a QQ plot."""
    names = _chosen(outputs, list(result.observed.columns), _MOST_ROWS)
    width = 4 if result.joint else 3
    figure, axes = panels(width * len(names), width, size=(3.3, 2.8))
    for row, name in enumerate(names):
        first, second, *third, last = axes[row * width : (row + 1) * width]
        errors, kind = result.errors[name].to_numpy(), "individual"
        _against_runs(first, result, [name], name)
        _errors(second, result.prediction.mean[name].to_numpy(), errors, f"predicted {name}", kind)
        if name in result.joint:
            errors, kind = result.joint[name].errors, "pivoted"
            _errors(third[0], np.arange(1, len(errors) + 1), errors, "pivoting order", kind)
        elif third:
            third[0].set_axis_off()
        _quantiles(last, errors[np.isfinite(errors)], result.prediction.dof.get(name, np.inf), kind)
    return figure


def _chosen(given: Any, names: list[str], most: int) -> list[str]:
    if given is None:
        return names[:: -(-len(names) // most)]
    require_known(as_names(given), names, "an output of the emulator")
    return list(as_names(given))


def _thinned(count: int) -> slice:
    return slice(None, None, count // _MOST_POINTS + 1)


def _along_input(panel: Axes, emulator: Emulator, column: str) -> None:
    (name,), runs = emulator.inputs, emulator.runs
    grid = np.linspace(runs[name].min(), runs[name].max(), _GRID)
    prediction = emulator.predict(pd.DataFrame({name: grid}))
    low, high = prediction.interval()
    panel.fill_between(grid, low[column], high[column], color=MODEL, alpha=0.2, linewidth=0, label="95%")
    panel.plot(grid, prediction.mean[column], color=MODEL)
    shown = runs.iloc[_thinned(len(runs))]
    panel.plot(shown[name], shown[column], ".", color=DATA, markersize=4, label="runs")
    panel.set(xlabel=name, ylabel=column)
    panel.legend(frameon=False, fontsize="small")


def _against_runs(panel: Axes, checked: Diagnostics, columns: list[str], name: str) -> None:
    """Predictions with their 95% intervals. Those that miss their run are marked."""
    tables = checked.observed, checked.prediction.mean, *checked.prediction.interval()
    rows = _thinned(len(checked.observed) * len(columns))
    observed, mean, low, high = (table[columns].to_numpy()[rows].ravel() for table in tables)
    colours = np.where((observed < low) | (observed > high), ALERT, MODEL).tolist()
    ends = observed.min(), observed.max()
    panel.plot(ends, ends, color=DATA, linewidth=0.7)
    panel.vlines(observed, low, high, colors=colours, alpha=0.4, linewidth=1)
    panel.scatter(observed, mean, s=8, c=colours, zorder=3)
    how = "from the other runs" if checked.left_out else "by the emulator"
    panel.set(xlabel=f"{name}, simulated", ylabel=f"predicted {how}")


def _errors(panel: Axes, x: Any, errors: Any, label: str, kind: str) -> None:
    rows = _thinned(len(errors))
    panel.axhspan(-2, 2, color=MODEL, alpha=0.1, linewidth=0)
    panel.scatter(x[rows], errors[rows], s=8, c=np.where(np.abs(errors[rows]) > 2, ALERT, MODEL).tolist())
    panel.set(xlabel=label, ylabel=f"{kind} error, in sd")


def _quantiles(panel: Axes, errors: Any, dof: float, kind: str) -> None:
    expected = stdtrit(dof, (np.arange(len(errors)) + 0.5) / len(errors)) * np.sqrt(1 - 2 / dof)
    panel.axline((0, 0), slope=1, color=DATA, linewidth=0.7)
    panel.plot(expected, np.sort(errors), ".", color=MODEL, markersize=4)
    panel.set(xlabel="expected quantile", ylabel=f"{kind} error, sorted")
