"""Wavelets at one tested setting, where each level's bias size can be summed out and need not be sampled."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri

from fshm.domain.arrays import Floats, Values
from fshm.domain.calibration.weights import log_sum
from fshm.domain.curves.block import Block
from fshm.domain.curves.evidence import Simulated
from fshm.domain.curves.field import Field
from fshm.domain.curves.similarity import Similarity
from fshm.domain.curves.wavelet import BIAS, WaveletRoute

_SIZES = 128


class LevelsBlock(Block):
    """Given the parameters, the levels are independent. Each takes one of many equally likely bias sizes.

    It needs one group of replicates, a ``Similarity`` that is one there, and an emulator ``error`` (cells,) that
    does not change with the parameters. Its likelihood leaves out the constant that the replicates add.
    """

    def __init__(self, route: WaveletRoute, similarity: Similarity, error: Floats) -> None:
        super().__init__(route, similarity, np.empty(0))
        self._sizes = self.priors[BIAS].transform(ndtri((np.arange(_SIZES)[:, None] + 0.5) / _SIZES))
        self.priors = {name: prior for name, prior in self.priors.items() if name != BIAS}
        terms = route.terms(
            {BIAS: self._sizes, "specimen": np.zeros((_SIZES, 1))}, np.tile(error, (_SIZES, 1))
        )
        variances = (terms.along + terms.noise / route.evidence.tests).T
        members = (route.level == level for level in range(self._sizes.shape[1]))
        self._levels = [(at, 1 / variances[at], np.log(variances[at]).sum(axis=0)) for at in members]

    def log_likelihood(self, simulated: Simulated, hyper: Values) -> Floats:
        total = log_sum(self._by_size(simulated)).sum(axis=0)
        return np.where(np.isnan(total), -np.inf, total)

    def field(self, batches: Iterable[tuple[Simulated, Values]], rng: np.random.Generator) -> Field:
        def with_sizes(simulated: Simulated, hyper: Values) -> tuple[Simulated, Values]:
            fits = self._by_size(simulated)
            chosen = np.argmax(fits + rng.gumbel(size=fits.shape), axis=2).T
            return simulated, hyper | {BIAS: np.take_along_axis(self._sizes, chosen, axis=0)}

        return super().field((with_sizes(*batch) for batch in batches), rng)

    def _by_size(self, simulated: Simulated) -> Floats:
        """Log likelihoods (levels, candidates, sizes)."""
        squares = self.route.compare(simulated)[0].mean(axis=1) ** 2
        return np.array([-(squares[:, at] @ precision + logs) / 2 for at, precision, logs in self._levels])
