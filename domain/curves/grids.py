"""Refusing a curve that does not come on the grid, or in the form, that its reader needs."""

from collections.abc import Iterable, Sequence
from typing import Any

from fshm.domain.errors import InputError
from fshm.domain.names import match_names, places_of, points_among
from fshm.domain.validation.curves import curves_among


def require_grid(
    wanted: Sequence[str], given: Iterable[Any], what: str, remedy: str, *, allow_finer: bool = False
) -> None:
    """Refuse a vector among the ``wanted`` columns that is ``given`` in one column, or a curve on another grid.

    Absent points are only gaps, and points beyond the ends are other columns, unless most points are absent.
    """
    if not (vectors := points_among(wanted)):
        return
    keys = list(given)
    found = match_names(wanted, keys)
    taken = set(found.values())
    spare = [str(key).strip().casefold() for key in keys if key not in taken]
    for name, columns in vectors.items():
        if name.casefold() in spare and found.keys().isdisjoint(columns):
            raise InputError(
                f"In {what}, {name!r} is one column, as with a row for each point or an array in each cell. "
                f"Here it needs a column for each point, {columns[0]!r} to {columns[-1]!r}. {remedy}"
            )
    others = points_among(spare)
    for name, grid in curves_among(wanted).items():
        absent = [column for column in grid if column not in found]
        low, high = min(grid.values()), max(grid.values())
        places = places_of(others.get(name.casefold(), []))
        foreign = [f"{p:g}" for p in places.values() if low < p < high or 2 * len(absent) > len(grid)]
        if foreign and (absent or not allow_finer):
            lacking = f", and no {absent[0]!r}" if absent else ""
            raise InputError(
                f"In {what}, {name!r} is on another grid than the expected {len(grid)} points from {low:g} to "
                f"{high:g}: it has a point at {foreign[0]}{lacking}. {remedy}"
            )
