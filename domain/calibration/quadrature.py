"""The posterior by Gauss-Hermite quadrature (Gardner's thesis, section 5.2.5), for up to three parameters.

The thesis places the nodes by the prior, where a sharp posterior falls between them. Here they are placed by
the posterior's own mean and covariance, in coordinates in which the prior is standard normal.
"""

from itertools import product

import numpy as np

from fshm.domain.arrays import Floats, Seed
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.sampler import Posterior, table_of_draws
from fshm.domain.calibration.walkers import LogLikelihood
from fshm.domain.calibration.weights import log_sum, resample
from fshm.domain.errors import InputError, UnreliableResultError

_ORDERS = {1: (40, 61), 2: (24, 35), 3: (14, 21)}
_AGREEMENT = 0.05


def integrate_posterior(
    log_likelihood: LogLikelihood, prior: Prior, *, seed: Seed, draws: int, start: Floats
) -> Posterior:
    """Nodes, each repeated in proportion to its weight. ``start`` holds rough draws from the posterior.

    Raises:
        UnreliableResultError: if rules of two orders disagree, as they do on a split or curved posterior.
    """
    size, rng = len(prior.laws), np.random.default_rng(seed)
    if size not in _ORDERS:
        raise InputError(f'Quadrature serves up to 3 parameters, not {size}. Use sampler="metropolis".')
    scores = prior.scores(start)
    centre, factor = scores.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(scores.T)))
    estimates = []
    for order in _ORDERS[size]:
        nodes, weights = np.polynomial.hermite_e.hermegauss(order)
        grid = np.array(list(product(range(order), repeat=size)))
        scores = centre + nodes[grid] @ factor.T
        points = prior.from_scores(scores)
        log_weights = (np.log(weights[grid] / np.sqrt(2 * np.pi)) + (nodes[grid] ** 2 - scores**2) / 2).sum(
            axis=1
        )
        log_weights += log_likelihood(points) + np.log(np.diag(factor)).sum()
        log_evidence = float(log_sum(log_weights))
        shares = np.exp(log_weights - log_evidence)
        mean = shares @ nodes[grid]
        estimates.append([log_evidence, *mean, *np.sqrt(shares @ (nodes[grid] - mean) ** 2)])
    if not np.allclose(estimates[0], estimates[1], rtol=0, atol=_AGREEMENT):
        raise UnreliableResultError(
            'The posterior is too far from Gaussian for quadrature: two rules disagree. Use sampler="metropolis".'
        )
    return Posterior(
        table_of_draws(points[rng.permutation(resample(log_weights, draws, rng))], prior), log_evidence
    )
