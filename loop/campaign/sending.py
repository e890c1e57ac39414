"""The sending process: it reads jobs from its input, and for each one shows MLflow what the store holds."""

from __future__ import annotations

import gc
import os
import pickle
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

from loop.campaign.access import Access
from loop.campaign.stamps import stamps_of
from loop.tracking.history import Note
from loop.tracking.locks import locked
from loop.tracking.run import Run
from loop.tracking.sender import Job
from loop.tracking.watch import HUNG_SECONDS, Watch

LOCK_SECONDS = HUNG_SECONDS + 5  # to outlast a holder that hangs


def send(job: Job, watch: Watch) -> None:
    def access() -> Access:
        return Access.existing(job.db, job.campaign)  # Each time, so that deleting the store ends the job.

    def read_stamps() -> dict[str, str]:
        with access().read() as transaction:
            return stamps_of(transaction)

    def build(uuid: str) -> Run:
        from loop.campaign.records import shown_record
        from loop.tracking.content import run_of

        return run_of(shown_record(access(), uuid))

    access()
    job.history.folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as turn:
        with locked(job.history.note(Note.QUEUE), 0) as first_in_line:
            if not (job.awaited or first_in_line):
                return
            # A holder that outlasts this wait reads the store again before it ends, and so does this job.
            watch.sending = turn.enter_context(locked(job.history.note(Note.LOCK), LOCK_SECONDS))
        if watch.sending and (job.verify or not job.history.holds(read_stamps())):
            from loop.tracking.mirror import sync

            sync(job.history, read_stamps, build, verify=job.verify, behind=watch.behind)
            job.history.note(Note.PROBLEM).unlink(missing_ok=True)


def _warm_up(lock: str, *modules: str) -> None:
    """Of several commands at once only one loads MLflow ahead: it will most likely send for them all."""
    with suppress(Exception), locked(Path(lock), 0) as ours:  # The job will meet and report any trouble.
        for module in modules if ours else ():
            import_module(module)


def _root_cause(error: BaseException) -> str:
    """The innermost message, such as "Connection refused", without the libraries that wrap it."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return str(error).strip() or type(error).__name__


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # MLflow prints.
    gc.set_threshold(100_000)  # Collecting takes a quarter of the time that MLflow needs to load.
    if sys.argv[1:]:
        _warm_up(*sys.argv[1:])
    gc.freeze()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        job: Job = pickle.load(sys.stdin.buffer)
        watch, problem = Watch(job, lambda reply: pickle.dump(reply, replies)), None
        watch.start()
        try:
            send(job, watch)
        except Exception as error:  # Drivers, plugins and MLflow share no narrower base class.
            problem = job.history.failure(_root_cause(error))
        watch.finish(problem)
        gc.collect()  # Figures hold cycles.
    os._exit(0)


if __name__ == "__main__":
    main()
