"""Smooth curves: discrepancy, specimen effect and noise share one power-exponential correlation in time."""

import numpy as np
from scipy import sparse

from fshm.domain.arrays import Floats, Ints, Values
from fshm.domain.curves.bases import Knots
from fshm.domain.curves.evidence import Evidence, Simulated, Survey
from fshm.domain.curves.priors import Prior, fixed, half_cauchy, log_normal, share, uniform
from fshm.domain.curves.readings import Readings
from fshm.domain.curves.route import Completed, Route, Terms, bias_prior, root_mean_square, specimen_prior
from fshm.domain.curves.white import stated_noise, white_contrasts, white_profile

MOST_CELLS = 32
"""Readings at more distinct points than this are averaged over so many stretches of the grid."""

_MOST_PATTERNS = 96
_KNOTS = 64
_FLOOR = 1e-5


def time_correlation(times: Floats, hyper: Values) -> Floats:
    """exp(-(|t - s| / length)^power) among ``times``, which are shares of the grid: (candidates, n, n)."""
    lags, which = np.unique(np.abs(times[:, None] - times).round(12), return_inverse=True)
    values = np.exp(-np.minimum((lags / hyper["time length"]) ** hyper["time power"], 100.0))
    return np.asarray(values[:, which.reshape(len(times), -1)])


def stretches(positions: Floats, count: int) -> Ints:
    """The cell of each position: its own where there are few, else one of ``count`` equal stretches."""
    points, cell = np.unique(positions, return_inverse=True)
    if len(points) <= count:
        return cell
    stretch = ((positions - points[0]) / (points[-1] - points[0]) * count).astype(np.intp).clip(0, count - 1)
    return np.unique(stretch, return_inverse=True)[1]


class SmoothRoute(Route):
    """A Gaussian process over inputs and time, plus white noise. Time is counted in steps of the grid.

    With ``grows``, the errors may be larger where the curve is, by a share that is learnt. Noise that is stated
    point by point sets that envelope instead.
    """

    name = "smooth"

    def __init__(self, evidence: Evidence, survey: Survey, *, grows: bool) -> None:
        self.evidence, readings = evidence, evidence.readings
        cell, counts = _cells(evidence)
        weights = 1 / counts[readings.test, cell]
        place = readings.test * counts.shape[1] + cell, np.arange(len(cell))
        average = sparse.csr_array((weights, place), shape=(counts.size, len(cell)))
        self.data, self.observed = (average @ readings.value).reshape(counts.shape), counts > 0
        self._to_cells = average @ evidence.at_readings
        self._to_mean = evidence.through(2).mean(axis=0)

        centres = np.bincount(cell, readings.position) / np.bincount(cell)
        even = np.linspace(0, evidence.width - 1, min(_KNOTS, evidence.width))
        apart = np.abs(even[:, None] - centres).min(axis=1) > 0.5 * (even[-1] / len(even))
        apart[[0, -1]] = True
        knots = np.union1d(centres, even[apart])
        self.basis, self.cells = Knots(knots, evidence.width), np.searchsorted(knots, centres)
        self.times = knots / max(evidence.width - 1, 1)

        misses = evidence.misses(survey.best)
        spread = root_mean_square(survey.examples.std(axis=0))
        self._scale = float(np.hypot(root_mean_square(misses.value), 0.1 * spread)) or 1.0
        self._stated = _stated(evidence, self._scale)
        level = np.mean(survey.best**2, axis=0) if self._stated is None else self._stated**2
        grows = self._stated is not None or (grows and bool(level.any()))
        level = level / (self._to_mean @ np.tile(level, evidence.cases)) if grows else 0 * level + 1
        self._level = np.interp(knots, np.arange(evidence.width), level)
        self.white_profile = white_profile(misses, level) if self._stated is None else level
        of_means = (average**2 @ self.white_profile[readings.position.round().astype(int)]).reshape(
            counts.shape
        )
        self._white_of_cells = of_means.sum(axis=0) / self.observed.sum(axis=0)
        size = root_mean_square(evidence.size) if (known := np.isfinite(evidence.size).any()) else self._scale
        self.priors = {
            "bias": bias_prior(evidence, size, stated=bool(known)),
            "specimen": specimen_prior(evidence, self._scale / 2),
            "time length": log_normal(0.3, 1.0),
            "time power": uniform(1.0, 2.0),
            "growth": share() if grows and self._stated is None else fixed(1.0),
            **self._noise_priors(misses, binned=counts.max() > 1),
        }

    def _noise_priors(self, misses: Readings, *, binned: bool) -> dict[str, Prior]:
        if self._stated is not None:  # its size is known, but not how much of it is correlated
            return {"correlated share": uniform(0.0, 0.999)}
        contrasts = white_contrasts(misses, self.white_profile)
        white = max(root_mean_square(contrasts), _FLOOR * self._scale) if len(contrasts) else self._scale / 2
        # Averaging hides from the likelihood what neighbouring readings say about the white noise.
        return {
            "white noise": log_normal(white, 0.1 + (1 + len(contrasts)) ** -0.5)
            if binned
            else half_cauchy(white),
            "correlated noise": half_cauchy(self._scale / 3) if self.evidence.tests > 1 else fixed(0.0),
        }

    def reduce(self, simulations: Floats) -> Floats:
        return np.reshape(
            (self._to_cells @ simulations.reshape(len(simulations), -1).T).T, (-1, *self.data.shape)
        )

    def compare(self, simulated: Simulated) -> tuple[Floats, Floats]:
        mean, variance = simulated.of(self.evidence.outputs)
        read = np.flatnonzero(self._to_mean)
        error = (
            np.zeros(len(mean))
            if variance is None
            else variance.reshape(len(mean), -1)[:, read] @ self._to_mean[read]
        )
        return self.data - self.reduce(mean), error

    def terms(self, hyper: Values, error: Floats) -> Terms:
        return self._terms(hyper, error, self.cells)

    def complete(self, hyper: Values, error: Floats, rng: np.random.Generator) -> Completed:
        terms = self._terms(hyper, error, np.arange(len(self.times)))
        return Completed(terms, terms.repeat[:, None, None] * terms.along, self._noise(hyper)[1])

    def _terms(self, hyper: Values, error: Floats, knots: Ints) -> Terms:
        correlated, white = self._noise(hyper)
        bias, specimen = hyper["bias"][:, 0] ** 2 + error, hyper["specimen"][:, 0] ** 2
        along = time_correlation(self.times[knots], hyper)
        envelope = np.sqrt(1 - hyper["growth"] + hyper["growth"] * self._level[knots])
        along *= envelope[:, :, None]
        along *= envelope[:, None, :]
        return Terms(bias, specimen, correlated, along, np.outer(white, self._white_of_cells))

    def _noise(self, hyper: Values) -> tuple[Floats, Floats]:
        """The variances of correlated and of white noise."""
        if self._stated is None:
            white = np.maximum(hyper["white noise"][:, 0], _FLOOR * self._scale)
            return hyper["correlated noise"][:, 0] ** 2, white**2
        correlated, total = hyper["correlated share"][:, 0], self._stated[0] ** 2 / self.white_profile[0]
        return correlated * total, (1 - correlated) * total


def _cells(evidence: Evidence) -> tuple[Ints, Floats]:
    """The cell of each reading, and the counts (tests, cells). Ragged tables get wider cells, for speed."""
    readings = evidence.readings
    for count in range(MOST_CELLS, 3, -2):
        cell = stretches(readings.position, count)
        counts = np.zeros((evidence.tests, cell.max() + 1))
        np.add.at(counts, (readings.test, cell), 1)
        if min(np.count_nonzero(counts), np.count_nonzero(counts == 0)) <= _MOST_PATTERNS:
            break
    return cell, counts


def _stated(evidence: Evidence, scale: float) -> Floats | None:
    noise = stated_noise(evidence)
    return None if noise is None else np.maximum(noise, _FLOOR * scale)
