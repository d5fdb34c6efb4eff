"""A physics model, with the meaning of each of its arguments."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from fshm.domain.arrays import Floats, Values
from fshm.domain.display import Summarised
from fshm.domain.distributions import Distribution, as_distribution, span
from fshm.domain.errors import InputError
from fshm.domain.names import as_names, listing, repeated, require_known
from fshm.domain.parts.calling import Shapes, call, check_signature
from fshm.domain.parts.coverage import covered_range
from fshm.domain.parts.vector import Vector, flatten
from fshm.domain.scalars import as_positive
from fshm.domain.tables import Table, as_frame, numeric, select

Range: TypeAlias = tuple[float, float] | tuple[str, ...]

RESERVED = ("error", "chain", "specimen", "state", "prior")
"""Columns that fshm adds to tables, and which therefore cannot name a quantity."""


def _as_ranges(inputs: Mapping[str, Any] | None) -> dict[str, Range]:
    if not isinstance(inputs, Mapping | None):
        raise InputError(f"inputs maps each name to its range (low, high), not {inputs!r}.")
    return {name: _as_range(name, given) for name, given in (inputs or {}).items()}


def _as_range(name: str, given: Any) -> Range:
    ends = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else ()
    if ends and all(isinstance(end, str) for end in ends):
        return tuple(dict.fromkeys(map(str, ends)))
    if len(ends) != 2 or not all(np.isreal(end) for end in ends) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise InputError(
            f"The input {name!r} needs a finite range (low, high) with low < high, or the labels of its "
            f"categories, not {given!r}."
        )
    return float(ends[0]), float(ends[1])


def categories_among(inputs: Mapping[str, Range]) -> dict[str, tuple[str, ...]]:
    """The labels of each input that is categorical."""
    return {name: tuple(map(str, ends)) for name, ends in inputs.items() if isinstance(ends[0], str)}


def _as_distributions(given: Mapping[str, Distribution] | None) -> dict[str, Distribution]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"parameters and scatter map each name to a scipy distribution, not {given!r}.")
    return {name: as_distribution(law, repr(name)) for name, law in (given or {}).items()}


def _as_outputs(outputs: str | Vector | Iterable[str | Vector]) -> tuple[str | Vector, ...]:
    return (outputs,) if isinstance(outputs, str | Vector) else tuple(outputs)


@frozen(eq=False)
class Simulator(Summarised):
    """A function of named arguments that returns named outputs.

    Attributes:
        function: takes every input, parameter and scatter quantity by keyword and returns a mapping of output
            to value. ``None`` for a simulator that runs elsewhere.
        inputs: what the engineer or another part sets, each with its range (low, high) or its category labels.
        parameters: unknown constants with their priors. They are calibrated.
        scatter: quantities that differ between specimens. They are propagated, not calibrated.
        outputs: names of numbers, or ``Vector`` objects.
        vectorized: whether ``function`` takes arrays of rows. Otherwise it is called once for each row.
        emulated: forces the choice between calling ``function`` and emulating it, which is otherwise made
            from its speed.
        time_limit: seconds for each call. The function then runs in a child process, so that a hang or a crash
            is only a failed run, and it is always emulated.
        runs: runs made elsewhere.
    """

    function: Callable[..., Any] | None
    inputs: dict[str, Range] = field(default=None, converter=_as_ranges)
    parameters: dict[str, Distribution] = field(default=None, converter=_as_distributions)
    scatter: dict[str, Distribution] = field(default=None, converter=_as_distributions)
    outputs: tuple[str | Vector, ...] = field(default=(), converter=_as_outputs)
    vectorized: bool = False
    emulated: bool | None = None
    time_limit: float | None = None
    runs: pd.DataFrame | None = field(default=None, repr=False)

    def __attrs_post_init__(self) -> None:
        if not self.outputs:
            raise InputError("A simulator needs outputs=[...], the names under which it returns its results.")
        names = [*self.arguments, *self.output_names]
        if odd := [name for name in names if not isinstance(name, str) or not name]:
            raise InputError(f"Every quantity is named by text, not {odd[0]!r}.")
        if twice := repeated(names):
            raise InputError(f"The simulator uses {listing(twice)} in two roles. Give each name one.")
        if taken := [name for name in names if name in RESERVED]:
            raise InputError(f"{listing(taken)} is a column that fshm writes itself. Choose another name.")
        if self.time_limit is not None:
            as_positive(self.time_limit, "time_limit, in seconds,")
        if self.function is not None:
            check_signature(self.function, self.arguments)

    @classmethod
    def from_runs(
        cls,
        table: Table,
        inputs: Iterable[str] | Mapping[str, Any] = (),
        parameters: Mapping[str, Distribution] | None = None,
        outputs: str | Vector | Iterable[str | Vector] = (),
        scatter: Mapping[str, Distribution] | None = None,
    ) -> Self:
        """A simulator known only by its runs. Inputs given as bare names take the range that the runs cover."""
        if not isinstance(inputs, Mapping):
            names = as_names(inputs)
            settings = numeric(table, names, "the runs")
            if not len(settings):
                raise InputError("The table of runs is empty. Give a row for each run.")
            inputs = dict(zip(names, map(covered_range, settings.T), strict=True))
        return cls(None, inputs, parameters, scatter, outputs).with_runs(table)

    def with_runs(self, table: Table) -> Self:
        """This simulator with more runs. A run whose outputs are missing counts as a failure."""
        frame = as_frame(table, "the runs")
        settings = self.table(self.values(frame, what="the runs"))
        results = pd.DataFrame(numeric(frame, self.columns, "the runs", finite=False), columns=self.columns)
        runs = pd.concat([settings, results], axis="columns")
        return evolve(self, runs=pd.concat([self.runs, runs], ignore_index=True))

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        """Every name that the function takes: inputs, then parameters, then scatter."""
        return (*self.inputs, *self.parameters, *self.scatter)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        """The outputs' names, with one name for each vector."""
        return tuple(output.name if isinstance(output, Vector) else output for output in self.outputs)

    @cached_property
    def vectors(self) -> dict[str, Vector]:
        """The outputs that are vectors."""
        return {output.name: output for output in self.outputs if isinstance(output, Vector)}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The outputs' columns in a table, with one column for each point of a vector."""
        return tuple(c for out in self.outputs for c in (out.columns if isinstance(out, Vector) else [out]))

    @cached_property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The labels of each categorical input. In ``Values`` such an input holds its label's position."""
        return categories_among(self.inputs)

    @cached_property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """The box over which the simulator is designed and emulated, for every argument."""
        inputs = {
            name: (0.0, len(ends) - 1.0) if name in self.categories else (float(ends[0]), float(ends[1]))
            for name, ends in self.inputs.items()
        }
        return inputs | {name: span(law) for name, law in (self.parameters | self.scatter).items()}

    def values(self, table: Table, names: Iterable[str] | None = None, what: str = "the table") -> Values:
        """The arguments ``names`` (by default all) from a user's table, checked."""
        frame, values = as_frame(table, what), {}
        for name in self.arguments if names is None else names:
            if labels := self.categories.get(name):
                given = select(frame, [name], what)[name].astype(str)
                require_known(given.unique(), labels, f"a category of {name!r}")
                values[name] = pd.Index(labels).get_indexer(pd.Index(given)).astype(np.float64)
            else:
                values[name] = numeric(frame, [name], what)[:, 0]
        return values

    def table(self, values: Values) -> pd.DataFrame:
        """A user's table from arguments, outputs or both: the inverse of ``values``."""
        frame = flatten(values, self.vectors)
        for name in self.categories.keys() & values.keys():
            frame[name] = self._labels(name, values[name])
        return frame

    def evaluate(self, values: Values, rows: int | None = None) -> Values:
        """Call the function here and now. ``rows`` is needed only where there are no arguments.

        An exception becomes a ``SimulatorError``; outputs that are not finite are passed on as they are.
        """
        if self.function is None:
            raise InputError(
                "This simulator has no function to call. Make its runs elsewhere and add them with "
                ".with_runs(table), or, if it was loaded from a file, pass load(path, simulator=...)."
            )
        rows = len(next(iter(values.values()))) if rows is None else rows
        return call(
            self.function, self.labelled(values), self.shapes, self.vectors, rows, vectorized=self.vectorized
        )

    def labelled(self, values: Values) -> dict[str, Any]:
        """The arguments as the function takes them, with each category by its label."""
        return {
            name: self._labels(name, values[name]) if name in self.categories else values[name]
            for name in self.arguments
        }

    @cached_property
    def shapes(self) -> Shapes:
        """The shape of each output in one row."""
        return {n: (len(self.vectors[n].points),) if n in self.vectors else () for n in self.output_names}

    def _labels(self, name: str, positions: Floats) -> Any:
        return np.asarray(self.categories[name], dtype=object)[np.rint(positions).astype(np.intp)]

    def summary(self) -> pd.DataFrame:
        roles = {"input": self.inputs, "parameter": self.parameters, "scatter": self.scatter}
        rows = {name: (role, *self.bounds[name]) for role, names in roles.items() for name in names}
        rows |= dict.fromkeys(self.output_names, ("output", np.nan, np.nan))
        return pd.DataFrame.from_dict(rows, orient="index", columns=["role", "low", "high"])
