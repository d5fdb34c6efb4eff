"""Gaussian algebra for a table of tests by cells, whose covariance is A ⊗ T + I ⊗ N.

A runs across the tests and T along the cells; N is the noise of one test. With A = U λ Uᵀ, and W such that
WᵀNW = I and WᵀTW = μ, the entries of UᵀYW are independent with variances λᵢμⱼ + 1. So the work is that of the
two small factors, and the product is never formed. Every array has a leading axis of candidates.
"""

from functools import cached_property
from typing import Protocol

import numpy as np
from attrs import frozen

from fshm.domain.arrays import Bools, Floats, Ints


@frozen(eq=False)
class Layout:
    """What is the same for every candidate.

    Attributes:
        groups: for each test, its group of replicates.
        observed: (tests, cells), false in the gaps.
        effects: (effects, tests, cells), patterns that are added with independent standard normal weights.
    """

    groups: Ints
    observed: Bools
    effects: Floats

    @cached_property
    def members(self) -> Floats:
        """Shape (tests, groups), with a one where the test belongs to the group."""
        return np.eye(self.groups.max() + 1)[self.groups]

    @cached_property
    def rotation(self) -> Floats:
        """An orthogonal matrix whose first rows sum each group. The others are contrasts within groups."""
        sums = self.members / np.sqrt(self.members.sum(axis=0))
        return np.vstack([sums.T, np.linalg.qr(sums, mode="complete")[0][:, sums.shape[1] :].T])

    @cached_property
    def nuisance(self) -> tuple[Floats, Floats]:
        """Patterns and their prior precisions. A gap is a pattern of one cell with a flat prior."""
        tests, cells = np.nonzero(~self.observed)
        gaps = np.zeros((len(tests), *self.observed.shape))
        gaps[np.arange(len(tests)), tests, cells] = 1.0
        return np.concatenate([self.effects, gaps]), np.r_[np.ones(len(self.effects)), np.zeros(len(gaps))]


@frozen(eq=False)
class Factors:
    """The covariance of a table, for each candidate.

    Attributes:
        across: A between the groups, (candidates, groups, groups).
        repeat: what A has on its diagonal besides, (candidates,): the part that is fresh in each test.
        along, noise: T and N, each (candidates, cells, cells), or (candidates, cells) if it is diagonal.
    """

    across: Floats
    repeat: Floats
    along: Floats
    noise: Floats


class Gaussian(Protocol):
    """A zero-mean law of tables (candidates, tests, cells), whose values in the gaps are ignored."""

    def log_density(self, tables: Floats) -> Floats:
        """The log density of the observed cells."""

    def solve(self, tables: Floats) -> Floats:
        """The inverse covariance times the observed cells, with zeros in the gaps."""


def gaussian(layout: Layout, factors: Factors) -> Gaussian:
    """The law of the observed cells, in whichever form is cheaper for this pattern of gaps."""
    patterns = len(layout.effects) + np.count_nonzero(~layout.observed)
    return (Kronecker if patterns < 0.5 * layout.observed.sum() else FewCells)(layout, factors)


def as_matrices(covariances: Floats) -> Floats:
    """Full matrices from covariances that may be given by their diagonals."""
    return covariances if covariances.ndim == 3 else covariances[:, :, None] * np.eye(covariances.shape[1])


class Kronecker:
    """By the eigenvalues of the two factors. Gaps and effects are integrated out by Woodbury's identity."""

    def __init__(self, layout: Layout, factors: Factors) -> None:
        self._layout = layout
        root_counts = np.sqrt(layout.members.sum(axis=0))
        between, self._across = np.linalg.eigh(factors.across * np.outer(root_counts, root_counts))
        across = np.zeros((len(between), len(layout.groups))) + factors.repeat[:, None]
        across[:, : len(root_counts)] += between.clip(0)
        along, self._along, log_noise = _diagonalised(factors.along, factors.noise)
        variances = across[:, :, None] * along[:, None, :] + 1
        self._sd = np.sqrt(variances)
        self._log_determinant = np.log(variances).sum(axis=(1, 2)) + len(layout.groups) * log_noise
        patterns, precisions = layout.nuisance
        self._patterns = self._whiten(patterns[None])
        self._information = self._patterns @ self._patterns.mT + np.diag(precisions)
        self._log_determinant += np.linalg.slogdet(self._information)[1]

    def _whiten(self, tables: Floats) -> Floats:
        """From (candidates or 1, k, tests, cells) to (candidates, k, tests * cells)."""
        turned, groups = self._layout.rotation @ tables, self._across.shape[1]
        turned = (
            turned @ self._along[:, None] if self._along.ndim == 3 else turned * self._along[:, None, None]
        )
        turned[:, :, :groups] = self._across.mT[:, None] @ turned[:, :, :groups]
        turned /= self._sd[:, None]
        return turned.reshape(*turned.shape[:2], self._layout.observed.size)

    def _whitened(self, tables: Floats) -> tuple[Floats, Floats]:
        """The whitened tables less their best nuisance patterns, and the weights of those."""
        white = self._whiten(np.where(self._layout.observed, tables, 0.0)[:, None]).mT
        weights = np.linalg.solve(self._information, self._patterns @ white)
        return (white - self._patterns.mT @ weights)[..., 0], np.asarray(weights[..., 0])

    def log_density(self, tables: Floats) -> Floats:
        rest, weights = self._whitened(tables)
        misfit = (rest**2).sum(axis=1) + weights**2 @ self._layout.nuisance[1]
        return _log_density(misfit, self._log_determinant, self._layout)

    def solve(self, tables: Floats) -> Floats:
        turned, groups = self._whitened(tables)[0].reshape(self._sd.shape) / self._sd, self._across.shape[1]
        turned[:, :groups] = self._across @ turned[:, :groups]
        turned = turned @ self._along.mT if self._along.ndim == 3 else turned * self._along[:, None]
        return self._layout.rotation.T @ turned * self._layout.observed


class FewCells:
    """By the covariance of the observed cells alone, for tables that are mostly gaps."""

    def __init__(self, layout: Layout, factors: Factors) -> None:
        self._layout = layout
        tests, cells = np.nonzero(layout.observed)
        groups, same_test = layout.groups[tests], tests[:, None] == tests
        effects = layout.effects[:, tests, cells]
        covariance = factors.across[:, groups[:, None], groups] + factors.repeat[:, None, None] * same_test
        covariance *= as_matrices(factors.along)[:, cells[:, None], cells]
        covariance += as_matrices(factors.noise)[:, cells[:, None], cells] * same_test + effects.T @ effects
        self._covariance = covariance * (1 + 1e-12 * np.eye(len(tests)))  # for noise that is lost in rounding

    def log_density(self, tables: Floats) -> Floats:
        misfit = (self.solve(tables) * tables)[:, self._layout.observed].sum(axis=1)
        return _log_density(misfit, np.linalg.slogdet(self._covariance)[1], self._layout)

    def solve(self, tables: Floats) -> Floats:
        solved, observed = np.zeros_like(tables), self._layout.observed
        solved[:, observed] = np.linalg.solve(self._covariance, tables[:, observed, None])[..., 0]
        return solved


def _log_density(misfit: Floats, log_determinant: Floats, layout: Layout) -> Floats:
    return np.asarray(-0.5 * (misfit + log_determinant + layout.observed.sum() * np.log(2 * np.pi)))


def _diagonalised(along: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
    """μ, W (its diagonal alone, where both matrices are diagonal) and log |N|."""
    if noise.ndim == 2:
        scale, log_noise = noise**-0.5, np.log(noise).sum(axis=1)
        if along.ndim == 2:
            return along / noise, scale, log_noise
        values, vectors = np.linalg.eigh(along * scale[:, :, None] * scale[:, None, :])
        return values.clip(0), scale[:, :, None] * vectors, log_noise
    root = np.linalg.cholesky(noise)
    inverse = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(inverse @ as_matrices(along) @ inverse.mT)
    return values.clip(0), inverse.mT @ vectors, 2 * np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
