"""Times the store on 100,000 and 1,000,000 rows: python benchmarks/store_speed.py [URL]"""

import sys
import tempfile
from time import perf_counter
from uuid import uuid4

import numpy as np
import pandas as pd

from loop import Campaign
from loop.campaign.access import Access
from loop.campaign.snapshot import take_snapshot

NAMES = list("abcde")


def measure(db: str, n_rows: int) -> None:
    spec = {"name": f"speed-{uuid4()}", "target": {"name": "y"}, "variables": {name: {} for name in NAMES}}
    campaign = Campaign.create(spec, db)
    rows = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (n_rows, 6)), columns=[*NAMES, "y"])
    campaign.ingest(rows[:1], dry_run=True)  # Imports are not what is timed.
    steps = {
        "ingest": lambda: campaign.ingest(rows),
        "load": lambda: take_snapshot(Access.existing(db, campaign.name)),
        "ingest 10 more": lambda: campaign.ingest(rows[:10] + 1),
        "status": campaign.status,
    }
    for name, step in steps.items():
        start = perf_counter()
        step()
        print(f"{n_rows:>9,} rows  {name:15} {perf_counter() - start:6.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for size in (100_000, 1_000_000):
            measure(sys.argv[1] if len(sys.argv) > 1 else f"{folder}/speed.db", size)
