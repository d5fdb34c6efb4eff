"""Measured curves that do not come on the simulated grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.curves import TIME, VELOCITY, as_long, crash_simulator, crash_tests

from fshm.domain import Prediction, SubSystem, Vector
from fshm.domain.curves.readings import Readings
from fshm.domain.errors import InputError
from fshm.services import calibrate, validate, validate_part
from fshm.services.validation.observations import Observations
from fshm.services.validation.placed import Placed, at_readings
from fshm.services.validation.predictions import against_prediction

pytestmark = pytest.mark.filterwarnings("ignore::fshm.domain.errors.CaveatWarning")

SPEEDS = np.repeat(np.linspace(9, 17, 8), 2)
LAWS = dict.fromkeys(VELOCITY.columns, stats.norm())


def noise(time=TIME):
    values = np.random.default_rng(0).normal(size=(len(SPEEDS), len(time)))
    return pd.DataFrame(values, columns=Vector("velocity", time).columns).assign(speed=SPEEDS)


@pytest.mark.parametrize("points", [14, 57])
def test_a_part_is_judged_on_its_readings_and_on_nothing_else(points):
    tests = crash_tests(SPEEDS, np.linspace(0, 0.1, points))
    result = validate_part(SubSystem("car", crash_simulator(), tests))
    assert result.passed
    held_out = tests.iloc[2:-2].drop(columns="speed")
    assert sorted(result.points["observed"]) == sorted(held_out.to_numpy().ravel())
    assert set(result.points["output"]) == set(held_out.columns)


def test_a_wrong_calibration_fails_on_another_grid():
    time = np.linspace(0, 0.1, 14)
    tests = crash_tests(SPEEDS, time)
    shifted = tests.assign(**{name: tests[name] + 1 for name in tests.columns[5:8]})
    wrong = calibrate(SubSystem("car", crash_simulator(), shifted), seed=0)
    result = validate_part(SubSystem("car", crash_simulator(), tests), calibrator=lambda _: wrong)
    assert result.verdict == "failed"


def test_predictions_are_taken_to_each_tests_own_places_with_their_whole_variance():
    curve = Vector("h", np.arange(8.0))
    test, place = np.array([0, 0, 0, 1, 1]), np.array([1.9, 2.2, 5.0, 2.1, 4.7])
    placed = Placed.of(curve, Readings(test, place, (test + 1) * place**3), 2)
    mean = pd.DataFrame(np.outer([2, 1], curve.grid**3), index=[1, 0], columns=curve.columns)
    taken = at_readings(Prediction(mean, mean * 0 + 3), [placed])
    assert placed.columns == ("h[1.9]", "h[2.2]", "h[4.7]")
    pd.testing.assert_frame_equal(taken.mean, placed.observed.loc[[1, 0]])
    np.testing.assert_allclose(taken.std, taken.mean * 0 + 3)


def test_repeats_read_at_slightly_different_places_are_not_independent():
    tests = pd.DataFrame({"x": np.repeat([1, 2, 3], 3), "y": np.linspace(0, 0.01, 9)})
    mean = tests[["y"]]
    prediction = Prediction(mean, mean * 0 + 1, {"discrepancy": mean * 0 + 0.99, "noise": mean * 0 + 0.01})
    observed, rng = Observations.of(tests, ["y"], ["x"]), np.random.default_rng(0)
    assert against_prediction(prediction, observed, 0.05, rng).passed
    assert against_prediction(prediction, observed, 0.05, rng, folds=np.zeros(9, int)).verdict == "too few"


@pytest.mark.parametrize("outputs", [None, "velocity"])
@pytest.mark.parametrize("spelling", ["{:.4f}", "{}", "{:e}"])
def test_points_are_matched_by_number(spelling, outputs):
    respelt = noise().set_axis([*(f"velocity[{spelling.format(t)}]" for t in TIME), "speed"], axis="columns")
    pd.testing.assert_frame_equal(
        validate(LAWS, respelt, outputs=outputs).points, validate(LAWS, noise()).points
    )


@pytest.mark.parametrize("outputs", [None, "velocity"])
def test_some_of_the_predicted_points_are_enough(outputs):
    assert len(validate(LAWS, noise(TIME[::4]), outputs=outputs).points) == 16 * 11


@pytest.mark.parametrize("outputs", [None, "velocity"])
@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        (noise(np.linspace(0, 0.1, 81)), "on another grid"),
        (noise(np.linspace(0, 0.1, 14)), "on another grid"),
        (noise(TIME * 1000), "on another grid"),
        (as_long(noise()), "one column"),
        (pd.DataFrame({"velocity": list(np.zeros((6, 41)))}), "one column"),
    ],
)
def test_other_tables_are_refused_with_the_remedy(tests, cause, outputs):
    with pytest.raises(InputError, match=rf"'velocity' is {cause}.*check\(tests\) or validate_part"):
        validate(LAWS, tests, outputs=outputs)


def test_columns_of_a_finer_grid_can_be_chosen():
    finer = noise(np.linspace(0, 0.1, 81))
    assert len(validate(LAWS, finer, outputs=VELOCITY.columns).points) == 16 * 41
