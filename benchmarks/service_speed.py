"""Times each route of `eqloop serve`, idle and while it searches.

python benchmarks/service_speed.py ROWS [URL of an empty database]
"""

import json
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count

import httpx
import numpy as np
import pandas as pd

REPEATS = 5
NAMES = ["a", "b", "c"]
SPEC = {
    "name": "speed",
    "target": {"name": "y"},
    "variables": {name: {"range": [1, 5]} for name in NAMES},
    "tracking": {"enabled": False},
}
rng, keys = np.random.default_rng(0), count()


def rows(size):
    table = pd.DataFrame(rng.uniform(1, 5, (size, len(NAMES))), columns=NAMES)
    exact = table["a"] * np.exp(-table["b"] / table["c"]) + np.sin(table["a"] * table["b"]) / table["c"]
    return table.assign(y=rng.normal(exact, 0.01)).to_csv(index=False, float_format="%.6g")


def timed(client, call, content=None):
    method, route = call.split()
    started = time.perf_counter()
    client.request(
        method, route, content=content, headers={"Idempotency-Key": str(next(keys))}
    ).raise_for_status()
    return time.perf_counter() - started


def show(what, seconds):
    median, longest = statistics.median(seconds), max(seconds)
    print(f"{what:40} median {median:7.3f} s, longest {longest:7.3f} s of {len(seconds)}")


def measure(client, size):
    show("POST /init", [timed(client, "POST /init", json.dumps(SPEC))])
    show(f"POST /ingest, {size:,} rows", [timed(client, "POST /ingest", rows(size))])
    reads, writes = [], []
    while not client.get("/status").json()["iterations"]:
        state = client.get("/background").json()
        assert not state["error"], state["error"]
        if state["state"] == "iterating":
            reads.append(timed(client, "GET /status"))
            writes.append(timed(client, "POST /ingest", rows(1)))
        time.sleep(0.2)
    show("GET /status, during a search", reads)
    show("POST /ingest, 1 row, during a search", writes)
    show("POST /iterate, with new rows", [timed(client, "POST /iterate")])
    for call, content in (
        ("POST /propose", None),
        ("POST /propose?format=csv", None),
        ("GET /status", None),
        ("GET /models", None),
        ("GET /requests", None),
        ("GET /measurements?last=50", None),
        ("GET /export?format=latex", None),
        ("POST /predict", rows(10)),
    ):
        show(call, [timed(client, call, content) for _ in range(REPEATS)])
    for call in ("GET /measurements", "GET /export?format=html"):
        show(call, [timed(client, call)])
    show("POST /ingest, 1 row", [timed(client, "POST /ingest", rows(1)) for _ in range(REPEATS)])


def main():
    token = secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        db = sys.argv[2] if len(sys.argv) > 2 else f"{folder}/speed.db"
        with subprocess.Popen(
            [
                sys.executable,
                "-c",
                "from loop.cli.main import main; main()",
                "serve",
                "--port",
                "0",
                "--json",
            ],
            env=os.environ | {"EQLOOP_TOKEN": token, "EQLOOP_DB": db},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as server:
            try:
                url, headers = (
                    json.loads(server.stdout.readline())["url"],
                    {"Authorization": f"Bearer {token}"},
                )
                with httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False) as client:
                    measure(client, int(sys.argv[1]))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
