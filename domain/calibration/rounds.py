"""Runs of the chains, each twice as long as the last and with a proposal learnt from it.

The proposal is fixed within a round, so the draws of any one round form Markov chains.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from fshm.domain.arrays import Floats
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.proposal import MANY, Proposal
from fshm.domain.calibration.walkers import LogLikelihood, Pace, Run, Walkers

CHAINS = 16
_THINNINGS = (2, 4, 8, 16, 32, 64, 128)
_EARLY, _LATE, _LATE_WITH_MANY = Pace(32), Pace(16), Pace(16, walks=5)
_CURVED = Pace(8, walks=2, nudges=2)
_BRANCHES = 8  # walkers in each chain of a curved round

Rounds: TypeAlias = Iterator[tuple[int, Floats, float]]
"""Each round's thinning, its draws in order of chain, and the log evidence."""


def plain_rounds(
    log_likelihood: LogLikelihood,
    prior: Prior,
    start: Floats,
    length: int,
    first: Proposal | None,
    rng: np.random.Generator,
) -> Rounds:
    """From a few hundred points near the posterior. The ``first`` proposal, if any, serves for two rounds."""
    walkers = Walkers(log_likelihood, prior, start[rng.choice(len(start), CHAINS)])
    many, seen, heights = len(prior.laws) >= MANY, start, None
    last: Run | None = None
    for thinning in _THINNINGS:
        late = thinning > 4
        proposal = first if first and not late else Proposal.fit(seen, prior, rng, heights if late else None)
        if last is not None and late and many:
            proposal = proposal.patched(last.proposal, last.gaps(), rng)
        pace = _EARLY if not late else _LATE_WITH_MANY if many else _LATE
        last = walkers.run(proposal, length, thinning, pace, rng)
        marked = last.draws
        if many and np.isfinite(last.weights).any():
            marked = np.vstack([marked[::4], last.weighted_offers(len(marked) * 3 // 4, rng)])
        seen, heights = marked[:, :-1], marked[:, -1]
        yield thinning, last.draws[:, :-1], last.log_evidence


def curved_rounds(
    log_likelihood: LogLikelihood, prior: Prior, learnt: Floats, length: int, rng: np.random.Generator
) -> Rounds:
    """From the many marked points that annealing has ``learnt``.

    A chain is here a few walkers, one after another, so that a walker which lingers spoils a small part of it.
    They start from one point, and so R-hat still shows whether that has been forgotten.
    """
    each = -(-length // _BRANCHES)
    starts = rng.choice(len(learnt), CHAINS).repeat(-(-length // each))
    walkers = Walkers(log_likelihood, prior, learnt[starts, :-1])
    learnt = learnt.copy()
    last: Run | None = None
    for thinning in _THINNINGS[3:]:
        proposal = Proposal.fit(learnt[:, :-1], prior, rng, learnt[:, -1], curved=True)
        if last is not None:
            proposal = proposal.patched(last.proposal, last.gaps(), rng)
        last = walkers.run(proposal, each, thinning, _CURVED, rng)
        by_chain = last.draws[:, :-1].reshape(CHAINS, -1, len(prior.laws))
        yield thinning, np.concatenate(by_chain[:, :length]), last.log_evidence
        learnt[::2] = last.weighted_offers(len(learnt[::2]), rng)  # the other half keeps what annealing saw
