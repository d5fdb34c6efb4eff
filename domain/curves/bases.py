"""Ways to write a curve as a few scores: ``curve = scores @ basis.atoms``."""

from functools import cached_property
from itertools import permutations
from typing import Any, TypeAlias

import numpy as np
from attrs import frozen
from scipy import sparse

from fshm.domain.arrays import Floats, Ints

Sparse: TypeAlias = Any
"""A ``scipy.sparse.csr_array``."""

MOST_COEFFICIENTS = 320
"""How many wavelet coefficients are kept at most."""

_WAVELET = "sym4"
_COARSEST = 8
_ATOMS_AT_ONCE = 64
_MOST_SWING = 2.0  # the factor by which interpolation may magnify an error at the points


def interpolation(knots: Floats, positions: Floats) -> Sparse:
    """The matrix (positions, knots) that interpolates linearly, and holds the end values beyond the ends."""
    place = np.interp(positions, knots, np.arange(len(knots)))
    left = np.floor(place).astype(np.intp)
    right, rows = np.minimum(left + 1, len(knots) - 1), np.arange(len(positions))
    entries = np.r_[1 - (place - left), place - left], (np.r_[rows, rows], np.r_[left, right])
    matrix = sparse.csr_array(entries, shape=(len(positions), len(knots)))
    matrix.eliminate_zeros()  # so that a NaN at one point does not spread to its neighbour
    return matrix


def at_positions(grid: Floats, positions: Floats, most: int = 6) -> Sparse:
    """The matrix (positions, points) that reads a curve between the points of its ``grid``.

    A straight line would flatten every peak, so it is a polynomial through the ``most`` nearest points. It is
    through fewer where an end or an uneven grid would make that one swing.
    """
    left, places = np.floor(positions).astype(np.intp), np.interp(positions, np.arange(len(grid)), grid)
    exact, waiting = np.flatnonzero(left == positions), np.flatnonzero(left != positions)
    entries = [(np.ones(len(exact)), exact, left[exact])]
    for count in range(min(most, len(grid) // 2 * 2), 1, -2):
        points = (left[waiting] + 1 - count // 2).clip(0, len(grid) - count) + np.arange(count)[:, None]
        weights = np.ones(points.shape)
        for own, other in permutations(range(count), 2):
            weights[own] *= (places[waiting] - grid[points[other]]) / (
                grid[points[own]] - grid[points[other]]
            )
        steady = np.abs(weights).sum(axis=0) <= _MOST_SWING
        entries.append(
            (weights[:, steady].ravel(), np.tile(waiting[steady], count), points[:, steady].ravel())
        )
        waiting = waiting[~steady]
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=(len(positions), len(grid)))


@frozen(eq=False)
class Knots:
    """Values at ``positions`` along a grid of ``points`` points, joined by straight lines."""

    positions: Floats
    points: int

    @cached_property
    def atoms(self) -> Sparse:
        """Shape (knots, points)."""
        return interpolation(self.positions, np.arange(float(self.points))).T.tocsr()


@frozen(eq=False)
class Directions:
    """Any ``atoms`` (directions, points), such as principal components."""

    atoms: Floats


@frozen(eq=False)
class Wavelets:
    """The ``kept`` members of an orthogonal wavelet basis. Curves are padded with zeros to fit it."""

    kept: Ints
    points: int

    @cached_property
    def atoms(self) -> Sparse:
        """Shape (kept, points). Its transpose takes a curve to its kept coefficients."""
        import pywt

        levels = wavelet_levels(self.points)
        pieces = []
        for start in range(0, len(self.kept), _ATOMS_AT_ONCE):
            ones = (self.kept[start : start + _ATOMS_AT_ONCE, None] == np.arange(len(levels))).astype(float)
            by_level = np.split(ones, np.flatnonzero(np.diff(levels)) + 1, axis=1)
            curves = pywt.waverec(by_level, _WAVELET, mode="periodization")
            pieces.append(sparse.csr_array(curves[:, : self.points]))
        return sparse.vstack(pieces, format="csr")


Basis: TypeAlias = Knots | Directions | Wavelets


def wavelet_levels(points: int) -> Ints:
    """The resolution level of each wavelet coefficient of a curve, from 0 for the coarsest."""
    depth = max(1, int(np.log2(points / _COARSEST)))
    coarsest = -(-points // 2**depth)
    return np.repeat(np.arange(depth + 1), [coarsest, *(coarsest * 2**level for level in range(depth))])


def wavelet_transform(curves: Floats) -> Floats:
    """Every wavelet coefficient of each of ``curves`` (rows, points)."""
    import pywt

    levels = wavelet_levels(curves.shape[1])
    padded = np.pad(curves, [(0, 0), (0, len(levels) - curves.shape[1])])
    return np.hstack(pywt.wavedec(padded, _WAVELET, mode="periodization", level=int(levels[-1])))


def largest(sizes: Floats, threshold: float) -> Ints:
    """Thresholding: where ``sizes`` exceed ``threshold``, within ``MOST_COEFFICIENTS`` and never nowhere."""
    count = np.clip(np.count_nonzero(sizes > threshold), 1, MOST_COEFFICIENTS)
    return np.sort(np.argsort(-sizes, kind="stable")[:count])
