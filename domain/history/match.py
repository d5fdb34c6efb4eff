"""The result of history matching."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from fshm.domain.arrays import Bools, Floats, Seed, one_thread
from fshm.domain.calibration import sampler
from fshm.domain.calibration.weights import bearable_power, resample
from fshm.domain.display import Summarised
from fshm.domain.errors import UnreliableResultError
from fshm.domain.history.region import Region
from fshm.domain.history.targets import Tolerances
from fshm.domain.history.wave import Wave
from fshm.domain.names import listing
from fshm.domain.parts.subsystem import SubSystem
from fshm.domain.scalars import as_count
from fshm.domain.tables import Table, numeric

_MOST_DRAWS = 1_000_000
_MARGIN = 1.05


@frozen(eq=False, repr=False)
class HistoryMatch(Summarised):
    """The parameters that a part's tests do not rule out.

    Attributes:
        noise, discrepancy: the standard deviations that were allowed for.
        runs: every simulator run that was used.
        finished: whether more runs would change little. Until then the region is larger than it need be.
        next_runs: the runs to make next, and none once it is finished.
        notes: what the engineer should know before trusting it, in plain sentences.
    """

    subsystem: SubSystem
    noise: Tolerances
    discrepancy: Tolerances
    region: Region
    runs: pd.DataFrame
    finished: bool
    next_runs: pd.DataFrame
    notes: tuple[str, ...] = field(default=())

    @property
    def fraction(self) -> float:
        """The share of the prior that is not implausible."""
        return self.region.fraction

    @property
    def empty(self) -> bool:
        """Whether every value of the parameters is implausible."""
        return self.fraction == 0

    @property
    def waves(self) -> tuple[Wave, ...]:
        """Each wave's emulator and cut."""
        return self.region.waves

    @property
    def threshold(self) -> float:
        """The implausibility above which a point is ruled out."""
        last = self._last_wave()
        return float(last.rule.limits(last.read).max())

    @cached_property
    def needed_discrepancy(self) -> Mapping[str, float]:
        """If it is empty: the outputs that cannot be matched, each with the discrepancy (sd) that it would take."""
        if not self.empty:
            return {}
        wave = self._last_wave()
        misses, code, _ = wave.misses(self.region.points[:1])
        sizes = {
            name: _least_discrepancy(wave, misses, code, k) for k, name in enumerate(wave.targets.columns)
        }
        return {name: size for name, size in sizes.items() if size > 0}

    def contains(self, table: Table) -> Bools:
        """Whether each row of parameters is not implausible."""
        points = self._points(table)
        with one_thread():
            return np.zeros(len(points), dtype=bool) if self.empty else self.region.contains(points)

    def implausibility(self, table: Table) -> Floats:
        """The greatest implausibility that any wave gives each row of parameters. Compare ``threshold``."""
        last = self._last_wave()
        with one_thread():
            return last.rule.implausibility(self.region.excess(self._points(table)), last.read)

    def sample(self, n: int, *, seed: Seed = 0) -> pd.DataFrame:
        """``n`` points from the prior within the region: evenly spread, where the priors are uniform."""
        n = as_count(n, "The number of points", _MOST_DRAWS)
        self.require_matches()
        with one_thread():
            points = self.region.sample(n, np.random.default_rng(seed))
        return pd.DataFrame(points, columns=list(self.region.box.names))

    def posterior(self, n: int = sampler.DRAWS, *, seed: Seed = 0) -> pd.DataFrame:
        """``n`` posterior draws, with the model error taken as independent and of the stated size (eq. 6.17).

        The region's points come from the prior, so their importance weights are the likelihood alone. After
        resampling, Metropolis steps part the copies and check convergence.
        """
        n, rng = as_count(n, "The number of draws", _MOST_DRAWS), np.random.default_rng(seed)
        self.require_matches()
        region, wave = self.region, self._last_wave()

        def log_likelihood(points: Floats) -> Floats:
            inside, values = region.contains(points), np.full(len(points), -np.inf)
            values[inside] = wave.log_likelihood(points[inside])
            return values

        with one_thread():
            weights = wave.log_likelihood(region.points)
            start = region.points[resample(bearable_power(weights, 0.2) * weights, 1024, rng)]
            start = sampler.settle(log_likelihood, region.prior, start, rng)
            draws = max(n, sampler.DRAWS)
            samples = sampler.sample(log_likelihood, region.prior, seed=rng, draws=draws, start=start).samples
        return samples.iloc[np.arange(n) * len(samples) // n].drop(columns="chain").reset_index(drop=True)

    def require_matches(self) -> None:
        """Raise an ``UnreliableResultError`` that says what it would take, if the region is empty."""
        if self.empty:
            raise UnreliableResultError(self.headline())

    def headline(self) -> str:
        name, runs = self.subsystem.name, len(self.runs)
        if self.empty:
            needed = [f"{size:.3g} in {output!r}" for output, size in self.needed_discrepancy.items()]
            remedy = f"It would take a discrepancy (sd) of about {', '.join(needed[:6])}. " if needed else ""
            unsure = "" if self.finished else " More runs are needed to confirm this."
            return (
                f"No values of {listing(self.region.box.names)} match the tests of {name!r}. {remedy}"
                f"Check the simulator, the units and the priors before allowing more discrepancy.{unsure}"
            )
        state = "" if self.finished else f" Not finished: {len(self.next_runs)} runs are planned next."
        share = f"{100 * self.fraction:.3g}%" if self.fraction >= 1e-4 else f"A fraction {self.fraction:.2g}"
        return f"{share} of the prior of {name!r} is not implausible, after {runs} runs.{state}"

    def summary(self) -> pd.DataFrame:
        """For each wave, the runs that its emulator saw, the outputs that cut, and the fraction left."""
        rows = [
            (
                len(wave.emulator.y),
                listing(c for c in wave.targets.columns if c not in wave.left_out),
                fraction,
            )
            for wave, fraction in zip(self.waves, self.region.fractions, strict=True)
        ]
        index = pd.RangeIndex(1, len(rows) + 1, name="wave")
        return pd.DataFrame(rows, index, ["runs", "outputs", "fraction"])

    def __repr__(self) -> str:
        return f"<HistoryMatch: {' '.join([self.headline(), *self.notes])}>"

    def _points(self, table: Table) -> Floats:
        return numeric(table, self.region.box.names, "the table of parameters")

    def _last_wave(self) -> Wave:
        if not self.waves:
            raise UnreliableResultError(
                "No wave has been made yet. Make the runs in .next_runs, add them with simulator.with_runs(table), "
                "and call history_match again."
            )
        return self.waves[-1]


def _least_discrepancy(wave: Wave, misses: Floats, code: Floats, column: int) -> float:
    """The sd of model error at which one column would let the point with these misses pass; 0 if it does."""
    own = np.arange(misses.shape[2]) == column
    rule, variance = (
        evolve(wave.rule, nth=min(wave.rule.nth, len(wave.read))),
        np.nan_to_num(wave.variance, nan=1.0),
    )
    if rule.measure == "multivariate_outputs":  # all the outputs share each setting's allowance
        own = np.ones_like(own)
    if _MARGIN * rule.excess(misses * own, code, wave.read)[0] <= 1:
        return 0.0
    sizes = np.abs(misses * np.sqrt(variance))[0, :, column].max() * 0.98 ** np.arange(-100, 700)
    shrink = np.sqrt(
        variance[:, [column]] / (np.nan_to_num(wave.tests[:, [column]], nan=1.0) + sizes[:, None, None] ** 2)
    )
    passes = _MARGIN * rule.excess(misses * own * shrink, 0 * misses * shrink, wave.read) <= 1
    return float(sizes[passes][-1]) if passes.any() else 0.0
