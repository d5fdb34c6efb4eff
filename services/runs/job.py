"""Making some of a table's runs, in whichever process, with each failure kept to its own row."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from traceback import extract_tb
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from fshm.domain.arrays import Floats, Values
from fshm.domain.errors import FshmError, SimulatorError
from fshm.domain.parts.calling import call_into, each_row
from fshm.domain.parts.simulator import Simulator
from fshm.services.runs.deadline import Deadline, Overdue
from fshm.services.runs.guard import Guard, resident_guard
from fshm.services.runs.reading import Files, watching_files
from fshm.services.runs.stopping import within

_PIECES = 8  # into which a vectorized batch is split when it fails
_LONGEST_CAUSE = 500
_STRETCH_SECONDS = 0.01
_HUNG = (
    "timed out: no result in {:.3g} s, far longer than any run that worked. If it needs that long, give the "
    "simulator a time_limit"
)


@frozen(eq=False)
class Outcome:
    """Consecutive runs: their outputs (runs, columns), or the cause of a single run's failure.

    Attributes:
        seconds: how long the call took.
        cut_at: the limit, learnt from other runs, at which it was taken to hang.
    """

    outputs: Floats
    cause: str | None = None
    files: Files = field(factory=dict)
    seconds: float = 0.0
    cut_at: float | None = None


@frozen(eq=False)
class Job:
    """How a simulator's runs are to be made.

    Attributes:
        guarded: whether they are made in a child process.
        watched_since: when the work began, if the files that the runs read are to be noted.
        resident: a name for the work, if a worker is to keep its child from one task to the next.
    """

    simulator: Simulator
    guarded: bool = False
    time_limit: float | None = None
    watched_since: int | None = None
    resident: str | None = None

    @property
    def in_process(self) -> bool:
        """Whether the work is done by the calling thread, which does not just wait for another process."""
        return not (self.guarded or getattr(self.simulator.function, "external", False))

    def outcomes(
        self, points: Floats, patience: Callable[[], float | None]
    ) -> Generator[Outcome, None, None]:
        """The outcome of every row of ``points`` (runs, arguments), in order, as each comes.

        ``patience`` gives the seconds after which the next run is taken to hang.
        """
        with self._attempts() as attempt:
            if self.simulator.vectorized:
                yield from self._narrowing(attempt, points)
                return
            deadline = Deadline()
            with deadline.interrupting() if self.in_process else nullcontext():
                if self.in_process and self.watched_since is None and (function := self.simulator.function):
                    yield from self._stretches(function, points, deadline, patience)
                    return
                for row in range(len(points)):
                    limit = patience()
                    try:
                        with within(deadline, limit):
                            outcome = self._survived(attempt, points[row : row + 1])
                    except Overdue:
                        outcome = self._hung(limit)
                    yield outcome

    def for_a_while(
        self, points: Floats, patience: float | None, seconds: float
    ) -> tuple[list[Outcome], float]:
        """The outcomes of as many leading rows as are begun within ``seconds``, and the time for each row."""
        outcomes, start = [], time.perf_counter()
        for outcome in self.outcomes(points, lambda: patience):
            outcomes.append(outcome)
            if not self.simulator.vectorized and time.perf_counter() - start > seconds:
                break
        return outcomes, (time.perf_counter() - start) / sum(len(outcome.outputs) for outcome in outcomes)

    def _stretches(
        self,
        function: Callable[..., Any],
        points: Floats,
        deadline: Deadline,
        patience: Callable[[], float | None],
    ) -> Iterator[Outcome]:
        """Quick runs share an outcome, whose upkeep would otherwise take longer than they do.

        Until there is a limit each run is reported alone, since it may be the one from which the limit is learnt.
        """
        simulator, done = self.simulator, 0
        calls = enumerate(each_row(simulator.labelled(self._values(points)), len(points)))
        outputs = {name: np.full((len(points), *shape), np.nan) for name, shape in simulator.shapes.items()}
        while done < len(points):
            first, row, limit, failure = done, -1, patience(), None
            start = now = time.perf_counter()
            try:
                with within(deadline, limit):
                    for row, given in calls:
                        call_into(outputs, simulator.vectors, row, function, given)
                        done, now = row + 1, time.perf_counter()
                        if limit is None or now - start > _STRETCH_SECONDS:
                            break
            except (FshmError, SystemExit) as error:
                failure = self._failure(_cause(error))
            except Overdue:
                failure = self._hung(limit)
            if done > first:
                yield Outcome(
                    np.column_stack([each[first:done] for each in outputs.values()]), seconds=now - start
                )
            if failure is not None and row == done:  # the limit can also fall just after a run has returned
                done += 1
                yield failure

    def _attempts(self) -> AbstractContextManager[Callable[[Floats], Outcome]]:
        if not self.guarded:
            return nullcontext(self._attempt)
        if self.resident is None:
            return Guard(self._attempt, self.time_limit)
        return nullcontext(resident_guard(self.resident, self._attempt, self.time_limit))

    def _narrowing(self, attempt: Callable[[Floats], Outcome], points: Floats) -> Iterator[Outcome]:
        outcome = self._survived(attempt, points)
        if outcome.cause is None or len(points) == 1:
            yield outcome
            return
        for piece in np.array_split(points, min(_PIECES, len(points))):
            yield from self._narrowing(attempt, piece)

    def _survived(self, attempt: Callable[[Floats], Outcome], points: Floats) -> Outcome:
        try:
            return attempt(points)
        except SimulatorError as lost:
            return self._failure(str(lost))

    def _attempt(self, points: Floats) -> Outcome:
        values = self._values(points)
        start = time.perf_counter()
        try:
            with watching_files(self.watched_since) as files:
                outputs = self.simulator.evaluate(values, len(points))
        except (FshmError, SystemExit) as error:
            return self._failure(_cause(error))
        return Outcome(np.column_stack(list(outputs.values())), None, files, time.perf_counter() - start)

    def _values(self, points: Floats) -> Values:
        return dict(zip(self.simulator.arguments, points.T, strict=True))

    def _hung(self, limit: float | None) -> Outcome:
        return evolve(self._failure(_HUNG.format(limit)), cut_at=limit)

    def _failure(self, cause: str) -> Outcome:
        return Outcome(np.full((1, len(self.simulator.columns)), np.nan), cause)


def _cause(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r})"
    if not isinstance(error, SimulatorError) or error.__cause__ is None:
        return str(error)
    original = error.__cause__
    frames = extract_tb(original.__traceback__, limit=2)  # fshm's call, then the user's function
    place = f" (line {frames[-1].lineno})" if len(frames) > 1 else ""
    return f"{type(original).__name__}: {str(original)[:_LONGEST_CAUSE]}{place}"
