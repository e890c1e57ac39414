import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import curve_fit

from benchmarks.intervals import NOISES, coverage
from loop.discovery.discover import discover
from loop.discovery.settings import Hypothesis, Settings
from loop.errors import FitError
from loop.fitting.measurements import Measurements
from loop.fitting.model import Model

T = np.linspace(0.0, 4.0, 30)


def fit(equation, x, y, sigma=None, groups=None, noise="auto", criterion="description_length", **details):
    settings = Settings(
        enabled=False, noise=noise, criterion=criterion, hypotheses=(Hypothesis("law", equation, **details),)
    )
    return discover(Measurements(("t",), x[:, None], y, sigma, groups), settings)


def decay(t, a, k):
    return a * np.exp(-k * t)


def noisy_decay(sigma, seed=7):
    return decay(T, 3.0, 0.7) + np.random.default_rng(seed).normal(0.0, sigma, len(T))


def test_given_sigmas_agree_with_scipy():
    sigma = np.linspace(0.02, 0.08, 30)
    y = noisy_decay(sigma)
    values, covariance = curve_fit(decay, T, y, sigma=sigma, absolute_sigma=True)
    model = fit("a * exp(-k * t)", T, y, sigma).leader
    assert_allclose(model.values, values, rtol=1e-6)
    assert_allclose(model.covariance, covariance, rtol=1e-4)
    assert_allclose(model.rss, ((y - decay(T, *values)) ** 2).sum(), rtol=1e-6)


def test_sigmas_that_are_far_too_small_do_not_narrow_the_errors():
    y = noisy_decay(0.05)
    expected = curve_fit(decay, T, y)[1]
    assert_allclose(fit("a * exp(-k * t)", T, y, np.full(30, 0.001)).leader.covariance, expected, rtol=1e-4)


def test_a_line_has_the_textbook_intervals():
    y = 2 + 0.5 * T + np.random.default_rng(0).normal(0, 0.1, 30)
    line, model = stats.linregress(T, y), fit("a + b * t", T, y, noise="constant").leader
    quantile, s = stats.t.ppf(0.975, 28), np.sqrt(((y - line.intercept - line.slope * T) ** 2).sum() / 28)
    assert_allclose(model.parameters[1].high, line.slope + quantile * line.stderr)
    band, leverage = model.predict(np.array([[9.0]])), 1 / 30 + (9 - T.mean()) ** 2 / (30 * T.var())
    assert_allclose(band.high - band.value, quantile * s * np.sqrt(leverage))
    assert_allclose(band.value - band.prediction_low, quantile * s * np.sqrt(1 + leverage))


def test_lognormal_noise_is_a_fit_of_the_logarithm():
    y = decay(T, 3.0, 0.7) * np.exp(np.random.default_rng(0).normal(0, 0.4, 30))
    line, model = stats.linregress(T, np.log(y)), fit("a * exp(-k * t)", T, y, noise="lognormal").leader
    assert_allclose(model.values, [np.exp(line.intercept), -line.slope], rtol=1e-7)
    assert_allclose(model.parameters[1].stderr, line.stderr, rtol=1e-7)
    median = decay(T, *model.values)
    expected = -stats.lognorm.logpdf(y, np.std(np.log(y / median)), scale=median).sum()
    assert_allclose(model.misfit_nats, expected)
    with pytest.raises(FitError, match="zeros or both signs"):
        fit("a * exp(-k * t)", T, y - 1, noise="lognormal")


@pytest.mark.parametrize(
    ("constant", "relative", "kind"), [(0.05, 0, "constant"), (0, 0.03, "relative"), (0.01, 0.05, "mixed")]
)
def test_the_noise_is_learned(constant, relative, kind):
    t = np.linspace(0, 8, 600)
    exact = decay(t, 3.0, 0.7)
    truth = np.hypot(constant, relative * exact)
    noise = fit("a * exp(-k * t)", t, np.random.default_rng(2).normal(exact, truth)).leader.noise
    assert noise.kind == kind
    assert_allclose(noise.std(exact), truth, rtol=0.25)


def test_groups_give_the_errors_of_leaving_out_one_at_a_time():
    rng, groups = np.random.default_rng(2), np.arange(30) // 3
    y = 2 + 0.5 * T + rng.normal(0, 0.3, 10)[groups] + rng.normal(0, 0.02, 30)
    shifts = np.array([np.polyfit(T[groups != g], y[groups != g], 1) for g in range(10)]) - np.polyfit(
        T, y, 1
    )
    model = fit("b * t + a", T, y, groups=groups, noise="constant").leader
    assert_allclose(model.covariance, 0.9 * shifts.T @ shifts, rtol=1e-6)
    assert model.noise.between > 0.9


def test_aic_bic_and_tic_agree_with_their_definitions():
    y = decay(T, 3.0, 0.7) + 0.1 * np.random.default_rng(3).standard_t(5, 30) + 0.1 * np.sin(2 * T)
    values = curve_fit(decay, T, y)[0]
    best = np.append(values, np.sqrt(np.mean((y - decay(T, *values)) ** 2)))
    steps = 1e-4 * np.eye(3)

    def rows(p):
        return -stats.norm.logpdf(y, decay(T, *p[:2]), p[2])

    def gradients(p):
        return np.array([(rows(p + step) - rows(p - step)) / 2e-4 for step in steps])

    hessian = np.array(
        [(gradients(best + step) - gradients(best - step)).sum(axis=1) / 2e-4 for step in steps]
    )
    trace, twice = (
        np.trace(np.linalg.solve(hessian, gradients(best) @ gradients(best).T)),
        2 * rows(best).sum(),
    )
    for name, expected in {"aic": twice + 6, "bic": twice + 3 * np.log(30), "tic": twice + 2 * trace}.items():
        model = fit("a * exp(-k * t)", T, y, noise="constant", criterion=name).leader
        assert_allclose([model.criteria[name], 2 * model.score], expected, atol=1e-3)


def test_bounds_hold():
    model = fit("a * exp(-k * t)", T, noisy_decay(0.05), noise="constant", bounds={"k": (0.0, 0.5)}).leader
    expected = curve_fit(decay, T, noisy_decay(0.05), bounds=([-np.inf, 0], [np.inf, 0.5]))[0]
    assert_allclose(model.values, expected, rtol=1e-6)
    assert model.parameters[1].high == 0.5


def test_the_swarm_finds_constants_in_far_units_without_a_start():
    kelvin = np.linspace(280, 400, 30)
    y = 3.2e9 * np.exp(-6400 / kelvin) * np.random.default_rng(0).normal(1, 0.01, 30)
    assert_allclose(fit("a * exp(-e / t)", kelvin, y).leader.values, [3.2e9, 6400], rtol=0.1)


def test_a_parameter_that_the_data_cannot_pin_down_is_shown_as_that():
    model = fit("a * exp(b - k * t)", T, noisy_decay(0.05), noise="constant").leader
    assert [p.determined for p in model.parameters] == [False, False, True]
    assert model.parameters[0].stderr == np.inf
    plain = fit("a * exp(-k * t)", T, noisy_decay(0.05), noise="constant").leader
    assert_allclose(model.predict(T[:, None]).high, plain.predict(T[:, None]).high, rtol=1e-4)


def test_errors_do_not_fall_below_the_rounding_of_the_readings():
    t = np.arange(1.0, 21.0)
    assert_allclose(fit("a * t", t, 3 * t, noise="constant").leader.noise.constant, 1 / np.sqrt(12))


def test_errors_do_not_fall_below_the_last_of_three_significant_digits():
    t = np.arange(1.0, 13.0)
    y = np.array([float(f"{value:.3g}") for value in 0.002 * np.exp(t)])
    # With five parameters, the form passes almost through the large readings.
    model = fit("a * exp(k * t) + b * t^2 + c * t^3 + d * t^4", t, y, start={"a": 0.002}).leader
    assert model.noise.std(y[-1]) >= 0.999 / np.sqrt(12)  # 326 is written to the nearest 1.


@pytest.mark.parametrize("noise", ["auto", "constant"])
def test_a_slipped_decimal_point_is_pointed_out_and_still_counted_in_rss(noise):
    t = np.linspace(0.5, 20, 40)
    y = 10 * t / (12 + t) + np.random.default_rng(0).normal(0, 0.02, 40)
    y[24] *= 10
    found = fit("v * t / (k + t)", t, y, noise=noise)
    assert found.outliers == (24,)
    assert_allclose(found.leader.values, [10, 12], rtol=0.02)
    assert found.leader.rss > 2000


def test_many_rows_give_the_optimum_of_all_rows():
    t = np.random.default_rng(0).uniform(0, 4, 30_000)
    y = decay(t, 3.0, 0.7) + np.random.default_rng(1).normal(0, 0.1, len(t))
    values, covariance = curve_fit(decay, t, y)
    model = fit("a * exp(-k * t)", t, y).leader
    assert_allclose(model.values, values, rtol=2e-5)
    assert_allclose(model.covariance, covariance, rtol=1e-3)


def test_a_stored_model_predicts_the_same():
    model = fit("a * exp(-k * t)", T, noisy_decay(0.05), np.full(30, 0.05), bounds={"k": (0, np.inf)}).leader
    restored = Model.from_json(json.loads(json.dumps(model.to_json(), allow_nan=False)))
    assert_allclose(restored.predict(T[:, None]), model.predict(T[:, None]), rtol=0)
    assert (restored.equation, restored.parameters) == (model.equation, model.parameters)


@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover_from_15_rows(noise):
    # 600 repeats leave a standard error of 0.9%. benchmarks/intervals.py checks more closely.
    assert_allclose(coverage(noise, 15, 600), 0.95, atol=0.03)


def test_nist_problems_reach_their_certified_values_from_the_far_start(shared):
    folder = shared / "data" / "nist"
    problems = json.loads((folder / "problems.json").read_text())
    assert len(problems) == 27
    for name, problem in problems.items():
        table, names = pd.read_csv(folder / problem["csv"], dtype=float), problem["parameters"]
        y = np.log(table.y) if name == "Nelson" else table.y
        hypothesis = Hypothesis(name, problem["model"], dict(zip(names, problem["start1"], strict=True)))
        data = Measurements(tuple(problem["variables"]), table[problem["variables"]].to_numpy(), y.to_numpy())
        model = discover(data, Settings(enabled=False, noise="constant", hypotheses=(hypothesis,))).leader
        fitted = sorted(model.parameters, key=lambda parameter: names.index(parameter.name))
        assert_allclose([p.value for p in fitted], problem["certified_values"], rtol=5e-6, err_msg=name)
        if name != "Lanczos1":  # Its residual is rounding.
            assert_allclose([p.stderr for p in fitted], problem["certified_std"], rtol=5e-3, err_msg=name)


def test_a_fit_to_many_rows_agrees_with_scipy():
    rng = np.random.default_rng(3)
    t = rng.uniform(0, 4, 20_001)
    y = rng.normal(decay(t, 3e9, 0.7), 5e7)
    values, covariance = curve_fit(decay, t, y, p0=[3e9, 0.7], xtol=1e-14, ftol=1e-14)
    model = fit("a * exp(-k * t)", t, y, noise="constant").leader
    assert_allclose(model.values, values, atol=0, rtol=0.05 * np.sqrt(covariance[1, 1]) / 0.7)
    assert_allclose(model.covariance, covariance, rtol=1e-3)
    assert model.criteria["tic"] == pytest.approx(model.criteria["aic"], abs=0.5)
