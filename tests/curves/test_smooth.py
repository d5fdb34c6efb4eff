import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy import stats
from support.curves import (
    TIME,
    VELOCITY,
    as_long,
    crash_model,
    crash_simulator,
    crash_tests,
    real_crash,
    share_within,
)

from fshm.domain import (
    CriticalVelocity,
    DamageState,
    Discrepancy,
    InputError,
    PeakToPeak,
    Simulator,
    Structure,
    SubSystem,
    of_curve,
)
from fshm.domain.errors import CaveatWarning
from fshm.domain.integration.part import Draws
from fshm.infrastructure import load, plot, save
from fshm.services import calibrate, integrate, simulate_states, train

CAR = SubSystem("car", crash_simulator(), crash_tests())
UNTESTED = {"speed": np.array([11.0, 15.0])}
TRUTH = real_crash(UNTESTED["speed"])


@pytest.fixture(scope="module")
def result():
    return calibrate(CAR, seed=0)


def error_of(result):
    return np.sqrt(np.mean((result.band(UNTESTED).mean.to_numpy() - TRUTH) ** 2))


def test_the_band_holds_the_true_curve_at_new_inputs_and_the_pure_model_does_not(result):
    assert result.routes == {"velocity": "smooth"}
    assert error_of(result) < 0.05
    assert share_within(result.band(UNTESTED), TRUTH, 0.9) > 0.85
    assert share_within(result.band(UNTESTED, of="model"), TRUTH, 0.9) < 0.7
    assert result.predict(UNTESTED).sources["noise"].to_numpy().mean() == pytest.approx(0.08**2, rel=0.3)


def test_held_out_tests_pass_the_check_and_a_different_car_fails_it(result):
    fresh = crash_tests((11, 15), seed=5)
    assert (result.check(as_long(fresh))["p_value"] > 0.02).all()
    assert (result.check(fresh.assign(speed=[11.5, 14.5]))["p_value"] < 0.002).all()


def test_ragged_curves_on_their_own_grids_are_used():
    rng = np.random.default_rng(0)
    grids = [np.sort(rng.uniform(0, 0.1, count)) for count in (12, 300, 40, 25)]
    long = pd.concat(
        as_long(crash_tests([s], grid, seed=s), grid) for s, grid in zip((9, 12, 14, 17), grids, strict=True)
    )
    ragged = calibrate(evolve(CAR, observations=long.query("not (speed == 12 and time > 0.06)")), seed=0)
    assert error_of(ragged) < 0.08
    assert share_within(ragged.band(UNTESTED), TRUTH, 0.9) > 0.8


def test_the_full_bayesian_analysis_agrees_with_the_modular_one():
    full = calibrate(CAR, route="separable", seed=0)
    assert full.hyperparameters["velocity: simulator lengths 2"].std() > 0
    assert error_of(full) < 0.06
    assert share_within(full.band(UNTESTED), TRUTH, 0.9) > 0.8


def test_results_do_not_depend_on_the_units(result):
    simulator = evolve(CAR.simulator, function=lambda speed, stiffness: 1e6 * crash_model(speed, stiffness))
    tests = CAR.observations * ([1e6] * len(TIME) + [1])
    scaled = calibrate(SubSystem("car", simulator, tests), seed=0)
    assert scaled.samples["stiffness"].mean() == pytest.approx(result.samples["stiffness"].mean(), abs=0.1)
    np.testing.assert_allclose(scaled.band(UNTESTED).std / 1e6, result.band(UNTESTED).std, rtol=0.2)


def test_the_discrepancy_vanishes_where_the_model_is_known_to_be_right():
    anchored = calibrate(
        evolve(CAR, discrepancy=Discrepancy(zero_at={"speed": 0}), noise={"velocity": 0.08}), seed=0
    )
    with pytest.warns(CaveatWarning, match="outside its range"):
        assert np.abs(anchored.discrepancy({"speed": [0.0]}).std.to_numpy()).max() < 1e-6
    assert error_of(anchored) < 0.05


def test_a_multiplicative_discrepancy_scales_the_curve():
    simulator = evolve(CAR.simulator, function=lambda speed, stiffness: np.exp(crash_model(speed, stiffness)))
    tests = np.exp(CAR.observations).assign(speed=CAR.observations["speed"])
    scaled = calibrate(
        SubSystem("car", simulator, tests, discrepancy=Discrepancy(form="multiplicative")), seed=0
    )
    np.testing.assert_allclose(scaled.band(UNTESTED).mean, np.exp(TRUTH), rtol=0.15)
    with pytest.raises(InputError, match="positive readings"):
        calibrate(evolve(CAR, discrepancy=Discrepancy(form="multiplicative")))


def test_errors_that_grow_with_the_curve_are_learnt_so():
    rng, truth = np.random.default_rng(0), 1.03 * crash_model([9.0, 9, 17, 17], 28.0) - 0.1
    tests = pd.DataFrame(truth * rng.normal(1, 0.01, truth.shape), columns=VELOCITY.columns)
    result = calibrate(evolve(CAR, observations=tests.assign(speed=[9, 9, 17, 17])), seed=0)
    noise = np.sqrt(result.predict({"speed": [13]}).sources["noise"].to_numpy()[0])
    np.testing.assert_allclose(noise[10::10], 0.01 * np.sqrt(np.mean(truth**2, axis=0))[10::10], rtol=0.4)


def test_tests_of_the_wrong_sign_are_pointed_out(result):
    wrong = calibrate(evolve(CAR, observations=CAR.observations[::2] * ([-1] * len(TIME) + [1])), seed=0)
    assert [any("Check the units" in note for note in each.notes) for each in (wrong, result)] == [
        True,
        False,
    ]


def test_placements_share_one_discrepancy(result):
    values = {"speed": np.full(50, 11.0), "stiffness": result.samples["stiffness"].to_numpy()[:50]}
    one, other = (result.realise(values, Draws(np.arange(50), 1, own))["velocity"] for own in (2, 3))
    np.testing.assert_array_equal(one, other)


def test_a_barrier_with_one_test_borrows_from_the_others():
    inputs = {"speed": (8, 18), "barrier": ("frontal", "left", "pole")}
    simulator = evolve(
        CAR.simulator, function=lambda speed, stiffness, barrier: crash_model(speed, stiffness), inputs=inputs
    )
    tests = crash_tests((9, 17, 12, 16, 9)).assign(barrier=["frontal"] * 2 + ["left"] * 2 + ["pole"])
    pooled = calibrate(SubSystem("car", simulator, tests), seed=0).band(UNTESTED | {"barrier": ["pole"] * 2})
    alone = calibrate(evolve(CAR, observations=tests.tail(1)), seed=0)
    assert np.sqrt(np.mean((pooled.mean.to_numpy() - TRUTH) ** 2)) < 0.7 * error_of(alone)


def test_critical_velocity_matches_its_closed_form():
    found = CriticalVelocity(VELOCITY, 0.18, 0.03).compute(
        dict(zip(VELOCITY.columns, np.outer(TIME, [-100, 1, np.nan]), strict=True))
    )
    np.testing.assert_allclose(found["critical velocity"], [-100 * (0.06 - 0.03), np.nan, np.nan])


def test_tolerance_bounds_hold_the_true_value_and_are_wider_for_the_pure_model(result):
    critical = CriticalVelocity(VELOCITY, 0.25, 0.03)
    true = critical.compute(dict(zip(VELOCITY.columns, TRUTH.T, strict=True)))["critical velocity"]
    table = result.derive(critical, UNTESTED, level=0.99).summary()
    pure, corrected = (table.xs(kind, level="prediction") for kind in ("pure model", "bias-corrected"))
    for bound in (pure, corrected):
        assert (np.abs(bound["estimate"] - true) < bound["tolerance"]).all()
    assert (pure["tolerance"].to_numpy() > corrected["tolerance"].to_numpy()).all()


def test_any_function_of_a_curve_can_be_derived(result):
    own, built_in = (result.derive(q, UNTESTED) for q in (lambda time, v: np.ptp(v), PeakToPeak(VELOCITY)))
    np.testing.assert_allclose(own.corrected, built_in.corrected)


def test_a_derived_quantity_is_a_classifiers_feature(result):
    model = integrate(Structure("car", [CAR]), calibrations={"car": result}, seed=0)
    states = [DamageState("healthy", {"speed": stats.uniform(10, 1)}), DamageState("fast", {"speed": 15})]
    features = [PeakToPeak(VELOCITY), of_curve(lambda time, v: v[20], VELOCITY, "midway")]
    classifier = train(simulate_states(model, states, n=400, seed=0), features=features, seed=0)
    assert list(classifier.classify(crash_tests((10.5, 15), seed=9))["state"]) == ["healthy", "fast"]


def test_a_saved_calibration_predicts_the_same(result, tmp_path):
    save(result, tmp_path / "car.fshm")
    loaded = load(tmp_path / "car.fshm", simulator=CAR.simulator)
    pd.testing.assert_frame_equal(loaded.band(UNTESTED).mean, result.band(UNTESTED).mean)


def test_figures_show_each_tested_setting(result):
    assert [len(plot(result, kind=kind).axes) for kind in ("fit", "discrepancy", "posterior")] == [3, 3, 1]
    assert len(plot(result.derive(PeakToPeak(VELOCITY), UNTESTED)).axes) == 2


def test_a_simulator_without_parameters_is_still_corrected():
    simulator = Simulator(
        lambda speed: crash_model(speed, 27.0), {"speed": (8, 18)}, outputs=[VELOCITY], vectorized=True
    )
    assert error_of(calibrate(evolve(CAR, simulator=simulator), seed=0)) < 0.06


def test_a_function_of_the_values_alone_is_told_what_it_is_given(result):
    with pytest.raises(InputError, match=r"called with \(grid, values\)"):
        result.derive(np.max, UNTESTED)
