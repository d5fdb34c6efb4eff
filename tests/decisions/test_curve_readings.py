"""Classifying curves, and naming them to those who take only columns."""

import numpy as np
import pandas as pd
import pytest
from support.curves import TIME, VELOCITY, as_long, crash_tests

from fshm.domain import PeakToPeak, of_curve
from fshm.domain.errors import InputError
from fshm.domain.names import match_names, suggestion
from fshm.services import Monitor, emulate, train

SAMPLES = crash_tests(np.repeat([10, 15], 60)).assign(state=np.repeat(["healthy", "fast"], 60))
READINGS = crash_tests([10, 15], seed=1)


@pytest.fixture(scope="module")
def classifier():
    return train(SAMPLES, [PeakToPeak(VELOCITY)], seed=0)


@pytest.mark.parametrize("spelling", ["{:.4f}", "{}"])
def test_points_are_matched_by_number(classifier, spelling):
    respelt = READINGS.set_axis([*(f"velocity[{spelling.format(t)}]" for t in TIME), "speed"], axis="columns")
    assert classifier.classify(respelt)["state"].tolist() == ["healthy", "fast"]
    assert Monitor(classifier).update(respelt.iloc[0].to_dict()).state == "healthy"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (crash_tests([10], np.linspace(0, 0.1, 29)), "on another grid"),
        (as_long(READINGS), "one column"),
        (pd.DataFrame({"velocity": list(np.zeros((2, 41)))}), "one column"),
    ],
)
def test_other_tables_are_refused_with_the_remedy(classifier, table, cause):
    message = f"'velocity' is {cause}.*classifier.needs"
    with pytest.raises(InputError, match=message):
        classifier.classify(table)
    with pytest.raises(InputError, match=message):
        Monitor(classifier).update(table.iloc[0].to_dict())


def test_a_lost_point_is_bad_data_also_where_only_a_window_is_read():
    windowed = train(SAMPLES, [PeakToPeak(VELOCITY, between=(0.02, 0.08))], seed=0)
    reading = READINGS.iloc[0].drop("velocity[0.05]").to_dict()
    assert Monitor(windowed).update(reading).status == "bad_data"


def test_another_point_or_sensor_is_never_taken_or_suggested():
    assert "Did you mean" not in suggestion("acc[0]", ["acc[1.000]"])
    assert match_names(["a[0]", "a[12345678901]"], ["a[-0.0]", "a[12345678902]"]) == {"a[0]": "a[-0.0]"}


def test_the_bare_name_of_a_curve_is_answered_with_its_vector():
    message = r"no column 'velocity'.*Vector\('velocity', points\).*\.columns"
    with pytest.raises(InputError, match=message):
        train(SAMPLES, ["velocity"])
    with pytest.raises(InputError, match=message):
        emulate(SAMPLES, ["speed"], ["velocity"])


@pytest.mark.parametrize("features", [VELOCITY, [VELOCITY]])
def test_a_vector_is_refused_as_a_feature_without_its_grid(features):
    with pytest.raises(InputError, match=r"Vector 'velocity'.*\.columns") as error:
        train(SAMPLES, features)
    assert "0.0025" not in str(error.value)


def test_two_unnamed_functions_are_told_to_take_names():
    features = [of_curve(lambda _, v: v.max(), VELOCITY), of_curve(lambda _, v: v.min(), VELOCITY)]
    with pytest.raises(InputError, match=r"named twice.*name="):
        train(SAMPLES, features)
