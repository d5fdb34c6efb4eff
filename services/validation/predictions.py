"""Judging observations against a law: a ``Prediction`` for each row, or a distribution for each output."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
from attrs import evolve
from scipy import stats

from fshm.domain.arrays import Floats, Ints, child_seed
from fshm.domain.distributions import Distribution
from fshm.domain.names import listing
from fshm.domain.prediction import Prediction
from fshm.domain.tables import numeric
from fshm.domain.validation.comparison import Comparison
from fshm.domain.validation.curves import mostly_untold
from fshm.domain.validation.laws import normal_scores, typical
from fshm.domain.validation.residuals import GAUSSIAN, Residuals
from fshm.domain.validation.validation import ALL, FEWEST, TAILS, Finding, Validation, points_table, tabulate
from fshm.services.validation.observations import Observations

_ROUNDING = 1e-12
_LEAST_COVERAGE = 0.6


def against_distributions(
    laws: Mapping[str, Distribution], observed: Observations, level: float, rng: np.random.Generator
) -> Validation:
    """One-sample tests of each output, on the scale on which its law is the standard normal."""
    findings, comparisons, untold = [], [], []
    for output, values in zip(observed.outputs, observed.values.T, strict=True):
        rows = np.flatnonzero(~np.isnan(values))
        if len(np.unique(observed.specimens[rows])) < FEWEST:
            untold.append(output)
        findings += _independent(output, normal_scores(laws[output], values[rows], rng), observed, rows)
        comparisons += [
            Comparison(output, setting, laws[output], values[rows[observed.settings[rows] == setting]])
            for setting in observed.settings[rows].unique()
        ]
    centres = [[typical(laws[name], 2000).mean(), *laws[name].ppf(TAILS)] for name in observed.outputs]
    points = points_table(observed.outputs, observed.values, *np.transpose(centres))
    return Validation(
        level,
        _adjust(findings),
        points,
        tuple(comparisons),
        mostly_untold(observed.outputs, untold),
        seed=child_seed(rng),
    )


def against_prediction(
    prediction: Prediction,
    observed: Observations,
    level: float,
    rng: np.random.Generator,
    learnt_dof: float = GAUSSIAN,
    folds: Ints | None = None,
) -> Validation:
    """Tests of each row's error. ``learnt_dof`` says how well the predicted variances are themselves known.

    Where the prediction gives its variance by source, rows may share all of it but the noise and, between
    specimens, their scatter. Otherwise rows of different specimens are taken as independent. Rows of one
    setting in one of the ``folds`` count as repeats even if their means differ, as when read at other times.
    """

    def aligned(table: pd.DataFrame) -> Floats:
        values = numeric(table, observed.outputs, "the prediction", finite=False)
        return np.broadcast_to(values, observed.values.shape)

    def variance(sources: Sequence[str]) -> Floats:
        given = [aligned(prediction.sources[name]) for name in sources if name in prediction.sources]
        return sum(given, np.zeros(observed.values.shape))

    mean, noise, specimen = aligned(prediction.mean), variance(["noise"]), variance(["scatter", "specimen"])
    # An output that is predicted exactly may still differ by rounding.
    std = np.maximum(aligned(prediction.std), _ROUNDING * np.abs(mean) + np.finfo(float).tiny ** 0.25)
    errors = (observed.values - mean) / std
    findings, comparisons, untold, unpredicted = [], [], [], {}
    for column, output in enumerate(observed.outputs):
        rows = np.flatnonzero(np.isfinite(errors[:, column] * std[:, column]))
        if missed := np.isfinite(observed.values[:, column]).sum() - len(rows):
            unpredicted[output] = missed
        at, dof = (rows, column), prediction.dof.get(output) or GAUSSIAN
        law = _unit_law(dof)
        count: float = len(np.unique(observed.specimens[rows]))
        if len(rows) and prediction.sources:
            own, fresh = (part[at] / std[at] ** 2 for part in (specimen, noise))
            residuals = _dependent(errors[at] / np.sqrt(1 - 2 / dof), own, fresh, mean[at], observed, rows)
            residuals = evolve(residuals, dof=min(dof, learnt_dof))
            findings += _findings(output, ALL, residuals.tests())
            if observed.has_repeats:
                findings += _findings(output, ALL, residuals.shared_error(observed.setting_numbers[rows]))
            if folds is not None:
                residuals = _dependent(errors[at], own, fresh, folds[rows], observed, rows)
            count = residuals.effective_count()
        else:
            findings += _independent(output, normal_scores(law, errors[at], rng), observed, rows)
        if round(count, 6) < FEWEST:
            untold.append(output)
        if len(rows):
            comparisons.append(Comparison(output, ALL, law, errors[at], std[at]))
    points = points_table(observed.outputs, observed.values, mean, *map(aligned, prediction.interval()))
    lacking = mostly_untold(observed.outputs, untold)
    result = Validation(level, _adjust(findings), points, tuple(comparisons), lacking, seed=child_seed(rng))
    if unpredicted:
        why = f"{sum(unpredicted.values())} observed values of {listing(unpredicted)} have no prediction."
        return result.hindered(unpredicted, f"{why} Check why the simulator fails there.")
    return _unless_poorly_covered(result)


def _unless_poorly_covered(result: Validation) -> Validation:
    """Errors that the rows may share can leave most of them outside their intervals, and yet be chance."""
    coverage = result.summary().query("verdict == 'passed'")["coverage"]
    poor = coverage[coverage < _LEAST_COVERAGE]
    if poor.empty:
        return result
    return result.hindered(
        poor.index,
        f"95% intervals cover only {poor.mean():.0%} of the values of {listing(poor.index)}, but too few of the "
        "tests are independent to rule out chance. Test more specimens and settings.",
    )


def _dependent(
    errors: Floats, own: Floats, fresh: Floats, means: Floats | Ints, observed: Observations, rows: Ints
) -> Residuals:
    """Standardised errors whose variance has these shares. Rows with one predicted mean are one setting."""
    cell = _crossed(observed.setting_numbers[rows], pd.factorize(means)[0])
    common = np.maximum(1 - own - fresh, 0.0)
    if not observed.has_repeats:
        return Residuals(errors, common, np.zeros(len(rows)), own + fresh, cell, cell)
    unit = observed.specimens[rows]
    return Residuals(errors, common, own, fresh, _crossed(cell, unit), unit)


def _crossed(first: Ints, second: Ints) -> Ints:
    """A number for each pair of numbers that occurs."""
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])


@cache
def _unit_law(dof: float) -> Distribution:
    return stats.t(dof, scale=(1 - 2 / dof) ** 0.5) if dof < GAUSSIAN else stats.norm()


def _independent(output: str, scores: Floats, observed: Observations, rows: Ints) -> list[Finding]:
    """Tests of normal scores that are independent between specimens: at all settings, then at each."""
    settings = observed.settings[rows]
    groups = {ALL: np.ones(len(rows), dtype=bool)} if len(rows) else {}
    if settings.nunique() > 1:
        counts = settings.value_counts(sort=False)
        groups |= {str(setting): settings == setting for setting in counts.index[counts >= FEWEST]}
    findings = []
    for setting, chosen in groups.items():
        n = int(chosen.sum())
        unit = observed.specimens[rows[chosen]]
        residuals = Residuals(scores[chosen], np.zeros(n), np.ones(n), np.zeros(n), np.arange(n), unit)
        findings += _findings(output, setting, residuals.tests())
    return findings


def _findings(output: str, setting: str, tests: Mapping[str, tuple[float, float]]) -> list[Finding]:
    return [Finding(output, setting, test, value, p, p) for test, (value, p) in tests.items()]


def _adjust(findings: list[Finding]) -> pd.DataFrame:
    """Bonferroni's correction, which holds however the outputs and the tests are correlated."""
    return tabulate(each._replace(adjusted=min(each.p_value * len(findings), 1.0)) for each in findings)
