"""Importance weights, given by their logarithms."""

import numpy as np

from fshm.domain.arrays import Floats, Ints

_CAPPED = 30


def log_sum(terms: Floats, axis: int = -1) -> Floats:
    """log Σ exp(terms). On small arrays scipy's logsumexp spends most of its time on checks."""
    top = np.maximum(terms.max(axis=axis, keepdims=True), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(terms - top).sum(axis=axis)) + top.squeeze(axis))


def log_mean(log_weights: Floats) -> float:
    """The logarithm of the mean weight."""
    return float(log_sum(log_weights) - np.log(len(log_weights)))


def bearable_power(log_weights: Floats, share: float, most: float = 1.0) -> float:
    """The largest power, up to ``most``, at which the weights are worth ``share`` of the possible points."""
    finite = log_weights[np.isfinite(log_weights)]
    powers = most * 0.8 ** np.arange(200)
    for batch in np.split(powers, 10):
        weights = np.exp(batch[:, None] * (finite - finite.max()))
        enough = weights.sum(axis=1) ** 2 >= share * len(finite) * (weights**2).sum(axis=1)
        if enough.any():
            return float(batch[enough.argmax()])
    return float(powers[-1])


def resample(log_weights: Floats, n: int, rng: np.random.Generator) -> Ints:
    """``n`` positions in rising order, each as often as its weight asks (systematic resampling)."""
    edges = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.asarray(np.searchsorted(edges, (np.arange(n) + rng.random()) / n * edges[-1], side="right"))


def capped(log_weights: Floats) -> Floats:
    """With the largest few held to the next, since those would fill a resample with copies."""
    cap = float(np.sort(log_weights)[-min(_CAPPED, np.isfinite(log_weights).sum())])
    return np.minimum(log_weights, cap)


def effective_count(log_weights: Floats) -> float:
    """How many equally weighted points the weights are worth."""
    return float(np.exp(2 * log_sum(log_weights) - log_sum(2 * log_weights)))
