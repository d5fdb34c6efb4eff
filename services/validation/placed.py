"""Readings on any grid as a table, and predictions taken to where each was read."""

from collections.abc import Callable
from typing import Self

import numpy as np
import pandas as pd
from attrs import frozen

from fshm.domain.arrays import Floats, Ints
from fshm.domain.curves.bases import Sparse, at_positions, interpolation
from fshm.domain.curves.readings import Readings
from fshm.domain.parts.vector import Vector
from fshm.domain.prediction import Prediction
from fshm.domain.tables import numeric


@frozen(eq=False)
class Placed:
    """The readings of one output, each in a cell of its own in a table (tests, columns).

    Readings near the same simulated point share a column, so that tests on different grids are judged together.

    Attributes:
        simulated, grid: the simulator's columns, and their places.
        columns: the table's, each named after the least place at which it was read.
        column: that of each reading.
    """

    readings: Readings
    tests: int
    simulated: tuple[str, ...]
    grid: Floats
    columns: tuple[str, ...]
    column: Ints

    @classmethod
    def of(cls, output: str | Vector, readings: Readings, tests: int) -> Self:
        """Lay out the ``readings`` of so many ``tests``."""
        simulated, grid = (
            (output.columns, output.spacing) if isinstance(output, Vector) else ((output,), np.zeros(1))
        )
        position, nearest = pd.Series(readings.position), np.rint(readings.position)
        slots = position.groupby([nearest, position.groupby([readings.test, nearest]).cumcount()])
        least = slots.min().to_numpy()
        if isinstance(output, Vector) and output.is_curve:
            columns = Vector(output.name, np.interp(least, np.arange(len(grid)), grid)).columns
        else:
            columns = tuple(simulated[int(point)] for point in least)
        return cls(readings, tests, simulated, grid, columns, np.asarray(slots.ngroup(), np.intp))

    @property
    def observed(self) -> pd.DataFrame:
        """The readings, with NaN in the gaps."""
        return self._table(self.readings.value)

    def mean(self, table: pd.DataFrame) -> pd.DataFrame:
        """Predicted means at the readings, from a ``table`` on the simulated grid that is indexed by test."""
        return self._taken(table, at_positions(self.grid, self.readings.position))

    def variance(self, table: pd.DataFrame) -> pd.DataFrame:
        """Likewise for variances, linearly: they stay positive, and a reading between points is no less noisy."""
        return self._taken(table, interpolation(np.arange(float(len(self.grid))), self.readings.position))

    def _taken(self, table: pd.DataFrame, weights: Sparse) -> pd.DataFrame:
        values = numeric(table, self.simulated, "the prediction", finite=False)
        row = table.index.get_indexer(pd.Index(self.readings.test))
        entries = weights.tocoo()
        taken = np.bincount(entries.row, entries.data * values[row[entries.row], entries.col], len(row))
        return self._table(np.where(row < 0, np.nan, taken))

    def _table(self, values: Floats) -> pd.DataFrame:
        table = np.full((self.tests, len(self.columns)), np.nan)
        table[self.readings.test, self.column] = values
        return pd.DataFrame(table, columns=list(self.columns))


def at_readings(prediction: Prediction, outputs: list[Placed]) -> Prediction:
    """A ``prediction`` that is indexed by test, cell for cell with the readings of those tests."""

    def taken(how: Callable[[Placed, pd.DataFrame], pd.DataFrame], table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([how(output, table) for output in outputs], axis="columns").loc[table.index]

    return Prediction(
        taken(Placed.mean, prediction.mean),
        taken(Placed.variance, prediction.std**2) ** 0.5,
        {name: taken(Placed.variance, table) for name, table in prediction.sources.items()},
        prediction.dof,
    )
