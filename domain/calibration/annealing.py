"""Learning the shape of a hard posterior from large importance samples, as the likelihood's power rises to 1.

A chain seldom enters a thin arm of a posterior, so a proposal fitted to chains does not learn of it. At a low power
the arm is thick and well filled. Each stage's proposal hands its course on to the next, which narrows it.
"""

from typing import Self

import numpy as np
from attrs import frozen

from fshm.domain.arrays import Floats
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.proposal import Proposal
from fshm.domain.calibration.walkers import LogLikelihood, evaluate
from fshm.domain.calibration.weights import capped, effective_count, log_sum, resample

MOST_ANNEALED = 40
"""Beyond so many parameters, importance weights come to rest on too few points."""
_LEARNT = 8000
_OFFERS_EACH, _FEWEST_OFFERS, _MOST_OFFERS = 800, 10_000, 24_000  # in a stage: for each parameter, and in all
_MOST_STAGES = 60
_LAST_STAGES = 2  # at the full power
_REMEMBERED = 3  # stages whose offers are pooled
_KEPT = 0.55  # the share of the effective offers that a rise in power leaves
_END = 0.04  # over all parameters, the share of the points at each end that are favoured most
_NEEDED_EACH, _FEWEST_NEEDED = 10, 200  # effective offers, under which a fit would shrink on to a few points


@frozen(eq=False)
class _Stage:
    """The possible ``points`` among some offers, with their log prior, log likelihood and log proposal density."""

    points: Floats
    density: Floats
    likelihood: Floats
    proposed: Floats

    @classmethod
    def drawn(
        cls,
        source: Prior | Proposal,
        count: int,
        log_likelihood: LogLikelihood,
        prior: Prior,
        rng: np.random.Generator,
    ) -> Self:
        points = source.draw(count, rng)
        density, likelihood = evaluate(log_likelihood, prior, points)
        kept = np.isfinite(likelihood)
        return cls(points[kept], density[kept], likelihood[kept], source.log_density(points[kept]))

    def weights(self, power: float) -> Floats:
        return capped(self.density + power * self.likelihood - self.proposed)

    def worth(self, power: float) -> float:
        return effective_count(self.weights(power))

    def next_power(self, power: float) -> float:
        least, rise = _KEPT * self.worth(power), 1 - power
        if self.worth(1.0) >= least:
            return 1.0
        while self.worth(power + rise) < least:
            rise *= 0.85
        return power + rise


def anneal(log_likelihood: LogLikelihood, prior: Prior, rng: np.random.Generator) -> Floats | None:
    """Marked points that stand for the posterior, or ``None`` if the weights come to rest on too few."""
    size = len(prior.laws)
    count = int(np.clip(_OFFERS_EACH * size, _FEWEST_OFFERS, _MOST_OFFERS))
    needed = max(_NEEDED_EACH * size, _FEWEST_NEEDED)
    source: Prior | Proposal = prior
    stages: list[_Stage] = []
    power, left = 0.0, _LAST_STAGES
    for _ in range(_MOST_STAGES):
        stage = _Stage.drawn(source, count, log_likelihood, prior, rng)
        if len(stage.points) < needed or stage.worth(power) < needed:
            return None
        stages, left = [*stages[1 - _REMEMBERED :], stage], left - (power == 1)
        power = stage.next_power(power)
        marked, weights = _pooled(stages, power, rng)
        if not left:
            return marked[resample(weights, _LEARNT, rng)]
        marked = marked[resample(weights + _outwards(marked[:, :-1], weights), _LEARNT, rng)]
        source = Proposal.fit(marked[:, :-1], prior, rng, marked[:, -1], curved=True)
    return None


def _pooled(stages: list[_Stage], power: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Marked points in a random order, and their weights under ``power``. A stage counts for what it is worth."""
    each = [stage.weights(power) for stage in stages]
    weights = np.concatenate([own - log_sum(own) + np.log(effective_count(own)) for own in each])
    marked = np.vstack([np.column_stack([s.points, s.density + power * s.likelihood]) for s in stages])
    shuffled = rng.permutation(len(weights))
    return marked[shuffled], weights[shuffled]


def _outwards(points: Floats, weights: Floats) -> Floats:
    """Log factors that favour the points near an end of some parameter's range.

    The weights are capped where the proposal is poor, which is mostly there. Without this, each stage would
    therefore learn less of the ends than the last.
    """
    order, shares = points.argsort(axis=0), np.exp(weights - log_sum(weights))
    below = np.empty_like(points)
    np.put_along_axis(below, order, shares[order].cumsum(axis=0), axis=0)
    return np.asarray(-np.log(np.minimum(below, 1 - below).min(axis=1).clip(_END / points.shape[1])) / 2)
