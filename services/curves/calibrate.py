"""Calibrating a part on curves, on correlated outputs, or over related configurations."""

from collections.abc import Callable, Sequence
from typing import get_args

import numpy as np
from attrs import evolve

from fshm.domain.arrays import Bools, Floats, Seed, child_seed, one_thread
from fshm.domain.calibration.priors import Prior
from fshm.domain.calibration.rounds import CHAINS
from fshm.domain.calibration.sampler import table_of_draws
from fshm.domain.curves.calibration import CurveCalibration
from fshm.domain.curves.campaign import Campaign
from fshm.domain.curves.correction import CurveCorrection
from fshm.domain.curves.evidence import Evidence
from fshm.domain.curves.held import with_held_variance
from fshm.domain.curves.problem import Problem
from fshm.domain.curves.series import numbered_series
from fshm.domain.curves.survey import survey
from fshm.domain.emulation.forward import Forward
from fshm.domain.errors import InputError, warn
from fshm.domain.names import require_known
from fshm.domain.parts.plausibility import doubts_about_tests
from fshm.domain.parts.subsystem import SubSystem
from fshm.services.curves import routes
from fshm.services.curves.notes import notes_on
from fshm.services.curves.routes import RouteName
from fshm.services.curves.together import plain_curves
from fshm.services.emulation.forward import forward_model
from fshm.services.runs.resources import Resources

DRAWS = 100 * CHAINS
_EVALUATIONS = 60_000
_FEWEST_FOR_NOISE = 12


def calibrate_curves(
    subsystem: SubSystem,
    *,
    seed: Seed = 0,
    draws: int = DRAWS,
    resources: Resources | None = None,
    forward: Forward | None = None,
    route: RouteName = "auto",
    groups: Sequence[Sequence[str]] | None = None,
    allowed: Callable[[Floats], Bools] | None = None,
) -> CurveCalibration:
    """Sample the parameters, the tested specimens' scatter and the hyperparameters of all outputs together.

    Args:
        forward: an emulator made earlier, to be used again.
        route: the analysis of the curves. "auto" chooses "smooth" or "wavelet" for each from its data,
            "separable" is the smooth one with the emulator's hyperparameters sampled too, and "joint" treats
            the points as so many correlated numbers.
        groups: lists of outputs whose errors are correlated within a list and independent between lists.
        allowed: which values (rows, parameters) the prior is restricted to.
    """
    require_known([route], get_args(RouteName), "a route")
    if subsystem.method == "history_matching":
        raise InputError("Curves, categories and joint outputs are calibrated by method='bcbc' or 'bayes'.")
    rng, resources, campaign = np.random.default_rng(seed), resources or Resources(), Campaign.of(subsystem)
    simulator, forward_seed = subsystem.simulator, child_seed(rng)
    series = numbered_series(simulator)
    evidence = routes.grouped(campaign, route, groups, series)  # refuses wrong options before any run is made
    if forward is None:
        forward = forward_model(
            evolve(simulator, emulated=True) if route == "separable" else simulator,
            seed=forward_seed,
            resources=resources,
            evaluations=_EVALUATIONS * campaign.cases,
        )
        warn(doubts_about_tests(subsystem, forward))
    if route == "auto" and (curves := plain_curves(subsystem, forward)) != series:
        evidence = routes.grouped(campaign, route, groups, curves)
    task = f"Calibrating {subsystem.name}"
    with one_thread():
        resources.progress(task, 0, 3)
        surveys, given = survey(campaign, forward, evidence, rng), forward
        chosen = [routes.choose(*pair, route) for pair in zip(evidence, surveys, strict=True)]
        for group, name in zip(evidence, chosen, strict=True):
            if name == "wavelet":
                forward = routes.with_wavelets(forward, group.outputs, forward_seed)
        if forward is not given:
            surveys = survey(campaign, forward, evidence, rng)
        held = with_held_variance(forward, campaign.simulate(forward, surveys[0].nearby).values)
        blocks = tuple(
            routes.block(campaign, held, *each) for each in zip(evidence, surveys, chosen, strict=True)
        )
        problem = Problem(campaign, held, blocks, allowed)
        resources.progress(task, 1, 3)
        points, log_evidence = problem.posterior(draws, rng)
        resources.progress(task, 2, 3)
        fields = tuple(
            evolve(found, route=name) for found, name in zip(problem.fields(points, rng), chosen, strict=True)
        )
        resources.progress(task, 3, 3)
    parameters = Prior(subsystem.simulator.parameters)
    calibration = CurveCalibration(
        subsystem=subsystem,
        method=subsystem.method,
        forward=forward,
        samples=table_of_draws(points[:, : len(parameters.laws)], parameters),
        correction=CurveCorrection(tuple(subsystem.simulator.inputs), fields, campaign.logarithmic),
        # The wavelets that are kept, and the runs, differ between simulators: those evidences do not compare.
        log_evidence=log_evidence if set(chosen) <= {"smooth", "joint"} else None,
        guessed_noise=tuple(name for group in evidence if _hides_noise(group) for name in group.outputs),
        hyperparameters=problem.table(points),
        specimens=campaign.labels,
        scatter=campaign.scatter_of(points),
    )
    return evolve(calibration, notes=notes_on(calibration, campaign, evidence, surveys))


def _hides_noise(group: Evidence) -> bool:
    """Whether the noise is not stated or repeated, and neither are there enough readings to show it."""
    along = group.is_curve or group.width > len(group.outputs)
    most = max(group.tests, np.bincount(group.readings.test).max() * along)
    return not group.shows_noise and most < _FEWEST_FOR_NOISE
