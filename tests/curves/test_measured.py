import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from support.curves import TIME, VELOCITY, as_long, crash_simulator, crash_tests, real_crash

from fshm.domain import CaveatWarning, InputError, Simulator, SubSystem, Vector
from fshm.domain.curves import measured
from fshm.services import calibrate, run_simulator

SIMULATOR, WIDE = crash_simulator(), crash_tests()


def curves(table, simulator=SIMULATOR):
    return measured.on_grid(simulator, table)[list(simulator.columns)].to_numpy()


@pytest.mark.parametrize(
    "table",
    [
        as_long(WIDE),
        as_long(WIDE).sort_values("time", kind="stable", ascending=False),
        as_long(WIDE).assign(test=np.repeat(list("abcdef"), len(TIME)), operator="Jo"),
        as_long(WIDE).rename(columns={"time": "Time ", "velocity": "Velocity"}),
        WIDE[WIDE.columns[::-1]],
        WIDE.rename(columns={c: f"Velocity [{t:.6e}]" for c, t in zip(VELOCITY.columns, TIME, strict=True)}),
        {"speed": WIDE["speed"], "velocity": list(WIDE.drop(columns="speed").to_numpy())},
    ],
    ids=[
        "long",
        "long by time",
        "long with labels",
        "long, other case",
        "reversed",
        "spelt otherwise",
        "cells",
    ],
)
def test_every_form_of_table_gives_the_same_curves(table):
    np.testing.assert_allclose(curves(table), WIDE[list(VELOCITY.columns)])


def test_another_grid_is_interpolated_and_a_gap_stays_empty():
    fine = np.linspace(0, 0.1, 333)
    long = as_long(crash_tests([10], fine, noise=0), fine).query("not 0.04 < time < 0.06")
    found, gap = curves(long)[0], (TIME > 0.041) & (TIME < 0.059)
    assert np.isnan(found[gap]).all()
    clear = (TIME < 0.039) | (TIME > 0.061)
    assert np.isfinite(found[~gap]).all()
    np.testing.assert_allclose(found[clear], real_crash(10.0)[clear], atol=2e-3)


def test_sensors_in_a_long_table_are_matched_by_name():
    simulator = Simulator(None, outputs=[Vector("shape", ["top", "foot"]), "f"])
    table = {"sensor": ["foot", "top"] * 2, "shape": [1, 2, 3, 4], "f": [5, 5, 6, None]}
    np.testing.assert_array_equal(curves(table, simulator), [[2, 1, 5], [4, 3, 6]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (as_long(WIDE).assign(time=lambda t: 1000 * t["time"]), r"measured at 2.5.*Check the units"),
        (as_long(WIDE).drop(index=7), "column 'test'"),
        (as_long(WIDE).drop(columns="time"), "no column 'time'"),
        (WIDE.rename(columns={"velocity[0.05]": "velocity[0,05]"}), "'0,05' is not a point"),
        (WIDE.assign(**{"velocity[0.05]": np.inf}), "infinite at row 0"),
        (WIDE.assign(**{"velocity[0.05]": "n/a?"}), "not a number"),
        (WIDE[["speed"]].assign(v=1), "no readings of 'velocity'"),
        (pd.DataFrame({"speed": [9], "velocity": [np.zeros(7)]}), "7 values.*grid has 41"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(table, message):
    with pytest.raises(InputError, match=message):
        measured.read_tests(SIMULATOR, table)


def test_an_unnamed_axis_is_not_guessed_among_several_columns():
    simulator = Simulator(None, inputs={"speed": (8, 18)}, outputs=[Vector("velocity", TIME)])
    assert curves(as_long(WIDE), simulator).shape == (6, 41)
    with pytest.raises(InputError, match=r"'time', 'mass'.*axis="):
        curves(as_long(WIDE).assign(mass=0.05), simulator)


@pytest.mark.parametrize("form", [lambda wide: wide, as_long], ids=["wide", "long"])
@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_curves_in_other_units_are_refused(form, factor):
    tests = (WIDE * factor).assign(speed=WIDE["speed"])
    with pytest.raises(InputError, match=r"tests of 'velocity' in 'car' are .* times.*units"):
        calibrate(SubSystem("car", SIMULATOR, form(tests)), seed=0)


def test_curves_in_kilometres_an_hour_are_pointed_out():
    with pytest.warns(CaveatWarning, match="times what its simulator gives"):
        calibrate(SubSystem("car", SIMULATOR, (WIDE * 3.6).assign(speed=WIDE["speed"])), seed=0)


def test_a_grid_that_comes_with_a_curve_is_used():
    time = np.linspace(0, 0.09, len(TIME))
    wide = crash_tests(time=time)
    values = list(wide.drop(columns="speed").to_numpy())
    for cells in (
        {"velocity": [pd.Series(curve, time) for curve in values]},
        {"velocity": values, "time": [time] * len(values)},
    ):
        np.testing.assert_allclose(curves(pd.DataFrame({"speed": wide["speed"], **cells})), curves(wide))
    unnamed = evolve(SIMULATOR, outputs=[Vector("velocity", TIME)])
    with pytest.raises(InputError, match=r"'time' .* looks like another grid"):
        curves(pd.DataFrame({"speed": wide["speed"], **cells}), unnamed)


def test_row_numbers_on_a_curve_are_no_grid():
    cells = [curve for _, curve in as_long(WIDE).groupby(np.repeat(range(6), len(TIME)))["velocity"]]
    np.testing.assert_allclose(curves({"speed": WIDE["speed"], "velocity": cells}), curves(WIDE))


def test_sensors_that_come_by_name_are_put_in_order():
    shape, backwards = Vector("shape", ["top", "foot"]), pd.Series({"foot": 1.0, "top": 2.0})
    simulator = Simulator(lambda x: {"shape": x * backwards}, {"x": (0, 2)}, outputs=[shape])
    assert curves({"x": [1], "shape": [backwards]}, simulator).tolist() == [[2, 1]]
    assert simulator.evaluate({"x": np.ones(1)})["shape"].tolist() == [[2, 1]]
    assert run_simulator(simulator, {"x": [1]})[list(shape.columns)].to_numpy().tolist() == [[2, 1]]


def test_a_simulated_curve_on_another_grid_is_refused():
    def simulator(time):
        return Simulator(lambda: {"velocity": pd.Series(time, time)}, outputs=[VELOCITY])

    np.testing.assert_array_equal(simulator(TIME[::-1]).evaluate({}, 1)["velocity"][0], TIME)
    with pytest.raises(InputError, match=r"returned 'velocity' at .* but it is declared at"):
        simulator(2 * TIME).evaluate({}, 1)


def test_any_column_that_tells_the_repeats_apart_keeps_their_points_together():
    long = as_long(WIDE).assign(file=np.repeat(list("abcdef"), len(TIME))).sample(frac=1, random_state=0)
    assert sorted(map(tuple, curves(long))) == sorted(map(tuple, curves(WIDE)))


def test_an_input_that_drifts_within_a_test_is_refused():
    long = as_long(WIDE).assign(test=np.repeat(range(6), len(TIME)))
    with pytest.raises(InputError, match=r"'speed' changes within a test.*its mean"):
        curves(long.assign(speed=long["speed"] + np.linspace(0, 0.01, len(long))))


def test_curves_that_became_text_are_refused():
    with pytest.raises(InputError, match="are text"):
        curves({"speed": [9], "velocity": [str(TIME)]})
