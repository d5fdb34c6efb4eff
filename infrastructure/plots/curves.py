"""Pictures of a calibration on curves or joint outputs, and of quantities derived from curves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fshm.domain.arrays import Bools, Floats, Ints, evenly
from fshm.domain.calibration.calibration import Calibration
from fshm.domain.calibration.readings import distinct_rows
from fshm.domain.curves.calibration import CurveCalibration
from fshm.domain.curves.derived import Derived
from fshm.domain.curves.readings import Readings
from fshm.domain.parts.vector import Vector
from fshm.domain.tables import select
from fshm.infrastructure.plots.calibration import calibration_figure
from fshm.infrastructure.plots.canvas import DATA, MODEL, UNCORRECTED, figure_of, panels

_PANELS, _SETTINGS = 12, 3
_DRAWS, _FEW_MARKS = 400, 600
_BAND = (0.05, 0.95)


@figure_of.register
def curves_figure(result: CurveCalibration, kind: str = "fit", plain: Calibration | None = None) -> Figure:
    """``kind`` is "fit", "discrepancy" or "posterior". The first two show 90% bands at a few tested settings."""
    part, simulator = result.subsystem, result.subsystem.simulator
    plain_numbers = not (simulator.vectors or simulator.categories or result.curves)
    if kind not in ("fit", "discrepancy") or plain_numbers or part.observations is None:
        return calibration_figure(result, kind, plain)
    tests, readings = result.readings(part.observations)
    setting = distinct_rows(
        np.column_stack([np.zeros(len(tests)), *simulator.values(tests, simulator.inputs).values()])
    )[1]
    views = [(vector, read, shown) for vector, read in readings for shown in _spread(setting[read.test])][
        :_PANELS
    ]
    figure, axes = panels(len(views), size=(4.2, 3.0) if len(views) > 1 else (9.0, 3.6))
    specimen = result.specimens[0] if len(result.specimens) == 1 else None
    for (vector, read, shown), panel in zip(views, axes, strict=True):
        row = tests[setting == shown].head(1)
        model, real = (
            result.sample(row, _DRAWS, of=of, specimen=specimen)[list(vector.columns)].to_numpy()
            for of in ("model", "reality")
        )
        if kind == "fit":
            _band(panel, vector, model, UNCORRECTED, "simulator alone")
            _band(panel, vector, real, MODEL, "corrected, 90%")
            _marks(panel, vector, read, setting[read.test] == shown)
        else:
            panel.axhline(0, color=UNCORRECTED, linestyle="--", linewidth=1)
            _band(panel, vector, real - model, MODEL, "discrepancy, 90%")
        panel.set_ylabel(vector.name if kind == "fit" else f"{vector.name}: real − simulated")
        given = select(row, list(simulator.inputs)).iloc[0].items()
        panel.set_title(
            ", ".join(f"{n} = {v if isinstance(v, str) else format(v, '.3g')}" for n, v in given),
            fontsize="small",
        )
    axes[0].legend(fontsize="small", frameon=False)
    return figure


@figure_of.register
def derived_figure(result: Derived) -> Figure:
    """The pure-model and bias-corrected draws of each quantity at each row."""
    shown = [(name, row) for name in result.pure.columns for row in result.pure.index.unique("row")][:_PANELS]
    figure, axes = panels(len(shown))
    for (name, row), panel in zip(shown, axes, strict=True):
        for draws, colour, label in (
            (result.pure, UNCORRECTED, "pure model"),
            (result.corrected, MODEL, "bias-corrected"),
        ):
            panel.hist(
                draws[name][draws.index.isin([row], level="row")].dropna(),
                30,
                color=colour,
                alpha=0.6,
                label=label,
            )
        panel.set(xlabel=name, title=f"row {row}", yticks=[])
    axes[0].legend(fontsize="small", frameon=False)
    return figure


def _spread(tested: Ints) -> Ints:
    settings = np.unique(tested)
    return np.unique(settings[evenly(len(settings), _SETTINGS)])


def _band(panel: Axes, vector: Vector, draws: Floats, colour: str, label: str) -> None:
    draws, places = draws[np.isfinite(draws).all(axis=1)], vector.spacing
    low, high = np.quantile(draws, _BAND, axis=0)
    if vector.is_curve:
        panel.fill_between(places, low, high, color=colour, alpha=0.3, linewidth=0, rasterized=True)
        panel.plot(places, draws.mean(axis=0), color=colour, linewidth=0.8, label=label, zorder=3)
        panel.set_xlabel(vector.axis or "")
    else:
        panel.vlines(
            places + (0.1 if colour == MODEL else -0.1), low, high, color=colour, linewidth=4, label=label
        )
        panel.set(xlim=(-0.6, places[-1] + 0.6))
        panel.set_xticks(places, map(str, vector.points), rotation=90 * (len(places) > 6))


def _marks(panel: Axes, vector: Vector, readings: Readings, shown: Bools) -> None:
    """Many readings go faintly behind the bands, and a few in front."""
    places = np.interp(readings.position[shown], np.arange(len(vector.points)), vector.spacing)
    size, order = (3.0, 4) if len(places) <= _FEW_MARKS else (0.3, 0)
    panel.plot(
        places, readings.value[shown], ".", color=DATA, ms=size, zorder=order, label="tests", rasterized=True
    )
