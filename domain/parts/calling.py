"""Calling a user's function, and checking what it takes and returns."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fshm.domain.arrays import Ints, Values
from fshm.domain.errors import FshmError, InputError, SimulatorError
from fshm.domain.names import listing, suggestion
from fshm.domain.parts.vector import Vector

Shapes = Mapping[str, tuple[int, ...]]
_NAMED = (dict, Mapping, pd.DataFrame, pd.Series)  # dict is first, since the test for it is the quickest


def check_signature(function: Callable[..., Any], arguments: Sequence[str]) -> None:
    """Refuse a function that cannot be called with exactly these keywords."""
    if not callable(function):
        raise InputError(f"A simulator's first argument is a function or None, not {function!r}.")
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions need not publish a signature
        return
    try:
        signature.bind(**dict.fromkeys(arguments))
    except TypeError as error:
        raise InputError(
            f"{_name(function)}{signature} cannot be called with {listing(arguments)}: {error}. Declare each "
            "of its arguments, under the same name, in inputs, parameters or scatter."
        ) from error


def call(
    function: Callable[..., Any],
    arguments: Mapping[str, Any],
    shapes: Shapes,
    vectors: Mapping[str, Vector],
    rows: int,
    *,
    vectorized: bool,
) -> Values:
    """The outputs for every row. ``shapes`` gives each output's shape in one row."""
    outputs = {name: np.empty((rows, *shape)) for name, shape in shapes.items()}
    if vectorized:
        # Copies, so that a function that changes its arguments in place cannot change anyone's draws.
        call_into(
            outputs,
            vectors,
            slice(None),
            function,
            {name: column.copy() for name, column in arguments.items()},
        )
    else:
        for row, given in enumerate(each_row(arguments, rows)):
            call_into(outputs, vectors, row, function, given)
    return outputs


def each_row(arguments: Mapping[str, Any], rows: int) -> Iterator[dict[str, Any]]:
    """The keywords of one call for each row."""
    columns = [column.tolist() if column.ndim == 1 else column.copy() for column in arguments.values()]
    cells = zip(*columns, strict=True) if columns else repeat((), rows)
    return map(dict, map(zip, repeat(tuple(arguments)), islice(cells, rows)))


def call_into(
    outputs: Values,
    vectors: Mapping[str, Vector],
    rows: int | slice,
    function: Callable[..., Any],
    given: dict[str, Any],
) -> None:
    """Make one call, and put what it returns in these ``rows`` of the ``outputs``."""
    try:
        result = function(**given)
    except FshmError:
        raise
    except Exception as error:
        where = (
            "on a batch of rows (if it takes one row at a time, set vectorized=False)"
            if isinstance(rows, slice)
            else "at " + ", ".join(f"{name}={value!r}" for name, value in given.items())
        )
        raise SimulatorError(
            f"{_name(function)} raised {type(error).__name__}: {error} {where}{_line(error)}"
        ) from error
    if not isinstance(result, _NAMED):
        if len(outputs) > 1 or result is None:
            raise InputError(
                f"{_name(function)} returned {type(result).__name__}. Return a dict with {listing(outputs)}."
            )
        result = dict.fromkeys(outputs, result)
    for name, column in outputs.items():
        if name not in result:
            raise InputError(f"{_name(function)} returned no {name!r}. {suggestion(name, result.keys())}")
        value = result[name]
        if name in vectors and (labels := vectors[name].labels_of(value)) is not None:
            value = np.asarray(value)[..., _in_order(vectors[name], labels, function)]
        try:
            if not isinstance(value, float):
                if np.iscomplexobj(value):
                    raise TypeError("it is complex")
                value = np.squeeze(value) if column.ndim == 1 else value
            column[rows] = value
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{_name(function)} must return {name!r} as real numbers of shape {column[rows].shape}: "
                f"{error}. Declare an output with several values as Vector(name, points)."
            ) from error


def _in_order(vector: Vector, labels: "pd.Index[Any]", function: Callable[..., Any]) -> Ints:
    """For each point of the ``vector``, where it is among the ``labels`` that a result came with."""
    if vector.is_curve:
        order = np.argsort(labels.to_numpy())
        slack = 1e-3 * np.diff(vector.grid).min(initial=np.inf)
        if len(order) == len(vector.points) and np.allclose(
            labels[order], vector.grid, rtol=1e-6, atol=slack
        ):
            return order
    elif labels.is_unique and (order := labels.astype(str).get_indexer(pd.Index(vector.points))).min() >= 0:
        return order
    raise InputError(
        f"{_name(function)} returned {vector.name!r} at {listing(labels)}, but it is declared at "
        f"{listing(vector.points)}. Return it at those points, or as a plain array if the labels mean nothing."
    )


def _line(error: Exception) -> str:
    """The innermost line of the traceback that is not in an installed library."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [f for f in frames if Path(f.filename).is_file() and "site-packages" not in f.filename]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


def _name(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))
