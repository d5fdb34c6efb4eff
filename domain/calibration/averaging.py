"""Choosing among simulators of one part, and averaging over them (Gardner's thesis, eq. 7.1)."""

from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from fshm.domain.arrays import Floats, Ints, Values
from fshm.domain.calibration.calibration import Calibration
from fshm.domain.calibration.predicting import new_measurement
from fshm.domain.calibration.weights import log_sum, resample
from fshm.domain.display import Summarised
from fshm.domain.distributions import draw
from fshm.domain.emulation.forward import Forward
from fshm.domain.integration.part import Draws
from fshm.domain.parts.subsystem import SubSystem
from fshm.domain.prediction import Prediction
from fshm.domain.tables import Table


@frozen(eq=False)
class ModelAverage(Summarised):
    """Candidate simulators of one part, each weighted by its posterior probability. It is a ``FittedPart``.

    Attributes:
        subsystem: the part that it stands for in a structure.
        calibrations: of each candidate, by name.
        log_priors: of the candidates, in the same order.
        chosen: for each row of ``samples``, the position of the candidate that it uses.
    """

    subsystem: SubSystem
    calibrations: dict[str, Calibration] = field(repr=False)
    log_priors: Floats = field(repr=False)
    chosen: Ints = field(repr=False)

    @classmethod
    def of(
        cls, part: SubSystem, calibrations: dict[str, Calibration], priors: Floats, rng: np.random.Generator
    ) -> Self:
        """Share the draws among the candidates. Every calibration has as many draws as the others."""
        unshared = cls(part, calibrations, np.log(priors / priors.sum()), np.empty(0, dtype=np.intp))
        rows = len(next(iter(calibrations.values())).samples)
        return evolve(unshared, chosen=rng.permutation(resample(unshared._log_posterior, rows, rng)))

    @property
    def log_evidence(self) -> "pd.Series[float]":
        """The log probability of the tests under each candidate, up to a common constant."""
        return pd.Series({name: each.log_evidence for name, each in self.calibrations.items()}, dtype=float)

    @property
    def probabilities(self) -> "pd.Series[float]":
        """Each candidate's posterior probability."""
        return pd.Series(np.exp(self._log_posterior), index=list(self.calibrations))

    @property
    def bayes_factors(self) -> pd.DataFrame:
        """The evidence for the row's candidate over that for the column's."""
        evidence, names = self.log_evidence.to_numpy(), list(self.calibrations)
        with np.errstate(over="ignore"):
            return pd.DataFrame(np.exp(evidence[:, None] - evidence), names, names)

    @property
    def best(self) -> Calibration:
        """The calibration of the most probable candidate."""
        return list(self.calibrations.values())[int(self._log_posterior.argmax())]

    @property
    def forward(self) -> Forward:
        """The simulator of ``subsystem``, which is the first candidate, or its emulator."""
        return next(iter(self.calibrations.values())).forward

    @property
    def _log_posterior(self) -> Floats:
        joint = self.log_evidence.to_numpy() + self.log_priors
        return np.asarray(joint - log_sum(joint))

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The parameters of ``subsystem``. A row takes those of its own candidate, where that has them."""
        samples = next(iter(self.calibrations.values())).samples.copy()
        for number, each in enumerate(self.calibrations.values()):
            common = samples.columns.intersection(each.samples.columns)
            samples.loc[self.chosen == number, common] = each.samples.loc[self.chosen == number, common]
        return samples

    def realise(self, values: Values, draws: Draws) -> Values:
        """Every output of a real specimen, from the candidate that each draw uses."""
        outputs: Values = {}
        for number, each, rows in self._shares(draws.index):
            own = evolve(draws, index=draws.index[rows], shared=draws.shared + number, own=draws.own + number)
            given = self._arguments(each, values, rows, own)
            for name, output in each.realise(given, own).items():
                outputs.setdefault(name, np.empty((len(draws.index), *output.shape[1:])))[rows] = output
        return outputs

    def noise(self, values: Values, outputs: Values, index: Ints, seed: int) -> Values:
        """Draws of the measurement error of each tested output, where it is known."""
        guessed = {name for each in self.calibrations.values() for name in each.guessed_noise}
        return {
            name: e for name, e in self._noise(values, outputs, index, seed).items() if name not in guessed
        }

    def predict(self, table: Table, *, seed: int = 0) -> Prediction:
        """A new measurement on a new specimen. The candidates' disagreement counts under "parameters"."""
        return new_measurement(self, table, self._noise, (), seed)

    def _noise(self, values: Values, outputs: Values, index: Ints, seed: int) -> Values:
        errors: Values = {}
        for number, each, rows in self._shares(index):
            given, true = (
                {name: column[rows] for name, column in table.items()} for table in (values, outputs)
            )
            for name, error in each.correction.noise(given, true, index[rows], seed + number).items():
                errors.setdefault(name, np.zeros_like(outputs[name]))[rows] = error
        return errors

    def _shares(self, index: Ints) -> list[tuple[int, Calibration, Ints]]:
        rows = [np.flatnonzero(self.chosen[index] == number) for number in range(len(self.calibrations))]
        return [(k, each, rows[k]) for k, each in enumerate(self.calibrations.values()) if len(rows[k])]

    def _arguments(self, each: Calibration, values: Values, rows: Ints, draws: Draws) -> Values:
        """A candidate's arguments. Scatter that only it has is drawn here, for this placement alone."""
        simulator, rng = each.subsystem.simulator, np.random.default_rng([draws.own, 3])
        given = {name: values[name][rows] for name in simulator.inputs}
        given |= {name: each.samples[name].to_numpy(np.float64)[draws.index] for name in simulator.parameters}
        for name, law in simulator.scatter.items():
            if name in self.subsystem.simulator.scatter:
                given[name] = values[name][rows]
            else:
                given[name] = (
                    draw(law, len(rows), rng)
                    if "scatter" in draws.varying
                    else np.full(len(rows), law.median())
                )
        return given

    @property
    def method(self) -> str:
        """How the part was calibrated."""
        return f"{self.best.method}, averaged over {len(self.calibrations)} simulators"

    @property
    def notes(self) -> tuple[str, ...]:
        """Those of the most probable candidate."""
        return self.best.notes

    def headline(self) -> str:
        shares = self.probabilities
        return f"Of {len(shares)} simulators, {shares.idxmax()!r} has probability {shares.max():.2f}"

    def summary(self) -> pd.DataFrame:
        against_best = self.bayes_factors[self.log_evidence.idxmax()]
        columns = {
            "log evidence": self.log_evidence,
            "Bayes factor": against_best,
            "probability": self.probabilities,
        }
        return pd.DataFrame(columns)
