import json

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit, least_squares
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from loop import SymbolicRegressor
from loop.errors import FitError
from loop.systems.model import model_from_json

DECAY = "a * exp(-k * t) + c"


def decay(t, a, k, c):
    return a * np.exp(-k * t) + c


def family(members, rows=20, noise=0.02, seed=0):
    rng = np.random.default_rng(seed)
    system = np.repeat(np.arange(len(members)), rows)
    t = rng.uniform(0, 6, len(system))
    y = rng.normal(decay(t, *np.array(members)[system].T), noise)
    return pd.DataFrame({"t": t, "y": y, "system": system})


def draws(count, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack(
        [rng.lognormal(1, 0.3, count), rng.lognormal(-0.3, 0.3, count), np.full(count, 0.5)]
    )


def fit(table, hypothesis=DECAY, properties=None, **settings):
    model = SymbolicRegressor(**{"search": False, "hypotheses": [hypothesis], "n_jobs": 1} | settings)
    return model.fit(table[["t"]], table.y, groups=table.system, properties=properties)


def test_values_and_errors_agree_with_a_joint_fit_by_scipy():
    table = family(members := draws(6))
    model = fit(table, noise="constant").model_
    assert (model.sharing, model.varying, model.hidden_properties) == (("c",), ("a", "k"), 2)

    def residuals(p):
        return table.y - decay(table.t, p[:6][table.system], p[6:12][table.system], p[12])

    oracle = least_squares(residuals, np.r_[members[:, 0], members[:, 1], 0.5])
    errors = np.sqrt(np.diag(np.linalg.inv(oracle.jac.T @ oracle.jac)) * 2 * oracle.cost / (120 - 13))
    for system in range(6):
        ours, places = model.parameters_of(system), [system, 6 + system, 12]
        assert_allclose([p.value for p in ours], oracle.x[places], rtol=1e-3)
        assert_allclose([p.stderr for p in ours], errors[places], rtol=0.02)


def test_parameters_that_follow_one_property_are_one_hidden_property():
    size = np.linspace(1, 3, 14)
    assert fit(family(np.column_stack([size**2, 1 / size, 0.3 * size]))).model_.hidden_properties == 1


def test_identical_systems_share_everything():
    model = fit(family([[3, 0.7, 0.5]] * 8)).model_
    assert (model.varying, model.hidden_properties) == ((), 0)


def test_a_hypothesis_can_say_what_is_shared():
    assert fit(family(draws(6)), {"equation": DECAY, "shared": ["k"]}).model_.varying[0] == "a"
    assert "k" in fit(family(draws(6)), {"equation": DECAY, "shared": ["k"]}).model_.sharing


def test_a_system_with_fewer_rows_than_parameters_leans_on_the_others():
    table = family(members := draws(12), rows=[1, *[20] * 11])
    model = fit(table).model_
    thin, full = model.parameters_of(0)[1], model.parameters_of(1)[1]
    assert thin.low < members[0, 1] < thin.high
    assert 3 * full.stderr < thin.stderr < 0.5


def test_forecasts_of_new_systems_beat_a_plain_fit_and_their_intervals_cover():
    model, later = fit(family(draws(40))), pd.DataFrame({"t": [3.0]})
    rng, held, ours, plain = np.random.default_rng(5), [], [], []
    for member in draws(150, seed=1):
        first = pd.DataFrame({"t": [0.0, 0.1, 0.2]})
        y = rng.normal(decay(first.t, *member), 0.02)
        band, truth = model.forecast(later, given=(first, y)), decay(3.0, *member)
        held.append(band.low[0] < truth < band.high[0])
        ours.append(band.value[0] - truth)
        plain.append(decay(3.0, *curve_fit(lambda t, a, k: decay(t, a, k, 0.5), first.t, y)[0], 0.5) - truth)
    assert 0.9 <= np.mean(held) <= 0.99
    assert np.std(ours) < np.std(plain)


def test_laws_in_a_known_property_compose_and_predict_a_system_never_measured():
    mass = np.linspace(1, 4, 10)
    table = family(np.column_stack([2.5 * mass, 1.7 / mass, np.full(10, 0.5)]), noise=0.005)
    model = fit(table, properties={"mass": mass[table.system]})
    composed = sp.lambdify(sp.symbols("t mass"), sp.parse_expr(model.model_.composed_text(exact=True)))
    assert_allclose(composed(2.0, 9.0), decay(2.0, 22.5, 1.7 / 9, 0.5), rtol=0.005)
    band = model.forecast(pd.DataFrame({"t": [2.0]}), properties={"mass": 2.2})
    assert band.low[0] < decay(2.0, 5.5, 1.7 / 2.2, 0.5) < band.high[0] < band.low[0] + 0.1


def test_too_few_systems_and_confounded_properties_are_named():
    table = family(draws(4))
    assert "at least 5 systems" in fit(table, properties={"dose": table.system}).model_.notes[0]
    table = family(draws(8))
    known = {"dose": table.system + 1.0, "weight": 20.0 - table.system}
    assert "confounded" in fit(table, properties=known, time_limit=0.1).model_.notes[0]
    with pytest.raises(FitError, match="make it a variable"):
        fit(table, properties={"dose": table.t})


def test_l1_and_l2_agree_with_their_definitions():
    table = family(draws(15), rows=np.arange(10, 25))
    fitted = fit(table, criterion="L")
    model, folds = fitted.model_, PredefinedSplit(np.arange(15) % 5)
    squares = (table.y - fitted.predict(table[["t"]], groups=table.system)) ** 2
    a, k, _ = model.members.T
    l2 = sum(
        np.mean((values - cross_val_predict(DecisionTreeRegressor(), before[:, None], values, cv=folds)) ** 2)
        for values, before in ((a, np.zeros(15)), (k, a))
    )
    l1 = squares.groupby(table.system).mean().mean()
    assert_allclose([model.criteria[name] for name in ("L1", "L2", "L")], [l1, l2, l1 + l2], rtol=1e-6)


def test_a_stored_model_predicts_the_same_for_known_and_new_systems():
    model = fit(family(draws(6))).model_
    restored = model_from_json(json.loads(json.dumps(model.to_json(), allow_nan=False)))
    x = np.array([[1.0, 0], [2.0, 5], [1.0, -1]])
    assert_allclose(restored.predict(x), model.predict(x), rtol=0)
    widths = np.subtract(*model.predict(x)[2:0:-1])
    assert widths[2] > 20 * widths[0]
    assert_allclose(np.linalg.norm(model.loadings(x)[1], axis=1), model.uncertainty(x)[1])


def test_the_search_finds_the_shared_form():
    table = family(members := draws(6))
    model = fit(
        table.assign(system=table.system.map("engine {}".format)), search=True, hypotheses=[], time_limit=5
    )
    assert (model.model_.form, model.model_.sharing) == ("a*exp(b*t) + c", ("c",))
    assert float(model.sympy("engine 2").subs("t", 1)) == pytest.approx(decay(1, *members[2]), rel=0.02)
    with pytest.raises(FitError, match="no system 'engine 9'"):
        model.sympy("engine 9")


def test_puromycin_has_its_reference_values(shared):
    table = pd.read_csv(shared / "data/systems/Puromycin.csv").set_axis(["system", "t", "y"], axis=1)
    model = fit(table, "v * t / (k + t)", noise="constant").model_
    assert model.sharing == ("k",)
    assert model.values[1] == pytest.approx(0.0580, abs=1e-4)
