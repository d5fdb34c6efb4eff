"""Slips in a table of tests that a discrepancy would otherwise learn as if they were physics."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fshm.domain.arrays import Floats, evenly
from fshm.domain.curves.measured import read_tests
from fshm.domain.distributions import draw
from fshm.domain.errors import InputError, SimulatorError
from fshm.domain.names import listing
from fshm.domain.parts.simulator import Simulator

if TYPE_CHECKING:
    from fshm.domain.emulation.forward import Forward
    from fshm.domain.parts.subsystem import SubSystem

_DOUBTFUL, _OTHER_UNITS = 2, 20
"""Factors between the tests and the simulator, at the draw of the prior that comes closest to them."""
_ALIKE = 0.8  # the cosine between them
_SETTINGS, _DRAWS = 12, 48


def check_test_settings(simulator: Simulator, tests: pd.DataFrame, what: str) -> None:
    """Refuse inputs far from their declared range."""
    for name, values in simulator.values(tests, simulator.inputs, what).items():
        low, high = simulator.bounds[name]
        # An input that was held still in runs made elsewhere has no width of its own.
        width = max(high - low, 0.1 * abs(high))
        beyond = np.maximum(low - values, values - high)
        too_small = 0 < np.abs(values).max() < beyond.min()  # for a range that starts just above zero
        if beyond.max() > width or too_small:
            ends = " to ".join(dict.fromkeys(f"{end:.4g}" for end in (values.min(), values.max())))
            raise InputError(
                f"{name!r} is {ends} in {what}, far outside its range of {low:g} to {high:g}. Check its units, "
                "or widen the range in the Simulator."
            )


def doubts_about_tests(part: "SubSystem", forward: "Forward") -> Iterator[str]:
    """A sentence for each likely slip in a part's tests. One that is beyond doubt is refused."""
    simulator, tests = part.simulator, part.observations
    if tests is None:
        return
    if unread := [name for name in (*simulator.parameters, *simulator.scatter) if name in tests]:
        yield (
            f"The tests of {part.name!r} give {listing(unread)}, which is not read: a parameter is calibrated, and "
            "scatter is drawn. If it is known in each test, declare it in inputs; otherwise drop the column."
        )
    if part.discrepancy.rho == 1:
        yield from _odd_scales(part, tests, forward)


def _odd_scales(part: "SubSystem", tests: pd.DataFrame, forward: "Forward") -> Iterator[str]:
    """Tests that follow the simulator on a scale that its priors cannot reach. Those far beyond are refused."""
    simulator = part.simulator
    rows, readings = read_tests(simulator, tests)
    chosen = np.unique(evenly(len(rows), _SETTINGS))
    rng, laws = np.random.default_rng(0), simulator.parameters | simulator.scatter
    draws, settings = _DRAWS if laws else 1, simulator.values(rows.iloc[chosen], simulator.inputs)
    values = {name: np.tile(x, draws) for name, x in settings.items()}
    values |= {name: draw(law, draws, rng).repeat(len(chosen)) for name, law in laws.items()}
    try:
        outputs = forward.mean(values, draws * len(chosen))
    except SimulatorError:
        return
    for name, found in sorted(readings.items()):
        read = np.isin(found.test, chosen)
        test, point = np.searchsorted(chosen, found.test[read]), found.position[read].round().astype(np.intp)
        simulated = outputs[name].reshape(draws, len(chosen), -1)[:, test, point]
        simulated = simulated[np.isfinite(simulated).all(axis=1)]
        names = (name, *simulator.vectors[name].columns) if name in simulator.vectors else (name,)
        allowed = max(part.noise.get(one, 0) + (part.discrepancy.size_of(one) or 0) for one in names)
        if simulated.size and (factor := _rescaling(found.value[read], simulated, allowed)):
            closest = ", even at the closest values in its priors" * bool(simulator.parameters)
            message = (
                f"The tests of {name!r} in {part.name!r} are {factor:.3g} times what its simulator gives{closest}. "
                f"Check the units{' and the priors' * bool(closest)}. If the simulator's error really is so large, "
                "state its size with SubSystem(discrepancy=)."
            )
            if max(factor, 1 / factor) > _OTHER_UNITS:
                raise InputError(message)
            yield message


def _rescaling(measured: Floats, simulated: Floats, allowed: float) -> float | None:
    """The least factor from ``simulated`` (draws, tests) to ``measured``, if it is large and beyond ``allowed``."""
    size, sizes = np.sqrt(np.mean(measured**2)), np.sqrt(np.mean(simulated**2, axis=1))
    closest = np.clip(size, sizes.min(), sizes.max())
    if not (size and sizes.all()) or 1 / _DOUBTFUL <= size / closest <= _DOUBTFUL:
        return None
    # Tests that are mostly noise, or of another shape, say nothing of their units.
    alike = np.abs(simulated @ measured) / (len(measured) * size * sizes)
    return float(size / closest) if alike.max() > _ALIKE and abs(size - closest) > 5 * allowed else None
