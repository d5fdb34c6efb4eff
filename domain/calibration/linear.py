"""A first proposal from the posterior of a simulator that is linear in its parameters.

Given one set of hyperparameters for each output, that posterior is Gaussian, so the whole is a mixture in closed
form. With many observations its components differ too much for a mixture fitted to draws to find them all.
"""

from collections.abc import Iterable

import numpy as np

from fshm.domain.arrays import Floats
from fshm.domain.calibration.mixture import Mixture
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.proposal import Proposal
from fshm.domain.calibration.weights import log_sum, resample

_COMPONENTS = 48
_FLATTENING = 0.7  # the power on the weights, which spares components that the linear model underrates


def linear_proposal(
    theta: Floats, outputs: Iterable[tuple[Mixture, Floats]], prior: Prior, rng: np.random.Generator
) -> Proposal:
    """From rough draws ``theta``, and for each output its hyperparameters and its values at those draws."""
    centre, scale, size = theta.mean(axis=0), theta.std(axis=0), theta.shape[1]
    terms = np.column_stack([np.ones(len(theta)), (theta - centre) / scale])
    low, high = (prior.from_scores(np.outer([-1.0, 1.0], np.ones(size))) - centre) / scale
    # Each component is exp(-z·form·z / 2), with z = (1, standardised parameters). The first is the prior.
    root = np.column_stack([-(low + high) / 2, np.eye(size)]) / ((high - low) / 2)[:, None]
    forms, shares = (root.T @ root)[None], np.ones(1)
    for mixture, simulated in outputs:
        slopes = np.linalg.lstsq(terms, simulated - mixture.means[0])[0]
        roots = mixture.whitener @ slopes.T
        roots[:, :, 0] -= np.matvec(mixture.whitener, mixture.means - mixture.means[0])
        own = roots.mT @ roots
        own[:, 0, 0] -= 2 * mixture.log_constant
        forms, shares = _thinned((forms[:, None] + own).reshape(-1, size + 1, size + 1), rng)
    covariances = np.linalg.inv(forms[:, 1:, 1:])
    centres = centre - scale * np.matvec(covariances, forms[:, 1:, 0])
    factors = scale[:, None] * np.linalg.cholesky((covariances + covariances.mT) / 2)
    return Proposal(prior.charts[1], shares, centres, factors)


def _thinned(forms: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A few components that stand for all, and their shares."""
    precision, pull = forms[:, 1:, 1:], forms[:, 1:, :1]
    least = forms[:, 0, 0] - (pull * np.linalg.solve(precision, pull)).sum(axis=(1, 2))
    chances = -_FLATTENING * (least + np.linalg.slogdet(precision)[1]) / 2
    if len(forms) <= _COMPONENTS:
        return forms, np.exp(chances - log_sum(chances))
    kept, times = np.unique(resample(chances, _COMPONENTS, rng), return_counts=True)
    forms = forms[kept]
    forms[:, 0, 0] -= 2 * (np.log(times) - chances[kept])
    return forms, times / _COMPONENTS
