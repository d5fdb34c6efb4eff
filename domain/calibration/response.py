"""The simulator at the tested settings, as a function of the parameters."""

from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, frozen

from fshm.domain.arrays import Floats
from fshm.domain.calibration.priors import Prior, at_scores, even_normals
from fshm.domain.calibration.readings import Readings, input_box
from fshm.domain.curves.held import with_held_variance
from fshm.domain.distributions import is_distribution
from fshm.domain.emulation.forward import Forward
from fshm.domain.errors import SimulatorError, UnreliableResultError
from fshm.domain.parts.subsystem import SubSystem

RHO = "scale (ρ)"
"""The column of ρ among the draws, where it is free. No simulator's argument can have this name."""

_ROWS_AT_ONCE = 50_000
_SCATTER_DRAWS = 128
_PROBES = 16
_EMULATOR_DRAWS = 256
_COMMON = 0.5  # the share of an error's variance that outputs which move as one are taken to have in common


def prior_of(subsystem: SubSystem) -> Prior:
    """The prior of a part's parameters, followed by ρ if that is free."""
    rho = subsystem.discrepancy.rho
    return Prior(subsystem.simulator.parameters | ({RHO: rho} if is_distribution(rho) else {}))


@frozen(eq=False)
class Reference:
    """One output of the simulator at parameters that fit well, over the settings at which it was read.

    Attributes:
        mean: averaged over the scatter.
        shift: by how much that exceeds the output at the median scatter.
        scatter, emulator: covariances of the declared scatter and of the emulator's error.
        variation: sd of the output over the inputs' whole ranges.
        positive: whether it stays well above zero there.
        loading: how its unseen errors go with the other outputs'. Two outputs' correlation is the product.
    """

    mean: Floats
    shift: Floats
    scatter: Floats
    emulator: Floats
    variation: float
    positive: bool
    loading: float


@frozen(eq=False)
class Response:
    """Evaluates a part's measured outputs. ``theta`` is always (draws, parameters), as in ``prior_of``."""

    readings: Readings
    forward: Forward

    def rho(self, theta: Floats) -> Floats:
        """The factor on the simulator for each draw."""
        rho = self.readings.subsystem.discrepancy.rho
        return theta[:, -1] if is_distribution(rho) else np.full(len(theta), float(rho))

    def __call__(
        self, theta: Floats, settings: Floats | None = None, *, doubt: bool = True
    ) -> tuple[Floats, Floats | None]:
        """Outputs (draws, settings, columns) at the median scatter, and with ``doubt`` the emulator's variance.

        A draw at which the simulator raises an error is NaN: proposals do stray far into a prior's tails.
        """
        settings = self.readings.settings if settings is None else settings
        pieces = np.array_split(theta, min(len(theta), len(theta) * len(settings) // _ROWS_AT_ONCE + 1))
        means, variances = zip(*(self._tolerant(piece, settings, doubt) for piece in pieces), strict=True)
        return np.concatenate(means), None if variances[0] is None else np.concatenate(variances)

    def held(self, theta: Floats) -> Self:
        """With the variance of an emulator of many runs held at its average over the draws ``theta``."""
        typical = self._arguments(theta, self.readings.settings, self._median_scatter)
        return evolve(self, forward=with_held_variance(self.forward, typical))

    def references(self, theta: Floats, simulated: Floats, rng: np.random.Generator) -> dict[str, Reference]:
        """Each output at the best-fitting of the draws ``theta``, whose outputs are ``simulated``."""
        misfit = np.zeros(len(theta))
        for k, read in enumerate(self.readings.outputs.values()):
            error = ((simulated[:, read.at, k] - read.means) ** 2 + read.variances / read.counts).mean(axis=1)
            misfit += np.log(error + (1e-6 * read.level) ** 2)
        order = np.argsort(misfit)[: np.isfinite(misfit).sum()]
        if not len(order):
            self._explain_failure(theta[:1])
        best, mean = theta[order[:1]], simulated[order[0]]
        scattered = self._scattered(best, mean, rng)
        probed = np.concatenate([mean, self(best, self._probes(rng).T)[0][0]])
        emulator = self.emulator_errors(theta[order[np.linspace(0, len(order) // 2, 4).astype(int)]], rng)
        references, loadings = {}, _loadings(probed)
        for k, (name, read) in enumerate(self.readings.outputs.items()):
            specimens = scattered[:, read.at, k]
            shift = read.cells.shape.centre(specimens) - mean[read.at, k]
            over_range = probed[np.isfinite(probed[:, k]), k]
            references[name] = Reference(
                mean[read.at, k] + shift,
                shift,
                _mean_square(specimens - specimens.mean(axis=0)),
                _mean_square(emulator[:, read.at, k]),
                float(over_range.std()),
                bool(over_range.min() > 0.01 * over_range.max() and read.cells.centre.min() > 0),
                float(loadings[k]),
            )
        return references

    @cached_property
    def _median_scatter(self) -> Floats:
        scatter = self.readings.subsystem.simulator.scatter
        return np.array([[law.median() for law in scatter.values()]], dtype=np.float64)

    def _arguments(self, theta: Floats, settings: Floats, scatter: Floats) -> dict[str, Floats]:
        """Every argument of the simulator, for each draw at each setting."""
        simulator = self.readings.subsystem.simulator
        draws = max(len(theta), len(scatter))
        values = {
            name: np.tile(column, draws) for name, column in zip(simulator.inputs, settings.T, strict=True)
        }
        columns = (*theta.T[: len(simulator.parameters)], *scatter.T)
        for name, column in zip((*simulator.parameters, *simulator.scatter), columns, strict=True):
            values[name] = np.repeat(np.broadcast_to(column, draws), len(settings))
        return values

    def _predict(
        self, theta: Floats, settings: Floats, scatter: Floats, doubt: bool = False
    ) -> tuple[Floats, Floats | None]:
        shape = (max(len(theta), len(scatter)), len(settings))
        call = self._arguments(theta, settings, scatter), shape[0] * shape[1]
        with np.errstate(all="ignore"):
            mean, variance = self.forward.predict(*call) if doubt else (self.forward.mean(*call), None)
        rho = self.rho(theta)[:, None, None]

        def stacked(outputs: dict[str, Floats]) -> Floats:
            stack = np.stack([outputs[name].reshape(shape) for name in self.readings.columns], axis=-1)
            return np.where(np.isfinite(stack), stack, np.nan)

        return rho * stacked(mean), None if variance is None else rho**2 * stacked(variance)

    def _tolerant(self, theta: Floats, settings: Floats, doubt: bool) -> tuple[Floats, Floats | None]:
        try:
            return self._predict(theta, settings, self._median_scatter, doubt)
        except SimulatorError:
            if len(theta) == 1:
                return np.full((1, len(settings), len(self.readings.columns)), np.nan), None
            halves = [self._tolerant(half, settings, doubt)[0] for half in np.array_split(theta, 2)]
            return np.concatenate(halves), None

    def _explain_failure(self, theta: Floats) -> None:
        simulated, _ = self._predict(theta, self.readings.settings, self._median_scatter)  # or its own error
        row, column = np.argwhere(np.isnan(simulated[0]))[0]
        part = self.readings.subsystem
        where = ", ".join(
            f"{n}={x:g}" for n, x in zip(part.simulator.inputs, self.readings.settings[row], strict=True)
        )
        raise UnreliableResultError(
            f"The simulator of {part.name!r} gives no finite {self.readings.columns[column]!r}"
            f"{f' at the tested setting {where}' if where else ''}. Correct it there, check the priors, or drop "
            "those tests."
        )

    def _scattered(self, best: Floats, mean: Floats, rng: np.random.Generator) -> Floats:
        """The outputs of many specimens; opposite pairs cancel the linear part of the sampling error."""
        laws = self.readings.subsystem.simulator.scatter
        if not laws:
            return mean[None]
        scores = even_normals(_SCATTER_DRAWS // 2, len(laws), rng)
        scores = np.vstack([scores, -scores]) / np.sqrt((scores**2).mean(axis=0))
        outputs = self._predict(best, self.readings.settings, at_scores(laws, scores))[0]
        return np.where(np.isnan(outputs), mean, outputs)

    def _probes(self, rng: np.random.Generator) -> Floats:
        """Settings (inputs, points) over the whole ranges, with both extreme corners."""
        low, high = input_box(self.readings.subsystem.simulator)[:, :, None]
        shares = rng.permuted(np.tile(np.linspace(0, 1, _PROBES), (len(low), 1)), axis=1)
        return np.hstack([low, high, low + shares * (high - low)])

    def emulator_errors(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """Draws (draws, settings, columns) of the emulator's error, joint over the settings."""
        emulator, settings = self.forward.emulator, self.readings.settings
        if emulator is None:
            return np.zeros((1, len(settings), len(self.readings.columns)))
        columns, errors = [emulator.columns.index(name) for name in self.readings.columns], []
        for point in theta[:, None]:
            arguments = self._arguments(point, settings, self._median_scatter)
            x = np.column_stack([arguments[name] for name in emulator.inputs])
            drawn = emulator.model.draw(emulator.layout.encode(x), _EMULATOR_DRAWS, rng)[:, :, columns]
            errors.append(self.rho(point) * (drawn - drawn.mean(axis=0)))
        return np.concatenate(errors)


def pooled(readings: Readings, forward: Forward, theta: Floats) -> Readings:
    """The readings on fewer settings. Each moves to a neighbour's by the change that the simulator predicts."""
    nearest = readings.nearest_kept()
    simulated = Response(readings, forward)(theta[None], doubt=False)[0][0]
    moved = readings.values + simulated[nearest] - simulated[readings.setting]
    return evolve(readings, inputs=readings.settings[nearest], values=moved)


def _loadings(outputs: Floats) -> Floats:
    """Each column's loading on the leading way in which ``outputs`` (settings, columns) move together.

    A model that overstates the effect of an input does so in every output that responds to it. Were those errors
    independent, they would average out, and the input would seem better known from many outputs than it is.
    """
    outputs = outputs[np.isfinite(outputs).all(axis=1)]
    moves = outputs - outputs.mean(axis=0)
    size = np.linalg.norm(moves, axis=0)
    varies = size > 1e-9 * np.linalg.norm(outputs, axis=0)
    if varies.sum() < 2:
        return np.zeros(len(size))
    _, strengths, ways = np.linalg.svd(moves / np.where(varies, size, np.inf), full_matrices=False)
    return np.asarray(np.sqrt(_COMMON) * strengths[0] * ways[0])


def _mean_square(departures: Floats) -> Floats:
    return departures.T @ departures / len(departures)
