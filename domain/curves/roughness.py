"""Whether a curve has detail that averaging over the smooth route's stretches would lose."""

import numpy as np

from fshm.domain.curves.evidence import Survey
from fshm.domain.curves.readings import Readings
from fshm.domain.curves.smooth import MOST_CELLS, stretches
from fshm.domain.curves.white import robust_variance, white_contrasts

_MOST_LOST = 0.1


def responds_in_detail(survey: Survey) -> bool:
    """Whether much of what the parameters do to the simulated curve, such as its ringing, averages out."""
    change = survey.examples - survey.examples.mean(axis=0)
    cell = stretches(np.arange(float(change.shape[-1])), MOST_CELLS)
    sums = np.add.reduceat(change, np.flatnonzero(np.diff(cell, prepend=-1)), axis=-1)
    return len(change) > 1 and bool(
        np.sum(sums**2 / np.bincount(cell)) < (1 - _MOST_LOST) * np.sum(change**2)
    )


def is_irregular(misses: Readings) -> bool:
    """Whether what the best fit misses has detail, beyond white noise, that the smooth route would not see."""
    _, cell = np.unique(
        misses.test * MOST_CELLS + stretches(misses.position, MOST_CELLS), return_inverse=True
    )
    counts = np.bincount(cell)
    place, value = (x - (np.bincount(cell, x) / counts)[cell] for x in (misses.position, misses.value))
    slopes = np.bincount(cell, place * value) / np.bincount(cell, place**2).clip(1e-12)
    if (dof := (counts - 2).clip(0).sum()) == 0:
        return False
    about_lines = ((value - slopes[cell] * place) ** 2).sum() / dof
    white = np.mean(white_contrasts(misses) ** 2)
    tolerated = white * (0.1 + 4 / np.sqrt(dof)) + 2e-3 * np.mean(misses.value**2)
    return bool(
        about_lines - white > tolerated or white > 2 * robust_variance(white_contrasts(misses)) + tolerated
    )
