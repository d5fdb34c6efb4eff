"""The noise that is independent from point to point of a curve, as stated or as its roughness shows."""

import numpy as np

from fshm.domain.arrays import Floats
from fshm.domain.curves.evidence import Evidence
from fshm.domain.curves.readings import Readings
from fshm.domain.errors import InputError

_GROWTHS = np.array([0, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99, 0.999, 0.9999])
_CLEARLY = 12.0  # in twice the log likelihood


def white_contrasts(readings: Readings, profile: Floats | None = None) -> Floats:
    """Each reading less the line through its neighbours, scaled to the variance of white noise.

    Where that variance follows a ``profile`` over the points, they are scaled to where it is one.
    """
    inner = np.flatnonzero(readings.test[:-2] == readings.test[2:])
    before, here, after = (readings.position[inner + step] for step in range(3))
    way = (here - before) / (after - before).clip(1e-12)
    line = (1 - way) * readings.value[inner] + way * readings.value[inner + 2]
    variance = 1.0 if profile is None else profile[here.round().astype(np.intp)]
    return np.asarray((readings.value[inner + 1] - line) / np.sqrt(variance * (1 + way**2 + (1 - way) ** 2)))


def white_profile(misses: Readings, level: Floats) -> Floats:
    """The variance at each point, up to a factor: constant, unless it clearly follows ``level``."""
    if not white_contrasts(misses).any() or not level.any():
        return np.ones(len(level))
    read = misses.position.round().astype(np.intp)
    profiles = 1 - _GROWTHS[:, None] + np.outer(_GROWTHS, level / level.mean())
    profiles /= profiles[:, read].mean(axis=1, keepdims=True)
    costs = [np.log(p[read]).mean() + np.log(np.mean(white_contrasts(misses, p) ** 2)) for p in profiles]
    return np.asarray(profiles[np.argmin(len(read) * np.array(costs) + _CLEARLY * (_GROWTHS > 0))])


def robust_variance(values: Floats) -> float:
    """The variance of zero-mean normal ``values``, unmoved by a few large ones."""
    return float(np.median(np.abs(values)) / 0.6745) ** 2


def stated_noise(evidence: Evidence) -> Floats | None:
    """The stated noise at every point of a curve, or ``None``."""
    if not len(given := np.flatnonzero(np.isfinite(evidence.noise))):
        return None
    if not evidence.has_stated_noise:
        raise InputError(
            f"The noise of {evidence.label!r} is stated at some of its measured points only. State it at all of "
            "them, under the name of a Vector for the whole curve, or not at all."
        )
    return np.asarray(np.interp(np.arange(evidence.width), given, evidence.noise[given]))
