"""Points that move together by Metropolis steps, with one call of the likelihood for all of them."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from attrs import frozen

from fshm.domain.arrays import Floats, Ints
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.proposal import Proposal
from fshm.domain.calibration.weights import capped, log_mean, resample

LogLikelihood: TypeAlias = Callable[[Floats], Floats]
"""From points (rows, parameters) to a value for each row. NaN or -inf marks a point as impossible."""

_MOST_SWEEPS = 8


def evaluate(log_likelihood: LogLikelihood, prior: Prior, points: Floats) -> tuple[Floats, Floats]:
    """The log prior and the log likelihood, which is asked only where the prior allows, and is never NaN."""
    density, likelihood = prior.log_density(points), np.full(len(points), -np.inf)
    possible = np.isfinite(density)
    if possible.any():
        likelihood[possible] = log_likelihood(points[possible])
    return density, np.where(np.isfinite(likelihood), likelihood, -np.inf)


@frozen
class Pace:
    """The steps of a run. They come in blocks, and the first block is discarded.

    Attributes:
        jumps: in each block, the steps to independent points from the proposal.
        walks, nudges: the local steps that follow them, which alone free a walker from a gap in the proposal.
    """

    jumps: int
    walks: int = 1
    nudges: int = 0


@frozen(eq=False)
class Run:
    """What some walkers did under one proposal. A marked point has its log posterior as one more column.

    Attributes:
        draws: marked, in order of walker.
        offers, weights: every point that a jump was offered, marked, and its log importance weight.
    """

    proposal: Proposal
    draws: Floats
    offers: Floats
    weights: Floats

    @property
    def log_evidence(self) -> float:
        """The offers are an importance sample."""
        return log_mean(self.weights)

    def weighted_offers(self, n: int, rng: np.random.Generator) -> Floats:
        """``n`` marked offers that stand for the posterior. They have seen much that the walkers missed."""
        return self.offers[resample(capped(self.weights), n, rng)]

    def gaps(self) -> Floats:
        """The eighth of the draws at which the proposal falls furthest below the posterior."""
        points = self.draws[:, :-1]
        return points[np.argsort(self.proposal.log_density(points) - self.draws[:, -1])[: len(points) // 8]]


class Walkers:
    """``points``, with their log prior ``density`` and log ``likelihood``."""

    def __init__(self, log_likelihood: LogLikelihood, prior: Prior, points: Floats) -> None:
        self.log_likelihood, self.prior, self.points = log_likelihood, prior, points.copy()
        self.density, self.likelihood = evaluate(self.log_likelihood, self.prior, points)

    def keep(self, rows: Ints) -> None:
        """Go on with these walkers, each as often as it is named."""
        self.points, self.density, self.likelihood = (
            self.points[rows],
            self.density[rows],
            self.likelihood[rows],
        )

    def refresh(self, power: float, rng: np.random.Generator) -> None:
        """Step under prior × likelihood^power until most points have moved."""
        proposal, origin = Proposal.fit(self.points, self.prior, rng), self.points[:, 0].copy()
        for _ in range(_MOST_SWEEPS):
            offered = proposal.draw(len(origin), rng)
            hastings = proposal.log_density(self.points) - proposal.log_density(offered)
            if self._offer(offered, hastings, power, rng) < 0.25:
                self._offer(*proposal.walk(self.points, rng), power, rng)
            if np.mean(self.points[:, 0] != origin) > 0.7:
                return

    def run(
        self, proposal: Proposal, length: int, thinning: int, pace: Pace, rng: np.random.Generator
    ) -> Run:
        """``length`` draws from each walker, ``thinning`` jumps apart.

        The points offered to jump to do not depend on the walkers, so a block of them is evaluated at once.
        """
        (count, size), block = self.points.shape, pace.jumps
        path, ratios, offers = np.empty((count, length, size + 1)), [], []
        for first in range(-block, length * thinning, block):
            offered = proposal.draw(block * count, rng)
            points = np.vstack([self.points, offered])
            density, likelihood = evaluate(self.log_likelihood, self.prior, offered)
            density, likelihood = np.append(self.density, density), np.append(self.likelihood, likelihood)
            ratio = density + likelihood - proposal.log_density(points)
            marked = np.column_stack([points, density + likelihood])
            ratios.append(ratio[count:])
            offers.append(marked[count:])
            hurdle = ratio[count:].reshape(block, count) + rng.standard_exponential((block, count))
            at = np.arange(count)
            for step in range(block):
                at = np.where(hurdle[step] > ratio[at], np.arange(count) + (step + 1) * count, at)
                kept, skipped = divmod(first + step, thinning)
                if not skipped and 0 <= kept < length:
                    path[:, kept] = marked[at]
            self.points, self.density, self.likelihood = points[at], density[at], likelihood[at]
            for move in [proposal.walk] * pace.walks + [proposal.nudge] * pace.nudges:
                self._offer(*move(self.points, rng), 1.0, rng)
        return Run(proposal, np.concatenate(path), np.vstack(offers), np.concatenate(ratios))

    def _offer(self, offered: Floats, hastings: Floats, power: float, rng: np.random.Generator) -> float:
        """One Metropolis-Hastings step for every point. Returns the share accepted."""
        density, likelihood = evaluate(self.log_likelihood, self.prior, offered)
        with np.errstate(invalid="ignore"):  # from one impossible point to another
            gain = density - self.density + power * (likelihood - self.likelihood) + hastings
        taken = gain > -rng.standard_exponential(len(offered))
        self.points[taken] = offered[taken]
        self.density[taken], self.likelihood[taken] = density[taken], likelihood[taken]
        return float(taken.mean())
