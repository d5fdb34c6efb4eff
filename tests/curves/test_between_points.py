"""Readings that lie between the simulated points."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fshm.domain import Simulator, SubSystem, Vector
from fshm.domain.curves.bases import at_positions
from fshm.services import calibrate


def ringing(damping, time):
    return np.exp(-np.outer(100 * damping, time)) * np.sin(100 * time)


def calibrated(simulated, measured, route="auto"):
    grid, time = np.linspace(0, 1, simulated), np.linspace(0, 1, measured)
    simulator = Simulator(
        lambda damping: ringing(damping, grid),
        parameters={"damping": stats.uniform(0.01, 0.03)},
        outputs=[Vector("sway", grid)],
        vectorized=True,
    )
    readings = np.random.default_rng(0).normal(ringing(0.02, time), 0.005, (4, measured))
    tests = pd.DataFrame(readings, columns=Vector("sway", time).columns)
    return calibrate(SubSystem("mast", simulator, tests), seed=0, route=route)


@pytest.mark.parametrize("route", ["wavelet", "smooth"])
def test_another_sampling_rate_does_not_shift_the_damping(route):
    result = calibrated(161, 150, route)  # ten points a cycle: straight lines would lose 3% of the height
    damping = result.samples["damping"]
    assert abs(damping.mean() - 0.02) < 3 * damping.std() < 5e-4
    assert not any("too far apart" in note for note in result.notes)


def test_a_grid_too_coarse_to_show_the_curve_is_pointed_out():
    assert any("too far apart" in note for note in calibrated(65, 150).notes)


@pytest.mark.parametrize(
    "grid", [np.geomspace(1, 50, 30), np.r_[np.linspace(1, 2, 20), 10, 30, 50], np.array([1.0, 50])]
)
def test_an_uneven_grid_keeps_a_straight_line_straight_and_magnifies_nothing(grid):
    positions = np.linspace(0, len(grid) - 1, 200)
    matrix = at_positions(grid, positions)
    np.testing.assert_allclose(matrix @ grid, np.interp(positions, np.arange(len(grid)), grid))
    assert abs(matrix).sum(axis=1).max() <= 2
