"""Several numbers measured together: one likelihood, with noise and emulator errors that are correlated."""

import numpy as np

from fshm.domain.arrays import Floats, Values
from fshm.domain.curves.bases import Knots
from fshm.domain.curves.evidence import Evidence, Simulated, Survey
from fshm.domain.curves.kronecker import as_matrices
from fshm.domain.curves.priors import Prior, fixed, half_cauchy, log_normal, moderated
from fshm.domain.curves.route import Completed, Route, Terms, bias_prior, specimen_prior

MOST_COLUMNS = 128

_OWN_SIZES = 4  # up to so many columns, each has hyperparameters of its own
_FLOOR = 1e-5


class JointRoute(Route):
    """Each column has its own discrepancy function, with sizes from one population.

    ``error_correlation`` (width, width) is that of the emulator's errors, which share its components.
    """

    name = "joint"

    def __init__(self, evidence: Evidence, survey: Survey, error_correlation: Floats) -> None:
        self.evidence, self._error_correlation = evidence, error_correlation
        width = evidence.width
        self.basis, self.cells = Knots(np.arange(float(width)), width), np.arange(width)
        table = _at_nearest_columns(evidence, survey.best)
        self.data, self.observed = np.nan_to_num(table), np.isfinite(table)
        self.white_profile = np.zeros(width)

        misses = np.where(self.observed, self.data - survey.best[evidence.case], 0.0)
        counts = self.observed.sum(axis=0)
        scale = np.hypot(
            np.sqrt(np.sum(misses**2, axis=0) / counts.clip(1)),
            0.1 * survey.examples.std(axis=0).mean(axis=0),
        )
        self._scale = _filled_in(scale)
        self._size = np.where(np.isnan(evidence.size), self._scale, evidence.size)
        own = width <= _OWN_SIZES
        self.priors = {
            "bias": bias_prior(evidence, 1.0, stated=bool(np.isfinite(evidence.size).any())),
            "bias by output": log_normal(
                self._size, 0.5 * (own and evidence.biased and width > 1 and evidence.tests > 1)
            ),
            "specimen": specimen_prior(evidence, 0.5),
            **self._noise_priors(),
        }

    def _noise_priors(self) -> dict[str, Prior]:
        evidence, members = self.evidence, np.eye(len(self.evidence.leaders))[self.evidence.groups]
        counts = members.T @ self.observed
        deviations = (self.data - members @ (members.T @ self.data / counts.clip(1))) * self.observed
        dof = (counts - 1).clip(0).sum(axis=0)
        sd = np.sqrt(np.sum(deviations**2, axis=0) / dof.clip(1))
        repeated, stated = sd > _FLOOR * self._scale, np.isfinite(evidence.noise)
        guess = np.where(repeated, sd, self._scale / 2)
        if evidence.width > _OWN_SIZES and repeated.any():
            shrunk, dof = moderated((sd / self._scale)[repeated] ** 2, dof[repeated])
            guess[repeated] = self._scale[repeated] * np.sqrt(shrunk * (1 + 2 / dof))
        self._noise, self._learnt = np.where(stated, evidence.noise, guess), ~stated
        sizes = np.count_nonzero(~stated) if evidence.width <= _OWN_SIZES else int((~stated).any())
        pairs = evidence.width * (evidence.width - 1) // 2
        learnt = evidence.width <= _OWN_SIZES and evidence.tests > evidence.width
        self._correlation = None if learnt else shrunk_correlation(deviations * repeated, int(dof.min()))
        return {
            "noise": half_cauchy(np.ones(sizes)) if sizes else fixed(1.0),
            "partial correlations": Prior(pairs * learnt, lambda u: np.tanh(0.7 * u)),
        }

    def reduce(self, simulations: Floats) -> Floats:
        return simulations[:, self.evidence.case]

    def compare(self, simulated: Simulated) -> tuple[Floats, Floats]:
        mean, variance = simulated.of(self.evidence.outputs)
        error = np.zeros_like(mean[:, 0]) if variance is None else self.reduce(variance).mean(axis=1)
        return self.data - self.reduce(mean), error

    def terms(self, hyper: Values, error: Floats) -> Terms:
        bias = as_matrices((hyper["bias"] * hyper["bias by output"]) ** 2)
        sd, ones = np.tile(self._noise, (len(error), 1)), np.ones(len(error))
        sd[:, self._learnt] *= hyper["noise"]
        correlation = self._correlation
        if correlation is None:
            correlation = _from_partial(hyper["partial correlations"], len(self.cells))
        noise = _covariance(np.maximum(sd, _FLOOR * self._scale), correlation)
        along = bias + _covariance(np.sqrt(error), self._error_correlation)
        return Terms(ones, hyper["specimen"][:, 0] ** 2, 0 * ones, along, noise)

    def complete(self, hyper: Values, error: Floats, rng: np.random.Generator) -> Completed:
        terms = self.terms(hyper, error)
        return Completed(terms, terms.noise, np.zeros(len(error)))


def _at_nearest_columns(evidence: Evidence, best: Floats) -> Floats:
    """The readings (tests, width). One between two points is moved to the nearer, along the ``best`` fit."""
    readings, (total, count) = evidence.readings, np.zeros((2, evidence.tests, evidence.width))
    cell = readings.test, readings.position.round().astype(np.intp)
    moved = best[evidence.case[cell[0]], cell[1]] - evidence.at_readings @ best.ravel()
    np.add.at(total, cell, readings.value + moved)
    np.add.at(count, cell, 1)
    return total / np.where(count > 0, count, np.nan)


def _covariance(sd: Floats, correlation: Floats) -> Floats:
    return sd[:, :, None] * correlation * sd[:, None, :]


def _filled_in(scale: Floats) -> Floats:
    """A column that neither varies nor misses takes the others' scale."""
    return np.where(scale > 0, scale, scale.max() or 1.0)


def _from_partial(partial: Floats, width: int) -> Floats:
    """Correlation matrices from partial correlations in (-1, 1), every choice of which is valid."""
    lower = np.zeros((len(partial), width, width))
    lower[:, *np.tril_indices(width, -1)] = partial
    left = np.cumprod(
        np.concatenate([np.ones_like(lower[..., :1]), 1 - lower[..., :-1] ** 2], axis=2), axis=2
    )
    root = (lower + np.eye(width)) * np.sqrt(left)
    return np.asarray((1 - 1e-9) * root @ root.mT + 1e-9 * np.eye(width))


def shrunk_correlation(deviations: Floats, dof: int) -> Floats:
    """The correlation among replicates, shrunk towards none by the share of it that chance would explain."""
    width, norms = deviations.shape[1], np.linalg.norm(deviations, axis=0)
    unit = deviations / np.where(norms > 0, norms, np.inf)
    apart = (unit.T @ unit) * (1 - np.eye(width))
    chance = np.sum((1 - apart**2) ** 2 * (1 - np.eye(width))) / max(dof, 1)
    shrinkage = np.clip(chance / max(np.sum(apart**2), 1e-12), 1 / (dof + 1), 1.0) if dof > 2 else 1.0
    return np.asarray(np.eye(width) + (1 - shrinkage) * apart)
