"""Outputs that are vectors: a curve on a grid, or a value at each of several sensors."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from attrs import field, frozen

from fshm.domain.arrays import Floats, Values
from fshm.domain.errors import InputError
from fshm.domain.names import listing, repeated


def _as_points(points: Iterable[Any]) -> tuple[float, ...] | tuple[str, ...]:
    given = list(points)
    if any(isinstance(point, str) for point in given):
        return tuple(str(point) for point in given)
    return tuple(float(point) for point in given)


@frozen
class Vector:
    """An output with several values. In a table it has a column for each, such as ``force[0.25]``.

    Attributes:
        name: the key under which the simulator returns it, as an array whose last axis runs over ``points``.
        points: an increasing grid of numbers (times, frequencies, positions), or the names of sensors.
        axis: the name of the grid, such as "time", in plots and in tables with a row for each point.
    """

    name: str
    points: tuple[float, ...] | tuple[str, ...] = field(converter=_as_points)
    axis: str | None = None
    columns: tuple[str, ...] = field(init=False, repr=False, eq=False)

    @columns.default
    def _label(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{p if isinstance(p, str) else format(p, '.10g')}]" for p in self.points)

    def __attrs_post_init__(self) -> None:
        if not self.points:
            raise InputError(f"The vector {self.name!r} has no points. Give its grid or its sensors' names.")
        if twice := repeated(self.columns):
            raise InputError(f"The vector {self.name!r} has {listing(twice)} twice. Give each point once.")
        if self.is_curve and not (np.isfinite(self.grid).all() and (np.diff(self.grid) > 0).all()):
            raise InputError(f"The grid of {self.name!r} must be finite and increasing. Sort it.")

    @property
    def is_curve(self) -> bool:
        """Whether the points are a grid of numbers, not sensors."""
        return not isinstance(self.points[0], str)

    @property
    def grid(self) -> Floats:
        """The points of a curve as an array."""
        return np.asarray(self.points, dtype=np.float64)

    @property
    def spacing(self) -> Floats:
        """The grid of a curve, or else the sensors' numbers."""
        return self.grid if self.is_curve else np.arange(float(len(self.points)))

    def labels_of(self, values: object) -> "pd.Index[Any] | None":
        """The points that a Series, or a table's columns, say the values lie at. Row numbers say nothing."""
        if not isinstance(values, pd.Series | pd.DataFrame):
            return None
        labels = values.axes[-1]
        if not self.is_curve:
            return labels if labels.astype(str).isin(self.points).any() else None
        if labels.dtype.kind == "f" or (self.axis is not None and labels.name == self.axis):
            return labels
        return labels if labels.dtype.kind in "iu" and set(labels) == set(self.points) else None


def flatten(values: Values, vectors: Mapping[str, Vector]) -> pd.DataFrame:
    """A table of ``values``, in which each of the ``vectors`` is spread over its columns."""
    columns = [column for name in values for column in (vectors[name].columns if name in vectors else [name])]
    return pd.DataFrame(np.column_stack(list(values.values())) if values else None, columns=columns)


def unflatten(matrix: Floats, names: Iterable[str], vectors: Mapping[str, Vector]) -> Values:
    """Split an array of shape (rows, columns) into ``names``: the inverse of ``flatten``."""
    values, start = {}, 0
    for name in names:
        width = len(vectors[name].points) if name in vectors else 1
        values[name] = matrix[:, start : start + width] if name in vectors else matrix[:, start]
        start += width
    return values
