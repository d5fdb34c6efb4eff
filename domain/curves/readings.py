"""The readings of one output, wherever they lie among its simulated points."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from attrs import frozen

from fshm.domain.arrays import Floats, Ints
from fshm.domain.curves.bases import at_positions


@frozen(eq=False)
class Readings:
    """Every reading of one output, sorted by test and then by position.

    Attributes:
        test: the test that each reading belongs to.
        position: its place among the output's points: 2.5 lies halfway between the third and the fourth.
    """

    test: Ints
    position: Floats
    value: Floats

    @classmethod
    def joined(cls, pieces: Sequence[tuple[int, Self]]) -> Self:
        """Several outputs laid end to end, each given with the position at which it starts."""
        test = np.concatenate([one.test for _, one in pieces])
        position = np.concatenate([one.position + start for start, one in pieces])
        order = np.lexsort((position, test))
        return cls(test[order], position[order], np.concatenate([one.value for _, one in pieces])[order])

    def on_grid(self, tests: int, points: int) -> Floats:
        """Shape (tests, points): interpolated within a step of a reading, and NaN elsewhere."""
        curves, grid = np.full((tests, points), np.nan), np.arange(points)
        for test in np.unique(self.test):
            position, value = self.position[self.test == test], self.value[self.test == test]
            near = np.isin(grid, np.r_[np.floor(position), np.ceil(position)])
            curves[test, near] = np.interp(grid[near], position, value)
        return curves

    def at_points(self, tests: int, grid: Floats) -> Floats:
        """As ``on_grid``, for readings that follow a curve: by polynomials, and never beyond the last reading."""
        curves = self.on_grid(tests, len(grid))
        for test in np.unique(self.test[self.position % 1 > 0]):
            places, which = np.unique(
                np.interp(self.position[self.test == test], np.arange(len(grid)), grid), return_inverse=True
            )
            values = np.bincount(which, self.value[self.test == test]) / np.bincount(which)
            inside = np.isfinite(curves[test]) & (places[0] <= grid) & (grid <= places[-1])
            curves[test] = np.nan
            curves[test, inside] = (
                at_positions(places, np.interp(grid[inside], places, np.arange(len(places)))) @ values
            )
        return curves
