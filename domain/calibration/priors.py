"""The joint prior of named parameters, and the coordinates in which a posterior under it is explored."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
from attrs import frozen
from scipy.special import ndtr, ndtri

from fshm.domain.arrays import Floats
from fshm.domain.distributions import Distribution
from fshm.domain.errors import InputError

_EDGE = 1e-15
_NEGLIGIBLE = 1e-4


def even_normals(n: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """``n`` standard normal points, spread more evenly than random ones."""
    from scipy.stats import qmc

    if not dimensions:
        return np.empty((n, 0))
    unit = qmc.Sobol(dimensions, rng=rng).random_base2(int(np.ceil(np.log2(n))))[:n]
    points: Floats = ndtri(unit.clip(_EDGE, 1 - _EDGE))
    return points


def at_scores(laws: Mapping[str, Distribution], scores: Floats) -> Floats:
    """For each law, its values at the same quantiles as one column of standard normal ``scores``."""
    points = ndtr(scores).clip(_EDGE, 1 - _EDGE)
    for k, law in enumerate(laws.values()):
        points[:, k] = law.ppf(points[:, k])
    return np.asarray(points)


@frozen(eq=False)
class Chart:
    """A change of coordinates that frees each column from a lower bound, from both bounds, or from none."""

    low: Floats
    high: Floats

    def flatten(self, points: Floats) -> Floats:
        """Points (rows, parameters) in these coordinates."""
        flat = points.copy()
        for k in np.flatnonzero(np.isfinite(self.low)):
            flat[:, k] = self.flatten_column(points[:, k], k)
        return flat

    def flatten_column(self, values: Floats, k: int | np.integer) -> Floats:
        """``flatten`` for the values of column ``k`` alone."""
        if not np.isfinite(self.low[k]):
            return values
        above, width = np.maximum(values - self.low[k], np.finfo(float).tiny), self.high[k] - self.low[k]
        return np.asarray(ndtri((above / width).clip(_EDGE, 1 - _EDGE)) if width < np.inf else np.log(above))

    def restore(self, flat: Floats) -> Floats:
        """The inverse of ``flatten``."""
        points = flat.copy()
        for k in np.flatnonzero(np.isfinite(self.low)):
            points[:, k] = self.restore_column(flat[:, k], k)
        return points

    def restore_column(self, flat: Floats, k: int | np.integer) -> Floats:
        """``restore`` for the values of column ``k`` alone."""
        if not np.isfinite(self.low[k]):
            return flat
        width = self.high[k] - self.low[k]
        return np.asarray(
            self.low[k] + (width * ndtr(flat) if width < np.inf else np.exp(np.minimum(flat, 700)))
        )

    def flatten_with_stretch(self, points: Floats) -> tuple[Floats, Floats]:
        """``flatten``, and the log Jacobian of ``restore`` there."""
        flat, width = self.flatten(points), self.high - self.low
        both, one = np.isfinite(width), np.isfinite(self.low) & ~np.isfinite(width)
        normal = np.log(width[both] / np.sqrt(2 * np.pi)) - flat[:, both] ** 2 / 2
        return flat, normal.sum(axis=1) + flat[:, one].sum(axis=1)


def _log_density_of(law: Distribution) -> Callable[[Floats], Floats]:
    """The two commonest priors are written out: on a few chains, scipy's checks cost ten times the formula."""
    family, peak = law.dist.name, law.logpdf(law.median())
    if family == "uniform":
        low, high = law.support()
        return lambda x: np.where((low <= x) & (x <= high), peak, -np.inf)
    if family == "norm":
        mean, sd = law.mean(), law.std()
        return lambda x: peak - ((x - mean) / sd) ** 2 / 2
    general: Callable[[Floats], Floats] = law.logpdf
    return general


@frozen(eq=False)
class Prior:
    """Independent priors. Points are arrays of shape (rows, parameters), in the order of ``laws``."""

    laws: Mapping[str, Distribution]

    def __attrs_post_init__(self) -> None:
        for name, law in self.laws.items():
            if not hasattr(law, "logpdf"):
                raise InputError(
                    f"The prior of {name!r} is discrete, and only continuous parameters can be calibrated. "
                    "Make one simulator for each of its values and pass them to compare_simulators."
                )

    def log_density(self, points: Floats) -> Floats:
        """The log prior of each row."""
        total = np.zeros(len(points))
        with np.errstate(all="ignore"):
            for column, log_density in zip(points.T, self._log_densities, strict=True):
                total += log_density(column)
        return np.where(np.isfinite(total), total, -np.inf)

    @cached_property
    def _log_densities(self) -> list[Callable[[Floats], Floats]]:
        return [_log_density_of(law) for law in self.laws.values()]

    def from_scores(self, scores: Floats) -> Floats:
        """The points at the same quantiles as standard normal ``scores``."""
        return at_scores(self.laws, scores)

    def scores(self, points: Floats) -> Floats:
        """The inverse of ``from_scores``: under the prior, every column is standard normal."""
        unit = np.empty_like(points)
        for k, law in enumerate(self.laws.values()):
            unit[:, k] = law.cdf(points[:, k])
        return np.asarray(ndtri(unit.clip(_EDGE, 1 - _EDGE)))

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """``n`` evenly spread draws."""
        return self.from_scores(even_normals(n, len(self.laws), rng))

    @cached_property
    def charts(self) -> tuple[Chart, ...]:
        """Coordinates that suit a posterior like the prior, a fixed sum, and a fixed product or ratio."""
        low, high = np.array([law.support() for law in self.laws.values()], dtype=np.float64).T
        positive = np.array([law.cdf(0) < _NEGLIGIBLE for law in self.laws.values()])
        endless = np.full(len(low), np.inf)
        return Chart(low, high), Chart(-endless, endless), Chart(np.where(positive, 0, -np.inf), endless)
