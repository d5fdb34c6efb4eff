"""Bayesian calibration and bias correction of one part, or of several that share parameters.

The emulator is fitted beforehand. The hyperparameters and the parameters are then found in turn, each given
rough draws of the other, until the two agree; only then are the parameters sampled in earnest.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from attrs import evolve, frozen

from fshm.domain.arrays import Bools, Floats, Seed, one_thread
from fshm.domain.calibration.calibration import Calibration
from fshm.domain.calibration.likelihood import PartLikelihood
from fshm.domain.calibration.linear import linear_proposal
from fshm.domain.calibration.notes import notes_on, unmeasured_noise
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.proposal import MANY, Proposal
from fshm.domain.calibration.quadrature import integrate_posterior
from fshm.domain.calibration.readings import MOST_SETTINGS, Readings
from fshm.domain.calibration.response import RHO, Response, pooled, prior_of
from fshm.domain.calibration.sampler import DRAWS, Posterior, sample, settle, table_of_draws, temper
from fshm.domain.calibration.walkers import LogLikelihood
from fshm.domain.calibration.weights import bearable_power, resample
from fshm.domain.distributions import Distribution
from fshm.domain.emulation.forward import Forward
from fshm.domain.errors import InputError
from fshm.domain.parts.subsystem import SubSystem

Sampler: TypeAlias = Literal["metropolis", "quadrature"]

_FIRST_DRAWS = 128
_MOST_TURNS = 6
_DEAR_RUNS = 200  # from about here an emulator's variance costs several times its mean
_CHECKS, _GUIDE_ERROR = 256, 0.6


@frozen(eq=False)
class Problem:
    """Parts over the union of their parameters. ``columns`` says where each part's own are among them."""

    prior: Prior
    columns: tuple[list[int], ...]
    likelihoods: tuple[PartLikelihood, ...]
    allowed: Callable[[Floats], Bools] | None

    def log_likelihood(self, theta: Floats, doubt: bool = True) -> Floats:
        """The sum over the parts, and -inf where ``theta`` is not allowed."""
        total = np.full(len(theta), -np.inf)
        rows = np.ones(len(theta), dtype=bool) if self.allowed is None else self.allowed(theta)
        if rows.any():
            parts = zip(self.likelihoods, self.columns, strict=True)
            total[rows] = sum(part.log_density(theta[rows][:, own], doubt) for part, own in parts)
        return np.where(np.isnan(total), -np.inf, total)

    def first_proposal(self, theta: Floats, rng: np.random.Generator) -> Proposal | None:
        """The posterior of the simulators made linear over ``theta``, if that is close to the true one."""
        if theta.shape[1] < MANY or not theta.std(axis=0).all():
            return None
        outputs = [
            (part.outputs[name].mixture, simulated)
            for part, own in zip(self.likelihoods, self.columns, strict=True)
            for name, simulated in part.simulated(theta[:, own]).items()
        ]
        try:
            proposal = linear_proposal(theta, outputs, self.prior, rng)
        except np.linalg.LinAlgError:  # the tests fix some combination to within rounding
            return None
        offered = proposal.draw(_CHECKS, rng)
        offered = offered[np.isfinite(self.prior.log_density(offered))]
        if len(offered) < _CHECKS / 4:
            return None
        weights = (
            self.log_likelihood(offered) + self.prior.log_density(offered) - proposal.log_density(offered)
        )
        return proposal if np.isfinite(weights).any() and bearable_power(weights, 0.25) == 1 else None

    def guide(self, theta: Floats) -> LogLikelihood | None:
        """The log likelihood without the emulators' variance, if that is dear and changes little over ``theta``."""
        emulators = [part.response.forward.emulator for part in self.likelihoods if part.follows_emulator]
        if not any(emulator is not None and len(emulator.x) >= _DEAR_RUNS for emulator in emulators):
            return None
        theta = theta[:: -(-len(theta) // _CHECKS)]
        held = (
            evolve(part, response=part.response.held(theta[::16, own]))
            for part, own in zip(self.likelihoods, self.columns, strict=True)
        )
        guide = partial(evolve(self, likelihoods=tuple(held)).log_likelihood, doubt=False)
        with np.errstate(invalid="ignore"):
            return guide if np.std(self.log_likelihood(theta) - guide(theta)) < _GUIDE_ERROR else None


def calibrate_parts(
    parts: Sequence[SubSystem],
    forwards: Sequence[Forward],
    *,
    seed: Seed,
    draws: int = DRAWS,
    sampler: Sampler = "metropolis",
    modular: bool = False,
    start: Floats | None = None,
    allowed: Callable[[Floats], Bools] | None = None,
) -> tuple[Calibration, ...]:
    """A calibration for each part. Row r of every part's ``samples`` is the same joint draw.

    Args:
        modular: learn the hyperparameters with the parameters integrated over their prior, then hold them.
        start: a few hundred points (rows, parameters) that cover the posterior, if some are known.
        allowed: which points the prior is restricted to.
    """
    rng = np.random.default_rng(seed)
    prior, columns = _joint_prior(parts)
    with one_thread():
        theta = start if start is not None else prior.draw(_FIRST_DRAWS if prior.laws else 1, rng)
        likelihoods = tuple(
            PartLikelihood.rough(_response(part, forward, theta[:, own], rng), theta[:, own], rng)
            for part, forward, own in zip(parts, forwards, columns, strict=True)
        )
        problem = Problem(prior, columns, likelihoods, allowed)
        if not prior.laws:
            problem = _refined(problem, theta, rng)
            posterior = Posterior(
                table_of_draws(np.empty((draws, 0)), prior), float(problem.log_likelihood(theta)[0])
            )
        else:
            if modular:
                problem = evolve(problem, likelihoods=tuple(part.modular(rng) for part in likelihoods))
            theta = (
                temper(problem.log_likelihood, prior, rng) if start is None else _restart(problem, start, rng)
            )
            if not modular:
                problem, theta = _in_turn(problem, theta, rng)
            solve = (
                partial(sample, guide=problem.guide(theta), first=problem.first_proposal(theta, rng))
                if sampler == "metropolis"
                else integrate_posterior
            )
            posterior = solve(problem.log_likelihood, prior, seed=rng, draws=draws, start=theta)
        return tuple(
            _calibration(likelihood, own, posterior, rng)
            for likelihood, own in zip(problem.likelihoods, columns, strict=True)
        )


def pilot(part: SubSystem, forward: Forward, rng: np.random.Generator) -> tuple[Floats, bool]:
    """Rough posterior draws (rows, parameters) with every mode, and whether the emulator's error matters there."""
    prior = prior_of(part)
    with one_thread():
        theta = prior.draw(_FIRST_DRAWS if prior.laws else 1, rng)
        likelihood = PartLikelihood.rough(_response(part, forward, theta, rng), theta, rng)
        problem = Problem(prior, (list(range(len(prior.laws))),), (likelihood,), None)
        if prior.laws:
            problem, theta = _in_turn(problem, temper(problem.log_likelihood, prior, rng), rng)
        return theta, problem.likelihoods[0].follows_emulator


def _joint_prior(parts: Sequence[SubSystem]) -> tuple[Prior, tuple[list[int], ...]]:
    laws: dict[str, Distribution] = {}
    columns = []
    for part in parts:
        own = prior_of(part).laws
        names = [f"{name} of {part.name}" if name == RHO else part.outer(name) for name in own]
        for name, law in zip(names, own.values(), strict=True):
            quantiles = np.linspace(0.05, 0.95, 7)
            if laws.setdefault(name, law) is not law and not np.allclose(
                laws[name].ppf(quantiles), law.ppf(quantiles), atol=0
            ):
                raise InputError(
                    f"The parts give {name!r} different priors. Give it one, or name the two apart."
                )
        columns.append([list(laws).index(name) for name in names])
    return Prior(laws), tuple(columns)


def _response(part: SubSystem, forward: Forward, theta: Floats, rng: np.random.Generator) -> Response:
    """The simulator at the part's settings. Too many are pooled, by a first calibration on some of them."""
    part.discrepancy.check_names(part.simulator)
    readings = Readings.of(part)
    if len(readings.settings) > MOST_SETTINGS:
        if theta.shape[1]:
            kept = readings.only(readings.nearest_kept() == readings.setting)
            first = PartLikelihood.rough(Response(kept, forward), theta, rng)
            theta = temper(first.log_density, prior_of(part), rng)
            theta = theta[[np.argmax(first.log_density(theta))]]
        readings = pooled(readings, forward, theta[0])
    return Response(readings, forward)


def _restart(
    problem: Problem, theta: Floats, rng: np.random.Generator, before: Floats | float = 0.0
) -> Floats:
    """Carry draws that were made under the log likelihood ``before`` over to the problem's posterior."""
    change = problem.log_likelihood(theta) - before
    theta = theta[resample(bearable_power(change, 0.3) * change, min(len(theta), 1024), rng)]
    return settle(problem.guide(theta) or problem.log_likelihood, problem.prior, theta, rng)


def _refined(problem: Problem, theta: Floats, rng: np.random.Generator) -> Problem:
    parts = zip(problem.likelihoods, problem.columns, strict=True)
    return evolve(problem, likelihoods=tuple(part.refined(theta[:, own], rng) for part, own in parts))


def _in_turn(problem: Problem, theta: Floats, rng: np.random.Generator) -> tuple[Problem, Floats]:
    """Refine the hyperparameters and move the parameters, until a refinement hardly changes the posterior."""
    for _ in range(_MOST_TURNS):
        before = problem.log_likelihood(theta)
        problem = _refined(problem, theta, rng)
        if bearable_power(problem.log_likelihood(theta) - before, 0.6) == 1:
            break
        earlier, theta = theta, _restart(problem, theta, rng, before)
        if _alike(earlier, theta):
            break
    return problem, theta


def _alike(earlier: Floats, later: Floats) -> bool:
    """Whether the later draws lie where the earlier did, and are not much tighter in any direction."""
    scale = later.std(axis=0) + np.finfo(float).tiny
    old, new = (np.atleast_2d(np.cov((draws / scale).T)) for draws in (earlier, later))
    tightening = np.linalg.eigvals(np.linalg.pinv(new, hermitian=True) @ old).real.max()
    return bool(tightening < 3 and (np.abs(later.mean(axis=0) - earlier.mean(axis=0)) < 0.5 * scale).all())


def _calibration(
    likelihood: PartLikelihood, columns: list[int], posterior: Posterior, rng: np.random.Generator
) -> Calibration:
    part, theta = likelihood.response.readings.subsystem, posterior.points[:, columns]
    simulated = likelihood.simulated(theta)
    correction = likelihood.correction(theta, simulated, rng)
    samples = table_of_draws(theta, prior_of(part))
    return Calibration(
        part,
        part.method,
        likelihood.response.forward,
        samples,
        correction,
        notes_on(likelihood, samples, simulated, correction),
        posterior.log_evidence,
        unmeasured_noise(likelihood),
    )
