"""A feature that the user's own function computes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from attrs import field, frozen

from fshm.domain.arrays import Floats
from fshm.domain.errors import InputError
from fshm.domain.names import as_names, listing
from fshm.domain.parts.calling import call


@frozen(eq=False)
class Custom:
    """Columns from a function, such as ``Custom(lambda f1, f2: f2 - f1, "gap")``.

    Attributes:
        function: takes each of ``needs`` by keyword, and returns one value or a mapping of ``columns``. It
            never sees a row with a missing value. A saved classifier does not hold it: hand it back with
            ``load(path, features=[...])``.
        columns: the names that it produces; by default the function's own name.
        needs: the columns that it reads; by default its arguments that have no default.
        vectorized: whether it takes arrays of rows, and treats each row alone. Otherwise it takes numbers.
    """

    function: Callable[..., Any] | None
    columns: tuple[str, ...] = field(converter=as_names)
    needs: tuple[str, ...] = field(converter=as_names)
    vectorized: bool = False

    @columns.default
    def _own_name(self) -> str:
        name = str(getattr(self.function, "__name__", ""))
        if not name.isidentifier():
            raise InputError("Name what the function computes, as in Custom(lambda f1, f2: f2 - f1, 'gap').")
        return name

    @needs.default
    def _own_arguments(self) -> tuple[str, ...]:
        arguments = inspect.signature(self.function).parameters.values() if callable(self.function) else ()
        return tuple(a.name for a in arguments if a.default is a.empty and a.kind is not a.VAR_KEYWORD)

    def __attrs_post_init__(self) -> None:
        if not (self.needs and self.columns and (self.function is None or callable(self.function))):
            raise InputError(
                "Custom takes a function whose arguments are named after the columns that it reads, or that "
                "takes **columns, with needs=[...]."
            )

    def compute(self, readings: Mapping[str, Floats]) -> dict[str, Floats]:
        if self.function is None:
            raise InputError(
                f"{listing(self.columns)} comes from your own function, which a saved file does not hold. "
                "Hand it back with load(path, features=[Custom(...)])."
            )
        given = np.stack([readings[name] for name in self.needs]).astype(np.float64)
        complete = np.isfinite(given).all(axis=0)
        results = {name: np.full(complete.shape, np.nan) for name in self.columns}
        if complete.any():
            arguments = dict(zip(self.needs, given[:, complete], strict=True))
            shapes = dict.fromkeys(self.columns, ())
            found = call(
                self.function, arguments, shapes, {}, int(complete.sum()), vectorized=self.vectorized
            )
            for name, column in results.items():
                column[complete] = found[name]
        return results
