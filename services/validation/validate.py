"""One verdict on a set of predictions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fshm.domain.arrays import Seed
from fshm.domain.distributions import as_distribution, as_frozen, is_distribution
from fshm.domain.errors import InputError
from fshm.domain.names import as_names
from fshm.domain.prediction import Prediction
from fshm.domain.validation.validation import Validation
from fshm.services.validation.distances import as_table
from fshm.services.validation.observations import Observations, chosen_outputs, shared_outputs
from fshm.services.validation.predictions import against_distributions, against_prediction
from fshm.services.validation.samples import against_samples


def validate(
    predicted: Any,
    observed: Any,
    *,
    by: str | Iterable[str] = (),
    outputs: str | Iterable[str] | None = None,
    level: float = 0.05,
    seed: Seed = 0,
) -> Validation:
    """Judge predictions against observations. Right predictions fail at most ``level`` of the time.

    Args:
        predicted: a table of samples; a ``Prediction`` with a row for each observed row; or a scipy
            distribution for each output, by name.
        observed: a table, which may have gaps. Rows that share a ``specimen`` are not taken as independent.
        by: the columns that give the setting, such as a crack depth. Like is compared with like.
        outputs: the columns or curves to compare. By default, those that both sides have.
    """
    check_level(level)
    rng, by, frame = np.random.default_rng(seed), as_names(by), as_table(observed, "the observations")
    if not len(frame):
        raise InputError("There are no rows in the observations. Give a row for each test.")
    frame = frame.rename(columns=str)
    if is_distribution(predicted := as_frozen(predicted)):
        predicted = dict.fromkeys(_only_output(frame, by, outputs), predicted)

    def read(available: Iterable[str]) -> tuple[Observations, tuple[str, ...]]:
        if outputs is None:
            names, notes = shared_outputs(available, frame, by)
            return Observations.of(frame, names, by), notes
        return Observations.of(frame, chosen_outputs(available, frame, as_names(outputs)), by), ()

    if isinstance(predicted, Prediction):
        _check_rows(predicted, frame)
        seen, notes = read(predicted.mean.columns)
        return against_prediction(predicted, seen, level, rng).noting(notes)
    if isinstance(predicted, Mapping) and any(is_distribution(as_frozen(law)) for law in predicted.values()):
        laws = {
            name: as_distribution(law, f"The prediction of {name!r}, like the others,")
            for name, law in predicted.items()
        }
        seen, notes = read(laws)
        return against_distributions(laws, seen, level, rng).noting(notes)
    samples = as_table(predicted, "the predictions").rename(columns=str)
    seen, notes = read(samples.columns)
    return against_samples(samples, seen, by, level, rng).noting(notes)


def check_level(level: float) -> None:
    """Refuse an error rate that is no small probability, or is too small for shuffling to resolve."""
    if not 0.001 <= level <= 0.5:
        raise InputError(f"level is how often right predictions may fail, from 0.001 to 0.5, not {level}.")


def _only_output(frame: pd.DataFrame, by: tuple[str, ...], outputs: str | Iterable[str] | None) -> list[str]:
    names = [c for c in frame.columns if c not in (*by, "specimen")] if outputs is None else as_names(outputs)
    if len(names) != 1:
        raise InputError("One distribution describes one output. Pass {name: distribution} for each output.")
    return list(names)


def _check_rows(prediction: Prediction, frame: pd.DataFrame) -> None:
    index = prediction.mean.index
    if len(index) not in (1, len(frame)):
        raise InputError(
            f"The prediction has {len(index)} rows and the observations {len(frame)}. Predict at the "
            "observations' own rows, with .predict(observations)."
        )
    if len(index) > 1 and not index.equals(frame.index) and set(index) == set(frame.index):
        raise InputError(
            "The prediction and the observations have the same row labels in different orders. Sort both "
            "with .sort_index(), or, if they already match row for row, use .reset_index(drop=True)."
        )
    if (prediction.std < 0).any(axis=None):
        raise InputError("The prediction has a negative standard deviation. Correct it.")
