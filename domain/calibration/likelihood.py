"""The likelihood of a part's parameters, given all its tests."""

from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, frozen
from scipy.special import ndtr

from fshm.domain.arrays import Floats
from fshm.domain.calibration.correction import DiscrepancyFunction, LearntCorrection, OutputErrors
from fshm.domain.calibration.error_model import ErrorModel, soft_ratio
from fshm.domain.calibration.hypotheses import error_models
from fshm.domain.calibration.mixture import Mixture, from_posterior, from_prior
from fshm.domain.calibration.moments import prior_moments
from fshm.domain.calibration.priors import even_normals
from fshm.domain.calibration.readings import input_box
from fshm.domain.calibration.response import Response
from fshm.domain.calibration.sketch import Sketch
from fshm.domain.calibration.specimens import noise_correlation, specimen_correlations
from fshm.domain.calibration.weights import log_sum

_JUDGES = 128  # draws of the parameters over which sets of hyperparameters are judged
_ROUGH, _FINE = 0.01, 0.003  # a sketch's error, as a share of the outputs' spread over the draws
_GAUGES = 3  # settings of a sketch at which the emulator's variance, the dear part, is worked out
_MATTERS = 0.02  # the share of the variance above which the emulator's error is followed from draw to draw


@frozen(eq=False)
class OutputLikelihood:
    """One output's factor in the likelihood. ``models`` holds the hypotheses, additive ones first."""

    models: tuple[ErrorModel, ...]
    mixture: Mixture

    @cached_property
    def _emulator_axes(self) -> tuple[Floats, Floats] | None:
        """Whiteners that also make the emulator's covariance diagonal, and its share along each axis."""
        whitener, emulator = self.mixture.whitener, self.models[0].reference.emulator
        shares = whitener @ emulator @ whitener.mT
        if np.trace(shares, axis1=1, axis2=2).mean() < _MATTERS:
            return None
        shares, axes = np.linalg.eigh(shares)
        return axes.mT @ whitener, shares.clip(0, 1)

    @property
    def follows_emulator(self) -> bool:
        """Whether the emulator's error is large enough for its changes with the parameters to matter."""
        return bool(self.models[0].reference.emulator.any()) and self._emulator_axes is not None

    def log_density(self, simulated: Floats, variance: Floats | None = None) -> Floats:
        """For each draw (draws, settings). The emulator's covariance is scaled to each draw's own ``variance``."""
        if variance is None or not self.follows_emulator or self._emulator_axes is None:
            return log_sum(self.mixture.log_terms(simulated))
        (whitener, shares), densities = self._emulator_axes, []
        excess = np.maximum(variance.sum(axis=1) / np.trace(self.models[0].reference.emulator), 1e-3) - 1
        for white in self.mixture.whitened(simulated, whitener):
            spread, excess = 1 + excess[: len(white), None, None] * shares, excess[len(white) :]
            white *= white
            white /= spread
            white += np.log(spread, out=spread)
            densities.append(log_sum(self.mixture.log_constant - white.sum(axis=2) / 2))
        return np.concatenate(densities)

    def errors(self, simulated: Floats, anchors: Floats, rng: np.random.Generator) -> OutputErrors:
        """The output's errors for each draw of the parameters, whose outputs are ``simulated``."""
        used, chosen = np.unique(self.mixture.choose(simulated, rng), return_inverse=True)
        scales, model = self.mixture.scales[used], self.models[0]
        reference, read = model.reference, model.read
        residuals = self.mixture.means[used][chosen] - simulated
        # A relative discrepancy is conditioned as a share of each draw's own simulated output.
        gain = soft_ratio(simulated, reference.mean, model.resolution)
        crosses_zero = np.abs(gain) <= 0.02 * np.median(np.abs(gain), axis=1, keepdims=True)
        residuals /= np.where(scales.relative[chosen, None] & ~crosses_zero, gain, 1)
        function = DiscrepancyFunction(
            scales,
            model.points,
            anchors,
            reference.mean,
            self.mixture.sampling[used],
            chosen,
            residuals,
        )
        likelier = self.models[-1 if scales.relative[chosen].mean() > 0.5 else 0]
        least = float(read.cells.centre.min()) if reference.positive else None
        return OutputErrors(
            function, likelier.repeats[0], read.cells.shape, read.level, least, reference.loading
        )


@frozen(eq=False)
class PartLikelihood:
    """The likelihood of the parameters, with the discrepancy, specimens and noise integrated out.

    The outputs are taken to be independent, given the parameters.
    """

    response: Response
    outputs: dict[str, OutputLikelihood]
    sketch: Sketch | None

    @classmethod
    def rough(cls, response: Response, theta: Floats, rng: np.random.Generator) -> Self:
        """With hyperparameters from their prior, given draws ``theta`` that may lie far from the posterior."""
        simulated, variance = response(theta)
        response, models = error_models(response, theta, simulated, rng)
        outputs = {name: OutputLikelihood(rivals, from_prior(rivals, rng)) for name, rivals in models.items()}
        return cls(response, outputs, _sketch(response, simulated, variance, _ROUGH))

    def refined(self, theta: Floats, rng: np.random.Generator) -> Self:
        """With hyperparameters from their posterior, given draws ``theta`` from the posterior under this one."""
        theta = theta[:: -(-len(theta) // _JUDGES)]
        simulated, variance = self.response(theta)
        worked = ~np.isnan(simulated).any(axis=(1, 2))
        response, models = error_models(self.response, theta, simulated, rng)
        outputs = {}
        for k, (name, forms) in enumerate(models.items()):
            own = _at_tests(simulated[worked], forms[0], k)
            outputs[name] = OutputLikelihood(
                forms, from_posterior(forms, own, self.outputs[name].log_density(own), rng)
            )
        return type(self)(response, outputs, _sketch(response, simulated, variance, _FINE))

    def modular(self, rng: np.random.Generator) -> Self:
        """With hyperparameters chosen while the parameters range over their prior (section 5.2.2)."""
        outputs = {}
        for (name, output), (mean, spread) in zip(
            self.outputs.items(), prior_moments(self.response, rng), strict=True
        ):
            at, reference = output.models[0].read.at, output.models[0].reference
            # The sets are judged with the emulator's error averaged over the prior, in place of the typical one.
            widening = spread[np.ix_(at, at)] - reference.emulator
            sets = from_posterior(
                output.models, (mean[at] + reference.shift)[None], np.zeros(1), rng, widening
            )
            outputs[name] = OutputLikelihood(output.models, sets)
        return evolve(self, outputs=outputs, sketch=None)

    def log_density(self, theta: Floats, doubt: bool = True) -> Floats:
        """The log likelihood of each row of ``theta``; NaN where the simulator fails.

        Without ``doubt``, the emulator's error is held at its typical size, which costs far less.
        """
        simulated, variance = self._simulate(theta, doubt and self.follows_emulator)
        total = np.zeros(len(theta))
        with np.errstate(over="ignore", invalid="ignore"):
            for k, output in enumerate(self.outputs.values()):
                model = output.models[0]
                own = None if variance is None else variance[:, model.read.at, k]
                total += output.log_density(_at_tests(simulated, model, k), own)
        return total

    @property
    def follows_emulator(self) -> bool:
        """Whether the emulator's error matters to any output."""
        return any(output.follows_emulator for output in self.outputs.values())

    def _simulate(self, theta: Floats, doubt: bool) -> tuple[Floats, Floats | None]:
        if self.sketch is None:
            return self.response(theta, doubt=doubt)
        kept = self.response.readings.settings[self.sketch.kept]
        variance = self.response(theta, kept[:_GAUGES])[1] if doubt else None
        return self.sketch.expand(self.response(theta, kept, doubt=False)[0], variance)

    def simulated(self, theta: Floats) -> dict[str, Floats]:
        """Each output (draws, its tested settings) of an average specimen, before correction."""
        _, first, position = np.unique(theta, axis=0, return_index=True, return_inverse=True)
        simulated = self._simulate(theta[first], doubt=False)[0][position.ravel()]
        return {
            name: _at_tests(simulated, out.models[0], k) for k, (name, out) in enumerate(self.outputs.items())
        }

    def correction(
        self, theta: Floats, simulated: dict[str, Floats], rng: np.random.Generator
    ) -> LearntCorrection:
        """The correction that goes with posterior draws ``theta``, whose outputs are ``simulated``."""
        readings = self.response.readings
        simulator = readings.subsystem.simulator
        # Among repeats on new specimens, the scatter would be mistaken for correlation of the noise.
        mixed = simulator.scatter and any(read.specimen is None for read in readings.outputs.values())
        anchors = _anchors(len(simulator.inputs), rng)
        errors = {name: out.errors(simulated[name], anchors, rng) for name, out in self.outputs.items()}
        growths = [float(each.function.scales.spread_growth.mean()) for each in errors.values()]
        return LearntCorrection(
            tuple(simulator.inputs),
            input_box(simulator),
            errors,
            self.response.rho(theta),
            specimen_correlations(readings, growths, [each.loading for each in errors.values()]),
            np.eye(len(self.outputs)) if mixed else noise_correlation(readings),
        )


def _sketch(
    response: Response, simulated: Floats, variance: Floats | None, tolerance: float
) -> Sketch | None:
    cheap = response.forward.emulator is None and response.forward.simulator.vectorized
    return None if cheap else Sketch.fit(simulated, variance, tolerance)


def _at_tests(simulated: Floats, model: ErrorModel, column: int) -> Floats:
    return simulated[:, model.read.at, column] + model.reference.shift


def _anchors(inputs: int, rng: np.random.Generator) -> Floats:
    if inputs == 1:
        return np.linspace(-0.5, 0.5, 12)[:, None]
    return np.asarray(ndtr(even_normals(32, inputs, rng)) - 0.5) if inputs else np.empty((0, 0))
