import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

from loop.design.extrapolation import extrapolated
from loop.errors import CampaignError


def test_stored_models_agree_with_scipy_and_with_their_own_equation(bench):
    campaign = bench.create(target={"name": "y", "sigma": 0.05})
    rows = bench.measure(pd.DataFrame({"x": np.r_[np.linspace(0.1, 3, 15), np.linspace(17, 20, 15)]}))
    campaign.ingest(rows)
    with pytest.raises(CampaignError, match="no models yet"):
        campaign.predict(rows)
    campaign.iterate()
    leader, *_, last = campaign.models()
    values, covariance = curve_fit(
        lambda x, v, k: v * x / (k + x), rows["x"], rows["y"], sigma=np.full(30, 0.05), absolute_sigma=True
    )
    assert [p.value for p in leader.parameters] == pytest.approx(values, rel=1e-5)
    assert [p.stderr for p in leader.parameters] == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-2)
    asked = pd.DataFrame({"x": [2.0, 10.0, 21.0]})
    for model in (leader, last):
        predicted = campaign.predict(asked, model=model.id)
        assert predicted["value"].tolist() == pytest.approx(
            sympy.lambdify("x", sympy.S(model.equation))(asked["x"]).tolist()
        )
        assert predicted["extrapolated"].tolist() == [False, True, True]


def test_outliers_are_named_by_measurement_id(bench):
    campaign = bench.create(target={"name": "y"})
    rows = bench.measure(pd.DataFrame({"x": np.linspace(0.1, 20, 40)}))
    rows.loc[24, "y"] *= 10
    campaign.ingest(rows)
    campaign.retract([1, 2], "warming up")
    campaign.iterate()
    assert campaign.status().outliers == (25,)


def test_a_corner_that_correlated_variables_never_visit_is_extrapolated():
    rng = np.random.default_rng(0)
    along = rng.uniform(0, 1, 200)
    measured = np.column_stack([along, 1000 * (along + rng.normal(0, 0.02, 200))])
    assert extrapolated(measured, np.array([[0.5, 500], [0.1, 900]]), [False, False]).tolist() == [
        False,
        True,
    ]


@pytest.mark.parametrize("n_variables", [1, 3, 8])
def test_rows_like_the_measurements_are_rarely_extrapolated(n_variables):
    rng = np.random.default_rng(0)
    measured, asked = (np.exp(10 * rng.uniform(edge, 1 - edge, (200, n_variables))) for edge in (0, 0.05))
    assert extrapolated(measured, asked, [True] * n_variables).mean() < 0.02
