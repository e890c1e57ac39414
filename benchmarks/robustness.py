"""Is the same law found when columns are rescaled, offset, joined by useless ones, or hold a slip?

python benchmarks/robustness.py [--set laws] [--every 2] [--seconds 10]
"""

import argparse
import warnings

import numpy as np
import referee
import sympy as sp

from loop import SymbolicRegressor


def rescaled(x, y, rng):
    scales, unit = {name: 10.0 ** rng.choice([-30, 30]) for name in x}, 10.0 ** rng.choice([-30, 30])
    return x * scales, y * unit, lambda law: law.subs({n: sp.Symbol(n) * s for n, s in scales.items()}) / unit


def offset(x, y, rng):
    """The first variable as a year or in kelvins would be: some tens of its spans from zero."""
    name = x.columns[0]
    shift = 2.7315 * 10.0 ** np.ceil(np.log10(np.ptp(x[name]) * 4))
    return x.assign(**{name: x[name] + shift}), y, lambda law: law.subs(name, sp.Symbol(name) + shift)


def useless(x, y, rng):
    return x.assign(idle1=rng.uniform(1, 5, len(x)), idle2=rng.normal(size=len(x))), y, lambda law: law


def slipped(x, y, rng):
    """50 rows, and a decimal point slipped in one of the larger half."""
    x, y = x[:50], y[:50].copy()
    y[rng.choice(np.argsort(np.abs(y))[25:])] *= 10
    return x, y, lambda law: law


def few(x, y, rng):
    """The same 50 rows without the slip, to compare."""
    return x[:50], y[:50], lambda law: law


CHANGES = {change.__name__: change for change in (rescaled, offset, useless, few, slipped)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", default="laws")
    parser.add_argument("--every", type=int, default=1, help="take every n-th problem")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--changes", nargs="+", default=list(CHANGES), choices=CHANGES)
    args = parser.parse_args()
    recovery, truth = referee.module("recovery"), referee.module("truth")
    warnings.simplefilter("ignore")
    problems = referee.problems(args.set)[:: args.every]
    for name in args.changes:
        found = pointed = 0
        for problem in problems:
            rows, law = recovery.sample(problem, 0)
            x, y, restore = CHANGES[name](rows[list(problem.ranges)], rows.target.to_numpy(), problem.rng(1))
            model = SymbolicRegressor(time_limit=args.seconds).fit(x, y)
            right = truth.recovered(str(restore(model.sympy())), law, problem.ranges)
            found, pointed = found + right, pointed + len(model.outliers_)
            if not right:
                print(f"  {problem.name}: {model.model_.display}", flush=True)
        print(f"{name}: the law in {found} of {len(problems)}; {pointed} rows pointed out", flush=True)


if __name__ == "__main__":
    main()
