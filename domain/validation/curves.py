"""Which columns of a table are the points of one curve, such as ``force[0.25]``."""

from collections.abc import Iterable

from fshm.domain.names import places_of, points_among

_FEWEST_POINTS = 8
"""Fewer are as likely to be numbered modes or sensors, which are reported one by one."""


def curves_among(columns: Iterable[str]) -> dict[str, dict[str, float]]:
    """For each curve, its columns with their places on its grid."""
    found = {name: places_of(points) for name, points in points_among(columns).items()}
    return {name: points for name, points in found.items() if len(points) >= _FEWEST_POINTS}


def quantities(columns: Iterable[str]) -> dict[str, str]:
    """The name under which each column is reported: its curve's, or else its own."""
    own = {column: column for column in columns}
    return own | {column: name for name, points in curves_among(own).items() for column in points}


def mostly_untold(columns: Iterable[str], untold: Iterable[str]) -> tuple[str, ...]:
    """The quantities with too few observations. A curve has enough if half of its points do."""
    lacking, balance = set(untold), dict[str, int]()
    for column, name in quantities(columns).items():
        balance[name] = balance.get(name, 0) + (1 if column in lacking else -1)
    return tuple(name for name, excess in balance.items() if excess > 0)
