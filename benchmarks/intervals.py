"""How often do 95% intervals hold the truth? Simulated fits of known laws, under each kind of noise.

python benchmarks/intervals.py [--repeats 1000] [--rows 15 50 200]
"""

import argparse
from itertools import product

import numpy as np

from loop.equations.equation import Equation
from loop.fitting.fit import Fitter
from loop.fitting.measurements import Measurements
from loop.fitting.model import Guess

# The equation, its true values, and the range of x.
LAWS = [
    ("a * x / (k + x)", [10.0, 2.0], (0.2, 10.0)),
    ("a * exp(-k * x) + c", [5.0, 0.6, 1.0], (0.0, 8.0)),
    ("a * x^p", [2.0, 1.5], (0.5, 10.0)),
]
NOISES = ("constant", "relative", "lognormal", "sigma", "group")


def measure(noise, exact, rng):
    """Noisy values, with their sigmas and groups where the lab would know them. The last row is a new one."""
    n, size = len(exact), 0.02 * exact.mean()
    normal = rng.normal(size=n)
    if noise == "relative":
        return exact * (1 + 0.05 * normal), None, None
    if noise == "lognormal":
        return exact * np.exp(0.2 * normal), None, None
    if noise == "sigma":
        sigma = np.append(size * rng.uniform(0.5, 1.5, n - 1), size)
        return exact + sigma * normal, sigma, None
    if noise == "group":
        count = max(5, round(n**0.5))
        groups = np.append(np.arange(n - 1) % count, count)
        return exact + size * (0.7 * normal + 0.7 * rng.normal(size=count + 1)[groups]), None, groups
    return exact + size * normal, None, None


def coverage(noise, n_rows, repeats, setting="auto", seed=0):
    """The shares of parameters, curve values and new measurements that their intervals hold."""
    rng, held = np.random.default_rng(seed), []
    equations = [Equation.parse(law[0], ["x"]) for law in LAWS]
    for repeat in range(repeats):
        equation, (_, values, span) = equations[repeat % len(LAWS)], LAWS[repeat % len(LAWS)]
        x = np.append((np.arange(n_rows) + rng.random(n_rows)) / n_rows, rng.random())[:, None]
        x = span[0] + (span[1] - span[0]) * np.append(rng.permutation(x[:-1]), x[-1:], axis=0)
        exact = equation.value(values, x)
        y, sigma, groups = measure(noise, exact, rng)
        data = Measurements(("x",), x, y, sigma, groups).take(slice(-1))
        model = Fitter(data, setting).fit(Guess(equation, np.array(values), hypothesis="law"))
        band = model.predict(x[-1:])
        held.append(
            [
                np.mean(
                    [p.low <= value <= p.high for p, value in zip(model.parameters, values, strict=True)]
                ),
                band.low[0] <= exact[-1] <= band.high[0],
                band.prediction_low[0] <= y[-1] <= band.prediction_high[0],
            ]
        )
    return np.mean(held, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--rows", type=int, nargs="+", default=[15, 50, 200])
    parser.add_argument("--noises", nargs="+", default=NOISES, choices=NOISES)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| noise | rows | parameters | curve | new measurement |\n|---|---|---|---|---|")
    for noise, n_rows in product(args.noises, args.rows):
        shares = coverage(noise, n_rows, args.repeats, seed=args.seed)
        print(f"| {noise} | {n_rows} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main()
