import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from loop.design.verdicts import Verdict, judge
from loop.fitting.measurements import Measurements
from tests.design.lab import fit


def line(rng, count, low=0.0, high=10.0, sigma=0.1):
    x = rng.uniform(low, high, (count, 1))
    return Measurements(("x",), x, 1 + 2 * x[:, 0] + rng.normal(0, sigma, count))


def design(rows):
    return np.c_[np.ones(len(rows)), rows.x]


def test_the_test_is_chows_forecast_test():
    rng = np.random.default_rng(0)
    old, new = line(rng, 15, high=2), line(rng, 8)
    both = Measurements(("x",), np.r_[old.x, new.x], np.r_[old.y, new.y])
    before, after = (np.linalg.lstsq(design(rows), rows.y)[1][0] for rows in (old, both))
    f = (after - before) / 8 / (before / 13)
    (outcome,) = judge(fit(old, "a + b*x", noise="constant").models, new).outcomes
    assert outcome.chi_square == pytest.approx(8 * f, rel=1e-4)
    assert outcome.p_value == pytest.approx(stats.f.sf(f, 8, 13), rel=1e-3)


def test_given_sigma_is_taken_row_by_row():
    rng = np.random.default_rng(1)
    old, new = (replace(line(rng, n), sigma=rng.uniform(0.1, 0.2, n)) for n in (15, 8))
    weighted = design(old) / old.sigma[:, None]
    residual = new.y - design(new) @ np.linalg.lstsq(weighted, old.y / old.sigma)[0]
    covariance = np.diag(new.sigma**2) + design(new) @ np.linalg.inv(weighted.T @ weighted) @ design(new).T
    chi_square = residual @ np.linalg.solve(covariance, residual)
    (outcome,) = judge(fit(old, "a + b*x").models, new).outcomes
    assert outcome.p_value == pytest.approx(stats.chi2.sf(chi_square, 8), rel=1e-3)


def test_rows_of_a_group_err_together():
    rng = np.random.default_rng(2)
    old, new = (replace(line(rng, n), groups=np.arange(n) // 6) for n in (60, 12))
    old, new = (replace(rows, y=rows.y + rng.normal(0, 0.3, 10)[rows.groups]) for rows in (old, new))
    model = fit(old, "a + b*x", noise="constant").leader
    between, (value, jacobian) = model.noise.between, model.template.linearise(model.values, new.x)
    shared = (1 - between) * np.eye(12) + between * (new.groups[:, None] == new.groups)
    covariance = model.noise.std(value) ** 2 * shared + jacobian @ model.covariance @ jacobian.T
    assert between > 0.5
    assert judge([model], new).outcomes[0].chi_square == pytest.approx(
        (new.y - value) @ np.linalg.solve(covariance, new.y - value)
    )


def test_a_true_law_gets_uniform_p_values_even_far_from_its_data():
    rng = np.random.default_rng(3)
    frozen = (fit(line(rng, 12, high=2), "a + b*x", noise="constant").models for _ in range(200))
    p = [judge(models, line(rng, 10)).outcomes[0].p_value for models in frozen]
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert np.mean(np.array(p) < 0.01) < 0.025


def test_a_loose_prediction_passes_without_confirming():
    rng = np.random.default_rng(4)
    near, wide = (judge(fit(line(rng, 20, high=h), "a + b*x").models, line(rng, 10)) for h in (0.5, 10))
    assert (near.passed, near.outcomes[0].sharp, wide.passed, wide.outcomes[0].sharp) == (
        True,
        False,
        True,
        True,
    )
    assert "too loose" in near.lines[0]


def test_wrong_and_undefined_rivals_fail_and_the_verdict_is_strict_json():
    rng = np.random.default_rng(5)
    old = line(rng, 20, 1.0, 1.2)
    frozen = [fit(old, equation).leader for equation in ("a + b*x", "a*x^3", "a + b*log(x)")]
    verdict = judge(frozen, line(rng, 10, low=-3))
    assert [outcome.passed for outcome in verdict.outcomes] == [True, False, False]
    assert verdict.outcomes[2].chi_square is None
    assert verdict.lines[1].startswith("2 of 2 rivals failed")
    assert Verdict.from_json(json.loads(json.dumps(verdict.to_json(), allow_nan=False))) == verdict


@pytest.mark.parametrize(("spoiled", "typos"), [([], ()), ([4], (4,)), ([1, 4, 7], ())])
def test_only_a_lone_wild_row_is_called_a_typo(spoiled, typos):
    rng = np.random.default_rng(6)
    frozen, new = fit(line(rng, 30), "a + b*x").models, line(rng, 10)
    new.y[spoiled] *= 10
    verdict = judge(frozen, new)
    assert (verdict.typos, verdict.passed) == (typos, not spoiled)
    assert ("typo" in verdict.lines[-1]) == bool(typos)


@pytest.mark.parametrize(("x", "reading", "passed"), [(0.0, 0.0, True), (0.01, 0.05, False)])
def test_a_row_where_relative_noise_vanishes_is_no_typo(x, reading, passed):
    rng = np.random.default_rng(7)
    settings = np.r_[rng.uniform(1, 10, 29), x][:, None]
    rows = Measurements(("x",), settings, np.r_[2 * settings[:-1, 0] * rng.normal(1, 0.02, 29), reading])
    verdict = judge(fit(rows.take(slice(20)), "a*x", noise="relative").models, rows.take(slice(20, None)))
    assert (verdict.passed, verdict.typos) == (passed, ())


def test_the_worst_of_two_rows_is_named_when_every_model_fails():
    rng = np.random.default_rng(0)
    models = fit(line(rng, 20), "a + b*x", noise="constant").models
    x = np.array([[2.0], [4.0]])
    assert "largest miss" not in " ".join(judge(models, Measurements(("x",), x, np.array([5.0, 9.0]))).lines)
    assert "reading 90 at x = 4 " in judge(models, Measurements(("x",), x, np.array([5.0, 90.0]))).lines[-1]
