"""Posterior sampling that needs no tuning: tempering finds the posterior, adaptive Metropolis draws from it.

Every step evaluates the likelihood for a whole population or for all chains in one call.
"""

import numpy as np
import pandas as pd
from attrs import frozen

from fshm.domain.arrays import Floats, Seed
from fshm.domain.calibration.annealing import MOST_ANNEALED, anneal
from fshm.domain.calibration.diagnostics import convergence
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.proposal import MANY, Proposal
from fshm.domain.calibration.rounds import CHAINS, curved_rounds, plain_rounds
from fshm.domain.calibration.walkers import LogLikelihood, Walkers
from fshm.domain.calibration.weights import bearable_power, log_mean, resample
from fshm.domain.errors import UnreliableResultError
from fshm.domain.names import listing

DRAWS = 4000
GOOD_R_HAT, WORST_R_HAT = 1.01, 1.05
FEWEST_EFFECTIVE = 400
_GOOD, _ENOUGH = (GOOD_R_HAT, 1 / 4), (WORST_R_HAT, 0.0)
_ROUNDS = {2: _GOOD, 4: _GOOD, 8: (1.03, 1 / 4), 16: (1.03, 1 / 8), 32: _ENOUGH, 64: _ENOUGH, 128: _ENOUGH}
"""For each thinning, the R-hat and the share of effective draws that end the run.

An R-hat of 1.03 over sixteen chains asks for about 500 effective draws, as 1.01 over four does.
"""
_FEW_NATS = 20
_MOST_TEMPERATURES = 200


@frozen(eq=False)
class Posterior:
    """Equally weighted draws, with a column for each parameter and ``chain``, and the log evidence."""

    samples: pd.DataFrame
    log_evidence: float

    @property
    def points(self) -> Floats:
        """The draws as an array (rows, parameters)."""
        return self.samples.drop(columns="chain").to_numpy(np.float64)


def table_of_draws(points: Floats, prior: Prior) -> pd.DataFrame:
    """Points, in order of chain, as a table with a ``chain`` column."""
    chain = np.arange(len(points)) * CHAINS // len(points)
    return pd.DataFrame(points, columns=list(prior.laws)).assign(chain=chain)


def sample(
    log_likelihood: LogLikelihood,
    prior: Prior,
    *,
    seed: Seed,
    draws: int = DRAWS,
    start: Floats | None = None,
    guide: LogLikelihood | None = None,
    first: Proposal | None = None,
) -> Posterior:
    """Draw from prior × likelihood until split R-hat and the effective sample size are good.

    Only the last round's draws are kept. Where many parameters mix slowly, the shape of the posterior is learnt
    afresh by annealing, and the rounds go on from there.

    Args:
        draws: how many to return, rounded up to a multiple of the number of chains.
        start: a few hundred points from near the posterior. By default ``temper`` finds them.
        guide: a cheaper log likelihood that is close to the true one. The chains follow it, and their draws are
            resampled by the true one. Where that would leave too few, the chains run again without it.
        first: a proposal for the first two rounds, in place of those fitted to draws.

    Raises:
        UnreliableResultError: if the chains still disagree after the longest round.
    """
    rng, length = np.random.default_rng(seed), -(-draws // CHAINS)
    points = temper(log_likelihood, prior, rng) if start is None else start
    if guide is not None:
        rough = sample(guide, prior, seed=rng, draws=draws, start=points, first=first)
        weights = log_likelihood(rough.points) - guide(rough.points)
        points = rough.points[resample(weights, len(weights), rng)]
        samples = table_of_draws(points, prior)
        if bearable_power(weights, 0.5) == 1 and _unreliable(convergence(samples), draws).empty:
            return Posterior(samples, rough.log_evidence + log_mean(weights))
    rounds = plain_rounds(log_likelihood, prior, points, length, first, rng)
    may_anneal = MANY <= len(prior.laws) <= MOST_ANNEALED
    while found := next(rounds, None):
        thinning, points, log_evidence = found
        samples, (highest, share) = table_of_draws(points, prior), _ROUNDS[thinning]
        report = convergence(samples)
        bad = _unreliable(report, draws)
        # Short chains cannot show an R-hat as close to 1 as long ones, however well they mix.
        if bad.empty and _short_of(report, max(highest, 1 + 2.5 / length), share * draws).empty:
            break
        if may_anneal and _worth_annealing(thinning, log_likelihood, points, log_evidence):
            may_anneal, learnt = False, anneal(log_likelihood, prior, rng)
            if learnt is not None:
                rounds = curved_rounds(log_likelihood, prior, learnt, length, rng)
    if len(bad):
        raise UnreliableResultError(
            f"The chains for {listing(bad.index)} did not converge (R-hat up to {bad.r_hat.max():.2f}, "
            f"effective sample size down to {bad.ess.min():.0f}). Narrow those priors, fix a parameter that "
            "the tests cannot tell from another, or check that the simulator is smooth and repeatable."
        )
    return Posterior(samples, log_evidence)


def _worth_annealing(
    thinning: int, log_likelihood: LogLikelihood, points: Floats, log_evidence: float
) -> bool:
    """Whether the plain rounds have had their chance.

    Annealing takes a stage for every nat or two that the tests add to the prior. Where that is many, two more
    rounds cost much less, and often do.
    """
    if thinning == 8:
        return bool(log_likelihood(points[::CHAINS]).mean() - log_evidence < _FEW_NATS)
    return thinning == 32


def _unreliable(report: pd.DataFrame, draws: int) -> pd.DataFrame:
    return _short_of(report, WORST_R_HAT, min(FEWEST_EFFECTIVE, draws / 4))


def _short_of(report: pd.DataFrame, r_hat: float, ess: float) -> pd.DataFrame:
    return report[~((report.r_hat <= r_hat) & (report.ess >= ess))]


def temper(log_likelihood: LogLikelihood, prior: Prior, rng: np.random.Generator) -> Floats:
    """A few hundred rough posterior draws, by raising the likelihood's power from 0 to 1."""
    size = min(224 + 32 * len(prior.laws), 1024)
    walkers = Walkers(log_likelihood, prior, prior.draw(size, rng))
    if np.isfinite(walkers.likelihood).sum() <= len(prior.laws) + 1:
        raise UnreliableResultError(
            f"The simulator gives no finite result for nearly all of {size} values of {listing(prior.laws)} "
            "drawn from their priors. Check it at the tested settings, and narrow the priors to where it works."
        )
    power = 0.0
    for _ in range(_MOST_TEMPERATURES):
        step = bearable_power(walkers.likelihood, 0.4, 1 - power)
        power += step
        walkers.keep(resample(step * walkers.likelihood, size, rng))
        walkers.refresh(power, rng)
        if power >= 1 - 1e-12:
            break
    return settle(log_likelihood, prior, walkers.points, rng)


def settle(log_likelihood: LogLikelihood, prior: Prior, points: Floats, rng: np.random.Generator) -> Floats:
    """Move a population that is near the posterior until its density stops rising."""
    walkers = Walkers(log_likelihood, prior, points)
    for _ in range(_MOST_TEMPERATURES):
        before = np.quantile(walkers.likelihood + walkers.density, 0.75, method="higher")
        walkers.refresh(1.0, rng)
        after = np.quantile(walkers.likelihood + walkers.density, 0.75, method="higher")
        if after < before + 0.2 * np.sqrt(len(prior.laws)):
            break
    return walkers.points
