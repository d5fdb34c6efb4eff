"""Quantities derived from a curve. Each serves ``CurveCalibration.derive`` and ``train(features=)`` alike."""

from collections.abc import Callable, Mapping

import numpy as np
from attrs import field, frozen

from fshm.domain.arrays import Floats
from fshm.domain.errors import InputError
from fshm.domain.features.custom import Custom
from fshm.domain.parts.vector import Vector


def _as_curve(curve: Vector) -> Vector:
    if not (isinstance(curve, Vector) and curve.is_curve):
        raise InputError(f"Pass the simulator's curve, as Vector(name, grid), not {curve!r}.")
    return curve


def _stacked(names: tuple[str, ...], readings: Mapping[str, Floats]) -> Floats:
    return np.column_stack([readings[name] for name in names]).astype(np.float64)


def of_curve(function: Callable[[Floats, Floats], float], curve: Vector, name: str | None = None) -> Custom:
    """A feature from ``function(grid, values)``, which takes one curve and returns one number."""
    grid, name = _as_curve(curve).grid, name or getattr(function, "__name__", "")

    def of_rows(**columns: Floats) -> list[float]:
        try:
            return [function(grid, row) for row in _stacked(curve.columns, columns)]
        except TypeError as error:
            raise InputError(
                f"A function of {curve.name!r} is called with (grid, values), and this one raised: {error}. "
                "Write it as in `lambda grid, values: values.max()`."
            ) from error

    of_rows.__name__ = name if name.isidentifier() else "derived"
    return Custom(of_rows, name if name and name != "<lambda>" else "derived", curve.columns, vectorized=True)


@frozen
class PeakToPeak:
    """The range of a curve, such as a load range, over its whole grid or ``between`` two points of it."""

    curve: Vector = field(converter=_as_curve)
    between: tuple[float, float] | None = None

    def __attrs_post_init__(self) -> None:
        if len(self.needs) < 2:
            raise InputError(
                f"Fewer than two points of {self.curve.name!r} lie between {self.between}. Widen it."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        window = "" if self.between is None else f" from {self.between[0]:g} to {self.between[1]:g}"
        return (f"range of {self.curve.name}{window}",)

    @property
    def needs(self) -> tuple[str, ...]:
        grid, (low, high) = self.curve.grid, self.between or (-np.inf, np.inf)
        return self.curve.columns[np.searchsorted(grid, low) : np.searchsorted(grid, high, side="right")]

    def compute(self, readings: Mapping[str, Floats]) -> dict[str, Floats]:
        return {self.columns[0]: np.ptp(_stacked(self.needs, readings), axis=1)}


@frozen
class CriticalVelocity:
    """The velocity a time ``lead`` before its integral first reaches ``displacement``, in either direction.

    It is NaN where the curve never gets that far, or gets there sooner than ``lead`` after its start.
    """

    curve: Vector = field(converter=_as_curve)
    displacement: float
    lead: float

    def __attrs_post_init__(self) -> None:
        if not (self.displacement > 0 and self.lead >= 0):
            raise InputError("A critical velocity needs a positive displacement, and a lead of zero or more.")

    @property
    def columns(self) -> tuple[str, ...]:
        return (f"critical {self.curve.name}",)

    @property
    def needs(self) -> tuple[str, ...]:
        return self.curve.columns

    def compute(self, readings: Mapping[str, Floats]) -> dict[str, Floats]:
        velocities, times = _stacked(self.needs, readings), self.curve.grid
        travelled = np.abs(np.cumsum((velocities[:, 1:] + velocities[:, :-1]) / 2 * np.diff(times), axis=1))
        travelled, critical = np.pad(travelled, [(0, 0), (1, 0)]), np.full(len(velocities), np.nan)
        for row in np.flatnonzero(travelled.max(axis=1) >= self.displacement):
            after = int(np.argmax(travelled[row] >= self.displacement))
            moment = np.interp(
                self.displacement, travelled[row, after - 1 : after + 1], times[after - 1 : after + 1]
            )
            critical[row] = np.interp(moment - self.lead, times, velocities[row], left=np.nan)
        return {self.columns[0]: critical}
