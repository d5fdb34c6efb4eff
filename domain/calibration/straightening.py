"""Coordinates in which a thin, curved posterior is nearly round.

Each parameter is replaced by what is left of it once a regression on the parameters before it has taken out its
centre and its spread. Such a triangular map is undone one column at a time, and its Jacobian is the product of the
spreads.
"""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from fshm.domain.arrays import Floats, Ints
from fshm.domain.calibration.priors import Chart

# Terms in two parameters grow with the square of their number. Beyond these, they would be fitted to noise.
_MOST_PAIRED, _MOST_BENT_PAIRS = 24, 10
_REACH = 4.0  # standard deviations, beyond which a polynomial is held level
_RIDGES = 10.0 ** np.array([-7, -5, -3, -2, -1, 0, 2])
_MOST_LOG_SPREAD = 3.0
_KNOTS = np.array([-2, -1.5, -1, 0, 1, 1.5, 2])
_SHOULDER = 1.2


@frozen(eq=False)
class Straightened:
    """The ``base`` chart and then the triangular map. All but ``base`` have their columns in ``order``.

    Attributes:
        flat_moments, raw_moments: the mean and the standard deviation, in the base chart and in the user's units.
        centres, log_spreads: (terms, parameters), the coefficients of the two regressions.
    """

    base: Chart
    order: Ints
    flat_moments: Floats
    raw_moments: Floats
    centres: Floats
    log_spreads: Floats

    @classmethod
    def fit(cls, base: Chart, points: Floats, freedom: Floats) -> Self:
        """Fit to equally weighted points, of which the two halves are independent.

        ``freedom`` is the share of its prior's width that each parameter takes up.
        """
        flat = base.flatten(points)
        order = _freest_first(_standard(flat, moments(flat)), freedom)
        empty = np.empty((0, len(order)))
        self = cls(base, order, moments(flat[:, order]), moments(points[:, order]), empty, empty)
        scores, terms = self._scores_and_terms(points, flat)
        owner = _owners(len(order))
        centres = _regression(terms, owner, scores)
        squares = (scores - terms @ centres) ** 2 + 1e-24
        # The floor keeps a residual near zero from counting as a spread near zero.
        log_spreads = _regression(terms, owner, np.log(squares + 0.1 * np.median(squares, axis=0)) / 2)
        log_spreads[0] -= (terms @ log_spreads).mean(axis=0)
        return evolve(self, centres=centres, log_spreads=log_spreads)

    def flatten(self, points: Floats) -> Floats:
        """Points (rows, parameters) in these coordinates."""
        return self.flatten_with_stretch(points)[0]

    def flatten_with_stretch(self, points: Floats) -> tuple[Floats, Floats]:
        """``flatten``, and the log Jacobian of ``restore`` there."""
        flat, stretch = self.base.flatten_with_stretch(points)
        scores, terms = self._scores_and_terms(points, flat)
        log_spread = _bounded(terms @ self.log_spreads)
        stretch += np.log(self.flat_moments[1]).sum()
        return (scores - terms @ self.centres) * np.exp(-log_spread), stretch + log_spread.sum(axis=1)

    def restore(self, flat: Floats) -> Floats:
        """The inverse of ``flatten``."""
        points, raw = np.empty_like(flat), np.empty_like(flat)
        terms, known = np.ones((len(flat), len(self.centres)), order="F"), 1
        for k, column in enumerate(self.order):
            spread = np.exp(_bounded(terms[:, :known] @ self.log_spreads[:known, k]))
            score = terms[:, :known] @ self.centres[:known, k] + spread * flat[:, k]
            mean, sd = self.flat_moments[:, k]
            points[:, column] = self.base.restore_column(mean + sd * score, column)
            # Far out in a tail a chart rounds to its bound, and ``flatten`` will see only the rounded value.
            score = (self.base.flatten_column(points[:, column], column) - mean) / sd
            raw[:, k] = _standard(points[:, column], self.raw_moments[:, k]).clip(-_REACH, _REACH)
            own = _terms_of(score, raw, k)
            terms[:, known : known + own.shape[1]] = own
            known += own.shape[1]
        return points

    def _scores_and_terms(self, points: Floats, flat: Floats) -> tuple[Floats, Floats]:
        scores = _standard(flat[:, self.order], self.flat_moments)
        raw = _standard(points[:, self.order], self.raw_moments).clip(-_REACH, _REACH)
        own = (_terms_of(score, raw, k) for k, score in enumerate(scores.T))
        return scores, np.hstack([np.ones((len(points), 1)), *own])


def _terms_of(score: Floats, raw: Floats, k: int) -> Floats:
    """What parameter ``k`` adds to the regressions of those after it. Later columns of ``raw`` are not read.

    A ridge that is straight in the user's units is curved in most charts, so the polynomials are in those units.
    The higher terms are scaled down, which makes the ridge penalty weigh on them more.
    """
    own, earlier, size = raw[:, k : k + 1], raw[:, :k], raw.shape[1]
    kinks = 0.5 * np.abs(score[:, None].clip(-_REACH, _REACH) - _KNOTS)
    terms = [score[:, None], own, 0.3 * own * own, 0.1 * own * own * own, kinks]
    if size <= _MOST_PAIRED:
        terms.append(0.3 * own * earlier)
    if size <= _MOST_BENT_PAIRS:
        terms += [bend * other for one, other in ((own, earlier), (earlier, own)) for bend in _bends(one)]
    return np.hstack(terms)


def _bends(raw: Floats) -> tuple[Floats, Floats, Floats]:
    return np.maximum(-raw - _SHOULDER, 0), np.maximum(raw - _SHOULDER, 0), 0.1 * raw * raw


def _owners(size: int) -> Ints:
    """For each term, the last parameter that it holds; -1 for the constant."""
    counts = [_terms_of(np.empty(0), np.empty((0, size)), k).shape[1] for k in range(size)]
    return np.repeat(np.arange(-1, size), [1, *counts])


def _regression(terms: Floats, owner: Ints, targets: Floats) -> Floats:
    """Each target on the terms before it, with the ridge under which each half best predicts the other."""
    from scipy.linalg import solve_triangular

    before, penalised = owner[:, None] < np.arange(targets.shape[1]), np.diag(owner >= 0)

    def solved(gram: Floats, products: Floats, ridge: float) -> Floats:
        root = np.linalg.cholesky(gram + ridge * gram[0, 0] * penalised)  # its corners serve every target
        return np.asarray(solve_triangular(root.T, before * solve_triangular(root, products, lower=True)))

    halves = [
        (x.T @ x, x.T @ y) for x, y in zip(*(np.array_split(a, 2) for a in (terms, targets)), strict=True)
    ]
    errors = np.zeros((len(_RIDGES), targets.shape[1]))
    for taught, (gram, products) in zip(halves, halves[::-1], strict=True):
        for error, ridge in zip(errors, _RIDGES, strict=True):
            found = solved(*taught, ridge)
            error += np.sum(found * (gram @ found - 2 * products), axis=0)
    gram, products = map(np.add, *halves)
    fits = np.array([solved(gram, products, ridge) for ridge in _RIDGES])
    return np.asarray(fits[errors.argmin(axis=0), :, np.arange(targets.shape[1])].T)


def _freest_first(scores: Floats, freedom: Floats) -> Ints:
    """The parameters in falling order of the share of their prior that a cubic in each of the others leaves.

    The last ones have room under their priors to follow whatever the first ones do.
    """
    size, held = scores.shape[1], scores.clip(-_REACH, _REACH)
    terms = np.stack([scores, held**2, held**3], axis=2).reshape(len(scores), -1)
    precision = np.linalg.inv(np.cov(terms.T) + 1e-9 * np.eye(3 * size)).reshape(size, 3, size, 3)
    return np.argsort(-np.linalg.inv(precision[np.arange(size), :, np.arange(size)])[:, 0, 0] * freedom**2)


def moments(values: Floats) -> Floats:
    """Each column's mean, and its standard deviation, which is never zero."""
    return np.stack(
        [values.mean(axis=0), np.maximum(values.std(axis=0), 1e-14 * np.abs(values).max(axis=0) + 1e-150)]
    )


def _standard(values: Floats, moments: Floats) -> Floats:
    with np.errstate(over="ignore"):  # the far tail of a logarithmic chart
        return np.asarray((values - moments[0]) / moments[1])


def _bounded(log_spread: Floats) -> Floats:
    return log_spread.clip(-_MOST_LOG_SPREAD, _MOST_LOG_SPREAD)
