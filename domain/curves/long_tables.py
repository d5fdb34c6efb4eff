"""Which rows of a table with a row for each point belong to one test."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fshm.domain.arrays import Ints, Values
from fshm.domain.errors import InputError
from fshm.domain.names import listing


def numbered_tests(frame: pd.DataFrame, settings: Values, labels: Sequence[Any], axes: Sequence[Any]) -> Ints:
    """For each row, its test. ``labels`` are the columns that name a test, and ``axes`` those of the grids."""
    places, names = ([frame[column].to_numpy() for column in columns] for columns in (axes, labels))
    _refuse_drift(frame, settings, labels, names, places)
    series = _numbered(np.zeros(len(frame)), *settings.values(), *names)
    at_point = pd.Series(series).groupby(_numbered(series, *places))
    repeats = at_point.transform("size").groupby(series)
    if (most := repeats.max()).max() == 1:
        return series
    for label in _plain_columns(frame):  # such as "run" or "file", if it tells exactly the repeats apart
        counts = pd.Series(label).groupby(series).nunique(dropna=False)
        if counts.equals(most) and _all_differ(_numbered(series, label, *places)):
            return _numbered(series, label)
    # Without a label, the k-th reading at each point is the k-th test's, which holds only if none is left out.
    if (repeats.nunique() > 1).any():
        raise InputError(
            f"In the observations, some values of {listing(axes)} occur more often than others at the same "
            "setting, so the curves cannot be told apart. Add a column 'test' that numbers them, or drop the "
            "repeated rows."
        )
    return _numbered(series, at_point.cumcount().to_numpy())


def _refuse_drift(
    frame: pd.DataFrame, settings: Values, labels: Sequence[Any], names: list[Any], places: list[Any]
) -> None:
    """An input that was logged along a curve would split it into tests of one point each."""
    if all(str(label).strip().casefold() == "specimen" for label in labels):
        return
    test = _numbered(*names)
    if _all_differ(_numbered(test, *places)):
        for name, values in settings.items():
            if len(moved := np.flatnonzero(values != pd.Series(values).groupby(test).transform("first"))):
                raise InputError(
                    f"The input {name!r} changes within a test, at row {frame.index[moved[0]]} of the "
                    f"observations. Give it one value for each {listing(labels)}, such as its mean there."
                )


def _plain_columns(frame: pd.DataFrame) -> Iterator[Any]:
    for _, column in frame.items():
        if not np.ndim(column.iloc[0]):
            yield column.to_numpy()


def _numbered(*keys: Any) -> Ints:
    table = pd.DataFrame(dict(enumerate(keys)))
    return np.asarray(table.groupby(list(table.columns), sort=False, dropna=False).ngroup(), dtype=np.intp)


def _all_differ(numbers: Ints) -> bool:
    return bool(numbers.max() + 1 == len(numbers))
