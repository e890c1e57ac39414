"""Times the store on many rows and after many iterations: python -m benchmarks.store_speed

Each size is also run at a tenth, to show the growth. `large_campaign` and `long_campaign` build such stores.
"""

import argparse
import tempfile
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import pandas as pd

from benchmarks.databases import empty_stores
from loop import Campaign
from loop.campaign.access import Access
from loop.campaign.results import to_json
from loop.campaign.snapshot import take_snapshot
from loop.campaign.transfer import copy_campaign
from store.iterations import add_iteration, latest_iteration, models_of
from store.measurements import Batch, add_import
from store.requests import RequestStatus, add_request, change_request, runs_of
from store.schema import requests

NAMES = list("abcde")
SPEC = {
    "name": "speed",
    "target": {"name": "y", "noise": "constant"},
    "variables": {name: {"range": [1, 4]} for name in NAMES},
    "hypotheses": [
        {"name": f"form {number}", "equation": f"k*a*b/c + m*d + {term}"}
        for number, term in enumerate(["n*e", "n*e + p*e^2", "n*e^p", "n*e + p*a", "n*e + p*b", "n*e + p"])
    ],
    "search": {"enabled": False},
    "tracking": {"enabled": False},
}


def measure(points: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return points.assign(y=points.eval("2*a*b/c + d + e/2") + rng.normal(0, 0.05, len(points)))


def table(n_rows: int, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return measure(pd.DataFrame(rng.uniform(1, 2, (n_rows, len(NAMES))), columns=NAMES), rng)


def large_campaign(db: str, n_rows: int) -> Campaign:
    """So many rows, a current iteration and an open request."""
    campaign = Campaign.create(SPEC, db)
    campaign.ingest(table(n_rows))
    campaign.propose()
    return campaign


def long_campaign(db: str, n_iterations: int) -> Campaign:
    """So many iterations, each with a request, the last of which is open.

    The first round and the last are real. Those between store the first one's models and request again,
    with new readings, since fitting them all would take minutes.
    """
    campaign, rng = large_campaign(db, 20), np.random.default_rng(1)
    if n_iterations == 1:
        return campaign
    points = campaign.request(1).points
    campaign.ingest(measure(points, rng).assign(run=[run.label for run in campaign.request(1).runs]))
    with Access.existing(db, campaign.name).write() as transaction:
        iteration, request = latest_iteration(transaction), transaction.get(requests, 1)
        fitted = [(model.summary, model.content) for model in models_of(transaction, iteration.id)]
        fit = {name: getattr(iteration, name) for name in ("spec_id", "seed", "version", "summary")}
        asked = ("purpose", "explanation", "variables", "region", "predictions", "frozen_models", "verdict")
        planned = [{"settings": run.settings} for run in runs_of(transaction, 1)]
        for _ in range(n_iterations - 2):
            revision, n_rows = transaction.campaign.revision, transaction.campaign.n_measurements
            made = add_iteration(transaction, fitted, revision=revision, n_measurements=n_rows, **fit)
            same = {name: getattr(request, name) for name in asked}
            number = add_request(transaction, planned, iteration_id=made.id, revision=revision, **same)
            runs = points.index + 1
            columns = {"line": runs, "target": measure(points, rng)["y"], "run_number": runs}
            batch = Batch(points.to_numpy(), pd.DataFrame(columns).assign(request_id=number))
            add_import(transaction, "runs.csv", NAMES, batch, pd.DataFrame())
            change_request(transaction, number, status=RequestStatus.FULFILLED, n_matched=len(runs))
    campaign.propose()
    return campaign


def report(size: str, name: str, step: Callable[[], object], repeats: int = 1) -> None:
    """The best of the repeats. The CPU time leaves out a server's."""
    times = []
    for _ in range(repeats):
        start, cpu = perf_counter(), process_time()
        step()
        times.append((perf_counter() - start, process_time() - cpu))
    print(f"{size:32} {name:34} {min(times)[0]:7.3f} s {min(times)[1]:7.3f} s of CPU", flush=True)


def report_reads(size: str, campaign: Campaign) -> None:
    for name, step in {
        "status": campaign.status,
        "models": campaign.models,
        "measurements, the last 50": lambda: campaign.measurements(last=50),
        "requests, the last 20": lambda: campaign.requests(last=20),
        "requests, all as JSON": lambda: to_json(campaign.requests()),
        "propose, on a current iteration": campaign.propose,
    }.items():
        report(size, name, step, repeats=3)
    seeds = iter(range(10, 20))
    report(size, "ingest one row", lambda: campaign.ingest(table(1, next(seeds))), repeats=3)


def load_for_iterate(db: str) -> None:
    """In a process of its own, whose peak memory is that of the imports and the rows."""
    take_snapshot(Access.existing(db, None))
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    print(
        f"{'':32} {'peak memory of that, with imports':34} {int(peak.split()[1]) / 1024:7.0f} MB", flush=True
    )


def time_rows(size: str, new_store: Callable[[], str], n_rows: int) -> None:
    db = new_store()
    campaign = Campaign.create(SPEC, db)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        table(n_rows).to_csv(path, index=False)
        report(size, "ingest a CSV file", lambda: campaign.ingest(path))
        report(size, "ingest it again", lambda: campaign.ingest(path))
    report(size, "load the rows for iterate", lambda: take_snapshot(Access.existing(db, None)))
    loader = get_context("spawn").Process(target=load_for_iterate, args=[db])
    loader.start()
    loader.join()
    report(size, "propose, fitting six hypotheses", campaign.propose)
    report_reads(size, campaign)
    report(size, "ingest 1,000 rows", lambda: campaign.ingest(table(1000, seed=2)))
    report(size, "copy to another store", lambda: copy_campaign(Access.existing(db, None), new_store()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["sqlite", "postgres"], action="append")
    parser.add_argument("--rows", type=int, default=1_000_000, help="0 for none")
    parser.add_argument("--iterations", type=int, default=500, help="0 for none")
    options = parser.parse_args()
    for backend in options.backend or ["sqlite", "postgres"]:
        with empty_stores(backend) as new_store:
            long_campaign(new_store(), 2)  # Imports and compiling are not what is timed.
            for n_rows in (options.rows // 10, options.rows) if options.rows else ():
                time_rows(f"{backend}, {n_rows:,} rows", new_store, n_rows)
            for count in (1, options.iterations // 10, options.iterations) if options.iterations else ():
                report_reads(f"{backend}, {count} iterations", long_campaign(new_store(), count))


if __name__ == "__main__":
    main()
