import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import parametrize_with_checks

from loop import SymbolicRegressor


@parametrize_with_checks([SymbolicRegressor(time_limit=1e-3, n_jobs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_frame_gives_an_equation_in_its_names_with_intervals():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"lambda": rng.uniform(1, 5, 80), "E": rng.uniform(1, 5, 80)})
    exact = (3 * frame.E / frame["lambda"]).to_numpy()
    model = SymbolicRegressor(n_jobs=1).fit(frame, rng.normal(exact, 0.05), sigma=0.05)
    model = pickle.loads(pickle.dumps(model))
    assert float(model.sympy() * sp.Symbol("lambda_") / sp.Symbol("E")) == pytest.approx(3, rel=0.01)
    assert model.sympy() in [member.sympy() for member in model.front_]
    band = model.predict_interval(frame)
    assert_allclose(band.value, model.predict(frame))
    assert_allclose(band.prediction_high - band.value, 1.96 * 0.05, rtol=0.1)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"functions": ["gamma"]}, {}, "gamma"),
        ({"search": False}, {}, "hypothes"),
        ({"hypotheses": [{"equation": "a * x0", "start": {"b": 1}}]}, {}, "'b'"),
        ({"hypotheses": ["__import__('os')"]}, {}, "__import__"),
        ({}, {"sigma": 0.0}, "above zero"),
        ({}, {"sigma": [1, 2]}, "2 values, but there are 20 rows"),
    ],
)
def test_bad_settings_name_their_cause(settings, arguments, message):
    x = np.linspace(1, 2, 20)
    with pytest.raises(ValueError, match=message):
        SymbolicRegressor(**settings).fit(x[:, None], x, **arguments)
