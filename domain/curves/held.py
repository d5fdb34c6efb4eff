"""An emulator whose variance is held at its average near the best fit, for the sampler.

Among many runs the variance changes little from point to point, and costs far more than the mean. Among hundreds
of wavelet coefficients it would draw the parameters to the corners of the design, where a wide emulator error
can pass for the discrepancy.
"""

import numpy as np
from attrs import asdict, evolve, field, frozen

from fshm.domain.arrays import Floats, Values
from fshm.domain.curves.bases import Wavelets
from fshm.domain.curves.coregional import Coregionalised
from fshm.domain.emulation.forward import Forward
from fshm.domain.emulation.independent import Independent, OneOutput
from fshm.domain.emulation.model import Model
from fshm.domain.gp.posterior import Posterior
from fshm.domain.gp.process import Process, ReducedProcess

MANY_RUNS = 300


@frozen(eq=False)
class _Held(Posterior):
    variance: float = field(kw_only=True)

    def marginal(self, x: Floats) -> tuple[Floats, Floats]:
        return self.warped_mean(x), np.full(len(x), self.variance)


def with_held_variance(forward: Forward, typical: Values) -> Forward:
    """``forward``, held where it has ``MANY_RUNS`` or wavelets. The average is over the ``typical`` points."""
    emulator = forward.emulator
    if emulator is None:
        return forward
    many, points = len(emulator.x) >= MANY_RUNS, forward.encoded(typical)

    def process(exact: Process) -> Process:
        variance = float(exact.posterior.marginal(points)[1].mean())
        held = _Held(**asdict(exact.posterior, recurse=False), variance=variance)
        return ReducedProcess(held, exact.leave_one_out())

    def model(exact: Model) -> Model:
        if isinstance(exact, Independent):
            return evolve(exact, models=tuple(map(model, exact.models)))
        if isinstance(exact, Coregionalised) and (many or isinstance(exact.basis, Wavelets)):
            return evolve(exact, processes=tuple(map(process, exact.processes)))
        return (
            evolve(exact, process=process(exact.process)) if many and isinstance(exact, OneOutput) else exact
        )

    return evolve(forward, emulator=evolve(emulator, model=model(emulator.model)))
