"""Where islands run: in this process and local helpers, or on a Dask cluster."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from itertools import cycle
from typing import Any, Protocol

import numpy as np
from loky import cpu_count, get_reusable_executor

from loop.equations import form as nf
from loop.equations.equation import Equation
from loop.errors import FitError
from loop.fitting.optimiser import minimise
from loop.search.island import Harvest, Voyage, explore
from loop.search.problem import Problem

ISLANDS = 4  # whatever the number of workers, so that a seed gives one answer
IDLE_SECONDS = 120  # after which a helper process ends
CLUSTER_SECONDS = 5  # to wait for a scheduler, or past the deadline for a worker


class Workers(Protocol):
    def explore(self, voyages: Sequence[Voyage]) -> list[Harvest]: ...


def load_kernels() -> None:
    """Fit something small, so that compiling or loading the kernels is over before the clock starts."""
    x = np.linspace(1.0, 2.0, 8)
    problem = Problem(x[None].copy(), x**2, None, 1, frozenset(), 0.0, np.zeros((8, 1), np.intp))
    if fitted := problem.fit(nf.total([nf.variable(0, 1.5, free=True)]), starts=1):
        problem.snapped(fitted)
        problem.errors(fitted)
        problem.predict(fitted)
    minimise(Equation.parse("x^p", ["x"]), np.ones(1), x[:, None], x, 1.0)


def _end_with(parent: int) -> None:
    """A parent that was killed cannot tell its helpers to stop."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


def _start_helper() -> None:
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which keeps the best so far.
    load_kernels()


class _Local:
    def __init__(self, count: int) -> None:
        self.count = min(count, ISLANDS)
        self.pool: Any = None
        if self.count > 1:
            self.pool = get_reusable_executor(self.count - 1, timeout=IDLE_SECONDS, initializer=_start_helper)
            self.started: Future = self.pool.submit(int)

    def explore(self, voyages: Sequence[Voyage]) -> list[Harvest]:
        # This process takes its share, and every share until the helpers have started.
        own = -(-len(voyages) // self.count) if self.pool and self.started.done() else len(voyages)
        try:
            futures = [self.pool.submit(explore, voyage) for voyage in voyages[own:]]
            return [*map(explore, voyages[:own]), *(future.result() for future in futures)]
        except BrokenExecutor:
            self.pool = None
            return self.explore(voyages)


class _Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    def explore(self, voyages: Sequence[Voyage]) -> list[Harvest]:
        if not (addresses := sorted(self.client.nthreads())):
            return list(map(explore, voyages))
        # A turn is too short for Dask to even out its placement. It still moves a dead worker's voyages.
        futures = [
            self.client.submit(explore, voyage, pure=False, workers=[address], allow_other_workers=True)
            for voyage, address in zip(voyages, cycle(addresses))
        ]
        harvests = []
        for voyage, future in zip(voyages, futures, strict=True):
            try:
                harvests.append(
                    future.result(timeout=max(voyage.deadline - time.time(), 0) + CLUSTER_SECONDS)
                )
            except TimeoutError:
                future.cancel()
                harvests.append(explore(voyage))
        return harvests


@contextmanager
def open_workers(count: int | None, scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        yield _Local(count or cpu_count())
        return
    try:
        from distributed import Client
    except ImportError:
        raise FitError(
            "A scheduler is set, but Dask is not installed. Install eqloop's cluster extra."
        ) from None
    try:
        client = Client(scheduler, timeout=CLUSTER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FitError(
            f"The Dask scheduler at {scheduler} does not answer. Start it, or unset it."
        ) from error
    with client:
        client.run(load_kernels, on_error="ignore")
        yield _Cluster(client)
