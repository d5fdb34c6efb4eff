"""Every method's result can be shown, saved and used in a structure."""

import pytest
from attrs import evolve
from support.calibration import LEVER, lever, lossy

from fshm.domain import CaveatWarning, InputError, Structure
from fshm.infrastructure import load, plot, save
from fshm.services import calibrate, compare_simulators, integrate

pytestmark = pytest.mark.filterwarnings("ignore::fshm.domain.CaveatWarning")


@pytest.fixture(scope="module", params=["bcbc", "bayes", "history_matching"])
def result(request):
    return calibrate(lever(), request.param, seed=0, draws=800)


def test_a_saved_result_predicts_the_same(result, tmp_path):
    save(result, tmp_path / "lever.fshm")
    loaded = load(tmp_path / "lever.fshm", simulator=LEVER)
    assert loaded.predict({"x": [1, 3]}).summary().equals(result.predict({"x": [1, 3]}).summary())
    assert loaded.notes == result.notes


def test_a_result_serves_a_structure(result):
    model = integrate(Structure("whole", [lever()]), [result], seed=0)
    assert model.sample({"x": 3}, 500, seed=0)["y"].mean() == pytest.approx(lossy(3), abs=0.02)


def test_a_prediction_keeps_the_rows_that_were_asked_for(result):
    table = lever().observations.iloc[[30, 2, 1]]
    mean = result.predict(table).mean
    assert list(mean.index) == [30, 2, 1]
    assert mean["y"][2] == mean["y"][1] < mean["y"][30]


@pytest.mark.parametrize(("kind", "label"), [("fit", "x"), ("discrepancy", "x"), ("posterior", "t")])
def test_each_picture_is_drawn(result, kind, label):
    assert plot(result, kind=kind).axes[0].get_xlabel() == label


def test_the_posterior_is_shown_with_and_without_discrepancy():
    figure = plot(calibrate(lever(), seed=0), kind="posterior", plain=calibrate(lever(), "bayes", seed=0))
    assert {"with discrepancy", "without discrepancy"} <= set(figure.axes[0].get_legend_handles_labels()[1])


def test_names_stay_text_in_a_notebook():
    average = compare_simulators(evolve(lever(), name="<b>"), {"<i>": evolve(LEVER)}, seed=0)
    shown = average._repr_html_() + average.calibrations["<b>"]._repr_html_()
    assert "<b>" not in shown
    assert "<i>" not in shown
    assert len(plot(average).axes[0].patches) == 2


def test_a_prediction_beyond_the_range_warns(result):
    with pytest.warns(CaveatWarning, match="'x' is asked for at 400"):
        result.predict({"x": [1, 400]})


def test_tests_are_drawn_along_the_only_input_that_varies():
    simulator = evolve(LEVER, function=lambda heat, x, t: {"y": t * x}, inputs={"heat": (0, 1), "x": (0, 4)})
    part = evolve(lever(), simulator=simulator, observations=lever().observations.assign(heat=0.5))
    (panel,) = plot(calibrate(part, seed=0, draws=800)).axes
    assert panel.get_xlabel() == "x"
    assert list(panel.lines[-1].get_xdata()) == list(part.observations["x"])


def test_an_option_that_a_picture_lacks_is_refused_by_name(result):
    with pytest.raises(InputError, match=r"no option 'type'\. Its options are 'kind'"):
        plot(result, type="posterior")
