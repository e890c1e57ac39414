"""The speed-up from one worker to two, on local processes and on Dask, for the same search."""

import time

import numpy as np
from distributed import LocalCluster

from loop import SymbolicRegressor


def timed(**settings):
    """The search ends by itself, so every run does the same work."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 6, (200, 2))
    y = rng.normal(x[:, 0] * np.exp(-0.3 * x[:, 1]) / (1.4 + x[:, 0]) + 0.2 * np.log(x[:, 1]), 0.003)
    SymbolicRegressor(time_limit=2, **settings).fit(x, y)  # Starts the workers.
    began = time.perf_counter()
    fits = SymbolicRegressor(time_limit=600, **settings).fit(x, y).discovery_.fits
    return time.perf_counter() - began, fits


def on_dask(count):
    with LocalCluster(count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        return timed(scheduler=cluster.scheduler_address)


if __name__ == "__main__":
    for name, run in (("local", lambda count: timed(n_jobs=count)), ("Dask", on_dask)):
        (one, fits), (two, again) = run(1), run(2)
        print(
            f"{name}: {one:.1f} s on one, {two:.1f} s on two, {one / two:.2f} times; {fits} and {again} fits"
        )
