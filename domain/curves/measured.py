"""Reading measured curves from users' tables.

A wide table has a row for each test, with columns such as ``force[0.25]`` on any grid, or with a whole curve in
each cell of ``force``. A long table has a row for each point, with ``force`` and its place on the grid.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from fshm.domain.arrays import Floats, Ints
from fshm.domain.curves.long_tables import numbered_tests
from fshm.domain.curves.readings import Readings
from fshm.domain.errors import InputError
from fshm.domain.names import listing, match_names, require_known
from fshm.domain.parts.simulator import Simulator
from fshm.domain.parts.vector import Vector
from fshm.domain.tables import Table, as_frame, numeric, select

_REPLICATE = ("test", "replicate", "repeat")
_WHAT = "the observations"


def read_tests(simulator: Simulator, table: Table) -> tuple[pd.DataFrame, dict[str, Readings]]:
    """The first row of each test, and the readings of each output that has any."""
    frame = as_frame(table, _WHAT)
    tests, found = tests_of(simulator, frame), {}
    plain = list(
        match_names((n for n in simulator.output_names if n not in simulator.vectors), frame.columns)
    )
    numbers = dict(zip(plain, numeric(frame, plain, _WHAT, finite=False).T, strict=True))
    for name in simulator.output_names:
        if vector := simulator.vectors.get(name):
            rows, position, value = _vector(simulator, vector, frame)
        elif name in numbers:
            rows, position, value = _number(name, numbers[name], frame, tests)
        else:
            continue
        if np.isinf(value).any():
            row = frame.index[rows[np.isinf(value)][0]]
            raise InputError(f"{name!r} is infinite at row {row} of {_WHAT}. Correct it, or leave it empty.")
        order = np.lexsort((position, tests[rows]))
        if len(order := order[np.isfinite(value[order])]):
            found[name] = Readings(tests[rows][order], position[order], value[order])
    if not found and (empty := match_names((*simulator.output_names, *simulator.columns), frame.columns)):
        raise InputError(f"Every reading of {listing(empty)} in {_WHAT} is missing. Fill them in.")
    if not found:
        raise InputError(
            f"There are no readings of {listing(simulator.output_names)} in {_WHAT}, whose columns are "
            f"{listing(frame.columns)}. Name a column for each point, such as {simulator.columns[0]!r}, or "
            "give a row for each point, with a column for the output and one for its grid."
        )
    return frame.iloc[np.unique(tests, return_index=True)[1]], found


def on_grid(simulator: Simulator, table: Table) -> pd.DataFrame:
    """A row for each test, with its inputs, its specimen and the simulator's own columns. Gaps are NaN."""
    rows, readings = read_tests(simulator, table)
    kept = [*simulator.inputs, *match_names(["specimen"], rows.columns)]
    curves = {name: found.at_points(len(rows), grid_of(simulator, name)) for name, found in readings.items()}
    outputs = simulator.table(curves).reindex(columns=simulator.columns)
    return pd.concat([select(rows, kept).reset_index(drop=True), outputs], axis="columns")


def simulator_points(simulator: Simulator, output: str) -> int:
    """How many values an output has."""
    return len(simulator.vectors[output].points) if output in simulator.vectors else 1


def grid_of(simulator: Simulator, output: str) -> Floats:
    """Where the values of an output lie."""
    return simulator.vectors[output].spacing if output in simulator.vectors else np.zeros(1)


def tests_of(simulator: Simulator, table: Table) -> Ints:
    """For each row, the number of the test that it belongs to. In a wide table that is the row's own."""
    frame = as_frame(table, _WHAT)
    axes = [axis for v in simulator.vectors.values() if (axis := _long_axis(simulator, v, frame)) is not None]
    if not axes:
        return np.arange(len(frame))
    labels = [column for name, column in _labels(simulator, frame).items() if name not in simulator.inputs]
    settings = simulator.values(frame, simulator.inputs, _WHAT)
    return numbered_tests(frame, settings, labels, list(dict.fromkeys(axes)))


def _labels(simulator: Simulator, frame: pd.DataFrame) -> dict[str, Any]:
    """The columns that say which test a row belongs to."""
    return match_names(dict.fromkeys([*simulator.inputs, "specimen", *_REPLICATE]), frame.columns)


def _own_column(name: str, frame: pd.DataFrame) -> "pd.Series[Any] | None":
    found = match_names([name], frame.columns)
    return frame[found[name]] if found else None


def _holds_curves(column: "pd.Series[Any]") -> bool:
    return column.dtype == object and any(np.ndim(cell) for cell in column.dropna().head(1))


def _long_axis(simulator: Simulator, vector: Vector, frame: pd.DataFrame) -> Any:
    """The column that places each row on the grid, or ``None`` where the table is wide."""
    column = _own_column(vector.name, frame)
    if column is None or _holds_curves(column):
        return None
    if any(str(cell).lstrip().startswith("[") for cell in column.dropna().head(1)):
        raise InputError(
            f"The curves of {vector.name!r} in {_WHAT} are text, as arrays become in a CSV file, and may be cut "
            "short. Save them with a column for each point or a row for each point."
        )
    if vector.axis is not None:
        select(frame, [vector.axis], _WHAT)  # names the missing column and its likely match
        return match_names([vector.axis], frame.columns)[vector.axis]
    taken = {
        *_labels(simulator, frame).values(),
        *match_names(simulator.output_names, frame.columns).values(),
    }
    spare = [c for c in frame.columns if c not in taken and (frame[c].dtype.kind in "fiu") == vector.is_curve]
    if len(spare) != 1:
        raise InputError(
            f"With one value of {vector.name!r} in each row, {_WHAT} need one column that says at which point "
            f"it was read; the candidates are {listing(spare)}. Name it with Vector(..., axis='time')."
        )
    return spare[0]


def _number(name: str, values: Floats, frame: pd.DataFrame, tests: Ints) -> tuple[Ints, Floats, Floats]:
    """Row, position and value of each reading. A long table may repeat the number along a test's rows."""
    rows = np.flatnonzero(~np.isnan(values))
    _, first, test = np.unique(tests[rows], return_index=True, return_inverse=True)
    if len(clash := rows[values[rows] != values[rows[first]][test]]):
        raise InputError(
            f"{name!r} is one number, but changes within a test at row {frame.index[clash[0]]} of {_WHAT}. "
            "Give it once for each test, or declare it as a Vector."
        )
    return rows[first], np.zeros(len(first)), values[rows[first]]


def _vector(simulator: Simulator, vector: Vector, frame: pd.DataFrame) -> tuple[Ints, Floats, Floats]:
    """Row, position and value of each reading."""
    if (axis := _long_axis(simulator, vector, frame)) is not None:
        values = numeric(frame, [vector.name], _WHAT, finite=False)[:, 0]
        rows = np.flatnonzero(~np.isnan(values))
        places = frame.iloc[rows][[axis]].set_axis([str(axis)], axis="columns")
        points = numeric(places, [str(axis)], _WHAT)[:, 0] if vector.is_curve else places[str(axis)]
        return rows, _positions(vector, points), values[rows]
    if (column := _own_column(vector.name, frame)) is not None:
        return _from_cells(vector, column, _axis_of_cells(simulator, vector, frame))
    pattern = re.compile(rf"\s*{re.escape(vector.name)}\s*\[(.*)\]\s*", _case(simulator, vector))
    named = {c: match[1].strip() for c in frame.columns if (match := pattern.fullmatch(str(c)))}
    table = numeric(frame, list(named), _WHAT, finite=False)
    read = ~np.isnan(table).all(axis=0)
    positions, table = _positions(vector, np.array(list(named.values()), dtype=str)[read]), table[:, read]
    return np.repeat(np.arange(len(frame)), len(positions)), np.tile(positions, len(frame)), table.ravel()


def _case(simulator: Simulator, vector: Vector) -> re.RegexFlag:
    """Letter case is ignored, unless it alone tells two outputs apart."""
    alike = sum(name.casefold() == vector.name.casefold() for name in simulator.output_names)
    return re.IGNORECASE if alike == 1 else re.NOFLAG


def _axis_of_cells(simulator: Simulator, vector: Vector, frame: pd.DataFrame) -> "pd.Series[Any] | None":
    """The column whose cells hold the grids of the curves beside them."""
    if vector.axis is not None:
        return _own_column(vector.axis, frame)
    outputs = match_names(simulator.output_names, frame.columns).values()
    for name, column in frame.items():
        if vector.is_curve and name not in outputs and _holds_curves(column):
            first = np.asarray(column.dropna().iloc[0])
            rising = (
                first.dtype.kind in "fiu" and first.shape == vector.grid.shape and (np.diff(first) > 0).all()
            )
            if rising and not np.allclose(first, vector.grid, atol=0):
                raise InputError(
                    f"{name!r} in {_WHAT} looks like another grid for {vector.name!r}. If it is, say so with "
                    f"Vector(..., axis={name!r}); if not, drop that column."
                )
    return None


def _from_cells(
    vector: Vector, column: "pd.Series[Any]", axis: "pd.Series[Any] | None"
) -> tuple[Ints, Floats, Floats]:
    """Row, position and value of each reading, where a cell holds a whole curve."""
    found = [(np.empty(0, np.intp), np.empty(0), np.empty(0))]
    for row in np.flatnonzero(column.notna()).tolist():
        cell = column.iloc[row]
        places = axis.iloc[row] if axis is not None and np.ndim(axis.iloc[row]) else vector.labels_of(cell)
        count = len(vector.points if places is None else places)
        if np.shape(cell) != (count,):
            raise InputError(
                f"{vector.name!r} has {np.size(cell)} values at row {column.index[row]} of {_WHAT}, but its grid "
                f"has {count}. For another grid, give a column for each point or a row for each point."
            )
        values = numeric({vector.name: cell}, [vector.name], _WHAT, finite=False)[:, 0]
        positions = np.arange(float(count)) if places is None else _positions(vector, np.asarray(places))
        found.append((np.full(count, row), positions, values))
    rows, positions, values = map(np.concatenate, zip(*found, strict=True))
    return rows, positions, values


def _positions(vector: Vector, points: Any) -> Floats:
    """The place of each of ``points`` among the vector's own."""
    if not vector.is_curve:
        sensors = [str(point) for point in vector.points]
        given = pd.Index(points).astype(str).str.strip()
        require_known(given.unique(), sensors, f"a sensor of {vector.name!r}")
        return pd.Index(sensors).get_indexer(given).astype(np.float64)
    grid, places = vector.grid, pd.to_numeric(pd.Series(points), errors="coerce").to_numpy(dtype=np.float64)
    if np.isnan(places).any():
        raise InputError(
            f"{listing(points[np.isnan(places)])} is not a point on the grid of {vector.name!r}. Name each "
            f"column with a plain number, such as {vector.columns[0]!r}."
        )
    slack = 1e-6 * (grid[-1] - grid[0]) + 1e-9 * np.abs(grid).max()
    if len(beyond := places[(places < grid[0] - slack) | (places > grid[-1] + slack)]):
        raise InputError(
            f"{vector.name!r} was measured at {beyond[0]:g}, but is simulated only from {grid[0]:g} to "
            f"{grid[-1]:g}. Check the units, drop the readings beyond that range, or widen the Vector's grid."
        )
    positions = np.interp(places, grid, np.arange(len(grid)))
    return np.where(np.abs(positions - positions.round()) < 1e-3, positions.round(), positions)
