"""A simulator in the form that Monte Carlo can afford: called directly, or through its emulator."""

from typing import TYPE_CHECKING

import numpy as np
from attrs import frozen

from fshm.domain.arrays import Floats, Values
from fshm.domain.errors import InputError, SimulatorError
from fshm.domain.names import listing
from fshm.domain.parts.simulator import Simulator
from fshm.domain.parts.vector import unflatten

if TYPE_CHECKING:
    from fshm.domain.emulation.emulator import Emulator

_PIECES = 8


@frozen(eq=False)
class Forward:
    """Evaluates a simulator on many rows. Without an ``emulator`` it calls the function itself."""

    simulator: Simulator
    emulator: "Emulator | None" = None

    def predict(self, values: Values, rows: int) -> tuple[Values, Values | None]:
        """The mean of every output, and its variance (``None`` where the function is called itself).

        A row where the simulator fails, or is expected to, is NaN.
        """
        if self.emulator is None:
            return self._call(values, rows), None
        mean, variance = self.emulator.predict_array(_points(self.emulator, values))
        return self._named(mean), self._named(variance)

    def mean(self, values: Values, rows: int) -> Values:
        """The means of ``predict`` alone, which cost far less from an emulator of many runs."""
        if self.emulator is None:
            return self._call(values, rows)
        return self._named(self.emulator.mean_array(_points(self.emulator, values)))

    def encoded(self, values: Values) -> Floats:
        """The points (rows, columns), as the emulator's model takes them."""
        points = np.column_stack([values[name] for name in self.simulator.arguments])
        return points if self.emulator is None else self.emulator.layout.encode(points)

    def draw(self, values: Values, rows: int, seed: int | None) -> Values:
        """Every output with a draw of the emulator's error, or without it where ``seed`` is ``None``.

        For one seed, row r errs by the same number of standard deviations at any input, so that the
        placements of a part share one error. An output that was positive in every run stays positive.
        """
        mean, variance = self.predict(values, rows)
        if self.emulator is None or variance is None or seed is None:
            return mean
        rng, least, drawn = np.random.default_rng(seed), self._named(self.emulator.y.min(axis=0)[None]), {}
        for name, centre in mean.items():
            error = (np.sqrt(variance[name]).T * rng.standard_normal(rows)).T
            shrinks = (least[name] > 0) & (centre > 0) & (error < 0)
            ratio = np.divide(error, centre, out=np.zeros_like(error), where=shrinks)
            drawn[name] = np.where(shrinks, centre / (1 - ratio + ratio**2), centre + error)
        return drawn

    def _named(self, matrix: Floats) -> Values:
        return unflatten(matrix, self.simulator.output_names, self.simulator.vectors)

    def _call(self, values: Values, rows: int) -> Values:
        simulator = self.simulator
        if not simulator.arguments:
            return {name: once.repeat(rows, axis=0) for name, once in simulator.evaluate({}, 1).items()}
        try:
            return simulator.evaluate(values, rows)
        except SimulatorError:
            if not rows or (outputs := self._call_in_pieces(values, rows)) is None:
                raise
            return outputs

    def _call_in_pieces(self, values: Values, rows: int) -> Values | None:
        """The outputs with NaN where the function raises, or ``None`` if it does at every row."""
        outputs, worked = self._named(np.full((rows, len(self.simulator.columns)), np.nan)), False
        spoilt = [np.arange(rows)]
        while spoilt:
            whole = spoilt.pop()
            for piece in np.array_split(
                whole, min(_PIECES, len(whole)) if self.simulator.vectorized else rows
            ):
                try:
                    some = self.simulator.evaluate({name: column[piece] for name, column in values.items()})
                except SimulatorError:
                    spoilt += [piece] if len(piece) > 1 else []
                    continue
                worked = True
                for name, column in outputs.items():
                    column[piece] = some[name]
        return outputs if worked else None


def _points(emulator: "Emulator", values: Values) -> Floats:
    if vectors := [name for name in emulator.inputs if values[name].ndim > 1]:
        raise InputError(
            f"{listing(vectors)} is fed a vector, but an emulated simulator takes one number for each "
            "input. Pass the vector's values as separate inputs, or set emulated=False."
        )
    return np.column_stack([values[name] for name in emulator.inputs])
