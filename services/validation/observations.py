"""Reading a table of observations: its outputs, its settings and its specimens."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from fshm.domain.arrays import Floats, Ints
from fshm.domain.curves.grids import require_grid
from fshm.domain.errors import InputError
from fshm.domain.names import listing, match_names, require_known
from fshm.domain.tables import readings, select, specimen_labels
from fshm.domain.validation.curves import curves_among, quantities

_BOOKKEEPING = ("error", "chain", "specimen", "prior")


@frozen(eq=False)
class Observations:
    """Measured rows.

    Attributes:
        values: shape (rows, outputs), with NaN in the gaps.
        settings: the label of each row's setting, empty where no setting is named.
        specimens: the number of each row's specimen. A row that names none is a specimen of its own.
    """

    outputs: tuple[str, ...]
    values: Floats
    settings: "pd.Index[str]"
    specimens: Ints

    @classmethod
    def of(cls, frame: pd.DataFrame, outputs: Sequence[str], by: Sequence[str]) -> Self:
        """The ``outputs`` of a user's table, at the settings that the columns ``by`` give."""
        what = "the observations"
        return cls(tuple(outputs), readings(frame, outputs, what), labels(frame, by, what), specimens(frame))

    def rows(self, chosen: Ints) -> Self:
        """Only these rows."""
        return evolve(
            self, values=self.values[chosen], settings=self.settings[chosen], specimens=self.specimens[chosen]
        )

    @cached_property
    def setting_numbers(self) -> Ints:
        """The number of each row's setting."""
        return self.settings.factorize()[0]

    @cached_property
    def has_repeats(self) -> bool:
        """Whether any specimen was measured more than once."""
        return len(np.unique(self.specimens)) < len(self.specimens)


def labels(frame: pd.DataFrame, by: Sequence[str], what: str) -> "pd.Index[str]":
    """A label such as "crack = 0.3" for each row. Numbers that differ only by rounding get the same one."""
    parts = []
    for name, column in select(frame, by, what).items():
        codes, values = pd.factorize(column)
        if (codes < 0).any():
            row = frame.index[int(codes.argmin())]
            raise InputError(
                f"The setting {name!r} is missing at row {row} of {what}. Give it or drop the row."
            )
        texts = [f"{v + 0.0:.12g}" if column.dtype.kind in "fiu" else str(v).strip() for v in values]
        parts.append(np.array([f"{name} = {text}" for text in texts], dtype=object)[codes])
    return pd.Index([", ".join(row) for row in zip(*parts, strict=True)] if parts else [""] * len(frame))


def specimens(frame: pd.DataFrame) -> Ints:
    """The number of each row's specimen. A row that names none is a specimen of its own."""
    codes = pd.factorize(specimen_labels(frame))[0]
    return np.where(codes < 0, codes.max(initial=-1) + np.cumsum(codes < 0), codes)


def shared_outputs(
    predicted: Iterable[str], observed: pd.DataFrame, by: Sequence[str]
) -> tuple[list[str], tuple[str, ...]]:
    """The outputs that were both predicted and observed, and a note of any that only one side has."""
    ours, theirs = (_without(list(names), [*by, *_BOOKKEEPING]) for names in (predicted, observed.columns))
    _require_grid(ours, observed[theirs])
    found, quantity = match_names(ours, theirs), quantities(ours)
    unobserved = [name for name in ours if name not in found]
    unpredicted = [n for n in theirs if n not in found.values() and observed[n].dtype.kind in "fiu"]
    wholly_unobserved = set(quantity.values()) - {quantity[name] for name in found}
    if not found or (wholly_unobserved and unpredicted):
        raise InputError(
            f"The predictions have {listing(unobserved)} where the observations have "
            f"{listing(unpredicted or theirs)}. Columns are matched by name: rename them, or name those to "
            "compare with outputs=[...]."
        )
    for name, key in found.items():
        if observed[key].notna().any() and pd.to_numeric(observed[key], errors="coerce").isna().all():
            raise InputError(f"{name!r} holds labels, not numbers. If it is a setting, pass by={name!r}.")
    left_out = unobserved + unpredicted
    notes = (f"Not validated, since only one side has them: {listing(left_out)}.",) if left_out else ()
    return [name for name in ours if name in found], notes


def chosen_outputs(predicted: Iterable[str], observed: pd.DataFrame, chosen: Sequence[str]) -> list[str]:
    """The columns of the ``chosen`` outputs. A curve stands for those of its points that were observed."""
    if not chosen:
        raise InputError("outputs is empty. Name at least one column to compare.")
    curves, columns = curves_among(predicted), []
    for name in chosen:
        points = list(curves.get(name, [name]))
        require_known(points, predicted, "among the predictions")
        _require_grid(points, observed)
        found = match_names(points, observed.columns)
        columns += [point for point in points if point in found] or points
    return columns


def _require_grid(predicted: Sequence[str], observed: pd.DataFrame) -> None:
    remedy = (
        "Use a calibration's .check(tests) or validate_part, which read any table of curves, or name the "
        "columns to compare with outputs=[...]."
    )
    require_grid(predicted, observed.columns[observed.notna().any()], "the observations", remedy)


def _without(names: list[str], unwanted: Sequence[str]) -> list[str]:
    dropped = set(match_names(unwanted, names).values())
    return [name for name in names if name not in dropped]
