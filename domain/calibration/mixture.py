"""The likelihood of one output with its hyperparameters integrated out.

The integral becomes a sum over about a hundred sets of hyperparameters, drawn by adaptive importance sampling
from where their posterior lies. Each set's covariance is factorised once, so the likelihood of a whole batch of
parameters is one matrix product, and the sampler has only the parameters themselves to explore.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, frozen

from fshm.domain.arrays import Floats, Ints
from fshm.domain.calibration.error_model import ErrorModel
from fshm.domain.calibration.priors import even_normals
from fshm.domain.calibration.scales import Scales, inverse_factor, log_determinant
from fshm.domain.calibration.weights import bearable_power, log_sum, resample

_NUMBERS_AT_ONCE = 2**18
_AXES = 20
_UNSEEN = 1e-4  # standard deviations by which a draw may lie outside those axes
_HOPELESS = (np.inf, 100, 20, 5, 3, 2, 2, 2)
"""For each round, by how much a hypothesis may trail in log evidence and still be searched."""


def sets_for(settings: int) -> int:
    """How many sets to keep. Many settings make each set dear, and also leave less doubt among the sets."""
    return 128 if settings <= 24 else 64 if settings <= 64 else 32


@frozen(eq=False)
class Mixture:
    """Weighted sets of hyperparameters. Every array has the sets along its first axis.

    Attributes:
        log_weights: prior over proposal, times the likelihood of all in the tests but the settings' means.
        means, sampling: the settings' means, and their covariance about the truth.
        covariance: that, with the discrepancy's and the typical error of the emulator added.
    """

    scales: Scales
    log_weights: Floats
    means: Floats
    sampling: Floats
    covariance: Floats

    @classmethod
    def at(cls, model: ErrorModel, scores: Floats) -> Self:
        """The sets at standard normal ``scores`` under the prior, as yet unweighted by prior or proposal."""
        scales = model.scales(scores)
        means, sampling, fit = model.sampling(scales)
        sampling = sampling + model.reference.emulator
        return cls(scales, fit, means, sampling, sampling + model.discrepancy(scales))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the sets of ``parts``, in order."""
        arrays = zip(*((p.log_weights, p.means, p.sampling, p.covariance) for p in parts), strict=True)
        return cls(Scales.joined([part.scales for part in parts]), *map(np.concatenate, arrays))

    @cached_property
    def whitener(self) -> Floats:
        """The inverse Cholesky factor of each covariance."""
        return inverse_factor(self.covariance)

    def log_terms(self, simulated: Floats) -> Floats:
        """Each set's term (draws, sets) in the likelihood of the outputs ``simulated`` (draws, settings)."""
        pieces = self._in_few_axes(simulated) or self.whitened(simulated, self.whitener)
        squares = [np.einsum("rhi,rhi->rh", white, white) for white in pieces]
        return np.asarray(self.log_constant - np.concatenate(squares) / 2)

    def _in_few_axes(self, simulated: Floats) -> Iterator[Floats] | None:
        """Vectors as long as the whitened residuals, if a few of the draws span all the others.

        With few parameters they usually do, and the cost of a draw then no longer grows with the settings squared.
        """
        if min(simulated.shape) < 4 * _AXES:
            return None
        departures = simulated - self.means[0]
        worked = departures[np.isfinite(departures).all(axis=1)]
        if not len(worked):
            return None
        axes = np.linalg.qr(worked[np.linspace(0, len(worked) - 1, _AXES).astype(np.intp)].T)[0]
        if np.linalg.norm(worked - worked @ axes @ axes.T, axis=1).max() * self._greatest_gain > _UNSEEN:
            return None
        target = self._target[..., None]
        triangles = np.asarray(np.linalg.qr(np.concatenate([self.whitener @ axes, target], axis=2), mode="r"))
        along = np.column_stack([departures @ axes, -np.ones(len(departures))])
        matrix = triangles.reshape(-1, _AXES + 1).T
        pieces = np.array_split(along, len(along) * matrix.shape[1] // _NUMBERS_AT_ONCE + 1)
        return ((piece @ matrix).reshape(len(piece), len(triangles), -1) for piece in pieces)

    @cached_property
    def _target(self) -> Floats:
        return np.asarray(np.matvec(self.whitener, self.means - self.means[0]))

    @cached_property
    def _greatest_gain(self) -> float:
        """A bound on how much any whitener lengthens a vector."""
        return float(np.sqrt(np.einsum("hij,hij->h", self.whitener, self.whitener).max()))

    @cached_property
    def log_constant(self) -> Floats:
        """The part of each term that the simulator does not change."""
        return np.asarray(
            self.log_weights + log_determinant(self.whitener) - self.means.shape[1] * np.log(2 * np.pi) / 2
        )

    def whitened(self, simulated: Floats, whitener: Floats) -> Iterator[Floats]:
        """The whitened residuals (draws, sets, settings), a few draws at a time."""
        origin = self.means[0]  # subtracted first, so that no digits are lost
        target, matrix = np.matvec(whitener, self.means - origin), whitener.reshape(-1, len(origin)).T
        step = max(_NUMBERS_AT_ONCE // target.size, 64)
        for first in range(0, len(simulated), step):
            white = ((simulated[first : first + step] - origin) @ matrix).reshape(-1, *target.shape)
            white -= target
            yield white

    def choose(self, simulated: Floats, rng: np.random.Generator) -> Ints:
        """For each draw of the parameters, a set from its conditional posterior."""
        terms = self.log_terms(simulated)
        edges = np.exp(terms - terms.max(axis=1, keepdims=True)).cumsum(axis=1)
        evenly = rng.permutation(len(terms)) + rng.random(len(terms))
        return np.asarray((edges < (evenly / len(terms) * edges[:, -1])[:, None]).sum(axis=1))


def from_prior(models: Sequence[ErrorModel], rng: np.random.Generator) -> Mixture:
    """Sets drawn from the prior: enough to find out roughly where the parameters lie."""
    parts = []
    for model in models:
        count = max(sets_for(len(model.points)) // len(models), 8) if model.uncertain else 1
        part = Mixture.at(model, even_normals(count, len(model.uncertain), rng))
        parts.append(evolve(part, log_weights=part.log_weights - np.log(count)))
    return Mixture.joined(parts)


def from_posterior(
    models: Sequence[ErrorModel],
    simulated: Floats,
    log_drawn: Floats,
    rng: np.random.Generator,
    widening: Floats | float = 0.0,
) -> Mixture:
    """Sets drawn from their posterior, and weighted so that the likelihood's integral is unbiased.

    Args:
        simulated: the outputs at draws of the parameters, over which each set's own evidence is averaged.
        log_drawn: the log likelihood under which those were drawn.
        widening: a covariance to add in judging the sets, in place of such draws.
    """
    searches = [_Search(model, simulated, log_drawn, widening) for model in models]
    count = sets_for(simulated.shape[1])
    for round_, hopeless in enumerate(_HOPELESS):
        leader = max(search.log_mass for search in searches)
        for search in searches:
            if search.log_mass >= leader - hopeless and search.effective < count / 2:
                search.extend(2 * count if round_ else count, rng)

    posterior = np.concatenate([search.log_weights + search.log_fit for search in searches])
    form = np.repeat(np.arange(len(searches)), [len(search.scores) for search in searches])
    # In order of size, so that even resampling keeps the tails that govern the predictive variance.
    order = np.lexsort((np.concatenate([search.scores.sum(axis=1) for search in searches]), form))
    times = np.bincount(order[resample(posterior[order], count, rng)], minlength=len(form))
    parts = []
    for number, search in enumerate(searches):
        if len(kept := np.flatnonzero(times[form == number])):
            part = Mixture.at(search.model, search.scores[kept])
            share = np.log(times[form == number][kept] / count)
            parts.append(
                evolve(part, log_weights=part.log_weights + share + log_sum(posterior) - search.log_fit[kept])
            )
    return Mixture.joined(parts)


class _Search:
    """Adaptive multiple importance sampling of one form's hyperparameters (Cornuet et al. 2012)."""

    def __init__(
        self, model: ErrorModel, simulated: Floats, log_drawn: Floats, widening: Floats | float
    ) -> None:
        self.model, self.simulated, self.log_drawn, self.widening = model, simulated, log_drawn, widening
        self.scores = np.empty((0, len(model.uncertain)))
        self.log_fit, self.log_weights = np.empty(0), np.empty(0)
        self.proposals: list[tuple[int, Floats, Floats]] = []
        self.log_mass, self.effective = -np.inf, 0.0

    def extend(self, count: int, rng: np.random.Generator) -> None:
        """Draw ``count`` more sets from a Gaussian fitted to the posterior so far, and weight all of them anew."""
        size = self.scores.shape[1]
        centre, factor = self._fitted() if self.proposals else (np.zeros(size), np.eye(size))
        scores = centre + even_normals(count if size else 1, size, rng) @ factor.T
        self.proposals.append((len(scores), centre, factor))
        sets = Mixture.at(self.model, scores)
        terms = evolve(sets, covariance=sets.covariance + self.widening).log_terms(self.simulated)
        fit = log_sum(terms - self.log_drawn[:, None], axis=0) - np.log(len(terms))
        self.scores, self.log_fit = np.vstack([self.scores, scores]), np.append(self.log_fit, fit)
        densities = [
            np.log(n / np.diag(factor).prod())
            - (((self.scores - centre) @ np.linalg.inv(factor).T) ** 2).sum(axis=1) / 2
            for n, centre, factor in self.proposals
        ]
        self.log_weights = -(self.scores**2).sum(axis=1) / 2 - log_sum(np.array(densities), axis=0)
        posterior = self.log_weights + self.log_fit
        self.log_mass = float(log_sum(posterior))
        self.effective = float(np.exp(2 * self.log_mass - log_sum(2 * posterior))) if size else np.inf

    def _fitted(self) -> tuple[Floats, Floats]:
        """Moments under weights that are flattened until a few dozen sets share them."""
        posterior, size = self.log_weights + self.log_fit, self.scores.shape[1]
        power = bearable_power(posterior, min(0.5, (12 + 2 * size) / len(posterior)))
        weights = np.exp(power * (posterior - posterior.max()))
        centre = np.average(self.scores, axis=0, weights=weights)
        spread = np.atleast_2d(np.cov(self.scores.T, aweights=weights, ddof=0))
        spread = 0.7 * spread + 0.3 * np.diag(np.diag(spread)) + 1e-4 * np.eye(size)
        return centre, 1.15 * np.linalg.cholesky(spread)
