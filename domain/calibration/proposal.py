"""Metropolis proposals learnt from earlier draws: a mixture of Student-t laws."""

from typing import Self

import numpy as np
from attrs import evolve, frozen
from scipy.special import gammaln

from fshm.domain.arrays import Floats, Ints
from fshm.domain.calibration.priors import Chart, Prior
from fshm.domain.calibration.straightening import Straightened, moments
from fshm.domain.calibration.weights import log_sum

MANY = 4
"""From this many parameters a fitted mixture leaves gaps, in which chains stick unless more care is taken."""
_DOF, _CAUTIOUS_DOF = 7.0, 4.0
_MOST_COMPONENTS = 12
_MOST_POINTS = 2000
_EM_STEPS = 10
_PATCHES, _PATCH_SHARE, _PATCH_SCALE, _PATCH_BLUR = 4, 0.17, 1.2, 0.02
_WIDE_SHARE, _WIDE_SCALE = 0.05, 2.0


@frozen(eq=False)
class Proposal:
    """A mixture in the coordinates of ``chart``. The last component of a fitted one is wide, to guard the tails.

    Attributes:
        shares, centres, factors: each component's weight, mean and lower Cholesky factor.
        dof: of every component.
    """

    chart: Chart | Straightened
    shares: Floats
    centres: Floats
    factors: Floats
    dof: float = _DOF

    @classmethod
    def fit(
        cls,
        points: Floats,
        prior: Prior,
        rng: np.random.Generator,
        heights: Floats | None = None,
        *,
        curved: bool = False,
    ) -> Self:
        """Fit to equally weighted points, in the chart where they look most Gaussian.

        With the log posterior at each as ``heights``, nested components are tried too. Those suit a funnel, which
        is what a discrepancy of unknown size makes of the posterior. The tails are then heavier as well.
        A ``curved`` fit straightens the chart, which takes thousands of distinct points.
        """
        cautious = heights is not None and points.shape[1] >= MANY
        every = -(-len(points) // (_MOST_POINTS * (4 if curved else 2 if cautious else 1)))
        points = points[::every]
        chart = _best_chart(points, prior, curved)
        flat = chart.flatten(points)
        centre, factor = flat.mean(axis=0), _factor(flat)
        white = np.linalg.solve(factor, (flat - centre).T).T
        size = points.shape[1]
        count = np.clip(len(np.unique(points[:, 0])) // (size**2 + 12 * size + 24), 1, _MOST_COMPONENTS)
        starts = [_around_seeds(white, int(count), rng)]
        if heights is not None and cautious and count > 1:
            # The higher a band, the fewer points it holds: the funnel narrows fastest at its top.
            edges = np.quantile(np.unique(heights[::every]), 1 - (np.arange(count - 1, 0, -1) / count) ** 1.5)
            starts.append(np.searchsorted(edges, heights[::every]))
        _, shares, centres, factors = max(
            (_gaussian_mixture(white, group) for group in starts), key=lambda fit: fit[0]
        )
        return cls(
            chart,
            np.append(shares * (1 - _WIDE_SHARE), _WIDE_SHARE),
            np.vstack([centre + centres @ factor.T, centre]),
            np.concatenate([factor @ factors, [_WIDE_SCALE * factor]]),
            _CAUTIOUS_DOF if cautious and not curved else _DOF,
        )

    def patched(self, earlier: Self, gaps: Floats, rng: np.random.Generator) -> Self:
        """With components added for the ``gaps`` in which chains lingered, and those of the ``earlier`` proposal.

        A small side mode that one round found would otherwise be lost in the next fit, and trap a chain again.
        """
        centre, factor = self.centres[-1], self.factors[-1]
        white = np.linalg.solve(factor, (self.chart.flatten(gaps) - centre).T).T
        white += _PATCH_BLUR * rng.standard_normal(white.shape)  # they may be copies of very few points
        _, shares, centres, factors = _gaussian_mixture(white, _around_seeds(white, _PATCHES, rng))
        parts = [
            (_PATCH_SHARE * shares, centre + centres @ factor.T, _PATCH_SCALE * factor @ factors),
            ((1 - 3 * _PATCH_SHARE) * self.shares, self.centres, self.factors),
        ]
        if earlier.chart is self.chart:
            parts.append((2 * _PATCH_SHARE * earlier.shares, earlier.centres, earlier.factors))
        shares, centres, factors = map(np.concatenate, zip(*parts, strict=True))
        return evolve(self, shares=shares / shares.sum(), centres=centres, factors=factors)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """``n`` independent points."""
        component = self._components(n, rng)
        spread = np.sqrt(self.dof / rng.chisquare(self.dof, (n, 1)))
        return self.chart.restore(self.centres[component] + spread * self._steps(component, rng))

    def log_density(self, points: Floats) -> Floats:
        """The log density of ``draw`` at each point."""
        (flat, stretch), size, dof = self.chart.flatten_with_stretch(points), points.shape[1], self.dof
        distance, log_volume = _distances(flat, self.centres, self.factors)
        constant = gammaln((dof + size) / 2) - gammaln(dof / 2) - size / 2 * np.log(dof * np.pi)
        terms = np.log(self.shares)[:, None] - log_volume - (dof + size) / 2 * np.log1p(distance / dof)
        return np.asarray(log_sum(terms, axis=0) + constant - stretch)

    def walk(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A random-walk step from each point, and the log Hastings ratio of that step.

        The step has a component's covariance times 2.38²/d (Gardner's thesis, algorithm 4), or a random
        fraction of it, so that a chain in a narrow neck still moves.
        """
        rows, size = points.shape
        component = self._components(rows, rng)
        reach = 2.38 / np.sqrt(size) * np.minimum(1, 10 ** rng.uniform(-1.5, 1, (rows, 1)))
        return self._moved(points, reach * self._steps(component, rng))

    def nudge(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """As ``walk``, along one axis. It follows a thin arm of the posterior that no component has learnt."""
        rows, size = points.shape
        axis, spread = rng.integers(size, size=rows), np.linalg.norm(self.factors[-1], axis=1)
        reach = spread[axis] * 10 ** rng.uniform(-1, 0.1, rows)
        return self._moved(points, np.eye(size)[axis] * (reach * rng.standard_normal(rows))[:, None])

    def _moved(self, points: Floats, steps: Floats) -> tuple[Floats, Floats]:
        here, stretch = self.chart.flatten_with_stretch(points)
        there = self.chart.restore(here + steps)
        return there, self.chart.flatten_with_stretch(there)[1] - stretch

    def _components(self, n: int, rng: np.random.Generator) -> Ints:
        return np.asarray(np.searchsorted(np.cumsum(self.shares[:-1]), rng.random(n)))

    def _steps(self, component: Ints, rng: np.random.Generator) -> Floats:
        normal = rng.standard_normal((len(component), self.centres.shape[1]))
        return np.asarray(np.einsum("rij,rj->ri", self.factors[component], normal))


def _factor(flat: Floats) -> Floats:
    """The Cholesky factor of the points' covariance, whatever their units."""
    mean, scale = moments(flat)
    unit = (flat - mean) / scale
    correlation = unit.T @ unit / len(unit) + 1e-13 * np.eye(len(scale))
    return np.asarray(scale[:, None] * np.linalg.cholesky(correlation))


def _best_chart(points: Floats, prior: Prior, curved: bool) -> Chart | Straightened:
    bases = [chart for chart in prior.charts if (points > chart.low).all()]
    if not curved:
        return min(bases, key=lambda base: _gaussian_entropy(base, points))
    few = points[:: -(-len(points) // _MOST_POINTS)]
    freedom = prior.scores(few).std(axis=0)
    best = min(bases, key=lambda base: _gaussian_entropy(Straightened.fit(base, few, freedom), few))
    return Straightened.fit(best, points, freedom)


def _gaussian_entropy(chart: Chart | Straightened, points: Floats) -> float:
    flat, stretch = chart.flatten_with_stretch(points)
    return float(np.log(np.diag(_factor(flat))).sum() + stretch.mean())


def _distances(points: Floats, centres: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """Squared Mahalanobis distances (components, points), and each component's log volume as a column."""
    white = np.linalg.inv(factors) @ (points.T - centres[:, :, None])
    log_volume = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    return np.einsum("kdr,kdr->kr", white, white), log_volume


def _around_seeds(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """For each point, the nearest of ``count`` random ones."""
    seeds = points[rng.choice(len(points), count, replace=False)]
    return np.asarray(((points - seeds[:, None]) ** 2).sum(axis=2).argmin(axis=0))


def _gaussian_mixture(points: Floats, group: Ints) -> tuple[float, Floats, Floats, Floats]:
    """The log likelihood and components after a few steps of EM on whitened points, from a ``group`` for each.

    Importing scikit-learn takes longer than most calibrations.
    """
    size, member = points.shape[1], (group == np.unique(group)[:, None]).astype(np.float64)
    for _ in range(_EM_STEPS if len(member) > 1 else 1):
        member = member[member.sum(axis=1) >= min(2 * size + 4, member.sum(axis=1).max())]
        mass = member.sum(axis=1)
        centres = member @ points / mass[:, None]
        offsets = points.T - centres[:, :, None]
        scatter = (offsets * member[:, None]) @ offsets.mT
        # One point's worth of the typical covariance keeps a component from collapsing on to repeated draws.
        typical = np.exp(np.log(np.trace(scatter, axis1=1, axis2=2) / mass + 1e-24).mean())
        pooled = scatter.sum(axis=0) + 1e-24 * np.eye(size)
        pooled = typical * (pooled / np.trace(pooled) + 1e-9 * np.eye(size))
        factors = np.linalg.cholesky((scatter + pooled) / mass[:, None, None])
        distance, log_volume = _distances(points, centres, factors)
        terms = np.log(mass)[:, None] - log_volume - distance / 2
        fit = log_sum(terms, axis=0)
        member = np.exp(terms - fit)
    return float(fit.mean() - np.log(mass.sum())), mass / mass.sum(), centres, factors
