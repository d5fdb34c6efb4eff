"""Validating a part on tests that its calibration did not see."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from attrs import evolve

from fshm.domain.arrays import Floats, Ints, Seed, child_seed
from fshm.domain.calibration.calibration import Calibration
from fshm.domain.curves.measured import read_tests, tests_of
from fshm.domain.emulation.forward import Forward
from fshm.domain.errors import InputError, UnreliableResultError
from fshm.domain.names import require_known
from fshm.domain.parts.simulator import Simulator
from fshm.domain.parts.subsystem import SubSystem
from fshm.domain.prediction import Prediction
from fshm.domain.validation.validation import FEWEST, Validation
from fshm.services.calibration.calibrate import calibrate
from fshm.services.progress import Progress, silent
from fshm.services.runs.resources import Cache
from fshm.services.validation.observations import Observations, labels, specimens
from fshm.services.validation.placed import Placed, at_readings
from fshm.services.validation.predictions import against_prediction
from fshm.services.validation.validate import check_level

Calibrator: TypeAlias = Callable[[SubSystem], Calibration]

_SEVERAL = 3
"""The fewest specimens, or settings, of which one can be left out and their spread still be learnt."""
_FOLDS = 3
_LEAST_DOF = 4
_DRAWS = 1000
"""A fold's posterior gives only a mean and a variance."""


def validate_part(
    part: SubSystem | Calibration,
    *,
    by: Literal["specimen", "setting"] | None = None,
    calibrator: Calibrator | None = None,
    level: float = 0.05,
    seed: Seed = 0,
    executor: Executor | None = None,
    cache: Cache | None = None,
    progress: Progress = silent,
) -> Validation:
    """Calibrate a part without some of its tests, and judge its predictions of those, in a few folds.

    Thin data are no error: the verdict is then "too few".

    Args:
        part: a tested part, or its calibration, whose emulator then serves every fold and saves new runs.
        by: what is left out whole. By default specimens, if three or more were each tested repeatedly, and
            otherwise settings.
        calibrator: calibrates the part as it is left in each fold. By default ``calibrate``.
    """
    check_level(level)
    require_known([by] if by else [], ("specimen", "setting"), "something to leave out")
    subsystem, forward = (part.subsystem, part.forward) if isinstance(part, Calibration) else (part, None)
    if not isinstance(subsystem, SubSystem) or subsystem.observations is None:
        raise InputError("Only a tested part can be validated. Pass SubSystem(..., observations=table).")
    rng, simulator, raw = np.random.default_rng(seed), subsystem.simulator, subsystem.observations
    tests, placed, observed = _read(simulator, raw)
    test_of_row, measured = tests_of(simulator, raw), observed.outputs
    inputs = np.column_stack([np.zeros(len(tests)), *simulator.values(tests, simulator.inputs).values()])
    settings, setting = np.unique(inputs, axis=0, return_inverse=True)

    kind = by or _what_to_leave_out(observed, len(settings))
    group = observed.specimens if kind == "specimen" else setting
    groups = np.unique(group)
    if len(groups) < _SEVERAL:
        kinds = f"{by}s" if by else "specimens or settings"
        why = f"Too few tests to leave any out: that needs {_SEVERAL} {kinds}. Test more."
        return Validation.untested(level, measured, why)
    folds = _folds(rng.permutation(groups) if kind == "specimen" else _inner(settings))
    if calibrator is None:
        options = {"seed": child_seed(rng), "draws": _DRAWS, "executor": executor, "cache": cache}
        calibrator = _sharing_runs(partial(calibrate, **options), forward)  # type: ignore[arg-type]

    predictions, judged, obstacle, values = [], [], "", observed.values.copy()
    single = np.isin(measured, simulator.output_names)
    for done, fold in enumerate(folds, start=1):
        held = np.isin(group, fold)
        try:
            calibration = calibrator(
                evolve(subsystem, observations=raw[np.isin(test_of_row, tests.index[~held])])
            )
        except UnreliableResultError as error:
            obstacle = f"Not validated, since the part cannot be calibrated on some of its tests. {error}"
        else:
            _, first, back = np.unique(setting[held], return_index=True, return_inverse=True)
            predictions.append((calibration.predict(tests[held].iloc[first]), back))
            judged.append(np.flatnonzero(held))
            # An output that was read only in this fold has not been calibrated, so it is not judged.
            values[np.ix_(held, single & np.isnan(observed.values[~held]).all(axis=0))] = np.nan
        progress(f"Validating {subsystem.name}", done, len(folds))
    if not predictions:
        return Validation.untested(level, measured, obstacle)
    dof = max(len(groups) - len(folds[0]) - 1, _LEAST_DOF)
    rows = np.concatenate(judged)
    predicted = at_readings(_join(predictions, tests.index[rows]), placed)
    fold_of = np.repeat(np.arange(len(judged)), [len(each) for each in judged])
    unseen = evolve(observed, values=values).rows(rows)
    result = against_prediction(predicted, unseen, level, rng, dof, fold_of)
    notes = [f"{sum(map(len, folds))} of {len(groups)} {kind}s were left out, in {len(folds)} folds."]
    if kind == "specimen" and len(settings) > 1:
        notes.append("Only tested settings were judged. Pass by='setting' to judge those in between.")
    if not observed.specimens.any():
        notes.append("Every test is of one specimen, so this says nothing about how others differ.")
    return (result.hindered(measured, obstacle) if obstacle else result).noting(notes)


def _read(simulator: Simulator, raw: pd.DataFrame) -> tuple[pd.DataFrame, list[Placed], Observations]:
    """The tests that have a reading, indexed by number; each output's readings; and all of those as one table."""
    tests, readings = read_tests(simulator, raw)
    placed = [
        Placed.of(simulator.vectors.get(name, name), read, len(tests)) for name, read in readings.items()
    ]
    table = pd.concat([output.observed for output in placed], axis="columns").dropna(how="all")
    tests = tests.iloc[table.index]
    settings = labels(tests, list(simulator.inputs), "the observations")
    observed = Observations(tuple(table.columns), table.to_numpy(), settings, specimens(tests))
    return tests.set_axis(table.index), placed, observed


def _what_to_leave_out(observed: Observations, settings: int) -> str:
    """Specimens that were each read once are left out with their settings, unless those are very few."""
    specimens = len(np.unique(observed.specimens))
    return (
        "specimen" if specimens >= _SEVERAL and (observed.has_repeats or settings < _SEVERAL) else "setting"
    )


def _sharing_runs(calibrator: Callable[..., Calibration], forward: Forward | None) -> Calibrator:
    """A calibrator that emulates the simulator once at most, however many folds there are."""

    def calibrate_fold(part: SubSystem) -> Calibration:
        nonlocal forward
        calibration = calibrator(part, forward=forward)
        forward = forward or calibration.forward
        return calibration

    return calibrate_fold


def _inner(settings: Floats) -> Ints:
    """The settings to leave out. The ends of each input's range stay in, if enough others remain.

    A study uses a part within its tested range, so that is where its predictions are judged.
    """
    varied = settings[:, np.ptp(settings, axis=0) > 0]
    inner = np.setdiff1d(np.arange(len(settings)), [*varied.argmin(axis=0), *varied.argmax(axis=0)])
    return inner if len(inner) >= FEWEST else np.arange(len(settings))


def _folds(groups: Ints) -> list[Ints]:
    """Neighbours go to different folds. A handful of groups are left out one at a time."""
    count = len(groups) if len(groups) <= FEWEST else _FOLDS
    return [groups[start::count] for start in range(count)]


def _join(folds: Sequence[tuple[Prediction, Ints]], index: pd.Index) -> Prediction:
    """The chosen rows of several predictions, one below another."""

    def stack(table: Callable[[Prediction], pd.DataFrame]) -> pd.DataFrame:
        return pd.concat([table(fold).iloc[rows] for fold, rows in folds]).set_axis(index)

    def source(name: str) -> pd.DataFrame:
        return stack(lambda fold: fold.sources.get(name, fold.std * 0))

    names = dict.fromkeys(name for fold, _ in folds for name in fold.sources)
    sources = {name: source(name) for name in names} or {"model": stack(lambda fold: fold.std**2)}
    return Prediction(stack(lambda fold: fold.mean), stack(lambda fold: fold.std), sources, folds[0][0].dof)
