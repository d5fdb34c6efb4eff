"""The tests of one group of outputs, and what the simulator says at those tests."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import frozen
from scipy import sparse

from fshm.domain.arrays import Floats, Ints, Values
from fshm.domain.calibration.readings import distinct_rows
from fshm.domain.curves.bases import Sparse, at_positions
from fshm.domain.curves.readings import Readings
from fshm.domain.emulation.forward import Forward


@frozen(eq=False)
class Evidence:
    """The readings of some outputs, whose points are laid end to end as ``width`` columns.

    Attributes:
        inputs: (tests, inputs).
        specimen, case: for each test, its specimen, and which of the ``cases`` simulations stands for it.
        noise, size: for each column, the stated standard deviation of noise and of discrepancy, or NaN.
        biased: whether there is a discrepancy at all.
        is_curve: whether the columns are the points of one curve, in order.
        grids: end to end, where the columns lie. Readings fall between the points of one grid only.
    """

    outputs: tuple[str, ...]
    readings: Readings
    inputs: Floats
    specimen: Ints
    case: Ints
    cases: int
    noise: Floats
    size: Floats
    biased: bool
    is_curve: bool
    grids: tuple[Floats, ...]

    @property
    def label(self) -> str:
        """A short name for the outputs."""
        return (
            ", ".join(self.outputs) if len(self.outputs) < 4 else f"{self.outputs[0]} to {self.outputs[-1]}"
        )

    @property
    def tests(self) -> int:
        """How many tests there are."""
        return len(self.case)

    @property
    def width(self) -> int:
        """How many columns the outputs have together."""
        return len(self.noise)

    @cached_property
    def groups(self) -> Ints:
        """For each test, its group of replicates: the same specimen at the same setting."""
        return distinct_rows(np.c_[self.inputs, self.specimen])[1]

    @cached_property
    def leaders(self) -> Ints:
        """One test of each group."""
        return np.unique(self.groups, return_index=True)[1]

    @property
    def has_stated_noise(self) -> bool:
        """Whether the noise is stated wherever there is a reading."""
        return bool(np.isfinite(self.noise[self.readings.position.round().astype(np.intp)]).all())

    @property
    def shows_noise(self) -> bool:
        """Whether the noise is stated, or some test was repeated."""
        return self.tests > len(self.leaders) or self.has_stated_noise

    @property
    def has_specimen_effect(self) -> bool:
        """Whether the spread between specimens can be learnt."""
        return self.biased and len(np.unique(self.specimen)) > 1

    @cached_property
    def at_readings(self) -> Sparse:
        """The matrix that takes simulations, flattened from (cases, width), to the readings."""
        return self.through(6)

    def through(self, most: int) -> Sparse:
        """As ``at_readings``, through at ``most`` so many points. With two, no weight is negative."""
        position, start, entries = self.readings.position, 0, []
        for grid in self.grids:
            own = np.flatnonzero((start <= position) & (position < start + len(grid)))
            read = at_positions(grid, position[own] - start, most).tocoo()
            first = self.case[self.readings.test[own]] * self.width + start
            entries.append((read.data, own[read.row], first[read.row] + read.col))
            start += len(grid)
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, columns)), shape=(len(position), self.cases * self.width))

    def misses(self, simulation: Floats) -> Readings:
        """The readings less a ``simulation`` (cases, width)."""
        readings = self.readings
        return Readings(
            readings.test, readings.position, readings.value - self.at_readings @ simulation.ravel()
        )


@frozen(eq=False)
class Simulated:
    """The simulator at every case, for each of several candidates. It is evaluated when first asked for.

    Attributes:
        values: the simulator's arguments, with the cases of one candidate after another.
        logarithmic: whether outputs are given as their logarithms.
    """

    forward: Forward
    values: Values
    candidates: int
    cases: int
    logarithmic: bool

    @cached_property
    def arguments(self) -> Floats:
        """The points (candidates * cases, columns), as the emulator's model takes them."""
        return self.forward.encoded(self.values)

    @cached_property
    def _predicted(self) -> tuple[Values, Values | None]:
        return self.forward.predict(self.values, self.candidates * self.cases)

    def of(self, outputs: Sequence[str]) -> tuple[Floats, Floats | None]:
        """The mean and the emulator's variance, each (candidates, cases, width)."""
        means, variances = self._predicted
        mean = self._joined(means, outputs)
        variance = None if variances is None else self._joined(variances, outputs)
        if not self.logarithmic:
            return mean, variance
        mean = np.where(mean > 0, mean, np.nan)
        return np.log(mean), None if variance is None else variance / mean**2

    def _joined(self, values: Values, outputs: Sequence[str]) -> Floats:
        rows = self.candidates * self.cases
        pieces = [values[name].reshape(rows, -1).T for name in outputs]
        return (pieces[0] if len(pieces) == 1 else np.vstack(pieces)).T.reshape(
            self.candidates, self.cases, -1
        )


@frozen(eq=False)
class Survey:
    """A first look at some outputs, from which their priors take their scales.

    Attributes:
        best: (cases, width), the simulation that fits best.
        examples: (draws, cases, width), simulations at draws from the prior.
        slopes: (quantities, cases, width), the effect of one standard deviation of each linearised scatter.
        nearby: (draws, unknowns), points around the one that fits best.
    """

    best: Floats
    examples: Floats
    slopes: Floats
    nearby: Floats
