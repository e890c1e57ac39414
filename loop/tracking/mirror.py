"""Bring MLflow up to date with the store."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from loop.tracking.history import History, TrackingError, digest
from loop.tracking.record import IterationRecord
from loop.tracking.worker import worker


@dataclass(frozen=True)
class Delivery:
    sent: tuple[str, ...]  # the UUIDs written just now
    pending: tuple[str, ...]  # those that MLflow is not known to hold
    problem: str | None  # a warning for the user


def sync(history: History, stamps: Mapping[str, str], build: Callable[[str], IterationRecord]) -> Delivery:
    """Send the iterations that MLflow lacks, holds in part, or holds as they used to be.

    `stamps` has, by UUID, a text for each iteration that changes whenever its record does. MLflow
    itself says what it holds, so a missed run and a lost database are made good in the same way.
    """
    wanted = {uuid: digest(stamp) for uuid, stamp in stamps.items()}
    due, sent, problem = list(wanted), [], None
    try:
        worker.call(history, "reach")
        held = worker.call(history, "stamps")
        due = [uuid for uuid in due if held.get(uuid) != wanted[uuid]]
        for uuid in due:
            from loop.tracking.content import run_of

            record = build(uuid)
            try:
                run = run_of(record)
            except (ArithmeticError, ValueError) as error:
                # The iteration is stored. Data that defeat a plot must not fail every later command.
                problem = f"Iteration {record.number} could not be drawn for MLflow: {error}"
                continue
            worker.call(history, "write", run, wanted[uuid])
            sent.append(uuid)
        worker.call(history, "summarize")
    except TrackingError as error:
        problem = f"{str(error).rstrip('.')}. The store has everything, and MLflow will be sent it later."
    return Delivery(tuple(sent), tuple(uuid for uuid in due if uuid not in sent), problem)
