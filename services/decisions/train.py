"""Learning a classifier from labelled rows."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from fshm.domain.arrays import Floats, Seed, child_seed, one_thread
from fshm.domain.decisions.classifier import Classifier
from fshm.domain.decisions.costs import Costs, Label
from fshm.domain.decisions.densities import Densities
from fshm.domain.decisions.inputs import Inputs
from fshm.domain.decisions.mixture import LEAST_FREEDOM
from fshm.domain.decisions.stand_in import StandIn
from fshm.domain.decisions.trend import Trend
from fshm.domain.errors import InputError
from fshm.domain.features.feature import Feature
from fshm.domain.names import as_names, listing, repeated
from fshm.domain.parts.vector import Vector
from fshm.domain.scalars import as_share
from fshm.domain.signals.acquisition import Acquisition
from fshm.domain.tables import Table
from fshm.services.decisions.fitting import Pool, Rows, fit_mixture
from fshm.services.decisions.regimes import fit_regimes
from fshm.services.decisions.repeats import persistence_of, second_readings, specimen_pairs
from fshm.services.decisions.samples import Samples, healthy_position, prior_probabilities
from fshm.services.decisions.trends import fit_slopes, fit_trend

_LEAST_SPECIMENS, _MOST_FEATURES = 6, 1000


def train(
    samples: Table,
    features: str | Feature | Iterable[str | Feature],
    *,
    priors: Mapping[Label, float] | None = None,
    costs: Costs | None = None,
    conditions: str | Iterable[str] = (),
    healthy: Label | None = None,
    unrecognised: float = 1e-3,
    model: Any = None,
    acquisition: Acquisition | None = None,
    warnings: Iterable[str] = (),
    seed: Seed = None,
) -> Classifier:
    """A classifier from any table with a ``state`` column: simulated, measured or both.

    One state alone gives a novelty detector. The optional columns ``prior``, ``kind``, ``place``, ``extent``
    and ``specimen`` are used if they are there. Measured rows should be in time order.

    Args:
        features: column names, or ``Feature`` objects that are computed from columns.
        priors: ``{state: probability}``. By default the samples' own, else equal.
        costs: by default, each wrong state costs 1.
        conditions: columns such as temperature that each reading brings. The features are judged given them.
        healthy: the healthy state. By default the one named healthy, else the first.
        unrecognised: the share of readings from known states that may be taken for none of them.
        model: a scikit-learn classifier with ``predict_proba``, to give the probabilities. A copy is fitted.
        acquisition: how a monitor gets the features from raw vibration.
        warnings: sentences to show wherever the classifier is used.
    """
    unrecognised = as_share(unrecognised, "The rate unrecognised=", 1e-3)
    table = Samples.read(samples, _inputs(features, conditions))
    table.require_noise()
    position = healthy_position(table.states, healthy)
    probabilities = prior_probabilities(table.states, priors, table.by_state("prior"))
    costs = checked_costs(costs, table.states)
    rng = np.random.default_rng(seed)
    with one_thread():
        rows = table.members[position]
        paired, second = second_readings(table, rows)
        trend = None
        if table.inputs.conditions:
            trend = fit_trend(
                table.conditions[rows], table.features[rows], (np.searchsorted(rows, paired), second)
            )
        densities = _fit_densities(table, trend, position, rng)
        residuals, scaled = detrended(table.values, trend)
        if len(paired):
            pairs = residuals[paired], detrended(second, trend)[0]
        else:
            one, other = specimen_pairs(table.specimens()[rows], rng)
            pairs = residuals[rows[one]], residuals[rows[other]]
        persistence = persistence_of(densities, *pairs, stated=bool(len(paired)))
        if persistence.wanders and not len(pairs[0]):
            regimes = fit_regimes(
                residuals[rows], scaled[rows], densities.mixtures[position], child_seed(rng)
            )
            persistence = evolve(persistence, regimes=regimes)
        return Classifier(
            states=table.states,
            priors=probabilities,
            kinds=table.words("kind"),
            places=table.words("place"),
            costs=costs,
            inputs=table.inputs,
            trend=trend,
            densities=densities,
            unconditioned=densities if trend is None else _fit_densities(table, None, position, rng),
            persistence=persistence,
            unrecognised=float(unrecognised),
            stand_in=None
            if model is None
            else _fit_stand_in(model, table, np.hstack([residuals, scaled]), rng),
            acquisition=acquisition,
            warnings=(*as_names(warnings), *_cautions(table, densities)),
        )


def checked_costs(costs: Costs | None, states: Sequence[Label]) -> Costs:
    """The costs, known to cover ``states``. A bare mapping is taken as their table."""
    if costs is None:
        return Costs.zero_one(states)
    costs = costs if isinstance(costs, Costs) else Costs(costs)
    costs.require_states(states)
    return costs


def detrended(values: Floats, trend: Trend | None) -> tuple[Floats, Floats]:
    """Rows of features and conditions, as the features less their trend and the scaled conditions."""
    if trend is None:
        return values, values[:, :0]
    features, conditions = np.hsplit(values, [-len(trend.middle)])
    scaled = trend.scaled(conditions)
    return features - trend.at(scaled), scaled


def _inputs(
    features: str | Feature | Iterable[str | Feature], conditions: str | Iterable[str] | None
) -> Inputs:
    listed = (features,) if isinstance(features, str | Feature | Vector) else tuple(features)
    for one in listed or [features]:
        if isinstance(one, Vector):
            raise InputError(
                f"The Vector {one.name!r} is not a feature. Pass its .columns, or a feature of it such as "
                "PeakToPeak(curve) or of_curve(function, curve)."
            )
        if not isinstance(one, str | Feature):
            raise InputError(
                f"Give features as a list of column names or Feature objects, not {reprlib.repr(one)}."
            )
    inputs = Inputs(listed, () if conditions is None else as_names(conditions))
    if twice := repeated(inputs.columns + inputs.conditions):
        raise InputError(
            f"{listing(twice)} is named twice among the features and conditions. Name it once, or tell "
            "functions apart with of_curve(..., name=) or Custom(..., columns=)."
        )
    if len(inputs.columns) > _MOST_FEATURES:
        raise InputError(
            f"A classifier takes up to {_MOST_FEATURES} features, not {len(inputs.columns)}. Choose among them "
            "with select_features, or reduce them to a few components first."
        )
    return inputs


def _fit_densities(table: Samples, trend: Trend | None, healthy: int, rng: np.random.Generator) -> Densities:
    residuals, scaled = detrended(table.features if trend is None else table.values, trend)
    extents, specimens = table.numbers("extent"), table.specimens()
    states = []
    for position, rows in enumerate(table.members):
        slopes = fit_slopes(scaled[rows], residuals[rows]) * (position != healthy)
        states.append(Rows(residuals[rows] - scaled[rows] @ slopes.T, slopes, extents[rows], specimens[rows]))
    pool = Pool.of(states, table.inputs.columns)
    return Densities(tuple(fit_mixture(state, pool, child_seed(rng)) for state in states), healthy)


def _fit_stand_in(model: Any, table: Samples, points: Floats, rng: np.random.Generator) -> StandIn:
    from sklearn.base import clone

    if isinstance(model, type) or not all(
        hasattr(model, name) for name in ("fit", "predict_proba", "get_params")
    ):
        raise InputError(
            f"model= takes a scikit-learn classifier with predict_proba, such as LogisticRegression(), "
            f"not {model!r}."
        )
    if len(table.states) == 1:
        raise InputError(
            "A scikit-learn classifier needs two states or more. Leave out model= to detect novelty."
        )
    labels = np.empty(len(points), dtype=np.intp)
    for position, rows in enumerate(table.members):
        labels[rows] = position
    centre, spread = points.mean(axis=0), points.std(axis=0)
    scale = np.where(spread > 0, spread, 1)
    estimator = clone(model)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, int(rng.integers(2**32))))
    estimator.fit((points - centre) / scale, labels)
    return StandIn(estimator, centre, scale, np.bincount(labels) / len(labels))


def _cautions(table: Samples, densities: Densities) -> list[str]:
    cautions = [*table.cautions]
    least = LEAST_FREEDOM + len(densities.everything) - 1
    pooled = sum(mixture.rows - 1 for mixture in densities.mixtures)
    mixtures = zip(table.states, densities.mixtures, strict=True)
    thin = [state for state, mixture in mixtures if min(mixture.freedom, pooled) < least]
    if thin:
        cautions.append(
            f"Too few rows of {listing(thin)} fix their spread, so the stated error rates may not hold."
        )
    specimens = table.specimens()[table.members[densities.healthy]]
    if specimens.min() >= 0 and 1 < (count := len(np.unique(specimens))) < _LEAST_SPECIMENS:
        cautions.append(f"{count} healthy specimens say little of others, which may well be unrecognised.")
    return cautions
