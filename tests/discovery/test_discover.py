import numpy as np
import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from loop.discovery.discover import discover
from loop.discovery.settings import Hypothesis, Settings
from loop.errors import FitError
from loop.fitting.measurements import Measurements


def rows(law, n=100, noise=0.01, seed=0, **ranges):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.uniform(*span, n) for span in ranges.values()])
    y = sp.lambdify(sp.symbols(list(ranges)), sp.parse_expr(law))(*x.T)
    return Measurements(tuple(ranges), x, y + rng.normal(0, noise * np.std(y), n))


def find(data, **settings):
    # The cap is far off, so that a slow machine gives the same answer.
    return discover(data, Settings(**{"seconds": 120, "workers": 1} | settings))


SATURATION = rows("7 * s / (1.7 + s)", s=(0.1, 9))


@pytest.mark.parametrize(
    ("law", "ranges", "form", "values"),
    [
        ("7 * s / (1.7 + s)", {"s": (0.1, 9)}, "a*s/(s + b)", [7, 1.7]),
        ("2.5 * u * v**2", {"u": (1, 5), "v": (1, 5), "idle": (0, 9)}, "a*u*v**2", [2.5]),
        ("3.3 * (u - v)", {"u": (1, 5), "v": (1, 9)}, "a*(u - v)", [3.3]),
        ("4 * exp(-0.6 * t) + 2", {"t": (0, 8)}, "a*exp(b*t) + c", [4, -0.6, 2]),
        ("3 * sin(2.2 * t + 0.8)", {"t": (-5, 5)}, "a*sin(b*t + c)", [3, 2.2, 0.8]),
    ],
)
def test_a_law_is_found_in_its_shortest_form(law, ranges, form, values):
    leader = find(rows(law, **ranges)).leader
    assert leader.form == form
    assert_allclose(leader.values, values, rtol=0.03)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e30, 1e-30), (1e-30, 1e30)])
def test_units_do_not_matter(x_unit, y_unit):
    plain = find(SATURATION).leader
    scaled = find(Measurements(("s",), SATURATION.x * x_unit, SATURATION.y * y_unit)).leader
    assert scaled.form == plain.form
    assert_allclose(scaled.values, plain.values * [y_unit, x_unit], rtol=1e-4)


def test_a_year_is_as_good_as_a_time_from_zero():
    data = rows("4 * exp(-0.6 * t) + 2", t=(0, 8))
    leader = find(Measurements(("year",), data.x + 2010, data.y)).leader
    assert leader.form == "a*exp(b*(year - 2010)) + c"
    assert_allclose(leader.values, [4, -0.6, 2], rtol=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gives_a_constant(seed):
    rng = np.random.default_rng(seed)
    assert find(Measurements(("u", "v"), rng.uniform(1, 5, (60, 2)), rng.normal(5, 1, 60))).leader.size == 0


@pytest.mark.parametrize("slip", [1.5, 1000, -1])
def test_one_gross_outlier_in_50_does_not_change_the_law(slip):
    data = rows("7 * s / (1.7 + s)", n=50, s=(0.1, 9))
    data.y[17] *= slip
    found = find(data)
    assert (found.leader.form, found.outliers) == ("a*s/(s + b)", (17,))


def test_a_seed_gives_one_answer_on_any_number_of_workers():
    one, *others = (find(SATURATION, workers=count) for count in (1, 2, 2))
    for other in others:
        assert other.fits == one.fits
        assert [model.equation for model in other.models] == [model.equation for model in one.models]


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt(share, text):
        if text == "Searching":
            raise KeyboardInterrupt

    found = discover(SATURATION, Settings(workers=1), progress=interrupt)
    assert found.interrupted
    assert found.leader.rss < 0.01 * len(SATURATION) * SATURATION.y.var()


def test_a_later_iteration_starts_from_earlier_models_and_a_hypothesis_competes():
    law = "a * exp(-k * t) * sin(w * t)^2 + b * t / (c + t)"
    data = rows("3 * exp(-0.3 * t) * sin(2.4 * t)**2 + 2 * t / (0.7 + t)", t=(0, 9))
    first = find(data, seconds=0.3, hypotheses=(Hypothesis("mine", law, {"w": 2.3, "k": 0.2}),))
    assert first.leader.hypothesis == "mine"
    assert discover(data, Settings(seconds=1e-9), earlier=first.models).leader.rss < 1.01 * first.leader.rss
    assert discover(data, Settings(seconds=1e-9)).leader.rss > 100 * first.leader.rss


def test_functions_and_size_limit_every_model():
    found = find(rows("4 * exp(-0.6 * t) + 2", t=(0, 8)), functions=("log",), max_size=3, seconds=0.5)
    assert max(model.size for model in found.models) == 3
    assert {type(call) for model in found.models for call in model.sympy().atoms(sp.Function)} <= {sp.log}


def test_a_block_is_tried_at_once():
    data = rows("5 * u * exp(-900 / (t - 40))", u=(1, 3), t=(200, 500))
    found = [find(data, seconds=1e-9, blocks=blocks).leader for blocks in [(), ("exp(-e / (t - d))",)]]
    assert "exp" in found[1].form
    assert found[1].rss < found[0].rss


def test_the_front_improves_with_size_and_weights_sum_to_one():
    found = find(SATURATION)
    assert found.leader in found.front
    assert np.all(np.diff([model.size for model in found.front]) > 0)
    assert found.front[0].rss > 100 * found.leader.rss
    assert sum(found.weights) == pytest.approx(1)
    assert max(found.weights) == found.weights[0]


def test_too_few_rows_are_refused():
    with pytest.raises(FitError, match="at least 4 measurements"):
        find(SATURATION.take(slice(3)))


def real(shared, path, names, target, sigma=None):
    table = pd.read_csv(shared / "data" / path)
    return Measurements(
        names, table[list(names)].to_numpy(), table[target].to_numpy(), sigma and table[sigma].to_numpy()
    )


def test_keplers_rows_give_the_three_halves_power(shared):
    leader = find(real(shared, "classics/kepler.csv", ("a",), "P")).leader
    assert leader.size == 1
    assert_allclose(np.log10(np.divide(*leader.value(np.array([[10.0], [1.0]])))), 1.5, atol=0.01)


def test_tokamaks_without_jet_predict_jet(shared):
    table = pd.read_csv(shared / "data" / "tokamak" / "std5.csv")
    jet, names = table.tokamak.isin(["JET", "JETILW"]).to_numpy(), tuple(table.columns[1:-1])
    data = real(shared, "tokamak/std5.csv", names, "tau")
    leader = find(data.take(~jet), seconds=3).leader
    assert np.sqrt(np.mean(np.log(leader.value(data.x[jet]) / data.y[jet]) ** 2)) < 0.20
    assert "miss together" in leader.noise.describe()


@pytest.mark.parametrize(
    ("law", "units", "form"),
    [
        ("7 * exp(-s)", {}, "a*exp(-s)"),
        ("7 * exp(-s)", {"s": "mM"}, "a*exp(b*s)"),
        ("7 * exp(-s / t)", {"s": "s", "t": "s"}, "a*exp(-s/t)"),
        ("7 * exp(-s / t)", {"s": "s", "t": "K"}, "a*exp(b*s/t)"),
    ],
)
def test_a_constant_with_units_is_not_fixed_at_one(law, units, form):
    ranges = dict.fromkeys("st" if "t" in law else "s", (0.5, 4))
    assert find(rows(law, **ranges), units=units).leader.form == form


@pytest.mark.parametrize("seed", range(3))
def test_a_form_is_not_charged_for_a_longer_one_that_reads_the_same(seed):
    rng = np.random.default_rng(seed)
    t = rng.uniform(260, 520, 150)
    y = 4e6 * np.exp(-3500 / (t - 55)) * rng.normal(1, 0.004, 150)
    assert find(Measurements(("t",), t[:, None], y)).leader.form in ("a*exp(b/(c - t))", "a*exp(b/(t + c))")
