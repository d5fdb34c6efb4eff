"""The simulator's unknown arguments during a part's tests, and the simulations that a guess at them needs."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from fshm.domain.arrays import Floats, Ints, Values
from fshm.domain.calibration.readings import distinct_rows
from fshm.domain.curves.evidence import Evidence, Simulated
from fshm.domain.curves.measured import grid_of, read_tests, simulator_points
from fshm.domain.curves.readings import Readings
from fshm.domain.distributions import Distribution
from fshm.domain.emulation.forward import Forward
from fshm.domain.errors import InputError
from fshm.domain.parts.subsystem import SubSystem
from fshm.domain.tables import complete_specimens

MOST_INFERRED = 12
"""Up to so many values of scatter, over all specimens, are sampled. More are linearised and integrated out."""

_VALUES_AT_ONCE = 2**22


@frozen(eq=False)
class Campaign:
    """A part's tests as arrays. A point is a value for each of ``laws``.

    Attributes:
        inputs: (tests, inputs).
        specimen: for each test, its position in ``labels``. Unlabelled tests share one specimen.
        readings: of each measured output; logarithms, where the discrepancy is multiplicative.
    """

    part: SubSystem
    inputs: Floats
    specimen: Ints
    labels: tuple[str, ...]
    readings: dict[str, Readings]

    @classmethod
    def of(cls, part: SubSystem) -> Self:
        """Read and check a part's observations."""
        if part.observations is None:
            raise InputError(f"{part.name!r} has no observations to calibrate on. Pass observations=.")
        part.discrepancy.check_names(part.simulator)
        if part.discrepancy.rho != 1:
            raise InputError(
                "Curves and joint outputs take no rho. Make that factor a parameter of the simulator."
            )
        rows, readings = read_tests(part.simulator, part.observations)
        settings = part.simulator.values(rows, part.simulator.inputs, "the observations")
        named = complete_specimens(rows, f"the observations of {part.name!r}")
        specimen, labels = pd.factorize(np.full(len(rows), "tested") if named is None else named.to_numpy())
        if part.discrepancy.form == "multiplicative":
            readings = {name: _logarithms(name, found) for name, found in readings.items()}
        inputs = np.reshape(list(settings.values()), (len(settings), len(rows))).T
        return cls(part, inputs, specimen, tuple(map(str, labels)), readings)

    @property
    def logarithmic(self) -> bool:
        """Whether the discrepancy and the noise scale the outputs."""
        return self.part.discrepancy.form == "multiplicative"

    @property
    def infers_scatter(self) -> bool:
        """Whether each specimen's own scatter is among the unknowns."""
        return 0 < len(self.labels) * len(self.part.simulator.scatter) <= MOST_INFERRED

    @cached_property
    def laws(self) -> dict[str, Distribution]:
        """The priors of the parameters, then of each scatter quantity in each specimen."""
        scatter = self.part.simulator.scatter if self.infers_scatter else {}
        own = {f"{name} of {label}": law for name, law in scatter.items() for label in self.labels}
        return self.part.simulator.parameters | own

    @cached_property
    def _cases(self) -> tuple[Floats, Ints]:
        """The distinct rows of inputs and specimen that have to be simulated, and each test's."""
        return distinct_rows(np.c_[self.inputs, self.specimen * self.infers_scatter])

    @property
    def cases(self) -> int:
        """How many simulations one point takes."""
        return len(self._cases[0])

    def scatter_of(self, points: Floats) -> Values:
        """Each scatter quantity in each specimen, (points, specimens), where it is inferred."""
        simulator = self.part.simulator
        if not self.infers_scatter:
            return {}
        own = points[:, len(simulator.parameters) : len(self.laws)]
        return dict(zip(simulator.scatter, np.split(own, len(simulator.scatter), axis=1), strict=True))

    def simulate(self, forward: Forward, points: Floats, scatter: Values | None = None) -> Simulated:
        """Every case at each point. Scatter that is not inferred is at its median, or as given for each point."""
        simulator, cases = self.part.simulator, self._cases[0]
        values = {name: np.tile(cases[:, k], len(points)) for k, name in enumerate(simulator.inputs)}
        values |= {name: np.repeat(points[:, k], len(cases)) for k, name in enumerate(simulator.parameters)}
        values |= {
            name: own[:, cases[:, -1].astype(np.intp)].ravel()
            for name, own in self.scatter_of(points).items()
        }
        for name, median in self._medians.items():
            values[name] = np.repeat((scatter or {}).get(name, np.full(len(points), median)), len(cases))
        return Simulated(forward, values, len(points), len(cases), self.logarithmic)

    @cached_property
    def _medians(self) -> dict[str, float]:
        scatter = {} if self.infers_scatter else self.part.simulator.scatter
        return {name: float(law.median()) for name, law in scatter.items()}

    def batches(self, points: Floats, load: int = 0) -> Iterator[Floats]:
        """``points`` in pieces that fit in memory, if each takes ``load`` numbers besides its simulations."""
        step = max(1, _VALUES_AT_ONCE // (load + self.cases * len(self.part.simulator.columns)))
        return (points[start : start + step] for start in range(0, len(points), step))

    def evidence(self, outputs: Sequence[str], *, is_curve: bool) -> Evidence:
        """The readings of ``outputs``, from the tests that have any."""
        part, simulator = self.part, self.part.simulator
        starts = accumulate((simulator_points(simulator, name) for name in outputs), initial=0)
        readings = Readings.joined(
            [
                (start, self.readings[n])
                for start, n in zip(starts, outputs, strict=False)
                if n in self.readings
            ]
        )
        tests, test = np.unique(readings.test, return_inverse=True)
        readings = evolve(readings, test=test)
        size = part.discrepancy.size
        sizes = dict.fromkeys(outputs, size) if isinstance(size, int | float) else dict(size or {})

        noise, bias = (
            np.concatenate([self._stated(given, name) for name in outputs]) for given in (part.noise, sizes)
        )
        biased = part.method != "bayes" and not (bias == 0).all()
        return Evidence(
            tuple(outputs),
            readings,
            self.inputs[tests],
            self.specimen[tests],
            self._cases[1][tests],
            self.cases,
            noise,
            bias,
            biased,
            is_curve,
            tuple(grid_of(simulator, name) for name in outputs)
            if simulator.vectors.keys() & outputs
            else (np.arange(float(len(outputs))),),
        )

    def _stated(self, given: dict[str, float], output: str) -> Floats:
        """A stated standard deviation at each point of an output, on the scale of the readings."""
        vector, readings = self.part.simulator.vectors.get(output), self.readings.get(output)
        columns = vector.columns if vector else (output,)
        stated = np.array(
            [given.get(column, given.get(output, np.nan)) for column in columns], dtype=np.float64
        )
        if not self.logarithmic:
            return stated
        if readings is None:
            return stated * np.nan
        points, which = np.unique(readings.position, return_inverse=True)
        typical = np.bincount(which, readings.value) / np.bincount(which)
        return np.asarray(stated / np.exp(np.interp(np.arange(len(columns)), points, typical)))


def _logarithms(name: str, readings: Readings) -> Readings:
    if (readings.value <= 0).any():
        raise InputError(
            f"A multiplicative discrepancy needs positive readings, but {name!r} falls to "
            f"{readings.value.min():g}. Use form='additive'."
        )
    return Readings(readings.test, readings.position, np.log(readings.value))
