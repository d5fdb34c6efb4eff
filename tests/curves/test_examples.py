from importlib import import_module

import numpy as np
import pytest

from fshm.services import calibrate


@pytest.fixture
def example(shared_data, monkeypatch):
    monkeypatch.setenv("FSHM_DATA", str(shared_data))
    return lambda name: import_module(f"fshm.examples.{name}")


def test_the_ball_drop_finds_gravity_and_predicts_each_ball_from_the_others(example):
    whole = calibrate(example("ball_drop").ball, seed=0)
    checks, gravity = example("ball_drop").held_out(whole), whole.summary().loc["gravity"]
    assert np.average(checks["coverage"], weights=checks["readings"]) > 0.8
    assert checks["rmse"].mean() < 0.15
    assert gravity["2.5%"] < 9.8 < gravity["97.5%"] < gravity["2.5%"] + 2.2


def test_the_flyer_plate_fits_its_shots_and_predicts_their_last_velocities(example):
    flyer = example("flyer_plate")
    whole, runs = calibrate(flyer.plate, seed=0), flyer.plate.simulator.runs
    checks = flyer.held_out(whole)
    assert (whole.diagnostics["r_hat"] < 1.05).all()
    assert whole.samples["a"].std() < 0.5 * runs["a"].std()
    assert checks["p_value"].min() > 0.01
    assert (checks["rmse"].to_numpy() < 0.5 * runs[[shot.columns[-1] for shot in flyer.SHOTS]].std()).all()
