"""The door between users' readings and a classifier's arrays."""

import warnings
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cached_property
from math import inf, nan
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from fshm.domain.arrays import Floats
from fshm.domain.curves.grids import require_grid
from fshm.domain.errors import InputError
from fshm.domain.features.feature import Feature
from fshm.domain.names import listing, match_names, suggestion
from fshm.domain.tables import numeric


@frozen(eq=False)
class Inputs:
    """The features and the measured conditions. Their *values* are the features, then the conditions."""

    features: tuple[str | Feature, ...]
    conditions: tuple[str, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the features."""
        return tuple(
            name for one in self.features for name in ((one,) if isinstance(one, str) else one.columns)
        )

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The columns that a reading should bring."""
        raw = [name for one in self.features for name in ((one,) if isinstance(one, str) else one.needs)]
        return tuple(dict.fromkeys([*raw, *self.conditions]))

    def values(self, raw: Floats) -> Floats:
        """The values (rows, values) from the columns in ``needs``. An infinity spoils its whole row."""
        if self._are_columns:
            return raw
        named = dict(zip(self.needs, raw.T, strict=True))
        columns: list[Floats] = []
        with np.errstate(all="ignore"):
            for one in (*self.features, *self.conditions):
                if isinstance(one, str):
                    columns.append(named[one])
                else:
                    computed = one.compute(named)
                    columns.extend(computed[name] for name in one.columns)
        return np.where(np.isinf(raw).any(axis=1, keepdims=True), inf, np.column_stack(columns))

    def of_table(self, frame: pd.DataFrame) -> Floats:
        """The values of each row. An absent column is missing throughout, unless it looks like a mistake."""
        found = match_names(self.needs, frame.columns)
        if len(found) == len(self.needs):
            return self.values(numeric(frame, self.needs, "the readings", finite=False))
        self._require_grid(frame.columns)
        absent = [name for name in self.needs if name not in found]
        spare = [str(column) for column in frame.columns if column not in found.values()]
        for name in absent:
            if set(found) <= set(self.conditions) or get_close_matches(name, spare, n=1, cutoff=0.75):
                raise InputError(
                    f"There is no column {name!r} in the readings. {suggestion(name, frame.columns)}"
                )
        warnings.warn(f"The readings have no column {listing(absent)}; taken as missing.", stacklevel=3)
        return self.of_table(frame.assign(**dict.fromkeys(absent, nan)))

    def of_reading(self, reading: Mapping[str, Any]) -> list[float]:
        """The values of one reading: NaN for what is absent or empty, and infinite for what is no number."""
        try:
            raw = [float(reading[name]) for name in self.needs]
        except (LookupError, TypeError, ValueError, OverflowError):
            if isinstance(reading, pd.DataFrame) or not hasattr(reading, "keys"):
                raise InputError(
                    f"One reading is a mapping of name to number, not a {type(reading).__name__}. Pass rows one "
                    "at a time, as in `for row in table.to_dict('records')`."
                ) from None
            found = match_names(self.needs, reading.keys())
            if len(found) < len(self.needs):
                self._require_grid(reading.keys())
            raw = [_number(reading[found[name]]) if name in found else nan for name in self.needs]
        return raw if self._are_columns else self.values(np.array([raw]))[0].tolist()

    def _require_grid(self, columns: Iterable[Any]) -> None:
        remedy = "Give each reading in the columns of classifier.needs, or train on the measured grid."
        require_grid(self.needs, columns, "the readings", remedy, allow_finer=True)

    @cached_property
    def _are_columns(self) -> bool:
        return all(isinstance(one, str) for one in self.features)


def _number(value: Any) -> float:
    if value is None or value is pd.NA or (isinstance(value, str) and not value.strip()):
        return nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return inf
