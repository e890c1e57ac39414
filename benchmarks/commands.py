"""Times each command, its Python call and its HTTP route, with the default search and MLflow on. Linux only.

    python -m benchmarks.commands [--rows 50] [--variables 3] [--backend sqlite] [--interfaces ...]

A step that changes nothing is repeated, and its median is shown. A command's peak memory is that of
all its processes together.
"""

import argparse
import json
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any, NamedTuple

import httpx
import numpy as np
import pandas as pd
import psutil

from benchmarks.databases import empty_stores
from loop import Campaign

EQLOOP = Path(sys.executable).with_name("eqloop")
BARE = [sys.executable, "-c", "import click, sqlalchemy, pydantic, rich"]
REPEATS = 5


class Step(NamedTuple):
    command: str
    call: Any  # given the campaign
    route: str
    repeats: int = REPEATS


def _export(name: str, repeats: int = REPEATS) -> Step:
    return Step(f"export --format {name}", lambda c: c.export(name), f"GET /export?format={name}", repeats)


STEPS = {
    "ingest": Step("ingest rows.csv", lambda c: c.ingest("rows.csv"), "POST /ingest rows.csv", 1),
    "iterate": Step("iterate", Campaign.iterate, "POST /iterate", 1),
    "propose, a new request": Step("propose", Campaign.propose, "POST /propose", 1),
    "propose, the open one": Step("propose", Campaign.propose, "POST /propose"),
    "propose --csv": Step(
        "propose --csv runs.csv",
        lambda c: c.write_sheet(c.propose().request, "runs.csv"),
        "POST /propose?format=csv",
    ),
    "propose --another": Step(
        "propose --another", lambda c: c.propose(another=True), "POST /propose?another=true", 1
    ),
    "status": Step("status", Campaign.status, "GET /status"),
    "models": Step("models", Campaign.models, "GET /models"),
    "requests": Step("requests", Campaign.requests, "GET /requests"),
    "measurements": Step("measurements", lambda c: c.measurements(last=50), "GET /measurements?last=50"),
    "predict": Step("predict few.csv", lambda c: c.predict("few.csv"), "POST /predict few.csv", 3),
    "export LaTeX": _export("latex"),
    "export the measurements": _export("measurements", 1),
    "export the report": _export("html", 1),
    "ingest 10 rows": Step("ingest few.csv", lambda c: c.ingest("few.csv"), "POST /ingest few.csv", 1),
}


def write_files(n_rows: int, n_variables: int) -> None:
    rng, names = np.random.default_rng(0), [f"x{number}" for number in range(n_variables)]
    for file, size in (("rows.csv", n_rows), ("few.csv", 10)):
        x = pd.DataFrame(rng.uniform(1, 3, (size, n_variables)), columns=names)
        exact = x.eval("3 * x0**2 * exp(-0.3 * x2) / (1 + 0.4 * x1)")
        x.assign(y=rng.normal(exact, 0.02 * exact)).to_csv(file, index=False, float_format="%.6g")
    variables = "".join(f"[variables.{name}]\nrange = [1, 9]\n" for name in names)
    Path("campaign.toml").write_text(f'name = "speed"\n[target]\nname = "y"\n{variables}')


def run_watched(arguments: list) -> float:
    """The peak memory in MB, sampled. Pages that its processes share count for each."""
    peak = 0
    with psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(True))))
            time.sleep(0.05)
    assert process.returncode == 0, arguments
    return peak / 1e6


def run(arguments: list) -> None:
    subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)


@contextmanager
def command(db: str) -> Iterator:
    run([EQLOOP, "init", "--db", db])
    yield lambda step: (run if step.repeats > 1 else run_watched)([EQLOOP, *step.command.split(), "--db", db])


@contextmanager
def python(db: str) -> Iterator:
    campaign = Campaign.create("campaign.toml", db)
    yield lambda step: step.call(campaign)


@contextmanager
def http(db: str) -> Iterator:
    token = secrets.token_hex()
    arguments = [EQLOOP, "serve", "--port", "0", "--json", "--db", db]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, env=os.environ | {"EQLOOP_TOKEN": token}, **options) as server:
        url, headers = json.loads(server.stdout.readline())["url"], {"Authorization": f"Bearer {token}"}
        client = httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False)

        def call(route: str) -> None:
            method, path, *files = route.split()
            content, key = Path(files[0]).read_bytes() if files else None, secrets.token_hex()
            client.request(method, path, content=content, headers={"Idempotency-Key": key}).raise_for_status()

        try:
            call("POST /init campaign.toml")
            yield lambda step: call(step.route)
        finally:
            client.close()
            server.terminate()


def timed(action, argument, repeats: int) -> str:
    seconds = []
    for _ in range(repeats):
        began, result = time.perf_counter(), action(argument)
        seconds.append(time.perf_counter() - began)
    return f"{statistics.median(seconds):7.3f} s" + (f" {result:5.0f} MB" if type(result) is float else "")


def against_the_bare_imports(db: str) -> None:
    """In turns, since a machine's speed drifts."""
    quick = {name: [EQLOOP, name, "--db", db] for name in ("status", "models", "requests")}
    runs = {"the bare imports": BARE, "--help": [EQLOOP, "--help"], **quick}
    rounds = [[timeit(partial(run, arguments), number=1) for arguments in runs.values()] for _ in range(9)]
    for name, seconds in zip(runs, medians := np.median(rounds, axis=0), strict=True):
        print(f"{'':8}{name:26}{seconds:7.3f} s {seconds / medians[0]:5.2f} times")


def wait_for_the_history() -> None:
    """MLflow may be written after a command has ended, which would slow the next."""
    while psutil.cpu_percent(0.2) > 30:
        pass


def main() -> None:
    interfaces = {"command": command, "python": python, "http": http}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50)
    parser.add_argument("--variables", type=int, default=3)
    parser.add_argument("--backend", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=list(interfaces))
    parser.add_argument("--steps", type=int, default=len(STEPS), help="stop after so many")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, empty_stores(options.backend) as new_store:
        os.chdir(folder)
        os.environ["XDG_DATA_HOME"] = folder
        write_files(options.rows, options.variables)
        for interface in options.interfaces:
            Path("runs.csv").unlink(missing_ok=True)
            with interfaces[interface](db := new_store()) as perform:
                for name, step in list(STEPS.items())[: options.steps]:
                    print(f"{interface:8}{name:26}{timed(perform, step, step.repeats)}", flush=True)
                    if name != "ingest":  # The service has begun to iterate.
                        wait_for_the_history()
            if interface == "command":
                against_the_bare_imports(db)
            print("leader:", Campaign.open(db).status().leader.display)


if __name__ == "__main__":
    main()
