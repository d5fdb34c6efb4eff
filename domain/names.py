"""Matching and listing the names that users type."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from fshm.domain.errors import InputError

_LISTED = 12
_NUMBER = re.compile(r"(?!\d{11,}$)[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
"""A whole number of over ten digits is a label, such as a serial number, and is never rounded."""


def listing(names: Iterable[object]) -> str:
    """Quoted names for a message, cut short where there are many."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - _LISTED} more" if len(quoted) > _LISTED else ""
    return ", ".join(quoted[:_LISTED]) + more if quoted else "none"


def suggestion(name: str, known: Iterable[object]) -> str:
    """The end of a message about an unknown ``name``: the nearest known one, else all of them."""
    options = [str(option) for option in known]
    if columns := points_among(options).get(name):
        return (
            f"{name!r} has a column for each point, {columns[0]!r} to {columns[-1]!r}. Pass Vector({name!r}, "
            "points), or its .columns where only names are taken."
        )
    close = [option for option in options if _plain(option) == _plain(name)]
    # Another point of a curve is spelt much alike, but is never what was meant.
    if not places_of([name]):
        close += get_close_matches(name, options, n=1, cutoff=0.75)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return f"{hint}Available: {listing(options)}."


def require_known(names: Iterable[str], known: Iterable[str], what: str) -> None:
    """Refuse any of ``names`` that is not ``known``. ``what`` completes "'x' is not ..."."""
    options = dict.fromkeys(known)
    for name in names:
        if name not in options:
            raise InputError(f"{name!r} is not {what}. {suggestion(str(name), options)}")


def repeated(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    seen: set[str] = set()
    return list(dict.fromkeys(name for name in names if name in seen or seen.add(name)))  # type: ignore[func-returns-value]


def match_names(wanted: Iterable[str], available: Iterable[Any]) -> dict[str, Any]:
    """Map each wanted name to the key that holds it, leaving out those that are absent.

    An exact match wins. Otherwise letter case, surrounding spaces and the spelling of a point's number ('h[1.0]'
    for 'h[1]') are ignored, provided that this is unambiguous: 'T' is never taken for 't' when both are wanted.
    """
    names, keys = list(wanted), dict.fromkeys(available)
    found: dict[str, Any] = {name: name for name in names if name in keys}
    if len(found) == len(names):
        return found
    spare: dict[str, list[Any]] = {}
    for key in keys:
        if key not in found:
            spare.setdefault(_plain(str(key).strip()), []).append(key)
    absent = [name for name in names if name not in found]
    clashing = set(repeated(map(_plain, absent)))
    for name in absent:
        candidates = spare.get(_plain(name), [])
        if len(candidates) > 1 or (candidates and _plain(name) in clashing):
            raise InputError(
                f"{listing(candidates)} cannot be matched to {name!r}, because only letter case or "
                f"spelling tells the names apart. Spell the column exactly {name!r}."
            )
        if candidates:
            found[name] = candidates[0]
    return found


def points_among(columns: Iterable[str]) -> dict[str, list[str]]:
    """The columns such as 'force[0.25]' or 'shape[roof]', by the name of their vector."""
    found: dict[str, list[str]] = {}
    for column in columns:
        if vector := _split(column)[0]:
            found.setdefault(vector, []).append(column)
    return found


def places_of(columns: Iterable[str]) -> dict[str, float]:
    """The number in each of the columns that is a point on a grid, such as 'force[0.25]'."""
    return {column: float(point) for column in columns if _NUMBER.fullmatch(point := _split(column)[1])}


def _split(column: str) -> tuple[str, str]:
    """The vector and the point that a column names. Both are empty for any other column."""
    vector, _, point = column.rpartition("[")
    return (vector, point[:-1].strip()) if vector and point.endswith("]") else ("", "")


def _plain(name: str) -> str:
    """One spelling for all those of a name. A number has the ten digits that ``Vector`` gives it."""
    vector, point = _split(name)
    return (f"{vector}[{float(point) + 0.0:.10g}]" if _NUMBER.fullmatch(point) else name).casefold()


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """A tuple of names, from one name or several."""
    return (names,) if isinstance(names, str) else tuple(names)
