"""Similar systems, on real and simulated data.

python benchmarks/systems.py turbofan      # the form, and forecasts of new engines
python benchmarks/systems.py projectiles   # a law in a known property
python benchmarks/systems.py real FOLDER   # five small data sets, with a plot of each in FOLDER
python benchmarks/systems.py campaign      # a whole campaign over five systems, from a narrow start
python benchmarks/systems.py scaling       # 100 and 1,000 systems
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import referee
from matplotlib.figure import Figure

from loop import Campaign, SymbolicRegressor
from loop.campaign.simulation import drive

DATA = referee.SHARED / "data"
# The file, its systems' column, the variable, the target, and the target's sigma.
REAL = [
    ("Puromycin", "state", "conc", "rate", None),
    ("Theoph", "Subject", "Time", "conc", None),
    ("nikuradse", "pipe", "log10_Re", "log10_100f", None),
    ("absorption", "molecule", "conc", "A", None),
    ("supernovae", "curve", "t", "flux", "flux_err"),
]


def fitted(x, y, groups, **arguments):
    began = time.perf_counter()
    model = SymbolicRegressor().fit(x, y, groups=groups, **arguments)
    leader = model.model_
    print(
        f"  {leader.display}; shared {leader.sharing}, hidden properties {leader.hidden_properties}, "
        f"rms {np.sqrt(leader.rss / len(y)):.4g}, {time.perf_counter() - began:.1f} s",
        flush=True,
    )
    return model


def turbofan():
    table = pd.read_csv(DATA / "turbofan/fd001.csv")
    known = table[table.engine <= 80]
    for sensor in ("s11", "s4"):
        print(f"{sensor}, all engines and then the first 80:")
        fitted(table[["cycle"]], table[sensor], table.engine)
        model, errors, held = fitted(known[["cycle"]], known[sensor], known.engine), [], []
        for _, rows in table[table.engine > 80].groupby("engine"):
            first, last = rows[: int(0.6 * len(rows))], rows[int(0.6 * len(rows)) :]
            band = model.forecast(last[["cycle"]], given=(first[["cycle"]], first[sensor]))
            errors.append(band.value - last[sensor])
            held += last[sensor].between(band.prediction_low, band.prediction_high).tolist()
        print(
            f"  forecast rms {np.sqrt(np.mean(np.concatenate(errors) ** 2)):.4g} over all rows, "
            f"{np.median([np.sqrt(np.mean(e**2)) for e in errors]):.4g} for the median engine; "
            f"intervals cover {np.mean(held):.1%}"
        )


def projectiles():
    truth, law = referee.module("truth"), "(sqrt(2)/G + 1)*x + log(1 - x*sqrt(2)/G)"
    for seed in range(3):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame({"x": rng.uniform(0, 1.4, 480), "G": np.repeat(np.linspace(2.05, 3, 12), 40)})
        exact = truth.evaluate(truth.parse(law, ["x", "G"]), rows)
        y = rng.normal(exact, 0.005 * exact.std())
        leader = fitted(rows[["x"]], y, rows.G, properties=rows[["G"]]).model_
        composed = leader.composed_text(exact=True)
        right = composed and truth.recovered(
            composed, truth.parse(law, ["x", "G"]), {"x": [0, 1.4], "G": [2.05, 3]}
        )
        print(f"  composed: {leader.composed_text(exact=False)}; the law: {bool(right)}")


def real(folder):
    for name, system, variable, target, sigma in REAL:
        table = pd.read_csv(DATA / f"systems/{name}.csv")
        print(name)
        model = fitted(table[[variable]], table[target], table[system], sigma=table[sigma] if sigma else None)
        figure = Figure(figsize=(6, 4), layout="constrained")
        axes = figure.subplots(subplot_kw={"xlabel": variable, "ylabel": target})
        for label, rows in list(table.groupby(system))[:6]:
            grid = pd.DataFrame({variable: np.linspace(rows[variable].min(), rows[variable].max(), 200)})
            (line,) = axes.plot(grid, model.predict(grid, groups=[label] * len(grid)), linewidth=1)
            axes.plot(rows[variable], rows[target], ".", color=line.get_color())
        axes.set_title(f"{name}: {model.model_.display}", fontsize=8)
        figure.savefig(Path(folder) / f"{name}.png")


def campaign():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        start, rate = rng.uniform(2, 6, 5), rng.uniform(0.3, 0.9, 5)

        def lab(runs, rng=rng, start=start, rate=rate):
            system = runs["vessel"].astype(int)
            return runs.assign(y=rng.normal(1.5 + start[system] * np.exp(-rate[system] * runs["t"]), 0.03))

        spec = {
            "name": "vessels",
            "target": {"name": "y"},
            "variables": {"t": {"range": [0, 10]}},
            "systems": {"column": "vessel"},
            "search": {"seconds": 4, "seed": seed},
            "proposal": {"batch": 15, "budget": 180},
            "tracking": {"enabled": False},
        }
        with tempfile.TemporaryDirectory() as folder:
            loop = Campaign.create(spec, db=f"{folder}/eqloop.db")
            loop.ingest(lab(pd.DataFrame({"t": rng.uniform(0, 1, 40), "vessel": np.arange(40) % 5})))
            states = [turn.proposal.state for turn in drive(loop, lab)]
            status = loop.status()
        print(
            f"seed {seed}: {' '.join(states)}; {status.measurements} rows; {status.leader.display}",
            flush=True,
        )


def scaling():
    for count in (100, 1000):
        rng = np.random.default_rng(0)
        system = np.repeat(np.arange(count), 20)
        x, top, half = rng.uniform(0.1, 10, len(system)), rng.uniform(5, 10, count), rng.uniform(1, 3, count)
        print(f"{count} systems of 20 rows:")
        fitted(x[:, None], rng.normal(top[system] * x / (half[system] + x), 0.05), system)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (turbofan, projectiles, real, campaign, scaling)}
    if len(sys.argv) < 2 or sys.argv[1] not in checks:
        raise SystemExit(__doc__)
    checks[sys.argv[1]](*sys.argv[2:])
