"""What an engineer should know before trusting a calibration on curves or joint outputs."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fshm.domain.calibration.identification import parameter_notes
from fshm.domain.calibration.priors import Prior
from fshm.domain.curves.calibration import CurveCalibration
from fshm.domain.curves.campaign import Campaign
from fshm.domain.curves.evidence import Evidence, Survey
from fshm.domain.curves.roughness import is_irregular
from fshm.domain.names import listing

_FAR_OFF, _UNRESOLVED = 0.9, 0.25


def notes_on(
    calibration: CurveCalibration, campaign: Campaign, groups: Sequence[Evidence], surveys: Sequence[Survey]
) -> tuple[str, ...]:
    """Plain sentences on the parameters, the tests as a whole, and each group of outputs."""
    simulator = campaign.part.simulator
    notes = parameter_notes(calibration.samples, Prior(simulator.parameters))
    notes += _on_tests(campaign, calibration.routes)
    for evidence, survey in zip(groups, surveys, strict=True):
        notes += _on_group(evidence, survey, calibration.routes[evidence.outputs[0]])
    return tuple(notes)


def _on_tests(campaign: Campaign, corrected: Collection[str]) -> Iterator[str]:
    simulator = campaign.part.simulator
    if untested := [name for name in simulator.output_names if name not in corrected]:
        yield f"There are no readings of {listing(untested)}, so no discrepancy is added there."
    if len(campaign.labels) == 1:
        yield (
            "All tests count as made on one specimen, so the spread between specimens beyond the declared scatter "
            "is unknown. If they were made on several, say which in a column 'specimen'."
        )
    for name, tested in zip(simulator.inputs, campaign.inputs.T, strict=True):
        labels = simulator.categories.get(name, ())
        if unseen := [label for k, label in enumerate(labels) if k not in tested]:
            yield f"{listing(unseen)} of {name!r} had no test, and takes its discrepancy from the others alone."
        low, high = simulator.bounds[name]
        if not np.all((low <= tested) & (tested <= high)):
            yield f"Some tests have {name!r} outside the simulator's range, {low:g} to {high:g}."


def _on_group(evidence: Evidence, survey: Survey, route: str) -> Iterator[str]:
    names = repr(evidence.label)
    missed, simulated = evidence.misses(survey.best).value, evidence.at_readings @ survey.best.ravel()
    if np.sum(missed**2) > _FAR_OFF**2 * min(np.sum(simulated**2), np.sum(evidence.readings.value**2)):
        yield (
            f"At its best, the simulator misses {names} by about as much as their whole size, so the predictions "
            "rest on the discrepancy alone. Check the units, the signs and the priors."
        )
    doubt_between = simulated - evidence.through(4) @ survey.best.ravel()
    if np.sum(doubt_between**2) > _UNRESOLVED**2 * np.sum(missed**2):
        yield (
            f"{names} was measured between the simulated points, which are too far apart to show its course there. "
            "That error may shift the parameters. Simulate on a finer grid, or on the measured one."
        )
    if not evidence.shows_noise:
        doubt = (
            "can hardly be told from the discrepancy"
            if route == "joint"
            else "is known only by its roughness"
        )
        yield (
            f"No test of {names} was repeated, so the noise {doubt}. Repeat a test, or state it with noise=."
        )
    if route in ("smooth", "separable") and is_irregular(evidence.misses(survey.best)):
        yield (
            f"The simulator misses fine detail of {names}, which the smooth route counts as noise. The wavelet "
            "route would learn it, given curves that cover the grid."
        )
