"""Posteriors that are thin and curved in many parameters, against laws that can be drawn from directly."""

import numpy as np
import pytest
from scipy import stats

from fshm.domain import UnreliableResultError
from fshm.domain.calibration import sampler
from fshm.domain.calibration.annealing import anneal
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.proposal import Proposal
from fshm.domain.calibration.straightening import Straightened
from fshm.domain.calibration.weights import log_mean

WIDTH = 0.03
PRIOR = Prior(
    {f"free {k}": stats.uniform() for k in range(4)} | {f"tied {k}": stats.uniform(-2, 16) for k in range(3)}
)


def ridge(free):
    """Its first column turns sharply near one end of a range, as a softening law does."""
    a, b, c, d = free.T
    return np.column_stack([(1 + b) / (0.2 + 4 * a), np.sin(6 * c) + b * d, np.exp(2 * d) * np.sqrt(c)])


def log_likelihood(points):
    return stats.norm(ridge(points[:, :4]), WIDTH).logpdf(points[:, 4:]).sum(axis=1)


def exact(n, rng):
    free = rng.random((n, 4))
    return np.hstack([free, rng.normal(ridge(free), WIDTH)])


def test_a_thin_curved_posterior_is_sampled_to_its_ends():
    found = sampler.sample(log_likelihood, PRIOR, seed=0)
    free, tied = np.split(found.points, [4], axis=1)
    for uniform in (*free.T, *stats.norm(ridge(free), WIDTH).cdf(tied).T):
        assert stats.kstest(uniform, "uniform").statistic < 0.04
    assert (free[:, 0] < 0.05).mean() == pytest.approx(0.05, abs=0.015)
    assert found.log_evidence == pytest.approx(-3 * np.log(16), abs=0.05)


def test_chains_alone_cannot_sample_it(monkeypatch):
    monkeypatch.setattr(sampler, "anneal", lambda *_: None)
    with pytest.raises(UnreliableResultError, match="did not converge"):
        sampler.sample(log_likelihood, PRIOR, seed=0, draws=1600)


@pytest.mark.parametrize("base", PRIOR.charts[:2])
def test_straightening_can_be_undone_and_knows_its_jacobian(base):
    points = exact(2000, np.random.default_rng(0))
    chart = Straightened.fit(base, points, PRIOR.scores(points).std(axis=0))
    flat, stretch = chart.flatten_with_stretch(points[:20])
    np.testing.assert_allclose(chart.restore(flat), points[:20], atol=1e-9)
    slopes = [(chart.restore(flat + step) - chart.restore(flat - step)) / 2e-7 for step in 1e-7 * np.eye(7)]
    np.testing.assert_allclose(np.linalg.slogdet(np.stack(slopes, axis=1))[1], stretch, atol=1e-3)


def test_a_straightened_proposal_has_the_density_of_its_draws():
    rng = np.random.default_rng(0)
    proposal = Proposal.fit(exact(8000, rng), PRIOR, rng, curved=True)
    offered = proposal.draw(50_000, rng)
    inside = offered[np.isfinite(PRIOR.log_density(offered))]
    weights = log_likelihood(inside) - proposal.log_density(inside)
    assert log_mean(weights) + np.log(len(inside) / len(offered)) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    "hopeless",
    [
        lambda points: np.where(points[:, 0] < 0.01, 0.0, -np.inf),
        lambda points: 1e3 * np.sin(1e6 * points).sum(axis=1),
    ],
    ids=["nearly all impossible", "rough"],
)
def test_annealing_gives_up_where_few_offers_count(hopeless):
    assert anneal(hopeless, PRIOR, np.random.default_rng(0)) is None
