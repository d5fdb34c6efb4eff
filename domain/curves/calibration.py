"""The result of calibrating on curves or on joint outputs."""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from attrs import field, frozen

from fshm.domain.arrays import Floats, Seed, Values, child_seed, one_thread
from fshm.domain.calibration.calibration import Calibration
from fshm.domain.curves.bases import at_positions
from fshm.domain.curves.correction import CurveCorrection
from fshm.domain.curves.derived import Derived
from fshm.domain.curves.features import of_curve
from fshm.domain.curves.field import Field
from fshm.domain.curves.measured import read_tests
from fshm.domain.curves.readings import Readings
from fshm.domain.curves.series import Series, numbered_series
from fshm.domain.distributions import draw
from fshm.domain.errors import InputError
from fshm.domain.features.feature import Feature
from fshm.domain.integration.part import Draws
from fshm.domain.names import listing, require_known
from fshm.domain.parts.vector import Vector
from fshm.domain.prediction import Prediction
from fshm.domain.scalars import as_count, as_share
from fshm.domain.tables import Table, as_frame

Kind: TypeAlias = Literal["model", "reality", "measurement"]

_DRAWS = 1000
_MOST_VALUES = 10**8


@frozen(eq=False)
class CurveCalibration(Calibration):
    """A calibration that also gives whole curves, quantities derived from them, and held-out checks.

    Its methods take a table of inputs, which may be left out where the simulator has none. They describe a new
    specimen, unless ``specimen`` names a tested one, whose scatter is then as inferred.

    Attributes:
        hyperparameters: of the discrepancy and the noise, row for row with ``samples``.
        specimens: the tested specimens' labels.
        scatter: each scatter quantity in each of those, (draws, specimens), where it was inferred.
    """

    correction: CurveCorrection = field(repr=False, kw_only=True)
    hyperparameters: pd.DataFrame = field(repr=False, kw_only=True)
    specimens: tuple[str, ...] = field(kw_only=True)
    scatter: Values = field(repr=False, kw_only=True)

    @property
    def routes(self) -> dict[str, str]:
        """The analysis that each tested output was given."""
        return {name: found.route for found in self.correction.fields for name in found.outputs}

    @property
    def curves(self) -> list[Vector]:
        """The outputs that are curves: those declared so, then the plain columns that were analysed as one."""
        simulator = self.subsystem.simulator
        whole = {found.outputs for found in self.correction.fields if found.route != "joint"}
        declared = [vector for vector in simulator.vectors.values() if vector.is_curve]
        return declared + [series for series in numbered_series(simulator) if series.columns in whole]

    def realise(self, values: Values, draws: Draws) -> Values:
        """Every output of a real specimen, free of measurement noise.

        Near a test, the emulator's error is already part of the learnt discrepancy, and is not drawn again.
        """
        rows = len(draws.index)
        simulated = self.forward.draw(values, rows, None)
        if self.forward.emulator is not None and "emulator" in draws.varying:
            mean, simulated = simulated, self.forward.draw(values, rows, draws.shared)
            for found in self.correction.fields:
                fresh = np.sqrt(1 - self._nearness(found, values, draws))
                simulated |= {n: mean[n] + ((simulated[n] - mean[n]).T * fresh).T for n in found.outputs}
        return self.correction.apply(values, simulated, draws)

    def sample(
        self,
        table: Table | None = None,
        n: int = _DRAWS,
        *,
        of: Kind = "reality",
        specimen: object = None,
        seed: Seed = 0,
    ) -> pd.DataFrame:
        """``n`` posterior draws of every output at each row, with the index (row, draw).

        ``of`` is "model" (the calibrated simulator alone), "reality" (bias-corrected) or "measurement" (with
        noise too). For one seed, the three share their draws of the parameters.
        """
        simulator, frame = self.subsystem.simulator, self._settings(table)
        n = as_count(
            n, "The number of draws", max(_DRAWS, _MOST_VALUES // len(frame) // len(simulator.columns))
        )
        settings, seed = simulator.values(frame, simulator.inputs), child_seed(np.random.default_rng(seed))
        drawn = [self._drawn(settings, row, n, of, specimen, seed) for row in range(len(frame))]
        joined = simulator.table({name: np.concatenate([one[name] for one in drawn]) for name in drawn[0]})
        labels = frame.index.to_flat_index() if frame.index.is_unique else range(len(frame))
        return joined.set_axis(pd.MultiIndex.from_product([labels, range(n)], names=["row", "draw"]))

    def band(
        self, table: Table | None = None, *, of: Kind = "reality", specimen: object = None, seed: Seed = 0
    ) -> Prediction:
        """The mean and standard deviation of ``sample``. Its ``interval(0.9)`` is the pointwise 90% band."""
        frame, seed = self._settings(table), child_seed(np.random.default_rng(seed))
        draws = (
            self.sample(frame.iloc[[row]], of=of, specimen=specimen, seed=seed).to_numpy()
            for row in range(len(frame))
        )
        moments = np.array([(np.nanmean(one, axis=0), np.nanstd(one, axis=0)) for one in draws])
        mean, sd = (
            pd.DataFrame(moments[:, k], frame.index, list(self.subsystem.simulator.columns)) for k in (0, 1)
        )
        return Prediction(mean, sd)

    def derive(
        self,
        quantity: Feature | Callable[[Floats, Floats], float],
        table: Table | None = None,
        *,
        level: float = 0.9,
        n: int = _DRAWS,
        specimen: object = None,
        seed: Seed = 0,
    ) -> Derived:
        """The pure-model and bias-corrected distributions of a quantity, with tolerance bounds.

        ``quantity`` is any feature of the outputs or, where there is one curve, a function of (grid, values).
        """
        level = as_share(level, "level", 0.9)
        simulator, seed = self.subsystem.simulator, child_seed(np.random.default_rng(seed))
        if not isinstance(quantity, Feature):
            curves = self.curves
            if len(curves) != 1 or not callable(quantity):
                raise InputError(
                    f"Pass a feature, or say which of the curves ({listing(c.name for c in curves)}) a function "
                    "takes, with of_curve(function, Vector(...))."
                )
            quantity = of_curve(quantity, curves[0])
        require_known(quantity.needs, simulator.columns, "a column of the outputs")
        kinds: tuple[Kind, Kind] = ("model", "reality")
        drawn = (self.sample(table, n, of=kind, specimen=specimen, seed=seed) for kind in kinds)
        pure, corrected = (
            pd.DataFrame(quantity.compute(dict(zip(one.columns, one.to_numpy().T, strict=True))), one.index)
            for one in drawn
        )
        return Derived(pure, corrected, level)

    def check(self, observations: Table, *, level: float = 0.95, seed: Seed = 0) -> pd.DataFrame:
        """Compare with tests that were held out, in any form that ``observations`` may take.

        There is a row for each test and output. ``rmse`` is that of the bias-corrected mean, ``model_rmse`` that
        of the pure model's, and ``coverage`` the share of readings within their ``level`` interval. ``p_value``
        is the share of predicted measurements that stray further than this one, taken as a whole.
        """
        simulator, rng, rows = self.subsystem.simulator, np.random.default_rng(seed), {}
        tests, readings = self.readings(observations)
        level = as_share(level, "level", 0.9)
        settings = simulator.values(tests, simulator.inputs, "the observations")
        for test, label in enumerate(tests.index if tests.index.is_unique else range(len(tests))):
            seed = child_seed(rng)
            model, predicted = (
                self._drawn(settings, test, _DRAWS, of, None, seed) for of in ("model", "measurement")
            )
            for output, read in readings:
                if (mine := read.test == test).any():
                    at = at_positions(output.spacing, read.position[mine])
                    keys = output.columns if isinstance(output, Series) else [output.name]
                    pure, draws = (
                        (at @ np.column_stack([of[k] for k in keys]).T).T for of in (model, predicted)
                    )
                    rows[label, output.name] = _compared(read.value[mine], pure, draws, level)
        return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["test", "output"]))

    def readings(self, observations: Table) -> tuple[pd.DataFrame, list[tuple[Vector, Readings]]]:
        """A row for each test, and each measured output with its readings. A number is a vector of one point."""
        simulator = self.subsystem.simulator
        tests, found = read_tests(simulator, observations)
        whole: list[tuple[Vector, Readings]] = []
        for series in (curve for curve in self.curves if isinstance(curve, Series)):
            if pieces := [(k, found.pop(name)) for k, name in enumerate(series.columns) if name in found]:
                whole.append((series, Readings.joined(pieces)))
        return tests, whole + [
            (simulator.vectors.get(name) or Series(name, [""], columns=(name,)), read)
            for name, read in found.items()
        ]

    def _settings(self, table: Table | None) -> pd.DataFrame:
        frame = pd.DataFrame(index=[0]) if table is None else as_frame(table)
        if not len(frame):
            raise InputError("The table of inputs has no rows. Give a row for each setting.")
        return frame

    def _drawn(self, settings: Values, row: int, n: int, of: Kind, specimen: object, seed: int) -> Values:
        """``n`` draws at one row of the ``settings``."""
        require_known([of], get_args(Kind), "a kind of prediction")
        simulator, rng = self.subsystem.simulator, np.random.default_rng(seed)
        index = np.resize(rng.permutation(len(self.samples)), n)
        values = {name: np.full(n, column[row]) for name, column in settings.items()}
        values |= {name: self.samples[name].to_numpy()[index] for name in simulator.parameters}
        values |= {name: draw(law, n, rng) for name, law in simulator.scatter.items()}
        if specimen is not None:
            require_known([str(specimen)], self.specimens, "a tested specimen")
            values |= {
                name: own[index, self.specimens.index(str(specimen))] for name, own in self.scatter.items()
            }
        draws = Draws(index, child_seed(rng), child_seed(rng))
        with one_thread():
            if of == "model":
                return self.forward.draw(values, n, draws.shared)
            real = self.realise(values, draws)
            noise = self.noise(values, real, index, child_seed(rng)) if of == "measurement" else {}
        return {name: output + noise.get(name, 0.0) for name, output in real.items()}

    def _nearness(self, found: Field, values: Values, draws: Draws) -> Floats:
        """For each row, 1 at a tested setting and specimen, falling to 0 over the gaps between runs."""
        simulator, emulator = self.subsystem.simulator, self.forward.emulator
        spacing = 0.5 * len(emulator.x) ** (-1 / len(simulator.arguments)) if emulator else 1.0
        reach = {name: spacing * (high - low) or 1.0 for name, (low, high) in simulator.bounds.items()}
        to_setting = np.zeros((len(draws.index), len(found.settings)))
        for name, tested in zip(simulator.inputs, found.settings.T, strict=True):
            to_setting += ((values[name][:, None] - tested) / reach[name]) ** 2
        to_specimen = np.zeros((len(draws.index), len(self.specimens)))
        for name, own in self.scatter.items():
            to_specimen += ((values[name][:, None] - own[draws.index]) / reach[name]) ** 2
        return np.asarray(np.exp(-to_setting.min(axis=1) - to_specimen.min(axis=1)))


def _compared(read: Floats, pure: Floats, draws: Floats, level: float) -> dict[str, float]:
    mean, sd = np.nanmean(draws, axis=0), np.nanstd(draws, axis=0)
    low, high = np.quantile(draws[np.isfinite(draws).all(axis=1)], [(1 - level) / 2, (1 + level) / 2], axis=0)
    strays = np.mean(((np.vstack([read, draws]) - mean) / sd.clip(1e-150)) ** 2, axis=1)
    return {
        "readings": len(read),
        "rmse": float(np.sqrt(np.mean((read - mean) ** 2))),
        "model_rmse": float(np.sqrt(np.mean((read - np.nanmean(pure, axis=0)) ** 2))),
        "coverage": float(np.mean((low <= read) & (read <= high))),
        "p_value": float(np.mean(strays >= strays[0])),
    }
