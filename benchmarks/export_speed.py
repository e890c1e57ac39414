"""Time and size of each export: python benchmarks/export_speed.py [ROWS]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from loop import Campaign

SPEC = {
    "name": "export",
    "target": {"name": "y"},
    "variables": {name: {"range": [1, 5]} for name in "uvw"},
    "hypotheses": [{"name": "power law", "equation": "a * u^b * v / w"}],
    "search": {"enabled": False},
    "tracking": {"enabled": False},
}


def main(count: int) -> None:
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(1, 5, (count, 3)), columns=list("uvw"))
    rows["y"] = 2 * rows["u"] ** 1.5 * rows["v"] / rows["w"] + rng.normal(0, 0.1, count)
    with tempfile.TemporaryDirectory() as folder:
        campaign = Campaign.create(SPEC, Path(folder) / "eqloop.db")
        campaign.ingest(rows.assign(operator="a"))
        campaign.propose()
        for name in ("latex", "sympy", "numpy", "spreadsheet", "models", "measurements", "html"):
            wall, cpu = time.perf_counter(), time.process_time()
            size = len(campaign.export(name).encode())
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"{name:13} {wall:6.2f} s  {cpu:6.2f} s of CPU  {size:12,} bytes")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
